//! What was said in a session.

use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::base::event::is_default;
use crate::base::time::Time;
use crate::session::{Message, Origin};

/// A folder may bring a thousand, and a message must fit a page.
const NAMED_FILES: usize = 20;

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct MessageRow<'a> {
    agent: &'a str,
    pub content: &'a str,
    timestamp: Time,
    #[serde(skip_serializing_if = "is_default")]
    files: Vec<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    summary: bool,
    next: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    record: bool,
    #[serde(skip_serializing_if = "is_default")]
    truncated: bool,
    /// Counted from 1, if the message is too long for one result.
    pub part: Option<usize>,
    pub parts: Option<usize>,
}

impl<'a> MessageRow<'a> {
    pub fn of(message: &'a Message) -> Self {
        let turn = message.turn();
        let steering = turn.and_then(|turn| turn.steering.as_ref());
        Self {
            agent: &message.speaker,
            content: message.text(),
            timestamp: message.at,
            files: message.files.iter().take(NAMED_FILES).map(|file| file.path.as_str()).collect(),
            summary: message.is_summary(),
            next: steering.map(|it| it.next.spelled(&it.to)).filter(|next| !next.is_empty()),
            record: matches!(message.origin, Origin::Record(..)),
            truncated: turn.is_some_and(|turn| turn.reply.truncated),
            part: None,
            parts: None,
        }
    }
}
