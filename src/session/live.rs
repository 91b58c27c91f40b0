//! Seats that are filled by an agent or a person. Their turn stays open, with no process, until
//! they speak or time is up.

use super::decide::{Refusal, unended};
use super::event::{Event, Halt, TurnFailed};
use super::{Asked, Session, outcome};
use crate::base::identity::{Address, Reader};
use crate::base::text;
use crate::base::time::Time;
use crate::model::FailureKind;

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

impl Session {
    pub fn has_floor(&self, address: &Address) -> bool {
        self.overview
            .waiting
            .iter()
            .any(|waiting| self.overview.seats[waiting.seat].address().as_ref() == Some(address))
    }

    /// What the live seat that has the floor is asked to do.
    pub fn floor_instructions(&self, asked: &Asked) -> String {
        self.rules().floor_instructions(self, asked).unwrap_or_else(|| {
            format!(
                "Answer with speak, session_id {}, or with `roundtable speak`.",
                self.overview.id
            )
        })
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
