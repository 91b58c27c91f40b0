//! Asks another way, when a server refuses something that we chose and says what.

use std::borrow::Cow;

use serde_json::Value;

use super::call::Call;
use super::token_limits::{self, Limit};
use crate::model::registry::{Dialect, Wire};
use crate::model::tuning::{EFFORTS, nearest_effort};
use crate::model::{ChatMessage, Lacks, MediaKind, MessageRole, ModelRequest, Part};
use crate::provider::complaint::{CAP_NAMES, Complaint};
use crate::provider::endpoint::Endpoint;
use crate::provider::{Failure, FailureKind};

/// Few servers refuse this cap, and it leaves room for an answer.
const MODEST_CAP: u32 = 8192;
/// For a server that refuses a cap and names no limit.
const SMALLEST_GUESS: u32 = 1024;
/// Less than this is no room for a reply.
const SMALLEST_CAP: u32 = 256;
/// Fewer than in most text, so that a prompt's size is not underrated.
const BYTES_PER_TOKEN: usize = 3;

/// These hold settings, and are none themselves.
const GROUPS: [&str; 2] = ["options", "generationConfig"];

const EFFORT_SETTINGS: [&str; 7] = [
    "reasoning_effort",
    "reasoning",
    "output_config",
    "think",
    "thinking",
    "thinkingConfig",
    "chat_template_kwargs",
];
const UNKNOWN_SIGNS: &[&str] = &[
    "unsupported",
    "not support",
    "n't support",
    "unknown",
    "unrecognized",
    "unrecognised",
    "not allowed",
    "not permitted",
    "unexpected",
    "extra ",
    "deprecated",
    "not enabled",
    "not available",
    "not accept",
    "additional propert",
    "not implemented",
    "not a valid",
    "instead",
];
const SCHEMA_SIGNS: &[&str] =
    &["schema", "format", "json mode", "mime type", "structured output", "grammar"];
const BAD_VALUE_SIGNS: &[&str] =
    &["invalid", "must be", "should be", "only", "cannot", "range", "disabled", "greater than"];

/// How requests for one model at one endpoint differ from the usual.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Adaptation {
    is_on_second_wire: bool,
    has_other_cap_name: bool,
    is_unstreamed: bool,
    has_no_system_role: bool,
    lacks: Lacks,
    takes_no_schema: bool,

    left_out: Vec<String>,
    /// Others may be taken.
    refused_temperatures: Vec<f64>,
    efforts: Option<Vec<&'static str>>,
    most_output: Option<u32>,
    /// What the prompt and the cap may come to.
    window: Option<u32>,
    /// For this request alone.
    room: Option<u32>,
}

impl Adaptation {
    pub fn lacks(&self, endpoint: &Endpoint) -> Lacks {
        Lacks { pdfs: self.lacks.pdfs || endpoint.wire == Wire::Ollama, ..self.lacks }
    }

    pub fn call<'a>(&self, endpoint: &Endpoint, request: &'a ModelRequest) -> Call<'a> {
        let wire = match endpoint.second_wire {
            Some(second) if self.is_on_second_wire => second,
            _ => endpoint.wire,
        };
        let wire = match wire {
            Wire::ChatCompletions(dialect) if self.has_other_cap_name => {
                Wire::ChatCompletions(Dialect {
                    takes_max_completion_tokens: !dialect.takes_max_completion_tokens,
                    ..dialect
                })
            }
            wire => wire,
        };
        // A prompt that takes more than half of the window is better compacted than squeezed.
        let room = self.room.or(self
            .window
            .map(|window| window.saturating_sub(estimated_tokens(request)).max(window / 2)));
        let tuning = &request.target.tuning;
        Call {
            wire,
            model: &request.target.model,
            messages: if self.has_no_system_role {
                Cow::Owned(alternating(&request.messages))
            } else {
                Cow::Borrowed(&request.messages)
            },
            tools: &request.tools,
            // A server that enforces it by a grammar would let no tool be called.
            schema: request.schema.as_ref().filter(|_| {
                !self.takes_no_schema
                    && (!request.tools.may_call()
                        || request.target.provider.row().takes_schema_beside_tools)
            }),
            max_tokens: [self.most_output, room]
                .into_iter()
                .flatten()
                .fold(request.max_tokens, u32::min),
            temperature: tuning.temperature.filter(|it| !self.refused_temperatures.contains(it)),
            effort: match &self.efforts {
                Some(accepted) => {
                    tuning.effort.as_deref().and_then(|it| nearest_effort(it, accepted))
                }
                None => tuning.effort.as_deref(),
            },
            cache_key: request.cache_key.as_deref(),
            is_streamed: !self.is_unstreamed,
        }
    }

    /// Takes out what is unset, and what the server has refused.
    pub fn prune(&self, settings: &mut Value) {
        let Some(fields) = settings.as_object_mut() else { return };
        fields.retain(|name, value| {
            self.prune(value);
            let is_unset = value.is_null() || value.as_object().is_some_and(|it| it.is_empty());
            !is_unset && !self.left_out.contains(name)
        });
    }

    /// What holds for later requests too.
    pub fn lasting(self) -> Self {
        // A picture may have been refused only for its size.
        Self { room: None, lacks: Lacks { tools: self.lacks.tools, ..Lacks::default() }, ..self }
    }

    /// Whether it found another way to ask.
    pub fn learn(
        &mut self,
        failure: &Failure,
        endpoint: &Endpoint,
        request: &ModelRequest,
        call: &Call,
        settings: &Value,
    ) -> bool {
        let (Some(complaint), Some(status), []) =
            (&failure.complaint, failure.status, &failure.wasted[..])
        else {
            return false;
        };
        let before = self.clone();
        let is_bad_request = matches!(status, 200 | 400 | 403 | 422) && failure.retry.is_none();
        // Some servers refuse with a 500. There `stream` may be only a word of a passing error.
        let is_plain_refusal = matches!(status, 500 | 501)
            && (complaint.has(CAP_NAMES) || complaint.has(&["not support", "not implemented"]));
        let refused = refused_content(self.lacks, complaint, status, request);
        // "The image exceeds 5 MB" reads like a full window.
        if let Some(lacks) = refused.filter(|_| {
            failure.kind == FailureKind::ContextFull && complaint.has(&["image", "pdf"])
        }) {
            self.lacks = lacks;
        } else if failure.kind == FailureKind::ContextFull
            || (status == 402 && complaint.has(CAP_NAMES))
        {
            self.lower_cap(complaint, request, call.max_tokens, status);
        } else if endpoint.second_wire.is_some() && wants_other_wire(complaint, status, call.wire) {
            self.is_on_second_wire = true;
        } else if call.schema.is_some()
            && (is_bad_request || status == 500)
            && complaint.has(SCHEMA_SIGNS)
        {
            self.takes_no_schema = true;
        } else if let Some(lacks) = refused {
            self.lacks = lacks;
        } else if refuses_system_role(complaint)
            && (is_bad_request || status == 500)
            && !self.has_no_system_role
        {
            // A chat template's own error comes as a 500.
            self.has_no_system_role = true;
        } else if !is_bad_request && !is_plain_refusal {
            return false;
        } else if let Some(setting) = named_setting(complaint, settings) {
            self.change(setting, complaint, request, call);
        } else if complaint.has(CAP_NAMES) {
            self.lower_cap(complaint, request, call.max_tokens, status);
        }
        *self != before
    }

    fn change(
        &mut self,
        setting: &str,
        complaint: &Complaint,
        request: &ModelRequest,
        call: &Call,
    ) {
        if CAP_NAMES.contains(&setting.to_lowercase().replace('_', " ").as_str()) {
            let names_both =
                complaint.has(&["max tokens"]) && complaint.has(&["max completion tokens"]);
            let wants_other_name =
                names_both && !self.has_other_cap_name && !complaint.has(&["too large"]);
            let is_about_name = wants_other_name || complaint.has(UNKNOWN_SIGNS);
            let is_about_size =
                token_limits::read(complaint, call.max_tokens).is_some() || !is_about_name;
            if is_about_size {
                return self.lower_cap(complaint, request, call.max_tokens, 400);
            }
            if matches!(call.wire, Wire::ChatCompletions(_)) && !self.has_other_cap_name {
                self.has_other_cap_name = true;
                return;
            }
        }
        let offered: Vec<&str> = EFFORTS
            .into_iter()
            .filter(|it| {
                Some(*it) != call.effort
                    && words(&complaint.message).any(|word| word.eq_ignore_ascii_case(it))
            })
            .collect();
        if setting == "stream" && !self.is_unstreamed {
            self.is_unstreamed = true;
        } else if EFFORT_SETTINGS.contains(&setting)
            && self.efforts.is_none()
            && !offered.is_empty()
        {
            self.efforts = Some(offered);
        } else if setting == "temperature" && !complaint.has(UNKNOWN_SIGNS) {
            self.refused_temperatures.extend(call.temperature);
        } else {
            self.left_out.push(setting.into());
        }
    }

    fn lower_cap(&mut self, complaint: &Complaint, request: &ModelRequest, cap: u32, status: u16) {
        let estimate = estimated_tokens(request);
        let smaller = if cap > MODEST_CAP { MODEST_CAP } else { cap / 2 };
        let mut fit = |window: u32, prompt: u32, room: u32| {
            if (SMALLEST_CAP..cap).contains(&room) && !(request.can_compact && prompt > window / 2)
            {
                (self.window, self.room) = (Some(window), Some(room));
            }
        };
        match token_limits::read(complaint, cap) {
            Some(Limit::Window { window, prompt }) => {
                fit(window, prompt, window.saturating_sub(prompt))
            }
            Some(Limit::WindowAlone(window)) => {
                // If that is no less than the cap, the estimate was too low.
                let room = Some(window.saturating_sub(estimate)).filter(|room| *room < cap);
                let room = room.unwrap_or(cap / 2);
                fit(window, window.saturating_sub(room), room);
            }
            None if complaint.is_overflow()
                && (complaint.has(CAP_NAMES) || complaint.has(&["or completion"])) =>
            {
                fit(estimate.saturating_add(smaller), estimate, smaller)
            }
            // What the account can afford changes with its credit.
            Some(Limit::Output(most)) if status == 402 => self.room = Some(most),
            Some(Limit::Output(most)) => self.most_output = Some(most),
            None if smaller >= SMALLEST_GUESS && complaint.has(CAP_NAMES) => {
                self.most_output = Some(smaller)
            }
            None => {}
        }
    }

    /// What the user asked for and did not get.
    pub fn notes(&self, label: &str, request: &ModelRequest, call: &Call) -> Vec<String> {
        let tuning = &request.target.tuning;
        let is_left_out =
            |names: &[&str]| self.left_out.iter().any(|name| names.contains(&name.as_str()));
        let mut changes = Vec::new();
        if tuning.temperature.is_some()
            && (call.temperature.is_none() || is_left_out(&["temperature"]))
        {
            changes.push("the temperature, so none was sent".into());
        }
        match (&tuning.effort, call.effort) {
            (Some(asked), _) if is_left_out(&EFFORT_SETTINGS) => {
                changes.push(format!("the effort `{asked}`, so none was sent"))
            }
            (Some(asked), Some(sent)) if asked != sent => {
                changes.push(format!("the effort `{asked}`, so `{sent}` was sent"))
            }
            _ => {}
        }
        if is_left_out(&[
            "max_tokens",
            "max_completion_tokens",
            "max_output_tokens",
            "maxOutputTokens",
        ]) {
            changes.push("any token cap, so none was sent".into());
        } else if tuning.max_tokens.is_some() && call.max_tokens < request.max_tokens {
            changes.push(format!(
                "max_tokens {}, so {} was sent",
                request.max_tokens, call.max_tokens
            ));
        }
        changes.iter().map(|change: &String| format!("{label} refused {change}.")).collect()
    }
}

/// What else the model lacks, if the complaint is about tools or media that the request has.
fn refused_content(
    known: Lacks,
    complaint: &Complaint,
    status: u16,
    request: &ModelRequest,
) -> Option<Lacks> {
    const TOOL_SIGNS: &[&str] = &["no endpoints", "requires", "disabled"];
    const IMAGE_SIGNS: &[&str] = &["image", "vision", "multimodal", "multi-modal"];
    const PDF_SIGNS: &[&str] = &["pdf", "file", "document"];
    const PART_SIGNS: &[&str] =
        &["content", "media", "mime", "payload too large", "entity too large"];
    if !matches!(status, 200 | 400 | 404 | 413 | 415 | 422 | 500 | 501) {
        return None;
    }
    let has = |is_pdf| {
        request.media().any(|it| it.is_shown.is_none() && (it.kind == MediaKind::Pdf) == is_pdf)
    };
    let is_vague =
        status == 413 || (complaint.has(PART_SIGNS) && !complaint.has(&["filter", "policy"]));
    let is_about_switch =
        request.tools.must_answer && complaint.has(&["tool choice", "toolconfig"]);
    let refuses_tools = complaint.has(&["tool", "function call"])
        && (complaint.has(UNKNOWN_SIGNS) || complaint.has(TOOL_SIGNS))
        && !complaint.has(&["tool use failed", "tool result", "tool call id", "parse", "schema", "role"])
        // A model that has called one takes them.
        && request.tools.steps.iter().all(|step| step.echo.is_none())
        && !is_about_switch;
    if has(false) && complaint.has(IMAGE_SIGNS) {
        Some(Lacks { images: true, ..known })
    } else if has(true) && (complaint.has(PDF_SIGNS) || is_vague) {
        Some(Lacks { pdfs: true, ..known })
    } else if has(false) && is_vague {
        Some(Lacks { images: true, ..known })
    } else {
        (refuses_tools && !request.tools.offered.is_empty())
            .then_some(Lacks { tools: true, ..known })
    }
}

fn estimated_tokens(request: &ModelRequest) -> u32 {
    let bytes: usize = request.messages.iter().map(|message| message.text().len() + 16).sum();
    let read: usize = request.tools.results().map(|result| result.text.len()).sum();
    ((bytes + read) / BYTES_PER_TOKEN).try_into().unwrap_or(u32::MAX)
}

/// For a chat template that knows only two roles, in turn.
fn alternating(messages: &[ChatMessage]) -> Vec<ChatMessage> {
    let mut merged: Vec<ChatMessage> = Vec::new();
    for message in messages {
        let role =
            if message.role == MessageRole::System { MessageRole::User } else { message.role };
        match merged.last_mut() {
            Some(last) if last.role == role => {
                last.parts.push(Part::Text("\n\n".into()));
                last.parts.extend(message.parts.iter().cloned());
            }
            _ => merged.push(ChatMessage { role, parts: message.parts.clone() }),
        }
    }
    merged
}

fn wants_other_wire(complaint: &Complaint, status: u16, wire: Wire) -> bool {
    let other: &[&str] = if wire == Wire::Responses {
        &["chat/completions", "chat completions"]
    } else {
        &["/responses", "responses api", "responses endpoint"]
    };
    let is_unknown_path =
        matches!(status, 404 | 405 | 501) && !complaint.has(&["model", "deployment"]);
    is_unknown_path
        || (matches!(status, 400 | 404)
            && (complaint.has(other) || complaint.has(&["operation is unsupported"])))
}

fn refuses_system_role(complaint: &Complaint) -> bool {
    let names_it = complaint.has(&[
        "system role",
        "system message",
        "system prompt",
        "system instruction",
        "systeminstruction",
        "developer instruction",
        "developer role",
        "'system'",
        "'developer'",
        "\"system\"",
        "`system`",
        "role system",
        "role: system",
        "role: developer",
    ]);
    complaint.has(&[
        "must alternate",
        "should alternate",
        "only user and assistant",
        "be user or assistant",
    ]) || (names_it && (complaint.has(UNKNOWN_SIGNS) || complaint.has(BAD_VALUE_SIGNS)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The setting of ours that it names first, by its own name or that of a field in it.
fn named_setting<'a>(complaint: &Complaint, settings: &'a Value) -> Option<&'a str> {
    let fields = |value: &'a Value| value.as_object().into_iter().flatten();
    let all: Vec<(&String, &Value)> = fields(settings)
        .flat_map(|(name, value)| {
            if GROUPS.contains(&name.as_str()) {
                fields(value).collect()
            } else {
                vec![(name, value)]
            }
        })
        .collect();
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let setting_for = |word: &str| {
        let word = plain(word);
        let is_named = |(name, value): &&(&String, &Value)| {
            let is_effort = EFFORT_SETTINGS.contains(&name.as_str())
                && ["effort", "reasoning", "reasoningeffort", "thinking"].contains(&word.as_str());
            let is_inner = value
                .as_object()
                .into_iter()
                .flatten()
                .any(|(inner, _)| inner != "type" && plain(inner) == word);
            plain(name) == word
                || is_effort
                || is_inner
                || (*name == "stream" && word == "streaming")
        };
        all.iter().find(is_named).map(|(name, _)| name.as_str())
    };
    let in_message = || {
        let is_refusal = complaint.has(UNKNOWN_SIGNS)
            || complaint.has(BAD_VALUE_SIGNS)
            || complaint.has(CAP_NAMES);
        let named = words(&complaint.message).filter_map(|word| Some((word, setting_for(word)?)));
        // Both are also ordinary words, and `stream` is the most costly to give up.
        let first = named
            .min_by_key(|(word, name)| (*name == "stream", word.eq_ignore_ascii_case("reasoning")));
        first.map(|(_, name)| name).filter(|_| is_refusal)
    };
    complaint.param.iter().flat_map(|param| words(param)).find_map(setting_for).or_else(in_message)
}
