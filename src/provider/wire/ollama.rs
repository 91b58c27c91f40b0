//! Ollama's own API, the only one of its three that can refuse to cut a prompt.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, Item, Step, append, read_call};
use super::chat_completions::declare;
use crate::model::Media;
use crate::model::cost::Usage;
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::{Http, fetch_json};
use crate::provider::wire::stream::Answer;

#[derive(Serialize)]
struct Content<'a> {
    model: &'a str,
    /// Left on, the first drops old messages and the second slides the window, both in silence.
    truncate: bool,
    shift: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    messages: Vec<Item<'a>>,
}

/// `context_tokens` must not vary between requests, since a change reloads the model.
pub fn settings(call: &Call, context_tokens: u32) -> Value {
    json!({
        "stream": call.is_streamed,
        "format": call.schema,
        "think": call.effort.map(|effort| if effort == "none" { json!(false) } else { json!(effort) }),
        "options": {"num_ctx": context_tokens, "num_predict": call.max_tokens, "temperature": call.temperature},
    })
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    call: &Call,
    settings: &Value,
) -> Result<RequestBuilder, Failure> {
    let dialogue = call.messages.iter().map(|message| match message.media().next() {
        Some(_) => Item::Built(with_images(&message.text(), message.media())),
        None => Item::Text(message.into()),
    });
    let messages = dialogue.chain(call.steps().flat_map(step_messages).map(Item::Built)).collect();
    // It has no switch that forbids a call.
    let tools = if call.tools.must_answer { Vec::new() } else { call.tools(declare) };
    let content = Content { model: call.model, truncate: false, shift: false, tools, messages };
    http.post(endpoint, "/api/chat", &Body { settings, content })
}

fn with_images<'a>(text: &str, images: impl Iterator<Item = &'a Media>) -> Value {
    json!({"role": "user", "content": text, "images": Value::from_iter(images.map(Media::base64))})
}

fn step_messages(step: Step) -> Vec<Value> {
    let said = step.echo.and_then(<[_]>::first).cloned().unwrap_or_else(|| {
        let calls = step.calls.iter().map(|it| json!({"id": it.id, "function": {"name": it.call.name, "arguments": it.arguments()}}));
        json!({"role": "assistant", "content": step.text, "tool_calls": Value::from_iter(calls)})
    });
    let results = step.calls.iter().map(|it| {
        json!({"role": "tool", "tool_name": it.call.name, "tool_call_id": it.id, "content": it.marked_text()})
    });
    let images = step.media().next().map(|_| with_images("What the tools returned:", step.media()));
    [said]
        .into_iter()
        .chain(results)
        .chain(images)
        .chain(step.nudges.map(|said| with_images(&said.text(), said.media())))
        .collect()
}

/// Once the reply is whole.
pub fn gather_calls(answer: &mut Answer, step: usize) {
    let mut calls = Vec::new();
    for (_, mut whole) in std::mem::take(&mut answer.indexed) {
        let function = &whole["function"];
        let call = answer
            .add_call(read_call(&whole["id"], &function["name"], &function["arguments"]), step);
        whole["id"] = call.id.as_str().into();
        calls.push(whole);
    }
    let text = answer.reply.text.clone();
    let message = answer.message();
    (message["content"], message["tool_calls"]) = (text.into(), calls.into());
}

pub fn fold(answer: &mut Answer, line: &Value) {
    answer.set_model(&line["model"]);
    answer.add_text(&line["message"]["content"]);
    if line["message"]["thinking"].is_string() {
        append(answer.message(), "thinking", &line["message"]["thinking"]);
    }
    let calls = line["message"]["tool_calls"].as_array().into_iter().flatten();
    answer.indexed.extend(calls.filter(|call| call.is_object()).map(|call| (None, call.clone())));
    if line["done"] == true {
        answer.closed = true;
        answer.set_stop_reason(&line["done_reason"]);
        let count = |name: &str| line[name].as_u64().unwrap_or(0);
        let (input_tokens, output_tokens) = (count("prompt_eval_count"), count("eval_count"));
        answer.reply.usage = Some(Usage { input_tokens, output_tokens, ..Usage::default() });
    }
}

/// Such a model would be given the text, and the images would be dropped without a word.
pub async fn is_blind(http: &Http, endpoint: &Endpoint, model: &str) -> bool {
    let Ok(post) = http.post(endpoint, "/api/show", &json!({"model": model})) else { return false };
    let shown = fetch_json(endpoint, post).await.unwrap_or_default();
    shown["capabilities"].as_array().is_some_and(|all| !all.contains(&json!("vision")))
}

/// The chat models in an answer from `/api/tags`, newest first.
pub fn chat_models(tags: &Value) -> Vec<String> {
    let can_chat =
        |model: &&Value| !model["details"]["family"].as_str().unwrap_or("").contains("bert");
    let models = tags["models"].as_array().into_iter().flatten().filter(can_chat);
    models.filter_map(|model| model["name"].as_str().map(Into::into)).collect()
}
