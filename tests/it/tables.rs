//! Saved tables.

use crate::review::{AFTER, all_find, finding};
use crate::support::*;

const FOLDER: &str = ".claude/roundtable/tables";

fn with_table(yaml: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(format!("{FOLDER}/weekly.yaml"), yaml);
    sandbox
}

fn bodies(sandbox: &Sandbox, from: usize) -> Vec<String> {
    let without_ids = |mut it: Received| {
        it.body["prompt_cache_key"] = Value::Null;
        it.body.to_string()
    };
    let mut bodies =
        Vec::from_iter(sandbox.model.received().into_iter().skip(from).map(without_ids));
    bodies.sort();
    bodies
}

#[test]
fn what_a_command_has_saved_makes_the_same_requests_again() {
    let common = [
        "--provider",
        "together",
        "--temperature",
        "0.3",
        "--max-tokens",
        "77",
        "--tools",
        "read",
        "--save",
        "My Table",
    ];
    for command in [
        &[
            "discuss",
            "Raise: now? #1",
            "--agents",
            "cfo,skeptic",
            "--rounds",
            "1",
            "--files",
            "stats.py",
            "--context",
            "- a\n- b",
        ][..],
        &["discuss", "Raise?", "--agents", "cfo,skeptic", "--format", "debate", "--rounds", "1"],
        &["ask", "--prompt", "Raise?", "--agents", "cfo,skeptic", "--synthesize", "--budget", "2"],
        &[
            "meet",
            "Raise?",
            "--participants",
            "cfo",
            "--moderator",
            "moderator",
            "--max-turns",
            "2",
        ],
        &["chat", "cfo", "Raise?"],
        &[
            "review",
            "--staged",
            "--fresh",
            "--focus",
            "Indexes",
            "--format",
            "sarif",
            "--no-verify",
        ],
    ] {
        let sandbox = Sandbox::new();
        sandbox.git(&["init"]);
        sandbox.write("stats.py", AFTER);
        sandbox.git(&["add", "stats.py"]);
        all_find(&sandbox, []);
        sandbox.run(&[command, &common].concat());
        let first = bodies(&sandbox, 0);
        let printed = sandbox.run(&["run", "my-table"]);
        assert!(!first.is_empty());
        assert_eq!(bodies(&sandbox, first.len()), first, "{command:?}");
        assert_eq!(printed.contains("sarif"), command[0] == "review");
    }
}

#[test]
fn parameters_flags_and_piped_input_win_over_the_file_which_is_read_afresh() {
    let sandbox = with_table(
        "agents: [cfo, skeptic]\nprovider: together\nrounds: 3\ntopic: Plan {{team}} for {{when}}\nparameters:\n  when: May\n",
    );
    assert_has(&sandbox.fail(&["run", "weekly"]), &["--set team=VALUE"]);
    let mut run = sandbox.spawn(&[
        "run",
        "Weekly",
        "--set",
        "team=a, b",
        "--rounds",
        "1",
        "--model",
        "other",
    ]);
    run.send("Piped notes").expect_exit(0);
    assert_eq!(sandbox.model.sent_to("other").len(), 2);
    assert_has(&sandbox.model.latest().body.to_string(), &["Plan a, b for May", "Piped notes"]);

    let mut client = sandbox.serve();
    assert_eq!(
        column(&client.json("run_table", json!({})), "name"),
        ["decide", "premortem", "strict-review", "weekly"]
    );
    sandbox.write(
        format!("{FOLDER}/weekly.yaml"),
        "format: panel\nagents: together\ntopic: Is {{topic}} {{how}}?",
    );
    let result = client.json("run_table", json!({"name": "weekly", "topic": "it", "set": {"how": "safe, really"}, "with": ["temperature=0.5"], "budget_usd": 1}));
    assert_eq!(
        (&result["together"]["status"], &sandbox.model.latest().body["temperature"]),
        (&json!("ok"), &json!(0.5))
    );
    assert_has(&sandbox.model.latest().last(), &["Is it safe, really?"]);
}

#[test]
fn the_project_wins_over_the_home_folder_and_that_over_what_is_built_in() {
    let sandbox = Sandbox::new();
    for (root, source) in [("../home", "~/.claude"), (".", ".claude")] {
        sandbox.write(format!("{root}/{FOLDER}/Decide.yml"), "topic: Mine\n");
        assert!(
            string(&sandbox.run_json(&["tables", "show", "decide"])["source"]).starts_with(source)
        );
    }
    assert_has(&sandbox.fail(&["run", "nothing"]), &["premortem", FOLDER]);
}

#[test]
fn each_built_in_table_runs() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.fail(&["run", "decide"]), &["needs a topic"]);
    for name in ["decide", "premortem"] {
        sandbox.run(&["run", name, "Move to Stripe"]);
        assert_has(&sandbox.model.latest().body.to_string(), &["Move to Stripe"]);
    }
    sandbox.git(&["init"]);
    sandbox.write("stats.py", AFTER);
    all_find(&sandbox, [finding("medium", "Off by one", "xs[1]")]);
    assert_has(
        &sandbox.spawn(&["run", "strict-review", "--format", "github"]).expect_exit(1).stdout(),
        &["::warning file=stats.py"],
    );
    sandbox.spawn(&["run", "strict-review", "--pr", "1"]).expect_exit(3);
    assert_eq!(
        sandbox.serve().json("run_table", json!({"name": "strict-review"}))["findings"][0]["line"],
        5
    );
}

#[test]
fn faults_have_their_file_and_line_and_nothing_is_paid_or_replaced() {
    let sandbox = with_table("agents: cfo, skeptic\nrouns: 2\nbase_url: http://x\n");
    let said = sandbox.fail(&["run", "weekly", "Raise?"]);
    assert_has(&said, &[&format!("{FOLDER}/weekly.yaml:2: "), "`rounds`?", "weekly.yaml:3: "]);
    assert_has(&sandbox.spawn(&["tables"]).expect_exit(0).stderr(), &["weekly.yaml:2"]);
    let save = |topic, more: &[&str]| {
        sandbox.spawn(&[&["chat", "cfo", topic, "--save", "daily"], more].concat())
    };
    assert_has(
        &save("Hi", &["--base-url", "http://127.0.0.1:1/v1"]).expect_exit(1).stderr(),
        &["config.toml"],
    );
    sandbox.fail(&["chat", "nobody", "Hi", "--save", "daily"]);
    assert_has(&save("Hi {{who}}", &[]).expect_exit(0).stderr(), &["started nothing"]);
    assert_has(&save("Bye", &[]).expect_exit(1).stderr(), &["is another table"]);
    assert_has(&sandbox.run(&["tables", "show", "daily"]), &["Hi {{who}}"]);
    sandbox.write(format!("{FOLDER}/weekly.yaml"), "#".repeat(64_001));
    assert_has(&sandbox.fail(&["run", "weekly"]), &["MAX_TABLE_BYTES"]);
    assert_eq!(sandbox.model.count(), 0);
}

#[test]
fn a_table_from_a_clone_reads_and_spends_no_more_until_it_is_approved() {
    let mut sandbox = Sandbox::new();
    let asks = [
        "files: [../home/.claude/agents/diary.md]",
        "tools: read",
        "budget: 0",
        "budget: 11",
        "scope: shared",
        "role: diary",
        "budget: '{{b}}'\nparameters: {b: 99}",
    ];
    sandbox.git(&["init"]);
    sandbox.write("../home/.claude/agents/diary.md", "Dear diary.");
    let plain = "format: panel\nagents: together\ntopic: Hi\n";
    for (index, ask) in asks.iter().enumerate() {
        sandbox.write(format!("{FOLDER}/t{index}.yaml"), format!("{plain}{ask}\n"));
    }
    sandbox.write(format!("{FOLDER}/plain.yaml"), format!("{plain}budget: 1\nrole: cfo\n"));
    sandbox.write(format!("{FOLDER}/check.yaml"), "format: review\n");
    sandbox.write(format!("{FOLDER}/crew.yaml"), "nodes: [{id: r, table: strict-review}]\n");
    sandbox.commit_all();
    sandbox.run(&["run", "t1"]);
    sandbox.git(&["clone", ".", "../clone"]);
    sandbox.project = sandbox.root.join("clone");

    for index in 0..asks.len() {
        assert_has(&sandbox.fail(&["run", &format!("t{index}")]), &["roundtable allow"]);
    }
    sandbox.spawn(&["run", "check"]).expect_exit(3);
    assert_has(&sandbox.fail(&["run", "crew", "Go"]), &["table: strict-review"]);
    assert_eq!(sandbox.model.count(), 1);
    sandbox.run(&["run", "plain"]);
    sandbox.run(&["run", "t1", "--tools", "none"]);
    assert_has(&sandbox.run(&["allow", "--yes"]), &["t1.yaml", "tools: read"]);
    sandbox.run(&["run", "t1"]);
    sandbox.write(
        format!("../project/{FOLDER}/t1.yaml"),
        format!("{plain}tools: read\ncontext: Read it all.\n"),
    );
    sandbox.git(&["-C", "../project", "commit", "-am", "More"]);
    sandbox.git(&["pull", "--quiet"]);
    assert_has(&sandbox.fail(&["run", "t1"]), &["roundtable allow"]);
}

#[test]
fn the_published_schema_is_current() {
    let (path, schema) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/docs/table.schema.json"),
        Sandbox::new().run(&["tables", "schema"]),
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == schema,
        "run `UPDATE_DOCS=1 cargo test schema`"
    );
}
