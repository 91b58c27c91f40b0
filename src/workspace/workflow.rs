//! From the backlog and a request to the events that follow, and who must then act.

use ulid::Ulid;

use super::Refusal;
use super::backlog::{Backlog, Status, Ticket, show_id};
use super::event::*;
use crate::base::event::Meta;
use crate::base::identity::{Actor, Address, OWNER, Reader};
use crate::base::limits;
use crate::base::time::Time;

pub type Decision = Result<Vec<Event>, Refusal>;

/// Who is asking what of the backlog.
pub struct Workflow<'a> {
    pub backlog: &'a Backlog,
    pub reader: &'a Reader<'a>,
    pub is_owner: bool,
}

impl Workflow<'_> {
    fn is(&self, who: Option<&Address>) -> bool {
        who.is_some_and(|address| self.reader.answers_to(address))
    }

    fn check_unblocked(&self, ticket: &Ticket) -> Result<(), Refusal> {
        self.backlog
            .blockers(ticket)
            .next()
            .map_or(Ok(()), |blocker| Err(Refusal::Blocked(ticket.label(), blocker.label())))
    }

    pub fn create(&self, created: TicketCreated) -> Decision {
        check_roles(created.assignee.as_ref(), created.reviewer.as_ref())?;
        Ok(vec![created.into()])
    }

    /// The same message is sent once. The ids are for its memory and its signal.
    pub fn notify_done(
        &self,
        ticket: &Ticket,
        message: &str,
        [memory, signal]: [Ulid; 2],
    ) -> Decision {
        if ticket.status != Status::Done {
            return Err(Refusal::WrongStatus(ticket.label(), ticket.status, "announced as done"));
        }
        let comment =
            format!("Told its creator that it is done. {}", message.trim()).trim_end().to_owned();
        if ticket.comments.iter().any(|said| said.text == comment) {
            return Ok(Vec::new());
        }
        let text =
            format!("Your ticket {} is done. {}", ticket.label(), message.trim()).trim_end().into();
        Ok(vec![
            TicketCommented { ticket: ticket.id, text: comment, session: None }.into(),
            SignalPlanned { memory, signal, recipient: ticket.creator.address(), text }.into(),
        ])
    }

    pub fn update(&self, ticket: &Ticket, update: TicketUpdated) -> Decision {
        let mut after = ticket.clone();
        after.update(&update);
        if after.description.chars().count() > limits::DESCRIPTION.max {
            return Err(Refusal::NoRoom(ticket.room()));
        }
        check_roles(after.assignee.as_ref(), after.reviewer.as_ref())?;
        // Or an assignee could drop its reviewer, and then close the ticket itself.
        let is_setting_up = self.reader.is(&ticket.creator)
            && !ticket.has_begun
            && !self.is(ticket.assignee.as_ref())
            && !self.is(after.assignee.as_ref());
        if let Some(reviewer) = &ticket.reviewer
            && after.reviewer != ticket.reviewer
            && !(self.is_owner || is_setting_up || self.is(Some(reviewer)))
        {
            return Err(Refusal::ReviewerIsFixed(reviewer.clone()));
        }
        match (after.status, ticket.reviewer.as_ref().or(after.reviewer.as_ref())) {
            (status, _) if status == ticket.status || status == Status::Todo => {}
            (Status::Done, Some(reviewer)) => {
                return Err(Refusal::NeedsReview(ticket.label(), reviewer.clone()));
            }
            _ => self.check_unblocked(ticket)?,
        }
        Ok(if after == *ticket { Vec::new() } else { vec![update.into()] })
    }

    /// The first ticket that is ready, and is the reader's or nobody's.
    pub fn next(&self) -> Option<&Ticket> {
        self.backlog.iter().find(|ticket| {
            ticket.status == Status::Todo
                && (ticket.assignee.is_none() || self.is(ticket.assignee.as_ref()))
                && !self.is(ticket.reviewer.as_ref())
                && !self.backlog.is_blocked(ticket)
        })
    }

    pub fn submit(&self, ticket: &Ticket) -> Decision {
        self.check_unblocked(ticket)?;
        match (ticket.status, &ticket.assignee) {
            (Status::Review, _) => Ok(Vec::new()),
            (Status::Done, _) => {
                Err(Refusal::WrongStatus(ticket.label(), ticket.status, "submitted"))
            }
            (_, Some(assignee)) if !self.is(Some(assignee)) && !self.is_owner => {
                Err(Refusal::NotYours(ticket.label(), assignee.clone(), "submit"))
            }
            (_, None) if self.is(ticket.reviewer.as_ref()) => Err(Refusal::OwnWork),
            _ => Ok(vec![TicketSubmitted { ticket: ticket.id }.into()]),
        }
    }

    pub fn review(&self, ticket: &Ticket, review: TicketReviewed) -> Decision {
        let is_own =
            ticket.assignee.as_ref().map_or(
                ticket.submitter.as_ref().is_some_and(|it| self.reader.is(it)),
                |assignee| self.is(Some(assignee)),
            );
        match &ticket.reviewer {
            Some(reviewer) if !self.is(Some(reviewer)) => {
                Err(Refusal::NotYours(ticket.label(), reviewer.clone(), "review"))
            }
            _ if is_own => Err(Refusal::OwnWork),
            _ if ticket.status != Status::Review => {
                Err(Refusal::WrongStatus(ticket.label(), ticket.status, "reviewed"))
            }
            _ if review.approved && self.backlog.is_blocked(ticket) => {
                self.check_unblocked(ticket).map(|()| Vec::new())
            }
            _ => Ok(vec![review.into()]),
        }
    }

    pub fn link(&self, ticket: &Ticket, blocker: &Ticket) -> Decision {
        if ticket.blocked_by.contains(&blocker.id) {
            Ok(Vec::new())
        } else if self.backlog.leads_to(blocker.id, ticket.id) {
            Err(Refusal::Cycle(ticket.label(), blocker.label()))
        } else {
            Ok(vec![TicketLinked { ticket: ticket.id, blocked_by: blocker.id }.into()])
        }
    }

    pub fn unlink(&self, ticket: &Ticket, blocker: &Ticket) -> Decision {
        if !ticket.blocked_by.contains(&blocker.id) {
            return Ok(Vec::new());
        }
        Ok(vec![TicketUnlinked { ticket: ticket.id, blocked_by: blocker.id }.into()])
    }

    /// The backlog after these events, and whom they leave something to do. Nobody is told of their own doing.
    pub fn foresee(
        &self,
        entries: &[(Ulid, Event)],
        now: Time,
    ) -> (Backlog, Vec<(Address, String)>) {
        let mut after = self.backlog.clone();
        for (id, event) in entries {
            after.evolve(&Meta { seq: 0, id: *id, at: now, by: self.reader.actor.clone() }, event);
        }
        let mut calls = Vec::new();
        for ticket in after.iter().filter(|ticket| ticket.status != Status::Done) {
            let before = self.backlog.get(ticket.id);
            let (was, worker) = (
                before.map(|it| it.status),
                ticket.assignee.clone().or(ticket.submitter.as_ref().map(Actor::address)),
            );
            let call = if ticket.status == Status::Review
                && (was != Some(Status::Review)
                    || before.is_some_and(|it| it.reviewer != ticket.reviewer))
            {
                let creator =
                    Some(ticket.creator.address()).filter(|creator| !self.is(Some(creator)));
                let owner = || Actor { agent: OWNER.into(), ..self.reader.actor.clone() }.address();
                Some((
                    ticket.reviewer.clone().or(creator).unwrap_or_else(owner),
                    "Please review".into(),
                ))
            } else if was == Some(Status::Review) && ticket.status != Status::Review {
                worker.zip(Some(
                    format!("{} Back to you:", ticket.comments.last().map_or("", |it| &it.text))
                        .trim_start()
                        .into(),
                ))
            } else if before.and_then(|it| it.assignee.as_ref()) != ticket.assignee.as_ref() {
                ticket.assignee.clone().zip(Some("Assigned to you:".into()))
            } else if before.is_some_and(|it| self.backlog.is_blocked(it))
                && !after.is_blocked(ticket)
            {
                Some((
                    worker.unwrap_or_else(|| ticket.creator.address()),
                    String::from("No longer blocked:"),
                ))
            } else {
                None
            };
            let describe = |(who, what)| {
                (
                    who,
                    format!(
                        "{what} {}. Read it with backlog_get, ticket_id {}.",
                        crate::base::text::one_line(&ticket.title, 80),
                        show_id(ticket.id)
                    ),
                )
            };
            calls.extend(call.filter(|(who, _)| !self.is(Some(who))).map(describe));
        }
        (after, calls)
    }
}

fn check_roles(assignee: Option<&Address>, reviewer: Option<&Address>) -> Result<(), Refusal> {
    if assignee.zip(reviewer).is_some_and(|(assignee, reviewer)| assignee.overlaps(reviewer)) {
        Err(Refusal::OwnWork)
    } else {
        Ok(())
    }
}
