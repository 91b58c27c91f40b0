//! The hosts whose settings are JSON, with or without comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::{Entry, Host, SERVER, ServerCommand, TIMEOUT_SECONDS, TOOLSETS, is_remote};

/// No more than the hosts take, or a broken file would pass.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The keys that lead to the server's entry.
fn keys(host: Host, settings: &Value) -> &'static [&'static str] {
    match host {
        Host::Claude | Host::Codex | Host::Gemini | Host::Cursor | Host::ClaudeDesktop => {
            &["mcpServers", SERVER]
        }
        Host::Vscode => &["servers", SERVER],
        Host::Zed => &["context_servers", SERVER],
        // Version 2 has one level more.
        Host::Opencode if settings["mcp"]["servers"].is_object() => &["mcp", "servers", SERVER],
        Host::Opencode => &["mcp", SERVER],
    }
}

fn variables_key(host: Host) -> &'static str {
    if host == Host::Opencode { "environment" } else { "env" }
}

fn entry_in(settings: &Value, host: Host) -> &Value {
    keys(host, settings).iter().fold(settings, |holder, key| &holder[key])
}

/// Of a text, or of a list of them.
fn words(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(Into::into).collect()
}

fn settings_in(text: &str) -> Option<Value> {
    CstRootNode::parse(text, &DIALECT).ok()?.to_serde_value()
}

pub fn entry(text: &str, host: Host) -> Option<Entry> {
    let settings = settings_in(text)?;
    let entry = Some(entry_in(&settings, host)).filter(|entry| entry.is_object())?;
    Some(Entry {
        words: [words(&entry["command"]), words(&entry["args"])].concat(),
        toolsets: entry[variables_key(host)][TOOLSETS].as_str().map(Into::into),
        folder: entry["cwd"].as_str().map(Into::into),
    })
}

/// All that must stay of a file for a new entry to go under the same keys.
pub fn emptied(text: &str, host: Host) -> &'static str {
    match keys(host, &settings_in(text).unwrap_or_default()) {
        ["mcp", "servers", ..] => "{\n  \"mcp\": {\n    \"servers\": {}\n  }\n}\n",
        _ => "",
    }
}

pub fn register(old: &str, wanted: &ServerCommand, host: Host) -> Result<String, String> {
    let root =
        CstRootNode::parse(old, &DIALECT).map_err(|error| format!("it is not JSON ({error})"))?;
    let settings = root.to_serde_value().unwrap_or_default();
    let (keys, before) = (keys(host, &settings), entry_in(&settings, host));
    let mut server = root.object_value_or_create().ok_or("it holds no object")?;
    for key in keys {
        server = object_in(&server, key)?;
    }
    if before.get("url").or(before.get("httpUrl")).is_some() {
        return Err(is_remote());
    }
    if before["command"].is_object() {
        return Err("its `command` has keys of its own, as older versions wrote it".into());
    }
    let (kind, timeout) = match host {
        Host::Claude | Host::Codex | Host::Gemini => (None, Some(TIMEOUT_SECONDS * 1000)),
        Host::Cursor | Host::ClaudeDesktop => (None, None),
        Host::Vscode => (Some("stdio"), None),
        Host::Opencode => (Some("local"), Some(TIMEOUT_SECONDS * 1000)),
        Host::Zed => (None, Some(TIMEOUT_SECONDS)),
    };
    kind.into_iter().for_each(|kind| set(&server, "type", kind));
    let old = [words(&before["command"]), words(&before["args"])].concat();
    let (command, args) = wanted.words(&old)?;
    if host == Host::Opencode {
        set_list(&server, "command", &[vec![command.into()], args].concat());
        // It reads none, and those that were copied from another host's file are in `command` now.
        server.get("args").into_iter().for_each(CstObjectProp::remove);
    } else {
        set(&server, "command", command);
        set_list(&server, "args", &args);
    }
    if let Some(timeout) = timeout.filter(|_| before.get("timeout").is_none()) {
        set(&server, "timeout", timeout);
    }
    if let Some(toolsets) = &wanted.toolsets {
        set(&object_in(&server, variables_key(host))?, TOOLSETS, toolsets.as_str());
    }
    Ok(root.to_string())
}

fn object_in(holder: &CstObject, key: &str) -> Result<CstObject, String> {
    // Hosts read the last of two such keys, and this would change the first.
    if holder.properties().iter().filter(|it| it.decoded_name().as_deref() == Some(key)).count() > 1
    {
        return Err(format!("it has `{key}` twice"));
    }
    holder.object_value_or_create(key).ok_or_else(|| format!("its `{key}` is not an object"))
}

/// A value that is right already keeps its layout and comments.
fn set(object: &CstObject, key: &str, value: impl Clone + Into<Value> + Into<CstInputValue>) {
    match object.get(key) {
        Some(old) if old.to_serde_value() == Some(value.clone().into()) => {}
        Some(old) => old.set_value(value.into()),
        None => _ = object.append(key, value.into()),
    }
}

/// Item by item, so that the comments among them stay.
fn set_list(object: &CstObject, key: &str, items: &[String]) {
    let Some(list) = object.array_value(key) else { return set(object, key, items.to_vec()) };
    let old = list.elements();
    for (at, item) in items.iter().enumerate() {
        match old.get(at) {
            Some(same) if same.to_serde_value().is_some_and(|it| it == *item) => {}
            Some(other) => match other.as_string_lit() {
                Some(text) => _ = text.replace_with(item.into()),
                None => return set(object, key, items.to_vec()),
            },
            None => _ = list.append(item.into()),
        }
    }
    old.into_iter().skip(items.len()).for_each(|extra| extra.remove());
}
