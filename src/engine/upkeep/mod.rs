//! Moves, deletes and rebuilds what is in the store.

pub mod doctor;
pub mod init;
pub mod mend;
pub mod repair;
pub mod verify;

use std::sync::Arc;

use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Engine, Error, Result, SessionRef, View};
use crate::layout::SessionKey;
use crate::log::{LogError, salvage};
use crate::os::disk;
use crate::os::disk::IoContext;
use crate::projection::{Folded, bills, catalog, search};
use crate::session::event::SessionShared;
use crate::session::{Scope, Session};

impl Engine {
    /// Makes every projection again from the logs. Returns how many transcripts were written,
    /// and the logs that could not be read whole.
    pub fn rebuild(self: &Arc<Self>, caller: &Caller) -> Result<(usize, Vec<Error>)> {
        let sessions = self.store.sessions()?;
        if sessions.is_empty() && !self.store.exists() {
            return Ok((0, Vec::new()));
        }
        self.store.prepare()?;
        self.forget_indexes()?;
        self.refresh_backlog_page(caller);
        for scope in Scope::ALL {
            for orphan in self.orphan_transcripts(scope)? {
                let bytes = std::fs::read(&orphan).doing("read", &orphan)?;
                let kept = salvage::keep(&self.store.salvage(), &orphan, &bytes, "md")?;
                disk::remove(&orphan)?;
                caller.notify(format!("{orphan} has no log, and was moved to {kept}."));
            }
        }
        let mut failures = Vec::new();
        for (done, at) in sessions.iter().enumerate() {
            let _work = self.begin_work(caller)?;
            caller.progress()("Writing transcripts", done, sessions.len());
            failures.extend(
                Journal::open(self, *at).and_then(|mut journal| journal.rewrite_transcript()).err(),
            );
        }
        let listed = catalog::list(&self.store, &caller.progress())?;
        search::search(&self.store, &listed, &[], &caller.progress())?;
        Ok((sessions.len() - failures.len(), failures))
    }

    pub fn share(self: &Arc<Self>, caller: &Caller, session: SessionRef) -> Result<View> {
        caller.require_local("share a session")?;
        let mut journal = self.open(caller, session)?;
        let (from, to) = (journal.at(), SessionKey { scope: Scope::Shared, ..journal.at() });
        if from == to {
            caller.notify(format!("{} was shared already.", from.id));
            return View::of(journal);
        }
        let drive_lock = self.take_drive_lock(from.id)?;
        journal.commit(caller, |_| Ok(vec![SessionShared {}.into()]))?;
        let log = self.store.log(from);
        let lock = log.lock(&self.store.append_lock(from.id))?;
        disk::remove(&self.store.transcript(from))?;
        disk::rename(log.path(), self.store.log(to).path())?;
        drop((lock, drive_lock));
        self.read(caller, to.id.into())
    }

    /// Deletes a session, with its caches and salvage. Forks stay, as do summaries that were handed on.
    /// What it cost stays on record.
    pub fn remove(self: &Arc<Self>, caller: &Caller, at: SessionKey) -> Result<()> {
        caller.require_local("delete a session")?;
        let _drive_lock = self.take_drive_lock(at.id)?;
        let log = self.store.log(at);
        let _lock = log.lock(&self.store.append_lock(at.id))?;
        let (bills, is_whole) = match Folded::<Session>::load(&log) {
            Err(LogError::Disk(error)) => return Err(error.into()),
            Err(_) => (Vec::new(), false),
            Ok(folded) => {
                let is_whole = folded.fault().is_none();
                (folded.state.bills, is_whole)
            }
        };
        if !is_whole {
            caller.notify("Its log could not be read to the end, so what it cost from there on is no longer on record.");
        }
        self.file_bills(caller, at.scope, &bills)?;
        // The log goes last, so that an interrupted removal can be run again.
        crate::engine::logs::partials::forget(&self.store, at.id);
        let salvage = self.store.salvage();
        for name in
            disk::files_in(&salvage)?.flatten().filter(|name| name.starts_with(&at.id.to_string()))
        {
            disk::remove(&salvage.join(name))?;
        }
        let paths = [
            self.store.transcript(at),
            log.path().into(),
            self.store.append_lock(at.id),
            self.store.drive_lock(at.id),
        ];
        paths.iter().try_for_each(|path| disk::remove(path))?;
        self.forget_indexes()
    }

    fn forget_indexes(&self) -> Result<()> {
        Ok(catalog::forget(&self.store)
            .and(search::forget(&self.store))
            .and(bills::forget(&self.store))?)
    }
}
