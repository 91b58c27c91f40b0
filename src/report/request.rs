//! The request that a turn or one of its steps was asked with, rebuilt from the log.

use std::sync::Arc;

use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::base::event::is_default;
use crate::model::{
    ChatMessage, Echo, Exchange, Media, ModelRequest, ToolCall, ToolSpec, split_system,
};
use crate::session::{Message, Session, Step};

/// One message of a request.
#[skip_serializing_none]
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptMessage {
    pub role: &'static str,
    pub content: String,
    #[serde(skip_serializing_if = "is_default")]
    pub media: Vec<Media>,
    #[serde(skip_serializing_if = "is_default")]
    pub tool_calls: Vec<ToolCall>,
    /// What was sent in place of `content` and `toolCalls`.
    echo: Option<Arc<Echo>>,
    #[serde(skip_serializing_if = "is_default")]
    is_error: bool,
}

/// Every message, the system's first.
pub fn prompt(request: &ModelRequest) -> Vec<PromptMessage> {
    with_steps(&request.messages, request)
}

fn with_steps<'a>(
    messages: impl IntoIterator<Item = &'a ChatMessage>,
    request: &ModelRequest,
) -> Vec<PromptMessage> {
    let said = |message: &ChatMessage| PromptMessage {
        role: message.role.name(),
        content: message.text().into(),
        media: message.media().cloned().collect(),
        ..PromptMessage::default()
    };
    let step = |Exchange { text, calls, echo, nudges }: &Exchange| {
        let (tool_calls, results): (Vec<_>, Vec<_>) = calls.iter().cloned().unzip();
        let results = results.into_iter().map(|it| PromptMessage {
            role: "tool",
            content: it.text,
            media: it.media,
            is_error: it.is_error,
            ..PromptMessage::default()
        });
        let calling = PromptMessage {
            role: "assistant",
            content: text.clone(),
            tool_calls,
            echo: echo.clone(),
            ..PromptMessage::default()
        };
        std::iter::once(calling).chain(results).chain(nudges.as_ref().map(said))
    };
    messages.into_iter().map(said).chain(request.tools.steps.iter().flat_map(step)).collect()
}

/// One line of a replay.
#[skip_serializing_none]
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replayed<'a> {
    seq: u64,
    seat: &'a str,
    /// Its number in its turn, if it is a step and not the answer.
    step: Option<u32>,
    reply: &'a str,
    tool_calls: Option<&'a [ToolCall]>,
    system: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    tools: Vec<Arc<ToolSpec>>,
    #[serde(skip_serializing_if = "is_default")]
    must_answer: bool,
    messages: Option<Vec<PromptMessage>>,
}

impl<'a> Replayed<'a> {
    pub fn turn(message: &'a Message) -> Self {
        Self { seq: message.seq, seat: &message.speaker, reply: message.text(), ..Self::default() }
    }

    pub fn step(session: &'a Session, step: &'a Step) -> Self {
        Self {
            seq: step.seq,
            seat: session.seat_name(step.asked.seat),
            step: Some(step.number),
            reply: &step.reply.text,
            tool_calls: Some(&step.reply.calls),
            ..Self::default()
        }
    }

    /// With the request that it answers, if that is to be shown.
    pub fn asked_with(self, request: Option<ModelRequest>) -> Self {
        let Some(request) = request else { return self };
        let (system, dialogue) = split_system(&request.messages);
        let messages = Some(with_steps(dialogue, &request));
        Self {
            system: Some(system),
            messages,
            tools: request.tools.offered,
            must_answer: request.tools.must_answer,
            ..self
        }
    }
}
