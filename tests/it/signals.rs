//! Memories, collections and signals.

use std::collections::BTreeSet;

use crate::support::*;

const PROJECT_LOG: &str = ".roundtable/collections/project.jsonl";

fn send(memory: &Value, recipient: &str, extra: Value) -> Value {
    merged(
        json!({"action": "send", "recipient": recipient, "memory_ids": [memory["memory_id"]]}),
        extra,
    )
}

fn ack(id: &str) -> Value {
    json!({"action": "ack", "signal_ids": [id]})
}

#[test]
fn a_signal_waits_across_restarts_until_its_recipient_acks_it() {
    let sandbox = Sandbox::new();
    let mut backend = sandbox.serve_as("backend");
    let memory = backend.json("memory_add", json!({"content": "Login is fixed."}));
    let id = string(&backend.json("signal", send(&memory, "QA", json!({})))["signal_id"]);
    assert_eq!(backend.json("signal", send(&memory, "qa", json!({})))["signal_id"], id);
    assert_has(&backend.error("signal", ack(&id)), &["only its recipient"]);
    drop(backend);

    let mut qa = sandbox.serve_as("qa");
    let inbox = qa.check();
    let row = &inbox["signals"][0];
    assert_eq!(
        inbox,
        json!({"expired_unacked": 0, "expired": [], "signals": [{
            "signal_id": id, "sender": "backend", "recipient": "qa", "collection": "project", "memory_ids": [memory["memory_id"]],
            "previews": ["Login is fixed."], "sent_at": row["sent_at"], "expires_at": row["expires_at"],
        }]})
    );
    let time = |key| string(&row[key]).parse::<jiff::Timestamp>().unwrap();
    assert_eq!(time("expires_at").duration_since(time("sent_at")).as_hours(), 48);
    assert_eq!(qa.check(), inbox);

    let acked = qa.json("signal", ack(&id));
    assert_eq!((qa.json("signal", ack(&id)), qa.previews()), (acked.clone(), vec![]));
    let history = sandbox.run_json(&["inbox", "--agent", "qa", "--all"]);
    assert_eq!(history["signals"][0]["delivered_at"], acked["acked"][0]["delivered_at"]);
    let mut shown = sandbox.spawn(&["inbox", "--agent", "qa", "--all"]);
    assert_has(&shown.expect_exit(0).stderr(), &["No signal is open"]);
}

#[test]
fn an_expired_signal_can_still_be_read_and_acked() {
    let sandbox = Sandbox::new();
    let id =
        sandbox.run(&["signal", "send", "qa", "Friday's handoff", "--expires-hours", "0.000001"]);
    let mut qa = sandbox.serve_as("qa");
    eventually("it expires", || qa.check()["expired_unacked"] == 1);
    assert_eq!(
        (qa.previews(), &qa.check()["expired"][0]["previews"]),
        (vec![], &json!(["Friday's handoff"]))
    );
    sandbox.run(&["signal", "ack", id.trim(), "--agent", "qa"]);
    assert_eq!(qa.check()["expired_unacked"], 0);
}

#[test]
fn teammates_with_the_same_client_get_only_their_own() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.git(&["config", "user.email", "Pat@Example.com"]);
    let [mut pat, mut sam] =
        ["pat/claude-code", "sam/claude-code"].map(|who| sandbox.serve_as(who));
    for (recipient, content) in
        [("claude-code", "next session"), ("Sam/claude-code", "for sam"), ("owner", "for pat")]
    {
        pat.tell(recipient, content);
    }
    assert_eq!(
        (pat.previews(), sam.previews()),
        (vec!["next session".into()], vec!["for sam".into()])
    );
    assert_eq!(sam.check()["signals"][0]["sender"], "pat/claude-code");
    sam.tell("pat@example.COM", "by email");
    sam.tell("kim@example.com", "for kim");
    assert_eq!(
        column(&sandbox.run_json(&["inbox"])["signals"], "previews"),
        [r#"["for pat"]"#, r#"["by email"]"#]
    );
    assert_has(
        &sandbox.run(&["inbox", "--agent", "sam/claude-code"]),
        &["pat/claude-code", "  for sam"],
    );
}

#[test]
fn a_stranger_is_accepted_with_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.serve().json("agents_join", json!({"name": "frontend"}));
    let mut client = sandbox.serve();
    let mut notices =
        |recipient| client.call("memory_add", json!({"content": "x", "signal": recipient})).notices;
    assert_has(&notices("fronted"), &["never been seen", "Did you mean frontend?"]);
    assert_eq!(["Frontend", "cfo", "owner", "test-client"].map(notices), [""; 4]);
}

#[test]
fn a_collection_is_closed_and_a_refusal_writes_nothing() {
    let sandbox = Sandbox::new();
    let [mut lead, mut qa] = ["lead", "qa"].map(|who| sandbox.serve_as(who));
    for name in ["../escape", "a/b", "CON", ""] {
        lead.error("collection", json!({"action": "create", "name": name}));
    }
    lead.error("memory_add", json!({"content": "x", "collection": "ops"}));
    assert_eq!((lead.previews(), sandbox.store().exists()), (vec![], false));

    lead.json("collection", json!({"action": "create", "name": "Ops"}));
    assert_has(&qa.error("collection", json!({"action": "create", "name": "OPS"})), &["exists"]);
    let secret =
        lead.json("memory_add", json!({"content": "The root password", "collection": "ops"}));
    let in_ops = json!({"collection": "ops"});
    let before = Sandbox::files(&sandbox.store().join("collections"));
    assert_has(&lead.error("signal", send(&secret, "qa", in_ops.clone())), &["qa is not a member"]);
    assert_has(
        &lead.error("signal", send(&secret, "qa", json!({}))),
        &["not in the collection project"],
    );
    lead.error("memory_add", json!({"content": "x", "collection": "ops", "signal": "qa"}));
    lead.error(
        "memory_edit",
        json!({"memory_id": secret["memory_id"], "content": "x", "signal": "qa"}),
    );
    qa.error("collection", json!({"action": "add_member", "name": "ops", "member": "qa"}));
    qa.error("memory_search", json!({"memory_ids": [secret["memory_id"]]}));
    assert_eq!(qa.json("memory_search", json!({"query": "password"}))["memories"], json!([]));
    assert_eq!(
        column(&qa.json("collection", json!({"action": "list"}))["collections"], "name"),
        ["project"]
    );
    assert_eq!(Sandbox::files(&sandbox.store().join("collections")), before);

    lead.json("collection", json!({"action": "add_member", "name": "ops", "member": "qa"}));
    lead.json("signal", send(&secret, "qa", in_ops.clone()));
    assert_eq!(qa.previews(), ["The root password"]);
    assert_eq!(
        column(&sandbox.serve_as("owner").json("memory_search", in_ops)["memories"], "author"),
        ["lead"]
    );
    lead.json("collection", json!({"action": "remove_member", "name": "ops", "member": "QA"}));
    assert_eq!(qa.previews(), [""; 0]);
}

#[test]
fn memories_are_ranked_versioned_and_paged() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let mut add = |arguments| client.json("memory_add", arguments)["memory_id"].take();
    let deploys = add(json!({"content": "Deploys go out on Friday.", "topics": ["cache"]}));
    add(
        json!({"content": "The caché is warmed by a job that also does a good many other things."}),
    );
    let long = add(json!({"content": "é".repeat(60_000)}));
    let found = client.json("memory_search", json!({"query": "Cache"}));
    assert_eq!(
        (&found["memories"][0]["memory_id"], column(&found["memories"], "complete")),
        (&deploys, vec!["true".into(); 2])
    );

    assert_eq!(
        client.json("memory_edit", json!({"memory_id": deploys, "content": "Never on Friday."}))["version"],
        2
    );
    let read = client.json("memory_search", json!({"memory_ids": [deploys]}))["memories"][0].take();
    assert_eq!(
        (&read["content"], &read["topics"]),
        (&json!("Never on Friday."), &json!(["cache"]))
    );
    assert_eq!(column(&read["history"], "content"), ["Deploys go out on Friday."]);

    let (mut whole, mut from) = (String::new(), json!(0));
    while !from.is_null() {
        let page =
            client.json("memory_search", json!({"memory_ids": [long], "from": from}))["memories"]
                [0]
            .take();
        (whole, from) = (whole + &string(&page["content"]), page["next"].clone());
    }
    assert_eq!(whole, "é".repeat(60_000));
}

#[test]
fn what_arrives_wakes_a_wait_a_subscriber_and_a_follower() {
    for era in [Era::Initialize, Era::Discover] {
        let sandbox = Sandbox::new();
        let mut qa = Client::connect(sandbox.command(&["--agent", "qa"]), era);
        assert_eq!(qa.json("inbox_wait", json!({"timeout_seconds": 0}))["signals"], json!([]));
        qa.subscribe("roundtable://inbox");
        let waiting = qa.begin("inbox_wait", json!({"timeout_seconds": 600}));
        let follower = sandbox.spawn(&["inbox", "--agent", "qa", "--follow", "--json"]);
        qa.notification("notifications/progress");
        sandbox.run(&["signal", "send", "qa", "Ready."]);

        let woken = qa.finish(waiting);
        assert_eq!(
            (&woken.json()["signals"][0]["previews"], woken.notices.as_str()),
            (&json!(["Ready."]), "")
        );
        assert_eq!(qa.notification("notifications/resources/updated")["uri"], "roundtable://inbox");
        assert_has(
            &qa.request("resources/read", json!({"uri": "roundtable://inbox"})).to_string(),
            &["Ready."],
        );
        sandbox.run(&["signal", "send", "qa", "Again."]);
        eventually("both are printed", || follower.stdout().contains("Again."));
        assert_eq!(follower.stdout().lines().count(), 2);
    }
}

#[test]
fn the_next_result_of_any_tool_carries_one_notice() {
    let sandbox = Sandbox::new();
    let mut qa = sandbox.serve_as("qa");
    qa.tell("qa", "For my next session.");
    sandbox.serve_as("backend").tell("qa", "Ready.");
    let mut notices = || qa.call("list_meetings", json!({})).notices;
    assert_eq!(
        [notices(), notices()],
        ["New in your inbox: 1 signal, from backend. Call signal with action check.", ""]
    );
    assert_has(
        &sandbox.serve_as("qa").call("say", json!({"meeting_id": "x", "message": "x"})).notices,
        &["2 signals"],
    );
}

#[test]
fn a_window_keeps_its_name_and_its_hook_reads_that_inbox() {
    let mut sandbox = Sandbox::new();
    let mut open = |window: &str| {
        sandbox.set("CLAUDE_CODE_SESSION_ID", window);
        sandbox.serve()
    };
    open("one").json("agents_join", json!({"name": "qa"}));
    let mut other = open("two");
    other.tell("qa", "Ready.");
    assert_eq!((open("one").previews(), other.previews()), (vec!["Ready.".into()], vec![]));
    for name in ["owner", "../x", "sam/qa", ""] {
        other.error("agents_join", json!({"name": name}));
    }

    let hook = |window: &str, event: &str| {
        let input = json!({"session_id": window, "hook_event_name": event}).to_string();
        let mut hook = sandbox.spawn(&["inbox", "--hook"]);
        hook.send(input).expect_exit(0).stdout() + &hook.stderr()
    };
    assert_eq!(hook("two", "UserPromptSubmit"), "");
    assert_eq!(hook("one", "Stop"), "", "its agent has seen that one");
    other.tell("qa", "Ready again.");
    assert_has(&hook("one", "UserPromptSubmit"), &["inbox of qa", "Ready again."]);
    assert_eq!(hook("one", "UserPromptSubmit"), "");
    other.tell("qa", "More.");
    let context =
        json_lines(&hook("one", "PostToolUse"))[0]["hookSpecificOutput"]["additionalContext"]
            .to_string();
    assert!(context.contains("More.") && !context.contains("Ready"));
}

#[test]
fn branches_that_each_sent_and_acked_merge_to_the_right_inbox() {
    let mut sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    let [mut backend, mut qa] = ["backend", "qa"].map(|who| sandbox.serve_as(who));
    let [both, ours, theirs, _] =
        ["both", "ours", "theirs", "neither"].map(|content| backend.tell("qa", content));
    sandbox.commit_all();
    sandbox.git(&["branch", "other"]);
    for (branch, own) in [("other", &theirs), ("main", &ours)] {
        sandbox.git(&["checkout", branch]);
        backend.tell("qa", branch);
        qa.json("signal", json!({"action": "ack", "signal_ids": [both, own]}));
        sandbox.commit_all();
    }
    sandbox.git(&["merge", "other", "-m", "Merge"]);
    backend.tell("qa", "after");
    assert_eq!(qa.previews(), ["neither", "other", "main", "after"]);
    assert_eq!(sandbox.serve_as("qa").check(), qa.check());
    sandbox.commit_all();
    sandbox.git(&["clone", ".", "../clone"]);
    sandbox.project = sandbox.root.join("clone");
    assert_eq!(sandbox.serve_as("qa").check(), qa.check());
    sandbox.run(&["verify"]);
}

#[test]
fn a_damaged_collection_is_reported_and_repaired() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("qa");
    client.tell("qa", "first");
    sandbox.write(PROJECT_LOG, sandbox.read(PROJECT_LOG) + "{\"v\":1,\"se");
    assert_has(
        &client.call("memory_add", json!({"content": "second", "signal": "qa"})).notices,
        &["torn bytes"],
    );

    sandbox.write(
        PROJECT_LOG,
        sandbox.read(PROJECT_LOG).replace("{\"v\":1,\"seq\":3", "oops\n{\"v\":1,\"seq\":3"),
    );
    assert_has(
        &client.error("memory_add", json!({"content": "x"})),
        &["project.jsonl:3", "repair"],
    );
    assert_has(&sandbox.spawn(&["verify"]).expect_exit(1).stdout(), &["project.jsonl:3:"]);
    sandbox.run(&["repair"]);
    assert_eq!(client.previews(), ["first", "second"]);
}

#[test]
fn eight_senders_that_are_killed_at_random_lose_and_repeat_nothing() {
    let sandbox = &Sandbox::new();
    let descriptors = |client: &Client| {
        std::fs::read_dir(format!("/proc/{}/fd", client.process.child.id()))
            .map_or(0, Iterator::count)
    };
    let sender = |number: u64| {
        let (name, mut random) = (format!("sender-{number}"), number + 1);
        let (mut client, mut acknowledged) = (sandbox.serve_as(&name), Vec::new());
        for index in 0..250 {
            let memory = client.json("memory_add", json!({"content": format!("{number}.{index}")}));
            let arguments = send(&memory, "owner", json!({}));
            random = random
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            if random >> 58 == 0 {
                assert!(descriptors(&client) < 32);
                let call = client.begin("signal", arguments.clone());
                // Not a wait: it moves the kill to a random stage of the send.
                std::thread::sleep(std::time::Duration::from_micros((random >> 20) % 20_000));
                client.process.kill();
                let answer = client
                    .last_words(call)
                    .map(|answer| string(&answer["result"]["content"][0]["text"]));
                acknowledged.extend(answer.map(|text| {
                    string(&serde_json::from_str::<Value>(&text).unwrap()["signal_id"])
                }));
                client = sandbox.serve_as(&name);
            }
            acknowledged.push(string(&client.json("signal", arguments)["signal_id"]));
        }
        acknowledged
    };
    let acknowledged: BTreeSet<String> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..8).map(|number| scope.spawn(move || sender(number))).collect();
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });
    let stored = column(&sandbox.run_json(&["inbox"])["signals"], "signal_id");
    assert_eq!(stored.len(), 2000);
    assert_eq!(BTreeSet::from_iter(stored), acknowledged);
    let page = sandbox.serve_as("owner").call("signal", json!({"action": "check"}));
    assert!(page.text.len() <= 36_000 && page.json()["more"].as_u64() > Some(1800));
}

#[test]
fn membership_follows_removal_and_email_addresses() {
    let sandbox = Sandbox::new();
    let mut lead = sandbox.serve_as("lead");
    lead.json("collection", json!({"action": "create", "name": "sec"}));
    let note = |to: &str| json!({"content": "Secret.", "collection": "sec", "signal": to});
    let member = |action: &str, who: &str| json!({"action": action, "name": "sec", "member": who});
    for (who, agent) in [("sam/qa", "sam/qa"), ("kim@example.com", "kim@example.com/dev")] {
        lead.json("collection", member("add_member", who));
        sandbox.serve_as(agent).json("memory_add", note("lead"));
        lead.json("memory_add", note(agent));
        lead.json("collection", member("remove_member", who));
        assert_has(
            &lead.error("memory_add", note(&format!("{}/owner", agent.split('/').next().unwrap()))),
            &["not a member"],
        );
    }
}

#[test]
fn a_hook_tells_of_an_expired_handoff_but_not_of_its_windows_own() {
    let mut sandbox = Sandbox::new();
    sandbox.set("CLAUDE_CODE_SESSION_ID", "friday");
    sandbox.set("ROUNDTABLE_AGENT", "qa");
    let mut friday = sandbox.serve();
    let memory =
        friday.json("memory_add", json!({"content": "Finish the tests."}))["memory_id"].take();
    friday.json("signal", json!({"action": "send", "recipient": "qa", "memory_ids": [memory], "expires_hours": 0.000001}));
    eventually("it has expired", || friday.check()["expired_unacked"] == 1);
    assert_eq!(sandbox.run(&["inbox", "--hook"]), "");

    sandbox.set("CLAUDE_CODE_SESSION_ID", "monday");
    assert_has(&sandbox.run(&["inbox", "--hook"]), &["Finish the tests."]);
    assert_has(&sandbox.serve().call("list_personas", json!({})).notices, &["1 signal"]);
}

#[test]
fn any_hosts_own_name_stays_with_its_user_and_any_inbox_can_be_named() {
    let sandbox = Sandbox::new();
    sandbox.serve().json("memory_add", json!({"content": "Here."}));
    let id = sandbox.run(&["signal", "send", "test-client", "Mine."]);
    assert_eq!(sandbox.serve_as("sam/test-client").previews(), [""; 0]);
    sandbox.run(&["signal", "ack", id.trim(), "--agent", "pat/test-client"]);
    sandbox.run(&["signal", "send", "sam@example.com", "Yours."]);
    assert_has(&sandbox.run(&["inbox", "--agent", "sam@example.com"]), &["Yours."]);
}
