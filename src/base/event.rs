//! What the events of every kind of log have in common.

use serde_json::value::RawValue;
use ulid::Ulid;

use crate::base::identity::Actor;
use crate::base::time::Time;

/// What a log knows about an event, whatever its type.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Meta {
    pub seq: u64,
    pub id: Ulid,
    pub at: Time,
    pub by: Actor,
}

/// The event types of one kind of log.
pub trait Payload: Sized {
    /// `None` for a type that this build does not know.
    fn decode(kind: &str, data: &str) -> Option<serde_json::Result<Self>>;
    fn encode(&self) -> serde_json::Result<(&'static str, Box<RawValue>)>;
    /// Whether a build that does not know this event may skip it, and go on writing to its log.
    fn is_optional(&self) -> bool;
}

/// The state of a log that many people write. No event is refused: after a merge, the first claim
/// wins and a later one does nothing.
pub trait Ledger: Default {
    type Event: Payload;
    fn evolve(&mut self, meta: Meta, event: Self::Event);

    /// Whether an event that git brings holds only for as long as it is checked out.
    fn stays_on_its_branch(_event: &Self::Event) -> bool {
        false
    }

    /// The state as JSON, less what is closed and no newer than the event `floor`. `None` for a kind
    /// that keeps no snapshots.
    fn abridged(&self, _floor: Ulid, _now: Time) -> Option<Box<RawValue>> {
        None
    }

    fn restored(_abridged: &RawValue) -> Option<Self> {
        None
    }

    /// Whether it has the item that this event made.
    fn has(&self, _id: Ulid) -> bool {
        false
    }

    /// The items without which an event would be folded wrongly.
    fn needed_by(_event: &Self::Event) -> &[Ulid] {
        &[]
    }
}

/// Declares `enum Event` from structs and their stored type names.
///
/// Each type must say what an older build does on meeting it, since teammates share a store:
/// - `optional`: that build skips it, so its state must still be right without the event.
/// - `required`: the log is read-only for that build. Write such an event only to a log that uses
///   the new feature, and never to `workspace.jsonl`, where it would stop all of its model calls.
/// - `depends`: the event's own `is_optional` says, as for one that may name a newer provider.
macro_rules! events {
    (@is_optional optional $data:ident) => {{ let _always = $data; true }};
    (@is_optional required $data:ident) => {{ let _never = $data; false }};
    (@is_optional depends $data:ident) => { $data.is_optional() };
    ($($need:ident $name:ident = $kind:literal,)*) => {
        #[derive(Debug, Clone, PartialEq)]
        pub enum Event {
            $($name($name),)*
        }

        $(impl From<$name> for Event {
            fn from(data: $name) -> Self {
                Self::$name(data)
            }
        })*

        impl $crate::base::event::Payload for Event {
            fn decode(kind: &str, data: &str) -> Option<serde_json::Result<Self>> {
                match kind {
                    $($kind => Some(serde_json::from_str(data).map(Self::$name)),)*
                    _ => None,
                }
            }

            fn encode(&self) -> serde_json::Result<(&'static str, Box<serde_json::value::RawValue>)> {
                match self {
                    $(Self::$name(data) => Ok(($kind, serde_json::value::to_raw_value(data)?)),)*
                }
            }

            fn is_optional(&self) -> bool {
                match self {
                    $(Self::$name(data) => $crate::base::event::events!(@is_optional $need data),)*
                }
            }
        }
    };
}
pub(crate) use events;

/// For `skip_serializing_if`, which keeps log lines short.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
