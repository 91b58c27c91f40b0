//! Presets, the user's own endpoints and aliases, bare models, and the defaults among them.

use crate::support::*;

const WORK: &str = "[endpoints.work]\nbase_url = 'URL/v1'\n";

fn with_preset(sandbox: &mut Sandbox, name: &str, variable: &str, url: &str) {
    sandbox.set(&format!("{}_BASE_URL", name.to_uppercase()), url);
    sandbox.set(variable, Sandbox::key(variable));
}

fn with_presets(presets: &[(&str, &str)]) -> Sandbox {
    let mut sandbox = Sandbox::without_keys();
    let url = sandbox.model.url.clone();
    presets.iter().for_each(|(name, variable)| with_preset(&mut sandbox, name, variable, &url));
    sandbox
}

const THREE: [(&str, &str); 3] =
    [("openrouter", "OPENROUTER_API_KEY"), ("google", "GEMINI_API_KEY"), ("groq", "GROQ_API_KEY")];

#[test]
fn each_preset_needs_only_its_key() {
    for (name, variable, path) in [
        ("openrouter", "OPENROUTER_API_KEY", "/api/v1/chat/completions"),
        (
            "google",
            "GOOGLE_API_KEY",
            "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
        ),
        ("groq", "GROQ_API_KEY", "/openai/v1/chat/completions"),
        ("deepseek", "DEEPSEEK_API_KEY", "/chat/completions"),
        ("xai", "XAI_API_KEY", "/v1/chat/completions"),
        ("mistral", "MISTRAL_API_KEY", "/v1/chat/completions"),
        ("cerebras", "CEREBRAS_API_KEY", "/v1/chat/completions"),
        ("fireworks", "FIREWORKS_API_KEY", "/inference/v1/chat/completions"),
        ("moonshot", "MOONSHOT_API_KEY", "/v1/chat/completions"),
        ("azure", "AZURE_OPENAI_API_KEY", "/openai/v1/responses"),
        ("bedrock", "AWS_BEARER_TOKEN_BEDROCK", "/anthropic/v1/messages"),
    ] {
        let sandbox = with_presets(&[(name, variable)]);
        let result =
            sandbox.serve().call("start_meeting", json!({"agent": "cfo", "agenda": "Runway?"}));
        assert_has(&result.notices, &[&format!("Using {name}:"), variable]);
        let request = sandbox.model.latest();
        assert_eq!(request.line, format!("POST {path}"));
        assert!(
            request.headers.values().any(|value| value.ends_with(&Sandbox::key(variable))),
            "{name}"
        );
        let turn = &sandbox.data(&string(&result.json()["meetingId"]), "turn_completed")[0];
        assert!(turn["cost"]["micro_usd"].as_u64() > Some(0), "{name}: {turn}");
    }
}

#[test]
fn a_local_preset_is_asked_for_its_model_and_is_free() {
    let mut sandbox = Sandbox::without_keys();
    sandbox.set("VLLM_BASE_URL", format!("{}/served/v1", sandbox.model.url));
    let mut client = sandbox.serve();
    assert_has(
        &client.error("start_meeting", json!({"agent": "cfo@vllm", "agenda": "Runway?"})),
        &["has no chat model"],
    );
    sandbox.model.install(&["text-embedding", "qwen"]);
    let id = client.meet(json!({"agent": "cfo@vllm"}));
    assert_eq!(sandbox.model.latest().model(), "qwen");
    assert_eq!(sandbox.data(&id, "turn_completed")[0]["cost"]["micro_usd"], 0);
}

#[test]
fn three_endpoints_survive_a_kill_and_each_sees_only_its_own_key() {
    let (mut sandbox, servers) = (Sandbox::new(), [(); 3].map(|()| Model::start()));
    let variables = ["OPENROUTER_API_KEY", "GEMINI_API_KEY", "WORK_KEY"];
    with_preset(&mut sandbox, "openrouter", variables[0], &servers[0].url);
    with_preset(&mut sandbox, "google", variables[1], &servers[1].url);
    sandbox.set(variables[2], Sandbox::key(variables[2]));
    sandbox.configure(&format!(
        "[endpoints.work]\nbase_url = '{}/v1'\nkey_env = 'WORK_KEY'",
        servers[2].url
    ));
    servers[0].script([Act::say(&format!("Mine is {}.", Sandbox::key(variables[0])))]);
    servers[2].script([Act::Hold]);

    let mut first = sandbox.spawn(&[
        "discuss",
        "Raise?",
        "--agents",
        "openrouter:vendor/a,google:b,cfo@work:c",
        "--rounds",
        "2",
    ]);
    servers[2].await_holds(1);
    first.kill();
    let id = string(&sandbox.run_json(&["continue", "last"])["sessionId"]);

    assert_eq!(
        column(&sandbox.data(&id, "turn_completed"), "seat"),
        ["a", "b", "cfo", "a", "b", "cfo"]
    );
    assert_eq!(servers.each_ref().map(Model::count), [2, 2, 3]);
    for (server, own) in servers.iter().zip(variables) {
        for request in server.received() {
            let seen = format!("{request:?}");
            assert!(
                seen.contains(&Sandbox::key(own)) && seen.matches("sk-test").count() == 1,
                "{seen}"
            );
        }
    }
    assert!(Sandbox::files(&sandbox.store()).values().all(|text| !text.contains("sk-test")));
}

#[test]
fn an_endpoint_and_its_key_need_no_restart_and_a_teammate_who_lacks_it_is_told() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let arguments = json!({"agents": ["cfo@fast", "skeptic@work:big"], "auto_run_rounds": 1});
    assert_has(
        &client.error("start_collaboration", pair(arguments.clone())),
        &["Unknown provider `fast`", "config.toml"],
    );
    sandbox.write("../env", "WORK_KEY=sk-added-later-123");
    sandbox.configure(&format!("{WORK}key_env = 'WORK_KEY'\nheaders = {{ X-Team = 'search' }}\n[aliases]\nfast = 'work:small'"));
    let id = client.collaborate(arguments);
    let request = sandbox.model.sent_to("small").remove(0);
    assert_eq!(
        (&*request.headers["authorization"], &*request.headers["x-team"]),
        ("Bearer sk-added-later-123", "search")
    );
    let seats = &sandbox.data(&id, "session_started")[0]["seats"];
    assert_eq!(
        (column(seats, "provider"), column(seats, "model")),
        (vec!["endpoint:work".to_owned(); 2], vec!["small".into(), "big".into()])
    );
    assert_eq!(client.listed()["provider"], "work");

    sandbox.configure("");
    assert_has(
        &sandbox.fail(&["continue", &id]),
        &["`work` is not defined on this machine", "cfo=provider:model"],
    );
    assert_eq!(sandbox.model.count(), 2);
    sandbox.run(&["continue", &id, "--seat", "cfo=anthropic", "--seat", "skeptic=anthropic"]);
}

#[test]
fn a_mistake_in_the_file_is_named_and_costs_only_its_entry() {
    let sandbox = Sandbox::new();
    for (entry, problem) in [
        ("[endpoints.bad]\nbase_url = 'URL'\napi = 'grpc'", "`api` must be one of"),
        ("[endpoints.bad]\nbaseurl = 'URL'", "`baseurl` is none of"),
        (
            "[endpoints.bad]\nbase_url = 'URL'\nkey_env = 'sk-pasted-0123456789'",
            "the name of a variable",
        ),
        ("[endpoints.bad]\nbase_url = 'URL'\nmax_concurrent = 0", "above 0"),
        ("[aliases]\nbad = 'wrok:x'", "Unknown provider `wrok`"),
        ("[aliases]\nbad = { model = 'work:x', effort = 'huge' }", "`huge` is no effort"),
    ] {
        sandbox.configure(&format!("\u{feff}{WORK}{entry}").replace('\n', "\r\n"));
        let error = sandbox.fail(&["discuss", "Raise?", "--agents", "cfo@bad:m,skeptic"]);
        assert!(error.contains(problem) && !error.contains("sk-pasted"), "{error}");
        sandbox.discuss("Raise?", &["--provider", "WORK", "--model", "m"]);
    }
}

#[test]
fn a_project_cannot_bring_the_file() {
    let mut sandbox = Sandbox::new();
    sandbox.write("config.toml", WORK.replace("URL", &sandbox.model.url));
    sandbox.set("ROUNDTABLE_CONFIG_FILE", "config.toml");
    assert_has(
        &sandbox.fail(&["discuss", "Raise?", "--agents", "cfo@work:m,skeptic"]),
        &["absolute path"],
    );
}

#[test]
fn an_endpoint_holds_its_calls_to_its_cap() {
    let sandbox = Sandbox::new();
    sandbox.configure(&format!("{WORK}max_concurrent = 2"));
    sandbox.model.rule(|request| request.line.contains("chat").then_some(Act::Hold));
    let mut panel = sandbox.spawn(&["ask", "Raise?", "--agents", "work:a,work:b,work:c,anthropic"]);
    sandbox.model.await_answers(1);
    sandbox.model.await_holds(2);
    let at_work = || sandbox.model.received().iter().filter(|it| it.line.contains("chat")).count();
    assert_eq!(at_work(), 2);
    (0..3).for_each(|_| sandbox.model.release());
    panel.expect_exit(0);
    assert_eq!(at_work(), 3);
}

#[test]
fn a_flag_wins_over_an_alias_and_that_over_the_frontmatter() {
    let sandbox = Sandbox::new();
    sandbox.configure(&format!(
        "{WORK}[aliases]\nfast = {{ model = 'work:m', effort = 'low', temperature = 0.1 }}"
    ));
    sandbox.write(
        ".claude/agents/cfo.md",
        "---\neffort: max\ntemperature: 0.9\nmax_tokens: 700\n---\nCount.",
    );
    let args = [
        "discuss",
        "Raise?",
        "--agents",
        "cfo@fast,cfo@anthropic",
        "--rounds",
        "1",
        "--effort",
        "none",
    ];
    let notices = sandbox.spawn(&args).expect_exit(0).stderr();
    let body = sandbox.model.sent_to("m").remove(0).body;
    assert_eq!(
        [&body["reasoning_effort"], &body["temperature"], &body["max_tokens"]],
        [&json!("none"), &json!(0.1), &json!(700)]
    );
    assert_has(&notices, &["no effort `none`, so `low` is sent", "takes no temperature"]);
    assert_has(
        &sandbox.spawn(&["ask", "Raise?", "--effort", "huge"]).expect_exit(2).stderr(),
        &["`huge` is no effort"],
    );
}

#[test]
fn a_model_that_is_written_with_its_endpoint_goes_there_and_an_ollama_tag_does_not() {
    let sandbox = Sandbox::new();
    sandbox.configure(WORK);
    sandbox.write(".claude/agents/cfo.md", "---\nmodel: work:big\n---\nCount.");
    sandbox.run(&["chat", "cfo", "Raise?"]);
    assert_eq!(sandbox.model.latest().model(), "big");
    sandbox.write(".claude/agents/cfo.md", "---\nmodel: mistral:7b\n---\nCount.");
    sandbox.run(&["chat", "cfo@ollama", "Raise?"]);
    assert_eq!(sandbox.model.latest().model(), "mistral:7b");
}

#[test]
fn a_placeholder_key_gives_way_to_a_real_one() {
    let mut sandbox = with_presets(&[("groq", "GROQ_API_KEY")]);
    sandbox.set("ANTHROPIC_API_KEY", "your_api_key_here");
    let id = sandbox.serve().meet(json!({}));
    assert_eq!(sandbox.data(&id, "session_started")[0]["seats"][0]["provider"], "groq");
}

#[test]
fn a_bare_model_sits_in_every_format_under_its_name_and_a_panels_keys_stay() {
    let sandbox = Sandbox::new();
    let agents = "openai_compatible:vendor/a,openai_compatible:b";
    for command in [
        &["discuss", "Raise?", "--format", "debate", "--rounds", "1"][..],
        &["meet", "Raise?", "--max-turns", "3"],
        &["ask", "Raise?"],
    ] {
        sandbox.run(&[command, &["--agents", agents]].concat());
        let id = string(&sandbox.run_json(&["show", "last"])["sessionId"]);
        assert!(
            column(&sandbox.data(&id, "session_started")[0]["seats"], "name")
                .ends_with(&["a".into(), "b".into()])
        );
    }
    assert_eq!(
        keys(&sandbox.run_json(&["ask", "Raise?", "--agents", agents])),
        ["openai_compatible", "openai_compatible-2", "meta"]
    );
    assert_has(
        &sandbox.fail(&["discuss", "Raise?", "--agents", "opnrouter:a,cfo"]),
        &["Unknown provider `opnrouter`"],
    );
}

#[test]
fn with_no_cli_a_panel_seats_three_vendors() {
    let sandbox = with_presets(&[&THREE[..], &[("cerebras", "CEREBRAS_API_KEY")]].concat());
    assert_eq!(
        keys(&sandbox.run_json(&["ask", "Raise?"])),
        ["openrouter", "google", "groq", "meta"]
    );
    // These two serve the same model.
    let sandbox = with_presets(&[THREE[2], ("cerebras", "CEREBRAS_API_KEY")]);
    assert_eq!(keys(&sandbox.run_json(&["ask", "Raise?"])), ["groq", "meta"]);
}

#[test]
fn models_lists_what_can_be_seated_with_window_and_price() {
    let sandbox = with_presets(&THREE[1..]);
    sandbox.configure("[aliases]\nquick = 'google:gemini-3.8-flash'\nabsent = 'xai'");
    let models = sandbox.run_json(&["models"]);
    let providers: std::collections::BTreeSet<_> =
        column(&models, "provider").into_iter().collect();
    assert_eq!(Vec::from_iter(providers), ["google", "groq"]);
    assert_has(
        &sandbox.run(&["models", "QUICK"]),
        &["google:gemini-3.8-flash", "1048K", "$0.75", "$3.75", "google, quick"],
    );
    assert_eq!(sandbox.model.count(), 0);
}

#[test]
fn an_unknown_price_is_told_once_and_not_for_a_server_on_loopback() {
    let sandbox = Sandbox::new();
    sandbox.configure(WORK);
    let is_told = |agents: &str, extra: &[&str]| {
        let args = [&["discuss", "Raise?", "--rounds", "1", "--agents", agents], extra].concat();
        sandbox.spawn(&args).expect_exit(0).stderr().contains("No price is known")
    };
    assert!(!is_told("work:a,openai_compatible:b", &[]));
    assert!(is_told("openai:new,cfo", &[]) && !is_told("openai:new,cfo", &[]));
    assert!(is_told("openai:new,cfo", &["--budget", "2"]));
}

#[test]
fn a_gemini_cli_that_refuses_its_login_points_to_google_and_gets_only_its_own_key() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = with_presets(&THREE);
    let script = "#!/bin/sh\n[ \"$1\" = --version ] && exit 0\necho \"IneligibleTierError: ${GEMINI_API_KEY:+own} [${GROQ_API_KEY}]\" >&2\nexit 1\n";
    sandbox.write("../bin/gemini", script);
    std::fs::set_permissions(sandbox.root.join("bin/gemini"), PermissionsExt::from_mode(0o755))
        .unwrap();
    let error = sandbox.fail(&["discuss", "Raise?", "--agents", "cfo@gemini,skeptic@groq"]);
    assert_has(&error, &["own []", "seat `google` in its place"]);
}

#[test]
fn a_logged_remedy_does_not_name_the_home_folder() {
    let sandbox = Sandbox::new();
    sandbox.configure(WORK);
    sandbox.model.script([Act::say("Yes."), Act::fail(401, "Who are you?")]);
    let error = sandbox.fail(&["discuss", "Raise?", "--agents", "work:a,work:b"]);
    assert_has(&error, &["a `key_env` in ~/.config/roundtable/config.toml"]);
    let home = sandbox.root.join("home");
    assert!(
        Sandbox::files(&sandbox.store())
            .values()
            .all(|text| !text.contains(home.to_str().unwrap()))
    );
}
