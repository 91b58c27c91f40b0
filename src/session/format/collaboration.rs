//! The seats speak in rotation, round after round.

use super::{Ask, Opening, SUMMARY_CUE, Step};
use crate::session::{ORCHESTRATOR, Session, Status, Wording};

const OPEN_CUE: &str = "open";
const RESPOND_CUE: &str = "respond";
/// A longer topic would cost more to repeat each turn than the reminder is worth.
const LONGEST_RESTATED_TOPIC: usize = 300;

pub fn next(session: &Session) -> Step {
    let overview = &session.overview;
    if overview.status() == Status::Completed {
        return Step::Conclude;
    }
    // After the last speaker and not by count, which a turn lost to damage would put off.
    let last = session.turns().rfind(|(_, turn)| !turn.summary);
    let seat = last.map_or(0, |(_, turn)| (turn.asked.seat + 1) % overview.seats.len());
    let cue = if overview.turns == 0 { OPEN_CUE } else { RESPOND_CUE };
    Step::Ask(vec![Ask::cued(seat, cue)])
}

pub fn briefing(Opening { names, .. }: Opening, seat: usize) -> String {
    let others = names.iter().enumerate().filter(|(index, _)| *index != seat);
    let others: Vec<&str> = others.map(|(_, name)| name.as_str()).collect();
    format!(
        "You are {}, in a discussion with {}. Speak only for yourself, in a few short paragraphs. \
         A message from {ORCHESTRATOR} comes from whoever called the discussion: follow it.",
        names[seat],
        others.join(", ")
    )
}

pub fn wording(opening: Opening) -> Wording {
    // Small models answer the last thing they read, so the cue ends on the topic.
    let topic =
        if opening.topic.len() <= LONGEST_RESTATED_TOPIC { "this: {topic}" } else { "the topic." };
    let open = format!("You speak first. Give your view, with reasons, on {topic}");
    let respond = format!(
        "Build on what is right, challenge what is not, and work towards a decision. \
         Give your own view, with reasons, on {topic}"
    );
    let summary = "The discussion is over. Summarise it fairly: where you all agree, where you \
                   still disagree, and the next steps.";
    super::wording(
        if opening.has_context {
            "Topic: {topic}\n\nContext:\n{context}"
        } else {
            "Topic: {topic}"
        },
        "{name} said:\n{text}",
        &[(OPEN_CUE, &open), (RESPOND_CUE, &respond), (SUMMARY_CUE, summary)],
    )
}
