//! Starting on a large store, beside a minimal Node server.

use std::process::Command;

use crate::measure::{hold, median, millis, show};
use crate::support::{Wire, json, memory_mib};
use crate::{history, peers};

const RUNS: usize = 21;

fn first_reply_millis(command: impl Fn() -> Command) -> f64 {
    median(RUNS, || {
        let (command, mut server) = (command(), None);
        millis(|| server = Some(Wire::to(command)))
    })
}

fn mib_after_listing(command: Command) -> f64 {
    let mut server = Wire::to(command);
    server.send("tools/list", json!({}));
    assert!(server.receive().unwrap()["tools"][0].is_object());
    memory_mib(server.child.id(), "VmRSS").unwrap()
}

pub fn run() {
    let sandbox = history::store_of(10_000);
    let (ours, theirs) = (|| sandbox.command(&[]), peers::memory_server(&sandbox));
    let (millis, mib) = (first_reply_millis(&theirs), mib_after_listing(theirs()));
    show("server-memory: spawn to first reply", millis, "ms");
    hold("spawn to first reply, 10,000 sessions", first_reply_millis(ours), "ms", millis / 80.0);
    show("server-memory: memory after tools/list", mib, "MiB");
    hold("memory after tools/list", mib_after_listing(ours()), "MiB", mib / 6.0);
}
