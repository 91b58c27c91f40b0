//! Paths that cannot be led out of their folder. It is the only way to a store's files, since git
//! can bring links. Each step down is opened from the handle of the one before, and none is
//! followed if it is a link, so there is no moment between a check and a use.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use camino::{Utf8Path, Utf8PathBuf};
use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, DirEntry, Metadata, OpenOptions};
use tracing::warn;

use crate::base::limits::Limit;
use crate::os::disk::{self, DiskError, Durability, IoContext, Stamp};
use crate::os::linkless::Opening;
use crate::os::machine;

/// In a folder's own `.gitignore`, this holds on every branch.
const IGNORE_ALL: &[u8] = b"*\n";

type Rename = fn((&Dir, &str), (&Dir, &str), &Path) -> io::Result<()>;

/// What a file is opened for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Read,
    Append,
    Overwrite,
    /// As `Append`, and the file is made if need be.
    Create,
    /// As `Append`, for a file that must not be there yet.
    CreateNew,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(
        "{0} is a symbolic link, and none in a store is followed. Delete it, or put a real file \
         or folder in its place"
    )]
    Link(Utf8PathBuf),
    #[error(
        "{0} is a symbolic link that has not been approved. See where it leads with `roundtable \
         allow`, and then start again"
    )]
    LinkAtTop(Utf8PathBuf),
    #[error("it is over the limit of {0}. Move it out of the store")]
    TooLarge(Limit),
}

/// A path whose beginning is trusted and whose rest is not. It is no `Path`, so that it cannot be
/// given to `std::fs` by mistake.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Confined {
    path: Utf8PathBuf,
    /// The folder that the first `trusted` parts of the path stand for.
    anchor: Arc<Utf8Path>,
    trusted: usize,
    /// How many parts name the folder that it is confined to.
    top: usize,
    /// How many name a folder that git must never see, if it is in one.
    ignored: Option<usize>,
}

impl fmt::Display for Confined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

impl Confined {
    /// Links above `path` are followed, but not one at it or below it.
    pub fn at(path: Utf8PathBuf) -> Self {
        let top = path.components().count();
        let (anchor, trusted) = match path.parent().filter(|_| path.file_name().is_some()) {
            Some(parent) if parent == "" => (".".into(), 0),
            Some(parent) => (parent, top - 1),
            None => (path.as_path(), top),
        };
        Self { anchor: anchor.into(), trusted, top, ignored: None, path }
    }

    /// For a folder that the user chose. If it is a link, it stays where that leads now.
    pub fn at_target_of(folder: Utf8PathBuf) -> Self {
        let target = disk::link_target(&folder);
        let at = Self::at(folder);
        match target {
            Some(target) => Self { anchor: target.into(), trusted: at.top, ..at },
            None => at,
        }
    }

    /// For a file outside any store, which may be a link.
    pub fn own_file(path: &Utf8Path) -> Self {
        Self::at(disk::link_target(path).unwrap_or_else(|| path.into()))
    }

    /// Whoever makes this folder also hides it from git.
    pub fn ignored_by_git(self) -> Self {
        Self { ignored: Some(self.path.components().count()), ..self }
    }

    /// For messages, and for programs that users open it with.
    pub fn shown(&self) -> &Utf8Path {
        &self.path
    }

    pub fn join(&self, relative: impl AsRef<Utf8Path>) -> Self {
        self.with_path(self.path.join(relative))
    }

    pub fn with_extension(&self, extension: &str) -> Self {
        self.with_path(self.path.with_extension(extension))
    }

    pub fn parent(&self) -> Self {
        self.with_path(self.path.parent().unwrap_or(&self.path).into())
    }

    fn with_path(&self, path: Utf8PathBuf) -> Self {
        Self { path, anchor: self.anchor.clone(), ..*self }
    }

    pub fn is_within(&self, folder: &Self) -> bool {
        self.path.starts_with(&folder.path)
    }

    /// For a library that takes only a path. It must be told to refuse links, as this has none.
    pub fn without_links(&self) -> Result<Utf8PathBuf, DiskError> {
        let anchor = self.anchor.canonicalize_utf8().doing("find", &self.path)?;
        Ok(self.steps().fold(anchor, |path, (_, name)| path.join(name)))
    }

    /// The untrusted names, each with how many parts of the path end at it.
    fn steps(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.path.iter()).skip(self.trusted)
    }

    fn name(&self) -> &str {
        self.steps().last().map_or(".", |(_, name)| name)
    }

    /// Opens what the first `depth` parts name in one system call. `None` leaves it to the walk,
    /// which also says what is wrong.
    fn open_at_once(&self, depth: usize, opening: Opening) -> Option<io::Result<File>> {
        if depth == usize::MAX
            && self.path.as_str().starts_with(self.anchor.as_str())
            && !self.path.as_str().contains("..")
        {
            return super::linkless::open(&self.path, opening);
        }
        let mut path = self.anchor.to_path_buf();
        for (_, name) in self.steps().take_while(|(at, _)| *at <= depth) {
            if name == ".." {
                return None;
            }
            path.push(name);
        }
        super::linkless::open(&path, opening)
    }

    /// Opens the folder that the first `depth` parts name. With a durability, makes what is missing.
    fn descend(&self, depth: usize, create: Option<Durability>) -> io::Result<Dir> {
        if depth > self.trusted
            && let Some(opened) = self.open_at_once(depth, Opening::Folder)
            && (opened.is_ok() || create.is_none())
        {
            return opened.map(Dir::from_std_file);
        }
        let open_anchor = || Dir::open_ambient_dir(&*self.anchor, cap_std::ambient_authority());
        let mut folder = match (open_anchor(), create) {
            (Err(error), Some(durability)) if error.kind() == ErrorKind::NotFound => {
                create_anchor(&self.anchor, durability).and_then(|()| open_anchor())
            }
            (opened, _) => opened,
        }?;
        for (at, name) in self.steps().take_while(|(at, _)| *at <= depth) {
            folder = match (folder.open_dir_nofollow(name), create) {
                (Err(error), Some(durability)) if error.kind() == ErrorKind::NotFound => {
                    self.create_step(&folder, at, name, durability)
                }
                (opened, _) => opened,
            }
            .map_err(|error| self.explain(error, &folder, at, name))?;
        }
        Ok(folder)
    }

    fn create_step(
        &self,
        parent: &Dir,
        at: usize,
        name: &str,
        durability: Durability,
    ) -> io::Result<Dir> {
        match parent.create_dir(name) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => sync_folder(parent, durability)?,
        }
        let folder = parent.open_dir_nofollow(name)?;
        if self.ignored == Some(at) {
            self.prefix(at).join(".gitignore").place_in(
                &folder,
                IGNORE_ALL,
                durability,
                machine::rename,
            )?;
        }
        Ok(folder)
    }

    fn prefix(&self, parts: usize) -> Self {
        self.with_path(self.path.iter().take(parts).collect())
    }

    /// Systems differ in the error that they give for a link.
    fn explain(&self, error: io::Error, folder: &Dir, at: usize, name: &str) -> io::Error {
        if error.kind() == ErrorKind::NotFound
            || !folder.symlink_metadata(name).is_ok_and(|found| found.is_symlink())
        {
            return error;
        }
        let link = self.prefix(at).path;
        io::Error::other(if at == self.top {
            Refusal::LinkAtTop(link)
        } else {
            Refusal::Link(link)
        })
    }

    fn depth(&self) -> usize {
        self.path.components().count()
    }

    fn folder(&self, create: Option<Durability>) -> io::Result<Dir> {
        self.descend(self.depth() - 1, create)
    }

    fn open_in(&self, folder: &Dir, mode: Mode) -> io::Result<File> {
        let mut options = OpenOptions::new();
        match mode {
            Mode::Read => options.read(true),
            Mode::Overwrite => options.write(true),
            Mode::Append => options.read(true).append(true),
            Mode::Create => options.read(true).append(true).create(true),
            Mode::CreateNew => options.read(true).append(true).create_new(true),
        };
        // Opening a named pipe would otherwise wait for ever.
        let opened =
            folder.open_with(self.name(), options.follow(FollowSymlinks::No).nonblock(true));
        Ok(opened
            .map_err(|error| self.explain(error, folder, self.depth(), self.name()))?
            .into_std())
    }

    pub fn open(&self, mode: Mode) -> io::Result<File> {
        let creates = matches!(mode, Mode::Create | Mode::CreateNew);
        if let Some(opened) = self.open_at_once(usize::MAX, Opening::File(mode))
            && (opened.is_ok() || !creates)
        {
            return opened;
        }
        self.open_in(&self.folder(creates.then_some(Durability::Buffered))?, mode)
    }

    /// Of the name itself, even if that is a link.
    pub fn metadata(&self) -> Result<Metadata, DiskError> {
        let found = match self.open_at_once(usize::MAX, Opening::Name) {
            Some(opened) => {
                opened.and_then(|name| name.metadata()).map(Metadata::from_just_metadata)
            }
            None => self.folder(None).and_then(|folder| folder.symlink_metadata(self.name())),
        };
        found.doing("read", &self.path)
    }

    /// Only for telling whether a file has changed: to take one system call, it follows a link on
    /// the way. Whoever then opens the file is refused.
    pub fn glance(&self) -> Option<Metadata> {
        self.path.symlink_metadata().ok().map(Metadata::from_just_metadata)
    }

    pub fn stamp(&self) -> Option<Stamp> {
        self.glance().as_ref().map(Stamp::from)
    }

    pub fn exists(&self) -> bool {
        self.metadata().is_ok()
    }

    /// The whole file, unless it is over `limit`.
    pub fn read(&self, limit: Limit) -> Result<Vec<u8>, DiskError> {
        let read = |file: File| match file.metadata()?.len() {
            len if len > limit.max as u64 => Err(io::Error::other(Refusal::TooLarge(limit))),
            len => read_up_to(file, len),
        };
        self.open(Mode::Read).and_then(read).doing("read", &self.path)
    }

    /// No more than its first `most` bytes.
    pub fn read_start(&self, most: usize) -> Result<Vec<u8>, DiskError> {
        let read = |file: File| {
            let len = file.metadata()?.len().min(most as u64);
            read_up_to(file, len)
        };
        self.open(Mode::Read).and_then(read).doing("read", &self.path)
    }

    /// Whether it is `shorter` and more. Only the end of that is compared: in a log it has ids that
    /// no other has there.
    pub fn goes_on_from(&self, shorter: &Self) -> bool {
        const COMPARED_BYTES: u64 = 4096;
        let len = |file: &Self| Some(file.stamp()?.len);
        let Some(end) = len(shorter).filter(|end| Some(*end) < len(self)) else { return false };
        let last_bytes = |file: &Self| {
            let (mut file, mut bytes) =
                (file.open(Mode::Read)?, vec![0; end.min(COMPARED_BYTES) as usize]);
            file.seek(SeekFrom::Start(end - bytes.len() as u64))?;
            file.read_exact(&mut bytes).map(|()| bytes)
        };
        last_bytes(self).is_ok_and(|own| last_bytes(shorter).is_ok_and(|its| own == its))
    }

    /// Puts a whole file in place by rename, creating its folder if need be.
    pub fn replace(&self, bytes: &[u8], durability: Durability) -> Result<(), DiskError> {
        self.place(bytes, durability, machine::rename)
    }

    /// As [`Self::replace`], for a file that must not be there yet.
    pub fn create_new(&self, bytes: &[u8], durability: Durability) -> Result<(), DiskError> {
        self.place(bytes, durability, machine::rename_new)
    }

    fn place(&self, bytes: &[u8], durability: Durability, by: Rename) -> Result<(), DiskError> {
        let folder = self.folder(Some(durability)).doing("write in", self.parent().shown())?;
        self.place_in(&folder, bytes, durability, by).doing("write", &self.path)
    }

    /// As an unsynced [`Self::replace`], for a note that has one writer at a time and that is
    /// checked when it is read. ext4 takes a rename over a file as a reason to write it out.
    pub fn overwrite(&self, bytes: &[u8]) -> Result<(), DiskError> {
        const ONE_BLOCK: usize = 512;
        let covers = |file: &File| file.metadata().is_ok_and(|old| old.len() <= bytes.len() as u64);
        match self
            .open(Mode::Overwrite)
            .ok()
            .filter(|file| bytes.len() <= ONE_BLOCK && covers(file))
        {
            Some(file) => machine::write(&file, bytes).doing("write", &self.path),
            None => self.replace(bytes, Durability::Buffered),
        }
    }

    fn place_in(
        &self,
        folder: &Dir,
        bytes: &[u8],
        durability: Durability,
        by: Rename,
    ) -> io::Result<()> {
        let temporary = self.parent().join(format!(".tmp-{}", ulid::Ulid::generate()));
        let file = temporary.open_in(folder, Mode::CreateNew)?;
        let written = machine::write(&file, bytes).and_then(|()| match durability {
            Durability::Synced => machine::sync(&file),
            Durability::Buffered => Ok(()),
        });
        drop(file);
        let placed = written.and_then(|()| self.rename_from(folder, temporary.name(), folder, by));
        if placed.is_err()
            && let Err(error) = folder.remove_file(temporary.name())
        {
            warn!(%error, "a temporary file was left");
        }
        placed.and_then(|()| sync_folder(folder, durability))
    }

    fn rename_from(&self, from: &Dir, name: &str, into: &Dir, by: Rename) -> io::Result<()> {
        let to = (into, self.name());
        disk::patiently(|| by((from, name), to, self.path.as_std_path()))
    }

    pub fn move_to(&self, to: &Self) -> Result<(), DiskError> {
        let moved = || {
            let (from, into) = (self.folder(None)?, to.folder(Some(Durability::Synced))?);
            to.rename_from(&from, self.name(), &into, machine::rename)?;
            [into, from].iter().try_for_each(|folder| sync_folder(folder, Durability::Synced))
        };
        moved().doing("move", &self.path)
    }

    pub fn create_folder(&self, durability: Durability) -> Result<(), DiskError> {
        self.descend(self.depth(), Some(durability))
            .map(drop)
            .doing("create the folder", &self.path)
    }

    /// For a folder that is to be [`Self::ignored_by_git`], and that someone else may have made.
    pub fn keep_ignored(&self) -> Result<(), DiskError> {
        let rules = self.join(".gitignore");
        let Ok(folder) = rules.folder(None) else { return Ok(()) };
        let present = rules.open_in(&folder, Mode::Read).and_then(|file| read_up_to(file, 16));
        if present.is_ok_and(|present| present.trim_ascii() == IGNORE_ALL.trim_ascii()) {
            return Ok(());
        }
        rules
            .place_in(&folder, IGNORE_ALL, Durability::Synced, machine::rename)
            .doing("write", &rules.path)
    }

    /// Tries a write in this folder, or in the nearest above it while it does not exist.
    pub fn check_writable(&self) -> Result<(), DiskError> {
        let existing = (self.trusted..=self.depth()).rev().map(|at| (at, self.descend(at, None)));
        let mut existing = existing.skip_while(|(_, opened)| {
            opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
        });
        let Some((at, folder)) = existing.next() else {
            return Self::at_target_of(self.anchor.to_path_buf()).check_writable();
        };
        let probe = self.prefix(at).join(format!(".tmp-{}", ulid::Ulid::generate()));
        let tried = folder.and_then(|folder| {
            let written = machine::write(&probe.open_in(&folder, Mode::CreateNew)?, b"?");
            folder.remove_file(probe.name()).and(written)
        });
        tried.doing("write in", &self.prefix(at).path)
    }

    /// A file that is not there is no error.
    pub fn remove(&self) -> Result<(), DiskError> {
        self.remove_by(|folder, name| folder.remove_file_or_symlink(name))
    }

    /// As [`Self::remove`], for a folder with all that is in it.
    pub fn remove_all(&self) -> Result<(), DiskError> {
        self.remove_by(|folder, name| folder.remove_dir_all(name))
    }

    fn remove_by(&self, remove: fn(&Dir, &str) -> io::Result<()>) -> Result<(), DiskError> {
        let removed = self.folder(None).and_then(|folder| remove(&folder, self.name()));
        match removed.doing("delete", &self.path) {
            Err(error) if error.is_not_found() => Ok(()),
            removed => removed,
        }
    }

    /// What is in a folder, in no order. A folder that is not there has nothing.
    pub fn entries(&self) -> Result<impl Iterator<Item = Result<DirEntry, DiskError>>, DiskError> {
        let listed = self.descend(self.depth(), None).and_then(|folder| folder.entries());
        let entries = match listed.doing("list", &self.path) {
            Err(error) if error.is_not_found() => None,
            entries => Some(entries?),
        };
        Ok(entries.into_iter().flatten().map(|entry| entry.doing("list", &self.path)))
    }

    /// The names of [`Self::entries`].
    pub fn names(&self) -> Result<Vec<String>, DiskError> {
        let name = |entry: DirEntry| entry.file_name().into_string().ok();
        self.entries()?.filter_map(|entry| entry.map(name).transpose()).collect()
    }
}

fn read_up_to(file: File, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len as usize);
    file.take(len).read_to_end(&mut bytes).map(|_| bytes)
}

fn create_anchor(anchor: &Utf8Path, durability: Durability) -> io::Result<()> {
    let anchor = Confined::at_target_of(anchor.to_owned());
    anchor.descend(anchor.depth(), Some(durability)).map(drop)
}

fn sync_folder(folder: &Dir, durability: Durability) -> io::Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) && durability == Durability::Synced {
        machine::sync_folder(&folder.open(".")?.into_std())?;
    }
    Ok(())
}
