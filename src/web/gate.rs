//! Who is let in, and for how long: passes, and the cap on open requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::origin::text;
use super::{Site, refuse};
use crate::base::identity::{Actor, OWNER};
use crate::base::limits;
use crate::base::limits::OverLimit;
use crate::engine::Caller;
use crate::os::lock::locked;
use crate::token;
use crate::token::Token;

/// How often an idle stream's token is looked at again.
const RECHECK_PERIOD: Duration = Duration::from_millis(500);

/// Proof of who a request is from.
#[derive(Clone)]
pub struct Pass {
    hash: String,
    /// Of the browser's own secret, if it came with a cookie.
    pub login: Option<String>,
    /// `None` for whoever started `ui`.
    pub token: Option<Token>,
}

impl Site {
    pub(super) fn pass_for(&self, hash: String) -> Option<Pass> {
        let token = if self.operator.as_ref() == Some(&hash) {
            None
        } else {
            Some(self.engine.access.authenticate(&hash)?)
        };
        Some(Pass { hash, login: None, token })
    }

    pub(super) fn caller(&self, pass: &Pass) -> Caller {
        match &pass.token {
            Some(token) => Caller::with_token(token, CancellationToken::new()),
            None => Caller::new(
                Actor { user: self.engine.config.user.clone(), agent: OWNER.into() },
                CancellationToken::new(),
            ),
        }
    }

    /// By its token, or else by its cookie.
    pub(super) fn pass_of(&self, headers: &HeaderMap, cookie: Option<&str>) -> Option<Pass> {
        if let Some(secret) = bearer(headers) {
            return self.pass_for(token::hash(secret));
        }
        let login = token::hash(cookie?);
        Some(Pass { login: Some(login.clone()), ..self.pass_for(self.signed_in(&login)?)? })
    }

    fn still_holds(&self, pass: &Pass) -> bool {
        let holds = self.pass_for(pass.hash.clone()).is_some();
        if let Some((hub, token)) = self.hub.as_ref().zip(pass.token.as_ref()) {
            if holds { hub.touch(token) } else { hub.expel(token) }
        }
        holds && pass.login.as_ref().is_none_or(|login| self.signed_in(login).is_some())
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    text(headers, header::AUTHORIZATION)?
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, secret)| secret)
}

pub async fn admit(State(site): State<Arc<Site>>, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    // A browser sends its cookie unasked, but names the page behind every write.
    let takes_cookie = request.uri().path() != "/mcp"
        && (request.method() == Method::GET || headers.contains_key(header::ORIGIN));
    let Some(pass) = site.pass_of(headers, site.cookie(headers).filter(|_| takes_cookie)) else {
        let refusal = refuse(
            StatusCode::UNAUTHORIZED,
            "This needs a valid token, sent as `Authorization: Bearer`. The operator makes one \
             with `roundtable token create`.",
        );
        return ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
    };
    let slot = match site.open_requests.take(&pass.hash) {
        Ok(slot) => slot,
        Err(over) => {
            return (
                [(header::RETRY_AFTER, "1")],
                refuse(StatusCode::TOO_MANY_REQUESTS, &over.to_string()),
            )
                .into_response();
        }
    };
    request.extensions_mut().insert(pass.clone());
    next.run(request).await.map(|body| {
        if body.size_hint().exact().is_some() {
            body
        } else {
            while_allowed(body, site, pass, slot)
        }
    })
}

/// A stream keeps its place until it ends, and ends as soon as its token is revoked.
fn while_allowed(body: Body, site: Arc<Site>, pass: Pass, slot: OpenRequest) -> Body {
    Body::from_stream(futures_util::stream::unfold(
        (body.into_data_stream(), site, pass, slot),
        async |(mut chunks, site, pass, slot)| {
            loop {
                match (
                    tokio::time::timeout(RECHECK_PERIOD, chunks.next()).await,
                    site.still_holds(&pass),
                ) {
                    (_, false) => return None,
                    (Ok(chunk), true) => return Some((chunk?, (chunks, site, pass, slot))),
                    (Err(_), true) => {}
                }
            }
        },
    ))
}

/// The open requests of each token.
#[derive(Default, Clone)]
pub struct OpenRequests(Arc<Mutex<HashMap<String, usize>>>);

/// Counts towards its token's limit until it is dropped.
struct OpenRequest(OpenRequests, String);

impl OpenRequests {
    fn take(&self, hash: &str) -> Result<OpenRequest, OverLimit> {
        let mut open = locked(&self.0);
        limits::STREAMS.check("The server's load", open.values().sum::<usize>() + 1)?;
        let own = open.entry(hash.into()).or_default();
        limits::STREAMS_PER_TOKEN.check("This token's load", *own + 1)?;
        *own += 1;
        Ok(OpenRequest(self.clone(), hash.into()))
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        locked(&self.0.0).entry(std::mem::take(&mut self.1)).and_modify(|open| *open -= 1);
    }
}
