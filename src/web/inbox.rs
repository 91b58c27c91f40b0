//! What waits for a person and their agents.

use axum::Json;
use axum::extract::Query;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::skip_serializing_none;

use super::visit::{Visit, done, json};
use crate::base::time::Time;
use crate::collection::IdKind;
use crate::collection::mail::Mail;
use crate::engine::{Caller, Engine, InboxSignal, NewMemory, Result};
use crate::projection::html::markdown;
use crate::report::inbox::{Acked, MailRow, SignalRow};
use crate::session::SessionId;

const PAGE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Part {
    /// Only this one's inbox has items.
    agent: Option<String>,
    from: usize,
    /// With what is closed too.
    history: bool,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct AgentInbox {
    agent: String,
    total: usize,
    page_size: usize,
    /// The newest first.
    items: Vec<Item>,
}

/// A signal or a message.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    id: String,
    from: String,
    at: Time,
    /// Its collection, or its subject.
    about: String,
    expired: Option<bool>,
    is_closed: bool,
    /// A reply would come back to whoever wrote it.
    is_from_viewer: bool,
    session_id: Option<SessionId>,
    html: String,
}

enum Waiting<'a> {
    Signal(&'a InboxSignal),
    Mail(&'a Mail),
}

pub async fn all(visit: Visit, Query(part): Query<Part>) -> Response {
    visit
        .respond(move |engine, caller| {
            let readers = engine.inboxes.inbox_readers(caller)?;
            json(
                readers
                    .iter()
                    .map(|reader| inbox(engine, caller, reader, &part))
                    .collect::<Result<Vec<_>>>()?,
            )
        })
        .await
}

fn first_session_in(text: &str) -> Option<SessionId> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').find_map(|word| word.parse().ok())
}

fn inbox(engine: &Engine, caller: &Caller, reader: &Caller, part: &Part) -> Result<AgentInbox> {
    let (open, actor) = (engine.inboxes.inbox(reader, None)?, &reader.actor);
    let is_shown = part.agent.as_ref().is_none_or(|agent| *agent == actor.agent);
    let history = (part.history && is_shown)
        .then(|| engine.inboxes.inbox_with_history(reader))
        .transpose()?;
    let inbox = history.as_ref().unwrap_or(&open);
    let signals = inbox
        .signals
        .iter()
        .chain(&inbox.expired)
        .chain(&inbox.acked)
        .map(|it| ((it.signal.sent_at, it.signal.id), Waiting::Signal(it)));
    let mut all = Vec::from_iter(
        signals.chain(inbox.mail.iter().map(|it| ((it.sent_at, it.id), Waiting::Mail(it)))),
    );
    all.sort_by_key(|(order, _)| std::cmp::Reverse(*order));
    let item = |((at, _), waiting): &((Time, _), Waiting)| match waiting {
        Waiting::Signal(item @ InboxSignal { collection, signal, .. }) => {
            let (SignalRow { signal_id, sender, .. }, text) =
                (SignalRow::of(item, actor), engine.inboxes.text_of(reader, item));
            let mut memories = signal
                .memories
                .iter()
                .flat_map(|id| engine.inboxes.memory(reader, &id.to_string(), Some(collection)));
            Item {
                id: signal_id,
                from: sender,
                at: *at,
                about: collection.to_string(),
                expired: Some(
                    signal.delivered_at.is_none() && signal.expires_at <= crate::os::now(),
                ),
                is_closed: signal.delivered_at.is_some(),
                is_from_viewer: signal.sender == caller.actor,
                session_id: memories
                    .find_map(|it| it.memory.session?.parse().ok())
                    .or_else(|| first_session_in(&text)),
                html: markdown(&text),
            }
        }
        Waiting::Mail(mail) => {
            let MailRow { message_id, from, .. } = MailRow::of(mail, actor);
            Item {
                id: message_id,
                from,
                at: *at,
                about: mail.subject.clone(),
                expired: None,
                is_closed: open.mail.iter().all(|unread| unread.id != mail.id),
                is_from_viewer: mail.sender == caller.actor,
                session_id: first_session_in(&mail.body),
                html: markdown(&mail.body),
            }
        }
    };
    let items =
        all.iter().skip(part.from).take(if is_shown { PAGE } else { 0 }).map(item).collect();
    Ok(AgentInbox { agent: actor.agent.clone(), total: all.len(), page_size: PAGE, items })
}

/// One item of one of the caller's inboxes.
#[derive(Deserialize)]
pub struct Addressed {
    agent: String,
    id: String,
    /// Of a reply.
    #[serde(default)]
    text: String,
}

fn reader_called(engine: &Engine, caller: &Caller, agent: &str) -> Result<Caller> {
    Ok(engine
        .inboxes
        .inbox_readers(caller)?
        .into_iter()
        .find(|reader| reader.actor.agent == agent)
        .unwrap_or(caller.clone()))
}

pub async fn ack(visit: Visit, Json(Addressed { agent, id, .. }): Json<Addressed>) -> Response {
    visit
        .respond(move |engine, caller| {
            json(Acked::of(&engine.inboxes.ack(&reader_called(engine, caller, &agent)?, &[id])?))
        })
        .await
}

/// It is always the caller's own, even to what one of its agents was sent.
pub async fn reply(visit: Visit, Json(Addressed { agent, id, text }): Json<Addressed>) -> Response {
    visit
        .respond(move |engine, caller| {
            caller.require(crate::token::Role::Editor)?;
            let (reader, inboxes) = (reader_called(engine, caller, &agent)?, &engine.inboxes);
            if !IdKind::Message.names(&id) {
                let (all, wanted) =
                    (inboxes.inbox_with_history(&reader)?, IdKind::Signal.parse(&id)?);
                let found = all
                    .signals
                    .into_iter()
                    .chain(all.expired)
                    .chain(all.acked)
                    .find(|it| it.signal.id == wanted);
                let InboxSignal { collection, signal, .. } =
                    found.ok_or_else(|| crate::engine::Error::NotFound {
                        noun: "Signal",
                        given: IdKind::Signal.show(wanted),
                        hint: "It is not in this inbox.".into(),
                    })?;
                inboxes.add_memory(
                    caller,
                    NewMemory {
                        content: text,
                        collection,
                        signal: Some(signal.sender.address().to_string()),
                        ..NewMemory::default()
                    },
                )?;
            } else if reader.actor == caller.actor {
                inboxes.reply_to_mail(caller, &id, &text)?;
            } else {
                let mail = inboxes.mail(&reader, &id)?;
                inboxes.send_mail(
                    caller,
                    &[mail.sender.address().to_string()],
                    &mail.subject,
                    &text,
                )?;
            }
            done(caller, json!({}))
        })
        .await
}
