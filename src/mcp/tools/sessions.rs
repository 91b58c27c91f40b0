//! The tools that work on every kind of session.

use serde_json::json;

use crate::engine::{Engine, Result, View};
use crate::mcp::args::{Param, Shape};
use crate::mcp::page;
use crate::mcp::tool::{Call, Effect, FROM, Tool, WAIT};
use crate::report;

pub const ID: &str = "session_id";
pub const SESSION_ID: Param = Param::required(ID, Shape::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "list_personas",
        description: "List the personas that can be seated, with name, description and source file. Free.",
        params: &[FROM],
        effect: Effect::Reads,
        run: list_personas,
    },
    Tool {
        name: "session_get",
        description: "Read any session, ended ones too. Free. Returns {status, busy, messages}, and `next` to pass as `from` if there is more. To wait for a run use session_wait.",
        params: &[SESSION_ID, FROM],
        effect: Effect::Reads,
        run: |call| read(call, &call.on(ID, &[], Engine::read)?),
    },
    Tool {
        name: "session_wait",
        description: "Wait until a session is idle, then return what session_get does. Free. If `busy` is still true, call again.",
        params: &[SESSION_ID, WAIT, FROM],
        effect: Effect::Reads,
        run: wait,
    },
    Tool {
        name: "session_stop",
        description: "Abort a session's turn in flight, in any process; that turn is lost, finished ones are kept and it can be continued. Returns {stopped, status}. To let the turn finish, pause instead.",
        params: &[SESSION_ID],
        effect: Effect::Aborts,
        run: stop,
    },
];

fn list_personas(call: &Call) -> Result<String> {
    let listing = call.engine.personas.list();
    listing.problems.iter().for_each(|problem| call.caller.notify(problem.to_string()));
    let rows = listing.personas.iter().map(|(name, persona)| report::persona(name, persona));
    Ok(page::list(&call.caller, rows, call.from()?))
}

fn read(call: &Call, view: &View) -> Result<String> {
    let pieces = page::pieces(view.session()).skip(call.from()?);
    Ok(page::with_messages(&call.caller, view.session(), report::session(view), "messages", pieces))
}

fn wait(call: &Call) -> Result<String> {
    let timeout = call.patience()?;
    read(call, &call.on(ID, &[], |engine, caller, id| engine.wait(caller, id, timeout))?)
}

fn stop(call: &Call) -> Result<String> {
    let (view, stopped) = call.on(ID, &[], Engine::stop)?;
    let overview = &view.session().overview;
    Ok(report::pretty(json!({
        "sessionId": overview.id,
        "stopped": stopped,
        "status": overview.status(),
        "busy": view.standing.busy,
    })))
}
