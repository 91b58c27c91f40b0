//! Who has used which connection, and for what. These events are stored, and no output is.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulid::Ulid;

use crate::base::event::{Ledger, Meta, is_default};
use crate::base::identity::Actor;
use crate::base::time::Time;

const RECENT_USES: usize = 50;

crate::base::event::events! {
    required ConnectionUsed = "connection_used",
}

/// It is synced before anything is sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConnectionUsed {
    /// Such as `db:sales`, `ssh:web` or `browser`.
    pub connection: String,
    pub what: String,
    /// With its session, if it was not the caller itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seat: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Use {
    pub at: Time,
    pub by: Actor,
    #[serde(flatten)]
    pub used: ConnectionUsed,
}

/// The oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct RecentUses(pub VecDeque<Use>);

impl Ledger for RecentUses {
    type Event = Event;

    fn evolve(&mut self, Meta { at, by, .. }: Meta, Event::ConnectionUsed(used): Event) {
        self.0.push_back(Use { at, by, used });
        self.0.drain(..self.0.len().saturating_sub(RECENT_USES));
    }

    fn abridged(&self, _: Ulid, _: Time) -> Option<Box<RawValue>> {
        serde_json::value::to_raw_value(self).ok()
    }

    fn restored(abridged: &RawValue) -> Option<Self> {
        serde_json::from_str(abridged.get()).ok()
    }
}
