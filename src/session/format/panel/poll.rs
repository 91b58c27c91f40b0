//! How a panel stands with its latest question.

use ulid::Ulid;

use crate::model::FailureKind;
use crate::session::event::Question;
use crate::session::{Asked, Failed, Message, Origin, Session, Turn};

pub const BALLOT_CUE: &str = "ballot";
pub const SYNTHESIS_CUE: &str = "synthesis";
/// With fewer, each judge would have only one answer to put in order.
pub const FEWEST_TO_RANK: usize = 3;

/// What came of asking one seat.
#[derive(Debug, Clone, Copy)]
pub enum SeatOutcome<'a> {
    Said(&'a Message, &'a Turn),
    Failed(&'a Failed),
}

impl<'a> SeatOutcome<'a> {
    /// Output that was not in its CLI's format is kept, but is no answer.
    pub fn answer(self) -> Option<&'a Message> {
        match self {
            Self::Said(message, turn) => turn
                .reply
                .cli
                .as_ref()
                .is_none_or(|run| run.parse_error.is_none())
                .then_some(message),
            Self::Failed(_) => None,
        }
    }

    pub fn asked(self) -> &'a Asked {
        match self {
            Self::Said(_, turn) => &turn.asked,
            Self::Failed(failed) => &failed.asked,
        }
    }

    pub fn elapsed_ms(self) -> u64 {
        match self {
            Self::Said(_, turn) => turn.elapsed_ms,
            Self::Failed(failed) => failed.how.elapsed_ms,
        }
    }
}

/// The outcomes are by seat, and `None` where a seat has not been heard.
pub struct Poll<'a> {
    session: &'a Session,
    /// Of the question's event.
    pub id: Ulid,
    pub question: &'a Question,
    pub answers: Vec<Option<SeatOutcome<'a>>>,
    pub ballots: Vec<Option<SeatOutcome<'a>>>,
    pub syntheses: Vec<Option<SeatOutcome<'a>>>,
}

impl<'a> Poll<'a> {
    pub fn latest(session: &'a Session) -> Option<Self> {
        let (index, id, question) =
            session.messages.iter().enumerate().rev().find_map(|(index, said)| {
                match &said.origin {
                    Origin::Question(question) => Some((index, said.id, &**question)),
                    _ => None,
                }
            })?;
        let none = vec![None; session.overview.seats.len()];
        let mut poll = Self {
            session,
            id,
            question,
            answers: none.clone(),
            ballots: none.clone(),
            syntheses: none,
        };
        // A seat whose CLI has lost our conversation is asked again from the log.
        let is_final = |Failed { asked, how }: &&Failed| {
            let has_log = session.messages[..asked.seen]
                .iter()
                .filter_map(Message::turn)
                .any(|turn| turn.asked.seat == asked.seat);
            how.excused
                && how.compact_through.is_none()
                && !(how.kind == Some(FailureKind::Forgotten) && has_log)
        };
        let failed =
            session.failures.iter().filter(|failed| failed.asked.seen > index).filter(is_final);
        let said = session.messages[index..]
            .iter()
            .filter_map(|said| Some(SeatOutcome::Said(said, said.turn()?)));
        for outcome in failed.map(SeatOutcome::Failed).chain(said) {
            let stage = match outcome.asked().brief.cue.as_deref() {
                None => &mut poll.answers,
                Some(BALLOT_CUE) => &mut poll.ballots,
                Some(SYNTHESIS_CUE) => &mut poll.syntheses,
                Some(_) => continue,
            };
            stage[outcome.asked().seat] = Some(outcome);
        }
        Some(poll)
    }

    pub fn unanswered(&self) -> impl Iterator<Item = usize> {
        (0..self.answers.len()).filter(|seat| self.answers[*seat].is_none())
    }

    pub fn answered(&self) -> impl Iterator<Item = (usize, &'a Message)> {
        self.answers
            .iter()
            .enumerate()
            .filter_map(|(seat, outcome)| Some((seat, (*outcome)?.answer()?)))
    }

    pub fn unavailable(&self) -> impl Iterator<Item = usize> {
        (0..self.answers.len())
            .filter(|seat| self.answers[*seat].is_some_and(|it| it.answer().is_none()))
    }

    pub fn judges_due(&self) -> impl Iterator<Item = usize> {
        let is_held = self.question.rank && self.answered().count() >= FEWEST_TO_RANK;
        self.answered()
            .map(|(seat, _)| seat)
            .filter(move |seat| is_held && self.ballots[*seat].is_none())
    }

    pub fn synthesis(&self) -> Option<&'a Message> {
        self.syntheses.iter().flatten().find_map(|outcome| outcome.answer())
    }

    /// The first seat that answered, or the next if that one fails.
    pub fn synthesis_due(&self) -> Option<usize> {
        if !self.question.synthesize || self.synthesis().is_some() {
            return None;
        }
        self.answered().map(|(seat, _)| seat).find(|seat| self.syntheses[*seat].is_none())
    }

    pub fn turns_left(&self) -> u32 {
        let (unanswered, answered) = (self.unanswered().count(), self.answered().count());
        let (ballots, synthesis) = match unanswered {
            0 => (self.judges_due().count(), self.synthesis_due().is_some()),
            _ => (
                usize::from(self.question.rank) * (unanswered + answered),
                self.question.synthesize,
            ),
        };
        (unanswered + ballots + usize::from(synthesis)) as u32
    }

    /// The CLI's conversation that a seat goes on with. One that a fork inherited is its parent's.
    pub fn conversation(&self, seat: usize) -> Option<String> {
        let Session { overview, failures, messages, .. } = self.session;
        let last = self.session.last_turn_of(seat);
        let is_since_last = |asked: &Asked| {
            last.is_none_or(|(said, _)| {
                messages[..asked.seen].last().is_some_and(|seen| seen.seq >= said.seq)
            })
        };
        let is_forgotten = |Failed { asked, how }: &Failed| {
            asked.seat == seat && how.kind == Some(FailureKind::Forgotten) && is_since_last(asked)
        };
        let named = match self.answers[seat] {
            None => self.question.resume.get(self.session.seat_name(seat)),
            Some(_) => None,
        };
        let own = last.filter(|(said, turn)| {
            turn.asked.target.provider == overview.seats[seat].target.provider
                && overview.parent.is_none_or(|parent| said.seq > parent.at)
        });
        let own = own.and_then(|(_, turn)| turn.reply.cli.as_ref()?.conversation.as_ref());
        let has_forgotten = |id: &&String| {
            failures
                .iter()
                .any(|it| is_forgotten(it) && it.asked.brief.resume.as_ref() == Some(*id))
        };
        named.or(own).filter(|id| !has_forgotten(id)).cloned()
    }
}
