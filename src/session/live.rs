//! Seats that are filled by an agent or a person. Their turn stays open, with no process, until
//! they speak or time is up.

use super::decide::{Decision, Refusal, unended};
use super::event::{Event, Halt, SessionEnded, Steer, TurnCompleted, TurnFailed};
use super::format::SUMMARY_CUE;
use super::{Asked, Session, outcome};
use crate::base::identity::{Address, Reader};
use crate::base::text;
use crate::base::time::Time;
use crate::model::{FailureKind, Reply};
use crate::session::format::moderated::floor::{Floor, MODERATOR};
use crate::session::format::moderated::steering;

const MISSED_CHARS: usize = 12_000;

/// The open turn that is the reader's to take.
pub fn turn_of<'a>(session: &'a Session, reader: &Reader) -> Result<&'a Asked, Refusal> {
    let overview = unended(session)?;
    let is_theirs = |seat: usize| {
        overview.seats[seat].address().is_some_and(|address| reader.answers_to(&address))
    };
    session
        .open_turns
        .iter()
        .find(|asked| asked.target.is_live() && is_theirs(asked.seat))
        .ok_or_else(|| {
            let holder = overview.waiting_for().unwrap_or_else(|| "no live seat".into());
            if (0..overview.seats.len()).any(is_theirs) {
                Refusal::NotYourFloor(overview.id, holder)
            } else {
                Refusal::NoSeat(overview.id, reader.actor.agent.clone(), holder)
            }
        })
}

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

pub fn skip_silent(session: &Session, now: Time) -> Vec<Event> {
    let late = session
        .overview
        .waiting
        .iter()
        .filter(|waiting| waiting.until.is_some_and(|until| until <= now));
    let skip = |asked: &Asked| {
        let error = Some(format!(
            "It was silent for {} s, and was skipped.",
            asked.brief.timeout_ms.unwrap_or(0) as f64 / 1000.0
        ));
        TurnFailed {
            error,
            kind: Some(FailureKind::TimedOut),
            excused: true,
            ..outcome::drop_turn(session, asked, Halt::Failed)
        }
        .into()
    };
    late.filter_map(|waiting| session.open_turn_with(waiting.turn)).map(skip).collect()
}

/// Whether the floor is due to live seats that nobody has yet given it to, as in a fork.
pub fn is_floor_vacant(session: &Session) -> bool {
    let overview = &session.overview;
    overview.status() == super::Status::Running
        && Floor::of(session).due.iter().all(|seat| overview.seats[*seat].target.is_live())
}

impl Session {
    pub fn has_floor(&self, address: &Address) -> bool {
        self.overview
            .waiting
            .iter()
            .any(|waiting| self.overview.seats[waiting.seat].address().as_ref() == Some(address))
    }

    /// What the live seat that has the floor is asked to do.
    pub fn floor_instructions(&self, asked: &Asked) -> String {
        let id = self.overview.id;
        match asked.seat {
            _ if asked.brief.is(SUMMARY_CUE) => format!(
                "The meeting is over. Call speak with session_id {id} and its closing summary: decisions, dissent, action items."
            ),
            MODERATOR => {
                let value = |key: &str| asked.brief.values.get(key).map_or("", String::as_str);
                let proposal = if value("who").is_empty() {
                    String::new()
                } else {
                    format!(" {} proposed to end the meeting.", value("who"))
                };
                format!(
                    "You moderate.{proposal} Present: {}. Turns left: {}. Call speak with session_id {id}, and in `next` who answers (default all), or `end` with the closing summary as your message.",
                    value("present"),
                    value("left")
                )
            }
            _ => format!("Answer with speak, session_id {id}, or with `roundtable speak`."),
        }
    }

    /// For those who have just been given the floor: what to do, and what they have missed.
    pub(super) fn floor_signal_text(&self) -> Option<String> {
        let live = || self.open_turns.iter().filter(|asked| asked.target.is_live());
        let heard = live()
            .map(|asked| self.last_turn_of(asked.seat).map_or(0, |(_, turn)| turn.asked.seen))
            .min()?;
        let missed = self.messages[heard..live().next()?.seen]
            .iter()
            .map(|said| format!("{} said:\n{}", said.speaker, said.text()));
        let missed = missed.collect::<Vec<_>>().join("\n\n");
        let from = missed.ceil_char_boundary(missed.len().saturating_sub(MISSED_CHARS));
        let cut = if from > 0 { "(session_get has what came before.) …" } else { "" };
        let briefing = if heard == 0 {
            text::clip(&self.opening(), MISSED_CHARS).into_owned() + "\n\n"
        } else {
            String::new()
        };
        Some(
            format!(
                "You have the floor in {}. {}\n\n{briefing}{cut}{}",
                self.title(),
                self.floor_instructions(live().next()?),
                &missed[from..]
            )
            .trim_end()
            .into(),
        )
    }
}
