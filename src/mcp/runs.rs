//! The result of a call that ran turns.

use serde_json::Value;

use super::call::Call;
use super::page;
use super::page::Piece;
use crate::engine::RunOutcome;
use crate::report;
use crate::session::event::Halt;

/// `result` with the run's cost and its messages under `key`, but for those that `skip` names.
pub fn result(
    call: &Call,
    outcome: &RunOutcome,
    result: Value,
    key: &str,
    skip: Option<usize>,
) -> String {
    let session = outcome.view.session();
    let overview = &session.overview;
    let cause = outcome.halt.map(|halt| match halt {
        Halt::Paused => "it was paused",
        Halt::Shutdown => "the server is shutting down",
        Halt::Displaced => "it had to move to a fork",
        _ => "it was stopped",
    });
    let notice = match (&overview.pause_reason, cause, call.engine.sessions.floor_instructions(&call.caller, session)) {
        (Some(reason), ..) => Some(format!("{} is paused. {reason}", overview.id)),
        (_, Some(cause), _) => Some(format!("The run ended early, because {cause}. Continuing the session goes on from here.")),
        (.., Some(floor_instructions)) => Some(format!("You have the floor. {floor_instructions}")),
        _ => overview.waiting_for().map(|seats| format!("It waits for {seats}. A live seat is signalled when it has the floor, and with the summary: wait with inbox_wait.")),
    };
    notice.into_iter().for_each(|notice| call.caller.notify(notice));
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
    let mut result = report::object(result);
    result.extend(report::run_facts(session));
    let is_new = |piece: &Piece| piece.index >= outcome.first_message && Some(piece.index) != skip;
    page::with_messages(&call.caller, session, result, key, page::pieces(session).filter(is_new))
}

/// The closing summary or record, short enough to leave room for the messages.
pub fn closing(outcome: &RunOutcome) -> Option<&str> {
    const CHARS: usize = 6000;
    let session = outcome.view.session();
    let last =
        session.messages.last().filter(|last| last.is_summary() || session.overview.concluded);
    last.map(|last| page::head(last.text(), CHARS))
}
