//! A hub's webhooks. They carry a signature in place of a token.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::origin::text;
use super::{Site, refuse};
use crate::base::limits;
use crate::engine::{Delivered, Delivery, ErrorKind};
use crate::session::SessionId;

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct Receipt {
    fired: bool,
    session_id: Option<SessionId>,
}

pub async fn deliver(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    if site.hub.is_none() {
        return refuse(
            StatusCode::NOT_FOUND,
            "This is only the dashboard. For webhooks, run `roundtable serve --http`.",
        );
    }
    let Ok(body) = axum::body::to_bytes(body, limits::FILE.max).await else {
        return refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            &limits::FILE.exceeded_by("The body").to_string(),
        );
    };
    let delivered = site.engine.blocking(move |engine| {
        let signature = text(&headers, "x-hub-signature-256").unwrap_or_default();
        engine.triggers.deliver(
            &name,
            &Delivery {
                body: &body,
                signature,
                is_ping: text(&headers, "x-github-event") == Some("ping"),
            },
        )
    });
    match delivered.await {
        Ok(Delivered::Fired(session_id)) => {
            (StatusCode::ACCEPTED, Json(Receipt { fired: true, session_id })).into_response()
        }
        Ok(Delivered::Known) => Json(Receipt { fired: false, session_id: None }).into_response(),
        Ok(Delivered::NotNow(why)) => refuse(StatusCode::TOO_MANY_REQUESTS, &why),
        Err(error) if error.kind() == ErrorKind::Denied => {
            refuse(StatusCode::FORBIDDEN, &site.engine.explain(&error))
        }
        Err(error) => refuse(StatusCode::SERVICE_UNAVAILABLE, &error.without_text()),
    }
}
