//! What a live seat is told in a moderated meeting, and what its words come to.

use super::floor::{Floor, MODERATOR};
use super::steering;
use crate::base::text;
use crate::model::Reply;
use crate::session::decide::{Decision, Refusal};
use crate::session::event::{SessionEnded, Steer, TurnCompleted};
use crate::session::{Asked, SUMMARY_CUE, Session, Status, outcome};

/// `next` takes the place of any steering line in the message.
pub fn speak(session: &Session, asked: &Asked, message: &str, next: Option<&str>) -> Decision {
    let (names, floor) = (session.overview.seat_names(), Floor::of(session));
    let written = steering::split(message, &names);
    let bare = written.as_ref().map_or(message, |(bare, ..)| bare);
    let (text, steer) = match next.map(|next| steering::read(next, &names)) {
        None => (message.to_owned(), written.map(|(.., direction)| direction.next)),
        Some(direction) => {
            let absent = direction.to.iter().find(|name| {
                session.overview.seat_index(name).is_some_and(|seat| !floor.present[seat])
            });
            if let Some(unknown) = direction.unknown.first().or(absent) {
                let present: Vec<&str> = floor.participants().map(|seat| names[seat]).collect();
                return Err(Refusal::Absent(text::one_line(unknown, 60), present.join(", ")));
            }
            if asked.brief.is(SUMMARY_CUE) && matches!(direction.next, Steer::Seats | Steer::All) {
                return Err(Refusal::NoSummary);
            }
            (
                format!("{bare}\n\nNEXT: {}", direction.next.spelled(&direction.to)),
                Some(direction.next),
            )
        }
    };
    // A live moderator's last word is the summary, unless it leaves that to a model.
    let closes = asked.brief.is(SUMMARY_CUE)
        || (asked.seat == MODERATOR
            && (steer == Some(Steer::End)
                || (steer == Some(Steer::Leave) && floor.model_to_sum_up().is_none())));
    let reply = |text: &str| Reply { text: text.into(), ..Reply::default() };
    match closes {
        false => Ok(outcome::complete_turn(session, asked, reply(&text), 0)),
        true if bare.is_empty() => Err(Refusal::NoSummary),
        true => {
            let summary = TurnCompleted {
                seat: names[asked.seat].into(),
                turn: asked.id,
                summary: true,
                reply: reply(bare),
                elapsed_ms: 0,
            };
            Ok(vec![summary.into(), SessionEnded { abandoned: false }.into()])
        }
    }
}

/// Whether the floor is due to live seats that nobody has yet given it to, as in a fork.
pub fn is_floor_vacant(session: &Session) -> bool {
    let overview = &session.overview;
    overview.status() == Status::Running
        && Floor::of(session).due.iter().all(|seat| overview.seats[*seat].target.is_live())
}

/// For the moderator, and for whoever is to write the summary.
pub(super) fn instructions(session: &Session, asked: &Asked) -> Option<String> {
    let id = session.overview.id;
    if asked.brief.is(SUMMARY_CUE) {
        return Some(format!(
            "The meeting is over. Call speak with session_id {id} and its closing summary: \
             decisions, dissent, action items."
        ));
    }
    if asked.seat != MODERATOR {
        return None;
    }
    let value = |key: &str| asked.brief.values.get(key).map_or("", String::as_str);
    let proposal = match value("who") {
        "" => String::new(),
        who => format!(" {who} proposed to end the meeting."),
    };
    Some(format!(
        "You moderate.{proposal} Present: {}. Turns left: {}. Call speak with session_id {id}, \
         and in `next` who answers (default all), or `end` with the closing summary as your \
         message.",
        value("present"),
        value("left")
    ))
}
