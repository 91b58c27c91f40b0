//! What an append to a session's log and one to a shared log have in common.

use camino::Utf8PathBuf;

use super::Logs;
use crate::engine::{Caller, Result};
use crate::log::{Draft, Log, LogError};
use crate::os;
use crate::session::event::Event;

/// An append fails as moved only if git or a lost lock got in the way, which does not last.
pub(super) const COMMIT_ATTEMPTS: u32 = 5;

pub(in crate::engine) fn drafts(
    logs: &Logs,
    caller: &Caller,
    events: &[Event],
) -> Result<Vec<Draft>, LogError> {
    let at = os::now();
    Ok(events
        .iter()
        .map(|event| Draft::new(logs.new_id(), at, &caller.actor, event))
        .collect::<Result<_, _>>()?)
}

pub(super) fn tell_of_salvage(caller: &Caller, log: &Log, salvaged: Option<Utf8PathBuf>) {
    if let Some(salvaged) = salvaged {
        caller.notify(format!(
            "The log of {} ended in an unfinished write, as after a crash. Every whole event \
             was kept; the torn bytes were moved to {salvaged}.",
            log.path().file_stem().unwrap_or("")
        ));
    }
}
