//! Discussions among several personas.

use crate::engine::{DEFAULT_MAX_ROUNDS, Result};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page::Piece;
use crate::mcp::params::{
    BACKGROUND, BASE_URL, BUDGET, CONTEXT, CREATE_TICKETS, DETAIL, EFFORT, FILES, FROM, MAX_TOKENS,
    MODEL, NOTIFY, ORIGIN, PROVIDER, REQUEST_SUMMARY, SCOPE, SEAT_TOOLS, SEATS, TEMPERATURE,
    TICKET, TITLE,
};
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{page, runs};
use crate::projection::markdown;
use crate::report::run::{CollaborationContinued, CollaborationStarted};
use crate::report::session::CollaborationRow;
use crate::session::decide::Goal;
use crate::session::format::Discussion;
use crate::session::{Format, Kind, ORCHESTRATOR, Session, Status};

const ID: &str = "collaboration_id";
const COLLABORATION_ID: Param = Param::required(ID, Shape::Text, "");
/// What agents guess for the rounds to run at the start.
pub const ROUNDS: Param = Param::optional("rounds", Shape::Number, "").unlisted();
pub const FORMAT: Param = Param::optional(
    "format",
    Shape::OneOf(&Discussion::NAMES),
    "debate: blind first round, anonymous rebuttals, early stop",
);
const KINDS: &[Kind] = &[Kind::Collab];
/// A nudge may be megabytes long, and its sender has it already.
const ECHO_CHARS: usize = 16_000;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "start_collaboration",
        description: "Start a discussion among 2 to 32 personas. \
                      In a round each speaks once, at one model call each. Returns \
                      {collaborationId, messages, status}. For one persona use start_meeting.",
        params: &[
            Param::required("agents", Shape::List, "Each persona[@provider[:model]]"),
            Param::required("topic", Shape::Text, ""),
            CONTEXT,
            FILES,
            Param::optional("max_rounds", Shape::Number, "Cap; default 5, at most 1000"),
            Param::optional(
                "auto_run_rounds",
                Shape::Number,
                "Rounds to run now; without it only the first agent speaks",
            ),
            FORMAT,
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
        name: "continue_collaboration",
        description: "Run more rounds of a collaboration, also after a pause, failure or \
                      restart. Costs one model call per turn and never repeats a finished one. \
                      Returns {newMessages, status, currentRound, maxRounds}.",
        params: &[
            COLLABORATION_ID,
            Param::optional(
                "rounds",
                Shape::Number,
                "Default 1; an open round counts as the first",
            ),
            Param::optional("max_rounds", Shape::Number, "Raises the cap"),
            SEATS,
            BASE_URL,
            BUDGET,
            BACKGROUND,
            FILES,
            DETAIL,
        ],
        effect: Effect::Spends,
        run: resume,
    },
    Tool {
        name: "nudge_collaboration",
        description: "Add an ORCHESTRATOR message to any multi-seat session, which all seats \
                      see from their next turn. Free: it runs no turn and does not resume; use \
                      continue_collaboration for that. Returns a confirmation.",
        params: &[COLLABORATION_ID, Param::required("message", Shape::Text, ""), FILES],
        effect: Effect::Appends,
        run: nudge,
    },
    Tool {
        name: "pause_collaboration",
        description: "Pause any multi-seat session after the turn in flight (session_stop \
                      aborts that turn). Free. Returns the round. continue_collaboration resumes \
                      it.",
        params: &[COLLABORATION_ID],
        effect: Effect::Sets,
        run: pause,
    },
    Tool {
        name: "end_collaboration",
        description: "End any multi-seat session for good; its transcript stays readable. \
                      Returns the transcript, and the summary if requested. To go on later use \
                      pause_collaboration.",
        params: &[COLLABORATION_ID, REQUEST_SUMMARY, NOTIFY, CREATE_TICKETS, DETAIL],
        effect: Effect::Ends,
        run: end,
    },
    Tool {
        name: "get_collaboration_transcript",
        description: "Return a collaboration's messages as Markdown, even after it ended. Free. \
                      For JSON with its status use session_get.",
        params: &[COLLABORATION_ID, FROM],
        effect: Effect::Reads,
        run: transcript,
    },
    Tool {
        name: "list_collaborations",
        description: "List open collaborations, newest first, with ids, rounds and status. \
                      Free. One marked interrupted lost its process: continue it.",
        params: &[FROM],
        effect: Effect::Reads,
        run: list,
    },
];

fn start(call: &Call) -> Result<String> {
    let mut start =
        call.start(Kind::Collab, call.args.list("agents")?, call.args.text("topic")?)?;
    if let Some(rounds) = call.args.count(ROUNDS.name)?.filter(|_| start.rounds == 0) {
        start.rounds = rounds;
        if start.max_rounds == 0 {
            start.max_rounds = rounds.max(DEFAULT_MAX_ROUNDS);
        }
    }
    start.format = chosen_format(call)?.unwrap_or(start.format);
    let outcome = call.drive_or_detach(call.engine.runs.start(&call.caller, start)?)?;
    let overview = &outcome.view.session().overview;
    Ok(runs::result(call, &outcome, None, |messages, summary| CollaborationStarted {
        collaboration_id: overview.id,
        messages,
        status: overview.status(),
        summary,
    }))
}

pub fn chosen_format(call: &Call) -> Result<Option<Format>> {
    let name = call.args.word(FORMAT.name)?.map(|_| call.args.choice(FORMAT.name)).transpose()?;
    Ok(Discussion::ALL.iter().find(|it| Some(it.name) == name).map(|it| it.format))
}

fn resume(call: &Call) -> Result<String> {
    let resume = call.resume(Goal::Rounds(call.args.count("rounds")?.unwrap_or(1)))?;
    let run = call.on(ID, KINDS, |engine, caller, id| engine.runs.resume(caller, id, resume))?;
    let id = run.id();
    if run.session().overview.status() == Status::Completed {
        call.caller.notify("All its rounds are done. To go on, pass a higher max_rounds.");
    }
    let outcome = call.drive_or_detach(run)?;
    let overview = &outcome.view.session().overview;
    let needs_id = call.args.flag("background")? || overview.id != id;
    Ok(runs::result(call, &outcome, None, |new_messages, summary| CollaborationContinued {
        collaboration_id: needs_id.then_some(overview.id),
        new_messages,
        status: overview.status(),
        current_round: overview.finished_rounds(),
        max_rounds: overview.max_rounds,
        summary,
    }))
}

fn nudge(call: &Call) -> Result<String> {
    let (message, files) = (call.args.text("message")?, call.args.paths(FILES.name)?);
    let view = call.on(ID, &Kind::GROUPS, |engine, caller, id| {
        engine.sessions.nudge(caller, id, &message, &files)
    })?;
    let echo = crate::base::text::clip(&call.engine.config.secrets.scrub(message), ECHO_CHARS)
        .into_owned();
    Ok(format!("Injected orchestrator message into {}:\n\n{echo}", view.session().overview.id))
}

fn pause(call: &Call) -> Result<String> {
    let view =
        call.on(ID, &Kind::GROUPS, |engine, caller, id| engine.sessions.pause(caller, id))?;
    let overview = &view.session().overview;
    let Some(cap) = overview.max_rounds else {
        return Ok(format!(
            "{} {} is {}.",
            overview.id.kind.noun(),
            overview.id,
            overview.status().name()
        ));
    };
    if overview.status() == Status::Completed {
        call.caller.notify("It had no round left to pause, and stays completed.");
    }
    Ok(format!(
        "Collaboration {} paused at round {}/{cap}",
        overview.id,
        overview.finished_rounds()
    ))
}

fn end(call: &Call) -> Result<String> {
    let (view, summary) = call.end(ID, &Kind::GROUPS)?;
    Ok(call.in_detail(&view, || whole_transcript(call, view.session(), summary)))
}

fn whole_transcript(call: &Call, session: &Session, summary: Option<usize>) -> String {
    // The summary has just been paid for, so it is the transcript that gives way.
    let summary = summary.map_or_else(String::new, |index| {
        page::one_message(&call.caller, session, index, |text| format!("\n\n## Summary\n\n{text}"))
    });
    let budget = page::RESULT_CHARS.saturating_sub(page::size(&summary) + 40);
    let turns = page::pieces(session).filter(|piece| !piece.message.is_summary());
    let (mut text, mut next) = as_markdown(session, turns, budget);
    if page::size(&text) > budget {
        (text, next) = ("(Too long to show here.)".into(), Some(0));
    }
    if let Some(from) = next {
        page::point_to_rest(&call.caller, session, from);
    }
    format!("## Collaboration Transcript\n\n{text}{summary}")
}

fn transcript(call: &Call) -> Result<String> {
    let view = call.read(ID, &Kind::GROUPS)?;
    let (text, next) = as_markdown(
        view.session(),
        page::pieces(view.session()).skip(call.from()?),
        page::RESULT_CHARS,
    );
    if let Some(next) = next {
        call.caller.notify(format!(
            "This transcript was shortened to fit. For the rest, call again with from {next}."
        ));
    }
    Ok(text)
}

/// With the number of the first piece that did not fit.
fn as_markdown<'a>(
    session: &Session,
    pieces: impl Iterator<Item = Piece<'a>>,
    budget: usize,
) -> (String, Option<usize>) {
    let mut speakers = session.overview.seat_names();
    speakers.extend([ORCHESTRATOR, crate::session::RECORD]);
    let (blocks, next) = page::fit(pieces, budget, |piece| {
        let heading = if piece.message.is_summary() { "## Summary\n\n" } else { "" };
        let block = format!(
            "{heading}{}",
            markdown::labelled(&piece.message.speaker, piece.text, &speakers)
        );
        let cost = page::size(&block) + 2;
        (block, cost)
    });
    let text = match (blocks.is_empty(), session.messages.is_empty()) {
        (true, true) => "No messages yet.".into(),
        (true, false) => "No messages from there on.".into(),
        (false, _) => blocks.join("\n\n"),
    };
    (text, next.map(|piece| piece.number))
}

fn list(call: &Call) -> Result<String> {
    let mut collaborations = call.engine.sessions.list(&call.caller, KINDS)?;
    collaborations.retain(|(overview, _)| !overview.ended);
    if collaborations.is_empty() {
        return Ok("No active collaborations.".into());
    }
    let rows = collaborations
        .iter()
        .map(|(overview, condition)| CollaborationRow::of(overview, condition));
    Ok(page::list(&call.caller, rows, call.from()?))
}
