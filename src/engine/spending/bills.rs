//! What has been spent. Each bill counts once, wherever copies of it are.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Spending;
use crate::engine::admit::parse_since;
use crate::engine::{Caller, Result};
use crate::model::Target;
use crate::model::bills::Bill;
use crate::model::registry::Billing;
use crate::projection::Need;
use crate::projection::{bills, cache};
use crate::provider::{Prices, Providers};
use crate::session::{Overview, Scope, decide};

/// The models whose missing price the user has been told of.
const WARNED_FILE: &str = "unpriced-1.bin";

impl Spending {
    /// The bills that the caller may see.
    pub fn bills(&self, caller: &Caller, since: Option<&str>) -> Result<Vec<Bill>> {
        let since = since.map(parse_since).transpose()?;
        self.bills_where(caller, |scope, bill| {
            caller.sees_all_of(scope, &bill.user) && since.is_none_or(|since| bill.at >= since)
        })
    }

    pub(super) fn bills_where(
        &self,
        caller: &Caller,
        keep: impl Fn(Scope, &Bill) -> bool,
    ) -> Result<Vec<Bill>> {
        let mut all = bills::of_sessions(self.logs.store(), &caller.progress())?;
        for (scope, log) in self.logs.store().usage_logs()? {
            all.push((scope, self.usage.read(caller, &log, Need::All, |bills| bills.0.clone())?));
        }
        let (mut seen, mut kept) = (HashSet::new(), Vec::new());
        for (scope, bills) in all {
            kept.extend(bills.into_iter().filter(|bill| keep(scope, bill) && seen.insert(bill.id)));
        }
        Ok(kept)
    }

    /// For bills that no session holds, or soon will not.
    pub(in crate::engine) fn file_bills(
        &self,
        caller: &Caller,
        scope: Scope,
        bills: &[Bill],
    ) -> Result<()> {
        let mut months: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for bill in bills {
            months.entry(bill.at.month()).or_default().push((bill.id, bill.clone().into()));
        }
        months.iter().try_for_each(|(month, entries)| {
            self.usage.commit(caller, &self.logs.store().usage(scope, month), Need::All, |_, _| {
                Ok((entries.clone(), ()))
            })
        })
    }

    /// Once for each model on this machine, and whenever a budget was set that it would escape.
    pub(in crate::engine) fn warn_of_unpriced(
        &self,
        caller: &Caller,
        overview: &Overview,
        providers: &Providers,
    ) {
        let prices = Prices::load(&self.config);
        prices.problems.iter().for_each(|problem| caller.notify(problem));
        let Some(budget) = overview.budget else { return };
        let is_unpriced = |target: &&Target| {
            target.provider.row().billing == Billing::ByTokens
                && !prices.knows(target)
                && !providers.is_self_hosted(target)
        };
        let targets = overview.seats.iter().map(|seat| &seat.target);
        let mut unpriced: BTreeSet<String> =
            targets.filter(is_unpriced).map(Target::to_string).collect();
        if unpriced.is_empty() {
            return;
        }
        let path = self.logs.store().local(WARNED_FILE);
        let mut warned: BTreeSet<String> = cache::load(&path);
        if Some(budget) == decide::budget(self.config.budget_usd) {
            unpriced.retain(|model| !warned.contains(model));
        }
        if !unpriced.is_empty() {
            warned.extend(unpriced.iter().cloned());
            cache::save(&path, &warned);
            caller.notify(format!(
                "No price is known for {}, so the budget of {budget} cannot hold what that \
                 costs. Prices can be added in ROUNDTABLE_PRICES_FILE.",
                Vec::from_iter(unpriced).join(", ")
            ));
        }
    }
}
