//! The dashboard's JSON for all but single sessions.

use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Site;
use super::visit::{Visit, json};
use crate::base::text;
use crate::base::time::Time;
use crate::engine;
use crate::engine::{Caller, Engine, Error, Result};
use crate::model::bills;
use crate::projection::html::markdown;
use crate::report::inbox::{Acked, MailRow, SignalRow};
use crate::report::session::SessionRow;
use crate::report::setup::Identity;
use crate::report::usage::UsageOverview;
use crate::report::workspace::{DocumentRow, TicketRow};
use crate::token::Role;

/// It has an origin of its own, so it has no cookie and cannot reach the dashboard. It loads nothing.
const MOCKUP_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
                             img-src data:; font-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'self'";
const HISTORY_PAGE: usize = 30;
const INBOX_ITEMS: usize = 100;
const USAGE_ROWS: usize = 50;
const ITEM_CHARS: usize = 20_000;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/me", get(me))
        .route("/sessions", get(history))
        .route("/personas", get(personas))
        .route("/personas/{*name}", get(persona))
        .route("/inboxes", get(inboxes))
        .route("/inboxes/ack", post(ack))
        .route("/usage", get(spend))
        .route("/backlog", get(backlog))
        .route("/backlog/{id}", get(ticket))
        .route("/mockups/{file}", get(mockup))
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Me<'a> {
    #[serde(flatten)]
    identity: Identity,
    can_write: bool,
    project: Option<&'a str>,
}

async fn me(Visit { caller, engine }: Visit) -> Response {
    Json(Me {
        identity: Identity::of(&caller),
        can_write: caller.require(Role::Editor).is_ok(),
        project: engine.config.places.project.file_name(),
    })
    .into_response()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filters {
    query: String,
    agent: Option<String>,
    kind: Option<String>,
    status: Option<String>,
    since: Option<String>,
    from: usize,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct History<'a> {
    sessions: Vec<HistoryRow<'a>>,
    total: usize,
    page_size: usize,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
struct HistoryRow<'a> {
    #[serde(flatten)]
    session: SessionRow<'a>,
    cost: String,
    /// Runs of text, each with whether it matches.
    snippet: Option<&'a [(String, bool)]>,
}

async fn history(visit: Visit, Query(filters): Query<Filters>) -> Response {
    let Filters { query, agent, kind, status, since, from } = filters;
    visit
        .respond(move |engine, caller| {
            let kind = kind.map(|kind| kind.parse()).transpose().map_err(Error::Invalid)?;
            let query = engine::Query {
                text: query,
                agent,
                kind,
                status,
                since,
                skip: from,
                limit: Some(HISTORY_PAGE),
            };
            let (hits, total) = engine.sessions.search(caller, &query)?;
            let rows = hits.iter().map(|hit| HistoryRow {
                session: SessionRow::of(&hit.overview, &hit.condition),
                cost: hit.overview.spend.brief(),
                snippet: hit.snippet.as_ref().map(|(_, snippet)| &snippet.pieces[..]),
            });
            json(History { sessions: rows.collect(), total, page_size: HISTORY_PAGE })
        })
        .await
}

async fn personas(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            json(DocumentRow::all(&engine.workspace.list_personas(caller).personas))
        })
        .await
}

/// A document or ticket, with its text as sanitised HTML.
#[derive(Clone, Serialize)]
struct Rendered<'a> {
    #[serde(flatten)]
    document: Option<DocumentRow<'a>>,
    html: String,
}

async fn persona(visit: Visit, Path(name): Path<String>) -> Response {
    visit
        .respond(move |engine, caller| {
            let persona = engine.workspace.persona(caller, &name)?;
            json(Rendered {
                document: Some(DocumentRow::of(&name, &persona)),
                html: markdown(persona.prompt()),
            })
        })
        .await
}

#[derive(Clone, Serialize)]
struct AgentInbox {
    agent: String,
    total: usize,
    items: Vec<InboxItem>,
}

/// A signal or a message.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
struct InboxItem {
    id: String,
    from: String,
    at: Time,
    /// Its collection, or its subject.
    about: String,
    expired: Option<bool>,
    html: String,
}

async fn inboxes(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            let readers = engine.inboxes.inbox_readers(caller)?;
            json(readers.iter().map(|reader| inbox(engine, reader)).collect::<Result<Vec<_>>>()?)
        })
        .await
}

fn inbox(engine: &Engine, reader: &Caller) -> Result<AgentInbox> {
    let (inbox, actor) = (engine.inboxes.inbox(reader, None)?, &reader.actor);
    let html = |text: &str| markdown(&text::clip(text, ITEM_CHARS));
    let signals = inbox.signals.iter().chain(&inbox.expired).enumerate().map(|(index, item)| {
        let SignalRow { signal_id, sender, .. } = SignalRow::of(item, actor);
        InboxItem {
            id: signal_id,
            from: sender,
            at: item.signal.sent_at,
            about: item.collection.to_string(),
            expired: Some(index >= inbox.signals.len()),
            html: html(&engine.inboxes.text_of(reader, item)),
        }
    });
    let mail = inbox.mail.iter().map(|mail| {
        let MailRow { message_id, from, .. } = MailRow::of(mail, actor);
        InboxItem {
            id: message_id,
            from,
            at: mail.sent_at,
            about: mail.subject.clone(),
            expired: None,
            html: html(&mail.body),
        }
    });
    Ok(AgentInbox {
        agent: actor.agent.clone(),
        total: inbox.signals.len() + inbox.expired.len() + inbox.mail.len(),
        items: signals.chain(mail).take(INBOX_ITEMS).collect(),
    })
}

#[derive(Deserialize)]
struct Ack {
    agent: String,
    id: String,
}

async fn ack(visit: Visit, Json(Ack { agent, id }): Json<Ack>) -> Response {
    visit
        .respond(move |engine, caller| {
            let readers = engine.inboxes.inbox_readers(caller)?;
            let reader = readers.iter().find(|reader| reader.actor.agent == agent);
            json(Acked::of(&engine.inboxes.ack(reader.unwrap_or(caller), &[id])?))
        })
        .await
}

#[derive(Clone, Serialize)]
struct UsagePage {
    #[serde(flatten)]
    overview: UsageOverview,
    cells: Vec<ChartCell>,
}

/// One model's part of one day's bar.
#[derive(Clone, Serialize)]
struct ChartCell {
    day: String,
    model: String,
    usd: f64,
    tokens: u64,
}

async fn spend(visit: Visit, Query(filters): Query<Filters>) -> Response {
    visit
        .respond(move |engine, caller| {
            let bills = engine.spending.bills(caller, filters.since.as_deref())?;
            let sums = bills::group(&bills, |bill| {
                (bill.at.day(), format!("{}:{}", bill.provider, bill.model))
            });
            let cells = sums.into_iter().map(|((day, model), sum)| ChartCell {
                day,
                model,
                usd: sum.micro_usd.usd(),
                tokens: sum.input_tokens.saturating_add(sum.output_tokens),
            });
            json(UsagePage {
                overview: UsageOverview::of(&bills, USAGE_ROWS),
                cells: cells.collect(),
            })
        })
        .await
}

async fn backlog(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            let backlog = engine.tickets.backlog(caller)?;
            json(Vec::from_iter(
                backlog.iter().map(|it| TicketRow::of(&backlog, it, &caller.actor)),
            ))
        })
        .await
}

async fn ticket(visit: Visit, Path(id): Path<String>) -> Response {
    visit
        .respond(move |engine, caller| {
            let backlog = engine.tickets.backlog(caller)?;
            let page = crate::projection::backlog::ticket(&backlog, backlog.find(&id)?);
            json(Rendered { document: None, html: markdown(&page) })
        })
        .await
}

async fn mockup(visit: Visit, Path(file): Path<String>) -> Response {
    visit
        .respond(move |engine, _| {
            let (bytes, mime) = engine.tickets.mockup(&file)?;
            Ok(([("content-type", mime), ("content-security-policy", MOCKUP_POLICY)], bytes)
                .into_response())
        })
        .await
}
