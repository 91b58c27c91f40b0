//! What our own tools show a seat, and what they keep from it.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

const SECRET: &str = "marzipan";

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.write("src/lock.rs", "fn lock() {}\n\nfn unlock() {}\n");
    sandbox.write("README.md", "Locks.\n");
    sandbox.commit_all();
    sandbox
}

#[test]
fn a_seat_reads_searches_and_lists() {
    let sandbox = repository();
    sandbox.write("win.txt", "one\r\nunlock\r\n");
    sandbox.write(
        "wide.txt",
        [0xff, 0xfe]
            .into_iter()
            .chain("unlock é\n".encode_utf16().flat_map(u16::to_le_bytes))
            .collect::<Vec<_>>(),
    );
    sandbox.write("blob.bin", b"\0\0unlock\0");
    let absolute = sandbox.project.join("README.md");
    let results = sandbox.results_of(
        "read",
        vec![
            ("read_file", json!({"path": "src/lock.rs", "start_line": 2, "end_line": 3})),
            ("read_file", json!({"path": absolute})),
            ("grep", json!({"pattern": "unlock"})),
            ("grep", json!({"pattern": "(?i)^LOCK|k$", "glob": "*.{md,txt}"})),
            ("grep", json!({"pattern": "fn", "path": "src/lock.rs", "offset": 1})),
            ("list_files", json!({})),
            ("list_files", json!({"path": "src/", "glob": "*.md"})),
            ("read_file", json!({"path": "/src"})),
            ("read_file", json!({"path": "blob.bin"})),
        ],
    );
    let expected = [
        "2|\n3| fn unlock() {}",
        "1| Locks.",
        "src/lock.rs:3: fn unlock() {}\nwide.txt:1: unlock é\nwin.txt:2: unlock",
        "README.md:1: Locks.\nwin.txt:2: unlock",
        "src/lock.rs:3: fn unlock() {}",
        "README.md\nblob.bin\nsrc/lock.rs\nwide.txt\nwin.txt",
        "There are no such files.",
        "Error: src is a folder. Use list_files.",
        "Error: blob.bin is binary.",
    ];
    assert_eq!(results, expected);
}

#[test]
fn a_seat_reads_gits_history() {
    let sandbox = repository();
    sandbox.git(&["checkout", "-b", "fix"]);
    sandbox.write("src/lock.rs", "fn lock() {}\n\nfn release() {}\n");
    sandbox.git(&["commit", "-am", "Rename unlock"]);
    sandbox.write("README.md", "Locks, and keys.\n");
    sandbox.write("new file.rs", "");
    let index = std::fs::read(sandbox.project.join(".git/index")).unwrap();
    let results = sandbox.results_of(
        "read",
        vec![
            ("git_diff", json!({})),
            ("git_diff", json!({"rev": "main...HEAD", "path": "src"})),
            ("git_log", json!({"rev": "main..fix"})),
            ("git_show", json!({})),
            ("git_show", json!({"rev": "main", "path": "src/lock.rs", "start_line": 3})),
            ("git_blame", json!({"path": "src/lock.rs", "start_line": 3})),
            ("git_log", json!({"rev": "nowhere"})),
        ],
    );
    let expected: [&[&str]; 7] = [
        &["+Locks, and keys.", "not track yet: new file.rs"],
        &["-fn unlock", "+fn release"],
        &["Pat: Rename unlock"],
        &["Rename unlock", "+fn release"],
        &["3| fn unlock() {}"],
        &["3| ", " Pat | fn release() {}"],
        &["`nowhere` is no commit"],
    ];
    results.iter().zip(expected).for_each(|(result, parts)| assert_has(result, parts));
    assert_lacks(&results[2], &["Work"]);
    assert_eq!(std::fs::read(sandbox.project.join(".git/index")).unwrap(), index);
}

#[test]
fn no_tool_shows_a_secret_the_store_what_is_ignored_or_what_is_outside() {
    let sandbox = repository();
    let id = sandbox.discuss(SECRET, &[]);
    let transcript = format!(".roundtable/transcripts/{id}.md");
    for path in [
        ".env",
        "deploy/prod.pem",
        "build/out.txt",
        "gone.key",
        "../outside.txt",
        "nested/.roundtable/x.md",
        "odd\t.env",
    ] {
        sandbox.write(path, SECRET);
    }
    sandbox.write("deploy.sh", "push ghp_marzipan1B2c3D4e5F6g7H8i9J0k1L2m3N4o5\n");
    for (link, target) in [
        ("to-env", ".env"),
        ("to-outside", "../outside.txt"),
        ("up", ".."),
        ("to-store", ".roundtable"),
        ("to-build", "build"),
    ] {
        symlink(target, sandbox.project.join(link)).unwrap();
    }
    sandbox.commit_all();
    let blob = sandbox.git(&["rev-parse", "HEAD:.env"]);
    sandbox.git(&["rm", "gone.key"]);
    sandbox.write(".gitignore", "build/\n");
    sandbox.write(".env", format!("{SECRET}2"));
    let paths = [
        ".env",
        "src/../.env",
        "deploy/prod.pem",
        "build/out.txt",
        "gone.key",
        "../outside.txt",
        &transcript,
        "nested/.roundtable/x.md",
        ".git/config",
        "to-env",
        "to-outside",
        "up/outside.txt",
        "to-build/out.txt",
        &transcript.replace(".roundtable", "to-store"),
        "deploy.sh",
        ".",
        "up",
        ":(glob)**",
    ];
    let mut seen = Vec::new();
    for tool in ["read_file", "git_show", "git_blame", "git_diff"] {
        seen.extend(
            sandbox.results_of("read", paths.map(|path| (tool, json!({"path": path}))).into()),
        );
    }
    seen.extend(sandbox.results_of(
        "read",
        paths.map(|path| ("grep", json!({"path": path, "pattern": "marz.pan"}))).into(),
    ));
    for tool in ["git_show", "git_diff", "git_log"] {
        let revs = [
            "HEAD",
            "HEAD~",
            "HEAD~..HEAD",
            "HEAD:.env",
            ":.env",
            blob.trim(),
            "HEAD^{tree}",
            "--output=written",
            "HEAD~:.env..HEAD:.env",
        ];
        seen.extend(sandbox.results_of("read", revs.map(|rev| (tool, json!({"rev": rev}))).into()));
    }
    assert_lacks(&seen.concat(), &[SECRET, &sandbox.root.display().to_string()]);
    assert_has(&seen.concat(), &["push [redacted]", "git ignores it", "outside the project"]);
    assert!(!sandbox.project.join("written").exists());
    assert_lacks(
        &sandbox.results_of("read", vec![("list_files", json!({}))])[0],
        &[".env", ".pem", "build/", "roundtable", ".git/", "outside.txt"],
    );
}

#[test]
fn no_setting_of_the_repository_runs_a_program() {
    let sandbox = repository();
    let (program, ran) = (sandbox.root.join("program"), sandbox.root.join("ran"));
    sandbox.write(&program, format!("#!/bin/sh\necho \"$0 $*\" >> {}\n", ran.display()));
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.write(".gitattributes", "*.rs diff=x filter=x\n*.md diff=y filter=a=b\n");
    sandbox.commit_all();
    sandbox.write("src/lock.rs", "fn changed() {}\n");
    sandbox.write("README.md", "Changed.\n");
    let program = program.to_str().unwrap();
    for key in [
        "diff.external",
        "diff.x.command",
        "diff.y.textconv",
        "filter.x.clean",
        "filter.x.smudge",
        "filter.a=b.process",
        "core.pager",
        "pager.log",
        "core.fsmonitor",
        "gpg.program",
    ] {
        sandbox.git(&["config", key, program]);
    }
    for (key, value) in [
        ("filter.x.required", "true"),
        ("log.showSignature", "true"),
        ("diff.noprefix", "true"),
        ("color.ui", "always"),
        ("core.worktree", "../../home"),
        ("blame.ignoreRevsFile", "absent"),
    ] {
        sandbox.git(&["config", key, value]);
    }
    let each = |path| {
        ["git_diff", "git_log", "git_show", "git_blame"].map(|tool| (tool, json!({"path": path})))
    };
    let results = sandbox.results_of("read", [each("src/lock.rs"), each("README.md")].concat());
    assert_has(&results.concat(), &["+fn changed", "+Changed."]);
    assert_lacks(&results.concat(), &["Error", "\x1b"]);
    assert_eq!(std::fs::read_to_string(ran).ok(), None);
}

#[test]
fn over_a_hub_the_personas_are_hidden_too() {
    let sandbox = repository();
    sandbox.write(".claude/agents/hr.md", SECRET);
    let calls = || {
        vec![
            ("read_file", json!({"path": ".claude/agents/hr.md"})),
            ("grep", json!({"pattern": "marz"})),
            ("git_diff", json!({"rev": "HEAD~"})),
            ("read_file", json!({"path": "README.md"})),
        ]
    };
    sandbox.commit_all();
    assert_has(&sandbox.results_of("read", calls())[..3].concat(), &[SECRET]);
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    sandbox.model.script([Act::Call(calls())]);
    let remote = hub.admit(&sandbox, "sam/dev", "editor");
    remote.call(
        "start_meeting",
        json!({"agent": "cfo", "agenda": "Go?", "provider": "openai", "tools": "read"}),
    );
    let results = sandbox.model.latest().results().concat();
    assert!(results.contains("1| Locks.") && !results.contains(SECRET), "{results}");
}

#[test]
fn gits_own_settings_say_what_is_ignored_and_a_store_is_hidden_under_any_name() {
    let sandbox = repository();
    sandbox.run(&["--store", "older", "ask", SECRET, "--agents", "openai"]);
    sandbox.write("../my excludes", "/mine.txt\n");
    sandbox.write(".gitignore", "OTHER.txt\n");
    sandbox.git(&["config", "core.excludesFile", "../my excludes"]);
    sandbox.git(&["config", "core.ignoreCase", "true"]);
    ["mine.txt", "other.txt"].iter().for_each(|path| sandbox.write(path, SECRET));
    sandbox.commit_all();
    let calls = vec![
        ("grep", json!({"pattern": "marz"})),
        ("read_file", json!({"path": "mine.txt"})),
        ("git_show", json!({})),
        ("list_files", json!({"glob": "!*.rs, .git*"})),
    ];
    let results = sandbox.results_of("read", calls);
    assert_lacks(&results.concat(), &[SECRET]);
    assert_has(&results[2], &["Left out as off limits"]);
    assert_eq!(results[3], "README.md");
}
