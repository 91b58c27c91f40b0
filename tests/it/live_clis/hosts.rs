//! The plugin in the real claude, idle windows of claude and codex, and what `init` writes for hosts.

use super::{drive_host, host, last_request, script_tools, sender, with_real_hosts};
use crate::support::*;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const NOTICE: &str = "Something new is in your roundtable inbox";

fn claude(sandbox: &Sandbox, arguments: &[&str]) -> String {
    Process::spawn(host(sandbox, "claude", arguments)).expect_exit(0).stdout()
}

fn with_plugin(variables: &str) -> Sandbox {
    let sandbox = with_real_hosts(variables);
    claude(&sandbox, &["plugin", "marketplace", "add", REPOSITORY]);
    claude(&sandbox, &["plugin", "install", "roundtable@roundtable"]);
    sandbox.run(&["init"]);
    sandbox
}

#[track_caller]
fn await_request(sandbox: &Sandbox, cli: &str, text: &str) {
    eventually(&format!("{cli} shows its model `{text}`"), || {
        let has_it = |it: &Received| sender(it) == Some(cli) && it.body.to_string().contains(text);
        sandbox.model.received().iter().any(has_it)
    });
}

#[test]
#[ignore = "needs the real CLIs"]
fn the_plugin_installs_and_its_commands_reach_the_server() {
    let sandbox = with_plugin("ROUNDTABLE_WAKE=1");
    for folder in [REPOSITORY.to_owned(), format!("{REPOSITORY}/packaging/plugin")] {
        assert_has(&claude(&sandbox, &["plugin", "validate", &folder]), &["Validation passed"]);
    }
    sandbox.run(&["signal", "send", "claude-code", "Left for you"]);
    let server = "mcp__plugin_roundtable_roundtable";
    script_tools(&sandbox, vec![("claude", format!("{server}__discuss").leak(), pair(json!({})))]);
    claude(&sandbox, &["-p", "/roundtable:discuss the raise", "--allowedTools", server]);
    let id = string(&sandbox.run_json(&["show", "last"])["sessionId"]);
    assert_has(&last_request(&sandbox, "claude"), &["on this: the raise", "Left for you", &id]);
    for command in ["review", "ask"] {
        claude(&sandbox, &["-p", &format!("/roundtable:{command} the lock")]);
        assert_has(
            &last_request(&sandbox, "claude"),
            &[&format!("`{command}` tool"), ": the lock"],
        );
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn an_idle_claude_wakes_for_each_signal() {
    let sandbox = with_plugin("ROUNDTABLE_WAKE=1");
    let mut window = Process::on_terminal(host(&sandbox, "claude", &["Go"]));
    await_request(&sandbox, "claude", "Go");
    for text in ["The first task", "The second task"] {
        let turns = sandbox.model.count();
        eventually("the window shows its reply", || window.stdout().contains(&format!("{turns}")));
        sandbox.run(&["signal", "send", "claude-code", text]);
        await_request(&sandbox, "claude", text);
    }
    assert_eq!(last_request(&sandbox, "claude").matches(NOTICE).count(), 2);
    window.signal(rustix::process::Signal::TERM);
    window.wait();
}

#[test]
#[ignore = "needs the real CLIs"]
fn an_idle_codex_wakes() {
    let sandbox = with_real_hosts("ROUNDTABLE_WAKE=1");
    sandbox.run(&["init", "--host", "codex"]);
    // The window also asks its model for a title, with no tools.
    sandbox.model.rule(|request| {
        let shown = request.body.to_string();
        (shown.contains("hand_over") && !shown.contains("expired_unacked"))
            .then(|| Act::Use("mcp__agent_roundtable/inbox".into(), json!({"name": "coder"})))
    });
    // Otherwise its first request may come before the server has listed its tools.
    sandbox.write(".codex/config.toml", sandbox.read(".codex/config.toml") + "required = true\n");
    let mut window = Process::on_terminal(host(&sandbox, "codex", &["--no-daemon", "Go"]));
    await_request(&sandbox, "codex", "expired_unacked");
    await_request(&sandbox, "codex", "Hand work to another agent: hand_over.");
    sandbox.run(&["signal", "send", "coder", "The first task"]);
    await_request(&sandbox, "codex", NOTICE);
    assert_lacks(&last_request(&sandbox, "codex"), &["The first task"]);
    window.signal(rustix::process::Signal::TERM);
    window.wait();
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_exec_spends_only_once_that_is_allowed() {
    let sandbox = with_real_hosts("");
    for (flags, sessions) in [(&[][..], 0), (&["--allow-calls"], 1)] {
        sandbox.run(&[&["init", "--host", "codex"], flags].concat());
        drive_host(&sandbox, "codex", vec![("discuss", pair(json!({})))]);
        assert_eq!(sandbox.run_json(&["list"]).as_array().unwrap().len(), sessions);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn opencode_connects_to_the_server_that_init_registered() {
    let mut sandbox = with_real_hosts("");
    sandbox.set("OPENCODE_DISABLE_MODELS_FETCH", 1);
    sandbox.set("OPENCODE_DISABLE_AUTOUPDATE", 1);
    sandbox.write("opencode.jsonc", "{\n  // Ours\n}\n");
    sandbox.run(&["init", "--host", "opencode"]);
    let listed =
        Process::spawn(host(&sandbox, "opencode", &["mcp", "list"])).expect_exit(0).stdout();
    assert_has(&listed, &["✓ agent-roundtable", "connected"]);
}
