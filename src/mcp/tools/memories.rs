//! Memories, and the collections that hold them.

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
use crate::report::List;
use crate::report::memory::{
    CollectionRow, EarlierVersion, MemoryChanged, MemoryCreated, MemoryPreview, MemoryRow,
    MemoryText,
};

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
        description: "Save a note that outlasts this session and that other agents can read; \
                      lead with a one-line summary. Free. Returns {memory_id}. With `signal` it \
                      is a handoff in one call.",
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
        description: "Replace a memory's content or topics; earlier versions are kept. Free. \
                      Returns {memory_id, version}. For a new note use memory_add.",
        params: &[
            Param::required("memory_id", Shape::Text, ""),
            Param::optional("content", Shape::Text, "").verbatim(),
            TOPICS,
            SIGNAL,
        ],
        effect: Effect::Sets,
        run: edit,
    },
    Tool {
        name: "memory_search",
        description: "Find memories. Free. Returns ranked previews for `query` (the newest with \
                      none), or the full text for `memory_ids`. For discussions use \
                      session_search.",
        params: &[
            Param::optional("query", Shape::Text, "").verbatim(),
            MEMORY_IDS,
            Param::optional("collection", Shape::Text, ""),
            FROM,
        ],
        effect: Effect::Reads,
        run: search,
    },
    Tool {
        name: "collection",
        description: "Create or list collections of memories and signals, or change their \
                      members. Everyone is in `project`; only members read any other. Free. \
                      Returns {collections}.",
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
pub fn mark_sent(call: &Call, sent: Option<&Sent>) {
    call.mark_told(sent.map(|sent| sent.signal.id));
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
    mark_sent(call, sent.as_ref());
    Ok(report::pretty(MemoryCreated::of(id, &collection, sent.as_ref(), &call.caller.actor)))
}

fn edit(call: &Call) -> Result<String> {
    let args = &call.args;
    let content = args.optional_text("content")?;
    let topics = if args.has("topics") { Some(args.list("topics")?) } else { None };
    let (id, signal) = (args.text("memory_id")?, args.word("signal")?);
    let (found, sent) = call.engine.inboxes.edit_memory(
        &call.caller,
        &id,
        content.as_deref(),
        topics.as_deref(),
        signal.as_deref(),
    )?;
    mark_sent(call, sent.as_ref());
    Ok(report::pretty(MemoryChanged::of(&found, sent.as_ref(), &call.caller.actor)))
}

fn search(call: &Call) -> Result<String> {
    let (ids, only, from) = (call.args.list("memory_ids")?, named_collection(call)?, call.from()?);
    if ids.is_empty() {
        return previews(call, only.as_ref(), from);
    }
    let found = ids
        .iter()
        .map(|id| call.engine.inboxes.memory(&call.caller, id, only.as_ref()))
        .collect::<Result<Vec<_>>>()?;
    let rows =
        page::fit_rows(found.iter().map(|found| whole(call, found, from)), page::RESULT_CHARS);
    if rows.len() < found.len() {
        call.caller
            .notify(format!("Only the first {} fit. Call again for the others.", rows.len()));
    }
    Ok(report::pretty(List::Memories(rows)))
}

fn previews(call: &Call, only: Option<&Name>, from: usize) -> Result<String> {
    let query = call.args.text("query")?;
    let page = from..from.saturating_add(MOST_PREVIEWS);
    let (found, total) = call.engine.inboxes.search_memories(&call.caller, &query, only, page)?;
    let phrases = parse_query(&query);
    let previews = found.iter().map(|found| {
        let content = &found.memory.current.content;
        let preview = match Snippet::find(content, &phrases) {
            Some(snippet) if content.len() > PREVIEW_CHARS => snippet.text(),
            _ => text::one_line(content, PREVIEW_CHARS),
        };
        MemoryPreview {
            memory: MemoryRow::of(found, &call.caller.actor),
            complete: preview == *content,
            preview,
        }
    });
    let rows = page::fit_rows(previews, page::RESULT_CHARS);
    let shown = rows.len();
    if from + shown < total {
        call.caller.notify(format!(
            "These are {shown} of {total}. For more, call again with from {}.",
            from + shown
        ));
    }
    Ok(report::pretty(List::Memories(rows)))
}

/// Its text from the byte `from` on, and the latest of its earlier versions.
fn whole<'a>(call: &Call, found: &'a Found, from: usize) -> MemoryText<'a> {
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
    let versions = memory.earlier.iter().rev().map(|version| {
        let content = page::head(&version.content, HISTORY_CHARS / 2);
        EarlierVersion {
            at: version.at,
            by: version.by.as_seen_by(reader),
            content,
            shortened: content.len() < version.content.len(),
        }
    });
    let mut history = page::fit_rows(versions, HISTORY_CHARS);
    history.reverse();
    MemoryText { memory: MemoryRow::of(found, reader), content, next, history }
}

fn collection(call: &Call) -> Result<String> {
    let (engine, caller, action) = (&call.engine, &call.caller, call.args.choice("action")?);
    let name: Option<Name> =
        if action == "list" { None } else { Some(call.args.needed("name")?.parse()?) };
    match &name {
        Some(name) if action == "create" => engine.inboxes.create_collection(caller, name)?,
        Some(name) if action == "add_member" => {
            engine.inboxes.add_member(caller, name, &call.args.needed("member")?)?
        }
        Some(name) => engine.inboxes.remove_member(caller, name, &call.args.needed("member")?)?,
        None => {}
    }
    let all = engine
        .inboxes
        .collections(caller)?
        .into_iter()
        .filter(|(it, ..)| name.as_ref().is_none_or(|name| it == name));
    let rows = all.map(|collection| CollectionRow::of(collection, &caller.actor)).collect();
    Ok(report::pretty(List::Collections(page::first_rows(caller, rows))))
}
