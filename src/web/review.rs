//! A review's findings with its change, and what a person does with one.

use axum::Json;
use axum::extract::Path;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::visit::{Visit, done, json};
use crate::engine::{Caller, Engine, Error, Result, SessionRef, View};
use crate::report::review::ReviewResult;
use crate::session::Kind;
use crate::workspace::backlog::show_id;

fn read(engine: &Engine, caller: &Caller, id: &str) -> Result<View> {
    engine.sessions.read(caller, SessionRef::among(id, &[Kind::Review]))
}

fn unbegun() -> Error {
    Error::Invalid("This review has no change yet.".into())
}

pub async fn findings(visit: Visit, Path(id): Path<String>) -> Response {
    visit
        .respond(move |engine, caller| {
            let view = read(engine, caller, &id)?;
            let result = ReviewResult::of(view.session(), &engine.findings.dismissals(caller)?, 1)
                .ok_or_else(unbegun)?;
            let (mut page, backlog) = (json!(result), engine.tickets.backlog(caller)?);
            for (index, finding) in result.findings.iter().enumerate() {
                let mark = format!("[{}]", finding.id);
                page["findings"][index]["standing"] = finding.standing().into();
                page["findings"][index]["ticket_id"] = backlog
                    .iter()
                    .find(|it| it.title.contains(&mark))
                    .map(|it| show_id(it.id))
                    .into();
            }
            json(page)
        })
        .await
}

pub async fn change(visit: Visit, Path(id): Path<String>) -> Response {
    visit
        .respond(move |engine, caller| {
            let view = read(engine, caller, &id)?;
            let change = &view.session().review.as_ref().ok_or_else(unbegun)?.change;
            json(json!({"files": change.files, "hunks": change.hunks}))
        })
        .await
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Dismiss { reason: String },
    Restore,
    Ticket,
}

pub async fn act(
    visit: Visit,
    Path((id, finding)): Path<(String, String)>,
    Json(action): Json<Action>,
) -> Response {
    visit
        .respond(move |engine, caller| {
            caller.require(crate::token::Role::Editor)?;
            let view = read(engine, caller, &id)?;
            match action {
                Action::Dismiss { reason } => {
                    drop(engine.findings.dismiss(caller, &finding, &reason)?)
                }
                Action::Restore => drop(engine.findings.restore(caller, &finding)?),
                Action::Ticket => {
                    engine
                        .findings
                        .create_tickets_for(caller, view.session(), |id| id == finding)?
                }
            }
            done(caller, json!({}))
        })
        .await
}
