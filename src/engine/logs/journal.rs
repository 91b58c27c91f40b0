//! One session's log, state and transcript, kept in step. Every session event is written here.

use std::collections::VecDeque;
use std::sync::Arc;

use tracing::warn;

use super::Logs;
use crate::engine::logs::append::{COMMIT_ATTEMPTS, drafts, tell_of_salvage};
use crate::engine::{Caller, Error, Result};
use crate::layout::SessionKey;
use crate::log::{AppendLock, Log, LogError, Record};
use crate::os::confined::Confined;
use crate::os::disk::Durability;
use crate::os::lock::locked;
use crate::projection::transcript_file::TranscriptFile;
use crate::projection::{Folded, History};
use crate::session::event::Event;
use crate::session::{Session, SessionId};
use crate::token::Role;

const CACHED_SESSIONS: usize = 32;
const CACHED_LOG_BYTES: u64 = 32 * 1024 * 1024;
/// A session in memory, with how far its log and its transcript have come.
struct Loaded {
    at: SessionKey,
    folded: Folded<History>,
    transcript: TranscriptFile,
}

/// Recently used sessions, the latest first, so that a call reads only new events. It holds no
/// open file.
#[derive(Default)]
pub(super) struct Cache(VecDeque<Loaded>);

impl Cache {
    fn take(&mut self, at: SessionKey) -> Option<Loaded> {
        self.0.remove(self.0.iter().position(|loaded| loaded.at == at)?)
    }

    fn put(&mut self, loaded: Loaded) {
        self.take(loaded.at);
        self.0.push_front(loaded);
        self.0.truncate(CACHED_SESSIONS);
        while self.0.len() > 1
            && self.0.iter().map(|loaded| loaded.folded.cursor.stamp.len).sum::<u64>()
                > CACHED_LOG_BYTES
        {
            self.0.pop_back();
        }
    }
}

/// A private copy of a session. Other threads and processes have their own, and the log is all
/// that they share.
pub(in crate::engine) struct Journal {
    pub(super) logs: Arc<Logs>,
    pub log: Log,
    /// Beside its log, in whichever checkout that is.
    transcript_file: Confined,
    /// A driver does not follow its log back in time: what it knows may exist nowhere else.
    pub is_driving: bool,
    owes_word_of_checkout: bool,
    /// Taken only on drop, to go back to the cache.
    loaded: Option<Loaded>,
}

impl Journal {
    pub fn open(logs: &Arc<Logs>, at: SessionKey) -> Result<Self> {
        let log = logs.store.log(at);
        let cached = locked(&logs.cache).take(at);
        let is_cached = cached.is_some();
        let loaded = match cached {
            Some(loaded) => loaded,
            None => {
                Loaded { at, folded: Folded::load(&log)?, transcript: TranscriptFile::default() }
            }
        };
        let transcript_file = logs.store.transcript(at);
        let mut journal = Self {
            logs: logs.clone(),
            owes_word_of_checkout: logs.store.is_elsewhere(log.file()),
            log,
            transcript_file,
            is_driving: false,
            loaded: Some(loaded),
        };
        if is_cached {
            journal.catch_up()?;
        }
        logs.store.check_name(at, journal.session().overview.id)?;
        Ok(journal)
    }

    pub fn create(
        logs: &Arc<Logs>,
        caller: &Caller,
        at: SessionKey,
        inherited: &[Record],
        mut events: Vec<Event>,
    ) -> Result<Self> {
        caller.require(Role::Editor)?;
        let log = logs.store.log(at);
        if inherited.is_empty() {
            logs.check_private(&log)?;
        } else {
            logs.approvals.note_rewrite(&log);
        }
        let media_lock = logs.keep_media(&log, &mut events)?;
        match log.create_new(inherited, &drafts(logs, caller, &events)?) {
            // Someone with the same plan got in when `local/` was deleted.
            Err(LogError::Disk(error)) if error.is_name_taken() => return Err(Error::Busy(at.id)),
            created => created?,
        }
        // They may be large, and the log and the transcript are about to be in memory too.
        drop((media_lock, events));
        let mut journal = Self::open(logs, at)?;
        if let Some(parent) = journal.session().overview.parent {
            let parent = logs.store.log(SessionKey { id: parent.id, ..at });
            if let Err(error) = logs.copy_media(&journal.session().media, &parent, &log) {
                caller.notify(format!("The fork lacks its parent's images and PDFs. {error}"));
            }
        }
        journal.owes_word_of_checkout = false;
        journal.refresh_transcript();
        Ok(journal)
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.as_ref().expect("a journal is loaded until it is dropped")
    }

    fn loaded_mut(&mut self) -> (&mut Loaded, &Log) {
        (self.loaded.as_mut().expect("a journal is loaded until it is dropped"), &self.log)
    }

    pub fn at(&self) -> SessionKey {
        self.loaded().at
    }

    pub fn id(&self) -> SessionId {
        self.at().id
    }

    pub fn session(&self) -> &Session {
        &self.loaded().folded.state.session
    }

    pub fn records(&self) -> &[Record] {
        &self.loaded().folded.state.records
    }

    fn lock(&self) -> Result<AppendLock, LogError> {
        self.logs.queues.lock(&self.log, &self.logs.store.append_lock(self.id()))
    }

    /// Why the log takes no new events, if it does not.
    pub fn fault(&self) -> Option<LogError> {
        self.loaded().folded.fault().map(|fault| self.log.faulty(fault.clone()))
    }

    pub fn catch_up(&mut self) -> Result<()> {
        let (id, is_driving) = (self.id(), self.is_driving);
        let (loaded, log) = self.loaded_mut();
        let refolded = match loaded.folded.read_on(log) {
            Ok(true) => return Ok(()),
            Ok(false) => Folded::<History>::load(log),
            Err(error) => Err(error),
        };
        let last = loaded.folded.state.records.last().map(|record| record.id);
        let holds_all_we_know = |folded: &Folded<History>| {
            folded.state.session.overview.id == id
                && folded.state.records.iter().rev().any(|record| Some(record.id) == last)
        };
        if is_driving && !refolded.as_ref().is_ok_and(holds_all_we_know) {
            return Err(Error::Displaced(id));
        }
        (loaded.folded, loaded.transcript) = (refolded?, TranscriptFile::default());
        Ok(self.logs.store.check_name(self.at(), self.session().overview.id)?)
    }

    /// A driver must not see an append that is then taken back because its sync failed: it would
    /// take that for a replaced log, and move to a fork.
    pub fn catch_up_under_lock(&mut self) -> Result<()> {
        let has_changed =
            self.log.file().stamp().is_some_and(|stamp| stamp != self.loaded().folded.cursor.stamp);
        if has_changed {
            let _lock = self.lock()?;
            self.catch_up()?;
        }
        Ok(())
    }

    /// Catches up, decides and appends under the lock. When this returns, whatever a caller may
    /// be told of is on disk and in the transcript.
    pub fn commit(
        &mut self,
        caller: &Caller,
        mut decide: impl FnMut(&Session) -> Result<Vec<Event>>,
    ) -> Result<()> {
        caller.require(Role::Editor)?;
        caller.note_use(self.id());
        let logs = self.logs.clone();
        // A driver may hold a reply that was paid for.
        if !self.is_driving {
            logs.check_private(&self.log)?;
        }
        // Taking its lock would make its folder again.
        if logs.store.was_removed_with(self.log.file()) {
            return Err(Error::Displaced(self.id()));
        }
        let mut attempts = 1..COMMIT_ATTEMPTS;
        loop {
            let lock = self.lock()?;
            self.catch_up()?;
            if let Some(fault) = self.fault() {
                return Err(fault.into());
            }
            let mut events = decide(self.session())?;
            let _media_lock = logs.keep_media(&self.log, &mut events)?;
            let durability = match events.last() {
                None => return Ok(()),
                Some(_) if events.iter().any(|event| event.reply().is_some()) => Durability::Synced,
                // All that a turn has read is safe before its next step is paid for.
                Some(_)
                    if events.iter().any(
                        |it| matches!(it, Event::TurnStarted(turn) if turn.continues.is_some()),
                    ) =>
                {
                    Durability::Synced
                }
                Some(Event::ToolAnswered(answer)) if self.session().steps.is_repeatable(answer) => {
                    Durability::Buffered
                }
                // Nothing is promised for these; the turn's own sync covers them.
                Some(Event::RunStarted(_) | Event::TurnStarted(_)) => Durability::Buffered,
                Some(_) => Durability::Synced,
            };
            let (cursor, drafts) = (self.loaded().folded.cursor, drafts(&logs, caller, &events)?);
            match self.log.append(&lock, &cursor, &drafts, durability, &logs.store.salvage()) {
                Err(LogError::Moved(_)) if attempts.next().is_some() => continue,
                Err(error) => return Err(error.into()),
                Ok(salvaged) => tell_of_salvage(caller, &self.log, salvaged),
            }
            if std::mem::take(&mut self.owes_word_of_checkout) {
                let place = logs.config.places.portable(self.log.path());
                caller.notify(format!(
                    "This session is kept in another checkout, so it is written there: {place}."
                ));
            }
            // Reading back what was written keeps the state a fold of the file and nothing else.
            self.catch_up()?;
            if durability == Durability::Synced
                && let Err(error) = self.write_transcript()
            {
                warn!(error = error.without_text(), "transcript not extended");
                caller.notify(format!("The log is safe, but its transcript is behind. {error}"));
            }
            return Ok(());
        }
    }

    /// Mends a transcript that a crash left behind or someone deleted. A store that cannot be
    /// written can still be read, so failing is no error.
    pub fn refresh_transcript(&mut self) {
        let store = &self.logs.store;
        let Loaded { folded, transcript, .. } = self.loaded();
        // The transcript of a faulty log may hold turns that the log no longer gives.
        if !store.is_of_our_format()
            || folded.fault().is_some()
            || transcript.is_current(&self.transcript_file, &folded.state.session)
        {
            return;
        }
        if let Err(error) = self.rewrite_transcript() {
            warn!(error = error.without_text(), "transcript not refreshed");
        }
    }

    pub fn rewrite_transcript(&mut self) -> Result<()> {
        let _lock = self.lock()?;
        self.catch_up()?;
        self.log.sync()?;
        self.fault().map_or_else(|| self.write_transcript(), |fault| Err(fault.into()))
    }

    fn write_transcript(&mut self) -> Result<()> {
        let (path, salvage) = (self.transcript_file.clone(), self.logs.store.salvage());
        let (loaded, _) = self.loaded_mut();
        Ok(loaded.transcript.update(&path, &loaded.folded.state.session, &salvage)?)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if let Some(loaded) = self.loaded.take()
            && !std::thread::panicking()
        {
            locked(&self.logs.cache).put(loaded);
        }
    }
}
