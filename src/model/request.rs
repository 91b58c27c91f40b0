//! What a model is sent.

use std::borrow::Cow;
use std::time::Duration;

use super::{Media, Target, ToolUse, Totals};

/// Whose a message is, as models see it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MessageRole {
    System,
    User,
    Assistant,
}

impl MessageRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}

/// One message of a request. It has no stored or wire shape: each reader of it has its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChatMessage {
    pub role: MessageRole,
    pub parts: Vec<Part>,
}

/// One piece of a message's content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Media(Media),
}

impl ChatMessage {
    pub fn new(role: MessageRole, text: impl Into<String>) -> Self {
        Self { role, parts: vec![Part::Text(text.into())] }
    }

    /// Its text parts, with nothing between them.
    pub fn text(&self) -> Cow<'_, str> {
        match self.parts.as_slice() {
            [Part::Text(only)] => only.into(),
            parts => parts
                .iter()
                .map(|part| match part {
                    Part::Text(text) => text.as_str(),
                    Part::Media(_) => "",
                })
                .collect(),
        }
    }

    pub fn media(&self) -> impl Iterator<Item = &Media> {
        self.parts.iter().filter_map(|part| match part {
            Part::Media(media) => Some(media),
            Part::Text(_) => None,
        })
    }
}

/// Separates the system messages, joined into one text, from the dialogue.
pub fn split_system(messages: &[ChatMessage]) -> (String, Vec<&ChatMessage>) {
    let (system, dialogue): (Vec<_>, Vec<_>) =
        messages.iter().partition(|message| message.role == MessageRole::System);
    let system: Vec<_> = system.into_iter().map(ChatMessage::text).collect();
    (system.join("\n\n"), dialogue)
}

/// All that one model call needs, for any provider.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelRequest {
    pub target: Target,
    pub messages: Vec<ChatMessage>,
    pub tools: ToolUse,
    /// Of the JSON that the answer is to be, for a vendor that can enforce one.
    pub schema: Option<serde_json::Value>,
    pub max_tokens: u32,
    /// If it does not fit, the older messages can give way to a summary.
    pub can_compact: bool,
    /// The same for requests that extend one another, so that they reach the same cache.
    pub cache_key: Option<String>,
    /// The CLI's own conversation that this request goes on with.
    pub resume: Option<Resumption>,
    /// In place of the configured one.
    pub timeout: Option<Duration>,
}

impl ModelRequest {
    pub fn new(target: Target, messages: Vec<ChatMessage>, max_tokens: u32) -> Self {
        Self {
            target,
            messages,
            max_tokens,
            tools: ToolUse::default(),
            schema: None,
            can_compact: false,
            cache_key: None,
            resume: None,
            timeout: None,
        }
    }
}

/// A conversation that an agent CLI has kept.
#[derive(Debug, Clone, PartialEq)]
pub struct Resumption {
    pub conversation: String,
    /// What the CLI last reported for it. Unknown for a conversation that began elsewhere.
    pub totals: Option<Totals>,
}
