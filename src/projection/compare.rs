//! Two sessions side by side, from where they part.

use similar::{ChangeTag, TextDiff};

use crate::log::Record;
use crate::session::{Message, Session};

/// The time that a diff takes grows with the square of this.
const MAX_DIFFED_BYTES: usize = 64 * 1024;

/// What two sessions share, and their messages in pairs from where they part.
pub struct Comparison<'a> {
    /// The `seq` of the last event that both have. Zero if they are unrelated.
    pub shared_events: u64,
    pub shared_messages: usize,
    /// What each said afterwards. A nudge that only one had stands alone.
    pub rows: Vec<[Option<&'a Message>; 2]>,
}

pub fn compare<'a>([a, b]: [&'a Session; 2], records: [&[Record]; 2]) -> Comparison<'a> {
    let shared_events =
        records[0].iter().zip(records[1]).take_while(|(a, b)| a.id == b.id).count() as u64;
    let shared_messages =
        a.messages.iter().zip(&b.messages).take_while(|(a, b)| a.id == b.id).count();
    let [mut left, mut right] =
        [a, b].map(|session| session.messages[shared_messages..].iter().peekable());
    let mut rows = Vec::new();
    loop {
        let is_turn = |next: Option<&&Message>| next.map(|message| message.turn().is_some());
        rows.push(match (is_turn(left.peek()), is_turn(right.peek())) {
            (None, None) => return Comparison { shared_events, shared_messages, rows },
            (Some(false), Some(true)) => [left.next(), None],
            (Some(true), Some(false)) => [None, right.next()],
            _ => [left.next(), right.next()],
        });
    }
}

/// Which of two texts has a stretch of words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Both,
    Left,
    Right,
}

impl Side {
    /// As `git diff --word-diff` marks them.
    pub fn mark(self, text: &str) -> String {
        match self {
            Self::Both => text.to_owned(),
            Self::Left => format!("[-{text}-]"),
            Self::Right => format!("{{+{text}+}}"),
        }
    }
}

/// Runs of words, by which text has them. A blank between two changed words is part of the change.
pub fn word_changes(left: &str, right: &str) -> Vec<(Side, String)> {
    let (mut runs, mut changed) = (Vec::new(), [String::new(), String::new()]);
    let flush = |runs: &mut Vec<(Side, String)>, changed: &mut [String; 2]| {
        let sides = [Side::Left, Side::Right].into_iter().zip(std::mem::take(changed));
        runs.extend(sides.filter(|(_, text)| !text.is_empty()));
    };
    if left != right && left.len().max(right.len()) > MAX_DIFFED_BYTES {
        flush(&mut runs, &mut [left.to_owned(), right.to_owned()]);
        return runs;
    }
    let (left, right) = (words(left), words(right));
    let diff = TextDiff::from_slices(&left, &right);
    let mut changes = diff.iter_all_changes().peekable();
    while let Some(change) = changes.next() {
        let word = change.value();
        let is_between_changes = word.trim().is_empty()
            && changed.iter().any(|text| !text.is_empty())
            && changes.peek().is_some_and(|next| next.tag() != ChangeTag::Equal);
        match change.tag() {
            ChangeTag::Delete => changed[0].push_str(word),
            ChangeTag::Insert => changed[1].push_str(word),
            ChangeTag::Equal if is_between_changes => {
                changed.iter_mut().for_each(|text| text.push_str(word))
            }
            ChangeTag::Equal => {
                flush(&mut runs, &mut changed);
                match runs.last_mut() {
                    Some((Side::Both, text)) => text.push_str(word),
                    _ => runs.push((Side::Both, word.to_owned())),
                }
            }
        }
    }
    flush(&mut runs, &mut changed);
    runs
}

/// Words, and the spaces between them. In scripts that have no spaces, each character is a word.
fn words(text: &str) -> Vec<&str> {
    let stands_alone = |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}' | '\u{20000}'..='\u{2ffff}');
    let (mut words, mut start) = (Vec::new(), 0);
    for (before, (at, next)) in text.chars().zip(text.char_indices().skip(1)) {
        if before.is_whitespace() != next.is_whitespace()
            || stands_alone(before)
            || stands_alone(next)
        {
            words.push(&text[start..at]);
            start = at;
        }
    }
    words.extend(Some(&text[start..]).filter(|rest| !rest.is_empty()));
    words
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn neighbouring_changes_read_as_one() {
        let runs = word_changes("We should raise money now.", "We should cut costs now.");
        let marked: String = runs.iter().map(|(side, text)| side.mark(text)).collect();
        assert_eq!(marked, "We should [-raise money-]{+cut costs+} now.");
        let marked: String = word_changes("我们应该融资。", "我们不该融资。")
            .iter()
            .map(|(side, text)| side.mark(text))
            .collect();
        assert_eq!(marked, "我们[-应-]{+不+}该融资。");
    }

    proptest! {
        #![proptest_config(crate::session::tests::seeded(200))]

        #[test]
        fn each_side_adds_up_to_its_text(left in "[ab \n]{0,20}", right in "[ab \n]{0,20}") {
            let runs = word_changes(&left, &right);
            let without = |other| runs.iter().filter(|(side, _)| *side != other).map(|(_, text)| text.as_str()).collect::<String>();
            prop_assert_eq!((without(Side::Right), without(Side::Left)), (left, right));
        }
    }
}
