//! Timing, and saying whether a target was met.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// An MCP client that blocks on the pipe, where the tests' one polls.
pub struct Wire {
    pub child: Child,
    answers: BufReader<ChildStdout>,
}

impl Wire {
    pub fn to(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut wire = Self { answers: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({"name": "bench", "version": "1"});
        wire.send(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        wire.receive();
        wire.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        wire
    }

    fn write(&mut self, message: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
    }

    pub fn receive(&mut self) -> Value {
        let mut messages = self
            .answers
            .by_ref()
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}));
    }

    pub fn finish(&mut self) -> Value {
        let text = self.receive()["content"][0]["text"].take();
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

pub fn millis(act: impl FnOnce()) -> f64 {
    let began = Instant::now();
    act();
    began.elapsed().as_secs_f64() * 1000.0
}

pub fn median(runs: usize, mut sample: impl FnMut() -> f64) -> f64 {
    let mut samples: Vec<f64> = (0..runs).map(|_| sample()).collect();
    samples.sort_by(f64::total_cmp);
    samples[runs / 2]
}

/// From spawn to exit, with the output thrown away.
pub fn process_millis(command: &mut Command) -> f64 {
    millis(|| {
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        assert!(status.success(), "{command:?}");
    })
}

/// The most memory that a live process has had resident. Linux only.
pub fn peak_mib(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}

pub fn process_peak_mib(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak = f64::NAN;
    while child.try_wait().unwrap().is_none() {
        peak = peak_mib(child.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(1));
    }
    peak
}

pub fn show(what: &str, value: f64, unit: &str) {
    println!("  {what:<58}{value:>10.2} {unit}");
}

pub fn hold(what: &str, value: f64, unit: &str, at_most: f64) {
    let verdict = if value <= at_most { "met" } else { "MISSED" };
    show(what, value, &format!("{unit:<5} target {at_most:.2}: {verdict}"));
}
