//! Moderated meetings, live seats and debates.

use crate::support::*;

fn convene(extra: Value) -> Value {
    merged(
        json!({"topic": "Ship?", "moderator": "moderator@ollama:m", "participants": "cfo@ollama:a,skeptic@ollama:b"}),
        extra,
    )
}

fn speak(client: &mut Client, message: &str, next: Option<&str>) -> Value {
    client.json("speak", json!({"session_id": "last", "message": message, "next": next}))
}

/// The moderator says these in order, whatever the others do.
fn chair(
    sandbox: &Sandbox,
    lines: &'static [&str],
    others: impl Fn(&Received) -> Option<Act> + Send + Sync + 'static,
) {
    sandbox.model.rule(move |request| match request.model() {
        "m" => lines.get(request.dialogue().len() / 2 - 1).map(|line| Act::say(line)),
        _ => others(request),
    });
}

#[test]
fn a_meeting_runs_to_its_summary_with_steering_kept_out_of_sight() {
    let sandbox = Sandbox::new();
    chair(
        &sandbox,
        &["Costs?\n\n**NEXT:** @CFO and `skeptic`.", "Enough.\nNEXT: end", "Decisions: ship."],
        |_| Some(Act::Hold),
    );
    let mut client = sandbox.serve();
    let call = client
        .begin("start_moderated_meeting", convene(json!({"origin": "https://example.com/t/1"})));
    sandbox.model.await_holds(2);
    client.text(
        "nudge_collaboration",
        json!({"collaboration_id": "last", "message": "Mind the date."}),
    );
    (0..2).for_each(|_| sandbox.model.release());
    let result = client.finish(call).json();

    assert_eq!(
        (&result["status"], &result["summary"]),
        (&json!("ended"), &json!("Decisions: ship."))
    );
    let said = column(&result["messages"], "content");
    assert_eq!([&said[0], &said[4]], ["Costs?", "Enough."]);
    let id = string(&result["meetingId"]);
    assert_eq!(sandbox.data(&id, "floor_directed")[0]["to"], json!(["cfo", "skeptic"]));
    assert_has(
        &sandbox.model.sent_to("m")[1].last(),
        &["cfo said:", "skeptic said:", "Mind the date."],
    );
    assert!(
        !sandbox.transcript(&id).contains("NEXT") && !sandbox.run(&["show", &id]).contains("NEXT")
    );

    let listed = sandbox.run_json(&["list", "--agent", "cfo"]);
    assert_eq!(
        (column(&listed, "origin"), column(&listed, "summary")),
        (vec!["https://example.com/t/1".into()], vec!["Decisions: ship.".into()])
    );
    assert_eq!(sandbox.run_json(&["list", "--agent", "engineer"]), json!([]));

    let fork = client.json("session_fork", json!({"session_id": id, "round": 1}));
    assert_eq!(
        column(
            &client.json("session_continue", json!({"session_id": fork["sessionId"]}))["messages"],
            "content"
        ),
        ["Enough.", "Decisions: ship."]
    );
}

#[test]
fn after_a_kill_only_the_missing_answer_is_bought_and_from_the_same_transcript() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|request| (request.model() == "b").then_some(Act::Hold));
    let mut first = sandbox.serve();
    let id = string(
        &first
            .json("start_moderated_meeting", convene(json!({"max_turns": 3, "background": true})))
            ["meetingId"],
    );
    sandbox.model.await_holds(1);
    eventually("the cfo has answered", || {
        first.json("session_get", json!({"session_id": id}))["messageCount"] == 2
    });
    first.process.kill();

    sandbox.model.rule(|_| None);
    let result = sandbox.serve().json("session_continue", json!({"session_id": id}));
    assert_eq!(column(&result["messages"], "agent"), ["skeptic", "moderator"]);
    let asked = sandbox.model.sent_to("b");
    assert_eq!((&asked[0].body, sandbox.model.sent_to("a").len()), (&asked[1].body, 1));
}

#[test]
fn who_fails_decides_between_dropping_pausing_and_resuming() {
    let mut sandbox = Sandbox::new();
    sandbox.model.rule(|request| (request.model() == "a").then(|| Act::fail(503, "down")));
    let result = sandbox.serve().json("start_moderated_meeting", convene(json!({"max_turns": 4})));
    assert_eq!(
        column(&result["messages"], "agent"),
        ["moderator", "skeptic", "moderator", "skeptic", "moderator"]
    );
    assert_has(&sandbox.transcript(&string(&result["meetingId"])), &["cfo was dropped"]);
    assert_eq!(result["absent"], json!(["cfo"]));

    sandbox.model.rule(|request| (request.model() == "m").then(|| Act::fail(401, "no")));
    assert_has(
        &sandbox.serve().error("start_moderated_meeting", convene(json!({"max_turns": 1}))),
        &["forum-", "keeps its place"],
    );
    sandbox.model.rule(|_| None);
    assert_eq!(sandbox.run_json(&["continue", "last"])["status"], "ended");

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    sandbox.set("OPENAI_BASE_URL", format!("http://{closed}"));
    sandbox.serve().error(
        "start_moderated_meeting",
        convene(json!({"max_turns": 2, "participants": "cfo@openai"})),
    );
    assert_eq!(sandbox.run_json(&["show", "last"])["status"], "paused");
    assert_eq!(
        column(
            &sandbox.run_json(&["continue", "last", "--seat", "cfo=ollama"])["messages"],
            "agent"
        ),
        ["moderator", "cfo", "moderator"]
    );
}

#[test]
fn two_servers_a_person_and_a_persona_share_a_meeting() {
    let sandbox = Sandbox::new();
    let [mut lead, mut qa, mut other] =
        ["lead", "sam/qa", "kim/dev"].map(|who| sandbox.serve_as(who));
    let started = lead.json("start_moderated_meeting", json!({"topic": "Ship?", "participants": "qa@live,owner@live,cfo@ollama", "scope": "personal"}));
    assert_eq!((&started["status"], &started["waitingFor"]), (&json!("waiting"), &json!("lead")));
    let id = string(&started["meetingId"]);
    assert_has(
        &lead.error("speak", json!({"session_id": id, "message": "Well?", "next": "bob"})),
        &["`bob` is not at the table"],
    );

    let asked = speak(&mut lead, "Is it tested?", Some("qa, cfo"));
    assert_eq!(
        (&asked["waitingFor"], column(&asked["messages"], "agent")),
        (&json!("qa"), vec!["cfo".into()])
    );
    let invitation = &qa.json("inbox_wait", json!({}))["signals"][0];
    assert_has(
        &qa.text("memory_search", json!({"memory_ids": invitation["memory_ids"]})),
        &[&id, "Is it tested?"],
    );
    assert_has(
        &lead.error("speak", json!({"session_id": id, "message": "Yes."})),
        &["do not have the floor"],
    );
    assert_has(&other.error("speak", json!({"session_id": id, "message": "Yes."})), &["not found"]);

    qa.process.kill();
    let mut qa = sandbox.serve_as("sam/qa");
    let answered = speak(&mut qa, "Mostly.", Some("owner"));
    assert_eq!(
        (&answered["waitingFor"], column(&answered["messages"], "agent"), qa.previews()),
        (&json!("owner"), vec!["cfo".into()], vec![])
    );
    assert_eq!(sandbox.run_json(&["speak", &id, "Go ahead."])["waitingFor"], "lead");
    assert_has(&lead.previews()[0], &["You have the floor"]);

    let closed = speak(&mut lead, "Decisions: ship.", Some("end"));
    assert_eq!(
        (&closed["status"], &closed["summary"]),
        (&json!("ended"), &json!("Decisions: ship."))
    );
    assert_eq!(
        (qa.previews(), lead.previews(), sandbox.model.count()),
        (vec!["Decisions: ship.".into()], vec![], 1)
    );
}

#[test]
fn a_silent_live_participant_is_skipped() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_FLOOR_TIMEOUT_MS", 200);
    let mut client = sandbox.serve();
    let id = string(
        &client.json(
            "start_moderated_meeting",
            convene(json!({"participants": "qa@live", "max_turns": 2})),
        )["meetingId"],
    );
    eventually("it concludes", || {
        client.json("session_get", json!({"session_id": id}))["status"] == "ended"
    });
    assert_has(&sandbox.transcript(&id), &["qa did not answer", "## Summary"]);
    assert_has(
        &client.error("start_collaboration", pair(json!({"agents": "cfo,qa@live"}))),
        &["moderated meeting"],
    );
}

#[test]
fn ending_a_meeting_early_still_sums_it_up() {
    let sandbox = Sandbox::new();
    sandbox.run(&["meet", "Ship?", "--participants", "cfo"]);
    sandbox.run(&["speak", "last", "Costs?"]);
    let ended = sandbox.run_json(&["end", "last"]);
    assert_eq!((&ended["status"], &ended["summary"]), (&json!("ended"), &json!("reply 2")));
}

#[test]
fn an_unattended_meeting_is_shared_and_keeps_to_the_roster() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_SCOPE", "personal");
    sandbox.set("ROUNDTABLE_FLOOR_TIMEOUT_MS", 50);
    assert_has(&sandbox.fail(&["meet", "Ship?", "--unattended"]), &["roster"]);
    sandbox.write(".claude/agents/lead.md", "---\nroster:\n  - cfo\n  - qa@live\n---\nYou lead.");
    let meet = ["meet", "Ship?", "--unattended", "--moderator", "lead", "--max-turns", "3"];
    assert_has(
        &sandbox.fail(&[&meet[..], &["--participants", "cfo,skeptic"]].concat()),
        &["skeptic is not on it"],
    );
    sandbox.fail(&[&meet[..], &["--participants", "cfo@live"]].concat());
    let held = sandbox.run_json(&meet);
    assert_eq!(
        (&held["scope"], &held["status"], &held["agents"]),
        (&json!("shared"), &json!("ended"), &json!(["lead", "cfo", "qa"]))
    );
}

#[test]
fn a_debate_opens_in_parallel_and_stops_early() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::Hold, Act::Hold]);
    sandbox.model.rule(|request| {
        request
            .last()
            .contains("CHANGED")
            .then(|| Act::say("POSITION: Raise.\nDISSENT: none\nCHANGED: no"))
    });
    let mut client = sandbox.serve();
    let call = client
        .begin("start_collaboration", pair(json!({"format": "debate", "auto_run_rounds": 5})));
    sandbox.model.await_holds(2);
    (0..2).for_each(|_| sandbox.model.release());
    let result = client.finish(call).json();
    assert_eq!((&result["status"], sandbox.model.count()), (&json!("completed"), 4));
    assert_has(
        &string(&result["summary"]),
        &["cfo (Participant A) did not move. Final position: Raise."],
    );
    assert_has(&sandbox.transcript(&string(&result["collaborationId"])), &["## Closing record"]);
    assert_eq!(
        sandbox.run_json(&["discuss", "Raise?", "--agents", "cfo,skeptic", "--format", "debate"])["format"],
        "debate"
    );
}

#[test]
fn a_full_context_is_summed_up_once_and_the_replay_is_exact() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|request| {
        Some(match request.body.to_string().matches("word").count() {
            500.. => Act::fail(400, "prompt is too long"),
            _ if request.last().contains("Summarise the above") => Act::say("The gist."),
            _ => Act::Say("word ".repeat(100)),
        })
    });
    let id = sandbox.serve().collaborate(json!({"auto_run_rounds": 3}));
    assert_eq!(
        (sandbox.replies(&id).len(), column(&sandbox.data(&id, "context_compacted"), "text")),
        (6, vec!["The gist.".into()])
    );
    let replayed = json_lines(&sandbox.run(&["replay", &id, "--prompts", "--json"]));
    assert_eq!(replayed[5]["messages"], sandbox.model.latest().body["messages"]);
    assert_has(&replayed[5].to_string(), &["The gist."]);
    assert_eq!(sandbox.transcript(&id).matches("word").count(), 600);
}

#[test]
fn live_seats_learn_what_a_persona_would_and_are_never_left_waiting() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::say("Done.\nNEXT: end")]);
    let [mut lead, mut qa] = ["lead", "qa"].map(|who| sandbox.serve_as(who));
    lead.json("start_moderated_meeting", json!({"topic": "Ship?", "context": "Two bugs are open.", "participants": "cfo,qa@live", "max_turns": 4}));
    let heard =
        lead.call("speak", json!({"session_id": "last", "message": "Well?", "next": "cfo"}));
    assert_eq!(
        (&heard.json()["messages"][0]["next"], &heard.json()["turnsLeft"]),
        (&json!("end"), &json!(2))
    );
    assert_has(&heard.notices, &["cfo proposed to end"]);

    lead.json("session_fork", json!({"session_id": "last"}));
    speak(&mut lead, "And you?", Some("qa"));
    assert_has(&qa.text("memory_search", json!({"memory_ids": sandbox.run_json(&["inbox", "--agent", "qa"])["signals"][0]["memory_ids"]})), &["Two bugs are open."]);
    speak(&mut qa, "Fine.", None);
    assert_has(
        &lead.error("speak", json!({"session_id": "last", "message": "More?", "next": "cfo"})),
        &["must be the summary"],
    );
    sandbox.run(&["end", "last", "--no-summary"]);
    assert_has(&qa.previews()[0], &["ended without a summary"]);
}

#[test]
fn a_steering_line_is_no_summary() {
    let sandbox = Sandbox::new();
    sandbox.model.script(["NEXT: end", "NEXT: end", "Decisions: none."].map(Act::say));
    assert_eq!(
        sandbox.serve().json("start_moderated_meeting", convene(json!({})))["summary"],
        "Decisions: none."
    );
}
