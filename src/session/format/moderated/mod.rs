//! A moderator leads, and each speaker says who is to answer.

pub mod floor;
pub mod steering;
#[cfg(test)]
mod tests;

use floor::{Floor, FloorReason, MODERATOR};

use super::{Ask, NextTurns, Opening, SUMMARY_CUE};
use crate::session::event::Brief;
use crate::session::{ORCHESTRATOR, Session, Wording};

const OPEN_CUE: &str = "open";
const LEAD_CUE: &str = "lead";
const PROPOSAL_CUE: &str = "proposal";
const ANSWER_CUE: &str = "answer";
const FOLLOW_UP_CUE: &str = "follow_up";

pub fn next(session: &Session) -> NextTurns {
    let floor = Floor::of(session);
    let names = |seats: &[usize]| {
        seats.iter().map(|seat| session.seat_name(*seat)).collect::<Vec<_>>().join(", ")
    };
    let leading = || {
        vec![
            ("present", names(&Vec::from_iter(floor.participants()))),
            ("left", floor.turns_left().to_string()),
        ]
    };
    let (cue, values) = match &floor.reason {
        FloorReason::Opening => (OPEN_CUE, leading()),
        FloorReason::Leading => (LEAD_CUE, leading()),
        FloorReason::Proposal(seats) => {
            (PROPOSAL_CUE, [leading(), vec![("who", names(seats))]].concat())
        }
        FloorReason::Answering(seats) => (ANSWER_CUE, vec![("who", names(seats))]),
        FloorReason::FollowingUp => (FOLLOW_UP_CUE, Vec::new()),
        FloorReason::Summary => (SUMMARY_CUE, Vec::new()),
    };
    let brief = Brief {
        values: values.into_iter().map(|(key, value)| (key.into(), value)).collect(),
        withholds: floor.answers.iter().map(|(id, _)| *id).collect(),
        ..Brief::cued(cue)
    };
    NextTurns::Ask(floor.due.iter().map(|&seat| Ask { seat, brief: brief.clone() }).collect())
}

/// None while every seat that is due is a live one that has been asked.
pub fn turns_left(session: &Session) -> u32 {
    let floor = Floor::of(session);
    let is_awaited =
        |seat: &usize| session.overview.waiting.iter().any(|waiting| waiting.seat == *seat);
    match floor.reason {
        _ if floor.due.iter().all(is_awaited) => 0,
        FloorReason::Summary => 1,
        _ => floor.turns_left() + 1,
    }
}

pub fn briefing(Opening { names, .. }: Opening, seat: usize) -> String {
    let (moderator, participants) = (&names[MODERATOR], names[MODERATOR + 1..].join(", "));
    let part = match seat {
        MODERATOR => format!(
            "You are {moderator}, and moderate a meeting of {participants}. You have the final say. \
            End each turn with one line that says who answers: `NEXT: name, name` or `NEXT: all`; or `NEXT: end` once there is a decision."
        ),
        _ => format!(
            "You are {}, in a meeting of {participants}, moderated by {moderator}. \
            To put a question to others, end your turn with the line `NEXT: name, name` or `NEXT: all`. \
            `NEXT: end` proposes to close the meeting, and `NEXT: leave` takes you out of it. Otherwise write no such line.",
            names[seat]
        ),
    };
    format!(
        "{part} Speak only for yourself, in a few short paragraphs, and never merely acknowledge. \
        A message from {ORCHESTRATOR} comes from whoever called the meeting: follow it."
    )
}

pub fn wording(opening: Opening) -> Wording {
    let (topic, room) = (opening.restated_topic(), "Present: {present}. Turns left: {left}.");
    let cues = [
        (OPEN_CUE, format!("{room} Open the meeting: say what must be decided, and put your first question on {topic}")),
        (LEAD_CUE, format!("{room} Weigh what was said. Then end the meeting, or put the next question on {topic}")),
        (PROPOSAL_CUE, format!("{room} {{who}} proposed to end the meeting. Agree with `NEXT: end`, or put the next question on {topic}")),
        (ANSWER_CUE, format!("Answer {{who}} with your own view, and your reasons, on {topic}")),
        (FOLLOW_UP_CUE, format!("You have the answers that you asked for. Say what follows from them for {topic}")),
        (SUMMARY_CUE, "The meeting is over. Write its closing summary under three headings: Decisions, Dissent (and whose it is), \
            Action items (a list, each with its owner). Report no agreement that was not reached, and write no NEXT line.".into()),
    ];
    super::group_wording(opening, &cues)
}
