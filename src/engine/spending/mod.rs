//! What has been spent, and the quota rules that limit it.

pub mod bills;
pub mod quotas;

use std::sync::{Arc, Mutex};

use crate::engine::access::Access;
use crate::engine::inboxes::Inboxes;
use crate::engine::logs::Logs;
use crate::engine::logs::ledger::Ledgers;
use crate::engine::workspace::Workspace;
use crate::model::bills::Bills;
use crate::setup::config::Config;
use crate::workspace::quota::Tally;

/// Counts bills, and judges each call by the quota rules.
pub struct Spending {
    config: Arc<Config>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    inboxes: Arc<Inboxes>,
    usage: Ledgers<Bills>,
    tallies: Ledgers<Tally>,
    recount: Mutex<quotas::Recount>,
}

impl Spending {
    pub(super) fn new(
        config: &Arc<Config>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        inboxes: &Arc<Inboxes>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            inboxes: inboxes.clone(),
            usage: Ledgers::new(logs),
            tallies: Ledgers::new(logs),
            recount: Mutex::default(),
        })
    }
}
