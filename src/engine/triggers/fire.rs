//! One fire: claimed on disk, then run, then told of. A crash at any point is made good by whoever
//! looks next, on the same session.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::task_tracker::TaskTrackerToken;
use ulid::Ulid;

use super::{SavedTrigger, Triggers};
use crate::base::identity::{Actor, Address, OWNER};
use crate::base::text;
use crate::engine::access::HubSwitch;
use crate::engine::logs::derived_id;
use crate::engine::runs::planned::{Planned, is_done};
use crate::engine::{Caller, Error, Result, TableCall, Traced, View};
use crate::os::lock::Lock;
use crate::projection::Need;
use crate::session::event::Halt;
use crate::session::format::team::events::Outcome as TeamOutcome;
use crate::session::format::team::route::Stage;
use crate::session::{Kind, Overview, SessionId, Status};
use crate::table::{CHANGES, Table};
use crate::trigger::When;
use crate::trigger::history::{
    Cause, Event, FAILURES_BEFORE_PAUSE, Fire, FireClaimed, FireEnded, FireResumed, FireSkipped,
    Obstacle, Outcome, TriggerPaused,
};
use crate::workspace::event::SignalPlanned;

/// Each may have paid for a turn that was cut off.
const MOST_RESUMPTIONS: u32 = 5;
/// For a process that is about to claim, or has just ended a fire.
const LOCK_PATIENCE: Duration = Duration::from_millis(200);
const EVENT_TOPIC: &str = "Respond to the event that the context describes.";

/// The right to run a fire that is open in its trigger's log.
pub struct Firing {
    triggers: Arc<Triggers>,
    caller: Caller,
    pub saved: SavedTrigger,
    pub fire: Fire,
    _lock: Lock,
    _work: TaskTrackerToken,
}

/// A fire that is over, with what its session came to.
pub struct Fired {
    pub trigger: String,
    pub fire: Fire,
    pub text: String,
}

impl Triggers {
    pub(super) fn table_for(&self, saved: &SavedTrigger, cause: &Cause) -> Result<Table> {
        let (own, values) = (&saved.table.table, &saved.trigger.values);
        if own.text("scope") == Some("personal") {
            return Err(Error::Invalid(format!(
                "A trigger's sessions are shared. Take `scope: personal` out of {}.",
                saved.table.source
            )));
        }
        let mut flags =
            vec![("scope", "shared".into()), ("origin", format!("trigger:{}", saved.name))];
        if own.kind() != Kind::Meeting {
            flags.push(("budget", saved.budget_usd().to_string()));
        }
        if own.kind() == Kind::Forum {
            flags.push(("unattended", "true".into()));
        }
        let is_timed = matches!(saved.trigger.when, When::Time(_));
        // An event's text fills no blank, since a blank may choose files or seats.
        let topic =
            values.text("topic").or((!is_timed && own.needs_topic()).then_some(EVENT_TOPIC));
        let mut call = TableCall {
            topic: topic.map(Into::into),
            settings: values.list("set").into(),
            ..TableCall::default()
        };
        for (key, value) in flags {
            call.flags.set_verbatim(key, &[value]).map_err(Error::Invalid)?;
        }
        let mut table = self.workspace.table_to_run(&saved.table, &call)?;
        let added = match (cause, table.kind()) {
            (Cause::Event { commits: Some(commits), .. }, Kind::Review) => {
                (!CHANGES.iter().any(|key| table.is_on(key))).then(|| ("commit", commits.clone()))
            }
            (Cause::Event { text, .. }, kind) => {
                let key = if kind == Kind::Review { "focus" } else { "context" };
                Some((
                    key,
                    format!("{}\n\n{text}", table.text(key).unwrap_or_default()).trim().into(),
                ))
            }
            _ => None,
        };
        added
            .map_or(Ok(()), |(key, value)| table.set_verbatim(key, &[value]))
            .map_err(Error::Invalid)?;
        Ok(table)
    }

    fn firing(
        self: &Arc<Self>,
        caller: &Caller,
        saved: SavedTrigger,
        lock: Lock,
        work: TaskTrackerToken,
    ) -> Result<Option<Firing>> {
        let fire = self.history(caller, &saved.name)?.open().cloned();
        Ok(fire.map(|fire| Firing {
            triggers: self.clone(),
            caller: caller.clone(),
            saved,
            fire,
            _lock: lock,
            _work: work,
        }))
    }

    fn status_of(&self, caller: &Caller, id: SessionId) -> Option<Status> {
        Some(self.sessions.read(caller, id.into()).ok()?.session().overview.status())
    }

    /// The lock on its last fire, if that was cut off, or if the team that it left waiting is through.
    pub(super) fn lock_if_unfinished(
        &self,
        caller: &Caller,
        saved: &SavedTrigger,
    ) -> Result<Option<Lock>> {
        let is_through =
            |id| matches!(self.status_of(caller, id), Some(Status::Completed | Status::Ended));
        // Someone may be continuing it by hand.
        let is_cut_off = |open: &Fire| !open.session.is_some_and(|id| self.logs.is_driven(id));
        if saved.history.open().is_some_and(is_cut_off)
            || saved.history.left_waiting().is_some_and(is_through)
        {
            return Ok(Lock::acquire(&self.own_file(&saved.name, "running")?, Duration::ZERO)?);
        }
        Ok(None)
    }

    pub(super) fn take_over(
        self: &Arc<Self>,
        caller: &Caller,
        saved: SavedTrigger,
        lock: Lock,
    ) -> Result<Option<Firing>> {
        let work = self.runtime.begin_work(caller)?;
        self.record(caller, &saved.name, |history| {
            Vec::from_iter(
                (history.open().is_some() || history.last == saved.history.last)
                    .then(|| FireResumed {}.into()),
            )
        })?;
        self.firing(caller, saved, lock, work)
    }

    /// A slot that cannot fire is skipped for good, if another follows it. Anything else stays due.
    pub(super) fn claim(
        self: &Arc<Self>,
        caller: &Caller,
        saved: SavedTrigger,
        cause: &Cause,
    ) -> Result<Result<Firing, Obstacle>> {
        let work = self.runtime.begin_work(caller)?;
        let waiting = saved
            .history
            .left_waiting()
            .filter(|id| self.status_of(caller, *id) == Some(Status::Waiting));
        let (cap, id) = (saved.trigger.max_per_day, self.logs.new_id());
        let is_only_slot = match (&saved.trigger.when, cause) {
            (When::Time(schedule), Cause::Slot { at, .. }) => schedule.next(*at, *at).is_none(),
            _ => false,
        };
        let session = SessionId::new(
            self.table_for(&saved, cause).map_or(saved.table.table.kind(), |it| it.kind()),
            id,
        );
        let patience = if saved.history.open().is_some() { Duration::ZERO } else { LOCK_PATIENCE };
        let lock = Lock::acquire(&self.own_file(&saved.name, "running")?, patience)?;
        let obstacle = self.histories.commit(
            caller,
            &self.log(&saved.name)?,
            Need::OPEN,
            |history, now| {
                let is_off = history.armed_since(&saved.digest) != saved.since()
                    || (history.paused.is_some() && *cause != Cause::Manual);
                let skip = |reason: String| {
                    vec![(id, FireSkipped { cause: cause.clone(), reason }.into())]
                };
                let obstacle = match history.obstacle(cause, cap, waiting, now) {
                    Some(Obstacle::Overlap) if is_only_slot => {
                        history.obstacle(&Cause::Manual, cap, waiting, now)
                    }
                    other => other,
                };
                Ok(match (obstacle, cause) {
                    _ if is_off => (Vec::new(), Some(Obstacle::Known)),
                    (known @ Some(Obstacle::Known), _) => (Vec::new(), known),
                    (_, Cause::Event { text, .. }) if text.is_empty() => {
                        (skip("Only the store has changed.".into()), Some(Obstacle::Known))
                    }
                    (Some(obstacle), Cause::Slot { .. }) if !is_only_slot => {
                        (skip(obstacle.to_string()), Some(obstacle))
                    }
                    (Some(obstacle), _) => (Vec::new(), Some(obstacle)),
                    (None, _) if lock.is_none() => (Vec::new(), Some(Obstacle::Overlap)),
                    (None, _) => {
                        (vec![(id, FireClaimed { cause: cause.clone(), session }.into())], None)
                    }
                })
            },
        )?;
        if let (Some(capped @ Obstacle::Capped(_)), Some(last), false) =
            (&obstacle, &saved.history.last, *cause == Cause::Manual)
        {
            let text = format!("The trigger {} is held back. {capped}", saved.name);
            self.tell(caller, (last.id, "capped"), &[self.owner()], &text);
        }
        match (obstacle, lock) {
            (None, Some(lock)) => {
                Ok(self.firing(caller, saved, lock, work)?.ok_or(Obstacle::Known))
            }
            (obstacle, _) => Ok(Err(obstacle.unwrap_or(Obstacle::Overlap))),
        }
    }

    /// Fires it now. That takes no slot, but counts towards the day's cap.
    pub fn run(self: &Arc<Self>, caller: &Caller, name: &str) -> Result<Firing> {
        caller.require(crate::token::Role::Editor)?;
        self.access.permit_on_hub(caller, HubSwitch::Triggers)?;
        let saved = self.get(caller, name)?;
        saved.require_approval()?;
        let name = saved.name.clone();
        if let Some(why) = saved.history.paused.as_ref().filter(|_| !caller.is_at_command_line()) {
            return Err(Error::Denied(format!(
                "{name} is paused, so only the owner can fire it. {why}"
            )));
        }
        let firing = match self.lock_if_unfinished(caller, &saved)? {
            Some(lock) => {
                caller.notify("Its last fire is unfinished, so that one is finished instead.");
                self.take_over(caller, saved, lock)?.ok_or(Obstacle::Known)
            }
            None => self.claim(caller, saved, &Cause::Manual)?,
        };
        firing.map_err(|obstacle| {
            Error::Conflict(format!("{name} cannot fire now. {obstacle} Try again later."))
        })
    }

    fn owner(&self) -> Address {
        Actor { user: self.config.user.clone(), agent: OWNER.into() }.address()
    }

    /// Once for each fire and subject.
    fn tell(
        &self,
        caller: &Caller,
        (fire, subject): (Ulid, &str),
        recipients: &[Address],
        text: &str,
    ) {
        let id = |part: &str| derived_id(fire.timestamp_ms(), &format!("{fire} {subject} {part}"));
        for recipient in recipients {
            let (memory, signal) = (id(""), id(&recipient.to_string()));
            self.inboxes.send_notice(
                caller,
                &SignalPlanned { memory, signal, recipient: recipient.clone(), text: text.into() },
            );
        }
    }
}

impl Firing {
    /// Runs it on a thread of its own.
    pub fn spawn(mut self) -> Result<()> {
        self.caller = self.caller.detached();
        let spawned = std::thread::Builder::new()
            .name("fire".into())
            .spawn(|| self.finish().traced("a fire is left open"));
        spawned.map(drop).map_err(|error| Error::Internal(error.to_string()))
    }

    /// An error leaves it open, for the next server or tick.
    pub fn finish(self) -> Result<Fired> {
        let Self { triggers, caller, saved, fire, .. } = &self;
        let (outcome, session, text) = self.hold().unwrap_or_else(|error| {
            let made = fire.session.filter(|id| triggers.logs.store().find(*id).is_some());
            (Outcome::Failed, made, triggers.config.secrets.scrub(error.to_string()))
        });
        if triggers.runtime.shutdown().is_cancelled()
            && !matches!(outcome, Outcome::Completed | Outcome::Waiting)
        {
            return Err(Error::Interrupted(format!(
                "The fire of {} was interrupted. The next server or tick finishes it.",
                saved.name
            )));
        }
        let how = match outcome {
            Outcome::Completed => "has run",
            Outcome::Waiting => "has started a run that waits",
            Outcome::Failed => "has failed",
            _ => "was stopped",
        };
        let told = format!(
            "The trigger {} {how}{}.\n\n{text}",
            saved.name,
            String::from_iter(session.map(|id| format!(" ({id})")))
        );
        let recipients =
            triggers.recipients(caller, saved).unwrap_or_else(|_| vec![triggers.owner()]);
        let subject = if outcome == Outcome::Waiting { "waiting" } else { "result" };
        triggers.tell(caller, (fire.id, subject), &recipients, told.trim_end());
        let ended = FireEnded {
            outcome,
            session,
            reason: (outcome != Outcome::Completed).then(|| text::one_line(&text, 500)),
        };
        let pause = (outcome == Outcome::Failed && triggers.history(caller, &saved.name)?.failures + 1 >= FAILURES_BEFORE_PAUSE)
            .then(|| format!("It has failed {FAILURES_BEFORE_PAUSE} times in a row. Once that is mended: roundtable trigger resume {}", saved.name));
        if let Some(why) = &pause {
            triggers.tell(
                caller,
                (fire.id, "paused"),
                &[triggers.owner()],
                &format!("The trigger {} is paused. {why}", saved.name),
            );
        }
        let events: Vec<Event> = std::iter::once(ended.clone().into())
            .chain(pause.map(|reason| TriggerPaused { reason }.into()))
            .collect();
        triggers.record(caller, &saved.name, |history| {
            if history.open().is_some_and(|open| open.id == fire.id) {
                events.clone()
            } else {
                Vec::new()
            }
        })?;
        Ok(Fired {
            trigger: saved.name.clone(),
            fire: Fire { outcome, session, reason: ended.reason, ..fire.clone() },
            text,
        })
    }

    fn hold(&self) -> Result<(Outcome, Option<SessionId>, String)> {
        let Self { triggers, caller, saved, fire, .. } = self;
        let (runs, table) = (&triggers.runs, triggers.table_for(saved, &fire.cause)?);
        let read = |id: SessionId| triggers.sessions.read(caller, id.into());
        let drive = |run: crate::engine::Run| {
            let id = run.id();
            run.drive_unwatched().and_then(|()| read(id))
        };
        let begun = fire.session.map(|id| runs.planned_session(caller, id)).transpose()?.flatten();
        if let Some(id) = fire.session.filter(|id| begun.is_some() && id.kind != table.kind()) {
            let text = format!(
                "The trigger has another table now. `roundtable continue {id}` finishes this session."
            );
            return Ok((Outcome::Stopped, Some(id), text));
        }
        let mut view = match begun.filter(|view| is_settled(&view.session().overview)) {
            Some(view) => view,
            None if fire.resumptions > MOST_RESUMPTIONS => {
                return Err(Error::Interrupted(format!(
                    "It was cut off {} times, and is given up.",
                    fire.resumptions
                )));
            }
            None => match runs.start_once(caller, &table, fire.id)? {
                Planned::Empty { passed, text } => {
                    return Ok((
                        if passed { Outcome::Completed } else { Outcome::Failed },
                        None,
                        text.into(),
                    ));
                }
                Planned::Done(view) => *view,
                Planned::Due(run) => drive(*run)?,
            },
        };
        let id = view.session().overview.id;
        while id.kind == Kind::Forum
            && view.session().overview.status() == Status::Waiting
            && !triggers.runtime.is_unwanted(caller)
        {
            runs.await_floor(caller, view)?;
            view = runs.carry_on(caller, id)?.map_or_else(|| read(id), drive)?;
        }
        let (outcome, text) = self.judge(&view, &table)?;
        Ok((outcome, Some(id), text))
    }

    fn judge(&self, view: &View, table: &Table) -> Result<(Outcome, String)> {
        let (Self { triggers, caller, .. }, overview) = (self, &view.session().overview);
        if let Some(seats) = overview.waiting_for().filter(|_| overview.id.kind == Kind::Team) {
            return Ok((Outcome::Waiting, format!("It waits for {seats}.")));
        }
        if view
            .session()
            .team
            .as_ref()
            .is_some_and(|run| run.stage == Stage::Over(TeamOutcome::Cancelled))
        {
            return Ok((Outcome::Stopped, "Its run was cancelled.".into()));
        }
        if !is_done(view.session(), table)
            && (was_stopped(overview) || caller.cancelled.is_cancelled())
        {
            return Ok((
                Outcome::Stopped,
                format!("`roundtable continue {}` finishes it.", overview.id),
            ));
        }
        let (_, text) = triggers.runs.outcome_of(caller, view, table)?;
        if table.is_on("create_tickets") {
            triggers.findings.create_tickets(caller, view.session())?;
        }
        Ok((Outcome::Completed, text))
    }
}

fn was_stopped(overview: &Overview) -> bool {
    let is_told_to = overview
        .run
        .as_ref()
        .is_some_and(|run| run.stop_requested || run.halted == Some(Halt::Stopped));
    is_told_to || overview.ended || (overview.paused && overview.pause_reason.is_none())
}

/// Going on with it would overrule a person or a budget.
fn is_settled(overview: &Overview) -> bool {
    overview.paused || was_stopped(overview)
}
