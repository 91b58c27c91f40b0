//! Goes on with a session that exists.

use std::sync::Arc;

use super::Runs;
use crate::base::limits;
use crate::engine::access::Reseated;
use crate::engine::admit::Admit;
use crate::engine::seating::{Moves, Seating};
use crate::engine::{Caller, Error, Result, Run, SessionRef, SummaryDelivery};
use crate::os;
use crate::session::decide::Goal;
use crate::session::event::{Event, RunStarted, WorkPlanned};
use crate::session::{Activity, Session, decide, live};

/// What a new run is for, and what is to change before it.
#[derive(Debug, Clone)]
pub struct Resume {
    pub goal: Goal,
    pub max_rounds: Option<u32>,
    /// Whether rounds that are asked of a completed session are added to its cap.
    pub raises_cap: bool,
    /// Panelists whose failures were final are asked again.
    pub retries_all: bool,
    /// Each `name=spec`.
    pub moves: Vec<String>,
    pub base_url: Option<String>,
    pub delivery: SummaryDelivery,
    pub files: Vec<String>,
    /// In place of those that it has, if there are any.
    pub tools: Vec<String>,
    /// Zero for none.
    pub budget_usd: Option<f64>,
}

impl From<Goal> for Resume {
    fn from(goal: Goal) -> Self {
        Self {
            goal,
            max_rounds: None,
            raises_cap: false,
            retries_all: false,
            moves: Vec::new(),
            base_url: None,
            delivery: SummaryDelivery::default(),
            files: Vec::new(),
            tools: Vec::new(),
            budget_usd: None,
        }
    }
}

impl Runs {
    /// Takes the session over and opens a run, which has yet to be driven.
    pub fn resume(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        resume: Resume,
    ) -> Result<Run> {
        let work = self.runtime.begin_work(caller)?;
        let Resume {
            mut goal,
            max_rounds,
            raises_cap,
            retries_all,
            moves,
            base_url,
            delivery,
            files,
            tools,
            budget_usd,
        } = resume;
        let tickets = decide::plan_work(WorkPlanned {
            ticket: None,
            create_tickets: delivery.create_tickets,
        });
        let handoff: Vec<Event> = self
            .effects
            .plan_summary_handoff(caller, &delivery.notify)?
            .into_iter()
            .chain(tickets)
            .collect();
        match &mut goal {
            Goal::Answer(text) => *text = self.config.admit_message("The message", text)?,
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
        let moves = self.seating.parse_moves(&moves)?;
        let files = self.seating.read_files(caller, &files, 0)?;

        let mut journal = self.sessions.open(caller, session)?;
        let (drive_lock, at) = (self.logs.take_drive_lock(journal.id())?, journal.at());
        let lending = self.lend(caller, &tools)?;
        journal.commit(caller, |session| Ok(live::skip_silent(session, os::now())))?;
        self.effects.complete(&journal, caller, Activity::Idle);
        match &goal {
            Goal::Owed | Goal::Rounds(_) => {
                let retry = if retries_all { decide::retry_all } else { decide::retry };
                journal.commit(caller, |session| Ok(retry(session)))?
            }
            Goal::Answer(text) if gives_up_a_turn(journal.session(), text) => caller.notify(
                "The turn that was cut short is given up, with its steps. To finish such a turn, \
                 continue the session before you say more.",
            ),
            Goal::Answer(_) | Goal::Summary => {}
        }
        journal.commit(caller, |session| {
            let max_rounds = match max_rounds {
                None if raises_cap => decide::cap_for(session, &goal),
                given => given,
            };
            limits::ROUNDS.check("max_rounds", max_rounds.unwrap_or(0) as usize)?;
            let run = decide::plan(session, &goal, max_rounds)?;
            let moves = self.seating.resolve_moves(caller, session, &moves, base_url.as_deref())?;
            if let Some(run) = &run {
                self.check_seats_due(session, run, &moves)?;
            }
            let mut changes = moves.into_events(session);
            if session.rules().facts().is_group {
                changes.extend(self.access.budget_for(caller, at, session, budget_usd));
            }
            changes.extend(handoff.clone());
            if run.as_ref().is_some_and(|run| !run.summary) || lending.lent.is_some() {
                self.permit_tools(caller, at, session, &lending)?;
            }
            changes.extend(lending.change(session));
            changes.extend(decide::add_files(
                session,
                run.as_ref(),
                Seating::unseen(caller, session, &files),
            )?);
            // A remote caller may name only URLs that need no approval.
            let chosen_url = base_url.as_deref().filter(|_| !caller.is_remote());
            self.access.remember_choices(at, &changes, chosen_url);
            self.access.permit_changes(caller, session, &changes, at, Reseated::Changed)?;
            Ok(decide::begin(session, changes, run, max_rounds)?)
        })?;
        if budget_usd.is_some() || !moves.is_empty() {
            self.spending.warn_of_unpriced(caller, &journal.session().overview, &self.providers);
        }
        Ok(Run::new(self, journal, drive_lock, caller, work, lending.toolbox))
    }

    /// So that a missing key is found before the run is on record.
    fn check_seats_due(&self, session: &Session, run: &RunStarted, moves: &Moves) -> Result<()> {
        for seat in decide::seats_due(session, run) {
            let moved = moves.targets.iter().rfind(|(moved, _)| *moved == seat);
            let target = moved.map_or(&session.overview.seats[seat].target, |(_, target)| target);
            self.providers.check(target).map_err(|cause| Error::SeatUnusable {
                seat: session.seat_name(seat).into(),
                cause,
            })?;
        }
        Ok(())
    }
}

fn gives_up_a_turn(session: &Session, message: &str) -> bool {
    session.steps.unfinished().next().is_some()
        && session.pending.as_ref().is_none_or(|it| it.text() != message)
}
