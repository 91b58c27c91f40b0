//! What a server said was wrong, whichever way it wrapped that.

use std::time::Duration;

use serde_json::Value;

use crate::base::text;

/// Gateways wrap their upstream's error, and may sit behind one another.
const DEEPEST_WRAPPING: usize = 3;

/// In any vendor's message or code, in lower case and with `_` as a space.
const WINDOW_SIGNS: &[&str] = &[
    "context length",
    "context size",
    "context window",
    "context limit",
    "context overflow",
    "context full",
    "context is full",
    "maximum context",
    "model len",
    "n ctx",
    "request too large",
];
/// A server that is only busy may say these too.
const OVERFLOW_SIGNS: &[&str] = &[
    "prompt length",
    "input length",
    "sequence length",
    "input token count",
    "reduce the length",
    "tokens to keep",
    "`inputs` ",
    "tokens limit reached",
    "token limit reached",
    "string above max length",
    // The cap that a server has worked out from what the prompt leaves.
    "at least 1, got -",
];
const EXCESS_SIGNS: &[&str] =
    &["exceed", "too long", "too large", "too big", "too many", "超长", "过长", "超过", "超出"];
const PROMPT_NAMES: &[&str] = &[
    "prompt",
    "input",
    "message",
    "conversation",
    "context",
    "contents",
    "total",
    "输入",
    "上下文",
];
/// How servers speak of the cap on the reply.
pub const CAP_NAMES: &[&str] = &[
    "max tokens",
    "max completion tokens",
    "max output tokens",
    "maxoutputtokens",
    "max new tokens",
    "num predict",
    "max gen len",
    "maximum tokens",
    "output length",
    "output tokens",
    "completion tokens",
];
const RATE_SIGNS: &[&str] =
    &["rate limit", "quota", "per min", "per sec", "per hour", "per day", "tpm", "slow down"];
/// Those in which a server says only that it is busy, or does not know the caller.
const NOT_ABOUT_THE_REQUEST: [u16; 5] = [401, 403, 429, 503, 529];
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
            "connection",
            "busy",
            "try again",
            "retry",
            "unexpected eof",
        ],
    ),
    (400, &["invalid", "bad request", "content filter", "policy", "moderation", "flagged"]),
];

const WAIT_FIELDS: [&str; 5] =
    ["retry_after", "retryAfter", "retry_after_seconds", "Retry-After", "estimated_time"];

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
        &json["errors"][0],
        // MiniMax has this in every document.
        if says_something(&json["base_resp"]["status_code"]) {
            &json["base_resp"]
        } else {
            &Value::Null
        },
    ];
    let is_only_detail =
        json.as_object().is_some_and(|fields| fields.len() == 1) && says_something(&json["detail"]);
    let flat = (is_flat || is_only_detail).then_some(json);
    nested.into_iter().find(|error| says_something(error)).or(flat)
}

fn says_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Bool(true) => true,
        Value::Number(code) => !matches!(code.as_u64(), Some(0 | 200)),
        Value::String(text) => !matches!(text.trim(), "" | "0" | "200"),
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
            &error["status_msg"],
            &json["detail"],
            &json["detail"]["message"],
            &json["message"],
            &json["error_description"],
            &error["details"],
            &error["innererror"]["message"],
        ];
        let mut said: Vec<&str> =
            said.into_iter().filter_map(Value::as_str).map(str::trim).collect();
        said.retain(|said| !said.is_empty());
        if said.is_empty() {
            said.push(json["title"].as_str().unwrap_or(body).trim());
        }
        for said in said {
            if depth > 0 && said != body.trim() && said.starts_with(['{', '[']) {
                self.add(said, depth - 1);
            } else if self.message.is_empty() {
                self.message = said.into();
            } else if !self.message.contains(said) {
                self.message = format!("{}: {said}", self.message);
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
        let delays = details.iter().map(|detail| &detail["retryDelay"]).chain(
            [error, &json, &error["metadata"], &error["metadata"]["headers"]]
                .into_iter()
                .flat_map(|holder| WAIT_FIELDS.map(|field| &holder[field])),
        );
        let seconds = |delay: &Value| match delay {
            Value::String(text) => duration(text),
            number => Duration::try_from_secs_f64(number.as_f64()?).ok(),
        };
        self.wait = self.wait.or(delays.filter_map(seconds).next()).or(wait_in(&self.message));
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
        let is_of_a_setting = self.has(&["cache key", "session id"]);
        let is_of_the_prompt =
            self.has(PROMPT_NAMES) || (self.has(&["token"]) && !self.has(CAP_NAMES));
        let is_excess = self.has(EXCESS_SIGNS) && is_of_the_prompt && !self.has(&["deadline"]);
        // A rate limit also counts tokens, and passes.
        let is_rate = self.has(RATE_SIGNS) && !self.has(&["request too large"]);
        !is_rate
            && (self.has(WINDOW_SIGNS)
                || (!is_of_a_setting && (is_excess || self.has(OVERFLOW_SIGNS))))
    }

    pub fn is_overflow_with(&self, status: u16) -> bool {
        self.is_overflow() && (!NOT_ABOUT_THE_REQUEST.contains(&status) || self.has(WINDOW_SIGNS))
    }

    pub fn is_out_of_credit(&self) -> bool {
        self.has(BILLING_SIGNS)
    }

    pub fn is_daily_quota(&self) -> bool {
        self.has(&["perday", "per-day"])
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
    let mut after_cue =
        ["again in ", "again after ", "retry in ", "retry after ", "wait ", "available in "]
            .iter()
            .filter_map(|cue| message.split_once(cue));
    after_cue.find_map(|(_, rest)| {
        let words = rest.split_whitespace().take(2).map(|word| word.trim_end_matches(['.', ',']));
        let words: Vec<&str> = words.collect();
        with_unit(words.first()?).or_else(|| with_unit(&words.join(" ")))
    })
}

/// A bare number is seconds.
pub fn duration(text: &str) -> Option<Duration> {
    text.parse().map_or_else(|_| with_unit(text), |secs| Duration::try_from_secs_f64(secs).ok())
}

fn with_unit(text: &str) -> Option<Duration> {
    text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}
