//! An inbox as one result, however much is in it.

use serde_json::Value;
use ulid::Ulid;

use super::page;
use crate::collection::mail::Mail;
use crate::engine::{Caller, Inbox};
use crate::report;
use crate::report::Object;

/// The signals that fit in `budget`, and how many do not.
pub fn signals(caller: &Caller, inbox: &Inbox, budget: usize) -> Object {
    let frame = page::row(report::inbox::check(inbox, [(); 0], &caller.actor)).1;
    let (rows, _) = page::fit(inbox.signals.iter(), budget.saturating_sub(frame), |item| {
        page::row(report::inbox::signal(item, &caller.actor))
    });
    let more = inbox.signals.len() - rows.len();
    let mut result = report::inbox::check(inbox, rows, &caller.actor);
    if more > 0 {
        result.insert("more".into(), more.into());
        caller.notify(format!(
            "{more} later signals did not fit. Ack some of these, and check again."
        ));
    }
    result
}

/// The messages that fit in `budget`, with their ids.
pub fn messages(caller: &Caller, mail: &[Mail], budget: usize) -> (Vec<Value>, Vec<Ulid>) {
    let (rows, _) =
        page::fit(mail.iter(), budget, |mail| page::row(report::inbox::mail(mail, &caller.actor)));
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
    let spent = page::row(report::object(serde_json::json!({"messages": rows}))).1;
    let mut result = signals(caller, inbox, page::RESULT_CHARS.saturating_sub(spent));
    result.insert("messages".into(), rows.into());
    (report::pretty(result), ids)
}
