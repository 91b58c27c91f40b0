//! What the calls that run or stop turns answer.

use serde::Serialize;
use serde_with::skip_serializing_none;

use super::message::MessageRow;
use super::session::FloorFacts;
use super::usage::Costs;
use crate::base::event::is_default;
use crate::engine::View;
use crate::model::{Provider, Reply, Target};
use crate::session::{Session, SessionId, Status};

/// A result, and what any run of several seats adds: its cost, and what it waits for.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WithRunFacts<'a, T> {
    #[serde(flatten)]
    result: T,
    waiting_for: Option<String>,
    #[serde(flatten)]
    floor: FloorFacts<'a>,
    pause_reason: Option<&'a str>,
    #[serde(flatten)]
    costs: Costs,
}

impl<'a, T> WithRunFacts<'a, T> {
    pub fn new(session: &'a Session, result: T) -> Self {
        let overview = &session.overview;
        Self {
            result,
            waiting_for: overview.waiting_for(),
            floor: FloorFacts::of(session),
            pause_reason: overview.pause_reason.as_deref(),
            costs: (&overview.spend).into(),
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MeetingStarted<'a> {
    pub meeting_id: SessionId,
    pub response: &'a str,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CollaborationStarted<'a> {
    pub collaboration_id: SessionId,
    pub messages: Vec<MessageRow<'a>>,
    pub status: Status,
    pub summary: Option<&'a str>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CollaborationContinued<'a> {
    /// Only if the caller needs it: for a background run, or one that moved to a fork.
    pub collaboration_id: Option<SessionId>,
    pub new_messages: Vec<MessageRow<'a>>,
    pub status: Status,
    pub current_round: u32,
    pub max_rounds: Option<u32>,
    pub summary: Option<&'a str>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionContinued<'a> {
    pub session_id: SessionId,
    pub status: Status,
    pub messages: Vec<MessageRow<'a>>,
    pub summary: Option<&'a str>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ModeratedTurns<'a> {
    pub meeting_id: SessionId,
    pub status: Status,
    pub messages: Vec<MessageRow<'a>>,
    pub summary: Option<&'a str>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stopped {
    session_id: SessionId,
    /// There was a turn in flight.
    stopped: bool,
    status: Status,
    busy: bool,
}

impl Stopped {
    pub fn of((view, stopped): &(View, bool)) -> Self {
        let overview = &view.session().overview;
        Self {
            session_id: overview.id,
            stopped: *stopped,
            status: overview.status(),
            busy: view.condition.busy,
        }
    }
}

/// The answer to a model call that belongs to no session.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct Completion<'a> {
    pub content: &'a str,
    model: &'a str,
    #[serde(serialize_with = "super::by_name")]
    provider: Provider,
    usage: Option<TokenCounts>,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct TokenCounts {
    input_tokens: u64,
    output_tokens: u64,
}

impl<'a> Completion<'a> {
    pub fn of(target: &'a Target, reply: &'a Reply) -> Self {
        Self {
            content: &reply.text,
            model: reply.model.as_ref().unwrap_or(&target.model),
            provider: target.provider,
            usage: reply.usage.map(|usage| TokenCounts {
                input_tokens: usage.input_tokens,
                output_tokens: usage.output_tokens,
            }),
            truncated: reply.truncated,
        }
    }
}
