//! What every wire format must do. Each test runs on all of them.

use crate::support::*;

struct Wire {
    api: &'static str,
    path: &'static str,
    key_header: (&'static str, &'static str),
    /// Where its request has the cap, the temperature and the effort.
    tuning: [&'static str; 3],
}

const BEARER: (&str, &str) = ("authorization", "Bearer ");
const WIRES: [Wire; 5] = [
    Wire {
        api: "openai-chat",
        path: "/x/chat/completions",
        key_header: BEARER,
        tuning: ["/max_tokens", "/temperature", "/reasoning_effort"],
    },
    Wire {
        api: "openai-responses",
        path: "/x/responses",
        key_header: BEARER,
        tuning: ["/max_output_tokens", "/temperature", "/reasoning/effort"],
    },
    Wire {
        api: "anthropic",
        path: "/x/v1/messages",
        key_header: ("x-api-key", ""),
        tuning: ["/max_tokens", "/temperature", "/output_config/effort"],
    },
    Wire {
        api: "gemini",
        path: "/x/models/m:streamGenerateContent?alt=sse",
        key_header: ("x-goog-api-key", ""),
        tuning: [
            "/generationConfig/maxOutputTokens",
            "/generationConfig/temperature",
            "/generationConfig/thinkingConfig/thinkingLevel",
        ],
    },
    Wire {
        api: "ollama",
        path: "/x/api/chat",
        key_header: BEARER,
        tuning: ["/options/num_predict", "/options/temperature", "/think"],
    },
];

fn on_each_wire(check: impl Fn(&Wire, &Sandbox, &mut Client) + Sync) {
    std::thread::scope(|scope| {
        for wire in &WIRES {
            let run = || {
                let mut sandbox = Sandbox::without_keys();
                sandbox.set("WORK_KEY", Sandbox::key("WORK_KEY"));
                sandbox.set("ROUNDTABLE_PROVIDER", "work");
                sandbox.configure(&format!("[endpoints.work]\napi = '{}'\nbase_url = 'URL/x'\nkey_env = 'WORK_KEY'\nmodel = 'm'", wire.api));
                check(wire, &sandbox, &mut sandbox.serve());
            };
            std::thread::Builder::new().name(wire.api.into()).spawn_scoped(scope, run).unwrap();
        }
    });
}

fn first_turn(sandbox: &Sandbox, client: &mut Client, arguments: Value) -> Value {
    sandbox.data(&client.meet(arguments), "turn_completed")[0].clone()
}

#[test]
fn the_persona_and_question_arrive_and_the_answer_is_counted_without_its_reasoning() {
    on_each_wire(|wire, sandbox, client| {
        sandbox.write(".claude/agents/cfo.md", "You count herons.");
        let turn = first_turn(sandbox, client, json!({}));
        assert_eq!((&turn["text"], &turn["truncated"]), (&json!("reply 1"), &Value::Null));
        assert_eq!(
            (&turn["usage"]["input_tokens"], &turn["usage"]["output_tokens"]),
            (&json!(100), &json!(7))
        );
        let request = sandbox.model.latest();
        assert_eq!(request.line, format!("POST {}", wire.path));
        let (header, scheme) = wire.key_header;
        assert_eq!(request.headers[header], format!("{scheme}{}", Sandbox::key("WORK_KEY")));
        assert_has(&request.body.to_string(), &["You count herons.", "Runway?"]);
        assert_eq!(
            wire.tuning.map(|path| request.body.pointer(path)),
            [Some(&json!(32_000)), None, None]
        );
    });
}

#[test]
fn tuning_is_translated_and_logged() {
    on_each_wire(|wire, sandbox, client| {
        let id = client.meet(json!({"max_tokens": 999, "temperature": 0.5, "effort": "High"}));
        let body = sandbox.model.latest().body;
        let sent = wire.tuning.map(|path| body.pointer(path).unwrap().to_string().to_lowercase());
        assert_eq!(sent, ["999", "0.5", "\"high\""]);
        let seat = &sandbox.data(&id, "session_started")[0]["seats"][0];
        assert_eq!(
            [&seat["max_tokens"], &seat["temperature"], &seat["effort"]],
            [&json!(999), &json!(0.5), &json!("high")]
        );
    });
}

#[test]
fn a_capped_reply_is_marked_and_a_cut_one_is_asked_again() {
    on_each_wire(|_, sandbox, client| {
        sandbox.model.script([Act::Capped("Half of".into()), Act::Cut, Act::say("All of it.")]);
        assert_eq!(first_turn(sandbox, client, json!({}))["truncated"], true);
        let turn = first_turn(sandbox, client, json!({}));
        assert_eq!(
            (&turn["text"], turn["wasted"].as_array().unwrap().len()),
            (&json!("All of it."), 1)
        );
    });
}

#[test]
fn a_whole_reply_is_kept_when_only_pings_follow() {
    on_each_wire(|_, sandbox, client| {
        sandbox.model.script([Act::Linger]);
        assert_eq!(first_turn(sandbox, client, json!({}))["text"], "reply 1");
    });
}

#[test]
fn a_passing_error_is_tried_again_and_a_final_one_is_shown_without_the_key() {
    on_each_wire(|_, sandbox, client| {
        sandbox.model.script([
            Act::fail(503, "Busy"),
            Act::fail(401, &format!("No such key: {}", Sandbox::key("WORK_KEY"))),
        ]);
        let error = client.error("start_meeting", json!({"agent": "cfo", "agenda": "Runway?"}));
        assert_has(&error, &["No such key: [redacted]", "Check WORK_KEY"]);
        assert_eq!(sandbox.model.count(), 2);
    });
}

#[test]
fn a_refused_setting_is_left_out_from_then_on_and_the_user_is_told() {
    on_each_wire(|wire, sandbox, client| {
        let path = wire.tuning[1];
        sandbox.model.rule(move |request| {
            request
                .body
                .pointer(path)
                .map(|_| Act::fail(400, "`temperature` is not supported with this model."))
        });
        for asked in [2, 3] {
            let turn = first_turn(sandbox, client, json!({"temperature": 0.5}));
            assert_has(&string(&turn["adapted"][0]), &["refused the temperature"]);
            assert_eq!(sandbox.model.count(), asked);
        }
    });
}

#[test]
fn an_overflow_leads_to_compaction() {
    on_each_wire(|_, sandbox, client| {
        let id = client.collaborate(json!({"max_rounds": 3, "auto_run_rounds": 2}));
        sandbox.model.script([Act::fail(
            400,
            "The input token count (17353) exceeds the maximum number of tokens allowed (16384).",
        )]);
        assert_eq!(client.go_on(json!({}))["status"], "completed");
        assert_eq!(sandbox.data(&id, "context_compacted").as_array().unwrap().len(), 1);
    });
}

#[test]
#[ignore = "run it through tests/live/gemini_sdk"]
fn googles_sdk_reads_our_server_and_asks_as_we_do() {
    let (mut sandbox, key) = (Sandbox::without_keys(), Sandbox::key("GEMINI_API_KEY"));
    sandbox.set("GEMINI_API_KEY", &key);
    sandbox.set("GOOGLE_BASE_URL", sandbox.model.url.clone());
    let mut python = std::process::Command::new(std::env::var("ROUNDTABLE_LIVE_PYTHON").unwrap());
    python.env_clear().args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/gemini_client.py"),
        &sandbox.model.url,
        &key,
    ]);
    let read: Value =
        serde_json::from_str(&Process::spawn(python).expect_exit(0).stdout()).unwrap();
    assert_eq!(read, json!({"text": "reply 1", "finish": "STOP", "input": 100, "output": 7}));
    let theirs = sandbox.model.latest();

    let turns =
        [("system", "Be brief."), ("user", "Raise?"), ("assistant", "No."), ("user", "Why?")];
    let messages = turns.map(|(role, content)| json!({"role": role, "content": content}));
    sandbox.serve().json("chat_completion", json!({"provider": "google", "model": "gemini-4-neon", "messages": messages, "max_tokens": 99, "temperature": 0.5, "effort": "low"}));
    let ours = sandbox.model.latest();
    assert_eq!(
        (&ours.line, &ours.headers["x-goog-api-key"]),
        (&theirs.line, &theirs.headers["x-goog-api-key"])
    );
    // The API takes a field's name in either spelling, and the SDK mixes them.
    let spelt_alike = theirs.body.to_string().replace("thinking_level", "thinkingLevel");
    assert_eq!(ours.body, serde_json::from_str::<Value>(&spelt_alike).unwrap());
}
