//! What is waiting for one reader: signals from every collection, and mail.

use std::time::Duration;

use ulid::Ulid;

use super::Inboxes;
use crate::base::identity::{Actor, Address};
use crate::base::text;
use crate::base::time::Time;
use crate::collection::decide::Request;
use crate::collection::mail::Mail;
use crate::collection::{IdKind, Name, Signal};
use crate::engine::{Caller, Result, Traced};
use crate::projection::Need;

const PREVIEW_CHARS: usize = 200;

/// A signal, with the start of each memory that it points at.
#[derive(Debug, Clone)]
pub struct InboxSignal {
    pub collection: Name,
    pub signal: Signal,
    pub previews: Vec<String>,
}

/// Each list has the oldest first.
#[derive(Debug, Clone, Default)]
pub struct Inbox {
    pub signals: Vec<InboxSignal>,
    pub expired: Vec<InboxSignal>,
    pub acked: Vec<InboxSignal>,
    pub mail: Vec<Mail>,
}

/// How much of an inbox to read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Waiting,
    All,
}

impl Inbox {
    /// The ids of what is waiting, unless the inbox was read with its history.
    pub fn pending(&self) -> impl Iterator<Item = Ulid> {
        self.signals.iter().map(|item| item.signal.id).chain(self.mail.iter().map(|mail| mail.id))
    }

    /// For announcing, since what expired over a weekend is still a handoff.
    pub fn reviving_expired(mut self) -> Self {
        self.signals.splice(0..0, self.expired.drain(..));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.pending().next().is_none()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Ulid) -> bool) {
        self.signals.retain(|item| keep(item.signal.id));
        self.mail.retain(|mail| keep(mail.id));
    }
}

impl Inboxes {
    /// What is waiting for the caller, in one collection or in all.
    pub fn inbox(&self, caller: &Caller, only: Option<&Name>) -> Result<Inbox> {
        self.collect(caller, only, Extent::Waiting)
    }

    /// As [`Self::inbox`], with acked signals and mail that has been read.
    pub fn inbox_with_history(&self, caller: &Caller) -> Result<Inbox> {
        self.collect(caller, None, Extent::All)
    }

    fn collect(&self, caller: &Caller, only: Option<&Name>, extent: Extent) -> Result<Inbox> {
        let mut inbox = Inbox::default();
        let need = if extent == Extent::All { Need::All } else { Need::OPEN };
        self.look_in_each(caller, only, need, |&Request { name, collection, reader, now }| {
            let signals: Vec<&Signal> = if extent == Extent::All {
                collection.signals.values().collect()
            } else {
                collection.open_signals().collect()
            };
            for signal in signals.into_iter().filter(|signal| reader.answers_to(&signal.recipient))
            {
                let preview = |id| {
                    collection
                        .memory_for(reader, id)
                        .map(|memory| text::one_line(&memory.current.content, PREVIEW_CHARS))
                };
                let previews =
                    signal.memories.iter().map(|id| preview(*id).unwrap_or_default()).collect();
                let list = match signal.delivered_at {
                    Some(_) => &mut inbox.acked,
                    None if signal.expires_at <= now => &mut inbox.expired,
                    None => &mut inbox.signals,
                };
                list.push(InboxSignal {
                    collection: name.clone(),
                    signal: signal.clone(),
                    previews,
                });
            }
            if extent == Extent::All {
                inbox.mail.extend(collection.mailbox.all_for(reader).cloned());
            } else {
                inbox.mail.extend(collection.mailbox.unread_by(reader).cloned());
            }
        })?;
        for list in [&mut inbox.signals, &mut inbox.expired, &mut inbox.acked] {
            list.sort_by_key(|item| (item.signal.sent_at, item.signal.id));
        }
        Ok(inbox)
    }

    /// Closes signals and marks messages as read, whichever each id is.
    pub fn ack(&self, caller: &Caller, ids: &[String]) -> Result<Vec<(Ulid, Time)>> {
        caller.require(crate::token::Role::Editor)?;
        let (messages, signals): (Vec<_>, Vec<_>) =
            ids.iter().cloned().partition(|id| IdKind::Message.names(id));
        let messages =
            messages.iter().map(|id| Ok(self.mail(caller, id)?.id)).collect::<Result<Vec<_>>>()?;
        let delivered =
            if signals.is_empty() { Vec::new() } else { self.ack_signals(caller, &signals)? };
        self.mark_read(caller, &messages).map(|()| delivered)
    }

    /// The whole text of what a signal points at.
    pub fn text_of(
        &self,
        caller: &Caller,
        InboxSignal { collection, signal, .. }: &InboxSignal,
    ) -> String {
        let memories = signal
            .memories
            .iter()
            .map(|id| self.memory(caller, &id.to_string(), Some(collection)))
            .filter_map(|found| found.traced("a signal is shown without one of its memories"));
        memories.map(|found| found.memory.current.content).collect::<Vec<_>>().join("\n\n")
    }

    /// The inbox as soon as anything is waiting in it, or when `timeout` has passed.
    pub fn await_inbox(&self, caller: &Caller, timeout: Duration) -> Result<Inbox> {
        let look = || Ok(Some(self.inbox(caller, None)?).filter(|inbox| !inbox.is_empty()));
        self.logs.await_change(caller, timeout, look)?.map_or_else(|| self.inbox(caller, None), Ok)
    }

    /// The callers whose inboxes this one may read: itself and, if it is a person, each of its user's
    /// agents that something is waiting for.
    pub fn inbox_readers(&self, caller: &Caller) -> Result<Vec<Caller>> {
        let waiting = self.look_in_each(caller, None, Need::OPEN, |request| {
            let signals = request.collection.open_signals().map(|signal| &signal.recipient);
            signals.chain(request.collection.mailbox.awaited()).cloned().collect::<Vec<_>>()
        })?;
        let held = if caller.is_remote() && caller.actor.is_owner() {
            self.access.tokens(caller)?
        } else {
            Vec::new()
        };
        let is_own = |address: &&Address| match caller.is_remote() {
            false => matches!(address, Address::Agent(_)) || address.is_of_user(&caller.actor.user),
            true => held.iter().any(|token| {
                token.actor.has_user(&caller.actor.user) && token.actor.address().overlaps(address)
            }),
        };
        let agents: std::collections::BTreeSet<&str> =
            waiting.iter().flatten().filter(is_own).filter_map(Address::agent).collect();
        let others =
            agents.into_iter().filter(|agent| !agent.eq_ignore_ascii_case(&caller.actor.agent));
        let reader = |agent: &str| {
            Caller::like(caller, Actor { agent: agent.into(), ..caller.actor.clone() })
        };
        Ok(std::iter::once(caller.clone()).chain(others.map(reader)).collect())
    }
}
