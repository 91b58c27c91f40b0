//! The system's OpenSSH, which knows the user's hosts, keys and proxies. It may ask nothing.

use camino::Utf8PathBuf;
use tokio::time::Instant;

use super::{Finished, Script, command, run, search_path};
use crate::setup::config::{Config, Connection, SshHost};

/// What `ssh` and `sftp` exit with when they could not connect.
const NOT_CONNECTED: i32 = 255;
/// The first value of an option wins, so no file can loosen these.
const OPTIONS: [&str; 5] = [
    "RemoteCommand=none",
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ConnectTimeout=20",
    "ClearAllForwardings=yes",
];

#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Upload,
    Download,
}

pub struct Ssh<'a> {
    pub config: &'a Config,
    pub connection: &'a Connection<SshHost>,
}

impl Ssh<'_> {
    /// The program, and its arguments up to the host.
    fn line(&self, program: &str, flags: &[&str]) -> Result<(Utf8PathBuf, Vec<String>), String> {
        let found =
            which::which_in(program, search_path(self.config), &self.config.places.working).ok();
        let found = found
            .and_then(|it| it.try_into().ok())
            .ok_or_else(|| format!("`{program}` is not found. Install OpenSSH's client."))?;
        let SshHost { host, config_file, .. } = &self.connection.target;
        let file = config_file
            .iter()
            .flat_map(|file| ["-F".into(), self.config.env.expand(file).into_string()]);
        let fixed = OPTIONS
            .iter()
            .flat_map(|option| ["-o", option])
            .chain(flags.iter().copied())
            .chain(["--", host]);
        Ok((found, file.chain(fixed.map(Into::into)).collect()))
    }

    async fn finish(
        &self,
        command: tokio::process::Command,
        input: &str,
    ) -> Result<Finished, String> {
        let deadline = Instant::now() + self.connection.timeout;
        let finished = run(command, input.as_bytes(), None, deadline)
            .await
            .map_err(|error| format!("OpenSSH did not start: {error}."))?;
        // A command may exit with that too.
        if finished.status.code() != Some(NOT_CONNECTED)
            || finished.stderr.bytes.is_empty()
            || (input.is_empty() && !finished.stdout.bytes.is_empty())
        {
            return Ok(finished);
        }
        Err(format!(
            "The connection failed or broke off, or the command ran and exited with 255: {} The user must be able to run `ssh {}` without being asked anything: its host key must be known, and their own key unlocked.",
            String::from_utf8_lossy(&finished.stderr.bytes).trim(),
            self.connection.target.host
        ))
    }

    pub async fn exec(&self, text: &str) -> Result<Finished, String> {
        let (program, arguments) = self.line("ssh", &["-T"])?;
        let mut ssh = command(self.config, &program);
        ssh.args(arguments).arg(text);
        self.finish(ssh, "").await
    }

    /// It has a terminal, so that the host ends the command when `ssh` is stopped.
    pub fn script(&self, text: &str) -> Result<Script, String> {
        if cfg!(windows) {
            return Err(
                "On Windows a command cannot be left running over SSH. Use ssh_exec.".into()
            );
        }
        let (program, arguments) = self.line("ssh", &["-tt"])?;
        let arguments = [vec![program.into_string()], arguments, vec![text.into()]].concat();
        Ok(Script { arguments, ..r#"exec "$@""#.into() })
    }

    /// No shell reads either path.
    pub async fn copy(
        &self,
        direction: Direction,
        local: &std::path::Path,
        remote: &str,
    ) -> Result<(), String> {
        let quoted = |path: &str| format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\""));
        // SFTP starts in the home folder.
        let (local, remote) =
            (quoted(&local.to_string_lossy()), quoted(remote.strip_prefix("~/").unwrap_or(remote)));
        let batch = match direction {
            Direction::Upload => format!("put -- {local} {remote}\n"),
            Direction::Download => format!("get -- {remote} {local}\n"),
        };
        let (program, arguments) = self.line("sftp", &["-b", "-"])?;
        let mut sftp = command(self.config, &program);
        sftp.args(arguments);
        match self.finish(sftp, &batch).await? {
            done if done.status.success() => Ok(()),
            done if done.is_late => {
                Err("The copy ran out of time. Raise the connection's `timeout_seconds`.".into())
            }
            done => Err(format!(
                "The copy failed: {}",
                String::from_utf8_lossy(&done.stderr.bytes).trim()
            )),
        }
    }
}
