//! Who is let in, and for how long: tokens, cookies, and the cap on open requests.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::origin::text;
use super::{Site, assets, refuse};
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
    /// `None` for whoever started `ui`.
    pub token: Option<Token>,
}

impl Site {
    fn pass_for(&self, hash: String) -> Option<Pass> {
        let token = if self.operator.as_ref() == Some(&hash) {
            None
        } else {
            Some(self.engine.access.authenticate(&hash)?)
        };
        Some(Pass { hash, token })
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

    /// Browsers share cookies between ports, so each server has a name of its own.
    fn cookie_name(&self) -> String {
        format!("roundtable-{}", self.port)
    }

    fn cookie<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let mut pairs = text(headers, header::COOKIE)?
            .split(';')
            .filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(name, _)| *name == self.cookie_name()).map(|(_, secret)| secret)
    }

    fn still_holds(&self, pass: &Pass) -> bool {
        let holds = self.pass_for(pass.hash.clone()).is_some();
        if let Some((hub, token)) = self.hub.as_ref().zip(pass.token.as_ref()) {
            if holds { hub.touch(token) } else { hub.expel(token) }
        }
        holds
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
    let secret = match bearer(headers) {
        None if takes_cookie => site.cookie(headers),
        given => given,
    };
    let Some(pass) = secret.and_then(|secret| site.pass_for(token::hash(secret))) else {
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

/// A token in the address is traded for a cookie, and the address is left without it.
pub async fn front_page(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    if let Some(secret) = query.get("token") {
        return trade(&site, secret, &headers);
    }
    match bearer(&headers)
        .or(site.cookie(&headers))
        .and_then(|secret| site.pass_for(token::hash(secret)))
    {
        Some(_) => Html(assets::APP).into_response(),
        None => (StatusCode::UNAUTHORIZED, Html(assets::LOGIN)).into_response(),
    }
}

pub async fn log_in(State(site): State<Arc<Site>>, headers: HeaderMap, body: Body) -> Response {
    let form: Bytes = axum::body::to_bytes(body, limits::NAME.max).await.unwrap_or_default();
    let secret = url::form_urlencoded::parse(&form)
        .find(|(name, _)| name == "token")
        .map(|(_, secret)| secret);
    trade(&site, secret.unwrap_or_default().trim(), &headers)
}

fn trade(site: &Site, secret: &str, headers: &HeaderMap) -> Response {
    if site.pass_for(token::hash(secret)).is_none() {
        return (StatusCode::UNAUTHORIZED, Html(assets::LOGIN.replace(" hidden>", ">")))
            .into_response();
    }
    let secure = if text(headers, "x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
    let cookie = format!(
        "{}={}; Path=/; HttpOnly; SameSite=Strict{secure}",
        site.cookie_name(),
        secret.trim()
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}
