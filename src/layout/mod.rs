//! Where each file of a store lives. `docs/store.md` describes the format.

mod git_rules;
mod repository;
mod worktrees;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
pub use repository::{Checkout, Repository};
use serde::Deserialize;
use tracing::warn;
use worktrees::Shared;
pub use worktrees::is_remembered;

use crate::base::{limits, text};
use crate::collection::Name;
use crate::log::{Log, LogError};
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability, Stamp};
use crate::session::{Scope, SessionId};

pub const FORMAT: u32 = 1;
const MARKER: &str = "store.json";
const WORKSPACE: &str = "workspace.jsonl";
/// The names under which a store is found by itself. A new one gets the first.
pub const STORE_FOLDERS: [&str; 2] = [".roundtable", "store"];
/// What these hold must not be copied into a shared log.
pub const PRIVATE_FOLDERS: [&str; 3] = ["personal", "local", "salvage"];

/// The format version of the store at `root`, if there is one.
pub fn format_of(root: &Utf8Path) -> Option<u32> {
    Store::at(root.into()).format().ok()?
}

/// Quick for a folder that is none.
pub fn is_a_store(folder: &Utf8Path) -> bool {
    folder.join(MARKER).exists() && format_of(folder).is_some()
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(
        "The store at {0} has format {1}, and this build writes format {FORMAT}. Upgrade \
         roundtable."
    )]
    Newer(Utf8PathBuf, u32),
    #[error(
        "{0} is not a roundtable store marker. Choose another folder, or restore it to \
         {{\"format\": {FORMAT}}}."
    )]
    Foreign(Utf8PathBuf),
    #[error("The worktree {0} has been removed. Start roundtable again in a checkout that exists.")]
    Removed(Utf8PathBuf),
}

/// The folder that holds every log and all that is derived from them.
#[derive(Clone)]
pub struct Store {
    root: Confined,
    /// The store that has `personal/` and `salvage/`.
    private: Confined,
    shared: Option<Arc<Shared>>,
    git: Option<Arc<dyn AskGit>>,
}

/// What only git can say of a path.
pub trait AskGit: Send + Sync {
    fn tracks_any_in(&self, folder: &Utf8Path) -> bool;
    fn ignores(&self, path: &Utf8Path) -> bool;
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Store").field(&self.root()).finish()
    }
}

/// A session's identity and which half of the store it is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SessionKey {
    pub id: SessionId,
    pub scope: Scope,
}

impl Store {
    /// `root` may be a link.
    pub fn at(root: Utf8PathBuf) -> Self {
        Self::alone(Confined::at_target_of(root))
    }

    /// Every use of it fails for as long as `root` is a link.
    pub fn unless_linked(root: Utf8PathBuf) -> Self {
        Self::alone(Confined::at(root))
    }

    fn alone(root: Confined) -> Self {
        Self { private: root.clone(), root, shared: None, git: None }
    }

    pub fn asking(self, git: Arc<dyn AskGit>) -> Self {
        Self { git: Some(git), ..self }
    }

    pub fn root(&self) -> &Utf8Path {
        self.root.shown()
    }

    /// `None` if there is no marker.
    fn format(&self) -> Result<Option<u32>, StoreError> {
        #[derive(Deserialize)]
        struct Marker {
            format: u32,
        }
        let file = self.root.join(MARKER);
        let bytes = match file.read(limits::FILE) {
            Err(error) if error.is_not_found() => return Ok(None),
            bytes => bytes?,
        };
        let marker = text::decode(&bytes).ok().and_then(|text| serde_json::from_str(&text).ok());
        let Marker { format } = marker.ok_or_else(|| StoreError::Foreign(file.shown().into()))?;
        Ok(Some(format))
    }

    /// Whether there is a marker. It is an error if this build must not write beside that.
    fn check_format(&self) -> Result<bool, StoreError> {
        match self.format()? {
            Some(format) if format > FORMAT => Err(StoreError::Newer(self.root().into(), format)),
            format => Ok(format.is_some()),
        }
    }

    /// Creates whatever is missing of the store itself. Called before a write, never at start-up.
    pub fn prepare(
        &self,
        is_on_a_branch: impl FnOnce(&Utf8Path) -> bool,
    ) -> Result<(), StoreError> {
        self.prepare_repository()?;
        let (marker, is_marked) = (self.root.join(MARKER), self.check_format()?);
        if !is_marked && is_on_a_branch(marker.shown()) {
            self.make_way_for_other_branch()?;
        }
        self.write_git_rules()?;
        if !is_marked {
            marker.replace(format!("{{\"format\": {FORMAT}}}\n").as_bytes(), Durability::Synced)?;
        }
        Ok(PRIVATE_FOLDERS.iter().try_for_each(|name| self.private(name).keep_ignored())?)
    }

    pub fn exists(&self) -> bool {
        self.root.join(MARKER).exists()
    }

    pub fn is_of_our_format(&self) -> bool {
        matches!(self.format(), Ok(Some(FORMAT)))
    }

    /// As [`Self::is_of_our_format`], or else only this checkout has no store yet.
    pub fn is_in_use(&self) -> bool {
        match self.format() {
            Ok(None) => self.homes_of_logs().any(Confined::exists),
            format => matches!(format, Ok(Some(FORMAT))),
        }
    }

    /// The caches hold the words of personal sessions, so none may be a file that git tracks.
    pub fn may_cache(&self) -> bool {
        let (caches, git) = (self.cache(""), self.git.as_ref());
        let is_tracked = || git.is_some_and(|git| git.tracks_any_in(self.private("local").shown()));
        self.is_in_use() && !(caches.is_within(&self.private("local")) && is_tracked())
    }

    /// Tries a write where the next ones would go, and creates nothing that lasts.
    pub fn check_writable(&self) -> Result<(), StoreError> {
        self.check_format()?;
        let wanted = [self.logs(Scope::Shared), self.logs(Scope::Personal), self.local("locks")];
        Ok(wanted.iter().try_for_each(Confined::check_writable)?)
    }

    pub fn holds(&self, file: &Confined) -> bool {
        [&self.root, &self.private, self.lock_root()].iter().any(|root| file.is_within(root))
    }

    fn private(&self, folder: &str) -> Confined {
        if folder == "local" { self.lock_root() } else { &self.private }
            .join(folder)
            .ignored_by_git()
    }

    pub fn scope_folder(&self, scope: Scope) -> Confined {
        match scope {
            Scope::Shared => self.root.clone(),
            Scope::Personal => self.private("personal"),
        }
    }

    pub fn logs(&self, scope: Scope) -> Confined {
        self.scope_folder(scope).join("sessions")
    }

    pub fn log_folders(&self) -> Vec<Utf8PathBuf> {
        let inboxes = self.homes_of_logs().chain([&self.root]).map(|root| root.join("collections"));
        let sessions = self.session_folders().into_iter();
        let all = inboxes.chain(sessions).chain([self.scope_folder(Scope::Personal)]);
        all.map(|folder| folder.shown().into()).collect()
    }

    /// Those of the shared sessions, this checkout's first.
    pub fn session_folders(&self) -> Vec<Confined> {
        let stores = std::iter::once(self.root.clone()).chain(self.elsewhere());
        stores.map(|root| root.join("sessions")).collect()
    }

    /// What a folder of shared logs has here, or in the repository.
    fn log_names(&self, folder: &str) -> Result<BTreeSet<String>, DiskError> {
        let elsewhere = self.homes_of_logs().flat_map(|root| root.join(folder).names()).flatten();
        let names = self.root.join(folder).names()?.into_iter().chain(elsewhere);
        Ok(names.filter_map(|name| name.strip_suffix(".jsonl").map(Into::into)).collect())
    }

    pub fn collection(&self, name: &Name) -> Log {
        let scope = if name.is_personal() { Scope::Personal } else { Scope::Shared };
        Log::merged(self.scope_folder(scope).join(format!("collections/{name}.jsonl")))
    }

    /// Those that have a log, in order.
    pub fn collections(&self) -> Result<Vec<Name>, DiskError> {
        let mut names: Vec<_> =
            self.log_names("collections")?.iter().filter_map(|name| Name::of_file(name)).collect();
        names.extend(Some(Name::personal()).filter(|name| self.collection(name).file().exists()));
        names.sort();
        Ok(names)
    }

    /// `month` is such as `2026-12`.
    pub fn usage(&self, scope: Scope, month: &str) -> Log {
        Log::merged(self.scope_folder(scope).join(format!("usage/{month}.jsonl")))
    }

    pub fn workspace(&self) -> Log {
        Log::merged(self.root.join(WORKSPACE))
    }

    pub fn backlog_page(&self) -> Confined {
        self.root.join("backlog.md")
    }

    pub fn tally(&self, month: &str) -> Log {
        Log::merged(self.local(&format!("tally/{month}.jsonl")))
    }

    pub fn tokens(&self) -> Log {
        Log::merged(self.scope_folder(Scope::Personal).join("tokens.jsonl"))
    }

    pub fn usage_logs(&self) -> Result<Vec<(Scope, Log)>, DiskError> {
        let personal = self.scope_folder(Scope::Personal).join("usage").names()?;
        let personal = personal.iter().filter_map(|file| file.strip_suffix(".jsonl"));
        let shared = self.log_names("usage")?;
        let months = shared
            .iter()
            .map(|month| (Scope::Shared, month.as_str()))
            .chain(personal.map(|month| (Scope::Personal, month)));
        Ok(months.map(|(scope, month)| (scope, self.usage(scope, month))).collect())
    }

    /// Held for each append to a log that is not a session's.
    pub fn ledger_lock(&self, log: &Log) -> Confined {
        // The log of the global settings is shared by all stores.
        let roots = [&self.root, &self.private, self.lock_root()];
        let Some(within) = roots.iter().find_map(|root| log.path().strip_prefix(root.shown()).ok())
        else {
            return log.file().with_extension("lock");
        };
        self.local(&format!("locks/{}.append", within.iter().collect::<Vec<_>>().join("-")))
    }

    pub fn transcripts(&self, scope: Scope) -> Confined {
        self.scope_folder(scope).join("transcripts")
    }

    pub fn log(&self, at: SessionKey) -> Log {
        log_in(&self.folder_of(at), at.id)
    }

    pub fn transcript(&self, at: SessionKey) -> Confined {
        self.folder_of(at).join(format!("transcripts/{}.md", at.id))
    }

    /// Where the images and PDFs of a log are: beside the folder that it is in.
    pub fn media_beside(log: &Log) -> Confined {
        log.file().parent().parent().join("media")
    }

    /// The one that has the session: this checkout's, unless it has gone on in another. Else where
    /// it is to be made.
    fn folder_of(&self, SessionKey { id, scope }: SessionKey) -> Confined {
        if id.is_trial() && scope == Scope::Personal {
            return self.evals();
        }
        let own = self.scope_folder(scope);
        let Some(shared) = self.shared.as_ref().filter(|_| scope == Scope::Shared) else {
            return own;
        };
        let file = |folder: &Confined| log_in(folder, id).file().clone();
        let holders =
            std::iter::once(own.clone()).chain(self.elsewhere()).filter(|it| file(it).exists());
        let furthest =
            holders.reduce(
                |best, other| if file(&other).goes_on_from(&file(&best)) { other } else { best },
            );
        // Git deletes what it ignores with a worktree, and asks nobody.
        let would_be_lost = |_: &Confined| {
            shared.is_removed()
                || self.git.as_ref().is_some_and(|git| git.ignores(file(&own).shown()))
        };
        furthest.or_else(|| shared.lasting().filter(would_be_lost)).unwrap_or(own)
    }

    /// Whether `file` is in this store in another checkout.
    pub fn is_elsewhere(&self, file: &Confined) -> bool {
        !file.is_within(&self.root) && !file.is_within(&self.scope_folder(Scope::Personal))
    }

    /// Whether the log that counts is this checkout's.
    pub fn is_kept_here(&self, at: SessionKey) -> bool {
        self.has_here(at) && !self.is_elsewhere(self.log(at).file())
    }

    /// Whether this checkout has its log.
    pub fn has_here(&self, at: SessionKey) -> bool {
        log_in(&self.scope_folder(at.scope), at.id).file().exists()
    }

    /// It has the sessions of evaluations, which no listing shows, and their reports.
    pub fn evals(&self) -> Confined {
        self.scope_folder(Scope::Personal).join("evals")
    }

    pub fn stamped_trials(&self) -> Result<Vec<(SessionKey, Option<Stamp>)>, DiskError> {
        let trial = |entry: cap_std::fs::DirEntry| {
            Some((SessionKey { id: session_in(&entry)?, scope: Scope::Personal }, stamp(&entry)))
        };
        let folder = self.evals().join("sessions");
        let found = folder.entries()?.filter_map(|entry| entry.map(trial).transpose());
        let mut trials = found.collect::<Result<Vec<_>, _>>()?;
        trials.sort_by_key(|(at, _)| at.id);
        Ok(trials)
    }

    pub fn salvage(&self) -> Confined {
        self.private("salvage")
    }

    /// A path in the disposable folder.
    pub fn local(&self, name: &str) -> Confined {
        self.private("local").join(name)
    }

    /// Held for each append.
    pub fn append_lock(&self, id: SessionId) -> Confined {
        self.local(&format!("locks/{id}.append"))
    }

    /// Held by whoever is running the session's turns.
    pub fn drive_lock(&self, id: SessionId) -> Confined {
        self.local(&format!("locks/{id}.drive"))
    }

    pub fn find(&self, id: SessionId) -> Option<SessionKey> {
        // Git could bring a shared log under the id of a trial.
        Scope::ALL
            .map(|scope| SessionKey { id, scope })
            .into_iter()
            .filter(|at| !id.is_trial() || at.scope == Scope::Personal)
            .find(|at| self.log(*at).file().exists())
    }

    /// A log that was copied or renamed must not pass for the session that its name says.
    pub fn check_name(&self, at: SessionKey, recorded: SessionId) -> Result<(), LogError> {
        if recorded == at.id {
            Ok(())
        } else {
            Err(LogError::Misnamed(self.log(at).path().into(), recorded.to_string()))
        }
    }

    /// Every session of every checkout, newest first. The logs decide what exists; no index does.
    pub fn sessions(&self) -> Result<Vec<SessionKey>, DiskError> {
        Ok(self.logs_with(|_| None)?.into_iter().map(|(at, _)| at).collect())
    }

    /// As [`Self::sessions`], and much quicker than asking for each log's stamp by its path.
    pub fn stamped_sessions(&self) -> Result<Vec<(SessionKey, Option<Stamp>)>, DiskError> {
        self.logs_with(stamp)
    }

    fn logs_with(
        &self,
        stamp_of: impl Fn(&cap_std::fs::DirEntry) -> Option<Stamp>,
    ) -> Result<Vec<(SessionKey, Option<Stamp>)>, DiskError> {
        let (mut sessions, mut places) = (Vec::new(), HashMap::new());
        let mut add = |scope, folder: &Confined| {
            for entry in folder.entries()? {
                let entry = entry?;
                let Some(id) = session_in(&entry).filter(|id| !id.is_trial()) else { continue };
                let (stamp, place) =
                    (stamp_of(&entry), *places.entry(id).or_insert(sessions.len()));
                match sessions.get_mut(place) {
                    None => sessions.push((SessionKey { id, scope }, stamp)),
                    Some((at, known)) if known.map(|it| it.len) < stamp.map(|it| it.len) => {
                        *known = self.log(*at).file().stamp()
                    }
                    Some(_) => {}
                }
            }
            Ok::<_, DiskError>(())
        };
        for scope in Scope::ALL {
            add(scope, &self.logs(scope))?;
        }
        for root in self.elsewhere() {
            if let Err(error) = add(Scope::Shared, &root.join("sessions")) {
                warn!(%error, "another checkout's sessions are not listed");
            }
        }
        sessions.sort_by_key(|(at, _)| std::cmp::Reverse(at.id));
        Ok(sessions)
    }
}

fn session_in(entry: &cap_std::fs::DirEntry) -> Option<SessionId> {
    entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse().ok()
}

fn stamp(entry: &cap_std::fs::DirEntry) -> Option<Stamp> {
    entry.metadata().ok().as_ref().map(Stamp::from)
}

fn log_in(folder: &Confined, id: SessionId) -> Log {
    Log::at(folder.join(format!("sessions/{id}.jsonl")))
}
