//! What a review's log and the workspace's both say of a finding.

use serde::{Deserialize, Serialize};

use super::event::is_default;

/// What a quoted line is known by, whatever its number.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    /// A hash of its text.
    pub text: String,
    /// A hash of the lines that it is indented under, which counts only if it is repeated.
    pub place: String,
    #[serde(skip_serializing_if = "is_default")]
    pub is_repeated: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

impl Severity {
    pub const ALL: [Self; 4] = [Self::Critical, Self::High, Self::Medium, Self::Low];

    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}
