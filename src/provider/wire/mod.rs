//! The wire formats of the HTTP APIs, one to a file, and the stream reader that they share.

pub mod anthropic;
pub mod chat_completions;
mod framing;
pub mod ollama;
pub mod replicate;
pub mod stream;

use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use self::chat_completions::UsageRequest;
use self::replicate::Replicate;
use self::stream::{Answer, ReadDocument};
use super::endpoint::Endpoint;
use super::http::Http;
use super::retry::Attempts;
use super::{Failure, Listener};
use crate::model::ModelRequest;
use crate::model::cost::Charge;
use crate::model::registry::Wire;
use crate::setup::config::Config;

/// The one place where a [`Wire`] is mapped to its code.
pub struct Wires {
    http: Arc<Http>,
    replicate: Replicate,
    ollama_context_tokens: u32,
}

impl Wires {
    pub fn new(config: &Config, http: Arc<Http>, cleanup: TaskTracker) -> Self {
        Self {
            replicate: Replicate::new(http.clone(), cleanup),
            http,
            ollama_context_tokens: config.ollama_context_tokens,
        }
    }

    /// Tries until it has an answer. `wasted` outlives the call, which its deadline may cut off.
    pub async fn ask(
        &self,
        endpoint: &Endpoint,
        request: &ModelRequest,
        deadline: Instant,
        listener: &Listener,
        wasted: &mut Vec<Charge>,
    ) -> Result<Answer, Failure> {
        let http = &self.http;
        let mut attempts = Attempts::new(deadline, listener);
        let mut usage = UsageRequest::Sent;
        loop {
            let (post, fold): (_, ReadDocument) = match endpoint.api.wire {
                Wire::Anthropic => (anthropic::request(http, endpoint, request), anthropic::fold),
                Wire::ChatCompletions(dialect) => (
                    chat_completions::request(http, endpoint, request, dialect, usage),
                    chat_completions::fold,
                ),
                Wire::Ollama => (
                    ollama::request(http, endpoint, request, self.ollama_context_tokens),
                    ollama::fold,
                ),
                Wire::Replicate => {
                    return self.replicate.predict(endpoint, request, deadline, listener).await;
                }
            };
            match stream::attempt(endpoint, post?, fold, listener).await {
                Ok(answer) => return Ok(answer),
                Err(failure)
                    if usage == UsageRequest::Sent
                        && chat_completions::rejects_stream_options(&failure) =>
                {
                    usage = UsageRequest::LeftOut
                }
                Err(mut failure) => {
                    wasted.append(&mut failure.wasted);
                    attempts.after(failure).await?
                }
            }
        }
    }
}
