//! The rules of the workspace, as pure functions: the backlog, throwaway agents, settings and quotas.

pub mod action_items;
pub mod backlog;
pub mod event;
pub mod ideas;
mod links;
pub mod quota;
pub mod safeguards;
pub mod settings;
#[cfg(test)]
mod tests;
pub mod workflow;

use std::collections::BTreeMap;

use backlog::Backlog;
use event::{AgentSpawned, Event, FindingDismissed, SignalPlanned};
use safeguards::Safeguards;

use crate::base::event::{Ledger, Meta};
use crate::base::identity::Address;

/// The backlog, throwaway agents, settings and quota rules, folded from one log.
#[derive(Debug, Default)]
pub struct WorkspaceState {
    pub backlog: Backlog,
    /// The oldest first.
    pub ideas: Vec<ideas::Idea>,
    /// The signals that its changes call for, in order.
    pub signals: Vec<(Meta, SignalPlanned)>,
    /// By name, in lower case.
    pub spawned: BTreeMap<String, AgentSpawned>,
    pub safeguards: Safeguards,
    pub dismissals: Dismissals,
}

/// By the finding's id, each with the user who made it.
pub type Dismissals = BTreeMap<String, (String, FindingDismissed)>;

impl Ledger for WorkspaceState {
    type Event = Event;

    fn evolve(&mut self, meta: Meta, event: Event) {
        match event {
            Event::SignalPlanned(planned) => self.signals.push((meta, planned)),
            Event::IdeaAdded(added) => self.ideas.push(ideas::Idea { meta, added }),
            Event::AgentSpawned(agent) => {
                _ = self.spawned.entry(agent.name.to_lowercase()).or_insert(agent)
            }
            Event::AgentClosed(agent) => _ = self.spawned.remove(&agent.name.to_lowercase()),
            Event::FindingDismissed(it) => {
                _ = self.dismissals.insert(it.finding.clone(), (meta.by.user, it))
            }
            Event::FindingRestored(it) => _ = self.dismissals.remove(&it.finding),
            change if Safeguards::are_changed_by(&change) => self.safeguards.evolve(meta, change),
            ticket => self.backlog.evolve(&meta, &ticket),
        }
    }

    /// Or one look at a stranger's branch would leave its rules, agents and dismissals here for good.
    fn stays_on_its_branch(event: &Event) -> bool {
        Safeguards::are_changed_by(event)
            || matches!(
                event,
                Event::AgentSpawned(_)
                    | Event::AgentClosed(_)
                    | Event::FindingDismissed(_)
                    | Event::FindingRestored(_)
            )
    }
}

/// Why the workspace's rules turn a request down.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "Ticket not found: {0}. List the backlog to see its ids, and give one or a unique \
         ending of it."
    )]
    NoSuchTicket(String),
    #[error("Idea not found: {0}. List the ideas to see their ids.")]
    NoSuchIdea(String),
    #[error("`{0}` is ambiguous: it ends both {1} and {2}. Give more of the id.")]
    AmbiguousTicket(String, String, String),
    #[error(
        "{0} cannot wait for {1}: that would make a cycle, in which neither could start. Unlink \
         one first."
    )]
    Cycle(String, String),
    #[error("{0} waits for {1}. Finish that first, or unlink it.")]
    Blocked(String, String),
    #[error("{0} closes only through its reviewer, {1}. Submit it for review.")]
    NeedsReview(String, Address),
    #[error("Only {0} or the owner can change the reviewer of this ticket. Ask them.")]
    ReviewerIsFixed(Address),
    #[error(
        "Nobody reviews their own work. Name another reviewer, or leave the review to someone else."
    )]
    OwnWork,
    #[error("{0} is {1}'s to {2}. Leave it to them.")]
    NotYours(String, Address, &'static str),
    #[error("{0} is {1}, so it cannot be {2}. Read it, and change its status if that is wrong.")]
    WrongStatus(String, backlog::Status, &'static str),
    #[error(
        "The description has room for {0} more characters (MAX_DESCRIPTION_CHARS). Put the rest \
         in a comment."
    )]
    NoRoom(usize),
    #[error("Unknown setting `{0}`. The settings are: {all}.", all = settings::keys())]
    NoSuchSetting(String),
    #[error("`{0}` must be {1}. Correct it, or remove it.")]
    BadValue(&'static str, String),
    #[error("An agent cannot {0}. The owner can, with `roundtable {1}`.")]
    OwnerOnly(&'static str, &'static str),
}
