//! From a collection and a request to the events that follow, or a refusal.

use ulid::Ulid;

use super::event::{CollectionCreated, Event, MemberAdded, MemberRemoved, SignalAcked, SignalSent};
use super::{Collection, IdKind, Name, Signal};
use crate::base::identity::{Address, Reader};
use crate::base::time::Time;

/// Why a collection's rules turn a request down.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "`{0}` cannot be a collection's name. Use up to 64 ASCII letters, digits, `-` and `_`, \
         and no name of a Windows device."
    )]
    BadName(String),
    #[error("{0:?} not found: {1}. {hint}", hint = .0.where_to_look())]
    NotFound(IdKind, String),
    #[error("Collection not found: {0}. Create it first, or list the collections.")]
    NoSuchCollection(Name),
    #[error("The collection {0} exists already. Use it, or choose another name.")]
    Exists(Name),
    #[error("You are not a member of the collection {0}. Ask a member to add you.")]
    Outsider(Name),
    #[error("{0} is not a member of the collection {1}. Add them first, or use `project`.")]
    Unreachable(Address, Name),
    #[error("{0} is not a member of the collection {1}. List the collections to see who is.")]
    NotAMember(Address, Name),
    #[error(
        "The collection {0} is built in and has no members. Create another for a closed group."
    )]
    BuiltIn(Name),
    #[error("The collection `personal` only holds what comes from personal sessions. Use another.")]
    Personal,
    #[error(
        "The memory {0} is not in the collection {1}. Name the collection that it is in, or add \
         it here."
    )]
    Elsewhere(String, Name),
    #[error("The signal {0} is for {1}, and only its recipient can ack it. Leave it for them.")]
    NotYours(String, Address),
    #[error("The message {0} is not to you, so you cannot answer it. Send a new one instead.")]
    NotToYou(String),
    #[error(
        "This thread has had {0} messages in {1}. Stop: do not reply, retry or start another \
         thread. Go on with your work, and tell your user if something is unresolved."
    )]
    Looping(usize, &'static str),
    #[error(
        "The user was notified less than a minute ago. Do not retry; put this in your next answer."
    )]
    TooSoon,
}

/// Who is asking what of which collection, and when.
pub struct Request<'a> {
    pub name: &'a Name,
    pub collection: &'a Collection,
    pub reader: &'a Reader<'a>,
    pub now: Time,
}

impl Request<'_> {
    pub fn check_access(&self) -> Result<(), Refusal> {
        if !self.name.is_built_in() && !self.collection.is_created {
            Err(Refusal::NoSuchCollection(self.name.clone()))
        } else if !self.collection.admits(self.name, self.reader) {
            Err(Refusal::Outsider(self.name.clone()))
        } else {
            Ok(())
        }
    }

    pub fn check_writable(&self) -> Result<(), Refusal> {
        if self.name.is_personal() { Err(Refusal::Personal) } else { self.check_access() }
    }

    pub fn create(&self) -> Result<Event, Refusal> {
        if self.name.is_built_in() || self.collection.is_created {
            return Err(Refusal::Exists(self.name.clone()));
        }
        Ok(CollectionCreated {}.into())
    }

    fn members(&self) -> Result<&[Address], Refusal> {
        self.check_access()?;
        if self.name.is_built_in() {
            Err(Refusal::BuiltIn(self.name.clone()))
        } else {
            Ok(&self.collection.members)
        }
    }

    pub fn add_member(&self, member: &Address) -> Result<Vec<Event>, Refusal> {
        let is_new = !self.members()?.contains(member);
        Ok(if is_new { vec![MemberAdded { member: member.clone() }.into()] } else { Vec::new() })
    }

    pub fn remove_member(&self, member: &Address) -> Result<Vec<Event>, Refusal> {
        let meant = self.members()?.iter().filter(|known| known.overlaps(member));
        let events: Vec<Event> =
            meant.map(|member| MemberRemoved { member: member.clone() }.into()).collect();
        if events.is_empty() {
            Err(Refusal::NotAMember(member.clone(), self.name.clone()))
        } else {
            Ok(events)
        }
    }

    pub fn check_memories(&self, memories: &[Ulid]) -> Result<(), Refusal> {
        match memories.iter().find(|id| self.collection.memory_for(self.reader, **id).is_none()) {
            Some(id) => Err(Refusal::Elsewhere(IdKind::Memory.show(*id), self.name.clone())),
            None => Ok(()),
        }
    }

    /// The signal that stands after this request: the same one if it is still open, else a new one
    /// with the id `id` and its event.
    pub fn send(&self, id: Ulid, sent: SignalSent) -> Result<(Signal, Option<Event>), Refusal> {
        self.check_writable()?;
        if !self.collection.reaches(self.name, &sent.recipient) {
            return Err(Refusal::Unreachable(sent.recipient, self.name.clone()));
        }
        let is_same = |open: &&Signal| {
            open.memories.len() == sent.memories.len()
                && open.memories.iter().all(|memory| sent.memories.contains(memory))
                && open.recipient == sent.recipient
                && open.expires_at > self.now
                && self.reader.is(&open.sender)
        };
        if let Some(open) = self.collection.open_signals().find(is_same) {
            return Ok((open.clone(), None));
        }
        let SignalSent { recipient, memories, expires_at } = sent.clone();
        let sender = self.reader.actor.clone();
        let signal = Signal {
            id,
            sender,
            sent_at: self.now,
            recipient,
            memories,
            expires_at,
            delivered_at: None,
        };
        Ok((signal, Some(sent.into())))
    }

    /// `None` if it has been acked before.
    pub fn ack(&self, id: Ulid) -> Result<Option<Event>, Refusal> {
        let signal =
            if self.check_access().is_ok() { self.collection.signals.get(&id) } else { None };
        let signal = signal.ok_or(IdKind::Signal.not_found(id))?;
        if !self.reader.answers_to(&signal.recipient) {
            return Err(Refusal::NotYours(IdKind::Signal.show(id), signal.recipient.clone()));
        }
        match signal.delivered_at {
            Some(_) => Ok(None),
            None => Ok(Some(SignalAcked { signal: id, session: None }.into())),
        }
    }
}
