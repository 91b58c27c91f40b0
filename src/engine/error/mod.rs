//! Everything that can go wrong, each with its cause and its remedy, in words that suit both
//! the tools and the command line.

mod kind;

pub use kind::ErrorKind;
use tracing::warn;

use crate::base::limits::OverLimit;
use crate::base::text::counted;
use crate::layout::StoreError;
use crate::log::{LogError, Problem};
use crate::model::UnknownProvider;
use crate::os::disk::{DiskError, ReadError};
use crate::persona::PersonaError;
use crate::provider::Failure;
use crate::session::decide::Refusal;
use crate::session::{SeatError, SessionId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where a variant is only a message, the place that fails knows the remedy best.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A bad argument, and nothing else.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Denied(String),
    /// Something that exists is in the way.
    #[error("{0}")]
    Conflict(String),
    /// A signal, a pause or a stop ended the work early.
    #[error("{0}")]
    Interrupted(String),
    /// Something outside the store is missing or unusable, such as a port or a home folder.
    #[error("{0}")]
    Setup(String),
    /// The store has faults that this command could not repair.
    #[error("{0}")]
    Damaged(String),
    /// What a process that was to run detached said as it failed.
    #[error("{0}")]
    Detached(String),
    #[error("{0}")]
    OverQuota(String),
    /// Fewer panelists answered, or could, than the caller needs.
    #[error("{0}")]
    TooFewAnswers(String),
    #[error("The quota rules cannot be checked, so no model is called. {0}")]
    QuotasUnreadable(Box<Error>),
    #[error("{cause} To move its seat instead, continue with `{seat}=provider:model`.")]
    SeatUnusable { seat: String, cause: Failure },
    /// With the question for the user.
    #[error(
        "This needs the user's confirmation, and this host cannot ask for it (it has no MCP \
         elicitation). The user can allow it with: roundtable settings set \
         ask_before_agent_spawn false"
    )]
    NeedsConsent(String),
    #[error(transparent)]
    Workspace(#[from] crate::workspace::Refusal),
    #[error("{noun} not found: {given}. {hint}")]
    NotFound { noun: &'static str, given: String, hint: String },
    #[error(
        "{0} is busy: another call or process is running its turns. Wait for it, or stop it first."
    )]
    Busy(SessionId),
    #[error("Cannot attach {given}: {why}. Put the text that matters in `context`.")]
    Unattachable { given: String, why: &'static str },
    #[error("The server is shutting down. Try again once it has restarted.")]
    ShuttingDown,
    #[error(
        "The log of {0} was replaced or taken over by another process during a turn. Read it \
         before going on."
    )]
    Displaced(SessionId),
    #[error("{cause} {}", kept(*.id, *.finished))]
    RunFailed { id: SessionId, finished: u32, cause: Box<Error> },
    #[error("{cause} This reply from {seat} was received but could not be stored:\n\n{text}\n")]
    Unstored { seat: String, text: String, cause: Box<Error> },
    #[error(
        "The turn was {how} before its reply came. No answer was added to {id}; try again. Any steps that it took with tools are kept: continue the session to finish them."
    )]
    Unanswered { id: SessionId, how: &'static str },
    #[error(
        "Internal error: {0}. This is a bug in roundtable; finished turns are safe in the log."
    )]
    Internal(String),
    #[error(transparent)]
    Waiting(#[from] crate::approval::Waiting),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Collection(#[from] crate::collection::Refusal),
    #[error(transparent)]
    Name(#[from] crate::base::identity::NameError),
    #[error(transparent)]
    Cut(#[from] crate::session::fork::CutError),
    #[error(transparent)]
    Search(#[from] crate::projection::search::SearchError),
    #[error(transparent)]
    Seat(#[from] SeatError),
    #[error(transparent)]
    UnknownProvider(#[from] UnknownProvider),
    #[error(transparent)]
    Persona(#[from] PersonaError),
    #[error(transparent)]
    Provider(#[from] Failure),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    TooLarge(#[from] OverLimit),
}

impl Error {
    /// For a trace. A full message may quote a prompt, a reply or a damaged line, so only those
    /// that cannot are given whole.
    pub fn without_text(&self) -> String {
        match self {
            Self::RunFailed { cause, .. } | Self::QuotasUnreadable(cause) => cause.without_text(),
            Self::Unstored { cause, .. } => {
                format!("A reply was not stored. {}", cause.without_text())
            }
            Self::Provider(cause) | Self::SeatUnusable { cause, .. } => {
                format!("The model call failed ({:?}).", cause.kind)
            }
            Self::Log(LogError::Faulty(path, fault)) => {
                format!("{path}:{} cannot be read.", fault.line)
            }
            Self::Disk(_)
            | Self::Store(_)
            | Self::Log(_)
            | Self::Busy(_)
            | Self::Displaced(_)
            | Self::OverQuota(_)
            | Self::ShuttingDown => self.to_string(),
            other => {
                let variant: String =
                    format!("{other:?}").chars().take_while(char::is_ascii_alphabetic).collect();
                format!("{variant} ({:?})", other.kind())
            }
        }
    }

    /// Whether a log is gone, replaced or spoiled, while the disk itself is fine.
    pub(super) fn is_displacement(&self) -> bool {
        match self {
            Self::Log(LogError::Disk(error)) => error.is_not_found(),
            Self::Log(LogError::Faulty(_, fault)) => matches!(fault.problem, Problem::Damage(_)),
            other => matches!(other, Self::Displaced(_) | Self::Log(LogError::Moved(_))),
        }
    }

    /// What to report of two failures in one batch: the earlier, and every reply that is in no log.
    pub(super) fn after(self, earlier: Option<Self>) -> Self {
        match (self, earlier) {
            (Self::Unstored { seat, text, .. }, Some(earlier)) => {
                Self::Unstored { seat, text, cause: earlier.into() }
            }
            (later, earlier) => earlier.unwrap_or(later),
        }
    }

    /// Whether the message carries a reply that was paid for and is in no log.
    pub fn holds_a_reply(&self) -> bool {
        match self {
            Self::RunFailed { cause, .. } => cause.holds_a_reply(),
            other => matches!(other, Self::Unstored { .. }),
        }
    }
}

fn kept(id: SessionId, finished: u32) -> String {
    let saved = match finished {
        0 => String::new(),
        finished => format!("Saved before that: {}. ", counted(finished, "turn")),
    };
    format!("{saved}The session {id} keeps its place, so continuing it repeats no finished turn.")
}

/// For a result whose error has nobody to go to.
pub trait Traced<T> {
    /// Traces the error under `effect`, which says what follows from it.
    fn traced(self, effect: &str) -> Option<T>;
}

impl<T> Traced<T> for Result<T> {
    fn traced(self, effect: &str) -> Option<T> {
        self.inspect_err(|error| warn!(error = error.without_text(), "{effect}")).ok()
    }
}
