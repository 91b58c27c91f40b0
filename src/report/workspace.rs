//! Tickets, files, settings and quota rules as JSON.

use serde_json::{Value, json};

use super::{Object, object};
use crate::base::identity::{Actor, Address};
use crate::engine::SavedDocument;
use crate::workspace::backlog::{Backlog, Ticket, show_id};
use crate::workspace::quota;
use crate::workspace::settings::{Layers, Source};

/// All but its texts.
pub fn ticket_row(backlog: &Backlog, ticket: &Ticket, reader: &Actor) -> Object {
    let name = |who: &Option<Address>| who.as_ref().map(|who| who.as_seen_by(reader));
    object(json!({
        "ticket_id": show_id(ticket.id),
        "title": ticket.title,
        "status": ticket.status,
        "assignee": name(&ticket.assignee),
        "reviewer": name(&ticket.reviewer),
        "blocked": backlog.is_blocked(ticket),
        "blocked_by": ticket.blocked_by.iter().map(|id| show_id(*id)).collect::<Vec<_>>(),
        "session_id": ticket.session,
        "description_room": ticket.room(),
    }))
}

pub fn ticket(backlog: &Backlog, ticket: &Ticket, reader: &Actor) -> Object {
    let comments = ticket.comments.iter().map(|it| object(json!({"by": it.by.as_seen_by(reader), "at": it.at, "text": it.text, "session_id": it.session})));
    let mut entries = ticket_row(backlog, ticket, reader);
    entries.extend(object(json!({"creator": ticket.creator.as_seen_by(reader), "created_at": ticket.created_at, "description": ticket.description, "comments": comments.collect::<Vec<_>>()})));
    entries
}

/// After a change. A ticket that is gone was deleted.
pub fn changed_ticket((backlog, id): &(Backlog, ulid::Ulid), reader: &Actor) -> Object {
    backlog.get(*id).map_or_else(
        || object(json!({"ticket_id": show_id(*id), "deleted": true})),
        |it| ticket_row(backlog, it, reader),
    )
}

pub fn saved(saved: &SavedDocument, dry_run: bool) -> Object {
    object(
        json!({"name": saved.name, "source": saved.source, "created": saved.is_new, "saved": !dry_run, "diff": saved.diff}),
    )
}

/// Nulls are kept: they say that nothing is set.
pub fn setting(layers: &Layers, scope: Source) -> Value {
    let (source, effective) = layers.effective();
    json!({
        "key": layers.setting.key,
        "scope": scope,
        "value": layers.held.get(&scope).map(|held| &held.value),
        "inherited": layers.inherited(scope),
        "effective": effective,
        "source": source,
        "allowed": layers.setting.allowed(),
        "about": layers.setting.about,
    })
}

pub fn rule(rule: &quota::Rule) -> Object {
    object(json!({
        "name": rule.name,
        "provider": rule.provider,
        "metric": rule.metric,
        "period": rule.period,
        "threshold": rule.number(rule.threshold),
        "action": rule.action,
        "redirect_to": rule.redirect.as_ref().map(ToString::to_string),
    }))
}

pub fn rule_in_force((saved, used): &(quota::SavedRule, u64)) -> Object {
    let mut entries = rule(&saved.rule);
    entries.extend(object(json!({"used": saved.rule.number(*used), "reached": *used >= saved.rule.threshold, "set_by_owner": saved.is_owners})));
    entries
}
