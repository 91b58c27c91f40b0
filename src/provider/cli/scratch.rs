//! A private folder for the files that one call hands to its CLI.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub struct Scratch {
    _folder: TempDir,
    /// It goes through no link.
    pub path: PathBuf,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("roundtable-").tempdir()?;
        let path = if cfg!(unix) { folder.path().canonicalize()? } else { folder.path().into() };
        Ok(Self { _folder: folder, path })
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&self.path))?;
        std::fs::write(&path, content)?;
        Ok(path)
    }

    #[cfg(unix)]
    pub fn link(&self, name: impl AsRef<Path>, target: &Path) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        std::os::unix::fs::symlink(target, &path)?;
        Ok(path)
    }

    #[cfg(not(unix))]
    pub fn link(&self, _name: impl AsRef<Path>, _target: &Path) -> io::Result<PathBuf> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// The way from `folder` to `path`, for a CLI that takes no absolute one.
pub fn relative(folder: &Path, path: &Path) -> PathBuf {
    folder.iter().skip(1).map(|_| "..".as_ref()).chain(path.iter().skip(1)).collect()
}
