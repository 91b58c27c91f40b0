//! `usage`: what has been spent.

use super::terminal::{BOLD, PLAIN, tell};
use super::{Shell, terminal};
use crate::base::text;
use crate::engine::Result;
use crate::model::bills;
use crate::model::bills::DIMENSIONS;
use crate::model::cost::Spend;
use crate::report::usage::UsageOverview;

impl Shell {
    pub fn usage(&mut self, since: Option<&str>) -> Result<()> {
        let bills = self.engine.spending.bills(&self.caller, since)?;
        if self.json {
            self.out.json(UsageOverview::of(&bills, usize::MAX));
        } else if bills.is_empty() {
            tell("No model call is on record for that time.");
        } else {
            for dimension in &DIMENSIONS {
                let rows: Vec<_> = dimension
                    .rows(&bills)
                    .iter()
                    .map(|(key, spend)| row(key, spend).map(|cell| (PLAIN, cell)).into())
                    .collect();
                terminal::table(
                    &mut self.out,
                    &[
                        &dimension.name.to_uppercase(),
                        "CALLS",
                        "TOKENS IN",
                        "OUT",
                        "CACHED",
                        "COST",
                    ],
                    &rows,
                );
                self.out.line(PLAIN, "");
            }
            self.out.line(BOLD, &format!("Total: {}", bills::total(&bills)));
        }
        Ok(())
    }
}

fn row(key: &str, spend: &Spend) -> [String; 6] {
    let cached =
        spend.cache_hit_rate().map_or_else(|| "-".into(), |rate| format!("{:.0}%", rate * 100.0));
    [
        text::one_line(key, 60),
        spend.calls.to_string(),
        spend.input_tokens.to_string(),
        spend.output_tokens.to_string(),
        cached,
        spend.brief(),
    ]
}
