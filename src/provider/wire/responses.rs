//! OpenAI's Responses API, stateless: the server is asked to keep nothing.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, Item, Step, TextMessage, read_call};
use super::chat_completions::charged;
use crate::model::cost::{Cost, Usage};
use crate::model::{Media, MediaKind, MessageRole};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

#[derive(Serialize)]
struct Content<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    input: Vec<Item<'a>>,
}

pub fn settings(call: &Call) -> Value {
    json!({
        "stream": call.is_streamed,
        "store": false,
        "max_output_tokens": call.max_tokens,
        "temperature": call.temperature,
        "reasoning": {"effort": call.effort},
        "prompt_cache_key": call.cache_key,
        "text": {"format": call.schema.map(|it| json!({"type": "json_schema", "name": "answer", "schema": it, "strict": true}))},
        "tool_choice": call.forbidding("none".into()),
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
        MessageRole::System => Item::Text(TextMessage { role: "developer", ..message.into() }),
        _ => Item::of(message, text_part, media_part),
    });
    let tools = call.tools(|it| {
        json!({"type": "function", "name": it.name, "description": it.description, "parameters": it.schema, "strict": false})
    });
    let content = Content {
        model: call.model,
        tools,
        input: input.chain(call.steps().flat_map(step_items)).collect(),
    };
    http.post(endpoint, "/responses", &Body { settings, content })
}

fn text_part(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn media_part(media: &Media) -> Value {
    match media.kind {
        MediaKind::Pdf => {
            json!({"type": "input_file", "filename": media.name, "file_data": media.data_url()})
        }
        _ => json!({"type": "input_image", "image_url": media.data_url(), "detail": "auto"}),
    }
}

fn step_items(step: Step) -> Vec<Item> {
    let mut items: Vec<Item> = step.echo.unwrap_or_default().iter().map(Item::Echoed).collect();
    if step.echo.is_none() {
        items.extend(
            (!step.text.is_empty())
                .then(|| Item::Text(TextMessage { role: "assistant", content: step.text.into() })),
        );
        items.extend(step.calls.iter().map(|it| {
            let arguments = it.arguments().to_string();
            Item::Built(json!({"type": "function_call", "call_id": it.id, "name": it.call.name, "arguments": arguments}))
        }));
    }
    items.extend(step.calls.iter().map(|it| {
        let output: Value = match &it.result.media[..] {
            [] => it.marked_text().into(),
            media => [text_part(&it.marked_text())]
                .into_iter()
                .chain(media.iter().map(media_part))
                .collect(),
        };
        Item::Built(json!({"type": "function_call_output", "call_id": it.id, "output": output}))
    }));
    items.extend(step.nudges.map(|said| Item::of(said, text_part, media_part)));
    items
}

/// Once the reply is whole.
pub fn gather_calls(answer: &mut Answer, step: usize) {
    let mut items = std::mem::take(&mut answer.items);
    for item in items.iter_mut().filter(|item| item["type"] == "function_call") {
        let call =
            answer.add_call(read_call(&item["call_id"], &item["name"], &item["arguments"]), step);
        item["call_id"] = call.id.as_str().into();
        if call.parsed().is_err() {
            item["arguments"] = "{}".into();
        }
    }
    answer.items = items;
}

pub fn fold(answer: &mut Answer, event: &Value) {
    answer.needs_last_event = true;
    if event["type"] == "response.output_item.done" {
        answer.items.push(event["item"].clone());
    }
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
    // Some servers send no event for an item.
    if items.clone().count() > answer.items.len() {
        answer.items = items.clone().cloned().collect();
    }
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
