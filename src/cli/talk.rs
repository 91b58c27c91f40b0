//! The commands that call models.

use std::io::IsTerminal;

use super::args::{Chat, Continue, Discuss};
use super::input::DASH;
use super::narrator::Narrator;
use super::start_flags::Setup;
use super::terminal::tell;
use super::{Shell, detach, terminal};
use crate::base::limits;
use crate::engine::{
    EndOutcome, EndRequest, Error, ModelChoice, Result, Resume, Run, RunOutcome, SessionRef, Start,
    SummaryDelivery, View,
};
use crate::report::session::SessionDetails;
use crate::session::decide::Goal;
use crate::session::event::Halt;
use crate::session::{Format, Kind, Status};

impl Shell {
    pub fn discuss(
        &mut self,
        Discuss { topic, agents, rounds, max_rounds, format, budget, setup }: Discuss,
    ) -> Result<()> {
        let agents = agents.into_iter().filter(|agent| !agent.trim().is_empty()).collect();
        let mut start = self.start(Kind::Collab, agents, topic, setup)?;
        start.options.budget_usd = budget.usd();
        start.format = format.format;
        let run = self.engine.runs.start(
            &self.caller,
            Start { rounds, max_rounds: max_rounds.unwrap_or(rounds), ..start },
        )?;
        self.run_and_report(run)
    }

    pub fn resume(&mut self, mut args: Continue) -> Result<()> {
        if args.files.files.extract_if(.., |file| file == DASH).count() > 0 && !detach::is_child() {
            let piped = self.read_to_send(DASH, limits::MESSAGE)?;
            self.engine.sessions.nudge(&self.caller, SessionRef::any(&args.id), &piped, &[])?;
        }
        self.tell_of_unread_input("To give it to the seats, add `--files -`.");
        let resume = Resume {
            retries_all: false,
            goal: args.rounds.map_or(Goal::Owed, Goal::Rounds),
            max_rounds: args.max_rounds,
            // `discuss` sets the cap to its rounds, and asking for more is asking to raise it.
            raises_cap: true,
            moves: args.moves.seat,
            base_url: args.moves.base_url,
            delivery: SummaryDelivery::default(),
            files: args.files.files,
            tools: args.tools.tools,
            budget_usd: args.budget.usd(),
        };
        if args.detach && !detach::is_child() {
            return detach::spawn(self);
        }
        let run = self.engine.runs.resume(&self.caller, SessionRef::any(&args.id), resume)?;
        if args.detach { detach::drive(self, run) } else { self.run_and_report(run) }
    }

    pub fn end(&mut self, id: &str, request: EndRequest) -> Result<()> {
        match self.engine.runs.end(&self.caller, SessionRef::any(id), request)? {
            EndOutcome::Summarizing(run) => self.run_and_report(*run),
            EndOutcome::Ended(view) => {
                self.confirm(&view, &format!("Ended {}.", view.session().overview.id));
                Ok(())
            }
        }
    }

    pub fn chat(&mut self, Chat { seat, agenda, resume, mut setup }: Chat) -> Result<()> {
        if setup.files.files.iter().any(|file| file == DASH) {
            return Err(Error::Invalid(
                "In a chat, standard input has your messages. Save the text, and name that file."
                    .into(),
            ));
        }
        // In a meeting that goes on, they come with the next message.
        let files =
            if resume.is_some() { std::mem::take(&mut setup.files.files) } else { Vec::new() };
        let tools = if resume.is_some() {
            std::mem::take(&mut setup.filing.tools.tools)
        } else {
            Vec::new()
        };
        let view = match resume {
            Some(id) => {
                let view = self
                    .engine
                    .sessions
                    .read(&self.caller, SessionRef::among(&id, &[Kind::Meeting, Kind::Local]))?;
                if !self.json {
                    Narrator::from_the_start().catch_up(&mut self.out, view.session());
                }
                if view.session().steps.unfinished().next().is_none() {
                    view
                } else {
                    let (id, asked) = (view.session().overview.id, view.session().pending.as_ref());
                    tell(&format!(
                        "\nFinishing the turn that was cut short. {}",
                        asked.map_or("", |it| it.text())
                    ));
                    drop(view);
                    self.answer(self.engine.runs.resume(
                        &self.caller,
                        id.into(),
                        Goal::Owed.into(),
                    )?)?
                }
            }
            None => {
                let start = self.start(
                    Kind::Meeting,
                    seat.into_iter().collect(),
                    agenda.unwrap_or_default(),
                    setup,
                )?;
                self.answer(self.engine.runs.start(&self.caller, start)?)?
            }
        };
        self.converse(view, files, tools)
    }

    /// The `files` and `tools` go with the next message.
    pub(super) fn converse(
        &mut self,
        view: View,
        mut files: Vec<String>,
        mut tools: Vec<String>,
    ) -> Result<()> {
        let mut id = view.session().overview.id;
        drop(view);
        self.flush_notices();
        let is_interactive = std::io::stdin().is_terminal();
        if is_interactive {
            tell(
                "\nType a message. /end ends the meeting with a summary; /quit or Ctrl-D leaves \
                 it open.",
            );
        }
        while let Some(line) = self.next_message()? {
            let goal = match line.trim() {
                "" => continue,
                "/quit" | "/exit" => break,
                "/end" => Goal::Summary,
                message => Goal::Answer(message.to_owned()),
            };
            let files = if goal == Goal::Summary { Vec::new() } else { std::mem::take(&mut files) };
            match self
                .engine
                .runs
                .resume(
                    &self.caller,
                    id.into(),
                    Resume { files, tools: std::mem::take(&mut tools), ..goal.into() },
                )
                .and_then(|run| self.answer(run))
            {
                Ok(view) if view.session().overview.ended => break,
                // It moves to a fork if git replaces its log.
                Ok(view) => id = view.session().overview.id,
                Err(error) if is_interactive && !self.engine.runtime.is_unwanted(&self.caller) => {
                    terminal::error(&error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        let view = self.engine.sessions.read(&self.caller, id.into())?;
        self.report(&view);
        Ok(())
    }

    /// `None` at the end of input, or on a signal.
    pub(super) fn next_message(&self) -> Result<Option<String>> {
        if self.engine.runtime.is_unwanted(&self.caller) {
            return Ok(None);
        }
        if std::io::stdin().is_terminal() {
            terminal::prompt("\n> ");
        }
        self.read_line()
    }

    pub(super) fn start(
        &mut self,
        kind: Kind,
        seats: Vec<String>,
        topic: String,
        mut setup: Setup,
    ) -> Result<Start> {
        let mut context = self.context(setup.context, setup.context_file.as_deref())?;
        // In a chat, what is piped in are the messages.
        if kind != Kind::Meeting {
            context = self.with_piped(context, &mut setup.files.files)?;
        }
        let models =
            ModelChoice { base_url: setup.base_url, ..setup.models.choose(&self.engine.config)? };
        Ok(Start {
            kind,
            format: Format::of(kind),
            seats,
            topic,
            context,
            files: setup.files.files,
            models,
            options: setup.filing.into(),
            max_rounds: 0,
            rounds: 0,
        })
    }

    pub(super) fn context(&mut self, text: Option<String>, file: Option<&str>) -> Result<String> {
        let Some(path) = file else { return Ok(text.unwrap_or_default()) };
        let text =
            crate::base::text::without_trailing_blanks(&self.read_to_send(path, limits::CONTEXT)?);
        if text.is_empty() {
            self.caller.notify(format!("{path} is empty, so there is no context."));
        }
        Ok(text)
    }

    pub(super) fn drive(&mut self, run: Run) -> Result<RunOutcome> {
        self.flush_notices();
        let mut narrator = Narrator::from_now(run.session());
        let outcome = run.drive(|progress, session| {
            if !self.json {
                narrator.observe(&mut self.out, progress, session);
            }
        });
        narrator.end_line(&mut self.out);
        self.flush_notices();
        outcome
    }

    pub(super) fn answer(&mut self, run: Run) -> Result<View> {
        let outcome = self.drive(run)?;
        if outcome.halt != Some(Halt::Cancelled) {
            outcome.answer()?;
        }
        Ok(outcome.view)
    }

    pub(super) fn run_and_report(&mut self, run: Run) -> Result<()> {
        let RunOutcome { view, halt, .. } = self.drive(run)?;
        self.conclude(&view, halt)
    }

    pub(super) fn conclude(&mut self, view: &View, halt: Option<Halt>) -> Result<()> {
        self.report(view);
        if halt == Some(Halt::Shutdown) {
            return Err(Error::Interrupted("Interrupted. Every finished turn is saved.".into()));
        }
        Ok(())
    }

    /// Where the session stands after a run, and how to go on.
    pub(super) fn report(&mut self, view: &View) {
        if self.json {
            self.out.json(SessionDetails::whole(view));
        }
        let overview = &view.session().overview;
        let id = overview.id;
        let next = match overview.status() {
            Status::Ended => String::new(),
            _ if !overview.format.facts().is_group => {
                format!("\nGo on with: roundtable chat --resume {id}")
            }
            Status::Completed if overview.format.facts().takes_questions => {
                format!("\nFollow up with: roundtable ask --panel-id {id} --prompt ...")
            }
            Status::Completed if view.session().review.is_some() => {
                format!("\nIts findings: roundtable review show {id}")
            }
            Status::Completed if overview.concluded => {
                format!(
                    "\nIt has concluded. For another round: roundtable continue {id} --rounds 1"
                )
            }
            Status::Completed => format!(
                "\nAll its rounds are done. For another: roundtable continue {id} --rounds 1"
            ),
            Status::Waiting
                if view.session().team.is_some()
                    && let Some(what) =
                        self.engine.sessions.floor_instructions(&self.caller, view.session()) =>
            {
                format!("\n{what}")
            }
            Status::Waiting
                if self
                    .engine
                    .sessions
                    .floor_instructions(&self.caller, view.session())
                    .is_some() =>
            {
                format!("\nYou have the floor: roundtable speak {id} MESSAGE [--next WHO]")
            }
            Status::Waiting => format!(
                "\nIt waits for {}. Follow it with: roundtable watch {id} --follow",
                overview.waiting_for().unwrap_or_default()
            ),
            Status::Paused if overview.shortfall(overview.budget).is_some() => format!(
                "\nIt is paused, having reached its budget. Go on with: roundtable continue \
                 {id} --budget DOLLARS"
            ),
            Status::Paused if let Some(reason) = &overview.pause_reason => {
                format!("\nIt is paused. {reason}\nGo on with: roundtable continue {id}")
            }
            Status::Running | Status::Paused => format!("\nGo on with: roundtable continue {id}"),
        };
        let cost = if overview.spend.calls > 0 {
            format!("\nCost: {}", overview.spend)
        } else {
            String::new()
        };
        tell(&format!("{cost}\nTranscript: {}{next}", self.short(&view.transcript_path())));
    }
}
