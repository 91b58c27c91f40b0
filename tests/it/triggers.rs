//! Triggers, fired by servers, ticks and webhooks.

use hmac::{KeyInit, Mac};

use crate::review::{AFTER, BEFORE, found};
use crate::support::*;

const TABLE: &str = ".claude/roundtable/tables/pair.yaml";
const FILE: &str = ".claude/roundtable/triggers/job.yaml";

fn with_table() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_PROVIDER", "together");
    sandbox.write(TABLE, "agents: [cfo, skeptic]\nrounds: 1\ntopic: How are we doing?\n");
    sandbox
}

fn save(sandbox: &Sandbox, when: &[&str]) -> Value {
    sandbox.run_json(&[&["trigger", "save", "job", "--table", "pair"], when].concat())
}

fn shown(sandbox: &Sandbox) -> Value {
    sandbox.run_json(&["trigger", "show", "job"])
}

fn outcomes(sandbox: &Sandbox) -> Vec<String> {
    column(&shown(sandbox)["fires"], "outcome")
}

fn tick(sandbox: &Sandbox) -> Vec<String> {
    column(&sandbox.run_json(&["trigger", "tick"]), "session_id")
}

fn sessions(sandbox: &Sandbox) -> usize {
    Sandbox::files(&sandbox.store().join("sessions")).len()
}

/// As if it had been approved that much earlier.
fn approve_at(sandbox: &Sandbox, time: &str) {
    let logs = Sandbox::files(&sandbox.root.join("home"));
    let (path, log) = logs.iter().find(|(path, _)| path.ends_with("job.jsonl")).unwrap();
    let mut armed: Value = serde_json::from_str(log).unwrap();
    armed["at"] = time.into();
    std::fs::write(path, format!("{armed}\n")).unwrap();
}

#[test]
fn repair_mends_the_logs_in_the_home_folder() {
    let sandbox = with_table();
    save(&sandbox, &["--every", "1h"]);
    sandbox.run(&["trigger", "run", "job"]);
    for scope in ["global", "project"] {
        sandbox.run(&["settings", "set", "effort", "low", "--scope", scope]);
        sandbox.run(&["settings", "set", "effort", "high", "--scope", scope]);
    }
    let mut logs = Sandbox::files(&sandbox.root.join("home"));
    logs.retain(|path, _| path.to_string_lossy().ends_with(".jsonl"));
    for (path, log) in &logs {
        std::fs::write(path, log.replacen('\n', "\n\0\0\0\n", 1)).unwrap();
    }
    assert_has(&sandbox.fail(&["trigger", "run", "job"]), &["roundtable repair"]);
    let faults = sandbox.spawn(&["verify"]).expect_exit(1).stdout();
    assert_has(&faults, &["job.jsonl:2", "settings.jsonl:2", "safeguards.jsonl:2"]);

    sandbox.run(&["repair"]);
    sandbox.run(&["verify"]);
    for (path, log) in &logs {
        assert_eq!(&std::fs::read_to_string(path).unwrap(), log);
    }
    sandbox.run(&["trigger", "run", "job"]);
    assert_eq!(outcomes(&sandbox).len(), 2);
}

#[test]
fn eight_servers_and_a_tick_race_for_one_slot_and_one_session_results() {
    let sandbox = with_table();
    let _servers = Vec::from_iter((0..8).map(|_| sandbox.serve()));
    assert_eq!(save(&sandbox, &["--at", "6s"])["state"], "armed");
    eventually("it has fired", || {
        tick(&sandbox);
        outcomes(&sandbox) == ["completed"]
    });
    assert_eq!(
        (sessions(&sandbox), sandbox.model.count(), &shown(&sandbox)["state"]),
        (1, 2, &json!("done"))
    );
    let id = string(&shown(&sandbox)["fires"][0]["session_id"]);
    let started = &sandbox.data(&id, "session_started")[0];
    assert_eq!(
        (&started["origin"], &started["budget_micro_usd"]),
        (&json!("trigger:job"), &json!(1_000_000))
    );
    assert_eq!(sandbox.serve_as("owner").previews().len(), 1);
    assert_has(&sandbox.run(&["inbox"]), &["The trigger job has run", &id]);
}

#[test]
fn only_the_latest_missed_slot_fires_whatever_git_does_to_the_store() {
    let sandbox = with_table();
    let saved = save(&sandbox, &["--cron", "0 0 1 1 *", "--tz", "Asia/Tokyo"]);
    let next = saved["next"].as_array().unwrap();
    assert!(next.len() == 3 && next.iter().all(|at| string(at).ends_with("12-31T15:00:00.000Z")));
    assert_eq!(tick(&sandbox), [""; 0]);
    let year: u32 = string(&next[0])[..4].parse().unwrap();
    approve_at(&sandbox, &format!("{}-06-01T00:00:00.000Z", year - 4));
    assert_eq!(tick(&sandbox).len(), 1);
    assert_eq!(shown(&sandbox)["fires"][0]["missed"], 3);
    std::fs::remove_dir_all(sandbox.store()).unwrap();
    assert_eq!((tick(&sandbox).len(), sandbox.model.count()), (0, 2));
}

#[test]
fn a_killed_fire_is_finished_on_its_own_session_and_slots_meanwhile_are_skipped() {
    let sandbox = with_table();
    sandbox.model.script([Act::say("First."), Act::Hold]);
    save(&sandbox, &["--every", "1s", "--max-per-day", "1"]);
    let mut server = sandbox.serve();
    sandbox.model.await_holds(1);
    eventually("a slot is skipped", || outcomes(&sandbox).contains(&"skipped".into()));
    assert_has(&shown(&sandbox).to_string(), &["was not over"]);
    assert_has(&sandbox.fail(&["trigger", "run", "job"]), &["was not over"]);
    server.process.kill();
    let [id] = &tick(&sandbox)[..] else { panic!() };
    assert_eq!((sandbox.replies(id).len(), sandbox.model.count(), sessions(&sandbox)), (2, 3, 1));
    eventually("the cap holds it back", || {
        tick(&sandbox).is_empty() && sandbox.run(&["inbox"]).contains("held back")
    });
}

#[test]
fn three_failures_in_a_row_pause_it_and_tell_the_owner() {
    let sandbox = with_table();
    save(&sandbox, &["--every", "1h"]);
    sandbox.model.rule(|_| Some(Act::fail(400, "No such model")));
    for _ in 0..3 {
        assert_eq!(shown(&sandbox)["state"], "armed");
        assert_has(
            &sandbox.spawn(&["trigger", "run", "job"]).expect_exit(1).stdout(),
            &["failed", "No such model"],
        );
    }
    assert_eq!(
        (&shown(&sandbox)["state"], &shown(&sandbox)["next"]),
        (&json!("paused"), &json!([]))
    );
    assert_has(&sandbox.run(&["inbox"]), &["is paused", "3 times"]);
    assert_has(
        &sandbox.serve_as("owner").error("triggers_run", json!({"name": "job"})),
        &["only the owner"],
    );
    assert_has(&sandbox.fail(&["trigger", "resume", "job", "--agent", "qa"]), &["Only the owner"]);
    assert_eq!(sandbox.run_json(&["trigger", "resume", "job"])["state"], "armed");
}

#[test]
fn what_an_agent_saves_or_anyone_edits_waits_for_a_person() {
    let sandbox = with_table();
    let mut client = sandbox.serve_as("owner");
    let saved = client.json("triggers_save", json!({"name": "Job", "table": "pair", "intervalSeconds": 3600, "maxPerDay": 30, "budgetUsd": 2}));
    assert_eq!(
        (&saved["state"], &saved["budget_usd"], &saved["max_per_day"]),
        (&json!("unapproved"), &json!(2.0), &json!(30))
    );
    for edited in [FILE, TABLE, FILE] {
        assert_has(&client.error("triggers_run", json!({"name": "job"})), &["roundtable allow"]);
        assert_has(&sandbox.fail(&["trigger", "resume", "job"]), &["roundtable allow"]);
        assert_has(&sandbox.run(&["allow", "--yes"]), &[FILE, "every 3600s", "$2.00", "skeptic"]);
        assert_eq!(client.json("triggers_run", json!({"name": "job"}))["outcome"], "completed");
        sandbox.write(edited, sandbox.read(edited) + "# Edited\n");
    }
    sandbox.write(FILE, "table: pair\nevry: 1h");
    assert_has(&client.error("triggers_get", json!({"name": "job"})), &["job.yaml:2"]);
    client.text("triggers_delete", json!({"name": "job"}));
    assert_eq!((client.json("triggers_list", json!({})), sandbox.model.count()), (json!([]), 6));
}

#[test]
fn what_could_not_fire_is_refused_when_it_is_saved() {
    let sandbox = with_table();
    sandbox.write(
        ".claude/roundtable/tables/meet.yaml",
        "format: moderated\ntopic: Ship?\nagents: [cfo, stranger@live]",
    );
    sandbox.write(".claude/roundtable/tables/alone.yaml", "topic: Ship?\nagents: [cfo]");
    for (table, when, why) in [
        ("alone", ["--every", "1h"], "at least 2 agents"),
        ("pair", ["--at", "2020-01-01 09:00"], "has passed"),
        ("pair", ["--cron", "0 0 31 2 *"], "never comes"),
        ("pair", ["--on-commit", "main"], "no branch"),
        ("pair", ["--on-quota", "daily"], "no quota rule"),
        ("decide", ["--every", "1h"], "needs a topic, after its name or as a trigger's --topic"),
        ("meet", ["--every", "1h"], "roster"),
    ] {
        assert_has(
            &sandbox.fail(&[&["trigger", "save", "job", "--table", table], &when[..]].concat()),
            &[why],
        );
    }
    assert!(!sandbox.project.join(FILE).exists());
}

#[test]
fn one_signal_fires_each_trigger_that_listens_for_it() {
    let sandbox = with_table();
    save(&sandbox, &["--on-signal", "triage"]);
    sandbox.run(&["trigger", "save", "other", "--table", "pair", "--on-signal", "triage"]);
    for number in 0..3 {
        sandbox.run(&["signal", "send", "triage", &format!("Fault {number}")]);
    }
    assert_eq!((tick(&sandbox).len(), tick(&sandbox).len()), (6, 0));
    assert!(sandbox.serve_as("triage").previews().is_empty());
}

#[test]
fn a_team_that_waited_has_its_result_told_and_then_the_only_slot_fires() {
    let sandbox = with_table();
    sandbox.write(TABLE, "format: team\ntopic: Tidy up\nnodes: [{id: work, seat: backend@live}]\nedges: [{from: work, to: end}]");
    save(&sandbox, &["--at", "6s"]);
    assert_eq!(sandbox.run_json(&["trigger", "run", "job"])["outcome"], "waiting");
    eventually("the slot is due", || shown(&sandbox)["next"] == json!([]));
    assert_eq!(tick(&sandbox).len(), 0);
    sandbox.serve_as("backend").json("team_complete_step", json!({"summary": "Tidied."}));
    eventually("the slot has fired", || {
        tick(&sandbox);
        outcomes(&sandbox) == ["waiting", "completed"]
    });
    assert_has(&sandbox.run(&["inbox"]), &["The trigger job has run"]);
}

#[test]
fn each_signal_fires_once_and_a_quota_once_in_its_period() {
    let sandbox = with_table();
    sandbox.run(&["signal", "send", "triage", "Too early"]);
    save(&sandbox, &["--on-signal", "Triage"]);
    for text in ["Login is down", "Search is slow"] {
        sandbox.run(&["signal", "send", "triage", text]);
    }
    let fired = tick(&sandbox);
    assert_has(&sandbox.data(&fired[1], "session_started").to_string(), &["Search is slow"]);
    assert_eq!((fired.len(), tick(&sandbox).len()), (2, 0));
    assert_eq!(sandbox.serve_as("triage").previews(), ["Too early"]);

    let rule = |threshold| {
        sandbox.run(&[
            "quota",
            "save",
            "daily",
            "--provider",
            "together",
            "--metric",
            "tokens",
            "--action",
            "notify",
            "--threshold",
            threshold,
        ])
    };
    rule("1000000");
    save(&sandbox, &["--on-quota", "daily"]);
    assert_eq!(tick(&sandbox).len(), 0);
    rule("1");
    assert_eq!((tick(&sandbox).len(), tick(&sandbox).len()), (1, 0));
}

#[test]
fn new_commits_are_reviewed_together_and_committing_the_store_fires_nothing() {
    let sandbox = with_table();
    sandbox.git(&["init"]);
    sandbox.write(TABLE, "format: review\nagents: [together]");
    sandbox.write("stats.py", BEFORE);
    sandbox.commit_all();
    save(&sandbox, &["--on-commit", "main"]);
    assert_eq!(tick(&sandbox).len(), 0);
    sandbox.model.rule(|_| Some(found(None)));
    for file in ["stats.py", "other.py"] {
        sandbox.write(file, AFTER);
        sandbox.commit_all();
    }
    assert_eq!(tick(&sandbox).len(), 1);
    assert_has(&sandbox.model.latest().body.to_string(), &["stats.py", "other.py"]);
    sandbox.commit_all();
    assert_eq!(
        (tick(&sandbox).len(), outcomes(&sandbox)),
        (0, vec!["skipped".into(), "completed".into()])
    );
}

#[test]
fn a_hub_takes_a_signed_webhook_once_if_its_operator_has_said_so() {
    let mut sandbox = with_table();
    sandbox.set("HOOK_SECRET", "open sesame");
    save(&sandbox, &["--on-webhook", "HOOK_SECRET"]);
    let body = json!({"alert": "Disk is full"});
    let send = |hub: &Hub, secret: &str| {
        let mac = hmac::Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())
            .unwrap()
            .chain_update(body.to_string());
        let hex =
            String::from_iter(mac.finalize().into_bytes().iter().map(|byte| format!("{byte:02x}")));
        hub.stranger()
            .with("X-Hub-Signature-256", &format!("sha256={hex}"))
            .send("/hooks/job", Some(&body))
            .status
    };
    let closed = Hub::start(&sandbox, &["serve", "--http", "0"]);
    assert_eq!(send(&closed, "open sesame"), 403);
    sandbox.set("ROUNDTABLE_HUB_TRIGGERS", "1");
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    assert_eq!(
        [send(&hub, "guess"), send(&hub, "open sesame"), send(&hub, "open sesame")],
        [403, 202, 200]
    );
    eventually("it has run", || outcomes(&sandbox) == ["completed"]);
    assert_has(&sandbox.model.latest().body.to_string(), &["Disk is full"]);
}
