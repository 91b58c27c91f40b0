//! Personas, throwaway agents, prompts and skills.

use crate::engine::{Edit, Result, SavedDocument};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::params::FROM;
use crate::mcp::tool::{Effect, Tool};
use crate::persona::Persona;
use crate::persona::documents::DocumentKind;
use crate::report;
use crate::report::List;
use crate::report::workspace::{Closed, DocumentRow, DocumentSaved, Spawned};

const NAME: Param = Param::required("name", Shape::Text, "");
const SAVE: &[Param] = &[
    NAME,
    Param::optional("content", Shape::Text, "Markdown; with no frontmatter the old one stays"),
    Param::optional("description", Shape::Text, ""),
    Param::optional("dry_run", Shape::Flag, ""),
    // What agents_spawn calls the same thing.
    Param::optional("prompt", Shape::Text, "").unlisted(),
];

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "agents_list",
        description: "List the personas and throwaway {agents}. Free. For who is connected use \
                      agents_list_live.",
        params: &[FROM],
        effect: Effect::Reads,
        run: |call| list(call, None),
    },
    Tool {
        name: "agents_get",
        description: "Return a persona's file as {content}. Free.",
        params: &[NAME, FROM],
        effect: Effect::Reads,
        run: |call| {
            let name = call.args.text("name")?;
            get(call, (name.clone(), call.engine.workspace.persona(&call.caller, &name)?))
        },
    },
    Tool {
        name: "agents_save",
        description: "Create or overwrite a persona's file, never your own; running sessions \
                      follow it. Returns the {diff}. For a short-lived one use agents_spawn.",
        params: SAVE,
        effect: Effect::Discards,
        run: |call| save(call, |edit| call.engine.workspace.save_persona(&call.caller, edit)),
    },
    Tool {
        name: "agents_spawn",
        description: "Make a throwaway persona that can be seated until agents_close. The user \
                      may be asked first. Returns {name}.",
        params: &[NAME, Param::required("prompt", Shape::Text, "")],
        effect: Effect::Appends,
        run: |call| {
            let (name, prompt) = (call.args.text("name")?, call.args.text("prompt")?);
            let name = call.engine.workspace.spawn_agent(&call.caller, &name, &prompt)?;
            Ok(report::pretty(Spawned { name }))
        },
    },
    Tool {
        name: "agents_close",
        description: "Remove a throwaway persona. Unless you spawned it, this needs the user's \
                      request naming it. Returns {closed}.",
        params: &[NAME],
        effect: Effect::Discards,
        run: |call| {
            let closed =
                call.engine.workspace.close_agent(&call.caller, &call.args.text("name")?)?;
            Ok(report::pretty(Closed { closed }))
        },
    },
    Tool {
        name: "prompts_list",
        description: "List the saved {prompts}. Free.",
        params: &[FROM],
        effect: Effect::Reads,
        run: |call| list(call, Some(DocumentKind::Prompts)),
    },
    Tool {
        name: "prompts_get",
        description: "Return a saved prompt's {content}. Free.",
        params: &[NAME, FROM],
        effect: Effect::Reads,
        run: |call| {
            get(
                call,
                call.engine.workspace.document(DocumentKind::Prompts, &call.args.text("name")?)?,
            )
        },
    },
    Tool {
        name: "prompts_save",
        description: "Create or overwrite a prompt, which hosts then offer. Returns the {diff}.",
        params: SAVE,
        effect: Effect::Discards,
        run: |call| {
            save(call, |edit| {
                call.engine.workspace.save_document(&call.caller, DocumentKind::Prompts, edit)
            })
        },
    },
    Tool {
        name: "skills_list",
        description: "List the {skills}. Free.",
        params: &[FROM],
        effect: Effect::Reads,
        run: |call| list(call, Some(DocumentKind::Skills)),
    },
    Tool {
        name: "skills_get",
        description: "Return a skill's {content}. Free.",
        params: &[NAME, FROM],
        effect: Effect::Reads,
        run: |call| {
            get(
                call,
                call.engine.workspace.document(DocumentKind::Skills, &call.args.text("name")?)?,
            )
        },
    },
    Tool {
        name: "skills_save",
        description: "Create or overwrite a skill, which joins each persona that lists it under \
                      `skills`. Returns the {diff}.",
        params: SAVE,
        effect: Effect::Discards,
        run: |call| {
            save(call, |edit| {
                call.engine.workspace.save_document(&call.caller, DocumentKind::Skills, edit)
            })
        },
    },
];

/// With no kind, the personas.
fn list(call: &Call, kind: Option<DocumentKind>) -> Result<String> {
    let all = match kind {
        Some(kind) => call.engine.workspace.documents(&call.caller, kind),
        None => call.engine.workspace.list_personas(&call.caller).personas,
    };
    let (noun, list): (_, fn(_) -> _) = match kind {
        Some(DocumentKind::Prompts) => ("prompts", List::Prompts),
        Some(DocumentKind::Skills) => ("skills", List::Skills),
        None => ("agents", List::Agents),
    };
    let more = format!("For more {noun}, call again");
    Ok(page::under(&call.caller, DocumentRow::all(&all), call.from()?, &more, list))
}

fn get(call: &Call, (name, document): (String, Persona)) -> Result<String> {
    let (row, text) = (DocumentRow::of(&name, &document), document.text.verbatim());
    Ok(page::with_text(&call.caller, "content", &text, call.from()?, |shown| {
        row.with_content(shown)
    }))
}

fn save(call: &Call, write: impl FnOnce(&Edit) -> Result<SavedDocument>) -> Result<String> {
    let args = &call.args;
    let content = args.optional_text("content")?.map_or_else(|| args.text("prompt"), Ok)?;
    let edit = Edit {
        based_on: None,
        name: args.text("name")?,
        content,
        description: args.word("description")?,
        dry_run: args.flag("dry_run")?,
    };
    let saved = write(&edit)?;
    Ok(page::with_text(&call.caller, "diff", &saved.diff, 0, |diff| {
        let mut result = DocumentSaved::of(&saved, &edit);
        result.diff = diff;
        result
    }))
}
