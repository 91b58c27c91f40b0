//! Many clients on one hub, and the dashboard on a long session.

use std::time::Duration;

use crate::measure::{hold, median, millis, show};
use crate::support::{Act, Hub, Remote, Sandbox, json, pair, string};

const CLIENTS: usize = 200;

fn collaborate(remote: &Remote) {
    assert_eq!(
        remote.call("start_collaboration", pair(json!({"auto_run_rounds": 5}))).json()["status"],
        "completed"
    );
}

pub fn run() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|_| {
        std::thread::sleep(Duration::from_secs(1));
        None
    });
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    let clients: Vec<Remote> = (0..CLIENTS)
        .map(|number| hub.admit(&sandbox, &format!("user{number}/dev"), "editor"))
        .collect();
    let alone = millis(|| collaborate(&clients[0]));
    let together = millis(|| {
        std::thread::scope(|scope| {
            clients.iter().for_each(|client| drop(scope.spawn(|| collaborate(client))))
        })
    });
    show("one client, 10 turns of 1 s", alone, "ms");
    hold("200 clients at once, against one", together / alone, "times", 1.2);
    hold(
        "the hub's peak memory",
        crate::support::memory_mib(hub.process.child.id(), "VmHWM").unwrap(),
        "MiB",
        150.0,
    );

    sandbox.model.rule(|_| Some(Act::Say("A few **plain** words. ".repeat(10))));
    sandbox.model.forget_requests();
    let long = ["discuss", "Raise?", "--agents", "cfo,skeptic", "--rounds", "1000"];
    let id = string(&sandbox.run_json(&long)["sessionId"]);
    for (name, path) in [("open", ""), ("scrub", "?at=3000")] {
        let time = median(9, || {
            millis(|| {
                let moment = clients[1].json(&format!("/api/sessions/{id}{path}"));
                assert!(moment["page"]["from"].as_u64() > Some(1000), "not the long session");
            })
        });
        show(&format!("dashboard: {name} a session of 2,000 turns"), time, "ms");
    }
}
