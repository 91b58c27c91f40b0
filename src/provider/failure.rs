//! Why a model call failed, in words that say what to do, and whether to try again.

use std::time::Duration;

use super::complaint::Complaint;
use crate::base::limits::OverLimit;
use crate::model::cost::{Charge, Cost};
use crate::model::{CliRun, FailureKind, Reply};

/// A model call that gave no reply.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub cli: Option<Box<CliRun>>,
    /// The attempts that may have been billed.
    pub wasted: Vec<Charge>,
    /// The model came to an end with no answer.
    pub no_answer: bool,
    pub(super) status: Option<u16>,
    pub(super) complaint: Option<Box<Complaint>>,
    /// `Some` if the same request is worth sending again, with the wait that was asked for.
    pub(super) retry: Option<Duration>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            cli: None,
            wasted: Vec::new(),
            no_answer: false,
            status: None,
            complaint: None,
            retry: None,
        }
    }

    /// For an attempt that reached the model, and got as far as `reply`.
    pub(super) fn after_paying_for(mut self, reply: &Reply) -> Self {
        self.wasted.push(Charge { usage: reply.usage, cost: reply.cost.unwrap_or(Cost::UNKNOWN) });
        self
    }

    pub(super) fn rejected(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Rejected, message)
    }

    pub(super) fn retryable(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { retry: Some(Duration::ZERO), ..Self::new(kind, message) }
    }

    /// A request whose answer had begun was not turned away.
    pub(super) fn asks_for_fewer_requests(&self) -> bool {
        self.status != Some(200)
            && self.retry.is_some_and(|wait| self.status == Some(429) || !wait.is_zero())
    }

    pub(super) fn timed_out(label: &str, after: Duration, setting: &str) -> Self {
        let seconds = after.as_secs_f64();
        let message =
            format!("{label} timed out after {seconds} s. Try again, or raise {setting}.");
        Self::new(FailureKind::TimedOut, message).after_paying_for(&Reply::default())
    }
}

impl From<OverLimit> for Failure {
    fn from(over: OverLimit) -> Self {
        Self::rejected(over.to_string())
    }
}
