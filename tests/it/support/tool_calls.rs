//! A reply that calls tools, in each wire format, and a seat that is made to call them.

use super::{Act, Received, Sandbox, Value, json, string};

/// As `api` names them in `config.toml`.
pub const APIS: [&str; 5] = ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"];
/// Only their signatures, which are all that is looked at.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\npixels";

pub const PDF: &[u8] = b"%PDF-1.7\npage\n";

/// Its reasoning is signed `sig-<number>`, and its calls have the ids `id-<number>-<index>`.
pub fn answer(request: &Received, number: usize, calls: &[(&str, Value)]) -> Act {
    let signature = format!("sig-{number}");
    let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let written = arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
        (index, format!("id-{number}-{index}"), *name, arguments, written)
    });
    let mut events = Vec::new();
    if request.line.contains("/v1/messages") {
        let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
        let delta =
            |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.push(json!({"type": "message_start", "message": {"model": "m", "content": [], "usage": {"input_tokens": 100}}}));
        events.push(start(0, json!({"type": "thinking", "thinking": "", "signature": ""})));
        events.push(delta(0, json!({"type": "signature_delta", "signature": signature})));
        for (index, id, name, _, written) in calls {
            events.push(start(
                index + 1,
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            ));
            let halves = <[&str; 2]>::from(written.split_at(1));
            events.extend(halves.map(|half| {
                delta(index + 1, json!({"type": "input_json_delta", "partial_json": half}))
            }));
        }
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}));
        events.push(json!({"type": "message_stop"}));
    } else if request.line.contains("/responses") {
        let calls = calls.map(|(index, id, name, _, written)| {
            json!({"type": "function_call", "id": format!("fc_{index}"), "call_id": id, "name": name, "arguments": written})
        });
        let items = [json!({"type": "reasoning", "summary": [], "encrypted_content": signature})]
            .into_iter()
            .chain(calls);
        events.extend(items.map(|item| json!({"type": "response.output_item.done", "item": item})));
        events.push(json!({"type": "response.completed", "response": {"usage": {"input_tokens": 100, "output_tokens": 7}}}));
    } else if request.line.contains(":streamGenerateContent") {
        let mut parts = Vec::from_iter(calls.map(|(_, id, name, arguments, _)| json!({"functionCall": {"id": id, "name": name, "args": arguments}})));
        parts[0]["thoughtSignature"] = signature.into();
        let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 7});
        events.push(json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage}));
    } else if request.line.contains("/api/chat") {
        let calls = Value::from_iter(calls.map(|(_, id, name, arguments, _)| json!({"id": id, "function": {"name": name, "arguments": arguments}})));
        let said = json!({"model": "m", "message": {"content": "", "thinking": signature, "tool_calls": calls}});
        let last =
            json!({"done": true, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 7});
        return Act::Raw(200, vec![], format!("{said}\n{last}\n"));
    } else {
        let delta = |delta| json!({"choices": [{"delta": delta}]});
        events.push(delta(json!({"reasoning_content": signature})));
        for (index, id, name, _, written) in calls {
            let (first, rest) = written.split_at(1);
            events.push(delta(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": first}}]})));
            events.push(delta(
                json!({"tool_calls": [{"index": index, "function": {"arguments": rest}}]}),
            ));
        }
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 7});
        events.push(json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}));
    }
    Act::Raw(200, vec![], events.iter().map(|event| format!("data: {event}\n\n")).collect())
}

impl Sandbox {
    /// Makes each of [`APIS`] an endpoint of that name with `my-` before it.
    pub fn configure_every_api(&self) {
        self.configure(
            &APIS
                .map(|api| {
                    format!(
                        "[endpoints.my-{api}]\napi = '{api}'\nbase_url = 'URL/x'\nmodel = 'm'\n"
                    )
                })
                .concat(),
        );
    }

    /// The id of a panel of one seat, which has `tools` and has answered.
    #[track_caller]
    pub fn ask_with(&self, seat: &str, tools: &str) -> String {
        let result = self.run_json(&["ask", "Which port?", "--agents", seat, "--tools", tools]);
        string(&result["meta"]["panel_id"])
    }

    /// What a seat gets for these calls, made in one step.
    #[track_caller]
    pub fn results_of(&self, tools: &str, calls: Vec<(&'static str, Value)>) -> Vec<String> {
        self.model.script([Act::Call(calls)]);
        self.ask_with("openai", tools);
        self.model.latest().results()
    }
}
