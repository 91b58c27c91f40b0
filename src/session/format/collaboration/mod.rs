//! The seats speak in rotation, round after round.

use super::{Ask, Facts, NextTurns, Opening, Rules, SUMMARY_CUE};
use crate::session::{ORCHESTRATOR, Session, Status, Wording};

const OPEN_CUE: &str = "open";
const RESPOND_CUE: &str = "respond";

pub(super) struct Collaboration;

impl Rules for Collaboration {
    fn facts(&self) -> Facts {
        Facts::ROUNDS
    }

    fn next(&self, session: &Session) -> NextTurns {
        let overview = &session.overview;
        if overview.status() == Status::Completed {
            return NextTurns::Rest;
        }
        // After the last speaker and not by count, which a turn lost to damage would put off.
        let last = session.turns().rfind(|(_, turn)| !turn.summary);
        let seat = last.map_or(0, |(_, turn)| (turn.asked.seat + 1) % overview.seats.len());
        let cue = if overview.turns == 0 { OPEN_CUE } else { RESPOND_CUE };
        NextTurns::Ask(vec![Ask::cued(seat, cue)])
    }

    fn briefing(&self, Opening { names, .. }: Opening, seat: usize) -> String {
        let others = names.iter().enumerate().filter(|(index, _)| *index != seat);
        let others: Vec<&str> = others.map(|(_, name)| name.as_str()).collect();
        format!(
            "You are {}, in a discussion with {}. Speak only for yourself, in a few short \
             paragraphs. A message from {ORCHESTRATOR} comes from whoever called the discussion: \
             follow it.",
            names[seat],
            others.join(", ")
        )
    }

    fn wording(&self, opening: Opening) -> Wording {
        let topic = opening.restated_topic();
        // Asked only for its view, a small model muses on the last speaker and never answers.
        let ask = if opening.is_short_question() {
            "\n\nWhat is your own answer, and why?\n{topic}".into()
        } else {
            format!(" Give your own view, with reasons, on {topic}")
        };
        let cues = [
            (OPEN_CUE, format!("You speak first. Give your view, with reasons, on {topic}")),
            (
                RESPOND_CUE,
                format!(
                    "Build on what is right, challenge what is not, and work towards a \
                     decision.{ask}"
                ),
            ),
            (
                SUMMARY_CUE,
                "The discussion is over. Summarise it fairly: where you all agree, where you \
             still disagree, and, under the heading Action items, a list of the next steps."
                    .into(),
            ),
        ];
        super::group_wording(opening, &cues)
    }
}
