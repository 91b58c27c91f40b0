use crate::support::*;

fn last() -> Value {
    json!({"collaboration_id": "last"})
}

fn speakers(messages: &Value) -> String {
    column(messages, "agent").join(" ")
}

#[test]
fn rounds_run_exactly_as_asked() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let started = client.json("start_collaboration", pair(json!({"max_rounds": 3})));
    assert_eq!(keys(&started), ["collaborationId", "messages", "status", "costUsd", "costBasis"]);
    assert_eq!(keys(&started["messages"][0]), ["agent", "content", "timestamp"]);
    assert_eq!(
        (speakers(&started["messages"]), &started["status"]),
        ("cfo".into(), &json!("running"))
    );

    let mut step = |extra| {
        let result = client.go_on(extra);
        assert_eq!(
            keys(&result),
            ["newMessages", "status", "currentRound", "maxRounds", "costUsd", "costBasis"]
        );
        format!(
            "{}: {} {}/{}",
            speakers(&result["newMessages"]),
            string(&result["status"]),
            result["currentRound"],
            result["maxRounds"]
        )
    };
    assert_eq!(step(json!({})), "skeptic: running 1/3");
    assert_eq!(step(json!({"rounds": "9"})), "cfo skeptic cfo skeptic: completed 3/3");
    assert_eq!(step(json!({})), ": completed 3/3");
    assert_eq!(step(json!({"max_rounds": 4.0})), "cfo skeptic: completed 4/4");
    assert_eq!(sandbox.model.count(), 8);
    assert_eq!(
        keys(&client.listed()),
        [
            "id",
            "agents",
            "topic",
            "messageCount",
            "currentRound",
            "maxRounds",
            "status",
            "startedAt",
            "provider",
            "model"
        ]
    );

    let auto =
        client.json("start_collaboration", pair(json!({"auto_run_rounds": 2, "max_rounds": 0})));
    assert_eq!(speakers(&auto["messages"]), "cfo skeptic cfo skeptic");
    assert_eq!(client.listed()["maxRounds"], 5);
}

#[test]
fn each_seat_knows_who_it_is_and_its_prompt_only_grows() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    sandbox.model.script([Act::Hold]);
    let id = client
        .collaborate(json!({"auto_run_rounds": 3, "background": true, "context": "Nine months."}));
    sandbox.model.await_holds(1);
    let nudged = sandbox
        .serve()
        .text("nudge_collaboration", json!({"collaboration_id": id, "message": "Be brief."}));
    assert_eq!(nudged, format!("Injected orchestrator message into {id}:\n\nBe brief."));
    sandbox.model.release();
    assert_eq!(
        speakers(&client.idle(&id)["messages"]),
        "ORCHESTRATOR cfo skeptic cfo skeptic cfo skeptic"
    );

    let requests = sandbox.model.received();
    assert_has(
        &requests[0].system(),
        &["chief financial officer", "You are cfo, in a discussion with skeptic."],
    );
    assert_has(
        &requests[1].last(),
        &[
            "Should we raise now?",
            "Nine months.",
            "ORCHESTRATOR said:\nBe brief.",
            "cfo said:\nreply 1",
        ],
    );
    assert_eq!(requests[2].dialogue()[2], ("assistant".into(), "reply 1".into()));
    assert_has(&requests[2].last(), &["Be brief.", "skeptic said:\nreply 2"]);
    for (earlier, later) in requests.iter().zip(&requests[2..]) {
        assert!(later.dialogue().starts_with(&earlier.dialogue()));
    }
}

#[test]
fn a_pause_from_another_server_stops_after_the_turn_in_flight() {
    let sandbox = Sandbox::new();
    let (mut driver, mut other) = (sandbox.serve(), sandbox.serve());
    sandbox.model.script([Act::Hold]);
    let call = driver.begin("start_collaboration", pair(json!({"auto_run_rounds": 3})));
    sandbox.model.await_holds(1);
    let row = other.listed();
    assert_eq!((&row["busy"], &row["interrupted"]), (&json!(true), &Value::Null));
    for tool in ["continue_collaboration", "end_collaboration"] {
        assert_has(&other.error(tool, last()), &["busy"]);
        assert_has(&driver.error(tool, last()), &["busy"]);
    }
    assert_eq!(
        other.json("session_wait", json!({"session_id": "last", "timeout_seconds": 0.01}))["busy"],
        true
    );
    assert_eq!(
        other.text("pause_collaboration", last()),
        format!("Collaboration {} paused at round 0/5", string(&row["id"]))
    );
    sandbox.model.release();
    let result = driver.finish(call).json();
    assert_eq!(
        (speakers(&result["messages"]), &result["status"]),
        ("cfo".into(), &json!("paused"))
    );

    other.text("nudge_collaboration", merged(last(), json!({"message": "Think."})));
    assert_eq!(driver.listed()["status"], "paused");
    let resumed = other.go_on(json!({}));
    assert_eq!(
        (speakers(&resumed["newMessages"]), &resumed["status"]),
        ("skeptic".into(), &json!("running"))
    );
    assert_eq!(sandbox.model.count(), 2);
}

#[test]
fn a_stop_from_another_server_aborts_the_turn_in_flight() {
    let sandbox = Sandbox::new();
    let (mut driver, mut other) = (sandbox.serve(), sandbox.serve());
    sandbox.model.script([Act::say("Kept."), Act::Stall]);
    let call = driver.begin("start_collaboration", pair(json!({"auto_run_rounds": 3})));
    sandbox.model.await_holds(1);
    let stopped = other.json("session_stop", json!({"session_id": "last"}));
    assert_eq!((&stopped["stopped"], &stopped["busy"]), (&json!(true), &json!(false)));
    sandbox.model.await_hangups(1);
    let result = driver.finish(call);
    assert_eq!(column(&result.json()["messages"], "content"), ["Kept."]);
    assert_has(&result.notices, &["stopped"]);
    assert_eq!(other.json("session_stop", json!({"session_id": "last"}))["stopped"], false);
    assert_eq!(speakers(&other.go_on(json!({}))["newMessages"]), "skeptic");
}

#[test]
fn racing_servers_never_repeat_a_speaker() {
    let sandbox = Sandbox::new();
    let id = sandbox.serve().collaborate(json!({"max_rounds": 6}));
    std::thread::scope(|scope| {
        for racer in 0..3 {
            let (sandbox, id) = (&sandbox, &id);
            scope.spawn(move || {
                let mut client = sandbox.serve();
                for nudge in 0..6 {
                    client.text(
                        "nudge_collaboration",
                        json!({"collaboration_id": id, "message": format!("{racer}.{nudge}")}),
                    );
                    eventually("the session is free", || {
                        let result = client.call("continue_collaboration", last());
                        assert!(
                            !result.is_error || result.text.contains("busy"),
                            "{}",
                            result.text
                        );
                        !result.is_error
                    });
                }
            });
        }
    });
    assert_eq!(column(&sandbox.data(&id, "turn_completed"), "seat"), ["cfo", "skeptic"].repeat(6));
    assert_eq!(sandbox.data(&id, "nudged").as_array().unwrap().len(), 18);
    assert_eq!(sandbox.model.count(), 12);
    assert_eq!(
        sandbox.transcript(&id),
        roundtable::Store::open(sandbox.store()).unwrap().transcript(&id).unwrap()
    );
}

#[test]
fn a_failed_run_names_its_session_and_keeps_its_place() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    sandbox.model.script([Act::say("Paid for.")]);
    sandbox.model.script(vec![Act::fail(529, "Overloaded"); 4]);
    let error = client.error("start_collaboration", pair(json!({"auto_run_rounds": 2})));
    let row = client.listed();
    assert_has(&error, &["(529): Overloaded", "1 turn", &string(&row["id"])]);
    assert_has(&string(&row["lastError"]), &["Overloaded"]);
    assert_eq!(speakers(&client.go_on(json!({}))["newMessages"]), "skeptic");
    assert_eq!(client.listed()["lastError"], Value::Null);
}

#[test]
fn a_start_that_fails_at_once_leaves_no_unnamed_session() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    sandbox.model.script([Act::fail(404, "no such model")]);
    client.error("start_collaboration", pair(json!({})));
    assert_eq!(client.text("list_collaborations", json!({})), "No active collaborations.");

    sandbox.model.script(vec![Act::fail(503, "later"); 4]);
    let error = client.error("start_collaboration", pair(json!({})));
    assert_has(&error, &[&string(&client.listed()["id"])]);
    assert_eq!(client.text("get_collaboration_transcript", last()), "No messages yet.");
}

#[test]
fn ending_keeps_the_transcript() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"auto_run_rounds": 1}));
    let turns = "**cfo:** reply 1\n\n---\n\n**skeptic:** reply 2\n\n---";
    assert_eq!(client.text("get_collaboration_transcript", last()), turns);
    let before = sandbox.transcript(&id);
    let ended =
        client.text("end_collaboration", merged(last(), json!({"request_summary": "true"})));
    assert_eq!(ended, format!("## Collaboration Transcript\n\n{turns}\n\n## Summary\n\nreply 3"));
    assert_eq!(client.text("list_collaborations", json!({})), "No active collaborations.");
    assert!(client.text("get_collaboration_transcript", last()).starts_with(turns));
    assert!(sandbox.transcript(&id).starts_with(&before));
    for tool in ["continue_collaboration", "pause_collaboration", "end_collaboration"] {
        assert_has(&client.error(tool, last()), &[&format!("Collaboration not found: {id}")]);
    }
}

#[test]
fn seats_choose_their_models_and_can_be_moved() {
    let mut sandbox = Sandbox::new();
    sandbox.write(".claude/agents/own.md", "---\nprovider: together\nmodel: theirs\n---\nYou.");
    sandbox.write(".claude/agents/alias.md", "---\nmodel: opus\n---\nYou.");
    sandbox.set("ROUNDTABLE_PROVIDER", "ollama");
    let agents = "cfo@openai:gpt-5.6-luna, cfo, own, alias";
    let started = sandbox
        .serve()
        .json("start_collaboration", pair(json!({"agents": agents, "auto_run_rounds": 1})));
    assert_eq!(speakers(&started["messages"]), "cfo cfo-2 own alias");
    let models = |from: usize, sandbox: &Sandbox| -> Vec<String> {
        sandbox.model.received()[from..].iter().map(|r| string(&r.body["model"])).collect()
    };
    assert_eq!(models(0, &sandbox), ["gpt-5.6-luna", "qwen3:14b", "theirs", "qwen3:14b"]);

    sandbox.env.remove("OPENAI_API_KEY");
    let mut teammate = sandbox.serve();
    assert_has(
        &teammate.error("continue_collaboration", last()),
        &["OPENAI_API_KEY", "cfo=provider:model"],
    );
    assert_has(
        &teammate.error("continue_collaboration", merged(last(), json!({"seats": "ceo=ollama"}))),
        &["no seat `ceo`", "cfo-2"],
    );
    teammate.go_on(json!({"seats": ["cfo=ollama:a:b", "cfo-2=cfo@anthropic:opus"]}));
    assert_eq!(models(4, &sandbox), ["a:b", "claude-opus-5-6", "theirs", "qwen3:14b"]);
    let id = string(&started["collaborationId"]);
    assert_eq!(column(&sandbox.data(&id, "seat_moved"), "seat"), ["cfo", "cfo-2"]);
    assert_eq!(
        column(&teammate.listed()["seats"], "provider"),
        ["ollama", "anthropic", "together", "ollama"]
    );
}

#[test]
fn bad_requests_are_refused_before_anything_is_spent() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    for (extra, cause) in [
        (json!({"agents": ["cfo"]}), "at least 2"),
        (json!({"agents": vec!["cfo"; 33]}), "MAX_SEATS"),
        (json!({"agents": ["cfo", "nobody"]}), "Persona not found: nobody"),
        (json!({"topic": " "}), "topic is empty"),
        (json!({"topic": null}), "`topic` is missing"),
        (json!({"topic": "x".repeat(4 * 1024 * 1024 + 1)}), "MAX_MESSAGE_BYTES"),
        (json!({"context": "x".repeat(4 * 1024 * 1024 + 1)}), "MAX_CONTEXT_BYTES"),
        (json!({"max_rounds": 1001}), "MAX_ROUNDS"),
        (json!({"auto_run_rounds": 1e30}), "MAX_ROUNDS"),
        (json!({"max_rounds": -1}), "`max_rounds` must be"),
        (json!({"background": "perhaps"}), "`background` must be"),
        (
            json!({"provider": "gpt"}),
            "anthropic, openai, together, replicate, ollama, openai_compatible",
        ),
        (json!({"base_url": "http://127.0.0.1:1/v1"}), "Only the provider openai_compatible"),
        (
            json!({"provider": "openai_compatible", "base_url": "http://me:pw@127.0.0.1:1/v1"}),
            "no password",
        ),
        (json!({"scope": "secret"}), "`shared` or `personal`"),
    ] {
        assert_has(&client.error("start_collaboration", pair(extra)), &[cause]);
    }
    assert_eq!(sandbox.model.count(), 0);
    assert!(!sandbox.store().exists());
}

#[test]
fn near_misses_are_explained() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let capped = client.call("start_collaboration", pair(json!({"auto_run_rounds": 7})));
    assert_has(&capped.notices, &["cap on rounds is 5"]);
    let beyond = client.text("get_collaboration_transcript", merged(last(), json!({"from": 99})));
    assert_eq!(beyond, "No messages from there on.");
    let typo =
        client.error("continue_collaboration", merged(last(), json!({"seats": "cfo=opnai"})));
    assert_has(&typo, &["Unknown provider `opnai`", "openai"]);
    sandbox.spawn(&["discuss", "Raise?", "--agents", "cfo"]).expect_exit(2);
}
