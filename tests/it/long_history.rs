//! A long history, and many writers at once.

use crate::support::*;

/// More events than lie between two snapshots.
fn add_closed_signals(client: &mut Client) {
    for _ in 0..70 {
        let id = client.tell("qa", "Noise");
        client.text("signal", json!({"action": "ack", "signal_ids": [id]}));
    }
}

#[test]
fn a_new_process_reads_no_closed_history_unless_it_is_asked_about() {
    for is_in_git in [true, false] {
        let sandbox = Sandbox::new();
        let mut log = ".roundtable/collections/project.jsonl";
        if is_in_git {
            sandbox.git(&["init"]);
            log = ".git/roundtable/.roundtable/collections/project.jsonl";
        }
        let mut qa = sandbox.serve_as("qa");
        let memory = string(&qa.json("memory_add", json!({"content": "Ancient"}))["memory_id"]);
        let closed = qa.tell("qa", "Closed");
        qa.text("signal", json!({"action": "ack", "signal_ids": [closed]}));
        qa.tell("qa", "Still open");
        add_closed_signals(&mut qa);

        // Whoever reads this line now says that it is damaged.
        let whole = sandbox.read(log);
        sandbox.write(log, whole.replacen("\"Closed\"", "\"Closed ", 1) + "\n");
        sandbox.run(&["signal", "send", "qa", "New"]);
        let hook = sandbox.spawn(&["inbox", "--hook", "--agent", "qa"]).expect_exit(0).stdout();
        assert_has(&hook, &["Still open", "New"]);
        let mut cold = sandbox.serve_as("qa");
        assert_eq!(cold.call("signal", json!({"action": "check"})).notices, "");
        assert_has(&cold.call("memory_search", json!({})).notices, &["damaged"]);
        sandbox.write(log, sandbox.read(log).replacen("\"Closed ", "\"Closed\"", 1));

        let again = json!({"action": "ack", "signal_ids": [closed]});
        sandbox.serve_as("qa").text("signal", again);
        let send = json!({"action": "send", "recipient": "qa", "memory_ids": [memory]});
        sandbox.serve_as("qa").text("signal", send);
        assert_eq!(sandbox.serve_as("qa").previews(), ["Still open", "New", "Ancient"]);
    }
}

#[test]
fn what_an_old_session_handed_on_is_not_sent_again() {
    let sandbox = Sandbox::new();
    let mut qa = sandbox.serve_as("qa");
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.serve().text("end_collaboration", json!({"collaboration_id": id, "notify": "qa"}));
    let signal = qa.check()["signals"][0]["signal_id"].take();
    qa.text("signal", json!({"action": "ack", "signal_ids": [signal]}));
    add_closed_signals(&mut qa);
    let before = sandbox.read(".roundtable/collections/project.jsonl");
    sandbox.run(&["show", &id]);
    assert_eq!(sandbox.read(".roundtable/collections/project.jsonl"), before);
}

#[test]
fn a_thousand_overlapping_writes_queue_and_all_succeed() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({}));
    let calls = Vec::from_iter((0..1000).map(|number| match number % 10 {
        0 => {
            client.begin("nudge_collaboration", json!({"collaboration_id": id, "message": number}))
        }
        _ => client.begin("memory_add", json!({"content": number})),
    }));
    for call in calls {
        let result = client.finish(call);
        assert!(!result.is_error, "{}", result.text);
    }
    assert_eq!(sandbox.read(".roundtable/collections/project.jsonl").lines().count(), 900);
    assert_eq!(sandbox.data(&id, "nudged").as_array().unwrap().len(), 100);
}
