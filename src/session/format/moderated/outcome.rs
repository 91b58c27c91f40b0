//! What a reply or a failure means for a moderated meeting.

use super::floor::MODERATOR;
use super::steering;
use super::steering::Direction;
use crate::model::FailureKind;
use crate::session::event::{Event, FloorDirected, Halt, TurnCompleted, TurnFailed};
use crate::session::format::FailurePolicy;
use crate::session::outcome::drop_turn;
use crate::session::{Asked, Failed, SUMMARY_CUE, Session};

/// Takes the steering line out of the reply, and records it apart.
pub fn after_reply(session: &Session, asked: &Asked, mut turn: TurnCompleted) -> Vec<Event> {
    let names = session.overview.seat_names();
    let Some((message, line, Direction { next, to, .. })) =
        steering::split(&turn.reply.text, &names)
    else {
        return vec![turn.into()];
    };
    let mut events = Vec::new();
    if !turn.summary {
        let seat = turn.seat.clone();
        events.push(FloorDirected { seat, turn: asked.id, line: line.into(), next, to }.into());
    } else if message.is_empty() {
        let is_second_try = session
            .failures
            .iter()
            .any(|failed| failed.how.excused && failed.asked.brief.is(SUMMARY_CUE));
        if is_second_try {
            return vec![turn.into()];
        }
        let failed = TurnFailed {
            error: Some(format!("It wrote only `{line}` for a summary, and is asked once more.")),
            excused: true,
            wasted: turn.reply.charges().collect(),
            ..drop_turn(session, asked, Halt::Failed)
        };
        return vec![failed.into()];
    }
    turn.reply.text.truncate(message.len());
    events.push(turn.into());
    events
}

/// A participant gets a second chance at what may pass. The meeting cannot do without its moderator.
pub fn after_failure(session: &Session, asked: &Asked, kind: FailureKind) -> FailurePolicy {
    let spoke_at = session.last_turn_of(asked.seat).and_then(|(said, _)| session.index_of(said.id));
    let is_since_it_spoke = |failed: &Failed| {
        (failed.asked.seat, &failed.asked.target) == (asked.seat, &asked.target)
            && failed.how.excused
            && !failed.how.makes_room()
            && Some(failed.asked.seen) > spoke_at
    };
    if kind == FailureKind::Unreachable {
        let name = session.seat_name(asked.seat);
        FailurePolicy::Pause(format!("The provider of {name} could not be reached."))
    } else if asked.seat == MODERATOR || asked.brief.is(SUMMARY_CUE) {
        FailurePolicy::FailRun
    } else if kind.may_pass() && !session.failures.iter().any(is_since_it_spoke) {
        FailurePolicy::GoOn
    } else {
        FailurePolicy::DropSeat
    }
}
