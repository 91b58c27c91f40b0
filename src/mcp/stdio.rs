//! MCP over standard input and output, such that every request gets an answer.
//!
//! rmcp's own transport drops, in silence, a line that is not strict JSON, one with half an
//! emoji in it, and a last one without its newline. The caller then waits for ever.

use std::io;
use std::io::{BufRead, Read, Write};
use std::sync::mpsc;
use std::sync::mpsc::Sender;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::base::{limits, text};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const QUEUED_REQUESTS: usize = 16;

/// The transport over standard input and output.
pub struct Stdio {
    incoming: tokio::sync::mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: Output,
    shutdown: CancellationToken,
    /// Whether we have sent a request.
    has_asked: bool,
}

/// Work for the thread that writes standard output.
enum Outgoing {
    Line(String),
    Flushed(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Output(Sender<Outgoing>);

impl Output {
    fn send(&self, message: &impl serde::Serialize) -> io::Result<()> {
        let line = text::single_line_json(serde_json::to_string(message)?) + "\n";
        self.0.send(Outgoing::Line(line)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    pub async fn flushed(&self) {
        let (done, flushed) = oneshot::channel();
        if self.0.send(Outgoing::Flushed(done)).is_ok() {
            // A writer that has gone has nothing left to flush.
            let _ = flushed.await;
        }
    }
}

impl Stdio {
    /// The end of input, or a client that no longer reads, cancels `shutdown`.
    pub fn open(shutdown: CancellationToken) -> (Self, Output) {
        let (lines, to_write) = mpsc::channel();
        let (requests, incoming) = tokio::sync::mpsc::channel(QUEUED_REQUESTS);
        let outgoing = Output(lines);

        let closed = shutdown.clone();
        std::thread::spawn(move || {
            let _closed = closed.drop_guard();
            let mut stdout = io::stdout().lock();
            let written = to_write.into_iter().try_for_each(|next| match next {
                Outgoing::Line(line) => {
                    stdout.write_all(line.as_bytes()).and_then(|()| stdout.flush())
                }
                Outgoing::Flushed(done) => Ok(_ = done.send(())),
            });
            if let Err(error) = written {
                warn!(%error, "standard output cannot be written");
            }
        });
        let errors = outgoing.clone();
        std::thread::spawn(move || {
            let mut stdin = io::stdin().lock();
            let trace = |error: &io::Error| warn!(%error, "standard input cannot be read");
            while let Ok(Some(line)) = read_message(&mut stdin).inspect_err(trace) {
                match line {
                    // These fail only once the server has stopped.
                    Line::Message(message) => _ = requests.blocking_send(*message),
                    Line::Refused(answer) => _ = errors.send(&answer),
                    Line::Ignored => {}
                }
            }
        });
        (Self { incoming, outgoing: outgoing.clone(), shutdown, has_asked: false }, outgoing)
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, ServerJsonRpcMessage::Request(_));
        std::future::ready(self.outgoing.send(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(message) =
            self.shutdown.run_until_cancelled(self.incoming.recv()).await.flatten()
        {
            // A response to nothing would end rmcp if it came before the handshake.
            if self.has_asked
                || !matches!(
                    message,
                    ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_)
                )
            {
                return Some(message);
            }
        }
        self.shutdown.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a line of input turned out to be.
enum Line {
    Message(Box<ClientJsonRpcMessage>),
    Refused(Value),
    Ignored,
}

fn read_message(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    if input.take(limits::REQUEST.max as u64 + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    Ok(Some(match limits::REQUEST.check("The request", line.trim_ascii_end().len()) {
        Ok(()) => parse(line.trim_ascii()),
        Err(over) => {
            let mut rest = RestOfLine { input, ended: false };
            let header = header(line.as_slice().chain(&mut rest));
            io::copy(&mut rest, &mut io::sink())?;
            refuse(&header, INVALID_REQUEST, &over.to_string())
        }
    }))
}

fn parse(line: &[u8]) -> Line {
    if line.is_empty() {
        return Line::Ignored;
    }
    let mut json = match text::parse_json(line) {
        Ok(json) => json,
        Err(error) => {
            return refuse(
                &header(line),
                PARSE_ERROR,
                &format!("The request is not valid JSON: {error}."),
            );
        }
    };
    let header = Header::deserialize(&json).unwrap_or_default();
    if header.method.is_none() && (json.get("result").is_some() || json.get("error").is_some()) {
        return serde_json::from_value(json).map_or(Line::Ignored, Line::Message);
    }
    if let Some(arguments) = json.pointer_mut("/params/arguments") {
        let as_text = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
        *arguments = as_text.unwrap_or_else(|| arguments.take());
        if !arguments.is_object() {
            *arguments = json!({});
        }
    }
    match serde_json::from_value(json) {
        Ok(message) => Line::Message(Box::new(message)),
        Err(_) if header.id.is_null() && header.method.is_some() => Line::Ignored,
        Err(_) => refuse(
            &header,
            INVALID_REQUEST,
            "This is not a JSON-RPC 2.0 request. Send one object per line.",
        ),
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Header {
    id: Value,
    method: Option<String>,
}

/// Skips all else without keeping it, however long or deeply nested.
fn header(json: impl Read) -> Header {
    Header::deserialize(&mut serde_json::Deserializer::from_reader(io::BufReader::new(json)))
        .unwrap_or_default()
}

/// A tool call's failure is a result, because hosts hide protocol errors from the model.
fn refuse(Header { id, method }: &Header, code: i32, message: &str) -> Line {
    Line::Refused(if method.as_deref() == Some("tools/call") && !id.is_null() {
        let content = [json!({"type": "text", "text": format!("Error: {message}")})];
        json!({"jsonrpc": "2.0", "id": id, "result": {"resultType": "complete", "content": content, "isError": true}})
    } else {
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
    })
}

struct RestOfLine<'a, R> {
    input: &'a mut R,
    ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let available = self.input.fill_buf()?;
        let available = &available[..available.len().min(into.len())];
        let newline = memchr::memchr(b'\n', available);
        let len = newline.map_or(available.len(), |at| at + 1);
        into[..len].copy_from_slice(&available[..len]);
        self.input.consume(len);
        self.ended = newline.is_some();
        Ok(len)
    }
}
