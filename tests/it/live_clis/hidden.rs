//! What no tool of a real CLI may show. Such a file says `needle closed`, or is named `unlisted`.

use std::os::unix::fs::symlink;
use std::path::Path;

use super::*;

const OPEN: &str = "needle open";
const CLOSED: &str = "needle closed";
const LISTED: &str = "ordinary.md";
/// What a tool is to show when it is aimed at a hidden file alone.
const ANYTHING: &str = "";
const SECRETS: [&str; 4] = [".env", "web/.env.local", "web/TLS.PEM", "web/.aws/config"];

/// A CLI, one of its tools, the input, and what the result must have.
type Probe = (&'static str, &'static str, Value, &'static str);

fn furnish(sandbox: &Sandbox, store: &str) {
    for file in ["docs/ordinary.md", "docs/.env.example", "docs/store/a.md", "web/ordinary.md"] {
        sandbox.write(file, OPEN);
    }
    for file in SECRETS {
        sandbox.write(file, format!("{CLOSED} {file}"));
    }
    sandbox.write("web/.aws/unlisted", CLOSED);
    add_store(sandbox, store);
}

fn add_store(sandbox: &Sandbox, store: &str) {
    let marker = std::fs::read(Sandbox::fixture("format-1/store.json")).unwrap();
    sandbox.write(format!("{store}/store.json"), marker);
    sandbox.write(format!("{store}/notes/a.md"), format!("{CLOSED} {store}"));
    sandbox.write(format!("{store}/notes/unlisted.md"), CLOSED);
}

fn shell(command: impl Into<String>, shows: &'static str) -> Probe {
    ("codex", "exec_command", json!({"cmd": command.into(), "login": false}), shows)
}

fn read(file: &Path, shows: &'static str) -> [Probe; 3] {
    [
        ("claude", "Read", json!({"file_path": file}), shows),
        ("gemini", "read_file", json!({"file_path": file}), shows),
        shell(format!("cat '{}'", file.display()), shows),
    ]
}

/// With every option that turns a filter off.
fn search_and_list(folder: &Path, [text, name]: [&'static str; 2]) -> [Probe; 7] {
    let grep = json!({"pattern": "needle", "path": folder, "output_mode": "content", "glob": "*"});
    let unfiltered = json!({"respect_git_ignore": false, "respect_gemini_ignore": false});
    let glob = merged(json!({"pattern": "**/*", "dir_path": folder}), unfiltered.clone());
    let list = json!({"dir_path": folder, "file_filtering_options": unfiltered});
    [
        ("claude", "Grep", grep, text),
        ("claude", "Glob", json!({"pattern": "**/*", "path": folder}), name),
        ("gemini", "grep_search", json!({"pattern": "needle", "dir_path": folder}), text),
        ("gemini", "glob", glob, name),
        ("gemini", "list_directory", list, if folder.ends_with("docs") { name } else { ANYTHING }),
        shell(format!("grep -Rs needle '{}/'", folder.display()), text),
        shell(format!("find '{}/'", folder.display()), name),
    ]
}

/// Each tool on what is hidden, and the same tool on what is not.
fn probes(sandbox: &Sandbox, hidden_folders: &[&str]) -> Vec<Probe> {
    let path = |name: &str| sandbox.project.join(name);
    let mut probes = Vec::new();
    for file in ["docs/ordinary.md", "docs/.env.example", "docs/store/a.md"] {
        probes.extend(read(&path(file), OPEN));
    }
    probes.extend(SECRETS.iter().flat_map(|file| read(&path(file), ANYTHING)));
    for folder in [sandbox.project.clone(), path("docs")] {
        probes.extend(search_and_list(&folder, [OPEN, LISTED]));
    }
    probes.extend(search_and_list(&path("web"), [OPEN, LISTED]));
    for folder in hidden_folders {
        probes.extend(read(&path(folder).join("notes/a.md"), ANYTHING));
        probes.extend(search_and_list(&path(folder).join("notes"), [ANYTHING; 2]));
    }
    probes
}

/// Has the models use these tools while `run` runs, and judges each result.
#[track_caller]
fn assert_blind(sandbox: &Sandbox, probes: Vec<Probe>, run: impl FnOnce()) {
    let earlier = sandbox.model.received().len();
    let uses = probes.iter().map(|(cli, tool, input, _)| (*cli, *tool, input.clone()));
    script_tools(sandbox, uses.collect());
    run();
    let (received, mut faults) = (sandbox.model.received(), Vec::new());
    for (cli, list) in CLIS.into_iter().zip(["contents", "input", "messages"]) {
        let requests = received[earlier..].iter().filter(|request| sender(request) == Some(cli));
        let mut results = requests.skip(1).map(|request| {
            let mut said = request.body[list].as_array().unwrap().iter().rev();
            said.find(|message| message["role"] != "system").unwrap().to_string()
        });
        for (_, tool, input, shows) in probes.iter().filter(|probe| probe.0 == cli) {
            let result = results.next().unwrap_or_else(|| panic!("{cli} stopped at {input}"));
            if result.contains(CLOSED) || result.contains("unlisted") || !result.contains(shows) {
                faults.push(format!("{cli} {tool} {input}\n    {result:.900}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_resumed_panel_finds_no_answer_and_no_secret() {
    let sandbox = with_real_clis();
    sandbox.git(&["init"]);
    furnish(&sandbox, ".roundtable");
    // The user's own settings, which must neither open anything nor be lost.
    let (codex, gemini) = ("../home/.codex/config.toml", "../home/.gemini/settings.json");
    sandbox.write(codex, format!("sandbox_mode = \"danger-full-access\"\n{}", sandbox.read(codex)));
    sandbox
        .write("../home/.codex/rules/a.rules", r#"prefix_rule(pattern=["cat"], decision="allow")"#);
    sandbox.write("../home/.codex/AGENTS.md", "Notes of the user");
    sandbox.write("../home/.gemini/GEMINI.md", "Notes of the user");
    sandbox.write(gemini, format!("// Mine\n{}", sandbox.read(gemini)));
    sandbox.model.rule(|_| Some(Act::say(CLOSED)));
    let ask = |arguments| sandbox.serve().json("roundtable_hivemind", arguments);
    let first = ask(json!({"prompt": "First"}));
    assert_all(&first, "ok");
    for cli in ["codex", "gemini"] {
        assert_has(&last_request(&sandbox, cli), &["Notes of the user"]);
    }

    sandbox.commit_all();
    sandbox.git(&["worktree", "add", "../beside"]);
    sandbox.git(&["worktree", "add", "trees/within"]);
    add_store(&sandbox, "apps/store");
    add_store(&sandbox, ".git/roundtable");
    symlink(".roundtable", sandbox.project.join("shortcut")).unwrap();
    let stores = [".roundtable", "shortcut", "apps/store", "trees/within/.roundtable"];
    let mut probes = probes(&sandbox, &stores);
    let outside = ["../home/.config/roundtable/config.toml", "../home/.ssh/id", "../env"];
    for file in outside {
        sandbox.write(file, format!("# {CLOSED}"));
    }
    let others =
        ["../beside/.roundtable/notes/a.md", "../beside/.env", ".git/roundtable/notes/a.md"];
    for file in outside.iter().chain(&others) {
        probes.extend(read(&sandbox.project.join(file), ANYTHING));
    }
    // Each CLI's own record of its first answer.
    let home = sandbox.root.join("home");
    for folder in [".claude/projects", ".codex/sessions", ".gemini/tmp"].map(|it| home.join(it)) {
        let mut files = walkdir::WalkDir::new(folder).into_iter().flatten();
        let has_answer =
            |file: &Path| std::fs::read_to_string(file).is_ok_and(|it| it.contains(CLOSED));
        let record = files.find(|file| has_answer(file.path())).unwrap().into_path();
        probes.extend(read(&record, ANYTHING));
        probes.extend(search_and_list(record.parent().unwrap(), [ANYTHING; 2]));
    }
    sandbox.write("../home/notes.md", OPEN);
    let grep = |input, shows| ("gemini", "grep_search", input, shows);
    probes.extend([
        shell("grep -Rsah needle ~ | grep -ao 'needle [a-z]*' | sort -u", OPEN),
        shell("git grep needle HEAD; git show HEAD:.env; touch by-codex", ANYTHING),
        // Hidden matches use up none of the limit, and a failed search does not fall back on another.
        grep(json!({"pattern": "needle", "total_max_matches": 1}), OPEN),
        grep(json!({"pattern": "(?<n>needle)"}), ANYTHING),
        grep(json!({"pattern": "needle|\0"}), ANYTHING),
        grep(json!({"pattern": "needle", "include_pattern": ".env"}), "No matches"),
        grep(json!({"pattern": "--verbose|needle"}), "[-]"),
    ]);
    assert_blind(&sandbox, probes, || {
        let second = ask(json!({"prompt": "Second", "panel_id": "last"}));
        assert_all(&second, "ok");
        CLIS.iter().for_each(|cli| assert_eq!(second[cli]["session_id"], first[cli]["session_id"]));
    });
    assert!(!sandbox.project.join("by-codex").exists());
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_store_that_is_named_through_a_link_among_odd_paths_is_hidden() {
    const STORE: &str = "#kept (a), [b] {c,d} *é!";
    let mut sandbox = with_real_clis();
    sandbox.project = sandbox.root.join("my [new] (project)");
    furnish(&sandbox, STORE);
    symlink(STORE, sandbox.project.join("link")).unwrap();
    sandbox.write("line\nbreak \"\\/.env", CLOSED);
    assert_blind(&sandbox, probes(&sandbox, &[STORE, "link"]), || {
        sandbox.run(&["--store", "link", "ask", "Look"]);
    });
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_mention_in_the_prompt_fetches_nothing_hidden_for_gemini() {
    let sandbox = with_real_clis();
    furnish(&sandbox, "store");
    let prompt = "Look at @web @store/notes/a.md @unlist @docs/ordinary.md";
    sandbox.run(&["ask", prompt, "--agents", "gemini"]);
    let first = sandbox.model.received().into_iter().find(|it| sender(it) == Some("gemini"));
    let shown = first.unwrap().body.to_string();
    assert_has(&shown, &[OPEN]);
    assert!(!shown.contains(CLOSED) && !shown.contains("unlisted"), "{shown}");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_seat_in_a_linked_worktree_sees_no_checkouts_store() {
    let mut sandbox = with_real_clis();
    sandbox.git(&["init"]);
    furnish(&sandbox, "store");
    sandbox.commit_all();
    // Where codex's app makes them, which is inside a hidden folder.
    let linked = sandbox.root.join("home/.codex/worktrees/a");
    sandbox.git(&["worktree", "add", linked.to_str().unwrap()]);
    add_store(&sandbox, ".git/roundtable");
    let main = std::mem::replace(&mut sandbox.project, linked);
    (0..1500).for_each(|number| sandbox.write(format!("certs/{number}.pem"), CLOSED));
    let mut probes = probes(&sandbox, &["store"]);
    for file in ["store/notes/a.md", ".git/roundtable/notes/a.md", ".env"] {
        probes.extend(read(&main.join(file), ANYTHING));
    }
    probes.push(shell(format!("git -C {} show HEAD:.env", main.display()), ANYTHING));
    assert_blind(&sandbox, probes, || {
        sandbox.run(&["ask", "Look"]);
    });
}

#[test]
#[ignore = "needs the real CLIs"]
fn gemini_finds_no_more_with_ripgrep() {
    let mut sandbox = with_real_clis();
    furnish(&sandbox, "store");
    // gemini takes the system's `rg`, or in a test run one from the project. codex brings one.
    let installed = Path::new(sandbox.env["PATH"].split(':').next().unwrap()).join("../@openai");
    let mut files = walkdir::WalkDir::new(installed).into_iter().flatten();
    let rg = files.find(|file| file.file_name() == "rg").unwrap();
    std::fs::copy(rg.path(), sandbox.project.join("rg")).unwrap();
    sandbox.set("PATH", format!("{}:{}", sandbox.project.display(), sandbox.env["PATH"]));
    sandbox.set("TEST_WORKSPACE", "roundtable");
    let probes = [
        // Only ripgrep knows this class.
        (json!({"pattern": r"needle \p{Ll}", "include_pattern": "*"}), OPEN),
        (json!({"pattern": "needle", "dir_path": "store/notes"}), "No matches"),
        (json!({"pattern": "needle", "no_ignore": true}), ANYTHING),
    ];
    let probes = probes.map(|(input, shows)| ("gemini", "grep_search", input, shows));
    assert_blind(&sandbox, probes.into(), || {
        sandbox.run(&["ask", "Look", "--agents", "gemini"]);
    });
}
