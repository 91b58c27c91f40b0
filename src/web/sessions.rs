//! The dashboard's routes for one session: reading it, going back in it, and steering it.

use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Visit;
use super::{Site, stream, view};
use crate::engine::{
    Caller, EndOutcome, EndRequest, Engine, Error, Fork, Result, Resume, SessionRef, View,
};
use crate::projection::transcript;
use crate::report;
use crate::session::decide::Goal;
use crate::session::fork::Cut;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/sessions/{id}", get(at).post(act))
        .route("/sessions/{id}/stream", get(stream::follow))
        .route("/sessions/{id}/prompts/{seq}", get(prompt))
        .route("/sessions/{id}/compare/{other}", get(compare))
        .route("/sessions/{id}/export", get(export))
        .route("/sessions/{id}/fork", post(fork))
}

async fn with_view(
    visit: Visit,
    id: String,
    look: impl FnOnce(&View) -> Result<Value> + Send + 'static,
) -> Response {
    visit
        .json(move |engine, caller| look(&engine.sessions.read(caller, SessionRef::any(&id))?))
        .await
}

#[derive(Deserialize)]
struct Position {
    /// After this event, and not now.
    at: Option<u64>,
    /// The entries before this one, and not the last.
    before: Option<usize>,
    from: Option<usize>,
}

async fn at(visit: Visit, Path(id): Path<String>, Query(position): Query<Position>) -> Response {
    with_view(visit, id, move |view| {
        let past = position.at.map(|seq| view.rewound(seq)).transpose()?;
        let session = past.as_ref().unwrap_or(view.session());
        let record =
            view.records().iter().rfind(|record| position.at.is_none_or(|seq| record.seq <= seq));
        Ok(json!({
            "state": view::state(session, past.is_none().then_some(view)),
            "page": view::page(session, 0..position.before.unwrap_or(usize::MAX)),
            "event": record.map(|record| json!({"type": record.kind, "at": record.at})),
        }))
    })
    .await
}

async fn prompt(visit: Visit, Path((id, seq)): Path<(String, u64)>) -> Response {
    with_view(visit, id, move |view| {
        let missing = || Error::NotFound {
            noun: "Turn",
            given: seq.to_string(),
            hint: "Give the number of its event.".into(),
        };
        let (_, turn) =
            view.session().turns().find(|(said, _)| said.seq == seq).ok_or_else(missing)?;
        Ok(json!(report::prompt(&view.session().request(&turn.asked).messages)))
    })
    .await
}

async fn compare(
    visit: Visit,
    Path((id, other)): Path<(String, String)>,
    Query(position): Query<Position>,
) -> Response {
    visit.json(move |engine, caller| {
        let (a, b) = (engine.sessions.read(caller, SessionRef::any(&id))?, engine.sessions.read(caller, SessionRef::any(&other))?);
        let comparison = a.compare(&b);
        let rows: Vec<Value> = comparison.rows.iter().skip(position.from.unwrap_or(0)).take(view::PAGE).map(view::compared).collect();
        let mut result = report::comparison([&a, &b], &comparison);
        result.extend(report::object(json!({"topic": a.session().overview.topic, "rows": rows, "total": comparison.rows.len()})));
        Ok(result.into())
    }).await
}

async fn export(visit: Visit, Path(id): Path<String>) -> Response {
    let rendered = visit.run(move |engine, caller| {
        let view = engine.sessions.read(caller, SessionRef::any(&id))?;
        Ok((
            format!("attachment; filename=\"{}.md\"", view.session().overview.id),
            transcript::render(view.session()),
        ))
    });
    rendered.await.map_or_else(
        |refusal| *refusal,
        |(name, text)| ([(header::CONTENT_DISPOSITION, name)], text).into_response(),
    )
}

#[derive(Deserialize)]
struct ForkRequest {
    at: Option<u64>,
    nudge: Option<String>,
    #[serde(default)]
    seats: Vec<String>,
}

async fn fork(
    visit: Visit,
    Path(id): Path<String>,
    Json(ForkRequest { at, nudge, seats }): Json<ForkRequest>,
) -> Response {
    visit
        .json(move |engine, caller| {
            let view = engine.sessions.fork(
                caller,
                SessionRef::any(&id),
                Fork { cut: Cut::new(at, None)?, moves: seats, base_url: None, nudge },
            )?;
            Ok(json!({"sessionId": view.session().overview.id}))
        })
        .await
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Nudge {
        message: String,
    },
    /// In a meeting of two.
    Say {
        message: String,
    },
    Speak {
        message: String,
        next: Option<String>,
    },
    Pause,
    Stop,
    Continue {
        rounds: Option<u32>,
        budget_usd: Option<f64>,
    },
    End {
        #[serde(default)]
        summary: bool,
    },
}

async fn act(visit: Visit, Path(id): Path<String>, Json(action): Json<Action>) -> Response {
    visit
        .json(move |engine, caller| {
            perform(engine, caller, SessionRef::any(&id), action)
                .map(|()| json!({"notices": caller.take_notices()}))
        })
        .await
}

/// Runs go on behind the answer, and the stream shows them.
fn perform(
    engine: &Arc<Engine>,
    caller: &Caller,
    session: SessionRef,
    action: Action,
) -> Result<()> {
    let run = |resume: Resume| engine.runs.resume(caller, session, resume)?.spawn();
    match action {
        Action::Nudge { message } => engine.sessions.nudge(caller, session, &message).map(drop),
        Action::Say { message } => run(Goal::Answer(message).into()),
        Action::Speak { message, next } => {
            let spoken = engine.runs.speak(caller, session, &message, next.as_deref())?;
            engine.runs.carry_on(caller, spoken.id)?.map_or(Ok(()), |run| run.spawn())
        }
        Action::Pause => engine.sessions.pause(caller, session).map(drop),
        Action::Stop => engine.sessions.stop(caller, session).map(drop),
        Action::Continue { rounds, budget_usd } => run(Resume {
            raises_cap: true,
            budget_usd,
            ..rounds.map_or(Goal::Owed, Goal::Rounds).into()
        }),
        Action::End { summary } => {
            let request = EndRequest { summary: Some(summary), ..EndRequest::default() };
            match engine.runs.end(caller, session, request)? {
                EndOutcome::Summarizing(run) => run.spawn(),
                EndOutcome::Ended(_) => Ok(()),
            }
        }
    }
}
