//! `doctor`, `init`, completions, and an installed binary.

use crate::support::*;

fn health(report: &Value, area: &str) -> Vec<String> {
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["area"] == area)
        .map(|check| string(&check["health"]))
        .collect()
}

#[test]
fn the_doctor_names_each_fix_and_spends_only_when_asked() {
    let mut sandbox = Sandbox::without_keys();
    sandbox.write(".claude/agents/odd.md", "---\ndescription: Fix ticket #12: now\n---\nYou fix.");
    sandbox.write("../env", "what is this\nROUNDTABLE_MAX_TOKENS=lots");
    let bare = sandbox
        .spawn(&["doctor"])
        .expect_exit(if cfg!(feature = "embedded") { 0 } else { 1 })
        .stdout();
    assert_has(
        &bare,
        &[
            "ANTHROPIC_API_KEY is not set",
            "ollama pull",
            "npm install -g @openai/codex",
            "odd.md was repaired",
            "env:1",
            "ROUNDTABLE_MAX_TOKENS is ignored",
        ],
    );

    sandbox.set("OPENAI_API_KEY", Sandbox::key("openai"));
    sandbox.model.install(&["small"]);
    assert_eq!(
        (
            health(&sandbox.run_json(&["doctor"]), "openai"),
            sandbox.model.count(),
            sandbox.store().exists()
        ),
        (vec!["ok".into()], 0, false)
    );
    sandbox.model.rule(|request| (request.model() != "small").then(|| Act::fail(401, "bad key")));
    let live = sandbox.run_json(&["doctor", "--live"]);
    assert_eq!([health(&live, "openai"), health(&live, "ollama")].concat(), ["failed", "ok"]);
}

#[test]
fn init_keeps_what_is_there_and_changes_nothing_the_second_time() {
    let sandbox = Sandbox::new();
    sandbox.put_on_path();
    sandbox.git(&["init"]);
    sandbox.write(".claude/agents/cfo.md", "Mine.");
    sandbox.write(".mcp.json", "{\r\n\t\"z\": 1,\r\n\t\"mcpServers\": {\"db\": {\"command\": \"db\"}, \"agent-roundtable\": {\"command\": \"node\", \"env\": {\"A\": \"b\"}}}\r\n}");
    sandbox.write(".codex/config.toml", "# Ours\nmodel = \"x\"  # keep\n");
    let init = ["init", "--host", "claude,codex,gemini,cursor", "--no-git-inboxes"];
    let before = Sandbox::files(&sandbox.project);
    assert_has(
        &sandbox.run(&[&init[..], &["--print"]].concat()),
        &["[mcp_servers.agent-roundtable]", "\"command\": \"roundtable\""],
    );
    assert_eq!(Sandbox::files(&sandbox.project), before);

    sandbox.run(&init);
    let claude = sandbox.read(".mcp.json");
    assert!(claude.starts_with("{\r\n\t\"z\": 1,\r\n"), "{claude}");
    assert_eq!(
        serde_json::from_str::<Value>(&claude).unwrap()["mcpServers"],
        json!({"db": {"command": "db"}, "agent-roundtable": {"command": "roundtable", "env": {"A": "b"}, "args": ["serve"], "timeout": 3_600_000}})
    );
    assert_has(
        &sandbox.read(".codex/config.toml"),
        &["# Ours\nmodel = \"x\"  # keep\n", "tool_timeout_sec = 3600"],
    );
    assert_eq!(sandbox.read(".claude/agents/cfo.md"), "Mine.");
    assert_has(&sandbox.read(".claude/agents/skeptic.md"), &["You are the skeptic."]);

    let once = Sandbox::files(&sandbox.project);
    assert_eq!(
        (sandbox.run_json(&init), Sandbox::files(&sandbox.project)),
        (json!({"changed": []}), once)
    );
    sandbox.run(&["signal", "send", "qa", "Hi"]);
    assert!(!sandbox.git(&["status", "--short", "--untracked-files"]).contains("collections"));
}

#[test]
fn init_leaves_a_file_that_it_cannot_keep_whole() {
    let sandbox = Sandbox::new();
    sandbox.write(".gemini/settings.json", "{ \"a\": 1 \"b\": 2 }");
    assert_has(
        &sandbox.fail(&["init", "--host", "claude,gemini"]),
        &["settings.json was left alone", "--print"],
    );
    assert_eq!(Sandbox::files(&sandbox.project).len(), 1);
    assert_has(
        &sandbox.run(&["init", "--host", "cursor", "--print"]),
        &[sandbox.binary.to_str().unwrap()],
    );
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_has(&Sandbox::new().run(&["completions", shell]), &["discuss", "max-rounds"]);
    }
}

#[test]
#[ignore = "needs an installed binary"]
fn an_installed_binary_needs_no_checkout() {
    let mut sandbox = Sandbox::new();
    sandbox.binary = std::env::var("ROUNDTABLE_LIVE_BINARY")
        .expect("run this through tests/live/install")
        .into();
    std::fs::remove_dir(sandbox.project.join(".git")).unwrap();
    assert_eq!(sandbox.replies(&sandbox.discuss("Raise?", &[])), ["reply 1", "reply 2"]);
    assert_has(&sandbox.run(&["capabilities", "budgets"]), &["ROUNDTABLE_BUDGET_USD"]);
}

#[test]
fn init_keeps_the_arguments_of_an_entry_that_is_ours() {
    let sandbox = Sandbox::new();
    sandbox.put_on_path();
    let entry = json!({"command": "/opt/roundtable", "args": ["serve", "--store", "old", "--agent", "backend"]});
    sandbox.write(".mcp.json", json!({"mcpServers": {"agent-roundtable": entry}}).to_string());
    sandbox.run(&["init", "--host", "claude", "--host", "codex", "--store", "team"]);
    let written = [".mcp.json", ".codex/config.toml"].map(|file| sandbox.read(file));
    let args = &serde_json::from_str::<Value>(&written[0]).unwrap()["mcpServers"]["agent-roundtable"]
        ["args"];
    assert_eq!(*args, json!(["serve", "--store", "team", "--agent", "backend"]));
    sandbox.run(&["init", "--host", "claude", "--host", "codex"]);
    assert_eq!([".mcp.json", ".codex/config.toml"].map(|file| sandbox.read(file)), written);
}

#[test]
fn doctor_names_a_misspelt_variable_or_toolset_and_an_unreadable_env_file() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_PROVIDR", "ollama");
    sandbox.set("ROUNDTABLE_TOOLSETS", "mial");
    sandbox.set("ROUNDTABLE_ENV_FILE", "nope.env");
    let report = sandbox.run(&["doctor"]);
    assert_has(
        &report,
        &["Did you mean ROUNDTABLE_PROVIDER?", "`mial` is ignored", "nope.env is the one for keys"],
    );
    assert_eq!(report.matches("is no variable").count(), 1);
}

#[test]
fn blanks_that_editors_leave_reach_no_model_and_another_encoding_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/cfo.md", "Count. \t\nTwice.  \n\n");
    sandbox.write("context.md", "One. \nTwo.\n\n\n");
    sandbox.discuss("Raise?", &["--context-file", "context.md"]);
    let first = &sandbox.model.received()[0];
    assert_has(&(first.system() + &first.last()), &["Count.\nTwice.\n\nYou are", "One.\nTwo.\n"]);
    sandbox.write(".claude/agents/doubter.md", b"---\nname: skeptic\n---\nNa\xefve.");
    assert_has(
        &sandbox.fail(&["discuss", "Raise?", "--agents", "cfo,skeptic"]),
        &["doubter.md", "not UTF-8"],
    );
}

#[test]
fn a_file_that_was_pasted_badly_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    for (yaml, toml, cause) in [
        ("```yaml\ntable: decide\n```", "```toml\nmodel = \"x\"\n```", "Markdown fence"),
        ("topic:\u{a0}Well?\ntable: decide", "model =\u{a0}\"x\"", "no-break space"),
    ] {
        sandbox.write(".claude/roundtable/triggers/job.yaml", yaml);
        sandbox.write(".codex/config.toml", toml);
        assert_has(&sandbox.fail(&["trigger", "show", "job"]), &["job.yaml:", cause]);
        assert_has(&sandbox.fail(&["init", "--host", "codex"]), &["line 1", cause]);
    }
}
