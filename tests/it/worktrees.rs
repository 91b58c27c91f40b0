//! Signals, mail and tickets belong to the repository, and sessions to the checkout that started them.

use std::fs;

use crate::support::*;

const INBOXES: &str = ".roundtable/collections/project.jsonl";

/// A repository whose branch `older` is from before its store, with a linked worktree `linked`.
fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.git(&["init", "-b", "main"]);
    sandbox.commit_all();
    sandbox.git(&["branch", "older"]);
    sandbox.run(&["signal", "send", "dev", "Committed"]);
    sandbox.commit_all();
    sandbox.git(&["worktree", "add", "../linked"]);
    sandbox
}

fn enter(sandbox: &mut Sandbox, checkout: &str) {
    sandbox.project = sandbox.root.join(checkout);
}

fn status(sandbox: &Sandbox, checkout: &str) -> String {
    sandbox.git(&["-C", &format!("../{checkout}"), "status", "--porcelain", "-uall"])
}

/// The open signals and mail of `qa`, and the titles of the tickets.
fn open_items(sandbox: &Sandbox) -> Vec<String> {
    let mut qa = sandbox.serve_as("qa");
    let mail = sandbox.run_json(&["inbox", "--agent", "qa"]);
    let tickets = qa.json("backlog_list", json!({}));
    [qa.previews(), column(&mail["messages"], "body"), column(&tickets["tickets"], "title")]
        .concat()
}

#[test]
fn no_checkout_stash_or_reset_loses_an_open_item_or_reopens_a_closed_one() {
    let mut sandbox = repository();
    let closed = sandbox.run(&["signal", "send", "qa", "Closed"]);
    sandbox.commit_all();
    sandbox.run(&["signal", "ack", closed.trim(), "--agent", "qa"]);
    sandbox.run(&["signal", "send", "qa", "Signal"]);
    sandbox.run(&["backlog", "create", "Ticket"]);
    let mut running = sandbox.serve_as("qa");
    sandbox.serve_as("dev").text("agents_send", json!({"to": "qa", "body": "Mail"}));
    for moves in [
        "stash --all",
        "stash pop",
        "reset --hard HEAD~",
        "clean -xdf",
        "checkout older",
        "checkout main",
    ] {
        enter(&mut sandbox, "project");
        sandbox.git(&Vec::from_iter(moves.split(' ')));
        assert_eq!(running.previews(), ["Signal"], "after {moves}");
        for checkout in ["project", "linked"] {
            enter(&mut sandbox, checkout);
            assert_eq!(
                open_items(&sandbox),
                ["Signal", "Mail", "Ticket"],
                "{checkout} after {moves}"
            );
        }
    }
    assert_eq!(status(&sandbox, "linked") + &status(&sandbox, "project"), "");
}

#[test]
fn work_in_one_worktree_dirties_no_other_and_can_be_merged() {
    let mut sandbox = repository();
    let mut waiting = sandbox.serve_as("qa");
    let wait = waiting.begin("inbox_wait", json!({}));
    enter(&mut sandbox, "linked");
    let id = sandbox.discuss("On the branch", &["--title", "branch"]);
    let personal = sandbox.discuss("Mine", &["--scope", "personal"]);
    sandbox.run(&["signal", "send", "qa", "From the worktree"]);
    sandbox.run(&["backlog", "create", "Ticket"]);
    sandbox.run(&["settings", "set", "max_live_throwaway_agents", "3"]);
    assert_has(&waiting.finish(wait).text, &["From the worktree"]);
    assert_has(&status(&sandbox, "linked"), &[&id, "collections/project.jsonl", "backlog.md"]);

    enter(&mut sandbox, "project");
    for name in [&id, "branch", "last"] {
        assert_has(&sandbox.run(&["show", name]), &["reply"]);
    }
    assert_eq!(column(&sandbox.run_json(&["search", "branch"]), "sessionId"), [id.as_str()]);
    assert_eq!(sandbox.run_json(&["usage"])["total"]["calls"], sandbox.model.count());
    let setting = waiting.call("settings_get", json!({"key": "max_live_throwaway_agents"}));
    assert_eq!((&setting.json()["effective"], setting.notices.len()), (&json!(3), 0));
    sandbox.run(&["backlog", "list"]);
    sandbox.run(&["verify"]);
    assert_eq!(status(&sandbox, "project"), "");

    sandbox.run(&["signal", "send", "qa", "From main"]);
    sandbox.commit_all();
    enter(&mut sandbox, "linked");
    sandbox.run(&["signal", "send", "qa", "Last"]);
    sandbox.commit_all();
    enter(&mut sandbox, "project");
    sandbox.git(&["merge", "linked"]);
    sandbox.git(&["worktree", "remove", "../linked"]);
    assert_has(&sandbox.run(&["show", &personal]), &["Mine"]);
    sandbox.git(&["clone", ".", "../clone"]);
    enter(&mut sandbox, "clone");
    assert_eq!(open_items(&sandbox), ["From the worktree", "From main", "Last", "Ticket"]);
    assert_has(&sandbox.transcript(&id), &["On the branch"]);
    sandbox.run(&["verify"]);
}

#[test]
fn a_session_is_continued_where_it_lives_and_last_is_this_checkouts() {
    let mut sandbox = repository();
    let here = sandbox.discuss("Here", &[]);
    sandbox.commit_all();
    enter(&mut sandbox, "linked");
    let there = sandbox.discuss("There", &[]);
    sandbox.run(&["nudge", &here, "From afar"]);
    assert!(!sandbox.log_path(&here).exists());
    enter(&mut sandbox, "project");
    assert_has(&sandbox.transcript(&here), &["From afar"]);
    assert_has(&sandbox.run(&["show", "last"]), &["Here"]);

    sandbox.model.script([Act::Hold]);
    let mut driver = sandbox.spawn(&["continue", &there]);
    sandbox.model.await_holds(1);
    enter(&mut sandbox, "linked");
    assert_has(&sandbox.fail(&["continue", &there]), &[&there, "running"]);
    sandbox.model.release();
    driver.expect_exit(0);
}

#[test]
fn a_session_that_has_gone_on_elsewhere_is_not_continued_from_its_older_copy() {
    let mut sandbox = repository();
    let id = sandbox.discuss("Shared", &[]);
    sandbox.commit_all();
    sandbox.git(&["worktree", "add", "../later"]);
    enter(&mut sandbox, "later");
    sandbox.run(&["usage"]);
    enter(&mut sandbox, "project");
    sandbox.run(&["continue", &id]);
    enter(&mut sandbox, "later");
    assert_eq!(sandbox.run_json(&["usage"])["total"]["calls"], 4);
    assert_has(
        &sandbox.spawn(&["continue", &id]).expect_exit(0).stderr(),
        &["another checkout", "project"],
    );
    assert_has(&sandbox.model.latest().body.to_string(), &["reply 4"]);
    sandbox.run(&["verify"]);
    assert_eq!(status(&sandbox, "later"), "");
}

#[test]
fn a_removed_worktree_loses_no_running_session_and_is_not_made_again() {
    let mut sandbox = repository();
    enter(&mut sandbox, "linked");
    let mut client = sandbox.serve();
    sandbox.model.script([Act::Hold]);
    let start = client.begin("start_collaboration", pair(json!({"rounds": 1})));
    sandbox.model.await_holds(1);
    enter(&mut sandbox, "project");
    sandbox.git(&["worktree", "remove", "--force", "../linked"]);
    sandbox.model.release();
    assert_has(&client.finish(start).notices, &["fork"]);
    assert_has(&sandbox.run(&["show", "last"]), &["reply 1"]);
    assert_has(&client.error("memory_add", json!({"content": "Late"})), &["has been removed"]);
    assert!(!sandbox.root.join("linked").exists());
}

#[test]
fn a_worktree_finds_a_main_checkout_whose_git_folder_is_elsewhere() {
    let mut sandbox = Sandbox::new();
    sandbox.git(&["init", "--separate-git-dir", "../separate"]);
    sandbox.commit_all();
    sandbox.git(&["worktree", "add", "../linked"]);
    let id = sandbox.discuss("In main", &[]);
    enter(&mut sandbox, "linked");
    assert_has(&sandbox.run(&["show", &id]), &["In main"]);
}

#[test]
fn a_store_that_git_ignores_loses_no_session_with_a_worktree() {
    let mut sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.write(".gitignore", ".roundtable/");
    sandbox.commit_all();
    sandbox.git(&["worktree", "add", "../linked"]);
    enter(&mut sandbox, "linked");
    let id = sandbox.discuss("Paid for", &[]);
    enter(&mut sandbox, "project");
    sandbox.git(&["worktree", "remove", "../linked"]);
    assert_has(&sandbox.run(&["show", &id]), &["Paid for"]);
}

#[test]
fn the_worktrees_of_a_bare_repository_share_their_inboxes() {
    let mut sandbox = repository();
    sandbox.git(&["clone", "--bare", ".", "../bare.git"]);
    for (name, branch) in [("../one", "main"), ("../two", "older")] {
        sandbox.git(&["--git-dir=../bare.git", "worktree", "add", name, branch]);
    }
    enter(&mut sandbox, "one");
    sandbox.run(&["signal", "send", "qa", "Hello"]);
    let id = sandbox.discuss("In one", &[]);
    let personal = sandbox.discuss("Mine", &["--scope", "personal"]);
    enter(&mut sandbox, "two");
    assert_eq!(open_items(&sandbox), ["Hello"]);
    assert_has(&sandbox.run(&["show", &id]), &["In one"]);
    assert_eq!(status(&sandbox, "two"), "");
    sandbox.git(&["worktree", "remove", "--force", "../one"]);
    assert_has(&sandbox.run(&["show", &personal]), &["Mine"]);
}

#[test]
fn what_is_written_on_a_branch_older_than_the_store_blocks_no_checkout_and_is_committed_later() {
    let mut sandbox = repository();
    sandbox.git(&["mv", ".roundtable", "store"]);
    sandbox.run(&["backlog", "create", "First"]);
    sandbox.commit_all();
    fs::remove_dir_all(sandbox.project.join(".git/roundtable/.roundtable")).unwrap();
    sandbox.git(&["clean", "-xdf"]);
    sandbox.git(&["checkout", "older"]);
    sandbox.run(&["signal", "send", "qa", "Meanwhile"]);
    sandbox.run(&["backlog", "create", "Second"]);
    sandbox.git(&["checkout", "main"]);
    assert_eq!(status(&sandbox, "project"), "");
    sandbox.run(&["rebuild"]);
    sandbox.commit_all();
    sandbox.git(&["clone", ".", "../clone"]);
    enter(&mut sandbox, "clone");
    assert_eq!(open_items(&sandbox), ["Meanwhile", "First", "Second"]);
}

#[test]
fn what_a_strangers_branch_brings_gets_into_no_commit_and_can_be_forgotten() {
    let mut sandbox = repository();
    sandbox.git(&["clone", ".", "../stranger"]);
    enter(&mut sandbox, "stranger");
    sandbox.run(&["signal", "send", "qa", "Theirs"]);
    sandbox.run(&["backlog", "create", "Their ticket"]);
    sandbox.run(&["settings", "set", "max_live_throwaway_agents", "2"]);
    sandbox.commit_all();
    enter(&mut sandbox, "project");
    let most = |sandbox: &Sandbox| {
        let key = json!({"key": "max_live_throwaway_agents"});
        sandbox.serve_as("qa").json("settings_get", key)["effective"].take()
    };
    sandbox.git(&["fetch", "../stranger", "main:theirs"]);
    sandbox.git(&["checkout", "theirs"]);
    assert_eq!((open_items(&sandbox).len(), most(&sandbox)), (2, json!(2)));
    sandbox.git(&["checkout", "main"]);
    assert_eq!((open_items(&sandbox).len(), most(&sandbox)), (2, json!(8)));

    sandbox.run(&["signal", "send", "qa", "Mine"]);
    sandbox.run(&["backlog", "create", "My ticket"]);
    sandbox.commit_all();
    assert_lacks(&sandbox.git(&["show"]), &["Their"]);
    sandbox.run(&["rebuild", "--forget-branches"]);
    assert_eq!(open_items(&sandbox), ["Mine", "My ticket"]);
}

#[test]
#[ignore = "needs Linux with user namespaces"]
fn mounted_a_git_folder_that_cannot_be_written_stops_nothing() {
    let mut sandbox = repository();
    enter(&mut sandbox, "linked");
    let signal = sandbox.run(&["signal", "send", "qa", "Closed inside"]);
    enter(&mut sandbox, "project");
    let mount = "/bin/mount --bind -o ro .git .git";
    let mut server = sandbox.server_after(crate::stress::OWN_MOUNTS, mount);
    server.env("ROUNDTABLE_AGENT", "qa");
    let mut confined = Client::connect(server, Era::Initialize);
    confined.text("signal", json!({"action": "ack", "signal_ids": [signal.trim()]}));
    confined.tell("qa", "Sent inside");
    assert_eq!(confined.previews(), ["Sent inside"]);
    assert_lacks(
        &sandbox.read(".git/roundtable/.roundtable/collections/project.jsonl"),
        &["Sent inside"],
    );
    enter(&mut sandbox, "linked");
    assert_eq!(open_items(&sandbox), ["Sent inside"]);
}

#[test]
fn damage_to_the_repositorys_log_is_named_and_repaired_from_the_copy() {
    let sandbox = repository();
    sandbox.run(&["signal", "send", "qa", "Kept"]);
    let original = ".git/roundtable/.roundtable/collections/project.jsonl";
    sandbox.write(original, sandbox.read(original).replacen("\"Kept\"", "Kept", 1));
    assert_has(&sandbox.fail(&["signal", "send", "qa", "More"]), &[original, "roundtable repair"]);
    sandbox.spawn(&["verify"]).expect_exit(1);
    sandbox.run(&["repair"]);
    assert_eq!(open_items(&sandbox), ["Kept"]);
}

#[test]
fn a_store_above_the_repository_is_not_used_and_its_user_is_told() {
    let mut sandbox = Sandbox::new();
    enter(&mut sandbox, "home");
    let older = sandbox.discuss("Older", &[]);
    sandbox.write("code/README", "");
    enter(&mut sandbox, "home/code");
    sandbox.git(&["init"]);
    assert_has(&sandbox.spawn(&["list"]).expect_exit(0).stderr(), &["--store ~/.roundtable"]);
    let newer = sandbox.discuss("Newer", &[]);
    assert!(sandbox.log_path(&newer).exists());
    assert_eq!(sandbox.spawn(&["list"]).expect_exit(0).stderr(), "");
    assert_has(&sandbox.fail(&["show", &older]), &["--store ~/.roundtable"]);
    assert_has(&sandbox.run(&["--store", "~/.roundtable", "show", &older]), &["Older"]);
}

#[test]
fn conflict_markers_that_a_forge_leaves_stop_nothing() {
    let mut sandbox = repository();
    sandbox.git(&["clone", ".", "../other"]);
    for checkout in ["other", "project"] {
        enter(&mut sandbox, checkout);
        sandbox.run(&["signal", "send", "qa", checkout]);
        sandbox.run(&["backlog", "create", checkout]);
        sandbox.commit_all();
    }
    sandbox.write(".git/info/attributes", "* merge=text");
    let pull = ["-c", "merge.conflictStyle=diff3", "pull", "--no-rebase", "../other"];
    sandbox.spawn_git(&pull).expect_exit(1);
    sandbox.commit_all();
    sandbox.git(&["clone", ".", "../clone"]);
    enter(&mut sandbox, "clone");
    assert_has(&sandbox.read(INBOXES), &["<<<<<<<", "|||||||"]);
    sandbox.run(&["signal", "send", "qa", "after"]);
    assert_eq!(open_items(&sandbox), ["other", "project", "after", "other", "project"]);
    assert_lacks(&sandbox.read(".roundtable/backlog.md"), &["<<<<<<<"]);
    sandbox.run(&["verify"]);
}

#[test]
fn a_pull_request_folds_the_logs_and_shows_the_transcripts() {
    let sandbox = repository();
    let id = sandbox.discuss("Shown", &[]);
    let mark = |path: &std::path::Path| {
        sandbox.git(&["check-attr", "linguist-generated", path.to_str().unwrap()])
    };
    assert_has(&mark(&sandbox.log_path(&id)), &[": true"]);
    assert_has(&mark(&sandbox.transcript_path(&id)), &[": unspecified"]);
    let rules = ".roundtable/.gitattributes";
    sandbox.write(rules, sandbox.read(rules).replace("*.jsonl linguist-generated=true\n", ""));
    sandbox.run(&["signal", "send", "qa", "Hello"]);
    assert_has(&mark(INBOXES.as_ref()), &[": true"]);
    sandbox.write(rules, "*.jsonl text eol=lf\n");
    sandbox.run(&["signal", "send", "qa", "Again"]);
    assert_has(&mark(INBOXES.as_ref()), &[": unspecified"]);
    sandbox.run(&["init"]);
    assert_has(&mark(INBOXES.as_ref()), &[": true"]);
}
