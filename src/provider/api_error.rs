//! Judges an API's error: what kind it is, whether to try again, and what the user can do.

use std::time::Duration;

use reqwest::header::HeaderMap;

use super::Failure;
use super::complaint::{Complaint, duration};
use super::endpoint::Endpoint;
use crate::base::text;
use crate::model::FailureKind;

const DETAIL_CHARS: usize = 600;
const RESET_HEADERS: [&str; 3] =
    ["x-ratelimit-reset", "ratelimit-reset", "x-ratelimit-reset-requests"];

impl Failure {
    /// An error status, or with 200 an error inside an answer that began well.
    pub(super) fn from_api(
        endpoint: &Endpoint,
        status: u16,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Self {
        Self::judge(endpoint, status, headers, Complaint::read(body), 400)
    }

    /// The request was good enough for the model to begin, so an error that says no more may pass.
    pub(super) fn in_mid_answer(endpoint: &Endpoint, body: &[u8]) -> Self {
        Self::judge(endpoint, 200, &HeaderMap::new(), Complaint::read(body), 500)
    }

    fn judge(
        endpoint: &Endpoint,
        status: u16,
        headers: &HeaderMap,
        complaint: Complaint,
        unstated: u16,
    ) -> Self {
        // Scrubbed before it is shortened, or a cut could leave most of a key.
        let detail = text::one_line(&endpoint.secrets.scrub(&complaint.message), DETAIL_CHARS);
        let detail = if detail.is_empty() { "no details" } else { detail.trim_end_matches('.') };

        let effective =
            if status == 200 { complaint.implied_status().unwrap_or(unstated) } else { status };
        let is_out_of_credit = effective == 402 || complaint.is_out_of_credit();
        let is_overflow =
            (effective == 413 || complaint.is_overflow_with(effective)) && !is_out_of_credit;
        let is_retryable = match header(headers, "x-should-retry") {
            _ if is_overflow => false,
            Some("true") => true,
            Some("false") => false,
            _ => {
                matches!(effective, 408 | 409 | 429 | 498 | 500..)
                    && !is_out_of_credit
                    && !complaint.is_daily_quota()
            }
        };
        let wait = requested_wait(headers, effective, complaint.wait);
        let remedies = &endpoint.api.remedies;
        let remedy = match effective {
            _ if is_out_of_credit => "Add credit or raise the spend limit, or use another \
                                      provider."
                .into(),
            _ if is_overflow => overflow_remedy(endpoint).into(),
            429 if complaint.is_daily_quota() => "This is a daily quota. Wait for the next day, \
                                         raise it, or use another provider."
                .into(),
            300..=399 => format!(
                "Redirects are not followed, to protect the key: set {} to the final URL.",
                endpoint.url_setting
            ),
            403 if complaint.has(&["moderation", "flagged", "region", "country"]) => {
                "Rephrase the request, or use another provider.".into()
            }
            401 | 403 => endpoint.key_advice.clone(),
            400 if complaint.has(&[
                "api key invalid",
                "api key not valid",
                "incorrect api key",
            ]) =>
            {
                endpoint.key_advice.clone()
            }
            400 if complaint.has(&["data retention", "day retention"]) => {
                "Turn on 30-day retention for the organisation, or use claude-opus-5-5, which \
                 needs none."
                    .into()
            }
            404 if let Some(remedy) = remedies.unknown_model => remedy.into(),
            404 => format!("Check the model's name and {}.", endpoint.url_advice()),
            _ if effective == 405 || complaint.has(&["unexpected endpoint"]) => {
                format!("Check {}.", endpoint.url_advice())
            }
            _ if is_retryable && let Some(wait) = wait.filter(|it| it.as_secs() > 0) => format!(
                "It asks for a wait of {:.1} s. Try again later, or use another provider.",
                wait.as_secs_f64()
            ),
            _ if is_retryable || effective >= 500 => {
                "Try again later, or use another provider.".into()
            }
            _ => "Change the request or the model accordingly.".into(),
        };
        let kind = match is_retryable {
            true => FailureKind::Unavailable,
            false if is_overflow => FailureKind::ContextFull,
            false => FailureKind::Rejected,
        };
        Self {
            status: Some(status),
            retry: if is_retryable { Some(wait.unwrap_or_default()) } else { None },
            complaint: Some(complaint.into()),
            ..Self::new(
                kind,
                format!("{} API error ({status}): {detail}. {remedy}", endpoint.label),
            )
        }
    }
}

pub fn overflow_remedy(endpoint: &Endpoint) -> &'static str {
    endpoint
        .api
        .remedies
        .context_full
        .unwrap_or("Send less context, or use a model with a larger window.")
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn requested_wait(headers: &HeaderMap, status: u16, in_body: Option<Duration>) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let until_date = || {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let date = parser.parse_timestamp(header(headers, "retry-after")?).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    // Only a hint, and some send an epoch time under the same names.
    let resets = || RESET_HEADERS.iter().filter_map(|name| duration(header(headers, name)?));
    let reset = || resets().find(|wait| status == 429 && wait.as_secs() <= 3600);
    let seconds = number("retry-after-ms").map(|millis| millis / 1000.0).or_else(until_date);
    let stated = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    stated.or_else(|| duration(header(headers, "retry-after")?)).or(in_body).or_else(reset)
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
            (200, &[], r#"{"error":{"code":"server_error","message":"No"}}"#, true),
            (200, &[], r#"{"error":{"code":"502","message":"No"}}"#, true),
            (200, &[], r#"{"type":"error","code":"rate_limit_exceeded","message":"No"}"#, true),
            (200, &[], r#"{"error":{"status":"UNAVAILABLE","message":"No"}}"#, true),
        ] {
            assert_eq!(failure(status, headers, body).retry.is_some(), retries, "{status} {body}");
        }
    }

    #[test]
    fn an_overflow_is_known_in_any_vendors_words() {
        for (status, body) in [
            (
                400,
                r#"[{"error":{"code":400,"message":"The input token count (17353) exceeds the maximum number of tokens allowed (16384)."}}]"#,
            ),
            (
                400,
                r#"{"error":"This model's maximum prompt length is 16384 but the request contains 17353 tokens."}"#,
            ),
            (400, r#"{"error":{"message":"No.","code":"context_length_exceeded"}}"#),
            (
                400,
                r#"{"error":{"message":"Input validation error: `inputs` tokens + `max_new_tokens` must be <= 16384."}}"#,
            ),
            (
                500,
                r#"{"error":{"message":"Context size has been exceeded.","type":"server_error"}}"#,
            ),
            (400, r#"{"message":"Input is too long for requested model."}"#),
            (
                400,
                r#"{"error":{"message":"prompt token count of 9000 exceeds the limit of 8000"}}"#,
            ),
            (400, r#"{"error":{"code":"1261","message":"Prompt exceeds max length"}}"#),
            (400, r#"{"error":{"message":"Prompt 超长"}}"#),
            (400, "max_tokens must be at least 1, got -1234."),
            (400, "The total number of tokens (17353) exceeds the model's limit (16384)"),
            (400, "Too many tokens"),
            (400, "The conversation is too long."),
            (400, r#"{"error":{"code":"message_too_long","message":"No."}}"#),
            (400, r#"{"error":"Bad Request","detail":"context_full"}"#),
            (
                200,
                r#"{"base_resp":{"status_code":1039,"status_msg":"context window exceeds limit"}}"#,
            ),
            (413, "<html>Request Entity Too Large</html>"),
            (
                200,
                r#"{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"No."}}}"#,
            ),
            (
                400,
                r#"{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}"#,
            ),
        ] {
            let failure = failure(status, &[], body);
            assert_eq!((failure.kind, failure.retry), (FailureKind::ContextFull, None), "{body}");
        }
        for body in [
            "Rate limit reached on tokens per minute (TPM): Limit 5000, Used 4747, Requested 1251.",
            "TPM limit exceeded for input tokens.",
            "Too many input tokens this minute",
            "This request would exceed your rate limit of 20,000 input tokens per minute. Reduce the prompt length.",
        ] {
            assert_eq!(failure(429, &[], body).kind, FailureKind::Unavailable, "{body}");
        }
        for body in [
            "prompt_cache_key: string too long",
            "max_tokens is too large",
            "temperature exceeds 2",
        ] {
            assert_eq!(failure(400, &[], body).kind, FailureKind::Rejected, "{body}");
        }
    }

    #[test]
    fn the_servers_explanation_and_the_remedy_reach_the_user() {
        for (status, body, expected) in [
            (
                400,
                r#"{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"It was retired\"}}"}}}"#,
                "Provider returned error: It was retired.",
            ),
            (
                400,
                r#"{"error":"Bad Request","message":"It was retired"}"#,
                "Bad Request: It was retired.",
            ),
            (
                400,
                r#"{"error":{"message":"No","innererror":{"message":"Retired"}}}"#,
                "No: Retired.",
            ),
            (
                429,
                r#"{"error":{"message":"Rate limit exceeded: free-models-per-day"}}"#,
                "daily quota",
            ),
            (403, r#"{"error":{"message":"Not in your region"}}"#, "use another provider"),
            (400, r#"{"error":{"message":"Your credit balance is too low"}}"#, "Add credit"),
            (
                429,
                r#"{"error":{"message":"No","type":"exceeded_current_quota_error"}}"#,
                "Add credit",
            ),
            (
                429,
                r#"{"error":{"message":"No","details":[{"violations":[{"quotaId":"RequestsPerDayPerProject"}]}]}}"#,
                "daily quota",
            ),
            (
                400,
                r#"{"error":{"message":"No","details":[{"reason":"API_KEY_INVALID"}]}}"#,
                "Check OPENAI_API_KEY",
            ),
            (
                400,
                r#"{"error":{"message":"This model needs 30-day data retention"}}"#,
                "claude-opus-5-5",
            ),
        ] {
            let failure = failure(status, &[], body);
            assert!(failure.message.contains(expected) && failure.retry.is_none(), "{failure}");
        }
    }

    #[test]
    fn reads_a_wait_from_the_body() {
        for (body, millis) in [
            (r#"[{"error":{"code":429,"details":[{"retryDelay":"2s"}]}}]"#, 2000),
            (r#"{"error":{"message":"Please try again in 1m2.5s. Need more?"}}"#, 62_500),
            (r#"{"error":{"message":"Please try again in 120ms."}}"#, 120),
            ("Please wait 2 seconds before retrying", 2000),
            ("please try again after 3 seconds", 3000),
            (r#"{"message":"No","retry_after":1.5}"#, 1500),
            (r#"{"error":{"message":"No","metadata":{"headers":{"Retry-After":"4"}}}}"#, 4000),
            (r#"{"error":{"message":"Please retry after 7 seconds."}}"#, 7000),
        ] {
            assert_eq!(
                failure(429, &[], body).retry,
                Some(Duration::from_millis(millis)),
                "{body}"
            );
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
        assert_eq!(wait(&[("x-ratelimit-reset-requests", "2s")]), Duration::from_secs(2));
        assert_eq!(wait(&[("retry-after", "2s")]), Duration::from_secs(2));
        assert!(
            wait(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]) > Duration::from_hours(24)
        );
        for nonsense in ["-1", "NaN", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
            assert_eq!(failure(429, &[("retry-after", nonsense)], "").retry, Some(Duration::ZERO));
        }
    }
}
