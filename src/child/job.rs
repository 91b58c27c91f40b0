//! A command that outlives whoever started it. Another copy of this program watches it, holds a lock
//! for as long as it runs, and keeps the end of its output in a file that any process can read.

use std::io::{BufRead, Write};
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Script, Watched};
use crate::base::time::Time;
use crate::base::{credentials, limits};
use crate::os;
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability, IoContext};
use crate::os::lock::Lock;
use crate::setup::config::Config;

/// It has the job's folder, for the process that is to watch it.
pub(super) const VARIABLE: &str = "ROUNDTABLE_JOB";
const PERIOD: Duration = Duration::from_millis(100);
/// Between asking it to end and killing it.
const GRACE: Duration = Duration::from_secs(3);
const START_PATIENCE: Duration = Duration::from_secs(10);

/// The files of one command's latest run.
pub struct Job {
    folder: Confined,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    /// As it was approved.
    pub text: String,
    pub script: Script,
    /// A user, in lower case.
    pub started_by: String,
    pub started_at: Time,
    pub state: State,
    pub exit_code: Option<i32>,
    /// Never kept for a script that has secrets.
    pub output: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    Exited,
    Stopped,
    /// With its watcher, as at a restart of the machine.
    Killed,
}

impl Status {
    pub fn new(name: &str, text: &str, user: &str, script: Script) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            script,
            started_by: user.to_lowercase(),
            started_at: os::now(),
            state: State::Running,
            exit_code: None,
            output: String::new(),
        }
    }
}

impl Job {
    pub fn at(folder: Confined) -> Self {
        Self { folder }
    }

    /// The one that this process was started to watch.
    pub fn assigned() -> Option<Self> {
        Some(Self::at(Confined::at(std::env::var(VARIABLE).ok()?.into())))
    }

    fn is_running(&self) -> bool {
        Lock::is_held(&self.folder.join("running"))
    }

    fn write(&self, status: &Status) -> Result<(), DiskError> {
        self.folder
            .join("status.json")
            .replace(&serde_json::to_vec(status).unwrap_or_default(), Durability::Buffered)
    }

    /// `None` if it has never run.
    pub fn status(&self) -> Option<Status> {
        let is_starting = || Lock::is_held(&self.folder.join("starting"));
        let was_alive = is_starting() || self.is_running();
        let mut status: Status =
            serde_json::from_slice(&self.folder.join("status.json").read(limits::FILE).ok()?)
                .ok()?;
        if status.state == State::Running && !(was_alive || is_starting() || self.is_running()) {
            status.state = State::Killed;
        }
        Some(status)
    }

    /// False if it was running already.
    pub fn start(&self, status: Status) -> Result<bool, DiskError> {
        let starting = Lock::acquire(&self.folder.join("starting"), START_PATIENCE)?;
        let is_ending = self.status().is_some_and(|it| it.state != State::Running);
        let patience = if is_ending { GRACE } else { Duration::ZERO };
        if starting.is_none() || Lock::acquire(&self.folder.join("running"), patience)?.is_none() {
            return Ok(false);
        }
        self.folder.join("stop").remove()?;
        self.write(&status)?;
        let spawn = || {
            let mut watcher = super::own_program()?
                .env(VARIABLE, self.folder.shown())
                .stderr(Stdio::null())
                .spawn()?;
            // Its one line says that it holds the lock.
            let said = watcher
                .stdout
                .take()
                .map(|out| std::io::BufReader::new(out).read_line(&mut String::new()));
            std::thread::spawn(move || watcher.wait());
            said.transpose()
        };
        spawn().map(|_| true).doing("start a process for", self.folder.shown())
    }

    /// Returns once it has ended.
    pub fn stop(&self) -> Result<(), DiskError> {
        if self.is_running() {
            self.folder.join("stop").replace(b"", Durability::Buffered)?;
            Lock::acquire(&self.folder.join("running"), 3 * GRACE)?;
        }
        Ok(())
    }

    /// The whole life of the watching process.
    pub async fn watch(&self, config: &Config) -> std::io::Result<()> {
        // It fails only for a process that leads a group, and so has left its parent's.
        #[cfg(unix)]
        let _ = rustix::process::setsid();
        let lock =
            Lock::acquire(&self.folder.join("running"), GRACE).map_err(std::io::Error::other)?;
        let Some((lock, mut status)) = lock.zip(self.status()) else { return Ok(()) };
        // Whoever started it may have gone already.
        let _ = writeln!(std::io::stdout());
        let mut child = Watched::start(config, &status.script).await?;
        let (mut shown, mut asked_to_end) = (child.last_output, None);
        while status.state == State::Running {
            let exit = child.poll(PERIOD).await?;
            // Without its folder, nobody could stop it.
            if asked_to_end.is_none()
                && exit.is_none()
                && (self.folder.join("stop").exists() || !lock.is_intact())
            {
                child.ask_to_end();
                asked_to_end = Some(std::time::Instant::now());
            }
            match (exit, asked_to_end) {
                (Some(exit), None) => {
                    (status.state, status.exit_code) = (State::Exited, exit.code())
                }
                (exit, Some(since)) if exit.is_some() || since.elapsed() > GRACE => {
                    status.state = State::Stopped
                }
                _ if child.last_output == shown => continue,
                _ => shown = child.last_output,
            }
            if status.script.secrets.is_empty() {
                let mut tail = child.tail();
                if status.state == State::Running {
                    tail.truncate(config.secrets.safe_len(&tail));
                }
                status.output = credentials::mask(&config.secrets.scrub(tail)).0;
            }
            if let Err(error) = self.write(&status) {
                tracing::warn!(%error, "a command's output is not kept");
            }
        }
        drop(child);
        Ok(())
    }
}
