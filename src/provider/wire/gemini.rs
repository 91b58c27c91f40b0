//! The Gemini API's `generateContent`.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, Step, append, parts, read_call};
use crate::model::cost::Usage;
use crate::model::{Ending, Media, MessageRole, split_system};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

/// Stands for the signature of a call that another model made: `skip_thought_signature_validator`.
pub const NO_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Turn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Value>,
    contents: Vec<Turn>,
}

#[derive(Serialize)]
struct Turn {
    role: &'static str,
    parts: Vec<Value>,
}

pub fn settings(call: &Call) -> Value {
    let thinking = call.effort.map(|effort| match effort {
        "none" => json!({"thinkingBudget": 0}),
        "minimal" | "low" if takes_budget(call.model) => json!({"thinkingBudget": 1024}),
        "medium" if takes_budget(call.model) => json!({"thinkingBudget": 8192}),
        _ if takes_budget(call.model) => json!({"thinkingBudget": 24_576}),
        level => json!({"thinkingLevel": level.to_uppercase()}),
    });
    json!({
        "generationConfig": {"maxOutputTokens": call.max_tokens, "temperature": call.temperature, "thinkingConfig": thinking,
            "responseMimeType": call.schema.map(|_| "application/json"), "responseJsonSchema": call.schema},
        "toolConfig": call.forbidding(json!({"functionCallingConfig": {"mode": "NONE"}})),
    })
}

/// Levels came with Gemini 3.
fn takes_budget(model: &str) -> bool {
    model.contains("gemini-2")
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    call: &Call,
    settings: &Value,
) -> Result<RequestBuilder, Failure> {
    let model = call.model.trim_start_matches("models/");
    // It becomes part of the path.
    if !model.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@".contains(c)) {
        return Err(Failure::rejected(format!(
            "`{model}` is no Gemini model. Name one such as gemini-3.8-flash."
        )));
    }
    let (system, messages) = split_system(&call.messages);
    let contents = messages.into_iter().map(|message| Turn {
        role: if message.role == MessageRole::Assistant { "model" } else { "user" },
        parts: match message.media().next() {
            Some(_) => parts(message, text_part, media_part),
            None => vec![text_part(&message.text())],
        },
    });
    let tools = call.tools(|it| json!({"name": it.name, "description": it.description, "parametersJsonSchema": it.schema}));
    let content = Content {
        system_instruction: (!system.is_empty())
            .then(|| Turn { role: "user", parts: vec![text_part(&system)] }),
        tools: (!tools.is_empty()).then(|| json!([{"functionDeclarations": tools}])),
        contents: contents.chain(call.steps().flat_map(step_turns)).collect(),
    };
    let method = if call.is_streamed { "streamGenerateContent?alt=sse" } else { "generateContent" };
    http.post(endpoint, &format!("/models/{model}:{method}"), &Body { settings, content })
}

fn text_part(text: &str) -> Value {
    json!({"text": text})
}

fn media_part(media: &Media) -> Value {
    json!({"inlineData": {"mimeType": media.kind.mime(), "data": media.base64()}})
}

fn step_turns(step: Step) -> [Turn; 2] {
    let said = step.echo.map(Into::into).unwrap_or_else(|| {
        let text = (!step.text.is_empty()).then(|| text_part(step.text));
        let calls = step.calls.iter().map(|it| {
            json!({"functionCall": {"name": it.call.name, "args": it.arguments()}, "thoughtSignature": NO_SIGNATURE})
        });
        text.into_iter().chain(calls).collect()
    });
    let results = step.calls.iter().map(|it| {
        let field = if it.result.is_error { "error" } else { "output" };
        let mut response = json!({"name": it.call.name, "response": {field: it.result.text}});
        // Only a call that came with an id may be answered with one.
        if it.id == it.call.id {
            response["id"] = it.id.as_str().into();
        }
        json!({"functionResponse": response})
    });
    let results = results
        .chain(step.media().map(media_part))
        .chain(step.nudges.into_iter().flat_map(|said| parts(said, text_part, media_part)))
        .collect();
    [Turn { role: "model", parts: said }, Turn { role: "user", parts: results }]
}

/// Once the reply is whole.
pub fn gather_calls(answer: &mut Answer, _step: usize) {
    let calls = answer.items.iter().map(|part| &part["functionCall"]).filter(|it| it.is_object());
    answer.reply.calls = calls.map(|it| read_call(&it["id"], &it["name"], &it["args"])).collect();
}

/// A part with a signature stays as it came.
fn keep_part(answer: &mut Answer, part: &Value) {
    let is_only_text =
        |part: &Value| part["text"].is_string() && part.as_object().is_some_and(|it| it.len() == 1);
    match answer.items.last_mut() {
        Some(last) if is_only_text(last) && is_only_text(part) => {
            append(last, "text", &part["text"])
        }
        _ if is_only_text(part) && part["text"] == "" => {}
        _ => answer.items.push(part.clone()),
    }
}

pub fn fold(answer: &mut Answer, event: &Value) {
    let candidate = &event["candidates"][0];
    answer.set_model(&event["modelVersion"]);
    for part in candidate["content"]["parts"].as_array().into_iter().flatten() {
        keep_part(answer, part);
        if part["thought"] != true {
            answer.add_text(&part["text"]);
        }
    }
    if candidate["finishReason"] != "FINISH_REASON_UNSPECIFIED" {
        answer.set_stop_reason(&candidate["finishReason"]);
    }
    if matches!(answer.reply.ending(), Ending::Filtered | Ending::Unknown) {
        answer.refusal.push_str(candidate["finishMessage"].as_str().unwrap_or(""));
    }
    if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
        answer.refusal = format!("The prompt was blocked ({reason}).");
        answer.set_stop_reason(&json!(reason));
    }
    fold_usage(answer, &event["usageMetadata"]);
}

/// Counts are cumulative, and a later event may leave one out.
fn fold_usage(answer: &mut Answer, counts: &Value) {
    if !counts.is_object() {
        return;
    }
    let so_far = answer.reply.usage.unwrap_or_default();
    let count = |name: &str, so_far| counts[name].as_u64().unwrap_or(so_far);
    let visible =
        count("candidatesTokenCount", so_far.output_tokens.saturating_sub(answer.reasoning_tokens));
    answer.reasoning_tokens = count("thoughtsTokenCount", answer.reasoning_tokens);
    answer.reply.usage = Some(Usage {
        input_tokens: count("promptTokenCount", so_far.input_tokens),
        output_tokens: visible.saturating_add(answer.reasoning_tokens),
        cache_read_tokens: count("cachedContentTokenCount", so_far.cache_read_tokens),
        cache_write_tokens: 0,
    });
}
