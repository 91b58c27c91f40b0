//! Servers that refuse a request of ours, or answer in ways that are easy to misread.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::support::*;

fn meeting(provider: &str) -> Value {
    json!({"agent": "cfo", "agenda": "Runway?", "provider": provider})
}

fn events(events: &[Value]) -> Act {
    Act::Raw(200, vec![], events.iter().map(|event| format!("data: {event}\n\n")).collect())
}

fn said(text: &str, reason: Value) -> Value {
    json!({"choices": [{"delta": {"content": text}, "finish_reason": reason}]})
}

#[test]
fn what_we_chose_and_the_server_refuses_is_asked_another_way_once() {
    type Refuse = fn(&Value) -> (bool, String);
    fn cap(body: &Value) -> u64 {
        body["max_tokens"].as_u64().unwrap()
    }
    let cases: [(u16, Refuse); 15] = [
        (400, |body| {
            (
                body["max_completion_tokens"].is_null(),
                "Invalid parameter: max_tokens. Please use max_completion_tokens".into(),
            )
        }),
        (501, |body| (body["stream"] == true, "Streaming is not implemented".into())),
        (400, |body| {
            (body["messages"][0]["role"] == "system", "Role must be user or assistant".into())
        }),
        (500, |body| (cap(body) > 4096, "max_tokens must be less than or equal to 4096".into())),
        (400, |body| {
            (
                cap(body) > 4096,
                "The maximum tokens you requested exceeds the model limit of 4096.".into(),
            )
        }),
        (400, |body| {
            (cap(body) > 9000, "Please reduce the length of the messages or completion.".into())
        }),
        (400, |body| {
            (
                cap(body) + 5 > 8192,
                format!(
                    "The maximum context length is 8192 tokens. However, you requested {} output tokens, for a total of at least 8193 tokens.",
                    cap(body)
                ),
            )
        }),
        (400, |body| {
            (
                body["max_completion_tokens"].is_null(), "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.".into(),
            )
        }),
        (400, |body| {
            (
                body["stream"] == true || body["stream_options"].is_object(),
                "Your organization must be verified to stream this model.".into(),
            )
        }),
        (400, |body| (body["messages"][0]["role"] == "system", "System role not supported".into())),
        (500, |body| {
            (
                body["messages"][0]["role"] == "system",
                "Conversation roles must alternate user/assistant".into(),
            )
        }),
        (422, |body| {
            (
                body["stream_options"].is_object(),
                "body.stream_options: Extra inputs are not permitted".into(),
            )
        }),
        (400, |body| (cap(body) > 4096, "max_tokens: must be at most 4096".into())),
        (400, |body| {
            (
                cap(body) + 5 > 8192,
                format!(
                    "This model's maximum context length is 8192 tokens. However, you requested {} tokens (5 in the messages, {} in the completion).",
                    cap(body) + 5,
                    cap(body)
                ),
            )
        }),
        (413, |body| {
            (
                cap(body) + 5 > 8000,
                format!(
                    "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested {}, please reduce your message size and try again.",
                    cap(body) + 5
                ),
            )
        }),
    ];
    for (index, (status, refuse)) in cases.into_iter().enumerate() {
        let sandbox = Sandbox::new();
        sandbox.write(".claude/agents/cfo.md", "You count herons.");
        sandbox.model.rule(move |request| {
            let (is_refused, message) = refuse(&request.body);
            is_refused.then(|| Act::fail(status, &message))
        });
        let mut client = sandbox.serve();
        for asked in [2, 3] {
            client.json("start_meeting", meeting("openai_compatible"));
            let body = sandbox.model.latest().body;
            assert_eq!(sandbox.model.count(), asked, "case {index}");
            assert_has(&body.to_string(), &["You count herons.", "Runway?"]);
            assert!(
                body["max_tokens"].as_u64().or(body["max_completion_tokens"].as_u64())
                    >= Some(4000),
                "{body}"
            );
        }
    }
}

#[test]
fn an_effort_that_is_refused_becomes_one_that_is_offered() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::fail(400, "Unsupported value: 'reasoning_effort' does not support 'xhigh'. Supported values are: 'low' and 'high'.")]);
    let result = sandbox
        .serve()
        .call("start_meeting", merged(meeting("openai_compatible"), json!({"effort": "xhigh"})));
    assert_eq!(sandbox.model.latest().body["reasoning_effort"], "high");
    assert_has(&result.notices, &["`xhigh`, so `high` was sent"]);
}

#[test]
fn one_temperature_that_is_out_of_range_does_not_cost_the_others() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::fail(400, "temperature must be in range [0, 1]")]);
    let mut client = sandbox.serve();
    for (asked, sent) in [(1.5, Value::Null), (0.2, json!(0.2))] {
        client.json(
            "start_meeting",
            merged(meeting("openai_compatible"), json!({"temperature": asked})),
        );
        assert_eq!(sandbox.model.latest().body["temperature"], sent);
    }
}

#[test]
fn a_cap_is_not_squeezed_under_a_prompt_that_fills_half_the_window() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id = client.collaborate(json!({"max_rounds": 3, "auto_run_rounds": 2, "max_tokens": 8192}));
    sandbox.model.script([Act::fail(400, "input length and `max_tokens` exceed context limit: 8202 + 8192 > 16384, decrease input length or `max_tokens` and try again")]);
    assert_eq!(client.go_on(json!({}))["status"], "completed");
    assert_eq!(sandbox.data(&id, "context_compacted").as_array().unwrap().len(), 1);
}

#[test]
fn a_window_that_fills_with_reasoning_leads_to_compaction() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let id =
        client.collaborate(json!({"max_rounds": 3, "auto_run_rounds": 2, "provider": "ollama"}));
    sandbox.model.script([Act::json(200, json!({"message": {"thinking": "Hm"}, "done": true, "done_reason": "length", "prompt_eval_count": 16_000, "eval_count": 384}))]);
    assert_eq!(client.go_on(json!({}))["status"], "completed");
    assert_eq!(sandbox.data(&id, "context_compacted").as_array().unwrap().len(), 1);
}

#[test]
fn openai_changes_to_responses_when_the_server_asks_for_it() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::fail(404, "This model is only supported in v1/responses.")]);
    sandbox.serve().json("start_meeting", meeting("openai"));
    let [first, second] = &sandbox.model.received()[..] else { panic!() };
    assert_eq!((&*first.line, &*second.line), ("POST /v1/chat/completions", "POST /v1/responses"));
    assert_eq!(
        (&second.body["store"], &second.body["input"][0]["role"]),
        (&json!(false), &json!("developer"))
    );
}

#[test]
fn only_a_whole_answer_passes_as_one() {
    let (half, stop) = (|reason| said("Half of", json!(reason)), json!("stop"));
    let empty_error = json!({"error": {"message": "", "type": "", "param": "", "code": null}});
    let broken =
        json!({"error": {"code": "server_error", "message": "Provider disconnected unexpectedly"}});
    for (act, text, is_truncated) in [
        (
            events(&[said("<tho", Value::Null), said("ught>Hm.</thought>Raise.", stop.clone())]),
            "Raise.",
            false,
        ),
        (events(&[merged(said("Raise.", stop.clone()), empty_error)]), "Raise.", false),
        (
            Act::Raw(200, vec![], format!("data: {}\r\rdata: [DONE]\r\r", said("Raise.", stop))),
            "Raise.",
            false,
        ),
        (events(&[half("length"), said("", json!("stop"))]), "Half of", true),
        (
            events(&[said("Half of", Value::Null), json!({"error": {"message": "Lost."}})]),
            "reply 2",
            false,
        ),
        (
            Act::Raw(
                200,
                vec![],
                format!(
                    "data: {}\n\nevent: error\ndata: Died\n\ndata: [DONE]\n\n",
                    said("Half of", Value::Null)
                ),
            ),
            "reply 2",
            false,
        ),
        (
            events(&[merged(
                said("Raise.", json!("stop")),
                json!({"error": {"code": 200, "message": ""}}),
            )]),
            "Raise.",
            false,
        ),
        (events(&[half("eos")]), "Half of", false),
        (events(&[half("model_length")]), "Half of", true),
        (events(&[half("sensitive")]), "Half of", true),
        (events(&[half("newly_invented")]), "Half of", true),
        (events(&[half("network_error")]), "reply 2", false),
        (events(&[said("Half of", Value::Null), broken]), "reply 2", false),
    ] {
        let sandbox = Sandbox::new();
        sandbox.model.script([act.clone()]);
        let id = sandbox.serve().meet(json!({"provider": "openai_compatible"}));
        let turn = &sandbox.data(&id, "turn_completed")[0];
        assert_eq!(
            (string(&turn["text"]).as_str(), turn["truncated"] == true),
            (text, is_truncated),
            "{act:?}"
        );
    }
}

#[test]
fn a_reply_that_uses_the_whole_cap_is_cut_though_it_is_called_completed() {
    let sandbox = Sandbox::new();
    sandbox.configure("[endpoints.local]\napi = 'openai-responses'\nbase_url = 'URL'\nmodel = 'm'");
    let usage = json!({"input_tokens": 9, "output_tokens": 4});
    let end = json!({"type": "response.completed", "response": {"usage": usage}});
    let act = events(&[json!({"type": "response.output_text.delta", "delta": "Once"}), end]);
    sandbox.model.script([act.clone(), act]);
    for (cap, is_cut) in [(4, true), (5, false)] {
        let id = sandbox.serve().meet(json!({"provider": "local", "max_tokens": cap}));
        assert_eq!(sandbox.data(&id, "turn_completed")[0]["truncated"] == true, is_cut);
    }
}

#[test]
fn a_url_that_lacks_its_version_is_pointed_at() {
    let mut sandbox = Sandbox::new();
    sandbox.set("OPENAI_COMPATIBLE_BASE_URL", sandbox.model.url.clone());
    sandbox.model.script([Act::json(
        200,
        json!({"error": "Unexpected endpoint or method. (POST /chat/completions)"}),
    )]);
    assert_has(
        &sandbox.serve().error("start_meeting", meeting("openai_compatible")),
        &["OPENAI_COMPATIBLE_BASE_URL", "ends in /v1"],
    );
}

#[test]
fn what_a_gateway_charged_is_counted_once() {
    let upstream = json!({"cost": 0.001, "cost_details": {"upstream_inference_cost": 0.02}});
    for (reported, micro_usd) in [
        (upstream.clone(), 1000),
        (merged(upstream, json!({"is_byok": true})), 21_000),
        (json!({"cost_in_usd_ticks": 70_000_000}), 7000),
    ] {
        let sandbox = Sandbox::new();
        let usage = merged(
            json!({"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 52}),
            reported,
        );
        sandbox
            .model
            .script([events(&[merged(said("Raise.", json!("stop")), json!({"usage": usage}))])]);
        let id = sandbox.serve().meet(json!({"provider": "openai_compatible"}));
        let turn = &sandbox.data(&id, "turn_completed")[0];
        assert_eq!(
            (&turn["cost"]["micro_usd"], &turn["usage"]["output_tokens"]),
            (&json!(micro_usd), &json!(42))
        );
    }
}

fn panel_of_32(sandbox: &Sandbox) -> Vec<String> {
    let result =
        sandbox.run_json(&["ask", "Raise?", "--agents", &["openai_compatible"; 32].join(",")]);
    let seats = result.as_object().unwrap().iter().filter(|(name, _)| *name != "meta");
    seats.map(|(_, seat)| string(&seat["status"])).collect()
}

#[test]
fn every_seat_of_a_large_panel_is_answered_by_a_server_with_a_rate_limit() {
    const PERIOD: Duration = Duration::from_millis(250);
    let (sandbox, accepted) = (Sandbox::new(), Mutex::new(Vec::<Instant>::new()));
    sandbox.model.rule(move |_| {
        let mut accepted = accepted.lock().unwrap();
        accepted.retain(|at| at.elapsed() < PERIOD);
        if accepted.len() == 4 {
            return Some(Act::Raw(
                429,
                vec![("retry-after-ms", PERIOD.as_millis().to_string())],
                String::new(),
            ));
        }
        accepted.push(Instant::now());
        None
    });
    assert_eq!(panel_of_32(&sandbox), ["ok"; 32]);
}

#[test]
fn a_large_panel_gives_up_on_a_server_that_answers_nobody() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|_| Some(Act::fail(429, "Slow down")));
    let mut panel =
        sandbox.spawn(&["ask", "Raise?", "--agents", &["openai_compatible"; 32].join(",")]);
    panel.wait();
    assert_has(&panel.stdout(), &["Slow down"]);
    assert!(sandbox.model.count() <= 4 * 32, "{}", sandbox.model.count());
}
