//! Every session's bills, quickly: a cache in `local/` keeps those of the logs that have not changed.

use std::collections::HashMap;

use tracing::warn;

use super::{Folded, OnProgress};
use crate::layout::Store;
use crate::model::bills::Bill;
use crate::os::disk::{DiskError, Stamp};
use crate::session::{Scope, Session, SessionId};

/// The number changes whenever [`Bill`] or its folding does.
const CACHE_FILE: &str = "bills-3.bin";

pub fn forget(store: &Store) -> Result<(), DiskError> {
    super::cache::forget(store, "bills")
}

/// A bill that forks have inherited is there once for each.
pub fn of_sessions(
    store: &Store,
    on_progress: OnProgress,
) -> Result<Vec<(Scope, Vec<Bill>)>, DiskError> {
    let path = store.cache(CACHE_FILE);
    let mut cached: HashMap<SessionId, (Option<Stamp>, Vec<Bill>)> = super::cache::load(&path);
    let (sessions, mut current, mut changed) =
        ([store.stamped_sessions()?, store.stamped_trials()?].concat(), HashMap::new(), false);
    for (done, (at, stamp)) in sessions.iter().enumerate() {
        let known = cached.remove(&at.id).filter(|(known, _)| known == stamp);
        current.insert(
            at.id,
            known.unwrap_or_else(|| {
                changed = true;
                on_progress("Reading logs", done, sessions.len());
                match Folded::<Session>::load(&store.log(*at)) {
                    Ok(folded) => (*stamp, folded.state.bills),
Err(error) => {
                        warn!(session = %at.id, "its log cannot be read, so its bills are not counted");
                        // With no stamp it is read again next time.
                        let may_pass = matches!(error, crate::log::LogError::Disk(_));
                        (if may_pass { None } else { *stamp }, Vec::new())
                    }
                }
            }),
        );
    }
    if (changed || !cached.is_empty()) && store.may_cache() {
        super::cache::save(&path, &current);
    }
    Ok(sessions.iter().filter_map(|(at, _)| Some((at.scope, current.remove(&at.id)?.1))).collect())
}
