//! Makes a message, or a refusal, of each line of input.

use std::io;
use std::io::{BufRead, Read};

use rmcp::model::{ClientJsonRpcMessage, ClientRequest};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::base::json::check_values;
use crate::base::{limits, text};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const CALL: &str = "tools/call";
const WHAT: &str = "The request";

/// What a line of input turned out to be.
pub enum Line {
    Message(Box<ClientJsonRpcMessage>),
    Refused(Value),
    Ignored,
}

pub fn read(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    if input.take(limits::REQUEST.max as u64 + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    let size = limits::REQUEST.check(WHAT, line.trim_ascii_end().len());
    Ok(Some(match size.and_then(|()| check_values(WHAT, &line)) {
        Ok(()) => parse(line),
        Err(over) => {
            let mut rest = RestOfLine { input, ended: line.ends_with(b"\n") };
            let header = Header::skim(&line, &mut rest);
            io::copy(&mut rest, &mut io::sink())?;
            header.refuse(INVALID_REQUEST, &over.to_string())
        }
    }))
}

fn parse(line: Vec<u8>) -> Line {
    if line.trim_ascii().is_empty() {
        return Line::Ignored;
    }
    let mut json = match text::parse_json(line.trim_ascii()) {
        Ok(json) => json,
        Err(error) => {
            let problem = format!("The request is not valid JSON: {error}.");
            return Header::skim(&line, io::empty()).refuse(PARSE_ERROR, &problem);
        }
    };
    drop(line);
    let header = Header::deserialize(&json).ok().filter(|_| json.is_object()).unwrap_or_default();
    if header.method.is_none() && (json.get("result").is_some() || json.get("error").is_some()) {
        return serde_json::from_value(json).map_or(Line::Ignored, Line::Message);
    }
    let mut of_tool = None;
    if let Some(arguments) = json.pointer_mut("/params/arguments") {
        if let Some(text) = arguments.as_str() {
            if let Err(over) = check_values(WHAT, text.as_bytes()) {
                return header.refuse(INVALID_REQUEST, &over.to_string());
            }
            *arguments = serde_json::from_str(text).unwrap_or_default();
        }
        // rmcp would copy them for each kind of message that it tries.
        if header.method.as_deref() == Some(CALL) || !arguments.is_object() {
            of_tool = std::mem::replace(arguments, json!({})).as_object_mut().map(std::mem::take);
        }
    }
    match serde_json::from_value::<Box<ClientJsonRpcMessage>>(json) {
        Ok(mut message) => {
            if let ClientJsonRpcMessage::Request(it) = &mut *message
                && let ClientRequest::CallToolRequest(call) = &mut it.request
            {
                call.params.arguments = of_tool;
            }
            Line::Message(message)
        }
        Err(_) if header.id.is_none() && header.method.is_some() => Line::Ignored,
        Err(_) => header.refuse(
            INVALID_REQUEST,
            "This is not a JSON-RPC 2.0 request. Send one object per line.",
        ),
    }
}

/// What it takes to answer a line. Only an object has one: serde would fill it from a batch's items.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Header {
    /// Unparsed, since it may be of any shape and size.
    id: Option<Box<RawValue>>,
    method: Option<String>,
}

impl Header {
    /// Skips all else without keeping it, however long or deeply nested.
    fn skim(start: &[u8], rest: impl Read) -> Self {
        if !start.trim_ascii_start().starts_with(b"{") {
            return Self::default();
        }
        let json = io::BufReader::new(start.chain(rest));
        Self::deserialize(&mut serde_json::Deserializer::from_reader(json)).unwrap_or_default()
    }

    /// A tool call's failure is a result, because hosts hide protocol errors from the model.
    fn refuse(self, code: i32, message: &str) -> Line {
        let id = self.id.filter(|id| !id.get().starts_with(['[', '{']));
        let id: Value = id.and_then(|id| serde_json::from_str(id.get()).ok()).unwrap_or_default();
        Line::Refused(if self.method.as_deref() == Some(CALL) && !id.is_null() {
            let content = [json!({"type": "text", "text": format!("Error: {message}")})];
            json!({"jsonrpc": "2.0", "id": id, "result": {"resultType": "complete", "content": content, "isError": true}})
        } else {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        })
    }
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
