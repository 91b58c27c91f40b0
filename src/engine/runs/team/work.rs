//! The parts of a team's run that are no seat's turn: checks, tables, and its end.

use std::time::Duration;

use ulid::Ulid;

use crate::base::{credentials, text};
use crate::child::Watched;
use crate::engine::logs::derived_id;
use crate::engine::runs::planned::{Planned, SUMMARY_CHARS, is_done};
use crate::engine::{Error, Result, Run};
use crate::model::cost::Spend;

use crate::session::event::Event;

use crate::session::format::team::events::{
    CheckFinished, CopiedTable, Node, Outcome, TableFinished,
};
use crate::session::format::team::route::{Stage, TeamRun};
use crate::session::{Kind, Scope, SessionId};
use crate::table::Table;

const TICK: Duration = Duration::from_millis(50);
const IDLE_SECONDS: u32 = 120;
const TOTAL_SECONDS: u32 = 3600;
const TAIL_BYTES: usize = 4000;

impl Run {
    /// Records nothing if the run is stopped meanwhile. Going on with it then does that part again.
    pub(in crate::engine::runs) fn advance_team(&mut self, run: &TeamRun) -> Result<()> {
        let event = match (run.stage, run.node()) {
            (Stage::Check(_), Some(node)) => self.check(node)?,
            (Stage::Step(_), Some(node)) => self.hold_table(run, node)?,
            _ => None,
        };
        let runs = self.runs.clone();
        self.commit(None, |session, _| match run.stage {
            _ if session.team.as_deref() != Some(run) => Ok(Vec::new()),
            Stage::Ending => runs.end_as(session, Outcome::Finished),
            _ => Ok(Vec::from_iter(event.clone())),
        })
    }

    fn is_unwanted(&mut self) -> bool {
        // Trouble with the log is told when the result is recorded.
        let _ = self.journal.catch_up_under_lock();
        self.runs.runtime.is_unwanted(&self.caller)
            || self.session().overview.open_run().is_none_or(|run| run.stop_requested)
    }

    fn check(&mut self, node: &Node) -> Result<Option<Event>> {
        let (runs, command) =
            (self.runs.clone(), node.check_command.as_deref().unwrap_or_default());
        runs.permit_command(&self.caller, command)?;
        let cannot =
            |error| Error::Setup(format!("The check of `{}` cannot be run: {error}.", node.id));
        let mut child =
            runs.runtime.block_on(Watched::start(&runs.config, &command.into())).map_err(cannot)?;
        let (idle, total) = (
            node.check_idle_timeout_sec.unwrap_or(IDLE_SECONDS),
            node.check_max_timeout_sec.unwrap_or(TOTAL_SECONDS),
        );
        let (status, how) = loop {
            match runs.runtime.block_on(child.poll(TICK)).map_err(cannot)? {
                // The signal that ends us may have ended it too.
                _ if self.is_unwanted() => return Ok(None),
                Some(status) if status.success() => break (Some(status), "passed".into()),
                Some(status) => break (Some(status), format!("failed ({status})")),
                None if child.last_output.elapsed().as_secs() >= idle.into() => {
                    break (None, format!("was stopped, having printed nothing for {idle} s"));
                }
                None if child.started.elapsed().as_secs() >= total.into() => {
                    break (None, format!("was stopped after {total} s"));
                }
                None => {}
            }
        };
        let (passed, output) = (
            status.is_some_and(|it| it.success()),
            credentials::mask(&runs.config.secrets.scrub(child.tail())).0,
        );
        let tail =
            output[output.ceil_char_boundary(output.len().saturating_sub(TAIL_BYTES))..].trim_end();
        let tail = if passed || tail.is_empty() {
            String::new()
        } else {
            format!(" The end of its output:\n\n{tail}")
        };
        Ok(Some(
            CheckFinished {
                passed,
                timed_out: status.is_none(),
                text: format!("`{command}` {how}.{tail}"),
            }
            .into(),
        ))
    }

    /// It follows from the run and its step, so that the table is started once. Being a hash, it
    /// cannot be made to name a session that is somebody's own.
    fn id_for_table(&self, run: &TeamRun) -> Ulid {
        derived_id(run.since.unsigned_abs(), &format!("{} {}", self.id(), run.path.len()))
    }

    /// With the task and what has been said, and within what is left of the run's budget.
    fn table_for(&self, run: &TeamRun, copied: &CopiedTable, node: &Node) -> Result<Table> {
        let (session, saved) = (self.session(), self.runs.workspace.permit_copied(copied)?);
        let said = session.messages.iter().map(|said| {
            format!("{} said:\n{}", said.speaker, text::clip(said.text(), SUMMARY_CHARS))
        });
        let own = saved.text("context").filter(|it| !crate::table::has_blank(it)).map(Into::into);
        let context =
            Vec::from_iter(own.into_iter().chain([session.opening()]).chain(said)).join("\n\n");
        let focus = [
            saved.text("focus").unwrap_or(""),
            &node.prompt,
            "The change is for this task:",
            &text::clip(&session.topic, SUMMARY_CHARS),
        ]
        .join("\n");
        let left = session.overview.budget.map(|budget| {
            budget.0.saturating_sub(session.overview.spend.micro_usd.0).max(1) as f64 / 1e6
        });
        let budget =
            left.into_iter().chain(saved.get("budget").filter(|usd| *usd > 0.0)).reduce(f64::min);
        let is_personal = self.journal.at().scope == Scope::Personal;
        let names_none = saved.text("provider").or(saved.text("model")).is_none();
        let flags = [
            Some(if saved.kind() == Kind::Review {
                ("focus", focus)
            } else {
                ("context", context)
            }),
            budget.filter(|_| saved.kind() != Kind::Meeting).map(|usd| ("budget", usd.to_string())),
            is_personal.then(|| ("scope", "personal".into())),
            run.team.provider.clone().filter(|_| names_none).map(|it| ("provider", it)),
            run.team.model.clone().filter(|_| names_none).map(|it| ("model", it)),
        ];
        let mut given = Table::default();
        flags
            .into_iter()
            .flatten()
            .try_for_each(|(key, value)| given.set_verbatim(key, &[value]))
            .map_err(Error::Invalid)?;
        saved
            .for_step(&given, if node.prompt.is_empty() { &session.topic } else { &node.prompt })
            .map_err(Error::Invalid)
    }

    fn hold_table(&mut self, run: &TeamRun, node: &Node) -> Result<Option<Event>> {
        let Some(copied) = run.team.tables.get(&node.id) else { return Ok(None) };
        // Whoever logged the step before may have died before syncing it, and without that step
        // this table would be bought again.
        self.journal.log.sync()?;
        let (runs, table, ulid) =
            (self.runs.clone(), self.table_for(run, copied, node)?, self.id_for_table(run));
        let (mut caller, id) = (self.caller.clone(), SessionId::new(table.kind(), ulid));
        caller.cancelled = self.caller.cancelled.child_token();
        let view = match runs.start_once(&caller, &table, ulid)? {
            Planned::Empty { passed, text } => {
                return Ok(Some(
                    TableFinished { passed, text: text.into(), spend: Spend::default() }.into(),
                ));
            }
            Planned::Done(view) => *view,
            Planned::Due(child) => {
                let outcome = child.drive(|_, _| {
                    if self.is_unwanted() {
                        caller.cancelled.cancel()
                    }
                });
                self.caller.note_use(self.id());
                outcome?.view
            }
        };
        if !is_done(view.session(), &table) && self.is_unwanted() {
            return Ok(None);
        }
        let spend = if view.session().overview.id == id {
            view.session().overview.spend
        } else {
            Spend::default()
        };
        let (passed, text) = runs.outcome_of(&caller, &view, &table)?;
        Ok(Some(
            TableFinished {
                passed,
                text: format!("{text}\n\n({})", view.session().overview.id),
                spend,
            }
            .into(),
        ))
    }
}
