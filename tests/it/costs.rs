//! Costs, budgets and usage. At the built-in prices a turn on the default model costs 418 micro-dollars.

use crate::support::*;

fn total(sandbox: &Sandbox) -> (Value, Value) {
    let mut total = sandbox.run_json(&["usage"])["total"].take();
    (total["calls"].take(), total["costUsd"].take())
}

#[test]
fn a_cost_is_reported_estimated_or_unknown_and_never_a_false_zero() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_ANTHROPIC_MODEL", "claude-opus-5");
    sandbox.install("claude");
    let result = sandbox.serve().call(
        "start_collaboration",
        pair(json!({"agents": "cfo,skeptic@claude,engineer@openai:new", "auto_run_rounds": 1})),
    );
    let id = string(&result.json()["collaborationId"]);
    assert_eq!(
        column(&sandbox.data(&id, "turn_completed"), "cost"),
        [
            r#"{"basis":"estimated","micro_usd":418}"#,
            r#"{"basis":"reported","micro_usd":4}"#,
            r#"{"basis":"unknown"}"#
        ]
    );
    assert_eq!(
        (&result.json()["costUsd"], &result.json()["unknownCostCalls"]),
        (&json!(0.000422), &json!(1))
    );
    assert_has(&result.notices, &["No price is known for openai:new", "$10.00"]);
    assert_has(
        &sandbox.transcript(&id),
        &["Tokens: 100 in, 7 out. Cost: $0.000418 (estimated).", "Cost: unknown."],
    );
    assert_has(&sandbox.run(&["list"]), &["~$0.000422+?"]);

    sandbox.write(
        "../home/.config/roundtable/prices.toml",
        "\"openai:new\" = { input = 1, output = 10, cache_read = 0 }",
    );
    sandbox.run(&["continue", &id]);
    assert_eq!(sandbox.data(&id, "turn_completed")[5]["cost"]["micro_usd"], 110);
    sandbox.write("../home/.config/roundtable/prices.toml", "\"openai:new\" = 3");
    assert_has(
        &sandbox.serve().call("start_collaboration", pair(json!({}))).notices,
        &["prices.toml are not used"],
    );
}

#[test]
fn each_call_is_charged_once_whatever_is_forked_or_removed() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_ANTHROPIC_MODEL", "claude-opus-5");
    sandbox.model.script([Act::Cut]);
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.serve().json(
        "chat_completion",
        json!({"provider": "anthropic", "messages": [{"role": "user", "content": "Hi"}]}),
    );
    let fork = string(&sandbox.run_json(&["fork", &id])["sessionId"]);
    assert_eq!(sandbox.run_json(&["continue", &fork])["costUsd"], 0.000836);

    // Five whole calls, and one that was cut after a token.
    let expected = (json!(6), json!(0.002358));
    assert_eq!(total(&sandbox), expected);
    for id in [&id, &fork] {
        sandbox.run(&["rm", id, "--yes"]);
        assert_eq!(total(&sandbox), expected);
    }
    let overview = sandbox.serve().json("usage_overview", json!({"since": "1d"}));
    assert_eq!(
        (column(&overview["byPersona"], "persona"), &overview["byModel"][0]["cacheHitRate"]),
        (vec!["cfo".into(), "skeptic".into(), "(none)".into()], &json!(0.6))
    );
    assert_has(
        &sandbox.run(&["usage"]),
        &["anthropic:claude-opus-5", "60%", "Total: $0.0024 (estimated)"],
    );
    sandbox.run(&["verify"]);
}

#[test]
fn a_budget_pauses_before_the_next_turn_until_it_is_raised() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_ANTHROPIC_MODEL", "claude-opus-5");
    sandbox.set("ROUNDTABLE_BUDGET_USD", "0.001");
    let mut client = sandbox.serve();
    let result = client.call("start_collaboration", pair(json!({"auto_run_rounds": 5})));
    assert_eq!((&result.json()["status"], sandbox.model.count()), (&json!("paused"), 3));
    assert_has(&result.notices, &["budget of $0.001", "budget_usd"]);
    assert_has(
        &client.error("continue_collaboration", json!({"collaboration_id": "last"})),
        &["budget of $0.001"],
    );
    assert_eq!(
        (&client.go_on(json!({"rounds": 9, "budget_usd": 0.002}))["status"], sandbox.model.count()),
        (&json!("paused"), 5)
    );
    assert_eq!(sandbox.run_json(&["continue", "last", "--budget", "0"])["status"], "completed");

    let panel = client.json(
        "roundtable_hivemind",
        json!({"prompt": "Go?", "agents": "anthropic", "synthesize": true, "budget_usd": 0.0001}),
    );
    assert_has(&string(&panel["meta"]["pause_reason"]), &["budget"]);
    assert!(client.json("roundtable_hivemind", json!({"panel_id": "last", "budget_usd": 1}))["meta"]["synthesis"].is_string());
}

#[test]
fn personal_spend_stays_with_its_user_and_out_of_git() {
    let mut sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &["--scope", "personal"]);
    sandbox.run(&["rm", &id, "--yes"]);
    assert_eq!((total(&sandbox).0, sandbox.store().join("usage").exists()), (json!(2), false));
    sandbox.set("ROUNDTABLE_USER", "sam");
    assert_eq!(total(&sandbox), (json!(0), Value::Null));
}

#[test]
fn a_budget_pause_says_so_with_the_way_on() {
    let sandbox = Sandbox::new();
    let said = sandbox
        .spawn(&["discuss", "Raise?", "--agents", "cfo,skeptic", "--budget", "0.000001"])
        .expect_exit(0)
        .stderr();
    assert_has(&said, &["reached its budget", "--budget DOLLARS"]);
}
