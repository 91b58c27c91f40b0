//! A loopback server that speaks every provider's wire format, and misbehaves on request.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Value, eventually, json, string};

/// What to do with the next request. With no script, the answer is `reply <n>`.
#[derive(Debug, Clone)]
pub enum Act {
    Say(String),
    /// Ends at the token cap.
    Capped(String),
    /// Says nothing until released.
    Hold,
    /// Streams the first word, then waits until released.
    Stall,
    /// Streams the first word, then hangs up.
    Cut,
    /// Says all of its text, and then only pings.
    Linger,
    /// Has an agent CLI use one of its tools.
    Use(String, Value),
    /// Calls our tools, after signed reasoning. Arguments that are a string are sent as they are.
    Call(Vec<(&'static str, Value)>),
    Raw(u16, Vec<(&'static str, String)>, String),
}

impl Act {
    pub fn say(text: &str) -> Self {
        Self::Say(text.into())
    }

    pub fn call(tool: &'static str, arguments: Value) -> Self {
        Self::Call(vec![(tool, arguments)])
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::Raw(status, vec![], body.to_string())
    }

    /// An error status that, if it is retryable, asks for next to no wait.
    pub fn fail(status: u16, message: &str) -> Self {
        let body = json!({"error": {"message": message}}).to_string();
        Self::Raw(status, vec![("retry-after-ms", "1".into())], body)
    }
}

#[derive(Debug, Clone)]
pub struct Received {
    /// Such as `POST /v1/messages`.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Received {
    /// Roles and texts, the system prompt first.
    pub fn dialogue(&self) -> Vec<(String, String)> {
        let system = self.body["system"].as_str().map(|text| ("system".into(), text.into()));
        let messages = self.body["messages"].as_array().unwrap().iter();
        system
            .into_iter()
            .chain(messages.map(|m| (string(&m["role"]), string(&m["content"]))))
            .collect()
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or("")
    }

    /// The texts of the results in a request of Chat Completions or Ollama.
    pub fn results(&self) -> Vec<String> {
        let messages = self.body["messages"].as_array().unwrap().iter();
        messages.filter(|it| it["role"] == "tool").map(|it| string(&it["content"])).collect()
    }

    /// The names of the tools in such a request.
    pub fn tools(&self) -> Vec<String> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|it| string(&it["function"]["name"])).collect()
    }

    pub fn system(&self) -> String {
        self.dialogue().remove(0).1
    }

    pub fn last(&self) -> String {
        self.dialogue().pop().unwrap().1
    }
}

type Rule = dyn Fn(&Received) -> Option<Act> + Send + Sync;

#[derive(Default)]
struct State {
    rule: Option<Arc<Rule>>,
    script: VecDeque<Act>,
    received: Vec<Received>,
    holds: usize,
    releases: usize,
    hangups: usize,
    answered: usize,
    models: Vec<String>,
    is_forgetful: bool,
}

#[derive(Clone)]
pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let server = model.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.serve(&stream));
            }
        });
        model
    }

    fn with<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        act(&mut self.state.lock().unwrap())
    }

    pub fn script(&self, acts: impl IntoIterator<Item = Act>) {
        self.with(|state| state.script.extend(acts));
    }

    /// For requests whose order is not fixed. Where the rule says nothing, the script applies.
    pub fn rule(&self, rule: impl Fn(&Received) -> Option<Act> + Send + Sync + 'static) {
        self.with(|state| state.rule = Some(Arc::new(rule)));
    }

    /// Keeps only the latest request from now on, for long sessions.
    pub fn forget_requests(&self) {
        self.with(|state| state.is_forgetful = true);
    }

    /// The requests for one model, in order.
    pub fn sent_to(&self, model: &str) -> Vec<Received> {
        self.received().into_iter().filter(|request| request.model() == model).collect()
    }

    /// What Ollama's `/api/tags` lists, and `/served/v1/models`.
    pub fn install(&self, models: &[&str]) {
        self.with(|state| state.models = models.iter().map(|name| (*name).into()).collect());
    }

    pub fn received(&self) -> Vec<Received> {
        self.with(|state| state.received.clone())
    }

    pub fn count(&self) -> usize {
        self.with(|state| state.received.len())
    }

    pub fn latest(&self) -> Received {
        self.received().pop().unwrap()
    }

    /// Until this many requests in all have been held or stalled.
    pub fn await_holds(&self, count: usize) {
        eventually("the request is held", || self.with(|state| state.holds >= count));
    }

    pub fn await_answers(&self, count: usize) {
        eventually("the request is answered", || self.with(|state| state.answered >= count));
    }

    pub fn await_hangups(&self, count: usize) {
        eventually("the client hangs up", || self.with(|state| state.hangups >= count));
    }

    /// Lets the earliest held request go on.
    pub fn release(&self) {
        self.with(|state| state.releases += 1);
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        while let Some(request) = read_request(&mut reader)? {
            let ruled = self.with(|state| state.rule.clone()).and_then(|rule| rule(&request));
            let (number, act) = self.with(|state| {
                if request.line.ends_with("/served/v1/models") {
                    let models: Vec<_> = state.models.iter().map(|id| json!({"id": id})).collect();
                    return (0, Some(Act::json(200, json!({"data": models}))));
                }
                if !request.line.starts_with("POST")
                    && !request.line.starts_with("GET /v1/")
                    && request.line != "GET /api/tags"
                {
                    return (0, Some(Act::json(404, json!({}))));
                }
                if request.line.ends_with("/api/show") {
                    let sight = (request.model() != "blind").then_some("vision");
                    return (
                        0,
                        Some(Act::json(200, json!({"capabilities": ["completion", sight]}))),
                    );
                }
                if request.line == "GET /api/tags" {
                    let models: Vec<_> =
                        state.models.iter().map(|name| json!({"name": name})).collect();
                    return (0, Some(Act::json(200, json!({"models": models}))));
                }
                if state.is_forgetful {
                    state.received.clear();
                }
                state.received.push(request.clone());
                (state.received.len(), ruled.or_else(|| state.script.pop_front()))
            });
            let act = match act {
                Some(Act::Call(calls)) => Some(super::tool_calls::answer(&request, number, &calls)),
                act => super::agent_apis::answer(&request, number, act.as_ref()).or(act),
            };
            let text = match &act {
                Some(Act::Raw(status, headers, body)) => {
                    let headers: String = headers
                        .iter()
                        .map(|(name, value)| format!("{name}: {value}\r\n"))
                        .collect();
                    let length = body.len();
                    stream.write_all(
                        format!(
                            "HTTP/1.1 {status} X\r\n{headers}content-length: {length}\r\n\r\n{body}"
                        )
                        .as_bytes(),
                    )?;
                    continue;
                }
                Some(Act::Say(text) | Act::Capped(text)) => text.clone(),
                _ => format!("reply {number}"),
            };
            if matches!(act, Some(Act::Hold)) {
                self.hold(stream)?;
            }
            stream.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")?;
            for (index, frame) in frames(&request, &text, act.as_ref()).iter().enumerate() {
                match (index, &act) {
                    (1, Some(Act::Cut)) => return Ok(()),
                    (1, Some(Act::Stall)) => self.hold(stream)?,
                    (2, Some(Act::Linger)) => return linger(stream, frame),
                    _ => {}
                }
                stream.write_all(format!("{:x}\r\n{frame}\r\n", frame.len()).as_bytes())?;
            }
            stream.write_all(b"0\r\n\r\n")?;
            self.with(|state| state.answered += 1);
        }
        Ok(())
    }

    fn hold(&self, stream: &TcpStream) -> io::Result<()> {
        let ticket = self.with(|state| {
            state.holds += 1;
            state.holds
        });
        stream.set_read_timeout(Some(Duration::from_millis(5)))?;
        while self.with(|state| state.releases < ticket) {
            if !stream.peek(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            {
                self.with(|state| {
                    (state.hangups, state.releases) = (state.hangups + 1, state.releases + 1)
                });
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
        stream.set_read_timeout(None)
    }
}

/// Sends the stop reason and no end marker, until the client hangs up.
fn linger(mut stream: &TcpStream, last_frame: &str) -> io::Result<()> {
    let mut frame = format!("{}\n\n", last_frame.lines().next().unwrap());
    loop {
        stream.write_all(format!("{:x}\r\n{frame}\r\n", frame.len()).as_bytes())?;
        frame = ": ping\n\n".into();
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Option<Received>> {
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some((line, headers)) = head.split_first() else { return Ok(None) };
    let headers: HashMap<String, String> = headers
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.into()))
        .collect();
    let mut body = Vec::new();
    reader
        .take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()))
        .read_to_end(&mut body)?;
    let line = line.trim_end_matches(" HTTP/1.1").to_owned();
    Ok(Some(Received {
        line,
        headers,
        body: serde_json::from_slice(&body)
            .unwrap_or_else(|_| String::from_utf8_lossy(&body).into()),
    }))
}

/// The first frame carries the first word. Each answer reports 100 tokens in, 60 of them cached
/// where the format can say so, and 7 out.
fn frames(request: &Received, text: &str, act: Option<&Act>) -> [String; 3] {
    let capped = matches!(act, Some(Act::Capped(_)));
    let (first, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    let model = format!("{}-served", request.body["model"].as_str().unwrap_or(""));
    let events = |events: &[Value]| {
        events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>()
    };
    if request.line.contains("/v1/messages") {
        let delta = |text| json!({"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": text}});
        let usage = json!({"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 1});
        let stop = if capped { "max_tokens" } else { "end_turn" };
        [
            events(&[
                json!({"type": "message_start", "message": {"model": model, "content": [], "usage": usage}}),
                json!({"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "hidden"}}),
                json!({"type": "ping"}),
                delta(first),
            ]),
            events(&[delta(rest)]),
            events(&[
                json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"input_tokens": null, "output_tokens": 7}}),
                json!({"type": "message_stop"}),
            ]),
        ]
    } else if request.line.contains("/responses") {
        let delta = |text| json!({"type": "response.output_text.delta", "delta": text});
        let usage = json!({"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}});
        let (status, details) = if capped {
            ("incomplete", json!({"reason": "max_output_tokens"}))
        } else {
            ("completed", Value::Null)
        };
        let item = json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
        let response = json!({"model": model, "status": status, "incomplete_details": details, "error": null, "output": [item], "usage": usage});
        [
            events(&[
                json!({"type": "response.reasoning_summary_text.delta", "delta": "hidden"}),
                delta(first),
            ]),
            events(&[delta(rest), json!({"type": "response.output_item.done", "item": item})]),
            events(&[json!({"type": format!("response.{status}"), "response": response})]),
        ]
    } else if request.line.contains(":streamGenerateContent") {
        let chunk = |part| json!({"modelVersion": "gemini-served", "candidates": [{"content": {"role": "model", "parts": [part]}}]});
        let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 3});
        [
            events(&[
                chunk(json!({"text": "hidden", "thought": true})),
                chunk(json!({"text": first})),
            ]),
            events(&[chunk(json!({"text": rest}))]),
            events(&[
                json!({"candidates": [{"finishReason": if capped { "MAX_TOKENS" } else { "STOP" }}], "usageMetadata": usage}),
            ]),
        ]
    } else if request.line.contains("/api/chat") {
        let line = |text| {
            format!(
                "{}\n",
                json!({"model": model, "message": {"content": text, "thinking": "hidden"}, "done": false})
            )
        };
        let stop = if capped { "length" } else { "stop" };
        let last = json!({"model": model, "done": true, "done_reason": stop, "prompt_eval_count": 100, "eval_count": 7});
        [line(first), line(rest), format!("{last}\n")]
    } else {
        let delta = |text| json!({"model": model, "choices": [{"delta": {"content": text, "reasoning": "hidden"}}]});
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}});
        let stop = json!({"choices": [{"delta": {}, "finish_reason": if capped { "length" } else { "stop" }}]});
        [
            events(&[delta(first)]),
            events(&[delta(rest)]),
            events(&[stop, json!({"choices": [], "usage": usage})]) + "data: [DONE]\n\n",
        ]
    }
}
