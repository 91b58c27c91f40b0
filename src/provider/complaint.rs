//! What a server said was wrong, whichever way it wrapped that.

use std::time::Duration;

use serde_json::Value;

use crate::base::text;

/// Gateways wrap their upstream's error, and may sit behind one another.
const DEEPEST_WRAPPING: usize = 3;

/// In any vendor's message or code, in lower case and with `_` as a space.
const OVERFLOW_SIGNS: &[&str] = &[
    "context length",
    "context size",
    "context window",
    "context limit",
    "context overflow",
    "model len",
    "prompt length",
    "input length",
    "sequence length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "request too large",
    "too many input tokens",
    "input token count",
    "input tokens exceed",
    "exceeded model token limit",
    "reduce the length",
    "tokens to keep",
    "`inputs` ",
    "tokens limit reached",
];
const BILLING_SIGNS: &[&str] = &[
    "insufficient quota",
    "enforced spend limit",
    "credit balance",
    "api usage limit",
    "exceeded current quota",
    "insufficient balance",
    "insufficient credit",
    "billing hard limit",
];
/// For an error that names its kind and gives no status, as one inside a stream does.
const STATUS_SIGNS: &[(u16, &[&str])] = &[
    (429, &["rate limit", "resource exhausted", "too many requests", "throttl"]),
    (401, &["authentication", "unauthenticated", "invalid api key", "api key invalid"]),
    (
        500,
        &[
            "overloaded",
            "api error",
            "server error",
            "internal",
            "unavailable",
            "timeout",
            "timed out",
            "deadline exceeded",
            "bad gateway",
            "disconnected",
            "over capacity",
            "network error",
        ],
    ),
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Complaint {
    /// For the user.
    pub message: String,
    /// The parameter that it names as the cause.
    pub param: Option<String>,
    pub wait: Option<Duration>,
    status: Option<u16>,
    /// Its types, codes and reasons.
    labels: Vec<String>,
}

/// The error in one document of an answer that began well. One that says nothing is none.
pub fn error_in(json: &Value) -> Option<&Value> {
    let is_flat = json["type"] == "error" || json["object"] == "error";
    let nested = [
        &json["error"],
        &json[0]["error"],
        &json["response"]["error"],
        &json["x_groq"]["error"],
        &json["choices"][0]["error"],
    ];
    nested.into_iter().find(|error| says_something(error)).or(is_flat.then_some(json))
}

fn says_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Bool(true) => true,
        Value::Number(code) => code.as_u64() != Some(0),
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => items.iter().any(says_something),
        Value::Object(fields) => fields.values().any(says_something),
    }
}

impl Complaint {
    pub fn read(body: &[u8]) -> Self {
        let mut complaint = Self::default();
        complaint.add(&String::from_utf8_lossy(body), DEEPEST_WRAPPING);
        complaint
    }

    fn add(&mut self, body: &str, depth: usize) {
        let json = text::parse_json(body.as_bytes()).unwrap_or_default();
        let error = error_in(&json).unwrap_or(&json);
        let said = [
            &error["message"],
            error,
            &json["detail"],
            &json["detail"]["message"],
            &json["message"],
            &json["title"],
        ];
        match said.into_iter().filter_map(Value::as_str).find(|said| !said.trim().is_empty()) {
            Some(inner) if depth > 0 && inner.trim_start().starts_with(['{', '[']) => {
                self.add(inner, depth - 1)
            }
            said => {
                let said = said.unwrap_or(body).trim();
                self.message = if self.message.is_empty() {
                    said.into()
                } else {
                    format!("{}: {said}", self.message)
                };
            }
        }
        let details = error["details"]
            .as_array()
            .map_or(std::slice::from_ref(&error["details"]), Vec::as_slice);
        let in_details = details.iter().flat_map(|detail| {
            let quotas =
                detail["violations"].as_array().into_iter().flatten().map(|it| &it["quotaId"]);
            [&detail["reason"], &detail["error_code"]].into_iter().chain(quotas)
        });
        let codes = [&error["code"], &error["status"], &error["status_code"], &error["type"]];
        self.labels
            .extend(codes.into_iter().chain(in_details).filter_map(Value::as_str).map(Into::into));
        let as_status =
            |code: &Value| code.as_u64().or_else(|| code.as_str()?.parse().ok())?.try_into().ok();
        self.status = self
            .status
            .or(codes.into_iter().filter_map(as_status).find(|status| (400..600).contains(status)));
        self.param = self
            .param
            .take()
            .or(error["param"].as_str().filter(|it| !it.is_empty()).map(Into::into));
        let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str());
        self.wait = self.wait.or_else(|| duration(delay?)).or_else(|| wait_in(&self.message));
        if depth > 0 {
            match &error["metadata"]["raw"] {
                Value::String(raw) => self.add(raw, depth - 1),
                raw @ Value::Object(_) => self.add(&raw.to_string(), depth - 1),
                _ => {}
            }
        }
    }

    /// Whether its message or one of its codes has any of these.
    pub fn has(&self, signs: &[&str]) -> bool {
        let texts = self.labels.iter().chain([&self.message]);
        texts
            .map(|text| text.to_lowercase().replace('_', " "))
            .any(|text| signs.iter().any(|sign| text.contains(sign)))
    }

    pub fn is_overflow(&self) -> bool {
        let is_excess = self.has(&["token"])
            && self.has(&["exceed", "too long", "too large", "too many"])
            && self.has(&["prompt", "input", "messages"]);
        // A rate limit also counts tokens, and passes.
        let is_rate = self.has(&["rate limit", "quota", "per min", "per day"])
            && !self.has(&["request too large"]);
        (self.has(OVERFLOW_SIGNS) || is_excess) && !is_rate
    }

    pub fn is_out_of_credit(&self) -> bool {
        self.has(BILLING_SIGNS)
    }

    pub fn is_daily_quota(&self) -> bool {
        self.has(&["perday"])
    }

    /// The status that it would have had, had the stream not already begun.
    pub fn implied_status(&self) -> Option<u16> {
        self.status.or_else(|| {
            STATUS_SIGNS.iter().find(|(_, signs)| self.has(signs)).map(|(status, _)| *status)
        })
    }
}

/// Such as `Please try again in 1m2.5s.`
fn wait_in(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let (_, rest) = ["try again in ", "retry in ", "retry after "]
        .iter()
        .find_map(|cue| message.split_once(cue))?;
    let words: Vec<&str> =
        rest.split_whitespace().take(2).map(|word| word.trim_end_matches(['.', ','])).collect();
    duration(words.first()?).or_else(|| duration(&words.join(" ")))
}

fn duration(text: &str) -> Option<Duration> {
    text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}
