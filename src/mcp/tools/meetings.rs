//! Meetings with one persona, over an API or on the claude CLI.

use crate::engine::{Result, RunOutcome};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::{
    BASE_URL, CONTEXT, CREATE_TICKETS, DETAIL, EFFORT, FILES, FROM, MAX_TOKENS, MODEL, NOTIFY,
    ORIGIN, PROVIDER, REQUEST_SUMMARY, SCOPE, SEAT_TOOLS, TEMPERATURE, TICKET, TITLE,
};
use crate::mcp::tool::{Effect, Tool};
use crate::report;
use crate::report::run::MeetingStarted;
use crate::report::session::MeetingRow;
use crate::session::Kind;
use crate::session::decide::Goal;

const AGENT: Param = Param::required("agent", Shape::Text, "Persona name or path");
const AGENDA: Param = Param::required("agenda", Shape::Text, "The opening question");
const MEETING_ID: Param = Param::required("meeting_id", Shape::Text, "");
const MESSAGE: Param = Param::required("message", Shape::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "start_meeting",
        description: "Start a one-to-one meeting with a persona. \
                      Costs one model call. Returns {meetingId, response}. For several personas \
                      use start_collaboration.",
        params: &[
            AGENT,
            AGENDA,
            CONTEXT,
            FILES,
            PROVIDER,
            MODEL,
            EFFORT,
            TEMPERATURE,
            MAX_TOKENS,
            BASE_URL,
            SCOPE,
            ORIGIN,
            TICKET,
            CREATE_TICKETS,
            SEAT_TOOLS,
            TITLE,
            DETAIL.unlisted(),
        ],
        effect: Effect::Spends,
        run: |call| start(call, Kind::Meeting),
    },
    Tool {
        name: "say",
        description: "Send a message in a meeting from start_meeting. Costs one model call; \
                      safe to retry if it fails. Returns the reply.",
        params: &[MEETING_ID, MESSAGE, FILES, DETAIL.unlisted()],
        effect: Effect::Spends,
        run: |call| say(call, Kind::Meeting),
    },
    Tool {
        name: "end_meeting",
        description: "End a meeting from start_meeting for good; session_get can still read it. \
                      Returns the summary if requested.",
        params: &[MEETING_ID, REQUEST_SUMMARY, NOTIFY, CREATE_TICKETS, DETAIL.unlisted()],
        effect: Effect::Ends,
        run: |call| end(call, Kind::Meeting),
    },
    Tool {
        name: "list_meetings",
        description: "List open meetings from start_meeting, newest first, with ids and models. \
                      Free.",
        params: &[FROM],
        effect: Effect::Reads,
        run: |call| list(call, Kind::Meeting),
    },
    Tool {
        name: "start_local_meeting",
        description: "Like start_meeting, but on the user's claude CLI and subscription, with \
                      no API key. The persona can read project files but not change them. \
                      Returns {meetingId, response}.",
        params: &[
            AGENT,
            AGENDA,
            CONTEXT,
            FILES,
            SCOPE,
            ORIGIN,
            TICKET,
            CREATE_TICKETS,
            SEAT_TOOLS,
            TITLE,
            DETAIL.unlisted(),
        ],
        effect: Effect::Spends,
        run: |call| start(call, Kind::Local),
    },
    Tool {
        name: "say_local",
        description: "Send a message in a meeting from start_local_meeting. Costs one claude \
                      CLI call. Returns the reply.",
        params: &[MEETING_ID, MESSAGE, FILES, DETAIL.unlisted()],
        effect: Effect::Spends,
        run: |call| say(call, Kind::Local),
    },
    Tool {
        name: "end_local_meeting",
        description: "End a meeting from start_local_meeting for good; session_get can still \
                      read it. Returns the summary if requested.",
        params: &[MEETING_ID, REQUEST_SUMMARY, NOTIFY, CREATE_TICKETS, DETAIL.unlisted()],
        effect: Effect::Ends,
        run: |call| end(call, Kind::Local),
    },
    Tool {
        name: "list_local_meetings",
        description: "List open meetings from start_local_meeting, newest first, with ids. Free.",
        params: &[FROM],
        effect: Effect::Reads,
        run: |call| list(call, Kind::Local),
    },
];

fn start(call: &Call, kind: Kind) -> Result<String> {
    let start = call.start(kind, vec![call.args.text("agent")?], call.args.text("agenda")?)?;
    let outcome = call.drive(call.engine.runs.start(&call.caller, start)?)?;
    let meeting_id = outcome.view.session().overview.id;
    reply(call, &outcome, |response| report::pretty(MeetingStarted { meeting_id, response }))
}

fn say(call: &Call, kind: Kind) -> Result<String> {
    let goal = Goal::Answer(call.args.text("message")?);
    let resume = call.resume(goal)?;
    let run = call
        .on("meeting_id", &[kind], |engine, caller, id| engine.runs.resume(caller, id, resume))?;
    reply(call, &call.drive(run)?, str::to_owned)
}

fn end(call: &Call, kind: Kind) -> Result<String> {
    let (view, summary) = call.end("meeting_id", &[kind])?;
    if let Some(summary) = summary {
        return Ok(call.in_detail(&view, || {
            page::one_message(&call.caller, view.session(), summary, str::to_owned)
        }));
    }
    let session = view.session();
    Ok(call.in_detail(&view, || {
        format!("{} {} with {} ended.", kind.noun(), session.overview.id, session.seat_name(0))
    }))
}

fn reply(call: &Call, outcome: &RunOutcome, wrap: impl Fn(&str) -> String) -> Result<String> {
    let (view, answer) = (&outcome.view, outcome.answer()?.0);
    Ok(call.in_detail(view, || page::one_message(&call.caller, view.session(), answer, wrap)))
}

fn list(call: &Call, kind: Kind) -> Result<String> {
    let mut meetings = call.engine.sessions.list(&call.caller, &[kind])?;
    meetings.retain(|(overview, _)| !overview.ended);
    if meetings.is_empty() {
        return Ok(format!("No active {}s.", kind.noun().to_lowercase()));
    }
    let rows = meetings.iter().map(|(overview, condition)| MeetingRow::of(overview, condition));
    Ok(page::list(&call.caller, rows, call.from()?))
}
