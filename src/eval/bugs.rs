//! Where a diff's known bug is, and whether a finding is about it.

use std::ops::RangeInclusive;

use crate::session::format::review::events::Hunk;
use crate::session::format::review::patch;

/// A finding may quote the line beside the faulty one.
const SLACK_LINES: usize = 2;

/// Its lines are numbered as they are after the change.
#[derive(Debug, Clone, PartialEq)]
pub struct Bug {
    pub path: String,
    pub lines: RangeInclusive<usize>,
}

impl std::str::FromStr for Bug {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let read = || {
            let (path, lines) = given.rsplit_once(':')?;
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            let lines = first.trim().parse().ok()?..=last.trim().parse().ok()?;
            (!lines.is_empty()).then(|| Self {
                path: path.trim().trim_start_matches("./").replace('\\', "/"),
                lines,
            })
        };
        read().ok_or_else(|| {
            format!(
                "write `{}` as path:line or path:first-last.",
                crate::base::text::one_line(given, 60)
            )
        })
    }
}

impl std::fmt::Display for Bug {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}-{}", self.path, self.lines.start(), self.lines.end())
    }
}

impl Bug {
    pub fn is_near(&self, other: &Self) -> bool {
        let reaches = |one: &Self, next: &Self| {
            one.lines.end().saturating_add(SLACK_LINES) >= *next.lines.start()
        };
        self.path == other.path && reaches(self, other) && reaches(other, self)
    }
}

/// A bug that is not in the diff could never be found.
pub fn check(diff: &str, bugs: &[Bug]) -> Result<(), String> {
    let patches = patch::parse(diff);
    let shown = Vec::from_iter(patches.iter().flat_map(|it| {
        it.hunks.iter().map(|hunk| Bug {
            path: it.file.path.clone(),
            lines: hunk.new..=numbered(hunk).last().map_or(hunk.new, |line| line.2),
        })
    }));
    match (shown.first(), bugs.iter().find(|bug| !shown.iter().any(|it| it.is_near(bug)))) {
        (None, _) => Err("it has no unified diff. Give one as `git diff` prints it.".into()),
        (Some(first), Some(bug)) => Err(format!(
            "its target {bug} is not in its diff, which starts with {first}. Correct the path or the lines."
        )),
        _ => Ok(()),
    }
}

/// Each line with its mark, and its numbers before and after. A removed one has that of the line after it.
fn numbered(hunk: &Hunk) -> impl Iterator<Item = (char, usize, usize)> {
    hunk.text.lines().scan((hunk.old, hunk.new), |(old, new), line| {
        let (mark, numbers) = (line.chars().next().unwrap_or(' '), (*old, *new));
        (*old, *new) = (*old + usize::from(mark != '+'), *new + usize::from(mark != '-'));
        Some((mark, numbers.0, numbers.1))
    })
}

/// Where a line that was removed would be now.
pub fn place_of_removed<'a>(hunks: impl Iterator<Item = &'a Hunk>, line: usize) -> usize {
    hunks
        .flat_map(numbered)
        .find(|(mark, old, _)| *mark == '-' && *old == line)
        .map_or(line, |it| it.2)
}

/// Each run of lines that a hunk changes.
pub fn changed_lines(path: &str, hunk: &Hunk) -> Vec<Bug> {
    let lines = Vec::from_iter(numbered(hunk));
    let runs =
        lines.chunk_by(|one, next| (one.0 == ' ') == (next.0 == ' ')).filter(|run| run[0].0 != ' ');
    runs.map(|run| Bug { path: path.into(), lines: run[0].2..=run[run.len() - 1].2 }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_lines_are_numbered_as_they_are_afterwards() {
        let hunk = Hunk { file: 0, old: 20, new: 10, text: " a\n-b\n+c\n+d\n e\n-f\n g\n".into() };
        let bugs = changed_lines("x", &hunk);
        assert_eq!(Vec::from_iter(bugs.iter().map(Bug::to_string)), ["x:11-12", "x:14-14"]);
        assert_eq!(place_of_removed([&hunk].into_iter(), 23), 14);
        assert_eq!(
            ["x:9", "x:8", "x:1-30", "y:11"].map(|it| bugs[0].is_near(&it.parse().unwrap())),
            [true, false, true, false]
        );
    }
}
