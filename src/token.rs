//! Roles, and the log of the tokens that grant them. It holds only their hashes.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use ulid::Ulid;

use crate::base::event::{Ledger, Meta};
use crate::base::identity::Actor;
use crate::base::time::Time;

/// What a token allows. Each may do all that the one before it may.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads
    Viewer,
    /// Also starts sessions, speaks and sends
    Editor,
    /// Also sees every session and changes settings
    Manager,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Viewer => "viewer",
            Self::Editor => "editor",
            Self::Manager => "manager",
        })
    }
}

crate::base::event::events! {
    required TokenCreated = "token_created",
    required TokenRevoked = "token_revoked",
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenCreated {
    pub sha256: String,
    #[serde(flatten)]
    pub actor: Actor,
    pub role: Role,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenRevoked {
    pub token: Ulid,
}

/// Lets one agent of one user in over HTTP.
#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub id: Ulid,
    pub actor: Actor,
    pub role: Role,
    pub created_at: Time,
}

/// Those that are in force, by hash.
#[derive(Debug, Default)]
pub struct Tokens(pub BTreeMap<String, Token>);

impl Ledger for Tokens {
    type Event = Event;

    fn evolve(&mut self, meta: Meta, event: Event) {
        match event {
            Event::TokenCreated(TokenCreated { sha256, actor, role }) => {
                drop(self.0.insert(sha256, Token { id: meta.id, actor, role, created_at: meta.at }))
            }
            Event::TokenRevoked(revoked) => self.0.retain(|_, token| token.id != revoked.token),
        }
    }
}

/// A secret is random and long, so it needs no salt.
pub fn hash(secret: &str) -> String {
    crate::base::text::hex(&Sha256::digest(secret.trim()))
}
