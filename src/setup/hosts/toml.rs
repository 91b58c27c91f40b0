//! Codex, whose settings are TOML.

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value, value};

use super::{Entry, SERVER, ServerCommand, TIMEOUT_SECONDS, TOOLSETS, is_remote};
use crate::model::Provider;
use crate::setup::config::toml_fault;

pub const APPROVAL: &str = "default_tools_approval_mode";

fn entry_in(text: &str) -> Option<Item> {
    text.parse::<DocumentMut>().ok()?.get("mcp_servers")?.get(SERVER).cloned()
}

/// Of a text, or of a list of them.
fn words(item: Option<&Item>) -> Vec<String> {
    let listed = item.and_then(Item::as_array).into_iter().flatten().filter_map(Value::as_str);
    item.and_then(Item::as_str).into_iter().chain(listed).map(Into::into).collect()
}

pub fn entry(text: &str) -> Option<Entry> {
    let entry = entry_in(text)?;
    let toolsets = entry.get("env").and_then(|env| env.get(TOOLSETS)?.as_str());
    let words = [words(entry.get("command")), words(entry.get("args"))].concat();
    let folder = entry.get("cwd").and_then(Item::as_str).map(Into::into);
    Some(Entry { words, toolsets: toolsets.map(Into::into), folder })
}

pub fn allows_calls(text: &str) -> bool {
    entry_in(text)
        .is_some_and(|entry| entry.get(APPROVAL).and_then(Item::as_str) == Some("approve"))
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
    let old = [words(server.get("command")), words(server.get("args"))].concat();
    let (command, args) = wanted.words(&old)?;
    set(server.entry("command").or_insert(value("")), command);
    let list = server.entry("args").or_insert(value(Array::new())).as_array_mut();
    set_list(list.ok_or("its `args` is not a list")?, &args);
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

fn set(item: &mut Item, text: &str) {
    match item.as_value_mut() {
        Some(old) => replace(old, text),
        None => *item = value(text),
    }
}

/// Item by item, so that the comments among them stay.
fn set_list(list: &mut Array, items: &[String]) {
    while list.len() > items.len() {
        list.remove(items.len());
    }
    for (at, item) in items.iter().enumerate() {
        match list.get_mut(at) {
            Some(old) => replace(old, item),
            None => list.push(item),
        }
    }
}

/// The comments around it stay.
fn replace(old: &mut Value, text: &str) {
    if old.as_str() != Some(text) {
        let around = old.decor().clone();
        *old = text.into();
        *old.decor_mut() = around;
    }
}
