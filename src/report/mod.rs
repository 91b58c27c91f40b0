//! The result of each operation, as a type that MCP, `--json` and the dashboard all serialise.
//!
//! The names and the order of the fields are a promise. Most keys that would say "no" are left out.

pub mod command;
pub mod compare;
pub mod connection;
pub mod digest;
pub mod inbox;
pub mod memory;
pub mod message;
pub mod panel;
pub mod project;
pub mod request;
pub mod review;
pub mod run;
pub mod session;
pub mod setup;
pub mod table;
pub mod team;
pub mod trigger;
pub mod upkeep;
pub mod usage;
pub mod workspace;

use serde::{Serialize, Serializer};

/// A result that is one list, under the name of what it lists.
#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum List<T> {
    Agents(Vec<T>),
    Collections(Vec<T>),
    Comments(Vec<T>),
    Connections(Vec<T>),
    Ideas(Vec<T>),
    Pages(Vec<T>),
    Projects(Vec<T>),
    Secrets(Vec<T>),
    Memories(Vec<T>),
    Messages(Vec<T>),
    Prompts(Vec<T>),
    Rules(Vec<T>),
    Settings(Vec<T>),
    Skills(Vec<T>),
    Tickets(Vec<T>),
}

/// An object whose keys are data, such as seats' names, in the order given.
#[derive(Clone)]
pub struct Keyed<T>(pub Vec<(String, T)>);

impl<T: Serialize> Serialize for Keyed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<K: Into<String>, T> FromIterator<(K, T)> for Keyed<T> {
    fn from_iter<I: IntoIterator<Item = (K, T)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

pub fn pretty(result: impl Serialize) -> String {
    serde_json::to_string_pretty(&result).expect("every key of a result is text")
}

/// As a caller writes it. A log marks the user's own endpoints, and a result does not.
fn by_name<S: serde::Serializer>(
    provider: &crate::model::Provider,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(provider.name())
}
