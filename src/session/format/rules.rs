//! Every question that the rest of the code may put to a format. The answers given here are those
//! of seats that speak in rounds, and a format overrides the ones in which it differs.

use super::{NextTurns, Opening, SUMMARY_CUE};
use crate::model::FailureKind;
use crate::session::event::{Brief, Event, TurnCompleted};
use crate::session::fork::{CutError, LogEnd};
use crate::session::{Asked, Message, Overview, Session, Wording, fork};

/// What holds for every session of a format.
#[derive(Debug, Clone, Copy)]
pub struct Facts {
    /// What people call it, as it starts a sentence. `None` if the word for its kind will do.
    pub noun: Option<&'static str>,
    /// Seats talk among themselves, so that there is something to nudge or pause.
    pub is_group: bool,
    /// The topic is the first thing said, and no heading.
    pub topic_is_a_message: bool,
    /// Agents and people can take seats.
    pub admits_live_seats: bool,
    /// A live seat is signalled even when its own call has given it the floor, since that may be cut off.
    pub signals_every_turn: bool,
    /// One seat's failure is only that seat's answer.
    pub has_independent_seats: bool,
    /// It ends with a summary unless told not to, and has no summary before that.
    pub closes_with_summary: bool,
    /// Once complete it goes on with a new question, and not with more rounds.
    pub takes_questions: bool,
    /// Some of what it does takes no model, such as a check.
    pub works_between_turns: bool,
    /// The first run has at least this many. With none, only the first seat speaks.
    pub fewest_first_rounds: u32,
}

impl Facts {
    /// For seats that speak in rounds.
    pub const ROUNDS: Self = Self {
        noun: None,
        is_group: true,
        topic_is_a_message: false,
        admits_live_seats: false,
        signals_every_turn: false,
        has_independent_seats: false,
        closes_with_summary: false,
        takes_questions: false,
        works_between_turns: false,
        fewest_first_rounds: 0,
    };
}

/// What follows when a seat's model call has failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FailurePolicy {
    FailRun,
    /// The run fails, and the session is paused for this reason.
    Pause(String),
    GoOn,
    /// The run goes on, and the seat is asked no more.
    DropSeat,
}

/// How a format behaves. Every method is pure.
pub trait Rules: Sync {
    fn facts(&self) -> Facts;

    /// Seats that are being asked already may be named again.
    fn next(&self, session: &Session) -> NextTurns;

    /// The templates that a new session logs, and builds all its requests from.
    fn wording(&self, opening: Opening) -> Wording;

    /// Tells a seat who it is and who else is there.
    fn briefing(&self, _opening: Opening, _seat: usize) -> String {
        String::new()
    }

    /// Values for a cue's blanks that are too long to log with each turn. They come from the log.
    fn blanks(&self, _session: &Session, _asked: &Asked) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The events that record a reply, with any that must reach the log together with it.
    fn after_reply(&self, _session: &Session, _asked: &Asked, turn: TurnCompleted) -> Vec<Event> {
        vec![turn.into()]
    }

    fn after_failure(
        &self,
        _session: &Session,
        _asked: &Asked,
        _kind: FailureKind,
    ) -> FailurePolicy {
        FailurePolicy::FailRun
    }

    /// What is still to be recorded when the session is summed up or ended.
    fn before_end(&self, _session: &Session) -> Option<Event> {
        None
    }

    /// Whether it has done all that it was asked to.
    fn is_complete(&self, overview: &Overview) -> bool {
        overview.concluded
            || overview.max_rounds.is_some_and(|cap| overview.finished_rounds() >= cap)
    }

    /// The most turns that the session still has in it, where the format and no count decides.
    fn turns_left(&self, _session: &Session) -> Option<u32> {
        None
    }

    /// The seat that writes a summary on request, if any model is there to.
    fn summary_writer(&self, _session: &Session) -> Option<usize> {
        Some(0)
    }

    /// The seats that have left or were dropped.
    fn absent(&self, _session: &Session) -> Vec<usize> {
        Vec::new()
    }

    /// Whether a live seat that stays silent loses its turn.
    fn may_skip(&self, _seat: usize) -> bool {
        true
    }

    /// What a live seat that has the floor must know, if it is to do more than answer.
    fn floor_instructions(&self, _session: &Session, _asked: &Asked) -> Option<String> {
        None
    }

    /// The `seq` of the last event of a round, for a fork. Round zero is the start.
    fn end_of_round(&self, session: &Session, round: u32, _end: LogEnd) -> Result<u64, CutError> {
        fork::end_of_round(session, round)
    }

    /// Whether going on with it is to ask seats again that have failed.
    fn has_seats_to_retry(&self, _session: &Session) -> bool {
        false
    }

    /// What lets a fork go on, if it has nothing left to do.
    fn make_room(&self, session: &Session) -> Option<Event> {
        fork::add_round(session)
    }

    /// The part of the session that a turn would be the first of, if it finished now.
    fn section(&self, session: &Session, _asked: &Asked) -> Option<String> {
        session.overview.round_about_to_open().map(|round| format!("Round {round}"))
    }

    /// Whether a turn says where its seat stands, as a ballot does not.
    fn takes_a_stand(&self, _asked: &Asked) -> bool {
        true
    }

    /// Whether a turn gets the session's tools. One that only sums up or judges needs none.
    fn may_use_tools(&self, brief: &Brief) -> bool {
        brief.compacts.is_none() && !brief.is(SUMMARY_CUE)
    }

    /// What a transcript adds under a turn.
    fn note(&self, _message: &Message) -> Option<String> {
        None
    }

    /// Whether a turn is shown beside the others of its section, and not after them.
    fn is_side_by_side(&self, _asked: &Asked) -> bool {
        false
    }

    /// How much of a reply that is still arriving can be shown.
    fn certain_len(&self, text: &str) -> usize {
        text.len()
    }
}
