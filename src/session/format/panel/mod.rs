//! Every seat answers the same question, alone. Then they may rank one another, and one sums up.

pub mod poll;
pub mod ranking;

use poll::{BALLOT_CUE, Poll, SYNTHESIS_CUE};

use super::{Ask, NextTurns, SUMMARY_CUE};
use crate::session::event::{Brief, Shown};
use crate::session::{Asked, Origin, Script, Session, Wording};

pub fn next(session: &Session) -> NextTurns {
    let Some(poll) = Poll::latest(session) else { return NextTurns::Rest };
    let ask = |seat, brief| Ask {
        seat,
        brief: Brief {
            resume: poll.conversation(seat),
            timeout_ms: Some(poll.question.timeout_ms),
            ..brief
        },
    };
    let stages = [
        poll.unanswered().map(|seat| ask(seat, Brief::default())).collect::<Vec<_>>(),
        poll.judges_due().map(|seat| ask(seat, ballot(&poll, seat))).collect(),
        poll.synthesis_due().map(|seat| ask(seat, synthesis(session, &poll))).into_iter().collect(),
    ];
    stages.into_iter().find(|asks| !asks.is_empty()).map_or(NextTurns::Rest, NextTurns::Ask)
}

pub fn turns_left(session: &Session) -> u32 {
    Poll::latest(session).map_or(0, |poll| poll.turns_left())
}

fn ballot(poll: &Poll, judge: usize) -> Brief {
    let others = poll.answered().filter(|(seat, _)| *seat != judge).map(|(_, answer)| answer.id);
    let shows = ranking::shuffled(others.collect(), poll.id, judge);
    let count = [("count".into(), shows.len().to_string())];
    Brief { shows, values: count.into(), ..Brief::cued(BALLOT_CUE) }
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

pub fn section(session: &Session, asked: &Asked) -> Option<&'static str> {
    let before = session.messages.iter().rfind(|said| !matches!(said.origin, Origin::Nudge(_)))?;
    let is_first = before.turn().is_none_or(|turn| turn.asked.brief.cue != asked.brief.cue);
    is_first.then_some(match asked.brief.cue.as_deref() {
        Some(BALLOT_CUE) => "Ranking",
        Some(SYNTHESIS_CUE) => "Synthesis",
        _ => "Answers",
    })
}

pub fn wording(opening: super::Opening) -> Wording {
    let ballot = "Above are {count} answers to the same request by other panelists, unnamed and in \
                  random order. Judge each for correctness and usefulness, not for length or for \
                  agreeing with you. End with one line that lists every letter once, the best \
                  first, in the form `RANKING: X > Y`.";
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
