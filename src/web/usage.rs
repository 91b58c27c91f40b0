//! What was spent.

use axum::extract::Query;
use axum::response::Response;
use serde::{Deserialize, Serialize};

use super::visit::{Visit, json};
use crate::model::bills::{self, Bill};
use crate::report::usage::{SpendRow, UsageOverview};
use crate::session::Scope;

#[derive(Deserialize)]
pub struct Period {
    since: Option<String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct UsagePage {
    #[serde(flatten)]
    overview: UsageOverview,
    by_month: Vec<SpendRow>,
    by_user: Vec<SpendRow>,
    cells: Vec<ChartCell>,
    /// Whether other users' personal sessions are counted.
    is_whole: bool,
}

/// One model's part of one day's bar.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct ChartCell {
    day: String,
    model: String,
    usd: f64,
    tokens: u64,
    unknown_cost_calls: u64,
}

fn rows(bills: &[Bill], name: &str, key: fn(&Bill) -> String) -> Vec<SpendRow> {
    bills::group(bills, key)
        .into_iter()
        .map(|(key, sum)| SpendRow::of(Some((name, key)), &sum))
        .collect()
}

pub async fn spend(visit: Visit, Query(Period { since }): Query<Period>) -> Response {
    visit
        .respond(move |engine, caller| {
            let bills = engine.spending.bills(caller, since.as_deref())?;
            let sums = bills::group(&bills, |bill| {
                (bill.at.day(), format!("{}:{}", bill.provider, bill.model))
            });
            let cells = sums.into_iter().map(|((day, model), sum)| ChartCell {
                day,
                model,
                usd: sum.micro_usd.usd(),
                tokens: sum.input_tokens.saturating_add(sum.output_tokens),
                unknown_cost_calls: sum.unknown_calls,
            });
            json(UsagePage {
                overview: UsageOverview::of(&bills, usize::MAX),
                by_month: rows(&bills, "month", |bill| bill.at.month()),
                by_user: rows(&bills, "user", |bill| bill.user.clone()),
                cells: cells.collect(),
                is_whole: caller.sees_all_of(Scope::Personal, ""),
            })
        })
        .await
}
