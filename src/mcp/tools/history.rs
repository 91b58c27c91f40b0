//! The tools that look back: search, fork and compare.

use super::sessions::{ID, SESSION_ID};
use crate::engine::{Fork, Query, Result};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::{FROM, SEATS, TITLE};
use crate::mcp::tool::{Effect, Tool};
use crate::report;
use crate::report::compare::{Diff, Parting, TurnPair};
use crate::report::session::{SearchHit, SessionDetails};
use crate::session::fork::Cut;

/// A row holds both texts and their changes, and must fit a page.
const COMPARED_CHARS: usize = 4000;
/// More than fit a page.
const MOST_HITS: usize = 100;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "session_search",
        description: "Search what was said in all sessions, ended ones too; with no query, list \
                      them newest first. Free. Returns ranked [{sessionId, topic, agents, \
                      summary, snippet}]; read one with session_get.",
        params: &[
            Param::optional("query", Shape::Text, "Words that must all occur").verbatim(),
            Param::optional("agent", Shape::Text, "One who took part"),
            Param::optional("kind", Shape::Text, "An id's prefix, such as collab"),
            Param::optional("status", Shape::Text, "A status, active or interrupted"),
            Param::optional("since", Shape::Text, "A date, or a span such as 7d"),
            Param::optional("limit", Shape::Number, "Default 20"),
            FROM,
        ],
        effect: Effect::Reads,
        run: search,
    },
    Tool {
        name: "session_fork",
        description: "Copy a session up to some point, to go on with another assumption or \
                      model. Free; the original is untouched and may have ended. Returns \
                      {sessionId}: continue it with the usual tools.",
        params: &[
            SESSION_ID,
            Param::optional("at", Shape::Number, "Last event to keep; default all"),
            Param::optional("round", Shape::Number, "Or rounds to keep; 0 starts over"),
            SEATS,
            Param::optional("nudge", Shape::Text, "A message for all seats"),
            TITLE,
        ],
        effect: Effect::Appends,
        run: fork,
    },
    Tool {
        name: "session_diff",
        description: "Compare two sessions, such as a fork and its parent. Free. Returns where \
                      they part, then their turns in pairs with [-word-]{+changes+}.",
        params: &[
            Param::required("a", Shape::Text, "Session id"),
            Param::required("b", Shape::Text, "Session id"),
            FROM,
        ],
        effect: Effect::Reads,
        run: diff,
    },
];

fn search(call: &Call) -> Result<String> {
    let query = Query {
        text: call.args.text("query")?,
        agent: call.args.word("agent")?,
        kind: call.args.parsed("kind")?,
        status: call.args.word("status")?,
        since: call.args.word("since")?,
        skip: call.from()?,
        limit: call.args.count("limit")?.map(|limit| (limit as usize).min(MOST_HITS)),
        ..Query::default()
    };
    let (hits, total) = call.engine.sessions.search(&call.caller, &query)?;
    Ok(page::rows(&call.caller, hits.iter().map(SearchHit::of), query.skip, total))
}

fn fork(call: &Call) -> Result<String> {
    let fork = Fork {
        cut: Cut::new(call.args.count("at")?.map(Into::into), call.args.count("round")?)?,
        moves: call.args.list("seats")?,
        base_url: None,
        nudge: call.args.word("nudge")?,
        title: call.args.word(TITLE.name)?,
    };
    let view = call.on(ID, &[], |engine, caller, id| engine.sessions.fork(caller, id, fork))?;
    Ok(report::pretty(SessionDetails::of(&view)))
}

fn diff(call: &Call) -> Result<String> {
    let (a, b) = (call.read("a", &[])?, call.read("b", &[])?);
    let comparison = a.compare(&b);
    let rows = comparison
        .rows
        .iter()
        .map(|row| TurnPair::of(row, |text| page::head(text, COMPARED_CHARS)));
    Ok(page::under(&call.caller, rows, call.from()?, "For more turns, call again", |turns| Diff {
        parting: Parting::of([&a, &b], &comparison),
        turns,
    }))
}
