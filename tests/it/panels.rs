//! Panels, against stand-in CLIs and the loopback server.

use crate::claude::{HANG, await_death, await_pids};
use crate::support::*;

const CLIS: [&str; 3] = ["gemini", "codex", "claude"];
const TRIO: &str = "ollama:a,cfo@ollama:b,skeptic@ollama:c";

fn with_clis(scripts: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    CLIS.iter().for_each(|cli| sandbox.install(cli));
    scripts.iter().for_each(|(cli, script)| sandbox.write(format!("../home/{cli}.sh"), script));
    sandbox
}

fn recorded(sandbox: &Sandbox, cli: &str, what: &str) -> String {
    let text = sandbox.read(format!("../home/{cli}/{what}"));
    if what == "argv" { text.replace('\n', " ") } else { text }
}

fn ask(sandbox: &Sandbox, extra: Value) -> Value {
    sandbox.serve().json("roundtable_hivemind", merged(json!({"prompt": "Is it safe?"}), extra))
}

fn statuses(result: &Value) -> Vec<String> {
    keys(result)
        .into_iter()
        .filter(|key| *key != "meta")
        .map(|key| string(&result[key]["status"]))
        .collect()
}

#[test]
fn three_clis_answer_read_only_with_the_prompt_on_stdin() {
    let sandbox = with_clis(&[]);
    sandbox.write("src/lock.rs", "fn lock() {}");
    sandbox.write("../home/.codex/config.toml", "[mcp_servers.db]\nurl = \"https://db.example\"");
    let arguments = json!({"prompt": "Is it safe?", "files": "src/lock.rs, gone.rs", "codex_model": "gpt-x", "gemini_resume": "last"});
    let result = sandbox.serve().json("roundtable_xray", arguments);
    assert_eq!(keys(&result), ["gemini", "codex", "claude", "meta"]);
    assert_eq!(
        result["codex"],
        json!({"response": "Mock answer.", "status": "ok", "session_id": "01a2ac73-24a0-7f93-8494-4e64ad8ce364", "model": "gpt-x",
               "exit_code": 0, "stderr": "", "elapsed_ms": result["codex"]["elapsed_ms"], "parse_error": null, "truncated": false})
    );
    let meta = &result["meta"];
    assert_eq!(
        CLIS.map(|cli| string(&meta[format!("{cli}_role")])),
        ["planner", "codereviewer", "default"]
    );
    assert_eq!(meta["files_referenced"], json!(["src/lock.rs", "gone.rs"]));
    assert_eq!(
        meta["total_elapsed_ms"].as_u64(),
        CLIS.iter().filter_map(|cli| result[cli]["elapsed_ms"].as_u64()).max()
    );

    assert_has(
        &recorded(&sandbox, "codex", "argv"),
        &[
            "extends=\":read-only\"",
            "/project/.roundtable\" = \"deny\"",
            "-m gpt-x",
            "mcp_servers.db={url=",
            "mcp_servers.agent-roundtable={command=\"true\",enabled=false}",
        ],
    );
    assert_has(
        &recorded(&sandbox, "gemini", "argv"),
        &["--allowed-mcp-server-names none", "--resume latest"],
    );
    assert_has(&recorded(&sandbox, "gemini", "policy"), &["decision = \"deny\""]);
    assert_has(&recorded(&sandbox, "claude", "argv"), &["--tools Read,Grep,Glob"]);
    let prompt = recorded(&sandbox, "codex", "stdin");
    assert_has(
        &prompt,
        &[
            "demanding reviewer",
            "=== REQUEST ===\nIs it safe?",
            "- src/lock.rs (12 bytes)\n- gone.rs (unavailable)",
        ],
    );

    let id = string(&meta["panel_id"]);
    let replayed = json_lines(&sandbox.run(&["replay", &id, "--prompts", "--json"]));
    for line in replayed.as_array().unwrap() {
        assert_eq!(
            line["messages"][0]["content"],
            recorded(&sandbox, &string(&line["seat"]), "stdin")
        );
    }
    assert_eq!(
        column(&sandbox.run_json(&["search", "safe", "--kind", "panel"]), "status"),
        ["completed"]
    );
    assert_eq!(Sandbox::files(&sandbox.root.join("tmp")).len(), 0);
}

#[test]
fn each_tool_adds_its_guidance_and_roles_are_looked_up_in_order() {
    let sandbox = with_clis(&[]);
    let prompt_of = |tool: &str, extra: Value| {
        sandbox.serve().json(tool, merged(json!({"prompt": "Go?", "agents": "claude"}), extra));
        recorded(&sandbox, "claude", "stdin")
    };
    assert_has(
        &prompt_of("roundtable_deepdive", json!({})),
        &["software architect", "Go?\n\nReason this through"],
    );
    assert_has(&prompt_of("roundtable_challenge", json!({})), &["demanding reviewer", "flaws"]);
    sandbox.write("../home/.config/roundtable/roles/planner.txt", "Global planner.");
    assert_has(&prompt_of("roundtable_architect", json!({})), &["Global planner.", "milestones"]);
    sandbox.write(".claude/roundtable/roles/planner.txt", "Project planner.");
    assert_has(&prompt_of("roundtable_architect", json!({})), &["Project planner."]);
    sandbox.write("mine/planner.txt", "My planner.");
    assert_has(
        &prompt_of("roundtable_architect", json!({"project_roles_dir": "mine"})),
        &["My planner."],
    );
    assert_has(
        &sandbox.fail(&["ask", "Go?", "--role", "planer"]),
        &["Did you mean planner", "roles/planer.txt"],
    );
}

#[test]
fn every_kind_of_failure_is_data() {
    for (script, status, field, part) in [
        ("cat \"$fixtures/recipe.stdout\"; exit 3", "error", "response", "Mock answer."),
        ("cat \"$fixtures/http_401.stdout\"; exit 1", "error", "response", "codex login"),
        ("kill -9 $$", "error", "response", "SIGKILL"),
        ("echo plain words", "error", "parse_error", "JSON"),
        ("yes | head -c 20000000; yes | head -c 4000000 >&2", "error", "truncated", "true"),
    ] {
        let result = ask(&with_clis(&[("codex", script)]), json!({}));
        assert_eq!(statuses(&result), ["ok", status, "ok"], "{script}");
        assert_has(&result["codex"][field].to_string(), &[part]);
    }
    let mut sandbox = with_clis(&[]);
    sandbox.set("ROUNDTABLE_GEMINI_PATH", "/nowhere/gemini");
    sandbox.set("ROUNDTABLE_CODEX_PATH", "/bin/false");
    let result = ask(&sandbox, json!({}));
    assert_eq!(statuses(&result), ["not_found", "probe_failed", "ok"]);
    assert_eq!(
        (&result["gemini"]["response"], &result["gemini"]["exit_code"]),
        (&json!(""), &Value::Null)
    );
    assert_has(&string(&result["gemini"]["stderr"]), &["npm install -g @google/gemini-cli"]);
}

#[test]
fn a_hanging_panelist_is_killed_with_its_children_and_holds_up_nobody() {
    let sandbox = with_clis(&[("gemini", HANG)]);
    let mut client = sandbox.serve();
    let started = client.json("roundtable_hivemind", json!({"prompt": "Go?", "background": true}));
    let (id, pids) = (string(&started["meta"]["panel_id"]), await_pids(&sandbox, "gemini"));
    eventually("the others are in", || {
        client.json("session_get", json!({"session_id": id}))["messageCount"] == 3
    });
    client.process.kill();
    await_death(&pids);

    std::fs::remove_file(sandbox.root.join("home/gemini/pids")).unwrap();
    assert_eq!(statuses(&ask(&sandbox, json!({"agents": "gemini", "timeout": 2}))), ["timeout"]);
    await_death(&await_pids(&sandbox, "gemini"));
}

#[test]
fn a_panelist_cannot_start_a_panel_even_without_the_variable() {
    let mut sandbox = with_clis(&[]);
    sandbox.set("SELF", env!("CARGO_BIN_EXE_roundtable"));
    let nested =
        "env -i HOME=\"$HOME\" ROUNDTABLE_ENV_FILE=/dev/null \"$SELF\" ask Again --agents claude";
    for script in [nested.to_owned(), format!("exec {nested}")] {
        sandbox.write("../home/codex.sh", script);
        assert_has(
            &string(&ask(&sandbox, json!({"agents": "codex"}))["codex"]["stderr"]),
            &["cannot start a panel"],
        );
    }
}

#[test]
fn seats_that_cannot_open_files_get_project_files_inlined() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_DEFAULT_AGENTS", "skeptic@ollama:qwen3:14b");
    sandbox.write("small.rs", "fn small() {}");
    sandbox.write("big.rs", "x".repeat(200_000));
    sandbox.write("../secret.txt", "hunter2");
    std::os::unix::fs::symlink("../secret.txt", sandbox.project.join("link.txt")).unwrap();
    let result = ask(&sandbox, json!({"files": ["small.rs", "big.rs", "link.txt"]}));
    assert_eq!(
        (keys(&result), &result["meta"]["skeptic_role"]),
        (vec!["skeptic", "meta"], &json!("skeptic"))
    );
    let sent = sandbox.model.latest().last();
    assert_has(
        &sent,
        &[
            "fn small() {}",
            "big.rs is cut after 131072",
            "link.txt is left out: it is outside the project",
        ],
    );
    assert!(sent.len() < 133_000 && !sent.contains("hunter2"));
    assert_eq!(result["meta"]["files_left_out"].as_array().unwrap().len(), 2);
}

#[test]
fn a_follow_up_resumes_each_conversation_or_falls_back_on_the_log() {
    let forgetful = "case \"$*\" in *resume*) cat \"$fixtures/resume_unknown.stderr\" >&2; exit 1;; esac\ncat \"$fixtures/recipe.stdout\"";
    let sandbox = with_clis(&[("codex", forgetful)]);
    let id = string(&ask(&sandbox, json!({"agents": "claude,codex,ollama"}))["meta"]["panel_id"]);
    assert_eq!(statuses(&ask(&sandbox, json!({"prompt": "Why?", "panel_id": id}))), ["ok"; 3]);

    assert_has(&recorded(&sandbox, "claude", "argv"), &["--resume c72f39ce"]);
    assert!(!recorded(&sandbox, "claude", "stdin").contains("Is it safe?"));
    assert_has(&recorded(&sandbox, "codex", "stdin"), &["Is it safe?", "Mock answer.", "Why?"]);
    let sent = sandbox.model.received();
    assert!(
        sent[1].dialogue().starts_with(&sent[0].dialogue())
            && !sent[1].body.to_string().contains("Mock answer.")
    );

    let fork = sandbox.run(&["fork", &id]);
    ask(&sandbox, json!({"prompt": "And?", "panel_id": fork.trim()}));
    assert!(!recorded(&sandbox, "claude", "argv").contains("--resume"));
    let foreign = ask(&sandbox, json!({"agents": "codex", "codex_resume": "0000"}));
    assert_has(&string(&foreign["codex"]["response"]), &["could not resume"]);
}

#[test]
fn ballots_are_blind_and_the_synthesis_names_the_absent() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|request| {
        let (model, heard) = (request.model(), request.last());
        Some(match model {
            "down" => Act::fail(401, "no"),
            "a" if heard.contains("Write a synthesis") => Act::fail(400, "no"),
            _ if heard.contains("Write a synthesis") => Act::say("Agreement: none."),
            "c" if heard.contains("RANKING") => Act::say("They are all fine."),
            _ if heard.contains("RANKING") => Act::say(if heard.contains("Answer A ===\nView c") {
                "RANKING: A > B"
            } else {
                "RANKING: B > A"
            }),
            _ => Act::Say(format!("View {model}.")),
        })
    });
    let result = ask(
        &sandbox,
        json!({"agents": format!("{TRIO},engineer@openai:down"), "rank": true, "synthesize": true}),
    );
    let meta = &result["meta"];
    assert_eq!(
        (&meta["synthesis"], &meta["synthesis_by"]),
        (&json!("Agreement: none."), &json!("cfo"))
    );
    assert_eq!(result["cfo"]["response"], "View b.");
    assert_eq!(
        meta["ranking"]["standings"][0],
        json!({"agent": "skeptic", "mean_place": 1.0, "places": [1, 1]})
    );
    let unreadable = &meta["ranking"]["ballots"][2];
    assert_eq!((&unreadable["judge"], &unreadable["order"]), (&json!("skeptic"), &Value::Null));
    assert_has(&string(&unreadable["error"]), &["Unreadable"]);

    let sent = sandbox.model.sent_to("b");
    assert_has(&sent[1].last(), &["View a.", "View c."]);
    assert!(!["View b.", "skeptic", "ollama"].iter().any(|word| sent[1].last().contains(word)));
    assert_has(&sent[2].last(), &["=== skeptic ===\nView c.", "Unavailable: engineer."]);
    assert_has(
        &sandbox.transcript(&string(&meta["panel_id"])),
        &["## Ranking", " is by skeptic.", "## Synthesis"],
    );

    let asked = sandbox.model.count();
    let silent = ask(&sandbox, json!({"agents": "openai:down", "synthesize": true}));
    assert_eq!((&silent["meta"]["synthesis"], sandbox.model.count()), (&Value::Null, asked + 1));
}

#[test]
fn after_a_crash_only_the_missing_answers_are_asked_for() {
    for again in [json!({"prompt": "Go?"}), json!({"prompt": null})] {
        let sandbox = Sandbox::new();
        sandbox.model.rule(|request| (request.model() == "c").then_some(Act::Hold));
        let mut client = sandbox.serve();
        let arguments =
            json!({"prompt": "Go?", "agents": TRIO, "synthesize": true, "background": true});
        let id = string(&client.json("roundtable_hivemind", arguments)["meta"]["panel_id"]);
        sandbox.model.await_holds(1);
        eventually("two are in", || {
            client.json("session_get", json!({"session_id": id}))["messageCount"] == 3
        });
        client.process.kill();
        assert_eq!(sandbox.run_json(&["list"])[0]["turnsOwed"], 2);

        sandbox.model.rule(|_| None);
        let result = ask(&sandbox, merged(json!({"panel_id": id}), again));
        assert_eq!(
            (statuses(&result), &result["meta"]["synthesis"]),
            (vec!["ok".into(); 3], &json!("reply 5"))
        );
        assert_eq!(sandbox.model.sent_to("c")[0].body, sandbox.model.sent_to("c")[1].body);
        assert_eq!(
            (ask(&sandbox, json!({"panel_id": id, "prompt": ""})), sandbox.model.count()),
            (result, 5)
        );
    }
}

#[test]
fn long_answers_are_shortened_to_fit_and_kept_whole() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|request| (request.model() != "a").then(|| Act::Say("word ".repeat(8000))));
    let result =
        sandbox.serve().call("roundtable_hivemind", json!({"prompt": "Go?", "agents": TRIO}));
    assert!((30_000..36_000).contains(&result.text.len()));
    assert_eq!(
        ["ollama", "cfo"].map(|name| result.json()[name]["truncated"] == true),
        [false, true]
    );
    assert_has(&result.notices, &["session_get"]);
    assert_eq!(
        string(&sandbox.run_json(&["ask", "--panel-id", "last"])["cfo"]["response"]).len(),
        39_999
    );
}

#[test]
fn under_the_name_roundtable_cli_the_binary_asks() {
    let sandbox = with_clis(&[]);
    let mut command = sandbox.command(&[
        "--prompt",
        "Go?",
        "--role",
        "planner",
        "--codex-role",
        "cfo",
        "--codex-reasoning",
        "high",
    ]);
    std::os::unix::process::CommandExt::arg0(&mut command, "/usr/bin/roundtable-cli");
    let result: Value =
        serde_json::from_str(&Process::spawn(command).expect_exit(0).stdout()).unwrap();
    assert_eq!(
        CLIS.map(|cli| string(&result["meta"][format!("{cli}_role")])),
        ["planner", "cfo", "planner"]
    );
    assert_has(&recorded(&sandbox, "codex", "argv"), &["model_reasoning_effort=\"high\""]);
}

#[test]
fn codex_and_gemini_sit_in_any_format() {
    let sandbox = with_clis(&[]);
    sandbox.write(".claude/agents/skeptic.md", "You doubt.");
    let id = sandbox
        .serve()
        .collaborate(json!({"agents": "cfo@codex,skeptic@gemini", "auto_run_rounds": 1}));
    assert_eq!(sandbox.replies(&id), ["Mock answer."; 2]);
    assert_has(&recorded(&sandbox, "gemini", "stdin"), &["You doubt.", "cfo said:\nMock answer."]);
}

#[test]
fn a_timeout_keeps_what_was_printed_and_reaches_a_child_that_left_the_group() {
    let script = format!(
        "head -n 1 \"$fixtures/recipe.stdout\"; echo retrying >&2\n{}",
        HANG.replace("sleep", "setsid sleep")
    );
    let sandbox = with_clis(&[("codex", if cfg!(target_os = "linux") { &script } else { HANG })]);
    let result = ask(&sandbox, json!({"agents": "codex", "timeout": 2}));
    await_death(&await_pids(&sandbox, "codex"));
    if cfg!(target_os = "linux") {
        assert_eq!(
            ["status", "stderr", "session_id"].map(|key| string(&result["codex"][key])),
            ["timeout", "retrying", "01a2ac73-24a0-7f93-8494-4e64ad8ce364"]
        );
    }
}

#[test]
fn a_cli_can_open_what_was_named_from_a_subfolder() {
    let sandbox = with_clis(&[("claude", "pwd >\"$record/pwd\"; cat \"$fixtures/recipe.stdout\"")]);
    sandbox.write("src/lock.rs", "fn lock() {}");
    sandbox.write("docs/a.md", "");
    let mut command =
        sandbox.command(&["ask", "Safe?", "--agents", "claude", "--files", "lock.rs,../docs"]);
    command.current_dir(sandbox.project.join("src"));
    Process::spawn(command).expect_exit(0);
    assert_eq!(recorded(&sandbox, "claude", "pwd").trim(), sandbox.project.to_str().unwrap());
    assert_has(
        &recorded(&sandbox, "claude", "stdin"),
        &["- src/lock.rs (12 bytes)\n- ./docs (a folder)"],
    );
}

#[test]
fn a_synthesis_can_be_asked_for_afterwards_and_a_changed_fork_answers_again() {
    let sandbox = Sandbox::new();
    let id = string(&ask(&sandbox, json!({"agents": "ollama:a,cfo@ollama:b"}))["meta"]["panel_id"]);
    let result = ask(&sandbox, json!({"prompt": "", "panel_id": id, "synthesize": true}));
    assert_eq!((&result["meta"]["synthesis"], sandbox.model.count()), (&json!("reply 3"), 3));

    let fork = sandbox.run_json(&["fork", &id, "--seat", "cfo=ollama:c"]);
    assert_eq!(fork["status"], "running");
    assert_eq!(sandbox.run_json(&["ask", "--panel-id", "last"])["cfo"]["model"], "c-served");
}

#[test]
fn the_same_words_about_other_files_are_a_new_question() {
    let sandbox = Sandbox::new();
    sandbox.write("new.rs", "fn new() {}");
    sandbox.model.script([Act::Hold]);
    let mut asking = sandbox.spawn(&["ask", "Is it safe?", "--agents", "ollama"]);
    sandbox.model.await_holds(1);
    sandbox.run(&["stop", "last"]);
    assert_has(&asking.expect_exit(1).stderr(), &["ask --panel-id"]);
    ask(&sandbox, json!({"panel_id": "last", "files": "new.rs"}));
    assert_has(&sandbox.model.latest().last(), &["fn new() {}"]);
}

#[test]
fn each_cli_gets_its_own_model_and_conversation_from_a_tool_or_from_flags() {
    let options = CLIS.map(|cli| ["model", "resume"].map(|what| (cli, what))).concat();
    let by_tool: &dyn Fn(&Sandbox) = &|sandbox| {
        let argument = |(cli, what): &_| (format!("{cli}_{what}"), format!("{cli}-own-{what}"));
        ask(sandbox, options.iter().map(argument).collect());
    };
    let by_flags: &dyn Fn(&Sandbox) = &|sandbox| {
        let flags = options.iter().map(|(cli, what)| format!("--{cli}-{what}={cli}-own-{what}"));
        let mut command = sandbox.command(&["ask", "Safe?"]);
        command.args(flags);
        Process::spawn(command).expect_exit(0);
    };
    for put in [by_tool, by_flags] {
        let sandbox = with_clis(&[]);
        put(&sandbox);
        for (cli, what) in &options {
            assert_has(&recorded(&sandbox, cli, "argv"), &[&format!("{cli}-own-{what}")]);
        }
    }
}

#[test]
fn flags_name_the_role_folders_and_each_clis_role() {
    let sandbox = with_clis(&[]);
    sandbox.write("all/scout.txt", "Global scout.");
    sandbox.write("all/judge.txt", "Global judge.");
    sandbox.write("mine/judge.txt", "Project judge.");
    let folders = ["ask", "Safe?", "--roles-dir", "all", "--project-roles-dir", "mine"];
    sandbox.run(&[&folders[..], &["--gemini-role", "scout", "--claude-role", "judge"]].concat());
    assert_has(&recorded(&sandbox, "gemini", "stdin"), &["Global scout."]);
    assert_has(&recorded(&sandbox, "claude", "stdin"), &["Project judge."]);
}

#[test]
fn the_timeout_flag_ends_a_cli_that_hangs() {
    let sandbox = with_clis(&[("codex", HANG)]);
    let result = sandbox.run_json(&["ask", "Safe?", "--agents", "codex", "--timeout", "0.2"]);
    assert_eq!(statuses(&result), ["timeout"]);
}

#[test]
fn in_a_critique_each_seat_sees_the_others_unnamed_and_may_revise() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|request| match (request.model(), request.dialogue().len() > 2) {
        ("c", true) => Some(Act::fail(400, "No")),
        (model, true) => Some(Act::Say(format!("second-{model}"))),
        (model, false) => Some(Act::Say(format!("first-{model}"))),
    });
    let result = ask(&sandbox, json!({"agents": TRIO, "critique": true}));
    assert_eq!(sandbox.model.count(), 6);
    let shown = sandbox.model.sent_to("a")[1].last();
    assert_has(&shown, &["first-b", "first-c"]);
    assert_lacks(&shown, &["first-a", "second", "cfo", "skeptic", "ollama"]);
    let answers =
        Vec::from_iter(keys(&result)[..3].iter().map(|seat| string(&result[seat]["response"])));
    assert_eq!(answers, ["second-a", "second-b", "first-c"]);
    sandbox.run(&["verify"]);
}

#[test]
fn after_a_synthesis_a_follow_up_gives_no_seat_the_others_answers() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|request| Some(Act::Say(format!("said-{}", request.model()))));
    ask(&sandbox, json!({"agents": TRIO, "rank": true, "synthesize": true}));
    ask(&sandbox, json!({"prompt": "And now?", "panel_id": "last"}));
    let contexts = ["a", "b", "c"].map(|model| {
        let dialogue = sandbox.model.sent_to(model).pop().unwrap().dialogue();
        format!("{:?}", &dialogue[1..]).replace(&format!("said-{model}"), "its own")
    });
    assert_has(&contexts[0], &["its own", "And now?"]);
    assert!(contexts.iter().all(|context| *context == contexts[0]), "{contexts:#?}");
}
