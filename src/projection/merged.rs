//! Keeps a state in step with a log that git merges by union.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tracing::warn;
use ulid::Ulid;

use super::fold::{decode_unless_optional, meta};
use crate::base::event::{Ledger, Meta};
use crate::base::limits;
use crate::log::{Cursor, Ending, Fault, Log, Problem, Record};
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability, Stamp};

/// A snapshot has what the newest so many events made, closed or not.
const RECENT_EVENTS: usize = 64;
const EVENTS_BETWEEN_SNAPSHOTS: usize = 128;
/// A large snapshot is written less often, so that an event pays for no more of it than this.
const SNAPSHOT_BYTES_PER_EVENT: usize = 2048;

/// Events are folded by (`seq`, `id`), so every clone agrees whatever order git left the lines in.
#[derive(Default)]
pub struct Merged<S> {
    pub state: S,
    pub cursor: Cursor,
    /// Why the log takes no new events.
    pub fault: Option<Fault>,
    pub torn_tail: Option<Fault>,
    last: (u64, Ulid),
    seen: BTreeSet<Ulid>,
    /// The ids of the events that were folded with the log's own.
    beside: Vec<Ulid>,
    /// If it comes from a snapshot: events before this one, and what they made, may be missing.
    floor: Option<Ulid>,
    since_snapshot: usize,
    snapshot_bytes: usize,
}

/// How much of a state someone is going to look at.
#[derive(Debug, Clone, Copy)]
pub enum Need<'a> {
    All,
    /// What is open or recent, and the items with these ids.
    Open(&'a [Ulid]),
}

impl Need<'_> {
    pub const OPEN: Self = Self::Open(&[]);
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    cursor: Cursor,
    last: (u64, Ulid),
    recent: BTreeSet<Ulid>,
    state: Box<RawValue>,
}

impl<S: Ledger> Merged<S> {
    /// `None` if anything is wrong with it.
    pub fn from_snapshot(file: &Confined) -> Option<Self> {
        let bytes = file.read(limits::STORE_FILE).ok()?;
        let Snapshot { cursor, last, recent, state } = serde_json::from_slice(&bytes).ok()?;
        Some(Self {
            state: S::restored(&state)?,
            cursor,
            last,
            floor: Some(*recent.first()?),
            seen: recent,
            snapshot_bytes: bytes.len(),
            ..Self::default()
        })
    }

    pub fn is_snapshot_due(&self) -> bool {
        let events = EVENTS_BETWEEN_SNAPSHOTS.max(self.snapshot_bytes / SNAPSHOT_BYTES_PER_EVENT);
        self.since_snapshot >= events && self.fault.is_none() && self.beside.is_empty()
    }

    /// A store that cannot be written can still be read, so failing is no error.
    pub fn save_snapshot(&mut self, file: impl FnOnce() -> Option<Confined>) {
        self.since_snapshot = 0;
        let recent: BTreeSet<Ulid> = self.seen.iter().rev().take(RECENT_EVENTS).copied().collect();
        let abridged =
            recent.first().and_then(|floor| self.state.abridged(*floor, crate::os::now()));
        let Some((state, file)) = abridged.and_then(|state| Some((state, file()?))) else { return };
        let snapshot = Snapshot { cursor: self.cursor, last: self.last, recent, state };
        let bytes = serde_json::to_vec(&snapshot).unwrap_or_default();
        self.snapshot_bytes = bytes.len();
        if let Err(error) = file.replace(&bytes, Durability::Buffered) {
            warn!(%error, "snapshot not written");
        }
    }

    /// False if only the whole log can tell.
    pub fn meets(&self, need: Need) -> bool {
        match need {
            Need::All => self.floor.is_none(),
            Need::Open(ids) => ids.iter().all(|id| self.is_recent(*id) || self.state.has(*id)),
        }
    }

    fn is_recent(&self, id: Ulid) -> bool {
        self.floor.is_none_or(|floor| id >= floor)
    }

    /// For an id whose need it [meets](Self::meets).
    pub fn holds(&self, id: Ulid) -> bool {
        self.seen.contains(&id) || self.state.has(id)
    }

    /// The highest `seq`, which a new event must follow.
    pub fn last_seq(&self) -> u64 {
        self.cursor.seq().max(self.last.0)
    }

    /// A log that does not exist is empty. `beside` are events to fold as if they were in it.
    pub fn catch_up(&mut self, log: &Log, beside: &[Record]) -> Result<(), DiskError> {
        let stamp = match log.file().metadata() {
            Err(error) if error.is_not_found() => Stamp::default(),
            found => Stamp::from(&found?),
        };
        let has_beside = self.beside.iter().eq(beside.iter().map(|record| &record.id));
        if stamp == self.cursor.stamp && has_beside {
            return Ok(());
        }
        if self.fault.is_some() || !has_beside || !self.read_on(log, &[])? {
            *self = Self::default();
            self.read_on(log, beside)?;
            self.beside = beside.iter().map(|record| record.id).collect();
        }
        Ok(())
    }

    /// False if what is new does not simply follow what is known.
    fn read_on(&mut self, log: &Log, beside: &[Record]) -> Result<bool, DiskError> {
        let (mut new, mut cursor) = (Vec::new(), self.cursor);
        let Some((fault, torn_tail)) =
            read_merged(log, &mut cursor, |record, event| new.extend(with_meta(&record, event)))?
        else {
            return Ok(false);
        };
        let decoded = |record| with_meta(record, decode_unless_optional(record).ok()?);
        new.extend(beside.iter().filter_map(decoded));
        new.sort_by_key(|(meta, _)| (meta.seq, meta.id));
        for (meta, event) in new {
            let is_next = (meta.seq, meta.id) >= self.last && self.is_recent(meta.id);
            if !is_next || !self.meets(Need::Open(S::needed_by(&event))) {
                return Ok(false);
            }
            self.last = (meta.seq, meta.id);
            self.since_snapshot += 1;
            if self.seen.insert(meta.id) {
                self.state.evolve(meta, event);
            }
        }
        (self.cursor, self.fault, self.torn_tail) = (cursor, fault, torn_tail);
        Ok(true)
    }
}

fn with_meta<E>(record: &Record, event: Option<E>) -> Option<(Meta, E)> {
    event.map(|event| (meta(record), event))
}

/// Why a log takes no new events, and where it is torn.
pub type Faults = (Option<Fault>, Option<Fault>);

/// Gives `take` each event after `cursor` that this build can fold, or may skip. `None` if the file
/// is no longer the one that the cursor was taken from.
pub fn read_merged<E: crate::base::event::Payload>(
    log: &Log,
    cursor: &mut Cursor,
    mut take: impl FnMut(Record, Option<E>),
) -> Result<Option<Faults>, DiskError> {
    let (is_at_start, mut unknown) = (*cursor == Cursor::default(), None);
    let ending = log.read(cursor, |record: Record, line| {
        match decode_unless_optional(&record) {
            Ok(event) => take(record, event),
            Err(problem @ Problem::Newer(_)) => _ = unknown.get_or_insert(Fault { line, problem }),
            Err(damage) => return Err(damage),
        }
        Ok(())
    });
    let ending = match ending {
        Err(error) if error.is_not_found() => is_at_start.then_some(Ending::Clean),
        ending => ending?,
    };
    Ok(ending.map(|ending| match ending {
        Ending::Damaged(fault) => (unknown.or(Some(fault)), None),
        Ending::Torn(fault) => (unknown, Some(fault)),
        Ending::Clean => (unknown, None),
    }))
}
