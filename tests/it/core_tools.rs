//! The toolset `core`, and how a client is told which tool to use.

use crate::review::{AFTER, all_find, finding};
use crate::support::*;

fn with_core() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_TOOLSETS", "core");
    sandbox
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    column(&sandbox.serve().request("tools/list", json!({}))["tools"], "name")
}

#[test]
fn the_first_line_of_the_instructions_routes_to_tools_that_are_on() {
    let mut sandbox = Sandbox::new();
    for (toolsets, tools) in [
        (
            "",
            &["roundtable_review", "roundtable_hivemind", "start_collaboration", "memory_add"][..],
        ),
        ("core", &["review", "ask", "discuss", "hand_over"]),
        ("meetings", &["start_collaboration"]),
    ] {
        sandbox.set("ROUNDTABLE_TOOLSETS", toolsets);
        let instructions = string(&sandbox.serve().greeting["instructions"]);
        let first = instructions.lines().next().unwrap();
        assert!(first.len() <= 247 && instructions.len() <= 2048, "{instructions}");
        let named = first.split(": ").skip(1).map(|rest| rest.split([' ', '.']).next().unwrap());
        assert_eq!(Vec::from_iter(named), tools);
    }
}

#[test]
fn core_has_nine_tools_and_shares_four_with_sessions() {
    let mut sandbox = with_core();
    assert_eq!(
        names(&sandbox).join(" "),
        "review ask discuss hand_over inbox session_get session_wait session_continue capabilities_get"
    );
    sandbox.set("ROUNDTABLE_TOOLSETS", "default");
    let default = names(&sandbox).len();
    sandbox.set("ROUNDTABLE_TOOLSETS", "core,default");
    assert_eq!(names(&sandbox).len(), default + 5);
    sandbox.set("ROUNDTABLE_TOOLSETS", "all");
    assert!(!names(&sandbox).contains(&"ask".into()));
}

#[test]
fn a_discussion_is_held_steered_and_taken_past_its_rounds() {
    let sandbox = with_core();
    let mut client = sandbox.serve();
    let held = client.json("discuss", pair(json!({})));
    assert_eq!(column(&held["messages"], "agent"), ["cfo", "skeptic", "cfo", "skeptic"]);
    let idle = client.call("session_continue", json!({"session_id": "last"}));
    assert_has(&idle.notices, &["Pass `rounds`"]);

    let steer = json!({"session_id": held["sessionId"], "message": "Assume no revenue."});
    let steered = client.json("session_continue", steer);
    assert_eq!(column(&steered["messages"], "content"), ["reply 5", "reply 6"]);
    assert_has(&sandbox.model.latest().last(), &["Assume no revenue."]);

    sandbox.model.rule(|_| Some(Act::fail(400, "No")));
    let failed = client.call("session_continue", json!({"session_id": "last", "message": "And?"}));
    assert!(failed.is_error);
    assert_has(&failed.notices, &["Your message is on record"]);
}

#[test]
fn a_question_and_a_review_are_the_same_operations_as_in_the_default_list() {
    let sandbox = with_core();
    let mut client = sandbox.serve();
    let seats = ["cfo@anthropic", "skeptic@openai"];
    let asked = client.call("ask", json!({"prompt": "Raise?", "agents": seats, "max_tokens": 77}));
    assert_eq!(asked.json()["cfo"]["status"], "ok");
    assert_lacks(&asked.notices, &["ignored"]);

    sandbox.git(&["init"]);
    sandbox.write("stats.py", AFTER);
    all_find(&sandbox, [finding("high", "Off by one", "xs[1]")]);
    let reviewed = client.json("review", json!({"agents": seats}));
    let calls = sandbox.model.count();
    assert_eq!(reviewed["findings"][0]["status"], "confirmed");
    let again = sandbox.serve_as("qa").json("roundtable_review", json!({"agents": seats}));
    assert_eq!((&again["review_id"], sandbox.model.count()), (&reviewed["review_id"], calls));
}

#[test]
fn work_is_handed_over_whole_and_acked() {
    let sandbox = with_core();
    let (mut giver, mut taker) = (sandbox.serve(), sandbox.serve());
    assert_eq!(taker.json("inbox", json!({"name": "qa"}))["signals"], json!([]));
    let waiting = taker.begin("inbox", json!({"timeout_seconds": 100}));
    let task = "Test the login. ".repeat(100) + "Then say so.";
    giver.json("hand_over", json!({"to": "qa", "content": task}));
    let signal = taker.finish(waiting).json()["signals"][0].take();
    assert_eq!(signal["text"], task);

    giver.json("hand_over", json!({"to": "qa", "content": "long ".repeat(10_000)}));
    assert_has(
        &taker.call("capabilities_get", json!({})).notices,
        &["New in your inbox", "Call inbox."],
    );
    let rest = taker.call("inbox", json!({"ack": [signal["signal_id"]]}));
    assert_eq!(rest.json()["signals"].as_array().unwrap().len(), 1);
    assert_has(&rest.notices, &["is cut", "memory_search is off", "`core,signals`"]);
}

#[test]
fn a_toolset_that_is_off_can_be_found() {
    let sandbox = with_core();
    let mut client = sandbox.serve();
    let off = client.json("capabilities_get", json!({}))["switched_off"].take();
    let teams = off.as_array().unwrap().iter().find(|it| it["toolset"] == "teams").unwrap();
    assert_has(&teams.to_string(), &["team_start_run", "through steps", "ROUNDTABLE_TOOLSETS"]);
    assert_has(&client.error("session_fork", json!({})), &["`core,sessions`"]);
    sandbox.model.script([Act::Hold]);
    client.json("discuss", pair(json!({"background": true})));
    for (tool, arguments, needed) in [
        ("session_get", json!({"session_id": "nothing"}), "session_search is off"),
        ("discuss", pair(json!({"agents": "cfo,nobody"})), "list_personas is off"),
        ("session_continue", json!({"session_id": "last"}), "session_stop is off"),
    ] {
        assert_has(&client.call(tool, arguments).notices, &[needed]);
    }
}
