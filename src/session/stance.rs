//! What debaters report of their positions, and the closing record that is made of it for free.

use std::fmt::Write;

use super::event::{DebateConcluded, Position};
use super::{Format, Session};
use crate::text;

const POSITION_CHARS: usize = 400;
const MARKUP: &[char] = &['*', '`', '_', '#', '>', '-', ' ', '\t'];

/// The value of the last line that starts with `name:`.
fn field<'a>(reply: &'a str, name: &str) -> Option<&'a str> {
    reply.lines().rev().find_map(|line| {
        let (key, value) = line.split_once(':')?;
        key.trim_matches(|c: char| !c.is_alphabetic())
            .eq_ignore_ascii_case(name)
            .then(|| value.trim().trim_matches(MARKUP))
            .filter(|value| !value.is_empty())
    })
}

fn first_word(value: &str) -> String {
    value.split(|c: char| !c.is_alphabetic()).next().unwrap_or("").to_lowercase()
}

/// `None` if the reply does not say.
fn has_changed(reply: &str) -> Option<bool> {
    match (
        field(reply, "changed").map(first_word).as_deref(),
        field(reply, "position").map(first_word).as_deref(),
    ) {
        (Some("yes" | "true"), _) | (None, Some("changed")) => Some(true),
        (Some("no" | "false" | "unchanged"), _) | (None, Some("unchanged")) => Some(false),
        _ => None,
    }
}

/// Each seat's replies, with one that is not in the log yet.
fn replies<'a>(session: &'a Session, latest: Option<(usize, &'a str)>) -> Vec<Vec<&'a str>> {
    let mut replies = vec![Vec::new(); session.overview.seats.len()];
    let turns = session
        .turns()
        .filter(|(_, turn)| !turn.summary)
        .map(|(said, turn)| (turn.asked.seat, said.text()));
    turns.chain(latest).for_each(|(seat, text)| replies[seat].push(text));
    replies
}

fn record(session: &Session, replies: &[Vec<&str>]) -> DebateConcluded {
    let position = |(seat, replies): (usize, &Vec<&str>)| {
        let (last, rebuttals) = (*replies.last()?, &replies[1..]);
        let is_bare = |value: &&str| {
            value.split_whitespace().count() == 1 && first_word(value).ends_with("changed")
        };
        let stated = replies
            .iter()
            .rev()
            .find_map(|reply| field(reply, "position").filter(|value| !is_bare(value)));
        let is_none = |value: &str| {
            ["none", "no", "nothing"].contains(&value.trim_end_matches('.').to_lowercase().as_str())
        };
        Some(Position {
            seat: session.seat_name(seat).into(),
            label: session.label_of(seat).into(),
            position: text::one_line(
                stated
                    .filter(|_| {
                        field(last, "position").is_some() || has_changed(last) == Some(false)
                    })
                    .unwrap_or(last),
                POSITION_CHARS,
            ),
            moved: rebuttals.iter().filter_map(|reply| has_changed(reply)).max(),
            dissent: field(last, "dissent").map(|value| {
                if is_none(value) { String::new() } else { text::one_line(value, POSITION_CHARS) }
            }),
        })
    };
    DebateConcluded {
        settled: replies.iter().all(
            |replies| matches!(replies[..], [_, .., last] if has_changed(last) == Some(false)),
        ),
        positions: replies.iter().enumerate().filter_map(position).collect(),
    }
}

/// The record, if this reply closes a round in which nobody moved, or the last one.
pub fn record_after(session: &Session, seat: usize, reply: &str) -> Option<DebateConcluded> {
    let overview = &session.overview;
    let closes_round = overview.format == Format::Debate
        && (overview.turns + 1).is_multiple_of(overview.turns_per_round());
    let record = closes_round.then(|| record(session, &replies(session, Some((seat, reply)))))?;
    (record.settled || overview.max_rounds.is_some_and(|cap| overview.finished_rounds() + 1 >= cap))
        .then_some(record)
}

/// For a debate that is ended before its time.
pub fn record_at_end(session: &Session) -> Option<DebateConcluded> {
    let overview = &session.overview;
    (overview.format == Format::Debate && !overview.concluded && overview.turns > 0)
        .then(|| record(session, &replies(session, None)))
}

impl DebateConcluded {
    pub fn text(&self) -> String {
        let mut text = if self.settled {
            "No position changed in the last round.\n"
        } else {
            "The debate closed before every position had settled.\n"
        }
        .to_owned();
        for Position { seat, label, position, moved, dissent } in &self.positions {
            let moved = match moved {
                Some(true) => "moved",
                Some(false) => "did not move",
                None => "did not say whether it moved",
            };
            let dissent = match dissent.as_deref() {
                Some("") => "none",
                Some(dissent) => dissent,
                None => "not stated",
            };
            let _ = write!(
                text,
                "\n- {seat} ({label}) {moved}. Final position: {position}\n  Dissent: {dissent}"
            );
        }
        text
    }
}
