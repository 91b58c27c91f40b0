//! Which of a store's settings and quota rules are in force. A change that git brought takes
//! effect at once if it only tightens. One that loosens or redirects waits for a person's yes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use ulid::Ulid;

use super::event::{Event, QuotaRuleDeleted, QuotaRuleSaved, SettingChanged};
use super::quota::{Action, SavedRule};
use super::settings::{Held, Overrides, Setting};
use crate::base::event::Meta;

/// The settings and quota rules of one log.
#[derive(Debug, Clone, Default)]
pub struct Safeguards {
    pub settings: Overrides,
    /// By name, in lower case.
    pub rules: BTreeMap<String, SavedRule>,
    /// The id of each user's newest change, by the name in lower case.
    pub newest: BTreeMap<String, Ulid>,
}

/// What applies, and the change that would apply if it were approved.
#[derive(Debug, PartialEq)]
pub struct InForce<T> {
    pub value: T,
    pub waiting: Option<Event>,
}

impl Safeguards {
    pub fn are_changed_by(event: &Event) -> bool {
        matches!(
            event,
            Event::SettingChanged(_) | Event::QuotaRuleSaved(_) | Event::QuotaRuleDeleted(_)
        )
    }

    pub fn evolve(&mut self, Meta { id, by, .. }: Meta, event: Event) {
        let newest = self.newest.entry(by.user.to_lowercase()).or_default();
        *newest = id.max(*newest);
        match event {
            Event::SettingChanged(change) => self.settings.apply(change),
            Event::QuotaRuleSaved(QuotaRuleSaved { rule, is_owners }) => {
                let name = rule.name.to_lowercase();
                let saved = SavedRule { id, user: by.user, rule, is_owners, is_waiting: false };
                self.rules.insert(name, saved);
            }
            Event::QuotaRuleDeleted(rule) => _ = self.rules.remove(&rule.name.to_lowercase()),
            _ => {}
        }
    }

    /// Every rule that either has, by name.
    pub fn all_rules(&self, approved: &Self) -> Vec<InForce<SavedRule>> {
        let names: BTreeSet<&String> = self.rules.keys().chain(approved.rules.keys()).collect();
        names.into_iter().filter_map(|name| self.rule(approved, name)).collect()
    }

    pub fn rule(&self, approved: &Self, name: &str) -> Option<InForce<SavedRule>> {
        let name = name.trim().to_lowercase();
        let (stored, approved) = (self.rules.get(&name), approved.rules.get(&name));
        let Some(stored) = stored else {
            let value = approved?.clone();
            let deleted = QuotaRuleDeleted { name: value.rule.name.clone() };
            return Some(InForce { value, waiting: Some(deleted.into()) });
        };
        let redirects = stored.rule.action == Action::Redirect;
        let is_harmless = approved.map_or(!redirects, |SavedRule { rule, .. }| {
            stored.rule == *rule || (!redirects && stored.rule.is_as_strict_as(rule))
        });
        let is_owners = stored.is_owners || approved.is_some_and(|saved| saved.is_owners);
        let stored = SavedRule { is_owners, is_waiting: !is_harmless, ..stored.clone() };
        Some(if is_harmless {
            InForce { value: stored, waiting: None }
        } else {
            let waiting = Some(QuotaRuleSaved { rule: stored.rule.clone(), is_owners }.into());
            InForce { value: approved.cloned().unwrap_or(stored), waiting }
        })
    }

    /// One override, above layers that come to `inherited`.
    pub fn setting(
        &self,
        approved: &Self,
        setting: &Setting,
        agent: Option<&str>,
        inherited: &Value,
    ) -> InForce<Option<Held>> {
        let [stored, approved] = [self, approved].map(|it| it.settings.get(setting, agent));
        let [new, old] =
            [&stored, &approved].map(|it| it.as_ref().map_or(inherited, |it| &it.value));
        if setting.is_looser(new, old) {
            let (value, is_owners) = stored.map(|it| (it.value, it.is_owners)).unwrap_or_default();
            let (key, agent) = (setting.key.into(), agent.map(str::to_lowercase));
            let waiting = Some(SettingChanged { key, agent, value, is_owners }.into());
            return InForce { value: approved, waiting };
        }
        // Otherwise an agent could be let loosen it.
        let is_owners = new == old && approved.as_ref().is_some_and(|held| held.is_owners);
        let value = stored.map(|held| Held { is_owners: held.is_owners || is_owners, ..held });
        InForce { value, waiting: None }
    }
}

/// What a change that waits would do. It follows "would".
pub fn describe(change: &Event) -> String {
    match change {
        Event::SettingChanged(SettingChanged { key, agent, value, .. }) => {
            let whose = agent.as_deref().unwrap_or("the project").escape_debug();
            match value {
                Value::Null => format!("remove your setting {key} for {whose}"),
                value => format!("set {key} to {value} for {whose}"),
            }
        }
        Event::QuotaRuleSaved(QuotaRuleSaved { rule, .. }) => format!(
            "make the quota rule `{}` this: once {} reaches {} in a {}, {}",
            rule.name.escape_debug(),
            rule.provider,
            rule.amount(rule.threshold),
            rule.period.noun(),
            rule.consequence().escape_debug()
        ),
        Event::QuotaRuleDeleted(QuotaRuleDeleted { name }) => {
            format!("delete your quota rule `{}`", name.escape_debug())
        }
        _ => "change the backlog".into(),
    }
}
