//! The `gemini` CLI, held to reading by a policy. No approval mode does that: headless, the model
//! can leave plan mode and then has everything approved.

use camino::Utf8PathBuf;
use serde_json::Value;
use tokio::process::Command;

use super::{Cli, Invocation, Reading, gemini_home, gemini_mentions};
use crate::base::text;
use crate::model::cost::Usage;
use crate::setup::config::Config;

pub static CLI: Cli = Cli {
    name: "gemini",
    package: "@google/gemini-cli",
    login: "Log in by running `gemini`, or set GEMINI_API_KEY.",
    own_keys: |_| vec!["GEMINI_API_KEY".into(), "GOOGLE_API_KEY".into()],
    remedies: &[("IneligibleTier", LOGIN_REFUSED), ("no longer supported", LOGIN_REFUSED)],
    login_check: None,
    prepare,
    escape: gemini_mentions::escape,
    read,
};

/// Allowing only a name that no server has keeps them all from starting.
const ARGUMENTS: &[&str] = &[
    "-o",
    "json",
    "--skip-trust",
    "--approval-mode",
    "default",
    "--allowed-mcp-server-names",
    "none",
    "-e",
    "none",
];
const LOGIN_REFUSED: &str = "It no longer accepts this account's login. Set GEMINI_API_KEY, and \
                             seat `google` in its place, which calls the Gemini API.";
const POLICY: &str = include_str!("gemini-policy.toml");
/// Its exit code, and so its error code, when it has no login.
const NO_LOGIN: u64 = 41;

fn prepare(command: &mut Command, invocation: &Invocation) -> std::io::Result<()> {
    // Written afresh for each call, because gemini ignores a missing policy in silence.
    let policy = invocation.scratch.write("policy.toml", POLICY)?;
    command.args(ARGUMENTS).arg("--policy").arg(policy);
    if cfg!(unix) {
        gemini_home::prepare(command, invocation)?;
    }
    command.env("GEMINI_CLI_NO_RELAUNCH", "true").env_remove("GEMINI_CLI_TRUST_WORKSPACE");
    command.args(invocation.model.iter().flat_map(|model| ["-m", model]));
    let resume = invocation.resume.map(|id| if id == "last" { "latest" } else { id });
    command.args(resume.iter().flat_map(|id| ["--resume", id]));
    Ok(())
}

pub fn own_folder(config: &Config) -> Option<Utf8PathBuf> {
    let named = config.env.of_host("GEMINI_CLI_HOME").map(|home| config.places.resolve(home));
    Some(named.or_else(|| config.places.home.clone())?.join(".gemini"))
}

/// After a failure the object ends standard error, behind stack traces.
fn read(stdout: &[u8], stderr: &str) -> Option<Reading> {
    let result = last_object(&String::from_utf8_lossy(stdout))
        .or_else(|| last_object(stderr).filter(|result| result["error"].is_object()))?;
    let error = &result["error"];
    let mut reading = Reading {
        conversation: result["session_id"].as_str().map(Into::into),
        error: error.is_object().then(|| error["message"].as_str().unwrap_or("").into()),
        ..Reading::default()
    };
    let has_bad_key = reading.error.as_ref().is_some_and(|error| error.contains("API key"));
    reading.status =
        error["code"].as_u64().map(|code| if code == NO_LOGIN || has_bad_key { 401 } else { code });
    reading.answer.add_text(&result["response"]);
    // A router model is listed too.
    let models = result["stats"]["models"].as_object().into_iter().flatten();
    if let Some((name, stats)) = models.max_by_key(|(_, stats)| stats["roles"]["main"].is_object())
    {
        let count = |name: &str| stats["tokens"][name].as_u64().unwrap_or(0);
        reading.answer.reply.model = Some(name.clone());
        if stats["tokens"].is_object() {
            reading.answer.reply.usage = Some(Usage {
                input_tokens: count("prompt"),
                output_tokens: count("candidates").saturating_add(count("thoughts")),
                cache_read_tokens: count("cached"),
                cache_write_tokens: 0,
            });
        }
    }
    Some(reading)
}

fn last_object(output: &str) -> Option<Value> {
    let start = output.rfind("\n{").unwrap_or(0);
    let mut parsed =
        [output, &output[start..]].into_iter().flat_map(|json| text::parse_json(json.as_bytes()));
    parsed.find(|result| result["response"].is_string() || result["error"].is_object())
}
