//! Reads a unified diff, as git and `diff -u` write it or as someone has pasted it, and writes one.

use std::fmt::Write;

use super::events::{ChangeTaken, ChangedFile, Hunk, Span};

const NO_FILE: &str = "/dev/null";
/// Trimming a text takes up to this many blank lines of context off its last hunk.
const CONTEXT_LINES: usize = 3;

/// One file's part of a diff.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FilePatch {
    pub file: ChangedFile,
    pub hunks: Vec<Hunk>,
    pub is_binary: bool,
    pub is_submodule: bool,
    /// Some of it is missing or damaged, or it is a merge's.
    pub is_unreadable: bool,
}

pub fn parse(diff: &str) -> Vec<FilePatch> {
    let lines: Vec<&str> = diff.lines().collect();
    let (mut patches, mut at, mut has_git_header) = (Vec::<FilePatch>::new(), 0, false);
    while let Some(line) = lines.get(at) {
        at += 1;
        if let Some((kind, paths)) =
            line.strip_prefix("diff --").and_then(|rest| rest.split_once(' '))
            && ["git", "cc", "combined"].contains(&kind)
        {
            let path = if kind == "git" {
                Some(path_in_header(paths.trim_end()))
                    .filter(|it| !it.is_empty())
                    .unwrap_or_else(|| path_in_header(paths))
            } else {
                unquoted(paths)
            };
            let file = ChangedFile { path, ..ChangedFile::default() };
            patches.push(FilePatch { file, is_unreadable: kind != "git", ..FilePatch::default() });
            has_git_header = true;
        } else if starts_file(&lines[at - 1..]) {
            if !std::mem::take(&mut has_git_header) {
                patches.push(FilePatch::default());
            }
            if let Some(patch) = patches.last_mut() {
                name(&mut patch.file, &line[4..], &lines[at][4..]);
                patch.is_unreadable |= lines[at + 1..]
                    .iter()
                    .find(|it| !it.trim().is_empty())
                    .is_none_or(|it| counts(it).is_none());
            }
            at += 1;
        } else if let Some(patch) = only_named(line).filter(|it| !(has_git_header && it.is_binary))
        {
            patches.push(patch);
        } else if let Some(patch) = patches.last_mut() {
            match counts(line) {
                Some(counts) => at += read_hunk(patch, counts, &lines[at..]),
                None if has_git_header => read_note(patch, line),
                None => {}
            }
        }
    }
    patches
}

/// What `diff -r` says of a file that it does not show.
fn only_named(line: &str) -> Option<FilePatch> {
    let mut patch = FilePatch::default();
    if let Some((folder, file)) = line.strip_prefix("Only in ").and_then(|it| it.split_once(": ")) {
        (patch.file.path, patch.is_unreadable) = (format!("{folder}/{file}"), true);
    } else {
        let (old, new) =
            line.strip_prefix("Binary files ")?.strip_suffix(" differ")?.split_once(" and ")?;
        name(&mut patch.file, old, new);
        patch.is_binary = true;
    }
    Some(patch)
}

fn starts_file(lines: &[&str]) -> bool {
    matches!(lines, [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "))
}

fn name(file: &mut ChangedFile, old: &str, new: &str) {
    // `diff -u` puts a time after a tab.
    let [old, new] =
        [old, new].map(|path| unquoted(path.split('\t').next().unwrap_or(path).trim_end()));
    (file.is_new, file.is_deleted) =
        (file.is_new || old == NO_FILE, file.is_deleted || new == NO_FILE);
    if file.path.is_empty() {
        file.path = match (old.split_once('/'), new.split_once('/')) {
            (Some((one, path)), Some((other, same))) if one != other && path == same => path,
            _ if file.is_deleted => old.strip_prefix("a/").unwrap_or(&old),
            _ => new.strip_prefix("b/").unwrap_or(&new),
        }
        .trim_start_matches("./")
        .into();
    }
}

/// Of `a/x b/x`, with any prefixes or none. A rename's is empty, and comes from a later line.
fn path_in_header(paths: &str) -> String {
    let Some((old, new)) = paths.split_at_checked(paths.len() / 2) else { return String::new() };
    let (old, new) = (unquoted(old), unquoted(new.strip_prefix(' ').unwrap_or(new)));
    match (old.split_once('/'), new.split_once('/')) {
        _ if old == new => new,
        (Some((_, path)), Some((_, same))) if path == same => path.into(),
        _ => String::new(),
    }
}

/// Git quotes a name as C would, with its bytes in octal.
fn unquoted(name: &str) -> String {
    let Some(inner) = name.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return name.into();
    };
    let (mut bytes, mut rest) = (Vec::new(), inner.as_bytes());
    loop {
        let (byte, used) = match rest {
            [] => return String::from_utf8_lossy(&bytes).into(),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', other, ..] => (*other, 2),
            [other, ..] => (*other, 1),
        };
        bytes.push(byte);
        rest = &rest[used..];
    }
}

fn read_note(patch: &mut FilePatch, line: &str) {
    let file = &mut patch.file;
    let after =
        |words: [&str; 2]| words.iter().find_map(|word| line.strip_prefix(word)).map(unquoted);
    if let Some(from) = after(["rename from ", "copy from "]) {
        file.renamed_from = Some(from);
    } else if let Some(to) = after(["rename to ", "copy to "]) {
        file.path = to;
    } else if ["new file mode", "deleted file mode", "old mode", "new mode"]
        .iter()
        .any(|it| line.starts_with(it))
    {
        file.is_new |= line.starts_with("new file");
        file.is_deleted |= line.starts_with("deleted");
        file.notes.push(line.into());
    }
    patch.is_binary |= line.starts_with("Binary files ") || line == "GIT binary patch";
    patch.is_submodule |= line.ends_with(" 160000");
}

/// The start and the length of each side, from `@@ -1,3 +1,4 @@`.
fn counts(line: &str) -> Option<[(usize, usize); 2]> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let side = |side: &str| {
        let (start, count) = side.split_once(',').unwrap_or((side, "1"));
        let (start, count) = (start.parse::<u32>().ok()? as usize, count.parse().ok()?);
        // An empty side is numbered by the line before it.
        Some((start + usize::from(count == 0), count))
    };
    Some([side(old)?, side(new)?])
}

/// Returns how many lines it took. Within the counts, `--- a` is a removed line and no header.
fn read_hunk(
    patch: &mut FilePatch,
    [(old, mut old_left), (new, mut new_left)]: [(usize, usize); 2],
    lines: &[&str],
) -> usize {
    let (mut text, mut taken) = (String::new(), 0);
    while let Some(line) = lines.get(taken) {
        let is_counted = old_left.max(new_left) > 0;
        let mark = match line.bytes().next() {
            Some(b'\\') => None,
            None if is_counted => Some(' '),
            // Counts that were written by hand are often too low.
            _ if !is_counted && (starts_file(&lines[taken..]) || line.trim_end() == "--") => break,
            Some(mark @ (b' ' | b'+' | b'-')) => Some(char::from(mark)),
            _ => break,
        };
        if let Some(mark) = mark {
            old_left = old_left.saturating_sub((mark != '+').into());
            new_left = new_left.saturating_sub((mark != '-').into());
            let _ = writeln!(text, "{mark}{}", line.get(1..).unwrap_or(""));
        }
        taken += 1;
    }
    // Counts may be a little too high too, but only if nothing of the hunk follows.
    let has_ended = match &lines[taken..] {
        [next, ..] if next.starts_with("@@ ") || next.starts_with("diff ") => true,
        [_, after, ..] if after.starts_with([' ', '+', '-']) => old_left.max(new_left) == 0,
        _ => old_left == new_left,
    };
    let changes_nothing = text.lines().all(|line| line.starts_with(' '));
    patch.is_unreadable |= !has_ended || old_left.max(new_left) > CONTEXT_LINES || changes_nothing;
    patch.hunks.push(Hunk { file: 0, old, new, text });
    taken
}

/// One line of a hunk, with the numbers that it has or would have on each side.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub mark: char,
    pub text: &'a str,
    pub old: usize,
    pub new: usize,
}

impl Hunk {
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let (mut old, mut new) = (self.old, self.new);
        self.text.split_terminator('\n').map(move |line| {
            let mut chars = line.chars();
            let line = Line { mark: chars.next().unwrap_or(' '), text: chars.as_str(), old, new };
            old = old.saturating_add((line.mark != '+').into());
            new = new.saturating_add((line.mark != '-').into());
            line
        })
    }

    /// In pieces of about `bytes`, so that a seat with a small window can be given them apart.
    pub fn split(&self, bytes: usize) -> Vec<Self> {
        let mut pieces: Vec<Self> = Vec::new();
        for line in self.lines() {
            if pieces.last().is_none_or(|piece| piece.text.len() + line.text.len() > bytes) {
                pieces.push(Self {
                    file: self.file,
                    old: line.old,
                    new: line.new,
                    text: String::new(),
                });
            }
            pieces.last_mut().into_iter().for_each(|piece| {
                piece.text.extend([line.mark.encode_utf8(&mut [0; 4]), line.text, "\n"])
            });
        }
        pieces
    }
}

impl ChangeTaken {
    /// Some of its hunks, as a diff.
    pub fn diff(&self, span: Span) -> String {
        let mut diff = String::new();
        for hunks in span.of(&self.hunks).chunk_by(|one, other| one.file == other.file) {
            let Some(file) = self.files.get(hunks[0].file) else { continue };
            let (new, old) = (&file.path, file.renamed_from.as_ref().unwrap_or(&file.path));
            let _ = writeln!(diff, "diff --git a/{old} b/{new}");
            file.notes.iter().for_each(|note| diff.extend([note, "\n"]));
            diff.extend(
                file.renamed_from.iter().map(|old| format!("rename from {old}\nrename to {new}\n")),
            );
            for hunk in hunks.iter().filter(|hunk| !hunk.text.is_empty()) {
                let [old, new] = [(hunk.old, '+'), (hunk.new, '-')].map(|(start, other)| {
                    let count = hunk.lines().filter(|line| line.mark != other).count();
                    format!("{},{count}", start.saturating_sub((count == 0).into()))
                });
                let _ = write!(diff, "@@ -{old} +{new} @@\n{}", hunk.text);
            }
        }
        diff
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(diff: &str) -> Vec<String> {
        let describe = |it: FilePatch| {
            let marks: String =
                it.hunks.iter().flat_map(Hunk::lines).map(|line| line.mark).collect();
            let from = it.file.renamed_from.map(|from| from + ">").unwrap_or_default();
            format!("{from}{}[{marks}]{}", it.file.path, if it.is_unreadable { "?" } else { "" })
        };
        parse(diff).into_iter().map(describe).collect()
    }

    #[test]
    fn reads_diffs_as_they_are_written_and_pasted() {
        for (diff, meant) in [
            (
                "diff --git a/a b.rs b/a b.rs\n--- a/a b.rs\t\n+++ b/a b.rs\t\n@@ -1,2 +1,2 @@\n--- x\n+++ y\n z\n",
                &["a b.rs[-+ ]"][..],
            ),
            (
                "diff --git \"a/\\303\\251\" \"b/\\303\\251\"\r\n--- \"a/\\303\\251\"\r\n+++ \"b/\\303\\251\"\r\n@@ -1 +1 @@\r\n-a\r\n\\ No newline\r\n+b\r\n",
                &["é[-+]"],
            ),
            (
                "diff --git a/old b/newer\nrename from old\nrename to newer\ndiff --git src/x src/x\nold mode 100644\n",
                &["old>newer[]", "src/x[]"],
            ),
            (
                "--- before/x.c\t2026\n+++ after/x.c\t2026\n@@ -1,3 +1,3 @@\n\n-a\n+b\n\n--- a/y\n+++ /dev/null\n@@ -1 +0,0 @@\n-y",
                &["x.c[ -+ ]", "y[-]"],
            ),
            (
                "Subject: x\n---\n x | 2\ndiff --git i/x w/x\n--- i/x\n+++ w/x\n@@ -1 +1 @@\n-a\n+b\n+c\n-- \n2.47\n",
                &["x[-++]"],
            ),
            ("--- a/x\n+++ b/x\n@@ -1,9 +1,20 @@\n a\n+b\n", &["x[ +]?"]),
            ("--- a/x\n+++ b/x\n@@ -1,2 +1,4 @@\n a\n+b(1,\n2)\n+c\n d\n", &["x[ +]?"]),
            (
                "--- a/x\n+++ b/x\n@@ -1 +1,40 @@\n a\n+b\n[cut]\ndiff --git a/y b/y \n--- a/y\n+++ b/y\n",
                &["x[ +]?", "y[]?"],
            ),
            ("--- a/x\n+++ b/x\n@@ -1 +1 @@\n  [-a-]{+b+}\n", &["x[ ]?"]),
            ("```diff\n--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n-a\n+b\n```\n", &["x[-+]"]),
            ("Only in new: y.c\nBinary files old/z and new/z differ\n", &["new/y.c[]?", "z[]"]),
            ("diff --cc x\n@@@ -1 -1 +1 @@@\n", &["x[]?"]),
            ("No diff at all.\n", &[]),
        ] {
            assert_eq!(summary(diff), meant, "{diff}");
        }
    }

    #[test]
    fn a_split_hunk_keeps_every_line_and_its_numbers() {
        let hunk = Hunk { file: 0, old: 10, new: 20, text: " a\n-b\n+c\n+d\n e\n".repeat(9) };
        let numbered =
            |hunk: &Hunk| Vec::from_iter(hunk.lines().map(|it| (it.mark, it.old, it.new)));
        let pieces = hunk.split(10);
        assert!(pieces.len() > 9);
        assert_eq!(Vec::from_iter(pieces.iter().flat_map(numbered)), numbered(&hunk));
    }
}
