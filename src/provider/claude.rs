//! The `claude` CLI, on the user's subscription and unable to change anything.

use std::io::Write;
use std::time::Duration;

use camino::Utf8PathBuf;
use serde_json::Value;

use super::child::{self, Finished};
use super::stream::Answer;
use super::{Failure, FailureKind, anthropic};
use crate::chat::{CLI_DEFAULT_MODEL, Request, split_system};
use crate::config::Config;
use crate::{limits, text};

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
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub fn locate(config: &Config) -> Result<Utf8PathBuf, Failure> {
    child::find(config, "claude").ok_or_else(|| {
        Failure::rejected(
            "The claude CLI was not found. Install it with `npm install -g @anthropic-ai/claude-code`, or set ROUNDTABLE_CLAUDE_PATH to where it is.",
        )
    })
}

/// Installed, and not known to be logged out.
pub async fn is_usable(config: &Config) -> bool {
    let Ok(program) = locate(config) else { return false };
    let mut command = child::command(config, &program);
    command.args(["auth", "status"]);
    match tokio::time::timeout(PROBE_TIMEOUT, child::run(command, b"", None)).await {
        Ok(Ok(finished)) => !text::parse_json(&finished.stdout.bytes)
            .is_ok_and(|status| status["loggedIn"] == false),
        _ => false,
    }
}

pub async fn ask(config: &Config, request: &Request) -> Result<Answer, Failure> {
    let program = locate(config)?;
    let failed = |error| {
        Failure::rejected(format!(
            "Cannot run {program}: {error}. Check its installation and the temporary folder."
        ))
    };
    let (system, dialogue) = split_system(&request.messages);
    let prompt: String = dialogue.iter().map(|message| message.content.as_str()).collect();

    let mut command = child::command(config, &program);
    command.args(ARGUMENTS).envs(VARIABLES);
    // A copy of the logged text, since the persona's own file may have changed or be built in.
    let mut file =
        tempfile::Builder::new().prefix("roundtable-").suffix(".md").tempfile().map_err(failed)?;
    if !system.is_empty() {
        file.write_all(system.as_bytes()).map_err(failed)?;
        command.arg("--system-prompt-file").arg(file.path());
    }
    match request.target.model.as_str() {
        CLI_DEFAULT_MODEL => {}
        model if model.starts_with('-') => {
            return Err(Failure::rejected(format!(
                "`{model}` is not a model. Name one such as `sonnet`."
            )));
        }
        model => drop(command.args(["--model", model])),
    }
    let finished =
        child::run(command, prompt.as_bytes(), Some(file.path())).await.map_err(failed)?;
    interpret(config, &finished)
}

fn interpret(
    config: &Config,
    Finished { status, stdout, stderr }: &Finished,
) -> Result<Answer, Failure> {
    if stdout.overflowed {
        return Err(limits::REPLY.exceeded_by("The reply").into());
    }
    let result = result_event(&stdout.bytes);
    let mut answer = Answer::default();
    match &result {
        Some(result) => fold(&mut answer, result),
        // A wrapper script may answer in plain text.
        None if !stdout.bytes.trim_ascii_start().starts_with(b"{") => {
            answer.reply.text = String::from_utf8_lossy(&stdout.bytes).into();
        }
        None => {}
    }
    let result = result.unwrap_or_default();
    // `subtype` says "success" even for an API error.
    if status.success() && result["is_error"] != true {
        return Ok(answer);
    }
    let said = format!("{} {}", answer.reply.text, String::from_utf8_lossy(&stderr.bytes));
    let said = text::one_line(&config.secrets.scrub(said), 600);
    let (kind, remedy) = match result["api_error_status"].as_u64() {
        Some(429 | 500..) => {
            (FailureKind::Unavailable, "Try again later, or use another provider.")
        }
        Some(401 | 403) => (FailureKind::Rejected, "Log in with `claude auth login`."),
        _ if result["api_error"] == "no_credential" => {
            (FailureKind::Rejected, "Log in with `claude auth login`.")
        }
        _ => (
            FailureKind::Rejected,
            "Check that `claude -p hello` works, and update it with `claude update`.",
        ),
    };
    let ending =
        status.code().map_or_else(|| status.to_string(), |code| format!("exit code {code}"));
    Err(Failure::new(
        kind,
        format!("The claude CLI failed ({ending}): {}. {remedy}", said.trim_end_matches('.')),
    ))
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

fn fold(answer: &mut Answer, result: &Value) {
    answer.add_text(&result["result"]);
    answer.set_stop_reason(&result["stop_reason"]);
    anthropic::fold_usage(answer, &result["usage"]);
    // Helper models are listed too; the one that wrote the most is the one that answered.
    let models = result["modelUsage"].as_object().into_iter().flatten();
    answer.reply.model = models
        .max_by_key(|(_, usage)| usage["outputTokens"].as_u64())
        .map(|(name, _)| name.clone());
}
