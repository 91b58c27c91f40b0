//! Saved and proposed commands: their files, their approval and their runs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::approval::{self, Grant, Proposal, Waiting, Wish};
use crate::base::limits;
use crate::child::Script;
use crate::child::job::{Job, State, Status};
use crate::command::{self, Command};
use crate::engine::access::{Access, HubSwitch};
use crate::engine::admit::Admit;
use crate::engine::inboxes::Inboxes;
use crate::engine::logs::Logs;
use crate::engine::runtime::Runtime;
use crate::engine::workspace::Workspace;
use crate::engine::workspace::yaml_files::{self, YamlFile};
use crate::engine::{Caller, Error, Result};
use crate::persona::documents::key;
use crate::setup::config::Config;
use crate::token::Role;

pub const FOLDER: &str = ".claude/roundtable/commands";
const LOOK_PERIOD: Duration = Duration::from_millis(25);

/// Runs what a person here has approved, in the background.
pub struct Commands {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    inboxes: Arc<Inboxes>,
}

/// A command, and its latest run in this checkout.
pub struct KnownCommand {
    pub name: String,
    /// `None` for one that runs once.
    pub source: Option<String>,
    pub command: Command,
    pub status: Option<Status>,
    /// What it needs before it can run. `None` if it cannot run again.
    pub(in crate::engine) grant: Option<Grant>,
    pub is_approved: bool,
}

/// Whose a saved command is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandScope {
    Project,
    Account,
}

impl Commands {
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        inboxes: &Arc<Inboxes>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            inboxes: inboxes.clone(),
        })
    }

    /// Each checkout has its own, as it has its own dev server.
    fn jobs(&self) -> Result<crate::os::confined::Confined> {
        Ok(self.logs.own_folder()?.join("jobs").join(approval::digest(&self.config.places.project)))
    }

    fn job(&self, name: &str) -> Result<Job> {
        Ok(Job::at(self.jobs()?.join(format!("{}.job", key(name)))))
    }

    fn known(
        &self,
        name: &str,
        source: Option<String>,
        command: Command,
        grant: Option<Grant>,
    ) -> KnownCommand {
        let is_approved = grant.as_ref().is_none_or(|it| self.logs.approvals().has(it));
        KnownCommand {
            name: name.into(),
            status: self.job(name).ok().and_then(|job| job.status()),
            source,
            command,
            grant,
            is_approved,
        }
    }

    fn files(&self, caller: &Caller) -> Vec<YamlFile> {
        let is_projects =
            |folder: &camino::Utf8PathBuf| folder.starts_with(&self.config.places.project);
        yaml_files::files_in(
            self.workspace.folders(FOLDER).filter(|it| !caller.is_remote() || is_projects(it)),
        )
    }

    fn read(&self, file: &YamlFile) -> Result<KnownCommand> {
        let (source, yaml) = self.workspace.read_yaml(&file.path)?;
        let command =
            Command::parse(&yaml).map_err(|fault| yaml_files::refusal(&source, &[fault]))?;
        let grant = Grant::SavedCommand { name: key(&file.name), text: command.text.clone() };
        Ok(self.known(&file.name, Some(source), command, Some(grant)))
    }

    fn proposed(&self, proposal: &Proposal) -> Option<KnownCommand> {
        let Wish::Command { text } = &proposal.wish else { return None };
        let command = Command { description: proposal.reason.clone(), text: text.clone() };
        Some(self.known(&proposal.id, None, command, Some(proposal.grant())))
    }

    /// A file that cannot be read is a notice.
    pub(in crate::engine) fn saved(&self, caller: &Caller) -> Vec<KnownCommand> {
        let read = |file: &YamlFile| {
            self.read(file).inspect_err(|problem| caller.notify(problem.to_string())).ok()
        };
        self.files(caller).iter().filter_map(read).collect()
    }

    /// The saved, the proposed, and any other that is still running.
    pub fn list(&self, caller: &Caller) -> Vec<KnownCommand> {
        let mut all = self.saved(caller);
        all.extend(self.logs.approvals().proposals().iter().filter_map(|it| self.proposed(it)));
        for folder in self.jobs().ok().and_then(|jobs| jobs.names().ok()).unwrap_or_default() {
            let name = folder.trim_end_matches(".job");
            if all.iter().all(|known| key(&known.name) != name) {
                all.extend(self.run_of(caller, name).filter(KnownCommand::is_running));
            }
        }
        all
    }

    /// What is known of it from its run alone.
    fn run_of(&self, caller: &Caller, name: &str) -> Option<KnownCommand> {
        let status = self.job(name).ok()?.status()?;
        // It may be the operator's own, from their home folder or on another host.
        if caller.is_remote() && status.started_by != caller.actor.user.to_lowercase() {
            return None;
        }
        Some(self.known(
            &status.name,
            None,
            Command { text: status.text, ..Command::default() },
            None,
        ))
    }

    pub fn get(&self, caller: &Caller, name: &str) -> Result<KnownCommand> {
        let proposed = || {
            self.proposed(
                self.logs.approvals().proposals().iter().find(|it| key(&it.id) == key(name))?,
            )
        };
        match yaml_files::find(self.files(caller), "Command", name) {
            Ok(file) => self.read(&file),
            Err(missing @ Error::NotFound { .. }) => {
                proposed().or_else(|| self.run_of(caller, name)).ok_or(missing)
            }
            Err(other) => Err(other),
        }
    }

    /// A key in it would be committed, and scrubbing that would change what is run.
    fn admit(&self, text: &str) -> Result<String> {
        command::for_shell(text).map_err(Error::Invalid)?;
        match self.config.admit("The command", text.trim(), limits::COMMAND)? {
            admitted if admitted == text.trim() => Ok(admitted),
            _ => Err(Error::Invalid("The command has one of your keys in it. Write {{secret:NAME}}, with its variable's name.".into())),
        }
    }

    /// It replaces an older one of that name.
    pub fn create(
        &self,
        caller: &Caller,
        name: &str,
        command: &Command,
        scope: CommandScope,
    ) -> Result<KnownCommand> {
        caller.require(Role::Manager)?;
        let folder = match scope {
            CommandScope::Project => self.workspace.folders(FOLDER).next(),
            CommandScope::Account => {
                caller.require_local("save a command in the home folder")?;
                self.config.places.home.as_ref().map(|home| home.join(FOLDER))
            }
        };
        let description =
            self.config.admit("The description", command.description.trim(), limits::NAME)?;
        let yaml =
            yaml_serde::to_string(&Command { description, text: self.admit(&command.text)? })
                .unwrap_or_default();
        let file = self.workspace.file_to_save(folder, name)?;
        self.workspace.write_yaml(&file.path, &yaml)?;
        if caller.is_at_command_line() {
            self.logs.approvals().remember(Grant::SavedCommand {
                name: key(&file.name),
                text: command.text.trim().into(),
            });
        }
        let saved = self.read(&file)?;
        if !saved.is_approved {
            caller.notify(
                "It runs once a person on this machine has approved it with `roundtable allow`.",
            );
        }
        Ok(saved)
    }

    pub fn propose(&self, caller: &Caller, text: &str, reason: &str) -> Result<KnownCommand> {
        self.access.permit_on_hub(caller, HubSwitch::Commands)?;
        let proposal =
            self.inboxes.propose(caller, Wish::Command { text: self.admit(text)? }, reason)?;
        caller.notify("Nothing has run. A person can approve it with `roundtable allow`. You are then signalled, and can run it once by its name.");
        self.get(caller, &proposal.id)
    }

    /// Stops it too. Returns where its file was.
    pub fn delete(&self, caller: &Caller, name: &str) -> Result<String> {
        caller.require(Role::Manager)?;
        let file = yaml_files::find(self.files(caller), "Command", name)?;
        self.job(&file.name)?.stop()?;
        self.workspace.remove_yaml(&file.path)
    }

    fn permit(&self, caller: &Caller) -> Result<()> {
        caller.require(Role::Editor)?;
        self.access.permit_on_hub(caller, HubSwitch::Commands)
    }

    /// Starts it unless it is running, and waits up to `patience` for its end.
    pub fn run(&self, caller: &Caller, name: &str, patience: Duration) -> Result<KnownCommand> {
        self.permit(caller)?;
        let known = self.get(caller, name)?;
        let used = || {
            Error::Conflict(format!(
                "{} was approved for one run, or its file is gone. Propose it again, or save it.",
                known.name
            ))
        };
        let grant = known.grant.clone().ok_or_else(used)?;
        if !known.is_approved {
            return Err(Waiting(grant).into());
        }
        let (text, secrets) = command::for_shell(&known.command.text).map_err(Error::Invalid)?;
        if let Some(unset) =
            secrets.iter().find(|name| self.config.env.with_file_read_again().get(name).is_none())
        {
            return Err(Error::Setup(format!(
                "The secret {unset} is not set. Add it to roundtable's own .env file, which `roundtable doctor` names."
            )));
        }
        if cfg!(windows) && !secrets.is_empty() {
            return Err(Error::Setup("cmd would splice a secret into the text. Have the program read its variable itself.".into()));
        }
        let approvals = self.logs.approvals();
        if known.source.is_none()
            && !approvals
                .proposals()
                .iter()
                .find(|it| it.id == known.name)
                .map_or(Ok(false), |it| approvals.close(it))?
        {
            return Err(used());
        }
        self.start(
            caller,
            &known.name,
            &known.command.text,
            Script { text, secrets, ..Script::default() },
        )?;
        self.output(caller, &known.name, patience)
    }

    pub(in crate::engine) fn start(
        &self,
        caller: &Caller,
        name: &str,
        text: &str,
        script: Script,
    ) -> Result<()> {
        if !self.job(name)?.start(Status::new(name, text, &caller.actor.user, script))? {
            caller.notify(format!("{name} is running already, and was not started again."));
        }
        Ok(())
    }

    /// As it stands at its end, or after `patience`.
    pub fn output(&self, caller: &Caller, name: &str, patience: Duration) -> Result<KnownCommand> {
        self.permit(caller)?;
        let (mut known, since) = (self.to_follow(caller, name)?, Instant::now());
        let job = self.job(&known.name)?;
        while known.is_running() && since.elapsed() < patience && !self.runtime.is_unwanted(caller)
        {
            std::thread::sleep(LOOK_PERIOD);
            known.status = job.status();
        }
        if known.status.as_ref().is_some_and(|it| it.text != known.command.text) {
            caller.notify("Its text has changed since this run began.");
        }
        Ok(known)
    }

    /// A file that no longer parses must not hide its run.
    fn to_follow(&self, caller: &Caller, name: &str) -> Result<KnownCommand> {
        self.get(caller, name).or_else(|error| self.run_of(caller, name).ok_or(error))
    }

    pub fn stop(&self, caller: &Caller, name: &str) -> Result<KnownCommand> {
        self.permit(caller)?;
        self.job(&self.to_follow(caller, name)?.name)?.stop()?;
        self.to_follow(caller, name)
    }
}

impl KnownCommand {
    pub fn is_running(&self) -> bool {
        self.status.as_ref().is_some_and(|it| it.state == State::Running)
    }
}
