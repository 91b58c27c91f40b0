//! The vocabulary of a model call, shared by sessions, which store it, and providers, which
//! translate it to their wire formats.

mod abilities;
pub mod bills;
pub mod cost;
mod media;
mod provider;
pub mod registry;
mod rows;
pub mod tuning;

pub use rows::OWN_APIS;
pub use tuning::Tuning;
mod reply;
mod request;
mod target;
mod tools;

pub use abilities::{Lacks, Withheld};
pub use media::{Media, MediaKind};
pub use provider::{Provider, UnknownProvider, is_same_name};
pub use reply::{CliRun, Ending, FailureKind, Reply, Totals};
pub use request::{ChatMessage, MessageRole, ModelRequest, Part, Resumption, split_system};
pub use target::{LONG_CONTEXT, Target, claude_family, is_claude_alias};
pub use tools::{Echo, Exchange, ForeignTool, ToolCall, ToolResult, ToolSpec, ToolUse};
