//! Who is acting.

use serde::{Deserialize, Serialize};

/// The agent name of a person at the command line.
pub const OWNER: &str = "owner";

/// A connection: an agent acting for a user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub user: String,
    pub agent: String,
}
