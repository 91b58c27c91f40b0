//! What an agent has asked for and only a person may grant. Each is a file in the user's own folder.

use serde::{Deserialize, Serialize};

use super::{Approvals, Grant};
use crate::base::identity::Actor;
use crate::base::{limits, text};
use crate::os::confined::Confined;
use crate::os::disk::{DiskError, Durability};
use crate::setup::config::ConnectionKind;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proposal {
    /// It is used once, so no yes covers a later proposal.
    pub id: String,
    pub by: Actor,
    pub reason: String,
    pub wish: Wish,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Wish {
    Command {
        text: String,
    },
    /// One use of a connection, in words that say all of it.
    Use {
        what: String,
    },
    /// With the TOML of its table's keys.
    Connection {
        of: ConnectionKind,
        name: String,
        keys: String,
    },
}

/// It follows "would".
impl std::fmt::Display for Wish {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Command { text } => write!(f, "run the command `{}` once", text.escape_debug()),
            Self::Use { what } => f.write_str(what),
            Self::Connection { of, name, keys } => {
                write!(
                    f,
                    "add [{}.{name}] to your config.toml, for every project, with {}",
                    of.key(),
                    text::printable(&keys.trim().replace('\n', ", "))
                )
            }
        }
    }
}

impl Proposal {
    pub fn grant(&self) -> Grant {
        Grant::Proposal { id: self.id.clone(), wish: self.wish.clone() }
    }

    fn file_in(&self, folder: &Confined) -> Confined {
        folder.join(format!("{}.json", self.id))
    }
}

impl Approvals {
    fn proposals_folder(&self) -> Option<Confined> {
        Some(self.folder.as_ref()?.join("proposals"))
    }

    /// Those that wait, and those that are approved and not yet used.
    pub fn proposals(&self) -> Vec<Proposal> {
        let Some(folder) = self.proposals_folder() else { return Vec::new() };
        let mut names = folder.names().unwrap_or_default();
        names.retain(|name| name.ends_with(".json"));
        names.sort();
        let files = names.iter().flat_map(|name| folder.join(name).read(limits::FILE));
        files.flat_map(|bytes| serde_json::from_slice(&bytes)).collect()
    }

    pub fn propose(&self, proposal: &Proposal) -> Result<(), DiskError> {
        let bytes = serde_json::to_vec(proposal).unwrap_or_default();
        self.proposals_folder()
            .map_or(Ok(()), |it| proposal.file_in(&it).replace(&bytes, Durability::Synced))
    }

    /// True for only one of those who try.
    pub fn close(&self, proposal: &Proposal) -> Result<bool, DiskError> {
        let Some(file) = self.proposals_folder().map(|it| proposal.file_in(&it)) else {
            return Ok(false);
        };
        let closed = file.with_extension("closed");
        match file.move_to(&closed) {
            Err(error) if error.is_not_found() => Ok(false),
            moved => moved.and_then(|()| closed.remove()).map(|()| true),
        }
    }
}
