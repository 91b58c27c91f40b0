//! Teams, and their runs.

use crate::review::{AFTER, BEFORE, finding, found};
use crate::support::*;

pub const FEATURE: &str = "format: team
max_cycles: 3
provider: together
nodes:
  - {id: plan, seat: engineer, prompt: Plan the change.}
  - {id: build, seat: backend@live, prompt: Build the plan., check_command: . ../check, check_flag: green}
  - {id: review, table: strict-review}
edges:
  - {from: plan, to: build}
  - {from: build, to: review, when: {green: true}}
  - {from: build, to: build}
  - {from: review, to: build, when: {passed: false}}
  - {from: review, to: end}
";
const FAILS: &str = "echo The sum is wrong >&2; exit 1";

fn with_team(yaml: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.write("stats.py", BEFORE);
    sandbox.write("../team.yaml", yaml);
    sandbox.write("../check", "");
    sandbox.run(&["teams", "save", "feature", "../team.yaml"]);
    sandbox.commit_all();
    sandbox.model.rule(|request| {
        let said = request.last();
        said.contains("<change>")
            .then(|| found(said.contains("xs[1]").then(|| finding("high", "Off by one", "xs[1]"))))
    });
    sandbox
}

fn start(sandbox: &Sandbox, more: &[&str]) -> String {
    string(&sandbox.run_json(&[&["run", "feature", "Add first()"], more].concat())["sessionId"])
}

fn hand_in(client: &mut Client, more: Value) -> Value {
    client.json("team_complete_step", merged(json!({"summary": "Built."}), more))
}

fn mail_of(sandbox: &Sandbox, agent: &str) -> String {
    let mut client = sandbox.serve_as(agent);
    let signals = client.check()["signals"].as_array().unwrap().clone();
    signals
        .iter()
        .map(|it| client.text("memory_search", json!({"memory_ids": it["memory_ids"]})))
        .collect()
}

#[test]
fn a_ticket_goes_through_a_failing_check_a_failing_review_and_out() {
    let sandbox = with_team(FEATURE);
    let ticket = string(
        &sandbox.run_json(&[
            "backlog",
            "create",
            "Add first()",
            "--team",
            "Feature",
            "--reviewer",
            "qa",
        ])["ticket_id"],
    );
    let status = || string(&sandbox.run_json(&["backlog", "get", &ticket])["status"]);
    sandbox.model.script([Act::say("Index the list.")]);
    let id = string(&sandbox.run_json(&["teams", "start", &ticket])["sessionId"]);
    assert_has(&sandbox.model.latest().last(), &["Task: Add first()", "Plan the change."]);
    assert_eq!(status(), "in_progress");
    assert_has(&sandbox.fail(&["teams", "start", &ticket]), &[&id]);
    assert_has(
        &mail_of(&sandbox, "backend"),
        &["Build the plan.", "Index the list.", "team_complete_step", &id],
    );
    assert_has(
        &sandbox
            .serve_as("qa")
            .error("team_complete_step", json!({"summary": "Mine.", "runId": id})),
        &["no live seat"],
    );

    let mut backend = sandbox.serve_as("backend");
    sandbox.write("../check", FAILS);
    let result = hand_in(&mut backend, json!({"flags": {"green": true}}));
    assert_eq!((&result["state"], &result["step"]), (&json!("waiting"), &json!("build")));
    assert_has(&result.to_string(), &["The sum is wrong"]);
    assert_has(&mail_of(&sandbox, "backend"), &["The sum is wrong"]);
    sandbox.write("../check", "");
    sandbox.write("stats.py", AFTER);
    assert_has(&hand_in(&mut backend, json!({})).to_string(), &["stats.py:5: Off by one"]);
    sandbox.write("stats.py", AFTER.replace("xs[1]", "xs[0]"));
    let result = hand_in(&mut backend, json!({"runId": id}));
    assert_eq!(
        (&result["state"], &result["steps"]),
        (&json!("finished"), &json!(["plan", "build", "build", "review", "build", "review"]))
    );
    assert_eq!((status(), sandbox.model.count()), ("review".into(), 3));
    assert_has(&mail_of(&sandbox, "owner"), &["has finished"]);
    assert_eq!(sandbox.run_json(&["usage"])["total"]["calls"], 3);
    assert_eq!(backend.json("team_finalize_run", json!({"runId": id}))["state"], "finished");
    assert_has(&sandbox.run(&["replay", &id]), &["Step 3: build", "CHECK", "Off by one"]);
    sandbox.run(&["verify"]);

    sandbox.run(&["fork", &id, "--round", "1"]);
    assert_has(
        &sandbox.spawn(&["continue", "last"]).expect_exit(0).stderr(),
        &["waits for backend"],
    );
    assert_eq!(sandbox.model.count(), 3);
}

#[test]
fn a_fork_of_a_cancelled_run_goes_on_at_the_open_step() {
    let sandbox = with_team(FEATURE);
    let id = start(&sandbox, &[]);
    sandbox.run(&["teams", "cancel", &id]);
    sandbox.run(&["fork", &id]);
    assert_has(
        &sandbox.spawn(&["continue", "last"]).expect_exit(0).stderr(),
        &["waits for backend"],
    );
    assert_eq!(sandbox.model.count(), 1);
}

#[test]
fn a_server_that_is_killed_in_a_check_or_a_table_loses_no_step_and_pays_for_none_twice() {
    let sandbox = with_team(&FEATURE.replace("strict-review", "decide"));
    sandbox.model.script([Act::say("A plan."), Act::say("One."), Act::say("Two."), Act::Hold]);
    let id = start(&sandbox, &[]);
    sandbox.write("../check", "echo $$ >../pid; exec /bin/sleep 600");
    let mut backend = sandbox.serve_as("backend");
    backend.begin("team_complete_step", json!({"summary": "Built."}));
    eventually("the check runs", || {
        std::fs::read_to_string(sandbox.root.join("pid")).is_ok_and(|it| it.ends_with('\n'))
    });
    backend.process.kill();
    let pid =
        rustix::process::Pid::from_raw(sandbox.read("../pid").trim().parse().unwrap()).unwrap();
    eventually("the check dies with it", || {
        rustix::process::test_kill_process(pid).is_err()
            || std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()))
                .is_ok_and(|it| it.contains(") Z "))
    });

    sandbox.write("../check", "");
    let mut backend = sandbox.serve_as("backend");
    backend.begin("team_complete_step", json!({"summary": "Built.", "run_id": id}));
    sandbox.model.await_holds(1);
    eventually("two seats have answered", || {
        Sandbox::files(&sandbox.store().join("transcripts"))
            .values()
            .any(|it| it.contains("One.") && it.contains("Two."))
    });
    backend.process.kill();
    sandbox.run(&["continue", &id]);
    assert_eq!(sandbox.replies(&id), ["A plan.", "Built."]);
    assert_eq!(sandbox.data(&id, "team_concluded")[0]["outcome"], "finished");
    assert_eq!(sandbox.run_json(&["list", "--all"]).as_array().unwrap().len(), 2);
    assert_eq!(
        sandbox.model.count(),
        11,
        "the plan, three rounds of three, and the call that was cut off"
    );
    assert_has(&sandbox.model.latest().body.to_string(), &["Add first()", "A plan.", "Built."]);
}

#[test]
fn the_owner_is_asked_for_input_and_for_more_cycles() {
    let sandbox = with_team(FEATURE);
    let id = start(&sandbox, &["--max-cycles", "2"]);
    let mut backend = sandbox.serve_as("backend");
    assert_eq!(
        hand_in(&mut backend, json!({"summary": "Which list?", "flags": {"needsInput": true}}))["state"],
        "needs_input"
    );
    assert_has(&mail_of(&sandbox, "owner"), &["Which list?", "teams complete"]);
    backend.error("team_complete_step", json!({"summary": "Any.", "run_id": id}));
    sandbox.run(&["teams", "complete", &id, "The sorted one."]);
    assert_has(&mail_of(&sandbox, "backend"), &["The sorted one."]);

    sandbox.write("../check", FAILS);
    assert_eq!(
        [0; 2].map(|_| string(&hand_in(&mut backend, json!({}))["state"])),
        ["waiting", "blocked"]
    );
    assert_has(&mail_of(&sandbox, "owner"), &["blocked", "2 cycles"]);
    assert_has(&backend.error("team_finalize_run", json!({"run_id": id})), &["only the owner"]);
    sandbox.run(&["teams", "complete", &id, "Try on."]);
    assert_eq!(hand_in(&mut backend, json!({}))["state"], "waiting");
    assert_eq!(sandbox.run_json(&["teams", "finalize", &id])["state"], "finished");
}

#[test]
fn personas_route_by_their_flags_within_a_budget() {
    let team = "nodes:\n- {id: draft, seat: cfo@openai, prompt: 'In {{words}} words.'}\n- {id: judge, seat: skeptic@openai}\nedges:\n- {from: draft, to: judge}\n- {from: judge, to: end, when: {verdict: good}}\n- {from: judge, to: draft, when: {verdict: bad}}\n";
    let sandbox = with_team(team);
    sandbox.model.script(
        ["One.", "No.\nFLAGS: verdict=bad", "Two.", "Hm.", "Yes.\nFLAGS: verdict=Good"]
            .map(Act::say),
    );
    let id = start(&sandbox, &["--set", "words=ten", "--budget", "0.000001"]);
    assert_has(&sandbox.model.latest().last(), &["In ten words."]);
    assert_eq!(sandbox.model.count(), 1);
    assert_has(
        &sandbox.spawn(&["continue", &id, "--budget", "5"]).expect_exit(0).stderr(),
        &["no edge from `judge`"],
    );
    assert_has(&sandbox.model.latest().last(), &["Two.", "verdict (good or bad)"]);
    sandbox.run(&["teams", "complete", &id, "Decide."]);
    assert_has(
        &string(&sandbox.data(&id, "team_concluded")[0]["text"]),
        &["draft, judge, draft, judge, judge."],
    );
}

#[test]
fn a_ticket_gets_one_run_and_a_summary_one_step() {
    let sandbox = with_team(
        "nodes: [{id: a, seat: '{{who}}@live'}, {id: b, seat: b@live}]\nedges: [{from: a, to: b}]\nparameters: {who: b}",
    );
    let ticket =
        string(&sandbox.run_json(&["backlog", "create", "Go", "--team", "feature"])["ticket_id"]);
    let starts = [0; 6].map(|_| sandbox.spawn(&["teams", "start", &ticket]));
    let succeeded = starts.map(|mut it| {
        it.child.stdin.take();
        it.wait().success()
    });
    assert_eq!(succeeded.iter().filter(|it| **it).count(), 1);
    let mut agent = sandbox.serve_as("b");
    assert_eq!(hand_in(&mut agent, json!({}))["step"], "b");
    assert_has(&agent.error("team_complete_step", json!({"summary": "Built."})), &["on record"]);
}

#[test]
fn a_reviews_base_is_looked_up_before_any_step_is_paid_for() {
    let sandbox = with_team(FEATURE);
    let set_base = |base: &str| {
        let yaml = format!("format: review\nbase: {base}");
        sandbox.write(".claude/roundtable/tables/strict-review.yaml", yaml)
    };
    set_base("mian");
    assert_has(&sandbox.fail(&["run", "feature", "Add first()"]), &["`mian` is no commit"]);
    assert_eq!(sandbox.model.count(), 0);

    // The live step has yet to make the commit that gives HEAD a parent.
    set_base("HEAD~1");
    start(&sandbox, &[]);
    assert_eq!(sandbox.model.count(), 1);
}

#[test]
fn a_table_with_too_few_answers_does_not_pass() {
    let sandbox = with_team(FEATURE);
    let table = |yaml: &str| {
        sandbox.write(
            ".claude/roundtable/tables/strict-review.yaml",
            format!("agents: together:a, together:b\nmin_answers: 2\n{yaml}"),
        )
    };
    let fail_b = || {
        sandbox
            .model
            .rule(|it| Some(if it.model() == "b" { Act::fail(400, "No.") } else { found([]) }))
    };
    table("format: review");
    fail_b();
    let id = start(&sandbox, &[]);
    assert_has(
        &sandbox.serve_as("backend").error("team_complete_step", json!({"summary": "Built."})),
        &["did not come to an end"],
    );
    crate::review::all_find(&sandbox, []);
    sandbox.run(&["continue", &id]);
    assert_eq!(
        (sandbox.model.sent_to("a").len(), &sandbox.data(&id, "table_finished")[0]["passed"]),
        (1, &json!(true))
    );

    table("format: panel");
    fail_b();
    start(&sandbox, &[]);
    assert_eq!(hand_in(&mut sandbox.serve_as("backend"), json!({}))["step"], "build");

    sandbox.model.rule(|it| (it.model().len() == 1).then(|| Act::fail(400, "No.")));
    let id = start(&sandbox, &[]);
    let built = json!({"summary": "Built.", "runId": id});
    assert_has(&sandbox.serve_as("backend").error("team_complete_step", built), &["No."]);
    sandbox.model.rule(|_| None);
    assert_eq!(sandbox.run_json(&["continue", &id])["status"], "ended");

    sandbox.write(".claude/roundtable/tables/strict-review.yaml", "agents: cfo, nobody");
    let before = sandbox.model.count();
    assert_has(&sandbox.fail(&["run", "feature", "More"]), &["nobody"]);
    assert_eq!(sandbox.model.count(), before);
}

#[test]
fn a_check_has_two_time_limits_and_is_stopped_by_a_cancel() {
    for (limit, script, said) in [
        ("checkIdleTimeoutSec", "/bin/sleep 600", "nothing for 1 s"),
        ("checkMaxTimeoutSec", "while :; do echo ${OPENAI_API_KEY:-keyless}; done", "keyless"),
    ] {
        let sandbox = with_team(
            &FEATURE.replace("check_flag: green", &format!("check_flag: green, {limit}: 1")),
        );
        let id = start(&sandbox, &[]);
        sandbox.write("../check", script);
        assert_has(
            &hand_in(&mut sandbox.serve_as("backend"), json!({})).to_string(),
            &[said, "was stopped"],
        );
        assert_eq!(sandbox.data(&id, "check_finished")[0]["timed_out"], true);
    }
    let sandbox = with_team(FEATURE);
    let ticket = string(&sandbox.run_json(&["backlog", "create", "Add first()"])["ticket_id"]);
    let id = start(&sandbox, &["--ticket", &ticket]);
    sandbox.write("../check", "echo >../began; /bin/sleep 600");
    let mut backend = sandbox.serve_as("backend");
    let call = backend.begin("team_complete_step", json!({"summary": "Built."}));
    eventually("the check runs", || sandbox.root.join("began").exists());
    assert_eq!(sandbox.run_json(&["teams", "cancel", &id])["state"], "cancelled");
    backend.finish(call);
    assert_eq!(sandbox.run_json(&["backlog", "get", &ticket])["status"], "todo");
}

#[test]
fn a_check_that_no_person_has_approved_is_not_run() {
    let mut sandbox = with_team(FEATURE);
    let id = start(&sandbox, &[]);
    sandbox.write("../check", "echo >../ran");
    sandbox.commit_all();
    let hub = Hub::start(&sandbox, &["serve", "--http", "127.0.0.1:0"]);
    assert_has(
        &hub.admit(&sandbox, "pat/backend", "editor")
            .call("run_table", json!({"name": "feature", "topic": "More"}))
            .text,
        &["ROUNDTABLE_HUB_COMMANDS"],
    );
    drop(hub);

    sandbox.git(&["clone", ".", "../clone"]);
    sandbox.project = sandbox.root.join("clone");
    assert_has(&sandbox.fail(&["run", "feature", "More"]), &["roundtable allow"]);
    assert_has(
        &sandbox.serve_as("backend").error("team_complete_step", json!({"summary": "Built."})),
        &["roundtable allow"],
    );
    assert!(!sandbox.root.join("ran").exists() && sandbox.model.count() == 1);
    sandbox.run(&["allow", "--yes"]);
    sandbox.run(&["continue", &id]);
    assert!(sandbox.root.join("ran").exists());

    let team =
        json!({"name": "own", "nodes": [{"id": "plan", "seat": "cfo", "checkCommand": "true"}]});
    sandbox.serve_as("owner").text("teams_save", team);
    assert_has(&sandbox.fail(&["run", "own", "More"]), &["`true`", "roundtable allow"]);
}

#[test]
fn an_agent_saves_patches_and_deletes_a_team_that_is_not_running() {
    let sandbox = with_team(FEATURE);
    let (mut agent, file) = (sandbox.serve_as("backend"), ".claude/roundtable/tables/feature.yaml");
    let faulty = json!({"name": "other", "nodes": [{"id": "a"}, {"id": "a", "seat": "cfo", "promt": "x"}, {"id": "b", "seat": "cfo"}], "edges": [{"from": "a", "to": "z"}]});
    assert_has(
        &agent.error("teams_save", faulty),
        &["needs a `seat`", "Two steps", "`promt`", "to `b`", "to `z`"],
    );
    assert_has(
        &agent.error(
            "teams_save",
            json!({"name": "other", "nodes": [{"id": "a", "table": "feature"}]}),
        ),
        &["cannot be a step"],
    );
    assert_has(
        &agent.error(
            "teams_save",
            json!({"name": "other", "nodes": [{"id": "a", "table": "decide", "check": "true"}]}),
        ),
        &["another `check_flag`"],
    );
    let many = Value::from_iter((0..201).map(|id| json!({"id": id, "seat": "cfo"})));
    assert_has(
        &agent.error("teams_save", json!({"name": "other", "nodes": many})),
        &["MAX_TEAM_ITEMS"],
    );

    let id = start(&sandbox, &[]);
    let patch = json!({"name": "feature", "view": "structure", "removeNodes": ["plan"], "nodePatches": [{"id": "review", "prompt": "Be strict."}], "addNodes": [{"id": "docs", "role": "cfo", "stepInstructions": "Write."}],
        "addEdges": [{"from": "build", "to": "docs", "conditions": [{"flag": "public", "equals": true}]}]});
    assert_has(&agent.error("teams_save", patch.clone()), &["live run"]);
    assert_has(&agent.error("teams_delete", json!({"name": "feature"})), &["live run"]);
    assert_eq!(
        agent.json("teams_save", merged(patch.clone(), json!({"dryRun": true})))["team"]["nodes"]
            [2]["prompt_chars"],
        6
    );
    assert_eq!(sandbox.read(file), FEATURE);
    agent.text("team_cancel_run", json!({"runId": id}));
    agent.text("teams_save", patch);
    assert_eq!(
        agent.json("teams_get", json!({"name": "feature", "node": "docs"}))["edges"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_has(
        &sandbox.run(&["teams", "show", "feature"]),
        &[
            "build: backend@live, then `. ../check`\n  -> review  if green = true\n  -> docs  if public = true\n  -> build  otherwise\n",
        ],
    );
    assert_has(
        &sandbox.run(&["teams", "show", "feature", "--mermaid"]),
        &["n0 -->|\"green = true\"| n1", "n2 --> done"],
    );
    assert_has(&sandbox.read(file), &["Be strict.", "provider: together"]);
    agent.text("teams_delete", json!({"name": "feature"}));
    assert_eq!(agent.json("teams_list", json!({})), json!([]));

    sandbox.write(file, FEATURE.replace("to: end", "to: fin"));
    assert_has(&sandbox.fail(&["run", "feature", "More"]), &["feature.yaml:13: "]);
}
