//! The backlog.

use axum::Json;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;

use super::visit::{Visit, done, json};
use crate::engine::{TicketChange, TicketFields};
use crate::projection::backlog;
use crate::projection::html::markdown;
use crate::report::workspace::{ChangedTicket, TicketDetails, TicketRow};
use crate::workspace::backlog::Status;

/// It has an origin of its own, so it has no cookie and cannot reach the dashboard. It loads nothing.
const MOCKUP_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
                             img-src data:; font-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'self'";

pub async fn backlog(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            let backlog = engine.tickets.backlog(caller)?;
            json(Vec::from_iter(
                backlog.iter().map(|it| TicketRow::of(&backlog, it, &caller.actor)),
            ))
        })
        .await
}

pub async fn ticket(visit: Visit, Path(id): Path<String>) -> Response {
    visit
        .respond(move |engine, caller| {
            let all = engine.tickets.backlog(caller)?;
            let ticket = all.find(&id)?;
            let mut page = json!(TicketDetails::of(&all, ticket, &caller.actor));
            page["html"] = markdown(&backlog::ticket(&all, ticket)).into();
            page["description_html"] = markdown(&ticket.description).into();
            for (index, comment) in ticket.comments.iter().enumerate() {
                page["comments"][index]["html"] = markdown(&comment.text).into();
            }
            json(page)
        })
        .await
}

/// What is absent stays as it is.
#[derive(Deserialize)]
pub struct Fields {
    title: Option<String>,
    description: Option<String>,
    assignee: Option<String>,
    reviewer: Option<String>,
    team: Option<String>,
    status: Option<Status>,
}

impl From<Fields> for TicketFields {
    fn from(Fields { title, description, assignee, reviewer, team, status }: Fields) -> Self {
        Self { title, description, assignee, reviewer, team, status, append: None }
    }
}

pub async fn create(visit: Visit, Json(fields): Json<Fields>) -> Response {
    visit
        .respond(|engine, caller| {
            done(
                caller,
                json!(ChangedTicket::of(
                    &engine.tickets.create_ticket(caller, fields.into())?,
                    &caller.actor
                )),
            )
        })
        .await
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Change {
    Update(Fields),
    Comment { text: String },
    Submit,
    Review { approved: bool, note: String },
    Delete,
}

pub async fn change(visit: Visit, Path(id): Path<String>, Json(change): Json<Change>) -> Response {
    let change = match change {
        Change::Update(fields) => TicketChange::Update(fields.into()),
        Change::Comment { text } => TicketChange::Comment(text),
        Change::Submit => TicketChange::Submit,
        Change::Review { approved, note } => TicketChange::Review { approved, note },
        Change::Delete => TicketChange::Delete,
    };
    visit
        .respond(move |engine, caller| {
            done(
                caller,
                json!(ChangedTicket::of(
                    &engine.tickets.change_ticket(caller, &id, change)?,
                    &caller.actor
                )),
            )
        })
        .await
}

pub async fn mockup(visit: Visit, Path(file): Path<String>) -> Response {
    visit
        .respond(move |engine, _| {
            let (bytes, mime) = engine.tickets.mockup(&file)?;
            Ok(([("content-type", mime), ("content-security-policy", MOCKUP_POLICY)], bytes)
                .into_response())
        })
        .await
}
