//! Files, as shells, editors and hosts name them.

use crate::support::*;

const TOKEN: &str = concat!("ghp", "_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "ignored.rs\n");
    for name in ["a.rs", "b.rs", "deep/c.rs", "ignored.rs", "notes.md", "server.key"] {
        sandbox.write(format!("src/{name}"), format!("in {name}\n"));
    }
    sandbox.write("long.txt", String::from_iter((1..=200).map(|line| format!("line {line}.\n"))));
    sandbox
}

fn sent(sandbox: &Sandbox) -> String {
    sandbox.model.latest().body.to_string()
}

#[test]
fn folders_globs_and_ranges_reach_every_kind_of_session_with_line_numbers() {
    let sandbox = project();
    let mut client = sandbox.serve();
    for (files, has, lacks) in [
        (
            "src",
            &["1| in a.rs", "in deep/c.rs", "in notes.md"][..],
            &["in ignored", "in server"][..],
        ),
        ("src/*.rs", &["in a.rs", "in b.rs"], &["in deep", "in ignored", "in notes"]),
        ("**/{a,c}.rs", &["in a.rs", "in deep/c.rs"], &["in b.rs"]),
        ("src/ignored.rs", &["in ignored.rs"], &["in a.rs"]),
        ("long.txt:10-12", &["10| line 10.", "12| line 12."], &["line 9.", "line 13."]),
        ("long.txt:100", &["100| line 100."], &["line 1.", "line 200."]),
    ] {
        for (tool, arguments) in [
            ("start_meeting", json!({"agent": "cfo", "agenda": "Go?"})),
            ("start_collaboration", pair(json!({"rounds": 1}))),
            ("roundtable_xray", json!({"prompt": "Go?", "agents": "openai"})),
        ] {
            client.text(tool, merged(arguments, json!({"files": [files]})));
            assert_has(&sent(&sandbox), has);
            assert_lacks(&sent(&sandbox), lacks);
        }
    }
    let folder =
        client.call("start_meeting", json!({"agent": "cfo", "agenda": "?", "files": "src"}));
    assert_has(&folder.notices, &["src/server.key"]);
    let past = json!({"agent": "cfo", "agenda": "?", "files": "long.txt:300-310"});
    assert_has(&client.error("start_meeting", past), &["only 200 lines"]);
}

#[test]
fn a_glob_that_the_shell_has_expanded_is_never_the_question() {
    let sandbox = project();
    sandbox.write("Plan, final.md", "in the plan");
    let (a, b, question) = ("src/a.rs", "src/b.rs", "Review it");
    for args in [
        &["discuss", question, "--agents", "cfo,skeptic", "--files", a, b][..],
        &["discuss", "--agents", "cfo,skeptic", "--files", a, b, question],
        &["ask", "--agents", "openai", "--files", a, b, question],
        &["chat", "cfo", question, "--files", a, b, "Plan, final.md"],
    ] {
        sandbox.run(args);
        assert_has(&sent(&sandbox), &[question, "in a.rs", "in b.rs"]);
    }
    assert_has(&sent(&sandbox), &["in the plan"]);
    let paid = sandbox.model.count();
    for command in ["ask", "discuss"] {
        let status = sandbox.spawn(&[command, "--agents", "openai,cfo", "--files", a, b]).wait();
        assert!(!status.success());
    }
    assert_eq!(sandbox.model.count(), paid);
}

#[test]
fn a_question_to_api_seats_fails_before_any_call_if_no_file_can_be_attached() {
    let sandbox = project();
    let ask = ["ask", "Safe?", "--agents", "openai,anthropic", "--files"];
    assert_has(&sandbox.fail(&[&ask[..], &["src/typo.rs"]].concat()), &["src/typo.rs"]);
    assert_eq!(sandbox.model.count(), 0);
    let partly =
        sandbox.spawn(&[&ask[..], &["src/typo.rs,src/a.rs"]].concat()).expect_exit(0).stderr();
    assert_has(&partly, &["src/typo.rs"]);
}

#[test]
fn a_file_in_another_encoding_is_decoded() {
    let sandbox = Sandbox::new();
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let mut client = sandbox.serve();
    for (bytes, notice) in [
        (b"/* un caf\xe9 au lait */\n".to_vec(), "windows-1252"),
        (utf16("\u{feff}/* un café au lait */\r\n"), ""),
        (utf16("/* un café au lait */\n"), ""),
    ] {
        sandbox.write("old.c", bytes);
        let result =
            client.call("start_meeting", json!({"agent": "cfo", "agenda": "?", "files": "old.c"}));
        assert_has(&result.notices, &[notice]);
        assert_has(&sent(&sandbox), &["1| /* un café au lait */"]);
    }
}

#[test]
fn files_can_be_added_later_and_are_not_paid_for_twice() {
    let sandbox = project();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"max_rounds": 9}));
    client.text(
        "nudge_collaboration",
        json!({"collaboration_id": id, "message": "See", "files": "src/a.rs"}),
    );
    client.go_on(json!({"files": "src/a.rs,src/b.rs"}));
    sandbox.run(&["nudge", &id, "And", "--files", "src/notes.md"]);
    sandbox.run(&["continue", &id, "--files", "src/deep"]);
    assert_has(&sent(&sandbox), &["in b.rs", "in notes.md", "in deep/c.rs"]);
    assert_eq!(sent(&sandbox).matches("in a.rs").count(), 1);
    assert_has(&sandbox.transcript(&id), &["src/notes.md"]);
    assert_has(&sandbox.run(&["replay", &id, "--prompts"]), &["in deep/c.rs"]);

    let id = client.meet(json!({}));
    client.text("say", json!({"meeting_id": id, "message": "See", "files": "src/a.rs"}));
    assert_has(&sent(&sandbox), &["in a.rs"]);
    sandbox.run(&["verify"]);
}

#[test]
fn piped_input_becomes_context() {
    let sandbox = Sandbox::new();
    for args in [
        &["ask", "Is this safe?", "--agents", "openai"][..],
        &["discuss", "Is this safe?", "--agents", "cfo,skeptic"],
        &["meet", "Is this safe?", "--agents", "cfo,skeptic", "--max-turns", "2"],
    ] {
        sandbox.spawn(args).send("+unsafe { diff }\n").expect_exit(0);
        assert_has(&sent(&sandbox), &["Is this safe?", "+unsafe { diff }"]);
    }
}

#[test]
fn a_command_that_leaves_its_input_unread_says_so() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    let after_a_pipe = |args: &[&str]| sandbox.spawn(args).send("+diff\n").expect_exit(0).stderr();
    assert_has(&after_a_pipe(&["continue", &id]), &["not read", "--files -"]);
    assert_has(&after_a_pipe(&["fork", &id]), &["not read", "--nudge -"]);
    assert_lacks(&sent(&sandbox), &["+diff"]);
    assert_lacks(&after_a_pipe(&["continue", &id, "--files", "-"]), &["not read"]);
    assert_has(&sent(&sandbox), &["+diff"]);
    assert_has(&sandbox.fail(&["chat", "cfo", "Go?", "--files", "-"]), &["your messages"]);
    let mut alone = sandbox.spawn(&["ask", "Safe?", "--agents", "openai", "--critique"]);
    assert_has(&alone.send("").expect_exit(0).stderr(), &["is empty", "needs another seat"]);
}

#[test]
fn a_range_of_a_large_file_and_a_glob_below_brackets_are_attached() {
    let sandbox = Sandbox::new();
    sandbox.write("big.log", "A line of a long log.\n".repeat(100_000));
    sandbox.write("app/[id]/page.tsx", "export default Page");
    sandbox.run(&[
        "ask",
        "Why?",
        "--agents",
        "openai",
        "--files",
        "big.log:99999-",
        "app/[id]/*.tsx",
    ]);
    assert_has(&sent(&sandbox), &["100000| A line", "export default Page"]);
}

#[test]
fn a_pipe_that_stays_open_and_silent_hangs_nothing() {
    let sandbox = Sandbox::new();
    let ask = sandbox.spawn(&["ask", "Go?", "--agents", "openai"]);
    eventually("it has answered", || ask.stdout().contains("reply 1"));
    assert_has(&ask.stderr(), &["Standard input was silent"]);
}

#[test]
fn a_dash_is_standard_input_wherever_a_text_is_taken() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    let cases: [(&[&str], &[&str]); 7] = [
        (&["nudge", &id, "-"], &["show", &id]),
        (&["title", &id, "-"], &["list"]),
        (&["discuss", "-", "--agents", "cfo,skeptic"], &["show", "last"]),
        (&["ask", "-", "--agents", "openai"], &["show", "last"]),
        (&["prompts", "save", "mine", "-"], &["prompts", "get", "mine"]),
        (&["signal", "send", "qa", "-"], &["inbox", "--agent", "qa"]),
        (&["backlog", "create", "-"], &["backlog", "list"]),
    ];
    for (number, (write, read)) in cases.into_iter().enumerate() {
        let text = format!("piped {number}");
        sandbox.spawn(write).send(format!("{text}\n")).expect_exit(0);
        assert_has(&sandbox.run(read), &[&text]);
    }
}

#[test]
fn a_credential_is_masked_before_it_is_sent_or_logged() {
    let sandbox = Sandbox::new();
    sandbox.write("deploy.sh", format!("set -e\npush {TOKEN}\n"));
    for command in
        [&["ask", "Safe?", "--agents", "openai"], &["discuss", "Safe?", "--agents", "cfo,skeptic"]]
    {
        let mut process = sandbox.spawn(&[command, &["--files", "deploy.sh"][..]].concat());
        let told = process.send(format!("+key = {TOKEN}\n")).expect_exit(0).stderr();
        assert_has(&told, &["deploy.sh", "line 2", "standard input", "credential"]);
        assert_has(&sent(&sandbox), &["push [redacted]", "+key = [redacted]"]);
    }
    assert_lacks(&String::from_iter(Sandbox::files(&sandbox.store()).into_values()), &[TOKEN]);
}
