//! Git's own folders: which checkouts a repository has, and what they share. It runs no git.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use tracing::warn;

use crate::base::limits;
use crate::os::confined::Confined;
use crate::os::disk::{self, Durability};

const MAIN_NOTE: &str = "roundtable/main-checkout";

/// A repository, seen from one of its checkouts.
#[derive(Debug, Clone)]
pub struct Repository {
    pub here: Checkout,
    /// The git folder that all checkouts share.
    pub common: Utf8PathBuf,
}

/// The main worktree, or a linked one.
#[derive(Debug, Clone)]
pub struct Checkout {
    pub root: Utf8PathBuf,
    pub git_folder: Utf8PathBuf,
}

impl Repository {
    pub fn around(path: &Utf8Path) -> Option<Self> {
        let root = path.ancestors().find(|folder| folder.join(".git").exists())?;
        let git = root.join(".git");
        let git_folder = if git.is_file() { named_in(&git)? } else { git };
        // A submodule has a `.git` file too, but no `commondir`.
        let common = named_in(&git_folder.join("commondir")).unwrap_or_else(|| git_folder.clone());
        let here = Checkout { root: root.into(), git_folder };
        common.join("HEAD").exists().then_some(Self { here, common })
    }

    pub fn is_seen_from_a_linked_worktree(&self) -> bool {
        self.here.git_folder != self.common
    }

    /// A bare repository has none.
    pub fn main(&self) -> Option<Checkout> {
        if !self.is_seen_from_a_linked_worktree() {
            return Some(self.here.clone());
        }
        let root = match self.is_in_its_checkout() {
            true => self.common.parent()?.into(),
            false => self.noted_main()?,
        };
        Some(Checkout { root, git_folder: self.common.clone() })
    }

    /// Not so in a bare repository, a submodule, or with `--separate-git-dir`.
    pub fn is_in_its_checkout(&self) -> bool {
        self.common.ends_with(".git")
    }

    fn noted_main(&self) -> Option<Utf8PathBuf> {
        let is_ours =
            |root: &Utf8PathBuf| named_in(&root.join(".git")).as_ref() == Some(&self.common);
        named_in(&self.common.join(MAIN_NOTE)).filter(is_ours)
    }

    /// Git keeps no record of where a separate git folder is checked out.
    pub fn note_main(&self) {
        let root = &self.here.root;
        if self.is_in_its_checkout()
            || self.is_seen_from_a_linked_worktree()
            || self.noted_main().as_ref() == Some(root)
        {
            return;
        }
        let note = Confined::at_target_of(self.common.clone()).join(MAIN_NOTE);
        if let Err(error) = note.replace(root.as_str().as_bytes(), Durability::Buffered) {
            warn!(%error, "linked worktrees will not find this checkout");
        }
    }

    /// As they are now, the main one first.
    pub fn other_checkouts(&self) -> Vec<Checkout> {
        let listed = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let linked = listed.filter_map(|entry| {
            let git_folder = Utf8PathBuf::try_from(entry.path()).ok()?;
            let root = named_in(&git_folder.join("gitdir"))?.parent()?.into();
            Some(Checkout { root, git_folder })
        });
        let mut linked: Vec<_> = linked.collect();
        linked.sort_by(|one, other| one.root.cmp(&other.root));
        let all = self.main().into_iter().chain(linked);
        all.filter(|it| it.git_folder != self.here.git_folder).collect()
    }

    /// Where `checkout` has what this one has at `path`.
    pub fn same_path_in(&self, checkout: &Checkout, path: &Utf8Path) -> Utf8PathBuf {
        checkout.root.join(self.within(path))
    }

    /// Where a git folder holds what belongs to the store at `store`.
    pub fn folder_for(&self, git_folder: &Utf8Path, store: &Utf8Path) -> Utf8PathBuf {
        let name = self.within(store).iter().collect::<Vec<_>>().join("%2F");
        git_folder.join("roundtable").join(name)
    }

    fn within<'a>(&self, path: &'a Utf8Path) -> &'a Utf8Path {
        path.strip_prefix(&self.here.root).unwrap_or(path)
    }
}

/// The path that one of git's small files holds.
fn named_in(file: &Utf8Path) -> Option<Utf8PathBuf> {
    disk::read_if_usable(file, limits::FILE, |text| {
        let named = text.strip_prefix("gitdir:").unwrap_or(text).trim();
        Some(disk::normalize(&file.parent()?.join(named)))
    })
}
