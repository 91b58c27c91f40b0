//! One request as a wire format is to write it, after all that its server has refused.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use crate::model::ChatMessage;
use crate::model::registry::Wire;

pub struct Call<'a> {
    pub wire: Wire,
    pub model: &'a str,
    pub messages: Cow<'a, [ChatMessage]>,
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
