//! Gets what can be got out of a damaged log, and keeps the rest aside.

use std::borrow::Cow;
use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::record::{Record, Unreadable};
use super::{Fault, Problem};
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability};

/// How every event that we write begins. Inside a JSON string the quotes would be escaped.
const EVENT_START: &[u8] = b"{\"v\":";

/// Writes `bytes` to a new file in `folder`, named after `source`.
pub fn keep(
    folder: &Confined,
    source: &Utf8Path,
    bytes: &[u8],
    suffix: &str,
) -> Result<Utf8PathBuf, DiskError> {
    let kept = free_name(folder, source, suffix);
    kept.replace(bytes, Durability::Synced).map(|()| kept.shown().into())
}

/// As [`keep`], for a whole file, which may be of any size.
pub fn move_aside(
    folder: &Confined,
    source: &Confined,
    suffix: &str,
) -> Result<Utf8PathBuf, DiskError> {
    let kept = free_name(folder, source.shown(), suffix);
    source.move_to(&kept).map(|()| kept.shown().into())
}

fn free_name(folder: &Confined, source: &Utf8Path, suffix: &str) -> Confined {
    let stem = source.file_stem().unwrap_or("log");
    let mut number = 1;
    loop {
        let name = folder.join(format!("{stem}.{number}.{suffix}"));
        if !name.exists() {
            return name;
        }
        number += 1;
    }
}

/// A log that an editor or a shell saved as UTF-16 or with bare CR line ends, as we write it.
pub fn as_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    let is_utf16 =
        matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [b'{', 0, ..] | [0, b'{', ..]);
    let is_odd =
        is_utf16 || bytes.ends_with(b"\x1a") || (!bytes.contains(&b'\n') && bytes.contains(&b'\r'));
    if is_odd && let Ok(text) = crate::base::text::decode(bytes) {
        text.into_bytes().into()
    } else {
        bytes.into()
    }
}

/// What can still be read of a damaged log.
#[derive(Debug, Default)]
pub struct Remains {
    /// The events in order. There are several such lists if git merged two continuations, and
    /// then the first is that of the branch that was merged into.
    pub branches: Vec<Vec<Record>>,
    /// Every line that is not one whole event, conflict markers aside.
    pub faults: Vec<Fault>,
}

impl Remains {
    /// A line that only a later version can read, and that a repair would drop.
    pub fn newer(&self) -> Option<&Fault> {
        self.faults.iter().find(|fault| matches!(fault.problem, Problem::Newer(_)))
    }
}

/// Which side of a merge conflict a line is on.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Both,
    Ours,
    Base,
    Theirs,
}

/// Every readable event of a log that is merged by union, each once and as a batch of its own.
pub fn examine_merged(bytes: &[u8]) -> Remains {
    let (sides, faults) = read_sides(bytes);
    let mut seen = HashSet::new();
    let records = sides.into_iter().flatten().filter(|record| seen.insert(record.id));
    let alone =
        |record: Record| if record.more { record.clone().renumbered(record.seq) } else { record };
    Remains { branches: vec![records.map(alone).collect()], faults }
}

/// The events as each side of any git conflict has them.
fn read_sides(bytes: &[u8]) -> ([Vec<Record>; 2], Vec<Fault>) {
    let mut faults = Vec::new();
    let (mut part, mut sides) = (Side::Both, [Vec::new(), Vec::new()]);
    for (line, text) in (1..).zip(as_utf8(bytes).split(|byte| *byte == b'\n')) {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
        match text.get(..7) {
            Some(b"<<<<<<<") => part = Side::Ours,
            Some(b"|||||||") => part = Side::Base,
            Some(b"=======") => part = Side::Theirs,
            Some(b">>>>>>>") => part = Side::Both,
            _ if text.is_empty() || part == Side::Base => {}
            _ => {
                let records =
                    Record::parse(text).map(|record| vec![record]).unwrap_or_else(|unreadable| {
                        let problem = match unreadable {
                            Unreadable::Newer(version) => Problem::newer_envelope(version),
                            Unreadable::Malformed(why) => Problem::Damage(why),
                        };
                        faults.push(Fault { line, problem });
                        glued_records(text)
                    });
                for (side, other) in sides.iter_mut().zip([Side::Theirs, Side::Ours]) {
                    if part != other {
                        side.extend(records.iter().cloned());
                    }
                }
            }
        }
    }
    (sides, faults)
}

pub fn examine(bytes: &[u8]) -> Remains {
    let (sides, faults) = read_sides(bytes);
    let mut remains = Remains { branches: Vec::new(), faults };
    for branch in sides.into_iter().flat_map(branches) {
        let extends = |longer: &[Record], shorter: &[Record]| {
            longer.len() >= shorter.len() && longer.iter().zip(shorter).all(|(a, b)| a.id == b.id)
        };
        match remains
            .branches
            .iter_mut()
            .find(|known| extends(known, &branch) || extends(&branch, known))
        {
            Some(known) if known.len() < branch.len() => *known = branch,
            Some(_) => {}
            None => remains.branches.push(branch),
        }
    }
    remains
}

/// Whole events on a line that also holds a torn one, zeroes, or each other.
fn glued_records(line: &[u8]) -> Vec<Record> {
    let whole = |start: usize| {
        let mut values = serde_json::Deserializer::from_slice(&line[start..])
            .into_iter::<serde::de::IgnoredAny>();
        values.next()?.ok()?;
        Record::parse(&line[start..start + values.byte_offset()]).ok()
    };
    memchr::memmem::find_iter(line, EVENT_START).filter_map(whole).collect()
}

/// A `seq` that comes again with another id starts another branch, as after a merge by union.
fn branches(mut records: Vec<Record>) -> Vec<Vec<Record>> {
    // A lone wrong number between two right ones is damage, and no branch.
    for index in 1..records.len().saturating_sub(1) {
        let due = records[index - 1].seq.saturating_add(1);
        if records[index].seq != due && records[index + 1].seq == due.saturating_add(1) {
            records[index] = records[index].clone().renumbered(due);
        }
    }
    let (mut seen, mut taken) = (HashSet::new(), HashSet::new());
    let (mut branches, mut current) = (Vec::new(), Vec::<Record>::new());
    for record in records.into_iter().filter(|record| seen.insert(record.id)) {
        if !taken.insert(record.seq) {
            branches.push(current.clone());
            current.retain(|earlier| earlier.seq < record.seq);
            taken.retain(|seq| *seq <= record.seq);
        }
        current.push(record);
    }
    branches.push(current);
    branches.retain(|branch| !branch.is_empty());
    branches.iter_mut().for_each(|branch| branch.sort_by_key(|record| record.seq));
    branches
}
