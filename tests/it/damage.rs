//! The ways in which JSONL logs fail in the wild. Each byte of a cut is covered beside the log's code.

use std::fs;

use crate::support::*;

/// A store with one finished round, and its server.
fn one_round() -> (Sandbox, Client, String) {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"auto_run_rounds": 1}));
    (sandbox, client, id)
}

fn contents(client: &mut Client, id: &str) -> Vec<String> {
    column(&client.json("session_get", json!({"session_id": id}))["messages"], "content")
}

fn foreign_event(sandbox: &Sandbox, id: &str, extra: Value) -> String {
    let last = sandbox.events(id).pop().unwrap();
    let seq = last["seq"].as_u64().unwrap() + 1;
    format!(
        "{}\n",
        merged(merged(last, json!({"seq": seq, "id": format!("{seq:026}"), "data": {}})), extra)
    )
}

#[test]
fn a_torn_tail_is_set_aside_and_never_glued_to() {
    let batch_start = |sandbox: &Sandbox, id: &str| {
        foreign_event(sandbox, id, json!({"type": "paused", "more": true})).into_bytes()
    };
    type Tail<'a> = &'a dyn Fn(&Sandbox, &str) -> Vec<u8>;
    let tails: [Tail; 4] = [
        &|_, _| br#"{"v":1,"seq":7,"da"#.into(),
        &|_, _| b"{\"v\":1,\"text\":\"\xe6\x97".into(),
        &|_, _| vec![0; 4096],
        &batch_start,
    ];
    for tail in tails {
        let (sandbox, mut client, id) = one_round();
        let tail = tail(&sandbox, &id);
        sandbox.append_to_log(&id, &tail);
        assert_eq!(contents(&mut sandbox.serve(), &id), ["reply 1", "reply 2"]);

        let result = client.call("continue_collaboration", json!({"collaboration_id": id}));
        assert_eq!(result.json()["currentRound"], 2);
        assert_has(&result.notices, &["salvage"]);
        assert_eq!(fs::read(sandbox.store().join(format!("salvage/{id}.1.torn"))).unwrap(), tail);
        assert!(
            sandbox
                .events(&id)
                .iter()
                .zip(1..)
                .all(|(event, seq)| event["seq"] == seq && event["type"] != "paused")
        );
    }
}

#[test]
fn damage_in_the_middle_is_reported_and_stays_local() {
    for bad_line in [&b"\0\0\0\0\0\n"[..], b"{not json}\n", b"\"\xe6\x97\n", b""] {
        let (sandbox, mut client, id) = one_round();
        let healthy = client.collaborate(json!({}));
        let log = fs::read(sandbox.log_path(&id)).unwrap();
        let mut lines: Vec<&[u8]> = log.split_inclusive(|byte| *byte == b'\n').collect();
        lines[4] = bad_line;
        fs::write(sandbox.log_path(&id), lines.concat()).unwrap();
        let (transcript, place) = (sandbox.transcript(&id), format!("{id}.jsonl:5"));

        assert_eq!(contents(&mut client, &id), ["reply 1"]);
        let listing = client.call("list_collaborations", json!({}));
        assert_has(&string(&listing.json()[1]["damaged"]), &[&place]);
        assert_has(
            &client.error("continue_collaboration", json!({"collaboration_id": id})),
            &[&place],
        );
        assert_eq!(fs::read(sandbox.log_path(&id)).unwrap(), lines.concat());
        assert_eq!(sandbox.transcript(&id), transcript);
        assert_eq!(client.go_on(json!({"collaboration_id": healthy}))["currentRound"], 1);
    }
}

#[test]
fn a_log_with_no_readable_event_is_named_and_hides_no_other() {
    let (sandbox, mut client, id) = one_round();
    let broken = "collab-00000000000000000000000000";
    sandbox.write(sandbox.log_path(broken), "");
    sandbox.write(sandbox.store().join("sessions/notes.txt"), "not a log");
    let listing = client.call("list_collaborations", json!({}));
    assert_eq!(column(&listing.json(), "id"), [id]);
    assert_has(&listing.notices, &[&format!("{broken}.jsonl:1")]);
}

#[test]
fn unicode_line_separators_split_no_record() {
    let sandbox = Sandbox::new();
    let text = "a\u{2028}b\u{2029}c\u{85}d";
    sandbox.model.script([Act::say(text)]);
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({}));
    assert_eq!(contents(&mut client, &id), [text]);
    client.begin("session_get", json!({"session_id": id}));
    let wire = client.process.expect_exit(0).stdout();
    assert_has(&wire, &["a\\u2028b"]);
    assert!((wire + &sandbox.read(sandbox.log_path(&id))).is_ascii());
}

#[test]
fn a_log_grows_with_what_was_said_and_no_faster() {
    let sandbox = Sandbox::new();
    let id = sandbox.serve().collaborate(json!({"agents": "cfo,cfo", "context": "A unique context.", "max_rounds": 30, "auto_run_rounds": 30}));
    let log = sandbox.read(sandbox.log_path(&id));
    for once in
        ["A unique context.", "chief financial officer", "Build on what is right", "\"reply 1\""]
    {
        assert_eq!(log.matches(once).count(), 1, "{once}");
    }
    assert!(log.lines().skip(1).all(|line| line.len() < 600));
}

#[test]
fn events_never_land_in_another_sessions_log() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let calls: Vec<u64> = (0..6)
        .map(|n| {
            client.begin(
                "start_collaboration",
                pair(json!({"topic": format!("topic {n}"), "auto_run_rounds": 2})),
            )
        })
        .collect();
    let results: Vec<Value> = calls.into_iter().map(|call| client.finish(call).json()).collect();
    for (n, result) in results.iter().enumerate() {
        let texts =
            column(&sandbox.data(&string(&result["collaborationId"]), "turn_completed"), "text");
        assert_eq!(texts, column(&result["messages"], "content"));
        for text in texts {
            let number: usize = text["reply ".len()..].parse().unwrap();
            assert_has(&sandbox.model.received()[number - 1].last(), &[&format!("topic {n}")]);
        }
    }

    let [kept, replaced] = [0, 1].map(|n| string(&results[n]["collaborationId"]));
    fs::copy(sandbox.log_path(&kept), sandbox.log_path(&replaced)).unwrap();
    assert_has(
        &client.error("nudge_collaboration", json!({"collaboration_id": replaced, "message": "x"})),
        &["holds the events of", &kept],
    );
}

#[test]
fn listing_reads_only_new_bytes_and_needs_no_cache() {
    let (sandbox, mut client, id) = one_round();
    client.listed();
    client.go_on(json!({}));
    // Only a listing that skips the bytes it has seen can miss this.
    let log = sandbox.read(sandbox.log_path(&id));
    sandbox.write(
        sandbox.log_path(&id),
        log.replacen("Should we raise now?", "Should we merge now?", 1),
    );
    let row = sandbox.serve().listed();
    assert_eq!((&row["currentRound"], &row["topic"]), (&json!(2), &json!("Should we raise now?")));

    for (path, _) in Sandbox::files(&sandbox.store().join("local")) {
        fs::write(path, "[{\"garbage").unwrap();
    }
    assert_eq!(client.listed()["topic"], "Should we merge now?");
    fs::remove_dir_all(sandbox.store().join("local")).unwrap();
    assert_eq!(client.listed()["id"], id);
    fs::remove_file(sandbox.log_path(&id)).unwrap();
    assert_eq!(client.text("list_collaborations", json!({})), "No active collaborations.");
}

#[test]
fn a_log_swapped_under_a_running_server_is_folded_again() {
    let (sandbox, mut client, id) = one_round();
    let early = sandbox.read(sandbox.log_path(&id));
    client.go_on(json!({}));
    sandbox.write(sandbox.log_path(&id), early.replace('\n', "\r\n"));
    assert_eq!(client.listed()["currentRound"], 1);
    assert_eq!(client.go_on(json!({}))["currentRound"], 2);
    assert_eq!(contents(&mut client, &id), ["reply 1", "reply 2", "reply 5", "reply 6"]);
    assert!(!sandbox.transcript(&id).contains("reply 3"));
}

#[test]
fn what_a_later_version_wrote_is_kept() {
    let (sandbox, mut client, id) = one_round();
    let optional =
        foreign_event(&sandbox, &id, json!({"type": "mood_noted", "optional": true, "extra": 1}));
    sandbox.append_to_log(&id, &optional);
    sandbox.append_to_log(
        &id,
        foreign_event(
            &sandbox,
            &id,
            json!({"type": "nudged", "data": {"text": "Hi", "tone": "warm"}}),
        ),
    );
    assert_eq!(client.go_on(json!({}))["currentRound"], 2);
    let sound = sandbox.read(sandbox.log_path(&id));
    assert_has(&sound, &[&optional]);

    for unknown in [
        json!({"type": "mood_noted"}),
        json!({"v": 2}),
        json!({"type": "seat_moved", "data": {"seat": "cfo", "provider": "future", "model": "m"}}),
    ] {
        sandbox.write(sandbox.log_path(&id), &sound);
        sandbox.append_to_log(&id, foreign_event(&sandbox, &id, unknown));
        assert_eq!(contents(&mut client, &id).len(), 5);
        assert_has(
            &client.error("continue_collaboration", json!({"collaboration_id": id})),
            &["read-only", "Upgrade roundtable"],
        );
    }
}

#[test]
fn a_transcript_comes_back_byte_for_byte() {
    let (mut sandbox, _client, id) = one_round();
    let transcript = sandbox.transcript(&id);
    sandbox.set("TZ", "Asia/Tokyo");
    fs::remove_dir_all(sandbox.store().join("transcripts")).unwrap();
    sandbox.run(&["show", &id]);
    assert_eq!(sandbox.transcript(&id), transcript);
    sandbox.write(sandbox.transcript_path(&id), "<!-- roundtable transcript 0 -->\n");
    sandbox.run(&["show", &id]);
    assert_eq!(sandbox.transcript(&id), transcript);
}

#[test]
fn reading_a_store_of_a_later_format_changes_nothing_in_it() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.write(".roundtable/store.json", r#"{"format": 2}"#);
    sandbox.write(sandbox.transcript_path(&id), "<!-- roundtable transcript 2 -->");
    let before = Sandbox::files(&sandbox.store());
    for command in [&["show", &id][..], &["list"], &["search", "reply"], &["usage"]] {
        sandbox.run(command);
    }
    assert_eq!(Sandbox::files(&sandbox.store()), before);
}
