//! Chat Completions, as most vendors and local servers speak it.

use reqwest::RequestBuilder;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::{Body, Call, INTERLEAVED, Item, Step, append, parts, read_call};
use crate::model::cost::{Cost, Money, Usage};
use crate::model::registry::{Caching, Dialect, EffortField};
use crate::model::{Ending, Media, MediaKind, MessageRole, ToolSpec};
use crate::provider::Failure;
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::wire::stream::Answer;

/// xAI's unit of money.
const TICKS_PER_MICRO_DOLLAR: f64 = 10_000.0;

#[derive(Serialize)]
struct Content<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    messages: Vec<Item<'a>>,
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
    let enforced = |schema| json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": true}});
    settings["response_format"] = call.schema.map(enforced).into();
    settings["tool_choice"] = call.forbidding("none".into());
    settings
}

pub fn request(
    http: &Http,
    endpoint: &Endpoint,
    call: &Call,
    settings: &Value,
    dialect: Dialect,
) -> Result<RequestBuilder, Failure> {
    let needs_reasoning = dialect.needs_reasoning_field && !call.tools.offered.is_empty();
    let dialogue = call.messages.iter().map(|message| match message.role {
        MessageRole::Assistant if needs_reasoning => Item::Built(
            json!({"role": "assistant", "content": message.text(), "reasoning_content": ""}),
        ),
        _ => Item::of(message, text_part, media_part),
    });
    let steps =
        call.steps().flat_map(|step| step_messages(&step, call.model, dialect)).map(Item::Built);
    let content = Content {
        model: call.model,
        tools: call.tools(declare),
        messages: dialogue.chain(steps).collect(),
    };
    http.post(endpoint, dialect.path, &Body { settings, content })
}

pub fn declare(ToolSpec { name, description, schema, .. }: &ToolSpec) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}})
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn media_part(media: &Media) -> Value {
    match media.kind {
        MediaKind::Pdf => {
            json!({"type": "file", "file": {"filename": media.name, "file_data": media.data_url()}})
        }
        _ => json!({"type": "image_url", "image_url": {"url": media.data_url()}}),
    }
}

fn step_messages(step: &Step, model: &str, dialect: Dialect) -> Vec<Value> {
    let rebuilt = || {
        let calls = step.calls.iter().map(|it| {
            let function = json!({"name": it.call.name, "arguments": it.arguments().to_string()});
            let mut call = json!({"id": it.id, "type": "function", "function": function});
            if model.contains("gemini") {
                call["extra_content"] =
                    json!({"google": {"thought_signature": super::gemini::NO_SIGNATURE}});
            }
            call
        });
        json!({"role": "assistant", "content": step.text, "tool_calls": Value::from_iter(calls)})
    };
    let said = step.echo.and_then(<[_]>::first).cloned().unwrap_or_else(rebuilt);

    let results = step
        .calls
        .iter()
        .map(|it| json!({"role": "tool", "tool_call_id": it.id, "content": it.marked_text()}));
    // A result takes only text.
    let media = step.media().flat_map(|it| [text_part(&it.name), media_part(it)]);
    let mut more: Vec<Value> = media
        .chain(step.nudges.into_iter().flat_map(|it| parts(it, text_part, media_part)))
        .collect();
    let content = match &mut more[..] {
        [] => None,
        [only] => Some(only["text"].take()),
        _ => Some(more.into()),
    };
    let more = content.into_iter().flat_map(|content| {
        // Mistral takes no user's message straight after a tool's.
        let between = json!({"role": "assistant", "content": "I have the results."});
        [between, json!({"role": "user", "content": content})]
    });
    let mut messages = Vec::from_iter([said].into_iter().chain(results).chain(more));
    for message in
        messages.iter_mut().filter(|it| dialect.needs_reasoning_field && it["role"] == "assistant")
    {
        append(message, "reasoning_content", &"".into());
    }
    messages
}

/// Once the reply is whole.
pub fn gather_calls(answer: &mut Answer, step: usize) {
    let mut calls = Vec::new();
    for (_, mut piece) in std::mem::take(&mut answer.indexed) {
        let call =
            answer.add_call(read_call(&piece["id"], &piece["name"], &piece["arguments"]), step);
        let is_sound = call.parsed().is_ok() && call.arguments.contains('{');
        let function =
            json!({"name": call.name, "arguments": if is_sound { &call.arguments } else { "{}" }});
        let mut whole = json!({"id": call.id, "type": "function", "function": function});
        if !piece["extra_content"].is_null() {
            whole["extra_content"] = piece["extra_content"].take();
        }
        calls.push(whole);
    }
    let text = answer.reply.text.clone();
    let message = answer.message();
    (message["content"], message["tool_calls"]) = (text.into(), calls.into());
}

/// Servers leave out the index, repeat it for every call, or leave out the id.
fn fold_call(answer: &mut Answer, piece: &Value) {
    let (index, function) = (piece["index"].as_u64(), &piece["function"]);
    let given = |value: &Value| value.as_str().is_some_and(|it| !it.is_empty());
    let mut latest = answer.indexed.iter().enumerate().rev().take(INTERLEAVED);
    let open = latest.find(|(_, (own, call))| match given(&piece["id"]) {
        true => call["id"] == piece["id"] && *own == index,
        false => index.is_none() || *own == index,
    });
    let is_whole = |call: &Value| {
        read_call(&Value::Null, &Value::Null, &call["arguments"])
            .arguments
            .trim_end()
            .ends_with('}')
    };
    let begins_another = |at: &usize| {
        given(&function["name"])
            && is_whole(&answer.indexed[*at].1)
            && (function["arguments"].is_object()
                || function["arguments"].as_str().is_some_and(|it| it.starts_with('{'))
                || !given(&piece["id"]))
    };
    let at = open.map(|(at, _)| at).filter(|at| !begins_another(at)).unwrap_or_else(|| {
        answer.indexed.push((index, json!({"id": piece["id"]})));
        answer.indexed.len() - 1
    });
    let call = &mut answer.indexed[at].1;
    if given(&function["name"]) {
        call["name"] = function["name"].clone();
    }
    match &function["arguments"] {
        whole @ Value::Object(_) => call["arguments"] = whole.clone(),
        piece => append(call, "arguments", piece),
    }
    if !piece["extra_content"].is_null() {
        call["extra_content"] = piece["extra_content"].clone();
    }
}

fn fold_reasoning(answer: &mut Answer, delta: &Value) {
    if delta["reasoning_content"].is_string() {
        append(answer.message(), "reasoning_content", &delta["reasoning_content"]);
    }
    for piece in
        delta["reasoning_details"].as_array().into_iter().flatten().filter(|it| it.is_object())
    {
        let details = &mut answer.message()["reasoning_details"];
        let Some(details) = details.as_array_mut() else {
            *details = json!([piece]);
            continue;
        };
        let goes_on = |last: &&mut Value| {
            (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
                && piece["type"] != "reasoning.encrypted"
        };
        match details.last_mut().filter(goes_on) {
            Some(last) => ["text", "summary", "signature"]
                .into_iter()
                .for_each(|field| append(last, field, &piece[field])),
            None => details.push(piece.clone()),
        }
    }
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
    fold_reasoning(answer, message);
    message["tool_calls"]
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|piece| fold_call(answer, piece));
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
