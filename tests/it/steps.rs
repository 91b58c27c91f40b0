//! A turn with tools: its steps are logged, resumed and replayed.

use crate::support::*;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("server.toml", "host = 'a'\nport = 8471\n");
    sandbox.write("notes.md", "Mind the port.\n");
    sandbox
}

fn read(path: &str) -> Act {
    Act::call("read_file", json!({"path": path}))
}

const DISCUSS: [&str; 12] = [
    "discuss",
    "Which port?",
    "--agents",
    "cfo,skeptic",
    "--provider",
    "openai",
    "--tools",
    "read",
    "--rounds",
    "1",
    "--max-rounds",
    "9",
];

fn latest_id(sandbox: &Sandbox) -> String {
    string(&sandbox.run_json(&["list", "--all"])[0]["sessionId"])
}

fn items(request: &Received) -> &[Value] {
    ["messages", "input", "contents"]
        .iter()
        .find_map(|field| request.body[field].as_array())
        .unwrap()
}

#[test]
fn on_every_wire_a_request_only_grows_and_echoes_its_reasoning() {
    for api in APIS {
        let sandbox = project();
        sandbox.configure_every_api();
        let both = Act::Call(vec![("grep", json!({"pattern": "port"})), ("list_files", json!({}))]);
        sandbox.model.script([both, read("server.toml"), Act::say("It is 8471.")]);
        let id = sandbox.ask_with(&format!("my-{api}"), "read");
        let sent = sandbox.model.received();
        for pair in sent.windows(2) {
            assert!(items(&pair[1]).starts_with(items(&pair[0])), "{api}");
            assert_eq!(pair[0].body["tools"], pair[1].body["tools"], "{api}");
        }
        let last = sent[2].body.to_string();
        assert_has(&last, &["sig-1", "sig-2", "notes.md:1: Mind the port.", "2| port = 8471"]);
        for call in ["id-1-0", "id-1-1", "id-2-0"] {
            assert_eq!(last.matches(call).count(), 2, "{api}: {call} has its result");
        }
        assert_eq!(sandbox.replies(&id), ["It is 8471."]);
        assert_eq!(sandbox.run_json(&["usage"])["total"]["calls"], 3, "{api}");

        sandbox.run(&["ask", "Sure?", "--panel-id", &id]);
        let later = sandbox.model.latest().body.to_string();
        assert_has(&later, &["It is 8471.", "read_file"]);
        assert_lacks(&later, &["sig-", "Mind the port"]);
    }
}

#[test]
fn a_seat_can_be_moved_to_any_other_wire_in_the_middle_of_its_turn() {
    for (from, to) in APIS.iter().zip(APIS.iter().cycle().skip(1)) {
        let sandbox = project();
        sandbox.configure_every_api();
        sandbox.model.script([read("server.toml"), Act::fail(400, "No.")]);
        sandbox.fail(&["chat", &format!("cfo@my-{from}"), "Which port?", "--tools", "read"]);
        sandbox.run(&["continue", "last", "--seat", &format!("cfo=my-{to}")]);
        let moved = sandbox.model.latest().body.to_string();
        assert_has(&moved, &["port = 8471", "server.toml"]);
        assert_lacks(&moved, &["sig-", "id-1"]);
        assert_eq!(sandbox.model.count(), 3);
    }
}

#[test]
fn after_a_kill_the_turn_goes_on_from_its_last_step() {
    let sandbox = project();
    sandbox.model.script([read("server.toml"), read("notes.md"), Act::Hold]);
    let mut run = sandbox.spawn(&DISCUSS);
    run.child.stdin.take();
    sandbox.model.await_holds(1);
    run.kill();
    sandbox.write("server.toml", "port = 1\n");
    sandbox.write(".claude/agents/cfo.md", "An edit waits for the next turn.");
    let shown = sandbox.run(&["continue", "last"]);
    let sent = sandbox.model.received();
    assert_eq!(sent[3].body, sent[2].body);
    assert_eq!(sent.len(), 5);
    assert_lacks(&sent[4].body.to_string(), &["8471", "sig-"]);
    assert_has(&shown, &["reply 4"]);

    let transcript = sandbox.transcript(&latest_id(&sandbox));
    assert_has(&transcript, &["## Round 1\n\n*cfo: read server.toml*\n\n*cfo: read notes.md*\n"]);
    assert_eq!(transcript.matches("## Round 1").count(), 1);
    assert_lacks(&transcript, &["8471"]);
    sandbox.run(&["verify"]);
}

#[test]
fn a_replay_rebuilds_each_request_after_the_files_have_changed() {
    let sandbox = project();
    let mut client = sandbox.serve();
    sandbox.model.script([
        read("notes.md"),
        Act::say("Hm."),
        read("server.toml"),
        Act::call("grep", json!({"pattern": "host"})),
    ]);
    let id = client.meet(json!({"provider": "openai", "tools": "read"}));
    client.text("say", json!({"meeting_id": id, "message": "And the port?"}));
    std::fs::remove_file(sandbox.project.join("server.toml")).unwrap();
    let replayed = json_lines(&sandbox.run(&["replay", &id, "--prompts", "--json"]));
    assert_eq!(column(&replayed, "step"), ["1", "null", "1", "2", "null"]);
    for (line, sent) in replayed.as_array().unwrap().iter().zip(sandbox.model.received()) {
        let as_sent = |message: &Value| match &message["echo"]["items"][0] {
            Value::Null => json!([message["role"], message["content"]]),
            echoed => echoed.clone(),
        };
        let plain = |message: &Value| {
            if message["tool_calls"].is_null() {
                json!([message["role"], message["content"]])
            } else {
                message.clone()
            }
        };
        assert_eq!(
            Vec::from_iter(line["messages"].as_array().unwrap().iter().map(as_sent)),
            Vec::from_iter(items(&sent)[1..].iter().map(plain))
        );
        assert_eq!(
            (string(&line["system"]), column(&line["tools"], "name")),
            (sent.system(), sent.tools())
        );
    }
    assert_has(&sandbox.run(&["replay", &id, "--prompts"]), &["port = 8471", "· grep \"host\""]);
}

#[test]
fn tools_are_off_until_a_call_or_a_setting_lends_them_and_a_persona_only_narrows() {
    let sandbox = project();
    sandbox.write(".claude/agents/cfo.md", "---\ntools: Read, Grep, Write\n---\nCount.");
    sandbox.write(".claude/agents/skeptic.md", "---\ntools: []\nseat_tools: read\n---\nDoubt.");
    let offered = |extra: &[&str]| {
        let before = sandbox.model.count();
        sandbox.discuss("Go?", &[&["--provider", "openai"], extra].concat());
        Vec::from_iter(sandbox.model.received()[before..].iter().map(|it| it.tools().join(" ")))
    };
    assert_eq!(offered(&[]), ["", ""]);
    assert_eq!(offered(&["--tools", "READ"]), ["read_file grep", ""]);
    sandbox.run(&["settings", "set", "seat_tools", "read"]);
    assert_eq!(offered(&[]), ["read_file grep", ""]);
    assert_eq!(offered(&["--tools", "none"]), ["", ""]);
    assert_has(
        &sandbox.fail(&["ask", "Go?", "--agents", "openai", "--tools", "raed"]),
        &["no tools called `raed`", "read, none"],
    );
    let mut agent = sandbox.serve_as("dev");
    sandbox.run(&["settings", "set", "seat_tools", "none"]);
    agent.error("settings_set", json!({"key": "seat_tools", "value": "read"}));
}

#[test]
fn every_tool_that_starts_a_session_lends_them() {
    let sandbox = project();
    let mut client = sandbox.serve();
    for (tool, arguments) in [
        ("start_meeting", json!({"agent": "cfo", "agenda": "Go?"})),
        ("start_collaboration", pair(json!({}))),
        ("start_collaboration", pair(json!({"format": "debate"}))),
        (
            "start_moderated_meeting",
            json!({"topic": "Go?", "participants": ["cfo"], "moderator": "moderator", "max_turns": 2}),
        ),
        (
            "roundtable_hivemind",
            json!({"prompt": "Go?", "agents": "openai,openai", "synthesize": true}),
        ),
    ] {
        let before = sandbox.model.count();
        sandbox.model.script([read("server.toml")]);
        client.text(tool, merged(arguments, json!({"tools": "read", "provider": "openai"})));
        let sent = &sandbox.model.received()[before..];
        assert_eq!(
            sent.iter().filter(|it| it.body.to_string().contains("8471")).count(),
            1,
            "{tool}"
        );
    }
    assert_eq!(sandbox.model.latest().tools(), [""; 0], "a synthesis needs none");
}

#[test]
fn a_call_that_cannot_run_gets_an_error_to_act_on() {
    let sandbox = project();
    let results = sandbox.results_of(
        "read",
        vec![
            ("read_file", json!({"file_path": "server.toml", "start_line": "2"})),
            ("read_file", json!({"start_line": "2", "file_path": "server.toml"})),
            ("read_file", json!("{\"path\": ")),
            ("write_file", json!({"path": "a"})),
            ("read_file", json!({})),
            ("read_file", json!({"path": "a", "lines": 3})),
            ("grep", json!({"pattern": "port("})),
            ("read_file", json!({"path": "notes.md", "start_line": 9})),
        ],
    );
    let expected = [
        "2| port = 8471",
        "made this very call",
        "not a JSON object",
        "You have: read_file, grep",
        "needs `path`",
        "It takes: path, start_line",
        "not a regular expression",
        "only 1 line",
    ];
    results.iter().zip(expected).for_each(|(result, part)| assert_has(result, &[part]));
    assert_eq!(results.iter().filter(|it| it.starts_with("Error: ")).count(), 7);
    assert_lacks(&sandbox.model.latest().body.to_string(), &[r#"{\"path\": ""#]);
    let many = sandbox.results_of(
        "read",
        (0..33).map(|it| ("grep", json!({"pattern": it.to_string()}))).collect(),
    );
    assert_has(&many[32], &["MAX_TOOL_CALLS"]);
}

#[test]
fn at_its_step_limit_a_seat_is_asked_to_answer_and_then_made_to() {
    for (api, switch) in APIS.into_iter().zip([
        "/tool_choice",
        "/tool_choice",
        "/tool_choice/type",
        "/toolConfig/functionCallingConfig/mode",
        "",
    ]) {
        let mut sandbox = project();
        sandbox.configure_every_api();
        sandbox.set("ROUNDTABLE_MAX_TOOL_STEPS", 2);
        sandbox.model.script([read("a"), read("b"), read("server.toml")]);
        let id = sandbox.ask_with(&format!("my-{api}"), "read");
        let sent = sandbox.model.received();
        assert_eq!(
            Vec::from_iter(sent.iter().map(|it| it.body.to_string().contains("Answer now"))),
            [false, false, true, true]
        );
        let forbids = |it: &Received| match switch {
            "" => it.body["tools"].is_null(),
            _ => it.body.pointer(switch).is_some_and(|it| string(it).to_lowercase() == "none"),
        };
        assert_eq!(Vec::from_iter(sent.iter().map(forbids)), [false, false, false, true], "{api}");
        assert_lacks(&sent[3].body.to_string(), &["8471"]);
        assert_eq!(sandbox.replies(&id), ["reply 4"]);
    }
}

#[test]
fn a_turn_reads_no_more_than_its_cap() {
    let sandbox = project();
    sandbox.write("big.txt", "A line of a long file, which goes on.\n".repeat(50_000));
    sandbox.model.rule(|request| {
        let (done, asked) =
            (request.results().len(), request.body.to_string().contains("Answer now"));
        let calls = (done..done + 4)
            .map(|it| ("read_file", json!({"path": "big.txt", "start_line": 1 + it})));
        (!asked).then(|| Act::Call(calls.collect()))
    });
    sandbox.ask_with("openai", "read");
    let results = sandbox.model.latest().results();
    assert!(
        (300_000..330_000).contains(&results.concat().len()) && results.len() <= 16,
        "{}",
        results.len()
    );
    assert!(results[0].len() <= 32_000 && results[0].contains("call again with start_line"));
}

#[test]
fn results_that_overflow_the_window_are_left_out_and_the_seat_answers() {
    let sandbox = project();
    sandbox.model.script([
        read("notes.md"),
        read("server.toml"),
        Act::fail(400, "The maximum context length is exceeded."),
    ]);
    let id = sandbox.ask_with("openai", "read");
    let last = sandbox.model.latest();
    assert_has(&last.results().concat(), &["Mind the port", "does not fit"]);
    assert_eq!(
        (&last.body["tool_choice"], sandbox.replies(&id)),
        (&json!("none"), vec!["reply 4".into()])
    );
}

#[test]
fn a_pause_a_stop_a_budget_and_a_quota_come_between_steps() {
    for hindrance in ["pause", "stop", "budget", "quota"] {
        let sandbox = project();
        let (binary, env, project) =
            (sandbox.binary.clone(), sandbox.env.clone(), sandbox.project.clone());
        sandbox.model.rule(move |request| match (request.results().len(), hindrance) {
            (0, "pause") if request.system().contains("You are cfo") => {
                let pause = std::process::Command::new(&binary)
                    .args(["pause", "last"])
                    .env_clear()
                    .envs(&env)
                    .current_dir(&project)
                    .output();
                pause.unwrap().status.success().then(|| read("server.toml"))
            }
            _ => None,
        });
        let mut extra = vec![];
        match hindrance {
            "stop" => sandbox.model.script([read("server.toml"), Act::Hold]),
            "budget" => extra = vec!["--budget", "0.000001"],
            "quota" => drop(sandbox.run(&[
                "quota",
                "save",
                "few",
                "--provider",
                "openai",
                "--metric",
                "tokens",
                "--threshold",
                "50",
                "--action",
                "block",
            ])),
            _ => {}
        }
        if ["budget", "quota"].contains(&hindrance) {
            sandbox.model.script([read("server.toml")]);
        }
        let mut run = sandbox.spawn(&[&DISCUSS[..], &extra].concat());
        run.child.stdin.take();
        if hindrance == "stop" {
            sandbox.model.await_holds(1);
            sandbox.run(&["stop", "last"]);
        }
        run.wait();
        let (id, before) = (latest_id(&sandbox), sandbox.model.count());
        assert_eq!(
            (before, sandbox.replies(&id).len()),
            (1 + usize::from(hindrance == "stop"), 0),
            "{hindrance}"
        );
        assert_has(&sandbox.transcript(&id), &["read server.toml"]);
        if hindrance == "quota" {
            sandbox.run(&["quota", "delete", "few"]);
        }
        sandbox.run(&["continue", &id, "--budget", "0"]);
        assert_has(&sandbox.model.received()[before].results().concat(), &["8471"]);
        assert_eq!(sandbox.model.count(), before + 2, "{hindrance}");
    }
}

#[test]
fn a_model_without_tools_answers_without_them_and_the_user_is_told() {
    for refusal in [
        "registry.ollama.ai/library/m does not support tools",
        "\"auto\" tool choice requires --enable-auto-tool-choice",
        "No endpoints found that support tool use.",
    ] {
        let sandbox = project();
        sandbox
            .model
            .rule(move |request| (!request.tools().is_empty()).then(|| Act::fail(400, refusal)));
        let mut run = sandbox.spawn(&DISCUSS);
        assert_has(&run.expect_exit(0).stderr(), &["takes no tools"]);
        assert_eq!(sandbox.model.count(), 3, "it is refused once");
    }
}

#[test]
fn nothing_is_run_from_a_reply_that_was_cut_and_odd_streams_are_read() {
    let stream = |deltas: &[Value], finish: &str| {
        let events = deltas.iter().map(|it| json!({"choices": [{"delta": {"tool_calls": [it]}}]}));
        let events = events.chain([json!({"choices": [{"delta": {}, "finish_reason": finish}]})]);
        Act::Raw(200, vec![], events.map(|event| format!("data: {event}\n\n")).collect())
    };
    let call =
        |path: &str| json!({"name": "read_file", "arguments": json!({"path": path}).to_string()});
    for deltas in [
        [
            json!({"id": "a", "index": 0, "function": call("server.toml")}),
            json!({"id": "b", "index": 0, "function": call("notes.md")}),
        ],
        [
            json!({"function": call("server.toml")}),
            json!({"function": {"name": "read_file", "arguments": {"path": "notes.md"}}}),
        ],
        [
            json!({"id": "a", "index": 0, "function": call("server.toml")}),
            json!({"id": "a", "index": 1, "function": call("notes.md")}),
        ],
    ] {
        let sandbox = project();
        sandbox.model.script([
            stream(&deltas, "stop"),
            Act::say("Yes."),
            stream(&deltas, "length"),
        ]);
        sandbox.ask_with("openai", "read");
        let sent = sandbox.model.latest();
        assert_has(&sent.results().concat(), &["8471", "Mind the port"]);
        assert_ne!(items(&sent)[3]["tool_call_id"], items(&sent)[4]["tool_call_id"]);
        let cut = sandbox.ask_with("openai", "read");
        assert_eq!(sandbox.data(&cut, "step_taken"), json!([]));
        assert_has(&sandbox.transcript(&cut), &["token cap"]);
    }
}

#[test]
fn tools_that_git_brings_wait_for_a_yes() {
    let mut sandbox = project();
    sandbox.git(&["init"]);
    sandbox.run(&DISCUSS);
    let own = latest_id(&sandbox);
    sandbox.run(&["fork", &own]);
    sandbox.run(&["continue", "last"]);
    sandbox.run(&["settings", "set", "seat_tools", "read"]);
    sandbox.commit_all();
    sandbox.git(&["clone", ".", "../clone"]);
    sandbox.project = sandbox.root.join("clone");
    sandbox.set("HOME", sandbox.root.join("other").display());
    assert_has(&sandbox.fail(&["continue", &own]), &["lend the seats", "roundtable allow"]);
    sandbox.run(&["fork", &own]);
    assert_has(&sandbox.fail(&["continue", "last"]), &["roundtable allow"]);
    sandbox.run(&["continue", "last", "--tools", "none"]);
    sandbox.discuss("New", &["--provider", "openai"]);
    assert!(sandbox.model.received()[4..].iter().all(|it| it.tools().is_empty()));
    sandbox.run(&["allow", "--yes"]);
    sandbox.run(&["continue", &own]);
    assert!(sandbox.model.latest().tools().contains(&"git_log".into()));
}

#[test]
fn a_panelist_that_failed_after_a_step_goes_on_from_it() {
    for again in [&["continue", "last"][..], &["ask", "--panel-id", "last"]] {
        let sandbox = project();
        sandbox.model.script([
            read("server.toml"),
            Act::fail(400, "Unexpected role 'user' after role 'tool'"),
        ]);
        let id = sandbox.ask_with("openai", "read");
        assert_has(&sandbox.transcript(&id), &["Unexpected role"]);
        sandbox.run(again);
        sandbox.run(again);
        assert_eq!((sandbox.model.count(), sandbox.model.latest().results().len()), (3, 1));
    }
}

#[test]
fn a_nudge_reaches_a_seat_in_the_middle_of_its_turn_on_every_wire() {
    for api in APIS {
        let (sandbox, seats) = (project(), format!("cfo@my-{api},skeptic@openai"));
        sandbox.configure_every_api();
        sandbox.model.script([read("server.toml"), Act::fail(400, "No."), read("notes.md")]);
        sandbox.fail(&["discuss", "Port?", "--agents", &seats, "--tools", "read", "--rounds", "1"]);
        sandbox.run(&["nudge", "last", "Assume staging."]);
        sandbox.run(&["continue", "last"]);
        let sent = sandbox.model.received();
        assert_has(&items(&sent[2]).last().unwrap().to_string(), &["Assume staging."]);
        assert!(items(&sent[3]).starts_with(items(&sent[2])), "{api}");
    }
}

#[test]
fn a_fork_from_the_start_and_a_resumed_chat_keep_their_tools() {
    let sandbox = project();
    sandbox.run(&DISCUSS);
    sandbox.run(&["fork", "last", "--round", "0"]);
    sandbox.run(&["continue", "last"]);
    assert_ne!(sandbox.model.latest().tools(), [""; 0]);
    sandbox.model.script([read("server.toml"), Act::fail(400, "No.")]);
    sandbox.fail(&["chat", "cfo@openai", "Port?", "--tools", "read"]);
    assert_has(&sandbox.run(&["chat", "--resume", "last"]), &["reply 7"]);
    assert_has(&sandbox.model.latest().results()[0], &["8471"]);
}

#[test]
fn a_server_that_ignores_the_switch_is_asked_with_no_tools() {
    let mut sandbox = project();
    sandbox.set("ROUNDTABLE_MAX_TOOL_STEPS", 1);
    sandbox.model.rule(|request| (!request.tools().is_empty()).then(|| read("server.toml")));
    let id = sandbox.ask_with("openai", "read");
    assert_eq!(sandbox.replies(&id), ["reply 4"]);
    assert_has(&sandbox.model.latest().last(), &["8471", "Answer now"]);
    assert_eq!(sandbox.run_json(&["usage"])["total"]["calls"], 4);
    assert_eq!(
        json_lines(&sandbox.run(&["replay", &id, "--prompts", "--json"]))[2]["tools"],
        Value::Null
    );
}
