//! Sorts errors by what a caller can do about them.

use super::Error;
use crate::layout::StoreError;
use crate::log::LogError;
use crate::persona::PersonaError;
use crate::{collection, session, workspace};

/// What a caller can do about an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Correct the request.
    Invalid,
    /// Name something that exists.
    NotFound,
    /// Ask someone who may.
    Denied,
    /// Ask the user, and call again.
    NeedsConsent,
    /// The request is sound, but what it is about is in no state for it.
    Conflict,
    /// Wait, and try again.
    Busy,
    /// Wait for the next period, or see to the rules.
    Quota,
    /// A model call failed. Its own kind says whether to try again.
    Provider,
    /// Work was begun and not finished. What it had done is kept, so go on with it.
    Unfinished,
    /// Change this machine's configuration.
    Setup,
    /// See to the disk, or repair the store.
    Storage,
    /// Report a bug.
    Internal,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NotFound { .. } | Self::Persona(PersonaError::NotFound { .. }) => {
                ErrorKind::NotFound
            }
            Self::Waiting(_) | Self::Persona(PersonaError::Waiting(_)) => ErrorKind::Denied,
            Self::Invalid(_)
            | Self::Unattachable { .. }
            | Self::Name(_)
            | Self::Cut(_)
            | Self::Seat(_)
            | Self::UnknownProvider(_)
            | Self::Persona(_)
            | Self::Read(_)
            | Self::TooLarge(_)
            | Self::Log(LogError::TooLarge(_)) => ErrorKind::Invalid,
            Self::Denied(_) => ErrorKind::Denied,
            Self::NeedsConsent(_) => ErrorKind::NeedsConsent,
            Self::Conflict(_) => ErrorKind::Conflict,
            Self::Refused(refusal) => of_session(refusal),
            Self::Collection(refusal) => of_collection(refusal),
            Self::Workspace(refusal) => of_workspace(refusal),
            Self::Busy(_) | Self::Log(LogError::Stuck(_) | LogError::Moved(_)) => ErrorKind::Busy,
            Self::OverQuota(_) | Self::QuotasUnreadable(_) => ErrorKind::Quota,
            Self::TooFewAnswers(_) | Self::Provider(_) | Self::SeatUnusable { .. } => {
                ErrorKind::Provider
            }
            Self::Interrupted(_)
            | Self::Detached(_)
            | Self::ShuttingDown
            | Self::Displaced(_)
            | Self::RunFailed { .. }
            | Self::Unstored { .. }
            | Self::Unanswered { .. } => ErrorKind::Unfinished,
            Self::Damaged(_) | Self::Disk(_) | Self::Log(_) | Self::Store(StoreError::Disk(_)) => {
                ErrorKind::Storage
            }
            Self::Setup(_) | Self::Store(_) | Self::Search(_) => ErrorKind::Setup,
            Self::Internal(_) => ErrorKind::Internal,
        }
    }
}

fn of_session(refusal: &session::decide::Refusal) -> ErrorKind {
    use session::decide::Refusal::*;
    match refusal {
        CapLowered(_) | Absent(..) | NoSummary => ErrorKind::Invalid,
        NoSeat(..) => ErrorKind::Denied,
        Ended(_) | NotAGroup(..) | NotAMeeting(_) | NoRounds(_) | OverBudget(..)
        | NotYourFloor(..) | NoSummaryWriter(_) | AlreadyJudged(_) => ErrorKind::Conflict,
    }
}

fn of_collection(refusal: &collection::Refusal) -> ErrorKind {
    use collection::Refusal::*;
    match refusal {
        BadName(_) | BuiltIn(_) | Personal | Elsewhere(..) => ErrorKind::Invalid,
        NotFound(..) | NoSuchCollection(_) => ErrorKind::NotFound,
        Outsider(_) | NotYours(..) | NotToYou(_) => ErrorKind::Denied,
        Exists(_) | Unreachable(..) | NotAMember(..) | Looping(..) | TooSoon => ErrorKind::Conflict,
    }
}

fn of_workspace(refusal: &workspace::Refusal) -> ErrorKind {
    use workspace::Refusal::*;
    match refusal {
        AmbiguousTicket(..) | NoRoom(_) | NoSuchSetting(_) | BadValue(..) => ErrorKind::Invalid,
        NoSuchTicket(_) | NoSuchIdea(_) => ErrorKind::NotFound,
        ReviewerIsFixed(_) | OwnWork | NotYours(..) | OwnerOnly(..) => ErrorKind::Denied,
        Cycle(..) | Blocked(..) | NeedsReview(..) | WrongStatus(..) => ErrorKind::Conflict,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_has_the_kind_of_its_remedy_and_is_traced_without_its_text() {
        let missing = Error::from(workspace::Refusal::NoSuchTicket("Heron".into()));
        assert_eq!(missing.kind(), ErrorKind::NotFound);
        assert_eq!(missing.without_text(), "Workspace (NotFound)");
        assert_eq!(Error::from(workspace::Refusal::OwnWork).kind(), ErrorKind::Denied);
        assert_eq!(Error::from(LogError::Stuck("log".into())).kind(), ErrorKind::Busy);
        assert_eq!(Error::from(PersonaError::Empty("cfo".into())).kind(), ErrorKind::Invalid);
    }
}
