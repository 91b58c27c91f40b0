//! Sets the store up, checks and repairs it, and moves, deletes or rebuilds what is in it.

pub mod doctor;
pub mod init;
pub mod models;
pub mod reassemble;
pub mod repair;
mod report;
mod sides;
pub mod verify;

use std::sync::Arc;

use crate::approval::Grant;
use crate::engine::access::Access;
use crate::engine::logs::Logs;
use crate::engine::logs::journal::Journal;
use crate::engine::logs::ledger::{AnyLedger, Brought};
use crate::engine::runs::Runs;
use crate::engine::runtime::Runtime;
use crate::engine::sessions::Sessions;
use crate::engine::spending::Spending;
use crate::engine::tickets::Tickets;
use crate::engine::workspace::Workspace;
use crate::engine::{Caller, Error, Result, SessionRef, View};
use crate::layout::SessionKey;
use crate::log::{LogError, salvage};

use crate::persona::Library;
use crate::projection::{Folded, bills, catalog, search};
use crate::provider::Providers;
use crate::session::event::SessionShared;
use crate::session::{Scope, Session};
use crate::setup::config::Config;

/// Looks after the store and the set-up as a whole.
pub struct Upkeep {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    tickets: Arc<Tickets>,
    spending: Arc<Spending>,
    sessions: Arc<Sessions>,
    runs: Arc<Runs>,
    personas: Arc<Library>,
    providers: Arc<Providers>,
}

impl Upkeep {
    #[expect(clippy::too_many_arguments, reason = "they are all that this part may touch")]
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        tickets: &Arc<Tickets>,
        spending: &Arc<Spending>,
        sessions: &Arc<Sessions>,
        runs: &Arc<Runs>,
        personas: &Arc<Library>,
        providers: &Arc<Providers>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            tickets: tickets.clone(),
            spending: spending.clone(),
            sessions: sessions.clone(),
            runs: runs.clone(),
            personas: personas.clone(),
            providers: providers.clone(),
        })
    }

    /// Makes every projection again from the logs. Returns how many transcripts were written,
    /// and the logs that could not be read whole.
    pub fn rebuild(&self, caller: &Caller, brought: Brought) -> Result<(usize, Vec<Error>)> {
        let sessions = self.sessions_here()?;
        if sessions.is_empty() && !self.logs.store().exists() && !self.logs.store().is_in_use() {
            return Ok((0, Vec::new()));
        }
        self.logs.prepare_store()?;
        self.forget_indexes()?;
        self.logs.forget_notes()?;
        let update = |ledger: AnyLedger| ledger.bring_up_to_date(&self.logs, caller, brought).err();
        let stale: Vec<Error> =
            self.ledgers_in_the_store()?.into_iter().filter_map(update).collect();
        self.tickets.refresh_backlog_page(caller);
        for scope in Scope::ALL {
            for orphan in self.orphan_transcripts(scope)? {
                let kept = salvage::move_aside(&self.logs.store().salvage(), &orphan, "md")?;
                caller.notify(format!("{orphan} has no log, and was moved to {kept}."));
            }
        }
        let mut failures = Vec::new();
        for (done, at) in sessions.iter().enumerate() {
            let _work = self.runtime.begin_work(caller)?;
            caller.progress()("Writing transcripts", done, sessions.len());
            failures.extend(
                Journal::open(&self.logs, *at)
                    .and_then(|mut journal| journal.rewrite_transcript())
                    .err(),
            );
        }
        let listed = self.logs.catalog(caller)?;
        search::search(self.logs.store(), &listed, &[], &caller.progress())?;
        Ok((sessions.len() - failures.len(), failures.into_iter().chain(stale).collect()))
    }

    /// Upkeep changes no other checkout.
    fn sessions_here(&self) -> Result<Vec<SessionKey>> {
        let store = self.logs.store();
        Ok(store.sessions()?.into_iter().filter(|at| store.is_kept_here(*at)).collect())
    }

    pub fn share(&self, caller: &Caller, session: SessionRef) -> Result<View> {
        caller.require_local("share a session")?;
        let mut journal = self.sessions.open(caller, session)?;
        let (from, to) = (journal.at(), SessionKey { scope: Scope::Shared, ..journal.at() });
        if from == to {
            caller.notify(format!("{} was shared already.", from.id));
            return View::of(journal);
        }
        let drive_lock = self.logs.take_drive_lock(from.id)?;
        // Its user shares the personas' texts with it.
        let waiting = self.access.waiting_in(from, journal.session());
        let sources = journal.session().roles.iter().map(|role| &role.source);
        let own = sources.filter(|source| !waiting.contains(&Grant::persona(source, from.scope)));
        self.access.remember(own.map(|source| Grant::persona(source, to.scope)));
        journal.commit(caller, |_| Ok(vec![SessionShared {}.into()]))?;
        let log = self.logs.store().log(from);
        let lock = log.lock(&self.logs.store().append_lock(from.id))?;
        self.logs.store().transcript(from).remove()?;
        self.access.remember_own_events(from);
        self.logs.approvals().note_rewrite(&self.logs.store().log(to));
        let (shared, media) = (self.logs.store().log(to), &journal.session().media);
        let media_lock = self.logs.copy_media(media, &log, &shared)?;
        log.file().move_to(shared.file())?;
        drop((media_lock, lock, drive_lock));
        self.logs.release_media(media, &log)?;
        self.sessions.read(caller, to.id.into())
    }

    /// Deletes a session, with its caches and salvage. Forks stay, as do summaries that were handed on.
    /// What it cost stays on record.
    pub fn remove(&self, caller: &Caller, at: SessionKey) -> Result<()> {
        caller.require_local("delete a session")?;
        let _drive_lock = self.logs.take_drive_lock(at.id)?;
        let log = self.logs.store().log(at);
        let _lock = log.lock(&self.logs.store().append_lock(at.id))?;
        let (bills, media, is_whole) = match Folded::<Session>::load(&log) {
            Err(LogError::Disk(error)) => return Err(error.into()),
            Err(_) => (Vec::new(), Vec::new(), false),
            Ok(folded) => {
                let is_whole = folded.fault().is_none();
                (folded.state.bills, folded.state.media, is_whole)
            }
        };
        if !is_whole {
            caller.notify(
                "Its log could not be read to the end, so what it cost from there on is no \
                 longer on record.",
            );
        }
        self.spending.file_bills(caller, at.scope, &bills)?;
        // The log goes last, so that an interrupted removal can be run again.
        crate::engine::logs::partials::forget(self.logs.store(), at.id);
        let salvage = self.logs.store().salvage();
        for name in salvage.names()?.into_iter().filter(|name| name.starts_with(&at.id.to_string()))
        {
            salvage.join(name).remove()?;
        }
        let paths = [
            self.logs.store().transcript(at),
            log.file().clone(),
            self.logs.store().append_lock(at.id),
            self.logs.store().drive_lock(at.id),
        ];
        paths.iter().try_for_each(|path| path.remove())?;
        self.logs.release_media(&media, &log)?;
        if self.logs.store().find(at.id).is_some() {
            caller.notify(format!(
                "Another checkout still has it, as {}.",
                self.logs.store().log(at).path()
            ));
        }
        self.forget_indexes()
    }

    fn forget_indexes(&self) -> Result<()> {
        Ok(catalog::forget(self.logs.store())
            .and(search::forget(self.logs.store()))
            .and(bills::forget(self.logs.store()))?)
    }
}
