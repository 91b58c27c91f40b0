//! Memories, signals and mail, and who is there to get them.

pub mod collections;
pub mod inbox;
pub mod mail;
pub mod presence;
mod proposals;
pub mod recipients;
pub mod signals;
pub mod wake;

use std::sync::Arc;

use crate::collection::Collection;
use crate::engine::access::Access;
use crate::engine::logs::Logs;
use crate::engine::logs::ledger::Ledgers;
use crate::engine::runtime::Runtime;
use crate::engine::workspace::Workspace;
use crate::provider::Push;
use crate::setup::config::Config;

/// Reads and writes the collections.
pub struct Inboxes {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    push: Push,
    collections: Ledgers<Collection>,
}

impl Inboxes {
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        push: Push,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            push,
            collections: Ledgers::new(logs),
        })
    }
}
