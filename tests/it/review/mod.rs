//! `review`, in real repositories.

mod changes;
mod findings;
mod memory;
mod output;
mod running;

use crate::support::*;

pub const BEFORE: &str =
    "def mean(xs):\n    if not xs:\n        return 0\n    return sum(xs) / len(xs)\n";
pub const AFTER: &str =
    "def mean(xs):\n    return sum(xs) / len(xs)\n\ndef first(xs):\n    return xs[1]\n";
const ONE: [&str; 2] = ["--agents", "together:llama"];
const TWO: [&str; 2] = ["--agents", "together:llama,together:qwen"];

/// With one commit, and seats that find nothing.
fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.write("stats.py", BEFORE);
    sandbox.commit_all();
    all_find(&sandbox, []);
    sandbox
}

/// With a change that is not committed.
fn edited() -> Sandbox {
    let sandbox = repository();
    sandbox.write("stats.py", AFTER);
    sandbox
}

pub fn finding(severity: &str, title: &str, quote: &str) -> Value {
    json!({"path": "stats.py", "line": 1, "severity": severity, "title": title, "quote": quote, "why": "It fails."})
}

fn off_by_one() -> Value {
    finding("high", "Off by one", "return xs[1]")
}

fn division() -> Value {
    finding("medium", "Divides by zero", "return sum(xs) / len(xs)")
}

pub fn found(findings: impl IntoIterator<Item = Value>) -> Act {
    Act::Say(json!({"findings": Value::from_iter(findings)}).to_string())
}

pub fn verdict(word: &str) -> Act {
    Act::Say(json!({"why": "I looked.", "verdict": word}).to_string())
}

pub fn is_verification(request: &Received) -> bool {
    request.body.to_string().contains("Try to refute")
}

/// And every examiner confirms them.
pub fn all_find(sandbox: &Sandbox, findings: impl IntoIterator<Item = Value>) {
    let answer = found(findings);
    sandbox.model.rule(move |request| {
        Some(if is_verification(request) { verdict("confirmed") } else { answer.clone() })
    });
}

#[track_caller]
fn review(sandbox: &Sandbox, args: &[&str], exit: i32) -> Value {
    let mut run = sandbox.spawn(&[&["review", "--format", "json"], args].concat());
    serde_json::from_str(&run.expect_exit(exit).stdout()).unwrap()
}

/// What one seat is sent.
#[track_caller]
fn prompt(sandbox: &Sandbox, args: &[&str]) -> String {
    review(sandbox, &[&ONE, args, &["--fresh"]].concat(), 0);
    sandbox.model.latest().last()
}

#[track_caller]
fn refusal(sandbox: &Sandbox, args: &[&str], exit: i32) -> String {
    sandbox.spawn(&[&["review"], &ONE[..], args].concat()).expect_exit(exit).stderr()
}

fn titles(result: &Value) -> Vec<String> {
    column(&result["findings"], "title")
}
