//! Replays and exports, from the log alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn replayed_prompts_are_the_requests_that_were_received() {
    for provider in ["anthropic", "openai", "ollama"] {
        let sandbox = Sandbox::new();
        sandbox.write(".claude/agents/cfo.md", "You count.");
        let id = sandbox.discuss("Raise?", &["--provider", provider, "--context", "Nine months."]);
        sandbox.run(&["nudge", &id, "Assume a flat valuation."]);
        sandbox.write(".claude/agents/cfo.md", "You count twice.");
        sandbox.run(&["continue", &id]);
        sandbox.run(&["end", &id, "--summary"]);
        sandbox.write(".claude/agents/cfo.md", "Nobody was told this.");

        let lines = json_lines(&sandbox.run(&["replay", &id, "--prompts", "--json"]));
        let as_sent = |line: &Value| -> Vec<(String, String)> {
            let messages = line["messages"].as_array().unwrap().iter();
            std::iter::once(("system".into(), string(&line["system"])))
                .chain(messages.map(|m| (string(&m["role"]), string(&m["content"]))))
                .collect()
        };
        let replayed: Vec<_> = lines.as_array().unwrap().iter().map(as_sent).collect();
        let received: Vec<_> = sandbox.model.received().iter().map(|it| it.dialogue()).collect();
        assert_eq!(replayed, received);
        assert_eq!(keys(&lines[0]), ["seq", "seat", "reply", "system", "messages"]);
        assert_has(&lines[2].to_string(), &["You count twice.", "Assume a flat valuation."]);
        assert_has(&sandbox.run(&["replay", &id, "--prompts"]), &["│ You count.", "└ reply"]);
    }
}

#[test]
fn a_lone_file_plays_in_a_read_only_folder_and_nothing_is_written() {
    let recorder = Sandbox::new();
    let id = recorder.discuss("Raise?", &[]);
    let log = recorder.read(recorder.log_path(&id));

    let sandbox = Sandbox::without_keys();
    let utf16: Vec<u8> =
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write("sent.jsonl", &log);
    sandbox.write("powershell.jsonl", utf16);
    fs::set_permissions(&sandbox.project, fs::Permissions::from_mode(0o555)).unwrap();
    let before = Sandbox::files(&sandbox.root);
    let played = sandbox.run(&["replay", "sent.jsonl"]);
    assert_has(&played, &["Raise?", "cfo", "reply 1", "skeptic", "reply 2"]);
    assert_eq!(sandbox.run(&["replay", "powershell.jsonl"]), played);
    assert_eq!(sandbox.spawn(&["replay", "-"]).send(&log).expect_exit(0).stdout(), played);
    assert_eq!((Sandbox::files(&sandbox.root), sandbox.model.count()), (before, 0));
    fs::set_permissions(&sandbox.project, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_replay_stops_steps_and_reports_damage() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    let replies = |extra: &[&str]| {
        column(&json_lines(&sandbox.run(&[&["replay", &id, "--json"], extra].concat())), "reply")
    };
    assert_eq!(replies(&["--until", "4"]), ["reply 1"]);
    assert_eq!(replies(&["--speed", "1000"]), ["reply 1", "reply 2"]);

    let mut stepping = sandbox.spawn(&["replay", &id, "--step"]);
    eventually("the first turn shows", || stepping.stdout().contains("reply 1"));
    assert!(!stepping.send("q\n").expect_exit(0).stdout().contains("reply 2"));
    assert_has(
        &sandbox.spawn(&["replay", &id, "--step"]).send("\n").expect_exit(0).stdout(),
        &["reply 2"],
    );

    let log = sandbox.read(sandbox.log_path(&id));
    sandbox.write("bad.jsonl", log.replace(r#"{"v":1,"seq":5"#, "oops"));
    let mut damaged = sandbox.spawn(&["replay", "bad.jsonl"]);
    assert_has(&damaged.expect_exit(1).stdout(), &["reply 1"]);
    assert_has(&damaged.stderr(), &["bad.jsonl:5"]);
}

#[test]
fn exports_are_whole_and_inert() {
    let sandbox = Sandbox::new();
    sandbox
        .model
        .script([Act::say("**Wait.** <script>alert(1)</script> [x](javascript:alert(1))")]);
    let id = sandbox.discuss("Raise <now>?", &[]);
    assert_eq!(sandbox.run(&["export", &id, "--format", "md"]), sandbox.transcript(&id));

    let exported: Value =
        serde_json::from_str(&sandbox.run(&["export", &id, "--format", "json"])).unwrap();
    assert_eq!(exported["events"], json!(sandbox.events(&id)));
    assert_eq!(column(&exported["messages"], "agent"), ["cfo", "skeptic"]);

    sandbox.run(&["export", &id, "--output", "page.html"]);
    let page = sandbox.read("page.html");
    assert_has(
        &page,
        &["<strong>Wait.</strong>", "&lt;script&gt;", "Raise &lt;now&gt;?", "<style>"],
    );
    for active in ["<script", "javascript:", "src=", "<link"] {
        assert!(!page.contains(active), "{active}");
    }
}
