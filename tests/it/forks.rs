//! Forking a session, and comparing the fork with its parent.

use crate::support::*;

#[test]
fn a_fork_is_free_whole_and_leaves_its_parent_alone() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let parent = client.collaborate(json!({"max_rounds": 2, "auto_run_rounds": 2}));
    client.text("end_collaboration", json!({"collaboration_id": parent, "request_summary": true}));
    let (log, inherited) = (sandbox.read(sandbox.log_path(&parent)), sandbox.events(&parent));

    let arguments =
        json!({"session_id": parent, "round": 1, "seats": ["cfo=ollama:small"], "nudge": "Flat."});
    let forked = client.json("session_fork", arguments);
    let fork = string(&forked["sessionId"]);
    assert_eq!((&forked["parent"], &forked["status"]), (&json!(parent), &json!("running")));
    assert_eq!((sandbox.read(sandbox.log_path(&parent)), sandbox.model.count()), (log, 5));
    assert_eq!(sandbox.events(&fork)[..6], inherited[..6]);
    assert_has(&sandbox.transcript(&fork), &[&format!("Forked from: `{parent}`")]);

    sandbox.run(&["rm", &parent, "--yes"]);
    assert_eq!(client.go_on(json!({"collaboration_id": fork}))["status"], "completed");
    assert_eq!(sandbox.replies(&fork), ["reply 1", "reply 2", "reply 6", "reply 7"]);
    let moved = &sandbox.model.received()[5];
    assert_eq!((moved.line.as_str(), &moved.body["model"]), ("POST /api/chat", &json!("small")));
    assert_has(&moved.last(), &["ORCHESTRATOR said:\nFlat."]);
    sandbox.run(&["verify"]);
}

#[test]
fn a_fork_at_any_event_can_be_continued() {
    let sandbox = Sandbox::new();
    let parent = sandbox.discuss("Raise?", &[]);
    sandbox.run(&["nudge", &parent, "More."]);
    sandbox.run(&["end", &parent, "--summary"]);
    let events = sandbox.events(&parent).len();
    for at in 1..=events {
        let fork = sandbox.run(&["fork", &parent, "--at", &at.to_string()]);
        let session = sandbox.run_json(&["continue", fork.trim()]);
        assert_eq!(session["status"], "running", "at {at}");
        assert_eq!(column(&session["messages"], "agent").last().unwrap(), "skeptic");
    }
    sandbox.run(&["verify"]);
    assert_has(&sandbox.fail(&["fork", &parent, "--at", "99"]), &[&format!("from 1 to {events}")]);
    assert_has(&sandbox.fail(&["fork", &parent, "--round", "2"]), &["from 0 to 1"]);
}

#[test]
fn an_ended_meeting_goes_on_in_its_fork() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let parent = client.meet(json!({"scope": "personal"}));
    client.text("end_meeting", json!({"meeting_id": parent, "request_summary": true}));
    let fork = client.json("session_fork", json!({"session_id": parent, "nudge": "Flat."}));
    assert_eq!(fork["scope"], "personal");
    assert_eq!(
        client.text("say", json!({"meeting_id": fork["sessionId"], "message": "And?"})),
        "reply 3"
    );
    assert_eq!(sandbox.model.latest().dialogue().len(), 4);
    assert_eq!(sandbox.model.latest().last(), "Flat.\n\nAnd?");
}

#[test]
fn a_diff_shows_where_sessions_part_and_which_words_changed() {
    let sandbox = Sandbox::new();
    sandbox.model.script(["Wait.", "We should raise now.", "We should cut now."].map(Act::say));
    let parent = sandbox.discuss("Raise?", &[]);
    let fork = sandbox.run(&["fork", &parent, "--at", "4", "--nudge", "Flat."]).trim().to_owned();
    sandbox.run(&["continue", &fork]);

    let diff = sandbox.serve().json("session_diff", json!({"a": parent, "b": fork}));
    assert_eq!((&diff["sharedEvents"], &diff["sharedMessages"]), (&json!(4), &json!(1)));
    assert_eq!(
        (&diff["turns"][0]["a"], &diff["turns"][0]["b"]["content"]),
        (&Value::Null, &json!("Flat."))
    );
    assert_eq!(diff["turns"][1]["changes"], "We should [-raise-]{+cut+} now.");
    let printed = sandbox.run(&["diff", &parent, &fork]);
    assert_has(&printed, &["part after event 4"]);
    assert!(printed.lines().any(|line| line.contains("[-raise-]") && line.contains("{+cut+}")));
}
