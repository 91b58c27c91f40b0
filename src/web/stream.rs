//! A session as server-sent events. Each viewer reads the log for itself and only as fast as it
//! takes them, so none can hold up a run.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Query};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;
use tracing::warn;

use super::visit::Visit;
use super::{origin, view};
use crate::engine::{Caller, Engine, SessionRef, View};

/// Between two looks, for the text that is being written.
const FRAME: Duration = Duration::from_millis(80);

/// One viewer's stream.
struct Follower {
    engine: Arc<Engine>,
    caller: Caller,
    view: View,
    hints: watch::Receiver<()>,
    /// How many entries the viewer has, and the id of the last event that they came from.
    known: Option<(usize, String)>,
    /// As it was last sent.
    state: Option<Value>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Update<'a> {
    state: &'a Value,
    page: view::Page,
    /// The page replaces what the viewer has.
    is_fresh: bool,
}

/// For a page that opens its stream again, and so cannot send `Last-Event-ID`.
#[derive(serde::Deserialize)]
pub struct Resumption {
    after: Option<String>,
}

pub async fn follow(
    visit: Visit,
    Path(id): Path<String>,
    Query(Resumption { after }): Query<Resumption>,
    headers: HeaderMap,
) -> Response {
    let hints = visit.engine.logs.store_hints();
    let view = match visit
        .run(move |engine, caller| engine.sessions.read(caller, SessionRef::any(&id)))
        .await
    {
        Ok(view) => view,
        Err(refusal) => return *refusal,
    };
    let known = origin::text(&headers, "last-event-id")
        .or(after.as_deref())
        .and_then(|mark| mark.split_once(':'))
        .and_then(|(count, id)| Some((count.parse().ok()?, id.into())));
    let follower =
        Follower { engine: visit.engine, caller: visit.caller, view, hints, known, state: None };
    Sse::new(futures_util::stream::unfold(follower, Follower::next))
        .keep_alive(KeepAlive::default())
        .into_response()
}

impl Follower {
    async fn next(mut self) -> Option<(Result<Event, Infallible>, Self)> {
        loop {
            if self.state.is_some() {
                if !self.view.condition.busy {
                    self.hints.changed().await.ok()?;
                }
                tokio::time::sleep(FRAME).await;
            }
            self.hints.mark_unchanged();
            let update;
            (self, update) = tokio::task::spawn_blocking(move || {
                self.view = self
                    .view
                    .refresh()
                    .inspect_err(|error| warn!(error = error.without_text(), "a stream ends"))
                    .ok()?;
                let update = self.update();
                Some((self, update))
            })
            .await
            .ok()??;
            if let Some(event) = update {
                return Some((Ok(event), self));
            }
        }
    }

    /// A page that does not start where the viewer's entries end replaces them.
    fn update(&mut self) -> Option<Event> {
        let (session, records) = (self.view.session(), self.view.records());
        let state =
            serde_json::to_value(view::State::of(&self.engine, &self.caller, &self.view)).ok()?;
        let now = (session.timeline.len(), records.last()?.id.to_string());
        if Some(&state) == self.state.as_ref() && self.known.as_ref() == Some(&now) {
            return None;
        }
        let is_same_log = |(_, id): &(usize, String)| {
            id.parse().is_ok_and(|id| records.iter().rev().any(|record| record.id == id))
        };
        let start = self.known.take().filter(is_same_log).map(|(count, _)| count);
        let page = view::Page::of(
            view::Viewing { view: &self.view, viewer: &self.caller.actor },
            session,
            start.unwrap_or(0)..now.0,
        );
        let update = Update { state: &state, page, is_fresh: start.is_none() };
        let event = Event::default()
            .id(format!("{}:{}", now.0, now.1))
            .retry(Duration::from_millis(500))
            .data(serde_json::to_string(&update).ok()?);
        (self.state, self.known) = (Some(state), Some(now));
        Some(event)
    }
}
