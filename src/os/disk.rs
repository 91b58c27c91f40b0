//! File operations whose errors name the path, and that never leave half a file.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::base::limits::{Limit, OverLimit};
use crate::base::text;
use crate::base::text::DecodeError;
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
}

impl From<&fs::Metadata> for Stamp {
    fn from(metadata: &fs::Metadata) -> Self {
        let modified = metadata.modified().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let modified_ns = modified.and_then(|since| since.as_nanos().try_into().ok());
        Self { len: metadata.len(), modified_ns: modified_ns.unwrap_or(0) }
    }
}

/// Puts a whole file in place by rename, creating its folder if need be.
pub fn replace(path: &Utf8Path, bytes: &[u8], durability: Durability) -> Result<(), DiskError> {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(".".into());
    create_folder(folder, durability)?;
    let mut builder = tempfile::Builder::new();
    // The default of 0600 would hide the file from teammates who share the folder.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let file = builder.prefix(".tmp-").tempfile_in(folder).doing("write in", folder)?;
    machine::write(file.as_file(), bytes).doing("write", path)?;
    if durability == Durability::Synced {
        machine::sync(file.as_file()).doing("sync", path)?;
    }
    let mut temporary = file.into_temp_path();
    rename_patiently(&temporary, path.as_std_path()).doing("write", path)?;
    temporary.disable_cleanup(true);
    sync_folder(folder, durability)
}

pub fn create_folder(folder: &Utf8Path, durability: Durability) -> Result<(), DiskError> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = folder.parent().filter(|parent| *parent != "").unwrap_or(".".into());
    create_folder(parent, durability)?;
    match fs::create_dir(folder) {
        Err(_) if folder.is_dir() => Ok(()),
        result => result.doing("create the folder", folder),
    }?;
    sync_folder(parent, durability)
}

fn sync_folder(folder: &Utf8Path, durability: Durability) -> Result<(), DiskError> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) && durability == Durability::Synced {
        machine::sync_folder(folder.as_std_path()).doing("sync", folder)?;
    }
    Ok(())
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

/// Reads a text file that a person wrote, never more of it than `limit` allows.
pub fn read_text(path: &Utf8Path, limit: Limit) -> Result<String, ReadError> {
    read_text_from(File::open(path).doing("read", path)?, path, limit)
}

pub fn read_text_from(from: impl Read, name: &Utf8Path, limit: Limit) -> Result<String, ReadError> {
    let mut bytes = Vec::with_capacity(USUAL_TEXT_BYTES);
    from.take(limit.max as u64 + 1).read_to_end(&mut bytes).doing("read", name)?;
    limit.check(name.as_str(), bytes.len())?;
    text::decode(&bytes).map_err(|error| ReadError::Undecodable(name.to_owned(), error))
}

/// A file that is not there is no error.
pub fn remove(path: &Utf8Path) -> Result<(), DiskError> {
    fs::remove_file(path)
        .doing("delete", path)
        .or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) })
}

pub fn rename(from: &Utf8Path, to: &Utf8Path) -> Result<(), DiskError> {
    let folders = [to, from].map(|path| path.parent().unwrap_or(".".into()));
    create_folder(folders[0], Durability::Synced)?;
    rename_patiently(from.as_std_path(), to.as_std_path()).doing("move", from)?;
    folders.into_iter().try_for_each(|folder| sync_folder(folder, Durability::Synced))
}

fn rename_patiently(from: &Path, to: &Path) -> io::Result<()> {
    retrying(RENAME_RETRIES, || machine::rename(from, to))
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

/// What is in a folder, in no order. A folder that is not there has nothing.
pub fn entries_in(
    folder: &Utf8Path,
) -> Result<impl Iterator<Item = Result<fs::DirEntry, DiskError>>, DiskError> {
    let entries = match fs::read_dir(folder).doing("list", folder) {
        Err(error) if error.is_not_found() => None,
        entries => Some(entries?),
    };
    Ok(entries.into_iter().flatten().map(|entry| entry.doing("list", folder)))
}

/// The names of [`entries_in`].
pub fn files_in(
    folder: &Utf8Path,
) -> Result<impl Iterator<Item = Result<String, DiskError>>, DiskError> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().ok();
    Ok(entries_in(folder)?.filter_map(move |entry| entry.map(name).transpose()))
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
