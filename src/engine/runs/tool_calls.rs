//! Runs the tools that a step has called, and records each result as it comes.

use tracing::debug;
use ulid::Ulid;

use super::model_calls::{ModelCalls, ToolOutcome};
use super::run::Run;
use crate::database::Question;
use crate::engine::Result;
use crate::model::ToolResult;
use crate::session::Step;
use crate::session::event::{Event, ToolAnswered};
use crate::setup::config::DATABASE_PREFIX;
use crate::toolbox::{self, Task};

const UNKNOWN: &str = "The run was interrupted during this call, so whether it took effect is \
                       unknown. It was not made again. Check before you repeat it.";

/// Who has recorded a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TakenBy {
    ThisRun,
    /// It may have sent its calls already. Or git has brought it, and nobody here chose them.
    Another,
}

impl Run {
    /// For the steps that an earlier run has left without their results.
    pub(super) fn launch_open_tools(&mut self, calls: &mut ModelCalls) -> Result<()> {
        if self.session().overview.open_run().is_none_or(|run| run.summary) {
            return Ok(());
        }
        let turns: Vec<Ulid> =
            self.session().steps.unfinished().map(|step| step.asked.id).collect();
        turns.into_iter().try_for_each(|turn| self.launch_tools(calls, turn, TakenBy::Another))
    }

    /// All at once. A call that is not to run is answered here.
    pub(super) fn launch_tools(
        &mut self,
        calls: &mut ModelCalls,
        turn: Ulid,
        by: TakenBy,
    ) -> Result<()> {
        let steps = &self.session().steps;
        let Some(step) = steps.unfinished_with(turn) else { return Ok(()) };
        let mut refused = Vec::new();
        for index in step.unanswered() {
            let spec = steps.tool_for(step, index).and_then(|spec| match &spec.foreign {
                Some(_) if by == TakenBy::Another => Err(UNKNOWN.into()),
                Some(tool) if self.runs.permit_server(&self.caller, &tool.server).is_err() => {
                    Err("This tool is no longer lent. Go on without it.".into())
                }
                _ => Ok(spec),
            });
            let spec = match spec {
                Ok(spec) => spec,
                Err(why) => {
                    refused.push((index, ToolResult::error(why)));
                    continue;
                }
            };
            if let Some(tool) = &spec.foreign
                && let Some(name) = tool.server.strip_prefix(DATABASE_PREFIX)
            {
                let seat =
                    format!("{} in {}", self.session().seat_name(step.asked.seat), self.id());
                let record = |question: Question| {
                    self.runs.connections.record_question(&self.caller, name, question, Some(seat))
                };
                if let Err(error) =
                    toolbox::databases::with_question(tool, &step.reply.calls[index], record)
                {
                    refused.push((
                        index,
                        ToolResult::error(format!(
                            "It was not run, since it could not be logged. {}",
                            error.without_text()
                        )),
                    ));
                    continue;
                }
            }
            debug!(tool = spec.name, "tool started");
            let task = Task {
                spec,
                call: step.reply.calls[index].clone(),
                seat: step.asked.seat,
                room: steps.room_in(step),
            };
            calls.launch_tool(turn, index, self.toolbox.clone().run(task));
        }
        self.record_results(turn, &refused)
    }

    pub(super) fn record_tool(
        &mut self,
        ToolOutcome { turn, call, result }: ToolOutcome,
    ) -> Result<()> {
        let tool = self.session().steps.unfinished_with(turn).and_then(|step| step.tool_of(call));
        // One of our own that was aborted is simply run when the turn goes on.
        let unknown = || tool?.foreign.as_ref().map(|_| ToolResult::error(UNKNOWN));
        let result = result.or_else(unknown).map(|result| (call, result));
        self.record_results(turn, result.as_slice())
    }

    fn record_results(&mut self, turn: Ulid, results: &[(usize, ToolResult)]) -> Result<()> {
        if results.is_empty() {
            return Ok(());
        }
        self.commit(None, |session, _| {
            let Some(step) = session.steps.unfinished_with(turn) else { return Ok(Vec::new()) };
            let open = results.iter().filter(|(call, _)| step.answers[*call].is_none());
            Ok(open
                .map(|(call, result)| {
                    answer(session.seat_name(step.asked.seat), step, *call, result)
                })
                .collect())
        })
    }
}

fn answer(seat: &str, step: &Step, call: usize, result: &ToolResult) -> Event {
    let label = toolbox::label(&step.reply.calls[call]);
    ToolAnswered { seat: seat.into(), turn: step.asked.id, call, label, result: result.clone() }
        .into()
}
