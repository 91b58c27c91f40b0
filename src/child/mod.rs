//! The one place that starts processes. No agent CLI, nor any child of one, outlives its call or us.

pub mod git;
#[cfg_attr(not(unix), path = "lone.rs")]
mod group;
mod ignoring;
pub mod job;
mod nesting;
mod read_only_git;
pub mod ssh;
mod watched;

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
pub use group::Group;
pub use ignoring::Ignoring;
pub use nesting::is_run_by_a_seat;
pub use read_only_git::ReadOnlyGit;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::Instant;
use tracing::{debug, warn};
pub use watched::{Script, Watched};

use crate::base::limits;
use crate::model::Provider;
use crate::setup::config::{CERTIFICATE_VARIABLES, Config, PROXY_VARIABLES};

const STDERR_BYTES: usize = 512 * 1024;
/// A process that left the group can hold the pipes open for ever.
const PIPE_GRACE: Duration = Duration::from_secs(1);
/// Well within the time that writers wait for a lock, under which git may be asked.
const QUESTION_PATIENCE: Duration = Duration::from_secs(3);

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
pub fn search_path(config: &Config) -> Option<std::ffi::OsString> {
    let lists =
        ["ROUNDTABLE_EXTRA_PATH", "PATH"].into_iter().filter_map(|name| config.env.get(name));
    // A relative entry would run a program that the project brought.
    std::env::join_paths(lists.flat_map(std::env::split_paths).filter(|dir| dir.is_absolute())).ok()
}

/// A command without our API keys: given one, `claude` bills it and not the subscription.
pub fn command(config: &Config, program: &Utf8Path) -> Command {
    let mut command = Command::new(program);
    let file = config.file();
    for key in file.key_variables().chain(Provider::key_variables().map(|name| name as &str)) {
        command.env_remove(key);
    }
    let network = PROXY_VARIABLES.into_iter().chain(CERTIFICATE_VARIABLES);
    for name in network.filter(|name| {
        config.env.is_from_file(name) || config.env.is_from_file(&name.to_lowercase())
    }) {
        // Programs differ in the case that they read.
        if let Some(value) = config.env.in_either_case(name) {
            command.env(name, value).env(name.to_lowercase(), value);
        }
    }
    command.envs(search_path(config).map(|path| ("PATH", path)));
    command.env(nesting::MARK, "1").env_remove(job::VARIABLE);
    command.current_dir(folder(config));
    command
}

/// Where that cannot be told, it counts as alive.
pub fn is_alive(pid: u32) -> bool {
    #[cfg(unix)]
    if let Some(pid) = pid.try_into().ok().and_then(rustix::process::Pid::from_raw) {
        return rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH);
    }
    pid > 0
}

/// Where a child runs.
pub fn folder(Config { places, .. }: &Config) -> &Utf8Path {
    if places.has_project() { &places.project } else { &places.working }
}

/// A child that has exited, with what it printed.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    /// It was killed at its deadline.
    pub is_late: bool,
    pub stdout: Capture,
    pub stderr: Capture,
}

/// What was read from a pipe, up to a cap.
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
/// `scratch` is a folder that is deleted even if this process is killed.
pub async fn run(
    mut command: Command,
    input: &[u8],
    scratch: Option<&std::path::Path>,
    deadline: Instant,
) -> std::io::Result<Finished> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    // Its arguments may hold a persona.
    let program = command.as_std().get_program().to_owned();
    let (mut child, group) = group::spawn(command, scratch)
        .inspect_err(|error| debug!(?program, %error, "child not started"))?;
    let pid = child.id();
    debug!(?program, pid, "child started");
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
        // It has usually exited already.
        let _ = child.start_kill();
        if !is_drained && tokio::time::timeout(PIPE_GRACE, pipes).await.is_err() {
            debug!(pid, "a process that the child left holds its pipes");
        }
        (child.wait().await?, is_late)
    };
    debug!(pid, %status, is_late, "child ended");
    Ok(Finished { status, is_late, stdout, stderr })
}

/// Starts a server that talks on its pipes, in a folder that goes with it. Of our variables it gets
/// only those that any program needs. Dropping the group kills everything that it started.
pub fn serve(
    config: &Config,
    program: &Utf8Path,
    scratch: &std::path::Path,
    prepare: impl FnOnce(&mut Command),
) -> std::io::Result<(Child, Group)> {
    const BASICS: [&str; 14] = [
        "HOME",
        "USER",
        "LOGNAME",
        "SHELL",
        "LANG",
        "TMPDIR",
        "TZ",
        "APPDATA",
        "LOCALAPPDATA",
        "SYSTEMROOT",
        "TEMP",
        "USERPROFILE",
        "PROGRAMFILES",
        "PATHEXT",
    ];
    let mut command = Command::new(program);
    command
        .env_clear()
        .env(nesting::MARK, "1")
        .envs(search_path(config).map(|path| ("PATH", path)));
    for name in BASICS.into_iter().chain(PROXY_VARIABLES).chain(CERTIFICATE_VARIABLES) {
        command.envs(config.env.in_either_case(name).map(|value| (name, value)));
    }
    // In the project, a launcher such as npx would run what a clone has brought.
    command.current_dir(scratch);
    prepare(&mut command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let started = group::spawn(command, Some(scratch))?;
    debug!(%program, pid = started.0.id(), "server started");
    Ok(started)
}

/// What a system program prints, if it succeeds quickly. It blocks, and needs no runtime.
fn ask(command: &mut std::process::Command) -> Option<String> {
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let program = command.get_program();
    let mut child =
        spawned.inspect_err(|error| debug!(?program, %error, "child not started")).ok()?;
    debug!(?program, pid = child.id(), "child started");
    let (stdout, (answer, answered)) = (child.stdout.take()?, std::sync::mpsc::channel());
    let stdout = std::io::Read::take(stdout, limits::STORE_FILE.max as u64);
    std::thread::spawn(move || answer.send(std::io::read_to_string(stdout)));
    let said = answered.recv_timeout(QUESTION_PATIENCE);
    let status = if said.is_ok() { Ok(()) } else { child.kill() }.and_then(|()| child.wait());
    let status = status.inspect_err(|error| warn!(%error, "child not ended")).ok()?;
    debug!(pid = child.id(), %status, "child ended");
    Some(said.ok()?.ok().filter(|_| status.success())?.trim().into())
}

/// This program again, to live on after this process. Only its output comes to us.
fn own_program() -> std::io::Result<std::process::Command> {
    let mut command = std::process::Command::new(std::env::current_exe()?);
    #[cfg(windows)]
    {
        const DETACHED_PROCESS: u32 = 0x8;
        std::os::windows::process::CommandExt::creation_flags(&mut command, DETACHED_PROCESS);
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    Ok(command)
}

/// With the same arguments, and with `mark` set.
pub fn spawn_self(mark: &str) -> std::io::Result<std::process::Child> {
    let child = own_program()?
        .args(std::env::args_os().skip(1))
        .env(mark, "1")
        .stderr(Stdio::piped())
        .spawn()?;
    debug!(pid = child.id(), "detached child started");
    Ok(child)
}
