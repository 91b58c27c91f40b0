//! An overview of every session, quickly: a cache in `local/` remembers how far each log was
//! read. It never decides what exists, and anything wrong with it means reading the logs again.

use super::{Folded, OnProgress};
use crate::layout::{SessionKey, Store};
use crate::log::{Cursor, LogError};
use crate::os::disk::DiskError;
use crate::session::Overview;

/// The number changes whenever [`Overview`] or its folding does. The file is binary, because
/// parsing JSON took longer than all the rest of a listing.
const CACHE_FILE: &str = "catalog-9.bin";

/// Boxed, because a listing is moved about and a large store has many.
#[derive(Debug)]
pub struct Listed {
    pub at: SessionKey,
    /// Missing if not even the first event can be read.
    pub overview: Option<Box<Overview>>,
    pub problem: Option<Box<LogError>>,
    /// How far the log was read.
    pub cursor: Cursor,
}

type Cached = (Box<Overview>, Cursor);

pub fn forget(store: &Store) -> Result<(), DiskError> {
    super::cache::forget(store, "catalog")
}

/// Newest first.
pub fn list(store: &Store, on_progress: OnProgress) -> Result<Vec<Listed>, DiskError> {
    let path = store.cache(CACHE_FILE);
    let (sessions, cached) = std::thread::scope(|scope| {
        let sessions = scope.spawn(|| store.stamped_sessions());
        let cached: Vec<Cached> = super::cache::load(&path);
        (sessions.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), cached)
    });
    let (sessions, mut changed) = (sessions?, false);
    // Both are newest first.
    let mut cached = cached.into_iter().peekable();
    let mut listing = Vec::with_capacity(sessions.len());
    for &(at, stamp) in &sessions {
        while cached.next_if(|(overview, _)| overview.id > at.id).is_some() {
            changed = true;
        }
        match cached.next_if(|(overview, _)| overview.id == at.id) {
            Some((overview, cursor)) if stamp == Some(cursor.stamp) => {
                listing.push(Listed { at, overview: Some(overview), problem: None, cursor });
            }
            known => {
                changed = true;
                on_progress("Reading logs", listing.len(), sessions.len());
                listing.extend(read(store, at, known));
            }
        }
    }
    if (changed || cached.peek().is_some()) && store.may_cache() {
        // Faulty logs are left out, so that they are read again and reported each time.
        let sound = listing.iter().filter(|listed| listed.problem.is_none());
        let sound: Vec<_> =
            sound.filter_map(|listed| Some((listed.overview.as_ref()?, listed.cursor))).collect();
        super::cache::save(&path, &sound);
    }
    Ok(listing)
}

/// `None` if the log has just gone.
fn read(store: &Store, at: SessionKey, known: Option<Cached>) -> Option<Listed> {
    let log = store.log(at);
    let folded = match known {
        Some((overview, cursor)) => Folded::resume(*overview, cursor, &log),
        None => Folded::load(&log),
    };
    match folded.and_then(|folded| store.check_name(at, folded.state.id).map(|()| folded)) {
        Ok(folded) => {
            let problem = folded.fault().map(|fault| log.faulty(fault.clone()).into());
            Some(Listed { at, overview: Some(folded.state.into()), problem, cursor: folded.cursor })
        }
        Err(LogError::Disk(error)) if error.is_not_found() => None,
        Err(problem) => Some(Listed {
            at,
            overview: None,
            problem: Some(problem.into()),
            cursor: Cursor::default(),
        }),
    }
}
