//! The tickets, folded from their events. After a merge, an event that no longer applies does nothing.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::Refusal;
use super::event::{Event, MockupPublished, TicketCreated, TicketUpdated};
use super::links::Links;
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
    pub team: Option<String>,
    pub idea: Option<Ulid>,
    pub mockups: Vec<MockupPublished>,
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
        self.team = update.team.clone().or(self.team.take()).filter(|it| !it.is_empty());
    }
}

/// An id from its last character to its first, so that ids with one ending sort together.
fn backwards(id: &str) -> String {
    id.chars().rev().collect()
}

/// A ticket's place in the backlog. The lowest is the most urgent.
type Rank = i64;

/// Indexed so that no event costs a pass over all tickets.
#[derive(Debug, Clone, Default)]
pub struct Backlog {
    tickets: BTreeMap<Rank, Ticket>,
    ranks: HashMap<Ulid, Rank>,
    by_ending: BTreeMap<String, Ulid>,
    links: Links,
}

impl Backlog {
    /// The most urgent first.
    pub fn iter(&self) -> impl Iterator<Item = &Ticket> {
        self.tickets.values()
    }

    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty()
    }

    pub fn get(&self, id: Ulid) -> Option<&Ticket> {
        self.tickets.get(self.ranks.get(&id)?)
    }

    /// By its id, or a unique ending of that.
    pub fn find(&self, given: &str) -> Result<&Ticket, Refusal> {
        let ending = given.trim().to_ascii_lowercase();
        let start = backwards(&ending);
        let mut meant = (self.by_ending.range(start.clone()..))
            .take_while(|(key, _)| !start.is_empty() && key.starts_with(&start))
            .filter_map(|(_, id)| self.get(*id));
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
        self.iter().filter(move |ticket| {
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
        self.links.leads_to(from, to)
    }

    fn push(&mut self, ticket: Ticket) {
        let rank = self.tickets.last_key_value().map_or(0, |(last, _)| last + 1);
        self.ranks.insert(ticket.id, rank);
        self.by_ending.insert(backwards(&show_id(ticket.id)), ticket.id);
        self.tickets.insert(rank, ticket);
    }

    fn take(&mut self, id: Ulid) -> Option<Ticket> {
        self.tickets.remove(&self.ranks.remove(&id)?)
    }

    fn move_to_top(&mut self, id: Ulid) {
        if let Some(ticket) = self.take(id) {
            let rank = self.tickets.first_key_value().map_or(0, |(first, _)| first - 1);
            self.ranks.insert(id, rank);
            self.tickets.insert(rank, ticket);
        }
    }

    fn delete(&mut self, id: Ulid) {
        self.take(id);
        self.by_ending.remove(&backwards(&show_id(id)));
        for waiter in self.links.isolate(id) {
            self.change(waiter, |ticket| ticket.blocked_by.retain(|blocker| *blocker != id));
        }
    }

    fn change(&mut self, id: Ulid, change: impl FnOnce(&mut Ticket)) {
        if let Some(ticket) = self.ranks.get(&id).and_then(|rank| self.tickets.get_mut(rank)) {
            change(ticket);
            ticket.has_begun |= ticket.status != Status::Todo;
        }
    }

    pub(super) fn evolve(&mut self, Meta { id, at, by, .. }: &Meta, event: &Event) {
        let comment = |text: String, session| Comment { by: by.clone(), at: *at, text, session };
        match event {
            Event::TicketCreated(created) => {
                let TicketCreated { title, description, assignee, reviewer, session, team, idea } =
                    created.clone();
                self.push(Ticket {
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
                    team,
                    idea,
                    mockups: Vec::new(),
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
            Event::TicketLinked(link) => {
                if self.get(link.ticket).is_some() && self.links.add(link.ticket, link.blocked_by) {
                    self.change(link.ticket, |ticket| ticket.blocked_by.push(link.blocked_by));
                }
            }
            Event::TicketUnlinked(link) => {
                self.links.remove(link.ticket, link.blocked_by);
                self.change(link.ticket, |ticket| {
                    ticket.blocked_by.retain(|id| *id != link.blocked_by)
                });
            }
            Event::MockupPublished(mockup) => {
                self.change(mockup.ticket, |ticket| ticket.mockups.push(mockup.clone()))
            }
            Event::TicketDeleted(deleted) => self.delete(deleted.ticket),
            Event::BacklogReordered(order) => {
                order.first.iter().rev().for_each(|id| self.move_to_top(*id))
            }
            Event::SignalPlanned(_)
            | Event::IdeaAdded(_)
            | Event::AgentSpawned(_)
            | Event::AgentClosed(_)
            | Event::SettingChanged(_)
            | Event::FindingDismissed(_)
            | Event::FindingRestored(_)
            | Event::QuotaRuleSaved(_)
            | Event::QuotaRuleDeleted(_) => {}
        }
    }
}
