//! Lines up this process's writers to a log, so that only the first waits for its lock. A
//! thousand that all tried it would leave its holder no time to finish.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use camino::Utf8PathBuf;

use crate::log::{AppendLock, Log, LogError};
use crate::os::confined::Confined;
use crate::os::lock::locked;
use crate::os::machine;

/// When the first in line last gave up.
type Queue = Mutex<Option<Instant>>;

#[derive(Default)]
pub(super) struct Queues(Mutex<HashMap<Utf8PathBuf, Weak<Queue>>>);

impl Queues {
    pub fn lock(&self, log: &Log, lock_file: &Confined) -> Result<AppendLock, LogError> {
        let (came, queue) = (machine::instant(), self.of(log));
        let mut gave_up = locked(&queue);
        // It has waited for the same stuck process.
        if gave_up.is_some_and(|at| at > came) {
            return Err(LogError::Stuck(log.path().into()));
        }
        log.lock(lock_file).inspect_err(|error| {
            *gave_up = matches!(error, LogError::Stuck(_)).then(machine::instant);
        })
    }

    fn of(&self, log: &Log) -> Arc<Queue> {
        let mut all = locked(&self.0);
        all.get(log.path()).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            all.retain(|_, queue| queue.strong_count() > 0);
            all.insert(log.path().into(), Arc::downgrade(&queue));
            queue
        })
    }
}
