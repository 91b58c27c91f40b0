//! The roster, libraries, settings, quota rules and self-description.

use crate::support::*;

#[test]
fn a_persona_is_saved_with_a_diff_but_never_by_itself() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/legal.md", "---\nname: counsel\nmodel: sonnet\n---\nOld.\n");
    let [mut lead, mut counsel] = ["lead", "counsel"].map(|who| sandbox.serve_as(who));
    let tried = lead.json("agents_save", json!({"name": "counsel", "content": "New.", "description": "Reads: contracts", "dry_run": true}));
    assert_has(&string(&tried["diff"]), &["+description: \"Reads: contracts\"", "-Old.\n+New."]);
    for (name, content) in [
        ("legal", "Mine."),
        ("Counsel", "Mine."),
        ("counsel/AGENT", "Mine."),
        ("other", "---\nname: counsel\n---\nMine."),
    ] {
        assert_has(
            &counsel.error("agents_save", json!({"name": name, "content": content})),
            &["its own persona"],
        );
    }
    lead.error("agents_save", json!({"name": "../../x", "content": "Out."}));
    assert_has(&sandbox.read(".claude/agents/legal.md"), &["Old."]);
    lead.json("agents_save", json!({"name": "counsel", "content": "New."}));
    assert_eq!(
        lead.json("agents_get", json!({"name": "legal"}))["content"],
        "---\nname: counsel\nmodel: sonnet\n---\nNew.\n"
    );
}

#[test]
fn the_user_confirms_a_throwaway_agent_in_either_generation() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_TOOLSETS", "all");
    let spawn = |name: &str| json!({"name": name, "prompt": "You audit."});
    let mut plain = sandbox.serve();
    assert_has(
        &plain.error("agents_spawn", spawn("a")),
        &["roundtable settings set ask_before_agent_spawn false"],
    );
    assert_has(
        &plain.error("settings_set", json!({"key": "ask_before_agent_spawn", "value": false})),
        &["consent gate"],
    );

    let [mut old, mut new] = [Era::Initialize, Era::Discover]
        .map(|era| Client::connect_with(sandbox.command(&[]), era, json!({"elicitation": {}})));
    for (action, is_refused) in [("decline", true), ("accept", false)] {
        let call = old.begin("agents_spawn", spawn("a"));
        let question = old.receive(|message| message["method"] == "elicitation/create");
        assert_has(&string(&question["params"]["message"]), &["You audit."]);
        old.process.send(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}})
        ));
        assert_eq!(old.finish(call).is_error, is_refused);

        let request = json!({"name": "agents_spawn", "arguments": spawn("b")});
        assert_eq!(
            new.request("tools/call", request.clone())["inputRequests"]["consent"]["method"],
            "elicitation/create"
        );
        assert_eq!(
            new.request(
                "tools/call",
                merged(request, json!({"inputResponses": {"consent": {"action": action}}}))
            )["isError"],
            is_refused
        );
    }
    plain.collaborate(json!({"agents": "a,b"}));
    assert_has(&sandbox.model.latest().system(), &["You audit."]);

    sandbox.run(&["settings", "set", "ask_before_agent_spawn", "false"]);
    plain.json("settings_set", json!({"key": "max_live_throwaway_agents", "value": 2}));
    assert_has(&plain.error("agents_spawn", spawn("c")), &["max_live_throwaway_agents is 2"]);
    plain.json("agents_close", json!({"name": "a"}));
    plain.json("agents_spawn", spawn("c"));
    assert_has(
        &plain.error("start_meeting", json!({"agent": "a", "agenda": "Hi"})),
        &["not found"],
    );
    plain.go_on(json!({"rounds": 2}));
}

#[test]
fn prompts_reach_the_host_and_skills_the_system_prompt_while_running() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("lead");
    client.json("prompts_save", json!({"name": "Release Notes!", "content": "Old."}));
    client.notification("notifications/prompts/list_changed");
    assert_eq!(
        client.json("prompts_save", json!({"name": "release_notes", "content": "Write them."}))["created"],
        false
    );
    assert!(
        column(&client.request("prompts/list", json!({}))["prompts"], "name")
            .contains(&"release-notes".into())
    );
    assert_eq!(
        client.request("prompts/get", json!({"name": "release-notes"}))["messages"][0]["content"]["text"],
        "Write them."
    );

    sandbox.write(".claude/agents/cfo.md", "---\nskills: [Cash Flow, absent]\n---\nYou count.");
    client.json("skills_save", json!({"name": "cash flow", "content": "Count weekly."}));
    assert_eq!(
        sandbox.read(".claude/skills/cash-flow/SKILL.md"),
        "---\nname: cash-flow\ndescription: Count weekly.\n---\nCount weekly.\n"
    );
    assert_has(
        &client.call("start_meeting", json!({"agent": "cfo", "agenda": "Hi"})).notices,
        &["Skill not found: absent"],
    );
    sandbox.run(&["skills", "save", "CASHFLOW", "Count daily."]);
    client.text("say", json!({"meeting_id": "last", "message": "And?"}));
    assert_eq!(
        sandbox.model.received().iter().map(Received::system).collect::<Vec<_>>(),
        ["weekly", "daily"]
            .map(|when| format!("You count.\n\n# Skill: cash-flow\n\nCount {when}."))
    );
}

#[test]
fn settings_are_layered_and_apply_without_a_restart() {
    let mut sandbox = Sandbox::new();
    sandbox.write(".claude/agents/money.md", "---\nname: cfo\neffort: medium\n---\nYou count.");
    let mut client = sandbox.serve_as("lead");
    client
        .collaborate(json!({"agents": "cfo,skeptic@openai,engineer@ollama", "auto_run_rounds": 1}));
    sandbox.run(&["settings", "set", "effort", "low", "--scope", "global"]);
    let set = client.json(
        "settings_set",
        json!({"key": "effort", "value": "high", "scope": "agent", "agent": "cfo"}),
    );
    assert_eq!((&set["inherited"], &set["effective"]), (&json!("medium"), &json!("high")));
    client.go_on(json!({}));
    let efforts = sandbox.model.received().into_iter().map(|it| {
        it.body["output_config"]["effort"]
            .as_str()
            .or(it.body["reasoning_effort"].as_str())
            .unwrap_or("-")
            .to_owned()
    });
    assert_eq!(efforts.collect::<Vec<_>>(), ["medium", "-", "-", "high", "low", "-"]);
    assert_eq!(
        client.json("settings_set", json!({"key": "effort", "value": null, "agent": "cfo"}))["effective"],
        "medium"
    );

    assert_has(
        &client.error("settings_set", json!({"key": "effort", "value": "low", "scope": "agent"})),
        &["its own settings"],
    );
    assert_has(
        &client.error("settings_set", json!({"key": "effort", "value": "https://x"})),
        &["one of none"],
    );
    sandbox.run(&["settings", "set", "inter_agent_messaging", "false"]);
    assert_has(
        &client.error("agents_send", json!({"to": "qa", "body": "Hi"})),
        &["inter_agent_messaging"],
    );
    client.error("memory_add", json!({"content": "Hi", "signal": "qa"}));
    client.error("settings_set", json!({"key": "inter_agent_messaging", "value": null}));
    client.tell("owner", "Hi");
    sandbox.set("ROUNDTABLE_INTER_AGENT_MESSAGING", "true");
    sandbox.serve_as("lead").tell("qa", "Hi");
}

#[test]
fn a_quota_holds_across_processes_and_a_lost_tally() {
    let sandbox = Sandbox::new();
    let rule = json!({"name": "daily", "provider": "anthropic", "metric": "tokens", "period": "day", "threshold": 400, "action": "block"});
    let [mut one, mut two] = ["one", "two"].map(|who| sandbox.serve_as(who));
    let id = one.collaborate(json!({}));
    sandbox.run(&[
        "quota",
        "save",
        "daily",
        "--provider",
        "anthropic",
        "--metric",
        "tokens",
        "--threshold",
        "400",
    ]);
    one.go_on(json!({}));
    two.meet(json!({}));
    assert_has(
        &one.error("continue_collaboration", json!({"collaboration_id": id})),
        &["`daily`", "400 tokens", &id],
    );
    assert_eq!(
        (
            sandbox.model.count(),
            column(&sandbox.data(&id, "quota_applied"), "rule"),
            &one.listed()["status"]
        ),
        (4, vec!["daily".into()], &json!("paused"))
    );

    std::fs::remove_dir_all(sandbox.store().join("local")).unwrap();
    two.error(
        "chat_completion",
        json!({"provider": "anthropic", "messages": [{"role": "user", "content": "Hi"}]}),
    );
    let panel =
        two.json("roundtable_hivemind", json!({"prompt": "Go?", "agents": "anthropic,ollama"}));
    assert_eq!(
        (&panel["anthropic"]["status"], &panel["ollama"]["status"], sandbox.model.count()),
        (&json!("error"), &json!("ok"), 5)
    );

    two.error("quota_rules_delete", json!({"name": "daily"}));
    two.json("quota_rules_save", merged(rule.clone(), json!({"threshold": 300})));
    assert_has(&two.error("quota_rules_save", rule), &["owner"]);
    assert_eq!(two.json("quota_rules_list", json!({}))["rules"][0]["used"], 428);

    sandbox.write(
        ".roundtable/workspace.jsonl",
        format!("damage\n{}", sandbox.read(".roundtable/workspace.jsonl")),
    );
    assert_has(
        &two.error("start_meeting", json!({"agent": "cfo", "agenda": "Hi"})),
        &["cannot be checked", "roundtable repair"],
    );
}

#[test]
fn a_quota_redirects_for_as_long_as_it_applies_and_notifies_once() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_ANTHROPIC_MODEL", "claude-opus-5");
    sandbox.run(&[
        "quota",
        "save",
        "cheap",
        "--provider",
        "anthropic",
        "--threshold",
        "0.0004",
        "--action",
        "redirect",
        "--redirect-to",
        "ollama:small",
    ]);
    sandbox.run(&[
        "quota",
        "save",
        "tell",
        "--provider",
        "anthropic",
        "--threshold",
        "0.0004",
        "--period",
        "month",
        "--action",
        "notify",
    ]);
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.run(&["quota", "delete", "cheap"]);
    sandbox.run(&["continue", &id]);
    assert_eq!(
        sandbox.model.received().iter().map(Received::model).collect::<Vec<_>>(),
        ["claude-opus-5", "small", "claude-opus-5", "claude-opus-5"]
    );
    assert_has(&sandbox.transcript(&id), &["its turns go to ollama:small"]);
    assert_eq!(sandbox.run_json(&["inbox"])["signals"].as_array().unwrap().len(), 1);
}

#[test]
fn the_server_describes_itself_from_its_registry_and_searches_its_manual() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/blank.md", "");
    let mut client = sandbox.serve();
    let described = client.json("capabilities_get", json!({}));
    let families = described["tools"].as_object().unwrap().values();
    let marked: Vec<(String, String)> = families
        .flat_map(|family| family.as_object().unwrap())
        .map(|(name, mark)| (name.clone(), string(mark)))
        .collect();
    let listed = client.request("tools/list", json!({}))["tools"].take();
    let mark = |hints: &Value| {
        if hints["readOnlyHint"] == true {
            "read"
        } else if hints["destructiveHint"] == true {
            "destructive"
        } else {
            "write"
        }
    };
    assert_eq!(
        marked,
        listed
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| (string(&tool["name"]), mark(&tool["annotations"]).into()))
            .collect::<Vec<_>>()
    );
    assert_has(
        &described["switched_off"].to_string(),
        &["backlog_list", "codex CLI was not found"],
    );
    assert_has(&described["failed_to_load"].to_string(), &["blank.md"]);
    assert_eq!(
        client.json("capabilities_get", json!({"topic": "TLS reverse proxy"}))["sections"][0]["heading"],
        "TLS and systemd"
    );
}

#[test]
fn what_is_saved_or_set_can_be_listed_and_read_back() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve_as("lead");
    for kind in ["prompts", "skills"] {
        let content = format!("One of the {kind}.");
        client.json(&format!("{kind}_save"), json!({"name": "Cash Flow", "content": content}));
        let listed = client.json(&format!("{kind}_list"), json!({}));
        assert_eq!(column(&listed[kind], "name"), ["cash-flow"]);
        let read = client.json(&format!("{kind}_get"), json!({"name": "CASH_flow!"}));
        assert_has(&string(&read["content"]), &[&content]);
    }
    client.json("settings_set", json!({"key": "max_live_throwaway_agents", "value": 2}));
    let listed = client.json("settings_list", json!({}));
    let mut settings = listed["settings"].as_array().unwrap().iter();
    let cap = settings.find(|setting| setting["key"] == "max_live_throwaway_agents").unwrap();
    assert_eq!(cap["effective"], 2);
}
