//! What can be done with a session without calling a model.

pub mod control;
pub mod fork;
pub mod history;
pub mod lookup;
pub mod naming;

use std::sync::Arc;

use crate::engine::access::Access;
use crate::engine::effects::Effects;
use crate::engine::logs::Logs;
use crate::engine::runtime::Runtime;
use crate::engine::seating::Seating;
use crate::setup::config::Config;

/// Finds, reads, forks and steers sessions. Nothing here costs money.
pub struct Sessions {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    effects: Arc<Effects>,
    seating: Arc<Seating>,
}

impl Sessions {
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        effects: &Arc<Effects>,
        seating: &Arc<Seating>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            effects: effects.clone(),
            seating: seating.clone(),
        })
    }
}
