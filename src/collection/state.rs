//! A collection, folded from its events.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulid::Ulid;

use super::Name;
use super::event::{Event, MemoryAdded, MemoryEdited, SignalSent, StatusReported};
use super::mail::Mailbox;
use crate::base::event::{Ledger, Meta};
use crate::base::identity::{Actor, Address, OWNER, Reader};
use crate::base::time::Time;

/// Memories, signals and mail that some members share, folded from one log.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Collection {
    pub is_created: bool,
    pub members: Vec<Address>,
    /// Everyone who has written to it.
    pub writers: BTreeSet<Address>,
    pub memories: BTreeMap<Ulid, Memory>,
    pub signals: BTreeMap<Ulid, Signal>,
    /// The signals that are not acked, so that an inbox costs nothing for those that are.
    open: BTreeSet<Ulid>,
    pub mailbox: Mailbox,
    pub statuses: HashMap<Address, (Time, StatusReported)>,
}

/// A note that outlasts the session that wrote it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: Ulid,
    pub author: Actor,
    pub kind: String,
    pub session: Option<String>,
    readers: Vec<Address>,
    pub current: Version,
    /// The oldest first.
    pub earlier: Vec<Version>,
}

/// A memory's text as one edit left it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub at: Time,
    pub by: Actor,
    pub content: String,
    pub topics: Vec<String>,
}

/// Points a recipient at memories, and stays open until it is acked or expires.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub id: Ulid,
    pub sender: Actor,
    pub sent_at: Time,
    pub recipient: Address,
    pub memories: Vec<Ulid>,
    pub expires_at: Time,
    pub delivered_at: Option<Time>,
}

impl Ledger for Collection {
    type Event = Event;

    fn evolve(&mut self, Meta { id, at, by, .. }: Meta, event: Event) {
        let writer = by.address();
        match event {
            Event::CollectionCreated(_) if self.is_created => return,
            Event::CollectionCreated(_) => {
                (self.is_created, self.members) = (true, vec![writer.clone()])
            }
            Event::MemberAdded(added) if self.members.contains(&added.member) => {}
            Event::MemberAdded(added) => self.members.push(added.member),
            Event::MemberRemoved(removed) => {
                self.members.retain(|member| *member != removed.member);
                self.writers.retain(|known| !known.overlaps(&removed.member));
                return;
            }
            Event::MemoryAdded(MemoryAdded { content, topics, kind, session, readers }) => {
                let current = Version { at, by: by.clone(), content, topics };
                let memory =
                    Memory { id, author: by, kind, session, readers, current, earlier: Vec::new() };
                self.memories.insert(id, memory);
            }
            Event::MemoryEdited(MemoryEdited { memory, content, topics }) => {
                if let Some(Memory { current, earlier, .. }) = self.memories.get_mut(&memory) {
                    let content = content.unwrap_or_else(|| current.content.clone());
                    let topics = topics.unwrap_or_else(|| current.topics.clone());
                    earlier.push(std::mem::replace(current, Version { at, by, content, topics }));
                }
            }
            Event::SignalSent(SignalSent { recipient, memories, expires_at }) => {
                let signal = Signal {
                    id,
                    sender: by,
                    sent_at: at,
                    recipient,
                    memories,
                    expires_at,
                    delivered_at: None,
                };
                self.signals.insert(id, signal);
                self.open.insert(id);
            }
            Event::SignalAcked(acked) => {
                if let Some(signal) = self.signals.get_mut(&acked.signal) {
                    signal.delivered_at.get_or_insert(at);
                    self.open.remove(&acked.signal);
                }
            }
            Event::MailSent(sent) => self.mailbox.deliver(id, at, by, sent),
            Event::MailMarked(marked) => self.mailbox.mark(at, marked),
            Event::AgentJoined(_) => {}
            Event::StatusReported(status) => {
                drop(self.statuses.insert(writer.clone(), (at, status)))
            }
        }
        self.writers.insert(writer);
    }

    fn abridged(&self, floor: Ulid, now: Time) -> Option<Box<RawValue>> {
        let recent = self.signals.range(floor..).map(|(_, signal)| signal);
        let signals = self.open_signals().chain(recent).map(|signal| (signal.id, signal.clone()));
        let wanted = self.open_signals().flat_map(|signal| &signal.memories);
        let memories = wanted
            .filter_map(|id| self.memories.get_key_value(id))
            .chain(self.memories.range(floor..));
        let abridged = Self {
            is_created: self.is_created,
            members: self.members.clone(),
            writers: self.writers.clone(),
            memories: memories.map(|(id, memory)| (*id, memory.clone())).collect(),
            signals: signals.collect(),
            open: self.open.clone(),
            mailbox: self.mailbox.abridged(floor, now),
            statuses: self.statuses.clone(),
        };
        serde_json::value::to_raw_value(&abridged).ok()
    }

    fn restored(abridged: &RawValue) -> Option<Self> {
        serde_json::from_str(abridged.get()).ok()
    }

    fn has(&self, id: Ulid) -> bool {
        self.memories.contains_key(&id) || self.signals.contains_key(&id) || self.mailbox.has(id)
    }

    fn needed_by(event: &Event) -> &[Ulid] {
        match event {
            Event::SignalSent(sent) => &sent.memories,
            Event::MailSent(sent) => sent.reply_to.as_slice(),
            _ => &[],
        }
    }
}

impl Collection {
    /// Not acked, whether or not they have expired.
    pub fn open_signals(&self) -> impl Iterator<Item = &Signal> {
        self.open.iter().filter_map(|id| self.signals.get(id))
    }

    /// A person may see all that their agents have a part in.
    pub fn admits(&self, name: &Name, reader: &Reader) -> bool {
        name.is_built_in()
            || self.members.iter().any(|member| reader.answers_to(member))
            || (reader.actor.is_owner() && self.has_agent_of(&reader.actor.user))
    }

    /// Whether a signal to `address` could be read.
    pub fn reaches(&self, name: &Name, address: &Address) -> bool {
        name.is_built_in()
            || self.insiders().any(|member| member.overlaps(address))
            || matches!(address, Address::AgentOf { user, agent } if agent == OWNER && self.has_agent_of(user))
    }

    /// The members, and the agents that they have turned out to be.
    fn insiders(&self) -> impl Iterator<Item = &Address> {
        let is_member = |writer: &&Address| {
            self.members
                .iter()
                .any(|member| member.overlaps(writer) || matches!(member, Address::Email(_)))
        };
        self.members.iter().chain(self.writers.iter().filter(is_member))
    }

    fn has_agent_of(&self, user: &str) -> bool {
        self.insiders().any(|address| address.is_of_user(user))
    }

    pub fn memory_for(&self, reader: &Reader, id: Ulid) -> Option<&Memory> {
        self.memories.get(&id).filter(|memory| memory.is_for(reader))
    }
}

impl Memory {
    pub fn is_for(&self, reader: &Reader) -> bool {
        self.readers.is_empty()
            || self.readers.iter().any(|address| reader.answers_to(address))
            || reader.is(&self.author)
            || (reader.actor.is_owner() && reader.actor.has_user(&self.author.user))
    }
}
