//! Sets a project up. Doing so again changes nothing.

use camino::Utf8PathBuf;

use super::Upkeep;
use crate::base::limits;
use crate::engine::{Caller, Error, Result};
use crate::os::confined::Confined;
use crate::os::disk;
use crate::os::disk::{Durability, IoContext, ReadError};
use crate::persona::Library;
use crate::setup::hosts::{Host, ServerCommand};

const PROGRAM: &str = "roundtable";

/// What `init` is asked to do.
#[derive(Debug, Clone)]
pub struct Init {
    pub hosts: Vec<Host>,
    pub keeps_inboxes_out_of_git: bool,
    /// It was given by a flag, which hosts must then pass too.
    pub names_store: bool,
}

impl Upkeep {
    /// What hosts and hooks are to run.
    pub fn program(&self, caller: &Caller) -> Result<String> {
        if which::which(PROGRAM).is_ok() {
            return Ok(PROGRAM.into());
        }
        caller.notify(
            "roundtable is not on your PATH, so hosts get this binary's absolute path. \
             Install it and run this again before you commit that.",
        );
        Ok(std::env::current_exe().doing("find", PROGRAM.into())?.to_string_lossy().into())
    }

    fn server_command(&self, caller: &Caller, init: &Init) -> Result<ServerCommand> {
        Ok(ServerCommand {
            command: self.program(caller)?,
            store: init.names_store.then(|| self.config.places.portable(self.logs.store().root())),
        })
    }

    /// What each host's file would hold if it held nothing else.
    pub fn host_entries(&self, caller: &Caller, init: &Init) -> Result<Vec<(Host, String)>> {
        init.hosts
            .iter()
            .map(|host| {
                Ok((
                    *host,
                    host.register("", &self.server_command(caller, init)?)
                        .map_err(Error::Internal)?,
                ))
            })
            .collect()
    }

    /// Returns the files that it made or changed. One host's file that cannot be edited stops it before any.
    pub fn init(&self, caller: &Caller, init: &Init) -> Result<Vec<Utf8PathBuf>> {
        let edits = init
            .hosts
            .iter()
            .map(|host| self.edit_host(*host, &self.server_command(caller, init)?))
            .collect::<Result<Vec<_>>>()?;
        let mut changed = Vec::new();
        if !self.logs.store().exists() {
            changed.push(self.logs.store().root().to_owned());
        }
        self.logs.prepare_store()?;
        changed.extend(self.logs.store().mark_logs_as_generated()?.map(|file| file.shown().into()));
        if init.keeps_inboxes_out_of_git
            && let Some(path) = self.logs.store().ignore_collections()?
        {
            changed.push(path.shown().into());
            caller.notify(
                "Collections that git tracks already stay tracked until you `git rm -r \
                 --cached` their folder.",
            );
        }
        for (name, text) in Library::starters()
            .filter(|(name, _)| self.personas.find(name).is_ok_and(|found| found.is_built_in()))
        {
            let path = self.config.agents_folder.join(format!("{name}.md"));
            self.logs.approvals().check_links(&path)?;
            Confined::own_file(&path).replace(text.as_bytes(), Durability::Synced)?;
            changed.push(path);
        }
        for (path, text) in edits.into_iter().flatten() {
            let permissions = path.metadata().map(|old| old.permissions());
            Confined::own_file(&path).replace(text.as_bytes(), Durability::Synced)?;
            permissions
                .map_or(Ok(()), |permissions| std::fs::set_permissions(&path, permissions))
                .doing("write", &path)?;
            changed.push(path);
        }
        Ok(changed)
    }

    /// `None` if it is right already. A link is followed, and CRLF stays CRLF.
    fn edit_host(
        &self,
        host: Host,
        server_command: &ServerCommand,
    ) -> Result<Option<(Utf8PathBuf, String)>> {
        let path = self.config.places.project.join(host.file());
        self.logs.approvals().check_links(&path)?;
        let path = path.canonicalize_utf8().unwrap_or(path);
        let old = match disk::read_text(&path, limits::FILE) {
            Err(ReadError::Disk(error)) if error.is_not_found() => String::new(),
            old => old?,
        };
        let new = host.register(&old, server_command).map_err(|why| {
            Error::Setup(format!(
                "{path} was left alone, because {why}. Add the entry yourself: --print shows it."
            ))
        })?;
        if new == old {
            return Ok(None);
        }
        let is_crlf = std::fs::read(&path).is_ok_and(|bytes| bytes.contains(&b'\r'));
        Ok(Some((path, if is_crlf { new.replace('\n', "\r\n") } else { new })))
    }
}
