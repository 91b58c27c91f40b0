//! The tickets, folded from their events. After a merge, an event that no longer applies does nothing.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::Refusal;
use super::event::{Event, TicketCreated, TicketUpdated};
use crate::base::event::Meta;
use crate::base::identity::{Actor, Address};
use crate::base::time::Time;
use crate::base::{limits, text};

const PREFIX: &str = "tkt-";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Todo,
    InProgress,
    Review,
    Done,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Todo, Self::InProgress, Self::Review, Self::Done];
    pub const NAMES: [&str; 4] = ["todo", "in_progress", "review", "done"];
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize])
    }
}

impl std::str::FromStr for Status {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let wanted = given.trim().to_lowercase().replace(['-', ' '], "_");
        Self::ALL
            .into_iter()
            .find(|status| status.to_string() == wanted)
            .ok_or_else(|| format!("Unknown status. Use one of: {}.", Self::NAMES.join(", ")))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Ticket {
    pub id: Ulid,
    pub title: String,
    pub description: String,
    pub status: Status,
    /// It has left `todo` at some time.
    pub has_begun: bool,
    pub assignee: Option<Address>,
    pub reviewer: Option<Address>,
    pub creator: Actor,
    /// Who last handed it in for review.
    pub submitter: Option<Actor>,
    pub created_at: Time,
    pub session: Option<String>,
    pub blocked_by: Vec<Ulid>,
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Comment {
    pub by: Actor,
    pub at: Time,
    pub text: String,
    pub session: Option<String>,
}

pub fn show_id(id: Ulid) -> String {
    format!("{PREFIX}{}", id.to_string().to_ascii_lowercase())
}

/// How an update spells a person, or nobody.
pub fn named(address: &str) -> Option<Address> {
    (!address.is_empty()).then(|| address.to_owned().into())
}

impl Ticket {
    pub fn label(&self) -> String {
        format!("{} ({})", show_id(self.id), text::one_line(&self.title, 80))
    }

    /// How many more characters its description can take.
    pub fn room(&self) -> usize {
        limits::DESCRIPTION.max.saturating_sub(self.description.chars().count())
    }

    pub(super) fn update(&mut self, update: &TicketUpdated) {
        let TicketUpdated { title, description, append, assignee, reviewer, status, .. } =
            update.clone();
        self.title = title.unwrap_or(std::mem::take(&mut self.title));
        self.description = description.unwrap_or(std::mem::take(&mut self.description));
        if let Some(more) = append {
            self.description +=
                &if self.description.is_empty() { more } else { format!("\n\n{more}") };
        }
        self.assignee = assignee.map_or(self.assignee.take(), |it| named(&it));
        self.reviewer = reviewer.map_or(self.reviewer.take(), |it| named(&it));
        self.status = status.unwrap_or(self.status);
    }
}

/// The most urgent first.
#[derive(Debug, Clone, Default)]
pub struct Backlog(pub Vec<Ticket>);

impl Backlog {
    pub fn get(&self, id: Ulid) -> Option<&Ticket> {
        self.0.iter().find(|ticket| ticket.id == id)
    }

    /// By its id, or a unique ending of that.
    pub fn find(&self, given: &str) -> Result<&Ticket, Refusal> {
        let ending = given.trim().to_ascii_lowercase();
        let mut meant = self
            .0
            .iter()
            .filter(|ticket| !ending.is_empty() && show_id(ticket.id).ends_with(&ending));
        match (meant.next(), meant.next()) {
            (Some(ticket), None) => Ok(ticket),
            (Some(one), Some(other)) => {
                Err(Refusal::AmbiguousTicket(ending.clone(), show_id(one.id), show_id(other.id)))
            }
            (None, _) => Err(Refusal::NoSuchTicket(text::one_line(given, 60))),
        }
    }

    pub fn select(
        &self,
        status: Option<Status>,
        assignee: Option<&str>,
    ) -> impl Iterator<Item = &Ticket> {
        let assignee = assignee.and_then(named);
        self.0.iter().filter(move |ticket| {
            status.is_none_or(|status| ticket.status == status)
                && assignee.as_ref().is_none_or(|wanted| {
                    ticket.assignee.as_ref().is_some_and(|it| it.overlaps(wanted))
                })
        })
    }

    /// What it still waits for.
    pub fn blockers<'a>(&'a self, ticket: &'a Ticket) -> impl Iterator<Item = &'a Ticket> {
        ticket
            .blocked_by
            .iter()
            .filter_map(|id| self.get(*id))
            .filter(|blocker| blocker.status != Status::Done)
    }

    pub fn is_blocked(&self, ticket: &Ticket) -> bool {
        self.blockers(ticket).next().is_some()
    }

    /// Whether `from` is `to`, or waits for it however indirectly.
    pub(super) fn leads_to(&self, from: Ulid, to: Ulid) -> bool {
        let (mut open, mut seen) = (vec![from], HashSet::new());
        while let Some(id) = open.pop() {
            if seen.insert(id) {
                open.extend(self.get(id).iter().flat_map(|ticket| &ticket.blocked_by));
            }
        }
        seen.contains(&to)
    }

    fn change(&mut self, id: Ulid, change: impl FnOnce(&mut Ticket)) {
        if let Some(ticket) = self.0.iter_mut().rfind(|ticket| ticket.id == id) {
            change(ticket);
            ticket.has_begun |= ticket.status != Status::Todo;
        }
    }

    pub(super) fn evolve(&mut self, Meta { id, at, by, .. }: &Meta, event: &Event) {
        let comment = |text: String, session| Comment { by: by.clone(), at: *at, text, session };
        match event {
            Event::TicketCreated(created) => {
                let TicketCreated { title, description, assignee, reviewer, session } =
                    created.clone();
                self.0.push(Ticket {
                    id: *id,
                    title,
                    description,
                    status: Status::Todo,
                    has_begun: false,
                    assignee,
                    reviewer,
                    creator: by.clone(),
                    submitter: None,
                    created_at: *at,
                    session,
                    blocked_by: Vec::new(),
                    comments: Vec::new(),
                });
            }
            Event::TicketUpdated(update) => {
                self.change(update.ticket, |ticket| ticket.update(update))
            }
            Event::TicketClaimed(claim) => self.change(claim.ticket, |ticket| {
                if ticket.status == Status::Todo {
                    (ticket.status, ticket.assignee) = (Status::InProgress, Some(by.address()));
                }
            }),
            Event::TicketSubmitted(submitted) => self.change(submitted.ticket, |ticket| {
                if ticket.status != Status::Done {
                    (ticket.status, ticket.submitter) = (Status::Review, Some(by.clone()));
                }
            }),
            Event::TicketReviewed(review) => self.change(review.ticket, |ticket| {
                let (status, verdict) = if review.approved {
                    (Status::Done, "Approved.")
                } else {
                    (Status::InProgress, "Changes requested.")
                };
                if ticket.status == Status::Review {
                    ticket.status = status;
                }
                ticket
                    .comments
                    .push(comment(format!("{verdict} {}", review.note).trim_end().into(), None));
            }),
            Event::TicketCommented(said) => self.change(said.ticket, |ticket| {
                ticket.comments.push(comment(said.text.clone(), said.session.clone()))
            }),
            Event::TicketLinked(link) if !self.leads_to(link.blocked_by, link.ticket) => self
                .change(link.ticket, |ticket| {
                    if !ticket.blocked_by.contains(&link.blocked_by) {
                        ticket.blocked_by.push(link.blocked_by);
                    }
                }),
            Event::TicketUnlinked(link) => self.change(link.ticket, |ticket| {
                ticket.blocked_by.retain(|id| *id != link.blocked_by)
            }),
            Event::TicketDeleted(deleted) => {
                self.0.retain(|ticket| ticket.id != deleted.ticket);
                self.0
                    .iter_mut()
                    .for_each(|ticket| ticket.blocked_by.retain(|id| *id != deleted.ticket));
            }
            Event::BacklogReordered(order) => self.0.sort_by_cached_key(|ticket| {
                order.first.iter().position(|id| *id == ticket.id).unwrap_or(usize::MAX)
            }),
            // A link that would close a cycle, and the events that are not about tickets.
            Event::TicketLinked(_)
            | Event::SignalPlanned(_)
            | Event::AgentSpawned(_)
            | Event::AgentClosed(_)
            | Event::SettingChanged(_)
            | Event::QuotaRuleSaved(_)
            | Event::QuotaRuleDeleted(_) => {}
        }
    }
}
