//! Tickets, personas and other documents, settings and quota rules.

use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;
use ulid::Ulid;

use crate::base::identity::{Actor, Address};
use crate::base::text;
use crate::base::time::Time;
use crate::engine::{Edit, SavedDocument};
use crate::model::Provider;
use crate::persona::Persona;
use crate::workspace::backlog::{Backlog, Status, Ticket, show_id};
use crate::workspace::ideas::{self, Idea};
use crate::workspace::quota::{Action, Metric, Period, Rule, SavedRule};
use crate::workspace::settings::{Layers, Source};

/// Claude Code's descriptions run to pages of examples.
const DESCRIPTION_CHARS: usize = 300;
const MOST_MOCKUPS: usize = 10;

/// All of a ticket but its texts.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct TicketRow<'a> {
    ticket_id: String,
    title: &'a str,
    status: Status,
    assignee: Option<String>,
    reviewer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    team: Option<String>,
    blocked: bool,
    blocked_by: Vec<String>,
    session_id: Option<&'a str>,
    idea_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mockups: Vec<MockupRow<'a>>,
    description_room: usize,
}

#[derive(Clone, Serialize)]
struct MockupRow<'a> {
    title: String,
    file: &'a str,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct IdeaRow<'a> {
    pub idea_id: String,
    pub text: &'a str,
    by: String,
    at: Time,
    session_id: Option<&'a str>,
    pub ticket_id: Option<String>,
}

impl<'a> IdeaRow<'a> {
    pub fn of((Idea { meta, added }, ticket): &'a (Idea, Option<Ulid>), reader: &Actor) -> Self {
        Self {
            idea_id: ideas::show_id(meta.id),
            text: &added.text,
            by: meta.by.as_seen_by(reader),
            at: meta.at,
            session_id: added.session.as_deref(),
            ticket_id: ticket.map(show_id),
        }
    }
}

impl<'a> TicketRow<'a> {
    pub fn of(backlog: &Backlog, ticket: &'a Ticket, reader: &Actor) -> Self {
        let name = |who: &Option<Address>| who.as_ref().map(|who| who.as_seen_by(reader));
        Self {
            ticket_id: show_id(ticket.id),
            title: &ticket.title,
            status: ticket.status,
            assignee: name(&ticket.assignee),
            reviewer: name(&ticket.reviewer),
            team: ticket.team.clone(),
            blocked: backlog.is_blocked(ticket),
            blocked_by: ticket.blocked_by.iter().map(|id| show_id(*id)).collect(),
            session_id: ticket.session.as_deref(),
            idea_id: ticket.idea.map(ideas::show_id),
            // A ticket must fit one result.
            mockups: ticket
                .mockups
                .iter()
                .rev()
                .take(MOST_MOCKUPS)
                .map(|it| MockupRow { title: text::one_line(&it.title, 100), file: &it.file })
                .collect(),
            description_room: ticket.room(),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct TicketDetails<'a> {
    #[serde(flatten)]
    pub row: TicketRow<'a>,
    pub creator: String,
    pub created_at: Time,
    pub description: &'a str,
    pub comments: Vec<CommentRow<'a>>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct CommentRow<'a> {
    by: String,
    at: Time,
    text: &'a str,
    session_id: Option<&'a str>,
}

impl<'a> TicketDetails<'a> {
    pub fn of(backlog: &Backlog, ticket: &'a Ticket, reader: &Actor) -> Self {
        let comments = ticket.comments.iter().map(|it| CommentRow {
            by: it.by.as_seen_by(reader),
            at: it.at,
            text: &it.text,
            session_id: it.session.as_deref(),
        });
        Self {
            row: TicketRow::of(backlog, ticket, reader),
            creator: ticket.creator.as_seen_by(reader),
            created_at: ticket.created_at,
            description: &ticket.description,
            comments: comments.collect(),
        }
    }
}

/// No ticket was ready to be claimed.
#[derive(Default, Serialize)]
pub struct NoTicket {
    ticket_id: (),
}

/// A ticket after a change.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum ChangedTicket<'a> {
    Kept(TicketRow<'a>),
    Deleted { ticket_id: String, deleted: bool },
}

impl<'a> ChangedTicket<'a> {
    pub fn of((backlog, id): &'a (Backlog, Ulid), reader: &Actor) -> Self {
        match backlog.get(*id) {
            Some(ticket) => Self::Kept(TicketRow::of(backlog, ticket, reader)),
            None => Self::Deleted { ticket_id: show_id(*id), deleted: true },
        }
    }
}

/// A persona, prompt or skill.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct DocumentRow<'a> {
    name: &'a str,
    description: Option<String>,
    source: &'a str,
    provider: Option<String>,
    model: Option<String>,
    content: Option<&'a str>,
}

impl<'a> DocumentRow<'a> {
    pub fn of(name: &'a str, document: &'a Persona) -> Self {
        // An endpoint of someone's own is shown as it is written, since it may not be defined here.
        let written = |key| document.frontmatter.word(key).map(Into::into);
        let (provider, model) = match document.choice(&Default::default()) {
            Ok(choice) => (choice.provider.map(|it| it.name().into()), choice.model),
            Err(_) => (written("provider"), written("model")),
        };
        Self {
            name,
            description: description(document),
            source: &document.source,
            provider,
            model,
            content: None,
        }
    }

    pub fn all(documents: &'a [(String, Persona)]) -> Vec<Self> {
        documents.iter().map(|(name, document)| Self::of(name, document)).collect()
    }

    pub fn with_content(self, content: &'a str) -> Self {
        Self { content: Some(content), ..self }
    }
}

pub fn description(document: &Persona) -> Option<String> {
    document.description().map(|description| text::clip(description, DESCRIPTION_CHARS).into())
}

#[derive(Clone, Serialize)]
pub struct DocumentSaved<'a> {
    name: &'a str,
    source: &'a str,
    created: bool,
    saved: bool,
    pub diff: &'a str,
}

impl<'a> DocumentSaved<'a> {
    pub fn of(saved: &'a SavedDocument, edit: &Edit) -> Self {
        Self {
            name: &saved.name,
            source: &saved.source,
            created: saved.is_new,
            saved: !edit.dry_run,
            diff: &saved.diff,
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Spawned {
    pub name: String,
}

#[derive(Clone, Serialize)]
pub struct Closed {
    pub closed: String,
}

/// A setting as seen from one scope. Nulls are kept: they say that nothing is set.
#[derive(Clone, Serialize)]
pub struct SettingRow<'a> {
    pub key: &'static str,
    scope: Source,
    value: Option<&'a Value>,
    pub inherited: &'a Value,
    pub effective: &'a Value,
    pub source: Source,
    allowed: String,
    pub about: &'static str,
}

impl<'a> SettingRow<'a> {
    pub fn of(layers: &'a Layers, scope: Source) -> Self {
        let (source, effective) = layers.effective();
        Self {
            key: layers.setting.key,
            scope,
            value: layers.held.get(&scope).map(|held| &held.value),
            inherited: layers.inherited(scope),
            effective,
            source,
            allowed: layers.setting.allowed(),
            about: layers.setting.about,
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct RuleRow<'a> {
    name: &'a str,
    #[serde(serialize_with = "super::by_name")]
    provider: Provider,
    metric: Metric,
    period: Period,
    /// Dollars or whole tokens.
    threshold: Value,
    action: Action,
    redirect_to: Option<String>,
}

impl<'a> RuleRow<'a> {
    pub fn of(rule: &'a Rule) -> Self {
        Self {
            name: &rule.name,
            provider: rule.provider,
            metric: rule.metric,
            period: rule.period,
            threshold: rule.number(rule.threshold),
            action: rule.action,
            redirect_to: rule.redirect.as_ref().map(ToString::to_string),
        }
    }
}

/// A rule, and how much of it is used.
#[derive(Clone, Serialize)]
pub struct RuleInForce<'a> {
    #[serde(flatten)]
    rule: RuleRow<'a>,
    used: Value,
    reached: bool,
    set_by_owner: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    waits_for_approval: bool,
}

impl<'a> RuleInForce<'a> {
    pub fn of((SavedRule { rule, is_owners, is_waiting, .. }, used): &'a (SavedRule, u64)) -> Self {
        Self {
            rule: RuleRow::of(rule),
            used: rule.number(*used),
            reached: *used >= rule.threshold,
            set_by_owner: *is_owners,
            waits_for_approval: *is_waiting,
        }
    }
}

#[derive(Clone, Serialize)]
pub struct RuleDeleted {
    pub deleted: String,
}
