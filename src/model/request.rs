//! What a model is sent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Target, Totals};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatMessage {
    pub role: MessageRole,
    pub content: String,
}

impl ChatMessage {
    pub fn new(role: MessageRole, content: impl Into<String>) -> Self {
        Self { role, content: content.into() }
    }
}

/// Separates the system messages, joined into one text, from the dialogue.
pub fn split_system(messages: &[ChatMessage]) -> (String, Vec<&ChatMessage>) {
    let (system, dialogue): (Vec<_>, Vec<_>) =
        messages.iter().partition(|message| message.role == MessageRole::System);
    let system: Vec<&str> = system.iter().map(|message| message.content.as_str()).collect();
    (system.join("\n\n"), dialogue)
}

#[derive(Debug, Clone, PartialEq)]
pub struct ModelRequest {
    pub target: Target,
    pub messages: Vec<ChatMessage>,
    pub max_tokens: u32,
    pub temperature: Option<f64>,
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
            temperature: None,
            cache_key: None,
            resume: None,
            timeout: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Resumption {
    pub conversation: String,
    /// What the CLI last reported for it. Unknown for a conversation that began elsewhere.
    pub totals: Option<Totals>,
}
