//! Finds the project and its store. Reads a few small files and creates nothing.

use camino::{Utf8Path, Utf8PathBuf};

use super::Env;
use crate::layout::{self, Repository, STORE_FOLDERS};
use crate::os::disk::normalize;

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
    /// A store above the repository, which an earlier version may have used for it.
    pub store_above: Option<Utf8PathBuf>,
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
        let git = Repository::around(&project);
        let main = git.as_ref().and_then(|git| Some((&git.here.root, git.main()?.root)));
        let repository = main
            .as_ref()
            .filter(|(here, _)| **here == project)
            .map_or(&project, |(_, main)| main)
            .clone();
        let checkout = project.ancestors().find(|it| it.join(".git").exists());
        let usual = default_store(env, &working, &project, checkout, git.as_ref());
        let named = store_flag.or_else(|| env.get("ROUNDTABLE_STORE_DIR"));
        let store =
            named.map_or(usual.clone(), |named| normalize(&working.join(env.expand(named))));
        let outermost = main.map(|(_, main)| main).or(checkout.map(Into::into));
        let outermost = outermost.filter(|_| store == usual);
        let store_above = outermost.iter().flat_map(|it| it.ancestors().skip(1)).find_map(store_in);
        let approved_for =
            outermost.filter(|it| env.home() != Some(it)).unwrap_or_else(|| store.clone());
        let home = env.home().map(Into::into);
        Self { working, project, repository, home, store, store_above, approved_for }
    }

    /// For someone who looks for what is not in this project's store.
    pub fn older_sessions(&self) -> Option<String> {
        let above = self.portable(self.store_above.as_ref()?);
        Some(format!(
            "This repository keeps a store of its own. Its older sessions, signals and tickets may be in {above}: add `--store {above}` to see them, or set ROUNDTABLE_STORE_DIR to go on there."
        ))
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

/// The search ends at `checkout`, or a store in the home folder would capture every project.
fn default_store(
    env: &Env,
    working: &Utf8Path,
    project: &Utf8Path,
    checkout: Option<&Utf8Path>,
    git: Option<&Repository>,
) -> Utf8PathBuf {
    let folders =
        || working.ancestors().take_while(|it| checkout.is_none_or(|root| it.starts_with(root)));
    let own = folders().find_map(store_in);
    let known = || {
        let git = git?;
        let mut candidates =
            folders().flat_map(|folder| STORE_FOLDERS.map(|name| folder.join(name)));
        let in_main = git.main().and_then(|main| {
            candidates.clone().find_map(|store| {
                let mains = git.same_path_in(&main, &store);
                // Git does not bring a link that its user made to another worktree.
                layout::format_of(&mains).map(|_| if mains.is_symlink() { mains } else { store })
            })
        });
        in_main.or_else(|| candidates.find(|store| layout::is_remembered(git, store)))
    };
    own.or_else(known).unwrap_or_else(|| {
        let is_usable = project.parent().is_some() && is_writable(project);
        env.data_folder().filter(|_| !is_usable).unwrap_or_else(|| project.join(STORE_FOLDERS[0]))
    })
}

fn store_in(folder: &Utf8Path) -> Option<Utf8PathBuf> {
    STORE_FOLDERS
        .iter()
        .map(|name| folder.join(name))
        .find(|root| layout::format_of(root).is_some())
}

#[cfg(unix)]
fn is_writable(folder: &Utf8Path) -> bool {
    rustix::fs::access(folder.as_std_path(), rustix::fs::Access::WRITE_OK).is_ok()
}

#[cfg(not(unix))]
fn is_writable(folder: &Utf8Path) -> bool {
    std::env::var_os("SystemRoot").is_none_or(|windows| !folder.starts_with(windows))
}

pub fn slashed(relative: &Utf8Path) -> String {
    relative.iter().collect::<Vec<_>>().join("/")
}
