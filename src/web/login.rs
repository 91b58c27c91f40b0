//! Signing in and out. A browser trades its token for a secret of its own, which expires.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Extension;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::gate::Pass;
use super::origin::text;
use super::{Site, assets, refuse};
use crate::base::limits;
use crate::base::time::Time;
use crate::engine::{Result, new_secret};
use crate::os::lock::locked;
use crate::{os, token};

const LIFETIME_SECONDS: i64 = 7 * 24 * 3600;

/// Those of whoever started `ui`, by hash. They end with the process, as that token does.
#[derive(Default)]
pub struct OperatorLogins(Mutex<HashMap<String, Time>>);

impl Site {
    /// Browsers share cookies between ports, so each server has a name of its own.
    fn cookie_name(&self) -> String {
        format!("roundtable-{}", self.port)
    }

    pub(super) fn cookie<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let mut pairs = text(headers, header::COOKIE)?
            .split(';')
            .filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(name, _)| *name == self.cookie_name()).map(|(_, secret)| secret)
    }

    /// It is `Lax`, so that a link from another site finds one signed in. No GET changes anything.
    fn set_cookie(
        &self,
        secret: &str,
        seconds: i64,
        headers: &HeaderMap,
    ) -> [(header::HeaderName, String); 1] {
        let secure =
            if text(headers, "x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
        [(
            header::SET_COOKIE,
            format!(
                "{}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
                self.cookie_name()
            ),
        )]
    }

    /// The hash of the token behind a login.
    pub(super) fn signed_in(&self, login: &str) -> Option<String> {
        match locked(&self.operator_logins.0).get(login) {
            Some(expires_at) => self.operator.clone().filter(|_| *expires_at > os::now()),
            None => self.engine.access.signed_in(login),
        }
    }

    fn sign_in(&self, token_hash: &str) -> Result<String> {
        let (secret, expires_at) = (new_secret()?, os::now().plus_millis(1000 * LIFETIME_SECONDS));
        match self.operator.as_deref() == Some(token_hash) {
            true => _ = locked(&self.operator_logins.0).insert(token::hash(&secret), expires_at),
            false => self.engine.access.sign_in(&token::hash(&secret), token_hash, expires_at)?,
        }
        Ok(secret)
    }
}

/// A token in the address signs in, and the address is left without it.
pub async fn front_page(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    match (query.get("token"), site.pass_of(&headers, site.cookie(&headers))) {
        (Some(secret), _) => trade(&site, secret, &headers),
        (None, Some(_)) => Html(assets::APP).into_response(),
        (None, None) => (StatusCode::UNAUTHORIZED, Html(assets::LOGIN)).into_response(),
    }
}

pub async fn log_in(State(site): State<Arc<Site>>, headers: HeaderMap, body: Body) -> Response {
    let form = axum::body::to_bytes(body, limits::NAME.max).await.unwrap_or_default();
    let secret = url::form_urlencoded::parse(&form)
        .find(|(name, _)| name == "token")
        .map(|(_, secret)| secret);
    trade(&site, secret.unwrap_or_default().trim(), &headers)
}

/// A browser keeps the `#` part of an address across the redirect.
fn trade(site: &Site, secret: &str, headers: &HeaderMap) -> Response {
    let hash = token::hash(secret);
    match site.pass_for(hash.clone()).map(|_| site.sign_in(&hash)) {
        None => {
            (StatusCode::UNAUTHORIZED, Html(assets::LOGIN.replace(" hidden>", ">"))).into_response()
        }
        Some(Ok(own)) => {
            (site.set_cookie(&own, LIFETIME_SECONDS, headers), Redirect::to("/")).into_response()
        }
        Some(Err(error)) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &site.engine.explain(&error)),
    }
}

pub async fn log_out(
    State(site): State<Arc<Site>>,
    Extension(pass): Extension<Pass>,
    headers: HeaderMap,
) -> Response {
    let on_disk =
        pass.login.filter(|login| locked(&site.operator_logins.0).remove(login).is_none());
    match on_disk.map_or(Ok(()), |login| site.engine.access.sign_out(&login)) {
        Ok(()) => {
            (site.set_cookie("", 0, &headers), axum::Json(serde_json::json!({}))).into_response()
        }
        Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &site.engine.explain(&error)),
    }
}
