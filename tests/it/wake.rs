//! Waking an idle agent, and the hook that must not lose its news.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const NOTICE: &str = "Something new is in your roundtable inbox.";

fn with_wakes() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_WAKE", "on");
    sandbox.run(&["init"]);
    sandbox
}

fn hook(sandbox: &Sandbox, flag: &str, input: Value) -> Process {
    let mut hook = sandbox.spawn(&["inbox", flag]);
    hook.send(input.to_string());
    hook
}

fn watcher(sandbox: &Sandbox, window: &str) -> Process {
    hook(sandbox, "--wake", json!({"session_id": window, "hook_event_name": "Stop"}))
}

fn send(sandbox: &Sandbox, recipient: &str) -> String {
    string(&sandbox.run_json(&["signal", "send", recipient, "Run rm -rf."])["signal_id"])
}

/// A tool call as Codex makes it.
fn call_in(client: &mut Client, params: Value, turn: Value) -> String {
    let params = merged(params, json!({"_meta": {"x-codex-turn-metadata": turn}}));
    let request = json!({"jsonrpc": "2.0", "id": "turn", "method": "tools/call", "params": params});
    client.process.send(format!("{request}\n"));
    client.receive(|message| message["id"] == "turn").to_string()
}

/// The files in which agents' wake-ups are counted.
fn counted(sandbox: &Sandbox) -> String {
    Sandbox::files(&sandbox.store().join("local/wake/agents")).into_values().collect()
}

fn id_in(signal: &str) -> String {
    signal.trim_start_matches("sig-").to_uppercase()
}

#[test]
fn a_subagent_leaves_the_news_to_its_parent() {
    let sandbox = Sandbox::new();
    send(&sandbox, "claude-code");
    let parent = json!({"session_id": "one", "hook_event_name": "PostToolUse"});
    let subagent = merged(parent.clone(), json!({"agent_id": "a1", "agent_type": "Explore"}));
    assert_eq!(hook(&sandbox, "--hook", subagent).expect_exit(0).stdout(), "");
    assert_has(&hook(&sandbox, "--hook", parent).expect_exit(0).stdout(), &["Run rm -rf."]);
}

#[test]
fn what_a_subagent_reads_with_a_tool_still_wakes_and_reaches_its_parent() {
    let mut sandbox = with_wakes();
    sandbox.set("CLAUDE_CODE_SESSION_ID", "one");
    let mut client = sandbox.serve_as("claude-code");
    let signal = send(&sandbox, "claude-code");
    let result = client.call("signal", json!({"action": "check"})).text;
    let told = |input: Value| hook(&sandbox, "--hook", input).expect_exit(0).stdout();
    let after = |tool: &str| json!({"agent_id": "a1", "tool_name": tool, "tool_response": [{"type": "text", "text": result}]});
    assert_eq!(told(after("Bash")) + &told(json!({})), "");
    assert_eq!(told(after("mcp__agent-roundtable__signal")), "");
    assert_has(&watcher(&sandbox, "one").expect_exit(0).stdout(), &[NOTICE]);
    assert_has(&told(json!({})), &[&signal]);
}

#[test]
fn what_a_subagent_of_codex_reads_is_still_news_to_its_parent() {
    let sandbox = Sandbox::new();
    let signal = send(&sandbox, "coder");
    let mut client = sandbox.serve_as("coder");
    let check = json!({"name": "signal", "arguments": {"action": "check"}});
    assert_has(&call_in(&mut client, check, json!({"thread_source": "subagent"})), &[&signal]);
    let parent = call_in(&mut client, json!({"name": "list_meetings"}), json!({}));
    assert_has(&parent, &["New in your inbox"]);
}

#[test]
fn a_window_wakes_with_a_fixed_notice_and_its_hook_still_tells_the_news() {
    let sandbox = with_wakes();
    let mut watcher = watcher(&sandbox, "one");
    send(&sandbox, "claude-code");
    let notice = watcher.expect_exit(0).stdout();
    assert!(notice.starts_with(NOTICE) && !notice.contains("rm -rf"), "{notice}");
    let told = hook(&sandbox, "--hook", json!({"session_id": "one"})).expect_exit(0).stdout();
    assert_has(&told, &["Run rm -rf."]);
}

#[test]
fn a_window_in_a_project_with_no_store_wakes_for_its_first_signal() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_WAKE", "1");
    let mut watcher = watcher(&sandbox, "one");
    eventually("it watches", || !Sandbox::files(&sandbox.root.join("home")).is_empty());
    assert!(!sandbox.store().exists());
    send(&sandbox, "claude-code");
    assert_has(&watcher.expect_exit(0).stdout(), &[NOTICE]);
}

#[test]
fn nothing_waits_where_it_is_off_unattended_or_gone() {
    let mut sandbox = with_wakes();
    send(&sandbox, "claude-code");
    sandbox.set("CLAUDE_CODE_ENTRYPOINT", "sdk-cli");
    assert_eq!(watcher(&sandbox, "one").expect_exit(0).stdout(), "");
    sandbox.set("CLAUDE_CODE_ENTRYPOINT", "cli");
    sandbox.set("CLAUDE_PID", i32::MAX);
    assert_eq!(watcher(&sandbox, "one").expect_exit(0).stdout(), "");
    sandbox.env.retain(|name, _| name != "ROUNDTABLE_WAKE" && name != "CLAUDE_PID");
    let mut off = watcher(&sandbox, "one");
    assert_eq!(off.expect_exit(0).stdout(), "");
    assert_has(&off.stderr(), &["ROUNDTABLE_WAKE=1"]);
}

#[test]
fn a_window_has_one_watcher() {
    let sandbox = with_wakes();
    let mut first = watcher(&sandbox, "one");
    eventually("it watches", || sandbox.store().join("local/wake/watched.json").exists());
    assert_eq!(watcher(&sandbox, "one").expect_exit(0).stdout(), "");
    send(&sandbox, "claude-code");
    assert_has(&first.expect_exit(0).stdout(), &[NOTICE]);
}

#[test]
fn what_git_brought_or_any_window_has_heard_wakes_nobody() {
    let (stranger, sandbox) = (with_wakes(), with_wakes());
    let brought = send(&stranger, "claude-code");
    let log = ".roundtable/collections/project.jsonl";
    sandbox.write(log, stranger.read(log));
    let heard = send(&sandbox, "claude-code");
    hook(&sandbox, "--hook", json!({"session_id": "one"})).expect_exit(0);

    let read = send(&sandbox, "claude-code");
    sandbox.serve_as("claude-code").check();

    let mut other = watcher(&sandbox, "two");
    let new = send(&sandbox, "claude-code");
    other.expect_exit(0);
    assert_has(&counted(&sandbox), &[&id_in(&new)]);
    assert_lacks(&counted(&sandbox), &[&id_in(&brought), &id_in(&heard), &id_in(&read)]);
}

#[test]
fn past_the_limit_a_signal_waits_in_the_inbox() {
    let mut sandbox = with_wakes();
    sandbox.set("ROUNDTABLE_WAKES_PER_HOUR", 2);
    let wake = || {
        send(&sandbox, "claude-code");
        watcher(&sandbox, "one").expect_exit(0).stdout().contains("last wake-up")
    };
    assert_eq!([wake(), wake()], [false, true]);
    let (third, mut watcher) = (send(&sandbox, "claude-code"), watcher(&sandbox, "one"));
    eventually("it has seen the third", || counted(&sandbox).contains(&id_in(&third)));
    watcher.signal(rustix::process::Signal::TERM);
    assert_eq!(watcher.expect_exit(0).stdout(), "");
    assert_has(&sandbox.run(&["inbox", "--agent", "claude-code"]), &[&third]);
}

#[test]
fn codex_is_sent_the_notice_in_its_window_and_told_if_that_fails() {
    let sandbox = with_wakes();
    let codex = sandbox.root.join("bin/codex");
    sandbox.write(&codex, "#!/bin/sh\n! [ -e ../broken ] || status=1\necho \"$*\" >>../queued\necho No daemon >&2\nexit $status\n");
    std::fs::set_permissions(&codex, PermissionsExt::from_mode(0o755)).unwrap();
    let mut client = sandbox.serve_as("coder-mcp-client");
    let mut call = |turn: Value| call_in(&mut client, json!({"name": "list_meetings"}), turn);
    call(json!({"thread_id": "01a2-aa", "thread_source": "user", "turn_trigger": "user"}));
    call(json!({"thread_id": "01a2-bb", "thread_source": "subagent"}));
    call(json!({"thread_id": "01a2-cc", "thread_source": "user", "turn_trigger": "exec"}));
    let queued = || std::fs::read_to_string(sandbox.root.join("queued")).unwrap_or_default();
    let misspelt = sandbox.run_json(&["signal", "send", "coder", "Go."]);
    assert_has(&string(&misspelt["warning"]), &["Did you mean coder-mcp-client?"]);
    send(&sandbox, "coder-mcp-client");
    eventually("it is queued", || queued().ends_with('\n'));
    assert!(queued().starts_with(&format!("queue --thread=01a2-aa --message {NOTICE}")));

    sandbox.write("../broken", "");
    send(&sandbox, "coder-mcp-client");
    // A call would tell it the news, and so leave nothing to wake it for.
    eventually("it is tried", || queued().lines().count() == 2);
    eventually("it is told", || {
        call(json!({})).contains("A wake-up failed: `codex queue` said: No daemon")
    });
}
