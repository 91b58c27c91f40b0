//! What a tool is, and what its code is given.

use std::sync::Arc;
use std::time::Duration;

use super::args::{Args, Param, Shape};
use super::connection::Connection;
use crate::config::Env;
use crate::engine::{
    Aftermath, Caller, Engine, ModelChoice, Outcome, Progress, Result, Resume, Run, SessionRef,
    Start, Terms, View,
};
use crate::session::decide::Goal;
use crate::session::{Choice, Format, Kind};

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub params: &'static [Param],
    pub effect: Effect,
    /// Runs on a thread that may block, and returns the first text block.
    pub run: fn(&Call) -> Result<String>,
}

/// What a call does to the world, from which its annotations follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Adds to a log, each time it is called.
    Appends,
    /// Changes a state; calling it again changes nothing more.
    Sets,
    /// Calls a model, and so may cost money.
    Spends,
    /// Throws something away: a turn in flight, a ticket, a file's text.
    Discards,
    /// Cannot be undone, and may call a model.
    Ends,
}

pub struct Toolset {
    pub name: &'static str,
    pub on_by_default: bool,
    /// For the server's instructions: which tool suits which need.
    pub guidance: &'static str,
    pub tools: &'static [&'static [Tool]],
}

impl Toolset {
    pub fn tools(&self) -> impl Iterator<Item = &'static Tool> + use<> {
        self.tools.iter().copied().flatten()
    }
}

/// The toolsets that `ROUNDTABLE_TOOLSETS` asks for.
pub fn enabled(all: &'static [Toolset], env: &Env, warn: impl Fn(&str)) -> Vec<&'static Toolset> {
    let names: Vec<&str> = all.iter().map(|toolset| toolset.name).collect();
    let mut wanted: Vec<String> =
        env.list("ROUNDTABLE_TOOLSETS").map(str::to_ascii_lowercase).collect();
    for unknown in wanted.extract_if(.., |name| name != "all" && !names.contains(&name.as_str())) {
        warn(&format!(
            "ROUNDTABLE_TOOLSETS: `{unknown}` is ignored. Use `all`, or any of {}.",
            names.join(", ")
        ));
    }
    let is_wanted = |toolset: &&Toolset| match wanted.is_empty() {
        true => toolset.on_by_default,
        false => wanted.iter().any(|name| name == "all" || name == toolset.name),
    };
    all.iter().filter(is_wanted).collect()
}

/// How far a call has come.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub done: u32,
    pub total: Option<u32>,
    pub message: String,
}

pub struct Call {
    pub engine: Arc<Engine>,
    pub connection: Arc<Connection>,
    pub caller: Caller,
    pub args: Args,
    /// The user has said yes to what an earlier run of this call needed.
    pub has_consent: bool,
    pub steps: tokio::sync::mpsc::UnboundedSender<Step>,
}

pub const PROVIDER: Param = Param::optional("provider", Shape::OneOf(&PROVIDER_NAMES), "");
pub const MODEL: Param = Param::optional("model", Shape::Text, "Model id, or opus/sonnet");
pub const BASE_URL: Param =
    Param::optional("base_url", Shape::Text, "For openai_compatible, with /v1");
pub const CONTEXT: Param = Param::optional("context", Shape::Text, "Background text");
pub const FILES: Param =
    Param::optional("files", Shape::List, "Project files to add to the context");
pub const SCOPE: Param = Param::optional("scope", Shape::OneOf(&["shared", "personal"]), "");
pub const BACKGROUND: Param =
    Param::optional("background", Shape::Flag, "Return at once; then use session_wait");
pub const SEATS: Param =
    Param::optional("seats", Shape::List, "Seats to move, each name=provider[:model]");
pub const BUDGET: Param = Param::optional("budget_usd", Shape::Number, "0 for none");
pub const ORIGIN: Param = Param::optional("origin", Shape::Text, "Link to the chat or task");
pub const TICKET: Param =
    Param::optional("ticket_id", Shape::Text, "Context; gets the summary").listed_with("workspace");
pub const CREATE_TICKETS: Param =
    Param::optional("create_tickets", Shape::Flag, "From the summary").listed_with("workspace");
pub const FROM: Param = Param::optional("from", Shape::Number, "Offset, for paging");
pub const REQUEST_SUMMARY: Param =
    Param::optional("request_summary", Shape::Flag, "Costs one model call");

pub const NOTIFY: Param =
    Param::optional("notify", Shape::List, "Agents to signal with the summary; implies one");
pub const WAIT: Param = Param::optional("timeout_seconds", Shape::Number, "Default 45");
const DEFAULT_WAIT_SECONDS: f64 = 45.0;
const LONGEST_WAIT_SECONDS: f64 = 3600.0;

pub const PROVIDER_NAMES: [&str; crate::chat::Provider::ALL.len()] = {
    let mut names = [""; _];
    let mut index = 0;
    while index < names.len() {
        names[index] = crate::chat::Provider::ALL[index].name();
        index += 1;
    }
    names
};

impl Call {
    pub fn models(&self) -> Result<ModelChoice> {
        let choice =
            Choice { provider: self.args.parsed("provider")?, model: self.args.word("model")? };
        Ok(ModelChoice { choice, base_url: self.args.word("base_url")?, detect: false })
    }

    /// From the arguments that every tool which starts a session shares.
    pub fn start(&self, kind: Kind, seats: Vec<String>, topic: String) -> Result<Start> {
        Ok(Start {
            kind,
            format: Format::of(kind),
            seats,
            topic,
            context: self.args.text("context")?,
            files: self.args.list("files")?,
            models: self.models()?,
            terms: self.terms()?,
            max_rounds: self.args.count("max_rounds")?.unwrap_or(0),
            rounds: self.args.count("auto_run_rounds")?.unwrap_or(0),
        })
    }

    pub fn terms(&self) -> Result<Terms> {
        Ok(Terms {
            scope: self.args.parsed(SCOPE.name)?,
            budget_usd: self.args.number(BUDGET.name)?,
            origin: self.args.word(ORIGIN.name)?,
            ticket: self.args.word(TICKET.name)?,
            create_tickets: self.args.flag(CREATE_TICKETS.name)?,
        })
    }

    /// From the arguments that the tools which continue a session share.
    pub fn resume(&self, goal: Goal) -> Result<Resume> {
        Ok(Resume {
            goal,
            max_rounds: self.args.count("max_rounds")?.filter(|cap| *cap > 0),
            moves: self.args.list(SEATS.name)?,
            base_url: self.args.word(BASE_URL.name)?,
            aftermath: Aftermath::default(),
            budget_usd: self.args.number(BUDGET.name)?,
        })
    }

    /// Does something to the session that the argument `name` names.
    pub fn on<T>(
        &self,
        name: &str,
        kinds: &[Kind],
        act: impl FnOnce(&Arc<Engine>, &Caller, SessionRef) -> Result<T>,
    ) -> Result<T> {
        act(&self.engine, &self.caller, SessionRef { given: &self.args.text(name)?, kinds })
    }

    pub fn patience(&self) -> Result<Duration> {
        let seconds = self.args.number(WAIT.name)?.unwrap_or(DEFAULT_WAIT_SECONDS);
        Ok(Duration::from_secs_f64(seconds.min(LONGEST_WAIT_SECONDS)))
    }

    /// Ends a session, with a summary if one is asked for. Returns that summary's index too.
    pub fn end(&self, name: &str, kinds: &[Kind]) -> Result<(View, Option<usize>)> {
        let aftermath = Aftermath {
            notify: self.args.list(NOTIFY.name)?,
            create_tickets: self.args.flag(CREATE_TICKETS.name)?,
        };
        let asked = self.args.optional_flag(REQUEST_SUMMARY.name)?;
        if !self.on(name, kinds, |engine, caller, id| {
            engine.ends_with_summary(caller, id, asked, &aftermath)
        })? {
            return Ok((
                self.on(name, kinds, |engine, caller, id| {
                    engine.end(caller, id, &aftermath.notify)
                })?,
                None,
            ));
        }
        let resume = Resume { aftermath, ..Goal::Summary.into() };
        let outcome = self
            .drive(self.on(name, kinds, |engine, caller, id| engine.resume(caller, id, resume))?)?;
        let summary = outcome.answer()?.0;
        Ok((outcome.view, Some(summary)))
    }

    pub fn from(&self) -> Result<usize> {
        Ok(self.args.count("from")?.unwrap_or(0) as usize)
    }

    /// Drives a run to its end, telling the client who is speaking.
    pub fn drive(&self, run: Run) -> Result<Outcome> {
        let overview = &run.session().overview;
        let (before, total) =
            (overview.turns, overview.open_run().map(|run| overview.turns_owed(run)));
        run.drive(|progress, session| {
            if matches!(progress, Progress::Recorded) && !session.open_turns.is_empty() {
                let speakers: Vec<_> =
                    session.open_turns.iter().map(|asked| session.seat_name(asked.seat)).collect();
                let message =
                    format!("Waiting for {} in {}", speakers.join(", "), session.overview.id);
                let _ = self.steps.send(Step {
                    done: session.overview.turns.saturating_sub(before),
                    total,
                    message,
                });
            }
        })
    }

    /// As [`Self::drive`], or at once if the caller asked for `background`.
    pub fn drive_or_detach(&self, run: Run) -> Result<Outcome> {
        if !self.args.flag("background")? {
            return self.drive(run);
        }
        let id = run.id().to_string();
        let first_message = run.session().messages.len();
        run.detach()?;
        self.caller.notify(format!(
            "Running in the background. Call session_wait with session_id {id} for the turns."
        ));
        Ok(Outcome {
            view: self.engine.read(&self.caller, SessionRef::any(&id))?,
            first_message,
            halt: None,
        })
    }
}
