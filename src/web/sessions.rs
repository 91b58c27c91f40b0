//! The dashboard's routes for one session: reading it, going back in it, and steering it.

use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::visit::{Visit, done, json};
use super::{Site, compare, review, stream, view};
use crate::base::time::Time;
use crate::engine::{
    Caller, EndOutcome, EndRequest, Engine, Error, Fork, PanelRequest, Result, Resume, SessionRef,
    View,
};
use crate::projection::transcript;
use crate::report;

use crate::session::SessionId;
use crate::session::decide::Goal;
use crate::session::fork::Cut;
use crate::session::format::team::events::{Flags, Outcome};

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/sessions/{id}", get(at).post(act))
        .route("/sessions/{id}/stream", get(stream::follow))
        .route("/sessions/{id}/prompts/{seq}", get(prompt))
        .route("/sessions/{id}/compare/{other}", get(compare::compare))
        .route("/sessions/{id}/brief", get(brief))
        .route("/sessions/{id}/change", get(review::change))
        .route("/sessions/{id}/findings", get(review::findings))
        .route("/sessions/{id}/findings/{finding}", post(review::act))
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
    visit
        .respond(move |engine, caller| {
            let view = &engine.sessions.read(caller, SessionRef::any(&id))?;
            let past = position.at.map(|seq| view.rewound(seq)).transpose()?;
            let session = past.as_ref().unwrap_or(view.session());
            let record = view
                .records()
                .iter()
                .rfind(|record| position.at.is_none_or(|seq| record.seq <= seq));
            json(Moment {
                state: match &past {
                    Some(past) => view::State::of_past(past),
                    None => view::State::of(engine, caller, view),
                },
                page: view::Page::of(
                    view::Viewing { view, viewer: &caller.actor },
                    session,
                    0..position.before.unwrap_or(usize::MAX),
                ),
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

/// All that its seats were given at the start.
async fn brief(visit: Visit, Path(id): Path<String>) -> Response {
    with_view(visit, id, |view| {
        let session = view.session();
        let files = Vec::from_iter(
            session.files.iter().map(|file| json!({"path": file.path, "text": file.text})),
        );
        json(json!({"topic": session.topic, "context": session.context, "files": files}))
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
        #[serde(default)]
        seats: Vec<String>,
    },
    Speak {
        message: String,
        next: Option<String>,
    },
    /// A panel's next question.
    Ask {
        message: String,
    },
    /// A team's step, or the owner's answer to it.
    Step {
        message: String,
        #[serde(default)]
        flags: Flags,
    },
    Conclude {
        outcome: Outcome,
    },
    Pause,
    Stop,
    Continue {
        rounds: Option<u32>,
        budget_usd: Option<f64>,
        #[serde(default)]
        retry: bool,
        /// Each `name=provider:model`.
        #[serde(default)]
        seats: Vec<String>,
    },
    End {
        #[serde(default)]
        summary: bool,
    },
}

async fn act(visit: Visit, Path(id): Path<String>, Json(action): Json<Action>) -> Response {
    visit
        .respond(move |engine, caller| {
            caller.require(crate::token::Role::Editor)?;
            perform(engine, caller, SessionRef::any(&id), action)?;
            done(caller, json!({}))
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
        Action::Say { message, seats } => {
            run(Resume { moves: seats, ..Goal::Answer(message).into() })
        }
        Action::Speak { message, next } => {
            let spoken = engine.runs.speak(caller, session, &message, next.as_deref())?;
            engine.runs.carry_on(caller, spoken.id)?.map_or(Ok(()), |run| run.spawn())
        }
        Action::Ask { message } => {
            let panel =
                Some(engine.sessions.read(caller, session)?.session().overview.id.to_string());
            engine
                .runs
                .ask_panel(
                    caller,
                    &PanelRequest { prompt: message, panel, ..PanelRequest::default() },
                )?
                .spawn()
        }
        Action::Step { message, flags } => {
            let run = engine.sessions.read(caller, session)?.session().overview.id.to_string();
            let id = engine.runs.complete_step(caller, Some(&run), &message, &flags)?;
            engine.runs.carry_on(caller, id)?.map_or(Ok(()), |run| run.spawn())
        }
        Action::Conclude { outcome } => {
            let run = engine.sessions.read(caller, session)?.session().overview.id.to_string();
            engine.runs.end_team(caller, &run, outcome).map(drop)
        }
        Action::Pause => engine.sessions.pause(caller, session).map(drop),
        Action::Stop => engine.sessions.stop(caller, session).map(drop),
        Action::Continue { rounds, budget_usd, retry, seats } => run(Resume {
            retries_all: retry,
            moves: seats,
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
