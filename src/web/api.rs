//! The dashboard's JSON for all but single sessions, and how each such request is run.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::gate::Pass;
use super::{Site, refuse};
use crate::base::text;
use crate::engine::{Caller, Engine, Error, ErrorKind, InboxSignal, Result};
use crate::model::bills;
use crate::projection::html::markdown;
use crate::token::Role;
use crate::{engine, report};

const HISTORY_PAGE: usize = 30;
const INBOX_ITEMS: usize = 100;
const USAGE_ROWS: usize = 50;
const ITEM_CHARS: usize = 20_000;

/// A request that has passed the gate.
pub struct Visit {
    pub engine: Arc<Engine>,
    pub caller: Caller,
}

impl FromRequestParts<Arc<Site>> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, StatusCode> {
        let pass = parts.extensions.get::<Pass>().ok_or(StatusCode::UNAUTHORIZED)?;
        Ok(Self { engine: site.engine.clone(), caller: site.caller(pass) })
    }
}

impl Visit {
    /// On a thread that may block.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Engine>, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T, Box<Response>> {
        let caller = self.caller.clone();
        self.engine.blocking(move |engine| work(engine, &caller)).await.map_err(|error| {
            let status = match error.kind() {
                ErrorKind::Denied => StatusCode::FORBIDDEN,
                ErrorKind::NotFound => StatusCode::NOT_FOUND,
                ErrorKind::Busy => StatusCode::CONFLICT,
                ErrorKind::Storage | ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
                _ => StatusCode::BAD_REQUEST,
            };
            refuse(status, &self.engine.explain(&error)).into()
        })
    }

    pub async fn json(
        self,
        work: impl FnOnce(&Arc<Engine>, &Caller) -> Result<Value> + Send + 'static,
    ) -> Response {
        self.run(work).await.map_or_else(|refusal| *refusal, |value| Json(value).into_response())
    }
}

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
}

async fn me(Visit { caller, engine }: Visit) -> Json<Value> {
    let project = engine.config.places.project.file_name();
    Json(
        json!({"user": caller.actor.user, "agent": caller.actor.agent, "role": caller.role, "canWrite": caller.require(Role::Editor).is_ok(), "project": project}),
    )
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

async fn history(
    visit: Visit,
    Query(Filters { query, agent, kind, status, since, from }): Query<Filters>,
) -> Response {
    visit.json(move |engine, caller| {
        let kind = kind.map(|kind| kind.parse()).transpose().map_err(Error::Invalid)?;
        let (hits, total) = engine.sessions.search(caller, &engine::Query { text: query, agent, kind, status, since, skip: from, limit: Some(HISTORY_PAGE) })?;
        let row = |hit: &engine::Hit| {
            let mut row = report::overview(&hit.overview, &hit.condition);
            row.extend(report::object(json!({"cost": hit.overview.spend.brief(), "snippet": hit.snippet.as_ref().map(|(_, snippet)| &snippet.pieces)})));
            row
        };
        Ok(json!({"sessions": hits.iter().map(row).collect::<Vec<_>>(), "total": total, "pageSize": HISTORY_PAGE}))
    }).await
}

async fn personas(visit: Visit) -> Response {
    visit
        .json(|engine, caller| {
            Ok(engine
                .workspace
                .list_personas(caller)
                .personas
                .iter()
                .map(|(name, persona)| report::persona(name, persona))
                .collect())
        })
        .await
}

async fn persona(visit: Visit, Path(name): Path<String>) -> Response {
    visit
        .json(move |engine, caller| {
            let persona = engine.workspace.persona(caller, &name)?;
            let mut entries = report::persona(&name, &persona);
            entries.insert("html".into(), markdown(persona.prompt()).into());
            Ok(entries.into())
        })
        .await
}

async fn inboxes(visit: Visit) -> Response {
    visit
        .json(|engine, caller| {
            engine
                .inboxes
                .inbox_readers(caller)?
                .iter()
                .map(|reader| inbox(engine, reader))
                .collect()
        })
        .await
}

fn inbox(engine: &Engine, reader: &Caller) -> Result<Value> {
    let (inbox, actor) = (engine.inboxes.inbox(reader, None)?, &reader.actor);
    let html = |text: &str| markdown(&text::clip(text, ITEM_CHARS));
    let signal = |item: &InboxSignal, is_expired: bool| {
        let row = report::inbox::signal(item, actor);
        json!({"id": row["signal_id"], "from": row["sender"], "at": row["sent_at"], "about": item.collection, "expired": is_expired, "html": html(&engine.inboxes.text_of(reader, item))})
    };
    let signals = inbox
        .signals
        .iter()
        .map(|it| signal(it, false))
        .chain(inbox.expired.iter().map(|it| signal(it, true)));
    let mail = inbox.mail.iter().map(|mail| {
        let row = report::inbox::mail(mail, actor);
        json!({"id": row["message_id"], "from": row["from"], "at": mail.sent_at, "about": mail.subject, "html": html(&mail.body)})
    });
    let total = inbox.signals.len() + inbox.expired.len() + inbox.mail.len();
    Ok(
        json!({"agent": actor.agent, "total": total, "items": signals.chain(mail).take(INBOX_ITEMS).collect::<Vec<_>>()}),
    )
}

#[derive(Deserialize)]
struct Ack {
    agent: String,
    id: String,
}

async fn ack(visit: Visit, Json(Ack { agent, id }): Json<Ack>) -> Response {
    visit
        .json(move |engine, caller| {
            let reader = engine
                .inboxes
                .inbox_readers(caller)?
                .into_iter()
                .find(|reader| reader.actor.agent == agent);
            Ok(report::inbox::acked(&engine.inboxes.ack(reader.as_ref().unwrap_or(caller), &[id])?)
                .into())
        })
        .await
}

async fn spend(visit: Visit, Query(filters): Query<Filters>) -> Response {
    visit.json(move |engine, caller| {
        let bills = engine.spending.bills(caller, filters.since.as_deref())?;
        let cells = bills::group(&bills, |bill| (bill.at.day(), format!("{}:{}", bill.provider, bill.model)));
        let cells = cells.iter().map(|((day, model), sum)| json!({"day": day, "model": model, "usd": sum.micro_usd.usd(), "tokens": sum.input_tokens.saturating_add(sum.output_tokens)}));
        let mut result = report::usage::overview(&bills, USAGE_ROWS);
        result.insert("cells".into(), cells.collect());
        Ok(result.into())
    }).await
}

async fn backlog(visit: Visit) -> Response {
    visit
        .json(|engine, caller| {
            let backlog = engine.tickets.backlog(caller)?;
            Ok(backlog
                .0
                .iter()
                .map(|it| report::workspace::ticket_row(&backlog, it, &caller.actor))
                .collect())
        })
        .await
}

async fn ticket(visit: Visit, Path(id): Path<String>) -> Response {
    visit.json(move |engine, caller| {
   let backlog = engine.tickets.backlog(caller)?;
   Ok(json!({"html": markdown(&crate::projection::backlog::ticket(&backlog, backlog.find(&id)?))}))
 }).await
}
