//! Replicate's predictions: create one, poll it, and cancel it if nobody waits for it any more.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tracing::warn;

use crate::model::cost::Usage;
use crate::model::{MessageRole, ModelRequest, split_system};
use crate::provider::endpoint::Endpoint;
use crate::provider::http::Http;
use crate::provider::retry::Attempts;
use crate::provider::wire::stream::Answer;
use crate::provider::{Failure, FailureKind, Listener, http};

const FIRST_POLL: Duration = Duration::from_millis(50);
const SLOWEST_POLL: Duration = Duration::from_millis(500);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
/// The shortest deadline that the API accepts.
const MIN_CANCEL_AFTER_SECONDS: u64 = 5;

pub struct Replicate {
    http: Arc<Http>,
    /// Creations and cancellations, which must finish even when their call is dropped.
    cleanup: TaskTracker,
    versions: Mutex<HashMap<String, Version>>,
}

/// What a model's schema says.
#[derive(Debug, Clone, Default)]
struct Version {
    id: Option<String>,
    inputs: Value,
}

#[derive(Debug, PartialEq, Eq)]
struct ModelName {
    owner_and_name: String,
    version: Option<String>,
}

impl Replicate {
    pub fn new(http: Arc<Http>, cleanup: TaskTracker) -> Self {
        Self { http, cleanup, versions: Mutex::default() }
    }

    pub async fn predict(
        &self,
        endpoint: &Endpoint,
        request: &ModelRequest,
        deadline: Instant,
        listener: &Listener,
    ) -> Result<Answer, Failure> {
        let model = parse_model(&request.target.model)?;
        let mut attempts = Attempts::new(deadline, listener);
        let version = loop {
            match self.version(endpoint, &model).await {
                Ok(version) => break version,
                Err(failure) => attempts.after(failure).await?,
            }
        };
        let (input, token_cap) = input(request, &version.inputs);
        let mut pinned = model.version.clone();
        let (mut prediction, mut guard) = loop {
            let post = match &pinned {
                Some(id) => self.http.post(
                    endpoint,
                    "/v1/predictions",
                    &json!({"version": id, "input": input}),
                ),
                None => self.http.post(
                    endpoint,
                    &format!("/v1/models/{}/predictions", model.owner_and_name),
                    &json!({"input": input}),
                ),
            };
            match self.create(endpoint, post?, deadline).await {
                Ok(created) => break created,
                // Only official models run by name.
                Err(failure)
                    if failure.status == Some(404) && pinned.is_none() && version.id.is_some() =>
                {
                    pinned.clone_from(&version.id)
                }
                Err(failure)
                    if failure.status == Some(429) || failure.kind == FailureKind::Unreachable =>
                {
                    attempts.after(failure).await?
                }
                // It may have been created all the same, and a second one would be billed too.
                Err(failure) => return Err(failure),
            }
        };
        let mut pause = FIRST_POLL;
        while !is_over(&prediction) {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(SLOWEST_POLL);
            // By id and not by the URL in the answer, so that the token stays at its origin.
            let path = guard
                .path
                .as_deref()
                .ok_or_else(|| http::not_an_api(endpoint, prediction.to_string().as_bytes()))?;
            match http::fetch_json(endpoint, self.http.get(endpoint, path)?).await {
                Ok(polled) => prediction = polled,
                // The prediction runs on and is being paid for, so only the deadline ends this.
                Err(Failure { retry: Some(wait), .. }) => pause = pause.max(wait),
                Err(failure) => return Err(failure),
            }
        }
        guard.path = None;
        answer(endpoint, &prediction, token_cap)
    }

    async fn version(&self, endpoint: &Endpoint, model: &ModelName) -> Result<Version, Failure> {
        let mut path = format!("/v1/models/{}", model.owner_and_name);
        path.extend(model.version.as_ref().map(|id| format!("/versions/{id}")));
        if let Some(known) = self.versions.lock().await.get(&path) {
            return Ok(known.clone());
        }
        let found = match http::fetch_json(endpoint, self.http.get(endpoint, &path)?).await {
            // Some official models publish no schema; creating the prediction settles it.
            Err(failure) if failure.status == Some(404) => return Ok(Version::default()),
            found => found?,
        };
        let found = found.get("latest_version").unwrap_or(&found);
        let version = Version {
            id: found["id"].as_str().map(Into::into),
            inputs: found["openapi_schema"]["components"]["schemas"]["Input"]["properties"].clone(),
        };
        self.versions.lock().await.insert(path, version.clone());
        Ok(version)
    }

    /// Without `Prefer: wait`, which would keep from us for a minute the id that cancelling needs.
    /// `Cancel-After` covers the case in which this process is killed.
    async fn create(
        &self,
        endpoint: &Endpoint,
        post: RequestBuilder,
        deadline: Instant,
    ) -> Result<(Value, CancelOnDrop), Failure> {
        let seconds = deadline.saturating_duration_since(Instant::now()).as_secs() + 1;
        let post =
            post.header("Cancel-After", format!("{}s", seconds.max(MIN_CANCEL_AFTER_SECONDS)));
        let mut guard = CancelOnDrop {
            path: None,
            endpoint: endpoint.clone(),
            http: self.http.clone(),
            cleanup: self.cleanup.clone(),
        };
        let creating = self.cleanup.spawn(async move {
            let prediction = http::fetch_json(&guard.endpoint, post).await?;
            let id =
                prediction["id"].as_str().filter(|id| is_path_segment(id) && !is_over(&prediction));
            guard.path = id.map(|id| format!("/v1/predictions/{id}"));
            Ok((prediction, guard))
        });
        creating.await.map_err(|error| Failure::rejected(error.to_string()))?
    }
}

/// Cancels a prediction that nobody waits for, since it is billed while it runs.
struct CancelOnDrop {
    /// Of a prediction that is still running.
    path: Option<String>,
    endpoint: Endpoint,
    http: Arc<Http>,
    cleanup: TaskTracker,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some(path) = &self.path else { return };
        let cancel = self.http.post(&self.endpoint, &format!("{path}/cancel"), &json!({}));
        self.cleanup.spawn(async {
            let status =
                async { Some(cancel.ok()?.timeout(CANCEL_TIMEOUT).send().await.ok()?.status()) }
                    .await;
            if !status.is_some_and(|status| status.is_success()) {
                warn!(?status, "a prediction was not cancelled, and may still be billed");
            }
        });
    }
}

fn is_over(prediction: &Value) -> bool {
    matches!(prediction["status"].as_str(), Some("succeeded" | "failed" | "canceled" | "aborted"))
}

fn is_path_segment(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// `owner/name`, `owner/name:version`, or the URL of a model's page or API.
fn parse_model(text: &str) -> Result<ModelName, Failure> {
    let url = url::Url::parse(text).ok().filter(url::Url::has_host);
    let path = url.as_ref().map_or(text, url::Url::path).trim_matches('/');
    let segments: Vec<&str> =
        path.strip_prefix("v1/models/").unwrap_or(path).split(['/', ':']).collect();
    let (owner, name, version) = match segments[..] {
        [owner, name, "versions", version, ..] => (owner, name, Some(version)),
        [owner, name, version] if path.contains(':') => (owner, name, Some(version)),
        [owner, name] => (owner, name, None),
        [owner, name, ..] if url.is_some() => (owner, name, None),
        _ => ("", "", None),
    };
    if ![owner, name].into_iter().chain(version).all(is_path_segment) {
        return Err(Failure::rejected(format!(
            "`{text}` is not a Replicate model. Write owner/name or owner/name:version."
        )));
    }
    Ok(ModelName { owner_and_name: format!("{owner}/{name}"), version: version.map(Into::into) })
}

/// Only inputs that the model declares, since others are refused; and the token cap, if it took one.
fn input(request: &ModelRequest, declared: &Value) -> (Map<String, Value>, Option<u64>) {
    let (system, dialogue) = split_system(&request.messages);
    let mut prompt = match dialogue[..] {
        [only] if only.role == MessageRole::User => only.text().into_owned(),
        _ => {
            let speaker = |role| if role == MessageRole::User { "User" } else { "Assistant" };
            let turns =
                dialogue.iter().map(|turn| format!("{}: {}\n\n", speaker(turn.role), turn.text()));
            turns.chain(["Assistant:".to_owned()]).collect()
        }
    };
    let mut input = Map::new();
    if declared["system_prompt"].is_object() && !system.is_empty() {
        input.insert("system_prompt".into(), system.into());
    } else if !system.is_empty() {
        prompt = format!("{system}\n\n{prompt}");
    }
    input.insert("prompt".into(), prompt.into());

    let clamp = |name: &str, value: f64| {
        let bound = |side: &str| declared[name][side].as_f64().unwrap_or(value);
        let raised = value.max(bound("minimum"));
        declared[name]["maximum"].as_f64().map_or(raised, |maximum| raised.min(maximum))
    };
    let cap_names = ["max_tokens", "max_new_tokens", "max_completion_tokens"];
    let token_cap = cap_names.into_iter().find(|name| declared[name].is_object()).map(|name| {
        let cap = clamp(name, request.max_tokens.into()) as u64;
        input.insert(name.into(), cap.into());
        cap
    });
    if let Some(temperature) = request.target.tuning.temperature
        && declared["temperature"].is_object()
    {
        input.insert("temperature".into(), clamp("temperature", temperature).into());
    }
    (input, token_cap)
}

fn answer(
    endpoint: &Endpoint,
    prediction: &Value,
    token_cap: Option<u64>,
) -> Result<Answer, Failure> {
    let status = prediction["status"].as_str().unwrap_or("");
    if status != "succeeded" {
        let cause = endpoint.secrets.scrub(prediction["error"].as_str().unwrap_or("no details"));
        let cause = crate::base::text::one_line(&cause, 600);
        let message = format!(
            "Replicate API error (prediction {status}): {cause}. Try again, or use another model."
        );
        return Err(
            Failure::new(FailureKind::Unavailable, message).after_paying_for(&Default::default())
        );
    }
    let mut answer = Answer::default();
    answer.set_model(&prediction["model"]);
    match &prediction["output"] {
        Value::Array(pieces) => pieces.iter().for_each(|piece| answer.add_text(piece)),
        Value::Object(fields) if fields.contains_key("text") => answer.add_text(&fields["text"]),
        text @ (Value::String(_) | Value::Null) => answer.add_text(text),
        other => answer.reply.text = other.to_string(),
    }
    let count =
        |names: [&str; 2]| names.iter().find_map(|name| prediction["metrics"][name].as_u64());
    let input = count(["token_input_count", "input_token_count"]);
    let output = count(["token_output_count", "output_token_count"]);
    answer.reply.usage = input.zip(output).map(|(input_tokens, output_tokens)| Usage {
        input_tokens,
        output_tokens,
        ..Usage::default()
    });
    // There is no finish reason, so reaching the cap is the only sign of a cut.
    answer.reply.truncated = output.zip(token_cap).is_some_and(|(output, cap)| output >= cap);
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ChatMessage, Provider};

    #[test]
    fn reads_a_model_in_each_of_its_spellings() {
        for (text, version) in [
            ("o/n", None),
            ("o/n:abc", Some("abc")),
            ("https://replicate.com/o/n/api?tab=x", None),
            ("https://replicate.com/o/n/versions/abc", Some("abc")),
            ("https://api.replicate.com/v1/models/o/n/predictions", None),
        ] {
            let expected =
                ModelName { owner_and_name: "o/n".into(), version: version.map(Into::into) };
            assert_eq!(parse_model(text), Ok(expected), "{text}");
        }
        for text in ["n", "../account", "o/n/x", "o/n?x"] {
            assert!(parse_model(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sends_only_declared_inputs_within_their_bounds() {
        let messages = [
            (MessageRole::System, "S"),
            (MessageRole::User, "U"),
            (MessageRole::Assistant, "A"),
            (MessageRole::User, "V"),
        ];
        let tuning = crate::model::Tuning { temperature: Some(0.0), ..Default::default() };
        let request = ModelRequest {
            messages: messages.map(|(role, text)| ChatMessage::new(role, text)).into(),
            max_tokens: 8192,
            target: crate::model::Target {
                tuning,
                ..crate::session::tests::target(Provider::named("replicate"))
            },
            cache_key: None,
            schema: None,
            tools: Default::default(),
            can_compact: false,
            resume: None,
            timeout: None,
        };
        let dialogue = "User: U\n\nAssistant: A\n\nUser: V\n\nAssistant:";
        let sent = |declared| Value::from(input(&request, &declared).0);
        assert_eq!(sent(Value::Null), json!({"prompt": format!("S\n\n{dialogue}")}));
        assert_eq!(
            sent(
                json!({"system_prompt": {}, "max_new_tokens": {"maximum": 512}, "temperature": {"minimum": 0.01}})
            ),
            json!({"system_prompt": "S", "prompt": dialogue, "max_new_tokens": 512, "temperature": 0.01})
        );
    }
}
