//! What large requests, large replies and careless clients cost a server in memory.

#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const MIB: usize = 1 << 20;
const BYTES: usize = 3 * MIB;
const TEN_TIMES_MIB: f64 = (10 * BYTES / MIB) as f64;

#[track_caller]
fn assert_each_shape_is_cheap(growth: fn(&bulky::Shape, usize) -> f64) {
    let each = Vec::from_iter(bulky::SHAPES.iter().map(|shape| (shape.0, growth(shape, BYTES))));
    assert!(each.iter().all(|(_, mib)| *mib <= TEN_TIMES_MIB), "{each:.0?}");
}

#[test]
fn a_request_over_stdio_takes_at_most_ten_times_its_size() {
    assert_each_shape_is_cheap(bulky::over_stdio);
}

#[test]
fn a_request_over_http_takes_at_most_ten_times_its_size() {
    assert_each_shape_is_cheap(bulky::over_http);
}

#[test]
fn a_request_of_the_dashboard_takes_at_most_ten_times_its_size() {
    let sandbox = Sandbox::new();
    sandbox.discuss("Raise?", &[]);
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    let remote = hub.admit(&sandbox, "pat/dev", "editor");
    for path in ["/api/sessions/last", "/api/sessions/last/fork"] {
        let mut answer = String::new();
        let mib = bulky::growth(hub.process.child.id(), BYTES, |bytes| {
            let body = json!({"action": "pause", "seats": vec![""; bytes / 3]});
            answer = remote.send(path, Some(&body)).text();
        });
        assert!(mib <= TEN_TIMES_MIB, "{path}: {mib}");
        assert_has(&answer, &["MAX_REQUEST_VALUES"]);
    }
}

#[test]
fn an_id_of_many_values_is_not_built_to_refuse_its_request() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let mib = bulky::growth(client.process.child.id(), BYTES, |bytes| {
        client.process.send(format!("{{\"id\":[{}0]}}\n", "0,".repeat(bytes / 2)));
        assert!(client.receive(|message| message["error"].is_object())["id"].is_null());
    });
    assert!(mib <= TEN_TIMES_MIB, "{mib}");
}

#[test]
fn a_long_chat_and_text_full_of_commas_are_still_taken() {
    let sandbox = Sandbox::new();
    let mut client = sandbox.serve();
    let turn = |role| json!({"role": role, "content": "[1,2,3,4,5,6,7,8,9]"});
    let messages = ["user", "assistant"].into_iter().cycle().take(9_999).map(turn);
    let messages = Value::from_iter(messages);
    for messages in [messages.to_string().into(), messages] {
        client.json("chat_completion", json!({"messages": messages}));
        assert_eq!(sandbox.model.latest().dialogue().len(), 9_999);
    }
}

#[test]
fn a_reply_of_dense_markup_costs_little_more_than_prose() {
    let [prose, dense] = ["Words go", "*a*[<b>`"].map(|piece| {
        let sandbox = Sandbox::new();
        sandbox.model.script([Act::Say(piece.repeat(BYTES / 8) + " </think> end")]);
        let mut client = sandbox.serve();
        let id = client.meet(json!({}));
        assert_lacks(&sandbox.transcript(&id), &["<b>"]);
        let peak = memory_mib(client.process.child.id(), "VmHWM").unwrap();
        // The export has the same parser.
        let export = format!("ulimit -d 100000; exec \"$0\" export {id} --format html -o out.html");
        Process::spawn(sandbox.server_after(&["/bin/sh"], &export)).expect_exit(0);
        peak
    });
    assert!(dense <= 1.25 * prose, "{dense} MiB against {prose}");
}

#[test]
fn dense_markup_in_an_older_session_is_written_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.model.script([Act::Say("`<b>` ".repeat(100_000))]);
    let id = sandbox.discuss("Raise?", &[]);
    assert!(sandbox.transcript(&id).contains("> `&lt;b>`"));
    let older = sandbox.read(sandbox.log_path(&id)).replace(",\"escapes_dense_markup\":true", "");
    sandbox.write(sandbox.log_path(&id), older);
    sandbox.run(&["rebuild"]);
    assert!(sandbox.transcript(&id).contains("> `<b>`"));
}

#[test]
fn more_waiting_calls_than_fit_under_a_memory_cap_take_turns() {
    for cap in ["ulimit -v 2097152", "ulimit -d 1048576"] {
        let sandbox = Sandbox::new();
        let mut client = Client::connect(sandbox.server_after(&["/bin/sh"], cap), Era::Initialize);
        let wait = |_| client.begin("inbox_wait", json!({"timeout_seconds": 600}));
        let calls = Vec::from_iter((0..900).map(wait));
        // The first heartbeat of the last call shows that all have been waiting.
        client.receive(|message| message["params"]["progressToken"] == calls[899]);
        sandbox.run(&["signal", "send", "test-client", "Wake up."]);
        for call in calls {
            assert_has(&client.finish(call).text, &["Wake up."]);
        }
    }
}

#[test]
fn a_client_that_does_not_read_is_not_read_from_and_loses_nothing() {
    const REQUESTS: usize = 3_000;
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/wordy.md", "Word. ".repeat(10_000));
    let mut command = sandbox.command(&[]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let (sent, pid) = (&AtomicUsize::new(0), server.id());
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for id in 0..REQUESTS {
                let params = json!({"name": "wordy", "_meta": meta});
                let request =
                    json!({"jsonrpc": "2.0", "id": id, "method": "prompts/get", "params": params});
                input.write_all(format!("{request}\n").as_bytes()).unwrap();
                sent.store(id + 1, Ordering::Relaxed);
            }
        });
        let mut idle_looks = 0;
        eventually("the server has nothing to do", || {
            idle_looks = if is_running(pid) { 0 } else { idle_looks + 1 };
            idle_looks > 20 && sent.load(Ordering::Relaxed) > 0
        });
        let taken = sent.load(Ordering::Relaxed);
        let answers = BufReader::new(output).lines().take(REQUESTS);
        assert_eq!(answers.filter(|it| it.as_ref().unwrap().contains("Word.")).count(), REQUESTS);
        assert!(taken < REQUESTS, "it took every request");
    });
    drop(input);
    assert!(server.wait().unwrap().success());
}

/// Whether any thread of a process is on a core, or is waiting for one.
fn is_running(pid: u32) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let mut states = threads.flat_map(|it| std::fs::read_to_string(it.path().join("stat")));
    states.any(|state| !state.contains(") S "))
}
