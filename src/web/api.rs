//! The dashboard's routes, who is asking, and the list of sessions.

use std::sync::Arc;

use axum::Router;
use axum::extract::Query;
use axum::response::Response;
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::visit::{Visit, json};
use super::{Site, board, evals, inbox, login, personas, start, triggers, usage};
use crate::engine;
use crate::engine::{Error, Traced};
use crate::report::session::SessionRow;
use crate::report::setup::Identity;
use crate::session::Format;
use crate::token::Role;

const HISTORY_PAGE: usize = 30;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/me", get(me))
        .route("/logout", post(login::log_out))
        .route("/sessions", get(history).post(start::start))
        .route("/choices", get(start::choices))
        .route("/models", get(start::models))
        .route("/personas", get(personas::list))
        .route("/personas/{*name}", get(personas::one).post(personas::save))
        .route("/problems", get(personas::problems))
        .route("/inboxes", get(inbox::all))
        .route("/inboxes/ack", post(inbox::ack))
        .route("/inboxes/reply", post(inbox::reply))
        .route("/usage", get(usage::spend))
        .route("/backlog", get(board::backlog).post(board::create))
        .route("/backlog/{id}", get(board::ticket).post(board::change))
        .route("/mockups/{file}", get(board::mockup))
        .route("/evals", get(evals::list))
        .route("/evals/{id}", get(evals::one))
        .route("/triggers", get(triggers::list))
        .route("/triggers/{name}", post(triggers::act))
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Me<'a> {
    #[serde(flatten)]
    identity: Identity,
    can_write: bool,
    can_manage: bool,
    is_operator: bool,
    project: Option<&'a str>,
    /// In its own inbox.
    waiting: usize,
}

async fn me(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            let inbox = engine
                .inboxes
                .inbox(caller, None)
                .traced("no inbox is counted")
                .unwrap_or_default();
            json(Me {
                identity: Identity::of(caller),
                can_write: caller.require(Role::Editor).is_ok(),
                can_manage: caller.require(Role::Manager).is_ok(),
                is_operator: caller.is_operator(),
                project: engine.config.places.project.file_name(),
                waiting: inbox.reviving_expired().pending().count(),
            })
        })
        .await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filters {
    query: String,
    agent: Option<String>,
    participant: Option<String>,
    persona: Option<String>,
    kind: Option<String>,
    format: Option<Format>,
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
    failed: bool,
    cost: String,
    /// Runs of text, each with whether it matches.
    snippet: Option<&'a [(String, bool)]>,
}

async fn history(visit: Visit, Query(filters): Query<Filters>) -> Response {
    let Filters { query, agent, participant, persona, kind, format, status, since, from } = filters;
    visit
        .respond(move |engine, caller| {
            let kind = kind.map(|kind| kind.parse()).transpose().map_err(Error::Invalid)?;
            let persona =
                persona.map(|name| engine.workspace.persona(caller, &name)).transpose()?;
            let query = engine::Query {
                text: query,
                agent,
                participant,
                persona,
                kind,
                format,
                status,
                since,
                skip: from,
                limit: Some(HISTORY_PAGE),
            };
            let (hits, total) = engine.sessions.search(caller, &query)?;
            let rows = hits.iter().map(|hit| HistoryRow {
                session: SessionRow::of(&hit.overview, &hit.condition),
                failed: hit.overview.has_failed(),
                cost: hit.overview.spend.brief(),
                snippet: hit.snippet.as_ref().map(|(_, snippet)| &snippet.pieces[..]),
            });
            json(History { sessions: rows.collect(), total, page_size: HISTORY_PAGE })
        })
        .await
}
