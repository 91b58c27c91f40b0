//! Everything that can happen in the workspace. These shapes are the store format.

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::backlog::Status;
use super::quota::Rule;
use crate::base::event::is_default;
use crate::base::finding::{Mark, Severity};
use crate::base::identity::Address;

crate::base::event::events! {
    required TicketCreated = "ticket_created",
    required TicketUpdated = "ticket_updated",
    required TicketClaimed = "ticket_claimed",
    required TicketSubmitted = "ticket_submitted",
    required TicketReviewed = "ticket_reviewed",
    required TicketCommented = "ticket_commented",
    required TicketLinked = "ticket_linked",
    required TicketUnlinked = "ticket_unlinked",
    required TicketDeleted = "ticket_deleted",
    required BacklogReordered = "backlog_reordered",
    required SignalPlanned = "signal_planned",
    required AgentSpawned = "agent_spawned",
    required AgentClosed = "agent_closed",
    required SettingChanged = "setting_changed",
    depends QuotaRuleSaved = "quota_rule_saved",
    required QuotaRuleDeleted = "quota_rule_deleted",
    optional FindingDismissed = "finding_dismissed",
    optional FindingRestored = "finding_restored",
    optional IdeaAdded = "idea_added",
    optional MockupPublished = "mockup_published",
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TicketCreated {
    pub title: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub assignee: Option<Address>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reviewer: Option<Address>,
    /// The id of the session that it comes from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// The name of the team that is to work on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub team: Option<String>,
    /// The idea that it was promoted from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idea: Option<Ulid>,
}

/// Something that is worth keeping, and is no ticket yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IdeaAdded {
    pub text: String,
    /// The id of the session that it comes from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MockupPublished {
    pub ticket: Ulid,
    pub title: String,
    /// In the store's `mockups/`: its hash and its extension.
    pub file: String,
}

/// What is absent stays as it was. An empty address means nobody.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TicketUpdated {
    pub ticket: Ulid,
    #[serde(default, skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub append: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub assignee: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reviewer: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<Status>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub team: Option<String>,
}

/// By its writer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketClaimed {
    pub ticket: Ulid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketSubmitted {
    pub ticket: Ulid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketReviewed {
    pub ticket: Ulid,
    pub approved: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketCommented {
    pub ticket: Ulid,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketLinked {
    pub ticket: Ulid,
    pub blocked_by: Ulid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketUnlinked {
    pub ticket: Ulid,
    pub blocked_by: Ulid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketDeleted {
    pub ticket: Ulid,
}

/// These move to the top, in this order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BacklogReordered {
    pub first: Vec<Ulid>,
}

/// A memory and a signal that are to be written to `project`, with their ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalPlanned {
    pub memory: Ulid,
    pub signal: Ulid,
    pub recipient: Address,
    pub text: String,
}

/// A throwaway persona was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentSpawned {
    pub name: String,
    pub prompt: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentClosed {
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingChanged {
    pub key: String,
    /// Absent for the scope of the whole log.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    /// Null removes the override.
    pub value: serde_json::Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_owners: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QuotaRuleSaved {
    #[serde(flatten)]
    pub rule: Rule,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_owners: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QuotaRuleDeleted {
    pub name: String,
}

impl QuotaRuleSaved {
    /// A build that does not know one of its providers goes without this rule. Otherwise it would
    /// call no model at all.
    fn is_optional(&self) -> bool {
        let mut providers =
            self.rule.redirect.iter().map(|target| target.provider).chain([self.rule.provider]);
        providers.any(|provider| !provider.row().is_original)
    }
}

/// A review's finding is not to be reported again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FindingDismissed {
    pub finding: String,
    pub reason: String,
    /// These four are its fingerprint.
    pub path: String,
    pub marks: Vec<Mark>,
    pub title: String,
    pub severity: Severity,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FindingRestored {
    pub finding: String,
}
