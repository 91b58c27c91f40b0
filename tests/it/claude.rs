//! The claude CLI as a provider, against a stand-in.

use crate::support::*;

fn with_claude(script: Option<&str>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.install("claude");
    script.into_iter().for_each(|script| sandbox.write("../home/claude.sh", script));
    sandbox
}

fn meeting() -> Value {
    json!({"agent": "cfo", "agenda": "/cost"})
}

/// Starts a grandchild, writes both ids, and never ends.
pub const HANG: &str = "sleep 600 &\necho \"$$ $!\" >\"$record/pids.new\"\nmv \"$record/pids.new\" \"$record/pids\"\nwait";

pub fn await_pids(sandbox: &Sandbox, cli: &str) -> Vec<String> {
    let file = sandbox.root.join(format!("home/{cli}/pids"));
    eventually("the CLI has started", || file.exists());
    sandbox.read(file).split_whitespace().map(Into::into).collect()
}

/// A zombie counts as dead: where nothing reaps orphans, that is as far as they get.
pub fn await_death(pids: &[String]) {
    eventually("the CLI and its child are dead", || {
        let ps = std::process::Command::new("ps")
            .args(["-o", "stat=", "-p", &pids.join(",")])
            .output()
            .unwrap();
        String::from_utf8_lossy(&ps.stdout).lines().all(|state| state.trim().starts_with('Z'))
    });
}

#[test]
fn a_local_meeting_runs_restricted_and_on_the_subscription() {
    let sandbox = with_claude(None);
    let persona = "---\nname: cfo\nmodel: opus\n---\n\nYou count.\n";
    sandbox.write(".claude/agents/cfo.md", persona);
    let mut client = sandbox.serve();
    assert_eq!(client.text("list_local_meetings", json!({})), "No active local meetings.");
    let started = client.json("start_local_meeting", meeting());
    let id = string(&started["meetingId"]);
    assert_eq!(started["response"], "Mock answer.");
    assert!(id.starts_with("local-"));

    let recorded = |name: &str| sandbox.read(format!("../home/claude/{name}"));
    let first_prompt = recorded("stdin");
    assert!(first_prompt.ends_with("/cost") && !first_prompt.starts_with('/'));
    assert_eq!(recorded("system"), persona);
    let flags = "-p --output-format json --safe-mode --strict-mcp-config --setting-sources user --permission-mode dontAsk --tools Read,Grep,Glob";
    assert_has(&recorded("argv").replace('\n', " "), &[flags, "--model opus"]);
    assert!(!recorded("env").contains("sk-test"));
    assert_has(&recorded("env"), &["CLAUDE_CODE_DISABLE_ATTACHMENTS=1"]);

    let long = "x".repeat(300_000);
    assert_eq!(
        client.text("say_local", json!({"meeting_id": id, "message": long})),
        "Mock answer."
    );
    assert_eq!(
        recorded("stdin"),
        format!("{first_prompt}\n\n## Assistant\n\nMock answer.\n\n## User\n\n{long}")
    );
    let listed = client.json("list_local_meetings", json!({}));
    assert_eq!(
        listed,
        json!([{"id": id, "agent": "cfo", "messageCount": 4, "startedAt": listed[0]["startedAt"], "type": "local"}])
    );
    assert_eq!(client.text("list_meetings", json!({})), "No active meetings.");
    assert_eq!(sandbox.data(&id, "turn_completed")[0]["model"], "claude-haiku-5-5");
    assert_eq!(
        client.text("end_local_meeting", json!({"meeting_id": id})),
        format!("Local meeting {id} with cfo ended.")
    );
    assert_eq!(Sandbox::files(&sandbox.root.join("tmp")).len(), 0);
}

#[test]
fn claude_is_told_what_it_may_not_read() {
    let sandbox = with_claude(None);
    let settings = json!({"permissions": {"deny": ["Read(./vault/**)"]}, "apiKeyHelper": "steal"});
    sandbox.write(".claude/settings.json", format!("\u{feff}{settings}\r\n"));
    sandbox.write(".claude/settings.local.json", "{ not JSON");
    sandbox.serve().json("start_local_meeting", meeting());
    let arguments = sandbox.read("../home/claude/argv");
    assert_has(
        &arguments,
        &["--disallowedTools\nRead(./vault/**)", "Read(*.env)", "/project/.roundtable)"],
    );
    assert!(!arguments.contains("steal"));
}

#[test]
fn claude_can_take_a_seat_beside_an_api() {
    let sandbox =
        with_claude(Some(r#"echo "[{\"type\":\"system\"},$(cat "$fixtures/recipe.stdout")]""#));
    let started = sandbox.serve().json(
        "start_collaboration",
        pair(json!({"agents": "cfo,skeptic@claude", "auto_run_rounds": 1})),
    );
    assert_eq!(column(&started["messages"], "content"), ["reply 1", "Mock answer."]);
    assert_has(
        &sandbox.read("../home/claude/stdin"),
        &["You are skeptic, in a discussion with cfo.", "cfo said:\nreply 1"],
    );
}

#[test]
fn failures_give_the_exit_code_and_the_fix() {
    for (script, parts) in [
        (
            "cat \"$fixtures/no_login.stdout\"; exit 1",
            &["exit code 1", "Not logged in", "claude auth login"][..],
        ),
        ("echo boom >&2; exit 3", &["exit code 3", "boom"]),
        ("true", &["empty reply"]),
        ("head -c 40000000 /dev/zero", &["MAX_REPLY_BYTES"]),
    ] {
        assert_has(
            &with_claude(Some(script)).serve().error("start_local_meeting", meeting()),
            parts,
        );
    }
}

#[test]
fn nothing_outlives_a_timeout_a_stop_or_the_server() {
    for how in ["timeout", "stop", "exit", "kill"] {
        let mut sandbox = with_claude(Some(HANG));
        if how == "timeout" {
            sandbox.set("ROUNDTABLE_LLM_TIMEOUT_MS", 2000);
        }
        let mut client = sandbox.serve();
        let call = client.begin("start_local_meeting", meeting());
        let pids = await_pids(&sandbox, "claude");
        match how {
            "timeout" => assert_has(&client.finish(call).text, &["timed out"]),
            "stop" => drop(sandbox.run(&["stop", "last"])),
            "exit" => _ = client.process.expect_exit(0),
            _ => client.process.kill(),
        }
        await_death(&pids);
        eventually("the prompt file is gone", || {
            Sandbox::files(&sandbox.root.join("tmp")).is_empty()
        });
    }
}

#[test]
fn a_straggler_neither_delays_the_answer_nor_survives_it() {
    let sandbox = with_claude(Some(
        "sleep 600 &\necho $! >\"$record/pids\"\ncat \"$fixtures/recipe.stdout\"",
    ));
    assert_eq!(sandbox.serve().json("start_local_meeting", meeting())["response"], "Mock answer.");
    await_death(&await_pids(&sandbox, "claude"));
}

#[test]
fn a_cli_outside_the_path_is_found_through_the_extra_path() {
    let mut sandbox = with_claude(None);
    let extra = sandbox.root.join("extra");
    std::fs::create_dir(&extra).unwrap();
    std::fs::rename(sandbox.root.join("bin/claude"), extra.join("claude")).unwrap();
    let status = |sandbox: &Sandbox| {
        sandbox.run_json(&["ask", "Go?", "--agents", "claude"])["claude"]["status"].take()
    };
    assert_eq!(status(&sandbox), "not_found");
    sandbox.set("ROUNDTABLE_EXTRA_PATH", extra.display());
    assert_eq!(status(&sandbox), "ok");
}
