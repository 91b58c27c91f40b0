//! Where each file of a store lives. `docs/store.md` describes the format.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use crate::collection::Name;
use crate::log::{Log, LogError};
use crate::os::disk;
use crate::os::disk::{DiskError, Durability, IoContext, Stamp};
use crate::session::{Scope, SessionId};

pub const FORMAT: u32 = 1;
const MARKER: &str = "store.json";
/// What these hold must not be copied into a shared log.
pub const PRIVATE_FOLDERS: [&str; 3] = ["personal", "local", "salvage"];

const GITIGNORE: &[&str] = &["/local/", "/personal/", "/salvage/", ".tmp-*"];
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
    #[derive(Deserialize)]
    struct Marker {
        format: u32,
    }
    let text = disk::read_text(&root.join(MARKER), crate::base::limits::FILE).ok()?;
    serde_json::from_str::<Marker>(&text).ok().map(|marker| marker.format)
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
#[derive(Debug, Clone)]
pub struct Store {
    root: Utf8PathBuf,
}

/// A session's identity and which half of the store it is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SessionKey {
    pub id: SessionId,
    pub scope: Scope,
}

impl Store {
    pub fn at(root: Utf8PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Creates whatever is missing of the store itself. Called before a write, never at start-up.
    pub fn prepare(&self) -> Result<(), StoreError> {
        let marker = self.root.join(MARKER);
        let marked = marker.exists();
        match format_of(&self.root) {
            Some(format) if format > FORMAT => {
                return Err(StoreError::Newer(self.root.clone(), format));
            }
            None if marked => return Err(StoreError::Foreign(marker)),
            _ => {}
        }
        for (name, rules) in [(".gitignore", GITIGNORE), (".gitattributes", GITATTRIBUTES)] {
            let path = self.root.join(name);
            // Once the store exists, these files are the user's to edit.
            if !marked || !path.exists() {
                add_missing_lines(&path, rules)?;
            }
        }
        if !marked {
            disk::replace(
                &marker,
                format!("{{\"format\": {FORMAT}}}\n").as_bytes(),
                Durability::Synced,
            )?;
        }
        Ok(())
    }

    /// Returns the file that it changed, if it had to.
    pub fn ignore_collections(&self) -> Result<Option<Utf8PathBuf>, DiskError> {
        let path = self.root.join(".gitignore");
        Ok(add_missing_lines(&path, &["/collections/"])?.then_some(path))
    }

    pub fn exists(&self) -> bool {
        self.root.join(MARKER).exists()
    }

    pub fn is_of_our_format(&self) -> bool {
        format_of(&self.root) == Some(FORMAT)
    }

    /// Tries a write where the next ones would go, and creates nothing that lasts.
    pub fn check_writable(&self) -> Result<(), StoreError> {
        if let Some(format) = format_of(&self.root).filter(|format| *format > FORMAT) {
            return Err(StoreError::Newer(self.root.clone(), format));
        }
        for wanted in [self.logs(Scope::Shared), self.logs(Scope::Personal), self.local("locks")] {
            let folder = wanted.ancestors().find(|above| above.exists()).unwrap_or(&wanted);
            tempfile::tempfile_in(folder)
                .and_then(|mut probe| std::io::Write::write_all(&mut probe, b"?"))
                .doing("write in", folder)?;
        }
        Ok(())
    }

    fn scope_folder(&self, scope: Scope) -> Utf8PathBuf {
        match scope {
            Scope::Shared => self.root.clone(),
            Scope::Personal => self.root.join("personal"),
        }
    }

    pub fn logs(&self, scope: Scope) -> Utf8PathBuf {
        self.scope_folder(scope).join("sessions")
    }

    pub fn log_folders(&self) -> Vec<Utf8PathBuf> {
        vec![
            self.logs(Scope::Shared),
            self.scope_folder(Scope::Personal),
            self.root.join("collections"),
        ]
    }

    pub fn collection(&self, name: &Name) -> Log {
        let scope = if name.is_personal() { Scope::Personal } else { Scope::Shared };
        Log::merged(self.scope_folder(scope).join(format!("collections/{name}.jsonl")))
    }

    /// Those that have a log, in order.
    pub fn collections(&self) -> Result<Vec<Name>, DiskError> {
        let mut names = Vec::new();
        for file in disk::files_in(&self.root.join("collections"))? {
            names.extend(file?.strip_suffix(".jsonl").and_then(Name::of_file));
        }
        names.extend(Some(Name::personal()).filter(|name| self.collection(name).path().exists()));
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

    pub fn backlog_page(&self) -> Utf8PathBuf {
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
            for file in disk::files_in(&self.scope_folder(scope).join("usage"))? {
                logs.extend(
                    file?.strip_suffix(".jsonl").map(|month| (scope, self.usage(scope, month))),
                );
            }
        }
        Ok(logs)
    }

    /// Held for each append to a log that is not a session's.
    pub fn ledger_lock(&self, log: &Log) -> Utf8PathBuf {
        // The log of the global settings is shared by all stores.
        let Ok(within) = log.path().strip_prefix(&self.root) else {
            return log.path().with_extension("lock");
        };
        self.local(&format!("locks/{}.append", within.iter().collect::<Vec<_>>().join("-")))
    }

    pub fn transcripts(&self, scope: Scope) -> Utf8PathBuf {
        self.scope_folder(scope).join("transcripts")
    }

    pub fn log(&self, SessionKey { id, scope }: SessionKey) -> Log {
        Log::at(self.logs(scope).join(format!("{id}.jsonl")))
    }

    pub fn transcript(&self, SessionKey { id, scope }: SessionKey) -> Utf8PathBuf {
        self.transcripts(scope).join(format!("{id}.md"))
    }

    pub fn salvage(&self) -> Utf8PathBuf {
        self.root.join("salvage")
    }

    /// A path in the disposable folder.
    pub fn local(&self, name: &str) -> Utf8PathBuf {
        self.root.join("local").join(name)
    }

    /// Held for each append.
    pub fn append_lock(&self, id: SessionId) -> Utf8PathBuf {
        self.local(&format!("locks/{id}.append"))
    }

    /// Held by whoever is running the session's turns.
    pub fn drive_lock(&self, id: SessionId) -> Utf8PathBuf {
        self.local(&format!("locks/{id}.drive"))
    }

    pub fn find(&self, id: SessionId) -> Option<SessionKey> {
        Scope::ALL
            .map(|scope| SessionKey { id, scope })
            .into_iter()
            .find(|at| self.log(*at).path().exists())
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
        look: impl Fn(&fs::DirEntry) -> T,
    ) -> Result<Vec<(SessionKey, T)>, DiskError> {
        let mut sessions = Vec::new();
        for scope in Scope::ALL {
            for entry in disk::entries_in(&self.logs(scope))? {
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
fn add_missing_lines(path: &Utf8Path, lines: &[&str]) -> Result<bool, DiskError> {
    let mut text = match fs::read_to_string(path).doing("read", path) {
        Err(error) if error.is_not_found() => String::new(),
        text => text?,
    };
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
        disk::replace(path, text.as_bytes(), Durability::Synced)?;
    }
    Ok(text.len() > known)
}
