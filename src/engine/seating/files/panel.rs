//! Puts files to a panel: by name to seats that can open them, and with their text to the others.

use std::collections::HashSet;

use super::find::{Named, ProjectFile};
use super::{ALL_MEDIA, Excerpt, lines, why_not};
use crate::base::limits;
use crate::engine::admit::Admit;
use crate::engine::seating::Seating;
use crate::engine::{Caller, Error, Result};
use crate::model::Media;
use crate::os::disk::Stamp;
use crate::session::event::Question;

/// Which of a panel's seats can open files for themselves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum Readers {
    All,
    Some,
    None,
}

/// A question's files, as far as they have been gathered.
struct Attached {
    readers: Readers,
    listed: String,
    quoted: String,
    names: HashSet<String>,
    room: usize,
    left_out: Vec<String>,
    media: Vec<Media>,
}

impl Attached {
    fn quote(&mut self, Excerpt { name, first_line, text, media }: Excerpt) -> Result<()> {
        if self.names.contains(&name) {
            return Ok(());
        }
        limits::MEDIA.check(ALL_MEDIA, self.media.iter().chain(&media).map(|it| it.bytes).sum())?;
        self.names.insert(name.clone());
        if let Some(media) = media {
            self.quoted += &format!("<file path=\"{name}\">\n{text}\n</file>\n");
            self.media.push(media);
            return Ok(());
        }
        let limit = if self.room < limits::INLINED_FILE.max {
            limits::INLINED
        } else {
            limits::INLINED_FILE
        };
        let head = &text[..text.floor_char_boundary(self.room.min(limit.max))];
        self.room -= head.len();
        self.quoted +=
            &format!("<file path=\"{name}\">\n{}</file>\n", lines::numbered(head, first_line));
        if head.len() < text.len() {
            self.left_out.push(format!(
                "{name} is cut after {} of {} bytes, at the limit of {limit}.",
                head.len(),
                text.len()
            ));
        }
        Ok(())
    }

    /// CLIs run at the project's root, wherever the path was given from.
    fn list(&mut self, ProjectFile { path, relative, lines }: &ProjectFile) {
        let lines = lines.map(|lines| format!(", {lines}")).unwrap_or_default();
        let bytes = Stamp::of(path).unwrap_or_default().len;
        self.listed += &format!("- {relative}{lines} ({bytes} bytes)\n");
    }
}

impl Seating {
    /// A file that cannot be had costs only itself, unless that leaves no seat with any.
    pub(in crate::engine) fn attach_files(
        &self,
        caller: &Caller,
        question: &mut Question,
        written: &[String],
        readers: Readers,
    ) -> Result<()> {
        let items = self.items(written);
        limits::PANEL_FILES.check("The number of files", items.len())?;
        if items.is_empty() {
            return Ok(());
        }
        let mut attached = Attached {
            readers,
            listed: String::new(),
            quoted: String::new(),
            names: HashSet::new(),
            room: limits::INLINED.max,
            left_out: Vec::new(),
            media: Vec::new(),
        };
        for given in items {
            let named = self.classify(given)?;
            let name = self.config.secrets.scrub(self.config.as_logged(given));
            let listed_before = attached.listed.len();
            if let Err(error) = self.attach(caller, given, named, &mut attached) {
                if attached.listed.len() == listed_before {
                    attached.listed += &format!("- {name} (unavailable)\n");
                }
                attached.left_out.push(format!("{name} is left out: {}.", why_not(&error)));
            }
            question.files.push(name);
        }
        let Attached { listed, quoted, names, left_out, media, .. } = attached;
        if readers == Readers::None && names.is_empty() {
            return Err(Error::Invalid(format!(
                "None of the files can be attached, so nobody was asked. {} Correct `files`, or \
                 put the text that matters in `context`.",
                crate::base::text::clip(&left_out.join(" "), 2000)
            )));
        }
        let whom = if readers == Readers::Some { "For seats that cannot open files, " } else { "" };
        left_out.iter().for_each(|note| caller.notify(format!("{whom}{note}")));
        question.listed = format!("=== FILES ===\n{listed}Read these with your own tools.");
        let quoted = if readers == Readers::All {
            listed + "Their text is not available.\n"
        } else {
            quoted
        };
        question.inlined =
            format!("=== FILES ===\n{quoted}{}", left_out.join("\n")).trim_end().into();
        (question.left_out, question.media) = (left_out, media);
        Ok(())
    }

    fn attach(
        &self,
        caller: &Caller,
        given: &str,
        named: Named,
        attached: &mut Attached,
    ) -> Result<()> {
        let is_quoted = attached.readers != Readers::All;
        let is_listed = matches!(named, Named::Glob);
        let found = match named {
            Named::File(path, lines) => {
                let file = self.project_file(caller, given, &path, lines)?;
                attached.list(&file);
                if is_quoted {
                    attached.quote(self.excerpt(caller, &file)?)?;
                }
                return Ok(());
            }
            Named::Folder(folder) => {
                let (_, relative) = self.permit_path(caller, given, &folder)?;
                attached.listed += &format!("- ./{relative} (a folder)\n");
                if !is_quoted {
                    return Ok(());
                }
                self.files_in(caller, given, &folder)?
            }
            Named::Glob => self.files_matching(caller, given)?,
        };
        let skipped = self.read_each(caller, given, &found, |file| {
            if is_listed {
                attached.list(file);
            }
            if is_quoted && attached.room == 0 {
                return Err(limits::INLINED.exceeded_by("The text of the files").into());
            }
            if is_quoted {
                attached.quote(if is_listed {
                    self.excerpt(caller, file)?
                } else {
                    self.text_of(caller, file)?
                })?;
            }
            Ok(())
        });
        attached.left_out.extend(skipped.map(|skipped| skipped.note));
        Ok(())
    }
}
