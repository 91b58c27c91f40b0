//! Keeps a state in step with a log that git merges by union.

use std::collections::HashSet;

use ulid::Ulid;

use super::fold::{decode_unless_optional, meta};
use crate::base::event::Ledger;
use crate::log::{Cursor, Ending, Fault, Log, Problem, Record};
use crate::os::disk::{DiskError, Stamp};

/// Events are folded by (`seq`, `id`), so every clone agrees whatever order git left the lines in.
#[derive(Default)]
pub struct Merged<S> {
    pub state: S,
    pub cursor: Cursor,
    /// Why the log takes no new events.
    pub fault: Option<Fault>,
    pub torn_tail: Option<Fault>,
    last: (u64, Ulid),
    seen: HashSet<Ulid>,
}

impl<S: Ledger> Merged<S> {
    pub fn holds(&self, id: Ulid) -> bool {
        self.seen.contains(&id)
    }

    /// A log that does not exist is empty.
    pub fn catch_up(&mut self, log: &Log) -> Result<(), DiskError> {
        let stamp = match log.file().metadata() {
            Err(error) if error.is_not_found() => Stamp::default(),
            found => Stamp::from(&found?),
        };
        if stamp == self.cursor.stamp {
            return Ok(());
        }
        if self.fault.is_some() || !self.read_on(log)? {
            *self = Self::default();
            self.read_on(log)?;
        }
        Ok(())
    }

    /// False if what is new does not simply follow what is known.
    fn read_on(&mut self, log: &Log) -> Result<bool, DiskError> {
        let (mut new, mut cursor, mut unknown) = (Vec::new(), self.cursor, None);
        let ending = log.read(&mut cursor, |record: Record, line| {
            match decode_unless_optional::<S::Event>(&record) {
                Ok(event) => new.extend(event.map(|event| (meta(&record), event))),
                Err(problem @ Problem::Newer(_)) => {
                    _ = unknown.get_or_insert(Fault { line, problem })
                }
                Err(damage) => return Err(damage),
            }
            Ok(())
        });
        let ending = match ending {
            Err(error) if error.is_not_found() => None,
            ending => ending?,
        };
        new.sort_by_key(|(meta, _)| (meta.seq, meta.id));
        if ending.is_none() || new.first().is_some_and(|(meta, _)| (meta.seq, meta.id) < self.last)
        {
            return Ok(false);
        }
        for (meta, event) in new {
            self.last = (meta.seq, meta.id);
            if self.seen.insert(meta.id) {
                self.state.evolve(meta, event);
            }
        }
        self.cursor = cursor;
        (self.fault, self.torn_tail) = match ending {
            Some(Ending::Damaged(fault)) => (unknown.or(Some(fault)), None),
            Some(Ending::Torn(fault)) => (unknown, Some(fault)),
            _ => (unknown, None),
        };
        Ok(true)
    }
}
