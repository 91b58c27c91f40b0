//! What a team's run logs. These shapes are the store format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ulid::Ulid;

use crate::base::event::is_default;
use crate::model::cost::Spend;

/// By name, each a boolean, a number or a text.
pub type Flags = BTreeMap<String, Value>;

/// Steps, and the ways between them. The first step starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

/// It has a seat or a table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub seat: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub table: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub prompt: String,
    #[serde(skip_serializing_if = "is_default")]
    pub check_command: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub check_flag: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub check_idle_timeout_sec: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub check_max_timeout_sec: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Edge {
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    pub from: String,
    pub to: String,
    #[serde(skip_serializing_if = "is_default")]
    pub when: Flags,
}

/// The team as it was when its run started. The last seat is the owner's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TeamCopied {
    pub name: String,
    pub max_cycles: u32,
    #[serde(flatten)]
    pub graph: Graph,
    /// By the id of a step, the index of its seat.
    pub seats: BTreeMap<String, usize>,
    /// By the id of a step.
    pub tables: BTreeMap<String, CopiedTable>,
    /// These two are for the tables that name neither.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CopiedTable {
    pub source: String,
    pub yaml: String,
}

/// It comes just before that turn's `turn_completed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FlagsReported {
    pub turn: Ulid,
    pub flags: Flags,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckFinished {
    pub passed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timed_out: bool,
    /// With the end of its output, if it failed.
    pub text: String,
}

/// A step that is a table has been held, as a session of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableFinished {
    pub passed: bool,
    pub text: String,
    /// Its own log has the bills.
    pub spend: Spend,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Finished,
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TeamConcluded {
    pub outcome: Outcome,
    pub text: String,
}
