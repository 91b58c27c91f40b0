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
use endpoint::Endpoint;
pub use endpoint::{default_model, is_listed, target};
pub use failure::Failure;
use http::Http;
pub use prices::Prices;
pub use push::Push;
pub use survey::Usable;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::debug;
use wire::stream::Answer;
use wire::{Wires, ollama};

use crate::base::{limits, text};
use crate::model::cost::{Basis, Charge};
use crate::model::registry::{AgentCli, Transport};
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

/// Is told of a call's text and retries as they come.
pub type Listener = dyn Fn(StreamEvent) + Send + Sync;

/// Sends a request to whichever provider it names.
pub struct Providers {
    config: Arc<Config>,
    http: Arc<Http>,
    wires: Wires,
    embedded: Embedded,
}

impl Providers {
    /// Work that must finish before the process exits is tracked in `cleanup`.
    pub fn new(config: Arc<Config>, cleanup: TaskTracker) -> Self {
        let http = Arc::new(Http::new(config.idle_timeout));
        Self {
            embedded: Embedded::default(),
            wires: Wires::new(&config, http.clone(), cleanup),
            http,
            config,
        }
    }

    /// What can be known to fail without spending anything.
    pub fn check(&self, target: &Target) -> Result<(), Failure> {
        match target.provider.row().transport {
            Transport::Http(_) => self.endpoint(target).map(drop),
            Transport::Cli(cli) => self.cli_path(cli).map(drop),
            Transport::Embedded => Embedded::check(),
            Transport::Live => Ok(()),
        }
    }

    /// Downloads the model, if it is one that runs here and is not here yet.
    pub async fn fetch(
        &self,
        target: &Target,
        progress: &(dyn Fn(Download) + Sync),
    ) -> Result<(), Failure> {
        if target.provider.is_embedded() {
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
        let late = Failure::timed_out(provider.row().label, timeout, setting);
        let mut wasted = Vec::new();
        debug!(target = %request.target, "call started");
        let answer = match provider.row().transport {
            // It keeps its own deadline, so as to report what the program had printed by then.
            Transport::Cli(cli) => cli::ask(&self.config, cli, request, deadline, late).await,
            Transport::Embedded => {
                let asking = self.embedded.ask(&self.config, request, listener);
                timeout_at(deadline, asking).await.unwrap_or(Err(late))
            }
            Transport::Http(_) => {
                let asking = async {
                    let endpoint = self.endpoint(&request.target)?;
                    self.wires.ask(&endpoint, request, deadline, listener, &mut wasted).await
                };
                timeout_at(deadline, asking).await.unwrap_or(Err(late))
            }
            Transport::Live => Err(endpoint::no_api(provider)),
        };
        debug!(failure = ?answer.as_ref().err().map(|failure| failure.kind), "call ended");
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
            reasoning::strip(&reply)
        });
        for label in [&mut reply.model, &mut reply.stop_reason].into_iter().flatten() {
            *label = text::one_line(&secrets.scrub(label.as_str()), 200);
        }
        if reply.text.is_empty() {
            return Err(empty_reply(provider, &reply, &secrets.scrub(refusal)));
        }
        // A word is at least a token.
        if provider.api().is_some_and(|api| api.may_cut_prompt)
            && let Some(counted @ SMALLEST_WINDOW_TOKENS..) =
                reply.usage.map(|usage| usage.input_tokens)
        {
            let words = request
                .messages
                .iter()
                .map(|message| message.text().split_ascii_whitespace().count());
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

    pub fn cli_path(&self, cli: AgentCli) -> Result<Utf8PathBuf, Failure> {
        cli::locate(&self.config, cli)
    }

    pub async fn ollama_models(&self, provider: Provider) -> Result<Vec<String>, Failure> {
        ollama::models(&self.http, &Endpoint::resolve(&self.config, provider, None)?).await
    }
}

fn empty_reply(provider: Provider, reply: &Reply, refusal: &str) -> Failure {
    let reason = reply.stop_reason.as_deref().unwrap_or("none given");
    let advice = if reply.truncated && !crate::model::is_filter(reason) {
        "The token cap was reached before any answer, as when reasoning uses it up: raise \
         ROUNDTABLE_MAX_TOKENS, or max_tokens."
            .into()
    } else if refusal.is_empty() {
        "Try again, or use another model.".into()
    } else {
        format!("It refused: {} Rephrase the request.", text::one_line(refusal, 600))
    };
    let label = provider.row().label;
    let message = format!("{label} gave an empty reply (finish reason: {reason}). {advice}");
    Failure {
        cli: reply.cli.clone(),
        ..Failure::new(FailureKind::Unavailable, message).after_paying_for(reply)
    }
}
