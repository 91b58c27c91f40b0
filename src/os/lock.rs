//! Locks that outlast no holder: the operating system's between processes, and mutexes within one.

use std::fs;
use std::fs::{File, TryLockError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use tracing::debug;

use crate::os::disk::{DiskError, Durability, IoContext};
use crate::os::{disk, machine};

const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// An exclusive lock on a file that is opened afresh for each acquisition, because a shared
/// handle would not exclude the other threads of this process.
#[derive(Debug)]
pub struct Lock {
    file: File,
    path: Utf8PathBuf,
}

impl Lock {
    /// `None` if someone else still holds it after `patience`.
    pub fn acquire(path: &Utf8Path, patience: Duration) -> Result<Option<Self>, DiskError> {
        Self::acquire_with(path, patience, open_or_create)
    }

    /// As [`Self::acquire`], on a file or folder that is there for another purpose.
    pub fn acquire_existing(
        path: &Utf8Path,
        patience: Duration,
    ) -> Result<Option<Self>, DiskError> {
        Self::acquire_with(path, patience, |path| File::open(path).doing("lock", path))
    }

    fn acquire_with(
        path: &Utf8Path,
        patience: Duration,
        open: fn(&Utf8Path) -> Result<File, DiskError>,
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
                Err(TryLockError::Error(error)) => return Err(error).doing("lock", path),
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

    pub fn is_held(path: &Utf8Path) -> bool {
        File::open(path).is_ok_and(|file| is_locked(&file))
    }

    /// Whether the path still names the locked file. `git clean` may have deleted it, and then
    /// it excludes nobody.
    pub fn is_intact(&self) -> bool {
        match (self.file.metadata(), fs::metadata(&self.path)) {
            (Ok(held), Ok(named)) => same_file(&held, &named),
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

fn open_or_create(path: &Utf8Path) -> Result<File, DiskError> {
    let open = || File::options().create(true).truncate(false).read(true).write(true).open(path);
    let mut opened = open().doing("open the lock", path);
    // The folder may be deleted again between its creation and the next attempt.
    for _ in 0..5 {
        match (&opened, path.parent()) {
            (Err(error), Some(folder)) if error.is_not_found() => {
                opened = disk::create_folder(folder, Durability::Buffered)
                    .and_then(|()| open().doing("open the lock", path));
            }
            _ => break,
        }
    }
    opened
}

#[cfg(unix)]
fn same_file(a: &fs::Metadata, b: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

#[cfg(not(unix))]
fn same_file(a: &fs::Metadata, b: &fs::Metadata) -> bool {
    a.created().ok() == b.created().ok()
}

/// A panic in one request must not take the others with it, and no update here is half-done.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
