//! How a session is named, and how briefly it can be told.

use crate::support::*;

#[test]
fn last_is_this_connections_then_this_agents_then_anyones() {
    let sandbox = Sandbox::new();
    let [mut one, mut two] = [(); 2].map(|()| sandbox.serve_as("dev"));
    let (first, second) = (one.collaborate(json!({})), two.collaborate(json!({})));
    let third = sandbox.serve_as("qa").collaborate(json!({}));
    let pause = |client: &mut Client| {
        let result = client.call("pause_collaboration", json!({"collaboration_id": "last"}));
        result.text + &result.notices
    };
    assert_has(&pause(&mut one), &[&first]);
    assert_eq!(sandbox.data(&second, "paused"), json!([]));
    assert_has(&pause(&mut sandbox.serve_as("dev")), &[&second]);
    assert_has(&pause(&mut sandbox.serve_as("newcomer")), &[&third]);
    let mut reader = sandbox.serve_as("qa");
    reader.text("session_get", json!({"session_id": first}));
    assert_has(&pause(&mut reader), &[&third]);
    let mut helper = sandbox.serve_as("qa");
    helper.text("nudge_collaboration", json!({"collaboration_id": first, "message": "More"}));
    assert_has(&pause(&mut helper), &[&first]);
}

#[test]
fn a_title_or_a_unique_beginning_stands_for_an_id() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &["--title", "Seed round"]);
    assert_has(&sandbox.fail(&["end", "co"]), &["not found"]);
    let other = sandbox.discuss("Hire?", &[]);
    let mut client = sandbox.serve();
    for name in ["Seed round", "seed ROUND", &id[..id.len() - 8], &id[id.len() - 8..]] {
        assert_has(&sandbox.run(&["show", name]), &["Raise?"]);
        let result = client.call("continue_collaboration", json!({"collaboration_id": name}));
        assert_has(&(result.text + &result.notices), &[&id]);
    }
    assert_has(&sandbox.fail(&["show", "collab-0"]), &["ambiguous", &id, &other]);
    assert_has(&sandbox.fail(&["show", "Sead round"]), &["Did you mean `Seed round`?"]);

    client.text("session_set_title", json!({"session_id": "Seed round", "title": "Series A"}));
    sandbox.fail(&["show", "Seed round"]);
    sandbox.run(&["end", "Series A"]);
    sandbox.run(&["title", &other, "Hiring"]);
    assert_eq!(column(&sandbox.run_json(&["list", "--all"]), "title"), ["Hiring", "Series A"]);
    assert_eq!(column(&sandbox.run_json(&["list", "--all", "--limit", "1"]), "title"), ["Hiring"]);
    assert_has(&sandbox.fail(&["title", &other, "last"]), &["last"]);
    assert_has(&sandbox.fail(&["continue", "Series A"]), &["has ended", "fork"]);
    sandbox.run(&["verify"]);
}

/// Each turn has 6,000 characters, and its point at the end.
fn wordy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|request| {
        let point = match request.model() {
            _ if request.last().to_lowercase().contains("summar") => {
                "## Dissent\nThe skeptic would wait.\n\n## Verdict\nRaise in March."
            }
            "a" => "Position: raise now.",
            _ => "Position: wait a year.",
        };
        Some(Act::Say(format!("{}\n\n{point}", "Much is to be said. ".repeat(300))))
    });
    sandbox
}

#[test]
fn a_summary_has_the_verdict_and_each_position_in_under_3000_characters() {
    let sandbox = wordy();
    let mut client = sandbox.serve();
    let start =
        json!({"agents": ["cfo@ollama:a", "skeptic@ollama:b"], "rounds": 3, "detail": "summary"});
    let started = client.call("start_collaboration", pair(start));
    let id = string(&started.json()["sessionId"]);
    let end = json!({"collaboration_id": id, "request_summary": true, "detail": "summary"});
    let ended = client.call("end_collaboration", end);
    let read = client.call("session_get", json!({"session_id": id, "detail": "summary"}));
    for result in [&started, &ended, &read] {
        assert!(result.text.len() + result.notices.len() < 3000);
        assert_eq!(
            result.json()["positions"],
            json!({"cfo": "raise now.", "skeptic": "wait a year."})
        );
        assert!(result.json()["costUsd"].is_number());
    }
    assert!(string(&read.json()["conclusion"]).starts_with("Raise in March."));
    assert_eq!(read.json()["dissent"], "The skeptic would wait.");
    assert_eq!(sandbox.model.count(), 7);

    assert_has(&client.text("session_get", json!({"session_id": id})), &["Raise in March."]);
    for command in ["show", "export"] {
        let shown = sandbox.run(&[command, &id, "--summary"]);
        assert!(shown.find("Raise in March.") < shown.find("Much is to be said."), "{shown:.500}");
    }
}

#[test]
fn every_tool_that_runs_turns_can_answer_with_a_summary() {
    let sandbox = wordy();
    let mut client = sandbox.serve();
    let seats = Vec::from_iter((0..32).map(|number| format!("ollama:m{number}")));
    for (tool, arguments) in [
        ("start_meeting", json!({"agent": "cfo", "agenda": "Go?"})),
        ("say", json!({"meeting_id": "last", "message": "And?"})),
        ("end_meeting", json!({"meeting_id": "last"})),
        ("start_collaboration", pair(json!({"format": "debate", "rounds": 1}))),
        ("continue_collaboration", json!({"collaboration_id": "last"})),
        ("session_continue", json!({"session_id": "last"})),
        ("session_wait", json!({"session_id": "last"})),
        (
            "start_moderated_meeting",
            json!({"topic": "Go?", "participants": ["cfo"], "max_turns": 3}),
        ),
        ("roundtable_hivemind", json!({"prompt": "Go?", "agents": seats, "synthesize": true})),
    ] {
        let result = client.call(tool, merged(arguments, json!({"detail": "summary"})));
        assert!(
            result.text.len() < 3000 && result.json()["positions"].is_object(),
            "{tool}: {:.300}",
            result.text
        );
    }
}

#[test]
fn waiting_for_a_run_closes_the_signal_of_its_end() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"auto_run_rounds": 1, "background": true}));
    client.idle(&id);
    assert_eq!(client.previews(), [""; 0]);
}
