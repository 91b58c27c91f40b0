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
}

/// The state of a log that many people write. No event is refused: after a merge, the first claim
/// wins and a later one does nothing.
pub trait Ledger: Default {
    type Event: Payload;
    fn evolve(&mut self, meta: Meta, event: Self::Event);
}

/// Declares `enum Event` from structs and their stored type names.
macro_rules! events {
    ($($name:ident = $kind:literal,)*) => {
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
        }
    };
}
pub(crate) use events;

/// For `skip_serializing_if`, which keeps log lines short.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
