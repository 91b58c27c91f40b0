//! The `codex` CLI, in its read-only sandbox and with its MCP servers off.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use tokio::process::Command;

use super::{Cli, Invocation, Reading, codex_profile};
use crate::base::{limits, text};
use crate::model::cost::Usage;
use crate::os::disk;
use crate::setup::config::Config;

pub static CLI: Cli = Cli {
    name: "codex",
    package: "@openai/codex",
    login: "Log in with `codex login`.",
    own_keys,
    remedies: &[("sandbox helper failed", NO_SANDBOX)],
    login_check: None,
    prepare,
    escape: |prompt, _| prompt,
    read,
};

/// Without the last, it waits for ever for a network that is down.
const ARGUMENTS: &[&str] = &[
    "exec",
    "--json",
    "--skip-git-repo-check",
    "-c",
    "approval_policy=\"never\"",
    "--disable",
    "unbounded_connection_retries",
];
const NO_SANDBOX: &str = "Its sandbox, which hides the store and secrets from it, did not start. \
                          Check that `codex sandbox true` works, or use another provider.";
const OUR_NAMES: [&str; 2] = ["agent-roundtable", "roundtable"];

fn prepare(command: &mut Command, invocation: &Invocation) -> std::io::Result<()> {
    command.args(ARGUMENTS);
    if cfg!(unix) {
        command.args(codex_profile::settings(invocation)?.iter().flat_map(|it| ["-c", it]));
    } else {
        command.args(["-s", "read-only"]);
    }
    // Servers run outside the sandbox, and can only be switched off by name. The entry must be
    // whole, in case codex has none to merge it with.
    for (name, transport) in mcp_servers(invocation.config) {
        command.args(["-c", &format!("mcp_servers.{name}={{{transport},enabled=false}}")]);
    }
    command.args(invocation.model.iter().flat_map(|model| ["-m", model]));
    if let Some(effort) = invocation.effort {
        command.args(["-c", &format!("model_reasoning_effort=\"{effort}\"")]);
    }
    match invocation.resume {
        Some("last" | "latest") => command.args(["resume", "--last"]),
        id => command.args(id.iter().flat_map(|id| ["resume", id])),
    };
    command.arg("-");
    Ok(())
}

/// Each configured server, with a stand-in for the transport that it uses.
fn mcp_servers(config: &Config) -> BTreeMap<String, &'static str> {
    const BY_COMMAND: &str = "command=\"true\"";
    const BY_URL: &str = "url=\"http://localhost\"";

    let in_project = config.places.working.ancestors().map(|folder| folder.join(".codex"));

    let mut servers = BTreeMap::from(OUR_NAMES.map(|name| (name.to_owned(), BY_COMMAND)));
    for folder in in_project.chain(["/etc/codex".into()]).chain(own_folder(config)) {
        let Some(settings) = settings_in(&folder) else { continue };
        let listed = settings.get("mcp_servers").and_then(toml_edit::Item::as_table_like);
        // codex starts no server with any other name.
        let is_valid =
            |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        for (name, server) in
            listed.iter().flat_map(|listed| listed.iter()).filter(|(name, _)| is_valid(name))
        {
            servers
                .insert(name.into(), if server.get("url").is_some() { BY_URL } else { BY_COMMAND });
        }
    }
    servers
}

/// Interim remarks are messages too, and `error` events may be mere retries: the last word counts.
fn read(stdout: &[u8], _: &str) -> Option<Reading> {
    let events = stdout.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"{"));
    let mut events =
        events.flat_map(text::parse_json).filter(|event| event["type"].is_string()).peekable();
    events.peek()?;
    let (mut reading, mut last_error) = (Reading::default(), None);
    for event in events {
        let string = |value: &serde_json::Value| value.as_str().map(String::from);
        match event["type"].as_str() {
            Some("thread.started") => reading.conversation = string(&event["thread_id"]),
            Some("item.completed") if event["item"]["type"] == "agent_message" => {
                reading.answer.reply.text = string(&event["item"]["text"]).unwrap_or_default();
            }
            Some("turn.completed") if event["usage"].is_object() => {
                let count = |name: &str| event["usage"][name].as_u64().unwrap_or(0);
                reading.totals.usage = Some(Usage {
                    input_tokens: count("input_tokens"),
                    output_tokens: count("output_tokens"),
                    cache_read_tokens: count("cached_input_tokens"),
                    cache_write_tokens: count("cache_write_input_tokens"),
                });
            }
            Some("turn.failed") => {
                reading.error = Some(string(&event["error"]["message"]).unwrap_or_default())
            }
            Some("error") => last_error = string(&event["message"]),
            _ => {}
        }
    }
    if reading.answer.reply.text.is_empty() {
        reading.error = reading.error.or(last_error);
    }
    reading.status = reading.error.as_deref().and_then(http_status);
    Some(reading)
}

fn http_status(error: &str) -> Option<u64> {
    let stated =
        || error.split_once("status")?.1.trim_start_matches([':', ' ']).get(..3)?.parse().ok();
    if error.contains("usage limit") { Some(429) } else { stated() }
}

pub fn own_folder(config: &Config) -> Option<Utf8PathBuf> {
    let in_home = config.places.home.as_ref().map(|home| home.join(".codex"));
    config.env.get("CODEX_HOME").map(Utf8PathBuf::from).or(in_home)
}

fn settings_in(folder: &Utf8Path) -> Option<toml_edit::DocumentMut> {
    disk::read_if_usable(&folder.join("config.toml"), limits::FILE, |text| text.parse().ok())
}

/// Those of the model providers that its user has defined. With OpenAI's it would bill the API
/// and not the subscription.
fn own_keys(config: &Config) -> Vec<String> {
    let settings = own_folder(config).and_then(|folder| settings_in(&folder)).unwrap_or_default();
    let providers = settings.get("model_providers").and_then(toml_edit::Item::as_table_like);
    let keys = providers
        .iter()
        .flat_map(|all| all.iter())
        .filter_map(|(_, it)| it.get("env_key")?.as_str());
    keys.filter(|name| *name != "OPENAI_API_KEY").map(Into::into).collect()
}
