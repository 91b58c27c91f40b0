//! Anthropic's Messages API.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, TextMessage};
use crate::model::split_system;
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

/// This version has no `temperature`.
const API_VERSION: &str = "2026-10-21";

#[derive(Serialize)]
struct Content<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "String::is_empty")]
    system: String,
    messages: Vec<TextMessage<'a>>,
}

pub fn settings(call: &Call) -> Value {
    json!({
        "max_tokens": call.max_tokens,
        "stream": call.is_streamed,
        // At the top level it marks the last block, so each request caches the prefix of the next.
        "cache_control": {"type": "ephemeral"},
        "output_config": {"effort": call.effort},
        "temperature": call.temperature,
    })
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    call: &Call,
    settings: &Value,
) -> Result<RequestBuilder, Failure> {
    let (system, messages) = split_system(&call.messages);
    let content = Content {
        model: call.model,
        system,
        messages: messages.into_iter().map(Into::into).collect(),
    };
    Ok(http
        .post(endpoint, "/v1/messages", &Body { settings, content })?
        .header("anthropic-version", API_VERSION))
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
