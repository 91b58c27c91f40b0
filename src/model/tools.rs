//! Tools as a model meets them: what it is offered, what it calls, and what it gets back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ChatMessage, Media};
use crate::base::event::is_default;

/// A tool as it is declared to a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
    /// `None` for one of our own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub foreign: Option<ForeignTool>,
}

/// A tool of another MCP server.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForeignTool {
    pub server: String,
    /// What its server calls it.
    pub tool: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Empty if the server gave none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
}

impl ToolCall {
    pub fn parsed(&self) -> serde_json::Result<Map<String, Value>> {
        match self.arguments.trim() {
            "" | "null" => Ok(Map::new()),
            written => serde_json::from_str(written),
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name
            && self.parsed().is_ok_and(|own| other.parsed().is_ok_and(|it| it == own))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub media: Vec<Media>,
}

impl ToolResult {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }
}

/// A reply in its vendor's own shape, signed reasoning and all. It goes back unchanged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Echo {
    /// The wire format that it is in.
    pub wire: String,
    pub items: Vec<Value>,
}

/// One finished step of a turn, as later requests of that turn hold it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exchange {
    pub text: String,
    pub calls: Vec<(ToolCall, ToolResult)>,
    /// Only for the model that wrote it.
    pub echo: Option<Arc<Echo>>,
    /// What the caller has said meanwhile.
    pub nudges: Option<ChatMessage>,
}

/// What tools add to a request. The steps come after all of its messages.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ToolUse {
    pub offered: Vec<Arc<ToolSpec>>,
    pub steps: Vec<Exchange>,
    /// The tools stay declared, for the cache and the signatures, but none may be called.
    pub must_answer: bool,
}

impl ToolUse {
    pub fn may_call(&self) -> bool {
        !self.offered.is_empty() && !self.must_answer
    }

    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.steps.iter().flat_map(|step| &step.calls).map(|(_, result)| result)
    }
}
