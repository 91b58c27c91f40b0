//! Reads the project files that a caller wants in a session's context.

use camino::Utf8Path;

use super::{Engine, Error, Result};
use crate::config::slashed;
use crate::disk::{self, IoContext};
use crate::limits;
use crate::session::event::ContextFile;

impl Engine {
    /// `context_bytes` is what the context already holds; the files share its limit.
    pub(super) fn read_files(
        &self,
        paths: &[String],
        mut context_bytes: usize,
    ) -> Result<Vec<ContextFile>> {
        let mut files: Vec<ContextFile> = Vec::new();
        for path in paths {
            let file = self.read_project_file(path)?;
            if files.iter().all(|known| known.path != file.path) {
                context_bytes += file.path.len() + file.text.len();
                limits::CONTEXT.check("The context with its files", context_bytes)?;
                files.push(file);
            }
        }
        Ok(files)
    }

    fn read_project_file(&self, given: &str) -> Result<ContextFile> {
        limits::NAME.check("A file's path", given.len())?;
        let places = &self.config.places;
        let refuse = |why: &str| {
            Error::Invalid(format!(
                "Cannot attach {given}: {why}. Put the text that matters in `context`."
            ))
        };
        if !places.has_project() {
            return Err(refuse("the server was not started in a project folder"));
        }
        let path = places.resolve_in_project(given);
        let path = path.canonicalize_utf8().doing("read", &path)?;
        let project = places.project.canonicalize_utf8().doing("read", &places.project)?;
        let relative = path
            .strip_prefix(&project)
            .map_err(|_| refuse(&format!("it is outside the project, {project}")))?;
        let store =
            self.store.root().canonicalize_utf8().unwrap_or_else(|_| self.store.root().into());
        let is_private = ["personal", "local", "salvage"]
            .iter()
            .any(|folder| path.starts_with(store.join(folder)));
        if is_private || usually_holds_secrets(relative) {
            return Err(refuse(
                "such files hold secrets, and attached files are written to the log",
            ));
        }
        if !path.is_file() {
            return Err(refuse("it is not a plain file"));
        }
        let text = self.config.secrets.scrub(disk::read_text(&path, limits::FILE)?);
        Ok(ContextFile { path: slashed(relative), text })
    }
}

fn usually_holds_secrets(relative: &Utf8Path) -> bool {
    let name = relative.file_name().unwrap_or("").to_ascii_lowercase();
    let is_template =
        [".example", ".sample", ".template"].iter().any(|ending| name.ends_with(ending));
    let is_env = name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc";
    (is_env && !is_template)
        || matches!(name.as_str(), ".netrc" | ".npmrc" | ".pypirc" | ".credentials.json")
        || [".pem", ".key"].iter().any(|ending| name.ends_with(ending))
        || relative.iter().any(|part| matches!(part, ".git" | ".ssh" | ".aws"))
}
