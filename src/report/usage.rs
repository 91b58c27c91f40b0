//! Spend as JSON.

use serde_json::{Value, json};

use super::{Object, costs, object};
use crate::model::bills;
use crate::model::bills::{Bill, DIMENSIONS};
use crate::model::cost::Spend;

pub fn spend(spend: &Spend) -> Object {
    let mut entries = object(json!({
        "calls": spend.calls,
        "inputTokens": spend.input_tokens,
        "outputTokens": spend.output_tokens,
        "cacheReadTokens": spend.cache_read_tokens,
        "cacheWriteTokens": spend.cache_write_tokens,
        "cacheHitRate": spend.cache_hit_rate(),
    }));
    entries.extend(costs(spend));
    entries
}

/// The total, and up to `most` rows by each dimension.
pub fn overview(bills: &[Bill], most: usize) -> Object {
    let mut result = object(json!({"total": spend(&bills::total(bills))}));
    for dimension in &DIMENSIONS {
        let (name, rows) = (dimension.name, dimension.rows(bills));
        let row = |(key, sum): &(String, Spend)| {
            Value::Object(object(json!({name: key})).into_iter().chain(spend(sum)).collect())
        };
        result.insert(
            format!("by{}{}", name[..1].to_uppercase(), &name[1..]),
            rows.iter().take(most).map(row).collect(),
        );
        if rows.len() > most {
            result.insert("shortened".into(), true.into());
        }
    }
    result
}
