//! Meetings that a moderator leads, and that live agents can sit in.

use super::collaborations::ROUNDS;
use super::sessions::{ID, SESSION_ID};
use crate::engine::{ModeratorOptions, Result, RunOutcome};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::params::{
    BACKGROUND, BASE_URL, BUDGET, CONTEXT, CREATE_TICKETS, DETAIL, EFFORT, FILES, MAX_TOKENS,
    MODEL, ORIGIN, PROVIDER, SCOPE, SEAT_TOOLS, TEMPERATURE, TICKET, TITLE,
};
use crate::mcp::runs;
use crate::mcp::tool::{Effect, Tool};
use crate::report::run::ModeratedTurns;
use crate::session::Kind;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "start_moderated_meeting",
        description: "Hold a meeting in which each speaker picks who answers, until the \
                      moderator closes it with a summary. Costs one model call per persona turn. \
                      Returns {meetingId, status, messages, summary}; if `waiting`, waitingFor \
                      must call speak. For fixed rounds use start_collaboration.",
        params: &[
            Param::required("topic", Shape::Text, ""),
            Param::required(
                "participants",
                Shape::List,
                "Seats; name@live is a real agent, owner@live the user",
            ),
            Param::optional("moderator", Shape::Text, "A seat, such as moderator; default you"),
            CONTEXT,
            FILES,
            Param::optional("max_turns", Shape::Number, "Default 30"),
            PROVIDER,
            MODEL,
            EFFORT,
            TEMPERATURE,
            MAX_TOKENS,
            BASE_URL,
            SCOPE,
            BUDGET,
            ORIGIN,
            TICKET,
            CREATE_TICKETS,
            BACKGROUND,
            SEAT_TOOLS,
            TITLE,
            DETAIL,
            ROUNDS,
        ],
        effect: Effect::Spends,
        run: start,
    },
    Tool {
        name: "speak",
        description: "Take your live seat's turn in a moderated meeting, then run the personas' \
                      turns, at one model call each. Returns {status, messages} said until a \
                      live seat has the floor. A moderator's message with next=end is the \
                      summary. Without the floor, nudge instead.",
        params: &[
            SESSION_ID,
            Param::required("message", Shape::Text, ""),
            Param::optional("next", Shape::Text, "Seat names, all, leave or end"),
            DETAIL,
        ],
        effect: Effect::Spends,
        run: speak,
    },
];

fn start(call: &Call) -> Result<String> {
    let start =
        call.start(Kind::Forum, call.args.list("participants")?, call.args.text("topic")?)?;
    // In a round the moderator and each participant may speak once.
    let turns_of = |rounds: u32| rounds.saturating_mul(start.seats.len() as u32 + 1);
    let moderator_options = ModeratorOptions {
        moderator: call.args.word("moderator")?,
        max_turns: call.args.count("max_turns")?.or(call.args.count(ROUNDS.name)?.map(turns_of)),
        unattended: false,
    };
    Ok(result(
        call,
        &call.drive_or_detach(call.engine.runs.start_moderated(
            &call.caller,
            start,
            moderator_options,
        )?)?,
        None,
    ))
}

fn speak(call: &Call) -> Result<String> {
    let (message, next) = (call.args.text("message")?, call.args.words("next")?);
    let spoken = call.on(ID, &[Kind::Forum], |engine, caller, id| {
        engine.runs.speak(caller, id, &message, next.as_deref())
    })?;
    let driven = call
        .engine
        .runs
        .carry_on(&call.caller, spoken.id)
        .and_then(|run| run.map(|run| call.drive(run)).transpose());
    let driven = driven.inspect_err(|_| {
        call.caller
            .notify("Your message is on record. Do not send it again: go on with session_continue.")
    })?;
    let (view, halt) = match driven {
        Some(RunOutcome { view, halt, .. }) => (view, halt),
        None => (call.engine.sessions.read(&call.caller, spoken.id.into())?, None),
    };
    Ok(result(
        call,
        &RunOutcome { view, halt, first_message: spoken.first_unheard },
        Some(spoken.own),
    ))
}

fn result(call: &Call, outcome: &RunOutcome, own: Option<usize>) -> String {
    let overview = &outcome.view.session().overview;
    runs::result(call, outcome, own, |messages, summary| ModeratedTurns {
        meeting_id: overview.id,
        status: overview.status(),
        messages,
        summary,
    })
}
