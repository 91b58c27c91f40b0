//! Finds a quote in the code, without a model. Blanks, line numbers and a diff's marks do not count.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::events::{ChangeTaken, Claim, Finding, Mark};
use crate::base::text;

const SHOWN_LINES: usize = 12;
const SHOWN_CHARS: usize = 300;
const MOST_MARKS: usize = 40;

/// One file as it was reviewed, and what the change has removed from it.
pub struct Code {
    kept: Side,
    removed: Side,
}

/// Lines, and their text without any blank.
#[derive(Default)]
struct Side {
    lines: Vec<SourceLine>,
    packed: String,
    /// How often each packed line occurs.
    counts: HashMap<String, usize>,
}

struct SourceLine {
    /// Where a reader finds it after the change.
    number: usize,
    text: String,
    /// Into the packed text.
    start: usize,
    /// The index of the line that it is indented under.
    parent: Option<usize>,
    /// How many lines before it under that one are the same.
    repeat: usize,
    is_changed: bool,
}

fn packed(text: &str) -> String {
    text.split_whitespace().collect()
}

impl Side {
    /// Each is a number, a text, and whether the change has added or removed it. `None` is a gap.
    fn new<'a>(lines: impl Iterator<Item = Option<(usize, &'a str, bool)>>) -> Self {
        let (mut side, mut seen) = (Self::default(), HashMap::new());
        let mut enclosing: Vec<(usize, usize)> = Vec::new();
        for line in lines {
            let Some((number, text, is_changed)) = line else {
                side.packed.push('\n');
                continue;
            };
            let (start, bare) = (side.packed.len(), packed(text));
            side.packed += &bare;
            let (indent, mut parent) = (text.len() - text.trim_start().len(), None);
            if bare.contains(char::is_alphanumeric) {
                enclosing.truncate(enclosing.partition_point(|(outer, _)| *outer < indent));
                parent = enclosing.last().map(|(_, index)| *index);
                enclosing.push((indent, side.lines.len()));
            }
            *side.counts.entry(bare.clone()).or_default() += 1;
            let repeat = *seen.entry((parent, bare)).and_modify(|count| *count += 1).or_insert(0);
            side.lines.push(SourceLine {
                number,
                text: text.into(),
                start,
                parent,
                repeat,
                is_changed,
            });
        }
        side
    }

    /// The lines that have `quote`, nearest to the line `near`, and changed ones before others.
    fn find(&self, quote: &str, near: usize) -> Option<&[SourceLine]> {
        let line_at = |at: usize| self.lines.partition_point(|line| line.start <= at) - 1;
        let found = memchr::memmem::find_iter(self.packed.as_bytes(), quote);
        let found = found.map(|at| &self.lines[line_at(at)..=line_at(at + quote.len() - 1)]);
        found.min_by_key(|lines| {
            let distance = lines.iter().map(|line| line.number.abs_diff(near)).min();
            (distance > Some(0), !lines.iter().any(|line| line.is_changed), distance)
        })
    }

    fn mark(&self, line: &SourceLine, side: &str) -> Mark {
        let hash = |text: String| text::hex(&Sha256::digest(text)[..4]);
        let outward = std::iter::successors(Some(line), |it| self.lines.get(it.parent?));
        let bare = packed(&line.text);
        Mark {
            is_repeated: self.counts.get(&bare).is_some_and(|count| *count > 1),
            place: hash(outward.map(|it| format!("{}{}\n", it.repeat, packed(&it.text))).collect()),
            text: hash(format!("{side}{bare}")),
        }
    }

    /// A quote may leave lines out, with `...` in their place.
    fn find_all(&self, parts: &[String], near: usize) -> Option<&[SourceLine]> {
        let is_there = parts.iter().all(|part| self.packed.contains(part));
        let mut telling =
            parts.iter().filter(|part| is_there && part.contains(char::is_alphanumeric));
        self.find(telling.next()?, near)
    }
}

impl Code {
    /// `whole` is used only if it has the lines that the diff says it has.
    pub fn new(change: &ChangeTaken, path: &str, whole: Option<&str>) -> Self {
        let file = |index: usize| change.files.get(index).filter(|file| file.path == path);
        let hunks = Vec::from_iter(change.hunks.iter().filter(|hunk| file(hunk.file).is_some()));
        let is_deleted =
            hunks.last().and_then(|hunk| file(hunk.file)).is_some_and(|it| it.is_deleted);
        let side = |other: char| {
            let mut next = 0;
            let lines =
                hunks.iter().flat_map(|hunk| hunk.lines()).filter(move |line| line.mark != other);
            lines.flat_map(move |line| {
                let own = if other == '-' { line.new } else { line.old };
                let gap =
                    (std::mem::replace(&mut next, own.saturating_add(1)) != own).then_some(None);
                gap.into_iter().chain([Some((
                    if is_deleted { own } else { line.new },
                    line.text,
                    line.mark != ' ',
                ))])
            })
        };
        let whole: Vec<&str> =
            whole.filter(|_| !is_deleted).into_iter().flat_map(str::lines).collect();
        let shown: HashMap<usize, (&str, bool)> = side('-')
            .flatten()
            .map(|(number, text, is_added)| (number, (text, is_added)))
            .collect();
        let agrees = |(number, (text, _)): (&usize, &(&str, bool))| {
            let own = whole.get(number.wrapping_sub(1));
            // A credential may be masked in one and not in the other.
            own.is_some_and(|own| {
                own.trim() == text.trim()
                    || [own, text].iter().any(|it| it.contains(crate::base::credentials::REDACTED))
            })
        };
        let kept = match !whole.is_empty() && shown.iter().all(agrees) {
            true => Side::new((1..).zip(whole).map(|(number, own)| {
                let (text, is_added) = shown.get(&number).copied().unwrap_or((own, false));
                Some((number, text, is_added))
            })),
            false => Side::new(side('-')),
        };
        Self { kept, removed: Side::new(side('+')) }
    }

    /// Whether a quote is in the file as it is after the change.
    pub fn has(&self, quote: &str) -> bool {
        self.kept.find_all(&parts(quote.lines()), 0).is_some()
    }

    /// The claim with its true place and text, if its quote is here.
    pub fn locate(&self, claim: &Claim) -> Option<Finding> {
        let lines = || {
            claim
                .quote
                .lines()
                .filter(|line| !line.trim_start().starts_with("```") && !line.starts_with("@@"))
        };
        let unmarked = |dropped: char| {
            let kept = lines().map(without_number).filter(move |line| !line.starts_with(dropped));
            parts(kept.map(|line| line.strip_prefix(['+', '-']).unwrap_or(line)))
        };
        let bare = parts([claim.quote.trim().trim_matches('`')].into_iter());
        let on = |side, other| {
            [parts(lines()), unmarked(other), bare.clone()]
                .into_iter()
                .find_map(|it| Side::find_all(side, &it, claim.line))
        };
        let has_changed = |lines: &[SourceLine]| lines.iter().any(|line| line.is_changed);
        let is_meant = |kept: &[SourceLine]| {
            has_changed(kept) || kept.iter().any(|line| line.number == claim.line)
        };
        let (lines, is_removed) = match (on(&self.kept, '-'), on(&self.removed, '+')) {
            (Some(kept), Some(removed)) if has_changed(removed) && !is_meant(kept) => {
                (removed, true)
            }
            (Some(kept), _) => (kept, false),
            (None, removed) => (removed?, true),
        };
        let telling = lines.iter().filter(|line| line.text.contains(char::is_alphanumeric));
        let (side, name) = if is_removed { (&self.removed, "-") } else { (&self.kept, "+") };
        let mark = |line| side.mark(line, name);
        let shown = lines
            .iter()
            .take(SHOWN_LINES)
            .map(|line| text::clip(line.text.trim_end(), SHOWN_CHARS));
        let line = lines[0].number.max(1);
        Some(Finding {
            claim: Claim { line, quote: Vec::from_iter(shown).join("\n"), ..claim.clone() },
            end_line: if is_removed { line } else { lines[lines.len() - 1].number.max(line) },
            is_removed,
            marks: telling.take(MOST_MARKS).map(mark).collect(),
            ..Finding::default()
        })
    }
}

/// Without the `12| ` or `12: ` that our tools put before it.
fn without_number(line: &str) -> &str {
    let rest = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(['|', ':']).filter(|_| rest.len() < line.trim_start().len()).unwrap_or(line)
}

/// What stands between the ellipses, packed.
fn parts<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let whole = lines.map(|line| match packed(line).as_str() {
        "..." | "//..." | "#..." | "[...]" => "…".into(),
        bare => bare.strip_suffix("...").map_or(bare.into(), |start| format!("{start}…")),
    });
    String::from_iter(whole).split('…').filter(|part| !part.is_empty()).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::super::events::{ChangedFile, Hunk};
    use super::*;

    const WHOLE: &str =
        "fn a() {\n    x.unwrap();\n}\n\nfn b() {\n    x.unwrap();\n    go(1,\n       2);\n}\n";

    fn place(whole: Option<&str>, line: usize, quote: &str) -> Option<(usize, usize, bool)> {
        let change = ChangeTaken {
            files: vec![ChangedFile { path: "a.rs".into(), ..ChangedFile::default() }],
            hunks: vec![Hunk {
                file: 0,
                old: 5,
                new: 5,
                text: " fn b() {\n-    check(x)?;\n+    x.unwrap();\n".into(),
            }],
            ..ChangeTaken::default()
        };
        let claim = Claim { line, quote: quote.into(), ..Claim::default() };
        Code::new(&change, "a.rs", whole)
            .locate(&claim)
            .map(|it| (it.claim.line, it.end_line, it.is_removed))
    }

    #[test]
    fn a_quote_is_found_however_a_model_copies_it() {
        for (line, quote, meant) in [
            (999, "x.unwrap()", Some((6, 6, false))),
            (2, "`x.unwrap()`", Some((2, 2, false))),
            (0, "go(1, 2);", Some((7, 8, false))),
            (0, "```rust\r\n5| fn b() {\r\n6|     x.unwrap();\r\n```", Some((5, 6, false))),
            (0, "-    check(x)?;\n+    x.unwrap();", Some((6, 6, false))),
            (0, "fn b() {\n    ...\n    go(1,", Some((5, 5, false))),
            (0, "check(x)?;", Some((6, 6, true))),
            (6, "x.expect()", None),
            (6, "fn b() {\n...\ninvented();", None),
            (3, "}", None),
            (3, "", None),
        ] {
            assert_eq!(place(Some(WHOLE), line, quote), meant, "{quote}");
        }
    }

    #[test]
    fn a_removed_line_is_not_taken_for_its_like_elsewhere() {
        let whole = WHOLE.replacen("x.unwrap();", "check(x)?;", 1);
        assert_eq!(place(Some(&whole), 6, "check(x)?;"), Some((6, 6, true)));
        assert_eq!(place(Some(&whole), 2, "check(x)?;"), Some((2, 2, false)));
    }

    #[test]
    fn a_file_that_is_no_longer_as_reviewed_is_not_believed() {
        let edited = format!("later();\n{WHOLE}");
        assert_eq!(place(Some(&edited), 1, "later();"), None);
        assert_eq!(place(Some(&edited), 1, "x.unwrap();"), Some((6, 6, false)));
    }
}
