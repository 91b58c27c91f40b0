//! What of a change goes to the seats: not its secrets, nor what no person wrote.

use std::collections::HashSet;

use camino::Utf8Path;
use sha2::{Digest, Sha256};

use super::source::{Taken, Taker};
use crate::base::credentials::{self, REDACTED};
use crate::base::{limits, text};
use crate::engine::{Error, Result};
use crate::session::format::review::events::{
    ChangeTaken, ChangedFile, Claim, Credential, Hunk, LeftOut, Severity,
};
use crate::session::format::review::patch::FilePatch;
use crate::setup::config::slashed;

pub(super) const STORE: &str = "a store";
const LOCK_FILES: [&str; 8] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "go.sum",
    "packages.lock.json",
    "Package.resolved",
    "gradle.lockfile",
    ".terraform.lock.hcl",
];
const GENERATED_ENDINGS: [&str; 8] =
    [".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", ".g.dart", ".designer.cs"];
/// How far into a file a generator says so.
const HEADER_LINES: usize = 5;
const SAMPLE_CHARS: usize = 100_000;

/// Why a file is not reviewed, and whether it should have been.
type Reason = (&'static str, bool);

impl Taker<'_> {
    pub async fn select(
        &self,
        Taken { mut change, patches, untracked, .. }: Taken,
    ) -> Result<ChangeTaken> {
        let paths = patches.iter().map(|it| &it.file.path).chain(&untracked);
        let (generated, mut bytes, mut named) =
            (self.marked_generated(&Vec::from_iter(paths)).await, 0, HashSet::new());
        let new_files = untracked.into_iter().map(|path| {
            let file = ChangedFile {
                path,
                is_new: true,
                notes: vec!["new file".into()],
                ..ChangedFile::default()
            };
            (FilePatch { file, ..FilePatch::default() }, true)
        });
        for (mut patch, is_untracked) in
            patches.into_iter().map(|patch| (patch, false)).chain(new_files)
        {
            let store = self
                .view
                .store_of(patch.file.path.as_str().into())
                .map(|it| format!("{}/", slashed(it)));
            let reason = (store.as_ref().map(|_| (STORE, false)))
                .or_else(|| self.by_name(&patch.file, &generated))
                .or_else(|| is_untracked.then(|| self.read_new(&mut patch).err()).flatten())
                .or_else(|| by_content(&patch));
            match (reason, store.unwrap_or_else(|| patch.file.path.clone())) {
                (Some((why, is_missed)), path) => {
                    change.left_out.extend(named.insert(path.clone()).then(|| LeftOut {
                        path,
                        why: why.into(),
                        is_missed,
                    }))
                }
                (None, _) => {
                    bytes += patch.hunks.iter().map(|hunk| hunk.text.len()).sum::<usize>()
                        + patch.file.path.len();
                    limits::DIFF.check("The change", bytes).map_err(|over| Error::Conflict(format!("{over} Review it a commit at a time, or have git ignore what is not source.")))?;
                    self.add(&mut change, patch);
                }
            }
        }
        Ok(change)
    }

    async fn marked_generated(&self, paths: &[&String]) -> HashSet<String> {
        let Some(git) = &self.git else { return HashSet::new() };
        let is_doubtful = has_new_attributes(paths);
        let paths: String = paths
            .iter()
            .filter(|it| !it.starts_with('/') && !it.starts_with("../") && !is_doubtful(it))
            .flat_map(|path| [path, "\0"])
            .collect();
        let said = git
            .run_with(&["check-attr", "-z", "--stdin", "linguist-generated"], paths.as_bytes())
            .await
            .unwrap_or_default();
        let said = String::from_utf8_lossy(&said);
        let fields = Vec::from_iter(said.split('\0'));
        fields
            .as_chunks()
            .0
            .iter()
            .filter(|[_, _, value]| ["set", "true"].contains(value))
            .map(|[path, ..]| (*path).into())
            .collect()
    }

    fn by_name(&self, file: &ChangedFile, generated: &HashSet<String>) -> Option<Reason> {
        let name = Utf8Path::new(&file.path).file_name().unwrap_or_default();
        let why = if file
            .renamed_from
            .iter()
            .chain([&file.path])
            .any(|path| self.view.is_off_limits(path.as_str().into()))
        {
            "may hold secrets"
        } else if LOCK_FILES.contains(&name) || name.ends_with(".lock") {
            "a lock file"
        } else if generated.contains(&file.path)
            || GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending))
        {
            "generated"
        } else {
            return None;
        };
        Some((why, false))
    }

    /// Makes a hunk of a file that git does not track.
    fn read_new(&self, patch: &mut FilePatch) -> Result<(), Reason> {
        let path = Utf8Path::new(&patch.file.path);
        let bytes = match self.view.root.join(path).read_link_utf8() {
            Ok(target) => format!("A link to {target}").into_bytes(),
            Err(_) if patch.file.path.ends_with('/') => return Err(("another repository", false)),
            Err(_) => self.view.read(path).map_err(|_| ("cannot be read", true))?,
        };
        let decoded =
            text::decode_any(&bytes).ok().filter(|_| crate::model::MediaKind::of(&bytes).is_none());
        let is_doubtful = decoded.is_none();
        let text = decoded.map_or_else(|| without_nuls(&bytes), |it| it.text);
        if is_doubtful && !reads_as_text(&text) {
            return Err(("binary", false));
        }
        patch.hunks.push(Hunk {
            file: 0,
            old: 1,
            new: 1,
            text: text.lines().flat_map(|line| ["+", line, "\n"]).collect(),
        });
        Ok(())
    }

    fn add(&self, change: &mut ChangeTaken, FilePatch { file, hunks, .. }: FilePatch) {
        let (index, before) = (change.files.len(), change.hunks.len());
        for hunk in hunks {
            let masked = self.masked(&hunk);
            // A key of many lines is one finding.
            let mut was_masked = false;
            for (line, plain) in masked.lines().zip(hunk.lines()) {
                let is_masked = line.text != plain.text;
                let goes_on =
                    was_masked && !line.text.replace(REDACTED, "").contains(char::is_alphanumeric);
                if is_masked && !goes_on && line.mark == '+' {
                    let check = text::hex(&Sha256::digest(plain.text.trim())[..2]);
                    change.credentials.push(Credential {
                        claim: credential(&file.path, line.new, line.text),
                        check,
                    });
                }
                was_masked = is_masked && line.mark == '+';
            }
            change.hunks.push(Hunk { file: index, ..masked });
        }
        if change.hunks.len() == before {
            change.hunks.push(Hunk { file: index, ..Hunk::default() });
        }
        change.files.push(file);
    }

    /// Without the marks, which a key of many lines would swallow.
    fn masked(&self, hunk: &Hunk) -> Hunk {
        let bare: String =
            ["@@ -\n"].into_iter().chain(hunk.lines().flat_map(|line| [line.text, "\n"])).collect();
        let masked = credentials::mask(&self.view.config.secrets.scrub(bare)).0;
        let lines = hunk.lines().zip(masked.split('\n').skip(1).chain(std::iter::repeat("")));
        Hunk { text: lines.map(|(line, text)| format!("{}{text}\n", line.mark)).collect(), ..*hunk }
    }
}

/// Whether a change to `paths` sets a file's attributes. Those are not believed, or it could call
/// its own files generated.
fn has_new_attributes(paths: &[&String]) -> impl Fn(&str) -> bool + use<> {
    let folders = paths
        .iter()
        .filter_map(|path| Some(path.to_lowercase().strip_suffix(".gitattributes")?.to_owned()));
    let folders = Vec::from_iter(folders);
    move |path| folders.iter().any(|folder| path.to_lowercase().starts_with(folder))
}

pub(super) fn without_nuls(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

/// One stray byte must not take a source file out of its review.
pub(super) fn reads_as_text(text: &str) -> bool {
    let is_odd =
        |c: &char| *c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace());
    let sample = || text.chars().take(SAMPLE_CHARS);
    sample().any(char::is_alphanumeric) && sample().filter(is_odd).count() * 20 <= sample().count()
}

fn by_content(patch: &FilePatch) -> Option<Reason> {
    let mut header = patch
        .hunks
        .iter()
        .take(1)
        .flat_map(Hunk::lines)
        .filter(|line| line.mark != '-' && line.new <= HEADER_LINES);
    // A change cannot take a file out of its review by adding the words to it.
    let says_so = header.any(|line| {
        let declares = |(before, _): (&str, &str)| {
            !before.contains(char::is_alphabetic)
                || [" is", "ally"].iter().any(|it| before.trim_end().ends_with(it))
        };
        let is_marked = line.text.split_once("@generated").is_some_and(declares)
            || (line.text.contains("Code generated") && line.text.contains("DO NOT EDIT"));
        is_marked && (line.mark == ' ' || patch.file.is_new)
    });
    [
        (patch.is_submodule, ("a submodule", false)),
        (patch.is_binary, ("binary", false)),
        (
            patch.is_unreadable || patch.file.path.is_empty(),
            ("its diff is missing, cut short, damaged or a merge's", true),
        ),
        (says_so, ("generated", false)),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}

fn credential(path: &str, line: usize, text: &str) -> Claim {
    Claim {
        path: path.into(),
        line,
        severity: Severity::High,
        title: "What looks like a credential is added".into(),
        quote: text.into(),
        why: format!(
            "Whoever can read the repository can use it. No model or log got it: it is {REDACTED} here."
        ),
        fix: "Read it from the environment, and revoke it if it has been pushed.".into(),
    }
}
