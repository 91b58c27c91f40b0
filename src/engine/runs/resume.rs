//! What can be done to a session that exists.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::base::limits;
use crate::engine::seating::parse_moves;
use crate::engine::{Caller, Engine, Error, Result, Run, SessionRef, View};
use crate::os;
use crate::session::decide::{Decision, Goal};
use crate::session::event::Event;
use crate::session::{Session, decide, live};
use crate::token::Role;

/// A driver notices a stop within one tick; this only bounds the wait for one that is stuck.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub struct Resume {
    pub goal: Goal,
    pub max_rounds: Option<u32>,
    /// Whether rounds that are asked of a completed session are added to its cap.
    pub raises_cap: bool,
    /// Each `name=spec`.
    pub moves: Vec<String>,
    pub base_url: Option<String>,
    pub delivery: SummaryDelivery,
    /// Zero for none.
    pub budget_usd: Option<f64>,
}

/// What is to become of a session's summary.
#[derive(Debug, Clone, Default)]
pub struct SummaryDelivery {
    pub notify: Vec<String>,
    pub create_tickets: bool,
}

impl From<Goal> for Resume {
    fn from(goal: Goal) -> Self {
        Self {
            goal,
            max_rounds: None,
            raises_cap: false,
            moves: Vec::new(),
            base_url: None,
            delivery: SummaryDelivery::default(),
            budget_usd: None,
        }
    }
}

impl Engine {
    /// Takes the session over and opens a run, which has yet to be driven.
    pub fn resume(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        resume: Resume,
    ) -> Result<Run> {
        let work = self.begin_work(caller)?;
        let Resume { mut goal, max_rounds, raises_cap, moves, base_url, delivery, budget_usd } =
            resume;
        let tickets = self.bring_ticket(caller, None, delivery.create_tickets)?.0;
        let handoff: Vec<Event> = self
            .plan_summary_handoff(caller, &delivery.notify)?
            .into_iter()
            .chain(tickets.map(Event::from))
            .collect();
        match &mut goal {
            Goal::Answer(text) => *text = self.admit_message("The message", text)?,
            Goal::Rounds(rounds) => {
                limits::ROUNDS.check("The number of rounds", *rounds as usize)?
            }
            Goal::Owed | Goal::Summary => {}
        }
        if budget_usd.is_some_and(|usd| usd < 0.0) {
            return Err(Error::Invalid(
                "A budget cannot be negative. Give dollars, or 0 for none.".into(),
            ));
        }
        let moves = parse_moves(&moves)?;

        let mut journal = self.open(caller, session)?;
        let (drive_lock, scope) = (self.take_drive_lock(journal.id())?, journal.at().scope);
        journal.commit(caller, |session| Ok(live::skip_silent(session, os::now())))?;
        journal.complete_effects(caller, false);
        journal.commit(caller, |session| { let max_rounds = max_rounds.or(decide::cap_for(session, &goal).filter(|_| raises_cap));
limits::ROUNDS.check("max_rounds", max_rounds.unwrap_or(0) as usize)?;
let run = decide::plan(session, &goal, max_rounds)?;
            let moves = self.resolve_moves(caller, session, &moves, base_url.as_deref())?;
            for seat in run.iter().flat_map(|run| decide::seats_due(session, run)) {
                let moved = moves.targets.iter().rfind(|(moved, _)| *moved == seat).map(|(_, target)| target);
                self.providers.check(moved.unwrap_or(&session.overview.seats[seat].target)).map_err(|cause| {
                    let name = session.seat_name(seat);
                    Error::Invalid(format!("{cause} To move its seat instead, continue with `{name}=provider:model`."))
                })?;
            }
            let budget = decide::set_budget(session, budget_usd.filter(|_| session.overview.format.facts().is_group));
let changes: Vec<_> = moves.into_events(session).into_iter().chain(budget).chain(handoff.clone()).collect();
self.permit_changes(caller, session, &changes, scope, false)?;
Ok(decide::begin(session, changes, run, max_rounds)?)
        })?;
        if budget_usd.is_some() || !moves.is_empty() {
            self.warn_of_unpriced(caller, &journal.session().overview);
        }
        Ok(Run::new(journal, drive_lock, caller, work))
    }

    pub fn nudge(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        text: &str,
    ) -> Result<View> {
        let text = self.admit_message("The message", text)?;
        self.interject(caller, session, |session| decide::nudge(session, &text))
    }

    pub fn pause(self: &Arc<Self>, caller: &Caller, session: SessionRef) -> Result<View> {
        self.interject(caller, session, decide::pause)
    }

    /// Aborts the turn in flight, in whichever process. Also says whether there was one.
    pub fn stop(self: &Arc<Self>, caller: &Caller, session: SessionRef) -> Result<(View, bool)> {
        let mut was_running = false;
        let view = self.interject(caller, session, |session| {
            was_running =
                session.overview.open_run().is_some() && self.is_driven(session.overview.id);
            Ok(if was_running { decide::stop(session) } else { Vec::new() })
        })?;
        Ok((self.wait(caller, view.session().overview.id.into(), STOP_PATIENCE)?, was_running))
    }

    /// Whether ending it has it summed up. `asked` is what the caller said, if anything.
    pub fn ends_with_summary(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        asked: Option<bool>,
        delivery: &SummaryDelivery,
    ) -> Result<bool> {
        if asked == Some(false) && delivery.create_tickets {
            return Err(Error::Invalid(
                "Tickets are made from the summary. Ask for one, or for no tickets.".into(),
            ));
        }
        let is_owed = decide::owes_summary(self.open(caller, session)?.session());
        Ok(asked.unwrap_or(is_owed || delivery.create_tickets || !delivery.notify.is_empty()))
    }

    /// Ends a session without a summary; for one, resume with [`Goal::Summary`].
    pub fn end(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        notify: &[String],
    ) -> Result<View> {
        let handoff = self.plan_summary_handoff(caller, notify)?;
        let mut journal = self.open(caller, session)?;
        let drive_lock = self.take_drive_lock(journal.id())?;
        journal.commit(caller, |session| {
            let handoff =
                handoff.clone().or_else(|| self.plan_closing_signals(session, Some(caller)));
            Ok(handoff.into_iter().chain(decide::end(session, false)?).collect())
        })?;
        journal.complete_effects(caller, false);
        drop(drive_lock);
        View::of(journal)
    }

    /// Goes in at once, whoever is driving.
    fn interject(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        mut decide: impl FnMut(&Session) -> Decision,
    ) -> Result<View> {
        let mut journal = self.open(caller, session)?;
        self.store.prepare()?;
        journal.commit(caller, |session| Ok(decide(session)?))?;
        View::of(journal)
    }

    /// The process does not exit while the token lives.
    pub(in crate::engine) fn begin_work(&self, caller: &Caller) -> Result<TaskTrackerToken> {
        caller.require(Role::Editor)?;
        let token = self.work.token();
        if self.shutdown.is_cancelled() { Err(Error::ShuttingDown) } else { Ok(token) }
    }
}
