//! From the end of a turn to the events that record it.

use super::decide::halt;
use super::event::{
    ContextCompacted, Event, Halt, Paused, SeatDropped, SessionEnded, StepTaken, TurnCompleted,
    TurnFailed,
};
use super::format::SUMMARY_CUE;
use super::{Asked, Session};
use crate::model::cost::Charge;
use crate::model::{CliRun, FailureKind, Reply};
use crate::session::format::FailurePolicy;

/// What belongs together is one batch, such as a summary and the end of its session.
pub fn complete_turn(
    session: &Session,
    asked: &Asked,
    reply: Reply,
    elapsed_ms: u64,
) -> Vec<Event> {
    let (seat, turn) = (session.seat_name(asked.seat).to_owned(), asked.id);
    if !reply.calls.is_empty() {
        return vec![StepTaken { seat, turn, reply, elapsed_ms }.into()];
    }
    if asked.brief.compacts.is_some() {
        return vec![ContextCompacted { seat, turn, reply }.into()];
    }
    let summary = asked.brief.is(SUMMARY_CUE);
    let completed = TurnCompleted { seat, turn, summary, reply, elapsed_ms };
    let mut events = session.rules().after_reply(session, asked, completed);
    // A format may turn a reply down.
    if summary && events.iter().any(|event| matches!(event, Event::TurnCompleted(_))) {
        events.push(SessionEnded { abandoned: false }.into());
    }
    events
}

/// For a turn that was cut off, at a cost that nobody was told.
pub fn drop_turn(session: &Session, asked: &Asked, reason: Halt) -> TurnFailed {
    let seat = session.seat_name(asked.seat).to_owned();
    let charge = asked.target.provider.charge_for_cut_off();
    TurnFailed {
        seat,
        turn: asked.id,
        reason,
        error: None,
        kind: None,
        excused: false,
        cli: None,
        elapsed_ms: 0,
        wasted: Vec::from_iter(charge),
        compact_through: None,
        drops_results: false,
        no_answer: false,
    }
}

/// What a provider had to say for itself.
#[derive(Debug, Clone)]
pub struct TurnFailure {
    pub kind: FailureKind,
    pub error: String,
    pub cli: Option<Box<CliRun>>,
    pub wasted: Vec<Charge>,
    pub no_answer: bool,
    pub elapsed_ms: u64,
}

pub fn fail_turn(session: &Session, asked: &Asked, failure: TurnFailure) -> Vec<Event> {
    let TurnFailure { kind, error, cli, wasted, no_answer, elapsed_ms } = failure;
    let compact_through = match kind {
        FailureKind::ContextFull => session.cut_for(asked),
        _ => None,
    };
    let drops_results = kind == FailureKind::ContextFull
        && asked.previous_step().is_some()
        && !asked.has_dropped_results();
    let policy = match compact_through.is_some() || drops_results {
        true => FailurePolicy::GoOn,
        false => session.rules().after_failure(session, asked, kind),
    };
    let failed = TurnFailed {
        error: Some(error),
        kind: Some(kind),
        excused: matches!(policy, FailurePolicy::GoOn | FailurePolicy::DropSeat),
        cli,
        elapsed_ms,
        wasted,
        compact_through,
        no_answer,
        drops_results,
        ..drop_turn(session, asked, Halt::Failed)
    };
    let mut events = vec![failed.into()];
    match policy {
        FailurePolicy::Pause(reason) if !session.overview.paused => {
            events.push(Paused { reason: Some(reason) }.into())
        }
        FailurePolicy::DropSeat => {
            events.push(SeatDropped { seat: session.seat_name(asked.seat).into() }.into())
        }
        FailurePolicy::Pause(_) | FailurePolicy::FailRun | FailurePolicy::GoOn => {}
    }
    events
}

pub(super) fn drop_turns<'a>(
    session: &Session,
    turns: impl Iterator<Item = &'a Asked>,
    reason: Halt,
) -> Vec<Event> {
    turns.map(|asked| drop_turn(session, asked, reason).into()).collect()
}

/// Ends the open run after a failure, leaving no model's turn open.
pub fn give_up(session: &Session) -> Vec<Event> {
    let mut events = drop_turns(session, session.model_turns(), Halt::Failed);
    events.push(halt(Halt::Failed));
    events
}
