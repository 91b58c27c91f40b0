//! Asks a model. Wire formats stay in here; what leaves is a [`Reply`] or a [`Failure`], with no
//! key in either. Dropping a call's future abandons it and cleans up.

mod cli;
#[cfg_attr(not(feature = "embedded"), path = "embedded/absent.rs")]
mod embedded;
mod endpoint;
mod failure;
#[cfg(all(unix, any(test, fuzzing)))]
pub mod fuzzing;
mod http;
mod prices;
mod push;
mod reasoning;
mod retry;
mod survey;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use embedded::Embedded;
use endpoint::{Endpoint, profile};
pub use endpoint::{default_model, is_listed, target};
pub use failure::Failure;
use http::Http;
pub use prices::Prices;
use retry::Attempts;
pub use survey::Usable;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use wire::replicate::Replicate;
use wire::stream::{Answer, Fold};
use wire::{anthropic, chat_completions, ollama, stream};

use crate::base::{limits, text};
use crate::model::cost::{Basis, Charge};
use crate::model::{FailureKind, ModelRequest, Provider, Reply, Target};
use crate::setup::config::Config;

/// No real context window is smaller, so a lower count is not the sign of a cut.
const SMALLEST_WINDOW_TOKENS: u64 = 256;

/// News of a call under way.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StreamEvent {
    Text(String),
    /// The text so far is void.
    Retrying {
        cause: String,
        wait: Duration,
    },
}

/// News of a model's download.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "embedded"), expect(dead_code, reason = "only that provider downloads"))]
pub enum Download<'a> {
    Starting { name: &'a str, bytes: u64, into: &'a camino::Utf8Path },
    Progress { done: u64, total: u64 },
}

pub type Listener = dyn Fn(StreamEvent) + Send + Sync;

pub struct Providers {
    config: Arc<Config>,
    http: Arc<Http>,
    replicate: Replicate,
    embedded: Embedded,
}

impl Providers {
    /// Work that must finish before the process exits is tracked in `cleanup`.
    pub fn new(config: Arc<Config>, cleanup: TaskTracker) -> Self {
        let http = Arc::new(Http::new(config.idle_timeout));
        Self {
            embedded: Embedded::default(),
            replicate: Replicate::new(http.clone(), cleanup),
            http,
            config,
        }
    }

    /// What can be known to fail without spending anything.
    pub fn check(&self, target: &Target) -> Result<(), Failure> {
        if target.is_live() {
            Ok(())
        } else if target.provider == Provider::Embedded {
            Embedded::check()
        } else if target.provider.is_cli() {
            self.cli_path(target.provider).map(drop)
        } else {
            self.endpoint(target).map(drop)
        }
    }

    /// Downloads the model, if it is one that runs here and is not here yet.
    pub async fn fetch(
        &self,
        target: &Target,
        progress: &(dyn Fn(Download) + Sync),
    ) -> Result<(), Failure> {
        if target.provider == Provider::Embedded {
            self.embedded.fetch(&self.config, target, progress).await
        } else {
            Ok(())
        }
    }

    pub async fn complete(
        &self,
        request: &ModelRequest,
        listener: &Listener,
    ) -> Result<Reply, Failure> {
        self.fetch(&request.target, &|_| {}).await?;
        let provider = request.target.provider;
        let (timeout, setting) = match request.timeout {
            Some(timeout) => (timeout, "`timeout`"),
            None if provider.is_cli() => (self.config.cli_timeout, "ROUNDTABLE_LLM_TIMEOUT_MS"),
            None => (self.config.timeout, "ROUNDTABLE_LLM_TIMEOUT_MS"),
        };
        let deadline = Instant::now() + timeout;
        let late = Failure::timed_out(profile(provider).label, timeout, setting);
        let mut wasted = Vec::new();
        let answer = if provider.is_cli() {
            cli::ask(&self.config, request, deadline, late).await
        } else {
            tokio::time::timeout_at(deadline, self.ask(request, deadline, listener, &mut wasted))
                .await
                .unwrap_or(Err(late))
        };
        let prices = Prices::load(&self.config);
        let mut priced = |last: Vec<Charge>| {
            wasted.extend(last);
            for charge in wasted.iter_mut().filter(|charge| charge.cost.basis == Basis::Unknown) {
                charge.cost = prices.estimate(&request.target, None, charge.usage);
            }
            std::mem::take(&mut wasted)
        };
        match answer.and_then(|answer| self.tidy(request, answer)) {
            Ok(reply) => {
                let cost = reply.cost.unwrap_or_else(|| {
                    prices.estimate(&request.target, reply.model.as_deref(), reply.usage)
                });
                Ok(Reply { cost: Some(cost), wasted: priced(Vec::new()), ..reply })
            }
            Err(failure) => Err(Failure {
                message: self.config.secrets.scrub(failure.message),
                wasted: priced(failure.wasted),
                ..failure
            }),
        }
    }

    /// `wasted` outlives the call, which its deadline may cut off.
    async fn ask(
        &self,
        request: &ModelRequest,
        deadline: Instant,
        listener: &Listener,
        wasted: &mut Vec<Charge>,
    ) -> Result<Answer, Failure> {
        let provider = request.target.provider;

        if provider == Provider::Embedded {
            return self.embedded.ask(&self.config, request, listener).await;
        }
        let (http, endpoint) = (&self.http, &self.endpoint(&request.target)?);

        let mut attempts = Attempts::new(deadline, listener);
        let mut ask_usage = true;
        loop {
            let (post, fold): (_, Fold) = match provider {
                Provider::Anthropic => {
                    (anthropic::request(http, endpoint, request), anthropic::fold)
                }
                Provider::Ollama => (
                    ollama::request(http, endpoint, request, self.config.ollama_context_tokens),
                    ollama::fold,
                ),
                Provider::Openai | Provider::Together | Provider::OpenaiCompatible => (
                    chat_completions::request(http, endpoint, request, ask_usage),
                    chat_completions::fold,
                ),
                Provider::Replicate => {
                    return self.replicate.predict(endpoint, request, deadline, listener).await;
                }
                Provider::Claude
                | Provider::Codex
                | Provider::Gemini
                | Provider::Embedded
                | Provider::Live => return Err(endpoint::no_api(provider)),
            };
            match stream::attempt(endpoint, post?, fold, listener).await {
                Ok(answer) => return Ok(answer),
                Err(failure) if ask_usage && chat_completions::rejects_stream_options(&failure) => {
                    ask_usage = false
                }
                Err(mut failure) => {
                    wasted.append(&mut failure.wasted);
                    attempts.after(failure).await?
                }
            }
        }
    }

    fn tidy(
        &self,
        request: &ModelRequest,
        Answer { mut reply, refusal, .. }: Answer,
    ) -> Result<Reply, Failure> {
        let provider = request.target.provider;
        let secrets = &self.config.secrets;
        limits::REPLY
            .check("The reply", reply.text.len())
            .map_err(|over| Failure::from(over).after_paying_for(&reply))?;
        // Claude and the CLIs never reason inline, but other models use Anthropic's API too.
        let is_plain = provider.is_cli() || request.target.model.starts_with("claude-");
        reply.text = secrets.scrub(if is_plain {
            reply.text.trim().to_owned()
        } else {
            reasoning::strip(&reply.text, reply.truncated)
        });
        for label in [&mut reply.model, &mut reply.stop_reason].into_iter().flatten() {
            *label = text::one_line(&secrets.scrub(label.as_str()), 200);
        }
        if reply.text.is_empty() {
            return Err(empty_reply(provider, &reply, &secrets.scrub(refusal)));
        }
        // Ollama's other two APIs cut a long prompt and say nothing. A word is at least a token.
        if matches!(provider, Provider::OpenaiCompatible | Provider::Anthropic)
            && let Some(counted @ SMALLEST_WINDOW_TOKENS..) =
                reply.usage.map(|usage| usage.input_tokens)
        {
            let words = request
                .messages
                .iter()
                .map(|message| message.content.split_ascii_whitespace().count());
            reply.prompt_cut = counted < words.sum::<usize>() as u64;
        }
        Ok(reply)
    }

    fn endpoint(&self, target: &Target) -> Result<Endpoint, Failure> {
        Endpoint::resolve(&self.config, target.provider, target.base_url.as_deref())
    }

    /// The configured URL of a provider, fit to be shown.
    pub fn url(&self, provider: Provider) -> Option<String> {
        Endpoint::resolve(&self.config, provider, None).ok().map(|endpoint| endpoint.shown_url())
    }

    pub fn cli_path(&self, provider: Provider) -> Result<Utf8PathBuf, Failure> {
        cli::locate(&self.config, provider)
    }

    pub async fn ollama_models(&self) -> Result<Vec<String>, Failure> {
        ollama::models(&self.http, &Endpoint::resolve(&self.config, Provider::Ollama, None)?).await
    }
}

fn empty_reply(provider: Provider, reply: &Reply, refusal: &str) -> Failure {
    let reason = reply.stop_reason.as_deref().unwrap_or("none given");
    let advice = if reply.truncated && !crate::model::is_filter(reason) {
        "The token cap was reached before any answer, as when reasoning uses it up: raise ROUNDTABLE_MAX_TOKENS, or max_tokens.".into()
    } else if refusal.is_empty() {
        "Try again, or use another model.".into()
    } else {
        format!("It refused: {} Rephrase the request.", text::one_line(refusal, 600))
    };
    let label = profile(provider).label;
    let message = format!("{label} gave an empty reply (finish reason: {reason}). {advice}");
    Failure {
        cli: reply.cli.clone(),
        ..Failure::new(FailureKind::Unavailable, message).after_paying_for(reply)
    }
}
