//! A shell command that runs for as long as it keeps printing.

use std::collections::VecDeque;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout};
use tokio::time::{Instant, timeout};

use super::{Group, PIPE_GRACE, command, group};
use crate::setup::config::Config;

/// Enough that a credential is whole, and can be masked, in the part that is shown.
const KEPT_BYTES: usize = 32 * 1024;

/// What a shell is to run.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Script {
    pub text: String,
    /// Its `$1` and so on.
    pub arguments: Vec<String>,
    /// The names of variables that it gets, even if they are keys or are only in the `.env` file.
    pub secrets: Vec<String>,
}

impl From<&str> for Script {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Dropping it kills the command and all that it has started.
pub struct Watched {
    child: Child,
    group: Option<Group>,
    output: Option<ChildStdout>,
    tail: VecDeque<u8>,
    pub started: Instant,
    pub last_output: Instant,
}

impl Watched {
    /// In the project's folder, with its errors among its output.
    pub async fn start(
        config: &Config,
        Script { text, arguments, secrets }: &Script,
    ) -> std::io::Result<Self> {
        let (shell, flag, script) = match cfg!(windows) {
            true => ("cmd", "/C", format!("({text}) 2>&1")),
            // It waits for our word, since only then is it sure to die with us.
            false => ("/bin/sh", "-c", format!("read _ || exit; exec 2>&1 </dev/null\n{text}")),
        };
        let mut shell = command(config, shell.into());
        shell
            .args([flag, &script])
            .args(arguments.first().map(|_| "sh"))
            .args(arguments)
            .envs(secrets.iter().filter_map(|name| Some((name, config.env.get(name)?))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        let (mut child, group) = group::spawn(shell, None)?;
        if let Some(mut stdin) = child.stdin.take() {
            // A shell that has exited already has its own error to report.
            let _ = stdin.write_all(b"\n").await;
        }
        let (output, now) = (child.stdout.take(), Instant::now());
        Ok(Self {
            child,
            group: Some(group),
            output,
            tail: VecDeque::new(),
            started: now,
            last_output: now,
        })
    }

    /// Reads for about `patience`, and says how it has exited if it has.
    pub async fn poll(&mut self, patience: Duration) -> std::io::Result<Option<ExitStatus>> {
        let Self { child, group, output, tail, last_output, .. } = self;
        let mut read_all = std::pin::pin!(async {
            let mut buffer = vec![0; KEPT_BYTES];
            while let Some(pipe) = output.as_mut() {
                let Ok(count @ 1..) = pipe.read(&mut buffer).await else { return *output = None };
                tail.extend(&buffer[..count]);
                tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
                *last_output = Instant::now();
            }
        });
        let mut is_drained = false;
        let exit = async {
            loop {
                tokio::select! {
                    () = &mut read_all, if !is_drained => is_drained = true,
                    status = child.wait() => break status,
                }
            }
        };
        let Ok(status) = timeout(patience, exit).await else { return Ok(None) };
        *group = None;
        if !is_drained {
            // Whatever has left the group may hold the pipe for ever.
            let _ = timeout(PIPE_GRACE, read_all).await;
        }
        status.map(Some)
    }

    /// Lets it clean up, where the system has a way to ask.
    pub fn ask_to_end(&self) {
        self.group.iter().for_each(Group::ask_to_end);
    }

    pub fn tail(&mut self) -> String {
        anstream::adapter::strip_str(&String::from_utf8_lossy(self.tail.make_contiguous()))
            .to_string()
    }
}
