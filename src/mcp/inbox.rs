//! An inbox as one result, however much is in it.

use ulid::Ulid;

use super::page;
use crate::collection::mail::Mail;
use crate::engine::{Caller, Inbox};
use crate::report;
use crate::report::List;
use crate::report::inbox::{InboxContents, MailRow, SignalRow};

/// The signals that fit in `budget`, and how many do not.
pub fn signals<'a>(caller: &Caller, inbox: &'a Inbox, budget: usize) -> InboxContents<'a> {
    let (mut result, spent) = page::row(InboxContents::expired_of(inbox, &caller.actor));
    let rows = inbox.signals.iter().map(|item| SignalRow::of(item, &caller.actor));
    result.signals = page::fit_rows(rows, budget.saturating_sub(spent));
    result.more = inbox.signals.len() - result.signals.len();
    if result.more > 0 {
        caller.notify(format!(
            "{} later signals did not fit. Ack some of these, and check again.",
            result.more
        ));
    }
    result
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

/// Signals and unread mail, and the ids of the messages that are in it.
pub fn with_mail(caller: &Caller, inbox: &Inbox) -> (String, Vec<Ulid>) {
    let (rows, ids) = messages(caller, &inbox.mail, page::RESULT_CHARS / 2);
    let spent = page::row(List::Messages(rows.clone())).1;
    let mut result = signals(caller, inbox, page::RESULT_CHARS.saturating_sub(spent));
    result.messages = Some(rows);
    (report::pretty(result), ids)
}
