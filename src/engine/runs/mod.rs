//! Everything that may call a model.

pub mod chat;
pub mod end;
mod lending;
pub mod model_calls;
pub mod moderated;
pub mod panel;
pub mod planned;
pub mod resume;
pub mod review;
pub mod run;
pub mod start;
pub mod table;
mod team;
mod tool_calls;
mod turn_loop;
pub mod turns;

use std::sync::Arc;

use crate::engine::access::Access;
use crate::engine::connections::Connections;
use crate::engine::effects::Effects;
use crate::engine::logs::Logs;
use crate::engine::runtime::Runtime;
use crate::engine::seating::Seating;
use crate::engine::sessions::Sessions;
use crate::engine::spending::Spending;
use crate::engine::workspace::Workspace;
use crate::provider::Providers;
use crate::setup::config::Config;

/// Starts, continues and ends sessions. It is the only part that asks a model.
pub struct Runs {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    spending: Arc<Spending>,
    effects: Arc<Effects>,
    seating: Arc<Seating>,
    sessions: Arc<Sessions>,
    connections: Arc<Connections>,
    providers: Arc<Providers>,
}

impl Runs {
    #[expect(clippy::too_many_arguments, reason = "they are all that this part may touch")]
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        spending: &Arc<Spending>,
        effects: &Arc<Effects>,
        seating: &Arc<Seating>,
        sessions: &Arc<Sessions>,
        connections: &Arc<Connections>,
        providers: &Arc<Providers>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            spending: spending.clone(),
            effects: effects.clone(),
            seating: seating.clone(),
            sessions: sessions.clone(),
            connections: connections.clone(),
            providers: providers.clone(),
        })
    }
}
