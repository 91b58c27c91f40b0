//! From the end of a turn to the events that record it.

use super::decide::halt;
use super::event::{
    ContextCompacted, Event, FloorDirected, Halt, Paused, SeatDropped, SessionEnded, TurnCompleted,
    TurnFailed,
};
use super::format::SUMMARY_CUE;
use super::{Asked, Session};
use crate::model::cost::Charge;
use crate::model::{CliRun, FailureKind, Reply};
use crate::session::format::debate::stance;
use crate::session::format::moderated::floor::MODERATOR;
use crate::session::format::moderated::steering;
use crate::session::format::moderated::steering::Direction;
use crate::session::format::panel::poll::SYNTHESIS_CUE;

/// What belongs together is one batch: a summary and the end, a debate's last turn and its record.
pub fn complete_turn(
    session: &Session,
    asked: &Asked,
    mut reply: Reply,
    elapsed_ms: u64,
) -> Vec<Event> {
    let (seat, turn) = (session.seat_name(asked.seat).to_owned(), asked.id);
    if asked.brief.compacts.is_some() {
        return vec![ContextCompacted { seat, turn, reply }.into()];
    }
    let is_last = asked.brief.is(SUMMARY_CUE);
    let summary = is_last || asked.brief.is(SYNTHESIS_CUE);
    let mut events = Vec::new();
    let is_steered = session.overview.format.is_steered();
    if let Some((message, line, Direction { next, to, .. })) =
        steering::split(&reply.text, &session.overview.seat_names()).filter(|_| is_steered)
    {
        if !is_last || !message.is_empty() {
            events.extend((!is_last).then(|| {
                FloorDirected { seat: seat.clone(), turn, line: line.into(), next, to }.into()
            }));
            reply.text.truncate(message.len());
        } else if !session
            .failures
            .iter()
            .any(|failed| failed.how.excused && failed.asked.brief.is(SUMMARY_CUE))
        {
            let error =
                Some(format!("It wrote only `{line}` for a summary, and is asked once more."));
            return vec![
                TurnFailed {
                    error,
                    excused: true,
                    wasted: reply.charges().collect(),
                    ..drop_turn(session, asked, Halt::Failed)
                }
                .into(),
            ];
        }
    }
    let record = stance::record_after(session, asked.seat, &reply.text).filter(|_| !summary);
    events.push(TurnCompleted { seat, turn, summary, reply, elapsed_ms }.into());
    events.extend(record.map(Event::from));
    events.extend(is_last.then(|| SessionEnded { abandoned: false }.into()));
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
    }
}

/// What a provider had to say for itself.
#[derive(Debug, Clone)]
pub struct TurnFailure {
    pub kind: FailureKind,
    pub error: String,
    pub cli: Option<Box<CliRun>>,
    pub wasted: Vec<Charge>,
    pub elapsed_ms: u64,
}

pub fn fail_turn(session: &Session, asked: &Asked, failure: TurnFailure) -> Vec<Event> {
    let TurnFailure { kind, error, cli, wasted, elapsed_ms } = failure;
    let compact_through =
        (kind == FailureKind::ContextFull).then(|| session.cut_for(asked)).flatten();
    let (excused, sequel) = match session.overview.format {
        _ if compact_through.is_some() => (true, None),
        format if format.is_steered() => consequence_in_meeting(session, asked, kind),
        format => (format.has_independent_seats() && !asked.brief.is(SUMMARY_CUE), None),
    };
    let failed = TurnFailed {
        error: Some(error),
        kind: Some(kind),
        excused,
        cli,
        elapsed_ms,
        wasted,
        compact_through,
        ..drop_turn(session, asked, Halt::Failed)
    };
    std::iter::once(failed.into()).chain(sequel).collect()
}

/// Whether a moderated meeting goes on, and what else happens. A participant gets a second chance
/// at what may pass.
fn consequence_in_meeting(
    session: &Session,
    asked: &Asked,
    kind: FailureKind,
) -> (bool, Option<Event>) {
    let spoke_at = session.last_turn_of(asked.seat).and_then(|(said, _)| session.index_of(said.id));
    let has_failed_since = session.failures.iter().any(|failed| {
        (failed.asked.seat, &failed.asked.target) == (asked.seat, &asked.target)
            && failed.how.excused
            && failed.how.compact_through.is_none()
            && Some(failed.asked.seen) > spoke_at
    });
    match kind {
        FailureKind::Unreachable => {
            let reason = Some(format!(
                "The provider of {} could not be reached.",
                session.seat_name(asked.seat)
            ));
            (false, (!session.overview.paused).then(|| Paused { reason }.into()))
        }
        _ if asked.seat == MODERATOR || asked.brief.is(SUMMARY_CUE) => (false, None),
        kind if kind.may_pass() && !has_failed_since => (true, None),
        _ => (true, Some(SeatDropped { seat: session.seat_name(asked.seat).into() }.into())),
    }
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
