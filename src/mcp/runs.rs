//! The result of a call that ran turns.

use serde::Serialize;

use super::call::Call;
use super::page;
use super::page::Piece;
use crate::engine::RunOutcome;
use crate::report::message::MessageRow;
use crate::report::run::WithRunFacts;
use crate::session::event::Halt;

/// The `result` of the run's messages but for the one at `skip`, with what the run has cost.
pub fn result<'a, R: Serialize>(
    call: &Call,
    outcome: &'a RunOutcome,
    skip: Option<usize>,
    result: impl Fn(Vec<MessageRow<'a>>) -> R,
) -> String {
    tell_how_it_went(call, outcome);
    let session = outcome.view.session();
    let is_new = |piece: &Piece| piece.index >= outcome.first_message && Some(piece.index) != skip;
    page::with_messages(&call.caller, session, page::pieces(session).filter(is_new), |messages| {
        WithRunFacts::new(session, result(messages))
    })
}

fn tell_how_it_went(call: &Call, outcome: &RunOutcome) {
    let session = outcome.view.session();
    let overview = &session.overview;
    let cause = outcome.halt.map(|halt| match halt {
        Halt::Paused => "it was paused",
        Halt::Shutdown => "the server is shutting down",
        Halt::Displaced => "it had to move to a fork",
        _ => "it was stopped",
    });
    if let Some(reason) = &overview.pause_reason {
        call.caller.notify(format!("{} is paused. {reason}", overview.id));
    } else if let Some(cause) = cause {
        call.caller.notify(format!(
            "The run ended early, because {cause}. Continuing the session goes on from here."
        ));
    } else if let Some(instructions) =
        call.engine.sessions.floor_instructions(&call.caller, session)
    {
        call.caller.notify(format!("You have the floor. {instructions}"));
    } else if let Some(seats) = overview.waiting_for() {
        call.caller.notify(format!(
            "It waits for {seats}. A live seat is signalled when it has the floor, \
             and with the summary: wait with inbox_wait."
        ));
    }
    // Otherwise a meeting that lost every participant would look like a success.
    for failed in session.failures.iter().filter(|failed| {
        failed.asked.seen >= outcome.first_message
            && failed.how.excused
            && failed.how.compact_through.is_none()
    }) {
        call.caller.notify(format!(
            "The turn of {} failed: {}",
            failed.how.seat,
            crate::base::text::clip(failed.how.error.as_deref().unwrap_or(""), 200)
        ));
    }
}

/// The closing summary or record, short enough to leave room for the messages.
pub fn closing(outcome: &RunOutcome) -> Option<&str> {
    const CHARS: usize = 6000;
    let session = outcome.view.session();
    let last =
        session.messages.last().filter(|last| last.is_summary() || session.overview.concluded);
    last.map(|last| page::head(last.text(), CHARS))
}
