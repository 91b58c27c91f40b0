//! What a store tells git: what to ignore, how to merge, and what a pull request may fold.

use super::Store;
use crate::base::limits;
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability, IoContext};

const GITIGNORE: &[&str] = &["/local/", "/personal/", "/salvage/", ".tmp-*"];
const ON_AN_OLDER_BRANCH: &[&str] = &[
    "# Another branch has these three. Checking it out replaces them.",
    "/.gitignore",
    "/.gitattributes",
    "/store.json",
];
const COPIES_ON_AN_OLDER_BRANCH: &[&str] = &[
    "# And these, which are copies of the logs in git's own folder.",
    "/collections/",
    "/usage/",
    "/workspace.jsonl",
    "/backlog.md",
];
const GENERATED: &str = "*.jsonl linguist-generated=true";
const GITATTRIBUTES: &[&str] = &[
    "*.jsonl text eol=lf",
    GENERATED,
    "/transcripts/*.md text eol=lf",
    "/collections/*.jsonl merge=union",
    "/usage/*.jsonl merge=union",
    "/workspace.jsonl merge=union",
    "/backlog.md text eol=lf merge=union",
];

impl Store {
    /// Git refuses to go back to a branch over files of the same names, unless it ignores them.
    pub(super) fn make_way_for_other_branch(&self) -> Result<(), DiskError> {
        let copies = if self.shared.is_some() { COPIES_ON_AN_OLDER_BRANCH } else { &[] };
        add_missing_lines(&self.root.join(".gitignore"), &[ON_AN_OLDER_BRANCH, copies].concat())
            .map(drop)
    }

    pub(super) fn write_git_rules(&self) -> Result<(), DiskError> {
        let is_new = !self.exists();
        for (name, rules) in [(".gitignore", GITIGNORE), (".gitattributes", GITATTRIBUTES)] {
            let file = self.root.join(name);
            // Once the store exists, these files are the user's to edit.
            if is_new || !file.exists() {
                add_missing_lines(&file, rules)?;
            }
        }
        // Nobody has edited one that is as an earlier version wrote it.
        let older: String = GITATTRIBUTES
            .iter()
            .filter(|rule| **rule != GENERATED)
            .flat_map(|rule| [rule, "\n"])
            .collect();
        if self
            .root
            .join(".gitattributes")
            .read_start(older.len() + 1)
            .is_ok_and(|it| it == older.as_bytes())
        {
            self.mark_logs_as_generated()?;
        }
        Ok(())
    }

    /// Returns the file that it changed, if it had to.
    pub fn ignore_collections(&self) -> Result<Option<Confined>, DiskError> {
        let file = self.root.join(".gitignore");
        Ok(add_missing_lines(&file, &["/collections/"])?.then_some(file))
    }

    /// For a store that was made without that rule. Returns the file that it changed, if it had to.
    pub fn mark_logs_as_generated(&self) -> Result<Option<Confined>, DiskError> {
        let file = self.root.join(".gitattributes");
        Ok(add_missing_lines(&file, &[GENERATED])?.then_some(file))
    }
}

/// The folder may be one that already has rules of its own. Returns whether any line was missing.
fn add_missing_lines(file: &Confined, lines: &[&str]) -> Result<bool, DiskError> {
    let bytes = match file.read(limits::FILE) {
        Err(error) if error.is_not_found() => Vec::new(),
        bytes => bytes?,
    };
    let mut text = std::io::read_to_string(&bytes[..]).doing("read", file.shown())?;
    let known = text.len();
    for line in lines {
        if !text.lines().any(|present| present == *line) {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.push_str(line);
            text.push('\n');
        }
    }
    if text.len() > known {
        file.replace(text.as_bytes(), Durability::Synced)?;
    }
    Ok(text.len() > known)
}
