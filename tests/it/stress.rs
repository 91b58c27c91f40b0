//! Real processes under kills, bad disks, oversized input and long use.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sha2::{Digest, Sha256};

use crate::support::*;

/// The marks that a request of one seat held, that of its reply, and a hash of it.
type Asked = (BTreeSet<String>, String, [u8; 32]);

fn marks(text: &str) -> BTreeSet<String> {
    text.split("<mark ")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('>')?.0.to_owned()))
        .collect()
}

fn random_call(rng: &mut fastrand::Rng, mark: &str) -> (&'static str, Value) {
    match rng.u8(..18) {
        0 => ("start_collaboration", pair(json!({"topic": mark, "auto_run_rounds": 2}))),
        1 => ("start_collaboration", pair(json!({"topic": mark, "format": "debate"}))),
        2 => (
            "start_moderated_meeting",
            json!({"topic": mark, "participants": "cfo,skeptic", "moderator": "moderator", "max_turns": 5}),
        ),
        3 => (
            "roundtable_hivemind",
            json!({"prompt": mark, "agents": "openai,openai", "synthesize": true}),
        ),
        4 => ("start_meeting", json!({"agent": "cfo", "agenda": mark})),
        5 => ("say", json!({"meeting_id": "last", "message": mark})),
        6 => ("nudge_collaboration", json!({"collaboration_id": "last", "message": mark})),
        7 => ("memory_add", json!({"content": mark, "signal": "qa"})),
        8 => ("backlog_create", json!({"title": mark})),
        9 => {
            let diff =
                format!("--- a/stats.py\n+++ b/stats.py\n@@ -1 +1 @@\n-# {mark}\n+return xs[1]\n");
            ("roundtable_review", json!({"diff": diff, "agents": "openai:a,openai:b", "tools": []}))
        }
        10 => ("run_table", json!({"name": "crew", "topic": mark})),
        11 => ("triggers_run", json!({"name": "job"})),
        12 => ("start_collaboration", pair(json!({"topic": mark, "tools": "read"}))),
        _ => ("session_continue", json!({"session_id": "last"})),
    }
}

/// A team with a check and a table, a trigger, and a file for seats to read.
fn add_automation(sandbox: &Sandbox) {
    let team = "nodes: [{id: plan, seat: engineer, check_command: 'true'}, {id: look, table: pair}]\n\
                edges: [{from: plan, to: look}, {from: look, to: end}]";
    sandbox.write(".claude/roundtable/tables/pair.yaml", "agents: [cfo, skeptic]\nrounds: 1");
    sandbox.write("crew.yaml", team);
    sandbox.run(&["teams", "save", "crew", "crew.yaml"]);
    let job = [
        "job",
        "--table",
        "pair",
        "--topic",
        "Well?",
        "--on-signal",
        "nobody",
        "--max-per-day",
        "1000",
    ];
    sandbox.run(&[&["trigger", "save"], &job[..]].concat());
}

/// What a seat says, with the mark of its reply in it.
fn answer(request: &Received, mark: String) -> Act {
    if crate::review::is_verification(request) {
        Act::Say(json!({"why": mark, "verdict": "confirmed"}).to_string())
    } else if string(&request.body["prompt_cache_key"]).starts_with("review-") {
        crate::review::found([merged(
            crate::review::finding("high", "Off by one", "xs[1]"),
            json!({"why": mark}),
        )])
    } else if request.body["tools"].is_array() && request.results().is_empty() {
        Act::call("grep", json!({"pattern": mark, "path": "crew.yaml"}))
    } else {
        Act::Say(format!("Yes {mark}"))
    }
}

/// An evaluation of one new case, which is killed at a random moment.
fn one_evaluation(sandbox: &Sandbox, life: u64) {
    let file = format!("cases/{life}.jsonl");
    sandbox
        .write(&file, json!({"input": format!("<mark case-{life}>"), "target": "1"}).to_string());
    let mut evaluation = sandbox.spawn(&["eval", &file, "--agents", "openai:a,openai:b"]);
    std::thread::sleep(Duration::from_micros(fastrand::Rng::with_seed(life).u64(..240_000)));
    evaluation.kill();
}

/// Works until it is killed. Returns the marks of all that it was told is stored.
fn one_life(sandbox: &Sandbox, life: u64) -> BTreeSet<String> {
    if life % 10 == 9 {
        one_evaluation(sandbox, life);
        return BTreeSet::new();
    }
    let (mut server, mut rng) =
        (Wire::to(sandbox.server_after(&["/bin/sh"], ":")), fastrand::Rng::with_seed(life));
    let (pid, lifetime) =
        (Pid::from_child(&server.child), Duration::from_micros(rng.u64(..120_000)));
    let mut acknowledged = BTreeSet::new();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            // It waits for nothing: this is the random moment.
            std::thread::sleep(lifetime);
            kill_process(pid, Signal::KILL).unwrap();
        });
        for number in 0.. {
            let (tool, arguments) = random_call(&mut rng, &format!("<mark {life}-{number}>"));
            server.begin(tool, arguments.clone());
            match server.receive() {
                None => break,
                Some(result) if result["isError"] == true => {
                    let error = result.to_string();
                    assert!(
                        ["busy", "not found", "no rounds", "cannot fire now", "is paused"]
                            .iter()
                            .any(|usual| error.contains(usual)),
                        "{error}"
                    );
                }
                Some(result) => acknowledged.extend(marks(&format!("{arguments}{result}"))),
            }
        }
    });
    acknowledged
}

/// `KILLS` sets how many, and `ROUNDTABLE_LIVE_BINARY` a build that gets further before each.
#[test]
fn kills_at_random_moments_lose_nothing_and_repeat_nothing() {
    // In a larger store, a server would spend its short life listing it.
    const KILLS_PER_STORE: u64 = 500;
    let kills: u64 = std::env::var("KILLS").map_or(40, |kills| kills.parse().unwrap());
    let mut counts = BTreeMap::new();
    for first in (0..kills).step_by(KILLS_PER_STORE as usize) {
        kill_on_one_store(first..kills.min(first + KILLS_PER_STORE), &mut counts);
    }
    println!("{kills} kills: {counts:#?}");
}

/// Two processes work on the store at a time.
fn kill_on_one_store(lives: Range<u64>, counts: &mut BTreeMap<String, usize>) {
    let mut sandbox = Sandbox::new();
    sandbox.binary =
        std::env::var("ROUNDTABLE_LIVE_BINARY").map_or(sandbox.binary.clone(), Into::into);
    sandbox.set("ROUNDTABLE_PROVIDER", "openai");
    let asked = Arc::new(Mutex::new(HashMap::<String, Vec<Asked>>::new()));
    let record = asked.clone();
    sandbox.model.forget_requests();
    sandbox.model.rule(move |request| {
        let (seat, mut asked) = (string(&request.body["prompt_cache_key"]), record.lock().unwrap());
        let earlier = asked.entry(seat.clone()).or_default();
        let reply = format!("{seat}-{}", earlier.len());
        let body = request.body.to_string();
        earlier.push((marks(&body), reply.clone(), Sha256::digest(body).into()));
        Some(answer(request, format!("<mark {reply}>")))
    });
    add_automation(&sandbox);
    let acknowledged: BTreeSet<String> = std::thread::scope(|scope| {
        let sandbox = &sandbox;
        let window = |first| {
            scope.spawn(move || {
                Vec::from_iter(
                    (lives.start + first..lives.end)
                        .step_by(2)
                        .flat_map(|life| one_life(sandbox, life)),
                )
            })
        };
        [0, 1].map(window).into_iter().flat_map(|window| window.join().unwrap()).collect()
    });

    let mut client = sandbox.serve();
    let rows = sandbox.run_json(&["list", "--all"]);
    let interrupted: Vec<&Value> =
        rows.as_array().unwrap().iter().filter(|row| row["interrupted"] == true).collect();
    for row in &interrupted {
        client.text("session_continue", json!({"session_id": row["id"]}));
    }
    for life in lives.filter(|life| life % 10 == 9) {
        let file = format!("cases/{life}.jsonl");
        sandbox.run(&["eval", &file, "--agents", "openai:a,openai:b"]);
    }
    let faults = String::from_utf8(sandbox.command(&["verify"]).output().unwrap().stdout).unwrap();
    assert!(
        faults.lines().all(|line| !line.contains(".jsonl:") && !line.contains(".md:")
            || line.contains("unfinished write")),
        "{faults}"
    );

    let store = roundtable::Store::open(sandbox.store()).unwrap();
    let mut steps = BTreeSet::new();
    let sessions = Vec::from_iter(store.session_ids().unwrap().into_iter().map(|id| {
        let events = store.events(&id).unwrap();
        let taken = events.iter().filter(|event| event["type"] == "step_taken");
        steps.extend(taken.flat_map(|event| marks(&event.to_string())));
        Value::from(events).to_string()
    }))
    .into_iter();
    let ledgers = ["collections/project.jsonl", "workspace.jsonl"]
        .map(|log| fs::read_to_string(sandbox.store().join(log)).unwrap_or_default());
    let trials = Sandbox::files(&sandbox.store().join("personal/evals/sessions")).into_values();
    let stored = marks(&sessions.chain(ledgers).chain(trials).collect::<String>());
    assert_eq!(acknowledged.difference(&stored).next(), None, "it was acknowledged, and is lost");
    let asked = asked.lock().unwrap();
    for (seat, requests) in asked.iter() {
        for (index, (_, reply, body)) in
            requests.iter().enumerate().filter(|(_, (_, reply, _))| stored.contains(reply))
        {
            // Later turns hear no step, and a review asks each thing apart.
            let is_aside = seat.starts_with("review-") || steps.contains(reply);
            let repeats = |(held, _, again): &Asked| match is_aside {
                true => again == body,
                false => !held.contains(reply),
            };
            assert!(!requests[index + 1..].iter().any(repeats), "{reply} was bought again");
        }
    }
    let mut count = |what: String, count: usize| *counts.entry(what).or_default() += count;
    count("texts acknowledged".into(), acknowledged.len());
    for (seat, requests) in asked.iter() {
        let cut_off = requests.iter().filter(|(_, reply, _)| !stored.contains(reply));
        count(format!("calls in a {}", seat.split('-').next().unwrap()), requests.len());
        count("calls in flight at a kill".into(), cut_off.count());
    }
}

/// The disk fills while the model is answering.
fn assert_hands_over_the_reply(
    sandbox: &Sandbox,
    mut client: Client,
    fill: impl FnOnce(&Client),
) -> Client {
    let id = client.meet(json!({}));
    let reply = format!("Paid for. {}The end.", "Word. ".repeat(20_000));
    sandbox.model.script([Act::Say(reply.clone())]);
    let (arrived, may_go) =
        (Arc::new(std::sync::Barrier::new(2)), Arc::new(std::sync::Barrier::new(2)));
    let gates = (arrived.clone(), may_go.clone());
    sandbox.model.rule(move |_| (gates.0.wait(), gates.1.wait(), None).2);
    let call = client.begin("say", json!({"meeting_id": id, "message": "Go on."}));
    arrived.wait();
    sandbox.model.rule(|_| None);
    fill(&client);
    may_go.wait();
    let result = client.finish(call);
    assert!(result.is_error);
    assert_has(
        &result.text,
        &["Cannot write", "Free some disk space", "could not be stored", &reply],
    );
    assert_eq!(
        column(&client.json("session_get", json!({"session_id": id}))["messages"], "content"),
        ["Runway?", "reply 1"]
    );
    client
}

#[test]
fn a_reply_that_does_not_fit_is_handed_over_and_the_log_stays_whole() {
    let sandbox = Sandbox::new();
    let capped = sandbox.server_after(&["/bin/sh"], "trap '' XFSZ; ulimit -f 64");
    assert_hands_over_the_reply(&sandbox, Client::connect(capped, Era::Initialize), |_| ())
        .text("say", json!({"meeting_id": "last", "message": "Briefly."}));
    sandbox.run(&["verify"]);
}

pub const OWN_MOUNTS: &[&str] =
    &["/usr/bin/unshare", "--user", "--map-root-user", "--mount", "/bin/sh"];

#[test]
#[ignore = "needs Linux with user namespaces"]
fn mounted_a_full_disk_hands_the_reply_over_and_works_again_once_there_is_room() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.store()).unwrap();
    let server =
        sandbox.server_after(OWN_MOUNTS, "/bin/mount -t tmpfs -o size=256k none .roundtable");
    let filler = |client: &Client| {
        format!("/proc/{}/root{}/filler", client.process.child.id(), sandbox.store().display())
    };
    let fill = |client: &Client| assert!(fs::write(filler(client), vec![1; 1 << 20]).is_err());
    let mut client =
        assert_hands_over_the_reply(&sandbox, Client::connect(server, Era::Initialize), fill);
    assert_has(
        &client.error("start_collaboration", pair(json!({}))),
        &["No space left", "Free some disk space"],
    );
    assert_eq!(sandbox.model.count(), 2);
    fs::remove_file(filler(&client)).unwrap();
    assert_eq!(client.text("say", json!({"meeting_id": "last", "message": "Again."})), "reply 3");
}

#[test]
#[ignore = "needs Linux with user namespaces"]
fn mounted_a_read_only_disk_is_read_and_refuses_before_anything_is_paid_for() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    let server =
        sandbox.server_after(OWN_MOUNTS, "/bin/mount --bind -o ro .roundtable .roundtable");
    let mut client = Client::connect(server, Era::Initialize);
    assert_eq!(client.json("session_search", json!({"query": "reply"}))[0]["sessionId"], id);
    assert_has(
        &client.text("get_collaboration_transcript", json!({"collaboration_id": id})),
        &["reply 2"],
    );
    for (tool, arguments) in [
        ("session_continue", json!({"session_id": id})),
        ("start_collaboration", pair(json!({}))),
        ("memory_add", json!({"content": "Go."})),
    ] {
        assert_has(
            &client.error(tool, arguments),
            &["Read-only file system", "use another folder"],
        );
    }
    assert_eq!(sandbox.model.count(), 2);
}

#[test]
fn input_past_each_limit_is_refused_by_name_under_a_memory_cap() {
    let sandbox = Sandbox::new();
    let (mut server, calls) = (oversized::server(&sandbox), oversized::calls());
    // The tests of the hub, of clones, of steps, of reviews, of tables, of teams, of commands, of connections and of evaluations have these.
    let elsewhere = [
        "STREAMS",
        "STORE_FILE",
        "TOOL_RESULT",
        "TURN_READING",
        "TOOL_CALLS",
        "DIFF",
        "GUIDANCE",
        "TABLE",
        "TEAM",
        "STEP_FLAGS",
        "FINDINGS",
        "PROPOSALS",
        "SQL",
        "CASES",
    ];
    let limits = include_str!("../../src/base/limits.rs")
        .split('"')
        .filter(|name| name.starts_with("MAX_") && !elsewhere.iter().any(|it| name.contains(it)));
    assert_eq!(BTreeSet::from_iter(limits), calls.iter().map(|call| call.0).collect());
    calls.into_iter().for_each(|call| oversized::assert_refused(&mut server, call));
}

#[test]
#[ignore = "takes a while, and needs Linux"]
fn ten_thousand_calls_leave_descriptors_and_memory_flat() {
    let sandbox = Sandbox::new();
    sandbox.model.forget_requests();
    let mut server = Wire::to(sandbox.server_after(&["/bin/sh"], "ulimit -n 256"));
    let pid = server.child.id();
    let mut work = |calls: usize| {
        for _ in 0..calls / 10 {
            let meeting = server
                .call("start_meeting", json!({"agent": "cfo", "agenda": "Runway?"}))["meetingId"]
                .take();
            let collab =
                server.call("start_collaboration", pair(json!({})))["collaborationId"].take();
            for (tool, arguments) in [
                ("say", json!({"meeting_id": meeting, "message": "Why?"})),
                ("end_meeting", json!({"meeting_id": meeting})),
                ("nudge_collaboration", json!({"collaboration_id": collab, "message": "Go."})),
                ("continue_collaboration", json!({"collaboration_id": collab})),
                ("session_get", json!({"session_id": collab})),
                ("roundtable_hivemind", json!({"prompt": "Go?", "agents": "openai,ollama"})),
                ("signal", json!({"action": "check"})),
                ("say", json!({"meeting_id": meeting, "message": "It has ended."})),
            ] {
                let is_refused = arguments["message"] == "It has ended.";
                server.begin(tool, arguments);
                assert_eq!(server.receive().unwrap()["isError"] == true, is_refused, "{tool}");
            }
        }
        (
            fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
            memory_mib(pid, "VmRSS").unwrap(),
        )
    };
    let (early, late) = (work(1_000), work(9_000));
    println!("Descriptors and MiB after 1,000 calls: {early:.1?}; after 10,000: {late:.1?}");
    assert!(late.0 <= early.0 + 4 && late.1 <= early.1 * 1.15, "{early:?} became {late:?}");
}
