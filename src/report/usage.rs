//! What has been spent.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_with::skip_serializing_none;

use super::Keyed;
use crate::base::event::is_default;
use crate::model::bills;
use crate::model::bills::{Bill, DIMENSIONS};
use crate::model::cost::{Basis, Spend};

/// What something cost. With no call there is nothing, and with no known price no amount.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Costs {
    cost_usd: Option<f64>,
    cost_basis: Option<Basis>,
    #[serde(skip_serializing_if = "is_default")]
    unknown_cost_calls: u64,
}

impl From<&Spend> for Costs {
    fn from(spend: &Spend) -> Self {
        Self {
            cost_usd: spend.usd(),
            cost_basis: spend.cost().map(|cost| cost.basis),
            unknown_cost_calls: spend.unknown_calls,
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpendRow {
    /// What the row is for, such as its `model`. The total has none.
    #[serde(flatten)]
    group: Keyed<String>,
    calls: u64,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    cache_hit_rate: Option<f64>,
    #[serde(flatten)]
    costs: Costs,
}

impl SpendRow {
    pub fn of(group: Option<(&str, String)>, spend: &Spend) -> Self {
        Self {
            group: group.into_iter().collect(),
            calls: spend.calls,
            input_tokens: spend.input_tokens,
            output_tokens: spend.output_tokens,
            cache_read_tokens: spend.cache_read_tokens,
            cache_write_tokens: spend.cache_write_tokens,
            cache_hit_rate: spend.cache_hit_rate(),
            costs: spend.into(),
        }
    }
}

/// `total`, and then `byProvider` and so on for each of [`DIMENSIONS`].
#[derive(Clone)]
pub struct UsageOverview {
    total: SpendRow,
    groups: Vec<(String, Vec<SpendRow>)>,
    most_rows: usize,
}

impl UsageOverview {
    pub fn of(bills: &[Bill], most_rows: usize) -> Self {
        let groups = DIMENSIONS.iter().map(|dimension| {
            let name = dimension.name;
            let rows = dimension
                .rows(bills)
                .into_iter()
                .map(|(key, sum)| SpendRow::of(Some((name, key)), &sum));
            (format!("by{}{}", name[..1].to_uppercase(), &name[1..]), rows.collect())
        });
        Self {
            total: SpendRow::of(None, &bills::total(bills)),
            groups: groups.collect(),
            most_rows,
        }
    }
}

impl Serialize for UsageOverview {
    /// `shortened` follows the first list that was.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("total", &self.total)?;
        let first_long = self.groups.iter().position(|(_, rows)| rows.len() > self.most_rows);
        for (index, (key, rows)) in self.groups.iter().enumerate() {
            map.serialize_entry(key, &rows[..rows.len().min(self.most_rows)])?;
            if Some(index) == first_long {
                map.serialize_entry("shortened", &true)?;
            }
        }
        map.end()
    }
}
