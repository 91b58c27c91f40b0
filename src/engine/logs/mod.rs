//! Reads and appends to the store's logs.

pub mod append;
mod copies;
pub mod drive_lock;
pub mod fork;
pub mod journal;
pub mod ledger;
pub mod media;
pub mod partials;
mod queue;
pub mod view;

use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::sync::watch;
use ulid::Ulid;

use crate::approval::Approvals;
use crate::child::git::InCheckout;
use crate::engine::runtime::Runtime;
use crate::engine::{Caller, Error, Result};
use crate::layout::Store;
use crate::log::{AppendLock, Log, LogError};
use crate::os::confined::Confined;
use crate::os::lock::locked;
use crate::projection::catalog::{self, Listed};
use crate::session::Scope;
use crate::setup::config::Config;
use crate::setup::projects::Project;

/// For what must happen once: the same `cause` gives the same id in any process.
pub(in crate::engine) fn derived_id(unix_millis: u64, cause: &str) -> Ulid {
    let digest = Sha256::digest(cause);
    Ulid::from_parts(
        unix_millis,
        digest[..10].iter().fold(0, |sum, byte| sum << 8 | u128::from(*byte)),
    )
}

/// Opens the store's logs, and gives out ids and locks. Every event is written through it.
pub struct Logs {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    approvals: Arc<Approvals>,
    store: Store,
    cache: Mutex<journal::Cache>,
    queues: queue::Queues,
    last_id: Mutex<Ulid>,
    hints: OnceLock<watch::Receiver<()>>,
    registered: Once,
}

impl Logs {
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        approvals: &Arc<Approvals>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            approvals: approvals.clone(),
            store: approvals.store(),
            cache: Mutex::default(),
            queues: Default::default(),
            last_id: Mutex::default(),
            hints: OnceLock::new(),
            registered: Once::new(),
        })
    }

    /// Every session, newest first, whoever may see it.
    pub(in crate::engine) fn catalog(&self, caller: &Caller) -> Result<Vec<Listed>> {
        Ok(catalog::list(&self.store, |id| self.is_driven(id), &caller.progress())?)
    }

    /// For an append to a log that is not a session's.
    pub(in crate::engine) fn lock_ledger(&self, log: &Log) -> Result<AppendLock, LogError> {
        self.queues.lock(log, &self.store.ledger_lock(log))
    }

    /// Deletes the snapshots of shared logs, and all that is known of their copies.
    pub(in crate::engine) fn forget_notes(&self) -> Result<()> {
        let folders = [ledger::SNAPSHOTS, copies::NOTES].map(|name| self.store.unstashed(name));
        Ok(folders.iter().try_for_each(Confined::remove_all)?)
    }

    pub(in crate::engine) fn store(&self) -> &Store {
        &self.store
    }

    pub(in crate::engine) fn approvals(&self) -> &Approvals {
        &self.approvals
    }

    /// The user's own, for this repository.
    pub(in crate::engine) fn own_folder(&self) -> Result<&Confined> {
        self.approvals
            .folder()
            .ok_or_else(|| Error::Setup("Approvals need a home folder. Set HOME.".into()))
    }

    /// Before a write.
    pub(in crate::engine) fn prepare_store(&self) -> Result<()> {
        self.register();
        Ok(self.store.prepare(|marker| {
            InCheckout::find(&self.config, marker).is_some_and(|marker| marker.is_on_a_branch())
        })?)
    }

    /// So that the user's other projects can find this one.
    pub(in crate::engine) fn register(&self) {
        self.registered.call_once(|| {
            if let Err(error) = Project::of(&self.config).register(&self.config) {
                tracing::debug!(%error, "the project is not listed");
            }
        });
    }

    /// So that nothing personal is added to a file that git tracks.
    fn check_private(&self, log: &Log) -> Result<()> {
        if log.file().is_within(&self.store.scope_folder(Scope::Personal)) {
            self.approvals.check_personal_folder(&self.store)?;
        }
        Ok(())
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
            let hint = self
                .runtime
                .shutdown()
                .run_until_cancelled(caller.cancelled.run_until_cancelled(hint));
            if !matches!(self.runtime.block_on(hint), Some(Some(Ok(Ok(()))))) {
                return Ok(None);
            }
        }
    }

    /// Increasing within this process, so that sessions started in one millisecond keep their order.
    pub(in crate::engine) fn new_id(&self) -> Ulid {
        let fresh = Ulid::from_parts(
            crate::os::machine::unix_millis().unsigned_abs(),
            crate::os::machine::random(),
        );
        let mut last = locked(&self.last_id);
        *last = if fresh.timestamp_ms() > last.timestamp_ms() { fresh } else { Ulid(last.0 + 1) };
        *last
    }

    pub(in crate::engine) fn with_new_ids<E>(
        &self,
        events: impl IntoIterator<Item = E>,
    ) -> Vec<(Ulid, E)> {
        events.into_iter().map(|event| (self.new_id(), event)).collect()
    }

    /// The folders in which a new session appears.
    pub fn session_folders(&self) -> Vec<Confined> {
        [self.store.session_folders(), vec![self.store.logs(Scope::Personal)]].concat()
    }
}
