//! Evaluations. Each call is a turn of a session whose id follows from what it asks, so asking again
//! finds it.

mod from_git;
pub mod judge;
pub mod plan;
pub mod run;
mod trial;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::time::Time;
use crate::base::{limits, text};
use crate::engine::logs::Logs;
use crate::engine::runs::Runs;
use crate::engine::runtime::Runtime;
use crate::engine::sessions::Sessions;
use crate::engine::workspace::Workspace;
use crate::engine::{Caller, Error, Result};
use crate::eval::report::Report;
use crate::os::confined::Confined;
use crate::os::disk::Durability;
use crate::session::Scope;
use crate::setup::config::Config;

/// Runs evaluations, and keeps the latest report of each.
pub struct Evals {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    workspace: Arc<Workspace>,
    sessions: Arc<Sessions>,
    runs: Arc<Runs>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedReport {
    pub id: String,
    /// The file of its cases.
    pub source: String,
    pub user: String,
    pub at: Time,
    /// What its sessions have cost, each counted once, a judge's too.
    pub spent: String,
    #[serde(flatten)]
    pub report: Report,
}

impl Evals {
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        workspace: &Arc<Workspace>,
        sessions: &Arc<Sessions>,
        runs: &Arc<Runs>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            workspace: workspace.clone(),
            sessions: sessions.clone(),
            runs: runs.clone(),
        })
    }

    /// Git must have brought nothing into it.
    fn folder(&self) -> Result<Confined> {
        self.logs.approvals().check_personal_folder(self.logs.store())?;
        Ok(self.logs.store().evals().join("reports"))
    }

    fn keep(&self, saved: &SavedReport) -> Result<()> {
        Ok(self
            .folder()?
            .join(format!("{}.json", saved.id))
            .replace(&serde_json::to_vec(saved).unwrap_or_default(), Durability::Synced)?)
    }

    /// The newest first.
    pub fn reports(&self, caller: &Caller) -> Result<Vec<SavedReport>> {
        let folder = self.folder()?;
        let files =
            folder.names()?.into_iter().flat_map(|name| folder.join(name).read(limits::STORE_FILE));
        let mut all: Vec<SavedReport> =
            files.flat_map(|bytes| serde_json::from_slice(&bytes)).collect();
        all.retain(|it| caller.sees_all_of(Scope::Personal, &it.user));
        all.sort_by_key(|it| std::cmp::Reverse(it.at));
        Ok(all)
    }

    pub fn report(&self, caller: &Caller, id: &str) -> Result<SavedReport> {
        let found = self.reports(caller)?.into_iter().find(|it| it.id == id);
        found.ok_or_else(|| Error::NotFound {
            noun: "Evaluation",
            given: text::one_line(id, 80),
            hint: "List them to see their ids.".into(),
        })
    }
}
