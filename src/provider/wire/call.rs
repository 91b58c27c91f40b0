//! One request as a wire format is to write it, after all that its server has refused.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::registry::Wire;
use crate::model::{ChatMessage, Exchange, Media, Part, ToolCall, ToolResult, ToolSpec, ToolUse};

/// How many blocks of a reply may be streaming at once.
pub const INTERLEAVED: usize = 128;

pub struct Call<'a> {
    pub wire: Wire,
    pub model: &'a str,
    pub messages: Cow<'a, [ChatMessage]>,
    pub tools: &'a ToolUse,
    pub schema: Option<&'a Value>,
    pub max_tokens: u32,
    pub temperature: Option<f64>,
    pub effort: Option<&'a str>,
    pub cache_key: Option<&'a str>,
    pub is_streamed: bool,
}

/// A request's JSON. The settings are apart, since a server may refuse any of them.
#[derive(Serialize)]
pub struct Body<'a, Content> {
    #[serde(flatten)]
    pub settings: &'a Value,
    #[serde(flatten)]
    pub content: Content,
}

/// A message that is only text, as most APIs take one.
#[derive(Serialize)]
pub struct TextMessage<'a> {
    pub role: &'static str,
    pub content: Cow<'a, str>,
}

impl<'a> From<&'a ChatMessage> for TextMessage<'a> {
    fn from(message: &'a ChatMessage) -> Self {
        Self { role: message.role.name(), content: message.text() }
    }
}

/// One entry of a request's list of messages.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Item<'a> {
    Text(TextMessage<'a>),
    Built(Value),
    Echoed(&'a Value),
}

impl<'a> Item<'a> {
    /// Its content is a string unless it has media, since not every server takes a list.
    pub fn of(
        message: &'a ChatMessage,
        text: fn(&str) -> Value,
        media: fn(&Media) -> Value,
    ) -> Self {
        if message.media().next().is_none() {
            return Self::Text(message.into());
        }
        Self::Built(json!({"role": message.role.name(), "content": parts(message, text, media)}))
    }
}

pub fn parts(
    message: &ChatMessage,
    text: fn(&str) -> Value,
    media: fn(&Media) -> Value,
) -> Vec<Value> {
    let part = |part: &Part| match part {
        Part::Text(it) => text(it),
        Part::Media(it) => media(it),
    };
    message.parts.iter().map(part).collect()
}

/// A finished step, as one wire format is to write it.
pub struct Step<'a> {
    pub text: &'a str,
    /// If it was written in this format, by this model.
    pub echo: Option<&'a [Value]>,
    pub calls: Vec<Answered<'a>>,
    pub nudges: Option<&'a ChatMessage>,
}

pub struct Answered<'a> {
    pub id: String,
    pub call: &'a ToolCall,
    pub result: &'a ToolResult,
}

impl Answered<'_> {
    /// Servers refuse a history in which they are not JSON.
    pub fn arguments(&self) -> Value {
        self.call.parsed().unwrap_or_default().into()
    }

    /// For a format that has no mark for an error.
    pub fn marked_text(&self) -> String {
        format!("{}{}", if self.result.is_error { "Error: " } else { "" }, self.result.text)
    }
}

impl Step<'_> {
    pub fn media(&self) -> impl Iterator<Item = &Media> {
        self.calls.iter().flat_map(|it| &it.result.media)
    }
}

impl<'a> Call<'a> {
    pub fn steps(&self) -> impl Iterator<Item = Step<'a>> + use<'a> {
        let wire = echo_name(self.wire);
        self.tools.steps.iter().enumerate().map(
            move |(step, Exchange { text, calls, echo, nudges })| {
                let echo =
                    echo.as_ref().filter(|echo| echo.wire == wire).map(|echo| &echo.items[..]);
                let answered = |(index, (call, result)): (usize, &'a (ToolCall, ToolResult))| {
                    let is_known = echo.is_some() && !call.id.is_empty();
                    Answered {
                        id: if is_known { call.id.clone() } else { call_id(step, index) },
                        call,
                        result,
                    }
                };
                Step {
                    text,
                    echo,
                    nudges: nudges.as_ref(),
                    calls: calls.iter().enumerate().map(answered).collect(),
                }
            },
        )
    }

    pub fn tools(&self, declare: impl Fn(&ToolSpec) -> Value) -> Vec<Value> {
        self.tools.offered.iter().map(|spec| declare(spec)).collect()
    }

    /// The setting that forbids any call, if one is due.
    pub fn forbidding(&self, setting: Value) -> Value {
        if self.tools.must_answer { setting } else { Value::Null }
    }
}

/// Nine letters and digits, which Mistral asks for and all others take.
pub fn call_id(step: usize, index: usize) -> String {
    format!("c{step:04}{index:04}")
}

/// It is stored with each echo.
pub fn echo_name(wire: Wire) -> &'static str {
    match wire {
        Wire::Anthropic => "anthropic",
        Wire::ChatCompletions(_) => "chat",
        Wire::Gemini => "gemini",
        Wire::Ollama => "ollama",
        Wire::Responses => "responses",
        Wire::Replicate => "replicate",
    }
}

/// Servers give arguments as JSON in a string, or as the object itself.
pub fn read_call(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    let text = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    ToolCall { id: text(id), name: text(name), arguments: text(arguments) }
}

/// Adds a streamed piece to a text field of an object.
pub fn append(object: &mut Value, field: &str, piece: &Value) {
    let (Some(object), Some(piece)) = (object.as_object_mut(), piece.as_str()) else { return };
    match object.get_mut(field) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => _ = object.insert(field.into(), piece.into()),
    }
}
