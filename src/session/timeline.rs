//! What a session's history is made of: messages, turns, and what happened between them.

use ulid::Ulid;

use super::SessionId;
use super::event::{Brief, ContextFile, DebateConcluded, FloorDirected, Question, TurnFailed};
use super::steps::Equipped;
use crate::base::event::Meta;
use crate::base::time::Time;
use crate::model::cost::{Money, Spend};
use crate::model::{Reply, Target};

/// Something that was said, by a seat or by a caller.
#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub seq: u64,
    /// Of its event, which a fork inherits.
    pub id: Ulid,
    pub at: Time,
    pub speaker: String,
    pub origin: Origin,
    /// What a caller attached to it.
    pub files: Vec<ContextFile>,
}

/// What kind of message it is, with its text.
#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    /// The agenda that opens a meeting.
    Agenda(String),
    Caller(String),
    Question(Box<Question>),
    Nudge(String),
    Turn(Box<Turn>),
    /// What a team's check or table has come to. Seats hear it.
    Report(String),
    /// The text that closes a debate, with its positions, a review or a team's run.
    Record(Option<Box<DebateConcluded>>, String),
}

/// A seat's finished turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub asked: Asked,
    pub reply: Reply,
    pub summary: bool,
    pub elapsed_ms: u64,
    /// The part of the session, such as a round, that this turn is the first of.
    pub section: Option<String>,
    pub steering: Option<FloorDirected>,
}

/// A turn that ended with no reply.
#[derive(Debug, Clone, PartialEq)]
pub struct Failed {
    pub asked: Asked,
    pub how: TurnFailed,
}

/// A turn that was started: all that fixes its request, as it stood then, and what it has cost.
#[derive(Debug, Clone, PartialEq)]
pub struct Asked {
    pub id: Ulid,
    pub seat: usize,
    pub brief: Brief,
    /// How many messages the seat was shown.
    pub seen: usize,
    pub persona: usize,
    pub target: Target,
    pub max_tokens: u32,
    /// The index of the summary that stands in for the older messages.
    pub compaction: Option<usize>,
    /// If it may call tools.
    pub equipped: Option<Box<Equipped>>,
    /// Of all its model calls so far.
    pub spend: Spend,
}

/// One item of the timeline.
#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    /// An index into the messages.
    Message(usize),
    PersonaChanged {
        seat: usize,
        from: usize,
        to: usize,
    },
    SeatMoved {
        seat: usize,
        target: Target,
    },
    /// An index into the steps taken. It comes with the last of the step's results.
    Step(usize),
    /// An index into the failures.
    TurnFailed(usize),
    /// An index into the deliveries.
    SignalDelivered(usize),
    Paused(Option<String>),
    Resumed,
    CapRaised(u32),
    BudgetSet(Option<Money>),
    SeatDropped(usize),
    Quota(String),
    /// An index into the compactions.
    Compacted(usize),
    Ended(Time, Spend),
    Forked {
        parent: SessionId,
        at: u64,
    },
    Repaired {
        lost: u64,
    },
}

impl Message {
    pub(super) fn new(meta: &Meta, speaker: &str, origin: Origin) -> Self {
        let Meta { seq, id, at, .. } = *meta;
        Self { seq, id, at, speaker: speaker.to_owned(), origin, files: Vec::new() }
    }

    pub fn text(&self) -> &str {
        match &self.origin {
            Origin::Agenda(text)
            | Origin::Caller(text)
            | Origin::Nudge(text)
            | Origin::Report(text)
            | Origin::Record(_, text) => text,
            Origin::Question(question) => &question.text,
            Origin::Turn(turn) => &turn.reply.text,
        }
    }

    pub fn turn(&self) -> Option<&Turn> {
        match &self.origin {
            Origin::Turn(turn) => Some(turn),
            _ => None,
        }
    }

    pub fn is_summary(&self) -> bool {
        self.turn().is_some_and(|turn| turn.summary)
    }
}
