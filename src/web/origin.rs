//! Keeps other web sites out: they may neither reach the server by a name of theirs, nor make a
//! visitor's browser call it, nor get anything of theirs run in its page.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use url::Url;

use super::{Site, refuse};
use crate::base::limits;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors \
                      'none'";
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

pub async fn check(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (headers, named) = (
        request.headers(),
        Vec::from_iter(site.engine.config.env.list("ROUNDTABLE_ALLOWED_HOSTS")),
    );
    let length = text(headers, header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
    let mut response = match (
        objection(text(headers, header::HOST), text(headers, header::ORIGIN), &named),
        limits::REQUEST.check("The request", length.unwrap_or(0)),
    ) {
        (Some(objection), _) => refuse(StatusCode::FORBIDDEN, objection),
        (_, Err(over)) => refuse(StatusCode::PAYLOAD_TOO_LARGE, &over.to_string()),
        _ => next.run(request).await,
    };
    for (name, value) in HEADERS {
        // A mockup has a policy of its own.
        if !(name == "content-security-policy" && response.headers().contains_key(name)) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
    }
    response
}

/// An IP address is always a good host, since no stranger's page can be served from ours.
fn objection(host: Option<&str>, origin: Option<&str>, named: &[&str]) -> Option<&'static str> {
    let name = host
        .and_then(|host| Some(Url::parse(&format!("http://{host}")).ok()?.host_str()?.to_owned()))
        .unwrap_or_default();
    let is_named = |name: &str| named.iter().any(|known| known.eq_ignore_ascii_case(name));
    let is_ours = name == "localhost"
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || is_named(&name)
        || host.is_some_and(is_named);
    let is_same_site = |origin: &str| {
        origin
            .split_once("://")
            .is_some_and(|(_, authority)| Some(authority) == host || is_named(authority))
    };
    if !is_ours {
        Some("This host name is not the server's. Add it to ROUNDTABLE_ALLOWED_HOSTS.")
    } else if !origin.is_none_or(is_same_site) {
        Some("Requests from another origin are refused.")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_names_and_pages_pass() {
        let passes = |host, origin| objection(Some(host), origin, &["hub.example"]).is_none();
        assert!(
            passes("localhost:7", None)
                && passes("[::1]:7", Some("http://[::1]:7"))
                && passes("10.0.0.2:7", None)
        );
        assert!(
            passes("hub.example", Some("https://hub.example"))
                && passes("127.0.0.1:7", Some("https://hub.example"))
        );
        assert!(
            !passes("evil.example:7", Some("http://evil.example:7"))
                && !passes("localhost.evil.example", None)
                && !passes("", None)
        );
        assert!(
            !passes("localhost:7", Some("http://localhost:8"))
                && !passes("localhost:7", Some("null"))
        );
    }
}
