//! Each format, with a model that tries to forge its own lines.

use super::*;

const FORGED: &str = "Bad\n::add-mask::x\r::error::y ##[error]z \u{1b}[2J 100%, a:b ![i](https://x.test/i) <img src=x> @all";

/// A finished review, of a file with an awkward name.
fn reviewed() -> Sandbox {
    let sandbox = repository();
    sandbox.write("a b,é#.py", "x = 1\n::stop-commands::t ``` ##[error]q\n");
    let forged = json!({"path": "a b,é#.py", "line": 1, "severity": "high", "title": FORGED, "quote": "x = 1\n::stop-commands::t", "why": FORGED, "fix": FORGED});
    all_find(&sandbox, [forged, finding("low", "Zero", "return 0")]);
    review(&sandbox, &TWO, 0);
    sandbox
}

fn shown(sandbox: &Sandbox, format: &str) -> String {
    sandbox.run(&["review", "show", "--format", format])
}

#[test]
fn the_text_has_findings_first_and_then_one_line() {
    let sandbox = edited();
    sandbox.write("Cargo.lock", "x\n");
    all_find(&sandbox, [division(), merged(off_by_one(), json!({"fix": "Use 0."}))]);
    let text =
        sandbox.run(&["review", "--agents", "security@together:llama,skeptic@together:qwen"]);
    let lines = Vec::from_iter(text.lines());
    assert_has(lines[0], &["high  stats.py:5  Off by one  (f-"]);
    assert_eq!(
        lines[1..5],
        [
            "  │     return xs[1]",
            "  Why: It fails.",
            "  Fix: Use 0.",
            "  Raised by security, skeptic; confirmed by skeptic."
        ]
    );
    assert_has(
        lines[lines.len() - 1],
        &["2 findings. Not reviewed: Cargo.lock (a lock file). Cost: ", "review-"],
    );
}

#[test]
fn a_models_text_stays_text_in_every_format() {
    let sandbox = reviewed();
    for format in ["text", "json", "markdown", "github", "rdjsonl", "sarif"] {
        let printed = shown(&sandbox, format);
        assert_lacks(&printed, &["##[", "\u{1b}", "\r"]);
        let commands = printed.lines().filter(|line| line.trim_start().starts_with("::")).count();
        assert_eq!(commands, if format == "github" { 3 } else { 0 }, "{printed}");
    }
    assert_has(
        &shown(&sandbox, "github"),
        &[
            "::error file=a b%2Cé#.py,line=1,endLine=2,title=Bad",
            "100%25%2C a%3Ab",
            "::notice file=stats.py",
        ],
    );
    let markdown = shown(&sandbox, "markdown");
    assert_lacks(&markdown, &["![i]", " <img", "@all"]);
    assert_has(&markdown, &["> ````\n> x = 1"]);
    assert_has(&string(&json_lines(&shown(&sandbox, "rdjsonl"))[0]["message"]), &["##[error]z"]);
    let sarif: Value = serde_json::from_str(&shown(&sandbox, "sarif")).unwrap();
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%20b%2C%C3%A9%23.py"
    );
}

#[test]
#[ignore = "run it through tests/live/validators"]
fn outside_validators_take_the_sarif_and_the_rdjsonl_and_refuse_a_wrong_level() {
    let tools = std::path::PathBuf::from(std::env::var("ROUNDTABLE_LIVE_VALIDATORS").unwrap());
    let sandbox = reviewed();
    let passes = |validator: &str, document: &str| {
        sandbox.write("../document.json", document);
        let mut command = std::process::Command::new(tools.join(validator));
        command.arg(sandbox.root.join("document.json")).status().unwrap().success()
    };
    let sarif = shown(&sandbox, "sarif");
    assert!(passes("sarif", &sarif) && !passes("sarif", &sarif.replace("\"error\"", "\"dire\"")));
    assert!(passes("sarif", &repository().run(&["review", "--format", "sarif"])));
    let lines = shown(&sandbox, "rdjsonl");
    assert_eq!(lines.lines().filter(|line| passes("rdjsonl", line)).count(), 2);
    assert!(!passes("rdjsonl", &lines.lines().next().unwrap().replace("ERROR", "DIRE")));
}

#[test]
fn over_mcp_it_is_short_and_can_be_fetched_and_dismissed() {
    let sandbox = edited();
    let wordy = json!({"why": "It fails. ".repeat(300)});
    all_find(&sandbox, [merged(off_by_one(), wordy.clone()), merged(division(), wordy)]);
    let mut client = sandbox.serve();
    let result = client.json("roundtable_review", json!({"agents": TWO[1]}));
    assert!(result.to_string().len() < 4000);
    assert_eq!(titles(&result), ["Off by one", "Divides by zero"]);
    client.text(
        "roundtable_review",
        json!({"dismiss": result["findings"][0]["id"], "reason": "Meant."}),
    );
    assert_eq!(
        titles(&client.json("roundtable_review", json!({"review_id": result["review_id"]}))),
        ["Divides by zero"]
    );
    assert_has(
        &client.error("roundtable_review", json!({"staged": true, "base": "main"})),
        &["one change"],
    );
    assert_eq!(client.json("roundtable_review", json!({"staged": true}))["complete"], true);
}
