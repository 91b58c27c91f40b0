//! Quota rules. While there are any, every process adds its bills to a tally in `local/`, which is
//! brought level with the logs whenever it is missing, and once a minute.

use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use tracing::warn;
use ulid::Ulid;

use super::Spending;
use crate::base::identity::{Actor, OWNER};
use crate::base::time::Time;
use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result};
use crate::model::bills::Bill;
use crate::model::cost::{Money, Spend};
use crate::model::{Provider, Target};
use crate::os;
use crate::projection::Need;

use crate::os::lock::locked;
use crate::session::Choice;
use crate::token::Role;
use crate::workspace::Refusal;
use crate::workspace::event::{QuotaRuleDeleted, QuotaRuleSaved, SignalPlanned};
use crate::workspace::quota::{Action, Metric, Period, Rule, SavedRule, Tally, Verdict};

/// For bills that came by git, or whose process died before it could add them.
const RECOUNT_PERIOD: Duration = Duration::from_secs(60);
const OWNERS_RULE: Refusal =
    Refusal::OwnerOnly("loosen or delete a quota rule that the owner has set", "quota");

#[derive(Debug, Clone)]
pub struct NewRule {
    pub name: String,
    pub provider: String,
    pub metric: Metric,
    pub period: Period,
    /// Dollars or tokens.
    pub threshold: f64,
    pub action: Action,
    /// `provider[:model]`.
    pub redirect_to: Option<String>,
}

/// When this process last counted, and for which rules.
pub(super) type Recount = Option<(Instant, Vec<Ulid>)>;

impl Spending {
    pub fn save_quota_rule(&self, caller: &Caller, new: NewRule) -> Result<Rule> {
        caller.require(Role::Manager)?;
        let NewRule { name, provider, metric, period, threshold, action, redirect_to } = new;
        let name = self.config.admit_message(
            "The name",
            &self.config.admit("The name", name.trim(), limits::TOPIC)?,
        )?;
        let names = self.config.file().names;
        let provider = names.provider(&provider)?;
        let redirect = match (
            redirect_to.map(|spec| names.choice(&spec)).transpose()?,
            action == Action::Redirect,
        ) {
            (Some(Choice { provider: Some(to), model, tuning }), true) => {
                let target = self.config.target(to, model.as_deref(), None)?;
                if target.model.is_empty() {
                    return Err(Error::Invalid(format!(
                        "{to} has no default model. Write `redirect_to` as {to}:MODEL."
                    )));
                }
                Some(Target { tuning, ..target })
            }
            (None, false) => None,
            _ => {
                return Err(Error::Invalid(
                    "The action `redirect`, and no other, needs `redirect_to`, as \
                         provider[:model]. Correct it."
                        .into(),
                ));
            }
        };
        if let Some(target) = &redirect {
            self.access.permit_target(caller, target)?;
        }
        let threshold = match metric {
            Metric::Spend => Money::from_usd(threshold).0,
            Metric::Tokens => threshold.ceil() as u64,
        };
        let rule = Rule { name, provider, metric, period, threshold, action, redirect };
        self.workspace.change_safeguard(caller, |stored, approved| {
            let old = stored.rule(approved, &rule.name).map(|old| old.value);
            let owners = old.filter(|old| old.is_owners);
            let is_looser = owners.as_ref().is_some_and(|old| !rule.is_as_strict_as(&old.rule));
            if is_looser && !caller.is_operator() {
                return Err(OWNERS_RULE.into());
            }
            let is_owners = caller.is_operator() || owners.is_some();
            Ok(QuotaRuleSaved { rule: rule.clone(), is_owners }.into())
        })?;
        Ok(rule)
    }

    pub fn delete_quota_rule(&self, caller: &Caller, name: &str) -> Result<String> {
        caller.require(Role::Manager)?;
        let mut deleted = String::new();
        self.workspace.change_safeguard(caller, |stored, approved| {
            match stored.rule(approved, name).map(|old| old.value) {
                None => Err(Error::NotFound {
                    noun: "Quota rule",
                    given: text::one_line(name, 80),
                    hint: "List the rules to see their names.".into(),
                }),
                Some(saved) if saved.is_owners && !caller.is_operator() => Err(OWNERS_RULE.into()),
                Some(SavedRule { rule: Rule { name, .. }, .. }) => {
                    deleted.clone_from(&name);
                    Ok(QuotaRuleDeleted { name }.into())
                }
            }
        })?;
        Ok(deleted)
    }

    /// Damage may hide a rule, so it stops all spending until it is repaired.
    fn rules(&self, caller: &Caller) -> Result<Vec<SavedRule>> {
        self.workspace.rules(caller).map_err(|error| Error::QuotasUnreadable(error.into()))
    }

    /// Each with how much of its threshold is used.
    pub fn quota_rules(&self, caller: &Caller) -> Result<Vec<(SavedRule, u64)>> {
        let (rules, now) = (self.rules(caller)?, os::now());
        let tally = if rules.is_empty() {
            Tally::default()
        } else {
            self.tally(caller, rules.iter().map(|saved| saved.id).collect(), now)?
        };
        Ok(rules
            .into_iter()
            .map(|saved| (tally.used(&saved.rule, now), saved))
            .map(|(used, saved)| (saved, used))
            .collect())
    }

    pub(in crate::engine) fn reached_quotas(&self, caller: &Caller) -> Result<Vec<SavedRule>> {
        Ok(self
            .quota_rules(caller)?
            .into_iter()
            .filter(|(saved, used)| *used >= saved.rule.threshold)
            .map(|(saved, _)| saved)
            .collect())
    }

    /// What the rules that are `reached` make of a call. A redirect to where the caller may not go blocks.
    pub(in crate::engine) fn judge<'a>(
        &self,
        caller: &Caller,
        reached: &'a [SavedRule],
        provider: Provider,
    ) -> Verdict<'a> {
        let verdict = crate::workspace::quota::judge(reached, provider);
        verdict.applied.iter().for_each(|saved| caller.notify(saved.explain(os::now())));
        match verdict.redirect.as_ref().map(|target| self.access.permit_target(caller, target)) {
            Some(Err(denied)) => {
                caller.notify(denied.to_string());
                Verdict { is_blocked: true, redirect: None, ..verdict }
            }
            _ => verdict,
        }
    }

    fn tally(&self, caller: &Caller, rules: Vec<Ulid>, now: Time) -> Result<Tally> {
        let (log, mut recount) = (self.logs.store().tally(&now.month()), locked(&self.recount));
        let known = self
            .tallies
            .read_whole(&log, Tally::clone)
            .or_else(|_| log.file().remove().map(|()| Tally::default()))?;
        if known.is_seeded
            && recount
                .as_ref()
                .is_some_and(|(at, counted)| at.elapsed() < RECOUNT_PERIOD && *counted == rules)
        {
            return Ok(known);
        }
        let seed = Bill {
            id: Ulid::nil(),
            at: now,
            user: String::new(),
            provider: Provider::LIVE,
            model: String::new(),
            persona: None,
            spend: Spend::default(),
        };
        let bills = self.bills_where(caller, |_, bill| bill.at.month() == now.month())?;
        self.add_to_tally(caller, &[bills, vec![seed]].concat(), now)?;
        *recount = Some((Instant::now(), rules));
        self.tallies.read_whole(&log, Tally::clone)
    }

    fn add_to_tally(&self, caller: &Caller, bills: &[Bill], now: Time) -> Result<()> {
        let entries = || bills.iter().map(|bill| (bill.id, bill.clone().into())).collect();
        self.tallies.commit(
            &Caller::new(caller.actor.clone(), caller.cancelled.clone()),
            &self.logs.store().tally(&now.month()),
            Need::All,
            |_, _| Ok((entries(), ())),
        )
    }

    /// Tells other processes of a bill at once, and the owner of any rule that it reaches.
    pub(in crate::engine) fn count_against_quotas(&self, caller: &Caller, bill: &Bill) {
        let reached = self.rules(caller).and_then(|rules| {
            if rules.is_empty() {
                return Ok(rules);
            }
            self.add_to_tally(caller, std::slice::from_ref(bill), bill.at)?;
            self.reached_quotas(caller)
        });
        match reached {
            Ok(reached) => {
                for saved in reached.iter().filter(|saved| saved.rule.provider == bill.provider) {
                    self.notify_of_quota(caller, saved);
                }
            }
            Err(error) => warn!(error = error.without_text(), "a bill waits for the next recount"),
        }
    }

    /// Once for each rule and period, since the signal's id follows from them.
    pub(in crate::engine) fn notify_of_quota(&self, caller: &Caller, saved: &SavedRule) {
        if saved.rule.action == Action::Notify {
            let digest = Sha256::digest(format!("{}{}", saved.id, saved.rule.span(os::now())));
            let [memory, signal] = [&digest[..16], &digest[16..]].map(|half| {
                Ulid::from(half.iter().fold(0, |id, byte| id << 8 | u128::from(*byte)))
            });
            let recipient = Actor { user: saved.user.clone(), agent: OWNER.into() }.address();
            self.inboxes.send_notice(
                caller,
                &SignalPlanned { memory, signal, recipient, text: saved.explain(os::now()) },
            );
        }
    }
}

/// What to say of a call that the rules block.
pub(in crate::engine) fn refusal(verdict: &Verdict) -> String {
    let reasons: Vec<String> = verdict
        .applied
        .iter()
        .filter(|saved| saved.rule.action != Action::Notify)
        .map(|saved| saved.explain(os::now()))
        .collect();
    format!(
        "{} Use another provider, wait for the next period, or have the owner change the rule.",
        reasons.join(" ")
    )
}
