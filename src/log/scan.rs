//! Splits a log's bytes into whole batches, and tells a torn tail from damage.

use std::io;
use std::io::{BufRead, Read};

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::record::{Record, Unreadable, VERSION};
use crate::base::limits;

/// The place just after an event. Git may swap the file at any time, so a position holds what
/// is needed to check that the same event still ends there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub(super) offset: u64,
    newlines: u64,
    pub(super) seq: u64,
    pub(super) last_start: u64,
    pub(super) last_id: Ulid,
}

/// Whether a log's events must be numbered without gaps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Each `seq` is one more than the one before.
    Strict,
    /// A new `seq` is the highest plus one, and after a merge they repeat and go back.
    Merged,
}

/// What follows the last whole batch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Clean,
    /// An append that never finished, and so was never acknowledged.
    Torn(Fault),
    Damaged(Fault),
}

/// The line at which a log stops being readable, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub line: u64,
    pub problem: Problem,
}

/// Damage can be repaired. What a newer version wrote must be left alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Problem {
    Damage(String),
    /// The line is sound, but only a later version knows what it means.
    Newer(String),
}

impl Problem {
    pub fn newer_envelope(version: u32) -> Self {
        Self::Newer(format!("an event of version {version} (this build reads {VERSION})"))
    }
}

/// Receives each event with its line number. An error stops the reading before that event.
pub trait Sink: FnMut(Record, u64) -> Result<(), Problem> {}
impl<F: FnMut(Record, u64) -> Result<(), Problem>> Sink for F {}

/// Feeds `sink` the events after `position`, where `bytes` starts, and moves `position` along.
pub fn scan(
    bytes: impl BufRead,
    order: Order,
    position: &mut Position,
    mut sink: impl Sink,
) -> io::Result<Ending> {
    let mut lines = Lines { bytes, buffer: Vec::new(), after: *position, number: 0 };
    let mut batch: Vec<(Record, u64, Position)> = Vec::new();
    while lines.advance()? {
        // Forges know no union merge, and both sides of such a conflict are wanted.
        if order == Order::Merged && is_conflict_marker(lines.content()) {
            continue;
        }
        let line = lines.number;
        let damaged = |problem| Ok(Ending::Damaged(Fault { line, problem }));
        if lines.buffer.len() > limits::EVENT.max + 1 && !lines.buffer.contains(&0) {
            return damaged(Problem::Damage(format!("it is longer than {}", limits::EVENT)));
        }
        let record = match Record::parse(lines.content()) {
            Ok(record) => record,
            Err(Unreadable::Newer(version)) => return damaged(Problem::newer_envelope(version)),
            Err(Unreadable::Malformed(why)) => {
                let problem = Problem::Damage(why);
                return if lines.rest_is_crash_debris()? {
                    Ok(Ending::Torn(Fault { line, problem }))
                } else {
                    damaged(problem)
                };
            }
        };
        let expected = lines.after.seq.saturating_add(1);
        if order == Order::Strict && record.seq != expected {
            let found = record.seq;
            return damaged(Problem::Damage(format!(
                "event {found} stands where event {expected} should, so lines are missing or \
                 repeated"
            )));
        }
        lines.after.seq = lines.after.seq.max(record.seq);
        lines.after.last_id = record.id;
        let more = record.more;
        batch.push((record, line, lines.after));
        if !more {
            for (record, line, after) in batch.drain(..) {
                if let Err(problem) = sink(record, line) {
                    return Ok(Ending::Damaged(Fault { line, problem }));
                }
                *position = after;
            }
        }
    }
    Ok(batch.first().map_or(Ending::Clean, |&(_, line, _)| {
        Ending::Torn(Fault { line, problem: Problem::Damage("its batch is unfinished".into()) })
    }))
}

fn is_conflict_marker(line: &[u8]) -> bool {
    [b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>"].iter().any(|marker| line.starts_with(*marker))
}

/// Lines split on LF alone and left undecoded, so that one bad byte spoils one line.
struct Lines<R> {
    bytes: R,
    buffer: Vec<u8>,
    after: Position,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    /// Moves to the next line that is not blank.
    fn advance(&mut self) -> io::Result<bool> {
        loop {
            self.buffer.clear();
            let mut bounded = self.bytes.by_ref().take(limits::EVENT.max as u64 + 2);
            let read = bounded.read_until(b'\n', &mut self.buffer)?;
            if read == 0 {
                return Ok(false);
            }
            self.number = self.after.newlines + 1;
            self.after.last_start = self.after.offset;
            self.after.offset += read as u64;
            self.after.newlines += u64::from(self.buffer.ends_with(b"\n"));
            if !self.content().is_empty() {
                return Ok(true);
            }
        }
    }

    fn content(&self) -> &[u8] {
        self.buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.buffer).trim_ascii()
    }

    /// A crash leaves one cut line, or zeroed blocks. Anything else may have been acknowledged,
    /// and setting it aside would have those turns bought again.
    fn rest_is_crash_debris(&mut self) -> io::Result<bool> {
        let mut intact_lines = usize::from(!self.buffer.contains(&0));
        while self.advance()? {
            intact_lines += usize::from(!self.buffer.contains(&0));
            if intact_lines > 1 || Record::parse(self.content()).is_ok_and(|record| !record.more) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
