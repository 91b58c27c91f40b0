//! Rewrites damaged logs from their readable events. The original bytes are always kept.

use camino::Utf8PathBuf;

use super::Upkeep;
use crate::engine::logs::append::drafts;
use crate::engine::logs::journal::Journal;
use crate::engine::logs::ledger::AnyLedger;
use crate::engine::{Caller, Error, Result, SessionRef};
use crate::layout::SessionKey;
use crate::log::{Ending, Log, LogError, Problem, salvage};

use crate::projection::Folded;
use crate::session::event::SessionForked;
use crate::session::{Session, SessionId};

/// How many events a log kept and lost, and where its old bytes are.
#[derive(Debug)]
pub struct Repaired {
    pub kept: usize,
    pub lost: u64,
    pub original: Utf8PathBuf,
    /// The other continuations of a session that git merged.
    pub forks: Vec<SessionId>,
}

impl Upkeep {
    /// Repairs one session, or all. Sound logs are left alone and are not in the result.
    pub fn repair(
        &self,
        caller: &Caller,
        only: Option<SessionRef>,
    ) -> Result<Vec<(Utf8PathBuf, Result<Repaired>)>> {
        let sessions = match only {
            Some(session) => vec![self.sessions.locate(caller, session)?],
            None => {
                let trials = self.logs.store().stamped_trials()?.into_iter().map(|(at, _)| at);
                self.sessions_here()?.into_iter().chain(trials).collect()
            }
        };
        let mut results = Vec::new();
        for (done, &at) in
            sessions.iter().enumerate().take_while(|_| !self.runtime.is_unwanted(caller))
        {
            caller.progress()("Checking", done, sessions.len());
            let result = match self.needs_repair(at) {
                Ok(false) => continue,
                Ok(true) => self.repair_one(caller, at),
                Err(error) => Err(error),
            };
            results.push((self.logs.store().log(at).path().to_owned(), result));
        }
        if only.is_none() {
            for ledger in self.ledgers()? {
                if let Some(result) = self.repair_ledger(caller, &ledger).transpose() {
                    results.push((ledger.log.path().to_owned(), result));
                }
            }
        }
        Ok(results)
    }

    fn repair_ledger(
        &self,
        caller: &Caller,
        AnyLedger { log, ending, is_whole, .. }: &AnyLedger,
    ) -> Result<Option<Repaired>> {
        let _lock = log.lock(&self.logs.store().ledger_lock(log))?;
        let is_damaged = match ending(log)? {
            Ending::Clean => return Ok(None),
            Ending::Damaged(fault) if matches!(fault.problem, Problem::Newer(_)) => {
                return Err(log.faulty(fault).into());
            }
            Ending::Torn(_) => false,
            Ending::Damaged(_) => true,
        };
        self.logs.prepare_store()?;
        let bytes = log.bytes()?;
        let salvage::Remains { branches, faults } =
            refuse_newer(log, salvage::examine_merged(&bytes))?;
        let revokes_all = is_damaged && log.path() == self.logs.store().tokens().path();
        if revokes_all {
            caller.notify(
                "A revocation may have been lost, so no token is kept. Issue them again with \
                 `roundtable token create`.",
            );
        }
        let (records, broken): (Vec<_>, Vec<_>) =
            branches.concat().into_iter().partition(|record| is_whole(record) && !revokes_all);
        let original = salvage::keep(&self.logs.store().salvage(), log.path(), &bytes, "jsonl")?;
        self.logs.approvals().note_rewrite(log);
        self.logs.forget_notes()?;
        log.create(&records, &[])?;
        Ok(Some(Repaired {
            kept: records.len(),
            lost: (faults.len() + broken.len()) as u64,
            original,
            forks: Vec::new(),
        }))
    }

    fn needs_repair(&self, at: SessionKey) -> Result<bool> {
        let log = self.logs.store().log(at);
        let fault = match Folded::<Session>::load(&log) {
            Ok(folded) if folded.state.overview.id != at.id && folded.fault().is_none() => {
                return Ok(true);
            }
            // A tail that looks torn may be a write under way.
            Ok(folded) if folded.torn_tail().is_some() && !self.logs.is_driven(at.id) => {
                folded.fault().or(folded.torn_tail()).cloned()
            }
            Ok(folded) => folded.fault().cloned(),
            Err(LogError::Faulty(_, fault)) => Some(fault),
            Err(other) => return Err(other.into()),
        };
        match fault {
            Some(fault) if matches!(fault.problem, Problem::Newer(_)) => {
                Err(log.faulty(fault).into())
            }
            fault => Ok(fault.is_some()),
        }
    }

    fn repair_one(&self, caller: &Caller, at: SessionKey) -> Result<Repaired> {
        let log = self.logs.store().log(at);
        let _drive_lock = self.logs.take_drive_lock(at.id)?;
        let lock = log.lock(&self.logs.store().append_lock(at.id))?;
        let bytes = log.bytes()?;
        let salvage::Remains { branches, faults } = refuse_newer(&log, salvage::examine(&bytes))?;
        // A bad line that left no gap in the numbering cost nothing, unless it was the last.
        let last_line = bytes.trim_ascii_end().split(|byte| *byte == b'\n').count() as u64;
        let unreadable = u64::from(faults.last().is_some_and(|fault| fault.line == last_line));
        let mut reassembled =
            branches.into_iter().map(|branch| self.reassemble(caller, at, branch, unreadable));
        let main = reassembled
            .next()
            .unwrap_or_else(|| self.reassemble(caller, at, Vec::new(), unreadable))?;
        let others = reassembled.collect::<Result<Vec<_>, Error>>()?;

        // In this order a crash leaves something twice, and never nothing.
        let original = salvage::keep(&self.logs.store().salvage(), log.path(), &bytes, "jsonl")?;
        let forks = others.iter().map(|side| self.keep_side(caller, at, &main, side));
        let forks = forks.collect::<Result<_>>()?;
        let recorded = main.session.overview.id;
        let renamed = SessionForked {
            session: at.id,
            parent: recorded,
            at: main.records.len() as u64,
            keeps_run: false,
            side_spend: None,
        };
        let renamed = if recorded == at.id { Vec::new() } else { vec![renamed.into()] };
        self.logs.approvals().note_rewrite(&log);
        log.create(&main.records, &drafts(&self.logs, caller, &renamed)?)?;
        drop(lock);
        Journal::open(&self.logs, at)?.refresh_transcript();
        Ok(Repaired { kept: main.records.len(), lost: main.lost, original, forks })
    }
}

fn refuse_newer(log: &Log, remains: salvage::Remains) -> Result<salvage::Remains> {
    match remains.newer() {
        Some(fault) => Err(log.faulty(fault.clone()).into()),
        None => Ok(remains),
    }
}
