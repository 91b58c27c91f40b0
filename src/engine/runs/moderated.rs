//! Convening a moderated meeting, and the turns of its live seats.

use std::sync::Arc;
use std::time::Duration;

use tracing::warn;

use super::Runs;
use crate::base::limits;
use crate::engine::admit::Admit;
use crate::engine::runs::start::NewSession;
use crate::engine::{Caller, Error, Result, Run, SessionRef, Start, View};
use crate::os;
use crate::session::decide::Goal;
use crate::session::event::Event;
use crate::session::format::moderated;
use crate::session::format::moderated::floor::MODERATOR;
use crate::session::{Overview, Scope, SeatSpec, SessionId, Waiting, decide, live};

const DEFAULT_MAX_TURNS: u32 = 30;
pub(super) const DEFAULT_MODERATOR: &str = "moderator";
const LONG_WAIT: Duration = Duration::from_hours(24);

#[derive(Debug, Clone, Default)]
pub struct ModeratorOptions {
    /// The caller, if there is none.
    pub moderator: Option<String>,
    pub max_turns: Option<u32>,
    /// Nobody is watching, so the meeting is shared and keeps to the moderator's roster.
    pub unattended: bool,
}

/// A live seat's turn is on record.
pub struct Spoken {
    pub id: SessionId,
    /// The index of the first message that its seat had not been shown, and of its own.
    pub first_unheard: usize,
    pub own: usize,
}

impl Runs {
    pub fn start_moderated(
        self: &Arc<Self>,
        caller: &Caller,
        mut start: Start,
        moderator_options: ModeratorOptions,
    ) -> Result<Run> {
        let work = self.runtime.begin_work(caller)?;
        let max_turns =
            moderator_options.max_turns.filter(|cap| *cap > 0).unwrap_or(DEFAULT_MAX_TURNS);
        limits::TURNS.check("max_turns", max_turns as usize)?;
        let moderator = match moderator_options.moderator {
            Some(named) => named,
            None if moderator_options.unattended => DEFAULT_MODERATOR.into(),
            None => format!("{}@live", caller.actor.agent),
        };
        if moderator_options.unattended {
            start.seats = self.invite_from_roster(caller, &moderator, start.seats)?;
            start.options.scope = Some(Scope::Shared);
        }
        if start.seats.is_empty() {
            return Err(Error::Invalid("A meeting needs a participant. Name at least one.".into()));
        }
        start.seats.insert(MODERATOR, moderator);
        let new_session =
            NewSession { max_turns: Some(max_turns), ..self.new_session(caller, start)? };
        let live: Vec<&String> = new_session
            .planned_seats
            .iter()
            .filter(|seat| seat.target.is_live())
            .map(|seat| &seat.target.model)
            .collect();
        if let Some((_, twice)) =
            live.iter().enumerate().find(|(index, address)| live[..*index].contains(address))
        {
            return Err(Error::Invalid(format!(
                "{twice} would have two live seats. Name it once; with no `moderator`, the \
                 caller has that seat."
            )));
        }
        self.create(caller, new_session, vec![decide::open_ended(0, max_turns + 1).into()], work)
    }

    /// Those who were invited, or with none the whole roster.
    pub(super) fn invite_from_roster(
        &self,
        caller: &Caller,
        moderator: &str,
        invited: Vec<String>,
    ) -> Result<Vec<String>> {
        let names = self.config.file().names;
        let moderator = SeatSpec::parse(moderator, &names)?;
        if moderator.is_live() {
            return Err(Error::Invalid(
                "An unattended meeting cannot wait for a live moderator. Name a persona.".into(),
            ));
        }
        let persona = self.workspace.persona(caller, &moderator.persona)?;
        let roster: Vec<String> = persona.frontmatter.list("roster").map(Into::into).collect();
        let who = |seat: &String| {
            SeatSpec::parse(seat, &names).map(|spec| (spec.persona.to_lowercase(), spec.is_live()))
        };
        let allowed = roster.iter().map(who).collect::<Result<Vec<_>, _>>()?;
        let stranger =
            invited.iter().find(|seat| !who(seat).is_ok_and(|name| allowed.contains(&name)));
        let problem = match stranger {
            _ if roster.is_empty() => "it has none".into(),
            Some(stranger) => format!("{stranger} is not on it ({})", roster.join(", ")),
            None => return Ok(if invited.is_empty() { roster } else { invited }),
        };
        let remedy = match persona.is_built_in() {
            true => "Name a persona of your own as its moderator, with `roster` in its frontmatter"
                .into(),
            false => format!(
                "Set `roster` in the frontmatter of {}, or name another moderator",
                persona.source
            ),
        };
        Err(Error::Invalid(format!(
            "An unattended meeting may invite only its moderator's roster, and {problem}. {remedy}."
        )))
    }

    /// Records a live seat's turn. [`Self::carry_on`] runs what follows from it.
    pub fn speak(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        message: &str,
        next: Option<&str>,
    ) -> Result<Spoken> {
        let message = self.config.admit_message("The message", message.trim())?;
        let next = next.map(|next| self.config.admit("`next`", next, limits::NAME)).transpose()?;
        let mut journal = self.sessions.open(caller, session)?;
        let mut spoken = Spoken { id: journal.id(), first_unheard: 0, own: 0 };
        if moderated::live::is_floor_vacant(journal.session()) && !self.logs.is_driven(spoken.id) {
            self.resume(caller, spoken.id.into(), Goal::Owed.into())?.drive(|_, _| {})?;
        }
        self.logs.prepare_store()?;
        journal.commit(caller, |session| {
            let asked =
                self.access.as_reader(&caller.actor, |reader| live::turn_of(session, reader))?;
            (spoken.first_unheard, spoken.own) = (asked.seen, session.messages.len());
            let events = moderated::live::speak(session, asked, &message, next.as_deref())?;
            let ends = matches!(events.last(), Some(Event::SessionEnded(_)));
            let closing_signals =
                if ends { self.effects.plan_closing_signals(session, Some(caller)) } else { None };
            Ok(closing_signals.into_iter().chain(events).collect())
        })?;
        self.effects.complete(&journal, caller, self.logs.is_driven(spoken.id).into());
        Ok(spoken)
    }

    /// The run that takes a meeting on, once any other has ended. `None` if it is over or paused.
    pub fn carry_on(self: &Arc<Self>, caller: &Caller, id: SessionId) -> Result<Option<Run>> {
        loop {
            let view = self.sessions.wait(caller, id.into(), LONG_WAIT)?;
            let overview = &view.session().overview;
            if overview.ended || overview.paused || self.runtime.is_unwanted(caller) {
                return Ok(None);
            }
            drop(view);
            match self.resume(caller, id.into(), Goal::Owed.into()) {
                Err(Error::Busy(_) | Error::Refused(decide::Refusal::Ended(_))) => {}
                run => return run.map(Some),
            }
        }
    }

    /// Waits until the live seats that have the floor have spoken, or their time is up.
    pub fn await_floor(self: &Arc<Self>, caller: &Caller, view: View) -> Result<()> {
        let (id, waiting) = (view.session().overview.id, view.session().overview.waiting.clone());
        let patience = time_left(&view.session().overview).unwrap_or(LONG_WAIT);
        drop(view);
        let has_moved = || {
            Ok((self.sessions.read(caller, id.into())?.session().overview.waiting != waiting)
                .then_some(()))
        };
        self.logs.await_change(caller, patience, has_moved).map(drop)
    }

    /// Takes the meeting on if a live participant stays silent, for as long as this process lives.
    pub(super) fn watch_floor_timeout(self: &Arc<Self>, caller: &Caller, overview: &Overview) {
        let Some(patience) = time_left(overview) else { return };
        if overview.paused {
            return;
        }
        let (runs, caller, id, waiting) =
            (self.clone(), caller.detached(), overview.id, overview.waiting.clone());
        self.runtime.spawn(self.runtime.shutdown().clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(patience).await;
            tokio::task::spawn_blocking(move || {
                if let Err(error) = runs.pass_over_silent(&caller, id, &waiting) {
                    let error = error.without_text();
                    warn!(session = %id, error, "a silent seat was not skipped");
                }
            });
        }));
    }

    /// Runs what follows, if any of `waiting` still has the floor.
    fn pass_over_silent(
        self: &Arc<Self>,
        caller: &Caller,
        id: SessionId,
        waiting: &[Waiting],
    ) -> Result<()> {
        let view = self.sessions.read(caller, id.into())?;
        let is_silent = view.session().overview.waiting.iter().any(|still| waiting.contains(still));
        drop(view);
        if is_silent && let Some(run) = self.carry_on(caller, id)? {
            run.drive_unwatched()?;
        }
        Ok(())
    }
}

fn time_left(overview: &Overview) -> Option<Duration> {
    let until = overview.waiting.iter().filter_map(|waiting| waiting.until).max()?;
    Some(Duration::from_millis((until.millis() - os::now().millis() + 1).try_into().unwrap_or(0)))
}
