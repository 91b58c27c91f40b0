//! The operating system: its clock, files, locks and file watcher.

pub mod confined;
pub mod disk;
pub mod linkless;
pub mod lock;
#[cfg_attr(test, path = "../simulation/machine.rs")]
pub mod machine;
pub mod threads;
pub mod watch;

use crate::base::time::Time;

pub fn now() -> Time {
    Time::from_millis(machine::unix_millis())
}
