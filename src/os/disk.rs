//! Errors that name their path, and reading the files that people write. A store's files are
//! reached through `confined`.

use std::fs::File;
use std::io::{ErrorKind, Read};

use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::base::limits::{Limit, OverLimit};
use crate::base::text;
use crate::base::text::{DecodeError, Decoded};
use crate::os::machine;

const USUAL_TEXT_BYTES: usize = 8192;
/// Windows may refuse a rename while anyone has either file open, as another writer briefly does.
const RENAME_RETRIES: u32 = if cfg!(windows) { 100 } else { 0 };
const RENAME_PAUSE: Duration = Duration::from_millis(10);

/// An I/O error, with what was being done and to which path.
#[derive(Debug, thiserror::Error)]
#[error("Cannot {action} {path}: {source}.{}", remedy(.source))]
pub struct DiskError {
    action: &'static str,
    path: Utf8PathBuf,
    source: io::Error,
}

impl DiskError {
    pub fn is_not_found(&self) -> bool {
        matches!(self.source.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    }

    pub fn is_name_taken(&self) -> bool {
        self.source.kind() == ErrorKind::AlreadyExists
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self.source.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
    }
}

fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            " Free some disk space and try again."
        }
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            " Fix its permissions, or use another folder."
        }
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => {
            " Check the path."
        }
        _ => "",
    }
}

/// Makes a [`DiskError`] of an I/O error.
pub trait IoContext<T> {
    fn doing(self, action: &'static str, path: &Utf8Path) -> Result<T, DiskError>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Utf8Path) -> Result<T, DiskError> {
        self.map_err(|source| DiskError { action, path: path.to_owned(), source })
    }
}

/// Resolves `.` and `..` without touching the disk.
pub fn normalize(path: &Utf8Path) -> Utf8PathBuf {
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

/// Whether a write must survive a power loss before the call returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Synced,
    /// For what can be rebuilt, or what a later sync will cover.
    Buffered,
}

/// What tells, without reading it, that a file has changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub len: u64,
    pub modified_ns: u64,
}

impl Stamp {
    pub fn of(path: &Utf8Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    fn new(len: u64, modified: io::Result<SystemTime>) -> Self {
        let modified = modified.ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let modified_ns = modified.and_then(|since| since.as_nanos().try_into().ok());
        Self { len, modified_ns: modified_ns.unwrap_or(0) }
    }
}

impl From<&fs::Metadata> for Stamp {
    fn from(metadata: &fs::Metadata) -> Self {
        Self::new(metadata.len(), metadata.modified())
    }
}

impl From<&cap_std::fs::Metadata> for Stamp {
    fn from(metadata: &cap_std::fs::Metadata) -> Self {
        Self::new(metadata.len(), metadata.modified().map(|at| at.into_std()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    TooLarge(#[from] OverLimit),
    #[error("Cannot read {0}: {1}.")]
    Undecodable(Utf8PathBuf, DecodeError),
}

/// Where `path` leads in the end, if it is a link to something.
pub fn link_target(path: &Utf8Path) -> Option<Utf8PathBuf> {
    path.is_symlink().then(|| path.canonicalize_utf8().ok())?
}

/// Reads a text file that a person wrote, never more of it than `limit` allows.
pub fn read_text(path: &Utf8Path, limit: Limit) -> Result<String, ReadError> {
    read_text_from(File::open(path).doing("read", path)?, path, limit)
}

pub fn read_text_from(from: impl Read, name: &Utf8Path, limit: Limit) -> Result<String, ReadError> {
    let bytes = read_from(from, name, limit)?;
    text::decode(&bytes).map_err(|error| ReadError::Undecodable(name.to_owned(), error))
}

/// As [`read_text_from`], for what a model is to read, which may be in any encoding.
pub fn read_any_text(from: impl Read, name: &Utf8Path, limit: Limit) -> Result<Decoded, ReadError> {
    let bytes = read_from(from, name, limit)?;
    text::decode_any(&bytes).map_err(|error| ReadError::Undecodable(name.to_owned(), error))
}

/// All of it, unless it is over `limit`.
pub fn read_from(from: impl Read, name: &Utf8Path, limit: Limit) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::with_capacity(USUAL_TEXT_BYTES);
    from.take(limit.max as u64 + 1).read_to_end(&mut bytes).doing("read", name)?;
    limit.check(name.as_str(), bytes.len())?;
    Ok(bytes)
}

pub(super) fn patiently(rename: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    retrying(RENAME_RETRIES, rename)
}

/// Waiting does not bring back a file that is gone.
fn retrying(retries: u32, mut act: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    for _ in 0..retries {
        match act() {
            Err(error) if error.kind() != ErrorKind::NotFound => machine::sleep(RENAME_PAUSE),
            settled => return settled,
        }
    }
    act()
}

/// The names in a folder, in no order. A folder that is not there has none.
pub fn files_in(folder: &Utf8Path) -> Result<Vec<String>, DiskError> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().ok();
    let names = fs::read_dir(folder)
        .and_then(|entries| entries.filter_map(|entry| entry.map(name).transpose()).collect());
    match names.doing("list", folder) {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        names => names,
    }
}

/// Every symbolic link in a folder and its subfolders. None below the folder is followed.
pub fn links_below(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name();
    let links = entries.into_iter().flatten().filter(|entry| entry.path_is_symlink());
    links.filter_map(|link| link.into_path().try_into().ok()).collect()
}

/// For a file that may be absent, and that is passed over if it is unusable.
pub fn read_if_usable<T>(
    path: &Utf8Path,
    limit: Limit,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let parsed = match read_text(path, limit) {
        Err(ReadError::Disk(error)) if error.is_not_found() => return None,
        Err(error) => Err(error.to_string()),
        // A parser's own error would quote the text.
        Ok(text) => parse(&text).ok_or_else(|| "It is malformed.".into()),
    };
    parsed.inspect_err(|error| warn!(%path, error, "a file is passed over")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_retried_within_bounds_and_a_missing_file_is_not() {
        use ErrorKind::{NotFound, PermissionDenied};
        let outcome = |retries, errors: &[ErrorKind]| {
            let mut errors = errors.iter();
            let act = || errors.next().map_or(Ok(()), |kind| Err((*kind).into()));
            retrying(retries, act).map_err(|error| error.kind())
        };
        assert_eq!(outcome(2, &[PermissionDenied; 2]), Ok(()));
        assert_eq!(outcome(2, &[PermissionDenied; 3]), Err(PermissionDenied));
        assert_eq!(outcome(2, &[NotFound]), Err(NotFound));
    }
}
