//! Sends and acks signals.

use tracing::warn;
use ulid::Ulid;

use super::Inboxes;
use crate::base::limits;
use crate::base::time::Time;
use crate::collection::decide::Request;
use crate::collection::event::{MemoryAdded, SignalSent};
use crate::collection::{Collection, IdKind, Name};
use crate::engine::logs::ledger::Entries;
use crate::engine::{Caller, Error, Result, Sent};
use crate::projection::Need;
use crate::workspace::event::SignalPlanned;

const DEFAULT_EXPIRY_HOURS: f64 = 48.0;
const LONGEST_EXPIRY_HOURS: f64 = 87_600.0;
/// The type of a memory that roundtable wrote itself.
pub(in crate::engine) const NOTICE: &str = "notice";

pub(in crate::engine) fn expiry(now: Time, hours: Option<f64>) -> Time {
    now.plus_millis((hours.unwrap_or(DEFAULT_EXPIRY_HOURS) * 3_600_000.0).ceil() as i64)
}

impl Inboxes {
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
        let sent = self.write_in(caller, name, Need::Open(memories), |request| {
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
        let ids = Vec::from_iter(ids);
        let places = self.look_in_each(caller, None, Need::Open(&ids), |request| {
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
            delivered.extend(self.write_in(caller, name, Need::Open(here), |request| {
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
        let sent = self.write_in(sender, &Name::project(), Need::OPEN, |request| {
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
