//! What git ignores, by its files and by its settings.

use camino::{Utf8Path, Utf8PathBuf};
use ignore::WalkBuilder;

use super::ask;
use super::git::git;
use crate::setup::config::Config;

/// Git is asked for its settings, since they may be anywhere and include one another.
#[derive(Debug, Clone, Default)]
pub struct Ignoring {
    /// The root of the checkout, if the project is in one.
    top: Option<Utf8PathBuf>,
    excludes_file: Option<Utf8PathBuf>,
    ignores_case: bool,
}

impl Ignoring {
    pub fn of(config: &Config) -> Self {
        let top = config.places.project.ancestors().find(|it| it.join(".git").exists());
        let Some(top) = top.and_then(|top| top.canonicalize_utf8().ok()) else {
            return Self::default();
        };
        let asked = ["config", "--type=path", "--get-regexp", r"^core\.(excludesfile|ignorecase)$"];
        let said = ask(git(config).as_std_mut().args(asked)).unwrap_or_default();
        let setting = |key: &str| said.lines().rev().find_map(|line| line.strip_prefix(key));
        Self {
            excludes_file: setting("core.excludesfile ").map(|path| top.join(path)),
            ignores_case: setting("core.ignorecase ")
                .is_some_and(|it| ["true", "yes", "on", "1"].contains(&it)),
            top: Some(top),
        }
    }

    /// It follows no link.
    pub fn walk(&self, from: &Utf8Path) -> WalkBuilder {
        let mut walk = WalkBuilder::new(from);
        walk.hidden(false)
            .ignore(false)
            .require_git(self.top.is_some())
            .ignore_case_insensitive(self.ignores_case);
        if let Some(top) = &self.top {
            walk.current_dir(top);
        }
        if let Some(file) = &self.excludes_file {
            // As for git, one that cannot be read ignores nothing.
            let _ = walk.git_global(false).add_ignore(file);
        }
        walk
    }
}
