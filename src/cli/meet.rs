//! `meet` and `speak`: moderated meetings.

use std::io::IsTerminal;

use clap::Args;

use super::start_flags::{Budget, Setup};
use super::terminal::tell;
use super::{Shell, terminal};
use crate::engine::{Error, ModeratorOptions, Result, Run, RunOutcome, SessionRef};
use crate::session::{Kind, SessionId, Status};

#[derive(Debug, Args)]
pub struct Meet {
    pub topic: String,
    /// Seats; name@live is a real agent, and owner@live is you
    #[arg(
        long,
        alias = "agents",
        value_delimiter = ',',
        value_name = "A,B",
        required_unless_present = "unattended"
    )]
    participants: Vec<String>,
    /// A seat, such as the built-in `moderator` [default: you]
    #[arg(long, value_name = "SEAT")]
    moderator: Option<String>,
    /// Turns before the closing summary [default: 30]
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// For cron and CI: always shared, and only those on the moderator's `roster`
    #[arg(long)]
    unattended: bool,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    pub setup: Setup,
}

/// Who is there while a meeting runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attendance {
    Caller,
    Nobody,
}

impl Shell {
    pub fn meet(
        &mut self,
        Meet { topic, mut participants, moderator, max_turns, unattended, budget, setup }: Meet,
    ) -> Result<()> {
        participants.retain(|seat| !seat.trim().is_empty());
        let mut start = self.start(Kind::Forum, participants, topic, setup)?;
        start.options.budget_usd = budget.usd();
        let run = self.engine.runs.start_moderated(
            &self.caller,
            start,
            ModeratorOptions { moderator, max_turns, unattended },
        )?;
        self.hold_meeting(run, if unattended { Attendance::Nobody } else { Attendance::Caller })
    }

    pub(super) fn hold_meeting(&mut self, run: Run, attendance: Attendance) -> Result<()> {
        let id = self.attend(run.id(), Some(run), attendance)?;
        let is_over = self.engine.sessions.read(&self.caller, id.into())?.session().overview.ended;
        if attendance == Attendance::Nobody && !is_over {
            return Err(Error::Interrupted(format!(
                "The meeting did not conclude. Go on with: roundtable continue {id}"
            )));
        }
        Ok(())
    }

    pub fn speak(&mut self, id: &str, message: &str, next: Option<&str>) -> Result<()> {
        let spoken = self.engine.runs.speak(
            &self.caller,
            SessionRef::among(id, &[Kind::Forum]),
            message,
            next,
        )?;
        self.attend(
            spoken.id,
            self.engine.runs.carry_on(&self.caller, spoken.id)?,
            Attendance::Caller,
        )
        .map(drop)
    }

    /// Runs the personas' turns. A person at a terminal is asked for theirs, and an unattended
    /// meeting waits for its live seats.
    fn attend(
        &mut self,
        mut id: SessionId,
        mut run: Option<Run>,
        attendance: Attendance,
    ) -> Result<SessionId> {
        let unattended = attendance == Attendance::Nobody;
        let is_interactive = !unattended && !self.json && std::io::stdin().is_terminal();
        loop {
            let (view, halt) = match run.take().map(|run| self.drive(run)).transpose()? {
                Some(RunOutcome { view, halt, .. }) => (view, halt),
                None => (self.engine.sessions.read(&self.caller, id.into())?, None),
            };
            id = view.session().overview.id;
            let is_waiting = view.session().overview.status() == Status::Waiting
                && !self.engine.runtime.is_unwanted(&self.caller);
            let has_floor =
                self.engine.sessions.floor_instructions(&self.caller, view.session()).is_some();
            if is_waiting && unattended {
                self.engine.runs.await_floor(&self.caller, view)?;
            } else if !(is_waiting && is_interactive && has_floor && self.take_turn(id)?) {
                return self.conclude(&view, halt).map(|()| id);
            }
            run = self.engine.runs.carry_on(&self.caller, id)?;
        }
    }

    /// False if the person leaves it for later.
    fn take_turn(&mut self, id: SessionId) -> Result<bool> {
        tell(
            "\nYou have the floor. End your line with NEXT: and names, all or end; Ctrl-D \
             leaves it for later.",
        );
        while let Some(line) = self.next_message()? {
            match self.engine.runs.speak(&self.caller, id.into(), &line, None) {
                Ok(_) => return Ok(true),
                Err(error) => terminal::error(&error.to_string()),
            }
        }
        Ok(false)
    }
}
