//! Finds the project and its store. Reads a few small files and creates nothing.

use std::fs;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::Env;
use crate::layout;

const STORE_FOLDERS: [&str; 2] = [".roundtable", "store"];

/// The folders that paths are resolved against.
#[derive(Debug, Clone)]
pub struct Places {
    pub working: Utf8PathBuf,
    /// The nearest folder upward with `.git` or a store, else the working directory.
    pub project: Utf8PathBuf,
    /// The main checkout if the project is a linked worktree, and else the project.
    pub repository: Utf8PathBuf,
    pub home: Option<Utf8PathBuf>,
    pub store: Utf8PathBuf,
    /// What approvals belong to. A pull can change which store is found, so it is the git
    /// repository, unless the user has named another store.
    pub approved_for: Utf8PathBuf,
}

impl Places {
    pub fn find(env: &Env, working: Utf8PathBuf, store_flag: Option<&str>) -> Self {
        let is_root = |folder: &&Utf8Path| {
            // A store in the home folder does not make everything under it one project.
            folder.join(".git").exists()
                || (env.home() != Some(folder) && store_in(folder).is_some())
        };
        let project = working.ancestors().find(is_root).unwrap_or(&working).to_owned();
        let repository = main_worktree(&project).unwrap_or_else(|| project.clone());
        let usual = default_store(env, &working, &project, &repository);
        let named = store_flag.or_else(|| env.get("ROUNDTABLE_STORE_DIR"));
        let store =
            named.map_or(usual.clone(), |named| normalize(&working.join(env.expand(named))));
        let checkout = project.ancestors().find(|it| it.join(".git").exists());
        let approved_for = match checkout.filter(|it| store == usual && env.home() != Some(it)) {
            Some(checkout) => main_worktree(checkout).unwrap_or_else(|| checkout.into()),
            None => store.clone(),
        };
        Self { working, project, repository, home: env.home().map(Into::into), store, approved_for }
    }

    /// The form of a path that goes into logs, which people commit and share.
    pub fn portable(&self, path: &Utf8Path) -> String {
        let in_project =
            if self.has_project() { path.strip_prefix(&self.project).ok() } else { None };
        let in_home = || path.strip_prefix(self.home.as_ref()?).ok();
        match (in_project, in_home()) {
            (Some(relative), _) => slashed(relative),
            (None, Some(relative)) => format!("~/{}", slashed(relative)),
            (None, None) => path.to_string(),
        }
    }

    /// The reverse of [`Self::portable`].
    pub fn local(&self, portable: &str) -> Utf8PathBuf {
        self.resolve_from(&self.project, portable)
    }

    pub fn is_in_project(&self, portable: &str) -> bool {
        self.has_project() && self.local(portable).starts_with(&self.project)
    }

    /// A path as a caller gave it.
    pub fn resolve(&self, given: &str) -> Utf8PathBuf {
        self.resolve_from(&self.working, given)
    }

    /// As [`Self::resolve`], but from a subfolder a path relative to the project works too.
    pub fn resolve_in_project(&self, given: &str) -> Utf8PathBuf {
        Some(self.resolve(given)).filter(|path| path.exists()).unwrap_or_else(|| self.local(given))
    }

    fn resolve_from(&self, base: &Utf8Path, path: &str) -> Utf8PathBuf {
        normalize(&match (path.strip_prefix("~/"), &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => base.join(path),
        })
    }

    /// Desktop hosts start servers in `/`, which is nobody's project.
    pub fn has_project(&self) -> bool {
        self.project.parent().is_some()
    }
}

fn default_store(
    env: &Env,
    working: &Utf8Path,
    project: &Utf8Path,
    repository: &Utf8Path,
) -> Utf8PathBuf {
    let working = repository.join(working.strip_prefix(project).unwrap_or("".into()));
    if let Some(store) = working.ancestors().find_map(store_in) {
        return store;
    }
    let is_usable = repository.parent().is_some() && is_writable(repository);
    match env.data_folder() {
        Some(fallback) if !is_usable => fallback,
        _ => repository.join(STORE_FOLDERS[0]),
    }
}

fn store_in(folder: &Utf8Path) -> Option<Utf8PathBuf> {
    STORE_FOLDERS
        .iter()
        .map(|name| folder.join(name))
        .find(|root| layout::format_of(root).is_some())
}

/// The main worktree, if `root` is a linked one. Submodules have a `.git` file too, but no
/// `commondir`.
fn main_worktree(root: &Utf8Path) -> Option<Utf8PathBuf> {
    let item = fs::read_to_string(root.join(".git")).ok()?;
    let git_folder = root.join(item.strip_prefix("gitdir:")?.trim());
    let common = fs::read_to_string(git_folder.join("commondir")).ok()?;
    let common = normalize(&git_folder.join(common.trim()));
    // A bare repository has no main worktree.
    if common.file_name() == Some(".git") { common.parent().map(Into::into) } else { None }
}

#[cfg(unix)]
fn is_writable(folder: &Utf8Path) -> bool {
    rustix::fs::access(folder.as_std_path(), rustix::fs::Access::WRITE_OK).is_ok()
}

#[cfg(not(unix))]
fn is_writable(folder: &Utf8Path) -> bool {
    std::env::var_os("SystemRoot").is_none_or(|windows| !folder.starts_with(windows))
}

/// Resolves `.` and `..` without touching the disk.
fn normalize(path: &Utf8Path) -> Utf8PathBuf {
    let mut normal = Utf8PathBuf::new();
    for component in path.components() {
        match component {
            Utf8Component::CurDir => {}
            Utf8Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

pub fn slashed(relative: &Utf8Path) -> String {
    relative.iter().collect::<Vec<_>>().join("/")
}
