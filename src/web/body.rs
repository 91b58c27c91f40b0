//! Holds a request's body to the limits before a route parses it.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;

use super::refuse;
use crate::base::json::check_values;
use crate::base::limits::{self, OverLimit};

const WHAT: &str = "The request";

pub async fn check(request: Request, next: Next) -> Response {
    let too_large = |over: OverLimit| refuse(StatusCode::PAYLOAD_TOO_LARGE, &over.to_string());
    let (parts, body) = request.into_parts();
    let body = match Bytes::from_request(Request::from_parts(parts.clone(), body), &()).await {
        Ok(body) => body,
        Err(unread) if unread.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            return too_large(limits::REQUEST.exceeded_by(WHAT));
        }
        Err(unread) => return refuse(unread.status(), &unread.body_text()),
    };
    match check_values(WHAT, &body) {
        Ok(()) => next.run(Request::from_parts(parts, body.into())).await,
        Err(over) => too_large(over),
    }
}
