//! Evaluations, on simulated seats.

use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest, Sha256};

use crate::review::{AFTER, BEFORE, finding, found};
use crate::support::*;

const SEATS: &str = "together:a,together:b,together:c";

/// Each asks for its own number.
fn with_cases(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "cases.jsonl",
        String::from_iter((0..count).map(|number| {
            format!("{}\n", json!({"input": format!("Repeat <{number}>"), "target": number}))
        })),
    );
    sandbox.model.rule(|request| Some(answer(request, 1.0)));
    sandbox
}

/// It is right with this chance, whatever the other models say.
fn answer(request: &Received, accuracy: f64) -> Act {
    let all = request.body.to_string();
    let number = all.split_once("Repeat <").unwrap().1.split_once('>').unwrap().0;
    let is_right = f64::from(Sha256::digest(format!("{} {number}", request.body["model"]))[0])
        / 256.0
        < accuracy;
    Act::Say(format!("Let me see.\nANSWER: {}", if is_right { number } else { "-1" }))
}

fn eval(sandbox: &Sandbox, more: &[&str], exit: i32) -> Value {
    let args = [
        &["eval", "cases.jsonl", "--json"][..],
        more,
        if more.contains(&"--agents") { &[][..] } else { &["--agents", SEATS] },
    ]
    .concat();
    serde_json::from_str(&sandbox.spawn(&args).expect_exit(exit).stdout()).unwrap()
}

fn arm<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["arms"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
}

#[test]
fn a_vote_of_independent_seats_gains_what_theory_predicts() {
    let sandbox = with_cases(400);
    sandbox.model.rule(|request| Some(answer(request, 0.75)));
    let report = eval(&sandbox, &[], 0);
    // 0.75³ + 3 × 0.75² × 0.25
    let interval = &arm(&report, "vote")["interval"];
    assert!(
        (interval[0].as_f64().unwrap()..interval[1].as_f64().unwrap()).contains(&0.84375),
        "{interval}"
    );
    assert_has(&string(&report["verdict"]), &["vote beats the best seat", "3.0 times"]);
    assert_eq!((sandbox.model.count(), &arm(&report, "vote")["total"]), (1200, &json!(400)));
    let lost = &arm(&report, "vote")["against_best"]["lost"][0];
    assert_has(
        &sandbox.run(&["show", &string(&lost["best_seat_session"])]),
        &[&format!("ANSWER: {}", string(&lost["target"]))],
    );
}

#[test]
fn nothing_is_bought_twice_and_no_session_is_listed_or_committed() {
    let sandbox = with_cases(3);
    sandbox.git(&["init"]);
    sandbox.write(
        ".claude/roundtable/tables/pair.yaml",
        "agents: [cfo@together:a, skeptic@together:b]\nrounds: 1",
    );
    sandbox.run(&["signal", "send", "cfo", "For your next meeting."]);
    let all = ["--formats", "single,vote,repeat,panel,debate,pair"];
    assert_eq!(
        (&eval(&sandbox, &[&all[..], &["--dry-run"]].concat(), 0)["calls"], sandbox.model.count()),
        (&json!(3 * 17), 0)
    );
    assert_has(
        &string(&eval(&sandbox, &["--limit", "2"], 0)["verdict"]),
        &["cannot tell", "more cases"],
    );
    assert_eq!(sandbox.model.count(), 6);
    let report = eval(&sandbox, &all, 0);
    assert_eq!(column(&report["arms"], "name")[3..], ["vote", "repeat", "panel", "debate", "pair"]);
    assert!(report["arms"].as_array().unwrap().iter().all(|arm| arm["correct"] == 3), "{report}");
    eval(&sandbox, &[&all[..], &["--scorer", "exact"]].concat(), 0);
    assert_eq!(
        (sandbox.model.count(), &sandbox.run_json(&["usage"])["total"]["calls"]),
        (3 * 17, &json!(3 * 17))
    );
    assert_eq!(sandbox.run_json(&["list"]), json!([]));
    assert_lacks(
        &sandbox.git(&["status", "--porcelain", "--untracked-files=all"]),
        &["evals", "sessions"],
    );
    assert_eq!(sandbox.serve_as("cfo").previews().len(), 1);
    sandbox.run(&["verify"]);
    assert_has(
        &sandbox.run(&["eval", "cases.jsonl", "--agents", SEATS]),
        &["AGAINST THE BEST SEAT", "100% (44-100)", "after the fact"],
    );
}

#[test]
fn after_a_kill_only_what_is_missing_is_bought() {
    let sandbox = with_cases(2);
    let args =
        ["eval", "cases.jsonl", "--agents", SEATS, "--formats", "panel", "--concurrency", "1"];
    let asked = AtomicUsize::new(0);
    sandbox.model.rule(move |request| {
        Some(if asked.fetch_add(1, Ordering::Relaxed) == 5 {
            Act::Hold
        } else {
            answer(request, 1.0)
        })
    });
    let mut running = sandbox.spawn(&args);
    sandbox.model.await_holds(1);
    eventually("five replies are on record", || {
        sandbox.run_json(&["usage"])["total"]["calls"].as_u64() >= Some(5)
    });
    std::fs::remove_dir_all(sandbox.store().join("local")).unwrap();
    assert_has(&sandbox.fail(&args), &["Another process is evaluating"]);
    running.kill();
    assert_eq!(arm(&sandbox.run_json(&args), "panel")["calls"], 2 * 4);
    assert_eq!(sandbox.model.count(), 2 * 7 + 1);
}

#[test]
fn an_unreadable_reply_is_wrong_and_a_failure_is_tried_again() {
    let sandbox = with_cases(12);
    sandbox.model.rule(|request| match request.body["model"].as_str() {
        Some("b") => Some(Act::say("It is a number.")),
        Some("c") => Some(Act::fail(400, "No such model")),
        _ => Some(answer(request, 1.0)),
    });
    let more = ["--formats", "vote,panel", "--concurrency", "1"];
    let report = eval(&sandbox, &more, 3);
    let counts = |report: &Value, name| {
        ["correct", "unreadable", "total", "missing"]
            .map(|key| arm(report, name)[key].as_u64().unwrap())
    };
    assert_eq!(
        ["together:b", "together:c", "vote", "panel"].map(|name| counts(&report, name)),
        [[0, 12, 12, 0], [0, 0, 0, 12], [0, 0, 0, 12], [0, 0, 0, 12]]
    );
    assert_has(&report["notes"].to_string(), &["together:c failed on 8 cases", "No such model"]);
    let before = sandbox.model.count();
    sandbox.model.rule(|request| Some(answer(request, 1.0)));
    let report = eval(&sandbox, &more, 0);
    assert_eq!(
        (counts(&report, "panel"), sandbox.model.count() - before),
        ([12, 0, 12, 0], 12 + 8 * 2 + 4 * 4)
    );
}

#[test]
fn a_model_that_ends_with_no_answer_is_wrong_and_is_not_asked_again() {
    let sandbox = with_cases(10);
    sandbox.model.rule(|request| {
        Some(if request.body["model"] == "a" { Act::say("") } else { answer(request, 1.0) })
    });
    let more = ["--formats", "vote,repeat,panel,debate"];
    let (report, calls) = (eval(&sandbox, &more, 0), sandbox.model.count());
    let counts = |name| {
        ["correct", "unreadable", "total"].map(|key| arm(&report, name)[key].as_u64().unwrap())
    };
    assert_eq!(
        ["together:a", "vote", "repeat", "panel"].map(counts),
        [[0, 10, 10], [10, 0, 10], [0, 10, 10], [10, 0, 10]]
    );
    assert_eq!(arm(&report, "together:a")["calls"], 10);
    eval(&sandbox, &[&more[..], &["--rounds", "2"]].concat(), 0);
    assert_eq!(sandbox.model.count(), calls);
}

#[test]
fn a_seat_that_fails_early_decides_nothing_and_a_withdrawn_answer_does_not_count() {
    let sandbox = with_cases(20);
    sandbox.model.rule(|request| {
        Some(match request.body["model"].as_str() {
            _ if request.last().contains("ANSWER: 0") => Act::say("I withdraw that."),
            _ if request.body.to_string().contains("Repeat <0>") => answer(request, 1.0),
            Some("a") => answer(request, 0.5),
            Some("b") => answer(request, 1.0),
            _ => Act::fail(400, "Gone"),
        })
    });
    let report = eval(&sandbox, &["--formats", "debate"], 3);
    assert_eq!(
        (&report["best_seat"], &arm(&report, "debate")["correct"]),
        (&json!("together:b"), &json!(0))
    );
}

#[test]
fn its_budget_and_a_quota_stop_it() {
    let sandbox = with_cases(6);
    let priced = |more: &[&str], exit| {
        eval(
            &sandbox,
            &[&["--agents", "openai,anthropic", "--concurrency", "1"], more].concat(),
            exit,
        )
    };
    assert!(priced(&["--dry-run"], 0)["cost_usd"].as_f64().unwrap() > 0.0);
    for _ in 0..2 {
        assert_has(
            &priced(&["--budget", "0.000001"], 3)["notes"].to_string(),
            &["reached its budget"],
        );
        assert_eq!(sandbox.model.count(), 1);
    }
    sandbox.run(&[
        "quota",
        "save",
        "cap",
        "--provider",
        "openai",
        "--metric",
        "tokens",
        "--action",
        "block",
        "--threshold",
        "1",
    ]);
    let report = priced(&[], 3);
    assert_eq!([&arm(&report, "openai")["total"], &arm(&report, "anthropic")["total"]], [1, 6]);
}

#[test]
fn a_judge_labels_what_is_not_plainly_right_and_compares_sessions_blind() {
    let sandbox = Sandbox::new();
    sandbox.write("cases.jsonl", "input;target\r\nCapital?;Paris\r\n");
    sandbox.model.rule(|request| {
        let asked = request.last();
        Some(Act::say(match request.body["model"].as_str() {
            Some("j") if asked.contains("<given>") => {
                if asked.contains("French") {
                    "ANSWER: yes"
                } else {
                    "ANSWER: no"
                }
            }
            Some("j") => {
                if asked.find("French") < asked.find("Rome") {
                    "ANSWER: 1"
                } else {
                    "ANSWER: 2"
                }
            }
            Some("first") => "ANSWER: 1",
            Some("a") => "As the skeptic said.\nANSWER: The French capital",
            Some("b") => "ANSWER: paris",
            _ => "ANSWER: Rome",
        }))
    });
    let report = eval(&sandbox, &["--judge", "together:j"], 0);
    assert_eq!(
        Vec::from_iter(report["arms"].as_array().unwrap().iter().map(|it| &it["correct"])),
        [1, 1, 0, 1]
    );
    assert_eq!((&report["model_labelled"], sandbox.model.count()), (&json!(true), 5));

    assert_has(
        &eval(&sandbox, &["--judge", "together:first"], 0)["notes"].to_string(),
        &["neither yes nor no"],
    );
    let [a, c] =
        ["skeptic@together:a", "cfo@together:c"].map(|seat| sandbox.ask_with(seat, "none"));
    assert_eq!(sandbox.run_json(&["diff", &c, &a, "--judge", "together:j"])["winner"], a);
    assert_lacks(&sandbox.model.latest().last(), &["skeptic", "cfo"]);
    let calls = sandbox.model.count();
    assert_has(
        &sandbox.run(&["diff", &a, &c, "--judge", "together:j"]),
        &[&format!("prefers {a}"), "model-labelled"],
    );
    assert_eq!(sandbox.model.count(), calls);
    assert_has(
        &sandbox.run(&["diff", &a, &c, "--judge", "together:first"]),
        &["The order changes"],
    );
}

#[test]
fn a_judge_reads_a_summary_that_a_nudge_follows() {
    let sandbox = Sandbox::new();
    let parent = sandbox.discuss("Raise?", &[]);
    sandbox.model.script([Act::say("In short, raise.")]);
    sandbox.run(&["end", &parent, "--summary"]);
    let events = sandbox.events(&parent).len().to_string();
    let fork = sandbox.run(&["fork", &parent, "--at", &events, "--nudge", "Flat."]);

    sandbox.run(&["diff", &parent, fork.trim(), "--judge", "together:j"]);
    let asked = sandbox.model.latest().last();
    assert_has(&asked, &["\"1\">\nIn short, raise.\n</", "\"2\">\nIn short, raise.\n</"]);
}

#[test]
fn reviewers_are_scored_on_bugs_from_history_with_and_without_refuting() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    for (file, text) in [("stats.py", AFTER), ("stats.py", BEFORE), ("more.py", "import os\n")] {
        sandbox.write(file, text);
        sandbox.write(
            "tests/test_it.py",
            format!("# A hint at {}", text.len() + text.matches('1').count()),
        );
        sandbox.commit_all();
    }
    let cases = sandbox.run(&["eval", "from-git", "HEAD~1", "--clean", "HEAD"]);
    assert_lacks(&cases, &["hint"]);
    sandbox.write("cases.jsonl", cases);
    sandbox.model.rule(|request| {
        let (all, is_a) = (request.body.to_string(), request.body["model"] == "a");
        Some(match (request.last().contains("Try to refute"), all.contains("xs[1]")) {
            (true, is_bug) => Act::Say(json!({"why": "I looked.", "verdict": if is_bug { "confirmed" } else { "refuted" }}).to_string()),
            (false, true) => found(is_a.then(|| finding("high", "Off by one", "xs[1]"))),
            (false, false) => found(is_a.then(|| merged(finding("low", "Unused", "import os"), json!({"path": "more.py", "line": 1})))),
        })
    });
    let report = eval(&sandbox, &["--agents", "together:a,together:b"], 0);
    let counts = |name| {
        (
            arm(&report, name)["correct"].as_u64().unwrap(),
            ["bugs_found", "bugs", "false_alarms"]
                .map(|key| arm(&report, name)["review"][key].as_u64().unwrap()),
        )
    };
    assert_eq!(
        ["together:a", "together:b", "review without refuting", "review"].map(counts),
        [(1, [1, 1, 1]), (1, [0, 1, 0]), (1, [1, 1, 1]), (2, [1, 1, 0])]
    );
    assert_eq!(
        [&arm(&report, "review without refuting")["calls"], &arm(&report, "review")["calls"]],
        [4, 6]
    );
    assert_has(&sandbox.fail(&["eval", "from-git", "HEAD~2"]), &["no parent"]);
}

#[test]
fn every_fault_is_found_before_anything_is_spent() {
    let sandbox = with_cases(1);
    sandbox.write(".env", "A=1");
    sandbox.write("secret.jsonl", r#"{"input": "Read", "target": "x", "files": [".env"]}"#);
    std::fs::File::create(sandbox.project.join("huge.csv")).unwrap().set_len(65 << 20).unwrap();
    sandbox.write("word.csv", "input,target\nWhich?,blue");
    sandbox.write("index.jsonl", r#"{"input": "Which?", "choices": [2, 1], "target": 1}"#);
    sandbox.write(
        "bug.jsonl",
        json!({"diff": "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n", "target": "y:1"}).to_string(),
    );
    for (args, said) in [
        (&["index.jsonl"][..], "its letter in brackets"),
        (&["bug.jsonl"], "not in its diff"),
        (&["secret.jsonl"], "off limits"),
        (&["huge.csv"], "MAX_CASES_BYTES"),
        (&["word.csv", "--scorer", "number"], "is no number"),
        (&["cases.jsonl", "--target-field", "gold"], "no `gold`"),
        (&["cases.jsonl", "--formats", "votes"], "none of single, vote"),
        (&["cases.jsonl", "--formats", "strict-review"], "does not suit"),
        (&["cases.jsonl", "--scorer", "judge"], "--judge"),
        (&["cases.jsonl", "--agents", "nobody"], "not found"),
        (&["cases.jsonl", "--agents", "groq:x"], "GROQ_API_KEY"),
    ] {
        assert_has(&sandbox.fail(&[&["eval"], args, &["--agents", SEATS]].concat()), &[said]);
    }
    assert!(sandbox.model.count() == 0 && !sandbox.store().exists());
}

#[test]
fn a_report_is_its_users_alone_on_a_hub() {
    let sandbox = with_cases(1);
    let path = format!("/api/evals/{}", string(&eval(&sandbox, &[], 0)["id"]));
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    assert_eq!(
        ["pat/owner", "bob/owner"].map(|who| hub.admit(&sandbox, who, "editor").get(&path).status),
        [200, 404]
    );
}
