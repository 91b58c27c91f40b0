//! The APIs that only the real agent CLIs call, and the tool calls that only they understand.

use super::{Act, Received, Value, json};

/// `None` for a request that roundtable itself could have made, or a scripted failure.
pub fn answer(request: &Received, number: usize, act: Option<&Act>) -> Option<Act> {
    if request
        .headers
        .get("user-agent")
        .is_some_and(|agent| agent.starts_with("roundtable/") || agent.contains("gl-python"))
    {
        return None;
    }
    let (text, tool) = match act {
        Some(Act::Raw(..)) => return None,
        Some(Act::Say(text)) => (text.clone(), None),
        Some(Act::Use(name, input)) => (String::new(), Some((name.as_str(), input))),
        _ => (format!("reply {number}"), None),
    };
    let events = match &request.line {
        line if line.contains("/v1/messages?beta") => for_claude(request, number, &text, tool),
        line if line.contains("/responses") => for_codex(number, &text, tool),
        line if line.contains(":streamGenerateContent") => vec![for_gemini(&text, tool)],
        line if line.contains(":generateContent") => {
            let routing = json!({"reasoning": "", "complexity_reasoning": "", "complexity_score": 1, "model_choice": "flash", "next_speaker": "user"});
            return Some(Act::json(200, for_gemini(&routing.to_string(), None)));
        }
        _ => return None,
    };
    let frame = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    Some(Act::Raw(
        200,
        vec![("content-type", "text/event-stream".into())],
        events.iter().map(frame).collect(),
    ))
}

type Tool<'a> = Option<(&'a str, &'a Value)>;

fn for_claude(request: &Received, number: usize, text: &str, tool: Tool) -> Vec<Value> {
    let (block, delta, stop) = match tool {
        Some((name, input)) => (
            json!({"type": "tool_use", "id": format!("use_{number}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
    };
    let message = json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": request.model(), "content": [], "usage": {"input_tokens": 100, "output_tokens": 1}});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}}),
        json!({"type": "message_stop"}),
    ]
}

/// A tool named `namespace/name` is in that namespace.
fn for_codex(number: usize, text: &str, tool: Tool) -> Vec<Value> {
    let item = match tool {
        Some((name, input)) => {
            let (namespace, name) =
                name.split_once('/').map_or((None, name), |(space, name)| (Some(space), name));
            json!({"type": "function_call", "call_id": format!("use_{number}"), "namespace": namespace, "name": name, "arguments": input.to_string()})
        }
        None => {
            json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 7, "total_tokens": 107});
    vec![
        json!({"type": "response.created", "response": {"id": format!("resp_{number}")}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": format!("resp_{number}"), "usage": usage}}),
    ]
}

fn for_gemini(text: &str, tool: Tool) -> Value {
    let part = tool.map_or(
        json!({"text": text}),
        |(name, args)| json!({"functionCall": {"name": name, "args": args}}),
    );
    json!({
        "candidates": [{"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": [part]}}],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 7, "totalTokenCount": 107},
    })
}
