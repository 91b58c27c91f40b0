//! Tickets: racing for them, reviewing them, merging them, and making them from a meeting.

use crate::support::*;

fn create(client: &mut Client, fields: Value) -> String {
    string(&client.json("backlog_create", fields)["ticket_id"])
}

#[test]
fn of_eight_racing_processes_one_gets_the_ticket() {
    let sandbox = Sandbox::new();
    let mut clients: Vec<Client> =
        (0..8).map(|number| sandbox.serve_as(&format!("dev{number}"))).collect();
    for _ in 0..3 {
        let id = create(&mut clients[0], json!({"title": "One"}));
        let calls: Vec<u64> = clients
            .iter_mut()
            .map(|client| client.begin("backlog_start_next", json!({})))
            .collect();
        let claims = clients
            .iter_mut()
            .zip(calls)
            .map(|(client, call)| client.finish(call).json()["ticket_id"].take());
        assert_eq!(claims.filter(|claim| !claim.is_null()).collect::<Vec<_>>(), [id]);
    }
}

#[test]
fn work_passes_from_assignee_to_reviewer_to_whoever_waited() {
    let sandbox = Sandbox::new();
    let [mut lead, mut dev, mut qa, mut ops] =
        ["lead", "dev", "qa", "ops"].map(|who| sandbox.serve_as(who));
    let deploy = create(&mut lead, json!({"title": "Deploy", "assignee": "ops"}));
    let fix = create(
        &mut lead,
        json!({"title": "Fix", "description": "abc", "assignee": "dev", "reviewer": "qa"}),
    );
    lead.json("backlog_link", json!({"ticket_id": deploy, "blocked_by": fix}));
    let log = sandbox.read(".roundtable/workspace.jsonl");
    assert_has(
        &lead.error("backlog_link", json!({"ticket_id": fix, "blocked_by": deploy})),
        &["cycle"],
    );
    assert_has(
        &dev.error("backlog_update", json!({"ticket_id": fix, "status": "done"})),
        &["only through its reviewer"],
    );
    assert_has(
        &dev.error(
            "backlog_update",
            json!({"ticket_id": fix, "description_append": "x".repeat(15_999)}),
        ),
        &["room for 15997"],
    );
    assert_eq!(
        (ops.json("backlog_start_next", json!({})), sandbox.read(".roundtable/workspace.jsonl")),
        (json!({"ticket_id": null}), log)
    );

    assert_has(&dev.previews()[0], &["Assigned to you: Fix", &fix]);
    assert_eq!(dev.json("backlog_start_next", json!({}))["description"], "abc");
    assert_eq!(
        dev.json("backlog_update", json!({"ticket_id": fix, "description_append": "de"}))["description_room"],
        15_993
    );
    dev.json("backlog_submit_for_review", json!({"ticket_id": fix}));
    assert_has(&qa.previews()[0], &["Please review Fix"]);
    assert_eq!(
        qa.json("backlog_review", json!({"ticket_id": fix, "approve": true, "note": "Fine."}))["status"],
        "done"
    );
    assert_has(&ops.previews()[1], &["No longer blocked: Deploy"]);
    assert_has(
        &sandbox.read(".roundtable/backlog.md"),
        &["## done\n\n### Fix", "> Approved. Fine."],
    );

    // As if each process had died between its two logs.
    std::fs::remove_file(sandbox.store().join("collections/project.jsonl")).unwrap();
    (0..2).for_each(|_| drop(sandbox.run(&["backlog"])));
    assert_eq!(ops.previews().len(), 2);
    lead.json("backlog_delete", json!({"ticket_id": deploy}));
    assert_eq!(column(&sandbox.run_json(&["backlog", "list"]), "title"), ["Fix"]);
}

#[test]
fn two_branches_that_added_tickets_merge_cleanly() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    let base = sandbox.run(&["backlog", "create", "Base"]);
    sandbox.commit_all();
    sandbox.git(&["branch", "other"]);
    for branch in ["other", "main"] {
        sandbox.git(&["checkout", branch]);
        sandbox.run(&["backlog", "create", branch]);
        sandbox.run(&["backlog", "start-next", "--agent", branch]);
        sandbox.commit_all();
    }
    sandbox.git(&["merge", "other", "-m", "Merge"]);
    let tickets = sandbox.run_json(&["backlog", "reorder", base.trim()]);
    assert_eq!(
        (column(&tickets, "title"), &tickets[0]["assignee"]),
        (vec!["Base".into(), "other".into(), "main".into()], &json!("other"))
    );
    let page = sandbox.read(".roundtable/backlog.md");
    std::fs::remove_file(sandbox.store().join("backlog.md")).unwrap();
    sandbox.run(&["rebuild"]);
    assert_eq!((page.matches("### ").count(), &sandbox.read(".roundtable/backlog.md")), (3, &page));
}

#[test]
fn a_summary_becomes_a_comment_and_tickets_once() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("lead");
    let ticket =
        create(&mut client, json!({"title": "Decide", "description": "Nine months of cash."}));
    let id = client.collaborate(json!({"ticket_id": ticket}));
    assert_has(&sandbox.model.latest().last(), &["Nine months of cash."]);
    sandbox.model.script([Act::say(
        "Raise.\n\n## Action items\n- **Call** the bank (cfo)\n- Draft the deck",
    )]);
    assert_has(
        &sandbox
            .serve_as("sam/dev")
            .call("end_collaboration", json!({"collaboration_id": id, "create_tickets": true}))
            .notices,
        &["now the tickets tkt-"],
    );
    client.json("session_get", json!({"session_id": id}));

    let tickets = client.json("backlog_list", json!({}))["tickets"].take();
    assert_eq!(
        (column(&tickets, "title"), &tickets[2]["session_id"]),
        (vec!["Decide".into(), "Call the bank (cfo)".into(), "Draft the deck".into()], &json!(id))
    );
    for made in &column(&tickets, "ticket_id")[1..] {
        let ending = &made[made.len() - 6..];
        assert_eq!(client.json("backlog_get", json!({"ticket_id": ending}))["ticket_id"], *made);
    }
    assert_eq!(
        column(&client.json("backlog_get", json!({"ticket_id": ticket}))["comments"], "session_id"),
        [id]
    );

    sandbox.model.script(["NEXT: end", "Action items: Ship it"].map(Act::say));
    sandbox.run(&[
        "meet",
        "Ship?",
        "--moderator",
        "moderator",
        "--participants",
        "cfo",
        "--create-tickets",
    ]);
    assert_has(&sandbox.run(&["backlog"]), &["Ship it"]);
}

#[test]
fn the_rest_of_a_claimed_ticket_is_not_had_by_claiming_again() {
    let sandbox = Sandbox::new();
    let mut dev = sandbox.serve_as("dev");
    let id = dev.json("backlog_create", json!({"title": "Long"}))["ticket_id"].take();
    for _ in 0..3 {
        dev.json("backlog_comment", json!({"ticket_id": id, "text": "x".repeat(15_000)}));
    }
    assert_has(
        &dev.call("backlog_start_next", json!({})).notices,
        &["call backlog_get with from 2"],
    );
}

#[test]
fn an_ending_that_fits_two_tickets_names_both() {
    let sandbox = Sandbox::new();
    let mut by_ending = std::collections::HashMap::new();
    // An id ends in one of 32 characters, so this takes 33 tickets at most.
    let (one, other) = loop {
        let id = sandbox.run(&["backlog", "create", "Ship"]).trim().to_owned();
        if let Some(earlier) = by_ending.insert(id.chars().last(), id.clone()) {
            break (earlier, id);
        }
    };
    let refusal = sandbox.fail(&["backlog", "get", &one[one.len() - 1..]]);
    assert_has(&refusal, &["is ambiguous", &one, &other]);
}

#[test]
fn reordering_and_unlinking_decide_what_starts_next() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("dev");
    let [first, second, third] =
        ["One", "Two", "Three"].map(|title| create(&mut client, json!({"title": title})));
    let link = json!({"ticket_id": third, "blocked_by": first});
    client.json("backlog_link", link.clone());
    client.json("backlog_reorder", json!({"ticket_ids": [third, second]}));
    let next = |agent| sandbox.serve_as(agent).json("backlog_start_next", json!({}));
    assert_eq!(next("one")["ticket_id"], second);
    client.json("backlog_unlink", link);
    assert_eq!(next("other")["ticket_id"], third);
}

#[test]
fn a_claimed_ticket_is_in_progress() {
    let sandbox = Sandbox::new();
    let mut dev = sandbox.serve_as("dev");
    let id = create(&mut dev, json!({"title": "One"}));
    assert_eq!(dev.json("backlog_get", json!({"ticket_id": id}))["status"], "todo");
    dev.json("backlog_start_next", json!({}));
    assert_eq!(dev.json("backlog_get", json!({"ticket_id": id}))["status"], "in_progress");
}

#[test]
fn a_long_chain_holds_however_it_was_linked_and_a_merge_cannot_close_it() {
    const TICKETS: usize = 300;
    for (order, mut links) in chains::orders(TICKETS) {
        let (free, last) =
            if links[0].0 > links[0].1 { (0, TICKETS - 1) } else { (TICKETS - 1, 0) };
        links.push((free, last));
        let sandbox = chains::store(TICKETS, &links);
        let rows = sandbox.run_json(&["backlog", "list"]);
        let blocked = Vec::from_iter((0..TICKETS).map(|it| (it != free).to_string()));
        assert_eq!(column(&rows, "blocked"), blocked, "{order}");
        let page = sandbox.read(".roundtable/backlog.md");
        assert_eq!(page.matches("- Waits for").count(), TICKETS - 1, "{order}");
    }
}

#[test]
fn action_items_that_say_the_same_make_one_ticket_and_move_no_id() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("lead");
    let id = client.collaborate(json!({}));
    let summary = "## Action items\n- Learn C++\n- **learn**  C++.\n- Learn C#";
    sandbox.model.script([Act::say(summary)]);
    client.text("end_collaboration", json!({"collaboration_id": id, "create_tickets": true}));
    client.json("session_get", json!({"session_id": id}));
    let tickets = client.json("backlog_list", json!({}))["tickets"].take();
    assert_eq!(column(&tickets, "title"), ["Learn C++", "Learn C#"]);

    // A store that has all three tickets has the third under this id, and must not get it again.
    let summary = sandbox.events(&id).into_iter().rfind(|it| it["type"] == "turn_completed");
    let summary: ulid::Ulid = string(&summary.unwrap()["id"]).parse().unwrap();
    let third = ulid::Ulid::from(u128::from(summary) ^ (4 << 64) ^ 4);
    assert_eq!(tickets[1]["ticket_id"], format!("tkt-{third}").to_lowercase());
}
