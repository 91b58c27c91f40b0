//! A format is the one thing in which sessions differ: who speaks next, and in what words.

mod collaboration;
pub mod debate;
mod meeting;
pub mod moderated;
pub mod panel;

use serde::{Deserialize, Serialize};

use crate::session::compaction::COMPACT_CUE;
use crate::session::event::Brief;
use crate::session::format::moderated::floor::Floor;
use crate::session::prompt::Script;
use crate::session::{Asked, Kind, Session, Wording};

/// The cue of the turn that sums a session up.
pub const SUMMARY_CUE: &str = "summary";
/// A longer topic would cost more to repeat each turn than the reminder is worth.
const LONGEST_RESTATED_TOPIC: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Meeting,
    Collaboration,
    Panel,
    Debate,
    Moderated,
}

#[derive(Debug, Clone, PartialEq)]
pub enum NextTurns {
    /// In parallel, if there are several.
    Ask(Vec<Ask>),
    /// No model has anything to say.
    Rest,
}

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

impl Format {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Meeting | Kind::Local => Self::Meeting,
            Kind::Collab => Self::Collaboration,
            Kind::Panel => Self::Panel,
            Kind::Forum => Self::Moderated,
        }
    }

    /// Seats that are being asked already may be named again.
    pub fn next(self, session: &Session) -> NextTurns {
        match self {
            Self::Meeting => meeting::next(session),
            Self::Collaboration => collaboration::next(session),
            Self::Panel => panel::next(session),
            Self::Debate => debate::next(session),
            Self::Moderated => moderated::next(session),
        }
    }

    pub fn wording(self, opening: Opening) -> Wording {
        match self {
            Self::Meeting => meeting::wording(opening),
            Self::Collaboration => collaboration::wording(opening),
            Self::Panel => panel::wording(opening),
            Self::Debate => debate::wording(opening),
            Self::Moderated => moderated::wording(opening),
        }
    }

    pub fn briefing(self, opening: Opening, seat: usize) -> String {
        match self {
            Self::Meeting | Self::Panel => String::new(),
            Self::Collaboration => collaboration::briefing(opening, seat),
            Self::Debate => debate::briefing(opening, seat),
            Self::Moderated => moderated::briefing(opening, seat),
        }
    }

    /// The part of the session that a turn would be the first of, if it finished now.
    pub fn section(self, session: &Session, asked: &Asked) -> Option<String> {
        match self {
            _ if asked.brief.is(SUMMARY_CUE) => Some("Summary".into()),
            Self::Panel => panel::section(session, asked).map(Into::into),
            _ => session.overview.round_about_to_open().map(|round| format!("Round {round}")),
        }
    }

    /// The seat that writes a summary on request, if any model is there to.
    pub fn summary_writer(self, session: &Session) -> Option<usize> {
        if self == Self::Moderated { Floor::of(session).model_to_sum_up() } else { Some(0) }
    }

    /// The most turns that the session still has in it, where the format and no count decides.
    pub fn turns_left(self, session: &Session) -> Option<u32> {
        match self {
            Self::Meeting | Self::Collaboration | Self::Debate => None,
            Self::Moderated => Some(moderated::turns_left(session)),
            Self::Panel => Some(panel::turns_left(session)),
        }
    }

    /// Whether speakers say who is next, and so whether a live agent can take part.
    pub fn is_steered(self) -> bool {
        self == Self::Moderated
    }

    /// Whether one seat's failure is only that seat's answer.
    pub fn has_independent_seats(self) -> bool {
        self == Self::Panel
    }

    /// How much of a reply that is still arriving can be shown.
    pub fn certain_len(self, text: &str) -> usize {
        if self.is_steered() {
            crate::session::format::moderated::steering::certain_len(text)
        } else {
            text.len()
        }
    }

    /// The seats that have left or were dropped.
    pub fn absent(self, session: &Session) -> Vec<usize> {
        let present = if self.is_steered() { Floor::of(session).present } else { Vec::new() };
        (0..present.len()).filter(|seat| !present[*seat]).collect()
    }

    pub fn topic_is_a_message(self) -> bool {
        self == Self::Meeting
    }

    /// Whether seats talk among themselves, so that there is something to nudge or pause.
    pub fn is_group(self) -> bool {
        self != Self::Meeting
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
    let compact = "Summarise the above briefly, for those who go on without it. Keep who holds which view, \
                   the figures, the decisions, the open questions and any standing instructions.";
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
        question: String::new(),
        private: false,
    }
}
