//! An MCP client that blocks on the pipe where the usual one polls, for loops of many calls.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::{Value, json};

pub struct Wire {
    pub child: Child,
    answers: BufReader<ChildStdout>,
    sent: u64,
}

impl Wire {
    pub fn to(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut wire =
            Self { answers: BufReader::new(child.stdout.take().unwrap()), child, sent: 0 };
        let client = json!({"name": "wire", "version": "1"});
        wire.send(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        wire.receive().unwrap();
        wire.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        wire
    }

    /// That the server is dead shows in the next `receive`.
    fn write(&mut self, message: Value) {
        let _ = self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes());
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.sent += 1;
        self.write(json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}));
    }

    /// `None` if the server died first.
    pub fn receive(&mut self) -> Option<Value> {
        let mut messages = (&mut self.answers)
            .lines()
            .map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
        Some(messages.find(|message| message["id"].is_u64())?["result"].take())
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}));
    }

    pub fn finish(&mut self) -> Value {
        let text = self.receive().unwrap()["content"][0]["text"].take();
        serde_json::from_str(text.as_str().unwrap()).unwrap_or_else(|_| panic!("{text}"))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments);
        self.finish()
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// `VmRSS` for what a live process has resident, `VmHWM` for the most that it has had. Linux only.
pub fn memory_mib(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>().ok()? / 1024.0)
}
