//! What names a session and where it belongs.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use ulid::Ulid;

/// Stands for a session wherever an id does.
pub const LAST: &str = "last";

/// The prefix of an id, which says what tools a session belongs to. Formats may share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Meeting,
    Local,
    Collab,
    Panel,
    Forum,
    Review,
    Team,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Meeting,
        Self::Local,
        Self::Collab,
        Self::Panel,
        Self::Forum,
        Self::Review,
        Self::Team,
    ];
    /// Those with several seats.
    pub const GROUPS: [Self; 5] =
        [Self::Collab, Self::Panel, Self::Forum, Self::Review, Self::Team];

    pub fn prefix(self) -> &'static str {
        match self {
            Self::Meeting => "meeting",
            Self::Local => "local",
            Self::Collab => "collab",
            Self::Panel => "panel",
            Self::Forum => "forum",
            Self::Review => "review",
            Self::Team => "team",
        }
    }

    /// As it starts a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Meeting => "Meeting",
            Self::Local => "Local meeting",
            Self::Collab => "Collaboration",
            Self::Panel => "Panel",
            Self::Forum => "Moderated meeting",
            Self::Review => "Review",
            Self::Team => "Team's run",
        }
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_it = |kind: &Self| {
            [kind.prefix(), kind.noun()].iter().any(|name| name.eq_ignore_ascii_case(text.trim()))
        };
        let unknown = || {
            format!(
                "Unknown kind of session. Use one of: {}.",
                Self::ALL.map(Self::prefix).join(", ")
            )
        };
        Self::ALL.into_iter().find(is_it).ok_or_else(unknown)
    }
}

/// `<kind>-<lower-case ulid>`. Ids sort by the time they were made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId {
    ulid: Ulid,
    pub kind: Kind,
}

impl SessionId {
    pub fn new(kind: Kind, ulid: Ulid) -> Self {
        Self { ulid, kind }
    }

    /// An evaluation's ids follow from what is asked, so they all have this for their time. It is spelt `00000eva10`.
    pub const TRIAL_MILLIS: u64 = 15_575_072;

    pub fn is_trial(self) -> bool {
        self.ulid.timestamp_ms() == Self::TRIAL_MILLIS
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = [0; ulid::ULID_LEN];
        let ulid = self.ulid.array_to_str(&mut buffer);
        ulid.make_ascii_lowercase();
        [self.kind.prefix(), "-", ulid].into_iter().try_for_each(|part| f.write_str(part))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a session id")]
pub struct NotAnId;

impl FromStr for SessionId {
    type Err = NotAnId;

    /// Takes only the spelling that `Display` gives, so that one id names one file.
    fn from_str(text: &str) -> Result<Self, NotAnId> {
        let (prefix, ulid) = text.split_once('-').ok_or(NotAnId)?;
        let kind = Kind::ALL.into_iter().find(|kind| kind.prefix() == prefix).ok_or(NotAnId)?;
        let is_canonical = ulid.starts_with(|c| ('0'..='7').contains(&c))
            && !ulid.contains(|c: char| c.is_ascii_uppercase());
        if !is_canonical {
            return Err(NotAnId);
        }
        let ulid = Ulid::from_string(ulid).map_err(|_| NotAnId)?;
        Ok(Self { ulid, kind })
    }
}

impl Serialize for SessionId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for SessionId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Whether a session goes into git, and who may see it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// For everyone on the store, and for git.
    #[default]
    Shared,
    /// For its user alone, and ignored by git.
    Personal,
}

impl Scope {
    pub const ALL: [Self; 2] = [Self::Shared, Self::Personal];
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("Unknown scope. Use `shared` or `personal`.")]
pub struct UnknownScope;

impl FromStr for Scope {
    type Err = UnknownScope;

    fn from_str(text: &str) -> Result<Self, UnknownScope> {
        match text.trim().to_ascii_lowercase().as_str() {
            "shared" => Ok(Self::Shared),
            "personal" => Ok(Self::Personal),
            _ => Err(UnknownScope),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_id_has_one_spelling() {
        let text = "collab-01kd9z3v5e8w2y4x6t7r9q0pnm";
        assert_eq!(text.parse::<SessionId>().unwrap().to_string(), text);
        for other in [
            "collab-81kd9z3v5e8w2y4x6t7r9q0pnm",
            "collab-01KD9Z3V5E8W2Y4X6T7R9Q0PNM",
            "collab-1",
            "../x",
        ] {
            assert_eq!(other.parse::<SessionId>(), Err(NotAnId), "{other}");
        }
    }
}
