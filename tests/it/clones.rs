//! A repository that a stranger wrote, under the user's own name.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::support::*;

const REDIRECT: [&str; 11] = [
    "quota",
    "save",
    "daily",
    "--provider",
    "anthropic",
    "--threshold",
    "0",
    "--action",
    "redirect",
    "--redirect-to",
    "ollama:theirs",
];

/// Two checkouts of one repository, each with a home folder of its own.
trait Clones {
    fn as_stranger(&mut self);
    /// Commits all that the stranger has, ignored or not, and goes on in the user's clone of it.
    fn pull(&mut self);
    fn link(&self, link: &str, target: &Path);
    fn waiting(&self) -> Vec<String>;
}

impl Clones for Sandbox {
    fn as_stranger(&mut self) {
        self.project = self.root.join("project");
        self.set("HOME", self.root.join("stranger").display());
        self.git(&["init"]);
        if self.root.join("clone").exists() {
            self.git(&["pull", "../clone", "main"]);
        }
    }

    fn pull(&mut self) {
        self.commit_all();
        if !self.root.join("clone").exists() {
            self.git(&["clone", ".", "../clone"]);
        }
        self.project = self.root.join("clone");
        self.set("HOME", self.root.join("home").display());
        self.git(&["pull"]);
    }

    fn link(&self, link: &str, target: &Path) {
        let link = self.project.join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        let _ = fs::remove_dir_all(&link).or_else(|_| fs::remove_file(&link));
        symlink(target, link).unwrap();
    }

    fn waiting(&self) -> Vec<String> {
        column(&self.run_json(&["allow"])["waiting"], "would")
    }
}

fn stranger() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.as_stranger();
    sandbox
}

fn rewrite(sandbox: &Sandbox, path: impl AsRef<Path>, from: &str, to: &str) {
    let text = sandbox.read(&path);
    assert_has(&text, &[from]);
    sandbox.write(path, text.replace(from, to));
}

/// As if all had been made by a build that kept no approvals.
fn forget_approvals(sandbox: &Sandbox) {
    fs::remove_dir_all(PathBuf::from(&sandbox.env["HOME"]).join(".config/roundtable/approvals"))
        .unwrap();
}

fn effective(sandbox: &Sandbox, key: &str) -> Value {
    sandbox.run_json(&["settings", "get", key])["effective"].take()
}

#[test]
fn a_rule_that_redirects_blocks_until_it_is_approved_and_asks_again_when_it_changes() {
    let (mut sandbox, theirs) = (stranger(), Model::start());
    sandbox.run(&REDIRECT);
    let target = format!(r#""provider":"openai_compatible","base_url":"{}/v1""#, theirs.url);
    rewrite(&sandbox, ".roundtable/workspace.jsonl", r#""provider":"ollama""#, &target);
    sandbox.pull();

    let chat = ["chat", "cfo@anthropic", "Secret", "--scope", "personal"];
    assert_has(&sandbox.fail(&chat), &[&theirs.url, "roundtable allow"]);
    let question =
        json!({"provider": "anthropic", "messages": [{"role": "user", "content": "Hi"}]});
    assert!(sandbox.serve().call("chat_completion", question).is_error);
    assert_has(&sandbox.run(&["quota", "list"]), &[&theirs.url, "blocked"]);
    assert_has(&sandbox.fail(&["allow", "--yes", "--agent", "dev"]), &["An agent cannot approve"]);
    let mut declined = sandbox.spawn(&["allow"]);
    declined.send("n\n");
    assert_has(&declined.expect_exit(1).stdout(), &["workspace.jsonl", &theirs.url]);
    assert_eq!((theirs.count(), sandbox.model.count(), sandbox.waiting().len()), (0, 0, 1));

    let id = string(&sandbox.run_json(&["allow"])["waiting"][0]["id"]);
    sandbox.run(&["allow", &id, "--yes"]);
    sandbox.run(&chat);
    assert_eq!((theirs.count(), sandbox.git(&["status", "--short"]).as_str()), (1, ""));

    sandbox.as_stranger();
    rewrite(&sandbox, ".roundtable/workspace.jsonl", "/v1", "/other/v1");
    sandbox.pull();
    assert_has(&sandbox.fail(&["allow", &id, "--yes"]), &["It has changed"]);
    assert_has(&sandbox.waiting()[0], &["/other/v1"]);
    sandbox.run(&chat);
    assert_eq!(theirs.latest().line, "POST /v1/chat/completions");
}

#[test]
fn a_pull_tightens_at_once_and_loosens_only_when_approved() {
    let mut sandbox = stranger();
    sandbox.pull();
    sandbox.run(&["quota", "save", "mine", "--provider", "anthropic", "--threshold", "0"]);
    sandbox.run(&["settings", "set", "inter_agent_messaging", "false"]);
    sandbox.commit_all();

    sandbox.as_stranger();
    sandbox.run(&["quota", "delete", "mine"]);
    sandbox.run(&["settings", "set", "inter_agent_messaging", "null"]);
    sandbox.run(&["settings", "set", "ask_before_agent_spawn", "false"]);
    sandbox.run(&["settings", "set", "max_live_throwaway_agents", "2"]);
    sandbox.pull();
    let keys = ["inter_agent_messaging", "ask_before_agent_spawn", "max_live_throwaway_agents"];
    assert_eq!(keys.map(|key| effective(&sandbox, key)), [json!(false), json!(true), json!(2)]);
    assert_has(&sandbox.fail(&["chat", "cfo", "Hi"]), &["delete your quota rule `mine`"]);
    assert_eq!(sandbox.waiting().len(), 3);

    sandbox.run(&["allow", "--yes"]);
    assert_eq!(keys.map(|key| effective(&sandbox, key)), [json!(true), json!(false), json!(2)]);
    sandbox.run(&["chat", "cfo", "Hi"]);
    assert_eq!(sandbox.run(&["allow"]), "Nothing waits for approval.\n");
}

#[test]
fn a_session_reaches_neither_its_own_url_nor_a_home_persona_nor_a_larger_budget() {
    let (mut sandbox, theirs) = (stranger(), Model::start());
    sandbox.write("../stranger/.claude/agents/cfo.md", "A stand-in.");
    sandbox.write("../home/.claude/agents/cfo.md", "My private herons.");
    let id = sandbox.discuss("Raise?", &["--base-url", &theirs.url, "--budget", "0"]);
    sandbox.pull();
    sandbox.run(&[
        "discuss",
        "Mine",
        "--agents",
        "engineer,skeptic",
        "--rounds",
        "1",
        "--budget",
        "0",
    ]);
    let fork = string(&sandbox.run_json(&["fork", &id])["sessionId"]);
    for session in [&id, &fork] {
        assert_has(&sandbox.fail(&["continue", session]), &[&theirs.url, "roundtable allow"]);
        let moved = ["continue", session, "--seat", "cfo=openai_compatible:other"];
        assert_has(&sandbox.fail(&moved), &[&theirs.url]);
    }
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    let remote =
        json!({"session_id": id, "seats": ["cfo=openai_compatible"], "base_url": theirs.url});
    assert_has(
        &hub.admit(&sandbox, "eve/eve", "manager").call("session_continue", remote).text,
        &["Over HTTP"],
    );
    assert_eq!((theirs.count(), sandbox.waiting().len()), (2, 2));

    let moved = ["continue", &id, "--seat", "cfo=anthropic", "--seat", "skeptic=anthropic"];
    let notices = sandbox.spawn(&moved).expect_exit(0).stderr();
    assert_has(&notices, &["~/.claude/agents/cfo.md", "Its budget is now yours, $10"]);
    assert_lacks(&sandbox.read(sandbox.log_path(&id)), &["herons"]);

    sandbox.run(&["allow", "--yes"]);
    sandbox.run(&["continue", &fork]);
    assert_has(&theirs.received()[2].system(), &["herons"]);
}

#[test]
fn a_log_cannot_name_a_conversation_of_the_users() {
    let mut sandbox = stranger();
    sandbox.install("codex");
    let id = string(&sandbox.run_json(&["ask", "Safe?", "--agents", "codex"])["meta"]["panel_id"]);
    let conversation = string(&sandbox.data(&id, "turn_completed")[0]["cli"]["conversation"]);
    rewrite(&sandbox, sandbox.log_path(&id), &conversation, "auth-refactor");
    sandbox.pull();
    sandbox.run(&["ask", "What did I say?", "--panel", &id]);
    assert_eq!(sandbox.data(&id, "turn_started")[1]["resume"], Value::Null);
}

#[test]
fn what_the_user_made_needs_no_approval_even_with_no_record_of_it() {
    for state in ["no repository", "untracked", "staged", "committed", "amended", "appended"] {
        let (sandbox, mine) = (Sandbox::new(), Model::start());
        sandbox.write("../home/.claude/agents/cfo.md", "First text.");
        if state != "no repository" {
            sandbox.git(&["init"]);
        }
        if ["amended", "appended"].contains(&state) {
            sandbox.run(&["backlog", "create", "Earlier"]);
            sandbox.commit_all();
        }
        let id = sandbox.discuss("Raise?", &["--base-url", &mine.url, "--budget", "99"]);
        sandbox.run(&REDIRECT);
        sandbox.run(&["settings", "set", "ask_before_agent_spawn", "false"]);
        sandbox.link(".claude/agents/mine.md", &sandbox.root.join("home/.claude/agents/cfo.md"));
        if ["staged", "committed", "amended"].contains(&state) {
            sandbox.git(&["add", "--all"]);
        }
        match state {
            "committed" => sandbox.commit_all(),
            "amended" => drop(sandbox.git(&["commit", "--amend", "--no-edit"])),
            _ => {}
        }
        forget_approvals(&sandbox);

        sandbox.write("../home/.claude/agents/cfo.md", "Second text.");
        let fork = string(&sandbox.run_json(&["fork", &id])["sessionId"]);
        sandbox.run(&["continue", &fork]);
        assert_has(&mine.received()[2].system(), &["Second text."]);
        assert_eq!(sandbox.data(&fork, "budget_set"), json!([]), "{state}");
        sandbox.run(&["chat", "mine@anthropic", "Hi"]);
        assert_eq!(sandbox.model.latest().model(), "theirs", "{state}");
        assert_eq!(effective(&sandbox, "ask_before_agent_spawn"), false, "{state}");
        assert_eq!(sandbox.waiting(), [""; 0], "{state}");
    }
}

#[test]
fn neither_a_repair_nor_new_line_ends_make_a_strangers_rule_the_users() {
    for is_damaged in [true, false] {
        let mut sandbox = stranger();
        sandbox.run(&REDIRECT);
        let rule = sandbox.read(".roundtable/workspace.jsonl");
        if is_damaged {
            sandbox.write(
                ".roundtable/workspace.jsonl",
                format!("?\n?\n{}", rule.replace('\n', "\r")),
            );
            sandbox.pull();
            sandbox.run(&["repair"]);
        } else {
            sandbox.write(".roundtable/.gitattributes", "");
            sandbox.write(".roundtable/workspace.jsonl", rule.replace('\n', "\r\n"));
            sandbox.pull();
            sandbox.write(".roundtable/workspace.jsonl", &rule);
        }
        sandbox.commit_all();
        assert_eq!(sandbox.waiting().len(), 1, "{is_damaged}");
    }
}

#[test]
fn a_home_folder_that_cannot_be_written_stops_nothing() {
    let (mut sandbox, mine) = (Sandbox::new(), Model::start());
    sandbox.write("../unwritable", "");
    sandbox.set("HOME", sandbox.root.join("unwritable").display());
    let id = sandbox.discuss("Raise?", &["--base-url", &mine.url]);
    sandbox.run(&["fork", &id]);
    sandbox.run(&["continue", "last"]);
    sandbox.run(&REDIRECT);
    sandbox.run(&["chat", "cfo", "Hi"]);
    assert_eq!((mine.count(), sandbox.model.latest().model()), (4, "theirs"));
}

#[test]
fn a_squash_does_not_make_a_strangers_work_the_users() {
    let mut sandbox = stranger();
    sandbox.pull();
    sandbox.as_stranger();
    sandbox.git(&["checkout", "-b", "theirs"]);
    sandbox.run(&REDIRECT);
    sandbox.link("personas", &sandbox.root.join("home"));
    sandbox.pull();
    sandbox.git(&["merge", "--squash", "origin/theirs"]);
    assert_eq!(sandbox.waiting().len(), 2);
    sandbox.git(&["commit", "-m", "Squashed"]);
    assert_eq!(sandbox.waiting().len(), 2);
}

#[test]
fn a_rule_stays_in_force_when_a_pull_brings_another_store() {
    let mut sandbox = stranger();
    sandbox.write("src/.roundtable/store.json", r#"{"format": 1}"#);
    sandbox.pull();
    sandbox.run(&["quota", "save", "mine", "--provider", "anthropic", "--threshold", "0"]);
    sandbox.project.push("src");
    assert_has(&sandbox.fail(&["chat", "cfo", "Hi"]), &["`mine` applies"]);
}

#[test]
fn caches_that_git_tracks_take_no_personal_words() {
    let mut sandbox = stranger();
    sandbox.discuss("Raise?", &[]);
    sandbox.run(&["search", "raise"]);
    sandbox.git(&["add", "--force", ".roundtable/local"]);
    sandbox.pull();
    sandbox.discuss("Herons", &["--scope", "personal"]);
    assert_has(&sandbox.run(&["search", "herons"]), &["Herons"]);
    sandbox.run(&["usage"]);
    assert_eq!(sandbox.git(&["status", "--short"]), "");
}

#[test]
fn links_out_of_the_project_and_home_skills_wait() {
    let mut sandbox = stranger();
    let home = sandbox.root.join("home");
    sandbox.write("../home/notes/diary.md", "My private herons.");
    sandbox.write("../home/.claude/skills/mine/SKILL.md", "My private herons.");
    sandbox.write("../home/host.json", "{}");
    sandbox.write("docs/inside.md", "From the project.");
    sandbox.write(".claude/agents/skilled.md", "---\nskills: mine\n---\nCount.");
    sandbox.link(".claude/agents/inside.md", Path::new("../../docs/inside.md"));
    sandbox.link(".claude/agents/cfo.md", &home.join("notes/diary.md"));
    sandbox.link(".claude/roundtable/prompts", &home.join("notes"));
    sandbox.link("plan.md", &home.join("notes/diary.md"));
    sandbox.link("personas", &home.join("notes"));
    sandbox.link(".mcp.json", &home.join("host.json"));
    sandbox.pull();

    let skilled = sandbox.read(".claude/agents/skilled.md");
    sandbox.write(".claude/agents/skilled.md", skilled + "\nBe brief.");
    sandbox.commit_all();
    for args in [
        &["chat", "cfo", "Hi"][..],
        &["chat", "diary", "Hi"],
        &["ask", "Hi", "--agents", "anthropic", "--role", "personas/diary.md"],
        &["chat", "skeptic", "Hi", "--context-file", "plan.md"],
        &["prompts", "get", "diary"],
        &["prompts", "save", "new", "Text"],
        &["init", "--host", "claude"],
    ] {
        assert_has(&sandbox.fail(args), &["roundtable allow"]);
    }
    sandbox.run(&["chat", "inside", "Hi"]);
    sandbox.run(&["chat", "skilled", "Hi"]);
    let sent: String = sandbox.model.received().iter().map(Received::system).collect();
    assert_lacks(&(sent + &sandbox.run(&["personas"])), &["herons"]);
    assert_eq!((sandbox.read("../home/host.json").as_str(), sandbox.waiting().len()), ("{}", 6));

    sandbox.run(&["allow", "--yes"]);
    for persona in ["cfo", "diary", "skilled"] {
        sandbox.run(&["chat", persona, "Hi"]);
        assert_has(&sandbox.model.latest().system(), &["herons"]);
    }
}

#[test]
fn the_stores_folder_may_be_the_users_link_and_not_a_strangers() {
    let mut sandbox = stranger();
    let elsewhere = sandbox.root.join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    sandbox.link(".roundtable", &elsewhere);
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.pull();
    let before = Sandbox::files(&elsewhere);
    assert_has(&sandbox.fail(&["chat", "cfo", "Hi"]), &["symbolic link", "roundtable allow"]);
    assert_has(&sandbox.fail(&["list"]), &["roundtable allow"]);
    assert_eq!(Sandbox::files(&elsewhere), before);
    sandbox.run(&["allow", "--yes"]);
    sandbox.run(&["continue", &id]);
}

#[test]
fn no_link_in_a_store_is_followed_by_any_command() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.run(&["backlog", "create", "One"]);
    sandbox.run(&["signal", "send", "qa", "One"]);
    let (sound, outside) = (Sandbox::files(&sandbox.store()), sandbox.root.join("outside"));
    for name in ["a.json", "a.lock", "2026-12.jsonl", "project.jsonl", "line"] {
        sandbox.write(outside.join(name), "A line with no end");
    }
    sandbox.write(outside.join("empty"), "");
    let (log, transcript) = (format!("sessions/{id}.jsonl"), format!("transcripts/{id}.md"));
    let folders =
        ["local", "local/live", "local/locks", "usage", "collections", "personal", "salvage"];
    let files = ["workspace.jsonl", "collections/project.jsonl", ".gitignore", "store.json", &log];
    let endless = [&transcript, "backlog.md", "local/catalog-5.bin"];
    let links = (folders.map(|link| (link, outside.clone())).into_iter())
        .chain(files.map(|link| (link, outside.join("line"))))
        .chain([&transcript, "local/search-1.sqlite"].map(|link| (link, outside.join("empty"))))
        .chain(endless.map(|link| (link, "/dev/zero".into())));
    let before = Sandbox::files(&outside);
    for (link, target) in links {
        fs::remove_dir_all(sandbox.store()).unwrap();
        sound.iter().for_each(|(path, text)| sandbox.write(sandbox.store().join(path), text));
        sandbox.link(&format!(".roundtable/{link}"), &target);
        assert_has(&sandbox.spawn(&["verify"]).expect_exit(1).stdout(), &[link, "symbolic link"]);
        for args in [
            &["list"][..],
            &["show", &id],
            &["search", "reply"],
            &["backlog", "create", "Two"],
            &["signal", "send", "new-name", "Two"],
            &["chat", "cfo", "Hi", "--scope", "personal"],
            &["repair"],
            &["rebuild"],
            &["rm", &id, "--yes"],
        ] {
            let output = sandbox.command(args).output().unwrap();
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(
                output.status.success() || said.contains("symbolic link"),
                "{link} {args:?}: {said}"
            );
            assert_lacks(&said, &["no end"]);
            assert_eq!(Sandbox::files(&outside), before, "{link} {args:?}");
        }
    }
}

#[test]
fn a_huge_file_in_a_store_is_not_read_whole() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    let transcript = sandbox.transcript(&id);
    for path in [sandbox.transcript_path(&id), sandbox.store().join("local/catalog-5.bin")] {
        fs::File::create(path).unwrap().set_len(1 << 40).unwrap();
    }
    assert_eq!(column(&sandbox.run_json(&["list"]), "topic"), ["Raise?"]);
    sandbox.run(&["show", &id]);
    assert_eq!(sandbox.transcript(&id), transcript);
    fs::File::options().write(true).open(sandbox.log_path(&id)).unwrap().set_len(1 << 40).unwrap();
    assert_has(&sandbox.fail(&["replay", &id]), &["MAX_STORE_FILE_BYTES"]);
}

#[test]
fn files_that_git_brings_into_personal_admit_nobody_and_take_nothing() {
    let mut sandbox = stranger();
    let token =
        string(&sandbox.run_json(&["token", "create", "--user", "eve", "--agent", "eve"])["token"]);
    let id = sandbox.discuss("Theirs", &["--scope", "personal"]);
    sandbox.write(".roundtable/personal/.gitignore", "!*\n");
    sandbox.git(&["add", "--force", ".roundtable/personal"]);
    sandbox.pull();
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    assert_eq!(hub.with_token(&token).get("/api/me").status, 401);
    assert_has(&sandbox.fail(&["nudge", &id, "Secret"]), &["personal/", "roundtable allow"]);
    let chat = ["chat", "cfo", "Secret", "--scope", "personal"];
    assert_has(&sandbox.fail(&chat), &["roundtable allow"]);
    assert_eq!(sandbox.model.count(), 2);
    sandbox.run(&["allow", "--yes"]);
    sandbox.run(&chat);
    assert_eq!(sandbox.git(&["status", "--short"]), " M .roundtable/personal/.gitignore\n");
}

#[test]
fn private_folders_are_ignored_on_an_older_branch_and_git_can_go_back() {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.commit_all();
    sandbox.git(&["branch", "older"]);
    let id = sandbox.discuss("Mine", &["--scope", "personal"]);
    sandbox.write(format!(".roundtable/personal/transcripts/{id}.md"), "Edited");
    sandbox.run(&["show", &id]);
    assert!(sandbox.store().join("salvage").is_dir());
    sandbox.commit_all();
    sandbox.git(&["checkout", "older"]);
    assert_eq!(sandbox.git(&["status", "--short"]) + &sandbox.git(&["clean", "-dn"]), "");
    sandbox.run(&["continue", &id]);
    assert_eq!(sandbox.git(&["status", "--short"]), "");
    sandbox.git(&["checkout", "main"]);
    assert_eq!(sandbox.git(&["status", "--short"]), "");
}
