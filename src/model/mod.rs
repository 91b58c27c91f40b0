//! The vocabulary of a model call, shared by sessions, which store it, and providers, which
//! translate it to their wire formats.

pub mod bills;
pub mod cost;
mod provider;
pub mod registry;
mod rows;
pub mod tuning;

pub use rows::OWN_APIS;
pub use tuning::Tuning;
mod reply;
mod request;
mod target;

pub use provider::{Provider, UnknownProvider, is_same_name};
pub use reply::{CliRun, Ending, FailureKind, Reply, Totals};
pub use request::{ChatMessage, MessageRole, ModelRequest, Part, Resumption, split_system};
pub use target::{LONG_CONTEXT, Target, claude_family, is_claude_alias};
