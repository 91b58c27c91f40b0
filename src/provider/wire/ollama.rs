//! Ollama's own API, the only one of its three that can refuse to cut a prompt.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, TextMessage};
use crate::model::cost::Usage;
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

#[derive(Serialize)]
struct Content<'a> {
    model: &'a str,
    /// Left on, the first drops old messages and the second slides the window, both in silence.
    truncate: bool,
    shift: bool,
    messages: Vec<TextMessage<'a>>,
}

/// `context_tokens` must not vary between requests, since a change reloads the model.
pub fn settings(call: &Call, context_tokens: u32) -> Value {
    json!({
        "stream": call.is_streamed,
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
    let messages = call.messages.iter().map(Into::into).collect();
    let content = Content { model: call.model, truncate: false, shift: false, messages };
    http.post(endpoint, "/api/chat", &Body { settings, content })
}

pub fn fold(answer: &mut Answer, line: &Value) {
    answer.set_model(&line["model"]);
    answer.add_text(&line["message"]["content"]);
    if line["done"] == true {
        answer.closed = true;
        answer.set_stop_reason(&line["done_reason"]);
        let count = |name: &str| line[name].as_u64().unwrap_or(0);
        let (input_tokens, output_tokens) = (count("prompt_eval_count"), count("eval_count"));
        answer.reply.usage = Some(Usage { input_tokens, output_tokens, ..Usage::default() });
    }
}

/// The chat models in an answer from `/api/tags`, newest first.
pub fn chat_models(tags: &Value) -> Vec<String> {
    let can_chat =
        |model: &&Value| !model["details"]["family"].as_str().unwrap_or("").contains("bert");
    let models = tags["models"].as_array().into_iter().flatten().filter(can_chat);
    models.filter_map(|model| model["name"].as_str().map(Into::into)).collect()
}
