//! The tools that work on every kind of session.

use super::CORE;
use crate::engine::{Result, Resume, View};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::params::{BACKGROUND, BUDGET, DETAIL, FILES, FROM, SEAT_TOOLS, SEATS, WAIT};
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{page, runs};
use crate::report;
use crate::report::run::Stopped;
use crate::report::session::SessionRow;
use crate::report::usage::UsageOverview;
use crate::report::workspace::DocumentRow;
use crate::session::Status;
use crate::session::decide::Goal;

pub const ID: &str = "session_id";
pub const SESSION_ID: Param = Param::required(ID, Shape::Text, "");

/// Four groups of this many fit one result.
const MOST_USAGE_ROWS: usize = 25;

pub const GET: Tool = Tool {
    name: "session_get",
    description: "Read any session, ended ones too. Free. Returns {status, busy, messages}, \
                  and `next` to pass as `from` if there is more. To wait for a run use \
                  session_wait.",
    params: &[SESSION_ID, FROM, DETAIL],
    effect: Effect::Reads,
    run: |call| read(call, &call.read(ID, &[])?),
};

pub const WAIT_FOR: Tool = Tool {
    name: "session_wait",
    description: "Wait until a session is idle, then return what session_get does. Free. If \
                  `busy` is still true, call again.",
    params: &[SESSION_ID, WAIT, FROM, DETAIL],
    effect: Effect::Reads,
    run: wait,
};

pub const CONTINUE: Tool = Tool {
    name: "session_continue",
    description: "Go on with any kind of session after a pause, stop, failure, fork or \
                  restart: what it still owes, else one round. Costs one model call per turn \
                  and repeats no finished one. Returns {status, messages, summary}.",
    params: &[
        SESSION_ID,
        Param::optional("message", Shape::Text, "Said to a discussion's seats first")
            .listed_with(CORE),
        Param::optional("rounds", Shape::Number, "Also past its cap").listed_with(CORE),
        SEATS,
        BUDGET,
        BACKGROUND,
        FILES,
        SEAT_TOOLS,
        DETAIL,
    ],
    effect: Effect::Spends,
    run: resume,
};

pub const CAPABILITIES: Tool = Tool {
    name: "capabilities_get",
    description: "Return versions, the tools by family, and what is off or failed to load \
                  and why. With a `topic`, search the manual instead. Free.",
    params: &[Param::optional("topic", Shape::Text, "").verbatim()],
    effect: Effect::Reads,
    run: |call| {
        Ok(report::pretty(crate::mcp::capabilities::describe(
            &call.engine,
            &call.caller,
            &call.connection.toolsets,
            &call.args.text("topic")?,
        )?))
    },
};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "list_personas",
        description: "List the personas that can be seated, with name, description and source \
                      file. Free.",
        params: &[FROM],
        effect: Effect::Reads,
        run: list_personas,
    },
    GET,
    WAIT_FOR,
    CONTINUE,
    CAPABILITIES,
    Tool {
        name: "usage_overview",
        description: "Return tokens, cache hit rate and cost: {total, byProvider, byModel, \
                      byPersona, byDay}. Free. For one session's cost use session_get.",
        params: &[Param::optional("since", Shape::Text, "A date, or a span such as 7d")],
        effect: Effect::Reads,
        run: |call| {
            Ok(report::pretty(UsageOverview::of(
                &call.engine.spending.bills(&call.caller, call.args.word("since")?.as_deref())?,
                MOST_USAGE_ROWS,
            )))
        },
    },
    Tool {
        name: "session_stop",
        description: "Abort a session's turn in flight, in any process; that turn is lost, \
                      finished ones are kept and it can be continued. Returns {stopped, status}. \
                      To let the turn finish, pause instead.",
        params: &[SESSION_ID],
        effect: Effect::Discards,
        run: stop,
    },
    Tool {
        name: "session_set_title",
        description: "Give any session a title, which works wherever its id does; an empty one removes it. Free.",
        params: &[SESSION_ID, Param::required("title", Shape::Text, "")],
        effect: Effect::Sets,
        run: set_title,
    },
];

fn list_personas(call: &Call) -> Result<String> {
    let listing = call.engine.workspace.list_personas(&call.caller);
    listing.problems.iter().for_each(|problem| call.caller.notify(problem.to_string()));
    let rows = listing.personas.iter().map(|(name, persona)| DocumentRow::of(name, persona));
    Ok(page::list(&call.caller, rows, call.from()?))
}

fn read(call: &Call, view: &View) -> Result<String> {
    let from = call.from()?;
    Ok(call.in_detail(view, || page::session(&call.caller, view, from)))
}

fn wait(call: &Call) -> Result<String> {
    let timeout = call.patience()?;
    read(call, &call.on(ID, &[], |engine, caller, id| engine.sessions.wait(caller, id, timeout))?)
}

fn resume(call: &Call) -> Result<String> {
    let (message, rounds) = (call.args.word("message")?, call.args.count("rounds")?);
    let rounds = rounds.filter(|it| *it > 0).or(message.as_ref().map(|_| 1));
    let resume = call.resume(rounds.map_or(Goal::Owed, Goal::Rounds))?;
    let resume = Resume { raises_cap: true, ..resume };
    if let Some(message) = &message {
        call.on(ID, &[], |engine, caller, id| engine.sessions.nudge(caller, id, message, &[]))?;
    }
    go_on(call, resume).inspect_err(|_| {
        if message.is_some() {
            call.caller.notify("Your message is on record. Leave it out when you call again.");
        }
    })
}

fn go_on(call: &Call, resume: Resume) -> Result<String> {
    let run = call.on(ID, &[], |engine, caller, id| engine.runs.resume(caller, id, resume))?;
    if run.session().overview.status() == Status::Completed {
        call.caller.notify(
            "It has nothing left to do, so no seat was asked. Pass `rounds` to take a discussion \
             further, or ask a panel a new question with its `panel_id`.",
        );
    }
    Ok(runs::continued(call, &call.drive_or_detach(run)?))
}

fn set_title(call: &Call) -> Result<String> {
    let title = call.args.text("title")?;
    let view =
        call.on(ID, &[], |engine, caller, id| engine.sessions.set_title(caller, id, &title))?;
    Ok(report::pretty(SessionRow::of(&view.session().overview, &view.condition)))
}

fn stop(call: &Call) -> Result<String> {
    let stopped = call.on(ID, &[], |engine, caller, id| engine.sessions.stop(caller, id))?;
    Ok(report::pretty(Stopped::of(&stopped)))
}
