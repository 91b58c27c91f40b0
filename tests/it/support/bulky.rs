//! Requests in the shapes that are dear to hold, and what each adds to a server's peak memory.

use super::{Hub, Sandbox, Value, Wire, json, memory_mib, pair};

/// Its name, its tool, and its arguments at about a size in bytes.
pub type Shape = (&'static str, &'static str, fn(usize) -> Value);

fn topics(topics: impl Into<Value>) -> Value {
    json!({"content": "Go.", "topics": topics.into()})
}

fn zeros(bytes: usize) -> Value {
    vec![0; bytes / 2].into()
}

pub const SHAPES: &[Shape] = &[
    ("tiny values", "memory_add", |bytes| topics(zeros(bytes))),
    ("many keys", "memory_add", |bytes| {
        topics(Value::Object((0..bytes / 10).map(|key| (format!("{key:x}"), 0.into())).collect()))
    }),
    ("a list as text", "memory_add", |bytes| topics(zeros(bytes).to_string())),
    ("all as text", "memory_add", |bytes| topics(zeros(bytes)).to_string().into()),
    ("a comma list", "memory_add", |bytes| topics("a,".repeat(bytes / 2))),
    ("one string", "memory_add", |bytes| json!({"content": "x".repeat(bytes)})),
    ("dense markup", "start_collaboration", |bytes| {
        pair(json!({"context": "*a*[<b>`".repeat(bytes / 8)}))
    }),
    ("a query", "session_search", |bytes| json!({"query": "a ".repeat(bytes / 2)})),
];

/// In MiB. A small request goes first, so that the code that it maps is not counted.
pub fn growth(pid: u32, bytes: usize, mut send: impl FnMut(usize)) -> f64 {
    send(100);
    let before = memory_mib(pid, "VmRSS").unwrap();
    send(bytes);
    memory_mib(pid, "VmHWM").unwrap() - before
}

pub fn over_stdio((_, tool, arguments): &Shape, bytes: usize) -> f64 {
    let sandbox = Sandbox::new();
    let mut server = Wire::to(sandbox.command(&[]));
    growth(server.child.id(), bytes, |bytes| {
        server.begin(tool, arguments(bytes));
        assert!(server.receive().unwrap()["content"].is_array());
    })
}

pub fn over_http((_, tool, arguments): &Shape, bytes: usize) -> f64 {
    let sandbox = Sandbox::new();
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    let remote = hub.admit(&sandbox, "pat/dev", "editor");
    growth(hub.process.child.id(), bytes, |bytes| {
        let call = json!({"name": tool, "arguments": arguments(bytes)});
        let answer = remote.begin("tools/call", call).text();
        assert!(answer.contains("jsonrpc") || answer.contains("MAX_REQUEST_"), "{answer}");
    })
}
