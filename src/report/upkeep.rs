//! What the commands that look after a store answer.

use camino::Utf8Path;
use serde::Serialize;

use crate::base::time::Time;
use crate::engine::{Check, Request};
use crate::session::SessionId;
use crate::token::{Role, Token};

#[derive(Clone, Serialize)]
pub struct Verified<'a> {
    pub ok: bool,
    pub checked: usize,
    pub faults: Vec<FaultRow<'a>>,
}

#[derive(Clone, Serialize)]
pub struct FaultRow<'a> {
    pub file: &'a Utf8Path,
    pub line: u64,
    pub message: &'a str,
}

#[derive(Clone, Serialize)]
pub struct Rebuilt {
    pub transcripts: usize,
    pub failed: usize,
}

#[derive(Clone, Serialize)]
pub struct RepairRow<'a> {
    pub file: &'a Utf8Path,
    pub kept: usize,
    pub lost: u64,
    pub original: &'a Utf8Path,
    pub forks: &'a [SessionId],
}

#[derive(Clone, Serialize)]
pub struct Removed {
    pub removed: SessionId,
}

#[derive(Clone, Serialize)]
pub struct Approval<'a> {
    pub waiting: Vec<RequestRow<'a>>,
    pub approved: Vec<RequestRow<'a>>,
}

#[derive(Clone, Serialize)]
pub struct RequestRow<'a> {
    id: &'a str,
    file: &'a str,
    would: &'a str,
}

impl<'a> RequestRow<'a> {
    pub fn of(Request { id, asked_by, effect, .. }: &'a Request) -> Self {
        Self { id, file: asked_by, would: effect }
    }
}

#[derive(Clone, Serialize)]
pub struct Diagnosis<'a> {
    /// Some provider is usable.
    pub ok: bool,
    pub checks: &'a [Check],
}

#[derive(Clone, Serialize)]
pub struct Initialised<'a> {
    pub changed: &'a [&'a Utf8Path],
}

#[derive(Clone, Serialize)]
pub struct NewToken<'a> {
    pub token: &'a str,
}

#[derive(Clone, Serialize)]
pub struct TokenRow<'a> {
    pub id: String,
    pub user: &'a str,
    pub agent: &'a str,
    pub role: Role,
    pub created_at: Time,
}

impl<'a> TokenRow<'a> {
    pub fn of(token: &'a Token) -> Self {
        Self {
            id: token.id.to_string().to_lowercase(),
            user: &token.actor.user,
            agent: &token.actor.agent,
            role: token.role,
            created_at: token.created_at,
        }
    }
}
