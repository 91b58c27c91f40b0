//! The readers against output recorded from the real CLIs.
#![cfg(unix)]

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::*;
use crate::child::Capture;
use crate::model::{Reply, Resumption, Target};
use crate::provider::Provider;

fn outcome(
    provider: Provider,
    file: &str,
    code: i32,
    resume: Option<Resumption>,
) -> Result<Reply, Failure> {
    let path = format!("{}/tests/fixtures/cli/{provider}/{file}", env!("CARGO_MANIFEST_DIR"));
    let capture = |ending| Capture {
        bytes: if file.ends_with(ending) { std::fs::read(&path).unwrap() } else { Vec::new() },
        overflowed: false,
    };
    let finished = Finished {
        is_late: false,
        status: ExitStatus::from_raw(code << 8),
        stdout: capture("stdout"),
        stderr: capture("stderr"),
    };
    let request =
        ModelRequest { resume, ..ModelRequest::new(Target::new(provider, "m"), Vec::new(), 1) };
    interpret(&crate::provider::tests::config(&[]), provider.cli().unwrap(), &request, &finished)
        .map(|answer| answer.reply)
}

#[test]
fn reads_the_answer_its_model_and_its_conversation() {
    for (provider, file, model, conversation, input_tokens) in [
        (Provider::CLAUDE, "recipe.stdout", Some("claude-haiku-5-5"), "c72f39ce", 12),
        (Provider::CODEX, "recipe.stdout", None, "01a2ac73", 12),
        (Provider::CODEX, "read_only.stdout", None, "01a2ac71", 36),
        (Provider::GEMINI, "recipe.stdout", Some("gemini-3.8-flash"), "f66b576d", 12),
    ] {
        let reply = outcome(provider, file, 0, None).unwrap();
        assert_eq!((reply.text.as_str(), reply.model.as_deref()), ("Mock answer.", model));
        assert_eq!(reply.usage.unwrap().input_tokens, input_tokens);
        assert!(reply.cli.unwrap().conversation.unwrap().starts_with(conversation));
    }
}

#[test]
fn a_resumed_turn_counts_only_its_own_tokens() {
    let first = outcome(Provider::CODEX, "recipe.stdout", 0, None).unwrap();
    let resumed = |totals| {
        let resume = Resumption { conversation: "x".into(), totals };
        outcome(Provider::CODEX, "resume_id.stdout", 0, Some(resume)).unwrap().usage
    };
    assert_eq!(resumed(Some(first.cli.unwrap().totals)), first.usage);
    assert_eq!(resumed(None), None);
}

#[test]
fn each_failure_has_its_kind_and_its_fix() {
    use FailureKind::*;
    for (provider, file, code, kind, fix) in [
        (Provider::CLAUDE, "no_login.stdout", 1, Rejected, "`claude auth login`"),
        (Provider::CLAUDE, "resume_unknown.stderr", 1, Forgotten, "could not resume"),
        (Provider::CODEX, "http_401.stdout", 1, Rejected, "`codex login`"),
        (Provider::CODEX, "usage_limit.stdout", 1, Unavailable, "later"),
        (Provider::CODEX, "server_unreachable_bounded.stdout", 1, Unreachable, "network"),
        (Provider::CODEX, "resume_unknown.stderr", 1, Forgotten, "could not resume"),
        (Provider::GEMINI, "no_login.stderr", 41, Rejected, "running `gemini`"),
        (Provider::GEMINI, "http_401.stderr", 145, Rejected, "running `gemini`"),
        (Provider::GEMINI, "resume_unknown.stderr", 42, Forgotten, "could not resume"),
    ] {
        let resume = Resumption { conversation: "x".into(), totals: None };
        let failure = outcome(provider, file, code, Some(resume)).unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(fix), "{file}: {failure:?}");
        assert_eq!(failure.cli.unwrap().exit_code, Some(code));
    }
}
