//! The formats: the one thing in which sessions differ.
//!
//! Each is a folder that implements [`Rules`]. Only this file maps a format to its rules.

mod collaboration;
mod debate;
mod meeting;
pub mod moderated;
pub mod panel;
pub mod review;
mod rules;
pub mod team;

pub use rules::{Facts, FailurePolicy, Rules};
use serde::{Deserialize, Serialize};

use crate::session::compaction::COMPACT_CUE;
use crate::session::event::Brief;
use crate::session::prompt::Script;
use crate::session::{Kind, Wording};

/// The cue of the turn that sums a session up.
pub const SUMMARY_CUE: &str = "summary";
pub const CRITIQUE_CUE: &str = "critique";
/// A longer topic would cost more to repeat each turn than the reminder is worth.
const LONGEST_RESTATED_TOPIC: usize = 300;

/// A format's name in a log. Caches store its position, so a new one goes last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Meeting,
    Collaboration,
    Panel,
    Debate,
    Moderated,
    Review,
    Team,
}

impl Format {
    pub fn rules(self) -> &'static dyn Rules {
        match self {
            Self::Meeting => &meeting::Meeting,
            Self::Collaboration => &collaboration::Collaboration,
            Self::Panel => &panel::Panel,
            Self::Debate => &debate::Debate,
            Self::Moderated => &moderated::Moderated,
            Self::Review => &review::Reviewing,
            Self::Team => &team::Team,
        }
    }

    pub fn facts(self) -> Facts {
        self.rules().facts()
    }

    /// That of a session of this kind, unless another is chosen.
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Meeting | Kind::Local => Self::Meeting,
            Kind::Collab => Self::Collaboration,
            Kind::Panel => Self::Panel,
            Kind::Forum => Self::Moderated,
            Kind::Review => Self::Review,
            Kind::Team => Self::Team,
        }
    }
}

/// A format that `discuss` and `start_collaboration` offer by name.
#[derive(Debug, Clone, Copy)]
pub struct Discussion {
    pub name: &'static str,
    pub about: &'static str,
    pub format: Format,
}

impl Discussion {
    /// The first is the default.
    pub const ALL: &[Self] = &[
        Self {
            name: "rotation",
            about: "Each seat in turn, by name",
            format: Format::Collaboration,
        },
        Self {
            name: "debate",
            about: "Blind first answers, then anonymous rebuttals until nobody moves",
            format: Format::Debate,
        },
    ];

    pub const NAMES: [&str; Self::ALL.len()] = {
        let (mut names, mut index) = ([""; _], 0);
        while index < names.len() {
            names[index] = Self::ALL[index].name;
            index += 1;
        }
        names
    };
}

/// Who is to speak now.
#[derive(Debug, Clone, PartialEq)]
pub enum NextTurns {
    /// In parallel, if there are several.
    Ask(Vec<Ask>),
    /// Something that takes no model comes next, and the engine does it.
    Work,
    /// As `Work`, but it pays for models in another session.
    PaidWork,
    /// No model has anything to say.
    Rest,
}

/// A turn that is due: whose it is, and what goes into its request.
#[derive(Debug, Clone, PartialEq)]
pub struct Ask {
    pub seat: usize,
    pub brief: Brief,
}

impl Ask {
    pub fn cued(seat: usize, cue: &str) -> Self {
        Self { seat, brief: Brief::cued(cue) }
    }
}

/// What a format knows of a session that is about to start.
#[derive(Debug, Clone, Copy)]
pub struct Opening<'a> {
    pub topic: &'a str,
    pub has_context: bool,
    pub names: &'a [String],
}

impl Opening<'_> {
    fn is_short_question(self) -> bool {
        self.topic.len() <= LONGEST_RESTATED_TOPIC && self.topic.trim_end().ends_with('?')
    }

    /// Small models answer the last thing that they read, so cues end on this.
    fn restated_topic(self) -> &'static str {
        if self.topic.len() <= LONGEST_RESTATED_TOPIC { "this: {topic}" } else { "the topic." }
    }
}

fn group_wording(opening: Opening, cues: &[(&str, String)]) -> Wording {
    let cues: Vec<(&str, &str)> = cues.iter().map(|(key, cue)| (*key, cue.as_str())).collect();
    wording(
        if opening.has_context {
            "Topic: {topic}\n\nContext:\n{context}"
        } else {
            "Topic: {topic}"
        },
        "{name} said:\n{text}",
        &cues,
    )
}

fn wording(opening: &str, speech: &str, cues: &[(&str, &str)]) -> Wording {
    let compact = "Summarise the above briefly, for those who go on without it. Keep who holds \
                   which view, the figures, the decisions, the open questions and any standing \
                   instructions.";
    Wording {
        opening: opening.into(),
        file: "<file path=\"{path}\">\n{text}\n</file>".into(),
        speech: speech.into(),
        cues: cues
            .iter()
            .chain(&[(COMPACT_CUE, compact)])
            .map(|&(key, cue)| (key.into(), cue.into()))
            .collect(),
        script: Script::default(),
        signal: "Before this session, {name} left you a note:\n{text}".into(),
        recap: "A summary of what was said so far:\n{text}".into(),
        labels: Vec::new(),
        schemas: Default::default(),
        question: String::new(),
        private: false,
    }
}

/// `A` to `Z`, then `AA`.
fn letter(index: usize) -> String {
    char::from(b'A' + (index % 26) as u8).to_string().repeat(index / 26 + 1)
}
