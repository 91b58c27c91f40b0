//! Reads and writes the caches in `local/`, which can all be made again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::warn;

use crate::base::limits;
use crate::layout::Store;
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability};

/// Empty if anything is wrong with it.
pub fn load<T: DeserializeOwned + Default>(file: &Confined) -> T {
    decode(&file.read(limits::STORE_FILE).unwrap_or_default()).unwrap_or_default()
}

/// A cache is not synced, so a power loss may zero a part of it, and zeroes can be decoded. A build
/// with another hash only makes the cache again.
fn checksum(bytes: &[u8]) -> [u8; 8] {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes).to_le_bytes()
}

fn encode(value: &impl Serialize) -> postcard::Result<Vec<u8>> {
    let mut bytes = postcard::to_stdvec(value)?;
    bytes.extend(checksum(&bytes));
    Ok(bytes)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (encoded, _) = bytes.split_last_chunk().filter(|(it, sum)| checksum(it) == **sum)?;
    postcard::from_bytes(encoded).ok()
}

/// A store that cannot be written can still be read, so failing is no error.
pub fn save(file: &Confined, value: &impl Serialize) {
    match encode(value).map(|bytes| file.replace(&bytes, Durability::Buffered)) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_with_a_zeroed_byte_is_not_believed() {
        let bytes = encode(&"a review's key").unwrap();
        assert_eq!(decode(&bytes), Some("a review's key".to_owned()));
        for at in (0..bytes.len()).filter(|at| bytes[*at] != 0) {
            let mut holed = bytes.clone();
            holed[at] = 0;
            assert_eq!(decode::<String>(&holed), None, "{at}");
        }
    }
}
