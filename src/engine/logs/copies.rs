//! Keeps a log of the repository's in step with a checkout's copy of it.
//!
//! The original is in git's own folder, out of reach of any checkout, stash or reset. What git
//! brings into a copy is taken into it, and what is written here goes out into the writer's copy,
//! to be committed. What was brought never goes out again: it would pass for this user's work.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use tracing::warn;
use ulid::Ulid;

use super::Logs;
use crate::base::event::Ledger;
use crate::base::limits;
use crate::engine::logs::append::tell_of_salvage;
use crate::engine::{Caller, Result, Traced};
use crate::log::{AppendLock, Cursor, Fault, Log, LogError, Record};
use crate::os::disk::{DiskError, Durability};
use crate::projection::read_merged;

pub(super) const NOTES: &str = "copies";

pub(super) struct Copies<'a> {
    logs: &'a Logs,
    pub original: Log,
    own: &'a Log,
    /// Earlier versions write there from every worktree.
    main: Option<Log>,
}

/// How a copy stood when it was last compared with the original.
#[derive(Default, Serialize, Deserialize)]
struct Compared {
    end: Cursor,
    /// An original that is shorter than this has been replaced.
    original_len: u64,
    /// How far into the original it has all that was written here, if that is known.
    has_up_to: Option<Cursor>,
    /// Its events that the original does not get.
    beside: Vec<String>,
    #[serde(skip)]
    fault: Option<Fault>,
    /// The original could not be written, so all that it lacks is in `beside`.
    #[serde(skip)]
    is_ahead: bool,
}

/// What the copies add to the original.
#[derive(Default)]
pub(super) struct Additions {
    pub beside: Vec<Record>,
    own: Compared,
}

impl Additions {
    /// Why this checkout's copy takes no new events.
    pub fn fault(&self) -> Option<&Fault> {
        self.own.fault.as_ref()
    }
}

impl<'a> Copies<'a> {
    /// `None` for a log that is no copy.
    pub fn of(logs: &'a Logs, own: &'a Log) -> Option<Self> {
        logs.store.original_of(own).map(|(original, main)| Self { logs, original, own, main })
    }

    /// `None` where git's folder cannot be written, as in an agent's sandbox.
    pub fn lock(&self) -> Result<Option<AppendLock>, LogError> {
        unless_forbidden(self.logs.lock_ledger(&self.original))
    }

    /// Takes in whatever git has brought. `held` is the caller's lock on the original.
    pub fn take_in<S: Ledger>(&self, held: Option<&AppendLock>) -> Result<Additions> {
        let compare =
            |copy| self.as_compared(copy).map_or_else(|| self.compare::<S>(copy, held), Ok);
        let own = compare(self.own)?;
        let main = self.main.as_ref().and_then(|main| compare(main).traced("a copy is not read"));
        let lines = main.iter().chain([&own]).flat_map(|copy| &copy.beside);
        let beside = lines.flat_map(|line| Record::parse(line.as_bytes())).collect();
        Ok(Additions { beside, own })
    }

    /// `None` if it has changed since.
    fn as_compared(&self, copy: &Log) -> Option<Compared> {
        let stamp = match copy.file().metadata() {
            Err(error) if error.is_not_found() => return Some(Compared::default()),
            found => (&found.ok()?).into(),
        };
        let note = self.logs.store.note_on(NOTES, copy).read(limits::STORE_FILE).ok()?;
        let compared: Compared = serde_json::from_slice(&note).ok()?;
        (compared.end.stamp == stamp && compared.original_len <= self.original_len())
            .then_some(compared)
    }

    fn original_len(&self) -> u64 {
        self.original.file().stamp().map_or(0, |stamp| stamp.len)
    }

    fn compare<S: Ledger>(&self, copy: &Log, held: Option<&AppendLock>) -> Result<Compared> {
        let taken = if held.is_some() { None } else { self.lock().ok().flatten() };
        // It may have been a write under way.
        if let Some(compared) = self.as_compared(copy) {
            return Ok(compared);
        }
        let (mut known, original_end) = ids_in(&self.original)?;
        let (mut compared, mut new) = (Compared::default(), Vec::new());
        let faults = read_merged(copy, &mut compared.end, |record, event| match event {
            _ if !known.insert(record.id) => {}
            Some(event) if S::stays_on_its_branch(&event) => {
                compared.beside.push(record.json().into())
            }
            _ => new.extend(record.as_brought()),
        })?;
        compared.fault = faults.and_then(|(fault, _)| fault);
        let keep = |lock| {
            let salvage = self.logs.store.salvage();
            self.original.extend(lock, &original_end, &new, Durability::Synced, &salvage)
        };
        let lock = held.or(taken.as_ref());
        let is_kept =
            |lock| keep(lock).inspect_err(|error| warn!(%error, "a copy is not taken in")).is_ok();
        if !new.is_empty() && !lock.is_some_and(is_kept) {
            compared.beside.extend(new.iter().map(|record| record.json().into()));
            compared.is_ahead = true;
        }
        if lock.is_some() {
            self.note(copy, &mut compared);
        }
        Ok(compared)
    }

    /// Without a note, the copy is only compared again.
    fn note(&self, copy: &Log, compared: &mut Compared) {
        if compared.fault.is_some() || compared.is_ahead {
            return;
        }
        compared.original_len = self.original_len();
        let (file, json) = (self.logs.store.note_on(NOTES, copy), serde_json::to_vec(compared));
        if let Err(error) = file.overwrite(&json.unwrap_or_default()) {
            warn!(%error, "a copy's state is not noted");
        }
    }

    /// Appends to the original, which ends at `end`, and brings this checkout's copy up to date.
    pub fn append(
        &self,
        caller: &Caller,
        lock: Option<&AppendLock>,
        end: &Cursor,
        Additions { own, .. }: Additions,
        records: &[Record],
    ) -> Result<(), LogError> {
        let salvage = self.logs.store.salvage();
        let is_new = !self.original.file().exists();
        let extend = |lock| self.original.extend(lock, end, records, Durability::Synced, &salvage);
        let Some(salvaged) = lock.map_or(Ok(None), |lock| unless_forbidden(extend(lock)))? else {
            // The next process that can takes them in.
            return self.extend_own(caller, &own.end, records, Durability::Synced).map(drop);
        };
        tell_of_salvage(caller, &self.original, salvaged);
        // Or the copy could get another writer's event that is then taken back.
        let _lock = is_new.then(|| self.original.lock_as_its_maker());
        if let Err(error) = self.write_out_after(caller, own) {
            caller.notify(format!(
                "It is saved, but the copy to commit is behind until the next write. {error}"
            ));
        }
        Ok(())
    }

    /// Gives this checkout's copy all that was written here and that it lacks.
    pub fn write_out<S: Ledger>(&self, caller: &Caller) -> Result<()> {
        let lock = self.logs.lock_ledger(&self.original)?;
        Ok(self.write_out_after(caller, self.take_in::<S>(Some(&lock))?.own)?)
    }

    fn write_out_after(&self, caller: &Caller, mut own: Compared) -> Result<(), LogError> {
        let (mut lacking, mut read) = (Vec::new(), own.has_up_to.unwrap_or_default());
        let mut collect = |from: &mut Cursor, known: &HashSet<Ulid>| {
            self.original.read(from, |record: Record, _| {
                lacking.extend(Some(record).filter(|it| !it.brought && !known.contains(&it.id)));
                Ok(())
            })
        };
        if own.has_up_to.is_none() || collect(&mut read, &HashSet::new())?.is_none() {
            read = Cursor::default();
            collect(&mut read, &ids_in(self.own)?.0)?;
        }
        // The rest of its batch is there already, and without it this would look torn.
        if let Some(last) = lacking.pop_if(|record| record.more) {
            let seq = last.seq;
            lacking.push(last.renumbered(seq));
        }
        let end = self.extend_own(caller, &own.end, &lacking, Durability::Buffered)?;
        if let Some(end) = end {
            (own.end, own.has_up_to) = (end, Some(read));
            self.note(self.own, &mut own);
        }
        Ok(())
    }

    /// Returns where it ends then, unless git has changed it meanwhile.
    fn extend_own(
        &self,
        caller: &Caller,
        end: &Cursor,
        records: &[Record],
        durability: Durability,
    ) -> Result<Option<Cursor>, LogError> {
        if records.is_empty() {
            return Ok(Some(*end));
        }
        let (lock, salvage) = (self.logs.lock_ledger(self.own)?, self.logs.store.salvage());
        tell_of_salvage(
            caller,
            self.own,
            self.own.extend(&lock, end, records, durability, &salvage)?,
        );
        let (mut end, mut count) = (*end, 0);
        let ending = self.own.read(&mut end, |_, _| {
            count += 1;
            Ok(())
        })?;
        Ok(ending.filter(|_| count == records.len()).map(|_| end))
    }

    /// Drops all that git has brought. What a checkout still has is then taken in again.
    pub fn forget_brought(&self) -> Result<()> {
        let (_lock, mut own) = (self.logs.lock_ledger(&self.original)?, Vec::new());
        let ending = self.original.read(&mut Cursor::default(), |record: Record, _| {
            own.extend(Some(record).filter(|record| !record.brought));
            Ok(())
        });
        if let Some(crate::log::Ending::Damaged(fault)) = ending? {
            return Err(self.original.faulty(fault).into());
        }
        self.logs.forget_notes()?;
        Ok(self.original.create(&own, &[])?)
    }
}

/// With where it ends. A log that does not exist has none.
fn ids_in(log: &Log) -> Result<(HashSet<Ulid>, Cursor), DiskError> {
    let (mut ids, mut end) = (HashSet::new(), Cursor::default());
    match log.read(&mut end, |record: Record, _| Ok(_ = ids.insert(record.id))) {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok((ids, end)),
    }
}

fn unless_forbidden<T>(result: Result<T, LogError>) -> Result<Option<T>, LogError> {
    match result {
        Err(LogError::Disk(error)) if error.is_forbidden() => Ok(None),
        result => result.map(Some),
    }
}
