//! Where each file of a store lives. `docs/store.md` describes the format.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use crate::base::{limits, text};
use crate::collection::Name;
use crate::log::{Log, LogError};
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability, IoContext, Stamp};
use crate::session::{Scope, SessionId};

pub const FORMAT: u32 = 1;
const MARKER: &str = "store.json";
/// What these hold must not be copied into a shared log.
pub const PRIVATE_FOLDERS: [&str; 3] = ["personal", "local", "salvage"];

const GITIGNORE: &[&str] = &["/local/", "/personal/", "/salvage/", ".tmp-*"];
const ON_AN_OLDER_BRANCH: &[&str] = &[
    "# Another branch has these three. Checking it out replaces them.",
    "/.gitignore",
    "/.gitattributes",
    "/store.json",
];
const GITATTRIBUTES: &[&str] = &[
    "*.jsonl text eol=lf",
    "/transcripts/*.md text eol=lf",
    "/collections/*.jsonl merge=union",
    "/usage/*.jsonl merge=union",
    "/workspace.jsonl merge=union",
    "/backlog.md text eol=lf merge=union",
];

/// The format version of the store at `root`, if there is one.
pub fn format_of(root: &Utf8Path) -> Option<u32> {
    Store::at(root.into()).format().ok()?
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
}

/// The folder that holds every log and all that is derived from them.
#[derive(Clone)]
pub struct Store {
    root: Confined,
    is_tracked: Option<Arc<IsTracked>>,
}

/// Says whether git tracks any file in a folder.
type IsTracked = dyn Fn(&Utf8Path) -> bool + Send + Sync;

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
        Self { root: Confined::at_target_of(root), is_tracked: None }
    }

    /// Every use of it fails for as long as `root` is a link.
    pub fn unless_linked(root: Utf8PathBuf) -> Self {
        Self { root: Confined::at(root), is_tracked: None }
    }

    pub fn asking_git(
        self,
        is_tracked: impl Fn(&Utf8Path) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { is_tracked: Some(Arc::new(is_tracked)), ..self }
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
        let (marker, is_marked) = (self.root.join(MARKER), self.check_format()?);
        // Git refuses to go back to that branch over files of the same names, unless it ignores them.
        if !is_marked && is_on_a_branch(marker.shown()) {
            add_missing_lines(&self.root.join(".gitignore"), ON_AN_OLDER_BRANCH)?;
        }
        for (name, rules) in [(".gitignore", GITIGNORE), (".gitattributes", GITATTRIBUTES)] {
            let file = self.root.join(name);
            // Once the store exists, these files are the user's to edit.
            if !is_marked || !file.exists() {
                add_missing_lines(&file, rules)?;
            }
        }
        if !is_marked {
            marker.replace(format!("{{\"format\": {FORMAT}}}\n").as_bytes(), Durability::Synced)?;
        }
        Ok(PRIVATE_FOLDERS.iter().try_for_each(|name| self.private(name).keep_ignored())?)
    }

    /// Returns the file that it changed, if it had to.
    pub fn ignore_collections(&self) -> Result<Option<Utf8PathBuf>, DiskError> {
        let file = self.root.join(".gitignore");
        Ok(add_missing_lines(&file, &["/collections/"])?.then(|| file.shown().into()))
    }

    pub fn exists(&self) -> bool {
        self.root.join(MARKER).exists()
    }

    pub fn is_of_our_format(&self) -> bool {
        matches!(self.format(), Ok(Some(FORMAT)))
    }

    /// The caches hold the words of personal sessions, so none may be a file that git tracks.
    pub fn may_cache(&self) -> bool {
        let is_tracked = |ask: &Arc<IsTracked>| ask(self.private("local").shown());
        self.is_of_our_format() && !self.is_tracked.as_ref().is_some_and(is_tracked)
    }

    /// Tries a write where the next ones would go, and creates nothing that lasts.
    pub fn check_writable(&self) -> Result<(), StoreError> {
        self.check_format()?;
        let wanted = [self.logs(Scope::Shared), self.logs(Scope::Personal), self.local("locks")];
        Ok(wanted.iter().try_for_each(Confined::check_writable)?)
    }

    pub fn holds(&self, file: &Confined) -> bool {
        file.is_within(&self.root)
    }

    fn private(&self, folder: &str) -> Confined {
        self.root.join(folder).ignored_by_git()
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
        [
            self.logs(Scope::Shared),
            self.scope_folder(Scope::Personal),
            self.root.join("collections"),
        ]
        .map(|folder| folder.shown().into())
        .into()
    }

    pub fn collection(&self, name: &Name) -> Log {
        let scope = if name.is_personal() { Scope::Personal } else { Scope::Shared };
        Log::merged(self.scope_folder(scope).join(format!("collections/{name}.jsonl")))
    }

    /// Those that have a log, in order.
    pub fn collections(&self) -> Result<Vec<Name>, DiskError> {
        let mut names = Vec::new();
        for file in self.root.join("collections").names()? {
            names.extend(file.strip_suffix(".jsonl").and_then(Name::of_file));
        }
        names.extend(Some(Name::personal()).filter(|name| self.collection(name).file().exists()));
        names.sort();
        Ok(names)
    }

    /// `month` is such as `2026-12`.
    pub fn usage(&self, scope: Scope, month: &str) -> Log {
        Log::merged(self.scope_folder(scope).join(format!("usage/{month}.jsonl")))
    }

    pub fn workspace(&self) -> Log {
        Log::merged(self.root.join("workspace.jsonl"))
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
        let mut logs = Vec::new();
        for scope in Scope::ALL {
            for file in self.scope_folder(scope).join("usage").names()? {
                logs.extend(
                    file.strip_suffix(".jsonl").map(|month| (scope, self.usage(scope, month))),
                );
            }
        }
        Ok(logs)
    }

    /// Held for each append to a log that is not a session's.
    pub fn ledger_lock(&self, log: &Log) -> Confined {
        // The log of the global settings is shared by all stores.
        let Ok(within) = log.path().strip_prefix(self.root()) else {
            return log.file().with_extension("lock");
        };
        self.local(&format!("locks/{}.append", within.iter().collect::<Vec<_>>().join("-")))
    }

    pub fn transcripts(&self, scope: Scope) -> Confined {
        self.scope_folder(scope).join("transcripts")
    }

    pub fn log(&self, SessionKey { id, scope }: SessionKey) -> Log {
        Log::at(self.logs(scope).join(format!("{id}.jsonl")))
    }

    pub fn transcript(&self, SessionKey { id, scope }: SessionKey) -> Confined {
        self.transcripts(scope).join(format!("{id}.md"))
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
        Scope::ALL
            .map(|scope| SessionKey { id, scope })
            .into_iter()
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

    /// Every session, newest first. The logs decide what exists; no index does.
    pub fn sessions(&self) -> Result<Vec<SessionKey>, DiskError> {
        Ok(self.logs_with(|_| ())?.into_iter().map(|(at, ())| at).collect())
    }

    /// As [`Self::sessions`], and much quicker than asking for each log's stamp by its path.
    pub fn stamped_sessions(&self) -> Result<Vec<(SessionKey, Option<Stamp>)>, DiskError> {
        self.logs_with(|entry| entry.metadata().ok().as_ref().map(Stamp::from))
    }

    fn logs_with<T>(
        &self,
        look: impl Fn(&cap_std::fs::DirEntry) -> T,
    ) -> Result<Vec<(SessionKey, T)>, DiskError> {
        let mut sessions = Vec::new();
        for scope in Scope::ALL {
            for entry in self.logs(scope).entries()? {
                let entry = entry?;
                let name = entry.file_name();
                let id = name.to_str().and_then(|name| name.strip_suffix(".jsonl")?.parse().ok());
                sessions.extend(id.map(|id| (SessionKey { id, scope }, look(&entry))));
            }
        }
        sessions.sort_by_key(|(at, _)| std::cmp::Reverse(at.id));
        sessions.dedup_by_key(|(at, _)| at.id);
        Ok(sessions)
    }
}

/// The folder may be one that already has rules of its own. Returns whether any line was missing.
fn add_missing_lines(file: &Confined, lines: &[&str]) -> Result<bool, DiskError> {
    let bytes = match file.read(limits::FILE) {
        Err(error) if error.is_not_found() => Vec::new(),
        bytes => bytes?,
    };
    let mut text = std::io::read_to_string(&bytes[..]).doing("read", file.shown())?;
    let known = text.len();
    for line in lines {
        if !text.lines().any(|present| present == *line) {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.push_str(line);
            text.push('\n');
        }
    }
    if text.len() > known {
        file.replace(text.as_bytes(), Durability::Synced)?;
    }
    Ok(text.len() > known)
}
