//! Signals, and the inbox that they and mail end up in.

use std::time::Duration;

use tracing::warn;
use ulid::Ulid;

use super::Inboxes;
use crate::base::identity::{Actor, Address, OWNER};
use crate::base::time::Time;
use crate::base::{limits, text};
use crate::collection::decide::Request;
use crate::collection::event::{MemoryAdded, SignalSent};
use crate::collection::mail::Mail;
use crate::collection::{Collection, IdKind, Name, Signal};
use crate::engine::admit::Admit;
use crate::engine::logs::ledger::Entries;
use crate::engine::{Caller, Error, Result, Sent};
use crate::workspace::event::SignalPlanned;

const DEFAULT_EXPIRY_HOURS: f64 = 48.0;
const LONGEST_EXPIRY_HOURS: f64 = 87_600.0;
const PREVIEW_CHARS: usize = 200;
/// The type of a memory that roundtable wrote itself.
pub(in crate::engine) const NOTICE: &str = "notice";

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

pub(in crate::engine) fn expiry(now: Time, hours: Option<f64>) -> Time {
    now.plus_millis((hours.unwrap_or(DEFAULT_EXPIRY_HOURS) * 3_600_000.0).ceil() as i64)
}

impl Inboxes {
    pub(in crate::engine) fn address(&self, caller: &Caller, given: &str) -> Result<Address> {
        let given = self.config.admit("A recipient's name", given, limits::NAME)?;
        let client = Some(given.trim().trim_start_matches('@').to_owned())
            .filter(|name| self.is_client_name(name));
        self.access
            .bind_to_user(caller, Address::resolve(&given, &caller.actor, client.as_slice())?)
    }

    /// For a recipient that nobody has heard from, since a misspelt name waits in silence.
    pub(in crate::engine) fn warn_if_unknown(
        &self,
        caller: &Caller,
        collection: &Name,
        recipient: &Address,
    ) -> Option<String> {
        let agent = recipient.agent().filter(|agent| *agent != OWNER);
        let mut known = vec![caller.actor.address()];
        for name in [collection, &Name::project()] {
            known.extend(
                self.look_in(caller, name, |it| {
                    [
                        Vec::from_iter(it.collection.writers.iter().cloned()),
                        it.collection.members.clone(),
                    ]
                    .concat()
                })
                .ok()?,
            );
            if known.iter().any(|known| known.overlaps(recipient)) {
                return None;
            }
        }
        known.extend(self.present().into_iter().map(|present| present.actor.address()));
        known.extend(self.workspace.persona_names().into_iter().map(Address::from));
        let is_own_email =
            || self.access.as_reader(&caller.actor, |reader| reader.answers_to(recipient));
        let is_own_person = agent.is_none() && recipient.is_of_user(&caller.actor.user);
        if is_own_person || known.iter().any(|known| known.overlaps(recipient)) || is_own_email() {
            return None;
        }
        let near = text::near_names(agent.unwrap_or(""), known.iter().filter_map(Address::agent));
        let suggestion = if near.is_empty() {
            String::new()
        } else {
            format!(" Did you mean {}?", near.join(" or "))
        };
        let warning = format!(
            "{recipient} has never been seen here. It will get this if it comes.{suggestion}"
        );
        caller.notify(&warning);
        Some(warning)
    }

    /// Appends what `write` decides and any signal about `memories`, all or nothing.
    pub(super) fn write_and_signal(
        &self,
        caller: &Caller,
        name: &Name,
        memories: &[Ulid],
        signal: Option<(&str, Option<f64>)>,
        write: impl Fn(&Request) -> Result<Entries<Collection>>,
    ) -> Result<Option<Sent>> {
        let hours = signal.and_then(|(_, hours)| hours);
        if hours.is_some_and(|hours| !(hours > 0.0 && hours <= LONGEST_EXPIRY_HOURS)) {
            return Err(Error::Invalid(format!(
                "`expires_hours` must be more than 0 and at most {LONGEST_EXPIRY_HOURS}. \
                 Correct it."
            )));
        }
        let recipient = signal.map(|(recipient, _)| self.address(caller, recipient)).transpose()?;
        if let Some(recipient) = &recipient {
            self.workspace.check_messaging(caller, recipient)?;
        }
        let sent = self.write_in(caller, name, |request| {
            request.check_writable()?;
            let mut entries = write(request)?;
            let Some(recipient) = recipient.clone() else { return Ok((entries, None)) };
            let sent = SignalSent {
                recipient,
                memories: memories.into(),
                expires_at: expiry(request.now, hours),
            };
            let (signal, event) = request.send(self.logs.new_id(), sent)?;
            let is_repeat = event.is_none();
            entries.extend(event.map(|event| (signal.id, event)));
            Ok((entries, Some((signal, is_repeat))))
        })?;
        Ok(sent.map(|(signal, is_repeat)| {
            let warning = self.warn_if_unknown(caller, name, &signal.recipient);
            Sent { collection: name.clone(), signal, is_repeat, warning }
        }))
    }

    pub fn send_signal(
        &self,
        caller: &Caller,
        name: &Name,
        recipient: &str,
        memories: &[String],
        hours: Option<f64>,
    ) -> Result<Sent> {
        limits::POINTERS.check("The list of memories", memories.len())?;
        let mut ids = Vec::new();
        for id in memories.iter().map(|id| IdKind::Memory.parse(id)) {
            let id = id?;
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        let empty = || {
            Error::Invalid(
                "A signal points at memories. Add one, and give its id in `memory_ids`.".into(),
            )
        };
        let check = |request: &Request| {
            if ids.is_empty() {
                Err(empty())
            } else {
                Ok(request.check_memories(&ids).map(|()| Vec::new())?)
            }
        };
        self.write_and_signal(caller, name, &ids, Some((recipient, hours)), check)?
            .ok_or_else(empty)
    }

    /// Acks all of them or, if one is not the caller's, none. Returns when each was delivered.
    pub fn ack_signals(&self, caller: &Caller, ids: &[String]) -> Result<Vec<(Ulid, Time)>> {
        if ids.is_empty() {
            return Err(Error::Invalid("There is nothing to ack. Give `signal_ids`.".into()));
        }
        let ids = ids
            .iter()
            .map(|id| IdKind::Signal.parse(id))
            .collect::<Result<std::collections::BTreeSet<_>, _>>()?;
        let places = self.look_in_each(caller, None, |request| {
            let here = ids.iter().filter(|id| request.collection.signals.contains_key(id));
            let here = here.map(|id| request.ack(*id).map(|_| *id)).collect::<Result<Vec<_>, _>>();
            here.map(|here| (request.name.clone(), here))
        })?;
        let places = places.into_iter().collect::<Result<Vec<_>, _>>()?;
        if let Some(missing) =
            ids.iter().find(|id| places.iter().all(|(_, here)| !here.contains(id)))
        {
            return Err(IdKind::Signal.not_found(*missing).into());
        }
        let mut delivered = Vec::new();
        for (name, here) in places.iter().filter(|(_, here)| !here.is_empty()) {
            delivered.extend(self.write_in(caller, name, |request| {
                let events =
                    here.iter().map(|id| request.ack(*id)).collect::<Result<Vec<_>, _>>()?;
                let when = |id: &Ulid| {
                    (*id, request.collection.signals[id].delivered_at.unwrap_or(request.now))
                };
                Ok((
                    self.logs.with_new_ids(events.into_iter().flatten()),
                    here.iter().map(when).collect::<Vec<_>>(),
                ))
            })?);
        }
        Ok(delivered)
    }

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
        self.look_in_each(caller, only, |&Request { name, collection, reader, now }| {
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
            .flat_map(|id| self.memory(caller, &id.to_string(), Some(collection)));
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
        let waiting = self.look_in_each(caller, None, |request| {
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

    /// Sends what the workspace has planned, unless that has been done.
    pub(in crate::engine) fn send_notice(
        &self,
        sender: &Caller,
        SignalPlanned { memory, signal, recipient, text }: &SignalPlanned,
    ) {
        let added = MemoryAdded {
            content: text.clone(),
            topics: Vec::new(),
            kind: NOTICE.into(),
            session: None,
            readers: Vec::new(),
        };
        let sent = self.write_in(sender, &Name::project(), |request| {
            let sent = SignalSent {
                recipient: recipient.clone(),
                memories: vec![*memory],
                expires_at: expiry(request.now, None),
            };
            Ok((vec![(*memory, added.clone().into()), (*signal, sent.into())], ()))
        });
        if let Err(error) = sent {
            warn!(error = error.without_text(), "a notice must wait");
            sender.notify(format!("The signal to {recipient} is not written yet. {error}"));
        }
    }
}
