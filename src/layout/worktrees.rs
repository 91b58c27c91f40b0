//! What a store in a git checkout has outside it: the repository's own logs, and the same store
//! in the other checkouts.

use std::hash::{DefaultHasher, Hash, Hasher};

use camino::Utf8Path;

use super::{Checkout, Repository, STORE_FOLDERS, Store, StoreError, WORKSPACE};
use crate::log::Log;
use crate::os::confined::Confined;

/// The logs that belong to the repository. A checkout has copies of them, to commit.
const REPOSITORYS_OWN: [&str; 3] = ["collections", "usage", WORKSPACE];

/// A store's ties to its repository.
pub(super) struct Shared {
    repository: Repository,
    /// In git's common folder, where no checkout, stash or reset reaches.
    pub folder: Confined,
    /// The main checkout's store, if that is another.
    pub main: Option<Confined>,
}

impl Shared {
    /// From a linked worktree, a store that git does not delete with it.
    pub fn lasting(&self) -> Option<Confined> {
        let is_linked = self.repository.is_seen_from_a_linked_worktree();
        is_linked.then(|| self.main.clone().unwrap_or_else(|| self.folder.clone()))
    }

    pub fn is_removed(&self) -> bool {
        self.repository.is_seen_from_a_linked_worktree()
            && !self.repository.here.root.join(".git").exists()
    }
}

impl Store {
    /// A store with a name of the user's choosing stands alone, and so does a link to one.
    pub fn with_its_repository(self) -> Self {
        let root = self.root();
        let is_usual = STORE_FOLDERS.iter().any(|name| root.ends_with(name)) && !root.is_symlink();
        let found = root.parent().filter(|_| is_usual).and_then(Repository::around);
        let Some(repository) = found else { return self };
        let folder = Confined::at(repository.folder_for(&repository.common, root));
        let main = repository.main().filter(|_| repository.is_seen_from_a_linked_worktree());
        let main = main.map(|main| Confined::at(repository.same_path_in(&main, root)));
        let shared = Shared { repository, folder, main };
        let used = [&self.root, &shared.folder].into_iter().find(|it| it.join("personal").exists());
        // Git deletes what it ignores with a worktree, and asks nobody.
        let private = shared.lasting().map(|lasting| used.cloned().unwrap_or(lasting));
        Self {
            private: private.unwrap_or_else(|| self.root.clone()),
            shared: Some(shared.into()),
            ..self
        }
    }

    /// Whether `file` went with this worktree.
    pub fn was_removed_with(&self, file: &Confined) -> bool {
        self.shared.as_deref().is_some_and(Shared::is_removed) && file.is_within(&self.root)
    }

    pub(super) fn prepare_repository(&self) -> Result<(), StoreError> {
        match self.shared.as_deref() {
            Some(shared) if shared.is_removed() => {
                Err(StoreError::Removed(shared.repository.here.root.clone()))
            }
            Some(shared) => {
                shared.repository.note_main();
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// The repository's log of which `copy` is this checkout's copy, and the main checkout's copy
    /// if that is another.
    pub fn original_of(&self, copy: &Log) -> Option<(Log, Option<Log>)> {
        let (shared, within) = (self.shared.as_ref()?, copy.path().strip_prefix(self.root()).ok()?);
        let at = |root: &Confined| Log::merged(root.join(within));
        let is_copy = REPOSITORYS_OWN.iter().any(|name| within.starts_with(name));
        is_copy.then(|| (at(&shared.folder), shared.main.as_ref().map(at)))
    }

    /// The folders that may have a log of the repository's, or a copy that is read from here.
    pub(super) fn homes_of_logs(&self) -> impl Iterator<Item = &Confined> {
        self.shared.iter().flat_map(|it| it.main.iter().chain([&it.folder]))
    }

    /// This store in each of the other checkouts, whether or not it exists there.
    pub(super) fn elsewhere(&self) -> Vec<Confined> {
        let Some(Shared { repository, folder, .. }) = self.shared.as_deref() else {
            return Vec::new();
        };
        let store = |checkout| Confined::at(repository.same_path_in(checkout, self.root()));
        let without_main = (!repository.is_in_its_checkout()).then(|| folder.clone());
        repository.other_checkouts().iter().map(store).chain(without_main).collect()
    }

    /// A disposable path that all checkouts share. An idle server writes it again at once, so it
    /// is where `git stash --all` does not look.
    pub fn unstashed(&self, name: &str) -> Confined {
        let in_git = |shared: &Shared| shared.folder.join("local").join(name);
        self.shared.as_deref().map_or_else(|| self.local(name), in_git)
    }

    /// Where something that is derived from `log` goes, in a folder for its kind.
    pub fn note_on(&self, kind: &str, log: &Log) -> Confined {
        let mut hasher = DefaultHasher::new();
        log.path().hash(&mut hasher);
        self.unstashed(&format!("{kind}/{:016x}.json", hasher.finish()))
    }

    /// Whether git can have brought no such note.
    pub fn may_keep_notes(&self) -> bool {
        if self.shared.is_some() { self.is_in_use() } else { self.may_cache() }
    }

    /// A cache of the sessions as this checkout has them.
    pub fn cache(&self, name: &str) -> Confined {
        let here = self.shared.as_ref().map(|shared| &shared.repository.here);
        here.and_then(|here| self.caches_of(here)).unwrap_or_else(|| self.local("")).join(name)
    }

    /// Those of all checkouts.
    pub fn cache_folders(&self) -> Vec<Confined> {
        let others = self.shared.iter().flat_map(|shared| shared.repository.other_checkouts());
        let others = others.filter_map(|checkout| self.caches_of(&checkout));
        others.chain([self.local(""), self.cache("")]).collect()
    }

    /// Git deletes a linked worktree's with it.
    fn caches_of(&self, Checkout { git_folder, .. }: &Checkout) -> Option<Confined> {
        let repository = &self.shared.as_ref()?.repository;
        let folder = || Confined::at(repository.folder_for(git_folder, self.root()));
        (*git_folder != repository.common).then(folder)
    }

    /// Where the locks are, which must be the same from every checkout.
    pub(super) fn lock_root(&self) -> &Confined {
        match self.shared.as_deref() {
            Some(Shared { main: Some(main), .. }) => main,
            Some(shared) if shared.repository.main().is_none() => &shared.folder,
            _ => &self.root,
        }
    }
}

/// Whether the repository has logs for a store at `root`, which this branch may lack.
pub fn is_remembered(repository: &Repository, root: &Utf8Path) -> bool {
    repository.folder_for(&repository.common, root).is_dir()
}
