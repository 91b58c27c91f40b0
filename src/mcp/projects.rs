//! The argument `project`, which turns a tool on another of the user's stores.

use serde_json::{Map, Value};

use super::args::{Param, Shape, wrong};
use super::connection::Connection;
use super::tool::Tool;
use crate::engine::{Error, Result};

const TOOLSET: &str = "projects";
const PROJECT: Param =
    Param::optional("project", Shape::Text, "From projects_list").listed_with(TOOLSET);
/// All but the last only read.
const TOOLS: &[&str] = &[
    "list_personas",
    "list_meetings",
    "list_local_meetings",
    "list_collaborations",
    "get_collaboration_transcript",
    "session_get",
    "session_search",
    "session_diff",
    "memory_search",
    "agents_list",
    "agents_get",
    "prompts_list",
    "prompts_get",
    "skills_list",
    "skills_get",
    "teams_list",
    "teams_get",
    "ideas_list",
    "backlog_list",
    "backlog_get",
    "backlog_comments",
    "backlog_create",
];

pub fn param_of(tool: &Tool) -> Option<Param> {
    TOOLS.contains(&tool.name).then_some(PROJECT)
}

/// Any other tool refuses it, or it would quietly act on this project instead.
pub fn take_named(
    tool: &Tool,
    connection: &Connection,
    values: &mut Map<String, Value>,
) -> Result<Option<String>> {
    if !connection.has_toolset(TOOLSET) {
        return Ok(None);
    }
    match values.remove(PROJECT.name).unwrap_or_default() {
        Value::Null => Ok(None),
        Value::String(name) if ["", "null"].contains(&name.trim()) => Ok(None),
        Value::String(name) if param_of(tool).is_some() => Ok(Some(name)),
        Value::String(_) => Err(Error::Invalid(format!(
            "{} works only on this project, so nothing was done. Leave `project` out, or leave that project a ticket with backlog_create.",
            tool.name
        ))),
        other => Err(wrong(PROJECT.name, "a string", &other)),
    }
}
