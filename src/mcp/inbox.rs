//! An inbox as one result, however much is in it.

use ulid::Ulid;

use super::call::Call;
use super::page;
use crate::collection::mail::Mail;
use crate::engine::{Caller, Inbox, InboxSignal, Result};
use crate::report;
use crate::report::List;
use crate::report::inbox::{InboxContents, MailRow, SignalRow};

/// One such signal fits beside the most mail that a result has.
const SIGNAL_CHARS: usize = 16_000;

/// The signals that fit in `budget`, and how many do not.
pub fn signals<'a>(caller: &Caller, inbox: &'a Inbox, budget: usize) -> InboxContents<'a> {
    let (mut result, spent) = page::row(InboxContents::expired_of(inbox, &caller.actor));
    let rows = inbox.signals.iter().map(|item| SignalRow::of(item, &caller.actor));
    result.signals = page::fit_rows(rows, budget.saturating_sub(spent));
    result.more = inbox.signals.len() - result.signals.len();
    tell_of_more(caller, &result);
    result
}

fn tell_of_more(caller: &Caller, result: &InboxContents) {
    if result.more > 0 {
        caller.notify(format!(
            "{} later signals did not fit. Ack some of these, and check again.",
            result.more
        ));
    }
}

/// The messages that fit in `budget`, with their ids.
pub fn messages<'a>(
    caller: &Caller,
    mail: &'a [Mail],
    budget: usize,
) -> (Vec<MailRow<'a>>, Vec<Ulid>) {
    let rows = page::fit_rows(mail.iter().map(|mail| MailRow::of(mail, &caller.actor)), budget);
    if rows.len() < mail.len() {
        caller.notify(format!(
            "{} later messages did not fit, and stay unread.",
            mail.len() - rows.len()
        ));
    }
    let ids = mail[..rows.len()].iter().map(|mail| mail.id).collect();
    (rows, ids)
}

/// Each with all of its text, and those that expired last.
pub fn whole_signals<'a>(
    call: &Call,
    caller: &Caller,
    inbox: &'a Inbox,
    budget: usize,
) -> InboxContents<'a> {
    let row = |item: &'a InboxSignal| {
        let text = call.engine.inboxes.text_of(caller, item);
        let shown = page::head(&text, SIGNAL_CHARS);
        if shown.len() < text.len() {
            caller.notify("A long signal is cut. memory_search with its memory_ids has it all.");
        }
        SignalRow::with_text(item, &caller.actor, shown.into())
    };
    let rows =
        page::fit_rows(inbox.signals.iter().chain(inbox.expired.iter().rev()).map(row), budget);
    let result = InboxContents::of_rows(inbox, rows);
    tell_of_more(caller, &result);
    result
}

/// Signals and unread mail, and the ids of the messages that are in it.
pub fn with_mail<'a>(
    caller: &Caller,
    inbox: &'a Inbox,
    signals: impl FnOnce(usize) -> InboxContents<'a>,
) -> (String, Vec<Ulid>) {
    let (rows, ids) = messages(caller, &inbox.mail, page::RESULT_CHARS / 2);
    let spent = page::row(List::Messages(rows.clone())).1;
    let mut result = signals(page::RESULT_CHARS.saturating_sub(spent));
    result.messages = Some(rows);
    (report::pretty(result), ids)
}

/// As [`with_mail`], for a tool: its client then counts as told.
pub fn deliver<'a>(
    call: &Call,
    caller: &Caller,
    inbox: &'a Inbox,
    signals: impl FnOnce(usize) -> InboxContents<'a>,
) -> Result<String> {
    call.mark_told(inbox.clone().reviving_expired().pending());
    let (result, shown) = with_mail(caller, inbox, signals);
    if call.connection.has_toolset("mail") {
        if !shown.is_empty() {
            caller.notify(
                "Mail stays unread until you call agents_read_inbox, agents_ack or agents_reply.",
            );
        }
    } else if !call.engine.runtime.is_unwanted(caller) {
        // This client has no other way to read it, and it would end every later wait.
        call.engine.inboxes.mark_read(caller, &shown)?;
    }
    Ok(result)
}
