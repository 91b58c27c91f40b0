//! Rules on what a provider may cost in a day or a month, and the tally that they are held against.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use crate::base::event::{Ledger, Meta, is_default};
use crate::base::time::Time;
use crate::model::cost::{Money, Spend};
use crate::model::{Provider, Target, bills};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Spend,
    Tokens,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Month,
}

impl Period {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Month => "month",
        }
    }
}

/// Of the rules that are reached, the first of these applies.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Block,
    Redirect,
    Notify,
}

/// What happens once a provider's use in a period reaches a threshold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub provider: Provider,
    pub metric: Metric,
    pub period: Period,
    /// Micro-dollars or tokens.
    pub threshold: u64,
    pub action: Action,
    #[serde(default, skip_serializing_if = "is_default")]
    pub redirect: Option<Target>,
}

/// A rule, with the event and the user that last saved it.
#[derive(Debug, Clone, PartialEq)]
pub struct SavedRule {
    /// Of its latest version.
    pub id: Ulid,
    pub user: String,
    pub rule: Rule,
    pub is_owners: bool,
    /// It redirects, and blocks until that is approved.
    pub is_waiting: bool,
}

impl Rule {
    /// Whether it holds back at least what `other` does.
    pub fn is_as_strict_as(&self, other: &Self) -> bool {
        (self.provider, self.metric) == (other.provider, other.metric)
            && (self.period == other.period || self.period == Period::Month)
            && self.threshold <= other.threshold
            && (self.action == Action::Block
                || (self.action, &self.redirect) == (other.action, &other.redirect))
    }

    /// Such as `2026-12-25` or `2026-12`.
    pub fn span(&self, now: Time) -> String {
        match self.period {
            Period::Day => now.day(),
            Period::Month => now.month(),
        }
    }

    pub fn amount(&self, amount: u64) -> String {
        match self.metric {
            Metric::Spend => Money(amount).to_string(),
            Metric::Tokens => format!("{amount} tokens"),
        }
    }

    /// In dollars or tokens, as people give it.
    pub fn number(&self, amount: u64) -> serde_json::Value {
        match self.metric {
            Metric::Spend => Money(amount).usd().into(),
            Metric::Tokens => amount.into(),
        }
    }

    pub fn consequence(&self) -> String {
        match (self.action, &self.redirect) {
            (Action::Redirect, Some(target)) => match &target.base_url {
                Some(url) => format!("its turns go to {target} at {url}"),
                None => format!("its turns go to {target}"),
            },
            (Action::Notify, _) => "the owner is told".into(),
            _ => "it is blocked".into(),
        }
    }
}

impl SavedRule {
    pub fn consequence(&self) -> String {
        let consequence = self.rule.consequence();
        if self.is_waiting {
            format!("it is blocked; once `roundtable allow` approves the rule, {consequence}")
        } else {
            consequence
        }
    }

    pub fn explain(&self, now: Time) -> String {
        let rule = &self.rule;
        format!(
            "The quota rule `{}` applies: {} has reached {} in {}, so {}.",
            rule.name,
            rule.provider,
            rule.amount(rule.threshold),
            rule.span(now),
            self.consequence()
        )
    }
}

/// One month's bills, by day and provider. A bill with the nil id says that all earlier ones are in.
#[derive(Debug, Default, Clone)]
pub struct Tally {
    sums: BTreeMap<(String, &'static str), Spend>,
    pub is_seeded: bool,
}

impl Ledger for Tally {
    type Event = bills::Event;

    fn evolve(&mut self, _: Meta, bills::Event::Bill(bill): bills::Event) {
        self.is_seeded |= bill.id.is_nil();
        let sum = self.sums.entry((bill.at.day(), bill.provider.name())).or_default();
        *sum = sum.plus(bill.spend);
    }
}

impl Tally {
    pub fn used(&self, rule: &Rule, now: Time) -> u64 {
        let span = rule.span(now);
        let sums = self.sums.iter().filter(|((day, provider), _)| {
            day.starts_with(&span) && *provider == rule.provider.name()
        });
        let sum: Spend = sums.map(|(_, spend)| *spend).sum();
        match rule.metric {
            Metric::Spend => sum.micro_usd.0,
            Metric::Tokens => sum.input_tokens.saturating_add(sum.output_tokens),
        }
    }
}

/// What the rules make of a call to one provider.
#[derive(Debug, Default)]
pub struct Verdict<'a> {
    pub applied: Vec<&'a SavedRule>,
    pub redirect: Option<Target>,
    pub is_blocked: bool,
}

/// `reached` are the rules whose thresholds have been. A redirect is followed into the next
/// provider's rules; one that comes back to where it has been blocks.
pub fn judge(reached: &[SavedRule], provider: Provider) -> Verdict<'_> {
    let (mut verdict, mut visited) = (Verdict::default(), vec![provider]);
    loop {
        let rules = || reached.iter().filter(|saved| Some(&saved.rule.provider) == visited.last());
        verdict.applied.extend(rules().filter(|saved| saved.rule.action == Action::Notify));
        let Some(first) = rules()
            .filter(|saved| saved.rule.action != Action::Notify)
            .min_by_key(|saved| (saved.rule.action, !saved.is_owners))
        else {
            return verdict;
        };
        verdict.applied.push(first);
        let redirect = if first.rule.action == Action::Redirect && !first.is_waiting {
            first.rule.redirect.as_ref()
        } else {
            None
        };
        match redirect {
            // A cheaper model of the same provider is where the chain ends.
            Some(target) if target.provider == first.rule.provider => {
                return Verdict { redirect: Some(target.clone()), ..verdict };
            }
            Some(target) if !visited.contains(&target.provider) => {
                visited.push(target.provider);
                verdict.redirect = Some(target.clone());
            }
            _ => return Verdict { is_blocked: true, redirect: None, ..verdict },
        }
    }
}
