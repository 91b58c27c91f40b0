//! What a review logs. These shapes are the store format.

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use crate::base::event::is_default;
pub use crate::base::finding::{Mark, Severity};

/// The change under review, and the terms of the review.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeTaken {
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
    /// The commit that was checked out, if the change is not committed.
    #[serde(skip_serializing_if = "is_default")]
    pub head: Option<String>,
    pub files_in: FilesIn,
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    pub files: Vec<ChangedFile>,
    /// At least one for each file, in the order of the files.
    pub hunks: Vec<Hunk>,
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: Vec<LeftOut>,
    /// The credentials that were masked in it.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: Vec<Credential>,
    /// `REVIEW.md` and the focus, as seats are given them.
    #[serde(skip_serializing_if = "is_default")]
    pub guidance: String,
    /// By seat, how many bytes of hunks it is given at once.
    pub room: Vec<usize>,
    pub verifies: bool,
    pub timeout_ms: u64,
    /// The same for a review of the same change by the same seats on the same terms.
    pub key: String,
}

/// Where the files are, as they are after the change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FilesIn {
    #[default]
    WorkingTree,
    Index,
    /// The commit `head`.
    Head,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedFile {
    pub path: String,
    #[serde(skip_serializing_if = "is_default")]
    pub renamed_from: Option<String>,
    /// Git's own words, such as `deleted file mode 100644`.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_new: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_deleted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hunk {
    /// An index into the files.
    pub file: usize,
    /// The numbers of its first line, before and after the change.
    pub old: usize,
    pub new: usize,
    /// Each line starts with a space, `+` or `-`, and ends with LF.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    #[serde(flatten)]
    pub claim: Claim,
    /// Sixteen bits of its hash: enough to tell it from another, and too few to guess it by.
    pub check: String,
}

/// A file of the change that no seat is given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    pub why: String,
    /// It should have been reviewed, so the review is incomplete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_missed: bool,
}

/// The hunks or findings that a turn is about, by their indexes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

/// A finding as one seat has raised it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub path: String,
    pub line: usize,
    pub severity: Severity,
    pub title: String,
    pub quote: String,
    pub why: String,
    #[serde(skip_serializing_if = "is_default")]
    pub fix: String,
}

/// What was read from a seat's answer. It comes just before that turn's `turn_completed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FindingsRaised {
    pub seat: String,
    pub turn: Ulid,
    pub findings: Vec<Claim>,
}

/// The findings whose quotes are in the code, with those that say the same put together.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FindingsChecked {
    /// How many `findings_raised` it covers. A later check only adds to an earlier one.
    pub answers: usize,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "is_default")]
    pub set_aside: usize,
    /// The id of the branch's review before this one.
    #[serde(skip_serializing_if = "is_default")]
    pub previous: Option<String>,
    /// What was open in that review, and has not been raised again.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier: Vec<Earlier>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub id: String,
    /// With the true line and the code's own text.
    #[serde(flatten)]
    pub claim: Claim,
    pub end_line: usize,
    /// Its code is among the removed lines.
    #[serde(skip_serializing_if = "is_default")]
    pub is_removed: bool,
    pub marks: Vec<Mark>,
    /// Empty for a credential, which no seat has seen.
    pub seats: Vec<String>,
    /// How the seats after the first have put it.
    #[serde(skip_serializing_if = "is_default")]
    pub also: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub was_open: bool,
    /// When it was checked, so that no seat is paid to examine it.
    #[serde(skip_serializing_if = "is_default")]
    pub was_dismissed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    #[serde(flatten)]
    pub finding: Finding,
    /// Its quote is still in its file.
    pub is_unchanged: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Confirmed,
    Refuted,
    #[default]
    Unverified,
}

/// What another seat makes of a finding. It comes just before that turn's `turn_completed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VerdictGiven {
    pub seat: String,
    pub turn: Ulid,
    /// An index into the checked findings.
    pub finding: usize,
    pub verdict: Verdict,
    pub why: String,
}

/// Every seat has been heard or has failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewConcluded {
    /// The outcome, for a transcript.
    pub text: String,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::Refuted => "refuted",
            Self::Unverified => "unverified",
        }
    }
}

impl Span {
    pub fn one(index: usize) -> Self {
        Self { start: index, end: index + 1 }
    }

    /// Empty if the log names more than there is.
    pub fn of<T>(self, items: &[T]) -> &[T] {
        items.get(self.start..self.end).unwrap_or_default()
    }
}
