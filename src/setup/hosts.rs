//! How each MCP host's project configuration names a server, and editing that file so that all
//! else in it stays.

use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::model::Provider;

/// The name of the server that roundtable replaces, so that permission rules for that still hold.
const SERVER: &str = "agent-roundtable";
/// A blocking call may run many turns.
const TIMEOUT_SECONDS: i64 = 3600;

/// A program that starts MCP servers, and that `init` can register us with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Cursor,
}

/// How a host is to start the server.
pub struct ServerCommand {
    pub command: String,
    pub store: Option<String>,
}

impl ServerCommand {
    /// An entry that starts roundtable already keeps its arguments, such as `--agent`.
    fn args<'a>(
        &'a self,
        old_command: Option<&str>,
        old_args: impl Iterator<Item = &'a str>,
    ) -> Vec<&'a str> {
        let is_ours = old_command
            .is_some_and(|old| camino::Utf8Path::new(old).file_stem() == Some("roundtable"));
        let mut args = if is_ours { old_args.collect() } else { vec!["serve"] };
        if let Some(store) = &self.store {
            args.retain(|arg| !arg.starts_with("--store="));
            let at = args.iter().position(|arg| *arg == "--store").unwrap_or(args.len());
            args.splice(at..args.len().min(at + 2), ["--store", store]);
        }
        args
    }
}

impl Host {
    /// Relative to the project.
    pub fn file(self) -> &'static str {
        match self {
            Self::Claude => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
            Self::Cursor => ".cursor/mcp.json",
        }
    }

    pub fn next_step(self) -> &'static str {
        match self {
            Self::Claude => "Start claude here, and approve the server.",
            Self::Codex => "Start codex here, and trust the project.",
            Self::Gemini => {
                "Start gemini here, and trust the folder. It hides keys from servers, so put \
                 them in roundtable's .env."
            }
            Self::Cursor => {
                "Enable the server in Cursor's settings. It has no setting for long calls, so \
                 ask for `background`."
            }
        }
    }

    /// The file's new text, or what is wrong with the old. A timeout that is there stays.
    pub fn register(self, old: &str, server_command: &ServerCommand) -> Result<String, String> {
        if self == Self::Codex {
            in_toml(old, server_command)
        } else {
            in_json(old, server_command, self)
        }
    }
}

fn is_remote() -> String {
    format!("its `{SERVER}` is a server at a URL")
}

fn in_json(old: &str, server_command: &ServerCommand, host: Host) -> Result<String, String> {
    let before: Value = if old.trim().is_empty() {
        json!({})
    } else {
        serde_json::from_str(old).map_err(|error| format!("it is not plain JSON ({error})"))?
    };
    let mut settings = before.clone();
    let server = ["mcpServers", SERVER].into_iter().try_fold(&mut settings, |holder, key| {
        Some(holder.as_object_mut()?.entry(key).or_insert(json!({})))
    });
    let server = server
        .and_then(Value::as_object_mut)
        .ok_or("its `mcpServers` is not an object of objects")?;
    if server.contains_key("url") || server.contains_key("httpUrl") {
        return Err(is_remote());
    }
    let old_args = server
        .get("args")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let args = json!(server_command.args(server.get("command").and_then(Value::as_str), old_args));
    server.extend([("command".into(), json!(server_command.command)), ("args".into(), args)]);
    if host != Host::Cursor {
        server.entry("timeout").or_insert(json!(TIMEOUT_SECONDS * 1000));
    }
    if settings == before {
        return Ok(old.into());
    }
    let indent = old
        .lines()
        .nth(1)
        .map(|line| &line[..line.len() - line.trim_start().len()])
        .filter(|indent| !indent.is_empty());
    let mut writer = serde_json::Serializer::with_formatter(
        Vec::new(),
        serde_json::ser::PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes()),
    );
    settings.serialize(&mut writer).map_err(|error| error.to_string())?;
    Ok(format!("{}\n", String::from_utf8_lossy(&writer.into_inner())))
}

fn in_toml(old: &str, server_command: &ServerCommand) -> Result<String, String> {
    let mut settings: DocumentMut = old
        .parse()
        .map_err(|error: toml_edit::TomlError| format!("it is not TOML ({})", error.message()))?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = settings.entry("mcp_servers").or_insert(Item::Table(implicit));
    let empty =
        if servers.is_table() { toml_edit::table() } else { value(toml_edit::InlineTable::new()) };
    let server = servers
        .as_table_like_mut()
        .and_then(|servers| servers.entry(SERVER).or_insert(empty).as_table_like_mut())
        .ok_or("its `mcp_servers` is not a table of tables")?;
    if server.contains_key("url") {
        return Err(is_remote());
    }
    let old_command = server.get("command").and_then(Item::as_str);
    let old_args: Vec<&str> = server
        .get("args")
        .and_then(Item::as_array)
        .into_iter()
        .flatten()
        .filter_map(|arg| arg.as_str())
        .collect();
    let args = server_command.args(old_command, old_args.iter().copied());
    if old_command != Some(&server_command.command) || args != old_args {
        let args = Array::from_iter(args);
        server.insert("command", value(&server_command.command));
        server.insert("args", value(args));
    }
    server.entry("tool_timeout_sec").or_insert(value(TIMEOUT_SECONDS));
    // codex hands a server only the variables that are named here.
    server.entry("env_vars").or_insert(value(Array::from_iter(Provider::key_variables())));
    Ok(settings.to_string())
}
