//! The vocabulary of a model call, shared by sessions, which store it, and providers, which
//! translate it to their wire formats.

pub mod bills;
pub mod cost;
mod provider;
pub mod registry;
mod reply;
mod request;
mod target;

pub use provider::{Provider, UnknownProvider};
pub use reply::{CliRun, FailureKind, Reply, Totals, is_filter};
pub use request::{ChatMessage, MessageRole, ModelRequest, Part, Resumption, split_system};
pub use target::{Target, is_claude_alias};
