//! Starts a team's run, records its live steps, and ends it.

mod work;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Runs;
use crate::approval::{Grant, Waiting};
use crate::base::identity::OWNER;
use crate::base::limits;
use crate::engine::access::HubSwitch;
use crate::engine::admit::Admit;
use crate::engine::logs::drive_lock::DriveLock;
use crate::engine::{Caller, Error, Result, Run, SessionRef, Start, View};
use crate::session::event::Event;
use crate::session::format::team;
use crate::session::format::team::events::{Flags, Outcome, TeamCopied};
use crate::session::format::team::route::Stage;
use crate::session::{Activity, Kind, Overview, Session, SessionId, decide, live};
use crate::table::Table;

const DEFAULT_MAX_CYCLES: u32 = 3;
/// For a model call or a check to be aborted.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

fn among_teams(id: &str) -> SessionRef<'_> {
    SessionRef::among(id, &[Kind::Team])
}

impl Runs {
    /// The seats, checks and bases of later steps are looked at now, before anything is paid for.
    pub(super) fn start_team(
        self: &Arc<Self>,
        caller: &Caller,
        table: &Table,
        mut start: Start,
    ) -> Result<Run> {
        let work = self.runtime.begin_work(caller)?;
        let max_cycles = table.get("max_cycles").unwrap_or(DEFAULT_MAX_CYCLES);
        limits::ROUNDS.check("max_cycles", max_cycles as usize)?;
        let (mut graph, owner) = (table.graph.clone(), format!("{OWNER}@live"));
        let mut tables = BTreeMap::new();
        for node in &mut graph.nodes {
            node.prompt = self.config.secrets.scrub(&node.prompt);
            node.check_command
                .iter()
                .try_for_each(|command| self.permit_command(caller, command))?;
            if let Some(name) = &node.table {
                let copied = self.workspace.copy_for_step(name)?;
                let step =
                    self.workspace.permit_copied(&copied)?.for_step(&Table::default(), "task");
                let step = step.map_err(Error::Invalid)?;
                self.check_personas(caller, &step)?;
                step.text("base").map(|base| self.check_base(caller, base)).transpose()?;
                tables.insert(node.id.clone(), copied);
            }
            start.seats.extend(node.seat.clone().filter(|seat| {
                !start.seats.iter().chain([&owner]).any(|it| it.eq_ignore_ascii_case(seat))
            }));
        }
        start.seats.push(owner);
        let seat_of = |seat: &str| start.seats.iter().position(|it| it.eq_ignore_ascii_case(seat));
        let seats = graph
            .nodes
            .iter()
            .filter_map(|node| Some((node.id.clone(), seat_of(node.seat.as_ref()?)?)))
            .collect();
        let claim =
            start.options.ticket.as_deref().map(|it| self.claim_ticket(caller, it)).transpose()?;
        if let Some((title, _)) = claim.as_ref().filter(|_| start.topic.is_empty()) {
            start.topic.clone_from(title);
        }
        let new_session = self.new_session(caller, start)?;
        let copied = TeamCopied {
            name: table.name.clone(),
            max_cycles,
            graph,
            seats,
            tables,
            provider: table.get("provider"),
            model: table.get("model"),
        };
        let run = self.create(
            caller,
            new_session,
            vec![copied.into(), decide::open_ended(0, 1).into()],
            work,
        )?;
        self.effects.complete(&run.journal, caller, Activity::Busy);
        Ok(run)
    }

    /// Returns its title, and a lock to hold until the run has said on it that it has begun.
    fn claim_ticket(&self, caller: &Caller, given: &str) -> Result<(String, DriveLock)> {
        let id = self.workspace.read(caller, |it| it.backlog.find(given).map(|it| it.id))??;
        let lock =
            self.logs.take_drive_lock(SessionId::new(Kind::Team, id)).map_err(
                |error| match error {
                    Error::Busy(_) => Error::Conflict(
                        "A team is being started on that ticket. `roundtable list` shows its run."
                            .into(),
                    ),
                    other => other,
                },
            )?;
        let ticket = self.workspace.read(caller, |it| it.backlog.find(given).cloned())??;
        let runs = self.sessions.list(&caller.detached(), &[Kind::Team])?;
        let has_it =
            |id: SessionId| ticket.comments.iter().any(|it| it.session == Some(id.to_string()));
        for (run, _) in runs.iter().filter(|(run, _)| has_it(run.id)) {
            if !run.ended {
                return Err(Error::Conflict(format!(
                    "{} is at work on that ticket. Continue it, or cancel it first.",
                    run.id
                )));
            }
            // Whoever ended it may have died before syncing, and a power loss would open it again.
            self.logs.store().find(run.id).map_or(Ok(()), |at| self.logs.store().log(at).sync())?;
        }
        Ok((ticket.title, lock))
    }

    pub(super) fn permit_command(&self, caller: &Caller, text: &str) -> Result<()> {
        self.access.permit_on_hub(caller, HubSwitch::Commands)?;
        let grant = Grant::Command { text: text.into() };
        if self.logs.approvals().has(&grant) { Ok(()) } else { Err(Waiting(grant).into()) }
    }

    /// The one run that waits for the caller.
    fn run_waiting_for(&self, caller: &Caller) -> Result<SessionId> {
        let runs = self.sessions.list(caller, &[Kind::Team])?;
        let waits = |run: &Overview| {
            let mut addresses = run.waiting.iter().filter_map(|it| run.seats[it.seat].address());
            !run.ended
                && self
                    .access
                    .as_reader(&caller.actor, |reader| addresses.any(|it| reader.answers_to(&it)))
        };
        match &Vec::from_iter(runs.iter().filter(|(run, _)| waits(run)).map(|(run, _)| run.id))[..]
        {
            [only] => Ok(*only),
            [] => Err(Error::Invalid(format!(
                "No team's run waits for {}. Wait for its signal, or give its run_id.",
                caller.actor.agent
            ))),
            several => Err(Error::Invalid(format!(
                "Several runs wait for you. Give the run_id of one: {}.",
                Vec::from_iter(several.iter().map(ToString::to_string)).join(", ")
            ))),
        }
    }

    /// Records a live seat's step, or the owner's answer. [`Self::carry_on`] runs what follows.
    pub fn complete_step(
        &self,
        caller: &Caller,
        run: Option<&str>,
        summary: &str,
        flags: &Flags,
    ) -> Result<SessionId> {
        let summary = caller
            .masked("the summary", &self.config.admit_message("The summary", summary.trim())?);
        let session = match run {
            Some(id) => among_teams(id),
            None => self.run_waiting_for(caller)?.into(),
        };
        let mut journal = self.sessions.open(caller, session)?;
        let id = journal.id();
        if journal.session().overview.waiting.is_empty()
            && !journal.session().overview.ended
            && !self.logs.is_driven(id)
        {
            caller.notify(
                "No step was open, so this summary is not recorded. What was handed in before is.",
            );
            return Ok(id);
        }
        self.logs.prepare_store()?;
        journal.commit(caller, |session| {
            let asked =
                self.access.as_reader(&caller.actor, |reader| live::turn_of(session, reader))?;
            team::complete_step(session, asked, &summary, flags).map_err(Error::Invalid)
        })?;
        self.effects.complete(&journal, caller, self.logs.is_driven(id).into());
        if journal.session().overview.paused {
            caller.notify(format!("The run is paused. `roundtable continue {id}` takes it on."));
        }
        Ok(id)
    }

    /// Only the owner can call a run finished that is not.
    pub fn end_team(
        self: &Arc<Self>,
        caller: &Caller,
        run: &str,
        outcome: Outcome,
    ) -> Result<View> {
        let view = self.sessions.read(caller, among_teams(run))?;
        let (id, stage) =
            (view.session().overview.id, view.session().team.as_ref().map(|run| run.stage));
        match stage {
            Some(Stage::Over(so)) if so == outcome && view.session().overview.ended => {
                return Ok(view);
            }
            Some(Stage::Step(_) | Stage::Check(_) | Stage::Held(..))
                if outcome == Outcome::Finished && !caller.is_operator() =>
            {
                return Err(Error::Denied("The run has not reached its end, and only the owner can accept it as it is. Complete its steps, or cancel it.".into()));
            }
            _ => drop(view),
        }
        self.sessions.stop(caller, id.into())?;
        drop(self.sessions.wait(caller, id.into(), STOP_PATIENCE)?);
        let mut journal = self.sessions.open(caller, id.into())?;
        let drive_lock = self.logs.take_drive_lock(id)?;
        journal.commit(caller, |session| self.end_as(session, outcome))?;
        self.effects.complete(&journal, caller, Activity::Idle);
        drop(drive_lock);
        View::of(journal)
    }

    fn end_as(&self, session: &Session, outcome: Outcome) -> Result<Vec<Event>> {
        let mut events = Vec::from_iter(self.effects.plan_closing_signals(session, None));
        events.extend(decide::end_with_record(session, team::conclude(session, outcome))?);
        Ok(events)
    }
}
