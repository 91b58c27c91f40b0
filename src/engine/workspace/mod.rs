//! Personas, prompts, skills and settings.

pub mod documents;
pub mod personas;
mod safeguards;
pub mod settings;
pub mod tables;
pub mod teams;
pub mod throwaway;
pub mod yaml_files;

use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::watch;

use crate::base::time::Time;
use crate::engine::logs::Logs;
use crate::engine::logs::ledger::{Entries, Ledgers};
use crate::engine::{Caller, Result};
use crate::persona::Library;
use crate::projection::Need;
use crate::setup::config::Config;
use crate::workspace::WorkspaceState;

/// A project's personas, prompts, skills and settings, and the log that they share with its backlog.
pub struct Workspace {
    config: Arc<Config>,
    logs: Arc<Logs>,
    personas: Arc<Library>,
    ledgers: Ledgers<WorkspaceState>,
    own_changes: Mutex<safeguards::OwnChanges>,
    persona_hints: OnceLock<watch::Receiver<()>>,
}

impl Workspace {
    pub(super) fn new(
        config: &Arc<Config>,
        logs: &Arc<Logs>,
        personas: &Arc<Library>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            logs: logs.clone(),
            personas: personas.clone(),
            ledgers: Ledgers::new(logs),
            own_changes: Mutex::default(),
            persona_hints: OnceLock::new(),
        })
    }

    pub(in crate::engine) fn read<T>(
        &self,
        caller: &Caller,
        look: impl FnOnce(&WorkspaceState) -> T,
    ) -> Result<T> {
        self.ledgers.read(caller, &self.logs.store().workspace(), Need::All, look)
    }

    /// As [`Self::read`], but a log that cannot be read to its end is an error.
    pub(in crate::engine) fn read_whole<T>(
        &self,
        look: impl FnOnce(&WorkspaceState) -> T,
    ) -> Result<T> {
        self.ledgers.read_whole(&self.logs.store().workspace(), look)
    }

    /// As [`Self::read_whole`], of what this checkout has to commit.
    pub(in crate::engine) fn read_own_copy<T>(
        &self,
        look: impl FnOnce(&WorkspaceState) -> T,
    ) -> Result<T> {
        self.ledgers.read_file(&self.logs.store().workspace(), look)
    }

    pub(in crate::engine) fn change<T>(
        &self,
        caller: &Caller,
        decide: impl FnMut(&WorkspaceState, Time) -> Result<(Entries<WorkspaceState>, T)>,
    ) -> Result<T> {
        self.ledgers.commit(caller, &self.logs.store().workspace(), Need::All, decide)
    }
}
