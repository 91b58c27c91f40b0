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

/// Stopped at the first of two commits that each add a round to a session that `main` went on with.
fn rebase_in_conflict() -> (Sandbox, String) {
    let (sandbox, id) = repository();
    sandbox.git(&["branch", "other"]);
    for branch in ["main", "other", "other"] {
        sandbox.git(&["checkout", branch]);
        sandbox.run(&["continue", &id]);
        sandbox.commit_all();
    }
    sandbox.spawn_git(&["rebase", "main"]).expect_exit(1);
    (sandbox, id)
}

fn repair(sandbox: &Sandbox) -> String {
    string(&sandbox.run_json(&["repair"])[0]["forks"][0])
}

fn go_on_rebasing(sandbox: &Sandbox, exit_code: i32) {
    sandbox.git(&["add", "--all"]);
    sandbox.spawn_git(&["-c", "core.editor=true", "rebase", "--continue"]).expect_exit(exit_code);
}

#[track_caller]
fn assert_list_adds_up(sandbox: &Sandbox, sessions: usize) {
    let costs = column(&sandbox.run_json(&["list"]), "costUsd");
    let listed: f64 = costs.iter().map(|cost| cost.parse().unwrap_or(0.0)).sum();
    let used = sandbox.run_json(&["usage"])["total"]["costUsd"].as_f64().unwrap();
    assert!(used > 0.0 && (listed - used).abs() < 1e-9, "{costs:?} against {used}");
    assert_eq!(costs.len(), sessions);
    sandbox.run(&["verify"]);
}

#[test]
fn a_rebase_leaves_one_fork_with_the_cost_of_its_side() {
    let (sandbox, id) = rebase_in_conflict();
    let conflict = sandbox.read(sandbox.log_path(&id));
    let fork = repair(&sandbox);
    // As after a crash between the fork and the session.
    sandbox.write(sandbox.log_path(&id), conflict);
    assert_eq!(repair(&sandbox), fork);
    assert_list_adds_up(&sandbox, 2);
    go_on_rebasing(&sandbox, 1);
    assert_eq!(repair(&sandbox), fork);
    go_on_rebasing(&sandbox, 0);
    assert_eq!(sandbox.replies(&fork), [1, 2, 5, 6, 7, 8].map(|it| format!("reply {it}")));
    assert_has(&sandbox.transcript(&fork), &["reply 8"]);
    assert_list_adds_up(&sandbox, 2);
}

#[test]
fn a_fork_that_was_used_during_a_rebase_stays_as_it_is() {
    let (sandbox, _) = rebase_in_conflict();
    let used = repair(&sandbox);
    sandbox.run(&["continue", &used]);
    let log = sandbox.read(sandbox.log_path(&used));
    go_on_rebasing(&sandbox, 1);
    assert_eq!(sandbox.replies(&repair(&sandbox)).last().unwrap(), "reply 8");
    assert_eq!(sandbox.read(sandbox.log_path(&used)), log);
    assert_list_adds_up(&sandbox, 3);
}
