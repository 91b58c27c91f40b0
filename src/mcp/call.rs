//! What a tool's code is given, and the steps that several tools share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::args::Args;
use super::connection::Connection;
use super::params::{
    BASE_URL, BUDGET, CREATE_TICKETS, DETAIL, FILES, NOTIFY, ORIGIN, REQUEST_SUMMARY, SCOPE,
    SEAT_TOOLS, SEATS, TICKET, TITLE, WAIT,
};
use crate::engine::{
    Caller, EndOutcome, EndRequest, Engine, Error, ModelChoice, Progress, Result, Resume, Run,
    RunOutcome, SessionOptions, SessionRef, Start, SummaryDelivery, View,
};
use crate::model::tuning::{BadTuning, parse_effort, parse_temperature};
use crate::model::{Media, Tuning};
use crate::report;
use crate::report::digest::Digest;
use crate::session::decide::Goal;
use crate::session::{Asked, Format, Kind};

const DEFAULT_WAIT_SECONDS: f64 = 45.0;
const LONGEST_WAIT_SECONDS: f64 = 3600.0;

/// How far a call has come.
#[derive(Debug, Clone, PartialEq)]
pub struct CallProgress {
    pub done: u32,
    pub total: Option<u32>,
    pub message: String,
}

/// One call of a tool: who makes it, and with what.
pub struct Call {
    pub engine: Arc<Engine>,
    pub connection: Arc<Connection>,
    pub caller: Caller,
    pub args: Args,
    /// Only Codex says so. What a subagent reads is still news to its parent.
    pub is_from_subagent: bool,
    /// They follow the text of its result.
    pub images: Arc<Mutex<Vec<Media>>>,

    pub progress_updates: tokio::sync::mpsc::UnboundedSender<CallProgress>,
}

impl Call {
    pub fn mark_told(&self, ids: impl IntoIterator<Item = ulid::Ulid>) {
        if !self.is_from_subagent {
            self.connection.mark_told(ids);
        }
    }

    pub fn models(&self) -> Result<ModelChoice> {
        let (provider, model) = (self.args.word("provider")?, self.args.word("model")?);
        let choice = self.engine.config.file().names.pair(provider.as_deref(), model.as_deref())?;

        let invalid = |bad: BadTuning| Error::Invalid(bad.to_string());
        let temperature =
            self.args.number("temperature")?.map(|it| parse_temperature(&it.to_string()));
        let tuning = Tuning {
            effort: self
                .args
                .word("effort")?
                .map(|it| parse_effort(&it))
                .transpose()
                .map_err(invalid)?,
            temperature: temperature.transpose().map_err(invalid)?,
            max_tokens: self.args.count("max_tokens")?.filter(|cap| *cap > 0),
        };
        Ok(ModelChoice {
            choice,
            base_url: self.args.word("base_url")?,
            tuning,
            ..ModelChoice::default()
        })
    }

    /// From the arguments that every tool which starts a session shares.
    pub fn start(&self, kind: Kind, seats: Vec<String>, topic: String) -> Result<Start> {
        Ok(Start {
            kind,
            format: Format::of(kind),
            seats,
            topic,
            context: self.args.text("context")?,
            files: self.args.paths(FILES.name)?,
            models: self.models()?,
            options: self.options()?,
            max_rounds: self.args.count("max_rounds")?.unwrap_or(0),
            rounds: self.args.count("auto_run_rounds")?.unwrap_or(0),
        })
    }

    pub fn options(&self) -> Result<SessionOptions> {
        Ok(SessionOptions {
            scope: self.args.parsed(SCOPE.name)?,
            budget_usd: self.args.number(BUDGET.name)?,
            origin: self.args.word(ORIGIN.name)?,
            title: self.args.word(TITLE.name)?,
            ticket: self.args.word(TICKET.name)?,
            reads_by_default: false,
            planned_id: None,
            create_tickets: self.args.flag(CREATE_TICKETS.name)?,
            tools: self.seat_tools()?,
        })
    }

    /// An empty list asks for none, whatever the setting says.
    fn seat_tools(&self) -> Result<Vec<String>> {
        let is_emptied = self
            .args
            .json(SEAT_TOOLS.name)?
            .is_some_and(|it| it.as_array().is_some_and(Vec::is_empty));
        if is_emptied {
            Ok(vec![crate::setup::config::NONE.into()])
        } else {
            self.args.list(SEAT_TOOLS.name)
        }
    }

    /// From the arguments that the tools which continue a session share.
    pub fn resume(&self, goal: Goal) -> Result<Resume> {
        Ok(Resume {
            goal,
            max_rounds: self.args.count("max_rounds")?.filter(|cap| *cap > 0),
            raises_cap: false,
            retries_all: false,
            moves: self.args.list(SEATS.name)?,
            base_url: self.args.word(BASE_URL.name)?,
            delivery: SummaryDelivery::default(),
            files: self.args.paths(FILES.name)?,
            tools: self.seat_tools()?,
            budget_usd: self.args.number(BUDGET.name)?,
        })
    }

    /// The session that the argument `name` names.
    pub fn read(&self, name: &str, kinds: &[Kind]) -> Result<View> {
        self.on(name, kinds, |engine, caller, id| engine.sessions.read(caller, id))
    }

    /// Does something to the session that the argument `name` names.
    pub fn on<T>(
        &self,
        name: &str,
        kinds: &[Kind],
        act: impl FnOnce(&Arc<Engine>, &Caller, SessionRef) -> Result<T>,
    ) -> Result<T> {
        act(&self.engine, &self.caller, SessionRef::among(&self.args.text(name)?, kinds))
    }

    pub fn patience(&self) -> Result<Duration> {
        let seconds = self.args.number(WAIT.name)?.unwrap_or(DEFAULT_WAIT_SECONDS);
        Ok(Duration::from_secs_f64(seconds.min(LONGEST_WAIT_SECONDS)))
    }

    /// Ends a session, with a summary if one is asked for. Returns that summary's index too.
    pub fn end(&self, name: &str, kinds: &[Kind]) -> Result<(View, Option<usize>)> {
        let delivery = SummaryDelivery {
            notify: self.args.list(NOTIFY.name)?,
            create_tickets: self.args.flag(CREATE_TICKETS.name)?,
        };
        let request =
            EndRequest { summary: self.args.optional_flag(REQUEST_SUMMARY.name)?, delivery };
        match self.on(name, kinds, |engine, caller, id| engine.runs.end(caller, id, request))? {
            EndOutcome::Ended(view) => Ok((*view, None)),
            EndOutcome::Summarizing(run) => {
                let outcome = self.drive(*run)?;
                let summary = outcome.answer()?.0;
                Ok((outcome.view, Some(summary)))
            }
        }
    }

    /// The `full` result, unless the caller has asked for a summary of the session.
    pub fn in_detail(&self, view: &View, full: impl FnOnce() -> String) -> String {
        match self.args.choice(DETAIL.name) {
            Ok("summary") => report::pretty(Digest::of(view)),
            _ => full(),
        }
    }

    pub fn from(&self) -> Result<usize> {
        Ok(self.args.count("from")?.unwrap_or(0) as usize)
    }

    /// Drives a run to its end, telling the client who is speaking.
    pub fn drive(&self, run: Run) -> Result<RunOutcome> {
        let overview = &run.session().overview;
        let (before, total) =
            (overview.turns, overview.open_run().map(|run| overview.turns_owed(run)));
        run.drive(|progress, session| {
            if matches!(progress, Progress::Recorded) && !session.open_turns.is_empty() {
                let speakers: Vec<_> =
                    session.open_turns.iter().map(|asked| session.seat_name(asked.seat)).collect();
                let mut message =
                    format!("Waiting for {} in {}", speakers.join(", "), session.overview.id);
                let last_step = session.open_turns.iter().filter_map(Asked::previous_step).max();
                message.extend(
                    last_step.map(|step| format!(", after: {}", session.steps.taken[step].line())),
                );
                // The client asked for no progress, or has gone.
                let _ = self.progress_updates.send(CallProgress {
                    done: session.overview.turns.saturating_sub(before),
                    total,
                    message,
                });
            }
        })
    }

    /// As [`Self::drive`], or at once if the caller asked for `background`.
    pub fn drive_or_detach(&self, run: Run) -> Result<RunOutcome> {
        if !self.args.flag("background")? {
            return self.drive(run);
        }
        let id = run.id();
        let first_message = run.session().messages.len();
        run.detach()?;
        self.caller.notify(format!(
            "Running in the background. Call session_wait with session_id {id} for the turns."
        ));
        Ok(RunOutcome {
            view: self.engine.sessions.read(&self.caller, id.into())?,
            first_message,
            halt: None,
        })
    }
}
