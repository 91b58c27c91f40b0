//! What a review knows of those before it.

use super::*;

fn first_id(result: &Value) -> String {
    string(&result["findings"][0]["id"])
}

#[test]
fn the_same_review_is_paid_for_once() {
    let sandbox = edited();
    all_find(&sandbox, [off_by_one()]);
    let first = review(&sandbox, &TWO, 0);
    let paid = sandbox.model.count();
    assert_eq!(review(&sandbox, &TWO, 0), first);
    sandbox.git(&["add", "stats.py"]);
    assert_eq!(review(&sandbox, &[&TWO[..], &["--staged"]].concat(), 0), first);
    review(
        &sandbox,
        &["--agents", "together:qwen,together:llama", "--tools", "read", "--scope", "personal"],
        0,
    );
    assert_eq!(sandbox.model.count(), paid);
    for flags in [
        &["--fresh"][..],
        &["--focus", "Speed"],
        &["--no-verify"],
        &["--temperature", "0.1"],
        &["--tools", "none"],
    ] {
        assert_ne!(
            review(&sandbox, &[&TWO, flags].concat(), 0)["review_id"],
            first["review_id"],
            "{flags:?}"
        );
    }
}

#[test]
fn a_dismissal_outlives_moved_lines_new_words_a_rename_and_a_clone() {
    let mut sandbox = edited();
    all_find(&sandbox, [off_by_one(), division()]);
    let id = first_id(&review(&sandbox, &TWO, 0));
    assert_has(
        &sandbox.run(&["review", "dismiss", &id.to_uppercase(), "--reason", "One-based."]),
        &["Off by one"],
    );
    let gate = [&TWO[..], &["--fail-on", "high"]].concat();
    assert_eq!(titles(&review(&sandbox, &gate, 0)), ["Divides by zero"]);
    sandbox.commit_all();
    sandbox.git(&["clone", ".", "../clone"]);
    sandbox.project = sandbox.root.join("clone");
    sandbox.git(&["mv", "stats.py", "maths.py"]);
    sandbox.write("maths.py", format!("import os\n{AFTER}"));
    all_find(
        &sandbox,
        [merged(
            finding("critical", "Wrong element", "def first(xs):\n  return xs[1]"),
            json!({"path": "maths.py"}),
        )],
    );
    let before = sandbox.model.count();
    let result = review(&sandbox, &gate, 0);
    assert_eq!(
        (titles(&result).len(), &result["dismissed"][0]["why"]),
        (0, &json!("pat: One-based."))
    );
    assert_eq!(sandbox.model.count(), before + 2, "nobody is paid to examine it");
    sandbox.run(&["review", "restore", &id]);
    assert_eq!(first_id(&review(&sandbox, &gate, 1)), id);
    assert_has(
        &sandbox.spawn(&["review", "dismiss", "f-0", "--reason", "x"]).expect_exit(2).stderr(),
        &["f-0"],
    );
    sandbox.run(&["verify"]);
}

#[test]
fn a_dismissal_hides_no_other_line_no_other_key_and_no_far_worse_fault() {
    let (sandbox, key) = (repository(), |part: &str| format!("'ghp_{}'", part.repeat(9)));
    sandbox.write("stats.py", format!("def safe():\n    run(x)\nTEST = {}\n", key("a1B2")));
    all_find(&sandbox, [finding("low", "Poor name", "run(x)")]);
    for id in column(&review(&sandbox, &ONE, 0)["findings"], "id") {
        sandbox.run(&["review", "dismiss", &id, "--reason", "Harmless."]);
    }
    let lines = |text: String, findings: Value| {
        sandbox.write("stats.py", text);
        all_find(&sandbox, [findings]);
        column(&review(&sandbox, &ONE, 0)["findings"], "line")
    };
    let at = |line: usize, severity, title| {
        merged(finding(severity, title, "run(x)"), json!({"line": line}))
    };
    let above = "def risky():\n    run(x)\ndef safe():\n    run(x)\n";
    assert_eq!(
        lines(
            format!("{above}TEST = {}\nLIVE = {}\n", key("a1B2"), key("c3D4")),
            at(4, "medium", "Vague")
        ),
        ["6"]
    );
    assert_eq!(
        lines(format!("{above}TEST = {}\n", key("e5F6")), at(2, "low", "Poor name")),
        ["5", "2"]
    );
    assert_eq!(lines(above.into(), at(4, "critical", "Runs any command")), ["4"]);
}

#[test]
fn a_later_review_of_the_branch_says_new_still_open_or_gone() {
    let sandbox = edited();
    all_find(&sandbox, [off_by_one(), division()]);
    let first = review(&sandbox, &ONE, 0);
    assert_eq!(first["findings"][0]["history"], Value::Null);
    sandbox.write("stats.py", format!("import os\n{}", AFTER.replace("xs[1]", "xs[0]")));
    all_find(
        &sandbox,
        [finding("high", "No guard", "sum(xs) / len(xs)"), finding("low", "Unused", "import os")],
    );
    let second = review(&sandbox, &ONE, 0);
    assert_eq!(column(&second["findings"], "history"), ["still_open", "new"]);
    assert_eq!(first_id(&second), first["findings"][1]["id"]);
    assert_eq!(column(&second["gone"], "id"), [first_id(&first)]);
    assert_has(&sandbox.run(&["review", "show"]), &["still open)", "Gone: stats.py: Off by one"]);

    // A review that has read nothing settles nothing.
    sandbox.model.rule(|_| Some(Act::fail(400, "No.")));
    assert_eq!(review(&sandbox, &[&ONE[..], &["--fresh"]].concat(), 3)["gone"], Value::Null);
    sandbox.git(&["checkout", "-b", "other"]);
    all_find(&sandbox, [division()]);
    assert_eq!(
        review(&sandbox, &[&ONE[..], &["--fresh"]].concat(), 0)["findings"][0]["history"],
        Value::Null
    );
}

#[test]
fn a_review_that_came_with_the_change_is_not_taken_for_ones_own() {
    let mut sandbox = repository();
    sandbox.git(&["checkout", "-b", "work"]);
    sandbox.write("stats.py", AFTER);
    sandbox.commit_all();
    let gate = [&ONE[..], &["--base", "HEAD~", "--fail-on", "low"]].concat();
    review(&sandbox, &gate, 0);
    sandbox.git(&["add", "--all"]);
    sandbox.git(&["commit", "--amend", "--no-edit"]);
    sandbox.git(&["clone", ".", "../clone"]);
    sandbox.project = sandbox.root.join("clone");
    sandbox.set("HOME", sandbox.root.join("tmp").display());
    all_find(&sandbox, [off_by_one()]);
    review(&sandbox, &gate, 1);
}

#[test]
fn each_open_finding_gets_one_ticket() {
    let sandbox = edited();
    all_find(&sandbox, [off_by_one(), division()]);
    let id = first_id(&review(&sandbox, &ONE, 0));
    sandbox.run(&["review", "dismiss", &id, "--reason", "Meant."]);
    for _ in 0..2 {
        review(&sandbox, &[&ONE[..], &["--create-tickets", "--fresh"]].concat(), 0);
    }
    let board = sandbox.run(&["backlog"]);
    assert_eq!(
        (board.matches("Divides by zero").count(), board.matches("Off by one").count()),
        (1, 0)
    );
}
