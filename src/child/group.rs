//! A child in a process group of its own, which dies with us.

use rustix::process::{Pid, Signal, kill_process_group};
use tracing::{debug, warn};

use super::{Child, Command, Stdio};

const MARK: &str = "ROUNDTABLE_CALL";

/// Waits inside the group for our end of a pipe to close, which happens however we die.
/// While it lives, the group's id cannot pass to anyone else.
const WATCHDOG: &str =
    r#"trap "" TERM; read _; [ -z "$1" ] || command -p rm -rf -- "$1"; kill -s KILL 0"#;

/// Likewise, but outside the group: it finds by their mark the processes that have left it.
const SWEEPER: &str = r#"read _; for _ in 1 2 3; do
        found=$(command -p grep -lszxF "$1" /proc/[0-9]*/environ); [ -n "$found" ] || break
        for file in $found; do file=${file#/proc/}; kill -s KILL "${file%/*}"; done
    done"#;

/// Dropping it kills the child and all that the child started.
pub struct Group {
    leader: Option<Pid>,
    _guards: [Option<Child>; 2],
}

pub fn spawn(
    mut command: Command,
    scratch: Option<&std::path::Path>,
) -> std::io::Result<(Child, Group)> {
    let call = ulid::Ulid::generate().to_string();
    // First, since we may be killed before the watchdog has a group to join.
    let sweeper = if cfg!(target_os = "linux") {
        guard(SWEEPER, Some(format!("{MARK}={call}").as_ref()), 0)
    } else {
        None
    };
    let child = command.env(MARK, &call).process_group(0).spawn()?;
    let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let watchdog = leader.and_then(|leader| {
        guard(WATCHDOG, scratch.map(AsRef::as_ref), leader.as_raw_nonzero().get())
    });
    Ok((child, Group { leader, _guards: [watchdog, sweeper] }))
}

fn guard(script: &str, argument: Option<&std::ffi::OsStr>, group: i32) -> Option<Child> {
    Command::new("/bin/sh")
        .args(["-c", script, "roundtable-watchdog"])
        .args(argument)
        .env_clear()
        .process_group(group)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .inspect_err(|error| warn!(%error, "no watchdog, so a child could outlive us"))
        .ok()
}

impl Group {
    pub fn ask_to_end(&self) {
        // It fails only if nothing is left.
        let _ = self.leader.map(|leader| kill_process_group(leader, Signal::TERM));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.leader {
            // It fails only if nothing is left to kill.
            if kill_process_group(leader, Signal::KILL).is_ok() {
                debug!(pid = leader.as_raw_nonzero().get(), "child's group killed");
            }
        }
    }
}
