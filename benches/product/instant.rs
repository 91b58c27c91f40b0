//! A model server that answers at once, and does as little as it can, since its time counts as the client's.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use crate::support::{Value, json};

const REPLY_WORDS: usize = 60;
/// A seat with tools greps for this if its prompt has it, and else reads [`SOURCE`] until it is stopped.
pub const NEEDLE: &str = "needle_in_the_haystack";
pub const SOURCE: &str = "src/lock.rs";

pub struct Served {
    pub body: Vec<u8>,
    pub answered: Instant,
}

pub fn start() -> (SocketAddr, Receiver<Served>) {
    let (listener, (record, served)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let record = record.clone();
            std::thread::spawn(move || serve(&stream, &record));
        }
    });
    (address, served)
}

/// The body of the next request or response.
pub fn read_message(from: &mut impl BufRead) -> Option<Vec<u8>> {
    let head: Vec<String> =
        from.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok())?;
    let mut body = Vec::with_capacity(length);
    from.take(length as u64).read_to_end(&mut body).ok()?;
    Some(body)
}

fn calling(tool: &str, arguments: Value) -> String {
    let call = json!({"index": 0, "id": "call_1", "function": {"name": tool, "arguments": arguments.to_string()}});
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 20});
    let answer = json!({"model": "gpt-4o-2024-08-06", "choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}], "usage": usage});
    let body = format!("data: {answer}\n\ndata: [DONE]\n\n");
    format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn serve(mut stream: &TcpStream, record: &Sender<Served>) -> Option<()> {
    let message = json!({"role": "assistant", "content": "A fair point. ".repeat(REPLY_WORDS / 3)});
    let [streamed, plain] = ["delta", "message"].map(|key| {
        let usage = json!({"prompt_tokens": 100, "completion_tokens": REPLY_WORDS, "total_tokens": 100 + REPLY_WORDS});
        let answer = json!({"id": "1", "object": "chat.completion", "created": 0, "model": "gpt-4o-2024-08-06", "choices": [{"index": 0, key: message, "finish_reason": "stop"}], "usage": usage});
        let (kind, body) = match key {
            "delta" => ("text/event-stream", format!("data: {answer}\n\ndata: [DONE]\n\n")),
            _ => ("application/json", answer.to_string()),
        };
        format!("HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    });
    stream.set_nodelay(true).ok()?;
    let (mut requests, mut number) = (BufReader::new(stream), 0);
    loop {
        let body = read_message(&mut requests)?;
        let has = |text: &str| memchr::memmem::find(&body, text.as_bytes()).is_some();
        number += 1;
        let call = match has("read_file") {
            true if has(NEEDLE) => {
                (!has("tool_calls")).then(|| calling("grep", json!({"pattern": NEEDLE})))
            }
            true if !has("Answer now") => Some(calling(
                "read_file",
                json!({"path": SOURCE, "start_line": number % 100 + 1, "end_line": number % 100 + 10}),
            )),
            _ => None,
        };
        let response =
            call.as_ref().unwrap_or(if has("\"stream\":true") { &streamed } else { &plain });
        record.send(Served { body, answered: Instant::now() }).ok()?;
        stream.write_all(response.as_bytes()).ok()?;
    }
}
