//! Signals, mail and memories as JSON. `reader` decides whose names need their user.

use serde_json::json;

use super::{Object, object};
use crate::base::identity::Actor;
use crate::base::text;
use crate::base::time::Time;
use crate::collection::IdKind;
use crate::collection::mail::Mail;
use crate::engine::{Found, Inbox, InboxSignal, Sent};

/// How many expired signals are shown, beside their count.
const LATEST_EXPIRED: usize = 10;

pub fn signal(
    InboxSignal { collection, signal, previews }: &InboxSignal,
    reader: &Actor,
) -> Object {
    let memories: Vec<String> = signal.memories.iter().map(|id| IdKind::Memory.show(*id)).collect();
    object(json!({
        "signal_id": IdKind::Signal.show(signal.id),
        "sender": signal.sender.as_seen_by(reader),
        "recipient": signal.recipient.as_seen_by(reader),
        "collection": collection,
        "memory_ids": memories,
        "previews": previews,
        "sent_at": signal.sent_at,
        "expires_at": signal.expires_at,
        "delivered_at": signal.delivered_at,
    }))
}

/// What `check` returns, with these rows as its `signals`.
pub fn check(inbox: &Inbox, signals: impl serde::Serialize, reader: &Actor) -> Object {
    let latest = &inbox.expired[inbox.expired.len().saturating_sub(LATEST_EXPIRED)..];
    let brief = |item: &InboxSignal| {
        let previews = item
            .previews
            .iter()
            .map(|it| text::clip(it, 200 / item.previews.len()).into())
            .collect();
        signal(&InboxSignal { previews, ..item.clone() }, reader)
    };
    object(
        json!({"signals": signals, "expired_unacked": inbox.expired.len(), "expired": latest.iter().map(brief).collect::<Vec<_>>()}),
    )
}

pub fn sent(Sent { collection, signal, is_repeat, warning }: &Sent, reader: &Actor) -> Object {
    object(json!({
        "signal_id": IdKind::Signal.show(signal.id),
        "recipient": signal.recipient.as_seen_by(reader),
        "collection": collection,
        "expires_at": signal.expires_at,
        "already_open": is_repeat.then_some(true),
        "warning": warning,
    }))
}

pub fn acked(delivered: &[(ulid::Ulid, Time)]) -> Object {
    let rows = delivered
        .iter()
        .map(|(id, at)| json!({"signal_id": IdKind::Signal.show(*id), "delivered_at": at}));
    object(json!({"acked": rows.collect::<Vec<_>>()}))
}

pub fn mail(mail: &Mail, reader: &Actor) -> Object {
    object(json!({
        "message_id": IdKind::Message.show(mail.id),
        "from": mail.sender.as_seen_by(reader),
        "to": mail.copies.iter().map(|copy| copy.recipient.as_seen_by(reader)).collect::<Vec<_>>(),
        "subject": Some(&mail.subject).filter(|subject| !subject.is_empty()),
        "body": mail.body,
        "sent_at": mail.sent_at,
        "reply_to": mail.reply_to.map(|id| IdKind::Message.show(id)),
    }))
}

/// All but its text.
pub fn memory(Found { collection, memory }: &Found, reader: &Actor) -> Object {
    object(json!({
        "memory_id": IdKind::Memory.show(memory.id),
        "collection": collection,
        "type": memory.kind,
        "topics": memory.current.topics,
        "author": memory.author.as_seen_by(reader),
        "updated_at": memory.current.at,
        "version": memory.earlier.len() + 1,
        "session_id": memory.session,
    }))
}

/// Such as `2 signals and 1 message, from qa`.
pub fn summary(inbox: &Inbox, reader: &Actor) -> String {
    let counts = [(inbox.signals.len(), "signal"), (inbox.mail.len(), "message")];
    let counts: Vec<_> = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| text::counted(count, noun))
        .collect();
    let senders = inbox
        .signals
        .iter()
        .map(|it| &it.signal.sender)
        .chain(inbox.mail.iter().map(|it| &it.sender));
    let senders: std::collections::BTreeSet<String> =
        senders.map(|sender| sender.as_seen_by(reader)).collect();
    format!(
        "{}, from {}",
        counts.join(" and "),
        text::one_line(&Vec::from_iter(senders).join(", "), 120)
    )
}
