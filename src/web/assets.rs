//! The dashboard's files, compiled in.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

pub const APP: &str = include_str!("assets/index.html");
pub const LOGIN: &str = include_str!("assets/login.html");

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "app.css",
    "icon.svg",
    "address.js",
    "api.js",
    "app.js",
    "board.js",
    "compare.js",
    "composer.js",
    "controls.js",
    "data.js",
    "entries.js",
    "evals.js",
    "follow.js",
    "forms.js",
    "history.js",
    "inbox.js",
    "parts.js",
    "personas.js",
    "replay.js",
    "review.js",
    "session.js",
    "start.js",
    "table.js",
    "team.js",
    "ticket.js",
    "triggers.js",
    "usage.js",
    "view.js",
    "vendor/hooks.js",
    "vendor/preact.js",
    "vendor/LICENSE"
];

pub async fn serve(Path(name): Path<String>) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    };
    match FILES.iter().find(|(known, _)| *known == name) {
        Some((_, text)) => ([(header::CONTENT_TYPE, kind)], *text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
