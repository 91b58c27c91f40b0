//! What the command line does only on a terminal.

use crate::support::*;

const ERASE_LINE: &str = "\x1b[2K";

fn on_terminal(sandbox: &Sandbox, args: &[&str]) -> Process {
    Process::on_terminal(sandbox.command(args))
}

#[track_caller]
fn await_shown(process: &Process, text: &str) {
    eventually(&format!("`{text}` shows"), || words(&process.stdout()).contains(text));
}

/// Without styles or padding.
fn words(output: &str) -> String {
    console::strip_ansi_codes(output).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What was printed after the last bar or spinner was erased.
fn left_on_screen(process: &Process) -> String {
    words(process.stdout().rsplit(ERASE_LINE).next().unwrap())
}

#[test]
fn with_no_arguments_it_prints_help_and_does_not_serve() {
    let sandbox = Sandbox::new();
    assert_has(&words(&on_terminal(&sandbox, &[]).expect_exit(0).stdout()), &["Usage:", "discuss"]);
}

#[test]
fn each_panelist_has_a_spinner_until_the_answers_replace_them() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|request| (request.model() == "slow").then_some(Act::Hold));
    let mut ask = on_terminal(
        &sandbox,
        &["ask", "Safe?", "--agents", "cfo@ollama:quick,skeptic@ollama:slow"],
    );
    await_shown(&ask, "cfo ok");
    await_shown(&ask, "skeptic thinking");
    sandbox.model.release();
    let screen = left_on_screen(ask.expect_exit(0));
    assert_has(&screen, &["cfo (quick-served,", "skeptic (slow-served,", "reply 1", "reply 2"]);
    assert!(!screen.contains("thinking"), "{screen}");
}

#[test]
fn a_long_job_draws_a_bar_and_erases_it_but_never_in_a_pipe() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    let log = sandbox.read(sandbox.log_path(&id));
    for copy in 1..200 {
        let other = format!("collab-{copy:026}");
        sandbox.write(sandbox.log_path(&other), log.replace(&id, &other));
    }
    let mut piped = sandbox.spawn(&["rebuild"]);
    piped.expect_exit(0);
    let mut shown = on_terminal(&sandbox, &["rebuild"]);
    assert_has(&shown.expect_exit(0).stdout(), &["Writing transcripts", "0/200"]);
    assert_eq!(left_on_screen(&shown), words(&(piped.stdout() + &piped.stderr())));
}

#[test]
fn a_replay_steps_on_a_key_with_no_enter() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    for (key, goes_on) in [(" ", true), ("q", false)] {
        let mut replay = on_terminal(&sandbox, &["replay", &id, "--step"]);
        await_shown(&replay, "reply 1");
        assert_eq!(replay.send(key).expect_exit(0).stdout().contains("reply 2"), goes_on);
    }
}

#[test]
fn a_chat_outlives_a_failed_message() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::say("Hello."), Act::fail(400, "Not now"), Act::say("Wait.")]);
    let mut chat = on_terminal(&sandbox, &["chat", "cfo", "Runway"]);
    await_shown(&chat, "Type a message.");
    chat.send("Raise?\nRaise?\n/quit\n").expect_exit(0);
    assert_has(&words(&chat.stdout()), &["error:", "Not now", "Wait."]);
    assert_eq!(sandbox.model.latest().last(), "Raise?");
}

#[test]
fn a_person_moderates_a_meeting_at_the_prompt() {
    let sandbox = Sandbox::new();
    let mut meet = on_terminal(&sandbox, &["meet", "Raise?", "--participants", "cfo,skeptic"]);
    await_shown(&meet, "You have the floor.");
    meet.send("What is our runway? NEXT: cfo\n");
    await_shown(&meet, "reply 1");
    meet.send("We wait. NEXT: end\n").expect_exit(0);
    assert_has(&sandbox.model.received()[0].last(), &["What is our runway?"]);
    assert_eq!(column(&sandbox.run_json(&["list", "--all"]), "status"), ["ended"]);
}

#[test]
fn speakers_are_coloured_unless_no_color_is_set() {
    let mut sandbox = Sandbox::new();
    let discuss = |sandbox: &Sandbox| {
        let args = ["discuss", "Raise?", "--agents", "cfo,skeptic", "--rounds", "1"];
        on_terminal(sandbox, &args).expect_exit(0).stdout()
    };
    assert_has(&discuss(&sandbox), &["\x1b[36m", "\x1b[35m"]);
    sandbox.set("NO_COLOR", 1);
    let plain = discuss(&sandbox);
    assert!(plain.contains("reply 4") && !plain.contains('\x1b'), "{plain:?}");
}
