//! Everything that can happen in a session. These shapes are the store format: a field, once
//! released, stays.

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::{Format, Scope, SessionId, Wording};
use crate::chat::{Reply, Target, is_default};

crate::event::events! {
    SessionStarted = "session_started",
    RunStarted = "run_started",
    RunHalted = "run_halted",
    TurnStarted = "turn_started",
    TurnCompleted = "turn_completed",
    TurnFailed = "turn_failed",
    Nudged = "nudged",
    Paused = "paused",
    Resumed = "resumed",
    StopRequested = "stop_requested",
    CapRaised = "cap_raised",
    SeatMoved = "seat_moved",
    PersonaChanged = "persona_changed",
    SessionEnded = "session_ended",
    SessionForked = "session_forked",
    SessionShared = "session_shared",
    LogRepaired = "log_repaired",
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionStarted {
    pub session: SessionId,
    pub format: Format,
    pub scope: Scope,
    pub topic: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub context: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<ContextFile>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_rounds: Option<u32>,
    pub seats: Vec<Seat>,
    /// Each distinct text once. Seats and later events refer to them by index.
    pub personas: Vec<PersonaText>,
    pub wording: Box<Wording>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ContextFile {
    pub path: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub name: String,
    /// The file that the seat follows, or `builtin:<name>`.
    pub source: String,
    pub persona: usize,
    #[serde(flatten)]
    pub target: Target,
    /// Who it is and who else is there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub briefing: String,
}

/// A persona file in two parts that join to give the file again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PersonaText {
    #[serde(default, skip_serializing_if = "is_default")]
    pub frontmatter: String,
    pub body: String,
}

impl PersonaText {
    pub fn verbatim(&self) -> String {
        format!("{}{}", self.frontmatter, self.body)
    }
}

/// What a process set out to do, so that another can tell what is owed if it dies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunStarted {
    /// The number of finished turns at which the run is done.
    pub until_turn: u32,
    /// What the caller says first. It joins the history only with its answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// The run is for the summary that ends the session.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: bool,
}

/// The run ended before it was done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunHalted {
    pub reason: Halt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    Paused,
    Stopped,
    /// The caller gave up waiting.
    Cancelled,
    /// The process was told to exit.
    Shutdown,
    /// The process died, as the next one found.
    Crashed,
    /// The log was replaced under the process, which saved its work as a fork.
    Displaced,
    /// Last, because it also stands for reasons that later versions add.
    #[serde(other)]
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnStarted {
    pub seat: String,
    /// The key of the instruction, among the wording's cues, that ends the prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cue: Option<String>,
    pub max_tokens: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnCompleted {
    pub seat: String,
    /// The id of its `turn_started`.
    pub turn: Ulid,
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: bool,
    #[serde(flatten)]
    pub reply: Reply,
    #[serde(default)]
    pub elapsed_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnFailed {
    pub seat: String,
    pub turn: Ulid,
    pub reason: Halt,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Nudged {
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paused {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resumed {}

/// Asks whichever process is driving to abort the turn in flight.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StopRequested {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CapRaised {
    pub max_rounds: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SeatMoved {
    pub seat: String,
    #[serde(flatten)]
    pub target: Target,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PersonaChanged {
    pub seat: String,
    pub persona: usize,
    /// Present the first time that this index is used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<PersonaText>,
    /// Present when the seat now follows another file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionEnded {
    /// Its first turn failed, so nobody was ever given its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abandoned: bool,
}

/// The events before this one are inherited. From here on the log is another session's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionForked {
    pub session: SessionId,
    pub parent: SessionId,
    /// The `seq` of the last inherited event.
    pub at: u64,
    /// The parent's run goes on here, with its open turns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps_run: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionShared {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogRepaired {
    /// How many events are known to be missing.
    pub lost: u64,
}
