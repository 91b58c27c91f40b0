//! Where the engine meets the clock, chance, the disk and the network. Each function is one
//! operation and nothing more, so that the simulation can stand in for all of them.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use std::{fs, io};

use reqwest::{RequestBuilder, Response};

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

pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

pub fn shorten(file: &File, len: u64) -> io::Result<()> {
    file.set_len(len)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

pub async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    request.send().await
}
