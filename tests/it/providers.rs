use crate::support::*;

const STREAMING: [&str; 5] = ["anthropic", "openai", "together", "ollama", "openai_compatible"];

fn chat(provider: &str) -> Value {
    json!({"provider": provider, "messages": [{"role": "user", "content": "Hi"}]})
}

#[test]
fn each_provider_gets_its_own_wire_format() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let messages = json!([{"role": "system", "content": "S"}, {"role": "user", "content": "U"}]);
    let bearer = |variable| Some(("authorization", format!("Bearer {}", Sandbox::key(variable))));
    let usage = json!({"include_usage": true});
    for (provider, line, auth, body) in [
        (
            "anthropic",
            "POST /v1/messages",
            Some(("x-api-key", Sandbox::key("ANTHROPIC_API_KEY"))),
            json!({"model": "claude-opus-5-6", "max_tokens": 64_000, "system": "S", "messages": [messages[1]], "cache_control": {"type": "ephemeral"}}),
        ),
        (
            "openai",
            "POST /v1/chat/completions",
            bearer("OPENAI_API_KEY"),
            json!({"model": "gpt-6-luna", "max_completion_tokens": 64_000, "temperature": 0.5, "stream_options": usage}),
        ),
        (
            "together",
            "POST /v1/chat/completions",
            bearer("TOGETHER_API_KEY"),
            json!({"model": "zai-org/GLM-5.3", "max_tokens": 64_000, "temperature": 0.5}),
        ),
        (
            "openai_compatible",
            "POST /compatible/v1/chat/completions",
            None,
            json!({"model": "default", "max_tokens": 32_000, "temperature": 0.5, "stream_options": usage}),
        ),
        (
            "ollama",
            "POST /api/chat",
            None,
            json!({"model": "qwen3:14b", "truncate": false, "shift": false, "options": {"num_ctx": 16384, "num_predict": 32_000, "temperature": 0.5}}),
        ),
    ] {
        sandbox.model.script([Act::say("Héllo 世界")]);
        let result = client.json(
            "chat_completion",
            json!({"provider": provider, "messages": messages, "temperature": 0.5}),
        );
        let model = format!("{}-served", string(&body["model"]));
        assert_eq!(
            result,
            json!({"content": "Héllo 世界", "model": model, "provider": provider, "usage": {"inputTokens": 100, "outputTokens": 7}})
        );
        let request = sandbox.model.latest();
        assert_eq!(
            (request.line.as_str(), &request.body),
            (line, &merged(json!({"stream": true, "messages": messages}), body))
        );
        let sent = ["x-api-key", "authorization"]
            .into_iter()
            .find_map(|name| Some((name, request.headers.get(name)?.clone())));
        assert_eq!(sent, auth);
    }
    assert_eq!(sandbox.model.received()[0].headers["anthropic-version"], "2026-10-21");
    assert_eq!(
        client.json("chat_completion", json!({"messages": messages.to_string()}))["provider"],
        "openai"
    );
}

#[test]
fn a_turn_records_what_the_provider_reported() {
    let sandbox = Sandbox::new();
    let id = sandbox.serve().meet(json!({}));
    let turn = &sandbox.data(&id, "turn_completed")[0];
    assert_eq!(
        (&turn["model"], &turn["stop_reason"]),
        (&json!("claude-opus-5-6-served"), &json!("end_turn"))
    );
    assert_eq!(
        turn["usage"],
        json!({"input_tokens": 100, "output_tokens": 7, "cache_read_tokens": 60, "cache_write_tokens": 10})
    );
}

#[test]
fn empty_cut_and_capped_replies_are_told_apart() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    for provider in STREAMING {
        sandbox.model.script([Act::say(" "), Act::Capped(String::new())]);
        assert_has(&client.error("chat_completion", chat(provider)), &["empty reply"]);
        assert_has(
            &client.error("chat_completion", chat(provider)),
            &["empty reply", "ROUNDTABLE_MAX_TOKENS"],
        );

        sandbox.model.script([Act::Cut, Act::say("Whole again")]);
        assert_eq!(client.json("chat_completion", chat(provider))["content"], "Whole again");

        sandbox.model.script([Act::Capped("Half a".into())]);
        let result = client.call("start_collaboration", pair(json!({"provider": provider})));
        assert_eq!(result.json()["messages"][0]["truncated"], true);
        assert_has(&result.notices, &["cut short"]);
        assert_has(&sandbox.transcript(&string(&result.json()["collaborationId"])), &["cut short"]);
    }
}

#[test]
fn a_stream_that_is_always_cut_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.model.script(vec![Act::Cut; 4]);
    assert_has(
        &sandbox.serve().error("chat_completion", chat("ollama")),
        &["cut short", "4 times"],
    );
}

#[test]
fn inline_reasoning_is_stripped() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::say("<think>let me see</think>\n\nYes.")]);
    assert_eq!(sandbox.serve().json("chat_completion", chat("together"))["content"], "Yes.");
}

#[test]
fn retries_honour_the_provider_and_the_deadline() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let overloaded = format!(
        "data: {}\n\n",
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}})
    );
    sandbox.model.script([
        Act::fail(429, "slow down"),
        Act::fail(500, "oops"),
        Act::Raw(200, vec![], overloaded),
    ]);
    assert_eq!(client.json("chat_completion", chat("anthropic"))["content"], "reply 4");

    sandbox.model.script([Act::Raw(
        429,
        vec![("retry-after", "3600".into())],
        "<html>Slow down</html>".into(),
    )]);
    assert_has(
        &client.error("chat_completion", chat("openai")),
        &["OpenAI API error (429): <html>Slow down", "3600.0 s", "ROUNDTABLE_LLM_TIMEOUT_MS"],
    );
    sandbox.model.script([Act::json(200, json!({"error": "no such thing"}))]);
    assert_has(
        &client.error("chat_completion", chat("together")),
        &["Together API error (200): no such thing"],
    );
    assert_eq!(sandbox.model.count(), 6);
}

#[test]
fn a_silent_stream_is_tried_again() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_IDLE_TIMEOUT_MS", 500);
    sandbox.model.script([Act::Stall, Act::say("Awake"), Act::say("Awake")]);
    assert_eq!(sandbox.serve().json("chat_completion", chat("openai"))["content"], "Awake");
}

#[test]
fn a_timeout_names_its_variable() {
    let mut sandbox = Sandbox::new();
    sandbox.set("ROUNDTABLE_LLM_TIMEOUT_MS", 200);
    sandbox.model.script([Act::Stall]);
    assert_has(
        &sandbox.serve().error("chat_completion", chat("ollama")),
        &["Ollama timed out after 0.2 s", "ROUNDTABLE_LLM_TIMEOUT_MS"],
    );
}

#[test]
fn a_compatible_server_may_reject_stream_options_and_ignore_stream() {
    let sandbox = Sandbox::new();
    let plain = json!({"choices": [{"message": {"content": "Plain."}}]});
    sandbox.model.script([
        Act::fail(400, "unknown field stream_options"),
        Act::Raw(200, vec![], format!("{plain:#}")),
    ]);
    let result = sandbox.serve().json("chat_completion", chat("openai_compatible"));
    assert_eq!(
        result,
        json!({"content": "Plain.", "model": "default", "provider": "openai_compatible"})
    );
    assert_eq!(sandbox.model.latest().body["stream_options"], Value::Null);
}

#[test]
fn a_prompt_that_the_server_cut_is_reported() {
    let sandbox = Sandbox::new();
    let answer = json!({"choices": [{"message": {"content": "Eh?"}}], "usage": {"prompt_tokens": 512, "completion_tokens": 2}});
    sandbox.model.script([Act::json(200, answer)]);
    let arguments =
        json!({"agent": "cfo", "agenda": "word ".repeat(800), "provider": "openai_compatible"});
    assert_has(
        &sandbox.serve().call("start_meeting", arguments).notices,
        &["dropped part of the prompt"],
    );
}

#[test]
fn what_is_missing_is_named_and_the_server_still_works() {
    let mut sandbox = Sandbox::without_keys();
    // A socket that is bound but does not listen refuses connections, and keeps its port ours.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    sandbox.set("OLLAMA_URL", &url);
    let mut client = sandbox.serve();
    for (provider, named) in [
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("openai", "OPENAI_API_KEY"),
        ("together", "TOGETHER_API_KEY"),
        ("replicate", "REPLICATE_API_TOKEN"),
        ("openai_compatible", "OPENAI_COMPATIBLE_BASE_URL"),
        ("claude", "npm install"),
        ("ollama", &url),
    ] {
        assert_has(
            &client.error(
                "start_meeting",
                json!({"agent": "cfo", "agenda": "a", "provider": provider}),
            ),
            &[named],
        );
    }
    assert_eq!(
        client.json("debug_env", json!({}))["ollama"],
        json!({"url": url, "reachable": false})
    );
}

#[test]
fn a_key_goes_to_its_own_origin_and_nowhere_else() {
    let (mut sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    sandbox.set("OPENAI_COMPATIBLE_API_KEY", "sk-compatible-123");
    sandbox.set("HTTP_PROXY", &elsewhere.model.url);
    let mut client = sandbox.serve();
    sandbox.model.script([Act::Raw(
        307,
        vec![("location", format!("{}/v1/messages", elsewhere.model.url))],
        String::new(),
    )]);
    assert_has(
        &client.error("chat_completion", chat("anthropic")),
        &["(307)", "ANTHROPIC_BASE_URL"],
    );
    client.json("chat_completion", chat("openai_compatible"));
    assert_eq!(sandbox.model.latest().headers["authorization"], "Bearer sk-compatible-123");
    assert_eq!(elsewhere.model.count(), 0);

    let base_url = format!("{}/v1", elsewhere.model.url);
    client.collaborate(json!({"provider": "openai_compatible", "base_url": base_url}));
    sandbox.serve().go_on(json!({}));
    assert_eq!(client.listed()["baseUrl"], base_url);
    let keys_sent: Vec<_> = elsewhere
        .model
        .received()
        .iter()
        .map(|request| request.headers.contains_key("authorization"))
        .collect();
    assert_eq!(keys_sent, [false, false]);
}

#[test]
fn an_echoed_key_reaches_no_file_result_or_terminal() {
    let sandbox = Sandbox::new();
    let key = Sandbox::key("ANTHROPIC_API_KEY");
    let acts = [
        Act::say(&format!("Your {key} works")),
        Act::fail(401, &format!("{} {key}", "x".repeat(580))),
    ];
    sandbox.model.script([acts.clone(), acts].concat());
    let mut client = sandbox.serve();
    let mut seen =
        client.error("start_collaboration", pair(json!({"context": key, "auto_run_rounds": 1})));
    seen += &client.text("session_get", json!({"session_id": "last"}));
    seen += &client.text("debug_env", json!({}));
    let mut discuss = sandbox.spawn(&["discuss", "Topic", "--agents", "cfo,skeptic"]);
    discuss.expect_exit(1);
    seen.extend([discuss.stdout(), discuss.stderr(), client.process.stderr()]);
    seen.extend(Sandbox::files(&sandbox.store()).into_values());
    assert_has(&seen, &["Your [redacted] works"]);
    assert!(!seen.contains(&key[..10]));
}

mod replicate {
    use super::*;

    fn schema() -> Act {
        let inputs = json!({"prompt": {}, "system_prompt": {}, "max_tokens": {"maximum": 4096}});
        let schema = json!({"components": {"schemas": {"Input": {"properties": inputs}}}});
        Act::json(200, json!({"latest_version": {"id": "v1", "openapi_schema": schema}}))
    }

    fn prediction(status: &str) -> Act {
        let metrics = json!({"token_input_count": 9, "token_output_count": 2});
        Act::json(
            200,
            json!({"id": "p1", "status": status, "output": ["Hel", "lo"], "error": "out of memory", "metrics": metrics}),
        )
    }

    fn lines(sandbox: &Sandbox) -> Vec<String> {
        sandbox.model.received().into_iter().map(|request| request.line).collect()
    }

    #[test]
    fn creates_once_and_polls_to_the_end() {
        let sandbox = Sandbox::new();
        sandbox.model.script([
            schema(),
            prediction("starting"),
            Act::fail(503, "blip"),
            prediction("processing"),
            prediction("succeeded"),
        ]);
        let mut client = sandbox.serve();
        let call = merged(chat("replicate"), json!({"model": "o/n"}));
        let result = client.json("chat_completion", call.clone());
        assert_eq!(
            result,
            json!({"content": "Hello", "model": "o/n", "provider": "replicate", "usage": {"inputTokens": 9, "outputTokens": 2}})
        );
        let poll = "GET /v1/predictions/p1";
        assert_eq!(
            lines(&sandbox),
            ["GET /v1/models/o/n", "POST /v1/models/o/n/predictions", poll, poll, poll]
        );
        let create = &sandbox.model.received()[1];
        assert_eq!(create.body, json!({"input": {"prompt": "Hi", "max_tokens": 4096}}));
        assert_eq!(
            create.headers["authorization"],
            format!("Bearer {}", Sandbox::key("REPLICATE_API_TOKEN"))
        );
        assert!(create.headers.contains_key("cancel-after"));

        sandbox.model.script([
            Act::fail(500, "maybe created"),
            prediction("aborted"),
            Act::fail(404, "not official"),
            prediction("failed"),
        ]);
        assert_has(&client.error("chat_completion", call.clone()), &["maybe created"]);
        assert_has(&client.error("chat_completion", call.clone()), &["aborted"]);
        assert_has(&client.error("chat_completion", call), &["failed", "out of memory"]);
        let by_version = sandbox.model.latest();
        assert_eq!(
            (by_version.line.as_str(), &by_version.body["version"]),
            ("POST /v1/predictions", &json!("v1"))
        );
    }

    #[test]
    fn cancels_a_prediction_that_is_abandoned() {
        for how in ["stop", "exit", "timeout"] {
            let mut sandbox = Sandbox::new();
            if how == "timeout" {
                sandbox.set("ROUNDTABLE_LLM_TIMEOUT_MS", 2000);
            }
            sandbox.model.script([
                schema(),
                prediction("starting"),
                Act::Hold,
                prediction("canceled"),
            ]);
            let mut client = sandbox.serve();
            client.collaborate(json!({"provider": "replicate", "background": true}));
            sandbox.model.await_holds(1);
            match how {
                "stop" => drop(client.json("session_stop", json!({"session_id": "last"}))),
                "exit" => _ = client.process.expect_exit(0),
                _ => {}
            }
            eventually("it is cancelled", || {
                lines(&sandbox).last().unwrap() == "POST /v1/predictions/p1/cancel"
            });
        }
    }
}

#[test]
fn a_finish_reason_that_means_trouble_is_not_taken_for_the_end() {
    let sandbox = Sandbox::new();
    let ending = |reason| {
        Act::json(
            200,
            json!({"choices": [{"message": {"content": "Half"}, "finish_reason": reason}]}),
        )
    };
    sandbox.model.script([ending("error"), ending("content_filter")]);
    let result = sandbox.serve().call("chat_completion", chat("openai"));
    assert_eq!((&result.json()["truncated"], sandbox.model.count()), (&json!(true), 2));
    assert_has(&result.notices, &["content filter"]);
}
