//! Commands and files over SSH.

use std::time::Duration;

use super::Connections;
use crate::approval;
use crate::base::{limits, text};
use crate::child::Capture;
use crate::child::ssh::{Direction, Ssh};
use crate::engine::access::HubSwitch;
use crate::engine::{Caller, Error, KnownCommand, Result};
use crate::os::confined::Confined;
use crate::os::disk::{Durability, IoContext};
use crate::setup::config::{Connection, SshHost, secret_files};
use crate::toolbox::{self, View};

/// Of each of its two outputs.
const SHOWN_BYTES: usize = 10_000;

/// What a remote command came to.
#[derive(serde::Serialize)]
pub struct Executed {
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Connections {
    fn permit_ssh(
        &self,
        caller: &Caller,
        connection: &Connection<SshHost>,
        what: &str,
    ) -> Result<()> {
        self.require_yes(
            caller,
            format!(
                "{what} on the SSH connection {} ({})",
                connection.name, connection.target.host
            ),
        )
    }

    fn record_ssh(
        &self,
        caller: &Caller,
        connection: &Connection<SshHost>,
        what: &str,
    ) -> Result<()> {
        self.record(caller, format!("ssh:{}", connection.name), what, None)
    }

    /// The connection, once this command may run on it and is logged. `verb` says how it is to run.
    fn host_for(
        &self,
        caller: &Caller,
        name: &str,
        verb: &str,
        command: &str,
    ) -> Result<Connection<SshHost>> {
        let connection = self.get::<SshHost>(caller, name)?;
        limits::COMMAND.check("The command", command.len())?;
        if command.is_empty() || command.contains('\0') {
            return Err(Error::Invalid(
                "`command` is empty, or has a NUL in it. Give the text for the host's shell."
                    .into(),
            ));
        }
        if !connection.target.commands.iter().any(|listed| listed.trim() == command) {
            self.permit_ssh(caller, &connection, &format!("{verb} `{}`", command.escape_debug()))?;
        }
        self.record_ssh(caller, &connection, &format!("{verb} {command}")).map(|()| connection)
    }

    pub fn exec(&self, caller: &Caller, name: &str, command: &str) -> Result<Executed> {
        let connection = &self.host_for(caller, name, "run", command.trim())?;
        let finished =
            self.finish(caller, Ssh { config: &self.config, connection }.exec(command.trim()))?;
        let end_of = |Capture { bytes, overflowed }: &Capture| {
            let all = toolbox::without_secrets(
                &self.config,
                &text::printable(&String::from_utf8_lossy(bytes)),
            );
            let from = all.ceil_char_boundary(all.len().saturating_sub(SHOWN_BYTES));
            if *overflowed {
                caller.notify("It printed more than is kept, so this is from the middle. Pipe it through tail or grep.");
            } else if from > 0 {
                caller.notify(format!(
                    "Only the last {SHOWN_BYTES} bytes are shown. Pipe it through head or grep."
                ));
            }
            all[from..].to_owned()
        };
        if finished.is_late {
            caller.notify(format!("It was cut off after {} s, and may still run on the host. For a long command use ssh_connect.", connection.timeout.as_secs()));
        }
        Ok(Executed {
            exit_code: finished.status.code(),
            timed_out: finished.is_late,
            stdout: end_of(&finished.stdout),
            stderr: end_of(&finished.stderr),
        })
    }

    /// It runs on as a saved command does, and is not started twice.
    pub fn connect(
        &self,
        caller: &Caller,
        name: &str,
        command: &str,
        patience: Duration,
    ) -> Result<KnownCommand> {
        self.access.permit_on_hub(caller, HubSwitch::Commands)?;
        let (connection, command) =
            (&self.host_for(caller, name, "start", command.trim())?, command.trim());
        let job = format!("ssh-{}-{:.6}", connection.name, approval::digest(&command));
        let script =
            Ssh { config: &self.config, connection }.script(command).map_err(Error::Setup)?;
        self.commands.start(
            caller,
            &job,
            &toolbox::without_secrets(&self.config, command),
            script,
        )?;
        self.commands.output(caller, &job, patience)
    }

    fn refuse_secrets(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(bytes);
        if secret_files::includes(name.into())
            || toolbox::without_secrets(&self.config, &text) != text
        {
            return Err(Error::Denied(format!(
                "{} may hold a credential, so it was not copied. The user can copy it with scp.",
                text::one_line(name, 200)
            )));
        }
        Ok(())
    }

    /// One file, through a copy of its own, so that what is checked is what is moved. Returns its size.
    pub fn transfer(
        &self,
        caller: &Caller,
        name: &str,
        direction: Direction,
        [local, remote]: [&str; 2],
    ) -> Result<usize> {
        let (connection, remote) = (&self.get::<SshHost>(caller, name)?, remote.trim());
        limits::NAME.check("A path", local.len().max(remote.len()))?;
        if remote.is_empty() || [local, remote].concat().contains(char::is_control) {
            return Err(Error::Invalid(
                "A path is empty, or has a control character. Give one file on each side.".into(),
            ));
        }
        self.refuse_secrets(remote, b"")?;
        let view =
            View::new(&self.config, &self.access.hidden_from(caller)).map_err(Error::Invalid)?;
        let folder = tempfile::tempdir().doing("make", "a temporary folder".into())?;
        let copy = |file: &std::path::Path, what: String| {
            self.permit_ssh(caller, connection, &what)?;
            self.record_ssh(caller, connection, &what)?;
            self.finish(
                caller,
                Ssh { config: &self.config, connection }.copy(direction, file, remote),
            )
        };
        let (shown_local, shown_remote) = (local.trim().escape_debug(), remote.escape_debug());
        match direction {
            Direction::Upload => {
                let relative = view.existing(local).map_err(Error::Invalid)?;
                let (bytes, file) = (
                    view.read(&relative).map_err(Error::Invalid)?,
                    folder.path().join(relative.file_name().unwrap_or("file")),
                );
                self.refuse_secrets(relative.as_str(), &bytes)?;
                std::fs::write(&file, &bytes).doing("copy", &relative)?;
                view.root
                    .join(&relative)
                    .metadata()
                    .and_then(|own| std::fs::set_permissions(&file, own.permissions()))
                    .doing("copy", &relative)?;
                copy(&file, format!("upload `{shown_local}` to `{shown_remote}`"))
                    .map(|()| bytes.len())
            }
            Direction::Download => {
                let (target, file) =
                    (view.vacant(local).map_err(Error::Invalid)?, folder.path().join("download"));
                copy(&file, format!("download into `{shown_local}` the file `{shown_remote}`"))?;
                let bytes = Confined::own_file(file.to_string_lossy().as_ref().into())
                    .read(limits::RANGED_FILE)?;
                self.refuse_secrets(remote, &bytes)?;
                Ok(target.replace(&bytes, Durability::Synced).map(|()| bytes.len())?)
            }
        }
    }
}
