//! The Gemini API's `generateContent`.

use std::borrow::Cow;

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call};
use crate::model::cost::Usage;
use crate::model::{Ending, MessageRole, split_system};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Content<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Turn<'a>>,
    contents: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    parts: [Text<'a>; 1],
}

#[derive(Serialize)]
struct Text<'a> {
    text: Cow<'a, str>,
}

pub fn settings(call: &Call) -> Value {
    let thinking = call.effort.map(|effort| match effort {
        "none" => json!({"thinkingBudget": 0}),
        "minimal" | "low" if takes_budget(call.model) => json!({"thinkingBudget": 1024}),
        "medium" if takes_budget(call.model) => json!({"thinkingBudget": 8192}),
        _ if takes_budget(call.model) => json!({"thinkingBudget": 24_576}),
        level => json!({"thinkingLevel": level.to_uppercase()}),
    });
    json!({"generationConfig": {"maxOutputTokens": call.max_tokens, "temperature": call.temperature, "thinkingConfig": thinking}})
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
    let turn = |role, text| Turn { role, parts: [Text { text }] };
    let contents = messages.into_iter().map(|message| {
        turn(if message.role == MessageRole::Assistant { "model" } else { "user" }, message.text())
    });
    let content = Content {
        system_instruction: if system.is_empty() {
            None
        } else {
            Some(turn("user", system.into()))
        },
        contents: contents.collect(),
    };
    let method = if call.is_streamed { "streamGenerateContent?alt=sse" } else { "generateContent" };
    http.post(endpoint, &format!("/models/{model}:{method}"), &Body { settings, content })
}

pub fn fold(answer: &mut Answer, event: &Value) {
    let candidate = &event["candidates"][0];
    answer.set_model(&event["modelVersion"]);
    for part in candidate["content"]["parts"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|part| part["thought"] != true)
    {
        answer.add_text(&part["text"]);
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
