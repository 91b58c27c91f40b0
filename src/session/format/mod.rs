//! A format is the one thing in which sessions differ: who speaks next, and in what words.

mod collaboration;
mod meeting;

use serde::{Deserialize, Serialize};

use super::prompt::Script;
use super::{Session, Wording};

/// The cue of the turn that sums a session up.
pub const SUMMARY_CUE: &str = "summary";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Meeting,
    Collaboration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// In parallel, if there are several.
    Ask(Vec<Ask>),
    /// For someone who is not a model.
    Wait,
    Conclude,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ask {
    pub seat: usize,
    pub cue: Option<&'static str>,
}

/// What a format knows of a session that is about to start.
#[derive(Debug, Clone, Copy)]
pub struct Opening<'a> {
    pub topic: &'a str,
    pub has_context: bool,
    pub names: &'a [String],
}

impl Format {
    pub fn next(self, session: &Session) -> Step {
        match self {
            Self::Meeting => meeting::next(session),
            Self::Collaboration => collaboration::next(session),
        }
    }

    pub fn wording(self, opening: Opening) -> Wording {
        match self {
            Self::Meeting => meeting::wording(opening),
            Self::Collaboration => collaboration::wording(opening),
        }
    }

    pub fn briefing(self, opening: Opening, seat: usize) -> String {
        match self {
            Self::Meeting => String::new(),
            Self::Collaboration => collaboration::briefing(opening, seat),
        }
    }

    pub fn topic_is_a_message(self) -> bool {
        self == Self::Meeting
    }

    /// Whether seats talk among themselves, so that there is something to nudge or pause.
    pub fn is_group(self) -> bool {
        self != Self::Meeting
    }
}

fn wording(opening: &str, speech: &str, cues: &[(&str, &str)]) -> Wording {
    Wording {
        opening: opening.into(),
        file: "<file path=\"{path}\">\n{text}\n</file>".into(),
        speech: speech.into(),
        cues: cues.iter().map(|&(key, cue)| (key.into(), cue.into())).collect(),
        script: Script::default(),
    }
}
