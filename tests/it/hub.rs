//! The hub and the dashboard's routes: who gets in, and what they can reach.

use crate::support::*;

const SECRET: &str = "marzipan";

fn hub(sandbox: &mut Sandbox) -> Hub {
    sandbox.set("ROUNDTABLE_TOOLSETS", "all");
    Hub::start(sandbox, &["serve", "--http", "0"])
}

/// Every route behind the gate, with a body for those that write.
fn routes(id: &str, signal: &str) -> Vec<(String, Option<Value>)> {
    let session = format!("/api/sessions/{id}");
    let lists = [
        "me",
        "sessions",
        &format!("sessions?query={SECRET}"),
        "personas",
        "personas/cfo",
        "inboxes",
        "usage",
        "backlog",
        "choices",
        "problems",
        "evals",
        "triggers",
        "inboxes?history=true",
    ]
    .map(|path| format!("/api/{path}"));
    let reads =
        ["", "?at=3", "/stream", "/prompts/4", "/export", "/brief", &format!("/compare/{id}")]
            .map(|path| format!("{session}{path}"));
    let actions =
        ["nudge", "say", "speak", "pause", "stop", "continue", "end", "ask", "step", "conclude"]
            .map(|action| {
                (
                    session.clone(),
                    Some(json!({"action": action, "message": "Hi", "outcome": "cancelled"})),
                )
            });
    let others = [
        (format!("{session}/fork"), Some(json!({}))),
        (format!("{session}/findings/f-1"), Some(json!({"action": "ticket"}))),
        ("/api/inboxes/reply".into(), Some(json!({"agent": "dev", "id": signal, "text": "Hi"}))),
        ("/api/inboxes/ack".into(), Some(json!({"agent": "dev", "id": signal}))),
    ];
    lists.into_iter().chain(reads).map(|path| (path, None)).chain(actions).chain(others).collect()
}

/// Calls every tool with every argument that it may need, and returns all that came back.
fn try_every_tool(remote: &Remote, known: &Value) -> String {
    let tools = remote.request("tools/list", json!({}))["result"]["tools"].take();
    let mut seen = String::new();
    for tool in tools.as_array().unwrap() {
        let actions = tool["inputSchema"]["properties"]["action"]["enum"]
            .as_array()
            .cloned()
            .unwrap_or(vec![Value::Null]);
        for action in actions {
            let result = remote
                .call(&string(&tool["name"]), merged(known.clone(), json!({"action": action})));
            assert!(
                !result.text.contains("is missing. Pass it"),
                "{}: {}",
                tool["name"],
                result.text
            );
            seen += &format!("{result:?}");
        }
    }
    seen
}

fn truth(sandbox: &Sandbox) -> Vec<String> {
    Sandbox::files(&sandbox.store())
        .into_iter()
        .filter(|(path, _)| !path.starts_with(sandbox.store().join("local")))
        .map(|(_, text)| text)
        .chain(Sandbox::files(&sandbox.project.join(".claude")).into_values())
        .collect()
}

#[test]
fn every_route_and_tool_is_tried_as_nobody_a_viewer_and_another_user() {
    let mut sandbox = Sandbox::new();
    let hub = hub(&mut sandbox);
    let [ann, viewer, other, manager] = [
        ("ann/dev", "editor"),
        ("vic/dev", "viewer"),
        ("bob/dev", "editor"),
        ("max/dev", "manager"),
    ]
    .map(|(who, role)| hub.admit(&sandbox, who, role));
    let shared = string(
        &ann.call("start_collaboration", pair(json!({"scope": "shared"}))).json()["collaborationId"],
    );
    let personal = string(
        &ann.call("start_collaboration", pair(json!({"topic": SECRET}))).json()["collaborationId"],
    );
    ann.call("collection", json!({"action": "create", "name": "own"})).json();
    let note = ann
        .call("memory_add", json!({"content": SECRET, "collection": "own", "signal": "dev"}))
        .json();
    let mail = ann.call("agents_send", json!({"to": "owner", "body": SECRET})).json();
    let signal = string(&note["signal_id"]);
    let ticket = ann.call("backlog_create", json!({"title": "Fix it"})).json()["ticket_id"].take();
    let arguments = |id: &str| {
        let workbench = json!({
            "connection": "x", "sql": "SELECT 1", "direction": "upload", "local_path": "x", "remote_path": "x", "host": "x", "url": "x", "target": "x",
            "function": "x", "mission": "x", "idea_id": "x", "path": "x", "page": "hub", "query": "x", "description": "x",
        });
        merged(
            workbench,
            json!({
                "session_id": id, "collaboration_id": id, "meeting_id": id, "a": id, "b": id, "message_id": mail["message_id"],
                "memory_id": note["memory_id"], "signal_ids": [signal], "name": "own", "member": "bob/dev", "recipient": "dev", "to": "dev",
                "agent": "cfo", "agents": "cfo,skeptic", "participants": "cfo", "messages": [{"role": "user", "content": "x"}], "timeout_seconds": 0,
                "summary": "x", "run_id": id, "agenda": "x", "topic": "x", "message": "x", "prompt": "x", "content": "x", "body": "x", "status": "active",
            "title": "x", "text": "x", "ticket_id": ticket, "ticket_ids": [ticket], "blocked_by": ticket, "approve": true, "key": "effort",

            "table": "decide", "command": "true", "value": "low", "provider": "ollama", "metric": "spend", "period": "day", "threshold": 1,
            }),
        )
    };

    let (before, calls) = (truth(&sandbox), sandbox.model.count());
    for nobody in [hub.stranger(), hub.with_token("rt_guess")] {
        for (path, body) in routes(&shared, &signal)
            .into_iter()
            .chain([("/".into(), None), ("/mcp".into(), Some(json!({})))])
        {
            assert_eq!(nobody.send(&path, body.as_ref()).status, 401, "{path}");
        }
    }
    for (path, body) in routes(&shared, &signal) {
        assert_eq!(
            viewer.send(&path, body.as_ref()).status,
            if body.is_some() { 403 } else { 200 },
            "{path} {body:?}"
        );
    }
    for (path, body) in [
        ("sessions".into(), json!({"topic": "Hi", "fields": {"agents": ["cfo,skeptic"]}})),
        ("backlog".into(), json!({"title": "New"})),
        (format!("backlog/{}", string(&ticket)), json!({"action": "comment", "text": "Hi"})),
        (format!("backlog/{}", string(&ticket)), json!({"action": "delete"})),
        ("personas/new".into(), json!({"content": "You are new.", "version": ""})),
        ("triggers/any".into(), json!({"action": "run"})),
        ("triggers/any".into(), json!({"action": "pause"})),
        ("triggers/any".into(), json!({"action": "resume"})),
    ] {
        let path = format!("/api/{path}");
        assert_eq!(
            [hub.stranger(), viewer.clone()].map(|it| it.send(&path, Some(&body)).status),
            [401, 403],
            "{path}"
        );
    }
    assert_has(
        &try_every_tool(&viewer, &arguments(&shared)),
        &["needs the editor role", "Should we raise now?"],
    );
    assert!(
        truth(&sandbox) == before && sandbox.model.count() == calls,
        "a viewer changed something"
    );

    let anns = || {
        Sandbox::files(&sandbox.store())
            .into_values()
            .filter(|text| {
                text.contains(SECRET) && !text.contains("mail_sent") && text.starts_with('{')
            })
            .collect::<Vec<_>>()
    };
    let before = anns();
    for outsider in [&viewer, &other] {
        let mut seen = try_every_tool(outsider, &arguments(&personal));
        for (path, body) in routes(&personal, &signal) {
            let answer = outsider.send(&path, body.as_ref());
            assert_eq!(answer.status == 200, body.is_none() && !path.contains(&personal), "{path}");
            seen += &answer.text();
        }
        seen += &outsider.call("session_search", json!({"query": SECRET})).text;
        seen += &outsider.request("resources/list", json!({})).to_string();
        for uri in [format!("roundtable://sessions/{personal}"), "roundtable://inbox".into()] {
            seen += &outsider.request("resources/read", json!({"uri": uri})).to_string();
        }
        assert!(!seen.contains(SECRET), "{seen}");
    }
    assert_eq!((anns(), before.len()), (before, 2));
    for insider in [&ann, &manager] {
        assert_has(&insider.get(&format!("/api/sessions/{personal}/export")).text(), &[SECRET]);
    }
    assert_has(&ann.get("/api/inboxes").text(), &[SECRET]);
}

#[test]
fn a_token_is_kept_as_a_hash_fixes_the_identity_and_ends_with_its_streams() {
    let mut sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    let id = sandbox.discuss("Raise?", &[]);
    let token =
        sandbox.run(&["token", "create", "--user", "ann", "--agent", "dev"]).trim().to_owned();
    assert!(!Sandbox::files(&sandbox.root).values().any(|text| text.contains(&token)));
    assert!(!sandbox.git(&["status", "--short", "--untracked-files"]).contains("token"));
    std::fs::remove_dir_all(sandbox.store().join("local")).unwrap();

    let hub = hub(&mut sandbox);
    let ann = hub.with_token(&token);
    assert_has(
        &ann.call("agents_join", json!({"name": "qa"})).text,
        &["your token fixes your name"],
    );
    ann.call("nudge_collaboration", json!({"collaboration_id": id, "message": "Hi"}));
    assert_eq!(sandbox.events(&id).pop().unwrap()["by"], json!({"user": "ann", "agent": "dev"}));

    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}});
    let session = ann.send("/mcp", Some(&hello)).header("mcp-session-id").to_owned();
    let ping = json!({"jsonrpc": "2.0", "id": 2, "method": "ping"});
    let statuses = [&ann, &hub.admit(&sandbox, "bob/dev", "editor")]
        .map(|remote| remote.with("mcp-session-id", &session).send("/mcp", Some(&ping)).status);
    assert_eq!(statuses, [200, 404]);

    let mut stream = ann.get(&format!("/api/sessions/{id}/stream"));
    stream.event().unwrap();
    sandbox.run(&["token", "revoke", &string(&sandbox.run_json(&["token", "list"])[1]["id"])]);
    sandbox.run(&["nudge", &id, SECRET]);
    assert_eq!((ann.get("/api/me").status, stream.event()), (401, None));
}

#[test]
fn a_remote_caller_keeps_to_the_servers_folders_urls_and_personas() {
    let mut sandbox = Sandbox::new();
    sandbox.install("claude");
    sandbox.write("notes.md", SECRET);
    sandbox.write("../outside.md", SECRET);
    sandbox.write(".claude/agents/board.md", "---\nusers: [Ann]\n---\nYou are the board.");
    sandbox.write(".claude/agents/legal.md", "---\nshared_only: true\n---\nYou are legal.");
    let on_cli = sandbox.discuss("Raise?", &["--provider", "claude"]);
    let hub = hub(&mut sandbox);
    let [ann, bob] = [("ann/dev", "editor"), ("bob/dev", "manager")]
        .map(|(who, role)| hub.admit(&sandbox, who, role));
    let meet = |remote: &Remote, extra: Value| {
        remote.call("start_meeting", merged(json!({"agent": "cfo", "agenda": "Hi"}), extra))
    };
    let outside = sandbox.root.join("outside.md");
    for (remote, extra, why) in [
        (&ann, json!({"agent": "notes.md"}), "persona folders"),
        (&ann, json!({"agent": "../../notes"}), "persona folders"),
        (&ann, json!({"agent": outside}), "persona folders"),
        (&bob, json!({"files": [".claude/agents/board.md"]}), "it is a persona"),
        (&bob, json!({"agent": "bord"}), "bord. List the personas"),
        (&ann, json!({"files": ["../absent.md"]}), "outside the project"),
        (&ann, json!({"files": [sandbox.log_path(&on_cli)]}), "in the store"),
        (
            &ann,
            json!({"provider": "openai_compatible", "base_url": "http://localhost:9/v1"}),
            "ALLOWED_BASE_URLS",
        ),
        (&ann, json!({"agent": "cfo@claude"}), "ROUNDTABLE_REMOTE_CLIS"),
        (&ann, json!({"agent": "legal", "scope": "shared"}), "manager role"),
        (&bob, json!({"agent": "legal"}), "shared_only"),
        (&bob, json!({"agent": "board"}), "do not include bob"),
    ] {
        assert_has(&meet(remote, extra).text, &[why]);
    }
    assert_has(
        &ann.call("session_continue", json!({"session_id": on_cli})).text,
        &["ROUNDTABLE_REMOTE_CLIS"],
    );
    assert!(
        ann.call(
            "roundtable_hivemind",
            json!({"prompt": "Hi", "agents": "ollama", "project_roles_dir": ".."})
        )
        .is_error
    );
    assert!(!ann.request("prompts/get", json!({"name": "notes.md"})).to_string().contains(SECRET));
    assert!(!bob.call("list_personas", json!({})).text.contains("board"));
    assert_eq!(sandbox.model.count(), 0);

    meet(&bob, json!({"agent": "legal", "scope": "shared"})).json();
    let anns = meet(&ann, json!({"agent": "board", "scope": "shared", "files": "notes.md", "provider": "openai_compatible", "base_url": format!("{}/v1", sandbox.model.url)})).json();
    assert_has(
        &bob.call("session_fork", json!({"session_id": anns["meetingId"]})).text,
        &["do not include bob"],
    );
    sandbox.set("ROUNDTABLE_REMOTE_CLIS", true);
    let lenient = Hub::start(&sandbox, &["serve", "--http", "127.0.0.1:0"]);
    meet(&lenient.admit(&sandbox, "ann/dev", "editor"), json!({"agent": "cfo@claude"})).json();
}

#[test]
fn the_dashboard_trades_its_token_for_a_cookie_that_other_sites_cannot_use() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    let ui = Hub::start(&sandbox, &["ui"]);
    let traded = ui.stranger().get(ui.url.split_once(&ui.host).unwrap().1);
    assert_eq!((traded.status, traded.header("location")), (303, "/"));
    assert_has(traded.header("set-cookie"), &["HttpOnly", "SameSite=Lax", "Max-Age=604800"]);
    let browser =
        ui.stranger().with("cookie", traded.header("set-cookie").split(';').next().unwrap());
    assert_has(
        browser.get("/").header("content-security-policy"),
        &["default-src 'none'", "script-src 'self';"],
    );

    let nudge = |remote: &Remote| {
        remote
            .send(
                &format!("/api/sessions/{id}"),
                Some(&json!({"action": "nudge", "message": "Hi"})),
            )
            .status
    };
    let own_page = browser.with("origin", &format!("http://{}", ui.host));
    let tries = [
        browser.clone(),
        browser.with("origin", "http://127.0.0.1:1"),
        own_page.with("host", "evil.example"),
        own_page.with("content-type", "text/plain"),
        own_page.with("content-length", "99999999"),
        own_page.clone(),
    ];
    assert_eq!(tries.each_ref().map(nudge), [401, 403, 403, 415, 413, 200]);
    assert_eq!(own_page.send("/mcp", Some(&json!({}))).status, 401);
}

#[test]
fn a_stream_shows_another_processs_text_as_it_comes_and_catches_up() {
    let mut sandbox = Sandbox::new();
    let viewer = &hub(&mut sandbox);
    let viewer = viewer.admit(&sandbox, "vic/dev", "viewer");
    sandbox.model.script([Act::Stall]);
    let mut driver = sandbox.serve();
    let id = driver.collaborate(json!({"background": true, "auto_run_rounds": 1}));
    let path = format!("/api/sessions/{id}/stream");
    let (mut stream, _unread) = (viewer.get(&path), viewer.get(&path));
    let (mark, _) = std::iter::from_fn(|| stream.event())
        .find(|(_, update)| update["state"]["partials"][0]["html"] == "<p>reply</p>\n")
        .unwrap();
    assert!(!sandbox.read(sandbox.log_path(&id)).contains("\"reply"));

    sandbox.model.release();
    driver.idle(&id);
    let (mark, update) = viewer.with("last-event-id", &mark).get(&path).event().unwrap();
    assert_eq!(
        (column(&update["page"]["entries"], "speaker"), &update["isFresh"]),
        (vec!["cfo".into(), "skeptic".into()], &json!(false))
    );
    assert_eq!(
        viewer.with("last-event-id", &mark).get(&path).event().unwrap().1["page"],
        json!({"from": 2, "entries": []})
    );
    assert_eq!(viewer.json("/api/sessions")["total"], 1);
}

#[test]
fn open_streams_are_capped_and_health_follows_the_store() {
    let mut sandbox = Sandbox::new();
    let mut hub = hub(&mut sandbox);
    assert_eq!((hub.stranger().get("/healthz").status, sandbox.store().exists()), (200, false));
    let path = format!("/api/sessions/{}/stream", sandbox.discuss("Raise?", &[]));
    let [ann, bob] = ["ann/dev", "bob/dev"].map(|who| hub.admit(&sandbox, who, "viewer"));
    let streams: Vec<_> = std::iter::repeat_with(|| ann.get(&path))
        .take_while(|answer| answer.status == 200)
        .take(600)
        .collect();
    assert_eq!((streams.len(), bob.get("/api/me").status), (512, 200));
    assert_has(&ann.get("/api/me").text(), &["MAX_STREAMS_PER_TOKEN"]);
    drop(streams);
    eventually("their places are free", || ann.get("/api/me").status == 200);

    std::fs::remove_dir_all(sandbox.store().join("sessions")).unwrap();
    sandbox.write(".roundtable/sessions", "");
    assert_eq!(hub.stranger().get("/healthz").status, 503);
    hub.process.signal(rustix::process::Signal::TERM);
    hub.process.expect_exit(0);
}

#[test]
fn a_bare_name_means_one_users_agent_and_a_revoked_tokens_run_stops() {
    let mut sandbox = Sandbox::new();
    let hub = hub(&mut sandbox);
    let [ann, sam] = ["ann/dev", "sam/owner"].map(|who| hub.admit(&sandbox, who, "editor"));
    hub.admit(&sandbox, "sam/qa", "editor");
    let mail = json!({"to": "qa", "body": SECRET});
    assert_eq!(ann.call("agents_send", mail.clone()).json()["to"], json!(["sam/qa"]));
    hub.admit(&sandbox, "eve/qa", "editor");
    assert_has(&ann.call("agents_send", mail).text, &["eve/qa, sam/qa"]);
    assert_has(&sam.get("/api/inboxes").text(), &[SECRET]);

    sandbox.model.script([Act::Hold]);
    let id = string(
        &ann.call(
            "start_collaboration",
            pair(json!({"auto_run_rounds": 5, "background": true, "scope": "shared"})),
        )
        .json()["collaborationId"],
    );
    sandbox.model.await_holds(1);
    sandbox.run(&["token", "revoke", &string(&sandbox.run_json(&["token", "list"])[3]["id"])]);
    sandbox.model.release();
    assert_eq!((&sandbox.serve().idle(&id)["messageCount"], sandbox.model.count()), (&json!(1), 1));
}

#[test]
fn a_quota_redirect_reaches_no_cli_that_the_caller_may_not_run() {
    let mut sandbox = Sandbox::new();
    sandbox.install("claude");
    sandbox.discuss("Raise?", &[]);
    sandbox.run(&[
        "quota",
        "save",
        "own",
        "--provider",
        "anthropic",
        "--metric",
        "tokens",
        "--threshold",
        "1",
        "--action",
        "redirect",
        "--redirect-to",
        "claude",
    ]);
    let hub = hub(&mut sandbox);
    let ann = hub.admit(&sandbox, "ann/dev", "editor");
    for (tool, arguments) in [
        ("start_collaboration", pair(json!({}))),
        (
            "chat_completion",
            json!({"provider": "anthropic", "messages": [{"role": "user", "content": "Hi"}]}),
        ),
    ] {
        let result = ann.call(tool, arguments);
        assert!(result.is_error && result.notices.contains("ROUNDTABLE_REMOTE_CLIS"), "{result:?}");
    }
}

#[test]
fn a_repair_brings_no_revoked_token_back() {
    let sandbox = Sandbox::new();
    let create = || sandbox.run(&["token", "create", "--user", "ann", "--agent", "dev"]);
    sandbox.run(&["token", "revoke", create().trim()]);
    create();
    let log = ".roundtable/personal/tokens.jsonl";
    sandbox.write(log, sandbox.read(log).replace("\"token_revoked\"", "\"token_"));
    assert_has(&sandbox.spawn(&["repair"]).expect_exit(0).stderr(), &["token create"]);
    assert_eq!(sandbox.run_json(&["token", "list"]), json!([]));
    create();
    assert_eq!(column(&sandbox.run_json(&["token", "list"]), "user"), ["ann"]);
}

#[test]
fn a_user_is_the_same_in_any_case_and_is_told_no_path_of_the_server() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_USER", "Pat");
    sandbox.write(".claude/agents/empty.md", "");
    let id = sandbox.discuss("Raise?", &["--scope", "personal"]);
    let hub = hub(&mut sandbox);
    let pat = hub.admit(&sandbox, "Pat/dev", "viewer");
    assert_eq!(pat.call("session_get", json!({"session_id": "last"})).json()["sessionId"], id);
    assert_eq!(
        pat.call("capabilities_get", json!({})).json()["failed_to_load"],
        json!(["The hub's operator can see 1 problem with `roundtable doctor`."])
    );
}

#[test]
fn a_personal_review_is_its_users_alone() {
    let mut sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    sandbox.write("stats.py", crate::review::BEFORE);
    sandbox.commit_all();
    sandbox.write("stats.py", crate::review::AFTER);
    sandbox
        .model
        .rule(|_| Some(crate::review::found([crate::review::finding("high", SECRET, "xs[1]")])));
    let hub = hub(&mut sandbox);
    let [ann, bob] = ["ann/owner", "bob/owner"].map(|who| hub.admit(&sandbox, who, "editor"));
    let started = ann
        .send(
            "/api/sessions",
            Some(&json!({"fields": {"format": ["review"], "agents": ["openai"]}})),
        )
        .text();
    let session = format!("/api/sessions/{}", string(&json_lines(&started)[0]["sessionId"]));
    eventually("it has its finding", || {
        ann.get(&format!("{session}/findings")).text().contains(SECRET)
    });
    let finding = format!(
        "{session}/findings/{}",
        string(&ann.json(&format!("{session}/findings"))["findings"][0]["id"])
    );
    for path in ["findings", "change", "brief"] {
        assert_eq!(
            [&ann, &bob].map(|it| it.get(&format!("{session}/{path}")).status),
            [200, 404],
            "{path}"
        );
    }
    for action in ["ticket", "dismiss"] {
        assert_eq!(
            bob.send(&finding, Some(&json!({"action": action, "reason": "No."}))).status,
            404
        );
    }
    assert_eq!(
        bob.send("/api/personas/new", Some(&json!({"content": "You are new.", "version": ""})))
            .status,
        403
    );
    assert_eq!([&bob.json("/api/backlog"), &bob.json("/api/usage")["byUser"]], [&json!([]); 2]);
}
