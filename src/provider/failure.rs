//! Why a model call failed, in words that say what to do, and whether to try again.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::endpoint::Endpoint;
use crate::base::limits::OverLimit;
use crate::model::cost::{Charge, Cost};
use crate::model::{CliRun, FailureKind, Reply};

const DETAIL_CHARS: usize = 600;

/// A model call that gave no reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub cli: Option<Box<CliRun>>,
    /// The attempts that may have been billed.
    pub wasted: Vec<Charge>,
    pub(super) status: Option<u16>,
    /// `Some` if the same request is worth sending again, with the wait that was asked for.
    pub(super) retry: Option<Duration>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            cli: None,
            wasted: Vec::new(),
            status: None,
            retry: None,
        }
    }

    /// For an attempt that reached the model, and got as far as `reply`.
    pub(super) fn after_paying_for(mut self, reply: &Reply) -> Self {
        self.wasted.push(Charge { usage: reply.usage, cost: reply.cost.unwrap_or(Cost::UNKNOWN) });
        self
    }

    pub(super) fn rejected(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Rejected, message)
    }

    pub(super) fn retryable(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { retry: Some(Duration::ZERO), ..Self::new(kind, message) }
    }

    pub(super) fn timed_out(label: &str, after: Duration, setting: &str) -> Self {
        let seconds = after.as_secs_f64();
        let message =
            format!("{label} timed out after {seconds} s. Try again, or raise {setting}.");
        Self::new(FailureKind::TimedOut, message).after_paying_for(&Reply::default())
    }

    /// An error status, or an error inside an answer that began well.
    pub(super) fn from_api(
        endpoint: &Endpoint,
        status: u16,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Self {
        let json = crate::base::text::parse_json(body).unwrap_or(Value::Null);
        let error = &json["error"];
        let said = [&error["message"], error, &json["detail"], &json["message"], &json["title"]];
        let said = said.into_iter().find_map(Value::as_str).map(str::to_owned);
        // Scrubbed before it is shortened, or a cut could leave most of a key.
        let detail =
            endpoint.secrets.scrub(said.unwrap_or_else(|| String::from_utf8_lossy(body).into()));
        let detail = crate::base::text::one_line(&detail, DETAIL_CHARS);
        let detail = if detail.is_empty() { "no details" } else { detail.trim_end_matches('.') };

        let out_of_credit = error["details"]["error_code"] == "enforced_spend_limit_reached"
            || error["type"] == "insufficient_quota"
            || error["code"] == "insufficient_quota"
            || status == 402;
        let effective = if status == 200 { status_in_body(error) } else { status };
        let retryable = match header(headers, "x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(effective, 408 | 409 | 429 | 500..) && !out_of_credit,
        };
        let remedies = &endpoint.api.remedies;
        let remedy = match effective {
            _ if out_of_credit => {
                "Add credit or raise the spend limit, or use another provider.".into()
            }
            _ if is_context_overflow(detail) => remedies
                .context_full
                .unwrap_or("Send less context, or use a model with a larger window.")
                .into(),
            300..=399 => format!(
                "Redirects are not followed, to protect the key: set {} to the final URL.",
                endpoint.api.url_variable
            ),
            401 | 403 => endpoint.key_advice(),
            404 if let Some(remedy) = remedies.unknown_model => remedy.into(),
            404 => format!("Check the model's name and {}.", endpoint.api.url_variable),
            _ if retryable => "Try again later, or use another provider.".into(),
            _ => "Change the request or the model accordingly.".into(),
        };
        Self {
            kind: match retryable {
                true => FailureKind::Unavailable,
                false if is_context_overflow(detail) => FailureKind::ContextFull,
                false => FailureKind::Rejected,
            },
            wasted: Vec::new(),
            message: format!("{} API error ({status}): {detail}. {remedy}", endpoint.label),
            cli: None,
            status: Some(status),
            retry: retryable.then(|| requested_wait(headers, effective).unwrap_or_default()),
        }
    }
}

impl From<OverLimit> for Failure {
    fn from(over: OverLimit) -> Self {
        Self::rejected(over.to_string())
    }
}

/// The status that an error would have had, had the stream not already begun.
fn status_in_body(error: &Value) -> u16 {
    match error["type"].as_str() {
        Some("overloaded_error" | "api_error" | "server_error" | "timeout_error") => 500,
        Some("rate_limit_error") => 429,
        _ => error["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(400),
    }
}

pub(super) fn is_context_overflow(detail: &str) -> bool {
    let detail = detail.to_ascii_lowercase();
    ["context length", "context size", "context window", "context_length", "prompt is too long"]
        .iter()
        .any(|sign| detail.contains(sign))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn requested_wait(headers: &HeaderMap, status: u16) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let date = parser.parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    // Together's hint. Others send an epoch time under the same name.
    let reset =
        || number("x-ratelimit-reset").filter(|seconds| status == 429 && *seconds <= 3600.0);
    let seconds = number("retry-after-ms").map(|millis| millis / 1000.0);
    let seconds = seconds.or_else(|| number("retry-after")).or_else(until_date).or_else(reset)?;
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Provider;
    use crate::provider::tests::endpoint;

    fn failure(status: u16, headers: &[(&'static str, &str)], body: &str) -> Failure {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Failure::from_api(&endpoint(Provider::OPENAI), status, &headers.collect(), body.as_bytes())
    }

    #[test]
    fn retries_only_what_can_get_better() {
        for (status, headers, body, retries) in [
            (408, &[][..], "", true),
            (409, &[], "", true),
            (429, &[], "", true),
            (529, &[], "<html>", true),
            (400, &[], "", false),
            (401, &[], "", false),
            (400, &[("x-should-retry", "true")], "", true),
            (500, &[("x-should-retry", "false")], "", false),
            (429, &[], r#"{"error":{"type":"insufficient_quota"}}"#, false),
            (
                429,
                &[],
                r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#,
                false,
            ),
            (200, &[], r#"{"error":{"type":"overloaded_error"}}"#, true),
            (200, &[], r#"{"error":"no"}"#, false),
        ] {
            assert_eq!(failure(status, headers, body).retry.is_some(), retries, "{status} {body}");
        }
    }

    #[test]
    fn reads_every_form_of_wait() {
        let wait = |headers| failure(429, headers, "").retry.unwrap();
        assert_eq!(
            wait(&[("retry-after-ms", "250"), ("retry-after", "9")]),
            Duration::from_millis(250)
        );
        assert_eq!(wait(&[("retry-after", "1.5")]), Duration::from_millis(1500));
        assert_eq!(wait(&[("x-ratelimit-reset", "2")]), Duration::from_secs(2));
        assert!(
            wait(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]) > Duration::from_hours(24)
        );
        for nonsense in ["-1", "NaN", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
            assert_eq!(failure(429, &[("retry-after", nonsense)], "").retry, Some(Duration::ZERO));
        }
    }
}
