//! Chat Completions, as most vendors and local servers speak it.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, TextMessage};
use crate::model::Ending;
use crate::model::cost::{Cost, Money, Usage};
use crate::model::registry::{Caching, Dialect, EffortField};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

/// xAI's unit of money.
const TICKS_PER_MICRO_DOLLAR: f64 = 10_000.0;

/// Text goes as a string, since not every server takes a list of parts.
#[derive(Serialize)]
struct Content<'a> {
    model: &'a str,
    messages: Vec<TextMessage<'a>>,
}

pub fn settings(call: &Call, dialect: Dialect) -> Value {
    let cap =
        if dialect.takes_max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
    let mut settings =
        json!({"stream": call.is_streamed, cap: call.max_tokens, "temperature": call.temperature});
    if dialect.needs_stream_options && call.is_streamed {
        settings["stream_options"] = json!({"include_usage": true});
    }
    match dialect.caching {
        Caching::Automatic => {}
        Caching::PromptCacheKey => settings["prompt_cache_key"] = json!(call.cache_key),
        Caching::Gateway => {
            settings["session_id"] = json!(call.cache_key);
            if call.model.contains("claude") {
                settings["cache_control"] = json!({"type": "ephemeral"});
            }
        }
    }
    let (field, value) = match (dialect.effort, call.effort) {
        (EffortField::FlatOrThinkingOff, Some("none")) => ("thinking", json!({"type": "disabled"})),
        (EffortField::FlatOrTemplateOff, Some("none")) => {
            ("chat_template_kwargs", json!({"enable_thinking": false}))
        }
        (EffortField::Nested, effort) => ("reasoning", json!({"effort": effort})),
        (_, effort) => ("reasoning_effort", json!(effort)),
    };
    settings[field] = value;
    settings
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    call: &Call,
    settings: &Value,
    dialect: Dialect,
) -> Result<RequestBuilder, Failure> {
    let content =
        Content { model: call.model, messages: call.messages.iter().map(Into::into).collect() };
    http.post(endpoint, dialect.path, &Body { settings, content })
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
    // A gateway may call every end `stop`.
    let native = &choice["native_finish_reason"];
    if native.as_str().is_some_and(|it| !matches!(Ending::of(it), Ending::Normal | Ending::Unknown))
    {
        answer.set_stop_reason(native);
    }

    for usage in [&choice["usage"], &chunk["x_groq"]["usage"], &chunk["usage"]] {
        answer.reply.cost = charged(usage).map(Cost::reported).or(answer.reply.cost);
        answer.reply.usage = counted(usage).or(answer.reply.usage);
    }
}

/// What a gateway or vendor says that it charged.
pub fn charged(usage: &Value) -> Option<Money> {
    if let Some(ticks) = usage["cost_in_usd_ticks"].as_f64() {
        return Some(Money::from_micros(ticks / TICKS_PER_MICRO_DOLLAR));
    }
    // With the user's own upstream key, `cost` is only OpenRouter's fee.
    let upstream = if usage["is_byok"] == true {
        usage["cost_details"]["upstream_inference_cost"].as_f64()?
    } else {
        0.0
    };
    Some(Money::from_usd(usage["cost"].as_f64()? + upstream))
}

fn counted(usage: &Value) -> Option<Usage> {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let (input_tokens, details) =
        (usage["prompt_tokens"].as_u64()?, &usage["prompt_tokens_details"]);
    let cached =
        [&details["cached_tokens"], &usage["cached_tokens"], &usage["prompt_cache_hit_tokens"]];
    // xAI and Gemini count reasoning only in the total.
    let beyond_input = count(&usage["total_tokens"]).saturating_sub(input_tokens);
    Some(Usage {
        input_tokens,
        output_tokens: count(&usage["completion_tokens"]).max(beyond_input),
        cache_read_tokens: cached.into_iter().find_map(Value::as_u64).unwrap_or(0),
        cache_write_tokens: count(&details["cache_write_tokens"]),
    })
}
