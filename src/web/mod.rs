//! The HTTP face: the dashboard and, on a hub, MCP beside it.

mod api;
mod assets;
mod board;
mod body;
mod compare;
mod evals;
mod gate;
mod hooks;
mod inbox;
mod login;
mod origin;
mod personas;
mod review;
mod sessions;
mod start;
mod stream;
mod triggers;
mod usage;
mod view;
mod visit;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::serve::ListenerExt;
use axum::{Extension, Router, middleware};
use gate::{OpenRequests, Pass};
use tokio::net::TcpListener;
use tracing::debug;

use crate::base::limits;
use crate::engine::{Engine, Error, Result, Venue, new_secret};
use crate::mcp::http::Hub;
use crate::token;

/// What all requests to one server share.
struct Site {
    engine: Arc<Engine>,
    hub: Option<Hub>,
    /// The hash of the token that `ui` makes for whoever started it.
    operator: Option<String>,
    operator_logins: login::OperatorLogins,
    port: u16,
    open_requests: OpenRequests,
}

/// Whether it serves one person at this machine, or a team with tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Dashboard,
    Hub,
}

/// Serves until the engine shuts down. `announce` gets the URL once it answers.
pub async fn serve(
    engine: Arc<Engine>,
    address: &str,
    mode: Mode,
    announce: impl FnOnce(&str, SocketAddr),
    warn: impl Fn(&str),
) -> Result<()> {
    let failed = |error| {
        Error::Setup(format!(
            "Cannot listen on {address}: {error}. Give a free port, or host:port; port 0 picks one."
        ))
    };
    let listener = TcpListener::bind(with_host(address)).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    allow_many_files();
    let secret = if mode == Mode::Dashboard { Some(new_secret()?) } else { None };
    let site = Arc::new(Site {
        hub: (mode == Mode::Hub).then(|| Hub::new(engine.clone(), warn)),
        operator: secret.as_deref().map(token::hash),
        operator_logins: Default::default(),
        port: bound.port(),
        open_requests: OpenRequests::default(),
        engine: engine.clone(),
    });
    announce(
        &format!(
            "http://{bound}/{}",
            secret.map(|secret| format!("?token={secret}")).unwrap_or_default()
        ),
        bound,
    );
    engine.triggers.serve(if mode == Mode::Hub { Venue::Hub } else { Venue::Local });
    let serving = axum::serve(listener.tap_io(send_at_once), routes(site));
    engine
        .runtime
        .shutdown()
        .run_until_cancelled(serving.into_future())
        .await
        .transpose()
        .map(drop)
        .map_err(failed)
}

/// A bare port is on loopback.
fn with_host(address: &str) -> String {
    address
        .trim_start_matches(':')
        .parse::<u16>()
        .map_or_else(|_| address.into(), |port| format!("127.0.0.1:{port}"))
}

/// Each client holds a socket, a lock and a provider's socket, and the usual soft limit is 1,024.
fn allow_many_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(8 * limits::STREAMS.max as u64);
        let raised = setrlimit(
            Resource::Nofile,
            Rlimit { current: limit.current.map(|now| now.max(wanted)), ..limit },
        );
        if let Err(error) = raised {
            tracing::warn!(%error, "the limit on open files stays low");
        }
    }
}

fn routes(site: Arc<Site>) -> Router {
    let guarded = Router::new()
        .route("/mcp", any(mcp))
        .nest("/api", api::routes().merge(sessions::routes()))
        .layer(middleware::from_fn(body::check))
        .layer(middleware::from_fn_with_state(site.clone(), gate::admit));
    guarded
        .route("/", get(login::front_page).post(login::log_in))
        .route("/login", get(async || Redirect::to("/")).post(login::log_in))
        .route("/hooks/{name}", post(hooks::deliver))
        .route("/assets/{*name}", get(assets::serve))
        .layer(DefaultBodyLimit::max(limits::REQUEST.max))
        .layer(middleware::from_fn_with_state(site.clone(), origin::check))
        .route("/healthz", get(health))
        .with_state(site)
}

async fn mcp(
    State(site): State<Arc<Site>>,
    Extension(pass): Extension<Pass>,
    request: Request,
) -> Response {
    match site.hub.as_ref().zip(pass.token.as_ref()) {
        Some((hub, token)) => hub.answer(token, request).await,
        None => refuse(
            StatusCode::NOT_FOUND,
            "This is only the dashboard. For MCP, run `roundtable serve --http`.",
        ),
    }
}

/// Open to anyone, so it does not say why.
async fn health(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    match tokio::task::spawn_blocking(move || site.engine.upkeep.check_writable()).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (
            StatusCode::SERVICE_UNAVAILABLE,
            "The store cannot be written. Run `roundtable doctor` on the server.\n",
        ),
    }
}

fn refuse(status: StatusCode, message: &str) -> Response {
    (status, axum::Json(Refusal { error: message })).into_response()
}

fn send_at_once(stream: &mut tokio::net::TcpStream) {
    if let Err(error) = stream.set_nodelay(true) {
        debug!(%error, "small responses may be delayed");
    }
}

#[derive(serde::Serialize)]
struct Refusal<'a> {
    error: &'a str,
}
