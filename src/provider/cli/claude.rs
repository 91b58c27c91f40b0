//! The `claude` CLI, on the user's subscription and unable to change anything.

use camino::Utf8PathBuf;
use serde_json::Value;
use tokio::process::Command;

use super::{Cli, Invocation, LoginCheck, Reading, claude_rules};
use crate::base::text;
use crate::model::cost::Money;
use crate::provider::wire::anthropic;
use crate::setup::config::Config;

pub static CLI: Cli = Cli {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    login: "Log in with `claude auth login`.",
    own_keys: |_| vec!["ANTHROPIC_AUTH_TOKEN".into(), "AWS_BEARER_TOKEN_BEDROCK".into()],
    remedies: &[],
    login_check: Some(LoginCheck { arguments: &["auth", "status"], is_logged_out }),
    prepare,
    escape: |prompt, _| prompt,
    read,
};

/// `--safe-mode` drops hooks and CLAUDE.md; `--strict-mcp-config` drops MCP servers, us included.
/// A project's own settings could redirect the login or name a helper to run, so they are left out.
const ARGUMENTS: &[&str] = &[
    "-p",
    "--output-format",
    "json",
    "--safe-mode",
    "--strict-mcp-config",
    "--setting-sources",
    "user",
    "--permission-mode",
    "dontAsk",
    "--tools",
    "Read,Grep,Glob",
];
/// Without the first, `@/some/path` in a prompt inlines that file. Without the second, a bad
/// login takes three minutes to fail.
const VARIABLES: [(&str, &str); 2] =
    [("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"), ("CLAUDE_CODE_MAX_RETRIES", "2")];

fn is_logged_out(status: &[u8]) -> bool {
    text::parse_json(status).is_ok_and(|status| status["loggedIn"] == false)
}

fn prepare(command: &mut Command, invocation: &Invocation) -> std::io::Result<()> {
    command.args(ARGUMENTS).envs(VARIABLES);
    // Given apart, so that an exception among one side's rules cannot lift a rule of the other's.
    command.arg("--settings").arg(claude_rules::own_settings(invocation.hidden));
    let rules = claude_rules::of_project(&invocation.config.places);
    command.args(rules.iter().flat_map(|rule| ["--disallowedTools", rule]));
    // A copy of the logged text, since the persona's own file may have changed or be built in.
    if !invocation.system.is_empty() {
        let file = invocation.scratch.write("system.md", invocation.system)?;
        command.arg("--system-prompt-file").arg(file);
    }
    command.args(invocation.model.iter().flat_map(|model| ["--model", model]));
    command.args(invocation.effort.iter().flat_map(|effort| ["--effort", effort]));
    match invocation.resume {
        Some("last" | "latest") => command.arg("--continue"),
        id => command.args(id.iter().flat_map(|id| ["--resume", id])),
    };
    Ok(())
}

pub fn own_folder(config: &Config) -> Option<Utf8PathBuf> {
    let in_home = config.places.home.as_ref().map(|home| home.join(".claude"));
    config.env.of_host("CLAUDE_CONFIG_DIR").map(Utf8PathBuf::from).or(in_home)
}

fn read(stdout: &[u8], _: &str) -> Option<Reading> {
    let result = result_event(stdout)?;
    let mut reading = Reading {
        conversation: result["session_id"].as_str().map(Into::into),
        ..Reading::default()
    };
    reading.totals.micro_usd = result["total_cost_usd"].as_f64().map(Money::from_usd);
    // `subtype` says "success" even for an API error.
    if result["is_error"] == true {
        reading.error =
            Some(result["result"].as_str().or(result["subtype"].as_str()).unwrap_or("").into());
        let is_logged_out = result["api_error"] == "no_credential";
        reading.status = result["api_error_status"].as_u64().or(is_logged_out.then_some(401));
        return Some(reading);
    }
    let answer = &mut reading.answer;
    answer.add_text(&result["result"]);
    answer.set_stop_reason(&result["stop_reason"]);
    anthropic::fold_usage(answer, &result["usage"]);
    // Helper models are listed too; the one that wrote the most is the one that answered.
    let models = result["modelUsage"].as_object().into_iter().flatten();
    answer.reply.model = models
        .max_by_key(|(_, usage)| usage["outputTokens"].as_u64())
        .map(|(name, _)| name.clone());
    Some(reading)
}

/// One object; or, with `verbose` in the user's settings, an array of events; and a launcher may
/// have printed a line first.
fn result_event(stdout: &[u8]) -> Option<Value> {
    let is_result = |event: &Value| event["type"] == "result" || event["result"].is_string();
    let documents = std::iter::once(stdout).chain(stdout.rsplit(|byte| *byte == b'\n').take(8));
    documents.filter_map(|json| text::parse_json(json).ok()).find_map(|json| match json {
        Value::Array(events) => events.into_iter().rfind(is_result),
        event => Some(event).filter(is_result),
    })
}
