//! Finds all that git has brought and that waits for a person's yes, and records that yes.

use std::collections::HashSet;
use std::sync::Arc;

use clap::ValueEnum;

use crate::approval::{self, Grant, Proposal, Waiting, Wish};
use crate::base::event::Payload;
use crate::engine::access::Access;
use crate::engine::commands::{self, Commands};
use crate::engine::connections::Connections;
use crate::engine::inboxes::Inboxes;
use crate::engine::logs::Logs;
use crate::engine::runtime::Runtime;
use crate::engine::triggers::{self, SavedTrigger, TriggerState, Triggers};
use crate::engine::workspace::{Workspace, tables};
use crate::engine::{Caller, Error, Result};
use crate::persona::Library;
use crate::persona::documents::DocumentKind;
use crate::projection::Folded;
use crate::session::Session;
use crate::setup::config::Config;
use crate::setup::hosts::Host;
use crate::workspace::event::Event;
use crate::workspace::safeguards;

const ID_CHARS: usize = 12;

/// One thing that waits.
pub struct Request {
    /// It follows from the content, so a script that names it approves nothing else.
    pub id: String,
    /// The file that asks for it, or the first of them.
    pub asked_by: String,
    /// It follows "would".
    pub effect: String,
    subject: Subject,
}

enum Subject {
    Grant(Grant),
    Change(Event),
    Trigger(Box<SavedTrigger>),
    Proposal(Proposal),
}

impl Request {
    fn new(asked_by: impl Into<String>, subject: Subject) -> Self {
        let (digest, effect) = match &subject {
            Subject::Grant(grant) => (approval::digest(grant), grant.to_string()),
            Subject::Trigger(saved) => {
                (approval::digest(&saved.grant()), saved.grant().to_string())
            }
            Subject::Proposal(it) if it.reason.is_empty() => {
                (approval::digest(&it.grant()), it.wish.to_string())
            }
            Subject::Proposal(it) => (
                approval::digest(&it.grant()),
                format!("{}. It says: {}", it.wish, it.reason.escape_debug()),
            ),
            Subject::Change(change) => {
                (approval::digest(&change.encode().ok()), safeguards::describe(change))
            }
        };
        Self { id: digest[..ID_CHARS].into(), asked_by: asked_by.into(), effect, subject }
    }
}

/// Knows every part that can ask for approval.
pub struct Requests {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    inboxes: Arc<Inboxes>,
    triggers: Arc<Triggers>,
    commands: Arc<Commands>,
    connections: Arc<Connections>,
    personas: Arc<Library>,
}

impl Requests {
    #[expect(clippy::too_many_arguments, reason = "they are all that this part may touch")]
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        inboxes: &Arc<Inboxes>,
        triggers: &Arc<Triggers>,
        commands: &Arc<Commands>,
        connections: &Arc<Connections>,
        personas: &Arc<Library>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            inboxes: inboxes.clone(),
            triggers: triggers.clone(),
            commands: commands.clone(),
            connections: connections.clone(),
            personas: personas.clone(),
        })
    }

    pub fn waiting(&self, caller: &Caller) -> Result<Vec<Request>> {
        caller.require_local("see what waits for approval")?;
        let (approvals, store) = (self.logs.approvals(), self.logs.store());
        let mut waiting = self.waiting_outside_the_store();
        let tables = self.workspace.tables(&caller.detached());
        waiting.extend(tables.iter().filter_map(|it| self.workspace.unapproved(it)).map(of_file));
        for saved in &tables {
            waiting.extend(
                self.unapproved_among(Grant::checks_of(&saved.table.graph))
                    .map(|it| Request::new(&saved.source, Subject::Grant(it))),
            );
        }
        waiting.extend(self.waiting_to_run(caller));
        let store_links: Vec<Grant> = approvals.waiting_on(store.root()).collect();
        if store_links.is_empty() {
            waiting.extend(self.waiting_in_the_store(caller)?);
        } else {
            caller
                .notify("The store is behind a link. Once that is approved, more in it may wait.");
            waiting.extend(store_links.into_iter().map(of_file));
        }
        let mut seen = HashSet::new();
        waiting.retain(|request| seen.insert(request.id.clone()));
        Ok(waiting)
    }

    fn waiting_to_run(&self, caller: &Caller) -> Vec<Request> {
        let triggers = self
            .triggers
            .list(caller)
            .into_iter()
            .filter(|it| it.state() == TriggerState::Unapproved);
        let mut waiting = Vec::from_iter(
            triggers.map(|it| Request::new(it.source.clone(), Subject::Trigger(it.into()))),
        );
        let commands = self.commands.saved(caller).into_iter().filter(|it| !it.is_approved);
        waiting.extend(
            commands.filter_map(|it| Some(Request::new(it.source?, Subject::Grant(it.grant?)))),
        );
        let approvals = self.logs.approvals();
        for proposal in approvals.proposals().into_iter().filter(|it| !approvals.has(&it.grant())) {
            waiting.push(Request::new(
                format!("{} of {}", proposal.id, proposal.by.as_seen_by(&caller.actor)),
                Subject::Proposal(proposal),
            ));
        }
        waiting
    }

    fn unapproved_among(&self, grants: impl Iterator<Item = Grant>) -> impl Iterator<Item = Grant> {
        grants.filter(|grant| !self.logs.approvals().has(grant))
    }

    fn waiting_outside_the_store(&self) -> Vec<Request> {
        let places = &self.config.places;
        let documents = [DocumentKind::Prompts, DocumentKind::Skills].map(|it| it.folders(places));
        let hosts = Host::value_variants().iter().filter(|host| host.has_projects());
        let folders =
            [crate::persona::ROLES_FOLDER, tables::FOLDER, triggers::FOLDER, commands::FOLDER];
        let paths = [self.personas.folders(), &documents.concat()].concat().into_iter();
        let paths = paths
            .chain(hosts.filter_map(|host| host.file(&self.config)))
            .chain(folders.map(|folder| places.project.join(folder)));
        let links = paths.flat_map(|path| self.logs.approvals().waiting_links(&path));
        let personas = self.personas.list().personas.into_iter();
        let problems = personas.flat_map(|(_, persona)| self.workspace.with_skills(&persona).1);
        let skills = problems.filter_map(|problem| match problem {
            Error::Waiting(Waiting(grant)) => Some(grant),
            _ => None,
        });
        links.chain(self.logs.approvals().refused_links()).chain(skills).map(of_file).collect()
    }

    fn waiting_in_the_store(&self, caller: &Caller) -> Result<Vec<Request>> {
        let (store, places) = (self.logs.store(), &self.config.places);
        let workspace = places.portable(store.workspace().path());
        let changes = self.workspace.waiting_changes(caller)?.into_iter();
        let mut waiting: Vec<Request> =
            changes.map(|change| Request::new(&workspace, Subject::Change(change))).collect();
        if let Err(Waiting(grant)) = self.logs.approvals().check_personal_folder(store) {
            waiting.push(Request::new(places.portable(store.root()), Subject::Grant(grant)));
        }
        let sessions = store.sessions()?;
        for (done, at) in sessions.iter().enumerate() {
            let _work = self.runtime.begin_work(caller)?;
            caller.progress()("Reading logs", done, sessions.len());
            let log = store.log(*at);
            // One that cannot be read cannot be continued either.
            let Ok(folded) = Folded::<Session>::load(&log) else { continue };
            let teams =
                folded.state.team.iter().filter(|_| !folded.state.overview.ended).flat_map(|run| {
                    let tables =
                        run.team.tables.values().filter_map(|it| self.workspace.grant_for_copy(it));
                    Grant::checks_of(&run.team.graph).chain(tables)
                });
            let grants = self
                .access
                .waiting_in(*at, &folded.state)
                .into_iter()
                .chain(self.unapproved_among(teams));
            waiting.extend(
                grants.map(|it| Request::new(places.portable(log.path()), Subject::Grant(it))),
            );
        }
        Ok(waiting)
    }

    /// Records exactly these, whatever the files say by now.
    pub fn allow(&self, caller: &Caller, requests: &[Request]) -> Result<()> {
        require_person(caller)?;
        self.logs.own_folder()?;
        requests.iter().try_for_each(|request| match &request.subject {
            Subject::Grant(grant) => Ok(self.logs.approvals().record(grant)?),
            Subject::Change(change) => self.workspace.approve_changes(vec![change.clone()]),
            Subject::Trigger(saved) => self.triggers.arm(caller, saved),
            Subject::Proposal(proposal) => {
                let next = match &proposal.wish {
                    Wish::Connection { of, name, keys } => {
                        self.connections.declare(*of, name, keys)?;
                        self.logs
                            .approvals()
                            .close(proposal)
                            .map(|_| "The connection is there now.")?
                    }
                    Wish::Command { .. } => self
                        .logs
                        .approvals()
                        .record(&proposal.grant())
                        .map(|()| "You can now run it, once.")?,
                    Wish::Use { .. } => self
                        .logs
                        .approvals()
                        .record(&proposal.grant())
                        .map(|()| "Make the same call again.")?,
                };
                self.inboxes.signal_about(
                    caller,
                    &proposal.by,
                    format!("{} is approved. {next}", proposal.id),
                );
                Ok(())
            }
        })
    }

    /// Drops those that agents have proposed, and returns how many. What a file asks for waits as long as that does.
    pub fn decline(&self, caller: &Caller, requests: &[Request]) -> Result<usize> {
        require_person(caller)?;
        let mut declined = 0;
        for request in requests {
            if let Subject::Proposal(proposal) = &request.subject
                && self.logs.approvals().close(proposal)?
            {
                self.inboxes.signal_about(
                    caller,
                    &proposal.by,
                    format!("{} was declined. Do not propose it again.", proposal.id),
                );
                declined += 1;
            }
        }
        Ok(declined)
    }
}

fn require_person(caller: &Caller) -> Result<()> {
    match caller.is_operator() {
        true => Ok(()),
        false => Err(Error::Denied(
            "An agent cannot approve anything. Ask your user to run `roundtable allow`.".into(),
        )),
    }
}

fn of_file(grant: Grant) -> Request {
    let file = match &grant {
        Grant::Table { file, .. }
        | Grant::Link { link: file, .. }
        | Grant::Skill { persona: file, .. } => file.clone(),
        _ => String::new(),
    };
    Request::new(file, Subject::Grant(grant))
}
