//! Where a fork parts from its parent.

use super::event::{CapRaised, Event, Question};
use super::{Format, Origin, Session};
use crate::session::format::moderated::floor::MODERATOR;
use crate::session::format::panel::poll::Poll;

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

/// The `seq` of the last event to inherit. `before_end` is that of the last event before the
/// session began to end, and `last` that of its last event.
pub fn cut(session: &Session, cut: Cut, before_end: u64, last: u64) -> Result<u64, CutError> {
    match cut {
        Cut::Latest => Ok(before_end),
        Cut::AfterEvent(seq) if (1..=last).contains(&seq) => Ok(seq),
        Cut::AfterEvent(seq) => Err(CutError::NoSuchEvent(seq, last)),
        Cut::AfterRound(round) if session.overview.format == Format::Panel => {
            after_questions(session, round, last)
        }
        Cut::AfterRound(0) => Ok(1),
        // A round of a moderated meeting is a turn of the moderator's, and what followed from it.
        Cut::AfterRound(round) if session.overview.format == Format::Moderated => {
            let leads: Vec<_> = session
                .turns()
                .filter(|(_, turn)| turn.asked.seat == MODERATOR && !turn.summary)
                .collect();
            match leads
                .get(round as usize)
                .and_then(|(_, lead)| session.messages[..lead.asked.seen].last())
            {
                Some(before) => Ok(before.seq),
                None if round as usize == leads.len() => Ok(before_end),
                None => Err(CutError::NoSuchRound(round, leads.len() as u32)),
            }
        }
        Cut::AfterRound(round) => {
            let turns = round as usize * session.overview.turns_per_round() as usize;
            let closing = session.turns().filter(|(_, turn)| !turn.summary).nth(turns - 1);
            closing
                .map(|(message, _)| message.seq)
                .ok_or(CutError::NoSuchRound(round, session.overview.finished_rounds()))
        }
    }
}

/// A panel's rounds are its questions. Starting over keeps the first, without its answers.
fn after_questions(session: &Session, count: u32, last: u64) -> Result<u64, CutError> {
    let asked = session.messages.iter().filter(|said| matches!(said.origin, Origin::Question(_)));
    let seqs: Vec<u64> = asked.map(|said| said.seq).collect();
    match (count as usize, seqs.get(count as usize)) {
        (0, Some(first)) => Ok(*first),
        (_, Some(next)) => Ok(next - 1),
        (count, None) if count == seqs.len() => Ok(last),
        _ => Err(CutError::NoSuchRound(count, seqs.len() as u32)),
    }
}

/// Whether an event at the end of a log belongs to its ending, which a fork leaves behind.
pub fn is_closing(event: &Event) -> bool {
    match event {
        Event::RunStarted(run) => run.summary,
        Event::TurnCompleted(turn) => turn.summary,
        Event::TurnStarted(_)
        | Event::SessionEnded(_)
        | Event::HandoffPlanned(_)
        | Event::WorkPlanned(_) => true,
        _ => false,
    }
}

/// A fork that was changed is meant to go on. If it has nothing left, it gets another round, or is
/// asked its question again.
pub fn make_room(session: &Session) -> Option<Event> {
    if let Some(poll) = Poll::latest(session) {
        return (poll.turns_left() == 0)
            .then(|| Question { resume: Default::default(), ..poll.question.clone() }.into());
    }
    let cap = session.overview.max_rounds.filter(|_| session.overview.is_complete())?;
    Some(CapRaised { max_rounds: cap.saturating_add(1) }.into())
}
