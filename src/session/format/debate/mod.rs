//! Blind first answers, then rebuttals among unnamed peers until nobody moves.

mod stance;

use super::{Ask, Facts, NextTurns, Opening, Rules, SUMMARY_CUE};
use crate::session::event::{Brief, Event, TurnCompleted};
use crate::session::{Asked, ORCHESTRATOR, Session, Wording};

const OPEN_CUE: &str = "open";
const REBUT_CUE: &str = "rebut";

pub(super) struct Debate;

impl Rules for Debate {
    fn facts(&self) -> Facts {
        // The first answers are given together.
        Facts { noun: Some("Debate"), fewest_first_rounds: 1, ..Facts::ROUNDS }
    }

    fn next(&self, session: &Session) -> NextTurns {
        let overview = &session.overview;
        if overview.is_complete() {
            return NextTurns::Rest;
        }
        let this_round: Vec<_> = session
            .turns()
            .rev()
            .filter(|(_, turn)| !turn.summary)
            .take((overview.turns % overview.turns_per_round()) as usize)
            .collect();
        let cue = if overview.finished_rounds() == 0 { OPEN_CUE } else { REBUT_CUE };
        let brief = Brief {
            withholds: this_round.iter().rev().map(|(said, _)| said.id).collect(),
            ..Brief::cued(cue)
        };
        let due = (0..overview.seats.len())
            .filter(|seat| this_round.iter().all(|(_, turn)| turn.asked.seat != *seat));
        NextTurns::Ask(due.map(|seat| Ask { seat, brief: brief.clone() }).collect())
    }

    fn briefing(&self, Opening { names, .. }: Opening, seat: usize) -> String {
        let others: Vec<String> =
            (0..names.len()).filter(|other| *other != seat).map(label).collect();
        format!(
            "You are {}, in a debate with {}. All are anonymous: do not give your name or role. \
             Judge an argument by its merits, not by how many make it, and keep to a few short \
             paragraphs. A message from {ORCHESTRATOR} comes from whoever called the debate: \
             follow it.",
            label(seat),
            others.join(", ")
        )
    }

    fn wording(&self, opening: Opening) -> Wording {
        let open = format!(
            "End with the line `POSITION:` and your position in one sentence. \
             Answer alone, with reasons, on {}",
            opening.restated_topic()
        );
        let rebut = "Rebut what is wrong, and change your position only for a better argument. \
            End with three lines:\n\
            POSITION: your position now, in one sentence\n\
            DISSENT: what you still dispute, or none\n\
            CHANGED: yes if your position has changed in this round, else no\n\n\
            The question, again: {topic}";
        let summary = "The debate is over. Summarise it fairly: each final position, who moved, \
            the dissent that remains, and the action items.";
        let cues = [(OPEN_CUE, open), (REBUT_CUE, rebut.into()), (SUMMARY_CUE, summary.into())];
        Wording {
            labels: (0..opening.names.len()).map(label).collect(),
            ..super::group_wording(opening, &cues)
        }
    }

    fn after_reply(&self, session: &Session, asked: &Asked, turn: TurnCompleted) -> Vec<Event> {
        if turn.summary {
            return vec![turn.into()];
        }
        match stance::record_after(session, asked.seat, &turn.reply.text) {
            Some(record) => vec![turn.into(), record.into()],
            None => vec![turn.into()],
        }
    }

    fn before_end(&self, session: &Session) -> Option<Event> {
        stance::record_at_end(session).map(Event::from)
    }
}

fn label(seat: usize) -> String {
    format!("Participant {}", super::letter(seat))
}
