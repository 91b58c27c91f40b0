//! Locks that outlast no holder: the operating system's between processes, and mutexes within one.

use std::fs::{File, TryLockError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cap_std::fs::Metadata;
use tracing::debug;

use crate::os::confined::{Confined, Mode};
use crate::os::disk::{DiskError, IoContext};
use crate::os::machine;

const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// An exclusive lock on a file that is opened afresh for each acquisition, because a shared
/// handle would not exclude the other threads of this process.
#[derive(Debug)]
pub struct Lock {
    file: File,
    path: Confined,
}

impl Lock {
    /// `None` if someone else still holds it after `patience`.
    pub fn acquire(path: &Confined, patience: Duration) -> Result<Option<Self>, DiskError> {
        Self::acquire_with(path, patience, open_or_create)
    }

    /// As [`Self::acquire`], on a file or folder that is there for another purpose.
    pub fn acquire_existing(
        path: &Confined,
        patience: Duration,
    ) -> Result<Option<Self>, DiskError> {
        Self::acquire_with(path, patience, |path| path.open(Mode::Read).doing("lock", path.shown()))
    }

    fn acquire_with(
        path: &Confined,
        patience: Duration,
        open: fn(&Confined) -> Result<File, DiskError>,
    ) -> Result<Option<Self>, DiskError> {
        let deadline = machine::instant() + patience;
        let (mut pause, mut waited) = (FIRST_PAUSE, Duration::ZERO);
        loop {
            let file = open(path)?;
            match machine::try_lock(&file) {
                Ok(()) => {
                    let lock = Self { file, path: path.to_owned() };
                    if lock.is_intact() {
                        if !waited.is_zero() {
                            debug!(%path, ?waited, "took a lock");
                        }
                        return Ok(Some(lock));
                    }
                }
                Err(TryLockError::Error(error)) => return Err(error).doing("lock", path.shown()),
                // If a shared lock can be had, the obstacle was only an `is_held` passing by.
                Err(TryLockError::WouldBlock) => {
                    if machine::instant() >= deadline && is_locked(&file) {
                        debug!(%path, ?waited, "gave up on a lock");
                        return Ok(None);
                    }
                }
            }
            if waited.is_zero() {
                debug!(%path, "waiting for a lock");
            }
            machine::sleep(pause);
            waited += pause;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    pub fn is_held(path: &Confined) -> bool {
        path.open(Mode::Read).is_ok_and(|file| is_locked(&file))
    }

    /// Whoever waits for it then locks a new file.
    pub fn delete_file(&self) {
        if self.is_intact()
            && let Err(error) = self.path.remove()
        {
            tracing::warn!(%error, "a lock file was left");
        }
    }

    /// Whether the path still names the locked file. `git clean` may have deleted it, and then
    /// it excludes nobody.
    pub fn is_intact(&self) -> bool {
        match (Metadata::from_file(&self.file), self.path.glance()) {
            (Ok(held), Some(named)) => same_file(&held, &named),
            _ => false,
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the handle.
        // If this fails, the lock goes with the last handle.
        let _ = self.file.unlock();
    }
}

fn is_locked(file: &File) -> bool {
    let locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    // Closing the file unlocks it too, a moment later.
    let _ = file.unlock();
    locked
}

fn open_or_create(path: &Confined) -> Result<File, DiskError> {
    let mut opened = path.open(Mode::Create);
    // The folder may be deleted again between its creation and the file's.
    for _ in 0..5 {
        if opened.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
            opened = path.open(Mode::Create);
        }
    }
    opened.doing("open the lock", path.shown())
}

#[cfg(unix)]
fn same_file(a: &Metadata, b: &Metadata) -> bool {
    use cap_std::fs::MetadataExt;
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

#[cfg(not(unix))]
fn same_file(a: &Metadata, b: &Metadata) -> bool {
    a.created().ok() == b.created().ok()
}

/// A panic in one request must not take the others with it, and no update here is half-done.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
