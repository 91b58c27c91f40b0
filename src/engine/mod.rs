//! The only place where logs, rules, personas and providers meet.
//!
//! Everything here blocks, and reads top to bottom; only model calls run on the async runtime.
//! Call it from a thread that may wait.

mod access;
mod caller;
mod effects;
mod error;
mod inboxes;
mod logs;
mod runs;
mod seating;
mod sessions;
mod spending;
mod tickets;
mod upkeep;
mod workspace;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

pub use access::tokens::new_secret;
pub use caller::Caller;
pub use error::{Error, Result};
pub use inboxes::collections::{Found, NewMemory, Sent};
pub use inboxes::presence::{Presence, Present, Window};
pub use inboxes::signals::{Inbox, InboxSignal};
pub use runs::moderated::ModeratorOptions;
pub use runs::panel::{CliOptions, PanelRequest};
pub use runs::resume::{Resume, SummaryDelivery};
pub use runs::run::{Progress, Run, RunOutcome};
pub use runs::start::{SessionOptions, Start};
pub use seating::ModelChoice;
pub use sessions::fork::Fork;
pub use sessions::history::{Hit, Query};
pub use sessions::lookup::{Condition, SessionRef, View};
pub use spending::quotas::NewRule;
pub use tickets::{TicketChange, TicketFields};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use ulid::Ulid;
pub use upkeep::doctor::{Check, Health};
pub use upkeep::init::Init;
pub use workspace::documents::{Edit, SavedDocument};

use crate::base::limits::Limit;
use crate::collection::Collection;
use crate::layout::Store;
use crate::os::lock::locked;
use crate::persona::Library;
use crate::provider::Providers;
use crate::session::Scope;
use crate::setup::config::Config;
use crate::token::Tokens;
use crate::workspace::Workspace;
use crate::workspace::quota::Tally;

pub struct Engine {
    pub config: Arc<Config>,
    pub store: Store,
    pub personas: Library,
    pub providers: Providers,
    runtime: Handle,
    shutdown: CancellationToken,
    /// Runs, and whatever else must finish before the process exits.
    work: TaskTracker,
    cache: Mutex<logs::journal::Cache>,
    collections: logs::ledger::Ledgers<Collection>,
    usage: logs::ledger::Ledgers<crate::model::bills::Bills>,
    tokens: logs::ledger::Ledgers<Tokens>,
    workspace: logs::ledger::Ledgers<Workspace>,
    tallies: logs::ledger::Ledgers<Tally>,
    recount: Mutex<spending::quotas::Recount>,
    email: OnceLock<Option<String>>,
    last_id: Mutex<Ulid>,
    hints: OnceLock<watch::Receiver<()>>,
    persona_hints: OnceLock<watch::Receiver<()>>,
}

impl Engine {
    /// Reads no log and opens no connection.
    pub fn new(config: Config, runtime: Handle) -> Arc<Self> {
        let config = Arc::new(config);
        let work = TaskTracker::new();
        Arc::new(Self {
            store: Store::at(config.places.store.clone()),
            personas: Library::new(&config),
            providers: Providers::new(config.clone(), work.clone()),
            config,
            runtime,
            shutdown: CancellationToken::new(),
            work,
            cache: Mutex::default(),
            collections: logs::ledger::Ledgers::default(),
            usage: logs::ledger::Ledgers::default(),
            tokens: logs::ledger::Ledgers::default(),
            workspace: logs::ledger::Ledgers::default(),
            tallies: logs::ledger::Ledgers::default(),
            recount: Mutex::default(),
            email: OnceLock::new(),
            last_id: Mutex::default(),
            hints: OnceLock::new(),
            persona_hints: OnceLock::new(),
        })
    }

    /// Cancel it to abort every model call; each run then records why it ended.
    pub fn shutdown(&self) -> &CancellationToken {
        &self.shutdown
    }

    /// Completes when no run is left and every abandoned call has been cleaned up.
    pub async fn drained(&self) {
        self.work.close();
        self.work.wait().await;
    }

    /// Fires whenever a log may have changed, in any process. The watching starts with the first call.
    pub fn store_hints(&self) -> watch::Receiver<()> {
        let hints = self.hints.get_or_init(|| {
            let (hint, hints) = watch::channel(());
            crate::os::watch::spawn(
                self.store.log_folders(),
                Duration::from_millis(2),
                move || hint.send(()).is_ok(),
            );
            hints
        });
        hints.clone()
    }

    /// Fires after each change to a persona file from now on.
    pub fn persona_hints(&self) -> watch::Receiver<()> {
        let mut hints = self
            .persona_hints
            .get_or_init(|| {
                let (hint, hints) = watch::channel(());
                self.personas.watch(move || hint.send(()).is_ok());
                hints
            })
            .clone();
        hints.mark_unchanged();
        hints
    }

    /// Of what a caller starts without naming one.
    fn default_scope(&self, caller: &Caller) -> Scope {
        self.config.scope.unwrap_or(if caller.is_remote() {
            Scope::Personal
        } else {
            Scope::Shared
        })
    }

    /// Looks again after each change in the store, until `look` finds something, `timeout` passes
    /// or the caller leaves.
    pub fn await_change<T>(
        &self,
        caller: &Caller,
        timeout: Duration,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (mut hints, deadline) = (self.store_hints(), tokio::time::Instant::now() + timeout);
        loop {
            hints.mark_unchanged();
            if let Some(found) = look()? {
                return Ok(Some(found));
            }
            let hint = async { tokio::time::timeout_at(deadline, hints.changed()).await };
            let hint =
                self.shutdown.run_until_cancelled(caller.cancelled.run_until_cancelled(hint));
            if !matches!(self.block_on(hint), Some(Some(Ok(Ok(()))))) {
                return Ok(None);
            }
        }
    }

    /// Starts `work` on a thread that may block. It outlives its future, and a panic in it is an error.
    pub fn blocking<T: Send + 'static, F: FnOnce(&Arc<Self>) -> Result<T> + Send + 'static>(
        self: &Arc<Self>,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let engine = self.clone();
        let running = self.runtime.spawn_blocking(move || work(&engine));
        async { running.await.unwrap_or_else(|panic| Err(Error::Internal(panic.to_string()))) }
    }

    /// An error as it may be shown.
    pub fn explain(&self, error: &Error) -> String {
        self.config.secrets.scrub(error.to_string())
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Increasing within this process, so that sessions started in one millisecond keep their order.
    fn new_id(&self) -> Ulid {
        let fresh = Ulid::from_parts(
            crate::os::machine::unix_millis().unsigned_abs(),
            crate::os::machine::random(),
        );
        let mut last = locked(&self.last_id);
        *last = if fresh.timestamp_ms() > last.timestamp_ms() { fresh } else { Ulid(last.0 + 1) };
        *last
    }

    fn with_new_ids<E>(&self, events: impl IntoIterator<Item = E>) -> Vec<(Ulid, E)> {
        events.into_iter().map(|event| (self.new_id(), event)).collect()
    }

    /// Text on its way into a log: within its limit, and with no key in it.
    fn admit(&self, what: &str, text: &str, limit: Limit) -> Result<String> {
        limit.check(what, text.len())?;
        Ok(self.config.secrets.scrub(text))
    }

    fn admit_message(&self, what: &str, text: &str) -> Result<String> {
        if text.trim().is_empty() {
            return Err(Error::Invalid(format!("{what} is empty. Give it some text.")));
        }
        self.admit(what, text, crate::base::limits::MESSAGE)
    }
}
