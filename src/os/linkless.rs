//! Opens a path that has no link anywhere in it. Linux can do that in one system call.

use std::fs::File;
use std::io;

use camino::Utf8Path;

use super::confined::Mode;

/// What a path is opened for.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing is opened there"))]
pub enum Opening {
    File(Mode),
    /// To open or list what is in it.
    Folder,
    /// Only for its metadata, even if it is a link.
    Name,
    /// Only to see that it is there, and is no link.
    Anything,
}

/// `None` if it has a link, if the system lacks the call, or on any error but that it is missing.
#[cfg(target_os = "linux")]
pub fn open(path: &Utf8Path, opening: Opening) -> Option<io::Result<File>> {
    use rustix::fs::{CWD, OFlags, ResolveFlags, openat2};

    let append = OFlags::RDWR | OFlags::APPEND;
    let flags = match opening {
        Opening::Folder => OFlags::PATH | OFlags::DIRECTORY,
        Opening::Anything => OFlags::PATH,
        Opening::Name => OFlags::PATH | OFlags::NOFOLLOW,
        // Opening a named pipe would otherwise wait for ever.
        Opening::File(mode) => {
            OFlags::NONBLOCK
                | match mode {
                    Mode::Read => OFlags::RDONLY,
                    Mode::Overwrite => OFlags::WRONLY,
                    Mode::Append => append,
                    Mode::Create => append | OFlags::CREATE,
                    Mode::CreateNew => append | OFlags::CREATE | OFlags::EXCL,
                }
        }
    };
    let permissions = if flags.contains(OFlags::CREATE) { 0o666 } else { 0 };
    let (flags, links) = (flags | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
    match openat2(CWD, path.as_str(), flags, permissions.into(), links) {
        Ok(opened) => Some(Ok(opened.into())),
        Err(missing @ rustix::io::Errno::NOENT) => Some(Err(missing.into())),
        Err(_) => None,
    }
}

#[cfg(not(target_os = "linux"))]
pub fn open(_: &Utf8Path, _: Opening) -> Option<io::Result<File>> {
    None
}

/// False too if that cannot be told at once.
pub fn is_free_of_links(path: &Utf8Path) -> bool {
    open(path, Opening::Anything).is_some_and(|opened| opened.is_ok())
}
