//! What the person at this machine has approved of all that git can bring, and what they made
//! themselves. `docs/security.md` has the threat model.

mod grant;
mod links;
mod proposals;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
pub use grant::{Grant, Waiting};
pub use proposals::{Proposal, Wish};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tracing::warn;

use crate::base::{limits, text};
use crate::child::git::InCheckout;
use crate::layout::{AskGit, Store};
use crate::log::{Log, Record};
use crate::os::confined::Confined;
use crate::os::disk::{self, DiskError, Durability, Stamp};
use crate::os::lock::locked;
use crate::session::Scope;
use crate::setup::config::{Config, Places};

/// A name for a value that no other value can be made to have.
pub fn digest(value: &impl Serialize) -> String {
    text::hex(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default())[..16])
}

/// The stamp of git's index, and the contents that it tracked in a folder then.
type Tracked = (Option<Stamp>, Vec<String>);

/// The approvals for one project. Each is a file in the user's configuration folder.
pub struct Approvals {
    config: Arc<Config>,
    /// `None` without a home folder.
    folder: Option<Confined>,
    /// What the user chose in this process, where no file could be written for it.
    unrecorded: Mutex<HashSet<Grant>>,
    /// Git has been asked about these, and they were not made here.
    strangers: Mutex<HashSet<Grant>>,
    git_index: OnceLock<Option<Utf8PathBuf>>,
    /// By private folder.
    tracked: Mutex<HashMap<Utf8PathBuf, Tracked>>,
}

impl Approvals {
    pub fn new(config: &Arc<Config>) -> Arc<Self> {
        let all = config.env.config_folder().map(|folder| folder.join("approvals"));
        Arc::new(Self {
            config: config.clone(),
            folder: all.map(|all| Confined::at(all.join(digest(&config.places.approved_for)))),
            unrecorded: Mutex::default(),
            strangers: Mutex::default(),
            git_index: OnceLock::new(),
            tracked: Mutex::default(),
        })
    }

    pub fn places(&self) -> &Places {
        &self.config.places
    }

    /// The store, through a link only if that was made or approved here.
    pub fn store(self: &Arc<Self>) -> Store {
        let root = self.places().store.clone();
        let is_approved_link = root.is_symlink() && self.waiting_on(&root).next().is_none();
        let store = if is_approved_link { Store::at(root) } else { Store::unless_linked(root) };
        store.with_its_repository().asking(self.clone())
    }

    /// It also keeps what must be neither committed nor rewound, such as a trigger's fires.
    pub fn folder(&self) -> Option<&Confined> {
        self.folder.as_ref()
    }

    pub fn can_record(&self) -> bool {
        self.folder.is_some()
    }

    /// Copies of the changes to settings and quota rules that were made or approved here.
    pub fn safeguards(&self) -> Option<Log> {
        Some(Log::merged(self.folder.as_ref()?.join("safeguards.jsonl")))
    }

    fn file(&self, value: &impl Serialize) -> Option<Confined> {
        Some(self.folder.as_ref()?.join(format!("{}.json", digest(value))))
    }

    fn write(&self, value: &impl Serialize) -> Result<(), DiskError> {
        let Some(file) = self.file(value).filter(|file| !file.exists()) else { return Ok(()) };
        file.replace(&serde_json::to_vec(value).unwrap_or_default(), Durability::Synced)
    }

    pub fn has(&self, grant: &Grant) -> bool {
        self.file(grant).is_some_and(|file| file.exists())
            || locked(&self.unrecorded).contains(grant)
    }

    pub fn record(&self, grant: &Grant) -> Result<(), DiskError> {
        self.write(grant)
    }

    /// For what the user chose themselves, which goes ahead even if it cannot be recorded.
    pub fn remember(&self, grant: Grant) {
        let written =
            self.write(&grant).inspect_err(|error| warn!(%error, "approval not recorded"));
        if written.is_err() || !self.can_record() {
            locked(&self.unrecorded).insert(grant);
        }
    }

    /// Whether it is approved, or the file that asks for it was made here.
    pub fn has_or_made(&self, grant: &Grant, file: &Utf8Path) -> bool {
        self.has_or(grant, file, |file| file.was_made_here())
    }

    /// Whether it is approved, or a line of the file that has `word` in it was written here.
    pub fn has_or_wrote(&self, grant: &Grant, path: &Utf8Path, word: &str) -> bool {
        let has_word = |line: &str| line.to_lowercase().contains(&word.to_lowercase());
        let whole = || disk::read_text(path, limits::PERSONA).unwrap_or_default();
        self.has_or(grant, path, |file| {
            file.lines_written_here(whole, has_word).iter().any(|line| has_word(line))
        })
    }

    /// Whether it is approved, or every line of `text`, which the file has, was written here.
    pub fn has_or_wrote_all(&self, grant: &Grant, path: &Utf8Path, text: &str) -> bool {
        self.has_or(grant, path, |file| {
            // A line that was only laid out anew is still its author's.
            let letters = |line: &str| line.replace(|c: char| !c.is_alphanumeric(), "");
            let kept: HashSet<String> =
                text.lines().map(letters).filter(|it| !it.is_empty()).collect();
            let own = file.lines_written_here(|| text.into(), |gone| kept.contains(&letters(gone)));
            let own: HashSet<&str> = own.iter().map(|line| line.trim()).collect();
            text.lines().map(str::trim).all(|line| line.is_empty() || own.contains(line))
        })
    }

    fn has_or(
        &self,
        grant: &Grant,
        file: &Utf8Path,
        is_own: impl FnOnce(InCheckout) -> bool,
    ) -> bool {
        if self.has(grant) {
            return true;
        }
        let Some(file) = InCheckout::find(&self.config, file) else { return true };
        if locked(&self.strangers).contains(grant) {
            return false;
        }
        let is_own = is_own(file);
        if is_own {
            self.remember(grant.clone());
        } else {
            locked(&self.strangers).insert(grant.clone());
        }
        is_own
    }

    /// The events that this user wrote in this clone, with whichever build. They bear the user's
    /// name, which anyone can forge, and git did not bring them.
    pub fn own_records(&self, log: &Log) -> Vec<Record> {
        self.records_written_here(log, &self.config.user)
    }

    /// As [`Self::own_records`], for any user of this machine's hub.
    pub fn records_written_here(&self, log: &Log, user: &str) -> Vec<Record> {
        if self.file(&Rewritten::of(log)).is_some_and(|file| file.exists()) {
            return Vec::new();
        }
        let whole = || String::from_utf8_lossy(&log.bytes().unwrap_or_default()).into_owned();
        // A log only grows.
        let lines = match InCheckout::find(&self.config, log.path()) {
            Some(file) => file.lines_written_here(whole, |_| true).join("\n"),
            None => whole(),
        };
        let records = lines.lines().flat_map(|line| Record::parse(line.as_bytes()));
        records.filter(|record| record.by.has_user(user)).collect()
    }

    /// Before events that may be a stranger's are written to `log`, where git will take them for new.
    pub fn note_rewrite(&self, log: &Log) {
        // A home folder that cannot be written must not stop a repair, or the rescue of a reply.
        if let Err(error) = self.write(&Rewritten::of(log)) {
            warn!(%error, "a rewritten log was not noted");
        }
    }

    /// Git can bring files into a folder that it is told to ignore.
    fn tracked_in(&self, folder: &Utf8Path) -> Vec<String> {
        let in_checkout = || InCheckout::find(&self.config, folder);
        let Some(index) = self.git_index.get_or_init(|| in_checkout()?.index()) else {
            return Vec::new();
        };
        let (stamp, mut known) = (Stamp::of(index), locked(&self.tracked));
        known.retain(|_, (seen, _)| *seen == stamp);
        let ask = || (stamp, in_checkout().and_then(|it| it.tracked()).unwrap_or_default());
        known.entry(folder.into()).or_insert_with(ask).1.clone()
    }

    pub fn check_personal_folder(&self, store: &Store) -> Result<(), Waiting> {
        let folder = store.scope_folder(Scope::Personal);
        let contents = self.tracked_in(folder.shown());
        let is_clear = contents.is_empty();
        let grant = Grant::TrackedPersonal { contents };
        if is_clear || self.has_or_made(&grant, folder.shown()) {
            Ok(())
        } else {
            Err(Waiting(grant))
        }
    }
}

impl AskGit for Approvals {
    fn tracks_any_in(&self, folder: &Utf8Path) -> bool {
        !self.tracked_in(folder).is_empty()
    }

    fn ignores(&self, path: &Utf8Path) -> bool {
        InCheckout::find(&self.config, path).is_some_and(|path| path.is_ignored())
    }
}

/// Marks a log whose lines no longer tell where they were written.
#[derive(Serialize)]
struct Rewritten<'a> {
    rewritten: &'a Utf8Path,
}

impl<'a> Rewritten<'a> {
    fn of(log: &'a Log) -> Self {
        Self { rewritten: log.path() }
    }
}
