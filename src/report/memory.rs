//! Memories and collections.

use serde::Serialize;
use serde_with::skip_serializing_none;
use ulid::Ulid;

use super::inbox::SignalReceipt;
use crate::base::event::is_default;
use crate::base::identity::{Actor, Address};
use crate::base::time::Time;
use crate::collection::{IdKind, Name};
use crate::engine::{Found, Sent};

/// All of a memory but its text.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct MemoryRow<'a> {
    memory_id: String,
    collection: &'a Name,
    r#type: &'a str,
    topics: &'a [String],
    author: String,
    updated_at: Time,
    version: usize,
    session_id: Option<&'a str>,
}

impl<'a> MemoryRow<'a> {
    pub fn of(Found { collection, memory }: &'a Found, reader: &Actor) -> Self {
        Self {
            memory_id: IdKind::Memory.show(memory.id),
            collection,
            r#type: &memory.kind,
            topics: &memory.current.topics,
            author: memory.author.as_seen_by(reader),
            updated_at: memory.current.at,
            version: memory.earlier.len() + 1,
            session_id: memory.session.as_deref(),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct MemoryCreated<'a> {
    memory_id: String,
    collection: &'a Name,
    #[serde(flatten)]
    signal: Option<SignalReceipt<'a>>,
}

impl<'a> MemoryCreated<'a> {
    pub fn of(id: Ulid, collection: &'a Name, sent: Option<&'a Sent>, reader: &Actor) -> Self {
        Self {
            memory_id: IdKind::Memory.show(id),
            collection,
            signal: sent.map(|sent| SignalReceipt::with_memory(sent, reader)),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct MemoryChanged<'a> {
    #[serde(flatten)]
    memory: MemoryRow<'a>,
    #[serde(flatten)]
    signal: Option<SignalReceipt<'a>>,
}

impl<'a> MemoryChanged<'a> {
    pub fn of(found: &'a Found, sent: Option<&'a Sent>, reader: &Actor) -> Self {
        Self {
            memory: MemoryRow::of(found, reader),
            signal: sent.map(|sent| SignalReceipt::with_memory(sent, reader)),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct MemoryPreview<'a> {
    #[serde(flatten)]
    pub memory: MemoryRow<'a>,
    /// The preview is the whole text.
    pub complete: bool,
    pub preview: String,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct MemoryText<'a> {
    #[serde(flatten)]
    pub memory: MemoryRow<'a>,
    pub content: &'a str,
    /// The byte at which the rest of the content starts.
    pub next: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<EarlierVersion<'a>>,
}

#[derive(Clone, Serialize)]
pub struct EarlierVersion<'a> {
    pub at: Time,
    pub by: String,
    pub content: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    pub shortened: bool,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct CollectionRow {
    name: Name,
    /// A built-in collection has no list.
    members: Option<Vec<String>>,
    memories: usize,
}

impl CollectionRow {
    pub fn of((name, members, memories): (Name, Vec<Address>, usize), reader: &Actor) -> Self {
        let members = members.iter().map(|member| member.as_seen_by(reader)).collect();
        Self { members: if name.is_built_in() { None } else { Some(members) }, name, memories }
    }
}
