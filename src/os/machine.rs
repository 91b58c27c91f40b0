//! Where the engine meets the clock, chance, the disk and the network. Each function is one
//! operation and nothing more, so that the simulation can stand in for all of them.

use std::fs::{File, TryLockError};
use std::io;
use std::io::Write;
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use cap_std::fs::Dir;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;

pub fn unix_millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub fn instant() -> Instant {
    Instant::now()
}

pub fn sleep(duration: Duration) {
    std::thread::sleep(duration);
}

pub fn receive<T>(from: &Receiver<T>, patience: Duration) -> Option<T> {
    from.recv_timeout(patience).ok()
}

/// 80 bits, as in an id.
pub fn random() -> u128 {
    ulid::Ulid::generate().random()
}

pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

pub fn write(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)
}

pub fn sync(file: &File) -> io::Result<()> {
    file.sync_data()
}

pub fn sync_folder(folder: &File) -> io::Result<()> {
    folder.sync_all()
}

pub fn shorten(file: &File, len: u64) -> io::Result<()> {
    file.set_len(len)
}

/// Each is a folder and a name in it. `_whole` is the path of `to`.
pub fn rename(from: (&Dir, &str), to: (&Dir, &str), _whole: &Path) -> io::Result<()> {
    from.0.rename(from.1, to.0, to.1)
}

/// As [`rename`], but it fails if `to` is there. Windows and NFS cannot tell, and replace it.
pub fn rename_new(from: (&Dir, &str), to: (&Dir, &str), whole: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{RenameFlags, renameat_with};
        if let settled @ (Ok(()) | Err(rustix::io::Errno::EXIST)) =
            renameat_with(from.0, from.1, to.0, to.1, RenameFlags::NOREPLACE)
        {
            return Ok(settled?);
        }
    }
    rename(from, to, whole)
}

pub async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    request.send().await
}

/// Runs `work` where it holds up no other task. `None` if it panics.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    tokio::task::spawn_blocking(work).await.ok()
}

/// Runs each job on a thread of its own. `None` stands for one that panics.
pub fn side_by_side<T: Send>(
    jobs: impl Iterator<Item = impl FnOnce() -> T + Send>,
) -> Vec<Option<T>> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(jobs.map(|job| scope.spawn(job)));
        threads.into_iter().map(|thread| thread.join().ok()).collect()
    })
}

/// One request to another MCP server: a call with these arguments, or with none its list of tools.
pub async fn ask_server<E>(
    _arguments: Option<&Value>,
    request: impl Future<Output = Result<Value, E>>,
) -> Result<Value, E> {
    request.await
}
