//! Asks a model. Wire formats stay in here; what leaves is a [`Reply`] or a [`Failure`], with no
//! key in either. Dropping a call's future abandons it and cleans up.

mod api_error;
mod catalogue;
mod cli;
mod complaint;
#[cfg_attr(not(feature = "embedded"), path = "embedded/absent.rs")]
mod embedded;
mod endpoint;
mod failure;
mod fit;
#[cfg(all(unix, any(test, fuzzing)))]
pub mod fuzzing;
mod gate;
mod http;
mod listing;
mod network;
mod prices;
mod push;
mod reasoning;
mod retry;
mod survey;
mod target;
#[cfg(test)]
mod tests;
mod tidy;
mod urls;
mod wire;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use camino::Utf8PathBuf;
pub use catalogue::date as catalogue_date;
use embedded::Embedded;
use endpoint::Endpoint;
pub use endpoint::is_listed;
pub use failure::Failure;
pub use fit::{Fitted, UNKNOWN_MODEL_CAP};
use gate::Gate;
use http::Http;
pub use listing::Offer;
pub use prices::Prices;
pub use push::Push;
pub use survey::{Usable, Wanted};
pub use target::{default_model, first_servable, is_for_another_host, target};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::debug;
use wire::Wires;
use wire::stream::Answer;

use crate::model::cost::{Basis, Charge};
use crate::model::registry::{AgentCli, Transport};
use crate::model::{FailureKind, Lacks, ModelRequest, Provider, Reply, Target};
use crate::os::lock::locked;
use crate::setup::config::Config;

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
    /// By provider and URL.
    gates: Mutex<HashMap<String, Arc<Gate>>>,
}

impl Providers {
    /// Work that must finish before the process exits is tracked in `cleanup`.
    pub fn new(config: Arc<Config>, cleanup: TaskTracker) -> Self {
        let http = Arc::new(Http::new(config.clone()));
        Self {
            embedded: Embedded::default(),
            gates: Mutex::default(),
            wires: Wires::new(&config, http.clone(), cleanup),
            http,
            config,
        }
    }

    /// What can be known to fail without spending anything.
    pub fn check(&self, target: &Target) -> Result<(), Failure> {
        match target.provider.row().transport {
            Transport::Http(_) | Transport::Own => self.endpoint(target).map(drop),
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
        let (request, withheld) = match provider.row().transport {
            Transport::Http(_) | Transport::Own => (Cow::Borrowed(request), Default::default()),
            _ => request.without(Lacks::ALL),
        };
        let request = &*request;
        let answer = match provider.row().transport {
            // It keeps its own deadline, so as to report what the program had printed by then.
            Transport::Cli(cli) => cli::ask(&self.config, cli, request, deadline, late).await,
            Transport::Embedded => {
                let asking = self.embedded.ask(&self.config, request, listener);
                timeout_at(deadline, asking).await.unwrap_or(Err(late))
            }
            Transport::Http(_) | Transport::Own => {
                self.ask_api(request, timeout, listener, &mut wasted).await.unwrap_or(Err(late))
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
        match answer.and_then(|answer| self.tidy(request, answer.noting(withheld))) {
            Ok(reply) => {
                let cost = reply.cost.unwrap_or_else(|| {
                    prices.estimate(&request.target, reply.model.as_deref(), reply.usage)
                });
                Ok(Reply { cost: Some(cost), wasted: priced(Vec::new()), ..reply })
            }
            Err(failure) => Err(Failure {
                message: self.for_the_log(failure.message),
                wasted: priced(failure.wasted),
                ..failure
            }),
        }
    }

    /// `None` if the time ran out. It starts once the endpoint's cap has room for the call.
    async fn ask_api(
        &self,
        request: &ModelRequest,
        timeout: Duration,
        listener: &Listener,
        wasted: &mut Vec<Charge>,
    ) -> Option<Result<Answer, Failure>> {
        let endpoint = match self.endpoint(&request.target) {
            Ok(endpoint) => endpoint,
            Err(failure) => return Some(Err(failure)),
        };
        let name = format!("{} {}", request.target.provider, endpoint.shown_url());
        let gate = locked(&self.gates).entry(name).or_default().clone();
        let place = gate.enter(endpoint.max_concurrent).await;
        let deadline = Instant::now() + timeout;
        timeout_at(deadline, self.wires.ask(&endpoint, &place, request, deadline, listener, wasted))
            .await
            .ok()
    }

    /// A remedy may name one of the user's own files, and logs are shared.
    fn for_the_log(&self, message: String) -> String {
        let message = self.config.secrets.scrub(message);
        match self.config.places.home.as_ref().filter(|home| home.parent().is_some()) {
            Some(home) => message.replace(&format!(" {home}/"), " ~/"),
            None => message,
        }
    }

    fn endpoint(&self, target: &Target) -> Result<Endpoint, Failure> {
        Ok(Endpoint::resolve(&self.config, target.provider, target.base_url.as_deref())?
            .for_model(&target.model))
    }

    /// Whether it is a server of the user's own on this machine, which is unlikely to charge.
    pub fn is_self_hosted(&self, target: &Target) -> bool {
        (target.provider.is_own() || target.provider.takes_base_url())
            && self.endpoint(target).is_ok_and(|it| it.is_loopback())
    }

    /// With this machine's proxies and certificates.
    pub fn http_client(&self, url: &url::Url) -> Result<reqwest::Client, Failure> {
        self.http.client(url).cloned()
    }

    /// The configured URL of a provider, fit to be shown.
    pub fn url(&self, provider: Provider) -> Option<String> {
        Endpoint::resolve(&self.config, provider, None).ok().map(|endpoint| endpoint.shown_url())
    }

    pub fn cli_path(&self, cli: AgentCli) -> Result<Utf8PathBuf, Failure> {
        cli::locate(&self.config, cli)
    }
}
