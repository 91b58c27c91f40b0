//! Anthropic's Messages API.

use std::borrow::Cow;

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{ChatMessage, ModelRequest, split_system};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

/// This version has no `temperature`.
const API_VERSION: &str = "2026-10-21";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: u32,
    stream: bool,
    /// At the top level it marks the last block, so each request caches the prefix of the next.
    cache_control: Value,
    #[serde(skip_serializing_if = "String::is_empty")]
    system: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    messages: Vec<Message<'a>>,
}

/// A message that is only text may give it as a string, in place of a list of blocks.
#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Cow<'a, str>,
}

fn message(message: &ChatMessage) -> Message<'_> {
    Message { role: message.role.name(), content: message.text() }
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    request: &ModelRequest,
) -> Result<RequestBuilder, Failure> {
    let (system, messages) = split_system(&request.messages);
    let body = Body {
        model: &request.target.model,
        max_tokens: request.max_tokens,
        stream: true,
        cache_control: json!({"type": "ephemeral"}),
        output_config: request.target.effort.as_ref().map(|effort| json!({"effort": effort})),
        system,
        messages: messages.into_iter().map(message).collect(),
    };
    Ok(http.post(endpoint, "/v1/messages", &body)?.header("anthropic-version", API_VERSION))
}

pub fn fold(answer: &mut Answer, event: &Value) {
    match event["type"].as_str() {
        Some("message_start") => fold_message(answer, &event["message"]),
        Some("content_block_start") => add_block(answer, &event["content_block"]),
        Some("content_block_delta") if event["delta"]["type"] == "text_delta" => {
            answer.add_text(&event["delta"]["text"]);
        }
        Some("message_delta") => {
            fold_stop(answer, &event["delta"]);
            fold_usage(answer, &event["usage"]);
        }
        Some("message_stop") => answer.closed = true,
        _ if event["content"].is_array() => {
            fold_message(answer, event);
            answer.closed = true;
        }
        _ => {}
    }
}

fn fold_message(answer: &mut Answer, message: &Value) {
    answer.set_model(&message["model"]);
    for block in message["content"].as_array().into_iter().flatten() {
        add_block(answer, block);
    }
    fold_stop(answer, message);
    fold_usage(answer, &message["usage"]);
}

fn add_block(answer: &mut Answer, block: &Value) {
    if block["type"] == "text" {
        answer.add_text(&block["text"]);
    }
}

fn fold_stop(answer: &mut Answer, holder: &Value) {
    answer.set_stop_reason(&holder["stop_reason"]);
    answer.refusal.push_str(holder["stop_details"]["explanation"].as_str().unwrap_or(""));
}

/// Counts are cumulative, any may be missing, and `input_tokens` leaves out the cached ones.
pub fn fold_usage(answer: &mut Answer, counts: &Value) {
    if !counts.is_object() {
        return;
    }
    let usage = answer.reply.usage.get_or_insert_default();
    let count = |name: &str, so_far| counts[name].as_u64().unwrap_or(so_far);
    let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    let uncached = count("input_tokens", usage.input_tokens.saturating_sub(cached));
    usage.cache_read_tokens = count("cache_read_input_tokens", usage.cache_read_tokens);
    usage.cache_write_tokens = count("cache_creation_input_tokens", usage.cache_write_tokens);
    usage.input_tokens =
        uncached.saturating_add(usage.cache_read_tokens).saturating_add(usage.cache_write_tokens);
    usage.output_tokens = count("output_tokens", usage.output_tokens);
}
