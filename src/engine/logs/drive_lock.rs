//! Who is running a session's turns.

use std::time::Duration;

use tracing::warn;

use super::Logs;
use crate::engine::{Error, Result};
use crate::os::confined::Confined;
use crate::os::lock::Lock;
use crate::session::SessionId;

/// The right to run a session's turns.
pub(in crate::engine) struct DriveLock {
    id: SessionId,
    /// Other users and older builds see only this one, which goes when `local/` is deleted.
    in_store: Lock,
    /// In the user's own folder, where `git clean` does not reach.
    own: Option<Lock>,
}

impl Drop for DriveLock {
    fn drop(&mut self) {
        self.own.iter().for_each(Lock::delete_file);
    }
}

impl Logs {
    /// Takes the right to run a session's turns, or says that someone else has it.
    pub(in crate::engine) fn take_drive_lock(&self, id: SessionId) -> Result<DriveLock> {
        self.await_drive_lock(id, Duration::ZERO)
    }

    pub(in crate::engine) fn await_drive_lock(
        &self,
        id: SessionId,
        patience: Duration,
    ) -> Result<DriveLock> {
        self.prepare_store()?;
        self.drive_lock_unprepared(id, patience)
    }

    pub(super) fn drive_lock_unprepared(
        &self,
        id: SessionId,
        patience: Duration,
    ) -> Result<DriveLock> {
        let own = match self.own_drive_lock(id).map(|path| Lock::acquire(&path, patience)) {
            Some(Ok(lock)) => Some(lock.ok_or(Error::Busy(id))?),
            // A home folder that cannot be written must not stop a session.
            Some(Err(error)) => {
                warn!(%error, "the session is locked only in its store");
                None
            }
            None => None,
        };
        Ok(DriveLock { id, in_store: self.lock_in_store(id, patience)?, own })
    }

    /// Takes the store's lock again if its file has been deleted.
    pub(in crate::engine) fn keep_drive_lock(&self, lock: &mut DriveLock) -> Result<()> {
        if !lock.in_store.is_intact() {
            self.prepare_store()?;
            lock.in_store = self.lock_in_store(lock.id, Duration::ZERO)?;
        }
        Ok(())
    }

    pub(in crate::engine) fn is_driven(&self, id: SessionId) -> bool {
        Lock::is_held(&self.store.drive_lock(id))
            || self.own_drive_lock(id).is_some_and(|path| Lock::is_held(&path))
    }

    fn lock_in_store(&self, id: SessionId, patience: Duration) -> Result<Lock> {
        Lock::acquire(&self.store.drive_lock(id), patience)?.ok_or(Error::Busy(id))
    }

    fn own_drive_lock(&self, id: SessionId) -> Option<Confined> {
        Some(self.approvals.folder()?.join(format!("driving/{id}.drive")))
    }
}
