//! The providers that can fill a seat.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::cost::{Charge, Cost};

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
            .ok_or_else(|| UnknownProvider(crate::base::text::one_line(name, 60)))
    }
}

/// The model of a CLI that was told none.
pub const CLI_DEFAULT_MODEL: &str = "cli-default";
