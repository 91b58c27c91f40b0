//! Mail: messages with a body, and a receipt from each recipient.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::event::{Event, MailMarked, MailSent, Receipt};
use super::{IdKind, Refusal};
use crate::base::identity::{Actor, Address, Reader};
use crate::base::time::Time;

const MINUTE_MS: i64 = 60_000;
const DAY_MS: i64 = 24 * 60 * MINUTE_MS;
/// How many messages a thread may have within how long. The second stops a slow loop.
const THREAD_LIMITS: [(usize, i64, &str); 2] =
    [(12, 10 * MINUTE_MS, "ten minutes"), (40, DAY_MS, "a day")];

/// All the mail of a collection.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Mailbox {
    /// By id, which is by time.
    messages: BTreeMap<Ulid, Mail>,
    /// Those that some recipient has yet to read.
    unread: BTreeSet<Ulid>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    pub id: Ulid,
    pub sender: Actor,
    pub sent_at: Time,
    pub subject: String,
    pub body: String,
    pub reply_to: Option<Ulid>,
    /// The id of its first message.
    pub thread: Ulid,
    pub copies: Vec<Copy>,
    notification: bool,
}

/// One recipient's side of a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Copy {
    pub recipient: Address,
    pub receipt: Receipt,
    pub reason: Option<String>,
    pub at: Time,
}

impl Mail {
    pub fn copy_for(&self, reader: &Reader) -> Option<&Copy> {
        self.copies.iter().find(|copy| reader.answers_to(&copy.recipient))
    }

    /// For each copy that is the reader's and that this receipt would change.
    fn marks(&self, reader: &Reader, receipt: Receipt, reason: Option<&str>) -> Vec<Event> {
        let changes = |copy: &&Copy| match receipt {
            Receipt::Read => copy.receipt == Receipt::Queued,
            _ => (copy.receipt, copy.reason.as_deref()) != (receipt, reason),
        };
        let copies =
            self.copies.iter().filter(|copy| reader.answers_to(&copy.recipient)).filter(changes);
        let mark = |copy: &Copy| MailMarked {
            message: self.id,
            recipient: copy.recipient.clone(),
            receipt,
            reason: reason.map(Into::into),
        };
        copies.map(|copy| mark(copy).into()).collect()
    }

    pub fn read_by(&self, reader: &Reader) -> Vec<Event> {
        self.marks(reader, Receipt::Read, None)
    }

    pub fn answer(
        &self,
        reader: &Reader,
        receipt: Receipt,
        reason: Option<&str>,
    ) -> Result<Vec<Event>, Refusal> {
        self.copy_for(reader).ok_or_else(|| Refusal::NotToYou(IdKind::Message.show(self.id)))?;
        Ok(self.marks(reader, receipt, reason))
    }

    fn is_between(&self, from: &Address, to: &Address) -> bool {
        from.overlaps(&self.sender.address())
            && self.copies.iter().any(|copy| copy.recipient.overlaps(to))
    }
}

impl Mailbox {
    pub(super) fn deliver(&mut self, id: Ulid, at: Time, sender: Actor, sent: MailSent) {
        let MailSent { to, subject, body, reply_to, notification } = sent;
        let thread = self.thread_of(reply_to).unwrap_or(id);
        let copy = |recipient| Copy { recipient, receipt: Receipt::Queued, reason: None, at };
        let copies = to.into_iter().map(copy).collect();
        self.messages.insert(
            id,
            Mail { id, sender, sent_at: at, subject, body, reply_to, thread, copies, notification },
        );
        self.unread.insert(id);
    }

    pub(super) fn mark(
        &mut self,
        at: Time,
        MailMarked { message, recipient, receipt, reason }: MailMarked,
    ) {
        let Some(Mail { copies, .. }) = self.messages.get_mut(&message) else { return };
        // After a merge, a reading on one branch must not undo an answer on the other.
        let is_news =
            |copy: &&mut Copy| receipt != Receipt::Read || copy.receipt == Receipt::Queued;
        if let Some(copy) =
            copies.iter_mut().find(|copy| copy.recipient == recipient).filter(is_news)
        {
            *copy = Copy { recipient, receipt, reason, at };
        }
        if copies.iter().all(|copy| copy.receipt != Receipt::Queued) {
            self.unread.remove(&message);
        }
    }

    /// With what is unread, what is newer than `floor`, and what the limits on threads count.
    pub(super) fn abridged(&self, floor: Ulid, now: Time) -> Self {
        let is_recent = |mail: &&Mail| mail.id >= floor || mail.sent_at > now.plus_millis(-DAY_MS);
        let recent = self.messages.values().rev().take_while(is_recent);
        let kept = self.unread.iter().filter_map(|id| self.messages.get(id)).chain(recent);
        Self {
            messages: kept.map(|mail| (mail.id, mail.clone())).collect(),
            unread: self.unread.clone(),
        }
    }

    pub(super) fn has(&self, id: Ulid) -> bool {
        self.messages.contains_key(&id)
    }

    fn thread_of(&self, message: Option<Ulid>) -> Option<Ulid> {
        Some(self.messages.get(&message?)?.thread)
    }

    /// The oldest first.
    pub fn unread_by<'a>(&'a self, reader: &Reader) -> impl Iterator<Item = &'a Mail> {
        let is_unread = |mail: &&Mail| !mail.read_by(reader).is_empty();
        self.unread.iter().filter_map(|id| self.messages.get(id)).filter(is_unread)
    }

    /// Those who have something unread.
    pub fn awaited(&self) -> impl Iterator<Item = &Address> {
        let copies =
            self.unread.iter().filter_map(|id| self.messages.get(id)).flat_map(|mail| &mail.copies);
        copies.filter(|copy| copy.receipt == Receipt::Queued).map(|copy| &copy.recipient)
    }

    pub fn all_for<'a>(&'a self, reader: &Reader) -> impl Iterator<Item = &'a Mail> {
        self.messages.values().filter(|mail| mail.copy_for(reader).is_some())
    }

    pub fn find(&self, reader: &Reader, id: Ulid) -> Result<&Mail, Refusal> {
        let is_party = |mail: &&Mail| reader.is(&mail.sender) || mail.copy_for(reader).is_some();
        self.messages.get(&id).filter(is_party).ok_or(IdKind::Message.not_found(id))
    }

    /// Refuses what would keep two agents talking for ever, or would pester a person.
    pub fn admit(&self, sender: &Actor, sent: &MailSent, now: Time) -> Result<(), Refusal> {
        let within = |millis: i64| {
            self.messages
                .values()
                .rev()
                .take_while(move |mail| mail.sent_at > now.plus_millis(-millis))
        };
        if sent.notification
            && within(MINUTE_MS).any(|mail| mail.notification && mail.sender.has_user(&sender.user))
        {
            return Err(Refusal::TooSoon);
        }
        let (thread, me) = (self.thread_of(sent.reply_to), sender.address());
        let limits = if sender.is_owner() { &[][..] } else { &THREAD_LIMITS };
        for &(most, millis, period) in limits {
            let in_thread = within(millis).filter(|mail| Some(mail.thread) == thread).count();
            // New messages that go back and forth under one subject are a thread too.
            let rally = |other: &Address| {
                let exchanged = within(millis).filter(|mail| {
                    mail.reply_to.is_none()
                        && bare_subject(&mail.subject) == bare_subject(&sent.subject)
                        && (mail.is_between(&me, other) || mail.is_between(other, &me))
                });
                let mut senders: Vec<&Actor> = exchanged.map(|mail| &mail.sender).collect();
                senders.dedup();
                senders.len()
            };
            if sent.to.iter().map(rally).chain([in_thread]).any(|count| count >= most) {
                return Err(Refusal::Looping(most, period));
            }
        }
        Ok(())
    }
}

fn bare_subject(subject: &str) -> String {
    subject.to_lowercase().trim_start_matches("re: ").trim().to_owned()
}

pub fn reply_subject(subject: &str) -> String {
    if subject.is_empty() || subject.starts_with("Re: ") {
        subject.into()
    } else {
        format!("Re: {subject}")
    }
}
