//! Append-only JSONL files: envelopes, locks and bytes, and nothing of meetings.
//!
//! The interface is "read from a position" and "append if the log is still at this position".

mod record;
pub mod salvage;
mod scan;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
pub use record::{Draft, Record, VERSION, json_problem};
use scan::Order;
pub use scan::{Ending, Fault, Position, Problem, Sink};
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::base::limits;
use crate::base::limits::OverLimit;
use crate::os::confined::{Confined, Mode};
use crate::os::disk::{DiskError, Durability, IoContext, Stamp};
use crate::os::lock::Lock;
use crate::os::machine;

/// Writers hold the lock for one append, so a wait this long means that one is stuck.
const APPEND_PATIENCE: Duration = Duration::from_secs(10);
const READ_BUFFER_BYTES: u64 = 64 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("{}", explain(.0, .1))]
    Faulty(Utf8PathBuf, Fault),
    #[error(
        "{0} holds the events of {1}. Name the file after that, or run `roundtable repair` to \
         make it a fork."
    )]
    Misnamed(Utf8PathBuf, String),
    #[error("{0} changed while it was being written. Try again.")]
    Moved(Utf8PathBuf),
    #[error(
        "Another process has held {0} for {secs} s. Resume or end that process and try again.",
        secs = APPEND_PATIENCE.as_secs()
    )]
    Stuck(Utf8PathBuf),
    #[error(transparent)]
    TooLarge(#[from] OverLimit),
    #[error("Cannot encode an event: {0}")]
    Encode(#[from] serde_json::Error),
}

fn whole(inherited: &[Record], drafts: &[Draft]) -> Result<Vec<u8>, LogError> {
    let new = encode(inherited.last().map_or(0, |record| record.seq), drafts)?;
    Ok(if inherited.is_empty() { new } else { [lines_of(inherited), new].concat() })
}

fn explain(path: &Utf8Path, Fault { line, problem }: &Fault) -> String {
    match problem {
        Problem::Damage(why) => format!(
            "The log is damaged at {path}:{line}: {why}. It can be read up to there but takes no \
             new events. Run `roundtable repair`, or restore the file if git tracks it."
        ),
        Problem::Newer(what) => format!(
            "The log is read-only: {path}:{line} holds {what}. Upgrade roundtable to go on with it."
        ),
    }
}

/// How far a reader has come, and what the file looked like then.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    position: Position,
    pub stamp: Stamp,
}

impl Cursor {
    /// At the start of a file that looked like this.
    pub fn before(stamp: Stamp) -> Self {
        Self { position: Position::default(), stamp }
    }

    /// The highest so far.
    pub fn seq(&self) -> u64 {
        self.position.seq
    }
}

/// A JSONL file of events. It is only a path: no file stays open.
#[derive(Debug, Clone)]
pub struct Log {
    file: Confined,
    order: Order,
}

impl Log {
    pub fn at(file: Confined) -> Self {
        Self { file, order: Order::Strict }
    }

    /// A log that git merges by union.
    pub fn merged(file: Confined) -> Self {
        Self { file, order: Order::Merged }
    }

    pub fn file(&self) -> &Confined {
        &self.file
    }

    /// For messages.
    pub fn path(&self) -> &Utf8Path {
        self.file.shown()
    }

    pub fn bytes(&self) -> Result<Vec<u8>, DiskError> {
        self.file.read(limits::STORE_FILE)
    }

    pub fn faulty(&self, fault: Fault) -> LogError {
        LogError::Faulty(self.path().into(), fault)
    }

    /// Writes a whole log: the `inherited` events as they are, then `drafts`. It appears whole
    /// and synced, or not at all.
    pub fn create(&self, inherited: &[Record], drafts: &[Draft]) -> Result<(), LogError> {
        Ok(self.file.replace(&whole(inherited, drafts)?, Durability::Synced)?)
    }

    /// As [`Self::create`], but never in place of a log that is there.
    pub fn create_new(&self, inherited: &[Record], drafts: &[Draft]) -> Result<(), LogError> {
        Ok(self.file.create_new(&whole(inherited, drafts)?, Durability::Synced)?)
    }

    /// Feeds `sink` the events after `cursor`. Needs no lock: an append under way looks torn.
    ///
    /// `None` means that the file is no longer the one that the cursor was taken from, and
    /// the caller must fold it again from the start.
    pub fn read(&self, cursor: &mut Cursor, sink: impl Sink) -> Result<Option<Ending>, DiskError> {
        self.file
            .open(Mode::Read)
            .and_then(|file| read_file(&file, self.order, cursor, sink))
            .doing("read", self.path())
    }

    /// Takes the short lock under which a writer catches up, decides and appends.
    ///
    /// It is held on the log itself, because `git clean` can delete a lock file in the middle of an
    /// append and so let in a second writer. Windows would keep readers out of a locked log, and NFS
    /// refuses to lock it; there `lock_file` has to do.
    pub fn lock(&self, lock_file: &Confined) -> Result<AppendLock, LogError> {
        let tried = if cfg!(unix) {
            Some(Lock::acquire_existing(&self.file, APPEND_PATIENCE))
        } else {
            None
        };
        let own = match tried {
            Some(Err(error)) if error.is_not_found() => {
                let folder = self.file.parent();
                folder.create_folder(Durability::Synced)?;
                // Until there is a log, its folder stands in.
                let lock = Lock::acquire_existing(&folder, APPEND_PATIENCE).ok();
                if self.file.exists() {
                    Lock::acquire_existing(&self.file, APPEND_PATIENCE).ok()
                } else {
                    lock
                }
            }
            own => own.and_then(Result::ok),
        };
        let lock = own.map_or_else(|| Lock::acquire(lock_file, APPEND_PATIENCE), Ok)?;
        lock.map(AppendLock).ok_or_else(|| LogError::Stuck(self.path().into()))
    }

    /// For whoever has made the log under its folder's lock, which keeps nobody out once it is there.
    pub fn lock_as_its_maker(&self) -> Option<Lock> {
        cfg!(unix).then(|| Lock::acquire_existing(&self.file, APPEND_PATIENCE).ok()?)?
    }

    /// For a reader who is about to build on events whose writer may have died before its own sync.
    pub fn sync(&self) -> Result<(), DiskError> {
        self.file
            .open(if cfg!(windows) { Mode::Append } else { Mode::Read })
            .and_then(|file| machine::sync(&file))
            .doing("sync", self.path())
    }

    /// Appends all of `drafts` or none, provided that the log still ends at `cursor`. A torn
    /// tail is first moved into `salvage`, and the file that holds it is returned.
    pub fn append(
        &self,
        lock: &AppendLock,
        cursor: &Cursor,
        drafts: &[Draft],
        durability: Durability,
        salvage: &Confined,
    ) -> Result<Option<Utf8PathBuf>, LogError> {
        self.append_lines(lock, cursor, encode(cursor.position.seq, drafts)?, durability, salvage)
    }

    /// As [`Self::append`], for events that have their numbers. A log that is missing is made.
    pub fn extend(
        &self,
        lock: &AppendLock,
        cursor: &Cursor,
        records: &[Record],
        durability: Durability,
        salvage: &Confined,
    ) -> Result<Option<Utf8PathBuf>, LogError> {
        if !self.file.exists() {
            return self.create(records, &[]).map(|()| None);
        }
        self.append_lines(lock, cursor, lines_of(records), durability, salvage)
    }

    fn append_lines(
        &self,
        lock: &AppendLock,
        cursor: &Cursor,
        mut bytes: Vec<u8>,
        durability: Durability,
        salvage: &Confined,
    ) -> Result<Option<Utf8PathBuf>, LogError> {
        let path = self.path();
        let file = self.file.open(Mode::Append).doing("write", path)?;
        let mut now = *cursor;
        let is_as_read = cursor.position.offset == cursor.stamp.len
            && Stamp::from(&file.metadata().doing("read", path)?) == cursor.stamp;
        let ending = match is_as_read {
            true => Some(Ending::Clean),
            false => read_file(&file, self.order, &mut now, |_, _| Ok(())).doing("read", path)?,
        };
        let ending = match ending {
            Some(ending) if now.position == cursor.position && lock.0.is_intact() => ending,
            _ => return Err(LogError::Moved(path.into())),
        };
        let (end, salvaged) = match ending {
            Ending::Clean => (now.stamp.len, None),
            Ending::Torn(_) => {
                (now.position.offset, Some(self.set_aside(&file, now.position.offset, salvage)?))
            }
            Ending::Damaged(fault) => return Err(self.faulty(fault)),
        };
        if !ends_a_line(&file, end).doing("read", path)? {
            bytes.insert(0, b'\n');
        }
        let written = machine::write(&file, &bytes).and_then(|()| match durability {
            Durability::Synced => machine::sync(&file),
            Durability::Buffered => Ok(()),
        });
        if written.is_err() {
            // If this fails too, the next writer finds a torn tail and deals with it.
            if let Err(error) = self.truncate(end) {
                warn!(%error, "a failed append was not taken back");
            }
        }
        written.doing("write", path)?;
        Ok(salvaged)
    }

    /// The copy is synced before the cut, so a crash leaves the bytes twice and never nowhere.
    fn set_aside(
        &self,
        mut file: &File,
        from: u64,
        salvage: &Confined,
    ) -> Result<Utf8PathBuf, LogError> {
        let (limit, mut tail) = (limits::STORE_FILE, Vec::new());
        let len = file.metadata().doing("read", self.path())?.len().saturating_sub(from);
        limit.check(&format!("The torn end of {}", self.file), len as usize)?;
        file.seek(SeekFrom::Start(from))
            .and_then(|_| file.take(len).read_to_end(&mut tail))
            .doing("read", self.path())?;
        let kept = salvage::keep(salvage, self.path(), &tail, "torn")?;
        self.truncate(from)?;
        Ok(kept)
    }

    /// Through a handle of its own, because Windows cannot shorten a file opened for appending.
    fn truncate(&self, len: u64) -> Result<(), DiskError> {
        self.file
            .open(Mode::Overwrite)
            .and_then(|file| machine::shorten(&file, len))
            .doing("shorten", self.path())
    }
}

/// Feeds `sink` the events of a log that is in memory.
pub fn read_bytes(bytes: &[u8], sink: impl Sink) -> Ending {
    // Reading from a slice cannot fail.
    scan::scan(bytes, Order::Strict, &mut Position::default(), sink).unwrap_or(Ending::Clean)
}

/// Proof that the holder may append.
#[derive(Debug)]
pub struct AppendLock(Lock);

/// One batch, numbered to follow `last_seq`.
pub fn numbered(last_seq: u64, drafts: Vec<Draft>) -> Result<Vec<Record>, LogError> {
    let bytes = encode(last_seq, &drafts)?;
    drop(drafts);
    Ok(bytes.split(|byte| *byte == b'\n').flat_map(Record::parse).collect())
}

fn lines_of(records: &[Record]) -> Vec<u8> {
    Vec::from_iter(records.iter().flat_map(|record| [record.json(), "\n"])).concat().into()
}

fn encode(last_seq: u64, drafts: &[Draft]) -> Result<Vec<u8>, LogError> {
    let mut bytes = Vec::new();
    for (count, draft) in (1..).zip(drafts) {
        let line = draft.to_line(last_seq.saturating_add(count), drafts.len() as u64 - count)?;
        limits::EVENT.check("The event", line.len())?;
        if bytes.is_empty() {
            bytes = line.into();
        } else {
            bytes.extend_from_slice(line.as_bytes());
        }
        bytes.push(b'\n');
    }
    Ok(bytes)
}

fn read_file(
    mut file: &File,
    order: Order,
    cursor: &mut Cursor,
    sink: impl Sink,
) -> io::Result<Option<Ending>> {
    let stamp = Stamp::from(&file.metadata()?);
    let Position { offset, last_start, last_id, .. } = cursor.position;
    let rewritten = stamp.len == cursor.stamp.len && stamp != cursor.stamp;
    if offset > 0 && (rewritten || stamp.len < offset) {
        return Ok(None);
    }
    file.seek(SeekFrom::Start(last_start))?;
    // Only as far as the stamp says, which spares a read to find the end.
    let unread = stamp.len.saturating_sub(last_start);
    let mut bytes =
        BufReader::with_capacity(unread.clamp(1, READ_BUFFER_BYTES) as usize, file.take(unread));
    if offset > 0 {
        let mut last = Vec::new();
        bytes.by_ref().take(offset.saturating_sub(last_start)).read_to_end(&mut last)?;
        let last = last.trim_ascii_end();
        let named = memchr::memmem::find(last, last_id.to_string().as_bytes()).is_some();
        if !named || !last.ends_with(b"}") || memchr::memchr(b'\n', last).is_some() {
            return Ok(None);
        }
    }
    let ending = scan::scan(bytes, order, &mut cursor.position, sink)?;
    cursor.stamp = stamp;
    Ok(Some(ending))
}

fn ends_a_line(mut file: &File, end: u64) -> io::Result<bool> {
    let mut last = [b'\n'];
    if end > 0 {
        file.seek(SeekFrom::Start(end - 1))?;
        file.read_exact(&mut last)?;
    }
    Ok(last == [b'\n'])
}
