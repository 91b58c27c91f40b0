//! OpenAI's Responses API, stateless: the server is asked to keep nothing.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, TextMessage};
use super::chat_completions::charged;
use crate::model::MessageRole;
use crate::model::cost::{Cost, Usage};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

#[derive(Serialize)]
struct Content<'a> {
    model: &'a str,
    input: Vec<TextMessage<'a>>,
}

pub fn settings(call: &Call) -> Value {
    json!({
        "stream": call.is_streamed,
        "store": false,
        "max_output_tokens": call.max_tokens,
        "temperature": call.temperature,
        "reasoning": {"effort": call.effort},
        "prompt_cache_key": call.cache_key,
    })
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    call: &Call,
    settings: &Value,
) -> Result<RequestBuilder, Failure> {
    // The persona is an item, since newer models do not cache `instructions`.
    let input = call.messages.iter().map(|message| match message.role {
        MessageRole::System => TextMessage { role: "developer", ..message.into() },
        _ => message.into(),
    });
    let content = Content { model: call.model, input: input.collect() };
    http.post(endpoint, "/responses", &Body { settings, content })
}

pub fn fold(answer: &mut Answer, event: &Value) {
    answer.needs_last_event = true;
    match event["type"].as_str() {
        Some("response.created") => answer.set_model(&event["response"]["model"]),
        Some("response.output_item.added") => answer.is_in_remark = is_remark(&event["item"]),
        Some("response.output_text.delta") if !answer.is_in_remark => {
            answer.add_text(&event["delta"])
        }
        Some("response.refusal.delta") => {
            answer.refusal.push_str(event["delta"].as_str().unwrap_or(""))
        }
        Some("response.output_item.done") if !is_remark(&event["item"]) => {
            fold_items(answer, [&event["item"]])
        }
        Some(end @ ("response.completed" | "response.incomplete" | "response.failed")) => {
            fold_end(answer, &event["response"], end.trim_start_matches("response."));
        }
        None if event["output"].is_array() => fold_end(answer, event, "completed"),
        _ => {}
    }
}

fn fold_end(answer: &mut Answer, response: &Value, implied_status: &str) {
    answer.closed = true;
    answer.set_model(&response["model"]);
    let items = response["output"].as_array().into_iter().flatten();
    let (remarks, others): (Vec<_>, Vec<_>) = items.partition(|item| is_remark(item));
    fold_items(answer, others);
    // They were paid for, and may be all that there is.
    fold_items(answer, remarks);
    let status = response["status"].as_str().unwrap_or(implied_status);
    answer.set_stop_reason(&json!(
        response["incomplete_details"]["reason"].as_str().unwrap_or(status)
    ));

    let usage = &response["usage"];
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    answer.reply.cost = charged(usage).map(Cost::reported);
    answer.reply.usage = usage["input_tokens"].as_u64().map(|input_tokens| Usage {
        input_tokens,
        output_tokens: count(&usage["output_tokens"]),
        cache_read_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write_tokens: count(&usage["input_tokens_details"]["cache_write_tokens"]),
    });
}

fn is_remark(item: &Value) -> bool {
    item["phase"] == "commentary"
}

/// Whole items repeat what the deltas said, if the server sent any.
fn fold_items<'a>(answer: &mut Answer, items: impl IntoIterator<Item = &'a Value>) {
    if !answer.reply.text.is_empty() || !answer.refusal.is_empty() {
        return;
    }
    let messages = items.into_iter().filter(|item| item["type"] == "message");
    for part in messages.filter_map(|item| item["content"].as_array()).flatten() {
        answer.add_text(&part["text"]);
        answer.refusal.push_str(part["refusal"].as_str().unwrap_or(""));
    }
}
