//! Personas, prompts, skills and settings.

pub mod documents;
pub mod personas;
pub mod roster;
pub mod settings;

use std::sync::{Arc, OnceLock};

use tokio::sync::watch;

use crate::engine::logs::Logs;
use crate::engine::logs::ledger::Ledgers;
use crate::persona::Library;
use crate::setup::config::Config;
use crate::workspace::WorkspaceState;

/// A project's personas, prompts, skills and settings, and the log that they share with its backlog.
pub struct Workspace {
    config: Arc<Config>,
    logs: Arc<Logs>,

    personas: Arc<Library>,
    ledgers: Ledgers<WorkspaceState>,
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
            ledgers: Ledgers::default(),
            persona_hints: OnceLock::new(),
        })
    }
}
