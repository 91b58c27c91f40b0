//! Ends a session, with a summary or without.

use std::sync::Arc;

use super::Runs;
use crate::engine::{Caller, Error, Result, Resume, Run, SessionRef, View};
use crate::session::decide::Goal;
use crate::session::{Activity, decide};

#[derive(Debug, Clone, Default)]
pub struct EndRequest {
    /// With `None` there is one if the format or the delivery calls for it.
    pub summary: Option<bool>,
    pub delivery: SummaryDelivery,
}

/// What is to become of a session's summary.
#[derive(Debug, Clone, Default)]
pub struct SummaryDelivery {
    pub notify: Vec<String>,
    pub create_tickets: bool,
}

/// How far ending a session has come.
pub enum EndOutcome {
    Ended(Box<View>),
    /// The session ends with this run, which has yet to be driven.
    Summarizing(Box<Run>),
}

impl Runs {
    pub fn end(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        EndRequest { summary, delivery }: EndRequest,
    ) -> Result<EndOutcome> {
        if summary == Some(false) && delivery.create_tickets {
            return Err(Error::Invalid(
                "Tickets are made from the summary. Ask for one, or for no tickets.".into(),
            ));
        }
        let is_owed = decide::owes_summary(self.sessions.open(caller, session)?.session());
        if summary.unwrap_or(is_owed || delivery.create_tickets || !delivery.notify.is_empty()) {
            let resume = Resume { delivery, ..Goal::Summary.into() };
            return Ok(EndOutcome::Summarizing(self.resume(caller, session, resume)?.into()));
        }
        let planned = self.effects.plan_summary_handoff(caller, &delivery.notify)?;
        let mut journal = self.sessions.open(caller, session)?;
        let drive_lock = self.logs.take_drive_lock(journal.id())?;
        journal.commit(caller, |session| {
            let handoff = planned
                .clone()
                .or_else(|| self.effects.plan_closing_signals(session, Some(caller)));
            Ok(handoff.into_iter().chain(decide::end(session)?).collect())
        })?;
        self.effects.complete(&journal, caller, Activity::Idle);
        drop(drive_lock);
        Ok(EndOutcome::Ended(View::of(journal)?.into()))
    }
}
