//! Two sessions side by side.

use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::base::event::is_default;
use crate::engine::View;
use crate::projection::compare::{Comparison, word_changes};
use crate::session::{Message, SessionId};

/// Where two sessions part.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Parting {
    a: SessionId,
    b: SessionId,
    shared_events: u64,
    shared_messages: usize,
}

impl Parting {
    pub fn of([a, b]: [&View; 2], comparison: &Comparison) -> Self {
        Self {
            a: a.session().overview.id,
            b: b.session().overview.id,
            shared_events: comparison.shared_events,
            shared_messages: comparison.shared_messages,
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Diff<'a> {
    #[serde(flatten)]
    pub parting: Parting,
    pub turns: Vec<TurnPair<'a>>,
}

/// What each session has at one place after they part.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct TurnPair<'a> {
    a: Option<ComparedTurn<'a>>,
    b: Option<ComparedTurn<'a>>,
    changes: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
struct ComparedTurn<'a> {
    seq: u64,
    agent: &'a str,
    model: Option<String>,
    content: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    shortened: bool,
}

impl<'a> TurnPair<'a> {
    /// Each text goes through `shorten`.
    pub fn of(row: &[Option<&'a Message>; 2], shorten: impl Fn(&str) -> &str) -> Self {
        let [a, b] = row.map(|said| {
            let said = said?;
            let content = shorten(said.text());
            Some(ComparedTurn {
                seq: said.seq,
                agent: &said.speaker,
                model: said.turn().map(|turn| turn.asked.target.to_string()),
                content,
                shortened: content.len() < said.text().len(),
            })
        });
        let changes = a.as_ref().zip(b.as_ref()).map(|(a, b)| {
            word_changes(a.content, b.content).iter().map(|(side, text)| side.mark(text)).collect()
        });
        Self { a, b, changes }
    }
}
