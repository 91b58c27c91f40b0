//! What names a collection, and the things in it.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use ulid::Ulid;

use super::Refusal;
use crate::base::text;

const PROJECT: &str = "project";
const PERSONAL: &str = "personal";
const LONGEST: usize = 64;

/// Safe as a file name anywhere, and in lower case, so that no two collide on any disk.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Name(String);

impl Name {
    /// Everyone belongs to it.
    pub fn project() -> Self {
        Self(PROJECT.into())
    }

    /// Holds what comes from personal sessions. It stays out of git, and each memory in it is for
    /// its own readers.
    pub fn personal() -> Self {
        Self(PERSONAL.into())
    }

    pub fn is_personal(&self) -> bool {
        self.0 == PERSONAL
    }

    /// Whether it exists without being created, and has no members.
    pub fn is_built_in(&self) -> bool {
        self.0 == PROJECT || self.is_personal()
    }

    pub fn of_file(stem: &str) -> Option<Self> {
        stem.parse().ok().filter(|name: &Self| name.0 == stem && !name.is_personal())
    }
}

impl Default for Name {
    fn default() -> Self {
        Self::project()
    }
}

impl FromStr for Name {
    type Err = Refusal;

    fn from_str(given: &str) -> Result<Self, Refusal> {
        let name = given.trim().to_ascii_lowercase();
        let is_windows_device = matches!(name.as_str(), "con" | "prn" | "aux" | "nul")
            || matches!(
                name.as_bytes(),
                [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
            );
        let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.len() <= LONGEST
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && !is_windows_device;
        if is_valid { Ok(Self(name)) } else { Err(Refusal::BadName(text::one_line(given, 80))) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A thing's id is that of the event that made it, behind a prefix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdKind {
    Memory,
    Signal,
    Message,
}

impl IdKind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Memory => "mem-",
            Self::Signal => "sig-",
            Self::Message => "msg-",
        }
    }

    pub fn show(self, id: Ulid) -> String {
        format!("{}{}", self.prefix(), id.to_string().to_ascii_lowercase())
    }

    pub fn parse(self, given: &str) -> Result<Ulid, Refusal> {
        let text = given.trim().to_ascii_lowercase();
        Ulid::from_string(text.strip_prefix(self.prefix()).unwrap_or(&text))
            .map_err(|_| Refusal::NotFound(self, text::one_line(given, 60)))
    }

    pub fn names(self, given: &str) -> bool {
        given.trim().to_ascii_lowercase().starts_with(self.prefix())
    }

    pub fn not_found(self, id: Ulid) -> Refusal {
        Refusal::NotFound(self, self.show(id))
    }

    pub(super) fn where_to_look(self) -> &'static str {
        match self {
            Self::Memory => "Search the memories to see their ids.",
            Self::Signal => "Check your inbox to see its ids.",
            Self::Message => "Only its sender and its recipients can see a message.",
        }
    }
}
