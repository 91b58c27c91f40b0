//! The part of a file that `path:10-80` names, and the numbers that seats cite it by.

use std::fmt::Write;
use std::ops::RangeInclusive;

/// What comes with a single line, on each side.
const SURROUNDING_LINES: usize = 40;

/// Lines as a caller names them, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lines {
    Between(usize, usize),
    Around(usize),
}

impl Lines {
    /// Splits `a.rs:10-80`, `a.rs:10-`, `a.rs:10`, a compiler's `a.rs:10:5` or a forge's `a.rs#L10-L80`.
    pub fn split(written: &str) -> Option<(&str, Self)> {
        let number = |text: &str| text.trim_start_matches('L').parse::<usize>().ok();
        let (path, lines) = written.trim_end_matches(':').rsplit_once([':', '#'])?;
        if let Some((first, last)) = lines.split_once(['-', '–']) {
            let (first, last) =
                (number(first)?, if last.is_empty() { usize::MAX } else { number(last)? });
            return Some((path, Self::Between(first.min(last).max(1), first.max(last).max(1))));
        }
        let line = number(lines)?;
        let before_column =
            path.rsplit_once(':').and_then(|(path, line)| Some((path, number(line)?)));
        let (path, line) = before_column.unwrap_or((path, line));
        Some((path, Self::Around(line.max(1))))
    }

    /// `None` if a file of `count` lines has none of them.
    pub fn within(self, count: usize) -> Option<RangeInclusive<usize>> {
        let (named, first, last) = match self {
            Self::Between(first, last) => (first, first, last),
            Self::Around(line) => (
                line,
                line.saturating_sub(SURROUNDING_LINES).max(1),
                line.saturating_add(SURROUNDING_LINES),
            ),
        };
        (named <= count).then(|| first..=last.min(count))
    }
}

impl std::fmt::Display for Lines {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Between(first, usize::MAX) => write!(f, "from line {first}"),
            Self::Between(first, last) => write!(f, "lines {first}-{last}"),
            Self::Around(line) => write!(f, "around line {line}"),
        }
    }
}

pub fn numbered(text: &str, first: usize) -> String {
    let mut numbered = String::with_capacity(text.len() + text.len() / 4);
    for (number, line) in (first..).zip(text.trim_end().lines()) {
        let _ = writeln!(numbered, "{number}|{}{line}", if line.is_empty() { "" } else { " " });
    }
    numbered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_named_as_editors_compilers_and_forges_name_them() {
        for (written, range) in [
            ("a.rs:10-80", Some(10..=80)),
            ("a.rs#L10-L80", Some(10..=80)),
            ("a.rs:80-10", Some(10..=80)),
            ("a.rs:90-", Some(90..=100)),
            ("a.rs:90-999", Some(90..=100)),
            ("a.rs:2", Some(1..=42)),
            ("a.rs:70:5:", Some(30..=100)),
            ("a.rs:101", None),
        ] {
            let (path, lines) = Lines::split(written).unwrap();
            assert_eq!((path, lines.within(100)), ("a.rs", range), "{written}");
        }
        assert_eq!(Lines::split("C:\\notes#draft.md"), None);
    }

    #[test]
    fn numbers_start_where_the_part_does() {
        assert_eq!(numbered("  a\n\nb\n\n", 9), "9|   a\n10|\n11| b\n");
    }
}
