//! What follows from a session in other logs.

pub mod floor;
pub mod handoff;
mod team;
pub mod work;

use std::sync::Arc;

use crate::engine::access::Access;
use crate::engine::inboxes::Inboxes;
use crate::engine::logs::Logs;
use crate::engine::tickets::Tickets;
use crate::engine::workspace::Workspace;

/// Plans a session's signals, acks and tickets in its log, and then writes them, once.
pub struct Effects {
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    inboxes: Arc<Inboxes>,
    tickets: Arc<Tickets>,
}

impl Effects {
    pub(super) fn new(
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        inboxes: &Arc<Inboxes>,
        tickets: &Arc<Tickets>,
    ) -> Arc<Self> {
        Arc::new(Self {
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            inboxes: inboxes.clone(),
            tickets: tickets.clone(),
        })
    }
}
