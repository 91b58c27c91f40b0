//! Memories, and the collections that hold them.

use serde_json::{Value, json};

use crate::base::text;
use crate::base::words::{Snippet, parse_query};
use crate::collection::{IdKind, Name};
use crate::engine::{Found, NewMemory, Result, Sent};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::FROM;
use crate::mcp::tool::{Effect, Tool};
use crate::report;
use crate::report::Object;

pub const COLLECTION: Param = Param::optional("collection", Shape::Text, "Default project");
const TOPICS: Param = Param::optional("topics", Shape::List, "");
const SIGNAL: Param = Param::optional("signal", Shape::Text, "A recipient to signal with it");
pub const MEMORY_IDS: Param = Param::optional("memory_ids", Shape::List, "");
const PREVIEW_CHARS: usize = 200;
const MOST_PREVIEWS: usize = 20;
/// Leaves room for the rest of the row.
const CONTENT_CHARS: usize = 24_000;
const HISTORY_CHARS: usize = 4000;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "memory_add",
        description: "Save a note that outlasts this session and that other agents can read; lead with a one-line summary. Free. Returns {memory_id}. With `signal` it is a handoff in one call.",
        params: &[
            Param::required("content", Shape::Text, ""),
            TOPICS,
            Param::optional("type", Shape::Text, "Such as fact, decision, task"),
            COLLECTION,
            SIGNAL,
        ],
        effect: Effect::Appends,
        run: add,
    },
    Tool {
        name: "memory_edit",
        description: "Replace a memory's content or topics; earlier versions are kept. Free. Returns {memory_id, version}. For a new note use memory_add.",
        params: &[
            Param::required("memory_id", Shape::Text, ""),
            Param::optional("content", Shape::Text, ""),
            TOPICS,
            SIGNAL,
        ],
        effect: Effect::Sets,
        run: edit,
    },
    Tool {
        name: "memory_search",
        description: "Find memories. Free. Returns ranked previews for `query` (the newest with none), or the full text for `memory_ids`. For discussions use session_search.",
        params: &[
            Param::optional("query", Shape::Text, ""),
            MEMORY_IDS,
            Param::optional("collection", Shape::Text, ""),
            FROM,
        ],
        effect: Effect::Reads,
        run: search,
    },
    Tool {
        name: "collection",
        description: "Create or list collections of memories and signals, or change their members. Everyone is in `project`; only members read any other. Free. Returns {collections}.",
        params: &[
            Param::required(
                "action",
                Shape::OneOf(&["create", "list", "add_member", "remove_member"]),
                "",
            ),
            Param::optional("name", Shape::Text, ""),
            Param::optional("member", Shape::Text, ""),
        ],
        effect: Effect::Sets,
        run: collection,
    },
];

pub fn named_collection(call: &Call) -> Result<Option<Name>> {
    call.args.parsed("collection")
}

/// A signal to oneself is for the next session, so this one is not told of it.
pub fn describe_sent(call: &Call, sent: &Sent) -> Object {
    call.connection.mark_told([sent.signal.id]);
    report::inbox::sent(sent, &call.caller.actor)
}

fn add(call: &Call) -> Result<String> {
    let new = NewMemory {
        content: call.args.text("content")?,
        topics: call.args.list("topics")?,
        kind: call.args.word("type")?,
        collection: named_collection(call)?.unwrap_or_default(),
        signal: call.args.word("signal")?,
        expires_hours: None,
    };
    let collection = new.collection.clone();
    let (id, sent) = call.engine.inboxes.add_memory(&call.caller, new)?;
    let mut result =
        report::object(json!({"memory_id": IdKind::Memory.show(id), "collection": collection}));
    result.extend(sent.iter().flat_map(|sent| describe_sent(call, sent)));
    Ok(report::pretty(result))
}

fn edit(call: &Call) -> Result<String> {
    let args = &call.args;
    let content = args.optional_text("content")?;
    let topics = args.has("topics").then(|| args.list("topics")).transpose()?;
    let (id, signal) = (args.text("memory_id")?, args.word("signal")?);
    let (found, sent) = call.engine.inboxes.edit_memory(
        &call.caller,
        &id,
        content.as_deref(),
        topics.as_deref(),
        signal.as_deref(),
    )?;
    let mut result = report::inbox::memory(&found, &call.caller.actor);
    result.extend(sent.iter().flat_map(|sent| describe_sent(call, sent)));
    Ok(report::pretty(result))
}

fn search(call: &Call) -> Result<String> {
    let (ids, only, from) = (call.args.list("memory_ids")?, named_collection(call)?, call.from()?);
    let rows = if ids.is_empty() {
        let query = call.args.text("query")?;
        let (found, phrases) = (
            call.engine.inboxes.search_memories(&call.caller, &query, only.as_ref())?,
            parse_query(&query),
        );
        let (rows, _) =
            page::fit(found.iter().skip(from).take(MOST_PREVIEWS), page::RESULT_CHARS, |found| {
                let content = &found.memory.current.content;
                let snippet =
                    Snippet::find(content, &phrases).filter(|_| content.len() > PREVIEW_CHARS);
                let preview =
                    snippet.map_or_else(|| text::one_line(content, PREVIEW_CHARS), |it| it.text());
                let mut row = report::inbox::memory(found, &call.caller.actor);
                row.extend(report::object(
                    json!({"complete": preview == *content, "preview": preview}),
                ));
                page::row(row)
            });
        if from + rows.len() < found.len() {
            call.caller.notify(format!(
                "These are {} of {}. For more, call again with from {}.",
                rows.len(),
                found.len(),
                from + rows.len()
            ));
        }
        rows
    } else {
        let found = ids
            .iter()
            .map(|id| call.engine.inboxes.memory(&call.caller, id, only.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let (rows, rest) = page::fit(found.iter(), page::RESULT_CHARS, |found| {
            page::row(whole(call, found, from))
        });
        if rest.is_some() {
            call.caller
                .notify(format!("Only the first {} fit. Call again for the others.", rows.len()));
        }
        rows
    };
    Ok(report::pretty(json!({"memories": rows})))
}

/// Its text from the byte `from` on, and the latest of its earlier versions.
fn whole(call: &Call, found: &Found, from: usize) -> Object {
    let (memory, reader) = (&found.memory, &call.caller.actor);
    let from = memory.current.content.floor_char_boundary(from);
    let content = page::head(&memory.current.content[from..], CONTENT_CHARS);
    let next = Some(from + content.len()).filter(|next| *next < memory.current.content.len());
    if let Some(next) = next {
        call.caller.notify(format!(
            "For the rest of {}, call again with only its id and from {next}.",
            IdKind::Memory.show(memory.id)
        ));
    }
    let (mut history, _) = page::fit(memory.earlier.iter().rev(), HISTORY_CHARS, |version| {
        let content = page::head(&version.content, HISTORY_CHARS / 2);
        let shortened = (content.len() < version.content.len()).then_some(true);
        page::row(report::object(
            json!({"at": version.at, "by": version.by.as_seen_by(reader), "content": content, "shortened": shortened}),
        ))
    });
    history.reverse();
    let mut row = report::inbox::memory(found, reader);
    row.extend(report::object(json!({"content": content, "next": next, "history": (!history.is_empty()).then_some(history)})));
    row
}

fn collection(call: &Call) -> Result<String> {
    let (engine, caller, action) = (&call.engine, &call.caller, call.args.choice("action")?);
    let name: Option<Name> =
        if action == "list" { None } else { Some(call.args.needed("name")?.parse()?) };
    match &name {
        Some(name) if action == "create" => engine.inboxes.create_collection(caller, name)?,
        Some(name) => engine.inboxes.set_member(
            caller,
            name,
            &call.args.needed("member")?,
            action == "add_member",
        )?,
        None => {}
    }
    let all = engine
        .inboxes
        .collections(caller)?
        .into_iter()
        .filter(|(it, ..)| name.as_ref().is_none_or(|name| it == name));
    let rows = all.map(|(name, members, memories)| {
        let members: Value =
            members.iter().map(|member| member.as_seen_by(&caller.actor)).collect();
        report::object(json!({"name": name, "members": (!name.is_built_in()).then_some(members), "memories": memories}))
    });
    Ok(report::pretty(json!({"collections": page::first_rows(caller, rows.collect())})))
}
