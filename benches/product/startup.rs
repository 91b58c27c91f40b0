//! Starting on a large store, beside a minimal Node server.

use std::process::Command;

use crate::measure::{hold, median, millis, show};
use crate::support::{Wire, json, memory_mib};
use crate::{history, peers};

const RUNS: usize = 21;

fn first_reply_millis(command: Command) -> f64 {
    let mut server = None;
    millis(|| server = Some(Wire::to(command)))
}

fn mib_after_listing(command: Command) -> f64 {
    let mut server = Wire::to(command);
    server.send("tools/list", json!({}));
    assert!(server.receive().unwrap()["tools"][0].is_object());
    memory_mib(server.child.id(), "VmRSS").unwrap()
}

pub fn run() {
    let mut sandbox = history::store_of(10_000);
    // As it is installed. What the linker has only just written is mapped in larger pieces.
    let installed = sandbox.root.join("bin/roundtable");
    std::fs::copy(&sandbox.binary, &installed).unwrap();
    sandbox.binary = installed;
    let (ours, theirs) = (|| sandbox.command(&[]), peers::memory_server(&sandbox));
    // In turns, since the machine's speed drifts.
    let mut own_times = Vec::new();
    let millis = median(RUNS, || {
        own_times.push(first_reply_millis(ours()));
        first_reply_millis(theirs())
    });
    let (own_millis, mib) =
        (median(RUNS, || own_times.pop().unwrap()), mib_after_listing(theirs()));
    show("server-memory: spawn to first reply", millis, "ms");
    hold("spawn to first reply, 10,000 sessions", own_millis, "ms", millis / 80.0);
    show("server-memory: memory after tools/list", mib, "MiB");
    hold("memory after tools/list", mib_after_listing(ours()), "MiB", mib / 6.0);
}
