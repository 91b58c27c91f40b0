//! A review is a session like any other: resumed, replayed, forked and kept to a budget.

use super::*;

#[test]
fn after_a_kill_the_same_command_pays_only_for_what_is_missing() {
    for is_late in [false, true] {
        let sandbox = edited();
        sandbox.model.rule(move |it| {
            Some(if it.model() == "qwen" && is_verification(it) == is_late {
                Act::Hold
            } else {
                found([off_by_one()])
            })
        });
        let mut run = sandbox.spawn(&[&["review"], &TWO[..]].concat());
        run.child.stdin.take();
        sandbox.model.await_holds(1);
        eventually("one answer is logged", || {
            sandbox.run(&["show", "last"]).contains("Off by one")
        });
        run.kill();
        assert_eq!(sandbox.run_json(&["list", "--all"]).as_array().unwrap().len(), 1);
        sandbox.spawn(&["review", "show"]).expect_exit(3);
        all_find(&sandbox, [off_by_one()]);
        assert_eq!(review(&sandbox, &TWO, 0)["findings"][0]["status"], "confirmed");
        assert_eq!((sandbox.model.sent_to("llama").len(), sandbox.model.count()), (1, 4));
        sandbox.run(&["verify"]);
    }
}

#[test]
fn a_budget_leaves_it_incomplete_until_it_is_raised() {
    let sandbox = edited();
    all_find(&sandbox, [off_by_one()]);
    let seats = ["--agents", "openai,anthropic"];
    let stopped = review(&sandbox, &[&seats[..], &["--budget", "0.000001"]].concat(), 3);
    assert_has(&string(&stopped["incomplete"]), &["budget"]);
    assert_eq!(
        titles(&review(&sandbox, &[&seats[..], &["--budget", "0.000001"]].concat(), 3)),
        titles(&stopped)
    );
    let finished = review(&sandbox, &[&seats[..], &["--budget", "5"]].concat(), 0);
    assert_eq!((&finished["review_id"], sandbox.model.count()), (&stopped["review_id"], 3));
}

#[test]
fn it_replays_offline_and_forks_to_another_seat() {
    let sandbox = edited();
    all_find(&sandbox, [off_by_one()]);
    let id = string(
        &review(&sandbox, &["--agents", "security@together:llama,skeptic@together:qwen"], 0)["review_id"],
    );
    sandbox.git(&["checkout", "stats.py"]);
    let replayed = json_lines(&sandbox.run(&["replay", &id, "--prompts", "--json"])).to_string();
    for request in sandbox.model.received() {
        assert_has(&replayed, &[&json!(request.last()).to_string()]);
    }
    assert_has(&sandbox.run(&["replay", &id]), &["Off by one"]);
    sandbox.run(&["fork", &id, "--round", "0", "--seat", "skeptic=together:mistral"]);
    all_find(&sandbox, [division()]);
    sandbox.run(&["continue", "last"]);
    assert_has(&sandbox.model.sent_to("mistral")[0].last(), &["+    return xs[1]"]);
    assert_has(&sandbox.run(&["review", "show"]), &["Divides by zero"]);
    assert_has(&sandbox.run(&["review", "show", &id]), &["Off by one"]);
}

#[test]
fn with_no_model_it_is_no_pass() {
    let sandbox = Sandbox::without_keys();
    sandbox.git(&["init"]);
    sandbox.write("stats.py", AFTER);
    sandbox.spawn(&["review", "--agents", "openai"]).expect_exit(3);
    sandbox.spawn(&["review", "--staged", "--base", "main"]).expect_exit(2);
    sandbox.spawn(&["review", "--fail-on", "grave"]).expect_exit(2);
    sandbox.spawn(&["review", "--agents", "nobody@nowhere"]).expect_exit(2);
}

#[test]
fn cut_off_after_any_event_it_ends_the_same_and_buys_no_answer_twice() {
    let sandbox = Sandbox::new();
    sandbox.write("stats.py", AFTER);
    sandbox.write(
        "../diff",
        "--- a/stats.py\n+++ b/stats.py\n@@ -5 +5 @@\n-    return xs[0]\n+    return xs[1]\n",
    );
    all_find(&sandbox, [off_by_one(), division()]);
    let flags = [&TWO[..], &["../diff"]].concat();
    let whole = review(&sandbox, &flags, 0);
    let (id, calls) = (string(&whole["review_id"]), sandbox.model.count());
    let log = sandbox.read(sandbox.log_path(&id));
    let first = log.lines().position(|line| line.contains("\"run_started\"")).unwrap();
    for kept in first + 1..log.lines().count() {
        let start: String = log.split_inclusive('\n').take(kept).collect();
        sandbox.write(sandbox.log_path(&id), &start);
        let before = sandbox.model.count();
        assert_eq!(review(&sandbox, &flags, 0)["findings"], whole["findings"], "{kept}");
        assert!(
            sandbox.model.count() - before <= calls - start.matches("\"turn_completed\"").count(),
            "{kept}"
        );
    }
}
