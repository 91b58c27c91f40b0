//! Sets a project up. Doing so again changes nothing.

use camino::Utf8PathBuf;
use clap::ValueEnum;

use super::Upkeep;
use crate::base::limits;
use crate::engine::{Caller, Error, Result};
use crate::os::confined::Confined;
use crate::os::disk;
use crate::os::disk::{Durability, IoContext, ReadError};
use crate::persona::Library;
use crate::setup::hosts::{Host, ServerCommand, TOOLSETS};

const PROGRAM: &str = "roundtable";
const TOOLSETS_OF_A_NEW_PROJECT: &str = "core";

/// What `init` is asked to do.
#[derive(Debug, Clone)]
pub struct Init {
    pub hosts: Vec<Host>,
    pub keeps_inboxes_out_of_git: bool,
    /// It was given by a flag, which hosts must then pass too.
    pub names_store: bool,
    pub toolsets: Option<String>,
    pub allows_calls: bool,
}

/// A host's file, before and after.
struct HostEdit {
    path: Utf8PathBuf,
    old: String,
    new: String,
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
        own_path()
    }

    fn server_command(&self, caller: &Caller, init: &Init, host: Host) -> Result<ServerCommand> {
        let (places, store) = (&self.config.places, self.logs.store().root());
        let (command, flags) = if host.has_projects() {
            let store = init.names_store.then(|| ("--store", places.portable(store)));
            (self.program(caller)?, Vec::from_iter(store))
        } else {
            // The one on the `PATH` outlasts an upgrade that moves the file.
            let on_path = which::which(PROGRAM).map(|path| path.to_string_lossy().into());
            let flags =
                vec![("--project", places.project.to_string()), ("--store", store.to_string())];
            (on_path.or_else(|_| own_path())?, flags)
        };
        let toolsets = init.toolsets.clone().or_else(|| self.usual_toolsets(host));
        Ok(ServerCommand { command, flags, toolsets, allows_calls: init.allows_calls })
    }

    /// A new entry has those of the project's other hosts, and the first in a new project has few.
    fn usual_toolsets(&self, host: Host) -> Option<String> {
        let entry = |host: &Host| host.entry(&self.read_host(*host).ok()?.1);
        if entry(&host).is_some() {
            return None;
        }
        match Host::value_variants().iter().filter(|it| it.has_projects()).find_map(entry) {
            Some(other) => other.toolsets,
            None if self.logs.store().sessions().is_ok_and(|all| !all.is_empty()) => None,
            None => Some(TOOLSETS_OF_A_NEW_PROJECT.into()),
        }
    }

    /// What each host's file would hold if it held nothing else.
    pub fn host_entries(&self, caller: &Caller, init: &Init) -> Result<Vec<(Utf8PathBuf, String)>> {
        let entry = |host: &Host| {
            let old = self.read_host(*host).map(|(_, text)| text).unwrap_or_default();
            let text = host.register_alone(&old, &self.server_command(caller, init, *host)?);
            let text = text.map_err(Error::Internal)?;
            host.advice_on_approval(&text).into_iter().for_each(|advice| caller.notify(advice));
            Ok((self.host_file(*host)?, text))
        };
        init.hosts.iter().map(entry).collect()
    }

    /// Returns the files that it made or changed. One host's file that cannot be edited stops it before any.
    pub fn init(&self, caller: &Caller, init: &Init) -> Result<Vec<Utf8PathBuf>> {
        let edits = init
            .hosts
            .iter()
            .map(|host| self.edit_host(caller, *host, &self.server_command(caller, init, *host)?))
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
        for HostEdit { path, new, .. } in edits.into_iter().filter(|edit| edit.new != edit.old) {
            let is_crlf = std::fs::read(&path).is_ok_and(|bytes| bytes.contains(&b'\r'));
            let text = if is_crlf { new.replace('\n', "\r\n") } else { new };
            let permissions = path.metadata().map(|old| old.permissions());
            Confined::own_file(&path).replace(text.as_bytes(), Durability::Synced)?;
            permissions
                .map_or(Ok(()), |permissions| std::fs::set_permissions(&path, permissions))
                .doing("write", &path)?;
            changed.push(path);
        }
        Ok(changed)
    }

    fn host_file(&self, host: Host) -> Result<Utf8PathBuf> {
        host.file(&self.config)
            .ok_or_else(|| Error::Setup("That host's file is in the home folder. Set HOME.".into()))
    }

    /// A link is followed.
    fn read_host(&self, host: Host) -> Result<(Utf8PathBuf, String)> {
        let path = self.host_file(host)?;
        if host.has_projects() {
            self.logs.approvals().check_links(&path)?;
        }
        let path = path.canonicalize_utf8().unwrap_or(path);
        match disk::read_text(&path, limits::FILE) {
            Err(ReadError::Disk(error)) if error.is_not_found() => Ok((path, String::new())),
            text => Ok((path, text?)),
        }
    }

    fn edit_host(&self, caller: &Caller, host: Host, wanted: &ServerCommand) -> Result<HostEdit> {
        let (path, old) = self.read_host(host)?;
        let new = host.register(&old, wanted).map_err(|why| {
            Error::Setup(format!(
                "{path} was left alone, because {why}. Add the entry yourself: --print shows it."
            ))
        })?;
        host.advice_on_approval(&new).into_iter().for_each(|advice| caller.notify(advice));
        let entries = host.entry(&old).zip(host.entry(&new));
        if let Some(notice) = entries.and_then(|(old, new)| old.notice_of_change(&new)) {
            caller.notify(format!("The entry in {path} {}", self.config.secrets.scrub(notice)));
        }
        match &wanted.toolsets {
            Some(_) if self.config.env.is_from_file(TOOLSETS) => caller.notify(format!(
                "{TOOLSETS} is set in roundtable's .env, and wins over the host's entry."
            )),
            Some(few) if few == TOOLSETS_OF_A_NEW_PROJECT && new != old => caller.notify(
                "Your agent gets the nine core tools. For the others, add --toolsets default.",
            ),
            _ => {}
        }
        Ok(HostEdit { path, old, new })
    }
}

fn own_path() -> Result<String> {
    Ok(std::env::current_exe().doing("find", PROGRAM.into())?.to_string_lossy().into())
}
