use std::process::Stdio;

use rustix::process::Signal;

use crate::support::*;

const DISCUSS: [&str; 4] = ["discuss", "Should we raise now?", "--agents", "cfo,skeptic"];

fn discuss<'a>(extra: &[&'a str]) -> Vec<&'a str> {
    [&DISCUSS, extra].concat()
}

#[test]
fn discuss_streams_each_speaker_as_it_writes() {
    let sandbox = Sandbox::new();
    sandbox.write("brief.txt", "Nine months.");
    sandbox.model.script([Act::say("Raise \x1b[2Jnow.\nskeptic (forged)"), Act::Stall]);
    let mut process = sandbox.spawn(&discuss(&[
        "--rounds",
        "1",
        "--provider",
        "ollama",
        "--model",
        "m",
        "--context-file",
        "brief.txt",
    ]));
    eventually("half a reply shows", || process.stdout().ends_with("  reply"));
    sandbox.model.release();
    assert_eq!(
        process.expect_exit(0).stdout(),
        "\n── Round 1 ──\n\ncfo (ollama:m)\n  Raise \u{fffd}[2Jnow.\n  skeptic (forged)\n\nskeptic (ollama:m)\n  reply 2\n"
    );
    assert_has(&process.stderr(), &["Transcript: .roundtable/transcripts/collab-"]);
    assert_has(&sandbox.model.latest().last(), &["Nine months."]);
    assert!(sandbox.run(&["show", "last"]).ends_with(&process.stdout()));
}

#[test]
fn colour_follows_the_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.set("CLICOLOR_FORCE", 1);
    assert_has(&sandbox.run(&discuss(&[])), &["\x1b[36m\ncfo", "\x1b[35m\nskeptic"]);
    sandbox.set("NO_COLOR", 1);
    assert!(!sandbox.run(&["show", "last"]).contains('\x1b'));
}

#[test]
fn the_first_usable_provider_is_taken_and_named() {
    let mut sandbox = Sandbox::without_keys();
    assert_has(
        &sandbox.fail(&discuss(&[])),
        &["No provider is usable", "ANTHROPIC_API_KEY", "ollama pull"],
    );
    let said =
        |sandbox: &Sandbox| sandbox.spawn(&discuss(&["--rounds", "1"])).expect_exit(0).stderr();
    sandbox.model.install(&["nomic-embed-text", "tiny:latest"]);
    assert_has(&said(&sandbox), &["Using ollama:tiny:latest"]);
    sandbox.set("ROUNDTABLE_OLLAMA_MODEL", "tyni");
    assert_has(&said(&sandbox), &["Using ollama:tiny:latest", "lacks tyni"]);
    sandbox.install("claude");
    assert_has(&said(&sandbox), &["Using claude"]);
    sandbox.write("../home/claude.sh", "echo '{\"loggedIn\": false}'; exit 1");
    assert_has(&said(&sandbox), &["Using ollama"]);
    sandbox.set("OPENAI_API_KEY", "k");
    assert_has(&said(&sandbox), &["Using openai:gpt-6-luna", "OPENAI_API_KEY"]);

    sandbox.run(&discuss(&["--base-url", &format!("{}/mine/v1", sandbox.model.url)]));
    assert_eq!(sandbox.model.latest().line, "POST /mine/v1/chat/completions");
}

#[test]
fn an_interrupted_discussion_is_steered_and_finished() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::say("Kept."), Act::Stall]);
    let mut process = sandbox.spawn(&discuss(&[]));
    sandbox.model.await_holds(1);
    process.signal(Signal::INT);
    assert_eq!(process.wait().code(), Some(1));
    assert_has(&process.stderr(), &["roundtable continue collab-"]);
    assert_has(
        &sandbox.run(&["list"]),
        &["interrupted, owes 3 turns (0/2)", "cfo, skeptic", "Should we raise now?"],
    );

    sandbox.run(&["nudge", "last", "Be brief."]);
    sandbox.run(&["pause", "last"]);
    let finished = sandbox.run_json(&["continue", "last", "--seat", "skeptic=ollama:m"]);
    assert_eq!(
        column(&finished["messages"], "agent"),
        ["cfo", "ORCHESTRATOR", "skeptic", "cfo", "skeptic"]
    );
    assert_eq!(
        (&finished["status"], &finished["seats"][1]["model"]),
        (&json!("completed"), &json!("m"))
    );
    assert_eq!(sandbox.run_json(&["continue", "last", "--rounds", "1"])["currentRound"], 3);

    assert_has(&sandbox.run(&["end", "last", "--summary"]), &["Summary", "reply 8"]);
    assert_eq!(sandbox.run_json(&["list"]), json!([]));
    assert_eq!(column(&sandbox.run_json(&["list", "--all"]), "status"), ["ended"]);
    assert_eq!(sandbox.events(&string(&finished["sessionId"]))[0]["by"]["agent"], "owner");
}

#[test]
fn a_detached_run_outlives_its_command_and_can_be_watched() {
    let sandbox = Sandbox::new();
    let id = sandbox.serve().collaborate(json!({}));
    sandbox.model.script([Act::Hold]);
    assert_eq!(sandbox.run(&["continue", "last", "--rounds", "2", "--detach"]), format!("{id}\n"));
    sandbox.model.await_holds(1);
    assert_has(
        &sandbox.fail(&["continue", "last", "--detach"]),
        &[&format!("error: {id} is busy")],
    );

    let mut watcher = sandbox.spawn(&["watch", &id]);
    eventually("the past shows", || watcher.stdout().contains("reply 1"));
    sandbox.model.release();
    assert_has(&watcher.expect_exit(0).stdout(), &["reply 2", "Round 2", "reply 3", "reply 4"]);
}

#[test]
fn detaching_with_nothing_to_run_says_so() {
    let sandbox = Sandbox::new();
    sandbox.run(&["discuss", "Raise?", "--agents", "cfo,skeptic", "--rounds", "1"]);
    let said = sandbox.spawn(&["continue", "last", "--detach"]).expect_exit(0).stderr();
    assert_has(&said, &["All its rounds are done"]);
}

#[test]
fn chat_reads_messages_until_its_input_ends() {
    let sandbox = Sandbox::new();
    let mut chat = sandbox.spawn(&["chat", "cfo", "Runway?"]);
    assert_has(
        &chat.send("And then?\r\n\nLast one").expect_exit(0).stdout(),
        &["reply 1", "reply 2", "reply 3"],
    );
    sandbox.spawn(&["chat", "--resume", "last"]).send("/end\n").expect_exit(0);
    let session = sandbox.run_json(&["show", "last"]);
    assert_eq!(
        column(&session["messages"], "content"),
        ["Runway?", "reply 1", "And then?", "reply 2", "Last one", "reply 3", "reply 4"]
    );
    assert_eq!(session["status"], "ended");
}

#[test]
fn exit_codes_tell_failure_from_wrong_usage() {
    let sandbox = Sandbox::new();
    for args in [
        &["discuss", "Topic"][..],
        &["nonsense"],
        &discuss(&["--rounds", "0"]),
        &discuss(&["--provider", "gpt"]),
    ] {
        assert_eq!(sandbox.spawn(args).expect_exit(2).stdout(), "");
    }
    assert_has(&sandbox.fail(&["show", "last"]), &["error: Session not found"]);
    assert_has(&sandbox.fail(&discuss(&["--context-file", "missing.txt"])), &["missing.txt"]);
    assert_has(&sandbox.run(&["personas"]), &["skeptic", "builtin:skeptic"]);
}

#[test]
fn a_closed_pipe_is_no_error_and_buys_no_more_turns() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::Hold]);
    let mut child = sandbox
        .command(&discuss(&[]))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    sandbox.model.await_holds(1);
    drop(child.stdout.take());
    sandbox.model.release();
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert_eq!(sandbox.run_json(&["show", "last"])["messageCount"], 1);
}
