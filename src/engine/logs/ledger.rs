//! Reads and writes the logs that many people share. Each is folded once, and then only caught up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use camino::Utf8PathBuf;
use ulid::Ulid;

use super::Logs;
use super::copies::{Additions, Copies};
use crate::base::event::Ledger;
use crate::base::time::Time;
use crate::engine::logs::append::{COMMIT_ATTEMPTS, tell_of_salvage};
use crate::engine::{Caller, Result};
use crate::log::{self, AppendLock, Draft, Ending, Log, LogError, Problem, Record};
use crate::os;
use crate::os::disk::Durability;
use crate::os::lock::locked;
use crate::projection::{Merged, Need, decode};
use crate::token::Role;

const CACHED_LEDGERS: usize = 256;
/// The number changes whenever a state that has snapshots does, or its folding.
pub(super) const SNAPSHOTS: &str = "snapshots-1";

/// The folded states of shared logs of one kind, by path.
pub(in crate::engine) struct Ledgers<S> {
    logs: Arc<Logs>,
    states: Mutex<HashMap<Utf8PathBuf, Arc<Mutex<Merged<S>>>>>,
}

/// Events with the ids that they are to have. One whose id is in the log already is left out, so
/// an effect that was planned in another log can be completed twice and happen once.
pub(in crate::engine) type Entries<S> = Vec<(Ulid, <S as Ledger>::Event)>;

/// The log that is folded for the one that a caller names: itself, or the original that it is a copy of.
struct Source<'a> {
    named: &'a Log,
    copies: Option<Copies<'a>>,
}

impl Source<'_> {
    fn log(&self) -> &Log {
        self.copies.as_ref().map_or(self.named, |copies| &copies.original)
    }

    fn take_in<S: Ledger>(&self, held: Option<&AppendLock>) -> Result<Additions> {
        self.copies.as_ref().map_or(Ok(Additions::default()), |copies| copies.take_in::<S>(held))
    }

    fn fault<S>(&self, merged: &Merged<S>, added: &Additions) -> Option<LogError> {
        let in_copy = added.fault().map(|fault| self.named.faulty(fault.clone()));
        merged.fault.clone().map(|fault| self.log().faulty(fault)).or(in_copy)
    }
}

impl<S: Ledger> Ledgers<S> {
    pub fn new(logs: &Arc<Logs>) -> Self {
        Self { logs: logs.clone(), states: Mutex::default() }
    }

    fn source<'a>(&'a self, named: &'a Log) -> Source<'a> {
        Source { named, copies: Copies::of(&self.logs, named) }
    }

    fn state_of(&self, log: &Log, need: Need) -> Arc<Mutex<Merged<S>>> {
        let (mut all, store) = (locked(&self.states), &self.logs.store);
        if all.len() >= CACHED_LEDGERS && !all.contains_key(log.path()) {
            all.clear();
        }
        let restored = || {
            let file = Some(store.note_on(SNAPSHOTS, log)).filter(|_| !matches!(need, Need::All));
            let restored = Merged::from_snapshot(&file?).filter(|_| store.may_keep_notes());
            restored.map(|merged| Arc::new(Mutex::new(merged)))
        };
        all.entry(log.path().to_owned()).or_insert_with(|| restored().unwrap_or_default()).clone()
    }

    fn catch_up(
        &self,
        merged: &mut Merged<S>,
        log: &Log,
        added: &Additions,
        need: Need,
    ) -> Result<()> {
        if !merged.meets(need) {
            *merged = Merged::default();
        }
        merged.catch_up(log, &added.beside)?;
        if merged.is_snapshot_due() {
            let store = &self.logs.store;
            merged.save_snapshot(|| store.may_keep_notes().then(|| store.note_on(SNAPSHOTS, log)));
        }
        Ok(())
    }

    fn look<T>(
        &self,
        source: &Source,
        need: Need,
        look: impl FnOnce(&S, Option<LogError>) -> T,
    ) -> Result<T> {
        let (added, state) = (source.take_in::<S>(None)?, self.state_of(source.log(), need));
        let mut merged = locked(&state);
        self.catch_up(&mut merged, source.log(), &added, need)?;
        Ok(look(&merged.state, source.fault(&merged, &added)))
    }

    pub fn read<T>(
        &self,
        caller: &Caller,
        log: &Log,
        need: Need,
        look: impl FnOnce(&S) -> T,
    ) -> Result<T> {
        self.look(&self.source(log), need, |state, fault| {
            fault.into_iter().for_each(|fault| caller.notify(fault.to_string()));
            look(state)
        })
    }

    /// As [`Self::read`], but a log that cannot be read to its end is an error.
    pub fn read_whole<T>(&self, log: &Log, look: impl FnOnce(&S) -> T) -> Result<T> {
        self.whole(&self.source(log), look)
    }

    /// As [`Self::read_whole`], of this very file even if it is a copy.
    pub fn read_file<T>(&self, log: &Log, look: impl FnOnce(&S) -> T) -> Result<T> {
        self.whole(&Source { named: log, copies: None }, look)
    }

    fn whole<T>(&self, source: &Source, look: impl FnOnce(&S) -> T) -> Result<T> {
        Ok(self
            .look(source, Need::All, |state, fault| fault.map_or_else(|| Ok(look(state)), Err))??)
    }

    /// Catches up, decides and appends under the lock. A request that is refused or changes
    /// nothing leaves no trace, not even a store.
    pub fn commit<T>(
        &self,
        caller: &Caller,
        log: &Log,
        need: Need,
        mut decide: impl FnMut(&S, Time) -> Result<(Entries<S>, T)>,
    ) -> Result<T> {
        caller.require(Role::Editor)?;
        let (source, logs) = (self.source(log), &self.logs);
        if !log.file().exists() {
            let (entries, result) =
                self.look(&source, need, |state, _| decide(state, os::now()))??;
            if entries.is_empty() || self.holds_all(&source, &entries) {
                return Ok(result);
            }
        }
        logs.check_private(log)?;
        if logs.store.holds(log.file()) {
            logs.prepare_store()?;
        }
        let (state, mut need, mut attempts) =
            (self.state_of(source.log(), need), need, 1..COMMIT_ATTEMPTS);
        loop {
            let lock = match &source.copies {
                Some(copies) => copies.lock()?,
                None => Some(logs.lock_ledger(log)?),
            };
            let added = source.take_in::<S>(lock.as_ref())?;
            let (mut merged, now) = (locked(&state), os::now());
            self.catch_up(&mut merged, source.log(), &added, need)?;
            let (mut entries, result) = decide(&merged.state, now)?;
            if !merged.meets(Need::Open(&Vec::from_iter(entries.iter().map(|(id, _)| *id)))) {
                need = Need::All;
                continue;
            }
            entries.retain(|(id, _)| !merged.holds(*id));
            if entries.is_empty() {
                return Ok(result);
            }
            if let Some(fault) = source.fault(&merged, &added) {
                return Err(fault.into());
            }
            let drafts =
                entries.into_iter().map(|(id, event)| Draft::new(id, now, &caller.actor, &event));
            let drafts = drafts.collect::<Result<Vec<_>, _>>().map_err(LogError::from)?;
            let (records, end) = (log::numbered(merged.last_seq(), drafts)?, &{ merged.cursor });
            // Whoever makes a log then waits for its lock, which a thread that waits for the state may have by then.
            let _merged = source.log().file().exists().then_some(merged);
            let appended = match (&source.copies, &lock) {
                (Some(copies), lock) => copies.append(caller, lock.as_ref(), end, added, &records),
                (None, Some(lock)) => {
                    let is_disposable = log.file().is_within(&logs.store.local(""));
                    let durability =
                        if is_disposable { Durability::Buffered } else { Durability::Synced };
                    let salvaged =
                        log.extend(lock, end, &records, durability, &logs.store.salvage());
                    salvaged.map(|salvaged| tell_of_salvage(caller, log, salvaged))
                }
                (None, None) => Err(LogError::Moved(log.path().into())),
            };
            match appended {
                Err(LogError::Moved(_)) if attempts.next().is_some() => {}
                appended => return Ok(appended.map(|()| result)?),
            }
        }
    }

    fn holds_all(&self, source: &Source, entries: &Entries<S>) -> bool {
        let state = self.state_of(source.log(), Need::OPEN);
        entries.iter().all(|(id, _)| locked(&state).holds(*id))
    }
}

/// What becomes of the events that git brought, and that no checkout has now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Brought {
    Kept,
    Forgotten,
}

/// A log with what checking it needs to know of its kind.
pub(in crate::engine) struct AnyLedger {
    pub log: Log,
    pub ending: fn(&Log) -> Result<Ending>,
    pub is_whole: fn(&Record) -> bool,
    write_out: fn(&Copies, &Caller) -> Result<()>,
}

impl AnyLedger {
    pub fn of<S: Ledger>(log: Log) -> Self {
        let ending = |log: &Log| {
            let mut merged = Merged::<S>::default();
            merged.catch_up(log, &[])?;
            Ok(merged
                .fault
                .map(Ending::Damaged)
                .or(merged.torn_tail.map(Ending::Torn))
                .unwrap_or(Ending::Clean))
        };
        Self {
            log,
            ending,
            is_whole: |record| !matches!(decode::<S::Event>(record), Err(Problem::Damage(_))),
            write_out: |copies, caller| copies.write_out::<S>(caller),
        }
    }

    /// The repository's log, if this is a copy of one.
    pub fn original(&self, logs: &Logs) -> Option<Self> {
        Some(Self { log: logs.store.original_of(&self.log)?.0, ..*self })
    }

    /// If it is a copy, gives it all that was written in this repository.
    pub fn bring_up_to_date(&self, logs: &Logs, caller: &Caller, brought: Brought) -> Result<()> {
        let copies = Copies::of(logs, &self.log).filter(|copies| copies.original.file().exists());
        let Some(copies) = copies else { return Ok(()) };
        if brought == Brought::Forgotten {
            copies.forget_brought()?;
        }
        (self.write_out)(&copies, caller)
    }
}
