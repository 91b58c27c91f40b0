//! Bills, and the log of those that no session holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use crate::base::event::{Ledger, Meta};
use crate::base::time::Time;
use crate::model::Provider;
use crate::model::cost::Spend;

crate::base::event::events! { depends Bill = "charged", }

/// What one turn or call cost, its failed attempts included.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    /// Of the event that first recorded it. Every copy keeps it, so that it counts once.
    pub id: Ulid,
    pub at: Time,
    pub user: String,
    pub provider: Provider,
    pub model: String,
    pub persona: Option<String>,
    pub spend: Spend,
}

impl Bill {
    /// A build that does not know its provider must still be able to add its own bills.
    fn is_optional(&self) -> bool {
        !self.provider.row().is_original
    }
}

/// The state of a usage log.
#[derive(Debug, Default)]
pub struct Bills(pub Vec<Bill>);

impl Ledger for Bills {
    type Event = Event;

    fn evolve(&mut self, _: Meta, Event::Bill(bill): Event) {
        self.0.push(bill);
    }
}

/// The sum of each group, in the order of the keys.
pub fn group<K: Ord>(bills: &[Bill], key: impl Fn(&Bill) -> K) -> BTreeMap<K, Spend> {
    let mut groups = BTreeMap::new();
    for bill in bills {
        let sum: &mut Spend = groups.entry(key(bill)).or_default();
        *sum = sum.plus(bill.spend);
    }
    groups
}

pub fn total<'a>(bills: impl IntoIterator<Item = &'a Bill>) -> Spend {
    bills.into_iter().map(|bill| bill.spend).sum()
}

/// A way to group bills.
pub struct Dimension {
    pub name: &'static str,
    pub key: fn(&Bill) -> String,
}

pub const DIMENSIONS: [Dimension; 4] = [
    Dimension { name: "provider", key: |bill| bill.provider.to_string() },
    Dimension { name: "model", key: |bill| format!("{}:{}", bill.provider, bill.model) },
    Dimension {
        name: "persona",
        key: |bill| bill.persona.clone().unwrap_or_else(|| "(none)".into()),
    },
    Dimension { name: "day", key: |bill| bill.at.day() },
];

impl Dimension {
    /// Days with the newest first; all else with the dearest first.
    pub fn rows(&self, bills: &[Bill]) -> Vec<(String, Spend)> {
        let mut rows = Vec::from_iter(group(bills, self.key));
        if self.name == "day" {
            rows.reverse()
        } else {
            rows.sort_by_key(|(_, spend)| std::cmp::Reverse(spend.micro_usd))
        }
        rows
    }
}
