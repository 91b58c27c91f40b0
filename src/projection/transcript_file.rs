//! Keeps a transcript file in step with its session.

use super::transcript::{RENDERER, render, render_from};
use crate::os::confined::{Confined, Mode};
use crate::os::disk::{DiskError, Durability, IoContext, Stamp};
use crate::session::Session;

/// The first line at which a file is not the session's transcript. One that is only behind, or
/// from another renderer, has none.
pub fn first_wrong_line(present: &[u8], rendered: &str) -> Option<usize> {
    let present: Vec<u8> = present.iter().copied().filter(|byte| *byte != b'\r').collect();
    let marker = RENDERER.trim_end_matches(|c: char| !c.is_alphabetic());
    let is_other_renderer =
        present.starts_with(marker.as_bytes()) && !present.starts_with(RENDERER.as_bytes());
    // A power loss can leave zeroes in place of any bytes that were not synced.
    if is_other_renderer {
        return None;
    }
    let mut expected = rendered.bytes();
    let wrong = present.iter().position(|byte| expected.next() != Some(*byte) && *byte != 0);
    wrong.map(|at| memchr::memchr_iter(b'\n', &present[..at]).count() + 1)
}

/// As much of a file as it takes to compare it with `rendered`, whatever its line ends.
pub fn read_against(file: &Confined, rendered: &str) -> Result<Vec<u8>, DiskError> {
    file.read_start(2 * rendered.len() + 1)
}

/// Remembers what a transcript file holds, so that a turn costs one small append.
#[derive(Debug, Default)]
pub struct TranscriptFile {
    written: Option<(usize, Stamp)>,
}

impl TranscriptFile {
    pub fn is_current(&self, path: &Confined, session: &Session) -> bool {
        self.entries_in(path) == Some(session.timeline.len())
    }

    /// `None` if anyone else has touched the file.
    fn entries_in(&self, path: &Confined) -> Option<usize> {
        self.written.filter(|(_, stamp)| path.stamp() == Some(*stamp)).map(|(entries, _)| entries)
    }

    /// Only under the log's append lock. A file that says what the log does not may be the last
    /// copy of it, and is kept in `salvage`.
    pub fn update(
        &mut self,
        path: &Confined,
        session: &Session,
        salvage: &Confined,
    ) -> Result<(), DiskError> {
        let entries = self.entries_in(path);
        self.written = None;
        match entries {
            Some(entries) => append(path, render_from(session, entries).as_bytes())?,
            None => {
                let whole = render(session);
                let present = read_against(path, &whole).ok();
                match present
                    .as_deref()
                    .map(|present| (present, whole.as_bytes().strip_prefix(present)))
                {
                    Some((_, Some(missing))) => append(path, missing)?,
                    other => {
                        if other
                            .is_some_and(|(present, _)| first_wrong_line(present, &whole).is_some())
                        {
                            crate::log::salvage::move_aside(salvage, path, "md")?;
                        }
                        path.replace(whole.as_bytes(), Durability::Buffered)?;
                    }
                }
            }
        }
        self.written = path.stamp().map(|stamp| (session.timeline.len(), stamp));
        Ok(())
    }
}

fn append(path: &Confined, bytes: &[u8]) -> Result<(), DiskError> {
    if bytes.is_empty() {
        return Ok(());
    }
    path.open(Mode::Append)
        .and_then(|file| crate::os::machine::write(&file, bytes))
        .doing("write", path.shown())
}
