//! The backlog: its changes, the signals that they call for, and what sessions add to it.

mod ideas;
mod mockups;

use std::sync::Arc;

use ulid::Ulid;

use crate::base::event::Meta;
use crate::base::limits;
use crate::collection::Name;
use crate::engine::access::Access;
use crate::engine::admit::Admit;
use crate::engine::inboxes::Inboxes;
use crate::engine::inboxes::signals::expiry;
use crate::engine::logs::Logs;
use crate::engine::workspace::Workspace;
use crate::engine::{Caller, Error, Result, Traced};
use crate::projection::Need;

use crate::engine::TableCall;
use crate::os::disk::Durability;
use crate::setup::config::Config;
use crate::token::Role;
use crate::workspace::backlog::{Backlog, Status};
use crate::workspace::event::*;
use crate::workspace::workflow::{Decision, Workflow};
use crate::{os, projection};

/// The fields of a ticket as a caller gives them. An empty name means nobody.
#[derive(Debug, Clone, Default)]
pub struct TicketFields {
    pub title: Option<String>,
    pub description: Option<String>,
    pub append: Option<String>,
    pub assignee: Option<String>,
    pub reviewer: Option<String>,
    pub status: Option<Status>,
    pub team: Option<String>,
}

#[derive(Debug, Clone)]
pub enum TicketChange {
    Update(TicketFields),
    Comment(String),
    /// To the ticket that it waits for.
    Link(String),
    Unlink(String),
    Submit,
    /// Tells its creator that it is done, with this message.
    NotifyDone(String),
    Review {
        approved: bool,
        note: String,
    },
    Delete,
}

/// Reads and changes the backlog.
pub struct Tickets {
    config: Arc<Config>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    inboxes: Arc<Inboxes>,
}

impl Tickets {
    pub(super) fn new(
        config: &Arc<Config>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        inboxes: &Arc<Inboxes>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            inboxes: inboxes.clone(),
        })
    }

    /// Also completes what a crash or a merge has left undone.
    pub fn backlog(&self, caller: &Caller) -> Result<Backlog> {
        self.refresh_backlog_page(caller);
        self.send_planned_signals(caller);
        self.workspace.read(caller, |workspace| workspace.backlog.clone())
    }

    /// Returns the backlog as these events left it, and the id of the first.
    fn change_backlog(
        &self,
        caller: &Caller,
        mut decide: impl FnMut(&Workflow) -> Decision,
    ) -> Result<(Backlog, Option<Ulid>)> {
        let changed = self.workspace.change(caller, |workspace, now| {
            self.access.as_reader(&caller.actor, |reader| {
                let workflow = Workflow {
                    backlog: &workspace.backlog,
                    reader,
                    is_owner: caller.is_operator(),
                };
                let mut entries = self.logs.with_new_ids(decide(&workflow)?);
                let (first, (after, calls)) =
                    (entries.first().map(|(id, _)| *id), workflow.foresee(&entries, now));
                let plan = |(recipient, text)| {
                    SignalPlanned {
                        memory: self.logs.new_id(),
                        signal: self.logs.new_id(),
                        recipient,
                        text,
                    }
                    .into()
                };
                entries.extend(self.logs.with_new_ids(calls.into_iter().map(plan)));
                Ok((entries, (after, first)))
            })
        })?;
        self.refresh_backlog_page(caller);
        self.send_planned_signals(caller);
        Ok(changed)
    }

    fn admit_fields(&self, caller: &Caller, fields: TicketFields) -> Result<TicketUpdated> {
        let prose =
            |what, text: Option<String>| text.map(|text| self.admit_prose(what, &text)).transpose();
        let person = |name: Option<String>| {
            name.map(|name| {
                if ["", "none", "nobody"].contains(&name.trim()) {
                    return Ok(String::new());
                }
                let address = self.inboxes.address(caller, &name)?;
                self.inboxes.warn_if_unknown(caller, &Name::project(), &address);
                Ok::<_, Error>(address.to_string())
            })
            .transpose()
        };
        let title = fields
            .title
            .map(|title| {
                self.config.admit_message(
                    "The title",
                    &self.config.admit("The title", title.trim(), limits::NAME)?,
                )
            })
            .transpose()?;
        Ok(TicketUpdated {
            ticket: Ulid::nil(),
            title,
            description: prose("The description", fields.description)?,
            append: prose("The addition", fields.append)?,
            assignee: person(fields.assignee)?,
            reviewer: person(fields.reviewer)?,
            status: fields.status,
            team: fields
                .team
                .map(|name| {
                    if name.trim().is_empty() {
                        Ok(String::new())
                    } else {
                        self.workspace.team(name.trim()).map(|it| it.name)
                    }
                })
                .transpose()?,
        })
    }

    fn admit_prose(&self, what: &str, text: &str) -> Result<String> {
        limits::DESCRIPTION.check(what, text.chars().count())?;
        Ok(self.config.secrets.scrub(text))
    }

    /// Each unless some ticket's title has its mark. Returns how many it made.
    pub(in crate::engine) fn create_unless_titled(
        &self,
        caller: &Caller,
        wanted: &[(String, TicketCreated)],
    ) -> Result<usize> {
        let mut count = 0;
        self.change_backlog(caller, |workflow| {
            let new = wanted
                .iter()
                .filter(|(mark, _)| workflow.backlog.iter().all(|it| !it.title.contains(mark)));
            let events = Vec::from_iter(new.map(|(_, created)| created.clone().into()));
            count = events.len();
            Ok(events)
        })?;
        Ok(count)
    }

    /// For a team's run, which says so on the ticket and is known by that. With a reviewer, a ticket is
    /// handed in and not closed.
    pub(in crate::engine) fn move_once(
        &self,
        caller: &Caller,
        ticket: Ulid,
        session: String,
        status: Status,
        text: String,
    ) -> Result<()> {
        let comment = TicketCommented { ticket, text, session: Some(session) };
        let decide = |workflow: &Workflow| {
            let is_new = |it: &&crate::workspace::backlog::Ticket| {
                it.comments
                    .iter()
                    .all(|said| (&said.session, &said.text) != (&comment.session, &comment.text))
            };
            let Some(known) = workflow.backlog.get(ticket).filter(is_new) else {
                return Ok(Vec::new());
            };
            let moved = match status {
                Status::Done if known.reviewer.is_some() => TicketSubmitted { ticket }.into(),
                status => {
                    TicketUpdated { ticket, status: Some(status), ..TicketUpdated::default() }
                        .into()
                }
            };
            Ok(vec![comment.clone().into(), moved])
        };
        self.change_backlog(caller, decide).map(drop)
    }

    /// What starts a team, or the one that a ticket names.
    pub fn team_call(
        &self,
        caller: &Caller,
        name: Option<String>,
        ticket: Option<String>,
    ) -> Result<TableCall> {
        let named = |given: &String| {
            self.workspace.read(caller, |it| it.backlog.find(given).map(|it| it.team.clone()))
        };
        let name = name.or(ticket.as_ref().map(named).transpose()?.transpose()?.flatten());
        let name = name.ok_or_else(|| {
            Error::Invalid(
                "No team is named. Name one, or give the ticket one with `team` (--team).".into(),
            )
        })?;
        let mut call = TableCall { name: self.workspace.team(&name)?.name, ..TableCall::default() };
        call.flags.set_verbatim("ticket", ticket.as_slice()).map_err(Error::Invalid)?;
        Ok(call)
    }

    pub fn create_ticket(&self, caller: &Caller, fields: TicketFields) -> Result<(Backlog, Ulid)> {
        let TicketUpdated { title, description, assignee, reviewer, team, .. } = self
            .admit_fields(
                caller,
                TicketFields { title: Some(fields.title.clone().unwrap_or_default()), ..fields },
            )?;
        let named = |name: Option<String>| crate::workspace::backlog::named(&name?);
        let created = TicketCreated {
            title: title.unwrap_or_default(),
            description: description.unwrap_or_default(),
            assignee: named(assignee),
            reviewer: named(reviewer),
            team: team.filter(|it| !it.is_empty()),
            session: None,
            idea: None,
        };
        self.change_backlog(caller, |workflow| workflow.create(created.clone()))
            .map(|(backlog, id)| (backlog, id.unwrap_or_default()))
    }

    pub fn change_ticket(
        &self,
        caller: &Caller,
        given: &str,
        change: TicketChange,
    ) -> Result<(Backlog, Ulid)> {
        let (update, said) = match &change {
            TicketChange::Update(fields) => {
                (self.admit_fields(caller, fields.clone())?, String::new())
            }
            TicketChange::Comment(text) => (
                TicketUpdated::default(),
                self.config
                    .admit_message("The comment", &self.admit_prose("The comment", text)?)?,
            ),
            TicketChange::Review { note, .. } | TicketChange::NotifyDone(note) => {
                (TicketUpdated::default(), self.admit_prose("The note", note)?)
            }
            _ => Default::default(),
        };
        let mut id = Ulid::nil();
        let (backlog, _) = self.change_backlog(caller, |workflow| {
            let ticket = workflow.backlog.find(given)?;
            id = ticket.id;
            match &change {
                TicketChange::Update(_) => {
                    workflow.update(ticket, TicketUpdated { ticket: id, ..update.clone() })
                }
                TicketChange::Comment(_) => Ok(vec![
                    TicketCommented { ticket: id, text: said.clone(), session: None }.into(),
                ]),
                TicketChange::Link(blocker) => {
                    workflow.link(ticket, workflow.backlog.find(blocker)?)
                }
                TicketChange::Unlink(blocker) => {
                    workflow.unlink(ticket, workflow.backlog.find(blocker)?)
                }
                TicketChange::Submit => workflow.submit(ticket),
                TicketChange::NotifyDone(_) => {
                    workflow.notify_done(ticket, &said, [self.logs.new_id(), self.logs.new_id()])
                }
                TicketChange::Review { approved, .. } => workflow.review(
                    ticket,
                    TicketReviewed { ticket: id, approved: *approved, note: said.clone() },
                ),
                TicketChange::Delete => Ok(vec![TicketDeleted { ticket: id }.into()]),
            }
        })?;
        Ok((backlog, id))
    }

    /// Chosen and claimed under one lock.
    pub fn start_next_ticket(&self, caller: &Caller) -> Result<(Backlog, Option<Ulid>)> {
        let mut claimed = None;
        let (backlog, _) = self.change_backlog(caller, |workflow| {
            claimed = workflow.next().map(|ticket| ticket.id);
            Ok(claimed.map(|ticket| TicketClaimed { ticket }.into()).into_iter().collect())
        })?;
        Ok((backlog, claimed))
    }

    pub fn reorder_backlog(&self, caller: &Caller, first: &[String]) -> Result<Backlog> {
        if first.is_empty() {
            return Err(Error::Invalid(
                "There is nothing to move. Give the ids of the tickets that go first.".into(),
            ));
        }
        let reorder = |workflow: &Workflow| {
            Ok(vec![
                BacklogReordered {
                    first: first
                        .iter()
                        .map(|id| Ok(workflow.backlog.find(id)?.id))
                        .collect::<Result<_, _>>()?,
                }
                .into(),
            ])
        };
        Ok(self.change_backlog(caller, reorder)?.0)
    }

    /// It shows the log beside it. Under the log's lock, so that an older backlog never overwrites a newer one.
    pub(super) fn refresh_backlog_page(&self, caller: &Caller) {
        let (log, path) = (self.logs.store().workspace(), self.logs.store().backlog_page());
        let outdated = || {
            let page = self.workspace.read_own_copy(|it| {
                (path.exists() || !it.backlog.is_empty())
                    .then(|| projection::backlog::render(&it.backlog))
            });
            page.ok().flatten().filter(|page| {
                path.read_start(page.len() + 1).ok().as_deref() != Some(page.as_bytes())
            })
        };
        if outdated().is_some() && self.logs.store().is_of_our_format() {
            let lock = self.logs.lock_ledger(&log).map_err(Error::from);
            let written = lock.and_then(|_lock| {
                Ok(outdated()
                    .map_or(Ok(()), |page| path.replace(page.as_bytes(), Durability::Buffered))?)
            });
            if let Err(error) = written {
                caller.notify(format!("The backlog is safe, but backlog.md is behind. {error}"));
            }
        }
    }

    /// Those of this user that are recent enough not to have expired.
    fn send_planned_signals(&self, caller: &Caller) {
        let is_due =
            |meta: &Meta| meta.by.has_user(&caller.actor.user) && expiry(meta.at, None) > os::now();
        let planned = self.workspace.read(caller, |it| {
            it.signals.iter().filter(|(meta, _)| is_due(meta)).cloned().collect::<Vec<_>>()
        });
        let mut unsent = planned.traced("the backlog's signals must wait").unwrap_or_default();
        // If this fails then so does sending, which tells the caller.
        let ids = Vec::from_iter(unsent.iter().map(|(_, plan)| plan.signal));
        self.inboxes
            .look_in(caller, &Name::project(), Need::Open(&ids), |it| {
                unsent.retain(|(_, plan)| !it.collection.signals.contains_key(&plan.signal));
            })
            .traced("the signals that were sent cannot be read");
        if caller.require(Role::Editor).is_ok() {
            for (meta, plan) in unsent {
                self.inboxes.send_notice(&Caller::like(caller, meta.by), &plan);
            }
        }
    }
}
