//! What a model call gives back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cost::{Charge, Cost, Money, Usage};
use super::{Echo, ToolCall, Withheld};
use crate::base::event::is_default;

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

/// Why a model call failed, as far as that decides what to do next.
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

/// What a model answered, and what that cost. It is stored as it is.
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
    /// What the server would not take of the tuning that was asked for, in sentences.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adapted: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub withheld: Withheld,
    /// With any, it is a step on the way to the answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<ToolCall>,
    /// Only with `calls`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub echo: Option<Arc<Echo>>,
}

impl Reply {
    pub fn ending(&self) -> Ending {
        self.stop_reason.as_deref().map_or(Ending::Normal, Ending::of)
    }

    pub fn charges(&self) -> impl Iterator<Item = Charge> {
        self.wasted.iter().copied().chain(self.cost.map(|cost| Charge { usage: self.usage, cost }))
    }

    /// What a reader should know before trusting this reply.
    pub fn caveats(&self) -> impl Iterator<Item = &str> {
        let truncated = match self.ending() {
            Ending::Filtered | Ending::Refused => {
                "The reply was cut short by the provider's content filter."
            }
            Ending::Unknown | Ending::Broken => {
                "The reply may be cut short: the provider ended it for a reason that is not \
                 known to be a normal end."
            }
            Ending::Normal | Ending::Cap | Ending::Window => {
                "The reply was cut short by the token cap or the context window \
                 (ROUNDTABLE_MAX_TOKENS sets the cap)."
            }
        };
        let prompt_cut = "The server dropped part of the prompt to fit its context window. \
                          Enlarge the window, or use the `ollama` provider, which refuses instead.";
        [(self.truncated, truncated), (self.prompt_cut, prompt_cut)]
            .into_iter()
            .filter_map(|(applies, caveat)| applies.then_some(caveat))
            .chain(self.adapted.iter().map(String::as_str))
    }
}

/// What a provider's stop reason means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Normal,
    /// The token cap, or for most servers the context window too.
    Cap,
    Window,
    Filtered,
    /// The model declined, and what it had written by then is no answer.
    Refused,
    /// The server failed in mid-reply.
    Broken,
    /// Vendors keep adding reasons, and most of them are not good news.
    Unknown,
}

impl Ending {
    pub fn of(stop_reason: &str) -> Self {
        match stop_reason.to_ascii_lowercase().as_str() {
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "end" | "complete"
            | "completed" | "succeeded" | "tool_calls" | "tool_use" | "function_call" => {
                Self::Normal
            }
            "length" | "max_tokens" | "max_output_tokens" | "continuation" => Self::Cap,
            "model_length" | "model_context_window_exceeded" | "context_length_exceeded" => {
                Self::Window
            }
            "content_filter"
            | "content_filtered"
            | "sensitive"
            | "guardrail_intervened"
            | "safety"
            | "recitation"
            | "blocklist"
            | "prohibited_content"
            | "spii" => Self::Filtered,
            "refusal" => Self::Refused,
            "error"
            | "failed"
            | "network_error"
            | "server_error"
            | "timeout"
            | "abort"
            | "aborted"
            | "insufficient_system_resource"
            | "malformed_function_call" => Self::Broken,
            _ => Self::Unknown,
        }
    }
}
