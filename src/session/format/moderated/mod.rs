//! A moderator leads, and each speaker says who is to answer.

pub mod floor;
pub mod live;
mod outcome;
pub mod steering;
#[cfg(test)]
mod tests;

use floor::{Floor, FloorReason, MODERATOR};

use super::{Ask, Facts, NextTurns, Opening, Rules, SUMMARY_CUE};
use crate::model::FailureKind;
use crate::session::event::{Brief, Event, Steer, TurnCompleted};
use crate::session::fork::{CutError, LogEnd};
use crate::session::format::FailurePolicy;
use crate::session::{Asked, Message, ORCHESTRATOR, Session, Wording};

const OPEN_CUE: &str = "open";
const LEAD_CUE: &str = "lead";
const PROPOSAL_CUE: &str = "proposal";
const ANSWER_CUE: &str = "answer";
const FOLLOW_UP_CUE: &str = "follow_up";

pub(super) struct Moderated;

impl Rules for Moderated {
    fn facts(&self) -> Facts {
        Facts { admits_live_seats: true, closes_with_summary: true, ..Facts::ROUNDS }
    }

    fn next(&self, session: &Session) -> NextTurns {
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

    /// Zero while every seat that is due is a live one that has been asked.
    fn turns_left(&self, session: &Session) -> Option<u32> {
        let floor = Floor::of(session);
        let is_awaited =
            |seat: &usize| session.overview.waiting.iter().any(|waiting| waiting.seat == *seat);
        Some(match floor.reason {
            _ if floor.due.iter().all(is_awaited) => 0,
            FloorReason::Summary => 1,
            _ => floor.turns_left() + 1,
        })
    }

    fn briefing(&self, Opening { names, .. }: Opening, seat: usize) -> String {
        let (moderator, participants) = (&names[MODERATOR], names[MODERATOR + 1..].join(", "));
        let part = match seat {
            MODERATOR => format!(
                "You are {moderator}, and moderate a meeting of {participants}. You have the \
                 final say. End each turn with one line that says who answers: `NEXT: name, \
                 name` or `NEXT: all`; or `NEXT: end` once there is a decision."
            ),
            _ => format!(
                "You are {}, in a meeting of {participants}, moderated by {moderator}. To put a \
                 question to others, end your turn with the line `NEXT: name, name` or `NEXT: \
                 all`. `NEXT: end` proposes to close the meeting, and `NEXT: leave` takes you \
                 out of it. Otherwise write no such line.",
                names[seat]
            ),
        };
        format!(
            "{part} Speak only for yourself, in a few short paragraphs, and never merely \
             acknowledge. A message from {ORCHESTRATOR} comes from whoever called the meeting: \
             follow it."
        )
    }

    fn wording(&self, opening: Opening) -> Wording {
        let (topic, room) = (opening.restated_topic(), "Present: {present}. Turns left: {left}.");
        let leading = |task: &str| format!("{room} {task} question on {topic}");
        let summary = "The meeting is over. Write its closing summary under three headings: \
            Decisions, Dissent (and whose it is), Action items (a list, each with its owner). \
            Report no agreement that was not reached, and write no NEXT line.";
        let cues = [
            (OPEN_CUE, leading("Open the meeting: say what must be decided, and put your first")),
            (LEAD_CUE, leading("Weigh what was said. Then end the meeting, or put the next")),
            (
                PROPOSAL_CUE,
                leading(
                    "{who} proposed to end the meeting. Agree with `NEXT: end`, or put the next",
                ),
            ),
            (
                ANSWER_CUE,
                format!("Answer {{who}} with your own view, and your reasons, on {topic}"),
            ),
            (
                FOLLOW_UP_CUE,
                format!(
                    "You have the answers that you asked for. Say what follows from them for \
                     {topic}"
                ),
            ),
            (SUMMARY_CUE, summary.into()),
        ];
        super::group_wording(opening, &cues)
    }

    fn after_reply(&self, session: &Session, asked: &Asked, turn: TurnCompleted) -> Vec<Event> {
        outcome::after_reply(session, asked, turn)
    }

    fn after_failure(&self, session: &Session, asked: &Asked, kind: FailureKind) -> FailurePolicy {
        outcome::after_failure(session, asked, kind)
    }

    fn summary_writer(&self, session: &Session) -> Option<usize> {
        Floor::of(session).model_to_sum_up()
    }

    fn absent(&self, session: &Session) -> Vec<usize> {
        let present = Floor::of(session).present;
        (0..present.len()).filter(|seat| !present[*seat]).collect()
    }

    fn may_skip(&self, seat: usize) -> bool {
        seat != MODERATOR
    }

    fn floor_instructions(&self, session: &Session, asked: &Asked) -> Option<String> {
        live::instructions(session, asked)
    }

    /// A round is a turn of the moderator's, and what followed from it.
    fn end_of_round(&self, session: &Session, round: u32, end: LogEnd) -> Result<u64, CutError> {
        if round == 0 {
            return Ok(1);
        }
        let turns = session.turns().map(|(_, turn)| turn);
        let leads: Vec<_> =
            turns.filter(|turn| turn.asked.seat == MODERATOR && !turn.summary).collect();
        match leads.get(round as usize).and_then(|lead| session.messages[..lead.asked.seen].last())
        {
            Some(before) => Ok(before.seq),
            None if round as usize == leads.len() => Ok(end.before_closing),
            None => Err(CutError::NoSuchRound(round, leads.len() as u32)),
        }
    }

    fn note(&self, message: &Message) -> Option<String> {
        let (speaker, turn) = (&message.speaker, message.turn()?);
        let steering = turn.steering.as_ref()?;
        Some(match steering.next {
            Steer::Seats if steering.to.is_empty() => return None,
            Steer::Seats => format!("To {}.", steering.to.join(", ")),
            Steer::All => "To everyone.".into(),
            Steer::Leave => format!("{speaker} left."),
            Steer::End if turn.asked.seat == MODERATOR => format!("{speaker} closed the meeting."),
            Steer::End => format!("{speaker} proposed to end the meeting."),
        })
    }

    fn certain_len(&self, text: &str) -> usize {
        steering::certain_len(text)
    }
}
