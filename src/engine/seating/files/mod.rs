//! Reads the project files that a caller wants seats to see.

mod find;
mod lines;
mod panel;

use std::collections::HashSet;
use std::io::Read;

use camino::Utf8PathBuf;
use find::{Named, ProjectFile};
pub use lines::Lines;
pub(in crate::engine) use panel::Readers;

use super::Seating;
use crate::base::{credentials, limits, text};
use crate::engine::{Caller, Error, Result};
use crate::model::{Media, MediaKind};
use crate::os::disk;
use crate::os::disk::{IoContext, ReadError};
use crate::session::Session;
use crate::session::event::ContextFile;

const ALL_MEDIA: &str = "The size of the images and PDFs";
const NAMED_IN_A_NOTICE: usize = 5;

/// A file's text, or a part of it.
struct Excerpt {
    /// Its path in the project, with its lines if it is a part.
    name: String,
    first_line: usize,
    text: String,
    /// If it is an image or a PDF. `text` then only says so.
    media: Option<Media>,
}

impl Excerpt {
    fn shown(&self) -> String {
        if self.media.is_some() {
            self.text.clone()
        } else {
            lines::numbered(&self.text, self.first_line)
        }
    }
}

impl Seating {
    /// `context_bytes` is what the context already holds; the files share its limit. A file that
    /// is named must be attached, and one that a folder or a glob brings may be skipped.
    pub(in crate::engine) fn read_files(
        &self,
        caller: &Caller,
        written: &[String],
        mut context_bytes: usize,
    ) -> Result<Vec<ContextFile>> {
        let (mut files, mut known) = (Vec::new(), HashSet::new());
        let mut media_bytes = 0;
        let mut add = |excerpt: Excerpt| -> Result<()> {
            if !known.contains(&excerpt.name) {
                let total = context_bytes + excerpt.name.len() + excerpt.text.len();
                limits::CONTEXT.check("The context with its files", total)?;
                let all_media = media_bytes + excerpt.media.as_ref().map_or(0, |it| it.bytes);
                limits::MEDIA.check(ALL_MEDIA, all_media)?;
                (context_bytes, media_bytes) = (total, all_media);
                known.insert(excerpt.name.clone());
                files.push(ContextFile {
                    text: excerpt.shown(),
                    path: excerpt.name,
                    media: excerpt.media,
                });
            }
            Ok(())
        };
        let items = self.items(written);
        limits::CONTEXT_FILES.check("The number of files", items.len())?;
        for given in items {
            let named = self.classify(given)?;
            let is_folder = matches!(named, Named::Folder(_));
            let found = match named {
                Named::File(path, lines) => {
                    add(self.excerpt(caller, &self.project_file(caller, given, &path, lines)?)?)?;
                    continue;
                }
                Named::Folder(folder) => self.files_in(caller, given, &folder)?,
                Named::Glob => self.files_matching(caller, given)?,
            };
            let skipped = self.read_each(caller, given, &found, |file| {
                add(if is_folder {
                    self.text_of(caller, file)?
                } else {
                    self.excerpt(caller, file)?
                })
            });
            match skipped {
                Some(Skipped { note, is_all: true }) => return Err(Error::Invalid(note)),
                Some(Skipped { note, .. }) => caller.notify(note),
                None => {}
            }
        }
        Ok(files)
    }

    /// For a session that has begun, without those that its seats have before them already.
    pub(in crate::engine) fn unseen(
        caller: &Caller,
        session: &Session,
        files: &[ContextFile],
    ) -> Vec<ContextFile> {
        let shown: HashSet<&ContextFile> = session.files_in_view().collect();
        let (seen, unseen): (Vec<_>, Vec<_>) = files.iter().partition(|file| shown.contains(file));
        if !seen.is_empty() {
            let names: Vec<String> = seen.iter().map(|file| file.path.clone()).collect();
            caller.notify(format!(
                "Not sent again, being attached and unchanged: {}.",
                some_of(&names)
            ));
        }
        unseen.into_iter().cloned().collect()
    }

    /// Gives `take` each file that a folder or a glob has brought.
    fn read_each(
        &self,
        caller: &Caller,
        given: &str,
        found: &[Utf8PathBuf],
        mut take: impl FnMut(&ProjectFile) -> Result<()>,
    ) -> Option<Skipped> {
        let (within, beyond) = found.split_at(found.len().min(limits::FOUND_FILES.max));
        let mut skipped = Vec::new();
        for path in within {
            let name = self.config.places.portable(path);
            if let Err(error) =
                self.project_file(caller, &name, path, None).and_then(|file| take(&file))
            {
                skipped.push(format!("{name} ({})", why_not(&error)));
            }
        }
        let is_all = skipped.len() == within.len();
        if !beyond.is_empty() {
            skipped.insert(0, format!("all after the first {}", limits::FOUND_FILES));
        }
        let given =
            self.config.secrets.scrub(crate::engine::admit::Admit::as_logged(&*self.config, given));
        let note = format!("{given} has files that are left out: {}.", some_of(&skipped));
        (!skipped.is_empty()).then_some(Skipped { note, is_all })
    }

    fn excerpt(&self, caller: &Caller, file: &ProjectFile) -> Result<Excerpt> {
        let ProjectFile { path, relative, lines } = file;
        let (mut opened, mut start) = (std::fs::File::open(path).doing("read", path)?, Vec::new());
        opened
            .by_ref()
            .take(MediaKind::SIGNATURE_BYTES as u64)
            .read_to_end(&mut start)
            .doing("read", path)?;
        let Some(kind) = MediaKind::of(&start) else { return self.text_of(caller, file) };
        if lines.is_some() {
            return Err(Error::Invalid(format!(
                "{relative} is {}, and has no lines. Name it alone.",
                kind.noun()
            )));
        }
        let bytes = disk::read_from(start.chain(opened), path, limits::MEDIA)?;
        let text = format!("It is {}.", kind.noun());
        Ok(Excerpt {
            name: relative.clone(),
            first_line: 1,
            text,
            media: Media::new(relative, &bytes),
        })
    }

    /// A folder brings only text, since its logos and icons are seldom meant.
    fn text_of(
        &self,
        caller: &Caller,
        ProjectFile { path, relative, lines }: &ProjectFile,
    ) -> Result<Excerpt> {
        let file = std::fs::File::open(path).doing("read", path)?;
        let limit = if lines.is_some() { limits::RANGED_FILE } else { limits::FILE };
        let decoded = disk::read_any_text(file, path, limit)?;
        if let Some(caveat) = decoded.caveat() {
            caller.notify(format!("{relative} {caveat}."));
        }
        // Before it is cut, since half a key is not recognised.
        let (whole, mut masked) = credentials::mask(&self.config.secrets.scrub(decoded.text));
        let Some(lines) = lines else {
            caller.tell_of_masking(relative, &masked);
            return Ok(Excerpt { name: relative.clone(), first_line: 1, text: whole, media: None });
        };
        let count = whole.lines().count();
        let range = lines.within(count).ok_or_else(|| {
            Error::Invalid(format!(
                "Cannot attach {relative}, {lines}: it has only {}. Name lines that it has.",
                text::counted(count, "line")
            ))
        })?;
        masked.retain(|line| range.contains(line));
        caller.tell_of_masking(relative, &masked);
        let (first_line, last_line) = range.into_inner();
        let text = whole.split_inclusive('\n').take(last_line).skip(first_line - 1).collect();
        Ok(Excerpt {
            name: format!("{relative}:{first_line}-{last_line}"),
            first_line,
            text,
            media: None,
        })
    }
}

/// What a folder or a glob has that is not attached.
struct Skipped {
    note: String,
    is_all: bool,
}

fn some_of(items: &[String]) -> String {
    match items.split_at_checked(NAMED_IN_A_NOTICE) {
        Some((first, rest @ [_, ..])) => format!("{}, and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// Without the paths of this machine, since it may go into the log.
fn why_not(error: &Error) -> String {
    match error {
        Error::Unattachable { why, .. } => (*why).into(),
        Error::Invalid(why) => why.trim_end_matches('.').into(),
        Error::TooLarge(over) => format!("no room is left within {}", over.limit),
        Error::Read(ReadError::TooLarge(over)) => format!("it is over {}", over.limit),
        Error::Read(ReadError::Undecodable(..)) => "it is binary".into(),
        _ => "it is missing or cannot be read".into(),
    }
}
