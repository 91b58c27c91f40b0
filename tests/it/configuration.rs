use std::fs;

use crate::support::*;

fn store_seen_from(sandbox: &Sandbox, folder: &str, args: &[&str]) -> String {
    let mut command = sandbox.command(args);
    fs::create_dir_all(sandbox.project.join(folder)).unwrap();
    command.current_dir(sandbox.project.join(folder));
    let store = string(
        &Client::connect(command, Era::Initialize).json("debug_env", json!({}))["store_dir"],
    );
    store.strip_prefix(sandbox.root.to_str().unwrap()).unwrap().to_owned()
}

#[test]
fn the_store_is_found_in_the_documented_order() {
    let mut sandbox = Sandbox::new();
    assert_eq!(store_seen_from(&sandbox, "/", &[]), "/home/.local/share/roundtable");
    sandbox.write("store/store.json", r#"{"name": "a shop"}"#);
    assert_eq!(store_seen_from(&sandbox, "src/deep", &[]), "/project/.roundtable");
    sandbox.write("store/store.json", r#"{"format": 1}"#);
    assert_eq!(store_seen_from(&sandbox, "src/deep", &[]), "/project/store");
    sandbox.set("ROUNDTABLE_STORE_DIR", "~/kept");
    assert_eq!(store_seen_from(&sandbox, ".", &[]), "/home/kept");
    assert_eq!(store_seen_from(&sandbox, ".", &["--store", "../flag"]), "/flag");
}

#[test]
fn git_sees_only_what_is_shared() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);

    let mut client = sandbox.serve();
    let id = client.collaborate(json!({}));
    client.collaborate(json!({"scope": "personal"}));
    client.listed();
    let untracked = sandbox
        .git(&["ls-files", "--others", "--exclude-standard", ".roundtable"])
        .replace(".roundtable/", "");
    assert_eq!(
        untracked,
        format!(
            ".gitattributes\n.gitignore\nsessions/{id}.jsonl\nstore.json\ntranscripts/{id}.md\n"
        )
    );
    assert_eq!(sandbox.read(".roundtable/store.json"), "{\"format\": 1}\n");
}

#[test]
fn a_personal_session_is_for_its_user_alone() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_SCOPE", "personal");
    let mut pat = sandbox.serve();
    let shared = pat.collaborate(json!({"scope": "shared"}));
    let personal = pat.collaborate(json!({}));
    assert!(sandbox.store().join(format!("personal/transcripts/{personal}.md")).exists());
    assert_eq!(pat.listed()["id"], personal);

    sandbox.set("ROUNDTABLE_USER", "sam");
    let mut sam = sandbox.serve();
    assert_eq!(column(&sam.json("list_collaborations", json!({})), "id"), [shared.as_str()]);
    assert_eq!(sam.json("session_get", json!({"session_id": "last"}))["sessionId"], shared);
    for tool in ["session_get", "session_stop", "continue_collaboration", "end_collaboration"] {
        assert_has(
            &sam.error(tool, json!({"session_id": personal, "collaboration_id": personal})),
            &["not found"],
        );
    }
}

#[test]
fn a_store_of_a_later_format_is_not_written() {
    let sandbox = Sandbox::new();
    sandbox.write(".roundtable/store.json", r#"{"format": 2}"#);
    assert_has(
        &sandbox.serve().error("start_collaboration", pair(json!({}))),
        &["format 2", "Upgrade"],
    );
    assert_eq!((Sandbox::files(&sandbox.store()).len(), sandbox.model.count()), (1, 0));
}

#[test]
fn our_env_file_wins_and_the_projects_is_never_read() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_OPENAI_MODEL", "from-host");
    sandbox.set("ROUNDTABLE_OLLAMA_MODEL", "from-host");
    sandbox.set("OPENAI_COMPATIBLE_API_KEY", "short-key-1");
    sandbox.env.remove("TOGETHER_API_KEY");
    sandbox.write("../env", "ROUNDTABLE_OPENAI_MODEL=from-file\nROUNDTABLE_OLLAMA_MODEL=\nnonsense\nROUNDTABLE_MAX_TOKENS=lots\n");
    sandbox.write(".env", "ROUNDTABLE_TOGETHER_MODEL=from-project\n");
    let mut client = sandbox.serve();
    let debug = client.json("debug_env", json!({}));
    let models =
        ["openai", "ollama", "together"].map(|provider| string(&debug["default_models"][provider]));
    assert_eq!(models, ["from-file", "from-host", "zai-org/GLM-5.3"]);
    let shown = [
        &debug["openai_api_key"],
        &debug["openai_compatible"]["api_key"],
        &debug["together_api_key"],
    ]
    .map(string);
    assert_eq!(shown, ["configured (sk-tes...)", "configured", "NOT SET"]);
    assert_eq!(
        (&debug["max_tokens"], &debug["llm_timeout_ms"], &debug["ollama"]["reachable"]),
        (&json!(32_000), &json!(600_000), &json!(true))
    );
    assert_has(&client.process.expect_exit(0).stderr(), &["env:3", "ROUNDTABLE_MAX_TOKENS"]);
}

#[test]
fn an_installed_binary_reads_the_users_env_file() {
    let mut sandbox = Sandbox::new();
    sandbox.env.remove("ROUNDTABLE_ENV_FILE");
    sandbox.write("../home/.config/roundtable/.env", "ROUNDTABLE_MAX_TOKENS=77");
    sandbox.write(".env", "ROUNDTABLE_MAX_TOKENS=66");
    // Outside the checkout, so that the checkout's own .env is not a candidate.
    let installed = sandbox.root.join("bin/roundtable");
    assert!(
        std::process::Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_roundtable"))
            .arg(&installed)
            .status()
            .unwrap()
            .success()
    );
    let mut command = std::process::Command::new(installed);
    command.env_clear().envs(&sandbox.env).current_dir(&sandbox.project);
    assert_eq!(
        Client::connect(command, Era::Initialize).json("debug_env", json!({}))["max_tokens"],
        77
    );
}
