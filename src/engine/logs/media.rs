//! The bytes of images and PDFs. Each is kept once, under its hash, before any log names it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Logs;
use crate::base::limits;
use crate::engine::{Error, Result};
use crate::layout::Store;
use crate::log::Log;
use crate::model::Media;
use crate::os::confined::Confined;
use crate::os::disk::Durability;
use crate::os::lock::Lock;
use crate::session::event::{Event, MediaAttached};

const PATIENCE: Duration = Duration::from_secs(30);
const HASH_FIELD: &[u8] = b"\"sha256\":\"";
/// Git would take some PDFs for text, and change their line ends.
const GITATTRIBUTES: &[u8] = b"* binary\n";

pub fn file_of(log: &Log, media: &Media) -> Confined {
    Store::media_beside(log).join(media.file_name())
}

/// `None` if it is missing, or is not what the log says.
pub fn load(log: &Log, media: &Media) -> Option<Vec<u8>> {
    file_of(log, media).read(limits::MEDIA).ok().filter(|bytes| media.is_made_of(bytes))
}

fn keep(log: &Log, media: &Media, bytes: &[u8]) -> Result<()> {
    let rules = Store::media_beside(log).join(".gitattributes");
    if !rules.exists() {
        rules.replace(GITATTRIBUTES, Durability::Synced)?;
    }
    if load(log, media).is_none() {
        file_of(log, media).replace(bytes, Durability::Synced)?;
    }
    Ok(())
}

impl Logs {
    /// Held from keeping bytes until a log names them, so that no removal comes between.
    fn lock_media(&self) -> Result<Lock> {
        let busy =
            || Error::Setup("Another process is busy with the store's media. Try again.".into());
        Lock::acquire(&self.store.local("locks/media"), PATIENCE)?.ok_or_else(busy)
    }

    /// For events that are about to be appended. Hold the lock until they are.
    pub(super) fn keep_media(&self, log: &Log, events: &mut Vec<Event>) -> Result<Option<Lock>> {
        let is_attachment =
            |event: &Event| !matches!(event, Event::ToolAnswered(_)) && !event.media().is_empty();
        let mark = events.iter().any(is_attachment).then(|| MediaAttached {}.into());
        events.extend(mark);
        let new: Vec<&Media> = events.iter().flat_map(Event::media).collect();
        let lock = (!new.is_empty()).then(|| self.lock_media()).transpose()?;
        new.into_iter().try_for_each(|media| {
            media.data.as_ref().map_or(Ok(()), |data| keep(log, media, data))
        })?;
        Ok(lock)
    }

    /// For a log that goes elsewhere. What is missing stays so.
    pub(in crate::engine) fn copy_media(
        &self,
        media: &[(u64, Media)],
        from: &Log,
        to: &Log,
    ) -> Result<Option<Lock>> {
        if media.is_empty() || Store::media_beside(from).shown() == Store::media_beside(to).shown()
        {
            return Ok(None);
        }
        let lock = self.lock_media()?;
        media.iter().try_for_each(|(_, media)| {
            load(from, media).map_or(Ok(()), |bytes| keep(to, media, &bytes))
        })?;
        Ok(Some(lock))
    }

    /// Deletes those of a log that is gone, unless another beside it names them.
    pub(in crate::engine) fn release_media(
        &self,
        media: &[(u64, Media)],
        gone: &Log,
    ) -> Result<()> {
        if media.is_empty() {
            return Ok(());
        }
        let (_lock, folder) = (self.lock_media()?, gone.file().parent());
        let mut named: BTreeSet<Vec<u8>> = BTreeSet::new();
        for name in folder.names()?.iter().filter(|name| name.ends_with(".jsonl")) {
            // As bytes, since a log that is damaged or newer has its claim too.
            let bytes = folder.join(name).read(limits::STORE_FILE)?;
            let fields = memchr::memmem::find_iter(&bytes, HASH_FIELD);
            named
                .extend(fields.filter_map(|at| {
                    Some(bytes.get(at + HASH_FIELD.len()..)?.get(..64)?.to_vec())
                }));
        }
        let mut unused = media.iter().filter(|(_, media)| !named.contains(media.sha256.as_bytes()));
        Ok(unused.try_for_each(|(_, media)| file_of(gone, media).remove())?)
    }
}
