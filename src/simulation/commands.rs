//! What a writer does: a random command of any format, and a note of what it was told.

use tokio_util::sync::CancellationToken;

use super::themes::Theme;
use super::world::Process;
use crate::base::identity::Actor;
use crate::engine::{
    Caller, EndRequest, Error, Fork, ModeratorOptions, NewMemory, PanelRequest, Result, Resume,
    Run, SessionOptions, SessionRef, Start, SummaryDelivery, TicketFields,
};
use crate::session::decide::Goal;
use crate::session::fork::Cut;
use crate::session::{Format, Kind, Session, SessionId};

/// Who gets every signal.
pub const RECIPIENT: &str = "qa";

pub fn caller(agent: &str) -> Caller {
    Caller::new(Actor { user: "pat".into(), agent: agent.into() }, CancellationToken::new())
}

const STARTS: [&str; 5] = ["meeting", "collaboration", "debate", "moderated", "panel"];
const ON_SESSIONS: [&str; 12] = [
    "finish", "go on", "go on", "go on", "nudge", "nudge", "pause", "stop", "sum up", "end",
    "fork", "read",
];
const ON_LEDGERS: [&str; 5] = ["signal", "signal", "ack", "ticket", "claim"];

pub fn run_one(process: &Process) {
    let (name, session, mark) = process.shared.with(|world| {
        // Mostly the latest, so that writers get in each other's way.
        let latest = world.model.sessions.iter().rev().take(world.rng.usize(1..4));
        let session = world.rng.choice(Vec::from_iter(latest.copied()));
        let own = world.theme.filter(|_| world.rng.bool()).map(Theme::commands);
        let names = own.unwrap_or_else(|| match world.rng.u8(..10) {
            0..3 => &ON_LEDGERS[..],
            3..9 if session.is_some() => &ON_SESSIONS,
            _ => &STARTS,
        });
        (*world.rng.choice(names).unwrap(), session, world.model.new_mark())
    });
    run(process, name, session, &mark).ok();
}

/// Runs one command, and holds its outcome against the model.
pub fn run(
    process: &Process,
    name: &'static str,
    session: Option<SessionId>,
    mark: &str,
) -> Result<()> {
    let writer = Writer { process, caller: caller(&format!("writer{}", process.number)), mark };
    process.shared.with(|world| {
        world.model.begin_command(process.number);
        world.tell(
            name,
            &format!(
                "{mark} {}",
                session
                    .filter(|_| ON_SESSIONS.contains(&name))
                    .map(|id| id.to_string())
                    .unwrap_or_default()
            ),
        );
    });
    let outcome = match session {
        _ if STARTS.contains(&name) => writer.start(name),
        Some(id) if ON_SESSIONS.contains(&name) => writer.on_session(name, id),
        _ if ON_LEDGERS.contains(&name) => writer.on_ledger(name),
        _ => writer.in_theme(name),
    };
    process.shared.with(|world| {
        let error = outcome.as_ref().err().map(ToString::to_string).unwrap_or_default();
        world.tell(
            if error.is_empty() {
                "done"
            } else if error.contains(" is busy") {
                "busy"
            } else {
                "error"
            },
            &error,
        );
        if writer.caller.take_notices().iter().any(|notice| notice.contains("unfinished write")) {
            world.tell("salvage", "");
        }
        let is_excused =
            world.model.has_had_disk_error(process.number) || world.model.may_have_two_drivers;
        // Nobody watches these, so a reply that the log would not take goes to the salvage folder.
        if is_excused && ["evaluate", "tick"].contains(&name) {
            world.model.forget_replies(process.number);
        }
        // A reply that is not handed over in the error is said to be stored.
        world.model.acknowledge_replies(process.number, |mark| !error.contains(mark));
        assert_eq!(world.model.broken, None);
        assert!(!error.contains("Internal error"), "{error}");
        assert!(!error.contains("is damaged"), "only a power loss may damage a log: {error}");
        assert!(is_excused || !outcome.as_ref().is_err_and(Error::holds_a_reply), "{error}");
    });
    outcome
}

pub struct Writer<'a> {
    pub process: &'a Process,
    pub caller: Caller,
    pub mark: &'a str,
}

impl Writer<'_> {
    pub fn acknowledge(&self, mark: impl ToString) {
        self.process.shared.with(|world| world.model.acknowledged.insert(mark.to_string()));
    }

    pub fn flip(&self) -> bool {
        self.process.shared.with(|world| world.rng.bool())
    }

    pub fn options(&self) -> SessionOptions {
        let has_tools = self.process.shared.with(|world| world.has_tools);
        SessionOptions {
            tools: Vec::from_iter(has_tools.then(|| "read,desk".into())),
            ..SessionOptions::default()
        }
    }

    pub fn note_session(&self, id: SessionId) {
        self.process.shared.with(|world| world.model.sessions.push(id));
    }

    /// What a run shows its watcher is acknowledged, long before the run ends.
    pub fn drive(&self, run: Run) -> Result<crate::engine::RunOutcome> {
        let Process { shared, number, .. } = self.process;
        let watch = |_: crate::engine::Progress, session: &Session| {
            shared.with(|world| {
                if !world.model.has_had_disk_error(*number) {
                    world.model.acknowledge_replies(*number, |mark| {
                        session.messages.iter().any(|message| message.text().contains(mark))
                    });
                }
            })
        };
        run.drive(watch)
    }

    fn panel(&self, earlier: Option<SessionId>) -> PanelRequest {
        PanelRequest {
            prompt: if earlier.is_some() && self.flip() { String::new() } else { self.mark.into() },
            agents: vec!["openai".into(); 3],
            panel: earlier.map(|id| id.to_string()),
            rank: self.flip() && self.flip(),
            synthesize: self.flip(),
            timeout_seconds: Some(1.0),
            options: self.options(),
            ..PanelRequest::default()
        }
    }

    fn start(&self, name: &str) -> Result<()> {
        let (engine, caller) = (&self.process.engine, &self.caller);
        let start = |kind, format, seats: &[&str]| Start {
            kind,
            format,
            seats: seats.iter().map(|seat| (*seat).into()).collect(),
            topic: self.mark.into(),
            context: String::new(),
            files: Vec::new(),
            models: Default::default(),
            options: self.options(),
            max_rounds: 3,
            rounds: self.flip().into(),
        };
        let pair = ["cfo", "skeptic"];
        let mut run = match name {
            "meeting" => engine.runs.start(caller, start(Kind::Meeting, Format::Meeting, &["cfo"])),
            "collaboration" => {
                engine.runs.start(caller, start(Kind::Collab, Format::Collaboration, &pair))
            }
            "debate" => engine.runs.start(caller, start(Kind::Collab, Format::Debate, &pair)),
            "moderated" => {
                let moderator_options = ModeratorOptions {
                    moderator: self.flip().then(|| "moderator".into()),
                    max_turns: Some(4),
                    unattended: false,
                };
                engine.runs.start_moderated(
                    caller,
                    start(Kind::Forum, Format::Moderated, &pair),
                    moderator_options,
                )
            }
            _ => engine.runs.ask_panel(caller, &self.panel(None)),
        }?;
        self.note_session(run.id());
        if self.flip() {
            run.announce()?;
        }
        self.acknowledge(run.id());
        self.drive(run).map(drop)
    }

    fn on_session(&self, name: &str, id: SessionId) -> Result<()> {
        let (engine, caller, given) = (&self.process.engine, &self.caller, id.to_string());
        let session = SessionRef::any(&given);
        let resume = |resume: Resume| self.drive(engine.runs.resume(caller, session, resume)?);
        match (name, id.kind) {
            ("go on", Kind::Meeting) if self.flip() => {
                resume(Goal::Answer(self.mark.into()).into())?.answer()?;
                self.acknowledge(self.mark);
            }
            ("go on", Kind::Panel) => {
                drop(self.drive(engine.runs.ask_panel(caller, &self.panel(Some(id)))?)?)
            }
            ("go on", Kind::Forum) if self.flip() => {
                engine.runs.speak(caller, session, self.mark, None)?;
                self.acknowledge(self.mark);
                engine.runs.carry_on(caller, id)?.map(|run| self.drive(run)).transpose()?;
            }
            ("go on" | "finish", _) => drop(resume(Goal::Owed.into())?),
            ("nudge", _) => {
                engine.sessions.nudge(caller, session, self.mark, &[])?;
                self.acknowledge(self.mark);
            }
            ("pause", _) => drop(engine.sessions.pause(caller, session)?),
            ("stop", _) => drop(engine.sessions.stop(caller, session)?),
            ("sum up", _) => {
                let delivery =
                    SummaryDelivery { notify: vec![RECIPIENT.into()], create_tickets: true };
                resume(Resume { delivery, ..Goal::Summary.into() })?;
            }
            ("end", _) => drop(engine.runs.end(
                caller,
                session,
                EndRequest { summary: Some(false), ..EndRequest::default() },
            )?),
            ("fork", _) => {
                let fork = Fork {
                    cut: Cut::Latest,
                    moves: Vec::new(),
                    base_url: None,
                    nudge: None,
                    title: None,
                };
                let fork = engine.sessions.fork(caller, session, fork)?.session().overview.id;
                self.note_session(fork);
                self.acknowledge(fork);
            }
            _ => drop(engine.sessions.read(caller, session)?),
        }
        Ok(())
    }

    fn on_ledger(&self, name: &str) -> Result<()> {
        let Process { engine, shared, number, .. } = self.process;
        match name {
            "signal" => {
                let memory = NewMemory {
                    content: self.mark.into(),
                    signal: Some(RECIPIENT.into()),
                    ..NewMemory::default()
                };
                let signal = engine.inboxes.add_memory(&self.caller, memory)?.1.unwrap().signal.id;
                self.acknowledge(self.mark);
                shared.with(|world| world.model.open_signals.insert(signal));
            }
            "ack" => {
                let known = shared.with(|world| world.model.open_signals.pop_first());
                if let Some(signal) = known {
                    engine.inboxes.ack_signals(&caller(RECIPIENT), &[signal.to_string()])?;
                    shared.with(|world| world.model.closed_signals.insert(signal));
                }
            }
            "ticket" => {
                engine.tickets.create_ticket(
                    &self.caller,
                    TicketFields { title: Some(self.mark.into()), ..TicketFields::default() },
                )?;
                self.acknowledge(self.mark);
            }
            _ => {
                if let Some(ticket) = engine.tickets.start_next_ticket(&self.caller)?.1 {
                    assert_eq!(
                        shared.with(|world| world.model.claims.insert(ticket, *number)),
                        None,
                        "claimed twice"
                    );
                }
            }
        }
        Ok(())
    }
}
