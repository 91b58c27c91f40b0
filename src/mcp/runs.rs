//! The result of a call that ran turns.

use serde::Serialize;

use super::call::Call;
use super::page;
use super::page::Piece;
use crate::engine::RunOutcome;
use crate::report::message::MessageRow;
use crate::report::run::{SessionContinued, WithRunFacts};
use crate::session::event::Halt;

/// The `result` of the run's messages but for the one at `skip`, and of any closing summary,
/// with what the run has cost.
pub fn result<'a, R: Serialize>(
    call: &Call,
    outcome: &'a RunOutcome,
    skip: Option<usize>,
    result: impl Fn(Vec<MessageRow<'a>>, Option<&'a str>) -> R,
) -> String {
    tell_how_it_went(call, outcome);
    let session = outcome.view.session();
    let is_new = |piece: &Piece| piece.index >= outcome.first_message && Some(piece.index) != skip;
    let pieces = page::pieces(session).filter(is_new);
    let summary = page::closing(session, pieces.clone().next());
    call.in_detail(&outcome.view, || {
        page::with_messages(&call.caller, session, pieces, |messages| {
            WithRunFacts::new(session, result(messages, summary))
        })
    })
}

/// For a run of any format.
pub fn continued(call: &Call, outcome: &RunOutcome) -> String {
    let overview = &outcome.view.session().overview;
    result(call, outcome, None, |messages, summary| SessionContinued {
        session_id: overview.id,
        status: overview.status(),
        messages,
        summary,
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
        failed.asked.seen >= outcome.first_message && failed.how.excused && !failed.how.makes_room()
    }) {
        call.caller.notify(format!(
            "The turn of {} failed: {}",
            failed.how.seat,
            crate::base::text::clip(failed.how.error.as_deref().unwrap_or(""), 200)
        ));
    }
}
