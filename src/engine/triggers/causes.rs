//! Finds what a trigger is due for: a slot, or something that has happened.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::{SavedTrigger, TriggerState, Triggers};
use crate::base::identity::Actor;
use crate::base::time::Time;
use crate::base::{credentials, text};
use crate::child::git;
use crate::collection::Name;
use crate::engine::{Caller, Result};
use crate::os;
use crate::trigger::When;
use crate::trigger::history::Cause;

const EVENT_CHARS: usize = 12_000;
const COMMIT: &str = "commit ";

/// A request to a hub's `/hooks/NAME`.
pub struct Delivery<'a> {
    pub body: &'a [u8],
    /// `sha256=` and the body's HMAC in hexadecimal, as GitHub sends it.
    pub signature: &'a str,
    /// The sender only wants to know that it would be taken.
    pub is_ping: bool,
}

impl Delivery<'_> {
    pub(super) fn is_signed_with(&self, secret: &str) -> bool {
        let hex = self.signature.trim().trim_start_matches("sha256=");
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let given: Option<Vec<u8>> = (0..hex.len()).step_by(2).map(byte).collect();
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok();
        mac.zip(given)
            .is_some_and(|(mac, given)| mac.chain_update(self.body).verify_slice(&given).is_ok())
    }
}

impl Triggers {
    fn event(&self, key: String, text: &str, commits: Option<String>) -> Cause {
        let text = credentials::mask(&self.config.secrets.scrub(text)).0;
        Cause::Event { key, text: text::clip(&text, EVENT_CHARS).into(), commits }
    }

    /// Only the body is signed, so only that can tell a replay from a new delivery.
    pub(super) fn cause_of(&self, Delivery { body, .. }: &Delivery) -> Cause {
        let key = format!("webhook {}", text::hex(&Sha256::digest(body)[..12]));
        self.event(
            key,
            &format!("A webhook has delivered this:\n\n{}", String::from_utf8_lossy(body)),
            None,
        )
    }

    pub(super) fn tip(&self, branch: &str) -> Option<String> {
        git::tip(&self.config, branch)
    }

    /// Its key for this period, and what it says.
    fn reached_quota(&self, caller: &Caller, name: &str) -> Result<Option<(String, String)>> {
        let (reached, now) = (self.spending.reached_quotas(caller)?, os::now());
        let saved = reached.iter().find(|saved| saved.rule.name.eq_ignore_ascii_case(name));
        Ok(saved.map(|it| (format!("quota {}", it.rule.span(now)), it.explain(now))))
    }

    /// Of what has happened already, and so is not to fire a trigger that is approved now.
    pub(super) fn key_now(&self, caller: &Caller, when: &When) -> Result<Option<String>> {
        Ok(match when {
            When::Commit(branch) => self.tip(branch).map(|tip| format!("{COMMIT}{tip}")),
            When::Quota(rule) => self.reached_quota(caller, rule)?.map(|(key, _)| key),
            When::Time(_) | When::Signal(_) | When::Webhook(_) => None,
        })
    }

    pub(super) fn due(
        &self,
        caller: &Caller,
        saved: &SavedTrigger,
        since: Time,
    ) -> Result<Option<Cause>> {
        Ok(match &saved.trigger.when {
            When::Time(schedule) => saved.history.due_slot(schedule, since, os::now()),
            When::Signal(agent) => self.next_signal(caller, saved, agent, since)?,
            When::Commit(branch) => self.new_commits(saved, branch),
            When::Quota(rule) => {
                let reached =
                    self.reached_quota(caller, rule)?.filter(|(key, _)| !saved.history.knows(key));
                reached.map(|(key, text)| self.event(key, &text, None))
            }
            When::Webhook(_) => None,
        })
    }

    /// Also acks those that every trigger that listens for them is through with.
    fn next_signal(
        &self,
        caller: &Caller,
        saved: &SavedTrigger,
        agent: &str,
        since: Time,
    ) -> Result<Option<Cause>> {
        let reader = Caller::like(caller, Actor { agent: agent.into(), ..caller.actor.clone() });
        // A fire's session is shared, so no other collection's text may get into it.
        for item in self.inboxes.inbox(&reader, Some(&Name::project()))?.signals {
            let (signal, key) = (&item.signal, format!("signal {}", item.signal.id));
            if saved.history.knows(&key) {
                let is_owed_to = |other: &SavedTrigger| {
                    matches!(&other.trigger.when, When::Signal(name) if name == agent)
                        && other.state() == TriggerState::Armed
                        && other.since() <= Some(signal.sent_at)
                        && !other.history.is_through_with(&key)
                };
                if saved.history.is_through_with(&key) && !self.list(caller).iter().any(is_owed_to)
                {
                    self.inboxes.ack_signals(&reader, &[signal.id.to_string()])?;
                }
            } else if signal.sent_at >= since && signal.recipient.agent() == Some(agent) {
                let (sender, said) =
                    (signal.sender.as_seen_by(&caller.actor), self.inboxes.text_of(&reader, &item));
                return Ok(Some(self.event(
                    key,
                    &format!("{sender} has signalled this:\n\n{said}"),
                    None,
                )));
            }
        }
        Ok(None)
    }

    /// Its text is empty if they change only the store. Else committing a fire's session would fire again.
    fn new_commits(&self, saved: &SavedTrigger, branch: &str) -> Option<Cause> {
        let tip = self.tip(branch)?;
        let key = Some(format!("{COMMIT}{tip}")).filter(|key| !saved.history.knows(key))?;
        let old = saved.history.latest_key().and_then(|key| key.strip_prefix(COMMIT));
        let old = old.filter(|old| git::are_related(&self.config, old, &tip));
        let listed = git::commits_beside_the_store(&self.config, old, &tip)?;
        let text = if listed.is_empty() {
            listed
        } else {
            format!("{branch} has these new commits:\n\n{listed}")
        };
        Some(self.event(key, &text, Some(old.map_or(tip.clone(), |old| format!("{old}..{tip}")))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are the example in GitHub's manual.
    #[test]
    fn only_the_right_signature_passes() {
        let right = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let passes = |signature| {
            Delivery { body: b"Hello, World!", signature, is_ping: false }
                .is_signed_with("It's a Secret to Everybody")
        };
        assert!(passes(right));
        assert!(
            !["", "sha256=", &right[..69], &right[..70], "sha256=é1", &right.replace('e', "f")]
                .into_iter()
                .any(passes)
        );
    }
}
