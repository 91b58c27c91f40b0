//! What a disk has really kept. The files themselves are real, and play the page cache.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};
use std::{fs, io};

use super::world::World;

#[derive(Default)]
pub struct Disk {
    /// By inode, how many bytes are safe. A file is held open so that no other gets its number.
    synced: HashMap<u64, (u64, File)>,
    /// Names that a rename has changed and no sync has covered, with what they held before.
    renamed: HashMap<PathBuf, Option<Vec<u8>>>,
    /// Every name that a rename has given, oldest first.
    named: Vec<PathBuf>,
    /// How many more writes a full disk refuses.
    pub refusals: u32,
    /// Logs in which a power loss has zeroed bytes but kept later ones.
    pub holed: Vec<PathBuf>,
}

impl Disk {
    fn safe_bytes(&self, path: &Path) -> Option<Vec<u8>> {
        let mut bytes = fs::read(path).ok()?;
        bytes.truncate(self.safe_len(path).unwrap_or(bytes.len()));
        Some(bytes)
    }

    /// By name, but the notes on copies by age: their names hash the temporary folder's.
    fn order(&self, path: &Path) -> (PathBuf, Option<usize>) {
        match path.parent().filter(|folder| folder.ends_with("local/copies")) {
            Some(folder) => (folder.into(), self.named.iter().position(|it| it == path)),
            None => (path.into(), None),
        }
    }

    fn safe_len(&self, path: &Path) -> Option<usize> {
        Some(self.synced.get(&fs::metadata(path).ok()?.ino())?.0 as usize)
    }
}

impl World {
    /// How many of the bytes of a write fit.
    pub fn room_for(&mut self, len: usize) -> usize {
        if self.strikes("full disk", self.odds.full_disk) {
            self.disk.refusals = self.rng.u32(1..6);
        }
        if self.disk.refusals == 0 || len == 0 {
            return len;
        }
        self.disk.refusals -= 1;
        self.model.note_disk_error(self.running);
        self.rng.usize(..len)
    }

    pub fn may_fail(&mut self) -> io::Result<()> {
        if self.strikes("failed sync", self.odds.failed_sync) {
            self.model.note_disk_error(self.running);
            return Err(io::Error::other("input/output error"));
        }
        Ok(())
    }

    /// After each change to a file.
    pub fn touch(&mut self, file: &File) {
        self.micros += 1;
        file.set_modified(UNIX_EPOCH + Duration::from_micros(self.micros)).unwrap();
        let metadata = file.metadata().unwrap();
        // Opened anew, since a shared handle would keep its lock.
        let held =
            || File::open(format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))).unwrap();
        let (synced, _) = self.disk.synced.entry(metadata.ino()).or_insert_with(|| (0, held()));
        *synced = metadata.len().min(*synced);
    }

    pub fn sync(&mut self, file: &File) -> io::Result<()> {
        self.sync_names()?;
        let metadata = file.metadata()?;
        self.disk.synced.entry(metadata.ino()).and_modify(|(synced, _)| *synced = metadata.len());
        Ok(())
    }

    /// As in a journalling file system, any sync makes all earlier renames safe.
    pub fn sync_names(&mut self) -> io::Result<()> {
        self.may_fail()?;
        self.disk.renamed.clear();
        Ok(())
    }

    pub fn note_rename(&mut self, to: &Path) {
        let before = self.disk.safe_bytes(to);
        self.disk.renamed.entry(to.into()).or_insert(before);
        self.disk.named.push(to.into());
    }

    /// Each unsynced end is kept, dropped, torn, zeroed to its end, or zeroed in its middle.
    pub fn lose_unsynced(&mut self) {
        let files = walkdir::WalkDir::new(&self.project).into_iter().flatten();
        // A temporary file's name is not the seed's choice.
        let files = files.filter(|file| !file.file_name().to_string_lossy().starts_with(".tmp-"));
        let mut paths = Vec::from_iter(files.map(walkdir::DirEntry::into_path));
        paths.sort_by_cached_key(|path| self.disk.order(path));
        for path in paths {
            let Some((safe, mut bytes)) = self
                .disk
                .safe_len(&path)
                .zip(fs::read(&path).ok())
                .filter(|(safe, bytes)| *safe < bytes.len())
            else {
                continue;
            };
            let (from, end) = (
                if self.rng.bool() { safe } else { self.rng.usize(safe..bytes.len()) },
                bytes.len(),
            );
            match self.rng.u8(..5) {
                0 => continue,
                1 | 2 => bytes.truncate(from),
                3 => bytes[from..].fill(0),
                _ => {
                    bytes[from..self.rng.usize(from..end)].fill(0);
                    self.disk.holed.push(path.clone());
                }
            }
            self.tell("lost bytes", &format!("{} from {from}", path.display()));
            fs::write(&path, bytes).unwrap();
        }
        self.disk
            .synced
            .values_mut()
            .for_each(|(synced, file)| *synced = file.metadata().unwrap().len());
        let mut renamed = Vec::from_iter(std::mem::take(&mut self.disk.renamed));
        renamed.sort_by_cached_key(|(path, _)| self.disk.order(path));
        for (path, before) in renamed {
            if self.rng.bool() {
                self.tell("lost rename", &path.to_string_lossy());
                let _ = fs::remove_file(&path);
                before.into_iter().for_each(|bytes| drop(fs::write(&path, bytes)));
            }
        }
    }
}
