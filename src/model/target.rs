//! A provider and one of its models.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Provider, Tuning};

/// Where a request goes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    #[serde(flatten)]
    pub tuning: Tuning,
}

impl Target {
    pub fn new(provider: Provider, model: impl Into<String>) -> Self {
        Self {
            provider,
            model: model.into(),
            alias: None,
            base_url: None,
            tuning: Tuning::default(),
        }
    }

    pub fn is_live(&self) -> bool {
        self.provider == Provider::LIVE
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

/// Whether this is one of the names by which Claude Code knows its models.
pub fn is_claude_alias(model: &str) -> bool {
    claude_family(model).is_some()
}

/// The family that one of Claude Code's aliases stands for.
pub fn claude_family(alias: &str) -> Option<&'static str> {
    match alias.to_ascii_lowercase().trim_end_matches(LONG_CONTEXT) {
        "fable" => Some("fable"),
        "opus" | "opusplan" | "best" => Some("opus"),
        "sonnet" => Some("sonnet"),
        "haiku" => Some("haiku"),
        _ => None,
    }
}

/// With it Claude Code asks for a window that the API gives unasked.
pub const LONG_CONTEXT: &str = "[1m]";
