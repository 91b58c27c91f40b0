mod agent_apis;
pub mod bulky;
pub mod chains;
mod client;
mod http;
mod model;
pub mod oversized;
mod process;
mod sandbox;
mod tool_calls;
mod wire;

use std::time::{Duration, Instant};

pub use client::{Client, Era, ToolResult};
pub use http::{Hub, Remote};
pub use model::{Act, Model, Received};
pub use process::Process;
pub use sandbox::Sandbox;
pub use serde_json::{Value, json};
pub use tool_calls::{APIS, PDF, PNG};
pub use wire::{Wire, memory_mib};

/// Only bounds a test that is failing. A meeting of a real model can take over a minute.
pub const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "`{part}` is in:\n{text}");
    }
}

/// One field of each object in an array, as text.
pub fn column(rows: &Value, key: &str) -> Vec<String> {
    let rows = rows.as_array().unwrap_or_else(|| panic!("not an array: {rows}"));
    rows.iter()
        .map(|row| row[key].as_str().map_or_else(|| row[key].to_string(), Into::into))
        .collect()
}

pub fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}")).to_owned()
}

/// Arguments for a collaboration of `cfo` and `skeptic`, plus `extra`.
pub fn pair(extra: Value) -> Value {
    merged(json!({"agents": ["cfo", "skeptic"], "topic": "Should we raise now?"}), extra)
}

pub fn merged(mut base: Value, extra: Value) -> Value {
    base.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    base
}

pub fn json_lines(text: &str) -> Value {
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}
