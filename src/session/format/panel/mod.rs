//! Every seat answers the same question, alone. Then they may revise and rank, and one sums up.

pub mod poll;
pub mod question;
pub mod ranking;

use poll::{ASIDES, BALLOT_CUE, Poll, SYNTHESIS_CUE, is_aside};

use super::{Ask, CRITIQUE_CUE, Facts, NextTurns, Rules, SUMMARY_CUE};
use crate::model::FailureKind;
use crate::session::event::{Brief, Event, Question, Shown, TurnCompleted};
use crate::session::fork::{CutError, LogEnd};
use crate::session::format::FailurePolicy;
use crate::session::{Asked, Message, Origin, Overview, Script, Session, Wording};

pub(super) struct Panel;

impl Rules for Panel {
    fn facts(&self) -> Facts {
        Facts { has_independent_seats: true, takes_questions: true, ..Facts::ROUNDS }
    }

    fn next(&self, session: &Session) -> NextTurns {
        let Some(poll) = Poll::latest(session) else { return NextTurns::Rest };
        let ask = |seat, brief: Brief| {
            let has_asides =
                session.turns().any(|(_, it)| it.asked.seat == seat && is_aside(&it.asked));
            let is_aside = ASIDES.iter().any(|cue| brief.is(cue));
            let brief = Brief {
                // A CLI's conversation cannot forget, so an aside gets one of its own.
                resume: poll.conversation(seat).filter(|_| !is_aside),
                omits: ASIDES.iter().filter(|_| has_asides).map(|cue| (*cue).into()).collect(),
                timeout_ms: Some(poll.question.timeout_ms),
                ..brief
            };
            Ask { seat, brief }
        };
        let stages = [
            poll.unanswered().map(|seat| ask(seat, Brief::default())).collect::<Vec<_>>(),
            poll.critics_due()
                .map(|seat| ask(seat, unnamed(CRITIQUE_CUE, poll.first_answers(), &poll, seat)))
                .collect(),
            poll.judges_due()
                .map(|seat| ask(seat, unnamed(BALLOT_CUE, poll.answered(), &poll, seat)))
                .collect(),
            poll.synthesis_due()
                .map(|seat| ask(seat, synthesis(session, &poll)))
                .into_iter()
                .collect(),
        ];
        stages.into_iter().find(|asks| !asks.is_empty()).map_or(NextTurns::Rest, NextTurns::Ask)
    }

    fn wording(&self, opening: super::Opening) -> Wording {
        let ballot = "Above are {count} answers to the same request by other panelists, unnamed \
                      and in random order. Judge each for correctness and usefulness, not for \
                      length or for agreeing with you. End with one line that lists every letter \
                      once, the best first, in the form `RANKING: X > Y`.";
        let synthesis = "Above are the panel's answers. Write a synthesis under three headings: \
                     Agreement, Differences, Recommendation. Say who holds which view, keep every \
                     minority view, and give your own answer no extra weight. How many agree is no \
                     measure of confidence. Unavailable: {unavailable}. Name anyone who was.";
        let cues = [
            (BALLOT_CUE, ballot),
            (SYNTHESIS_CUE, synthesis),
            (SUMMARY_CUE, "Summarise your answers briefly."),
        ];
        Wording {
            question: "=== REQUEST ===\n{text}".into(),
            private: true,
            script: Script::for_panels(),
            ..super::wording(
                if opening.has_context { "=== CONTEXT ===\n{context}" } else { "" },
                "=== {name} ===\n{text}",
                &cues,
            )
        }
    }

    fn after_reply(&self, _: &Session, asked: &Asked, mut turn: TurnCompleted) -> Vec<Event> {
        turn.summary |= asked.brief.is(SYNTHESIS_CUE);
        vec![turn.into()]
    }

    fn after_failure(&self, _: &Session, asked: &Asked, _: FailureKind) -> FailurePolicy {
        if asked.brief.is(SUMMARY_CUE) { FailurePolicy::FailRun } else { FailurePolicy::GoOn }
    }

    fn is_complete(&self, overview: &Overview) -> bool {
        !overview.has_open_question
    }

    fn turns_left(&self, session: &Session) -> Option<u32> {
        Some(Poll::latest(session).map_or(0, |poll| poll.turns_left()))
    }

    /// Its rounds are its questions. Starting over keeps the first, without its answers.
    fn end_of_round(&self, session: &Session, round: u32, end: LogEnd) -> Result<u64, CutError> {
        let asked =
            session.messages.iter().filter(|said| matches!(said.origin, Origin::Question(_)));
        let seqs: Vec<u64> = asked.map(|said| said.seq).collect();
        match (round as usize, seqs.get(round as usize)) {
            (0, Some(first)) => Ok(*first),
            (_, Some(next)) => Ok(next - 1),
            (count, None) if count == seqs.len() => Ok(end.last),
            _ => Err(CutError::NoSuchRound(round, seqs.len() as u32)),
        }
    }

    /// Their steps have been paid for.
    fn has_seats_to_retry(&self, session: &Session) -> bool {
        Poll::latest(session).is_some_and(|poll| {
            let mut outcomes = poll.answers.iter().chain(&poll.critiques).flatten();
            !poll.is_judged()
                && outcomes.any(|it| it.answer().is_none() && it.asked().previous_step().is_some())
        })
    }

    /// It is asked its question again.
    fn make_room(&self, session: &Session) -> Option<Event> {
        let answered = Poll::latest(session).filter(|poll| poll.turns_left() == 0)?;
        Some(Question { resume: Default::default(), ..answered.question.clone() }.into())
    }

    fn section(&self, session: &Session, asked: &Asked) -> Option<String> {
        let before =
            session.messages.iter().rfind(|said| !matches!(said.origin, Origin::Nudge(_)))?;
        if before.turn().is_some_and(|turn| turn.asked.brief.cue == asked.brief.cue) {
            return None;
        }
        let stage = match asked.brief.cue.as_deref() {
            Some(CRITIQUE_CUE) => "Revised answers",
            Some(BALLOT_CUE) => "Ranking",
            Some(SYNTHESIS_CUE) => "Synthesis",
            _ => "Answers",
        };
        Some(stage.into())
    }

    fn takes_a_stand(&self, asked: &Asked) -> bool {
        !is_aside(asked)
    }

    fn may_use_tools(&self, brief: &Brief) -> bool {
        brief.cue.is_none() || brief.is(CRITIQUE_CUE)
    }

    fn is_side_by_side(&self, asked: &Asked) -> bool {
        asked.brief.cue.is_none() || asked.brief.is(BALLOT_CUE) || asked.brief.is(CRITIQUE_CUE)
    }
}

/// Shows a seat the others' answers, in an order of its own.
fn unnamed<'a>(
    cue: &str,
    answers: impl Iterator<Item = (usize, &'a Message)>,
    poll: &Poll,
    judge: usize,
) -> Brief {
    let others = answers.filter(|(seat, _)| *seat != judge).map(|(_, answer)| answer.id);
    let shows = ranking::shuffled(others.collect(), poll.id, judge);
    let count = [("count".into(), shows.len().to_string())];
    Brief { shows, values: count.into(), ..Brief::cued(cue) }
}

fn synthesis(session: &Session, poll: &Poll) -> Brief {
    let shows =
        poll.answered().map(|(_, answer)| Shown { id: answer.id, label: answer.speaker.clone() });
    let absent: Vec<&str> = poll.unavailable().map(|seat| session.seat_name(seat)).collect();
    let absent = if absent.is_empty() { "nobody".into() } else { absent.join(", ") };
    Brief {
        shows: shows.collect(),
        values: [("unavailable".into(), absent)].into(),
        ..Brief::cued(SYNTHESIS_CUE)
    }
}
