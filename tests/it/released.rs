//! The released build and this one, in turns on one store. `tests/live/released` builds it.

use std::collections::BTreeSet;

use crate::review::{AFTER, BEFORE, all_find, finding};
use crate::support::*;

/// A repository, and the same seen by the released build.
struct Both {
    new: Sandbox,
    released: String,
}

impl Both {
    fn new() -> Self {
        let released = std::env::var("ROUNDTABLE_LIVE_RELEASED")
            .expect("run this through tests/live/released");
        let mut new = Sandbox::new();
        new.set("ROUNDTABLE_PROVIDER", "together");
        new.git(&["init"]);
        new.write("stats.py", BEFORE);
        new.commit_all();
        Self { new, released }
    }

    fn spawn_old(&self, args: &[&str]) -> Process {
        let mut command = std::process::Command::new(&self.released);
        command.args(args).env_clear().envs(&self.new.env).current_dir(&self.new.project);
        Process::spawn(command)
    }

    #[track_caller]
    fn old(&self, args: &[&str]) -> Value {
        let shown = self.spawn_old(&[args, &["--json"]].concat()).expect_exit(0).stdout();
        serde_json::from_str(&shown).unwrap()
    }

    #[track_caller]
    fn this(&self, args: &[&str]) -> Value {
        self.new.run_json(args)
    }

    fn last(&self) -> String {
        string(&self.new.run_json(&["list"])[0]["id"])
    }
}

#[test]
#[ignore = "needs the released build"]
fn each_build_goes_on_with_what_the_other_began() {
    let both = Both::new();
    let builds: [fn(&Both, &[&str]) -> Value; 2] = [Both::old, Both::this];
    for [first, second] in [builds, [builds[1], builds[0]]] {
        let (start, go_on) =
            (|args: &[&str]| first(&both, args), |args: &[&str]| second(&both, args));
        for format in ["rotation", "debate"] {
            start(&[
                "discuss",
                "Raise?",
                "--agents",
                "cfo,skeptic",
                "--rounds",
                "1",
                "--max-rounds",
                "5",
                "--format",
                format,
            ]);
            let id = both.last();
            go_on(&["nudge", &id, "Be brief."]);
            go_on(&["continue", &id]);
            start(&["continue", &id]);
            assert_eq!(both.new.replies(&id).len(), 6);
            go_on(&["fork", &id]);
            start(&["end", &id, "--summary"]);
        }
        start(&[
            "meet",
            "Raise?",
            "--agents",
            "cfo,skeptic",
            "--moderator",
            "moderator",
            "--max-turns",
            "3",
        ]);
        assert_eq!(go_on(&["show", "last"])["messages"], start(&["show", "last"])["messages"]);
        start(&["ask", "Raise?", "--agents", "together:a,together:b"]);
        let id = both.last();
        go_on(&["ask", "And now?", "--panel-id", &id, "--synthesize"]);
        assert_eq!(both.new.replies(&id).len(), 5);

        let signal = string(&start(&["signal", "send", "qa", "Ready."])["signal_id"]);
        assert_eq!(column(&go_on(&["inbox", "--agent", "qa"])["signals"], "signal_id"), [&*signal]);
        go_on(&["signal", "ack", &signal, "--agent", "qa"]);
        assert_eq!(start(&["inbox", "--agent", "qa"])["signals"], json!([]));
        let ticket = string(&start(&["backlog", "create", "Add a retry"])["ticket_id"]);
        assert_eq!(go_on(&["backlog", "get", &ticket])["title"], "Add a retry");
    }
    assert_eq!(both.old(&["usage"])["total"]["calls"], both.new.model.count());
    both.spawn_old(&["verify"]).expect_exit(0);
    both.new.run(&["verify"]);
}

#[test]
#[ignore = "needs the released build"]
fn the_released_build_refuses_by_name_only_the_sessions_that_use_something_new() {
    let (both, mut newer) = (Both::new(), BTreeSet::new());
    let new = &both.new;
    new.configure("[endpoints.lab]\nbase_url = \"URL/v1\"");
    let titled =
        new.discuss("Raise?", &["--title", "raise", "--effort", "high", "--files", "stats.py"]);
    new.write(
        ".claude/roundtable/tables/pair.yaml",
        "agents: [cfo, skeptic]\nrounds: 1\ntopic: Well?",
    );
    new.run(&["trigger", "save", "job", "--table", "pair", "--every", "1h"]);
    new.run(&["trigger", "run", "job"]);
    let fired = both.last();
    new.write("cases.jsonl", "{\"input\": \"One?\", \"target\": \"1\"}");
    new.run(&["eval", "cases.jsonl", "--agents", "together:a,together:b", "--formats", "single"]);
    new.run(&["ideas", "add", "A retry"]);
    new.run(&["settings", "set", "effort", "low"]);
    new.write(
        ".claude/roundtable/tables/crew.yaml",
        "format: team\nnodes: [{id: plan, seat: engineer}]\nedges: [{from: plan, to: end}]",
    );
    new.run(&["backlog", "create", "Add a retry", "--team", "crew"]);

    new.model.script([Act::call("read_file", json!({"path": "stats.py"}))]);
    new.write("shot.png", PNG);
    let pair =
        ["discuss", "Raise?", "--agents", "cfo,skeptic", "--rounds", "1", "--max-rounds", "9"];
    for args in [
        &[&pair[..], &["--tools", "read"]].concat(),
        &[&pair[..], &["--provider", "lab", "--model", "small"]].concat(),
        &[&pair[..], &["--provider", "anthropic", "--files", "shot.png"]].concat(),
        &["ask", "Raise?", "--agents", "together:a,together:b", "--critique"][..],
        &["run", "crew", "Add a retry"],
    ] {
        new.run(args);
        newer.insert(both.last());
    }
    new.write("stats.py", AFTER);
    all_find(new, [finding("high", "Off by one", "xs[1]")]);
    let review = new.run_json(&["review", "--agents", "together:a,together:b"]);
    new.run(&["review", "dismiss", &string(&review["findings"][0]["id"]), "--reason", "Meant."]);
    newer.insert(both.last());
    new.run(&["chat", "cfo@lab:small", "Runway?"]);
    new.run(&["rm", "last", "--yes"]);
    new.model.rule(|_| None);

    let before = (Sandbox::files(&new.store().join("sessions")), new.model.count());
    for id in &newer {
        let refusal = both.spawn_old(&["continue", id]).expect_exit(1).stderr();
        assert_has(&refusal, &[id]);
        // It has no such kinds, so it takes their logs for none of its own.
        if !id.starts_with("review-") && !id.starts_with("team-") {
            assert_has(&refusal, &["Upgrade roundtable"]);
        }
    }
    both.spawn_old(&["repair"]).wait();
    both.spawn_old(&["rebuild"]).wait();
    assert_eq!((Sandbox::files(&new.store().join("sessions")), new.model.count()), before);

    both.old(&["continue", &titled]);
    both.old(&["continue", &fired, "--rounds", "1", "--max-rounds", "2"]);
    assert_eq!([&titled, &fired].map(|id| new.replies(id).len()), [4, 4]);
    both.old(&pair);
    both.old(&["signal", "send", "qa", "Ready."]);
    both.old(&["backlog", "create", "Test the retry"]);
    both.old(&["rm", "last", "--yes"]);
    assert_eq!(column(&both.old(&["backlog", "list"]), "title").len(), 2);
    assert_eq!(column(&new.run_json(&["inbox", "--agent", "qa"])["signals"], "sender"), ["owner"]);
    new.run(&["verify"]);
}
