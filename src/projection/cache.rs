//! Reads and writes the caches in `local/`, which can all be made again.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::warn;

use crate::base::limits;
use crate::layout::Store;
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability};

/// Empty if anything is wrong with it.
pub fn load<T: DeserializeOwned + Default>(file: &Confined) -> T {
    postcard::from_bytes(&file.read(limits::STORE_FILE).unwrap_or_default()).unwrap_or_default()
}

/// A store that cannot be written can still be read, so failing is no error.
pub fn save(file: &Confined, value: &impl Serialize) {
    match postcard::to_stdvec(value).map(|bytes| file.replace(&bytes, Durability::Buffered)) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => warn!(%error, "cache not written"),
        Err(error) => warn!(%error, %file, "cache not encoded"),
    }
}

/// Deletes the cache `name-N` of every build, since an older one's holds sessions' words too.
pub fn forget(store: &Store, name: &str) -> Result<(), DiskError> {
    let prefix = format!("{name}-");
    for folder in store.cache_folders() {
        for file in folder.names()? {
            if file.strip_prefix(&prefix).is_some_and(|rest| rest.starts_with(char::is_numeric)) {
                folder.join(file).remove()?;
            }
        }
    }
    Ok(())
}
