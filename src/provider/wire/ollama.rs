//! Ollama's own API, the only one of its three that can refuse to cut a prompt.

use std::borrow::Cow;
use std::time::Duration;

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::cost::Usage;
use crate::model::{ChatMessage, ModelRequest};
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;
use crate::provider::{Failure, http};

const DEFAULT_TEMPERATURE: f64 = 0.7;
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    /// Left on, the first drops old messages and the second slides the window, both in silence.
    truncate: bool,
    shift: bool,
    options: Value,
    messages: Vec<Message<'a>>,
}

/// This API has one string for all of a message's text.
#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Cow<'a, str>,
}

fn message(message: &ChatMessage) -> Message<'_> {
    Message { role: message.role.name(), content: message.text() }
}

/// `context_tokens` must not vary between requests, since a change reloads the model.
pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    request: &ModelRequest,
    context_tokens: u32,
) -> Result<RequestBuilder, Failure> {
    let body = Body {
        model: &request.target.model,
        stream: true,
        truncate: false,
        shift: false,
        options: json!({
            "num_ctx": context_tokens,
            "num_predict": request.max_tokens,
            "temperature": request.temperature.unwrap_or(DEFAULT_TEMPERATURE),
        }),
        messages: request.messages.iter().map(message).collect(),
    };
    http.post(endpoint, "/api/chat", &body)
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

/// The chat models that the server has, newest first.
pub async fn models(http: &Http, endpoint: &Endpoint) -> Result<Vec<String>, Failure> {
    let tags =
        http::fetch_json(endpoint, http.get(endpoint, "/api/tags")?.timeout(PROBE_TIMEOUT)).await?;
    let can_chat = |model: &&Value| {
        let family = model["details"]["family"].as_str().unwrap_or("");
        !family.contains("bert") && !model["name"].as_str().unwrap_or("").contains("embed")
    };
    let models = tags["models"].as_array().into_iter().flatten().filter(can_chat);
    Ok(models.filter_map(|model| model["name"].as_str().map(Into::into)).collect())
}
