//! HTTP, with the settings that keep keys where they belong.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::endpoint::{Endpoint, is_loopback};
use super::{Failure, FailureKind};
use crate::base::limits;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ERROR_BODY_BYTES: usize = 64 * 1024;

/// Clients are built on first use, since reading the system's certificates takes milliseconds.
pub struct Http {
    idle_timeout: Duration,
    /// By whether the server is on loopback, then whether it speaks TLS.
    clients: [[OnceLock<Client>; 2]; 2],
}

impl Http {
    pub fn new(idle_timeout: Duration) -> Self {
        Self { idle_timeout, clients: Default::default() }
    }

    pub fn get(&self, endpoint: &Endpoint, path: &str) -> Result<RequestBuilder, Failure> {
        self.request(endpoint, Method::GET, path)
    }

    pub fn post(
        &self,
        endpoint: &Endpoint,
        path: &str,
        body: &impl Serialize,
    ) -> Result<RequestBuilder, Failure> {
        let body =
            serde_json::to_vec(body).map_err(|error| Failure::rejected(error.to_string()))?;
        Ok(self
            .request(endpoint, Method::POST, path)?
            .header(CONTENT_TYPE, "application/json")
            .body(body))
    }

    fn request(
        &self,
        endpoint: &Endpoint,
        method: Method,
        path: &str,
    ) -> Result<RequestBuilder, Failure> {
        let request = self.client(&endpoint.url(path))?.request(method, endpoint.url(path));
        let (name, value) = match (&endpoint.key, endpoint.api.key_header) {
            (None, _) => return Ok(request),
            (Some(key), Some(name)) => (HeaderName::from_static(name), key.clone()),
            (Some(key), None) => (AUTHORIZATION, format!("Bearer {key}")),
        };
        let mut value =
            HeaderValue::try_from(value).map_err(|_| Failure::rejected(endpoint.key_advice()))?;
        value.set_sensitive(true);
        Ok(request.header(name, value))
    }

    pub fn client(&self, url: &Url) -> Result<&Client, Failure> {
        let (is_loopback, is_tls) = (is_loopback(url), url.scheme() == "https");
        let slot = &self.clients[usize::from(is_loopback)][usize::from(is_tls)];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        // A redirect would carry `x-api-key` to another host.
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("roundtable/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(self.idle_timeout);
        if is_loopback {
            builder = builder.no_proxy();
        }
        if !is_tls {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| {
            let cause = root_cause(&error);
            Failure::rejected(format!(
                "Cannot set up HTTPS: {cause}. Install the system's CA certificates."
            ))
        })?;
        Ok(slot.get_or_init(|| client))
    }
}

/// The response, if its status is one of success.
pub async fn send(endpoint: &Endpoint, request: RequestBuilder) -> Result<Response, Failure> {
    let mut response =
        crate::os::machine::send(request).await.map_err(|error| broken(endpoint, &error))?;
    if response.status().is_success() {
        return Ok(response);
    }
    let mut body = Vec::new();
    while body.len() < ERROR_BODY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    Err(Failure::from_api(endpoint, response.status().as_u16(), response.headers(), &body))
}

pub async fn fetch_json(endpoint: &Endpoint, request: RequestBuilder) -> Result<Value, Failure> {
    let mut response = send(endpoint, request).await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| broken(endpoint, &error))? {
        body.extend_from_slice(&chunk);
        check_encoded_size(body.len())?;
    }
    crate::base::text::parse_json(&body).map_err(|_| not_an_api(endpoint, &body))
}

/// For a reply that is still JSON, where escapes may have doubled its size.
pub fn check_encoded_size(bytes: usize) -> Result<(), limits::OverLimit> {
    limits::REPLY.check("The reply", bytes / 2)
}

pub fn not_an_api(endpoint: &Endpoint, body: &[u8]) -> Failure {
    let body = endpoint.secrets.scrub(String::from_utf8_lossy(body));
    Failure::rejected(format!(
        "{} at {} did not answer as its API does: `{}`. Check {}.",
        endpoint.label,
        endpoint.shown_url(),
        crate::base::text::one_line(&body, 120),
        endpoint.api.url_variable
    ))
}

/// A failure of the connection, before or during the answer.
pub fn broken(endpoint: &Endpoint, error: &reqwest::Error) -> Failure {
    let (label, url_variable) = (endpoint.label, endpoint.api.url_variable);
    let (url, cause) = (endpoint.shown_url(), root_cause(error));
    if error.is_connect() {
        let remedy = match endpoint.api.remedies.unreachable {
            Some(remedy) => remedy,
            None if endpoint.is_loopback() => "Start the server",
            None => "Check the network",
        };
        let message =
            format!("Cannot reach {label} at {url}: {cause}. {remedy}, or correct {url_variable}.");
        // A local server that is not running will not be a second later.
        let retry = if endpoint.is_loopback() { None } else { Some(Duration::ZERO) };
        return Failure { retry, ..Failure::new(FailureKind::Unreachable, message) };
    }
    let what = if error.is_timeout() {
        "went silent for longer than ROUNDTABLE_IDLE_TIMEOUT_MS".to_owned()
    } else {
        format!("was cut short: {cause}")
    };
    Failure::retryable(
        FailureKind::Unavailable,
        format!("The answer from {label} {what}. Try again."),
    )
}

/// The outer layers only repeat the URL, which may hold a password.
pub fn root_cause(error: &reqwest::Error) -> String {
    std::iter::successors(error.source(), |cause| (*cause).source())
        .last()
        .map_or_else(|| "unknown cause".into(), ToString::to_string)
}
