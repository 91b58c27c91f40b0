//! How a panel stands with its latest question.

use ulid::Ulid;

use crate::model::FailureKind;
use crate::session::event::Question;
use crate::session::format::CRITIQUE_CUE;
use crate::session::{Asked, Failed, Message, Origin, Session, Turn};

pub const BALLOT_CUE: &str = "ballot";
pub const SYNTHESIS_CUE: &str = "synthesis";
/// Turns that show a seat the others' answers. No later turn is to know of them.
pub const ASIDES: [&str; 2] = [BALLOT_CUE, SYNTHESIS_CUE];
pub const FEWEST_TO_CRITIQUE: usize = 2;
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
    pub critiques: Vec<Option<SeatOutcome<'a>>>,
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
            critiques: none.clone(),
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
                && !how.makes_room()
                && !(how.kind == Some(FailureKind::Forgotten) && has_log)
        };
        let is_retried = |at: usize, failed: &Failed| {
            at < session.retried_all
                || (at < session.retried.0 && failed.asked.previous_step().is_some())
        };
        let failed = session
            .failures
            .iter()
            .enumerate()
            .filter(|(at, failed)| !is_retried(*at, failed))
            .map(|(_, failed)| failed);
        let failed = failed.filter(|failed| failed.asked.seen > index).filter(is_final);
        let said = session.messages[index..]
            .iter()
            .filter_map(|said| Some(SeatOutcome::Said(said, said.turn()?)));
        for outcome in failed.map(SeatOutcome::Failed).chain(said) {
            let stage = match outcome.asked().brief.cue.as_deref() {
                None => &mut poll.answers,
                Some(CRITIQUE_CUE) => &mut poll.critiques,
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

    /// A seat's revised answer if it has given one, and else how its first went.
    pub fn outcome(&self, seat: usize) -> Option<SeatOutcome<'a>> {
        self.critiques[seat].filter(|revised| revised.answer().is_some()).or(self.answers[seat])
    }

    /// Each seat's last word.
    pub fn answered(&self) -> impl Iterator<Item = (usize, &'a Message)> {
        (0..self.answers.len()).filter_map(|seat| Some((seat, self.outcome(seat)?.answer()?)))
    }

    pub fn critics_due(&self) -> impl Iterator<Item = usize> {
        let is_held = self.question.critique && self.answered().count() >= FEWEST_TO_CRITIQUE;
        let seats = self.answered().map(|(seat, _)| seat);
        seats.filter(move |seat| is_held && self.critiques[*seat].is_none())
    }

    pub fn first_answers(&self) -> impl Iterator<Item = (usize, &'a Message)> {
        self.answers
            .iter()
            .enumerate()
            .filter_map(|(seat, outcome)| Some((seat, (*outcome)?.answer()?)))
    }

    pub fn unavailable(&self) -> impl Iterator<Item = usize> {
        (0..self.answers.len())
            .filter(|seat| self.answers[*seat].is_some_and(|it| it.answer().is_none()))
    }

    /// A ranking or a synthesis has been written, so the answers are final.
    pub fn is_judged(&self) -> bool {
        self.ballots.iter().chain(&self.syntheses).flatten().any(|it| it.answer().is_some())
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
        let (later, synthesis) = match unanswered {
            0 => (
                self.critics_due().count() + self.judges_due().count(),
                self.synthesis_due().is_some(),
            ),
            _ => (
                self.question.later_turns_each() * (unanswered + answered),
                self.question.synthesize,
            ),
        };
        (unanswered + later + usize::from(synthesis)) as u32
    }

    /// The CLI's conversation that a seat goes on with. One that a fork inherited is its parent's.
    pub fn conversation(&self, seat: usize) -> Option<String> {
        let Session { overview, failures, messages, .. } = self.session;
        let own_turns = || self.session.turns().filter(|(_, turn)| turn.asked.seat == seat);
        let last = own_turns().rfind(|(_, turn)| !is_aside(&turn.asked));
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
        let has_aside = |id: &&String| {
            own_turns().any(|(_, turn)| {
                is_aside(&turn.asked) && turn.asked.brief.resume.as_ref() == Some(*id)
            })
        };
        named.or(own.filter(|id| !has_aside(id))).filter(|id| !has_forgotten(id)).cloned()
    }
}

pub fn is_aside(asked: &Asked) -> bool {
    ASIDES.iter().any(|cue| asked.brief.is(cue))
}
