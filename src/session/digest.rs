//! What a session came to, in a few lines. It is all taken from what was said, so it is free.

use super::{Message, Origin, Session};
use crate::base::text;

/// How seats and summaries label these, in lower case.
const STANCE_LABELS: [&str; 8] = [
    "final position",
    "position",
    "recommendation",
    "verdict",
    "conclusion",
    "bottom line",
    "decision",
    "tl;dr",
];
const DISSENT_LABELS: [&str; 5] =
    ["dissent", "difference", "disagreement", "minority", "open disagreement"];
const MARKUP: &[char] = &['#', '*', '_', '-', '>', '`', ' ', '\t'];
/// Enough for a line, however the digest is cut later.
const POSITION_CHARS: usize = 300;

#[derive(Debug, Clone, PartialEq)]
pub struct Digest<'a> {
    /// With its author.
    pub conclusion: Option<(&'a str, String)>,
    /// It is a summary, a synthesis or a closing record, and not just the last thing said.
    pub is_summed_up: bool,
    pub positions: Vec<(&'a str, String)>,
    /// `None` if nobody has said.
    pub dissent: Option<String>,
}

impl Session {
    /// The summary, synthesis or closing record, unless the seats have been asked more since.
    pub fn closing(&self) -> Option<&Message> {
        let is_closing =
            |said: &Message| said.is_summary() || matches!(said.origin, Origin::Record(..));
        let mut since =
            self.messages.iter().rev().filter(|said| !matches!(said.origin, Origin::Nudge(_)));
        let is_final = |said: &&Message| {
            is_closing(said)
                || said.turn().is_none_or(|turn| self.rules().takes_a_stand(&turn.asked))
        };
        since.find(is_final).filter(|said| is_closing(said))
    }

    pub fn digest(&self) -> Digest<'_> {
        let asked =
            self.messages.iter().rposition(|said| matches!(said.origin, Origin::Question(_)));
        let current = &self.messages[asked.unwrap_or(0)..];
        let stands = || {
            let turns = current.iter().filter_map(|said| Some((said, said.turn()?)));
            turns.filter(|(said, turn)| {
                !turn.summary && !said.text().is_empty() && self.rules().takes_a_stand(&turn.asked)
            })
        };
        let record = current
            .iter()
            .rev()
            .take_while(|said| said.turn().is_none_or(|it| it.summary))
            .find_map(|said| match &said.origin {
                Origin::Record(record, _) => record.as_ref(),
                _ => None,
            });
        let last_words: Vec<&Message> = (0..self.roles.len())
            .filter_map(|seat| Some(stands().rfind(|(_, turn)| turn.asked.seat == seat)?.0))
            .collect();
        let (positions, dissents): (Vec<_>, Vec<_>) = match record {
            Some(record) => {
                let seats = record.positions.iter();
                seats
                    .map(|it| ((it.seat.as_str(), it.position.clone()), it.dissent.clone()))
                    .unzip()
            }
            None => {
                let stand =
                    |said: &Message| (position(said.text()), section(said.text(), &DISSENT_LABELS));
                let stands = last_words.iter().map(|said| (said.speaker.as_str(), stand(said)));
                stands.map(|(seat, (position, dissent))| ((seat, position), dissent)).unzip()
            }
        };
        let closing = self.closing();
        let conclusion = match closing.map(|said| (said, &said.origin)) {
            Some((_, Origin::Record(_, text))) => {
                text.lines().next().map(|outcome| (super::RECORD, outcome.into()))
            }
            Some((said, _)) => Some((said.speaker.as_str(), verdict_first(said.text()))),
            // No one panelist's answer is the panel's.
            None if self.rules().facts().has_independent_seats => None,
            None => stands()
                .next_back()
                .map(|(said, _)| (said.speaker.as_str(), verdict_first(said.text()))),
        };
        let summed_up = closing
            .filter(|said| said.is_summary())
            .and_then(|said| section(said.text(), &DISSENT_LABELS));
        let own: Vec<String> = (positions.iter().zip(&dissents))
            .filter_map(|((seat, _), dissent)| {
                Some(format!("{seat}: {}", dissent.as_ref().filter(|it| !it.is_empty())?))
            })
            .collect();
        let stated = match own.is_empty() {
            true => dissents.iter().any(Option::is_some).then(|| "None.".into()),
            false => Some(own.join("\n")),
        };
        Digest {
            conclusion,
            is_summed_up: closing.is_some(),
            positions,
            dissent: summed_up.or(stated),
        }
    }
}

/// A text that may be cut from its end, with its verdict moved to where that does no harm.
fn verdict_first(said: &str) -> String {
    const SHORT_CHARS: usize = 800;
    let said = said.trim();
    if said.len() <= SHORT_CHARS {
        return said.into();
    }
    let last_paragraph = || said.rsplit_once("\n\n").map(|(_, last)| last.trim().to_owned());
    match section(said, &STANCE_LABELS).or_else(last_paragraph) {
        Some(verdict) => format!("{verdict}\n\n{}", said.replacen(&verdict, "…", 1)),
        None => said.into(),
    }
}

/// What a turn labels as its stance, or else how it opens.
fn position(said: &str) -> String {
    let is_prose = |line: &&str| {
        !line.trim().is_empty()
            && !line.starts_with('#')
            && !line.trim_end_matches(MARKUP).ends_with(':')
    };
    let stance = section(said, &STANCE_LABELS);
    text::one_line(
        stance.as_deref().or(said.lines().find(is_prose)).unwrap_or(said),
        POSITION_CHARS,
    )
}

/// What stands after the last of the first label that is used: the rest of its line, or for a
/// heading all up to the next one.
fn section(said: &str, labels: &[&str]) -> Option<String> {
    let lines: Vec<&str> = said.lines().collect();
    let after = |line: &str, label: &str| {
        let bare = line
            .trim_start_matches(|c: char| MARKUP.contains(&c) || c.is_ascii_digit() || c == '.');
        let (title, rest) = bare.split_once(':').unwrap_or((bare, ""));
        let title = title.trim_end_matches(MARKUP).to_lowercase();
        let before = title.trim_end_matches('s').strip_suffix(label)?;
        // As in "## Points of disagreement", but not at the end of a short sentence.
        let is_qualified = before.ends_with(' ')
            && before.split_whitespace().count() <= 2
            && (line.starts_with(['#', '*']) || line.contains(':'));
        (before.is_empty() || is_qualified).then(|| rest.trim_start_matches(MARKUP).to_owned())
    };
    let (at, rest) = labels.iter().find_map(|label| {
        lines.iter().enumerate().rev().find_map(|(at, line)| Some((at, after(line, label)?)))
    })?;
    if !rest.is_empty() {
        return Some(rest);
    }
    let is_heading = |line: &str| {
        let is_bold = line.starts_with("**") && line.trim_end_matches([':', ' ']).ends_with("**");
        line.starts_with('#')
            || is_bold
            || STANCE_LABELS.iter().chain(&DISSENT_LABELS).any(|label| after(line, label).is_some())
    };
    let below: Vec<&str> =
        lines[at + 1..].iter().copied().take_while(|line| !is_heading(line)).collect();
    Some(below.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_what_is_labelled_so_or_else_the_opening() {
        for (said, meant) in [
            ("Cash is short.\n\n**Recommendation:** Raise now.", "Raise now."),
            ("Intro.\n## 3. Verdict\n\nWait.\nReally.\n## Notes\nNone.", "Wait. Really."),
            (
                "Intro.\n## My final recommendation\nWait.\n## Points of disagreement\nNone.",
                "Wait.",
            ),
            ("Go.\nA hard decision\nindeed.", "Go."),
            ("# My view\n\nHere it is:\nWait a quarter.\nBecause.", "Wait a quarter."),
            ("Positioning matters most.\nDecisions are hard.", "Positioning matters most."),
        ] {
            assert_eq!(position(said), meant);
        }
    }

    #[test]
    fn the_verdict_of_a_long_summary_comes_first() {
        let summary = format!(
            "## Agreement\n{}\n## Differences\nb objects.\n## Recommendation\nShip.",
            "So. ".repeat(300)
        );
        assert!(verdict_first(&summary).starts_with("Ship.\n\n## Agreement"));
        assert_eq!(section(&summary, &DISSENT_LABELS).unwrap(), "b objects.");
    }
}
