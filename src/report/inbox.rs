//! Signals and mail, and who is there. `reader` decides whose names need their user.

use serde::Serialize;
use serde_with::skip_serializing_none;
use ulid::Ulid;

use crate::base::event::is_default;
use crate::base::identity::{Actor, Address};
use crate::base::text;
use crate::base::time::Time;
use crate::collection::event::Receipt;
use crate::collection::mail::Mail;
use crate::collection::{IdKind, Name};
use crate::engine::{Inbox, InboxSignal, Sent};

/// How many expired signals are shown, beside their count.
const LATEST_EXPIRED: usize = 10;
/// For all the previews of one of them.
const EXPIRED_PREVIEW_CHARS: usize = 200;

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct SignalRow<'a> {
    pub signal_id: String,
    pub sender: String,
    recipient: String,
    collection: &'a Name,
    memory_ids: Vec<String>,
    previews: Option<Vec<String>>,
    text: Option<String>,
    sent_at: Time,
    expires_at: Time,
    delivered_at: Option<Time>,
}

impl<'a> SignalRow<'a> {
    pub fn of(
        InboxSignal { collection, signal, previews }: &'a InboxSignal,
        reader: &Actor,
    ) -> Self {
        Self {
            signal_id: IdKind::Signal.show(signal.id),
            sender: signal.sender.as_seen_by(reader),
            recipient: signal.recipient.as_seen_by(reader),
            collection,
            memory_ids: signal.memories.iter().map(|id| IdKind::Memory.show(*id)).collect(),
            previews: Some(previews.clone()),
            text: None,
            sent_at: signal.sent_at,
            expires_at: signal.expires_at,
            delivered_at: signal.delivered_at,
        }
    }

    pub fn with_text(item: &'a InboxSignal, reader: &Actor, text: String) -> Self {
        Self { previews: None, text: Some(text), ..Self::of(item, reader) }
    }
}

/// What is waiting for someone.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct InboxContents<'a> {
    pub signals: Vec<SignalRow<'a>>,
    expired_unacked: usize,
    expired: Option<Vec<SignalRow<'a>>>,
    /// How many signals did not fit.
    #[serde(skip_serializing_if = "is_default")]
    pub more: usize,
    pub messages: Option<Vec<MailRow<'a>>>,
}

impl<'a> InboxContents<'a> {
    /// With only what has expired, for a caller that has limited room for the rest.
    pub fn expired_of(inbox: &'a Inbox, reader: &Actor) -> Self {
        let latest = &inbox.expired[inbox.expired.len().saturating_sub(LATEST_EXPIRED)..];
        let brief = |item: &'a InboxSignal| {
            let clip = |preview: &String| {
                text::clip(preview, EXPIRED_PREVIEW_CHARS / item.previews.len()).into()
            };
            SignalRow {
                previews: Some(item.previews.iter().map(clip).collect()),
                ..SignalRow::of(item, reader)
            }
        };
        Self {
            signals: Vec::new(),
            expired_unacked: inbox.expired.len(),
            expired: Some(latest.iter().map(brief).collect()),
            more: 0,
            messages: None,
        }
    }

    /// `signals` may be open or expired.
    pub fn of_rows(inbox: &Inbox, signals: Vec<SignalRow<'a>>) -> Self {
        Self {
            more: inbox.signals.len() + inbox.expired.len() - signals.len(),
            signals,
            expired_unacked: inbox.expired.len(),
            expired: None,
            messages: None,
        }
    }

    pub fn of(inbox: &'a Inbox, reader: &Actor) -> Self {
        Self {
            signals: inbox.signals.iter().map(|item| SignalRow::of(item, reader)).collect(),
            messages: Some(inbox.mail.iter().map(|mail| MailRow::of(mail, reader)).collect()),
            ..Self::expired_of(inbox, reader)
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct SignalReceipt<'a> {
    signal_id: String,
    recipient: String,
    collection: Option<&'a Name>,
    expires_at: Time,
    #[serde(skip_serializing_if = "is_default")]
    already_open: bool,
    warning: Option<&'a str>,
}

impl<'a> SignalReceipt<'a> {
    pub fn of(sent: &'a Sent, reader: &Actor) -> Self {
        Self { collection: Some(&sent.collection), ..Self::with_memory(sent, reader) }
    }

    /// For beside its memory, which names the collection.
    pub(super) fn with_memory(
        Sent { signal, is_repeat, warning, .. }: &'a Sent,
        reader: &Actor,
    ) -> Self {
        Self {
            signal_id: IdKind::Signal.show(signal.id),
            recipient: signal.recipient.as_seen_by(reader),
            collection: None,
            expires_at: signal.expires_at,
            already_open: *is_repeat,
            warning: warning.as_deref(),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Acked {
    acked: Vec<Delivery>,
}

#[derive(Clone, Serialize)]
struct Delivery {
    signal_id: String,
    delivered_at: Time,
}

impl Acked {
    pub fn of(delivered: &[(Ulid, Time)]) -> Self {
        let row =
            |&(id, delivered_at)| Delivery { signal_id: IdKind::Signal.show(id), delivered_at };
        Self { acked: delivered.iter().map(row).collect() }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct MailRow<'a> {
    pub message_id: String,
    pub from: String,
    to: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    subject: &'a str,
    body: &'a str,
    sent_at: Time,
    reply_to: Option<String>,
}

impl<'a> MailRow<'a> {
    pub fn of(mail: &'a Mail, reader: &Actor) -> Self {
        Self {
            message_id: IdKind::Message.show(mail.id),
            from: mail.sender.as_seen_by(reader),
            to: mail.copies.iter().map(|copy| copy.recipient.as_seen_by(reader)).collect(),
            subject: &mail.subject,
            body: &mail.body,
            sent_at: mail.sent_at,
            reply_to: mail.reply_to.map(|id| IdKind::Message.show(id)),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct MailPosted {
    message_id: String,
    /// Only where the caller may have named them loosely.
    to: Option<Vec<String>>,
    /// Only for a notification.
    pub pushed: Option<bool>,
}

impl MailPosted {
    pub fn of(id: Ulid) -> Self {
        Self { message_id: IdKind::Message.show(id), to: None, pushed: None }
    }

    pub fn to(id: Ulid, recipients: &[Address], reader: &Actor) -> Self {
        Self {
            to: Some(recipients.iter().map(|it| it.as_seen_by(reader)).collect()),
            ..Self::of(id)
        }
    }
}

/// What each recipient has done with a message.
#[derive(Clone, Serialize)]
pub struct MailStatus<'a> {
    message_id: String,
    pub recipients: Vec<RecipientStatus<'a>>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct RecipientStatus<'a> {
    recipient: String,
    status: Receipt,
    reason: Option<&'a str>,
    at: Time,
}

impl<'a> MailStatus<'a> {
    pub fn of(mail: &'a Mail, reader: &Actor) -> Self {
        let recipients = mail.copies.iter().map(|copy| RecipientStatus {
            recipient: copy.recipient.as_seen_by(reader),
            status: copy.receipt,
            reason: copy.reason.as_deref(),
            at: copy.at,
        });
        Self { message_id: IdKind::Message.show(mail.id), recipients: recipients.collect() }
    }
}

#[derive(Clone, Serialize)]
pub struct Joined<'a> {
    pub agent: &'a str,
    pub user: &'a str,
}

#[derive(Clone, Serialize)]
pub struct AgentStatus<'a> {
    pub agent: &'a str,
    pub status: &'a str,
}

/// An agent that is connected now.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct LiveAgent<'a> {
    pub name: String,
    pub client: &'a str,
    pub since: Time,
    #[serde(skip_serializing_if = "is_default")]
    pub you: bool,
    pub status: Option<String>,
    pub note: Option<String>,
    pub unread: usize,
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
