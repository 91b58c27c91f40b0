//! The text of turns in flight, for whoever watches from another process. It lives in `local/`,
//! and nothing here is worth failing a turn for.

use std::collections::HashMap;

use std::io::Write;

use tracing::warn;
use ulid::Ulid;

use crate::base::limits;
use crate::layout::Store;
use crate::os::confined::{Confined, Mode};
use crate::os::disk::DiskError;
use crate::provider::StreamEvent;
use crate::session::SessionId;

fn folder(store: &Store, session: SessionId) -> Confined {
    store.local(&format!("partial/{session}"))
}

pub fn read(store: &Store, session: SessionId, turn: Ulid) -> String {
    String::from_utf8_lossy(
        &folder(store, session)
            .join(turn.to_string())
            .read_start(limits::REPLY.max)
            .unwrap_or_default(),
    )
    .into()
}

pub fn forget(store: &Store, session: SessionId) {
    trace_leftover(folder(store, session).remove_all());
}

/// Text is only written at each flush, so a quick turn touches no file.
pub struct Partials {
    folder: Confined,
    unwritten: HashMap<Ulid, String>,
    has_written: bool,
}

impl Partials {
    pub fn new(store: &Store, session: SessionId) -> Self {
        Self { folder: folder(store, session), unwritten: HashMap::new(), has_written: false }
    }

    pub fn hear(&mut self, turn: Ulid, news: &StreamEvent) {
        match news {
            StreamEvent::Text(text) => self.unwritten.entry(turn).or_default().push_str(text),
            StreamEvent::Retrying { .. } => self.discard(turn),
        }
    }

    pub fn discard(&mut self, turn: Ulid) {
        self.unwritten.remove(&turn);
        if self.has_written {
            trace_leftover(self.folder.join(turn.to_string()).remove());
        }
    }

    pub fn flush(&mut self) {
        for (turn, text) in self.unwritten.drain() {
            self.has_written = true;
            let file = self.folder.join(turn.to_string()).open(Mode::Create);
            if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
                warn!(%error, "text in flight not written");
            }
        }
    }
}

impl Drop for Partials {
    fn drop(&mut self) {
        if self.has_written {
            trace_leftover(self.folder.remove_all());
        }
    }
}

fn trace_leftover(removed: Result<(), DiskError>) {
    if let Err(error) = removed {
        warn!(%error, "text in flight not removed");
    }
}
