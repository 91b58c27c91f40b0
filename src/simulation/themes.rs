//! Reviews, teams, triggers and evaluations. A world has at most one of them, so that its writers
//! get in each other's way.

use std::collections::BTreeSet;

use super::commands::{self, Writer, caller};
use super::model::{has_lost_events, marks};
use super::world::Process;
use crate::engine::{
    EvalRequest, NewMemory, Result, ReviewRequest, ReviewStart, Source, TableCall, TableStart,
    TriggerState, View,
};
use crate::session::format::team::events::{Flags, Outcome};
use crate::session::format::team::route::Stage;
use crate::session::{Kind, Session};
use crate::trigger::Values;

/// The team's live seat.
const BUILDER: &str = "builder";
/// Whose signals fire a trigger.
const LISTENER: &str = "listener";
const TRIGGERS: [[&str; 3]; 2] = [["timed", "every", "1h"], ["signalled", "on_signal", LISTENER]];
const HOUR_MICROS: u64 = 3_600_000_000;
const TABLES: [(&str, &str); 2] = [
    ("pair", "format: panel\nagents: [cfo, skeptic]"),
    (
        "crew",
        "format: team
nodes:
  - {id: plan, seat: engineer}
  - {id: build, seat: builder@live}
  - {id: look, table: pair}
edges:
  - {from: plan, to: look}
  - {from: look, to: build}
  - {from: build, to: end}",
    ),
];
const CASES: &str =
    "{\"input\": \"One?\", \"target\": \"1\"}\n{\"input\": \"Two?\", \"target\": \"2\"}";
/// Two seats alone, and a panel of both with its synthesis, for each case.
const TRIALS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Theme {
    Review,
    Team,
    Trigger,
    Evaluation,
}

impl Theme {
    pub fn of(seed: u64) -> Option<Self> {
        match seed / 8 % 6 {
            // There a review would run the real git.
            1 if !super::is_in_a_repository(seed) => Some(Self::Review),
            2 => Some(Self::Team),
            // Fires are logged in the home folder.
            4 if seed % 8 != 7 => Some(Self::Trigger),
            5 => Some(Self::Evaluation),
            _ => None,
        }
    }

    pub fn commands(self) -> &'static [&'static str] {
        match self {
            Self::Review => &["review"],
            Self::Team => &["team", "team", "hand in", "hand in", "hand in", "cancel"],
            Self::Trigger => &["tick", "tick", "cause"],
            Self::Evaluation => &["evaluate"],
        }
    }
}

/// Before the first fault.
pub fn set_up(Process { engine, shared, .. }: &Process) {
    let (theme, project) = shared.with(|world| (world.theme, world.project.clone()));
    if matches!(theme, Some(Theme::Team | Theme::Trigger)) {
        let folder = project.join(".claude/roundtable/tables");
        std::fs::create_dir_all(&folder).unwrap();
        for (name, yaml) in TABLES {
            std::fs::write(folder.join(name).with_extension("yaml"), yaml).unwrap();
        }
    }
    let mut owner = caller("owner");
    owner.is_typed = true;
    for [name, key, value] in TRIGGERS.into_iter().filter(|_| theme == Some(Theme::Trigger)) {
        let mut values = Values::default();
        for (key, value) in [("table", "pair"), ("topic", name), (key, value)] {
            values.set(key, [value.into()]);
        }
        engine.triggers.save(&owner, name, values).unwrap();
    }
}

/// One slot of the timed trigger passes while the machine is off.
pub fn sleep(process: &Process) {
    process.shared.with(|world| {
        if world.theme == Some(Theme::Trigger) {
            world.micros += HOUR_MICROS;
            world.model.slots += 1;
        }
    });
}

impl Writer<'_> {
    pub fn in_theme(&self, name: &str) -> Result<()> {
        let Process { engine, shared, .. } = self.process;
        let latest_team = || {
            let sessions = shared.with(|world| world.model.sessions.clone());
            sessions.into_iter().rfind(|id| id.kind == Kind::Team).map(|id| id.to_string())
        };
        match (name, latest_team()) {
            ("review", _) => self.review()?,
            ("hand in", Some(run)) => {
                let builder = caller(BUILDER);
                let id =
                    engine.runs.complete_step(&builder, Some(&run), self.mark, &Flags::new())?;
                if !builder.take_notices().concat().contains("not recorded") {
                    self.acknowledge(self.mark);
                }
                engine.runs.carry_on(&builder, id)?.map(|run| self.drive(run)).transpose()?;
            }
            ("cancel", Some(run)) => {
                drop(engine.runs.end_team(&self.caller, &run, Outcome::Cancelled)?)
            }
            ("team" | "hand in" | "cancel", _) => {
                let call = TableCall { topic: Some(self.mark.into()), ..TableCall::default() };
                let table =
                    engine.workspace.table_to_run(&engine.workspace.table("crew")?, &call)?;
                let TableStart::Session(run) = engine.runs.start_table(&self.caller, &table)?
                else {
                    unreachable!("a team is no review")
                };
                self.note_session(run.id());
                self.acknowledge(run.id());
                self.drive(*run)?;
            }
            ("cause", _) => {
                let (content, signal) = (self.mark.into(), Some(LISTENER.into()));
                engine.inboxes.add_memory(
                    &self.caller,
                    NewMemory { content, signal, ..NewMemory::default() },
                )?;
                shared.with(|world| world.model.causes.insert(self.mark.into()));
            }
            ("tick", _) => {
                for fired in engine.triggers.tick(&self.caller)? {
                    let fired = fired?;
                    if fired.fire.resumptions > 0 {
                        shared.with(|world| world.tell("fire resumed", &fired.trigger));
                    }
                    fired.fire.session.into_iter().for_each(|id| self.note_session(id));
                }
            }
            _ => self.evaluate()?,
        }
        Ok(())
    }

    /// One of two changes, so that most reviews have been asked for before.
    fn review(&self) -> Result<()> {
        let name = if self.flip() { "one" } else { "two" };
        let request = ReviewRequest {
            source: Source::Diff(format!(
                "--- a/{name}.py\n+++ b/{name}.py\n@@ -1 +1 @@\n-return xs[0]\n+return xs[1]\n"
            )),
            agents: vec!["openai:a".into(), "openai:b".into()],
            min_answers: 1,
            timeout_seconds: Some(1.0),
            options: self.options(),
            ..ReviewRequest::default()
        };
        if let ReviewStart::Due(run) = self.process.engine.runs.review(&self.caller, &request)? {
            self.note_session(run.id());
            self.acknowledge(run.id());
            self.drive(*run)?;
        }
        Ok(())
    }

    fn evaluate(&self) -> Result<()> {
        let request = EvalRequest {
            source: "cases.jsonl".into(),
            text: CASES.into(),
            agents: vec!["openai:a".into(), "openai:b".into()],
            formats: vec!["single".into(), "panel".into()],
            concurrency: 2,
            ..EvalRequest::default()
        };
        let Process { engine, shared, .. } = self.process;
        let plan = engine.evals.plan(&self.caller, &request)?;
        let report = engine.evals.evaluation(&self.caller, plan)?.finish()?.report;
        if report.complete {
            shared.with(|world| world.tell("evaluation finished", ""));
        }
        Ok(())
    }
}

/// What a session was started for, if that must be paid for only once.
fn cause_of(Session { overview, review, topic, .. }: &Session, opening: &str) -> Option<String> {
    let is_given_up = overview.ended && review.is_some();
    match review {
        _ if overview.parent.is_some() || is_given_up || topic == "timed" => None,
        Some(review) => Some(review.change.key.clone()),
        // A team's table has the run's topic, and a fire has its signal in the context.
        None => {
            let mark = [topic, opening].into_iter().find_map(|it| marks(it).into_iter().next())?;
            Some(format!("{:?} {mark}", overview.id.kind))
        }
    }
}

/// No cause has two sessions, and no slot has.
pub fn check_causes(process: &Process, views: &[View]) {
    if process.shared.with(|world| world.model.may_have_two_drivers) {
        return;
    }
    let sessions = || views.iter().map(View::session).filter(|it| !has_lost_events(it));
    // Each fork of a team's run may hold its table once more.
    let is_forked_team = |it: &&Session| it.team.is_some() && it.overview.parent.is_some();
    let forked = views.iter().map(View::session).filter(is_forked_team);
    let mut spare = Vec::from_iter(forked.map(|it| format!("Panel {}", it.topic)));
    let mut causes = BTreeSet::new();
    for cause in sessions().filter_map(|session| cause_of(session, &session.opening())) {
        if !causes.insert(cause.clone()) {
            let fork = spare.iter().position(|it| *it == cause);
            spare.swap_remove(fork.unwrap_or_else(|| panic!("{cause} has a session too many")));
        }
    }
    let timed = sessions().filter(|it| it.topic == "timed" && it.overview.parent.is_none());
    assert!(timed.count() <= process.shared.with(|world| world.model.slots), "a slot fired twice");
}

/// On a sound machine, all that was begun comes to its end, and asking again buys nothing.
pub fn finish(process: &Process, read_all: fn(&Process) -> Vec<View>) {
    let Process { engine, shared, .. } = process;
    let (run, requests) = (
        |name| commands::run(process, name, None, "").unwrap(),
        || shared.with(|world| world.model.requests),
    );
    let finish_once = |name| {
        run(name);
        let before = requests();
        run(name);
        assert_eq!(requests(), before, "{name} has bought something again");
    };
    match shared.with(|world| world.theme) {
        Some(Theme::Evaluation) => {
            finish_once("evaluate");
            assert_eq!(
                read_all(process).iter().filter(|it| it.session().overview.id.is_trial()).count(),
                TRIALS
            );
            assert!(shared.with(|world| world.counts.contains_key("evaluation finished")));
        }
        Some(Theme::Trigger) => {
            finish_once("tick");
            let saved = engine.triggers.get(&caller("auditor"), "signalled").unwrap();
            if saved.state() == TriggerState::Armed {
                let causes = shared.with(|world| world.model.causes.len());
                assert!(
                    saved.history.open().is_none() && saved.history.recent.len() >= causes,
                    "a signal did not fire"
                );
                assert!(engine.inboxes.inbox(&caller(LISTENER), None).unwrap().is_empty());
            }
        }
        Some(Theme::Team) => {
            for view in read_all(process) {
                if view
                    .session()
                    .team
                    .as_ref()
                    .is_some_and(|it| it.stage == Stage::Over(Outcome::Finished))
                {
                    shared.with(|world| world.tell("team finished", ""));
                }
            }
        }
        Some(Theme::Review) | None => {}
    }
    check_causes(process, &read_all(process));
}
