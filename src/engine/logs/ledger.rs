//! Reads and writes the logs that many people share. Each is folded once, and then only caught up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use camino::Utf8PathBuf;
use ulid::Ulid;

use super::Logs;
use crate::base::event::Ledger;
use crate::base::time::Time;
use crate::engine::logs::append::{COMMIT_ATTEMPTS, tell_of_salvage};
use crate::engine::{Caller, Result};
use crate::log::{Draft, Ending, Log, LogError, Problem, Record};
use crate::os;
use crate::os::disk::Durability;
use crate::os::lock::locked;
use crate::projection::{Merged, decode};
use crate::token::Role;

const CACHED_LEDGERS: usize = 256;

/// The folded states of shared logs of one kind, by path.
#[derive(Default)]
pub(in crate::engine) struct Ledgers<S>(Mutex<HashMap<Utf8PathBuf, Arc<Mutex<Merged<S>>>>>);

/// Events with the ids that they are to have. One whose id is in the log already is left out, so
/// an effect that was planned in another log can be completed twice and happen once.
pub(in crate::engine) type Entries<S> = Vec<(Ulid, <S as Ledger>::Event)>;

impl<S: Ledger> Ledgers<S> {
    fn of(&self, log: &Log) -> Arc<Mutex<Merged<S>>> {
        let mut all = locked(&self.0);
        if all.len() >= CACHED_LEDGERS && !all.contains_key(log.path()) {
            all.clear();
        }
        all.entry(log.path().to_owned()).or_default().clone()
    }

    pub fn read<T>(&self, caller: &Caller, log: &Log, look: impl FnOnce(&S) -> T) -> Result<T> {
        let ledger = self.of(log);
        let mut merged = locked(&ledger);
        merged.catch_up(log)?;
        if let Some(fault) = &merged.fault {
            caller.notify(log.faulty(fault.clone()).to_string());
        }
        Ok(look(&merged.state))
    }

    /// As [`Self::read`], but a log that cannot be read to its end is an error.
    pub fn read_whole<T>(&self, log: &Log, look: impl FnOnce(&S) -> T) -> Result<T> {
        let ledger = self.of(log);
        let mut merged = locked(&ledger);
        merged.catch_up(log)?;
        merged
            .fault
            .clone()
            .map_or_else(|| Ok(look(&merged.state)), |fault| Err(log.faulty(fault).into()))
    }

    /// Catches up, decides and appends under the lock. A request that is refused or changes
    /// nothing leaves no trace, not even a store.
    pub fn commit<T>(
        &self,
        logs: &Logs,
        caller: &Caller,
        log: &Log,
        mut decide: impl FnMut(&S, Time) -> Result<(Entries<S>, T)>,
    ) -> Result<T> {
        caller.require(Role::Editor)?;
        let (ledger, store, mut attempts) = (self.of(log), &logs.store, 1..COMMIT_ATTEMPTS);
        if !log.file().exists() {
            let (entries, result) = decide(&S::default(), os::now())?;
            if entries.is_empty() {
                return Ok(result);
            }
        }
        logs.check_private(log)?;
        if store.holds(log.file()) {
            logs.prepare_store()?;
        }
        let durability = if log.file().is_within(&store.local("")) {
            Durability::Buffered
        } else {
            Durability::Synced
        };
        loop {
            let lock = log.lock(&store.ledger_lock(log))?;
            let (mut merged, now) = (locked(&ledger), os::now());
            merged.catch_up(log)?;
            let (mut entries, result) = decide(&merged.state, now)?;
            entries.retain(|(id, _)| !merged.holds(*id));
            let drafts =
                entries.iter().map(|(id, event)| Draft::new(*id, now, &caller.actor, event));
            let drafts = drafts.collect::<Result<Vec<_>, _>>().map_err(LogError::from)?;
            let appended = match &merged.fault {
                _ if drafts.is_empty() => Ok(None),
                Some(fault) => Err(log.faulty(fault.clone())),
                None if !log.file().exists() => log.create(&[], &drafts).map(|()| None),
                None => log.append(&lock, &merged.cursor, &drafts, durability, &store.salvage()),
            };
            match appended {
                Err(LogError::Moved(_)) if attempts.next().is_some() => {}
                appended => {
                    tell_of_salvage(caller, log, appended?);
                    return Ok(result);
                }
            }
        }
    }
}

/// A log with what checking it needs to know of its kind.
pub(in crate::engine) struct AnyLedger {
    pub log: Log,
    pub ending: fn(&Log) -> Result<Ending>,
    pub is_whole: fn(&Record) -> bool,
}

impl AnyLedger {
    pub fn of<S: Ledger>(log: Log) -> Self {
        let ending = |log: &Log| {
            let mut merged = Merged::<S>::default();
            merged.catch_up(log)?;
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
        }
    }
}
