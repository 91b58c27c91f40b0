//! What `init` writes for each host.

use crate::support::*;

const CORE: &str = "\"ROUNDTABLE_TOOLSETS\": \"core\"";

fn on_path() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.put_on_path();
    sandbox
}

fn settings(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&sandbox.read(file)).unwrap()
}

#[test]
fn each_host_gets_the_entry_that_it_documents() {
    let sandbox = on_path();
    sandbox.run(&["init", "--host", "vscode,opencode,zed"]);
    let env = json!({"ROUNDTABLE_TOOLSETS": "core"});
    assert_eq!(
        settings(&sandbox, ".vscode/mcp.json"),
        json!({"servers": {"agent-roundtable": {"type": "stdio", "command": "roundtable", "args": ["serve"], "env": env}}})
    );
    assert_eq!(
        settings(&sandbox, "opencode.json"),
        json!({"mcp": {"agent-roundtable": {"type": "local", "command": ["roundtable", "serve"], "timeout": 3_600_000, "environment": env}}})
    );
    assert_eq!(
        settings(&sandbox, ".zed/settings.json"),
        json!({"context_servers": {"agent-roundtable": {"command": "roundtable", "args": ["serve"], "timeout": 3600, "env": env}}})
    );
}

#[test]
fn comments_trailing_commas_and_line_ends_stay() {
    let sandbox = on_path();
    let zed = "// Ours\r\n{\r\n    \"tab_size\": 2, /* wide */\r\n    \"context_servers\": {\r\n        // The database\r\n        \"db\": {\"command\": \"db\"},\r\n    },\r\n}\r\n";
    sandbox.write(".zed/settings.json", zed);
    sandbox.write(".vscode/mcp.json", "// Nothing yet\n");
    sandbox.write("opencode.jsonc", "{\n  \"mcp\": {\"servers\": {}} // Version 2\n}\n");
    let init = ["init", "--host", "zed,vscode,opencode"];
    sandbox.run(&init);
    let edited = sandbox.read(".zed/settings.json");
    let mut lines = edited.split_inclusive('\n');
    assert!(zed.split_inclusive('\n').all(|old| lines.any(|line| line == old)), "{edited}");
    assert_has(&edited, &["\r\n        \"agent-roundtable\": {\r\n"]);
    assert_has(&sandbox.read(".vscode/mcp.json"), &["// Nothing yet\n", "agent-roundtable"]);
    let opencode: String = sandbox.read("opencode.jsonc").split_whitespace().collect();
    assert_has(&opencode, &["\"servers\":{\"agent-roundtable\"", "//Version2"]);
    assert_eq!(sandbox.run_json(&init), json!({"changed": []}));
}

#[test]
fn a_file_whose_meaning_is_unclear_is_left_alone() {
    let sandbox = on_path();
    for (text, cause) in [
        ("{'servers': {}}", "it is not JSON"),
        ("[]", "it holds no object"),
        ("{\"servers\": []}", "its `servers` is not an object"),
        ("{\"servers\": {}, \"servers\": {}}", "it has `servers` twice"),
        ("{\"servers\": {\"agent-roundtable\": {\"url\": \"http://hub\"}}}", "a server at a URL"),
    ] {
        sandbox.write(".vscode/mcp.json", text);
        assert_has(&sandbox.fail(&["init", "--host", "vscode"]), &[cause]);
        assert_eq!(sandbox.read(".vscode/mcp.json"), text);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn claude_desktop_serves_the_project_from_any_folder_and_with_no_path() {
    let sandbox = on_path();
    sandbox.write(".claude/agents/auditor.md", "You audit.");
    sandbox.run(&["init", "--host", "claude-desktop"]);
    let file = settings(&sandbox, "../home/.config/Claude/claude_desktop_config.json");
    let entry = &file["mcpServers"]["agent-roundtable"];
    let mut command = std::process::Command::new(string(&entry["command"]));
    command.args(entry["args"].as_array().unwrap().iter().map(string)).current_dir("/");
    command.env_clear().envs(&sandbox.env).env_remove("PATH");
    let id = Client::connect(command, Era::Initialize).meet(json!({"agent": "auditor"}));
    assert_eq!(sandbox.replies(&id), ["reply 1"]);
    assert_has(&sandbox.fail(&["serve", "--project", "gone"]), &["Cannot work in gone"]);
}

#[test]
fn only_a_new_project_is_given_core_and_its_later_hosts_follow() {
    let (new, used, registered) = (on_path(), on_path(), on_path());
    new.run(&["init", "--host", "codex"]);
    assert_has(&new.read(".codex/config.toml"), &["env = { ROUNDTABLE_TOOLSETS = \"core\" }"]);
    new.discuss("Raise?", &[]);
    new.run(&["init", "--host", "claude"]);
    assert_has(&new.read(".mcp.json"), &[CORE]);
    new.run(&["init", "--host", "claude", "--toolsets", "Default, mail"]);
    new.run(&["init", "--host", "claude"]);
    assert_has(&new.read(".mcp.json"), &["\"default,mail\""]);
    let wrong =
        new.spawn(&["init", "--host", "claude", "--toolsets", "mial"]).expect_exit(2).stderr();
    assert_has(&wrong, &["mial", "mail"]);

    used.discuss("Raise?", &[]);
    registered.write(".mcp.json", r#"{"mcpServers": {"agent-roundtable": {"command": "node"}}}"#);
    for sandbox in [used, registered] {
        sandbox.run(&["init", "--host", "claude,cursor"]);
        assert_lacks(
            &(sandbox.read(".mcp.json") + &sandbox.read(".cursor/mcp.json")),
            &["TOOLSETS"],
        );
    }
}

#[test]
fn codex_is_told_what_to_allow_and_it_is_written_only_if_asked() {
    let (sandbox, setting) = (on_path(), "default_tools_approval_mode = \"approve\"");
    let told = |flags: &[&str]| {
        sandbox.spawn(&[&["init", "--host", "codex"], flags].concat()).expect_exit(0).stderr()
    };
    assert_has(&told(&[]), &["codex exec", "--allow-calls", setting]);
    assert_lacks(&sandbox.read(".codex/config.toml"), &[setting]);
    assert_lacks(&(told(&["--allow-calls"]) + &told(&[])), &["codex exec"]);
    assert_has(&sandbox.read(".codex/config.toml"), &[setting]);
    assert_has(&sandbox.fail(&["init", "--host", "zed", "--allow-calls"]), &["--host codex"]);
}

#[test]
fn an_entry_that_changes_keeps_its_comments_and_what_starts_it() {
    let sandbox = on_path();
    let codex = "[mcp_servers.agent-roundtable]\n# one\ncommand = \"/opt/roundtable\" # two\n# three\n\
                 args = [\n  \"serve\", # four\n  \"--store\", \"old\",\n]\ndefault_tools_approval_mode = \"prompt\" # five\n";
    sandbox.write(".codex/config.toml", codex);
    let wrapped = r#"{"command": "op", "args": ["run", /* six */ "--", "roundtable", "serve"]}"#;
    sandbox.write(".mcp.json", format!(r#"{{"mcpServers": {{"agent-roundtable": {wrapped}}}}}"#));
    sandbox.write(
        ".cursor/mcp.json",
        r#"{"mcpServers": {"agent-roundtable": {"command": "node", "args": ["old.js"]}}}"#,
    );
    let mut init = sandbox.spawn(&[
        "init",
        "--host",
        "codex,claude,cursor",
        "--store",
        "team",
        "--allow-calls",
    ]);
    assert_has(&init.expect_exit(0).stderr(), &["mcp.json no longer starts `node old.js`"]);
    let changed = codex.replace("/opt/", "").replace("old", "team").replace("prompt", "approve");
    assert_has(&sandbox.read(".codex/config.toml"), &[&changed]);
    let claude: String = sandbox.read(".mcp.json").split_whitespace().collect();
    assert_has(
        &claude,
        &[r#""op","args":["run",/*six*/"--","roundtable","serve","--store","team"]"#],
    );
}

#[test]
fn no_command_is_kept_or_changed_without_a_word() {
    let sandbox = on_path();
    let init = |entry: &Value| {
        sandbox.write(".mcp.json", json!({"mcpServers": {"agent-roundtable": entry}}).to_string());
        let told = sandbox.spawn(&["init", "--host", "claude"]).expect_exit(0).stderr();
        (told, settings(&sandbox, ".mcp.json")["mcpServers"]["agent-roundtable"].clone())
    };
    let (told, entry) =
        init(&json!({"command": "npm", "args": ["-C", "/opt/roundtable", "start"], "cwd": "/old"}));
    assert_has(&told, &["no longer starts `npm -C /opt/roundtable start`", "its `cwd`, /old."]);
    assert_eq!(entry["command"], "roundtable");
    assert_has(&init(&json!({"command": "/opt/v2/roundtable"})).0, &["no longer starts `/opt/v2"]);
    assert_lacks(&init(&json!({"command": "roundtable"})).0, &["The entry"]);

    let shell = json!({"command": "sh", "args": ["-c", ". ~/.keys && exec roundtable serve --agent qa"], "timeout": 5});
    let (told, entry) = init(&shell);
    assert_has(&told, &["keeps `sh -c . ~/.keys"]);
    assert_eq!(entry, shell);
    let refused = sandbox.fail(&["init", "--host", "claude", "--store", "team"]);
    assert_has(&refused, &["left alone", "--store cannot be added"]);
}

#[test]
fn a_printed_entry_fits_the_file_that_it_is_for() {
    let sandbox = on_path();
    sandbox.write("opencode.json", r#"{"mcp": {"servers": {"other": {}}}}"#);
    sandbox.run(&["init", "--host", "opencode", "--toolsets", "all"]);
    let mut written = settings(&sandbox, "opencode.json");
    written["mcp"]["servers"].as_object_mut().unwrap().remove("other");
    let printed = sandbox.run(&["init", "--host", "opencode", "--print"]);
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), written);
}
