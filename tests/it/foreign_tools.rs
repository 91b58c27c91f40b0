//! Other MCP servers, lent to seats by name.

use crate::support::*;

const TOKEN: &str = "desk-token-0123456789";

pub fn desk(extra: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("DESK_TOKEN", TOKEN);
    let (command, notes) = (Sandbox::fixture("bin/mcp-server"), sandbox.root.clone());
    sandbox.configure(&format!(
        "[mcp.desk]\ncommand = {command:?}\nargs = [{notes:?}]\nenv = ['DESK_TOKEN']\ntools = ['book', 'hang', 'photo', 'crash', 'meet']\n{extra}"
    ));
    sandbox
}

fn noted(sandbox: &Sandbox, what: &str) -> Vec<String> {
    std::fs::read_to_string(sandbox.root.join(what))
        .unwrap_or_default()
        .lines()
        .map(Into::into)
        .collect()
}

fn await_no_server(sandbox: &Sandbox) {
    for start in noted(sandbox, "starts") {
        let pid = rustix::process::Pid::from_raw(start.split(' ').next().unwrap().parse().unwrap())
            .unwrap();
        let is_zombie = || {
            std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()))
                .is_ok_and(|it| it.contains(") Z"))
        };
        eventually("the server is gone", || {
            rustix::process::test_kill_process(pid).is_err() || is_zombie()
        });
    }
}

#[test]
fn a_server_starts_when_it_is_lent_gets_only_its_own_variables_and_ends_with_the_run() {
    let sandbox = desk("");
    sandbox.ask_with("openai", "read");
    assert_eq!(noted(&sandbox, "starts"), [""; 0]);
    let calls = vec![
        ("desk__book", json!({"room": 1})),
        ("desk__destroy", json!({})),
        ("desk__meet", json!({"as": 1})),
        ("desk__meet", json!({"as": 2})),
    ];
    let results = sandbox.results_of("read,desk", calls);
    assert_eq!(
        [&results[0], &results[2], &results[3]],
        ["Booked with [redacted].", "Met.", "Met."]
    );
    assert_has(&results[1], &["no tool `desk__destroy`"]);
    let starts = noted(&sandbox, "starts");
    assert_eq!((starts.len(), noted(&sandbox, "calls").len()), (1, 3));
    assert_has(&starts[0], &[TOKEN]);
    assert_lacks(&starts[0], &["sk-test", "/project"]);
    assert_lacks(
        &Sandbox::files(&sandbox.store()).into_values().collect::<String>(),
        &[TOKEN, "mcp-server"],
    );
    assert_has(&sandbox.run(&["show", "last"]), &["desk__book 1"]);
    await_no_server(&sandbox);
}

#[test]
fn a_call_that_was_in_flight_at_a_kill_or_a_stop_is_unknown_and_not_made_again() {
    for is_killed in [true, false] {
        let sandbox = desk("");
        sandbox
            .model
            .script([Act::Call(vec![("desk__book", json!({})), ("desk__hang", json!({}))])]);
        let mut run = sandbox.spawn(&["chat", "cfo@openai", "Book it.", "--tools", "desk"]);
        let logs =
            || Sandbox::files(&sandbox.store().join("sessions")).into_values().collect::<String>();
        eventually("one call is done", || {
            noted(&sandbox, "calls").len() == 2 && logs().contains("Booked")
        });
        if is_killed {
            run.kill();
        } else {
            sandbox.run(&["stop", "last"]);
        }
        await_no_server(&sandbox);
        sandbox.run(&["continue", "last"]);
        let results = sandbox.model.latest().results();
        assert!(
            results[0].starts_with("Booked") && results[1].contains("is unknown"),
            "{results:?}"
        );
        assert_eq!(
            (
                sandbox.model.count(),
                noted(&sandbox, "calls").len(),
                noted(&sandbox, "starts").len()
            ),
            (2, 2, 1)
        );
    }
}

#[test]
fn a_server_that_dies_or_stays_silent_costs_only_that_call() {
    let sandbox = desk("timeout_seconds = 2");
    sandbox.model.script(
        ["desk__crash", "desk__hang", "desk__book", "desk__book", "desk__photo", "desk__book"]
            .map(|tool| Act::call(tool, json!({}))),
    );
    sandbox.ask_with("openai", "desk");
    let expected =
        ["broke off", "no answer within 2 s", "Booked", "this very call", "an image", "Booked"];
    let results = sandbox.model.latest().results();
    assert_eq!(results.len(), expected.len());
    results.iter().zip(expected).for_each(|(result, part)| assert_has(result, &[part]));
}

#[test]
fn each_seat_has_a_server_of_its_own() {
    let sandbox = desk("");
    sandbox
        .model
        .rule(|request| request.results().is_empty().then(|| Act::call("desk__book", json!({}))));
    sandbox.ask_with("openai:a,openai:b", "desk");
    assert_eq!(noted(&sandbox, "starts").len(), 2);
}

#[test]
fn a_mistake_in_a_servers_table_is_named_before_anything_is_paid_for() {
    let sandbox = Sandbox::new();
    let working =
        format!("command = {:?}\nargs = [{:?}]", Sandbox::fixture("bin/mcp-server"), sandbox.root);
    for (table, said) in [
        (
            &*format!("{working}\ntools = ['bok']"),
            "has no tool `bok`. In its `tools`, list only these: book,",
        ),
        (&working, "it needs `tools`"),
        (&format!("{working}\ntools = ['book']\nenv = ['UNSET_TOKEN']"), "UNSET_TOKEN is not set"),
        (
            &format!("{working}\ntools = ['book']\nenv = {{ TOKEN = 'hunter2' }}"),
            "names of variables",
        ),
        ("command = 'absent'\ntools = ['a']", "`absent` is not found"),
        ("command = './server'\ntools = ['a']", "is not found"),
        ("command = '/bin/sh'\nargs = ['-c', 'echo No licence >&2']\ntools = ['a']", "No licence"),
        ("url = 'URL/absent'\ntools = ['a']", "Check its `url`"),
    ] {
        sandbox.write("server", "#!/bin/sh\n");
        sandbox.model.rule(|_| Some(Act::json(404, json!({}))));
        sandbox.configure(&format!("[mcp.desk]\n{table}"));
        let error = sandbox.fail(&["ask", "Go?", "--agents", "openai", "--tools", "desk"]);
        assert_has(&error, &[said]);
        assert_lacks(&error, &["hunter2"]);
    }
    assert!(sandbox.model.received().iter().all(|it| it.line == "POST /absent"));
}

#[test]
fn a_hub_lends_only_the_servers_that_its_operator_allows() {
    for (extra, is_allowed) in [("", false), ("hub = true", true)] {
        let sandbox = desk(extra);
        let local = sandbox.discuss("Go?", &["--tools", "desk"]);
        let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
        let remote = hub.admit(&sandbox, "sam/dev", "editor");
        for (tool, arguments) in [
            ("start_collaboration", pair(json!({"tools": "desk"}))),
            ("session_continue", json!({"session_id": local})),
        ] {
            let result = remote.call(tool, arguments);
            assert_eq!(
                (result.is_error, result.text.contains("hub = true")),
                (!is_allowed, !is_allowed),
                "{}",
                result.text
            );
        }
    }
}

#[test]
fn a_server_is_reached_by_its_url_with_its_token() {
    let theirs = Sandbox::new();
    theirs.discuss("Their topic", &[]);
    let hub = Hub::start(&theirs, &["serve", "--http", "0"]);
    let mut sandbox = Sandbox::new();
    sandbox.set(
        "THEIR_TOKEN",
        theirs
            .run(&["token", "create", "--user", "sam", "--agent", "dev", "--role", "viewer"])
            .trim(),
    );
    sandbox.configure(&format!(
        "[mcp.team]\nurl = 'http://{}/mcp'\nkey_env = 'THEIR_TOKEN'\ntools = ['session_search']",
        hub.host
    ));
    assert_has(
        &sandbox.results_of("team", vec![("team__session_search", json!({"query": "topic"}))])[0],
        &["Their topic"],
    );
}
