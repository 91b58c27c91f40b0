//! Writes the caches in `local/`, which can all be made again.

use camino::Utf8Path;
use serde::Serialize;
use tracing::warn;

use crate::layout::Store;
use crate::os::disk;
use crate::os::disk::Durability;
use crate::projection::cache::disk::DiskError;

/// A store that cannot be written can still be read, so failing is no error.
pub fn save(path: &Utf8Path, value: &impl Serialize) {
    match postcard::to_stdvec(value).map(|bytes| disk::replace(path, &bytes, Durability::Buffered))
    {
        Ok(Ok(())) => {}
        Ok(Err(error)) => warn!(%error, "cache not written"),
        Err(error) => warn!(%error, %path, "cache not encoded"),
    }
}

/// Deletes the cache `name-N` of every build, since an older one's holds sessions' words too.
pub fn forget(store: &Store, name: &str) -> Result<(), DiskError> {
    let prefix = format!("{name}-");
    for file in disk::files_in(&store.local(""))? {
        let file = file?;
        if file.strip_prefix(&prefix).is_some_and(|rest| rest.starts_with(char::is_numeric)) {
            disk::remove(&store.local(&file))?;
        }
    }
    Ok(())
}
