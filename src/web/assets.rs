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
    "app.js",
    "api.js",
    "board.js",
    "compare.js",
    "dom.js",
    "entries.js",
    "history.js",
    "inbox.js",
    "personas.js",
    "replay.js",
    "session.js",
    "table.js",
    "usage.js"
];

pub async fn serve(Path(name): Path<String>) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    match FILES.iter().find(|(known, _)| *known == name) {
        Some((_, text)) => ([(header::CONTENT_TYPE, kind)], *text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
