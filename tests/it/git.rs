//! A store in a real git repository.

use crate::support::*;

fn repository() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.commit_all();
    sandbox.git(&["branch", "empty"]);
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.commit_all();
    (sandbox, id)
}

#[test]
fn a_further_round_only_adds_lines_and_nothing_else_shows() {
    let (sandbox, id) = repository();
    sandbox.run(&["continue", &id]);
    sandbox.run(&["search", "reply"]);
    sandbox.discuss("Mine", &["--scope", "personal"]);
    let changed = sandbox.git(&["diff", "--numstat"]);
    assert_eq!(
        changed.lines().map(|line| line.split('\t').nth(1).unwrap()).collect::<Vec<_>>(),
        ["0", "0"]
    );
    assert_eq!(
        sandbox.git(&["status", "--short"]),
        format!(" M .roundtable/sessions/{id}.jsonl\n M .roundtable/transcripts/{id}.md\n")
    );
}

#[test]
fn branches_that_each_made_the_store_merge_cleanly() {
    let (sandbox, _) = repository();
    sandbox.git(&["checkout", "empty"]);
    sandbox.discuss("Hire?", &[]);
    sandbox.commit_all();
    sandbox.git(&["merge", "main", "-m", "Merge"]);
    assert_eq!(column(&sandbox.run_json(&["list"]), "topic"), ["Hire?", "Raise?"]);
    sandbox.run(&["verify"]);
}

#[test]
fn a_clone_with_autocrlf_replays_the_same() {
    for keeps_attributes in [true, false] {
        let (mut sandbox, id) = repository();
        if !keeps_attributes {
            sandbox.write(".roundtable/.gitattributes", "");
            sandbox.commit_all();
        }
        let replay = ["replay", &id, "--prompts", "--json"];
        let original = sandbox.run(&replay);
        sandbox.git(&["clone", "-c", "core.autocrlf=true", ".", "../clone"]);
        sandbox.project = sandbox.root.join("clone");
        assert_eq!(sandbox.read(sandbox.log_path(&id)).contains("\r\n"), !keeps_attributes);
        assert_eq!(sandbox.run(&replay), original);
        sandbox.run(&["verify"]);
        sandbox.run(&["continue", &id]);
    }
}

#[test]
fn an_idle_server_follows_the_working_tree() {
    let (sandbox, _) = repository();
    let mut client = sandbox.serve();
    client.go_on(json!({}));
    sandbox.git(&["stash"]);
    assert_eq!(client.listed()["currentRound"], 1);
    sandbox.git(&["checkout", "empty"]);
    assert_eq!(client.text("list_collaborations", json!({})), "No active collaborations.");
    sandbox.git(&["checkout", "main"]);
    sandbox.git(&["stash", "pop"]);
    assert_eq!(client.go_on(json!({}))["currentRound"], 3);
}

#[test]
fn a_session_that_git_takes_from_its_driver_is_saved_as_a_fork() {
    let commands: [&[&[&str]]; 4] = [
        &[&["stash"]],
        &[&["checkout", "--", "."]],
        &[&["checkout", "--force", "empty"]],
        &[&["rm", "-rf", "--cached", "."], &["clean", "-fdx"]],
    ];
    for commands in commands {
        let (sandbox, id) = repository();
        sandbox.model.script([Act::say("Paid for."), Act::Hold]);
        let mut client = sandbox.serve();
        let call =
            client.begin("continue_collaboration", json!({"collaboration_id": id, "rounds": 3}));
        sandbox.model.await_holds(1);
        commands.iter().for_each(|command| drop(sandbox.git(command)));
        sandbox.model.release();

        let result = client.finish(call);
        let fork = string(&result.json()["collaborationId"]);
        assert_has(&result.notices, &["saved as the fork", &fork]);
        assert_eq!(sandbox.replies(&fork), ["reply 1", "reply 2", "Paid for.", "reply 4"]);
        assert_eq!(client.go_on(json!({"collaboration_id": fork}))["currentRound"], 3);
        assert_eq!(sandbox.model.count(), 6);
        sandbox.run(&["verify"]);
    }
}

#[test]
fn two_continuations_of_one_session_are_explained_and_both_kept() {
    for style in ["merge", "diff3"] {
        let (sandbox, id) = repository();
        sandbox.git(&["config", "merge.conflictStyle", style]);
        sandbox.git(&["branch", "other"]);
        for branch in ["other", "main"] {
            sandbox.git(&["checkout", branch]);
            sandbox.run(&["continue", &id]);
            sandbox.commit_all();
        }
        sandbox.spawn_git(&["merge", "other"]).expect_exit(1);
        let faults = sandbox.spawn(&["verify"]).expect_exit(1).stdout();
        assert_has(&faults, &[&format!("{id}.jsonl:7:"), "two git branches", "roundtable repair"]);

        let fork = string(&sandbox.run_json(&["repair"])[0]["forks"][0]);
        assert_eq!(sandbox.replies(&id), ["reply 1", "reply 2", "reply 5", "reply 6"]);
        assert_eq!(sandbox.replies(&fork), ["reply 1", "reply 2", "reply 3", "reply 4"]);
        assert_eq!(sandbox.run_json(&["diff", &id, &fork])["sharedMessages"], 2);
        sandbox.run(&["verify"]);
    }
}
