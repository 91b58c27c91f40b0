use crate::support::*;

fn dialogue(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|(role, text)| ((*role).into(), (*text).into())).collect()
}

#[test]
fn a_meeting_keeps_the_contract_and_survives_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/cfo.md", "---\nname: cfo\n---\nYou count.\n");
    let mut client = sandbox.serve();
    assert_eq!(client.text("list_meetings", json!({})), "No active meetings.");
    let started = client.text(
        "start_meeting",
        json!({"agent": "cfo", "agenda": "Runway?", "context": "Nine months.", "model": " Sonnet"}),
    );
    let id = string(&serde_json::from_str::<Value>(&started).unwrap()["meetingId"]);
    assert_eq!(started, format!("{{\n  \"meetingId\": \"{id}\",\n  \"response\": \"reply 1\"\n}}"));
    client.process.kill();

    let mut client = sandbox.serve();
    assert_eq!(client.text("say", json!({"meeting_id": id, "message": "And then?"})), "reply 2");
    let request = sandbox.model.latest();
    assert_eq!(request.body["model"], "claude-sonnet-5-6");
    let sent = [
        ("system", "You count."),
        ("user", "Runway?\n\n---\n\nNine months."),
        ("assistant", "reply 1"),
        ("user", "And then?"),
    ];
    assert_eq!(request.dialogue(), dialogue(&sent));
    let started_at = &sandbox.events(&id)[0]["at"];
    assert_eq!(
        client.json("list_meetings", json!({})),
        json!([{"id": id, "agent": "cfo", "messageCount": 4, "startedAt": started_at, "provider": "anthropic", "model": "Sonnet"}])
    );

    assert_eq!(
        client.text("end_meeting", json!({"meeting_id": id})),
        format!("Meeting {id} with cfo ended.")
    );
    assert_eq!(client.text("list_meetings", json!({})), "No active meetings.");
    assert_has(
        &client.error("say", json!({"meeting_id": id, "message": "Hello?"})),
        &[&format!("Meeting not found: {id}"), "ended"],
    );
    let session = client.json("session_get", json!({"session_id": id}));
    assert_eq!(session["status"], "ended");
    assert_eq!(
        column(&session["messages"], "content"),
        ["Runway?", "reply 1", "And then?", "reply 2"]
    );
    assert_eq!(sandbox.model.count(), 2);
}

#[test]
fn a_failed_say_leaves_nothing_in_the_history() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.meet(json!({}));
    sandbox.model.script([Act::fail(400, "bad day")]);
    let say = json!({"meeting_id": id, "message": "Only once"});
    assert_has(&client.error("say", say.clone()), &["Anthropic API error (400): bad day"]);
    assert_eq!(client.json("list_meetings", json!({}))[0]["messageCount"], 2);
    client.text("say", say);
    assert_eq!(
        sandbox.model.latest().dialogue()[2..],
        dialogue(&[("assistant", "reply 1"), ("user", "Only once")])
    );
    assert_eq!(sandbox.transcript(&id).matches("Only once").count(), 1);
}

#[test]
fn a_meeting_outlives_a_failed_summary() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let end = json!({"meeting_id": client.meet(json!({})), "request_summary": true});
    sandbox.model.script([Act::fail(400, "no"), Act::say("In short.")]);
    client.error("end_meeting", end.clone());
    assert_eq!(client.text("end_meeting", end), "In short.");
    assert_has(&sandbox.model.latest().last(), &["summary", "Action items"]);
    assert_eq!(client.text("list_meetings", json!({})), "No active meetings.");
}

#[test]
fn a_meeting_that_never_began_is_not_listed() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    sandbox.model.script([Act::fail(401, "bad key")]);
    client.error("start_meeting", json!({"agent": "cfo", "agenda": "Runway?"}));
    assert_eq!(client.text("list_meetings", json!({})), "No active meetings.");
}

#[test]
fn an_id_may_be_an_ending_or_last_within_its_kind() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let (first, second) = (client.meet(json!({})), client.meet(json!({})));
    let collaboration = client.collaborate(json!({}));
    assert_eq!(
        column(&client.json("list_meetings", json!({})), "id"),
        [second.as_str(), first.as_str()]
    );
    let ending = first[first.len() - 8..].to_uppercase();
    assert_eq!(client.json("session_get", json!({"session_id": ending}))["sessionId"], first);
    assert_eq!(
        client.json("session_get", json!({"session_id": "last"}))["sessionId"],
        collaboration
    );
    assert_has(&client.text("end_meeting", json!({"meeting_id": "last"})), &[&second]);
    for wrong in ["meeting-1", "../../etc/passwd", "", &collaboration] {
        assert_has(
            &client.error("end_meeting", json!({"meeting_id": wrong})),
            &["Meeting not found"],
        );
    }
    assert_has(
        &client.error("end_local_meeting", json!({"meeting_id": first})),
        &["Local meeting not found"],
    );

    let twin = format!("meeting-7{}", &first["meeting-0".len()..]);
    std::fs::copy(sandbox.log_path(&first), sandbox.log_path(&twin)).unwrap();
    assert_has(
        &client.error("session_get", json!({"session_id": ending})),
        &["ambiguous", &first, &twin],
    );
}

#[test]
fn files_are_read_once_into_the_log() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/spec.md", "\u{feff}The {topic} spec.\r\n");
    let mut client = sandbox.serve();
    let id = client.meet(json!({"files": sandbox.project.join("docs/spec.md")}));
    sandbox.write("docs/spec.md", "Changed.");
    client.text("say", json!({"meeting_id": id, "message": "Again"}));
    assert_eq!(
        sandbox.model.latest().dialogue()[1].1,
        "Runway?\n\n---\n\n<file path=\"docs/spec.md\">\n1| The {topic} spec.\n</file>"
    );
    assert!(!sandbox.read(sandbox.log_path(&id)).contains(sandbox.root.to_str().unwrap()));
}

#[test]
fn files_that_should_not_be_sent_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("../outside.txt", "private");
    sandbox.write(".env", "TOKEN=1");
    sandbox.write("big.txt", "x".repeat(1024 * 1024 + 1));
    sandbox.write("logo.png", b"\x89PNG\0");
    std::os::unix::fs::symlink("../outside.txt", sandbox.project.join("link.txt")).unwrap();
    let mut client = sandbox.serve();
    for (file, cause) in [
        ("../outside.txt", "outside the project"),
        ("link.txt", "outside the project"),
        (".env", "secrets"),
        ("big.txt", "MAX_FILE_BYTES"),
        ("logo.png", "binary"),
        ("missing.md", "Check the path"),
        (".", "files that are left out"),
    ] {
        let error =
            client.error("start_meeting", json!({"agent": "cfo", "agenda": "a", "files": [file]}));
        assert_has(&error, &[cause]);
    }
    assert_eq!(sandbox.model.count(), 0);
    assert!(!sandbox.store().exists());
}
