//! What the crate's own tests have in place of `os/machine.rs`: the simulated machine on a writer's
//! thread, and the real one on any other.

#[path = "../os/machine.rs"]
mod real;

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use cap_std::fs::Dir;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;

use crate::simulation::provider;
use crate::simulation::world::{Process, World, die};

const OPERATION_MICROS: u64 = 100;

fn look<T>(simulated: impl FnOnce(&mut World) -> T) -> Option<T> {
    Process::current().map(|process| process.shared.with(simulated))
}

/// An operation before which anything may happen.
fn operate<T>(simulated: impl FnOnce(&mut World) -> T) -> Option<T> {
    Process::current()?.pass_time(OPERATION_MICROS);
    look(simulated)
}

pub fn unix_millis() -> i64 {
    look(|world| (world.micros / 1000) as i64).unwrap_or_else(real::unix_millis)
}

pub fn instant() -> Instant {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    look(|world| *ORIGIN + Duration::from_micros(world.micros)).unwrap_or_else(real::instant)
}

pub fn sleep(duration: Duration) {
    Process::current().map_or_else(
        || real::sleep(duration),
        |process| process.pass_time(duration.as_micros() as u64),
    );
}

pub fn receive<T>(from: &Receiver<T>, patience: Duration) -> Option<T> {
    let Some(process) = Process::current() else { return real::receive(from, patience) };
    from.try_recv().ok().or_else(|| {
        process.runtime.block_on(async { tokio::time::sleep(patience).await });
        let received = from.try_recv().ok();
        process.pass_time(if received.is_some() {
            OPERATION_MICROS
        } else {
            patience.as_micros() as u64
        });
        received
    })
}

pub fn random() -> u128 {
    look(|world| world.rng.u128(..1 << 80)).unwrap_or_else(real::random)
}

pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    operate(|_| ());
    real::try_lock(file)
}

pub fn write(file: &File, bytes: &[u8]) -> io::Result<()> {
    // The part before a death, or before the disk fills, has been written.
    let written = operate(|world| {
        let is_fatal = world.is_fatal();
        let room = world.room_for(bytes.len());
        let len = if is_fatal { world.rng.usize(..=room) } else { room };
        real::write(file, &bytes[..len]).unwrap();
        world.touch(file);
        (len, is_fatal)
    });
    match written {
        None => real::write(file, bytes),
        Some((_, true)) => die(),
        Some((len, _)) if len < bytes.len() => Err(io::ErrorKind::StorageFull.into()),
        Some(_) => Ok(()),
    }
}

pub fn sync(file: &File) -> io::Result<()> {
    operate(|world| world.sync(file)).unwrap_or_else(|| real::sync(file))
}

pub fn sync_folder(folder: &File) -> io::Result<()> {
    operate(World::sync_names).unwrap_or_else(|| real::sync_folder(folder))
}

pub fn shorten(file: &File, len: u64) -> io::Result<()> {
    operate(World::may_fail).transpose()?;
    real::shorten(file, len)?;
    look(|world| world.touch(file));
    Ok(())
}

pub fn rename(from: (&Dir, &str), to: (&Dir, &str), whole: &Path) -> io::Result<()> {
    operate(|world| world.note_rename(whole));
    real::rename(from, to, whole)
}

pub fn rename_new(from: (&Dir, &str), to: (&Dir, &str), whole: &Path) -> io::Result<()> {
    operate(|world| (!whole.exists()).then(|| world.note_rename(whole)));
    real::rename_new(from, to, whole)
}

pub async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    match Process::current().map(|process| process.shared.clone()) {
        Some(shared) => Ok(provider::answer(&shared, &request.build()?).await),
        None => real::send(request).await,
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    if Process::current().is_some() { Some(work()) } else { real::blocking(work).await }
}

/// A writer is one thread, so its jobs take turns.
pub fn side_by_side<T: Send>(
    jobs: impl Iterator<Item = impl FnOnce() -> T + Send>,
) -> Vec<Option<T>> {
    match Process::current() {
        Some(_) => jobs.map(|job| Some(job())).collect(),
        None => real::side_by_side(jobs),
    }
}

pub async fn ask_server<E>(
    arguments: Option<&Value>,
    request: impl Future<Output = Result<Value, E>>,
) -> Result<Value, E> {
    match Process::current().map(|process| process.shared.clone()) {
        Some(shared) => Ok(provider::serve_tool(&shared, arguments).await),
        None => real::ask_server(arguments, request).await,
    }
}
