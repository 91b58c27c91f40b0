//! The few tools that do most of the work, under plain names.

use super::memories::mark_sent;
use super::{panels, review, sessions};
use crate::collection::Name;
use crate::engine::{NewMemory, Result};
use crate::mcp::args::{Param, Shape, listing_only};
use crate::mcp::call::Call;
use crate::mcp::params::{
    BACKGROUND, BASE_URL, BUDGET, CONTEXT, DETAIL, EFFORT, FILES, MAX_TOKENS, MODEL, ORIGIN,
    PROVIDER, SCOPE, SEAT_TOOLS, TEMPERATURE, TITLE,
};
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{inbox, runs};
use crate::report;
use crate::report::memory::MemoryCreated;
use crate::session::Kind;

const DEFAULT_ROUNDS: u32 = 2;

pub const TOOLS: &[Tool] = &[
    Tool { name: "review", ..review::TOOL },
    Tool {
        name: "ask",
        description: "Put one question to several models, which answer apart (default: the \
                      gemini, codex and claude CLIs, read-only). Costs one call each. Returns each \
                      one's {response, status}, and meta.panel_id for a follow-up. To have them \
                      talk to each other use discuss.",
        params: &listing_only::<{ panels::PARAMS.len() }>(
            panels::PARAMS,
            &[
                "prompt",
                "files",
                "agents",
                "panel_id",
                "synthesize",
                "critique",
                "background",
                "tools",
                "detail",
            ],
        ),
        effect: Effect::Spends,
        run: panels::ask_plainly,
    },
    Tool {
        name: "discuss",
        description: "Have personas discuss a topic in rounds, at one model call each per round. \
                      Built in: cfo, engineer, product-lead, skeptic; so are the project's \
                      .claude/agents. Returns {sessionId, messages}. Go on with session_continue.",
        params: &[
            Param::required("topic", Shape::Text, ""),
            Param::required("agents", Shape::List, "Two or more, each persona[@provider[:model]]"),
            Param::optional("rounds", Shape::Number, "Default 2"),
            super::collaborations::FORMAT,
            CONTEXT,
            FILES,
            SEAT_TOOLS,
            BUDGET,
            BACKGROUND,
            DETAIL,
            PROVIDER.unlisted(),
            MODEL.unlisted(),
            EFFORT.unlisted(),
            TEMPERATURE.unlisted(),
            MAX_TOKENS.unlisted(),
            BASE_URL.unlisted(),
            SCOPE.unlisted(),
            ORIGIN.unlisted(),
            TITLE.unlisted(),
        ],
        effect: Effect::Spends,
        run: discuss,
    },
    Tool {
        name: "hand_over",
        description: "Leave work or news in the inbox of another agent, a person or your own next \
                      session. Free. Lead with a one-line summary. Returns {memory_id, signal}.",
        params: &[
            Param::required("to", Shape::Text, "An agent's name, your own, an email, or owner"),
            Param::required("content", Shape::Text, ""),
        ],
        effect: Effect::Appends,
        run: hand_over,
    },
    Tool {
        name: "inbox",
        description: "Read what others have handed you. Free. Returns {signals, messages}. A \
                      signal stays until you ack it: news once read, work once done.",
        params: &[
            Param::optional("ack", Shape::List, "Signal ids to close first"),
            Param::optional("timeout_seconds", Shape::Number, "Wait this long if it is empty"),
            Param::optional("name", Shape::Text, "Name yourself first, such as qa"),
        ],
        effect: Effect::Sets,
        run: read_inbox,
    },
    sessions::GET,
    sessions::WAIT_FOR,
    sessions::CONTINUE,
    sessions::CAPABILITIES,
];

fn discuss(call: &Call) -> Result<String> {
    let mut start =
        call.start(Kind::Collab, call.args.list("agents")?, call.args.text("topic")?)?;
    start.rounds = call.args.count("rounds")?.filter(|it| *it > 0).unwrap_or(DEFAULT_ROUNDS);
    start.max_rounds = start.rounds;
    start.format = super::collaborations::chosen_format(call)?.unwrap_or(start.format);
    let outcome = call.drive_or_detach(call.engine.runs.start(&call.caller, start)?)?;
    Ok(runs::continued(call, &outcome))
}

fn hand_over(call: &Call) -> Result<String> {
    let new = NewMemory {
        content: call.args.text("content")?,
        signal: Some(call.args.needed("to")?),
        ..NewMemory::default()
    };
    let (id, sent) = call.engine.inboxes.add_memory(&call.caller, new)?;
    mark_sent(call, sent.as_ref());
    Ok(report::pretty(MemoryCreated::of(id, &Name::project(), sent.as_ref(), &call.caller.actor)))
}

fn read_inbox(call: &Call) -> Result<String> {
    let (inboxes, mut caller) = (&call.engine.inboxes, call.caller.clone());
    if let Some(name) = call.args.word("name")? {
        caller.actor = call.connection.join(&caller, &name)?;
    }
    let acked = call.args.list("ack")?;
    if !acked.is_empty() {
        inboxes.ack(&caller, &acked)?;
    }
    let inbox = match call.args.number("timeout_seconds")? {
        Some(_) => inboxes.await_inbox(&caller, call.patience()?)?,
        None => inboxes.inbox(&caller, None)?,
    };
    inbox::deliver(call, &caller, &inbox, |room| inbox::whole_signals(call, &caller, &inbox, room))
}
