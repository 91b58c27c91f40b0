//! A model server that answers at once, and does as little as it can, since its time counts as the client's.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use crate::support::json;

const REPLY_WORDS: usize = 60;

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
    let mut requests = BufReader::new(stream);
    loop {
        let body = read_message(&mut requests)?;
        let response = if memchr::memmem::find(&body, b"\"stream\":true").is_some() {
            &streamed
        } else {
            &plain
        };
        record.send(Served { body, answered: Instant::now() }).ok()?;
        stream.write_all(response.as_bytes()).ok()?;
    }
}
