//! Where a fork parts from its parent.

use super::Session;
use super::event::{CapRaised, Event};
use super::format::team::events::Outcome;

/// The last thing that a fork inherits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// All that was said, short of a closing summary.
    Latest,
    AfterEvent(u64),
    /// Zero is the start.
    AfterRound(u32),
}

impl Cut {
    pub fn new(event: Option<u64>, round: Option<u32>) -> Result<Self, CutError> {
        match (event, round) {
            (Some(_), Some(_)) => Err(CutError::Both),
            (Some(seq), None) => Ok(Self::AfterEvent(seq)),
            (None, round) => Ok(round.map_or(Self::Latest, Self::AfterRound)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CutError {
    #[error("A fork parts at one place. Give `at` or `round`, not both.")]
    Both,
    #[error("The session has no event {0}. Give one from 1 to {1}; a replay shows their numbers.")]
    NoSuchEvent(u64, u64),
    #[error("The session has not finished round {0}. Give one from 0 to {1}.")]
    NoSuchRound(u32, u32),
}

/// Where a log ends, as the `seq` of two events.
#[derive(Debug, Clone, Copy)]
pub struct LogEnd {
    /// The last before the session began to end.
    pub before_closing: u64,
    pub last: u64,
}

/// The `seq` of the last event to inherit.
pub fn cut(session: &Session, cut: Cut, end: LogEnd) -> Result<u64, CutError> {
    match cut {
        Cut::Latest => Ok(end.before_closing),
        Cut::AfterEvent(seq) if (1..=end.last).contains(&seq) => Ok(seq),
        Cut::AfterEvent(seq) => Err(CutError::NoSuchEvent(seq, end.last)),
        Cut::AfterRound(round) => session.rules().end_of_round(session, round, end),
    }
}

/// Where a round is one turn of each seat.
pub(super) fn end_of_round(session: &Session, round: u32) -> Result<u64, CutError> {
    if round == 0 {
        return Ok(session.steps.lent_at_start.unwrap_or(1));
    }
    let turns = round as usize * session.overview.turns_per_round() as usize;
    let closing = session.turns().filter(|(_, turn)| !turn.summary).nth(turns - 1);
    closing
        .map(|(message, _)| message.seq)
        .ok_or(CutError::NoSuchRound(round, session.overview.finished_rounds()))
}

/// Whether an event at the end of a log belongs to its ending, which a fork leaves behind.
pub fn is_closing(event: &Event) -> bool {
    match event {
        Event::RunStarted(run) => run.summary,
        Event::TurnCompleted(turn) => turn.summary,
        Event::TeamConcluded(concluded) => concluded.outcome == Outcome::Cancelled,
        Event::TurnStarted(_)
        | Event::SessionEnded(_)
        | Event::HandoffPlanned(_)
        | Event::TitleSet(_)
        | Event::WorkPlanned(_) => true,
        _ => false,
    }
}

/// Raises the cap of a session that has had all its rounds.
pub(super) fn add_round(session: &Session) -> Option<Event> {
    if !session.overview.is_complete() {
        return None;
    }
    Some(CapRaised { max_rounds: session.overview.max_rounds?.saturating_add(1) }.into())
}
