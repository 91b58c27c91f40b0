//! Chat Completions, as OpenAI, Together and compatible servers speak it.

use std::borrow::Cow;

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::cost::{Cost, Money, Usage};
use crate::model::registry::Dialect;
use crate::model::{ChatMessage, ModelRequest};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

#[derive(Default, Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    messages: Vec<Message<'a>>,
}

/// Text goes as a string, since not every server takes a list of parts.
#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Cow<'a, str>,
}

fn message(message: &ChatMessage) -> Message<'_> {
    Message { role: message.role.name(), content: message.text() }
}

/// Whether a request has `stream_options`, which some servers reject.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UsageRequest {
    Sent,
    LeftOut,
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    request: &ModelRequest,
    dialect: Dialect,
    usage: UsageRequest,
) -> Result<RequestBuilder, Failure> {
    let mut body = Body {
        model: &request.target.model,
        stream: true,
        temperature: request.temperature,
        reasoning_effort: request.target.effort.as_deref(),
        messages: request.messages.iter().map(message).collect(),
        ..Body::default()
    };
    if dialect.needs_stream_options && usage == UsageRequest::Sent {
        body.stream_options = Some(json!({"include_usage": true}));
    }
    if dialect.takes_max_completion_tokens {
        body.max_completion_tokens = Some(request.max_tokens);
    } else {
        body.max_tokens = Some(request.max_tokens);
    }
    if dialect.takes_cache_key {
        body.prompt_cache_key = request.cache_key.as_deref();
    }
    http.post(endpoint, dialect.path, &body)
}

pub fn rejects_stream_options(failure: &Failure) -> bool {
    matches!(failure.status, Some(400 | 422))
        && ["stream_options", "include_usage"].iter().any(|name| failure.message.contains(name))
}

pub fn fold(answer: &mut Answer, chunk: &Value) {
    let choice = &chunk["choices"][0];
    let is_plain = choice["message"].is_object() && !choice["delta"].is_object();
    let message = &choice[if is_plain { "message" } else { "delta" }];
    answer.closed |= is_plain;
    answer.set_model(&chunk["model"]);
    answer.add_text(&message["content"]);
    for part in
        message["content"].as_array().into_iter().flatten().filter(|part| part["type"] == "text")
    {
        answer.add_text(&part["text"]);
    }
    answer.refusal.push_str(message["refusal"].as_str().unwrap_or(""));
    answer.set_stop_reason(&choice["finish_reason"]);

    let usage = &chunk["usage"];
    // Gateways such as OpenRouter say what they charged.
    answer.reply.cost = usage["cost"]
        .as_f64()
        .map(|usd| Cost::reported(Money::from_usd(usd)))
        .or(answer.reply.cost);
    if let Some(input_tokens) = usage["prompt_tokens"].as_u64() {
        let details = &usage["prompt_tokens_details"];
        answer.reply.usage = Some(Usage {
            input_tokens,
            output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0),
            cache_read_tokens: details["cached_tokens"]
                .as_u64()
                .or(usage["cached_tokens"].as_u64())
                .unwrap_or(0),
            cache_write_tokens: details["cache_write_tokens"].as_u64().unwrap_or(0),
        });
    }
}
