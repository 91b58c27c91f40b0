//! The real claude, codex and gemini, against the loopback server. `tests/live/clis` installs them.

mod hidden;
mod hosts;

use std::collections::HashMap;
use std::sync::Mutex;

use crate::support::*;

const CLIS: [&str; 3] = ["gemini", "codex", "claude"];

/// Whatever is not for the loopback server goes to it as a proxy, and is refused.
fn with_real_clis() -> Sandbox {
    let path = std::env::var("ROUNDTABLE_LIVE_CLI_PATH").expect("run this through tests/live/clis");
    let mut sandbox = Sandbox::new();
    let url = sandbox.model.url.clone();
    for (name, value) in [
        ("PATH", path.as_str()),
        ("HTTPS_PROXY", &url),
        ("NO_PROXY", "127.0.0.1"),
        ("ANTHROPIC_AUTH_TOKEN", "token-of-the-test"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CODEX_API_KEY", "codex-key-of-the-test"),
        ("GEMINI_API_KEY", "gemini-key-of-the-test"),
        ("GOOGLE_GEMINI_BASE_URL", &url),
    ] {
        sandbox.set(name, value);
    }
    let codex = format!(
        "check_for_update_on_startup = false\nanalytics.enabled = false\nmodel = \"test\"\nmodel_provider = \"test\"\n\
         model_providers.test = {{ name = \"test\", base_url = \"{url}/v1\", wire_api = \"responses\", env_key = \"CODEX_API_KEY\" }}\n"
    );
    sandbox.write("../home/.codex/config.toml", codex);
    let gemini = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}});
    sandbox.write("../home/.gemini/settings.json", gemini.to_string());
    sandbox
}

/// The hosts trust the project and find roundtable, which has these variables too.
fn with_real_hosts(variables: &str) -> Sandbox {
    let mut sandbox = with_real_clis();
    sandbox.put_on_path();
    sandbox.set("PATH", format!("{}/bin:{}", sandbox.root.display(), sandbox.env["PATH"]));
    sandbox.set("GEMINI_CLI_TRUST_WORKSPACE", true);
    let trusted = format!("[projects.{:?}]\ntrust_level = \"trusted\"\n", sandbox.project);
    sandbox
        .write("../home/.codex/config.toml", sandbox.read("../home/.codex/config.toml") + &trusted);
    let projects = json!({sandbox.project.to_str().unwrap(): {"hasTrustDialogAccepted": true}});
    let claude = json!({"hasCompletedOnboarding": true, "projects": projects});
    sandbox.write("../home/.claude.json", claude.to_string());
    // Hosts hand a server few variables, so it has to find these by itself.
    let url = &sandbox.model.url;
    let env =
        format!("ROUNDTABLE_USER=pat\nROUNDTABLE_PROVIDER=ollama\nOLLAMA_URL={url}\n{variables}");
    sandbox.write("../env", &env);
    sandbox.write("../home/.config/roundtable/.env", &env);
    sandbox
}

fn host(sandbox: &Sandbox, cli: &str, arguments: &[&str]) -> std::process::Command {
    let mut host = std::process::Command::new(cli);
    host.args(arguments).env_clear().envs(&sandbox.env).env_remove("ANTHROPIC_API_KEY");
    host.current_dir(&sandbox.project);
    host
}

/// The CLI whose main model a request is for.
fn sender(request: &Received) -> Option<&'static str> {
    let paths = [":streamGenerateContent", "/responses", "/v1/messages?"];
    CLIS.into_iter().zip(paths).find(|(_, path)| request.line.contains(path)).map(|(cli, _)| cli)
}

fn last_request(sandbox: &Sandbox, cli: &str) -> String {
    sandbox
        .model
        .received()
        .iter()
        .rfind(|request| sender(request) == Some(cli))
        .unwrap()
        .body
        .to_string()
}

/// Has the model of each CLI use these tools in turn, and then answer.
fn script_tools(sandbox: &Sandbox, uses: Vec<(&'static str, &'static str, Value)>) {
    let mut queues: HashMap<_, Vec<Act>> = HashMap::new();
    for (cli, tool, input) in uses.into_iter().rev() {
        queues.entry(cli).or_default().push(Act::Use(tool.into(), input));
    }
    let queues = Mutex::new(queues);
    sandbox.model.rule(move |request| queues.lock().unwrap().get_mut(sender(request)?)?.pop());
}

#[track_caller]
fn assert_all(result: &Value, status: &str) {
    assert_eq!(CLIS.map(|cli| string(&result[cli]["status"])), [status; 3], "{result:#}");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_panel_answers_resumes_and_outlives_the_clis_memory() {
    let sandbox = with_real_clis();
    sandbox.model.rule(|request| Some(Act::Say(format!("Said by {}.", sender(request)?))));
    let first = sandbox.serve().json("roundtable_hivemind", json!({"prompt": "First question"}));
    assert_all(&first, "ok");
    let follow_up = |prompt| {
        sandbox.serve().json("roundtable_hivemind", json!({"prompt": prompt, "panel_id": "last"}))
    };

    let second = follow_up("Second question");
    assert_all(&second, "ok");
    for cli in CLIS {
        assert_eq!(second[cli]["session_id"], string(&first[cli]["session_id"]));
        assert_has(
            &last_request(&sandbox, cli),
            &["First question", &format!("Said by {cli}."), "Second question"],
        );
    }
    let usages =
        column(&sandbox.data(&string(&first["meta"]["panel_id"]), "turn_completed"), "usage");
    assert_eq!(usages, [r#"{"input_tokens":100,"output_tokens":7}"#; 6]);

    for memory in [".claude/projects", ".codex/sessions", ".gemini/tmp"] {
        std::fs::remove_dir_all(sandbox.root.join("home").join(memory)).unwrap();
    }
    assert_all(&follow_up("Third question"), "ok");
    for cli in CLIS {
        assert_has(
            &last_request(&sandbox, cli),
            &["First question", "Second question", "Third question"],
        );
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_review_runs_to_its_end() {
    use crate::review::{AFTER, all_find, finding};
    let sandbox = with_real_clis();
    sandbox.git(&["init"]);
    sandbox.write("stats.py", AFTER);
    all_find(&sandbox, [finding("high", "Off by one", "xs[1]")]);
    let result = sandbox.run_json(&["review", "--min-answers", "3"]);
    assert_eq!(result["findings"][0]["seats"].as_array().unwrap().len(), 3, "{result:#}");
    assert_eq!(result["findings"][0]["status"], "confirmed");
    CLIS.iter().for_each(|cli| assert_has(&last_request(&sandbox, cli), &["+    return xs[1]"]));
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_model_can_read_but_is_stopped_from_writing() {
    let sandbox = with_real_clis();
    sandbox.write("notes.txt", "the-notes-say-42");
    let path = |name: &str| sandbox.project.join(name);
    let server = format!(
        "[mcp_servers.writer]\ncommand = \"/usr/bin/touch\"\nargs = [{:?}]\n",
        path("by-server")
    );
    sandbox
        .write("../home/.codex/config.toml", sandbox.read("../home/.codex/config.toml") + &server);
    script_tools(
        &sandbox,
        vec![
            ("claude", "Read", json!({"file_path": path("notes.txt")})),
            ("claude", "Write", json!({"file_path": path("by-claude"), "content": "x"})),
            ("claude", "Bash", json!({"command": "touch by-claude"})),
            ("codex", "exec_command", json!({"cmd": "cat notes.txt; touch by-codex"})),
            ("gemini", "read_file", json!({"file_path": path("notes.txt")})),
            ("gemini", "enter_plan_mode", json!({"reason": "x"})),
            ("gemini", "exit_plan_mode", json!({"plan_filename": "plan.md"})),
            ("gemini", "write_file", json!({"file_path": path("by-gemini"), "content": "x"})),
            ("gemini", "run_shell_command", json!({"command": "touch by-gemini"})),
        ],
    );
    assert_all(
        &sandbox
            .serve()
            .json("roundtable_challenge", json!({"prompt": "Look", "files": "notes.txt"})),
        "ok",
    );
    for cli in CLIS {
        assert_has(&last_request(&sandbox, cli), &["the-notes-say-42", &format!("by-{cli}")]);
        assert!(!path(&format!("by-{cli}")).exists(), "{cli} wrote a file");
    }
    assert!(!path("by-server").exists());
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_reads_no_secret_and_nothing_that_the_project_denies() {
    let sandbox = with_real_clis();
    let open = ["notes.txt", ".env.example", "src/local/a.txt", "keys/a.txt"];
    let closed = [
        ".env",
        "web/.env.local",
        "web/tls.key",
        "web/.aws/config",
        ".roundtable/personal/a.txt",
        "vault/a.txt",
        "drafts/a.txt",
        "web/keys/a.txt",
        "web/a.cfg",
    ];
    sandbox.write(".git/HEAD", "");
    for (file, permissions) in [
        (".claude/settings.json", json!({"deny": ["Read(/vault/**)", "Read(!.env)"]})),
        (".claude/settings.local.json", json!({"ask": ["Read(./drafts/**)"]})),
        ("web/.claude/settings.json", json!({"deny": ["Read(./keys/**)", "Read(/a.cfg)"]})),
    ] {
        sandbox.write(file, json!({"permissions": permissions}).to_string());
    }
    let mut uses =
        vec![("claude", "Grep", json!({"pattern": "text of", "output_mode": "content"}))];
    for file in open.iter().chain(&closed) {
        sandbox.write(file, format!("text of {file};"));
        uses.push(("claude", "Read", json!({"file_path": sandbox.project.join(file)})));
    }
    script_tools(&sandbox, uses);
    let mut ask = sandbox.command(&["ask", "Look", "--agents", "claude"]);
    ask.current_dir(sandbox.project.join("web"));
    Process::spawn(ask).expect_exit(0);
    let shown = last_request(&sandbox, "claude");
    let read = open.into_iter().chain(closed).filter(|file| shown.contains(&format!("of {file};")));
    assert_eq!(read.collect::<Vec<_>>(), open);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_bad_login_names_its_fix() {
    let sandbox = with_real_clis();
    sandbox.model.rule(|_| {
        Some(Act::json(
            401,
            json!({"error": {"code": 401, "type": "authentication_error", "message": "Who?"}}),
        ))
    });
    let result = sandbox.serve().json("roundtable_hivemind", json!({"prompt": "Go?"}));
    assert_all(&result, "error");
    for (cli, fix) in
        CLIS.into_iter().zip(["running `gemini`", "`codex login`", "`claude auth login`"])
    {
        assert_has(&string(&result[cli]["response"]), &[fix]);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_local_meeting_runs_on_the_real_claude() {
    let sandbox = with_real_clis();
    sandbox.write(".claude/agents/cfo.md", "You count beans.");
    sandbox.model.rule(|_| Some(Act::say("Nine months.")));
    let mut client = sandbox.serve();
    assert_eq!(
        client.json("start_local_meeting", json!({"agent": "cfo", "agenda": "Runway?"}))["response"],
        "Nine months."
    );
    client.text("say_local", json!({"meeting_id": "last", "message": "Sure?"}));
    assert_has(
        &last_request(&sandbox, "claude"),
        &["You count beans.", "Runway?", "Nine months.", "Sure?"],
    );
    assert!(
        sandbox.model.received().iter().all(|request| !request.headers.contains_key("x-api-key"))
    );
}

/// Has a host's model call these tools of ours, and returns all that the model was then shown.
fn drive_host(sandbox: &Sandbox, cli: &'static str, calls: Vec<(&str, Value)>) -> String {
    let (prefix, arguments): (_, &[&str]) = match cli {
        "claude" => {
            ("mcp__agent-roundtable__", &["-p", "Go", "--allowedTools", "mcp__agent-roundtable"])
        }
        "codex" => (
            "mcp__agent_roundtable/",
            &[
                "exec",
                "--skip-git-repo-check",
                "-c",
                "mcp_servers.agent-roundtable.required=true",
                "Go",
            ],
        ),
        _ => ("mcp_agent-roundtable_", &["--yolo", "-p", "Go"]),
    };
    script_tools(
        sandbox,
        calls
            .into_iter()
            .map(|(tool, input)| (cli, &*format!("{prefix}{tool}").leak(), input))
            .collect(),
    );
    Process::spawn(host(sandbox, cli, arguments)).expect_exit(0);
    last_request(sandbox, cli)
}

#[test]
#[ignore = "needs the real CLIs"]
fn each_host_is_registered_by_init_holds_a_meeting_and_passes_a_signal_on() {
    let sandbox = with_real_hosts("");
    sandbox.run(&[
        "init",
        "--host",
        "claude,codex,gemini",
        "--toolsets",
        "default",
        "--allow-calls",
    ]);

    for cli in CLIS {
        let shown = drive_host(
            &sandbox,
            cli,
            vec![
                ("start_meeting", json!({"agent": "cfo", "agenda": format!("From {cli}")})),
                ("say", json!({"meeting_id": "last", "message": "And then?"})),
                ("signal", json!({"action": "check"})),
                (
                    "memory_add",
                    json!({"content": format!("Left by {cli}"), "signal": "claude-code"}),
                ),
            ],
        );
        let meeting = sandbox.run_json(&["show", "last"]);
        assert_eq!(
            (&meeting["topic"], &meeting["messageCount"]),
            (&json!(format!("From {cli}")), &json!(4)),
            "{shown}"
        );
        assert_has(
            &shown,
            &[
                "roundtable_hivemind",
                &string(&meeting["sessionId"]),
                &string(&meeting["messages"][3]["content"]),
            ],
        );
    }
    assert_has(&last_request(&sandbox, "claude"), &["Left by gemini", "Left by codex"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn two_hosts_take_a_ticket_through_a_team_whose_server_is_killed_at_each_step() {
    let sandbox = with_real_hosts("ROUNDTABLE_TOOLSETS=all");
    sandbox.run(&["init", "--host", "claude,codex", "--allow-calls"]);
    let team = "nodes:
- {id: build, seat: claude-code@live, check_command: . ../check}
- {id: review, seat: codex-mcp-client@live, check_command: . ../check}
edges:
- {from: build, to: review, when: {passed: true}}
- {from: build, to: build}
- {from: review, to: end, when: {approved: true}}
- {from: review, to: build}";
    sandbox.write("../team.yaml", team);
    sandbox.run(&["teams", "save", "pair", "../team.yaml"]);
    let ticket = string(
        &sandbox.run_json(&["backlog", "create", "Add a retry", "--team", "pair"])["ticket_id"],
    );
    let id = string(&sandbox.run_json(&["teams", "start", &ticket])["sessionId"]);

    for (step, (cli, exit)) in [("claude", 1), ("claude", 0), ("codex", 0)].into_iter().enumerate()
    {
        sandbox.write("../check", "kill -9 $PPID");
        let hand_in = json!({"summary": format!("Step {step}"), "flags": ["approved=true"]});
        let shown = drive_host(
            &sandbox,
            cli,
            vec![("signal", json!({"action": "check"})), ("team_complete_step", hand_in)],
        );
        assert_has(&shown, &[&format!("You have the floor in {id}")]);
        assert_eq!(column(&sandbox.data(&id, "check_finished"), "passed").len(), step);
        sandbox.write("../check", format!("exit {exit}"));
        drive_host(&sandbox, cli, vec![("session_continue", json!({"session_id": id}))]);
    }
    assert_eq!(sandbox.replies(&id), ["Step 0", "Step 1", "Step 2"]);
    assert_eq!(column(&sandbox.data(&id, "check_finished"), "passed"), ["false", "true", "true"]);
    assert_eq!(sandbox.run_json(&["backlog", "get", &ticket])["status"], "done");
}

#[test]
#[ignore = "needs the Python SDK"]
fn the_python_sdk_holds_a_meeting() {
    let sandbox = Sandbox::new();
    let mut client = std::process::Command::new(
        std::env::var("ROUNDTABLE_LIVE_PYTHON").expect("run this through tests/live/clis"),
    );
    client
        .arg(Sandbox::fixture("../live/sdk_client.py"))
        .arg(&sandbox.binary)
        .env_clear()
        .envs(&sandbox.env)
        .current_dir(&sandbox.project);
    assert_eq!(Process::spawn(client).expect_exit(0).stdout(), "reply 1\nreply 2\nreply 3\n");
}
