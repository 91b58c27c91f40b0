//! Finding sessions: by search, and as resources.

use std::fs;

use crate::support::*;

fn found(client: &mut Client, arguments: Value) -> Vec<String> {
    column(&client.json("session_search", arguments), "topic")
}

#[test]
fn search_is_ranked_and_blind_to_case_and_accents() {
    let sandbox = Sandbox::new();
    sandbox
        .model
        .script(["Le café coûte cher.", "今は資金調達の時だ", "Runway is short."].map(Act::say));
    let ended = sandbox.discuss("Runway", &[]);
    sandbox.run(&["end", &ended]);
    sandbox.discuss("Hiring", &[]);
    let mut client = sandbox.serve();
    client.meet(json!({"agent": "engineer", "agenda": "Deploys"}));

    assert_eq!(found(&mut client, json!({"query": "RUNWAY"})), ["Runway", "Hiring"]);
    let hit = &client.json("session_search", json!({"query": "CAFE coute"}))[0];
    assert_eq!(
        (&hit["snippet"], &hit["sessionId"]),
        (&json!("Le café coûte cher."), &json!(ended))
    );
    for (arguments, topics) in [
        (json!({"query": "調達"}), &["Runway"][..]),
        (json!({"query": "達調"}), &[]),
        (json!({"query": "\" OR NEAR( *"}), &[]),
        (json!({}), &["Deploys", "Hiring", "Runway"]),
        (json!({"limit": 1}), &["Deploys"]),
        (json!({"agent": "Engineer"}), &["Deploys"]),
        (json!({"kind": "collab", "status": "active"}), &["Hiring"]),
        (json!({"status": "ended", "since": "1h"}), &["Runway"]),
        (json!({"since": "2999-01-01"}), &[]),
    ] {
        assert_eq!(found(&mut client, arguments.clone()), topics, "{arguments}");
    }
    assert_has(&client.error("session_search", json!({"since": "soon"})), &["7d"]);
    assert_has(&sandbox.run(&["search", "cafe"]), &["Runway", "cfo: Le café"]);
}

#[test]
fn the_index_follows_the_logs_and_survives_its_own_ruin() {
    let sandbox = Sandbox::new();
    let first = sandbox.discuss("Pricing", &[]);
    let mut client = sandbox.serve();
    assert_eq!(found(&mut client, json!({"query": "zebra"})), [""; 0]);
    sandbox.run(&["nudge", &first, "A zebra."]);
    assert_eq!(found(&mut client, json!({"query": "zebra"})), ["Pricing"]);

    let colleague = Sandbox::new();
    let pulled = colleague.discuss("Zebra crossing", &[]);
    fs::copy(colleague.log_path(&pulled), sandbox.log_path(&pulled)).unwrap();
    fs::remove_file(sandbox.log_path(&first)).unwrap();
    assert_eq!(found(&mut client, json!({"query": "zebra"})), ["Zebra crossing"]);

    for cache in Sandbox::files(&sandbox.store().join("local")).into_keys() {
        fs::write(cache, "ruined".repeat(1000)).unwrap();
    }
    assert_eq!(found(&mut client, json!({"query": "zebra"})), ["Zebra crossing"]);
}

#[test]
fn personal_sessions_are_hidden_from_other_users_everywhere() {
    let mut sandbox = Sandbox::new();
    let id = sandbox.discuss("Salaries", &["--scope", "personal"]);
    assert_eq!(found(&mut sandbox.serve(), json!({"query": "salaries"})), ["Salaries"]);
    sandbox.set("ROUNDTABLE_USER", "sam");
    let mut client = sandbox.serve();
    assert_eq!(found(&mut client, json!({"query": "salaries"})), [""; 0]);
    assert_eq!(client.request("resources/list", json!({}))["resources"][0]["name"], "inbox");
    for command in ["replay", "export", "fork", "share", "rm"] {
        assert_has(&sandbox.fail(&[command, &id]), &["not found"]);
    }
}

#[test]
fn sessions_are_paged_resources() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::Say("A long line of talk.\n".repeat(3000))]);
    let id = sandbox.discuss("Raise?", &[]);
    let mut client = sandbox.serve();
    let mut uri = format!("roundtable://sessions/{id}");
    let (mut whole, mut pages) = (String::new(), 0);
    loop {
        let text =
            string(&client.request("resources/read", json!({"uri": uri}))["contents"][0]["text"]);
        let (page, next) = text.split_once("\n*Continued in ").unwrap_or((&text, ""));
        assert!(text.len() <= 36_000);
        (whole, pages, uri) = (whole + page, pages + 1, next.trim_end_matches("*\n").into());
        if uri.is_empty() {
            break;
        }
    }
    assert_eq!((whole, pages), (sandbox.transcript(&id), 3));

    for _ in 0..100 {
        client.json("session_fork", json!({"session_id": id, "round": 0}));
    }
    let first = client.request("resources/list", json!({}));
    let second = client.request("resources/list", json!({"cursor": first["nextCursor"]}));
    assert_eq!(column(&first["resources"], "name").len(), 100 + 1);
    assert_eq!(
        (column(&second["resources"], "name"), &second["nextCursor"]),
        (vec![id], &Value::Null)
    );
}

#[test]
fn clients_of_both_generations_hear_of_changes_by_other_processes() {
    for era in [Era::Initialize, Era::Discover] {
        let sandbox = Sandbox::new();
        let id = sandbox.discuss("Raise?", &[]);
        let uri = format!("roundtable://sessions/{id}");
        let mut client = Client::connect(sandbox.command(&[]), era);
        client.subscribe(&uri);
        sandbox.run(&["nudge", &id, "More."]);
        assert_eq!(client.notification("notifications/resources/updated")["uri"], uri);
        sandbox.discuss("Hire?", &[]);
        client.notification("notifications/resources/list_changed");
    }
}
