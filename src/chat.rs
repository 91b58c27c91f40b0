//! The vocabulary of a model call, shared by sessions, which store it, and providers, which
//! translate it to their wire formats.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cost::{Charge, Cost, Money};
use crate::event::is_default;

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
    Codex,
    Gemini,
    Embedded,
    /// No model, but an agent or a person. Its "model" is their address.
    Live,
}

impl Provider {
    pub const ALL: [Self; 10] = [
        Self::Anthropic,
        Self::Openai,
        Self::Together,
        Self::Replicate,
        Self::Ollama,
        Self::OpenaiCompatible,
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::Embedded,
    ];
    pub const CLIS: [Self; 3] = [Self::Gemini, Self::Codex, Self::Claude];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Openai => "openai",
            Self::Together => "together",
            Self::Replicate => "replicate",
            Self::Ollama => "ollama",
            Self::OpenaiCompatible => "openai_compatible",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Embedded => "embedded",
            Self::Live => "live",
        }
    }

    /// Its key is scrubbed from all text, and kept from every child process.
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Openai => Some("OPENAI_API_KEY"),
            Self::Together => Some("TOGETHER_API_KEY"),
            Self::Replicate => Some("REPLICATE_API_TOKEN"),
            Self::OpenaiCompatible => Some("OPENAI_COMPATIBLE_API_KEY"),
            Self::Ollama
            | Self::Claude
            | Self::Codex
            | Self::Gemini
            | Self::Embedded
            | Self::Live => None,
        }
    }

    pub fn key_variables() -> impl Iterator<Item = &'static str> {
        Self::ALL.into_iter().filter_map(Self::key_variable)
    }

    /// Whether this is a program that takes one prompt, not an API that takes messages.
    pub fn is_cli(self) -> bool {
        Self::CLIS.contains(&self)
    }

    /// Whether a call runs on the user's own hardware, or not at all.
    pub fn is_free(self) -> bool {
        matches!(self, Self::Ollama | Self::Embedded | Self::Live)
    }

    /// For a call that was cut off, at a cost that nobody was told.
    pub fn charge_for_cut_off(self) -> Option<Charge> {
        (!self.is_free()).then_some(Charge { usage: None, cost: Cost::UNKNOWN })
    }

    pub fn takes_effort(self) -> bool {
        matches!(self, Self::Anthropic | Self::Openai | Self::Together | Self::Claude | Self::Codex)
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
    /// How hard the model should reason, in the provider's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
}

impl Target {
    pub fn new(provider: Provider, model: impl Into<String>) -> Self {
        Self { provider, model: model.into(), alias: None, base_url: None, effort: None }
    }

    pub fn is_live(&self) -> bool {
        self.provider == Provider::Live
    }

    pub fn model_as_named(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.model)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_live() {
            self.provider.fmt(f)
        } else {
            write!(f, "{}:{}", self.provider, self.model)
        }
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
    /// The CLI's own conversation that this request goes on with.
    pub resume: Option<Resumption>,
    /// In place of the configured one.
    pub timeout: Option<Duration>,
}

impl Request {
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

/// What some CLIs report: figures for a whole conversation, and not for its latest turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "is_default")]
    pub micro_usd: Option<Money>,
}

/// How a CLI's process went.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CliRun {
    /// The CLI's id for its conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub conversation: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// Its last part, if it is long.
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: String,
    /// What it answered or printed, if the call failed all the same.
    #[serde(skip_serializing_if = "is_default")]
    pub output: String,
    #[serde(skip_serializing_if = "is_default")]
    pub parse_error: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub overflowed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub totals: Totals,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// It will fail again until someone changes a key, a model or the request.
    Rejected,
    /// The provider could not be reached at all.
    Unreachable,
    TimedOut,
    /// The CLI is not installed.
    NotFound,
    /// The CLI is there, but cannot even print its version.
    Broken,
    /// The CLI no longer has the conversation that it was to resume.
    Forgotten,
    /// The prompt is longer than the model's window.
    ContextFull,
    /// The provider is overloaded or broke off. Last, because it also stands for kinds that later
    /// versions add.
    #[serde(other)]
    Unavailable,
}

impl FailureKind {
    /// Whether the same request may work later.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Unreachable | Self::TimedOut | Self::Unavailable)
    }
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cli: Option<Box<CliRun>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// The failed attempts before it that may have been billed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wasted: Vec<Charge>,
}

impl Usage {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_sub(earlier.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_sub(earlier.cache_write_tokens),
        }
    }
}

impl Reply {
    pub fn charges(&self) -> impl Iterator<Item = Charge> {
        self.wasted.iter().copied().chain(self.cost.map(|cost| Charge { usage: self.usage, cost }))
    }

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
