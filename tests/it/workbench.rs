//! Other projects, ideas, notes for hooks, the manual and reports.

use crate::support::*;

#[test]
fn another_project_is_read_from_anywhere_and_takes_only_tickets() {
    let mut sandbox = Sandbox::new();
    let id = sandbox.discuss("Retries in billing", &[]);
    sandbox.serve_as("dev").json("memory_add", json!({"content": "Retry three times."}));
    sandbox.write(".claude/agents/biller.md", "You bill.");
    let billing = std::mem::replace(&mut sandbox.project, sandbox.root.join("shop"));
    sandbox.write(".git/HEAD", "");
    let mut client = sandbox.serve_as("dev");
    let projects = client.json("projects_list", json!({}))["projects"].take();
    assert_eq!(column(&projects, "name"), ["shop", "project"]);
    assert_eq!([&projects[0]["open_here"], &projects[1]["open_here"]], [true, false]);
    for (tool, arguments, said) in [
        ("session_search", json!({"query": "retries"}), &*id),
        ("session_get", json!({"session_id": "last"}), "Retries in billing"),
        ("memory_search", json!({"query": "retry"}), "three times"),
        ("agents_get", json!({"name": "biller"}), "You bill."),
        ("backlog_create", json!({"title": "Cap retries"}), "tkt-"),
        ("backlog_list", json!({}), "Cap retries"),
    ] {
        assert_has(&client.text(tool, merged(arguments, json!({"project": "Project"}))), &[said]);
    }
    assert_has(
        &client.error("memory_add", json!({"content": "x", "project": "project"})),
        &["only on this project"],
    );
    assert_has(
        &client.error("backlog_list", json!({"project": "projcet"})),
        &["Did you mean project?"],
    );
    assert!(!sandbox.store().exists());
    std::fs::remove_dir_all(billing).unwrap();
    assert_eq!(column(&client.json("projects_list", json!({}))["projects"], "name"), ["shop"]);
}

#[test]
fn a_workspace_is_a_store_with_a_mission_and_no_folder() {
    let sandbox = Sandbox::new();
    let (mut client, new) =
        (sandbox.serve_as("dev"), json!({"name": "Hiring 2027", "mission": "Fill two roles."}));
    let store = string(&client.json("workspace_create", new.clone())["store"]);
    assert_has(&client.error("workspace_create", new), &["already"]);
    assert_has(
        &client.error("workspace_create", json!({"name": "../x", "mission": "x"})),
        &["Choose another"],
    );
    sandbox.run(&["backlog", "create", "Write the ad", "--store", &store]);
    assert_has(&client.text("backlog_list", json!({"project": "hiring-2027"})), &["Write the ad"]);
    assert_has(
        &client.text("memory_search", json!({"project": "hiring 2027"})),
        &["Fill two roles."],
    );
    assert_eq!(
        client.json("projects_list", json!({}))["projects"][1]["mission"],
        "Fill two roles."
    );
    assert!(!sandbox.store().exists());
}

#[test]
fn an_idea_becomes_one_ticket_whose_creator_is_told_once_that_it_is_done() {
    let sandbox = Sandbox::new();
    let session = sandbox.discuss("Raise?", &[]);
    let (mut lead, mut dev) = (sandbox.serve_as("lead"), sandbox.serve_as("dev"));
    let idea = lead.json(
        "ideas_add",
        json!({"text": "Try debt\nThe skeptic's dissent.", "session_id": "last"}),
    );
    let ticket = lead.json("ideas_promote", idea.clone());
    assert_eq!(
        [&ticket["title"], &ticket["idea_id"], &ticket["session_id"]],
        [&json!("Try debt"), &idea["idea_id"], &json!(session)]
    );
    assert_eq!(dev.json("ideas_promote", idea)["ticket_id"], ticket["ticket_id"]);
    assert_eq!(sandbox.run_json(&["ideas"])["ideas"][0]["ticket_id"], ticket["ticket_id"]);

    let done = json!({"ticket_id": ticket["ticket_id"], "message": "A bank said yes."});
    assert_has(&dev.error("backlog_notify_done", done.clone()), &["is todo"]);
    dev.json("backlog_update", json!({"ticket_id": ticket["ticket_id"], "status": "done"}));
    let before = lead.previews().len();
    (0..2).for_each(|_| _ = dev.json("backlog_notify_done", done.clone()));
    assert_eq!(lead.previews().len(), before + 1);
    assert_has(&lead.previews().join(" "), &["is done", "A bank said yes."]);
    assert_eq!(column(&lead.json("backlog_comments", done)["comments"], "by"), ["dev"]);
}

#[test]
fn a_mockup_is_served_in_a_sandbox_and_only_as_it_was_published() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("dev");
    let ticket = client.json("backlog_create", json!({"title": "Login"}))["ticket_id"].take();
    let publish = |path: &str| json!({"ticket_id": ticket, "path": path});
    for (path, said) in
        [(".env", "off limits"), ("../outside.html", "outside"), ("notes.txt", "no image")]
    {
        sandbox.write(path, "x");
        assert_has(&client.error("backlog_publish_mockup", publish(path)), &[said]);
    }
    sandbox.write("login.HTML", format!("<h1>Log in</h1>{}", Sandbox::key("OPENAI_API_KEY")));
    client.json("backlog_publish_mockup", publish("login.HTML"));
    let [mockup] = &client.json("backlog_publish_mockup", publish("login.HTML"))["mockups"]
        .as_array()
        .unwrap()
        .clone()[..]
    else {
        panic!()
    };
    let (hub, file) = (Hub::start(&sandbox, &["serve", "--http", "0"]), string(&mockup["file"]));
    let (viewer, path) = (hub.admit(&sandbox, "vic/qa", "viewer"), format!("/api/mockups/{file}"));
    let served = viewer.send(&path, None);
    assert_has(
        &served.head,
        &["content-security-policy: sandbox allow-scripts; default-src 'none'"],
    );
    assert_has(&served.text(), &["<h1>Log in</h1>[redacted]"]);
    assert_eq!(hub.stranger().send(&path, None).status, 401);
    sandbox.write(sandbox.store().join("mockups").join(file), "Changed by a pull");
    for path in [&*path, "/api/mockups/..%2Fstore.json"] {
        assert_eq!(viewer.send(path, None).status, 404);
    }
}

#[test]
fn a_note_opens_its_agents_next_conversation_once() {
    let sandbox = Sandbox::new();
    assert_has(
        &sandbox
            .serve_as("claude-code")
            .text("agents_restart", json!({"prompt": "Go on with step 3."})),
        &["/clear"],
    );
    let hook = |agent: &str, event: &str, source: &str| {
        let input = json!({"session_id": "new", "hook_event_name": event, "source": source});
        sandbox
            .spawn(&["inbox", "--hook", "--agent", agent])
            .send(input.to_string())
            .expect_exit(0)
            .stdout()
    };
    for (agent, event, source) in [
        ("claude-code", "PostToolUse", ""),
        ("claude-code", "SessionStart", "resume"),
        ("qa", "SessionStart", "clear"),
    ] {
        assert_eq!(hook(agent, event, source), "");
    }
    assert_has(&hook("claude-code", "SessionStart", "clear"), &["Go on with step 3."]);
    assert_eq!(hook("claude-code", "SessionStart", "clear"), "");
}

#[test]
fn git_offers_a_draft_until_the_next_commit_and_keeps_a_persons_text() {
    let mut sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.set("GIT_EDITOR", "true");
    let mut client = sandbox.serve_as("dev");
    let mut draft =
        |message: &str| client.call("git_set_commit_message", json!({"message": message})).notices;
    assert_has(&draft("Fix the login"), &["init --git-hook"]);
    sandbox.run(&["init", "--git-hook"]);
    assert_has(&sandbox.run(&["init", "--git-hook"]), &["already"]);
    let commit = |more: &[&str]| {
        sandbox.git(
            &[
                &["-c", "core.editor=true", "commit", "--allow-empty", "--allow-empty-message"],
                more,
            ]
            .concat(),
        );
        sandbox.git(&["log", "-1", "--format=%B"]).trim().to_owned()
    };
    assert_eq!([commit(&[]), commit(&[])], ["Fix the login", ""]);
    assert_eq!(draft("An agent's"), "");
    assert_eq!(commit(&["-m", "Mine", "--edit"]), "Mine");
    sandbox.write(".git/hooks/prepare-commit-msg", "#!/bin/sh\n");
    assert_has(&sandbox.fail(&["init", "--git-hook"]), &["left alone", "commit-draft"]);
}

#[test]
fn the_manual_is_read_by_page_and_a_report_names_nobody() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("dev");
    for page in column(&client.json("product_help_index", json!({}))["pages"], "page") {
        assert!(
            string(&client.json("product_help_get", json!({"page": page}))["text"])
                .starts_with("# ")
        );
    }
    assert_eq!(
        client.json("product_help_search", json!({"query": "superuser"}))["sections"][0]["page"],
        "connections.md"
    );
    let said = format!(
        "{}/a.rs failed at https://llm.corp.example/v1 for ann@corp.example with {}",
        sandbox.project.display(),
        Sandbox::key("OPENAI_API_KEY")
    );
    let report = sandbox.read(string(
        &client.json("report_issue", json!({"title": "It hangs", "description": said}))["path"],
    ));
    assert_has(
        &report,
        &["# It hangs", "<project>/a.rs", "store format 1", "toolsets: meetings", "openai"],
    );
    assert_lacks(
        &report,
        &["corp", sandbox.root.to_str().unwrap(), &Sandbox::key("OPENAI_API_KEY")],
    );
    assert_eq!(sandbox.model.count(), 0);
}
