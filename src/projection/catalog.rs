//! An overview of every session, quickly: a cache in `local/` remembers how far each log was
//! read. It never decides what exists, and anything wrong with it means reading the logs again.

use std::collections::HashMap;

use super::{Folded, Meter};
use crate::disk::{self, DiskError, Durability, Stamp};
use crate::log::LogError;
use crate::session::{Overview, SessionId};
use crate::store::{Shelved, Store};

/// The number changes whenever [`Overview`] or its folding does.
const CACHE_FILE: &str = "catalog-1.json";

#[derive(Debug)]
pub struct Listed {
    pub at: Shelved,
    /// Missing if not even the first event can be read.
    pub overview: Option<Overview>,
    pub problem: Option<LogError>,
    /// Of the log, as it was read.
    pub stamp: Stamp,
}

pub fn forget(store: &Store) -> Result<(), DiskError> {
    disk::remove(&store.local(CACHE_FILE))
}

/// Newest first.
pub fn list(store: &Store, meter: Meter) -> Result<Vec<Listed>, DiskError> {
    let path = store.local(CACHE_FILE);
    let cached: Vec<Folded<Overview>> = std::fs::read(&path)
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default();
    let mut cached: HashMap<SessionId, _> =
        cached.into_iter().map(|folded| (folded.state.id, folded)).collect();

    let mut changed = false;
    let mut entries = Vec::new();
    let sessions = store.sessions()?;
    for &at in &sessions {
        let log = store.log(at);
        let folded = match cached.remove(&at.id) {
            Some(folded) if Stamp::of(log.path()) == Some(folded.cursor.stamp) => Ok(folded),
            known => {
                changed = true;
                meter("Reading logs", entries.len(), sessions.len());
                known.map_or_else(|| Folded::load(&log), |folded| folded.caught_up(&log))
            }
        };
        match folded.and_then(|folded| store.check_name(at, folded.state.id).map(|()| folded)) {
            Err(LogError::Disk(error)) if error.is_not_found() => {}
            folded => entries.push((at, folded)),
        }
    }

    if (changed || !cached.is_empty()) && store.exists() {
        // Faulty logs are left out, so that they are read again and reported each time.
        let sound = entries.iter().filter_map(|(_, folded)| folded.as_ref().ok());
        let sound: Vec<_> = sound.filter(|folded| folded.fault().is_none()).collect();
        // A store that cannot be written can still be listed.
        let _ = serde_json::to_vec(&sound)
            .map(|json| disk::replace(&path, &json, Durability::Buffered));
    }

    let listed = |(at, folded): (Shelved, Result<Folded<Overview>, LogError>)| match folded {
        Ok(folded) => {
            let problem = folded.fault().map(|fault| store.log(at).faulty(fault.clone()));
            Listed { at, overview: Some(folded.state), problem, stamp: folded.cursor.stamp }
        }
        Err(problem) => {
            Listed { at, overview: None, problem: Some(problem), stamp: Stamp::default() }
        }
    };
    Ok(entries.into_iter().map(listed).collect())
}
