//! Whenever a process dies, finished turns stay and only unfinished ones are asked again.

use std::fs::{self, File};

use rustix::process::Signal;

use crate::support::*;

/// A two-round run whose first turn is in, and whose second is at the mercy of `second`.
fn mid_round(second: Act) -> (Sandbox, Client, String) {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::say("Paid for."), second]);
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"max_rounds": 2, "auto_run_rounds": 2, "background": true}));
    sandbox.model.await_holds(1);
    (sandbox, client, id)
}

/// A new server shows what is owed, asks nothing by itself, and then pays for exactly that.
#[track_caller]
fn assert_recovers(sandbox: &Sandbox, id: &str, owed: usize) {
    let asked = sandbox.model.count();
    let mut client = sandbox.serve();
    let row = client.listed();
    assert_eq!(
        (&row["id"], &row["interrupted"], &row["turnsOwed"]),
        (&json!(id), &json!(true), &json!(owed))
    );
    assert_eq!(sandbox.model.count(), asked);

    assert_eq!(client.go_on(json!({"rounds": 2}))["status"], "completed");
    assert_eq!(sandbox.model.count(), asked + owed);
    assert_eq!(client.listed()["interrupted"], Value::Null);
    let turns = sandbox.data(id, "turn_completed");
    assert_eq!(column(&turns, "seat"), ["cfo", "skeptic", "cfo", "skeptic"]);
    assert_eq!(turns[0]["text"], "Paid for.");
    let count = |kind| sandbox.data(id, kind).as_array().unwrap().len();
    assert_eq!(count("turn_started"), count("turn_completed") + count("turn_failed"));
    assert_eq!(
        sandbox.transcript(id),
        roundtable::Store::open(sandbox.store()).unwrap().transcript(id).unwrap()
    );
}

#[test]
fn killed_while_waiting_for_the_model_or_in_mid_stream() {
    for stage in [Act::Hold, Act::Stall] {
        let (sandbox, mut client, id) = mid_round(stage);
        client.process.kill();
        assert_recovers(&sandbox, &id, 3);
        let requests = sandbox.model.received();
        assert_eq!(requests[1].body, requests[2].body);
    }
}

#[test]
fn killed_with_the_reply_in_hand() {
    let (sandbox, mut client, id) = mid_round(Act::Hold);
    let lock = File::open(sandbox.log_path(&id)).unwrap();
    lock.lock().unwrap();
    sandbox.model.release();
    sandbox.model.await_answers(2);
    client.process.kill();
    lock.unlock().unwrap();
    assert_recovers(&sandbox, &id, 3);
}

/// No signal can be aimed inside a write, so these cut the files to what it would have left.
#[test]
fn killed_inside_or_between_the_writes_of_a_turn() {
    // The log then ends with the first `turn_completed` and the second `turn_started`.
    type Cut = fn(usize, usize) -> usize;
    let stages: [(&str, Cut); 3] = [
        ("before the transcript was written", |end, last_line| end - last_line),
        ("before the last newline", |end, last_line| end - last_line - 1),
        ("while starting the next turn", |end, last_line| end - last_line / 2),
    ];
    for (stage, cut) in stages {
        let (sandbox, mut client, id) = mid_round(Act::Hold);
        client.process.kill();
        let log = sandbox.read(sandbox.log_path(&id));
        let end = cut(log.len(), log.lines().last().unwrap().len() + 1);
        fs::write(sandbox.log_path(&id), &log[..end]).unwrap();
        let transcript = sandbox.transcript(&id);
        fs::write(sandbox.transcript_path(&id), &transcript[..transcript.len() - 20]).unwrap();

        sandbox.run(&["show", &id]);
        assert_eq!(sandbox.transcript(&id), transcript, "{stage}");
        assert_recovers(&sandbox, &id, 3);
    }
}

#[test]
fn killed_in_the_first_turn_before_any_id_was_returned() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::Hold, Act::say("Paid for.")]);
    let mut client = sandbox.serve();
    client.begin("start_collaboration", pair(json!({"max_rounds": 2, "auto_run_rounds": 2})));
    sandbox.model.await_holds(1);
    client.process.kill();
    assert_recovers(&sandbox, &string(&sandbox.serve().listed()["id"]), 4);
}

#[test]
fn signals_and_the_end_of_input_are_recorded() {
    for signal in [Some(Signal::TERM), Some(Signal::INT), None] {
        let (sandbox, mut client, id) = mid_round(Act::Stall);
        match signal {
            Some(signal) => client.process.signal(signal),
            None => drop(client.process.child.stdin.take()),
        }
        assert_eq!(client.process.wait().code(), Some(0));
        assert_eq!(column(&sandbox.data(&id, "turn_failed"), "reason"), ["shutdown"]);
        assert_recovers(&sandbox, &id, 3);
    }
}

#[test]
fn a_cancelled_call_finishes_its_turn_and_starts_no_other() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::Hold]);
    let mut client = sandbox.serve();
    let call = client.begin("start_collaboration", pair(json!({"auto_run_rounds": 3})));
    sandbox.model.await_holds(1);
    client.notify("notifications/cancelled", json!({"requestId": call}));
    client.request("ping", json!({}));
    sandbox.model.release();
    let session = client.idle("last");
    assert_eq!(column(&session["messages"], "content"), ["reply 1"]);
    assert_eq!((&session["interrupted"], sandbox.model.count()), (&Value::Null, 1));
}

#[test]
fn a_driver_takes_its_lock_back_when_local_is_deleted() {
    let (sandbox, mut client, id) = mid_round(Act::Hold);
    fs::rename(sandbox.store().join("local"), sandbox.root.join("cleaned")).unwrap();
    let mut other = sandbox.serve();
    eventually("the lock is back", || other.listed()["busy"] == true);
    assert_has(&other.error("continue_collaboration", json!({"collaboration_id": id})), &["busy"]);
    sandbox.model.release();
    assert_eq!(client.idle(&id)["status"], "completed");
    assert_eq!(sandbox.model.count(), 4);
}

/// A server that is frozen in its first model call, so that it cannot take a lock back, and that call.
fn frozen_without_local() -> (Sandbox, Client, u64, String) {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::Hold]);
    let mut slow = sandbox.serve();
    let call = slow.begin("start_collaboration", pair(json!({"auto_run_rounds": 1})));
    sandbox.model.await_holds(1);
    let id = string(&slow.listed()["id"]);
    slow.process.signal(Signal::STOP);
    let pid = rustix::process::Pid::from_child(&slow.process.child);
    rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::UNTRACED).unwrap();
    fs::remove_dir_all(sandbox.store().join("local")).unwrap();
    (sandbox, slow, call, id)
}

#[test]
fn deleting_local_lets_nobody_buy_the_turn_in_flight() {
    let (sandbox, mut slow, call, id) = frozen_without_local();
    assert_eq!(sandbox.serve().listed()["busy"], true);
    assert_has(&sandbox.fail(&["continue", &id]), &["busy"]);
    sandbox.model.release();
    slow.process.signal(Signal::CONT);
    assert_eq!(slow.finish(call).json()["collaborationId"], id);
    assert_eq!(
        (sandbox.replies(&id), sandbox.model.count()),
        (vec!["reply 1".into(), "reply 2".into()], 2)
    );
    assert_eq!(
        Sandbox::files(&sandbox.root.join("home"))
            .keys()
            .find(|it| it.ends_with(format!("{id}.drive"))),
        None
    );
}

#[test]
fn a_reply_is_committed_only_against_its_own_open_turn() {
    let (mut sandbox, mut slow, call, id) = frozen_without_local();
    sandbox.set("HOME", sandbox.root.join("another-user").display());
    sandbox.serve().go_on(json!({}));
    sandbox.model.release();
    slow.process.signal(Signal::CONT);

    let result = slow.finish(call);
    let fork = string(&result.json()["collaborationId"]);
    assert_has(&result.notices, &["saved as the fork", &fork]);
    assert_eq!(column(&sandbox.data(&fork, "turn_completed"), "text"), ["reply 1"]);
    assert_eq!(column(&sandbox.data(&id, "turn_completed"), "text"), ["reply 2", "reply 3"]);
}

#[test]
fn a_summary_that_a_kill_interrupted_is_what_continuing_finishes() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"format": "debate", "max_rounds": 1}));
    sandbox.model.script([Act::Hold, Act::say("In short.")]);
    client.begin("end_collaboration", json!({"collaboration_id": id, "request_summary": true}));
    sandbox.model.await_holds(1);
    client.process.kill();
    assert_eq!(sandbox.run_json(&["continue", &id])["status"], "ended");
    assert_eq!(sandbox.replies(&id).last().unwrap(), "In short.");
}
