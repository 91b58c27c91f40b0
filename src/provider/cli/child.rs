//! The one place that runs agent CLIs. No child, nor any child of theirs, outlives its call or us.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::Instant;

use crate::config::{Config, KEY_VARIABLES};
use crate::limits;

const STDERR_BYTES: usize = 512 * 1024;
/// A process that left the group can hold the pipes open for ever.
const PIPE_GRACE: Duration = Duration::from_secs(1);

/// By `ROUNDTABLE_<NAME>_PATH` alone if that is set; else in `ROUNDTABLE_EXTRA_PATH`, then `PATH`.
pub fn find(config: &Config, name: &str) -> Option<Utf8PathBuf> {
    let named = config.env.get(&path_variable(name)).map(|path| config.env.expand(path));
    let program = named.as_ref().map_or(name, |path| path.as_str());
    let found = which::which_in(program, search_path(config), &config.places.working);
    found.ok()?.try_into().ok()
}

pub fn path_variable(name: &str) -> String {
    format!("ROUNDTABLE_{}_PATH", name.to_ascii_uppercase())
}

/// Hosts start servers with a thin `PATH`, and launchers need to find `node` too.
fn search_path(config: &Config) -> Option<std::ffi::OsString> {
    let lists =
        ["ROUNDTABLE_EXTRA_PATH", "PATH"].into_iter().filter_map(|name| config.env.get(name));
    // A relative entry would run a program that the project brought.
    std::env::join_paths(lists.flat_map(std::env::split_paths).filter(|dir| dir.is_absolute())).ok()
}

/// A command without our API keys: given one, `claude` bills it and not the subscription.
pub fn command(config: &Config, program: &Utf8Path) -> Command {
    let mut command = Command::new(program);
    for key in KEY_VARIABLES {
        command.env_remove(key);
    }
    command.envs(search_path(config).map(|path| ("PATH", path)));
    command.env(super::nesting::MARK, "1");
    let places = &config.places;
    command.current_dir(if places.has_project() { &places.project } else { &places.working });
    command
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    /// It was killed at its deadline.
    pub is_late: bool,
    pub stdout: Capture,
    pub stderr: Capture,
}

#[derive(Debug, Default)]
pub struct Capture {
    pub bytes: Vec<u8>,
    pub overflowed: bool,
}

impl Capture {
    /// Reads on past the cap, so that the child never blocks on a full pipe.
    async fn fill(&mut self, pipe: Option<impl AsyncRead + Unpin>, cap: usize) {
        let Some(mut pipe) = pipe else { return };
        let mut buffer = vec![0; 16 * 1024];
        while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
            let room = cap - self.bytes.len();
            self.bytes.extend_from_slice(&buffer[..read.min(room)]);
            self.overflowed |= read > room;
        }
    }
}

/// Runs `command` with `input` on its stdin. Dropping the future kills everything it started.
/// `scratch` is a file that is deleted even if this process is killed.
pub async fn run(
    mut command: Command,
    input: &[u8],
    scratch: Option<&std::path::Path>,
    deadline: Instant,
) -> std::io::Result<Finished> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let (mut child, group) = group::spawn(command, scratch)?;
    let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut stdout, mut stderr) = (Capture::default(), Capture::default());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A child that exits without reading has its own error to report.
            let _ = stdin.write_all(input).await;
        }
    };
    let (status, is_late) = {
        let pipes = async {
            tokio::join!(feed, stdout.fill(out, limits::REPLY.max), stderr.fill(err, STDERR_BYTES))
        };
        let mut pipes = std::pin::pin!(pipes);
        let mut is_drained = false;
        let is_late = loop {
            tokio::select! {
                _ = &mut pipes, if !is_drained => is_drained = true,
                _ = child.wait() => break false,
                () = tokio::time::sleep_until(deadline) => break true,
            }
        };
        drop(group);
        let _ = child.start_kill();
        if !is_drained {
            let _ = tokio::time::timeout(PIPE_GRACE, pipes).await;
        }
        (child.wait().await?, is_late)
    };
    Ok(Finished { status, is_late, stdout, stderr })
}

#[cfg(unix)]
mod group {
    use rustix::process::{Pid, Signal, kill_process_group};

    use super::{Child, Command, Stdio};

    /// Waits inside the group for our end of a pipe to close, which happens however we die.
    /// While it lives, the group's id cannot pass to anyone else.
    const WATCHDOG: &str = r#"read _; [ -z "$1" ] || command -p rm -f -- "$1"; kill -s KILL 0"#;

    /// Likewise, but outside the group: it finds by their mark the processes that have left it.
    const SWEEPER: &str = r#"read _; for _ in 1 2 3; do
        found=$(command -p grep -lszxF "$1" /proc/[0-9]*/environ); [ -n "$found" ] || break
        for file in $found; do file=${file#/proc/}; kill -s KILL "${file%/*}"; done
    done"#;
    const MARK: &str = "ROUNDTABLE_CALL";

    pub struct Group {
        leader: Option<Pid>,
        _guards: [Option<Child>; 2],
    }

    pub fn spawn(
        mut command: Command,
        scratch: Option<&std::path::Path>,
    ) -> std::io::Result<(Child, Group)> {
        let call = ulid::Ulid::generate().to_string();
        let child = command.env(MARK, &call).process_group(0).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let watchdog = leader.and_then(|leader| {
            guard(WATCHDOG, scratch.map(AsRef::as_ref), leader.as_raw_nonzero().get())
        });
        let sweeper = cfg!(target_os = "linux")
            .then(|| guard(SWEEPER, Some(format!("{MARK}={call}").as_ref()), 0));
        Ok((child, Group { leader, _guards: [watchdog, sweeper.flatten()] }))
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
            .ok()
    }

    impl Drop for Group {
        fn drop(&mut self) {
            if let Some(leader) = self.leader {
                let _ = kill_process_group(leader, Signal::KILL);
            }
        }
    }
}

/// Without process groups, only the child itself is killed.
#[cfg(not(unix))]
mod group {
    use super::{Child, Command};

    pub struct Group;

    pub fn spawn(
        mut command: Command,
        _scratch: Option<&std::path::Path>,
    ) -> std::io::Result<(Child, Group)> {
        Ok((command.spawn()?, Group))
    }
}
