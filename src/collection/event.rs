//! Everything that can happen in a collection. These shapes are the store format.

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use crate::base::event::is_default;
use crate::base::identity::Address;
use crate::base::time::Time;

crate::base::event::events! {
    required CollectionCreated = "collection_created",
    required MemberAdded = "member_added",
    required MemberRemoved = "member_removed",
    required MemoryAdded = "memory_added",
    required MemoryEdited = "memory_edited",
    required SignalSent = "signal_sent",
    required SignalAcked = "signal_acked",
    required MailSent = "mail_sent",
    required MailMarked = "mail_marked",
    required AgentJoined = "agent_joined",
    required StatusReported = "status_reported",
}

/// Its writer is the first member.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CollectionCreated {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemberAdded {
    pub member: Address,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemberRemoved {
    pub member: Address,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryAdded {
    pub content: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub topics: Vec<String>,
    pub kind: String,
    /// The id of the session that it comes from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// If there are any, nobody else sees it but its writer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub readers: Vec<Address>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryEdited {
    pub memory: Ulid,
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub topics: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalSent {
    pub recipient: Address,
    pub memories: Vec<Ulid>,
    pub expires_at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalAcked {
    pub signal: Ulid,
    /// The id of the session in which a persona received it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MailSent {
    pub to: Vec<Address>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: String,
    pub body: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply_to: Option<Ulid>,
    /// It is also pushed to a person.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notification: bool,
}

/// A recipient has read a message, or answered it in some way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MailMarked {
    pub message: Ulid,
    pub recipient: Address,
    pub receipt: Receipt,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

/// How far a recipient has come with a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Receipt {
    Queued,
    Read,
    Accepted,
    Rejected,
    Replied,
}

/// Its writer has taken its name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentJoined {}

/// An agent says what it is doing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StatusReported {
    pub status: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
}
