//! How a request of the dashboard is run, and how its error becomes a status.

use std::sync::Arc;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::gate::Pass;
use super::{Site, refuse};
use crate::engine::{Caller, Engine, Error, ErrorKind, Result};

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
        self.engine
            .blocking(move |engine| work(engine, &caller))
            .await
            .map_err(|error| refuse(status_of(&error), &self.engine.explain(&error)).into())
    }

    pub async fn respond(
        self,
        work: impl FnOnce(&Arc<Engine>, &Caller) -> Result<Response> + Send + 'static,
    ) -> Response {
        self.run(work).await.unwrap_or_else(|refusal| *refusal)
    }
}

/// The answer to a request that has changed something.
pub fn done(caller: &Caller, mut result: serde_json::Value) -> Result<Response> {
    result["notices"] = caller.take_notices().into();
    json(result)
}

/// Serialises at once, so the result may borrow from what the request has read.
pub fn json(result: impl Serialize) -> Result<Response> {
    Ok(Json(result).into_response())
}

fn status_of(error: &Error) -> StatusCode {
    match (error, error.kind()) {
        // Clients rely on one status for each of these, whatever its kind.
        (Error::Refused(_) | Error::Collection(_) | Error::Workspace(_) | Error::Store(_), _) => {
            StatusCode::BAD_REQUEST
        }
        (Error::Log(_), _) | (_, ErrorKind::Storage | ErrorKind::Internal) => {
            StatusCode::INTERNAL_SERVER_ERROR
        }
        (Error::Persona(_), _) | (_, ErrorKind::NotFound) => StatusCode::NOT_FOUND,
        (_, ErrorKind::Denied) => StatusCode::FORBIDDEN,
        (_, ErrorKind::Busy) => StatusCode::CONFLICT,
        _ => StatusCode::BAD_REQUEST,
    }
}
