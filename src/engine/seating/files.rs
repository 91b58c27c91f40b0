//! Reads the project files that a caller wants in a session's context.

use camino::Utf8PathBuf;

use super::Seating;
use crate::base::limits;
use crate::engine::admit::Admit;
use crate::engine::{Caller, Error, Result};
use crate::layout::PRIVATE_FOLDERS;
use crate::os::disk;
use crate::os::disk::{IoContext, ReadError, Stamp};
use crate::session::event::{ContextFile, Question};
use crate::setup::config::{secret_files, slashed};

/// How files are put to a panel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum Attach {
    /// Every seat can open them.
    ByName,
    WithText,
}

impl Seating {
    /// `context_bytes` is what the context already holds; the files share its limit.
    pub(in crate::engine) fn read_files(
        &self,
        caller: &Caller,
        paths: &[String],
        mut context_bytes: usize,
    ) -> Result<Vec<ContextFile>> {
        let mut files: Vec<ContextFile> = Vec::new();
        for path in paths {
            let file = self.read_project_file(caller, path)?;
            if files.iter().all(|known| known.path != file.path) {
                context_bytes += file.path.len() + file.text.len();
                limits::CONTEXT.check("The context with its files", context_bytes)?;
                files.push(file);
            }
        }
        Ok(files)
    }

    fn read_project_file(&self, caller: &Caller, given: &str) -> Result<ContextFile> {
        let (path, relative) = self.find_project_file(caller, given)?;
        Ok(ContextFile {
            path: relative,
            text: self.config.secrets.scrub(disk::read_text(&path, limits::FILE)?),
        })
    }

    /// Lists a question's files, and may quote them. A file that cannot be had costs only itself.
    pub(in crate::engine) fn attach_files(
        &self,
        caller: &Caller,
        question: &mut Question,
        paths: &[String],
        attach: Attach,
    ) -> Result<()> {
        limits::PANEL_FILES.check("The number of files", paths.len())?;
        let (mut listed, mut quoted, mut room) =
            (String::new(), String::new(), limits::INLINED.max);
        for given in paths {
            limits::NAME.check("A file's path", given.len())?;
            let name = self.config.secrets.scrub(self.config.as_logged(given));
            // CLIs run at the project's root, wherever the path was given from.
            listed += &match self.find_project_file(caller, given) {
                Ok((path, relative)) => {
                    format!("- {relative} ({} bytes)\n", Stamp::of(&path).unwrap_or_default().len)
                }
                Err(_) => match self.config.places.resolve_in_project(given) {
                    folder
                        if folder.is_dir() && folder.starts_with(&self.config.places.project) =>
                    {
                        format!("- ./{} (a folder)\n", self.config.places.portable(&folder))
                    }
                    _ => format!("- {name} (unavailable)\n"),
                },
            };
            question.files.push(name.clone());
            if attach == Attach::ByName {
                continue;
            }
            match self.read_project_file(caller, given) {
                Ok(ContextFile { text, .. }) => {
                    let limit = if room < limits::INLINED_FILE.max {
                        limits::INLINED
                    } else {
                        limits::INLINED_FILE
                    };
                    let head = &text[..text.floor_char_boundary(room.min(limit.max))];
                    room -= head.len();
                    quoted += &format!("<file path=\"{name}\">\n{}\n</file>\n", head.trim_end());
                    if head.len() < text.len() {
                        question.left_out.push(format!(
                            "{name} is cut after {} of {} bytes, at the limit of {limit}.",
                            head.len(),
                            text.len()
                        ));
                    }
                }
                Err(error) => {
                    question.left_out.push(format!("{name} is left out: {}.", why_not(&error)))
                }
            }
        }
        if !paths.is_empty() {
            let notes = question.left_out.join("\n");
            question.listed = format!("=== FILES ===\n{listed}Read these with your own tools.");
            let quoted = if attach == Attach::WithText {
                quoted
            } else {
                listed + "Their text is not available."
            };
            question.inlined = format!("=== FILES ===\n{quoted}{notes}").trim_end().into();
        }
        Ok(())
    }

    /// Where the file really is, and its path within the project.
    fn find_project_file(&self, caller: &Caller, given: &str) -> Result<(Utf8PathBuf, String)> {
        limits::NAME.check("A file's path", given.len())?;
        let places = &self.config.places;
        let refuse = |why| Error::Unattachable { given: given.into(), why };
        if !places.has_project() {
            return Err(refuse("the server was not started in a project folder"));
        }
        let path = places.resolve_in_project(given);
        self.access
            .why_file_is_off_limits(caller, &path, &places.project, self.logs.store().root())
            .map_or(Ok(()), |why| Err(refuse(why)))?;
        let path = path.canonicalize_utf8().doing("read", &path)?;
        let project = places.project.canonicalize_utf8().doing("read", &places.project)?;
        let relative =
            path.strip_prefix(&project).map_err(|_| refuse("it is outside the project"))?;
        let store = self
            .logs
            .store()
            .root()
            .canonicalize_utf8()
            .unwrap_or_else(|_| self.logs.store().root().into());
        let is_private = PRIVATE_FOLDERS.iter().any(|folder| path.starts_with(store.join(folder)));
        self.access
            .why_file_is_off_limits(caller, &path, &project, &store)
            .map_or(Ok(()), |why| Err(refuse(why)))?;
        if is_private || secret_files::includes(relative) {
            return Err(refuse(
                "such files hold secrets, and attached files are written to the log",
            ));
        }
        if !path.is_file() {
            return Err(refuse("it is not a plain file"));
        }
        let relative = slashed(relative);
        Ok((path, relative))
    }
}

/// Without the paths of this machine, since it goes into the log.
fn why_not(error: &Error) -> String {
    match error {
        Error::Unattachable { why, .. } => (*why).into(),
        Error::Read(ReadError::TooLarge(_)) => format!("it is over {}", limits::FILE),
        Error::Read(ReadError::Undecodable(_, why)) => why.to_string(),
        _ => "it is missing or cannot be read".into(),
    }
}
