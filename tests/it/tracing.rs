//! `ROUNDTABLE_LOG`: what it shows, and what it never does.

use crate::support::*;

fn traced(filter: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_LOG", filter);
    sandbox
}

fn discuss(sandbox: &Sandbox, seats: &str) -> String {
    let args = ["discuss", "Project Heron?", "--agents", seats, "--rounds", "1", "--json"];
    let mut process = sandbox.spawn(&args);
    serde_json::from_str::<Value>(&process.expect_exit(0).stdout()).unwrap();
    process.stderr()
}

#[test]
fn runs_turns_attempts_and_children_are_shown_with_no_key_and_no_text() {
    let (sandbox, key) = (traced("trace"), Sandbox::key("ANTHROPIC_API_KEY"));
    sandbox.install("claude");
    sandbox.write(".claude/agents/cfo.md", "You count the Heron money.");
    sandbox
        .model
        .script([Act::fail(503, &format!("No Heron for {key}")), Act::say("Heron flies.")]);
    let stderr = discuss(&sandbox, "cfo@anthropic,cfo@claude");
    assert_has(
        &stderr,
        &[
            "run started",
            "run{session=collab-",
            "turn{seat=\"cfo\"",
            "turn started",
            "attempt failed attempt=1 kind=Unavailable status=503",
            "attempt started attempt=2",
            "turn answered",
            "call started",
            "call ended",
            "child started",
            "child ended",
            "run ended",
        ],
    );
    for secret in ["Heron", "Mock answer", &key] {
        assert!(!stderr.contains(secret), "{secret} is in {stderr}");
    }
    for line in stderr.lines().filter(|line| line.contains(" DEBUG ") || line.contains(" TRACE ")) {
        assert!(line.contains(" roundtable::"), "{line}");
    }
}

#[test]
fn a_filter_picks_modules_and_a_bad_one_is_named() {
    let stderr = discuss(&traced("roundtable::provider=debug"), "cfo,skeptic");
    assert!(stderr.contains("attempt started") && !stderr.contains("run started"), "{stderr}");
    assert!(!discuss(&Sandbox::new(), "cfo,skeptic").contains("DEBUG"));
    assert_has(
        &discuss(&traced("verbose"), "cfo,skeptic"),
        &["ROUNDTABLE_LOG is ignored", "`debug`"],
    );
}

#[test]
fn a_wait_for_a_lock_is_shown() {
    let sandbox = traced("debug");
    let id = sandbox.discuss("Raise?", &[]);
    let log = std::fs::File::open(sandbox.log_path(&id)).unwrap();
    log.lock().unwrap();
    let mut nudge = sandbox.spawn(&["nudge", &id, "Be brief."]);
    eventually("it waits", || nudge.stderr().contains("waiting for a lock"));
    log.unlock().unwrap();
    assert_has(&nudge.expect_exit(0).stderr(), &["took a lock", &id]);
}

#[test]
fn a_background_run_that_cannot_store_a_reply_keeps_it_and_leaves_a_trace() {
    let sandbox = traced("warn");
    // The reply fits in a file of its own, but not in the log after the context.
    let (context, reply) = ("Facts. ".repeat(3000), "Paid for. ".repeat(2000).trim().to_owned());
    sandbox.model.script([Act::say(&reply)]);
    let capped = sandbox.server_after(&["/bin/sh"], "trap '' XFSZ; ulimit -f 64");
    let mut client = Client::connect(capped, Era::Initialize);
    let id = client.collaborate(json!({"context": context, "background": true}));
    eventually("the reply is kept", || client.process.stderr().contains("its reply was kept"));
    let stderr = client.process.stderr();
    assert_has(&stderr, &["WARN", "a background run failed", &id, "Cannot write"]);
    assert!(!stderr.contains("Paid for"), "{stderr}");
    assert_has(&sandbox.read(sandbox.store().join(format!("salvage/{id}.1.md"))), &[&reply]);
}
