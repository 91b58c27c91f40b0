//! Mail, presence and notifying the user.

use crate::support::*;

fn receipts(client: &mut Client, id: &Value) -> Vec<String> {
    column(&client.json("agents_message_status", json!({"message_id": id}))["recipients"], "status")
}

#[test]
fn each_recipient_has_a_receipt_and_only_a_reply_wakes_the_sender() {
    let sandbox = Sandbox::new();
    let [mut lead, mut a, mut b, mut c] = ["lead", "a", "b", "c"].map(|who| sandbox.serve_as(who));
    let id =
        lead.json(
            "agents_send",
            json!({"to": "a, b", "subject": "Review", "body": "Please look."}),
        )["message_id"]
            .take();
    let about = |extra| merged(json!({"message_id": id}), extra);
    assert_eq!(a.json("inbox_wait", json!({}))["messages"][0]["body"], "Please look.");
    assert_eq!(receipts(&mut lead, &id), ["queued", "queued"]);

    assert_eq!(column(&a.json("agents_read_inbox", json!({}))["messages"], "from"), ["lead"]);
    assert_eq!(a.json("agents_read_inbox", json!({}))["messages"], json!([]));
    b.json("agents_ack", about(json!({"accept": false, "reason": "Busy."})));
    assert_eq!(receipts(&mut lead, &id), ["read", "rejected"]);
    a.json("agents_ack", about(json!({})));
    assert_eq!(receipts(&mut lead, &id), ["accepted", "rejected"]);
    assert_eq!(lead.json("inbox_wait", json!({"timeout_seconds": 0}))["messages"], json!([]));
    assert_has(&c.error("agents_read_inbox", about(json!({}))), &["not found"]);
    assert_has(&lead.error("agents_ack", about(json!({}))), &["not to you"]);

    a.json("agents_reply", about(json!({"body": "Done."})));
    assert_eq!(receipts(&mut a, &id), ["replied", "rejected"]);
    assert_has(&lead.call("list_meetings", json!({})).notices, &["1 message, from a"]);
    let reply = lead.json("agents_read_inbox", json!({}))["messages"][0].take();
    assert_eq!((&reply["subject"], &reply["reply_to"]), (&json!("Re: Review"), &id));
    assert_eq!(
        lead.json("agents_send", json!({"to": "*", "body": "Lunch."}))["to"],
        json!(["a", "b", "c"])
    );
}

#[test]
fn a_client_without_the_mail_tools_reads_by_waiting() {
    let sandbox = Sandbox::new();
    sandbox.serve_as("lead").json("agents_send", json!({"to": "test-client", "body": "Hello."}));
    let mut client = sandbox.serve();
    let mut bodies =
        || column(&client.json("inbox_wait", json!({"timeout_seconds": 0}))["messages"], "body");
    assert_eq!([bodies(), bodies()], [vec!["Hello."], vec![]]);
}

#[test]
fn endless_thanks_are_told_to_stop() {
    let sandbox = Sandbox::new();
    let mut pair = ["a", "b"].map(|who| sandbox.serve_as(who));
    let mut last = pair[0].call("agents_send", json!({"to": "b", "body": "Thanks!"}));
    for turn in 1..=12 {
        last = pair[turn % 2].call(
            "agents_reply",
            json!({"message_id": last.json()["message_id"], "body": "Thank you!"}),
        );
    }
    assert_has(&last.text, &["Error: ", "Stop"]);
}

#[test]
fn the_living_are_listed_and_the_killed_drop_off() {
    let sandbox = Sandbox::new();
    let [mut lead, _quiet, mut qa] = ["lead", "quiet", "qa"].map(|who| sandbox.serve_as(who));
    qa.json("agents_report_status", json!({"status": "busy", "note": "Testing."}));
    let mut live = || lead.json("agents_list_live", json!({}))["agents"].take();
    eventually("all are there", || column(&live(), "name") == ["lead", "quiet", "qa"]);
    assert_eq!((&live()[2]["status"], &live()[0]["you"]), (&json!("busy"), &json!(true)));
    qa.process.kill();
    assert_eq!(column(&live(), "name"), ["lead", "quiet"]);
}

#[test]
fn a_hub_pushes_a_notification_and_a_failed_push_loses_nothing() {
    for (status, is_pushed) in [(200, true), (500, false)] {
        let mut sandbox = Sandbox::new();
        sandbox.set("ROUNDTABLE_NOTIFY_URL", format!("{}/my-topic", sandbox.model.url));
        sandbox.set("ROUNDTABLE_TOOLSETS", "all");
        sandbox.model.rule(move |_| Some(Act::json(status, json!({}))));
        let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
        let result = hub
            .admit(&sandbox, "pat/qa", "editor")
            .call("notify_user", json!({"message": "Tests pass."}));
        assert_eq!(
            (&result.json()["pushed"], sandbox.model.latest().body),
            (&json!(is_pushed), json!("Tests pass."))
        );
        assert_has(
            &hub.admit(&sandbox, "pat/owner", "editor").get("/api/inboxes").text(),
            &["Tests pass."],
        );
    }
}

#[test]
fn the_user_is_notified_once_a_minute() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_NOTIFY_URL", format!("{}/my-topic", sandbox.model.url));
    sandbox.model.script([Act::json(200, json!({}))]);
    let mut client = sandbox.serve_as("qa");
    assert_has(
        &client.error("notify_user", json!({"message": "é".repeat(301)})),
        &["MAX_NOTIFICATION_CHARS"],
    );
    assert_eq!(client.json("notify_user", json!({"message": "Tests pass."}))["pushed"], true);
    let push = sandbox.model.latest();
    assert_eq!((push.line.as_str(), push.body), ("POST /my-topic", json!("Tests pass.")));
    assert_has(
        &sandbox.serve_as("other").error("notify_user", json!({"message": "Me too."})),
        &["minute"],
    );

    let inbox = sandbox.run_json(&["inbox"]);
    assert_eq!(column(&inbox["messages"], "body"), ["Tests pass."]);
    sandbox.run(&["signal", "ack", &string(&inbox["messages"][0]["message_id"])]);
    assert_eq!(sandbox.run(&["inbox"]), "");
}

#[test]
fn separate_tasks_are_no_loop_and_a_message_always_fits_a_result() {
    let sandbox = Sandbox::new();
    let [mut a, mut b] = ["a", "b"].map(|agent| sandbox.serve_as(agent));
    for _ in 0..13 {
        let sent = a.json("agents_send", json!({"to": ["b", "pat/b"], "body": "A task."}));
        assert_eq!(sent["to"], json!(["b"]));
        b.json("agents_reply", json!({"message_id": sent["message_id"], "body": "Done."}));
    }
    assert_has(
        &a.error("agents_send", json!({"to": "b", "body": "\"".repeat(13_000)})),
        &["MAX_MAIL_BYTES"],
    );
}
