//! Ideas, and the tickets that they become.

use std::collections::HashMap;

use ulid::Ulid;

use super::{TicketFields, Tickets};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Result};
use crate::session::SessionId;
use crate::workspace::backlog::{Backlog, named};
use crate::workspace::event::{IdeaAdded, TicketCreated};
use crate::workspace::ideas::{self, Idea};

impl Tickets {
    pub fn add_idea(&self, caller: &Caller, text: &str, from: Option<SessionId>) -> Result<Ulid> {
        let text =
            self.config.admit_message("The idea", &self.admit_prose("The idea", text.trim())?)?;
        let (id, added) =
            (self.logs.new_id(), IdeaAdded { text, session: from.map(|id| id.to_string()) });
        self.workspace.change(caller, |_, _| Ok((vec![(id, added.clone().into())], id)))
    }

    /// The newest first, each with its ticket if it has one.
    pub fn ideas(&self, caller: &Caller) -> Result<Vec<(Idea, Option<Ulid>)>> {
        self.workspace.read(caller, |workspace| {
            let tickets: HashMap<Ulid, Ulid> =
                workspace.backlog.iter().filter_map(|it| Some((it.idea?, it.id))).collect();
            workspace
                .ideas
                .iter()
                .rev()
                .map(|idea| (idea.clone(), tickets.get(&idea.meta.id).copied()))
                .collect()
        })
    }

    /// An idea has one ticket, however often this is called.
    pub fn promote_idea(
        &self,
        caller: &Caller,
        given: &str,
        fields: TicketFields,
    ) -> Result<(Backlog, Ulid)> {
        let (own, is_promoted) = self.workspace.read(caller, |it| {
            ideas::find(&it.ideas, given).map(|idea| {
                (
                    idea.as_ticket(),
                    it.backlog.iter().any(|ticket| ticket.idea == Some(idea.meta.id)),
                )
            })
        })??;
        let fields =
            self.admit_fields(caller, if is_promoted { TicketFields::default() } else { fields })?;
        let created = TicketCreated {
            title: fields.title.unwrap_or(own.title.clone()),
            assignee: fields.assignee.and_then(|it| named(&it)),
            ..own.clone()
        };
        let created = TicketCreated {
            description: if own.description.is_empty() && created.title != own.title {
                own.title
            } else {
                own.description
            },
            ..created
        };
        let mut known = None;
        let (backlog, new) = self.change_backlog(caller, |workflow| {
            known = workflow.backlog.iter().find(|it| it.idea == created.idea).map(|it| it.id);
            if known.is_some() { Ok(Vec::new()) } else { workflow.create(created.clone()) }
        })?;
        if known.is_some() {
            caller.notify("It has been promoted before. This is its ticket, unchanged.");
        }
        Ok((backlog, known.or(new).unwrap_or_default()))
    }
}
