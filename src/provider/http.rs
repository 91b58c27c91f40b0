//! HTTP, with the settings that keep keys where they belong.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::endpoint::Endpoint;
use super::urls::is_loopback;
use super::{Failure, FailureKind, network};
use crate::base::limits;
use crate::setup::config::Config;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ERROR_BODY_BYTES: usize = 64 * 1024;

/// Clients are built on first use, since reading the system's certificates takes milliseconds.
pub struct Http {
    config: Arc<Config>,
    /// By whether the server is on loopback, then whether it speaks TLS.
    clients: [[OnceLock<Client>; 2]; 2],
}

impl Http {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, clients: Default::default() }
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
        let url = endpoint.url(path);
        let mut headers = HeaderMap::new();
        if let Some(key) = &endpoint.key {
            let (name, value) = match key.header {
                Some(name) => (HeaderName::from_static(name), key.value.clone()),
                None => (AUTHORIZATION, format!("Bearer {}", key.value)),
            };
            headers.insert(
                name,
                sensitive(&value).ok_or_else(|| Failure::rejected(&endpoint.key_advice))?,
            );
        }
        for (name, value) in &endpoint.headers {
            let Some((name, value)) = name.parse::<HeaderName>().ok().zip(sensitive(value)) else {
                return Err(Failure::rejected(format!(
                    "{} has a header `{name}` that HTTP does not allow. Correct it in its \
                     `headers`.",
                    endpoint.label
                )));
            };
            headers.insert(name, value);
        }
        Ok(self.client(&url)?.request(method, url).headers(headers))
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
            .read_timeout(self.config.idle_timeout);
        builder = if is_loopback {
            builder.no_proxy()
        } else {
            network::with_proxies(builder, &self.config.env)?
        };
        // A proxy may speak TLS where the server does not.
        builder = if is_tls || (!is_loopback && network::has_tls_proxy(&self.config.env)) {
            network::with_certificates(builder, &self.config.env)?
        } else {
            builder.tls_certs_only([])
        };
        let client = builder.build().map_err(|error| {
            let cause = root_cause(&error);
            Failure::rejected(format!(
                "Cannot set up HTTPS: {cause}. Install the system's CA certificates."
            ))
        })?;
        Ok(slot.get_or_init(|| client))
    }
}

fn sensitive(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some(value)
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
        endpoint.url_advice()
    ))
}

/// A failure of the connection, before or during the answer.
pub fn broken(endpoint: &Endpoint, error: &reqwest::Error) -> Failure {
    let (label, url_variable) = (endpoint.label_within(), &endpoint.url_setting);
    let (url, cause) = (endpoint.shown_url(), root_cause(error));
    if error.is_connect() {
        let is_untrusted = cause.contains("certificate");
        let remedy = match endpoint.api.remedies.unreachable {
            _ if cause.contains("CaUsedAsEndEntity") => {
                "Its certificate is marked as an authority's. Issue it again with \
                 `basicConstraints=CA:FALSE`"
            }
            _ if is_untrusted => "Name its authority's PEM file in SSL_CERT_FILE",
            Some(remedy) => remedy,
            None if endpoint.is_loopback() => "Start the server",
            None => "Check the network and any proxy",
        };
        let message =
            format!("Cannot reach {label} at {url}: {cause}. {remedy}, or correct {url_variable}.");
        // A local server that is not running will not be a second later.
        let retry =
            if endpoint.is_loopback() || is_untrusted { None } else { Some(Duration::ZERO) };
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
