//! Codex, whose settings are TOML.

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use super::{Entry, SERVER, ServerCommand, TIMEOUT_SECONDS, TOOLSETS, is_remote};
use crate::model::Provider;
use crate::setup::config::toml_fault;

pub const APPROVAL: &str = "default_tools_approval_mode";

fn entry_in(text: &str) -> Option<Item> {
    text.parse::<DocumentMut>().ok()?.get("mcp_servers")?.get(SERVER).cloned()
}

pub fn entry(text: &str) -> Option<Entry> {
    let entry = entry_in(text)?;
    let toolsets = entry.get("env").and_then(|env| env.get(TOOLSETS)?.as_str());
    Some(Entry { toolsets: toolsets.map(Into::into) })
}

pub fn sets_approval(text: &str) -> bool {
    entry_in(text).is_some_and(|entry| entry.get(APPROVAL).is_some())
}

pub fn register(old: &str, wanted: &ServerCommand) -> Result<String, String> {
    let mut settings: DocumentMut = old.parse().map_err(|error| {
        let (line, why) = toml_fault(old, &error);
        format!("its line {line} is not TOML ({why})")
    })?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = settings.entry("mcp_servers").or_insert(Item::Table(implicit));
    let empty = if servers.is_table() { toml_edit::table() } else { value(InlineTable::new()) };
    let server = servers
        .as_table_like_mut()
        .and_then(|servers| servers.entry(SERVER).or_insert(empty).as_table_like_mut())
        .ok_or("its `mcp_servers` is not a table of tables")?;
    if server.contains_key("url") {
        return Err(is_remote());
    }
    let old_command = server.get("command").and_then(Item::as_str);
    let old_args = server.get("args").and_then(Item::as_array).into_iter().flatten();
    let old_args: Vec<String> = old_args.filter_map(|arg| arg.as_str()).map(Into::into).collect();
    let args = wanted.args(old_command, &old_args);
    if old_command != Some(&wanted.command) || args != old_args {
        server.insert("command", value(&wanted.command));
        server.insert("args", value(Array::from_iter(args)));
    }
    server.entry("tool_timeout_sec").or_insert(value(TIMEOUT_SECONDS));
    // codex hands a server only the variables that are named here.
    let variables = Provider::key_variables().chain(["CODEX_HOME"]);
    server.entry("env_vars").or_insert(value(Array::from_iter(variables)));
    if wanted.allows_calls {
        set(server.entry(APPROVAL).or_insert(value("")), "approve");
    }
    if let Some(toolsets) = &wanted.toolsets {
        let env = server.entry("env").or_insert(value(InlineTable::new())).as_table_like_mut();
        set(env.ok_or("its `env` is not a table")?.entry(TOOLSETS).or_insert(value("")), toolsets);
    }
    Ok(settings.to_string())
}

/// A value that is right already keeps its comment.
fn set(item: &mut Item, text: &str) {
    if item.as_str() != Some(text) {
        *item = value(text);
    }
}
