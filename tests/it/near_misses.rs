//! What is nearly right is used, or its writer is told before anything is paid for.

use crate::support::*;

fn seat(sandbox: &Sandbox, file: &str) -> (Received, String) {
    sandbox.write(".claude/agents/ann.md", file);
    let told = sandbox.spawn(&["chat", "ann", "Go?"]).expect_exit(0).stderr();
    (sandbox.model.latest(), told)
}

#[test]
fn a_header_that_is_nearly_right_is_read() {
    let sandbox = Sandbox::new();
    for header in [
        "---\n  provider: ollama\n  model: tiny\n---\n",
        "---\nprovider:ollama\nmodel:tiny\n---\n",
        "---\nprovider: ollama\nmodel: tiny\n\n",
        "<!-- Ann -->\n---\nprovider: ollama\nmodel: tiny\n---\n",
        "# Ann\n---\nprovider: ollama\nmodel: tiny\n---\n",
        "\n---\r\nProvider: ollama\r\nModel: tiny\r\n---\r\n",
    ] {
        let (request, _) = seat(&sandbox, &format!("{header}You are Ann."));
        assert_eq!(request.model(), "tiny", "{header}");
        assert_lacks(&request.system(), &["ollama"]);
    }
    assert_has(
        &seat(&sandbox, "---\nprovder: ollama\n---\nYou are Ann.").1,
        &["provder", "provider"],
    );
    assert_has(&sandbox.run(&["doctor"]), &["provder"]);
}

#[test]
fn an_agent_file_for_another_host_is_seated() {
    let sandbox = Sandbox::new();
    for (written, family) in [
        ("sonnet[1m]", "claude-sonnet-"),
        ("opusplan", "claude-"),
        ("[haiku, sonnet]", "claude-haiku-"),
        ("Claude Haiku 5.5 (copilot)", "claude-haiku-5-5"),
        ("Some Other Model (copilot)", "claude-"),
    ] {
        let (request, _) = seat(&sandbox, &format!("---\nmodel: {written}\n---\nYou are Ann."));
        let model = request.model();
        assert!(model.starts_with(family) && !model.contains([' ', '[']), "{written}: {model}");
    }
    sandbox
        .write(".claude/agents/critic.agent.md", "---\nname: Critical Thinking\n---\nYou doubt.");
    sandbox.run(&["chat", "critic", "Go?"]);
    assert_has(&sandbox.model.latest().system(), &["You doubt."]);
}

#[test]
fn a_misspelt_variable_is_named_and_one_in_lower_case_is_read() {
    let mut sandbox = Sandbox::new();
    sandbox.write("../env", "ROUNDTABLE_BUDGET=5\nroundtable_provider=ollama\n");
    sandbox.set("ROUNDTABLE_ENV_FILE", sandbox.root.join("env").display());
    let meant = "Did you mean ROUNDTABLE_BUDGET_USD?";
    assert_has(&sandbox.spawn(&["list"]).expect_exit(0).stderr(), &[meant]);
    let meeting = json!({"agent": "cfo", "agenda": "Go?", "model": "tiny"});
    let started = sandbox.serve().call("start_meeting", meeting);
    assert_has(&started.notices, &[meant]);
    assert_eq!(sandbox.serve().json("list_meetings", json!({}))[0]["provider"], "ollama");
}

#[test]
fn a_price_for_an_alias_counts() {
    let mut sandbox = Sandbox::new();
    let mut cost_with = |key: &str| {
        sandbox.write("prices.toml", format!("\"{key}\" = {{ input = 1000, output = 1000 }}"));
        sandbox.set("ROUNDTABLE_PRICES_FILE", sandbox.project.join("prices.toml").display());
        let meeting = json!({"agent": "cfo", "agenda": "Go?", "model": "sonnet"});
        let started = sandbox.serve().call("start_meeting", meeting);
        (sandbox.run_json(&["list"])[0]["costUsd"].as_f64().unwrap(), started.notices)
    };
    let (by_alias, by_provider) = (cost_with("anthropic:sonnet").0, cost_with("anthropic:*").0);
    let (usual, told) = cost_with("antropic:sonnet");
    assert!(by_alias == by_provider && by_alias > 10.0 * usual, "{by_alias} {by_provider} {usual}");
    assert_has(&told, &["antropic:sonnet", "not used"]);
}

#[test]
fn an_unknown_argument_is_named_with_the_nearest_and_the_guessed_ones_work() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let started = client.call("start_collaboration", pair(json!({"contxt": "x", "rounds": 2})));
    assert_has(&started.notices, &["`contxt` was ignored", "Did you mean `context`?"]);
    assert_eq!(sandbox.model.count(), 4);
    let question =
        json!({"prompt": "Go?", "context": "Background", "provider": "ollama", "model": "tiny"});
    assert_lacks(&client.call("roundtable_hivemind", question).notices, &["ignored"]);
    assert_has(&sandbox.model.sent_to("tiny")[0].last(), &["Background"]);
    assert_has(&client.call("list_personas", json!({"all": true})).notices, &["`all` was ignored"]);
}

#[test]
fn the_text_null_is_an_absent_argument_unless_it_is_required() {
    let sandbox = Sandbox::new();
    let absent =
        json!({"provider": "null", "model": "null", "max_rounds": "null", "files": "null"});
    sandbox.serve().collaborate(merged(absent, json!({"topic": "null", "rounds": 1})));
    assert!(sandbox.model.latest().model().starts_with("claude-"));
    assert_eq!(sandbox.run_json(&["list"])[0]["topic"], "null");
}

#[test]
fn ask_warns_of_agent_and_can_demand_answers() {
    let sandbox = Sandbox::new();
    let told = sandbox.spawn(&["ask", "Go?", "--agent", "cfo"]).expect_exit(0).stderr();
    assert_has(&told, &["--agents cfo"]);
    sandbox.model.rule(|request| (request.model() == "b").then(|| Act::fail(400, "No")));
    let ask = |least| {
        sandbox.spawn(&["ask", "Go?", "--agents", "ollama:a,ollama:b", "--min-answers", least])
    };
    ask("1").expect_exit(0);
    assert_has(&ask("2").expect_exit(3).stdout(), &["reply"]);
    let paid = sandbox.model.count();
    assert!(!ask("3").wait().success() && sandbox.model.count() == paid);
}

#[test]
fn a_moderator_who_respells_a_seat_calls_only_that_seat() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/data_analyst.md", "---\nmodel: analyst\n---\nYou count.");
    sandbox.model.script([
        Act::say("Numbers first.\nNEXT: Data Analyst"),
        Act::say("Seven."),
        Act::say("Fine.\nNEXT: Product Lead"),
    ]);
    let seats = ["data_analyst", "product-lead", "cfo"];
    let meeting =
        json!({"topic": "Go?", "moderator": "moderator", "participants": seats, "max_turns": 4});
    let result = sandbox.serve().json("start_moderated_meeting", meeting);
    let speakers = column(&result["messages"], "agent");
    assert_eq!([&speakers[1], &speakers[3]], ["data_analyst", "product-lead"]);
}
