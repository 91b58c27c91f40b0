//! One line of a log: an envelope around a payload that this layer does not read.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulid::Ulid;

use crate::base::event::{Payload, is_default};
use crate::base::identity::Actor;
use crate::base::time::Time;

/// The envelope version that this build writes and understands.
pub const VERSION: u32 = 1;
const ENVELOPE_BYTES: usize = 512;

/// The field order here is the key order on disk.
#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    v: u32,
    seq: u64,
    id: Ulid,
    at: Time,
    by: Actor,
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    data: &'a RawValue,
    #[serde(default, skip_serializing_if = "is_default")]
    more: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    optional: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    brought: bool,
}

/// An event that has yet to get its place in a log.
#[derive(Debug, Clone)]
pub struct Draft {
    pub id: Ulid,
    pub at: Time,
    pub by: Actor,
    pub kind: &'static str,
    pub data: Box<RawValue>,
    /// A reader that does not know this kind may skip it.
    pub optional: bool,
}

impl Draft {
    pub fn new(id: Ulid, at: Time, by: &Actor, event: &impl Payload) -> serde_json::Result<Self> {
        let (kind, data) = event.encode()?;
        Ok(Self { id, at, by: by.clone(), kind, data, optional: event.is_optional() })
    }

    pub fn into_record(self, seq: u64) -> Option<Record> {
        Record::parse(self.to_line(seq, 0).ok()?.as_bytes()).ok()
    }

    /// `following` is how many events of its batch come after it.
    pub(super) fn to_line(&self, seq: u64, following: u64) -> serde_json::Result<String> {
        let more = following > 0;
        let Self { id, at, by, kind, data, optional } = self;
        let envelope = Envelope {
            v: VERSION,
            seq,
            id: *id,
            at: *at,
            by: by.clone(),
            kind: (*kind).to_owned(),
            data,
            more,
            optional: *optional,
            brought: false,
        };
        // A buffer that doubled would take twice the room of a large event.
        let mut line = Vec::with_capacity(data.get().len() + ENVELOPE_BYTES);
        serde_json::to_writer(&mut line, &envelope)?;
        String::from_utf8(line)
            .map(crate::base::text::single_line_json)
            .map_err(serde::ser::Error::custom)
    }
}

/// One line of a log, with its envelope read and its data left as it was.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub version: u32,
    pub seq: u64,
    pub id: Ulid,
    pub at: Time,
    pub by: Actor,
    pub kind: String,
    /// Further events of the same batch follow.
    pub more: bool,
    /// A reader that does not know this kind may skip it.
    pub optional: bool,
    /// In a repository's own log: it was found in a checkout, and not written here.
    pub brought: bool,
    json: String,
    data: Range<usize>,
}

/// Why a line is no record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unreadable {
    /// Written in a later envelope format.
    Newer(u32),
    Malformed(String),
}

impl Record {
    pub fn parse(line: &[u8]) -> Result<Self, Unreadable> {
        let json = str::from_utf8(line).map_err(|_| describe(line, "it is not UTF-8".into()))?;
        let Envelope { v, seq, id, at, by, kind, data, more, optional, brought } =
            serde_json::from_str(json).map_err(|error| describe(line, json_problem(&error)))?;
        // `data` is borrowed from `json`, so the addresses give its place.
        let start = data.get().as_ptr().addr() - json.as_ptr().addr();
        let data = start..start + data.get().len();
        Ok(Self {
            version: v,
            seq,
            id,
            at,
            by,
            kind,
            more,
            optional,
            brought,
            json: json.to_owned(),
            data,
        })
    }

    /// The same event at another place in a log, as a batch of its own.
    pub fn renumbered(self, seq: u64) -> Self {
        let rewrite = || {
            let mut fields: serde_json::Map<String, serde_json::Value> =
                serde_json::from_str(&self.json).ok()?;
            fields.insert("seq".into(), seq.into());
            fields.shift_remove("more");
            Self::parse(
                crate::base::text::single_line_json(serde_json::to_string(&fields).ok()?)
                    .as_bytes(),
            )
            .ok()
        };
        rewrite().unwrap_or(self)
    }

    /// The same event as a batch of its own, and marked as [`Self::brought`].
    pub fn as_brought(&self) -> Option<Self> {
        let envelope: Envelope = serde_json::from_str(&self.json).ok()?;
        let line = serde_json::to_vec(&Envelope { more: false, brought: true, ..envelope });
        Self::parse(&line.ok()?).ok()
    }

    /// The whole event as it was written, unknown fields included.
    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn data(&self) -> &str {
        &self.json[self.data.clone()]
    }
}

/// A JSON error without its position, which is relative to one line and would mislead.
pub fn json_problem(error: &serde_json::Error) -> String {
    let text = error.to_string();
    crate::base::text::one_line(text.rsplit_once(" at line ").map_or(&text, |(what, _)| what), 200)
}

fn describe(line: &[u8], problem: String) -> Unreadable {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    if let Ok(Versioned { v }) = serde_json::from_slice(line)
        && v > VERSION
    {
        return Unreadable::Newer(v);
    }
    Unreadable::Malformed(match line {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "the file was saved as UTF-16, not UTF-8".into(),
        _ if line.contains(&0) => "it holds NUL bytes".into(),
        _ if line.starts_with(b"<<<<<<<") => {
            "it is a git conflict marker, so two branches each continued this session".into()
        }
        _ => format!("it is not a whole event ({problem})"),
    })
}
