//! What other Rust programs can do with a store. All of it is a promise, so it is small.

use std::fmt;
use std::path::Path;

use camino::Utf8PathBuf;

use crate::layout;
use crate::log::{Cursor, Ending, Log, Record};
use crate::projection::{Folded, transcript};
use crate::session::Session;

/// Why a store or a session could not be read. Its message names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn error(cause: impl fmt::Display) -> Error {
    Error(cause.to_string())
}

/// A store on disk, for reading. Nothing here writes or locks, so it is safe beside running
/// servers. It sees personal sessions too, as anyone who can read the folder does.
///
/// ```
/// let store = roundtable::Store::open("store")?;
/// for id in store.session_ids()? {
///     assert_eq!(store.events(&id)?[0]["type"], "session_started");
///     println!("{}", store.transcript(&id)?);
/// }
/// # Ok::<(), roundtable::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Store(layout::Store);

impl Store {
    /// Opens the folder that holds a `store.json`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let root = Utf8PathBuf::try_from(folder.as_ref().to_owned()).map_err(error)?;
        match layout::format_of(&root) {
            Some(_) => Ok(Self(layout::Store::at(root))),
            None => {
                Err(error(format!("{root} is not a store: it has no store.json. Check the path.")))
            }
        }
    }

    /// The ids of all sessions, newest first.
    pub fn session_ids(&self) -> Result<Vec<String>, Error> {
        Ok(self.0.sessions().map_err(error)?.iter().map(|at| at.id.to_string()).collect())
    }

    /// A session's events as they are stored. A torn tail is left out; other damage is an error.
    pub fn events(&self, session_id: &str) -> Result<Vec<serde_json::Value>, Error> {
        let log = self.log(session_id)?;
        let mut events = Vec::new();
        let ending = log.read(&mut Cursor::default(), |record: Record, _| {
            events.push(serde_json::from_str(record.json()));
            Ok(())
        });
        match ending.map_err(error)? {
            Some(Ending::Damaged(fault)) => Err(error(log.faulty(fault))),
            _ => events.into_iter().collect::<Result<_, _>>().map_err(error),
        }
    }

    /// A session's transcript, rendered from its log.
    pub fn transcript(&self, session_id: &str) -> Result<String, Error> {
        let log = self.log(session_id)?;
        let folded = Folded::<Session>::load(&log).map_err(error)?;
        match folded.fault() {
            Some(fault) => Err(error(log.faulty(fault.clone()))),
            None => Ok(transcript::render(&folded.state)),
        }
    }

    fn log(&self, session_id: &str) -> Result<Log, Error> {
        let found = session_id.parse().ok().and_then(|id| self.0.find(id));
        found
            .map(|at| self.0.log(at))
            .ok_or_else(|| error(format!("Session not found: {session_id}. Give its whole id.")))
    }
}
