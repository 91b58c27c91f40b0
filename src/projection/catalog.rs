//! An overview of every session, quickly: a cache in `local/` remembers how far each log was
//! read. It never decides what exists, and anything wrong with it means reading the logs again.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{Folded, OnProgress};
use crate::layout::{SessionKey, Store};
use crate::log::{Cursor, Fault, LogError, Problem};
use crate::os::disk::{DiskError, Stamp};
use crate::session::{Activity, Overview, SessionId};

/// The number changes whenever [`Cached`], [`Overview`] or its folding does. The file is binary,
/// because parsing JSON took longer than all the rest of a listing.
const CACHE_FILE: &str = "catalog-10.bin";

/// Boxed, because a listing is moved about and a large store has many.
#[derive(Debug)]
pub struct Listed {
    pub at: SessionKey,
    /// Missing if not even the first event can be read.
    pub overview: Option<Box<Overview>>,
    pub problem: Option<Box<LogError>>,
    /// How far the log was read.
    pub cursor: Cursor,
    /// Its unfinished run had no process. Whoever takes it up writes to the log first.
    pub is_interrupted: bool,
}

/// `O` is the overview, or a reference to it.
#[derive(Serialize, Deserialize)]
struct Cached<O> {
    id: SessionId,
    overview: Option<O>,
    damage: Option<(Utf8PathBuf, Fault)>,
    cursor: Cursor,
    is_interrupted: bool,
}

impl Listed {
    pub fn has_unfinished_run(&self) -> bool {
        self.overview.as_ref().is_some_and(|it| it.interrupted_run(Activity::Idle).is_some())
    }

    /// `None` for a problem that may pass, or that another build may not have.
    fn to_cached(&self) -> Option<Cached<&Overview>> {
        let damage = match self.problem.as_deref() {
            None => None,
            Some(LogError::Faulty(path, fault @ Fault { problem: Problem::Damage(_), .. })) => {
                Some((path.clone(), fault.clone()))
            }
            Some(_) => return None,
        };
        let Self { at, overview, cursor, is_interrupted, .. } = self;
        Some(Cached {
            id: at.id,
            overview: overview.as_deref(),
            damage,
            cursor: *cursor,
            is_interrupted: *is_interrupted,
        })
    }
}

pub fn forget(store: &Store) -> Result<(), DiskError> {
    super::cache::forget(store, "catalog")
}

/// Newest first.
pub fn list(
    store: &Store,
    is_driven: impl Fn(SessionId) -> bool,
    on_progress: OnProgress,
) -> Result<Vec<Listed>, DiskError> {
    let path = store.cache(CACHE_FILE);
    let (sessions, cached) = std::thread::scope(|scope| {
        let sessions = scope.spawn(|| store.stamped_sessions());
        let cached: Vec<Cached<Box<Overview>>> = super::cache::load(&path);
        (sessions.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), cached)
    });
    let (sessions, mut changed) = (sessions?, false);
    // Both are newest first.
    let mut cached = cached.into_iter().peekable();
    let mut listing = Vec::with_capacity(sessions.len());
    for &(at, stamp) in &sessions {
        while cached.next_if(|known| known.id > at.id).is_some() {
            changed = true;
        }
        // A path is remembered only for as long as the store has not moved.
        let is_in_place = |known: &Cached<_>| {
            known.damage.as_ref().is_none_or(|(path, _)| path.starts_with(store.root()))
        };
        let mut listed = match cached.next_if(|known| known.id == at.id).filter(is_in_place) {
            Some(Cached { overview, damage, cursor, is_interrupted, .. })
                if stamp == Some(cursor.stamp) =>
            {
                let problem = damage.map(|(path, fault)| LogError::Faulty(path, fault).into());
                Listed { at, overview, problem, cursor, is_interrupted }
            }
            known => {
                changed = true;
                on_progress("Reading logs", listing.len(), sessions.len());
                let Some(listed) = read(store, at, stamp, known) else { continue };
                listed
            }
        };
        // A run that began or ended around the probe must not look dead.
        if !listed.is_interrupted
            && listed.has_unfinished_run()
            && !is_driven(at.id)
            && store.log(at).file().stamp() == Some(listed.cursor.stamp)
        {
            (listed.is_interrupted, changed) = (true, true);
        }
        listing.push(listed);
    }
    if (changed || cached.peek().is_some()) && store.may_cache() {
        super::cache::save(&path, &Vec::from_iter(listing.iter().filter_map(Listed::to_cached)));
    }
    Ok(listing)
}

/// `None` if the log has just gone.
fn read(
    store: &Store,
    at: SessionKey,
    stamp: Option<Stamp>,
    known: Option<Cached<Box<Overview>>>,
) -> Option<Listed> {
    let log = store.log(at);
    let folded = match known {
        Some(Cached { overview: Some(overview), damage: None, cursor, .. }) => {
            Folded::resume(*overview, cursor, &log)
        }
        _ => Folded::load(&log),
    };
    let (overview, problem, cursor) =
        match folded.and_then(|it| store.check_name(at, it.state.id).map(|()| it)) {
            Ok(folded) => {
                let problem = folded.fault().map(|fault| log.faulty(fault.clone()));
                (Some(folded.state.into()), problem, folded.cursor)
            }
            Err(LogError::Disk(error)) if error.is_not_found() => return None,
            Err(problem) => (None, Some(problem), Cursor::before(stamp.unwrap_or_default())),
        };
    Some(Listed { at, overview, problem: problem.map(Into::into), cursor, is_interrupted: false })
}
