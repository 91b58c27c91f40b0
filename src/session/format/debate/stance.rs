//! What debaters report of their positions, and the closing record that is made of it for free.

use std::fmt::Write;

use crate::base::text;
use crate::session::Session;
use crate::session::event::{DebateConcluded, Position};

const POSITION_CHARS: usize = 400;
const POSITION: &str = "POSITION";
const DISSENT: &str = "DISSENT";
const CHANGED: &str = "CHANGED";
const LABELS: [&str; 3] = [POSITION, DISSENT, CHANGED];
const MARKUP: &[char] = &['*', '`', '_', '#', '>', '-', ' ', '\t'];

/// The last value that a reply gives for `label`.
fn field<'a>(reply: &'a str, label: &str) -> Option<&'a str> {
    let mut fields = reply.lines().flat_map(fields_in);
    fields.rfind(|(key, value)| *key == label && !value.is_empty()).map(|(_, value)| value)
}

/// Those of a line that starts with a label, in any case. Some models run the three lines into
/// one, so a label in capitals starts another. Any other line may only be quoting a peer.
fn fields_in(line: &str) -> Vec<(&'static str, &str)> {
    let first = line.split_once(':').and_then(|(key, rest)| {
        let key = key.trim_matches(|c: char| !c.is_alphabetic());
        Some((LABELS.into_iter().find(|label| label.eq_ignore_ascii_case(key))?, rest))
    });
    let Some((mut label, mut rest)) = first else { return Vec::new() };
    let mut fields = Vec::new();
    while let Some((value, next, after)) = split_at_label(rest) {
        fields.push((label, value.trim().trim_matches(MARKUP).trim_end_matches([';', ','])));
        (label, rest) = (next, after);
    }
    fields.push((label, rest.trim().trim_matches(MARKUP)));
    fields
}

fn split_at_label(text: &str) -> Option<(&str, &'static str, &str)> {
    text.match_indices(':').find_map(|(colon, _)| {
        let head = text[..colon].trim_end_matches(MARKUP);
        let label = LABELS.into_iter().find(|label| head.ends_with(label))?;
        let before = head.strip_suffix(label)?.strip_suffix(MARKUP)?;
        Some((before, label, &text[colon + 1..]))
    })
}

fn first_word(value: &str) -> String {
    value.split(|c: char| !c.is_alphabetic()).next().unwrap_or("").to_lowercase()
}

/// `None` if the reply does not say.
fn has_changed(reply: &str) -> Option<bool> {
    match (
        field(reply, CHANGED).map(first_word).as_deref(),
        field(reply, POSITION).map(first_word).as_deref(),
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
            .find_map(|reply| field(reply, POSITION).filter(|value| !is_bare(value)));
        let is_none = |value: &str| {
            ["none", "no", "nothing"].contains(&value.trim_end_matches('.').to_lowercase().as_str())
        };
        Some(Position {
            seat: session.seat_name(seat).into(),
            label: session.label_of(seat).into(),
            position: text::one_line(
                match stated {
                    Some(stated)
                        if field(last, POSITION).is_some() || has_changed(last) == Some(false) =>
                    {
                        stated
                    }
                    _ => last,
                },
                POSITION_CHARS,
            ),
            moved: rebuttals.iter().filter_map(|reply| has_changed(reply)).max(),
            dissent: field(last, DISSENT).map(|value| {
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
    if !(overview.turns + 1).is_multiple_of(overview.turns_per_round()) {
        return None;
    }
    let record = record(session, &replies(session, Some((seat, reply))));
    (record.settled || overview.max_rounds.is_some_and(|cap| overview.finished_rounds() + 1 >= cap))
        .then_some(record)
}

/// For a debate that is ended before its time.
pub fn record_at_end(session: &Session) -> Option<DebateConcluded> {
    let overview = &session.overview;
    if overview.concluded || overview.turns == 0 {
        return None;
    }
    Some(record(session, &replies(session, None)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_reads_the_same_on_three_lines_or_one() {
        for reply in [
            "Position: Wait: cash is fine.\n- dissent: the price\n**Changed:** yes",
            "POSITION: Wait: cash is fine. DISSENT: the price; CHANGED: yes",
            "**POSITION**: Wait: cash is fine. **DISSENT**: the price, **CHANGED:** yes",
        ] {
            assert_eq!(
                LABELS.map(|label| field(reply, label)),
                ["Wait: cash is fine.", "the price", "yes"].map(Some),
                "{reply}"
            );
        }
    }

    #[test]
    fn a_quoted_label_and_an_ordinary_word_are_no_report() {
        for reply in [
            "Participant B wrote CHANGED: no, and yet moved.",
            "DISSENT: B's \"CHANGED: no\" is untrue",
            "POSITION: One thing has changed: no bank will lend",
        ] {
            assert_eq!(has_changed(reply), None, "{reply}");
        }
    }
}
