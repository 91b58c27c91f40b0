//! Anthropic's Messages API.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, INTERLEAVED, Item, Step, append, parts, read_call};
use crate::model::{Media, MediaKind, split_system};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

/// This version has no `temperature`.
const API_VERSION: &str = "2026-10-21";
const STREAMED_INPUT: &str = "partial_json";

#[derive(Serialize)]
struct Content<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "String::is_empty")]
    system: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    messages: Vec<Item<'a>>,
}

pub fn settings(call: &Call) -> Value {
    json!({
        "max_tokens": call.max_tokens,
        "stream": call.is_streamed,
        // At the top level it marks the last block, so each request caches the prefix of the next.
        "cache_control": {"type": "ephemeral"},
        "output_config": {"effort": call.effort, "format": call.schema.map(|it| json!({"type": "json_schema", "schema": it}))},
        "temperature": call.temperature,
        "tool_choice": call.forbidding(json!({"type": "none"})),
    })
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    call: &Call,
    settings: &Value,
) -> Result<RequestBuilder, Failure> {
    let (system, messages) = split_system(&call.messages);
    let dialogue = messages.into_iter().map(|message| Item::of(message, text_block, media_block));
    let content = Content {
        model: call.model,
        system,
        tools: call.tools(
            |it| json!({"name": it.name, "description": it.description, "input_schema": it.schema}),
        ),
        messages: dialogue.chain(call.steps().flat_map(step_messages).map(Item::Built)).collect(),
    };
    Ok(http
        .post(endpoint, "/v1/messages", &Body { settings, content })?
        .header("anthropic-version", API_VERSION))
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn media_block(media: &Media) -> Value {
    let kind = if media.kind == MediaKind::Pdf { "document" } else { "image" };
    json!({"type": kind, "source": {"type": "base64", "media_type": media.kind.mime(), "data": media.base64()}})
}

fn step_messages(step: Step) -> [Value; 2] {
    let calls = step.calls.iter();
    let said: Vec<Value> = step.echo.map(Into::into).unwrap_or_else(|| {
        let text = (!step.text.is_empty()).then(|| text_block(step.text));
        let uses = calls.clone().map(|it| json!({"type": "tool_use", "id": it.id, "name": it.call.name, "input": it.arguments()}));
        text.into_iter().chain(uses).collect()
    });
    let results = calls.map(|it| {
        let content: Value = match &it.result.media[..] {
            [] => it.result.text.as_str().into(),
            media => [text_block(&it.result.text)].into_iter().chain(media.iter().map(media_block)).collect(),
        };
        json!({"type": "tool_result", "tool_use_id": it.id, "content": content, "is_error": it.result.is_error})
    });
    let nudges = step.nudges.into_iter().flat_map(|said| parts(said, text_block, media_block));
    [
        json!({"role": "assistant", "content": said}),
        json!({"role": "user", "content": Value::from_iter(results.chain(nudges))}),
    ]
}

/// Once the reply is whole.
pub fn gather_calls(answer: &mut Answer, step: usize) {
    for (_, mut block) in std::mem::take(&mut answer.indexed) {
        if block["type"] == "tool_use" {
            let streamed = block.as_object_mut().and_then(|block| block.remove(STREAMED_INPUT));
            let input = streamed.filter(|it| it != "").unwrap_or_else(|| block["input"].take());
            let call = answer.add_call(read_call(&block["id"], &block["name"], &input), step);
            (block["id"], block["input"]) =
                (call.id.as_str().into(), call.parsed().unwrap_or_default().into());
        }
        // The API refuses an empty text, even its own.
        if block["type"] != "text" || block["text"].as_str().is_some_and(|it| !it.trim().is_empty())
        {
            answer.items.push(block);
        }
    }
}

fn fold_delta(answer: &mut Answer, event: &Value) {
    let delta = &event["delta"];
    if delta["type"] == "text_delta" {
        answer.add_text(&delta["text"]);
    }
    let mut latest = answer.indexed.iter_mut().rev().take(INTERLEAVED);
    if let Some((_, block)) = latest.find(|(index, _)| *index == event["index"].as_u64()) {
        ["text", "thinking", "signature", STREAMED_INPUT]
            .into_iter()
            .for_each(|field| append(block, field, &delta[field]));
    }
}

pub fn fold(answer: &mut Answer, event: &Value) {
    match event["type"].as_str() {
        Some("message_start") => fold_message(answer, &event["message"]),
        Some("content_block_start") => {
            add_block(answer, event["index"].as_u64(), &event["content_block"])
        }
        Some("content_block_delta") => fold_delta(answer, event),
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
        add_block(answer, None, block);
    }
    fold_stop(answer, message);
    fold_usage(answer, &message["usage"]);
}

fn add_block(answer: &mut Answer, index: Option<u64>, block: &Value) {
    answer.indexed.extend(block.is_object().then(|| (index, block.clone())));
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
