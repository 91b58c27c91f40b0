//! Saved and proposed commands.

use crate::support::*;

fn with_tools() -> Sandbox {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(which::which("sleep").unwrap(), sandbox.root.join("bin/sleep"))
        .unwrap();
    sandbox
}

#[test]
fn a_server_outlives_its_starter_runs_once_and_is_read_and_stopped_from_anywhere() {
    let sandbox = with_tools();
    let script = "trap 'echo bye > ended; exit' TERM; echo up >> starts; i=0; while [ $i -lt 9000 ]; do i=$((i+1)); echo line $i; done; sleep 60 & wait";
    sandbox.run(&["commands", "create", "dev", script]);
    let mut clients = Vec::from_iter((0..4).map(|_| sandbox.serve_as("backend")));
    let calls = Vec::from_iter(
        clients
            .iter_mut()
            .map(|it| it.begin("commands_run", json!({"name": "dev", "waitSeconds": 0}))),
    );
    for (client, call) in clients.iter_mut().zip(calls) {
        assert_eq!(client.finish(call).json()["state"], "running");
        client.process.kill();
    }
    eventually("it has printed", || {
        sandbox.run(&["commands", "output", "dev", "-n", "2"]) == "line 8999\nline 9000\n"
    });
    assert!(sandbox.run(&["commands", "output", "dev", "-n", "9000"]).len() <= 16_001);
    sandbox.write(".claude/roundtable/commands/dev.yaml", "command: [");
    assert_eq!(sandbox.run_json(&["commands"])[0]["state"], "running");
    assert_eq!(sandbox.run_json(&["commands", "stop", "dev"])["state"], "stopped");
    assert_eq!([sandbox.read("starts"), sandbox.read("ended")], ["up\n", "bye\n"]);
}

#[test]
fn a_secret_is_a_variable_and_its_commands_output_is_kept_nowhere() {
    let sandbox = with_tools();
    sandbox.write("../env", "DEPLOY_TOKEN='a  b; echo $(hacked)'");
    sandbox.run(&[
        "commands",
        "create",
        "deploy",
        "printf '<%s>' {{secret:DEPLOY_TOKEN}} > got; echo {{secret:DEPLOY_TOKEN}}; exit 3",
    ]);
    let mut client = sandbox.serve_as("backend");
    let ran = client.json("commands_run", json!({"name": "deploy", "wait_seconds": 60}));
    assert_eq!((&ran["exit_code"], &ran["output"]), (&json!(3), &Value::Null));
    assert_eq!(sandbox.read("got"), "<a  b; echo $(hacked)>");
    assert_has(&client.error("commands_output", json!({"name": "deploy"})), &["withheld"]);
    assert_lacks(
        &Sandbox::files(&sandbox.root.join("home")).into_values().collect::<String>(),
        &["hacked"],
    );
    sandbox.run(&["commands", "create", "other", "echo {{secret:UNSET}}"]);
    assert_has(&sandbox.fail(&["commands", "run", "other"]), &["UNSET is not set"]);
    assert_has(
        &sandbox.fail(&["commands", "create", "key", &Sandbox::key("OPENAI_API_KEY")]),
        &["{{secret:NAME}}"],
    );
}

#[test]
fn only_the_exact_text_that_a_person_approved_runs_and_on_a_hub_only_by_a_switch() {
    let mut sandbox = with_tools();
    let mut client = sandbox.serve_as("owner");
    for text in ["echo one", "echo two$OPENAI_API_KEY"] {
        assert_eq!(
            client.json("commands_create", json!({"name": "say", "command": text}))["approved"],
            false
        );
        assert_has(&client.error("commands_run", json!({"name": "say"})), &["roundtable allow"]);
        assert_has(&sandbox.run(&["allow", "--yes"]), &[text]);
        assert_eq!(sandbox.run(&["commands", "run", "say", "--wait"]).trim(), &text[5..8]);
    }
    sandbox.set("ROUNDTABLE_TOOLSETS", "commands");
    for (switch, said) in [("", "ROUNDTABLE_HUB_COMMANDS"), ("1", "\"output\": \"two\"")] {
        sandbox.set("ROUNDTABLE_HUB_COMMANDS", switch);
        let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
        let result = hub
            .admit(&sandbox, "sam/qa", "editor")
            .call("commands_run", json!({"name": "say", "wait_seconds": 60}));
        assert_has(&result.text, &[said]);
    }
}

#[test]
fn a_proposal_waits_for_a_yes_and_then_runs_once() {
    let sandbox = with_tools();
    let mut client = sandbox.serve_as("backend");
    let mut propose = || json!({"name": client.json("commands_propose", json!({"command": "echo ran >> runs", "reason": "No network"}))["name"], "wait_seconds": 60});
    let declined = propose();
    assert_eq!(declined, propose());
    assert_has(&sandbox.run(&["inbox"]), &["waits for your yes"]);
    assert_has(&sandbox.run(&["allow", "--decline"]), &["Declined 1"]);
    let approved = propose();
    assert_has(&client.error("commands_run", declined), &["not found"]);
    assert_has(&client.error("commands_run", approved.clone()), &["roundtable allow"]);
    assert_has(
        &sandbox.run(&["allow", "--yes"]),
        &["backend", "`echo ran >> runs` once", "No network"],
    );
    assert_has(&client.previews().concat(), &["was declined", "is approved"]);
    assert_eq!(client.json("commands_run", approved.clone())["exit_code"], 0);
    assert_has(&client.error("commands_run", approved), &["one run"]);
    assert_eq!(sandbox.read("runs"), "ran\n");
}

#[test]
fn open_proposals_have_a_limit() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("backend");
    (0..50).for_each(|number| {
        _ = client.json("commands_propose", json!({"command": format!("echo {number}")}))
    });
    assert_has(&client.error("commands_propose", json!({"command": "true"})), &["MAX_PROPOSALS"]);
}
