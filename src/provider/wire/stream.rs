//! One attempt at a streamed answer, for any API that streams.

use std::time::Duration;

use reqwest::Response;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::base::limits;
use crate::model::{Ending, Reply, ToolCall, Withheld};
use crate::provider::complaint::error_in;
use crate::provider::endpoint::Endpoint;
use crate::provider::reasoning::AnswerStart;
use crate::provider::wire::call::call_id;
use crate::provider::wire::framing::Framer;
use crate::provider::{Failure, FailureKind, Listener, StreamEvent, http};

/// How long to wait for the usage once the text is whole. The text has been paid for.
const TRAILER_WAIT: Duration = Duration::from_secs(5);
/// How long to wait for the body's last bytes, so that the connection can be used again.
const DRAIN_WAIT: Duration = Duration::from_millis(20);
const PREVIEW_BYTES: usize = 2048;

/// A reply as it builds up.
#[derive(Debug, Default)]
pub struct Answer {
    pub reply: Reply,
    /// The provider has said that nothing more will come.
    pub closed: bool,
    /// The provider's explanation of a refusal.
    pub refusal: String,
    /// Of the output tokens, where an API counts them apart.
    pub reasoning_tokens: u64,
    /// Its API has a last event of its own, which `[DONE]` does not stand for.
    pub needs_last_event: bool,
    /// What arrives now is a remark on the way to the answer.
    pub is_in_remark: bool,
    /// The token cap that was sent, where one was.
    pub cap: Option<u32>,
    /// The reply in its vendor's own pieces, for the next step of a turn with tools.
    pub items: Vec<Value>,
    /// Where pieces of a call are matched by an index, each call with its own.
    pub indexed: Vec<(Option<u64>, Value)>,
}

impl Answer {
    pub fn add_text(&mut self, text: &Value) {
        self.reply.text.push_str(text.as_str().unwrap_or(""));
    }

    /// Gives it an id if it has none, or that of another.
    pub fn add_call(&mut self, mut call: ToolCall, step: usize) -> &ToolCall {
        let calls = &mut self.reply.calls;
        if call.id.is_empty()
            || calls.iter().take(limits::TOOL_CALLS.max).any(|it| it.id == call.id)
        {
            call.id = call_id(step, calls.len());
        }
        calls.push(call);
        &calls[calls.len() - 1]
    }

    /// The one item of a format in which a reply is one message.
    pub fn message(&mut self) -> &mut Value {
        if self.items.is_empty() {
            self.items.push(serde_json::json!({"role": "assistant"}));
        }
        &mut self.items[0]
    }

    /// With what the model could not be given.
    pub fn noting(mut self, mut withheld: Withheld) -> Self {
        self.reply.adapted.append(&mut withheld.notes);
        if withheld != Withheld::default() {
            self.reply.withheld = withheld;
        }
        self
    }

    pub fn set_model(&mut self, model: &Value) {
        if self.reply.model.is_none() {
            self.reply.model = model.as_str().filter(|name| !name.is_empty()).map(Into::into);
        }
    }

    pub fn set_stop_reason(&mut self, reason: &Value) {
        // A trailer that says `stop` does not make a cut reply whole.
        if let Some(reason) = reason.as_str().filter(|reason| !reason.is_empty())
            && !self.reply.truncated
        {
            self.reply.truncated = Ending::of(reason) != Ending::Normal;
            self.reply.stop_reason = Some(reason.to_owned());
        }
    }

    fn is_whole(&self) -> bool {
        self.closed || self.reply.stop_reason.is_some()
    }
}

/// Folds one JSON document into the answer: a stream's event, or a whole plain answer.
pub type ReadDocument = fn(&mut Answer, &Value);

/// Builds an answer from a stream, and knows how much of it has been shown.
pub struct Reader<'a> {
    endpoint: &'a Endpoint,
    fold: ReadDocument,
    framer: Framer,
    answer: Answer,
    preview: Vec<u8>,
    saw_json: bool,
    start: AnswerStart,
    shown: usize,
    besides_text: usize,
}

pub async fn read(
    endpoint: &Endpoint,
    mut response: Response,
    fold: ReadDocument,
    listener: &Listener,
) -> Result<Answer, Failure> {
    let mut reader = Reader::new(endpoint, fold);
    match read_body(&mut response, &mut reader, listener).await {
        Ok(()) => reader.finish(),
        Err(failure) => Err(reader.broke_off(failure)),
    }
}

async fn read_body(
    response: &mut Response,
    reader: &mut Reader<'_>,
    listener: &Listener,
) -> Result<(), Failure> {
    // One deadline for all that follows the text, or pings would put it off for ever.
    let mut trailer_deadline = None;
    while !reader.answer.closed {
        let chunk = if reader.answer.is_whole() {
            let deadline = *trailer_deadline.get_or_insert_with(|| Instant::now() + TRAILER_WAIT);
            // A chunk that is ready would be taken even after the deadline.
            if Instant::now() >= deadline {
                return Ok(());
            }
            Ok(timeout_at(deadline, response.chunk()).await.ok().and_then(Result::ok).flatten())
        } else {
            response.chunk().await
        };
        match chunk {
            Ok(Some(chunk)) => reader.push(chunk.as_ref())?,
            Ok(None) => return Ok(()),
            Err(error) => return Err(http::broken(reader.endpoint, &error)),
        }
        if let Some(text) = reader.take_new_text() {
            listener(StreamEvent::Text(text));
        }
    }
    // The answer is whole, whatever comes of this.
    let _ = tokio::time::timeout(DRAIN_WAIT, response.chunk()).await;
    Ok(())
}

impl<'a> Reader<'a> {
    pub fn new(endpoint: &'a Endpoint, fold: ReadDocument) -> Self {
        Self {
            endpoint,
            fold,
            framer: Framer::default(),
            answer: Answer::default(),
            preview: Vec::new(),
            saw_json: false,
            start: AnswerStart::default(),
            shown: 0,
            besides_text: 0,
        }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Failure> {
        self.preview.extend(chunk.iter().take(PREVIEW_BYTES - self.preview.len()));
        for frame in self.framer.push(chunk)? {
            // A frame that is skipped in mid-stream would be a hole in the reply.
            if !self.take(&frame)? && frame.starts_with(b"{") && !self.answer.is_whole() {
                return Err(self.cut_short());
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Answer, Failure> {
        if let Some(frame) = self.framer.finish() {
            self.take(&frame).map_err(|failure| self.broke_off(failure))?;
        }
        let opening = self.preview.trim_ascii_start();
        let began_well = match opening.first() {
            Some(b'{') if self.saw_json => {
                !self.answer.reply.text.is_empty() || self.answer.reply.model.is_some()
            }
            Some(b'{' | b':') | None => true,
            Some(_) => [&b"data:"[..], b"event:"]
                .iter()
                .any(|field| field.starts_with(&opening[..opening.len().min(field.len())])),
        };
        let broke_off = self.answer.reply.ending() == Ending::Broken;
        match (self.answer.is_whole(), began_well) {
            _ if broke_off => Err(self.broke_off(self.cut_short())),
            (true, _) => Ok(self.answer),
            (false, true) => Err(self.broke_off(self.cut_short())),
            (false, false) => Err(http::not_an_api(self.endpoint, &self.preview)),
        }
    }

    /// Whether the frame could be read.
    fn take(&mut self, frame: &[u8]) -> Result<bool, Failure> {
        if frame == b"[DONE]" {
            self.answer.closed |= !self.answer.needs_last_event;
            return Ok(true);
        }
        let Ok(json) = crate::base::text::parse_json(frame) else { return Ok(false) };
        let said = self.answer.reply.text.len();
        // Gemini sends a list to a proxy that has dropped `alt=sse`.
        for document in json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice) {
            if error_in(document).is_some() {
                return self.fail_with(document);
            }
            self.saw_json = true;
            (self.fold)(&mut self.answer, document);
        }
        limits::REPLY.check("The reply", self.answer.reply.text.len())?;
        if self.answer.reply.text.len() == said {
            self.besides_text += frame.len();
        }
        limits::REASONING.check("The reply's reasoning", self.besides_text)?;
        Ok(true)
    }

    fn fail_with(&mut self, document: &Value) -> Result<bool, Failure> {
        // The text was whole before it, and has been paid for.
        if self.answer.is_whole() && self.answer.reply.ending() != Ending::Broken {
            self.answer.closed = true;
            return Ok(true);
        }
        let body = document.to_string();
        Err(if self.saw_json {
            Failure::in_mid_answer(self.endpoint, body.as_bytes())
        } else {
            Failure::from_api(self.endpoint, 200, &Default::default(), body.as_bytes())
        })
    }

    /// Once the model has begun, the attempt is billed whatever becomes of it.
    fn broke_off(&self, failure: Failure) -> Failure {
        if self.saw_json { failure.after_paying_for(&self.answer.reply) } else { failure }
    }

    fn cut_short(&self) -> Failure {
        let message = format!(
            "The answer from {} was cut short before its end. Try again.",
            self.endpoint.label_within()
        );
        Failure::retryable(FailureKind::Unavailable, message)
    }

    pub fn take_new_text(&mut self) -> Option<String> {
        let text = &self.answer.reply.text;
        let from = self.start.find(text)?.max(self.shown);
        let new = &text[from..];
        let new = &new[..self.endpoint.secrets.safe_len(new)];
        // Blanks wait for the text after them, so that the stream adds up to the trimmed reply.
        let new = new.trim_end();
        let shown = if self.shown == 0 { new.trim_start() } else { new };
        if shown.is_empty() {
            return None;
        }
        self.shown = from + new.len();
        Some(self.endpoint.secrets.scrub(shown))
    }
}
