//! The dashboard's routes for one session: reading it, going back in it, and steering it.

use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use super::visit::{Visit, json};
use super::{Site, stream, view};
use crate::base::time::Time;
use crate::engine::{
    Caller, EndOutcome, EndRequest, Engine, Error, Fork, Result, Resume, SessionRef, View,
};
use crate::projection::transcript;
use crate::report;
use crate::report::compare::Parting;
use crate::session::SessionId;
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
    look: impl FnOnce(&View) -> Result<Response> + Send + 'static,
) -> Response {
    visit
        .respond(move |engine, caller| look(&engine.sessions.read(caller, SessionRef::any(&id))?))
        .await
}

/// Which part of a session is asked for.
#[derive(Deserialize)]
struct PageQuery {
    /// After this event, and not now.
    at: Option<u64>,
    /// The entries before this one, and not the last.
    before: Option<usize>,
    from: Option<usize>,
}

/// A session as it is, or as it was after some event.
#[derive(Clone, Serialize)]
struct Moment<'a> {
    state: view::State<'a>,
    page: view::Page,
    event: Option<LatestEvent<'a>>,
}

#[derive(Clone, Serialize)]
struct LatestEvent<'a> {
    r#type: &'a str,
    at: Time,
}

async fn at(visit: Visit, Path(id): Path<String>, Query(position): Query<PageQuery>) -> Response {
    with_view(visit, id, move |view| {
        let past = position.at.map(|seq| view.rewound(seq)).transpose()?;
        let session = past.as_ref().unwrap_or(view.session());
        let record =
            view.records().iter().rfind(|record| position.at.is_none_or(|seq| record.seq <= seq));
        json(Moment {
            state: match &past {
                Some(past) => view::State::of_past(past),
                None => view::State::of(view),
            },
            page: view::Page::of(session, 0..position.before.unwrap_or(usize::MAX)),
            event: record.map(|record| LatestEvent { r#type: &record.kind, at: record.at }),
        })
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
        let session = view.session();
        let turn = session
            .turns()
            .find(|(said, _)| said.seq == seq)
            .map(|(_, turn)| (&turn.asked, &turn.reply));
        let step = || {
            session
                .steps
                .taken
                .iter()
                .find(|step| step.seq == seq)
                .map(|step| (&step.asked, &step.reply))
        };
        let (asked, reply) = turn.or_else(step).ok_or_else(missing)?;
        json(report::request::prompt(&session.request_as_sent(asked, reply)))
    })
    .await
}

#[derive(Clone, Serialize)]
struct ComparisonPage<'a> {
    #[serde(flatten)]
    parting: Parting,
    topic: &'a str,
    rows: Vec<[Option<view::ComparedSide>; 2]>,
    total: usize,
}

async fn compare(
    visit: Visit,
    Path((id, other)): Path<(String, String)>,
    Query(position): Query<PageQuery>,
) -> Response {
    visit
        .respond(move |engine, caller| {
            let read = |id| engine.sessions.read(caller, SessionRef::any(id));
            let (a, b) = (read(&id)?, read(&other)?);
            let comparison = a.compare(&b);
            let rows = comparison.rows.iter().skip(position.from.unwrap_or(0)).take(view::PAGE);
            json(ComparisonPage {
                parting: Parting::of([&a, &b], &comparison),
                topic: &a.session().overview.topic,
                rows: rows.map(view::compared).collect(),
                total: comparison.rows.len(),
            })
        })
        .await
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

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Forked {
    session_id: SessionId,
}

async fn fork(
    visit: Visit,
    Path(id): Path<String>,
    Json(ForkRequest { at, nudge, seats }): Json<ForkRequest>,
) -> Response {
    visit
        .respond(move |engine, caller| {
            let view = engine.sessions.fork(
                caller,
                SessionRef::any(&id),
                Fork { cut: Cut::new(at, None)?, moves: seats, base_url: None, nudge, title: None },
            )?;
            json(Forked { session_id: view.session().overview.id })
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

#[derive(Clone, Serialize)]
struct Acted {
    notices: Vec<String>,
}

async fn act(visit: Visit, Path(id): Path<String>, Json(action): Json<Action>) -> Response {
    visit
        .respond(move |engine, caller| {
            perform(engine, caller, SessionRef::any(&id), action)?;
            json(Acted { notices: caller.take_notices() })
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
        Action::Nudge { message } => {
            engine.sessions.nudge(caller, session, &message, &[]).map(drop)
        }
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
