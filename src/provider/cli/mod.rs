//! Agent CLIs as providers: on the user's own logins, and unable to change anything.

mod claude;
mod claude_rules;
mod codex;
mod codex_profile;
mod gemini;
mod gemini_home;
mod gemini_mentions;
mod hidden;
mod scratch;

#[cfg(test)]
mod tests;

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use tokio::process::Command;
use tokio::time::Instant;

use self::hidden::Hidden;
use self::scratch::Scratch;
use super::Failure;
use crate::base::{limits, text};
use crate::child;
use crate::child::Finished;
use crate::model::cost::{Cost, Money};
use crate::model::registry::{AgentCli, CLI_DEFAULT_MODEL};
use crate::model::{CliRun, FailureKind, ModelRequest, Totals, split_system};
use crate::provider::wire::stream::Answer;
use crate::setup::config::Config;

/// gemini takes seconds to print its version.
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const KEPT_STDERR_BYTES: usize = 2048;
const KEPT_OUTPUT_CHARS: usize = 32_000;
/// How the three say that the network is down.
const UNREACHABLE: [&str; 5] =
    ["connection failed", "unable to connect", "connection error", "fetch failed", "enotfound"];

/// All that differs from one CLI to the next.
struct Cli {
    name: &'static str,
    package: &'static str,
    login: &'static str,
    login_check: Option<LoginCheck>,
    /// The variables that it signs in with, of those that children do not get.
    own_keys: fn(&Config) -> Vec<String>,
    /// What to do if its error has this text.
    remedies: &'static [(&'static str, &'static str)],
    /// Adds the arguments, and writes the files that they name.
    prepare: fn(&mut Command, &Invocation) -> std::io::Result<()>,
    /// Keeps the prompt itself from fetching what is hidden.
    escape: fn(prompt: String, &Hidden) -> String,
    read: fn(stdout: &[u8], stderr: &str) -> Option<Reading>,
}

/// How to ask a CLI whether it has a login.
struct LoginCheck {
    arguments: &'static [&'static str],
    is_logged_out: fn(stdout: &[u8]) -> bool,
}

/// What one call's arguments are made from.
struct Invocation<'a> {
    config: &'a Config,
    hidden: &'a Hidden,
    scratch: &'a Scratch,
    system: &'a str,
    model: Option<&'a str>,
    effort: Option<&'a str>,
    resume: Option<&'a str>,
}

/// What a CLI printed, if that was in its own format.
#[derive(Debug, Default)]
struct Reading {
    answer: Answer,
    conversation: Option<String>,
    totals: Totals,
    error: Option<String>,
    /// Of the HTTP error behind `error`. A missing login counts as 401.
    status: Option<u64>,
}

fn cli(which: AgentCli) -> &'static Cli {
    match which {
        AgentCli::Claude => &claude::CLI,
        AgentCli::Codex => &codex::CLI,
        AgentCli::Gemini => &gemini::CLI,
    }
}

pub fn locate(config: &Config, which: AgentCli) -> Result<Utf8PathBuf, Failure> {
    let Cli { name, package, .. } = cli(which);
    child::find(config, name).ok_or_else(|| {
        let variable = child::path_variable(name);
        let message = format!(
            "The {name} CLI was not found. Install it with `npm install -g {package}`, or set \
             {variable} to where it is."
        );
        Failure::new(FailureKind::NotFound, message)
    })
}

/// Whether it is installed and runs and, if it can be trusted to say so, has a login.
pub async fn examine(config: &Config, which: AgentCli) -> Result<String, Failure> {
    let (cli, program) = (cli(which), locate(config, which)?);
    let arguments = cli.login_check.as_ref().map_or(&["--version"][..], |check| check.arguments);
    let Some(probe) = probe(config, cli, &program, arguments).await else {
        return Err(broken(cli, &program, ""));
    };
    match &cli.login_check {
        Some(check) if (check.is_logged_out)(&probe.stdout.bytes) => {
            Err(Failure::rejected(format!("The {} CLI has no login. {}", cli.name, cli.login)))
        }
        None if !probe.status.success() => {
            let said = kept_stderr(config, &String::from_utf8_lossy(&probe.stderr.bytes));
            Err(broken(cli, &program, &said))
        }
        _ => Ok(format!("the {} CLI is installed", cli.name)),
    }
}

/// `late` is the failure to report if the CLI is still running at `deadline`.
pub async fn ask(
    config: &Config,
    which: AgentCli,
    request: &ModelRequest,
    deadline: Instant,
    late: Failure,
) -> Result<Answer, Failure> {
    let (cli, program) = (cli(which), locate(config, which)?);
    let (system, dialogue) = split_system(&request.messages);
    let prompt: String = dialogue.iter().map(|message| message.text()).collect();
    let unprepared = |error: std::io::Error| {
        Failure::rejected(format!(
            "Cannot write the temporary files for the {} CLI: {error}. Check TMPDIR and the CLI's \
             settings.",
            cli.name
        ))
    };
    let owned = config.clone();
    let hidden = tokio::task::spawn_blocking(move || Hidden::find(&owned)).await;
    let hidden = hidden.map_err(|error| unprepared(error.into()))?;
    let prompt = (cli.escape)(prompt, &hidden);
    let scratch = Scratch::new().map_err(unprepared)?;
    let invocation = Invocation {
        config,
        hidden: &hidden,
        scratch: &scratch,
        system: &system,
        model: word(Some(&request.target.model).filter(|model| *model != CLI_DEFAULT_MODEL))?,
        effort: word(request.target.tuning.effort.as_ref())?,
        resume: word(request.resume.as_ref().map(|resume| &resume.conversation))?,
    };
    let mut command = command(config, cli, &program);
    (cli.prepare)(&mut command, &invocation).map_err(unprepared)?;
    let finished = child::run(command, prompt.as_bytes(), Some(&scratch.path), deadline);
    let finished = finished.await.map_err(|error| broken(cli, &program, &error.to_string()))?;
    match interpret(config, which, request, &finished) {
        Err(failure) if finished.is_late => Err(Failure { cli: failure.cli, ..late }),
        // Only now is it worth asking whether the program works at all.
        Err(failure) if is_mute(cli, &finished) && failure.kind != FailureKind::Forgotten => {
            let probe = probe(config, cli, &program, &["--version"]).await;
            Err(match probe.filter(|probe| probe.status.success()) {
                Some(_) => failure,
                None => {
                    let said = failure.cli.as_ref().map_or("", |run| &run.stderr).to_owned();
                    Failure { cli: failure.cli, ..broken(cli, &program, &said) }
                }
            })
        }
        result => result,
    }
}

/// These come from callers and logs, and must not pass for an option or end a quotation.
fn word(text: Option<&String>) -> Result<Option<&str>, Failure> {
    match text {
        Some(text) if text.starts_with('-') || text.contains(['"', '\\', '\n', '\0']) => {
            let text = text::one_line(text, 80);
            Err(Failure::rejected(format!("`{text}` is no model, effort or id. Correct it.")))
        }
        text => Ok(text.map(String::as_str)),
    }
}

/// With those of the host's keys that are the CLI's own.
fn command(config: &Config, cli: &Cli, program: &Utf8Path) -> Command {
    let mut command = child::command(config, program);
    for name in (cli.own_keys)(config) {
        command.envs(config.env.of_host(&name).map(|value| (&name, value)));
    }
    command
}

async fn probe(
    config: &Config,
    cli: &Cli,
    program: &Utf8Path,
    arguments: &[&str],
) -> Option<Finished> {
    let mut command = command(config, cli, program);
    command.args(arguments);
    child::run(command, b"", None, Instant::now() + PROBE_TIMEOUT)
        .await
        .ok()
        .filter(|finished| !finished.is_late)
}

fn is_mute(cli: &Cli, Finished { status, stdout, stderr, .. }: &Finished) -> bool {
    !status.success()
        && stdout.bytes.trim_ascii().is_empty()
        && (cli.read)(b"", &String::from_utf8_lossy(&stderr.bytes)).is_none()
}

fn broken(Cli { package, .. }: &Cli, program: &Utf8Path, cause: &str) -> Failure {
    let (name, cause) = (program.file_name().unwrap_or(""), text::one_line(cause, 300));
    let message = format!(
        "The {name} CLI does not run: {}. Install it again with `npm install -g {package}`.",
        if cause.is_empty() { "it fails without a word" } else { cause.trim_end_matches('.') }
    );
    Failure::new(FailureKind::Broken, message)
}

pub(super) fn interpret(
    config: &Config,
    which: AgentCli,
    request: &ModelRequest,
    finished: &Finished,
) -> Result<Answer, Failure> {
    let (cli, Finished { status, stdout, stderr, .. }) = (cli(which), finished);
    let stderr = String::from_utf8_lossy(&stderr.bytes);
    let mut run = CliRun {
        exit_code: status.code(),
        stderr: kept_stderr(config, &stderr),
        overflowed: stdout.overflowed,
        ..CliRun::default()
    };
    let raw = String::from_utf8_lossy(stdout.bytes.trim_ascii());
    let reading = if stdout.overflowed { None } else { (cli.read)(&stdout.bytes, &stderr) };
    if reading.is_none() && !raw.is_empty() {
        run.parse_error = Some(format!("The output is not in {}'s JSON format.", cli.name));
    }
    let Reading { mut answer, conversation, totals, error, status: http_status } = reading
        .unwrap_or_else(|| {
            let mut plain = Reading::default();
            plain.answer.reply.text = raw.to_string();
            plain
        });
    run.conversation = conversation.map(|id| text::one_line(&id, 200));
    run.totals = totals;
    // A wrapper script may answer in plain text.
    let is_readable = run.parse_error.is_none() || !(stdout.overflowed || raw.starts_with('{'));
    let before = request.resume.as_ref().map_or(Some(Totals::default()), |resume| resume.totals);
    if let Some(total) = totals.usage {
        answer.reply.usage = before.map(|before| total.since(before.usage.unwrap_or_default()));
    }
    let spent = |(total, before): (Money, Totals)| {
        Money(total.0.saturating_sub(before.micro_usd.unwrap_or_default().0))
    };
    answer.reply.cost = totals.micro_usd.zip(before).map(spent).map(Cost::reported);
    if status.success() && error.is_none() && is_readable {
        answer.reply.cli = Some(run.into());
        return Ok(answer);
    }

    run.output = text::clip(&config.secrets.scrub(&answer.reply.text), KEPT_OUTPUT_CHARS).into();
    let said = error.unwrap_or_else(|| format!("{} {}", run.output, run.stderr));
    let said = text::one_line(&config.secrets.scrub(said), 600);
    let failure = if stdout.overflowed {
        limits::REPLY.exceeded_by("The reply").into()
    } else {
        let (kind, remedy) = diagnose(cli, &said, http_status, request, finished);
        let ending =
            status.code().map_or_else(|| status.to_string(), |code| format!("exit code {code}"));
        let said = if said.is_empty() { "it said nothing" } else { said.trim_end_matches('.') };
        Failure::new(kind, format!("The {} CLI failed ({ending}): {said}. {remedy}", cli.name))
    };
    let has_spent = !run.output.is_empty()
        || answer.reply.cost.is_some_and(|cost| cost.micro_usd > Some(Money(0)));
    let failure = if has_spent { failure.after_paying_for(&answer.reply) } else { failure };
    Err(Failure { cli: Some(run.into()), ..failure })
}

fn diagnose(
    cli: &Cli,
    said: &str,
    status: Option<u64>,
    request: &ModelRequest,
    finished: &Finished,
) -> (FailureKind, String) {
    let (Cli { name, package, login, .. }, said) = (cli, said.to_lowercase());
    let stderr = String::from_utf8_lossy(&finished.stderr.bytes);
    if let Some((_, remedy)) = cli
        .remedies
        .iter()
        .find(|(sign, _)| stderr.contains(sign) || said.contains(&sign.to_lowercase()))
    {
        return (FailureKind::Rejected, (*remedy).into());
    }
    match status {
        Some(429 | 500..) => {
            (FailureKind::Unavailable, "Try again later, or use another provider.".into())
        }
        Some(401 | 403) => (FailureKind::Rejected, (*login).into()),
        _ if request.resume.is_some() && is_mute(cli, finished) => {
            (FailureKind::Forgotten, "It could not resume that conversation.".into())
        }
        _ if super::complaint::Complaint::read(said.as_bytes()).is_overflow() => {
            (FailureKind::ContextFull, "Send less context.".into())
        }
        _ if UNREACHABLE.iter().any(|sign| said.contains(sign)) => {
            (FailureKind::Unreachable, "Check the network.".into())
        }
        _ => (
            FailureKind::Rejected,
            format!(
                "Check that `{name}` works by itself, and update it with `npm install -g \
                 {package}`."
            ),
        ),
    }
}

/// Its end, where the error is, without the paths of this machine.
fn kept_stderr(config: &Config, stderr: &str) -> String {
    let mut kept = config.secrets.scrub(stderr.trim());
    let folders = [(Some(&config.places.project), "."), (config.places.home.as_ref(), "~")];
    for (folder, short) in folders {
        if let Some(folder) = folder.filter(|folder| folder.parent().is_some()) {
            kept = kept.replace(&format!("{folder}/"), &format!("{short}/"));
        }
    }
    kept.split_off(kept.ceil_char_boundary(kept.len().saturating_sub(KEPT_STDERR_BYTES)))
}
