//! Writes the caches in `local/`, which can all be made again.

use camino::Utf8Path;
use serde::Serialize;
use tracing::warn;

use crate::os::disk::{
    Durability, {self},
};

/// A store that cannot be written can still be read, so failing is no error.
pub fn save(path: &Utf8Path, value: &impl Serialize) {
    match postcard::to_stdvec(value).map(|bytes| disk::replace(path, &bytes, Durability::Buffered))
    {
        Ok(Ok(())) => {}
        Ok(Err(error)) => warn!(%error, "cache not written"),
        Err(error) => warn!(%error, %path, "cache not encoded"),
    }
}
