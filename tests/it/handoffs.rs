//! Signals into sessions, and out of them.

use std::fs;

use crate::support::*;

#[test]
fn a_summary_becomes_a_memory_once_even_across_a_crash() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({}));
    sandbox.model.script([Act::say("Raise later.")]);
    client.text("end_collaboration", json!({"collaboration_id": id, "notify": ["qa", "owner"]}));
    let mut qa = sandbox.serve_as("qa");
    let signal = qa.check()["signals"][0].take();
    let memory =
        qa.json("memory_search", json!({"memory_ids": signal["memory_ids"]}))["memories"][0].take();
    assert_eq!((&memory["content"], &memory["session_id"]), (&json!("Raise later."), &json!(id)));
    assert_has(&sandbox.run(&["inbox"]), &["Raise later."]);

    // As if the process had died between the two logs.
    fs::remove_dir_all(sandbox.store().join("collections")).unwrap();
    for _ in 0..2 {
        sandbox.run(&["show", &id]);
        assert_eq!(column(&qa.check()["signals"], "signal_id"), [string(&signal["signal_id"])]);
    }
    assert_eq!(sandbox.read(".roundtable/collections/project.jsonl").lines().count(), 3);
}

#[test]
fn a_personal_summary_goes_to_its_recipients_alone_and_not_into_git() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.meet(json!({"scope": "personal"}));
    sandbox.model.script([Act::say("Salaries rise.")]);
    client.text(
        "end_meeting",
        json!({"meeting_id": id, "request_summary": true, "notify": "sam/qa"}),
    );
    let mut qa = sandbox.serve_as("sam/qa");
    let signal = qa.check()["signals"][0].take();
    assert_eq!(signal["previews"], json!(["Salaries rise."]));
    qa.json("signal", json!({"action": "ack", "signal_ids": signal["signal_id"]}));

    let mut other = sandbox.serve_as("kim/qa");
    assert_eq!(other.json("memory_search", json!({"query": "salaries"}))["memories"], json!([]));
    other.error("memory_search", json!({"memory_ids": signal["memory_ids"]}));
    assert!(!sandbox.store().join("collections").exists());
}

#[test]
fn ending_without_a_summary_buys_none() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    client.meet(json!({}));
    client.text(
        "end_meeting",
        json!({"meeting_id": "last", "request_summary": false, "notify": "qa"}),
    );
    assert_has(&sandbox.serve_as("qa").previews()[0], &["ended without a summary", "reply 1"]);
    assert_eq!(sandbox.model.count(), 1);
}

#[test]
fn a_background_run_signals_its_starter_when_it_ends_or_stalls() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"auto_run_rounds": 1, "background": true}));
    assert_has(&client.text("inbox_wait", json!({})), &[&id, "is done"]);
    let is_idle =
        |client: &mut Client| client.json("session_get", json!({"session_id": id}))["busy"] != true;
    eventually("the run ends", || is_idle(&mut client));
    sandbox.model.script([Act::fail(401, "Bad key"), Act::Hold]);
    client.go_on(json!({"background": true}));
    eventually("the run stalls", || is_idle(&mut client));
    client.go_on(json!({"background": true}));
    sandbox.model.await_holds(1);
    client.process.kill();

    let mut client = sandbox.serve();
    client.go_on(json!({}));
    let previews = client.previews();
    assert_has(&previews[1], &["has stalled", "Bad key"]);
    assert_has(&previews[2], &["has stalled", "interrupted"]);
    assert_eq!(previews.len(), 3);
}

#[test]
fn a_signal_to_a_persona_reaches_its_first_turn_and_is_then_acked() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let earlier = sandbox.discuss("Before", &[]);
    client.tell("Skeptic", "The pilot was cancelled.");
    sandbox.run(&["continue", &earlier]);

    sandbox.model.script([Act::say("Go."), Act::fail(400, "no")]);
    client.error("start_collaboration", pair(json!({"auto_run_rounds": 1})));
    let open =
        || sandbox.run_json(&["inbox", "--agent", "skeptic"])["signals"].as_array().unwrap().len();
    assert_eq!(open(), 1);
    client.go_on(json!({"rounds": 2}));
    assert_eq!(open(), 0);
    let id = string(&client.listed()["id"]);
    sandbox.discuss("After", &[]);

    let mentions =
        |request: &Received| request.body.to_string().matches("The pilot was cancelled.").count();
    let received = sandbox.model.received();
    assert_eq!(
        received.iter().map(mentions).collect::<Vec<_>>(),
        [0, 0, 0, 0, 0, 1, 1, 0, 1, 0, 0]
    );
    fs::remove_dir_all(sandbox.store().join("collections")).unwrap();
    let replayed = json_lines(&sandbox.run(&["replay", &id, "--prompts", "--json"]));
    assert_eq!(replayed[1]["messages"][0]["content"], received[6].last());
    assert_has(&sandbox.transcript(&id), &["A signal from test-client reached skeptic"]);
}
