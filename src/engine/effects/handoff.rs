//! Where sessions and collections meet. A session's log records each effect on a collection with
//! the id that it is to have, so the effect can be completed after a crash, and happens once.

use tracing::warn;
use ulid::Ulid;

use super::Effects;
use crate::base::identity::{Actor, Address};
use crate::base::{limits, text};
use crate::collection::event::{MemoryAdded, SignalAcked, SignalSent};
use crate::collection::{Collection, Name, Signal};
use crate::engine::inboxes::signals::{NOTICE, expiry};
use crate::engine::logs::journal::Journal;
use crate::engine::logs::ledger::Entries;
use crate::engine::{Caller, Error, Result, Traced};
use crate::os;
use crate::projection::Need;
use crate::session::event::{Event, HandoffPlanned, Occasion, PlannedSignal, SignalDelivered};
use crate::session::{Activity, Handoff, Scope, Session};

/// The rest wait for the persona's next session.
const MOST_DELIVERIES: usize = 20;
const DELIVERED_CHARS: usize = 16_000;

impl Effects {
    pub(in crate::engine) fn plan_handoff(
        &self,
        occasion: Occasion,
        recipients: Vec<Address>,
    ) -> Option<Event> {
        let memory = self.logs.new_id();
        let signals: Vec<_> = recipients
            .into_iter()
            .map(|recipient| PlannedSignal { id: self.logs.new_id(), recipient })
            .collect();
        if signals.is_empty() {
            None
        } else {
            Some(HandoffPlanned { occasion, memory, signals }.into())
        }
    }

    /// For those who are to be sent a session's summary.
    pub(in crate::engine) fn plan_summary_handoff(
        &self,
        caller: &Caller,
        names: &[String],
    ) -> Result<Option<Event>> {
        limits::RECIPIENTS.check("`notify`", names.len())?;
        let mut recipients = names
            .iter()
            .map(|name| self.inboxes.address(caller, name))
            .collect::<Result<Vec<_>>>()?;
        recipients.sort();
        recipients.dedup();
        for recipient in &recipients {
            self.inboxes.warn_if_unknown(caller, &Name::project(), recipient);
        }
        Ok(self.plan_handoff(Occasion::SessionEnd, recipients))
    }

    /// Each of `acks` is the id that the ack is to have, and its signal's.
    fn ack_for_session(
        &self,
        caller: &Caller,
        name: &Name,
        session: &str,
        acks: &[(Ulid, Ulid)],
    ) -> Result<()> {
        self.inboxes.write_in(caller, name, Need::OPEN, |request| {
            let open = acks.iter().filter(|(_, signal)| {
                request.collection.signals.get(signal).is_some_and(|it| it.delivered_at.is_none())
            });
            Ok((
                open.map(|&(ack, signal)| {
                    (ack, SignalAcked { signal, session: Some(session.into()) }.into())
                })
                .collect(),
                (),
            ))
        })
    }

    /// Whoever has waited for a run needs no signal that it has ended.
    pub(in crate::engine) fn close_run_notice(&self, journal: &Journal, caller: &Caller) {
        let session = journal.session();
        let ends = session.handoffs.iter().filter(|it| it.planned.occasion == Occasion::RunEnd);
        let own = ends
            .flat_map(|handoff| &handoff.planned.signals)
            .filter(|signal| signal.recipient.overlaps(&caller.actor.address()));
        let acks: Vec<_> = own.map(|signal| (self.logs.new_id(), signal.id)).collect();
        if !acks.is_empty() {
            let id = session.overview.id.to_string();
            self.ack_for_session(caller, &collection_of(journal), &id, &acks)
                .traced("a run's signal stays open");
        }
    }

    /// The open signals to a seat's persona, if the seat is about to speak for the first time.
    pub(in crate::engine) fn deliveries(
        &self,
        caller: &Caller,
        session: &Session,
        seat: usize,
    ) -> Vec<Event> {
        let Some(persona) =
            session.persona_awaiting_signals(seat).filter(|_| !session.overview.id.is_trial())
        else {
            return Vec::new();
        };
        let persona = Actor { user: caller.actor.user.clone(), agent: persona.into() }.address();
        let found = self.inboxes.look_in(caller, &Name::project(), Need::OPEN, |request| {
            let is_due = |signal: &&Signal| {
                // A notice about a session is for the agent of that name, which can act on it.
                let is_notice = |id| {
                    request
                        .collection
                        .memories
                        .get(id)
                        .is_some_and(|it| it.session.is_some() && it.kind == NOTICE)
                };
                signal.recipient.overlaps(&persona)
                    && !signal.memories.iter().any(is_notice)
                    && signal.expires_at > request.now
                    && session.deliveries.iter().all(|known| known.signal != signal.id)
            };
            let deliver = |signal: &Signal| {
                let memories =
                    signal.memories.iter().filter_map(|id| request.collection.memories.get(id));
                let texts: Vec<&str> =
                    memories.map(|memory| memory.current.content.as_str()).collect();
                Event::from(SignalDelivered {
                    seat: session.seat_name(seat).into(),
                    signal: signal.id,
                    ack: self.logs.new_id(),
                    sender: signal.sender.as_seen_by(&caller.actor),
                    text: text::clip(&texts.join("\n\n"), DELIVERED_CHARS).into(),
                })
            };
            request
                .collection
                .open_signals()
                .filter(is_due)
                .take(MOST_DELIVERIES)
                .map(deliver)
                .collect()
        });
        found.unwrap_or_else(|error| {
            warn!(error = error.without_text(), "a seat goes without its signals");
            Vec::new()
        })
    }

    /// Completes the effects that are due.
    pub(in crate::engine) fn complete(
        &self,
        journal: &Journal,
        caller: &Caller,
        activity: Activity,
    ) {
        if caller.require(crate::token::Role::Editor).is_err() {
            return;
        }
        let session = journal.session();
        let id = session.overview.id.to_string();
        let postpone = |error: Error| {
            warn!(session = id, error = error.without_text(), "effects postponed");
            caller.notify(format!(
                "What follows from {id} is not all written yet; reading the session tries \
                 again. {error}"
            ))
        };
        if session.handoffs.is_empty() && session.deliveries.is_empty() && session.work.is_none() {
            return;
        }
        // An effect must not outlast its cause in a power loss.
        if let Err(error) = journal.log.sync() {
            return postpone(error.into());
        }
        let heard = session.deliveries.iter().filter(|delivery| session.has_heard(delivery));
        let mut results =
            vec![self.complete_work(journal, caller), self.move_teams_ticket(session, caller)];
        let name = collection_of(journal);
        let floor_signals = session
            .handoffs
            .iter()
            .filter(|handoff| handoff.planned.occasion == Occasion::Floor)
            .flat_map(|handoff| &handoff.planned.signals);
        let answered = floor_signals
            .filter(|signal| !session.has_floor(&signal.recipient))
            .map(|signal| (self.logs.new_id(), signal.id));
        for (name, acks) in [
            (&Name::project(), heard.map(|it| (it.ack, it.signal)).collect()),
            (&name, Vec::from_iter(answered)),
        ] {
            if !acks.is_empty() {
                results.push(self.ack_for_session(caller, name, &id, &acks));
            }
        }
        // A teammate who only reads the session must not send it again from their own clone.
        let due = session
            .handoffs_due(activity)
            .filter(|(handoff, _)| handoff.by.has_user(&caller.actor.user));
        for (handoff, content) in due {
            let sender = Caller::like(caller, handoff.by.clone());
            let entries = entries(handoff, content, &id, &name);
            results.push(
                self.inboxes.write_in(&sender, &name, Need::OPEN, |_| Ok((entries.clone(), ()))),
            );
        }
        results.into_iter().filter_map(Result::err).for_each(postpone);
    }
}

fn collection_of(journal: &Journal) -> Name {
    if journal.at().scope == Scope::Personal { Name::personal() } else { Name::project() }
}

fn entries(
    Handoff { planned, .. }: &Handoff,
    content: String,
    session: &str,
    collection: &Name,
) -> Entries<Collection> {
    let HandoffPlanned { occasion, memory, signals } = planned;
    let readers = if collection.is_personal() {
        signals.iter().map(|signal| signal.recipient.clone()).collect()
    } else {
        Vec::new()
    };
    let kind = if *occasion == Occasion::SessionEnd { "summary" } else { NOTICE };
    let added = MemoryAdded {
        content,
        topics: Vec::new(),
        kind: kind.into(),
        session: Some(session.into()),
        readers,
    };
    let sent = signals.iter().map(|PlannedSignal { id, recipient }| {
        (
            *id,
            SignalSent {
                recipient: recipient.clone(),
                memories: vec![*memory],
                expires_at: expiry(os::now(), None),
            }
            .into(),
        )
    });
    std::iter::once((*memory, added.into())).chain(sent).collect()
}
