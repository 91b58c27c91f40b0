//! Who is acting, and who is meant.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The agent name of a person at the command line.
pub const OWNER: &str = "owner";
/// What hosts call themselves. Every teammate has an agent of such a name.
const CLIENT_NAMES: [&str; 12] = [
    "claude-code",
    "claude-ai",
    "cline",
    "codex-mcp-client",
    "cursor",
    "cursor-vscode",
    "gemini-cli-mcp-client",
    "mcp-client",
    "opencode",
    "visual studio code",
    "windsurf-client",
    "zed",
];
const LONGEST_NAME: usize = 100;

/// A connection: an agent acting for a user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub user: String,
    pub agent: String,
}

impl Actor {
    pub fn is_owner(&self) -> bool {
        self.agent.eq_ignore_ascii_case(OWNER)
    }

    pub fn has_user(&self, user: &str) -> bool {
        self.user == user || self.user.to_lowercase() == user.to_lowercase()
    }

    pub fn address(&self) -> Address {
        Address::AgentOf { user: self.user.to_lowercase(), agent: self.agent.to_lowercase() }
    }

    /// The user is named only to another user.
    pub fn as_seen_by(&self, reader: &Self) -> String {
        if self.has_user(&reader.user) {
            self.agent.clone()
        } else {
            format!("{}/{}", self.user, self.agent)
        }
    }
}

/// Someone who can be written to. It is in lower case, so that names compare without case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Address {
    /// An agent of this name, whoever its user is.
    Agent(String),
    AgentOf {
        user: String,
        agent: String,
    },
    /// A person, through whichever of their agents looks first.
    Email(String),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("`{0}` names nobody. Give an agent's name, user/agent, an email address or `owner`.")]
    NotAnAddress(String),
    #[error(
        "`{0}` cannot be an agent's name. Use up to {LONGEST_NAME} letters, digits, `-`, `_` \
         and `.`, and not `owner`."
    )]
    NotAName(String),
}

impl Address {
    /// What `given` means when `sender` says it. A name that every user has stays with the
    /// sender's: its own, `owner`, or a client's, which may also be among `clients`.
    pub fn resolve(given: &str, sender: &Actor, clients: &[String]) -> Result<Self, NameError> {
        let name = given.trim().trim_start_matches('@').to_lowercase();
        let is_part = |part: &str| {
            part.contains(char::is_alphanumeric)
                && part.len() <= 2 * LONGEST_NAME
                && !part.contains(|c: char| c.is_control() || "*,".contains(c))
        };
        if name.split('/').count() > 2 || !name.split('/').all(is_part) {
            return Err(NameError::NotAnAddress(crate::base::text::one_line(given, 60)));
        }
        let mut common = CLIENT_NAMES
            .into_iter()
            .chain([OWNER, &sender.agent])
            .chain(clients.iter().map(String::as_str));
        Ok(match Self::from(name) {
            Self::Agent(agent) if common.any(|known| known.to_lowercase() == agent) => {
                Self::AgentOf { user: sender.user.to_lowercase(), agent }
            }
            address => address,
        })
    }

    pub fn agent(&self) -> Option<&str> {
        match self {
            Self::Agent(agent) | Self::AgentOf { agent, .. } => Some(agent),
            Self::Email(_) => None,
        }
    }

    /// Whether one agent could answer to both.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Agent(agent), other) | (other, Self::Agent(agent)) => {
                other.agent() == Some(agent)
            }
            _ => self == other,
        }
    }

    pub fn is_of_user(&self, user: &str) -> bool {
        matches!(self, Self::AgentOf { user: own, .. } if *own == user.to_lowercase())
    }

    pub fn as_seen_by(&self, reader: &Actor) -> String {
        match self.agent() {
            Some(agent) if self.is_of_user(&reader.user) => agent.into(),
            _ => self.to_string(),
        }
    }
}

impl From<String> for Address {
    fn from(text: String) -> Self {
        let text = text.to_lowercase();
        match text.split_once('/') {
            Some((user, agent)) => Self::AgentOf { user: user.into(), agent: agent.into() },
            None if text.contains('@') => Self::Email(text),
            None => Self::Agent(text),
        }
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(name) | Self::Email(name) => f.write_str(name),
            Self::AgentOf { user, agent } => write!(f, "{user}/{agent}"),
        }
    }
}

/// An actor as a recipient. Its email address is looked up only if something is addressed to one.
pub struct Reader<'a> {
    pub actor: &'a Actor,
    address: Address,
    email: &'a dyn Fn() -> Option<String>,
}

impl<'a> Reader<'a> {
    pub fn new(actor: &'a Actor, email: &'a dyn Fn() -> Option<String>) -> Self {
        Self { actor, address: actor.address(), email }
    }

    pub fn answers_to(&self, address: &Address) -> bool {
        match address {
            Address::Email(email) => (self.email)().is_some_and(|own| own.to_lowercase() == *email),
            address => address.overlaps(&self.address),
        }
    }

    pub fn is(&self, actor: &Actor) -> bool {
        actor.address() == self.address
    }
}

/// A name that an agent may give itself.
pub fn agent_name(given: &str) -> Result<String, NameError> {
    let name = given.trim();
    let is_valid = name.starts_with(char::is_alphanumeric)
        && name.len() <= LONGEST_NAME
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && !name.eq_ignore_ascii_case(OWNER);
    if is_valid {
        Ok(name.to_owned())
    } else {
        Err(NameError::NotAName(crate::base::text::one_line(given, 60)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_every_user_has_stay_with_the_sender() {
        let sender = Actor { user: "Pat".into(), agent: "backend".into() };
        let resolve =
            |given| Address::resolve(given, &sender, &["my-editor".into()]).map(String::from);
        for (given, meant) in [
            (" QA ", "qa"),
            ("Backend", "pat/backend"),
            ("owner", "pat/owner"),
            ("claude-code", "pat/claude-code"),
            ("my-editor", "pat/my-editor"),
            ("Sam/claude-code", "sam/claude-code"),
            ("Sam@Example.com", "sam@example.com"),
        ] {
            assert_eq!(resolve(given).as_deref(), Ok(meant));
        }
        for given in ["", "*", "../x", "a/b/c", "a/", "a\nb", "a,b"] {
            assert!(resolve(given).is_err(), "{given}");
        }
    }
}
