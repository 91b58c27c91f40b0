//! Sending, checking and being woken.

use std::io::Write;

use ulid::Ulid;

use crate::measure::{hold, median, millis, process_millis, show};
use crate::support::{Sandbox, Wire, json, string};

const LOG: &str = ".roundtable/collections/project.jsonl";

/// A store with one open signal to `qa`, after this many that were acked.
fn store_with_closed(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.git(&["init"]);
    let signal = sandbox.run(&["signal", "send", "qa", "Ready."]);
    sandbox.run(&["signal", "ack", signal.trim(), "--agent", "qa"]);
    let events = crate::support::json_lines(&sandbox.read(LOG));
    let (mut sent, mut acked, mut log) = (events[1].clone(), events[2].clone(), sandbox.read(LOG));
    for index in 1..count {
        (sent["seq"], sent["id"]) = (json!(2 * index + 2), json!(Ulid::generate()));
        (acked["seq"], acked["id"]) = (json!(2 * index + 3), json!(Ulid::generate()));
        acked["data"]["signal"] = sent["id"].clone();
        log += &format!("{sent}\n{acked}\n");
    }
    sandbox.write(LOG, log);
    sandbox.run(&["signal", "send", "qa", "Open."]);
    sandbox
}

pub fn run() {
    let sandbox = store_with_closed(1);
    let [mut sender, mut qa] =
        ["backend", "qa"].map(|agent| Wire::to(sandbox.command(&["--agent", agent])));
    let ack_all = |qa: &mut Wire| {
        let open = crate::support::column(
            &qa.call("signal", json!({"action": "check"}))["signals"],
            "signal_id",
        );
        qa.call("signal", json!({"action": "ack", "signal_ids": open}));
    };
    let memory = string(&sender.call("memory_add", json!({"content": "Ready."}))["memory_id"]);
    let send = json!({"action": "send", "recipient": "qa", "memory_ids": [memory]});
    let mut bare = std::fs::File::create(sandbox.project.join("bare")).unwrap();
    let floor = median(301, || {
        millis(|| bare.write_all(&[b'x'; 280]).and_then(|()| bare.sync_data()).unwrap())
    });
    let sending = median(301, || {
        ack_all(&mut qa);
        millis(|| drop(sender.call("signal", send.clone())))
    });
    show("a bare append and sync", floor, "ms");
    hold("signal send, from request to result", sending, "ms", 2.5 * floor);

    let waking = median(51, || {
        ack_all(&mut qa);
        qa.begin("inbox_wait", json!({}));
        std::thread::sleep(std::time::Duration::from_millis(20));
        millis(|| {
            sender.call("signal", send.clone());
            assert_eq!(qa.finish()["signals"][0]["sender"], "backend");
        })
    });
    hold("inbox_wait, from another process's send", waking, "ms", 50.0);

    let [few, many] = [1_000, 100_000].map(|closed| {
        let store = store_with_closed(closed);
        let mut qa = Wire::to(store.command(&["--agent", "qa"]));
        median(301, || millis(|| drop(qa.call("signal", json!({"action": "check"})))))
    });
    show("check, 1,000 closed signals", few, "ms");
    hold("check, 100,000 closed signals", many, "ms", 2.0 * few);
}

/// Each in a new process, as a hook is.
pub fn cold() {
    let stores = [1_000, 10_000, 100_000].map(store_with_closed);
    let hook: &[&str] = &["inbox", "--hook", "--agent", "qa"];
    for (what, args) in [("inbox --hook", hook), ("signal send", &["signal", "send", "dev", "Go."])]
    {
        let [few, more, many] =
            stores.each_ref().map(|store| median(51, || process_millis(&mut store.command(args))));
        show(&format!("{what}, 1,000 closed signals"), few, "ms");
        hold(&format!("{what}, 10,000 closed signals"), more, "ms", 2.0 * few);
        hold(&format!("{what}, 100,000 closed signals"), many, "ms", 2.0 * few);
    }
}

pub fn overlapping() {
    let [few, many] = [100, 1_000].map(|writes| {
        let sandbox = store_with_closed(1);
        let mut server = Wire::to(sandbox.command(&[]));
        median(5, || {
            millis(|| {
                (0..writes).for_each(|_| server.begin("memory_add", json!({"content": "Ready."})));
                (0..writes).for_each(|_| assert!(server.finish()["memory_id"].is_string()));
            })
        })
    });
    show("100 overlapping writes", few, "ms");
    hold("1,000 overlapping writes", many, "ms", 15.0 * few);
}
