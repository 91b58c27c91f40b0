//! Against real models. `tests/live/run` sets up what the ignored tests need.

use crate::support::*;

const MODEL: &str = "smol";

fn on_ollama(provider: &str) -> Sandbox {
    let url = std::env::var("ROUNDTABLE_LIVE_OLLAMA_URL").expect("run this through tests/live/run");
    let mut sandbox = Sandbox::new();
    sandbox.set("OLLAMA_URL", &url);
    sandbox.set("ANTHROPIC_BASE_URL", &url);
    sandbox.set("OPENAI_COMPATIBLE_BASE_URL", format!("{url}/v1"));
    sandbox.set("ROUNDTABLE_PROVIDER", provider);
    sandbox.set("ROUNDTABLE_MAX_TOKENS", 48);
    // The server's own default, so that the three APIs share one loaded model.
    sandbox.set("ROUNDTABLE_OLLAMA_NUM_CTX", 4096);
    sandbox
}

fn survives_a_kill_in_mid_round(provider: &str) {
    let sandbox = on_ollama(provider);
    sandbox.git(&["init"]);
    let mut first = sandbox.serve();
    first.begin(
        "start_collaboration",
        pair(json!({"model": MODEL, "max_rounds": 2, "auto_run_rounds": 2})),
    );
    first.receive(|message| {
        message["params"]["message"].as_str().is_some_and(|text| text.contains("skeptic"))
    });
    first.process.kill();

    let mut second = sandbox.serve();
    let row = second.listed();
    assert_eq!(
        (&row["interrupted"], &row["turnsOwed"], &row["provider"]),
        (&json!(true), &json!(3), &json!(provider))
    );
    let id = string(&row["id"]);
    let paid_for = sandbox.data(&id, "turn_completed")[0].clone();
    assert_eq!(second.go_on(json!({"rounds": 2}))["status"], "completed");

    let turns = sandbox.data(&id, "turn_completed");
    assert_eq!(column(&turns, "seat"), ["cfo", "skeptic", "cfo", "skeptic"]);
    assert_eq!(turns[0], paid_for);
    for turn in turns.as_array().unwrap() {
        assert!(
            turn["usage"]["input_tokens"].as_u64() > Some(100)
                && turn["usage"]["output_tokens"].as_u64() > Some(0),
            "{turn}"
        );
        assert_has(
            &sandbox.transcript(&id),
            &[string(&turn["text"]).lines().next().unwrap().split('<').next().unwrap()],
        );
    }
    sandbox.git(&["add", "."]);
    assert_has(
        &sandbox.git(&["commit", "-m", "Decide"]),
        &["5 files changed", &format!("transcripts/{id}.md")],
    );
}

#[test]
#[ignore = "needs a real Ollama"]
fn ollama_survives_a_kill() {
    survives_a_kill_in_mid_round("ollama");
}

#[test]
#[ignore = "needs a real Ollama"]
fn ollama_as_openai_compatible_survives_a_kill() {
    survives_a_kill_in_mid_round("openai_compatible");
}

#[test]
#[ignore = "needs a real Ollama"]
fn ollama_as_anthropic_survives_a_kill() {
    survives_a_kill_in_mid_round("anthropic");
}

#[test]
#[ignore = "needs a real Ollama"]
fn ollama_never_cuts_a_prompt_in_silence() {
    let mut sandbox = on_ollama("ollama");
    sandbox.set("ROUNDTABLE_OLLAMA_NUM_CTX", 512);
    let arguments = json!({"agent": "cfo", "agenda": "Count. ".repeat(600), "model": MODEL});
    assert_has(
        &sandbox.serve().error("start_meeting", arguments),
        &["context length", "ROUNDTABLE_OLLAMA_NUM_CTX"],
    );
}

#[test]
#[ignore = "needs a real Ollama"]
fn ollama_concludes_a_moderated_meeting() {
    let arguments = json!({"topic": "Ship on Friday?", "moderator": "moderator", "participants": "cfo,skeptic", "max_turns": 5, "model": MODEL});
    let result = on_ollama("ollama").serve().json("start_moderated_meeting", arguments);
    assert_eq!(result["status"], "ended");
    assert!(
        !string(&result["summary"]).is_empty() && result["messages"].as_array().unwrap().len() <= 6,
        "{result}"
    );
}

#[test]
#[ignore = "needs a real Ollama"]
fn ollama_goes_on_past_a_small_window() {
    let mut sandbox = on_ollama("ollama");
    sandbox.set("ROUNDTABLE_OLLAMA_NUM_CTX", 512);
    ["cfo", "skeptic"].iter().for_each(|name| {
        sandbox.write(format!("personas/{name}.md"), format!("You are a {name}."))
    });
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"model": MODEL, "max_rounds": 7}));
    (0..7).for_each(|_| drop(client.go_on(json!({}))));
    assert_eq!(sandbox.replies(&id).len(), 14);
    assert!(!sandbox.data(&id, "context_compacted")[0].is_null());
}

/// With `ROUNDTABLE_LIVE_TEST=1` this spends a few tokens of your own keys. Otherwise it makes the
/// same calls to the loopback server.
#[test]
fn hosted_providers_answer() {
    let is_live = std::env::var("ROUNDTABLE_LIVE_TEST").is_ok_and(|flag| flag == "1");
    let mut sandbox = Sandbox::new();
    if is_live {
        sandbox.env = std::env::vars().collect();
        sandbox.set("ROUNDTABLE_STORE_DIR", sandbox.store().display());
    }
    let providers = sandbox
        .env
        .get("ROUNDTABLE_LIVE_PROVIDERS")
        .map_or("anthropic,openai,together", String::as_str);
    let mut client = sandbox.serve();
    for provider in providers.split(',').map(str::trim) {
        let messages = json!([{"role": "user", "content": "Answer with the one word: pong"}]);
        let result = client.json(
            "chat_completion",
            json!({"provider": provider, "messages": messages, "max_tokens": 512}),
        );
        assert!(
            result["provider"] == provider && !string(&result["content"]).is_empty(),
            "{result}"
        );
    }
}

#[test]
#[ignore = "run it through tests/live/run"]
fn llama_cpp_answers_is_capped_and_overflows_on_each_api() {
    let url =
        std::env::var("ROUNDTABLE_LIVE_LLAMACPP_URL").expect("run this through tests/live/run");
    for api in ["openai-chat", "openai-responses", "anthropic"] {
        let sandbox = Sandbox::new();
        sandbox.configure(&format!("[endpoints.local]\napi = '{api}'\nbase_url = '{url}/v1'"));
        let mut client = sandbox.serve();
        let ask = |agenda: &str, cap: u32| json!({"agent": "local", "agenda": agenda, "max_tokens": cap, "temperature": 0});

        let id = client.meet(ask("What is the capital of France?", 40));
        let turn = &sandbox.data(&id, "turn_completed")[0];
        assert_has(&string(&turn["text"]), &["Paris"]);
        assert!(turn["usage"]["input_tokens"].as_u64() > Some(50), "{api}: {turn}");

        let id = client.meet(ask("Tell a long story about a heron.", 4));
        let turn = &sandbox.data(&id, "turn_completed")[0];
        assert_eq!(
            (&turn["truncated"], &turn["usage"]["output_tokens"]),
            (&json!(true), &json!(4)),
            "{api}: {turn}"
        );

        let error = client.error("start_meeting", ask(&"heron ".repeat(2000), 40));
        assert_has(&error, &["Send less context"]);
    }
}
