//! The vocabulary of a model call, shared by sessions, which store it, and providers, which
//! translate it to their wire formats.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    Anthropic,
    Openai,
    Together,
    Replicate,
    Ollama,
    OpenaiCompatible,
    Claude,
}

impl Provider {
    pub const ALL: [Self; 7] = [
        Self::Anthropic,
        Self::Openai,
        Self::Together,
        Self::Replicate,
        Self::Ollama,
        Self::OpenaiCompatible,
        Self::Claude,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Openai => "openai",
            Self::Together => "together",
            Self::Replicate => "replicate",
            Self::Ollama => "ollama",
            Self::OpenaiCompatible => "openai_compatible",
            Self::Claude => "claude",
        }
    }

    /// Whether this is a program that takes one prompt, not an API that takes messages.
    pub fn is_cli(self) -> bool {
        self == Self::Claude
    }

    pub fn serves_claude(self) -> bool {
        matches!(self, Self::Anthropic | Self::Claude)
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("Unknown provider `{0}`. Use one of: {all}.", all = Provider::ALL.map(Provider::name).join(", "))]
pub struct UnknownProvider(String);

impl FromStr for Provider {
    type Err = UnknownProvider;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let wanted = name.trim().replace('-', "_");
        Self::ALL
            .into_iter()
            .find(|provider| provider.name().eq_ignore_ascii_case(&wanted))
            .ok_or_else(|| UnknownProvider(crate::text::one_line(name, 60)))
    }
}

/// The model of a CLI that was told none.
pub const CLI_DEFAULT_MODEL: &str = "cli-default";

/// Where a request goes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub provider: Provider,
    /// The id that is sent.
    pub model: String,
    /// The short name that the caller used for it, such as `sonnet`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    /// Set only when a caller named one; a configured URL belongs to the machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
}

impl Target {
    pub fn model_as_named(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.model)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.provider, self.model)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
}

impl Role {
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
    pub role: Role,
    pub content: String,
}

impl ChatMessage {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into() }
    }
}

/// Separates the system messages, joined into one text, from the dialogue.
pub fn split_system(messages: &[ChatMessage]) -> (String, Vec<&ChatMessage>) {
    let (system, dialogue): (Vec<_>, Vec<_>) =
        messages.iter().partition(|message| message.role == Role::System);
    let system: Vec<&str> = system.iter().map(|message| message.content.as_str()).collect();
    (system.join("\n\n"), dialogue)
}

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub target: Target,
    pub messages: Vec<ChatMessage>,
    pub max_tokens: u32,
    pub temperature: Option<f64>,
    /// The same for requests that extend one another, so that they reach the same cache.
    pub cache_key: Option<String>,
}

/// Token counts. `input_tokens` is the whole prompt, including what a cache served or stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// As the provider reported it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// In the provider's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// The token cap, the context window or a content filter cut the reply short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub truncated: bool,
    /// The server counted fewer tokens than the prompt has words, so it dropped some.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt_cut: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl Reply {
    /// What a reader should know before trusting this reply.
    pub fn caveats(&self) -> impl Iterator<Item = &'static str> {
        let truncated = if self.stop_reason.as_deref().is_some_and(is_filter) {
            "The reply was cut short by the provider's content filter."
        } else {
            "The reply was cut short by the token cap or the context window \
             (ROUNDTABLE_MAX_TOKENS sets the cap)."
        };
        let prompt_cut = "The server dropped part of the prompt to fit its context window. \
                          Enlarge the window, or use the `ollama` provider, which refuses instead.";
        [(self.truncated, truncated), (self.prompt_cut, prompt_cut)]
            .into_iter()
            .filter_map(|(applies, caveat)| applies.then_some(caveat))
    }
}

pub fn is_filter(stop_reason: &str) -> bool {
    matches!(stop_reason, "content_filter" | "refusal")
}

/// For `skip_serializing_if`, which keeps log lines short.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
