//! The wire formats of the HTTP APIs, one to a file, and what they share.

mod adapt;
pub mod anthropic;
mod call;
pub mod chat_completions;
mod framing;
pub mod gemini;
pub mod ollama;
pub mod replicate;
pub mod responses;
pub mod stream;
mod token_limits;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tracing::debug;

use self::adapt::Adaptation;
use self::call::Call;
use self::replicate::Replicate;
use self::stream::{Answer, ReadDocument};
use super::endpoint::Endpoint;
use super::gate::Place;
use super::http::{self, Http};
use super::retry::Attempts;
use super::{Failure, Listener, StreamEvent};
use crate::model::cost::{Charge, Cost};
use crate::model::registry::Wire;
use crate::model::{Echo, Lacks, MediaKind, ModelRequest};
use crate::os::lock::locked;
use crate::setup::config::Config;

/// Each is a different change to one request. A refusal costs nothing.
const MOST_ADAPTATIONS: usize = 8;

/// The one place where a [`Wire`] is mapped to its code.
pub struct Wires {
    http: Arc<Http>,
    replicate: Replicate,
    ollama_context_tokens: u32,
    /// What has worked, by URL and model.
    adaptations: Mutex<HashMap<(String, String), Adaptation>>,
}

/// One attempt, ready to be sent.
struct Prepared {
    settings: Value,
    post: RequestBuilder,
    fold: ReadDocument,
}

impl Wires {
    pub fn new(config: &Config, http: Arc<Http>, cleanup: TaskTracker) -> Self {
        Self {
            replicate: Replicate::new(http.clone(), cleanup),
            http,
            ollama_context_tokens: config.ollama_context_tokens,
            adaptations: Mutex::default(),
        }
    }

    /// Tries until it has an answer. `wasted` outlives the call, which its deadline may cut off.
    pub async fn ask(
        &self,
        endpoint: &Endpoint,
        place: &Place<'_>,
        request: &ModelRequest,
        deadline: Instant,
        listener: &Listener,
        wasted: &mut Vec<Charge>,
    ) -> Result<Answer, Failure> {
        let key = (endpoint.shown_url(), request.target.model.clone());
        let mut adaptation = locked(&self.adaptations).get(&key).cloned().unwrap_or_default();
        if endpoint.wire == Wire::Replicate {
            let (request, withheld) = request.without(Lacks::ALL);
            let answer = self.replicate.predict(endpoint, &request, deadline, listener).await;
            return answer.map(|answer| answer.noting(withheld));
        }
        let has_images = request.media().any(|media| media.kind != MediaKind::Pdf);
        let is_blind = has_images
            && endpoint.wire == Wire::Ollama
            && ollama::is_blind(&self.http, endpoint, &request.target.model).await;
        let mut has_overrun = false;
        let (mut attempts, mut adaptations) = (Attempts::new(deadline, listener), 0);
        loop {
            let mut sending = place.request(deadline).await;
            let lacks = adaptation.lacks(endpoint);
            let (request, withheld) = request.without(Lacks {
                images: lacks.images || is_blind,
                tools: lacks.tools || has_overrun,
                ..lacks
            });
            let (request, call) = (&*request, adaptation.call(endpoint, &request));
            let Prepared { settings, post, fold } = self.prepare(endpoint, &call, &adaptation)?;
            let answer = match http::send(endpoint, post).await {
                Ok(response) => {
                    sending.accepted();
                    stream::read(endpoint, response, fold, listener).await
                }
                Err(failure) => Err(failure),
            };
            match answer {
                Ok(mut answer) => {
                    answer.reply.adapted = adaptation.notes(endpoint.label, request, &call);
                    answer.cap = Some(call.max_tokens);
                    if !call.tools.offered.is_empty() {
                        gather_calls(&mut answer, &call);
                    }
                    // Not every server heeds the switch, and none can call what is not declared.
                    if call.tools.must_answer && !answer.reply.calls.is_empty() {
                        wasted.push(Charge {
                            usage: answer.reply.usage,
                            cost: answer.reply.cost.unwrap_or(Cost::UNKNOWN),
                        });
                        listener(StreamEvent::Retrying {
                            cause: "It called a tool past its limit.".into(),
                            wait: Default::default(),
                        });
                        has_overrun = true;
                        continue;
                    }
                    if adaptations > 0 {
                        locked(&self.adaptations).insert(key, adaptation.lasting());
                    }
                    return Ok(answer.noting(withheld));
                }
                Err(failure)
                    if adaptations < MOST_ADAPTATIONS
                        && adaptation.learn(&failure, endpoint, request, &call, &settings) =>
                {
                    adaptations += 1;
                    debug!(?adaptation, "asking another way");
                }
                Err(failure) if failure.asks_for_fewer_requests() => {
                    attempts.after_refusal(failure, place, sending.refused()).await?
                }
                Err(mut failure) => {
                    drop(sending);
                    wasted.append(&mut failure.wasted);
                    attempts.after(failure).await?
                }
            }
        }
    }

    fn prepare(
        &self,
        endpoint: &Endpoint,
        call: &Call,
        adaptation: &Adaptation,
    ) -> Result<Prepared, Failure> {
        let prepared = |mut settings: Value,
                        request: &dyn Fn(&Value) -> Result<RequestBuilder, Failure>,
                        fold| {
            adaptation.prune(&mut settings);
            Ok(Prepared { post: request(&settings)?, settings, fold })
        };
        let http = &self.http;
        match call.wire {
            Wire::Anthropic => prepared(
                anthropic::settings(call),
                &|it| anthropic::request(http, endpoint, call, it),
                anthropic::fold as ReadDocument,
            ),
            Wire::ChatCompletions(dialect) => prepared(
                chat_completions::settings(call, dialect),
                &|it| chat_completions::request(http, endpoint, call, it, dialect),
                chat_completions::fold,
            ),
            Wire::Gemini => prepared(
                gemini::settings(call),
                &|it| gemini::request(http, endpoint, call, it),
                gemini::fold,
            ),
            Wire::Ollama => prepared(
                ollama::settings(call, self.ollama_context_tokens),
                &|it| ollama::request(http, endpoint, call, it),
                ollama::fold,
            ),
            Wire::Responses => prepared(
                responses::settings(call),
                &|it| responses::request(http, endpoint, call, it),
                responses::fold,
            ),
            Wire::Replicate => Err(Failure::rejected("Replicate's API does not stream.")),
        }
    }
}

fn gather_calls(answer: &mut Answer, call: &Call) {
    let gather = match call.wire {
        Wire::Anthropic => anthropic::gather_calls,
        Wire::ChatCompletions(_) => chat_completions::gather_calls,
        Wire::Gemini => gemini::gather_calls,
        Wire::Ollama => ollama::gather_calls,
        Wire::Responses => responses::gather_calls,
        Wire::Replicate => return,
    };
    gather(answer, call.tools.steps.len());
    let echo =
        Echo { wire: call::echo_name(call.wire).into(), items: std::mem::take(&mut answer.items) };
    answer.reply.echo = Some(echo.into());
}
