//! Lists and reads the sessions that a caller may see.

use std::time::Duration;

use super::Sessions;
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Condition, Result, SessionRef, View};
use crate::os::confined::Confined;
use crate::os::machine;
use crate::projection::Folded;
use crate::projection::catalog::Listed;
use crate::session::{Activity, Kind, Overview, SessionId};

const WAIT_POLL: Duration = Duration::from_millis(20);

const MOST_FAULTS_TOLD: usize = 8;

pub type SessionList = Vec<(Box<Overview>, Condition)>;

impl Sessions {
    pub fn read(&self, caller: &Caller, session: SessionRef) -> Result<View> {
        let mut journal = self.open(caller, session)?;
        // A look from here changes no other checkout.
        if !self.logs.store().is_elsewhere(journal.log.file()) {
            journal.refresh_transcript();
        }
        let view = View::of(journal)?;
        self.effects.complete(view.journal(), caller, view.condition.busy.into());
        if let Some(fault) = &view.condition.fault {
            caller.notify(fault);
        }
        Ok(view)
    }

    /// Reads the session once nobody is driving it, or when `timeout` has passed.
    pub fn wait(&self, caller: &Caller, session: SessionRef, timeout: Duration) -> Result<View> {
        let view = self.read(caller, session)?;
        let deadline = machine::instant() + timeout;
        while self.logs.is_driven(view.journal().id())
            && machine::instant() < deadline
            && !self.runtime.is_unwanted(caller)
        {
            machine::sleep(WAIT_POLL);
        }
        let view = view.refresh()?;
        if !view.condition.busy {
            self.effects.complete(view.journal(), caller, Activity::Idle);
            self.effects.close_run_notice(view.journal(), caller);
        }
        Ok(view)
    }

    /// The sessions of these kinds that the caller may see, newest first. Empty `kinds` means all.
    pub fn list(&self, caller: &Caller, kinds: &[Kind]) -> Result<SessionList> {
        Ok(self.visible(caller, kinds, self.logs.catalog(caller)?))
    }

    /// Up to `count` sessions older than `after`, and whether there are more. It reads only those
    /// logs, so that walking a large store page by page stays linear.
    pub fn page(
        &self,
        caller: &Caller,
        after: Option<SessionId>,
        count: usize,
    ) -> Result<(Vec<Overview>, bool)> {
        let older = self
            .logs
            .store()
            .sessions()?
            .into_iter()
            .filter(|at| after.is_none_or(|after| at.id < after));
        let read = |at| {
            let overview = Folded::<Overview>::load(&self.logs.store().log(at)).ok()?.state;
            Some(overview).filter(|overview| {
                overview.id == at.id && self.access.may_see(caller, at, overview)
            })
        };
        let mut visible = older.filter_map(read);
        Ok((visible.by_ref().take(count).collect(), visible.next().is_some()))
    }

    pub(in crate::engine) fn visible(
        &self,
        caller: &Caller,
        kinds: &[Kind],
        all: Vec<Listed>,
    ) -> SessionList {
        let (mut listing, mut faults) = (Vec::with_capacity(all.len()), 0);
        for Listed { at, overview, problem, is_interrupted, .. } in all {
            if !(kinds.is_empty() || kinds.contains(&at.id.kind))
                || !overview.as_ref().map_or(caller.may_see_unreadable(at), |overview| {
                    self.access.may_see(caller, at, overview)
                })
            {
                continue;
            }
            let fault = problem.map(|problem| problem.to_string());
            faults += usize::from(fault.is_some());
            if let Some(fault) = fault.as_ref().filter(|_| faults <= MOST_FAULTS_TOLD) {
                caller.notify(fault);
            }
            let Some(overview) = overview else { continue };
            let owed = overview.interrupted_run(Activity::Idle).map(|run| overview.turns_owed(run));
            // A run that has its process may be further on by now.
            let view = (owed.is_some() && !is_interrupted)
                .then(|| Journal::open(&self.logs, at).and_then(View::of));
            listing.push(match view {
                Some(Ok(view)) => (view.session().overview.clone().into(), view.condition.clone()),
                _ => (
                    overview,
                    Condition {
                        scope: at.scope,
                        busy: false,
                        interrupted: owed.filter(|_| is_interrupted),
                        fault,
                    },
                ),
            });
        }
        if faults > MOST_FAULTS_TOLD {
            caller.notify(format!(
                "{faults} logs have such faults. `roundtable verify` names them all."
            ));
        }
        listing
    }

    pub(in crate::engine) fn open(&self, caller: &Caller, session: SessionRef) -> Result<Journal> {
        Journal::open(&self.logs, self.locate(caller, session)?)
    }

    pub fn log_path(&self, caller: &Caller, session: SessionRef) -> Result<Confined> {
        Ok(self.logs.store().log(self.locate(caller, session)?).file().clone())
    }
}
