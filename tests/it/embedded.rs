//! The embedded provider. Its download runs against a loopback hub; the ignored tests run a real model.

use std::io::{BufRead, BufReader, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::support::*;

const DISCUSS: [&str; 6] =
    ["discuss", "Should we raise now?", "--agents", "cfo,skeptic", "--rounds", "1"];
const CONTENT: &str = "0123456789";

/// Every file is [`CONTENT`]. Until it is mended, it hangs up after one byte. Returns the ranges asked for.
fn flaky_hub(sandbox: &mut Sandbox, is_mended: Arc<AtomicBool>) -> Arc<Mutex<Vec<usize>>> {
    let (listener, starts) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    sandbox.set("HF_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()));
    let asked = starts.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let start = head.iter().find_map(|line| {
                line.strip_prefix("range: bytes=")?.trim_end_matches('-').parse::<usize>().ok()
            });
            let body = start.map_or("", |start| {
                &CONTENT[start..if is_mended.load(Ordering::SeqCst) {
                    CONTENT.len()
                } else {
                    start + 1
                }]
            });
            asked.lock().unwrap().extend(start);
            let (status, length) =
                start.map_or((200, CONTENT.len()), |start| (206, CONTENT.len() - start));
            let _ = write!(
                stream,
                "HTTP/1.1 {status} X\r\nconnection: close\r\nx-repo-commit: abc\r\netag: \"tag\"\r\ncontent-length: {length}\r\n\r\n{body}"
            );
        }
    });
    starts
}

#[test]
fn a_download_is_announced_resumed_and_then_not_needed() {
    let (mut sandbox, is_mended) = (Sandbox::without_keys(), Arc::new(AtomicBool::new(false)));
    let starts = flaky_hub(&mut sandbox, is_mended.clone());
    sandbox.set("HF_HOME", sandbox.root.join("hf").display());
    assert_has(
        &sandbox.fail(&DISCUSS),
        &["tiny model", "(1 MB)", "cannot be downloaded", "roundtable replay last"],
    );
    assert!(!sandbox.store().exists());

    is_mended.store(true, Ordering::SeqCst);
    assert_has(&sandbox.fail(&DISCUSS), &["cannot be loaded"]);
    assert_eq!(
        sandbox.read(
            "../hf/hub/models--HuggingFaceTB--SmolLM2-360M-Instruct/snapshots/abc/model.safetensors"
        ),
        CONTENT
    );
    assert_eq!(*starts.lock().unwrap(), [0, 1, 2, 3, 4]);

    sandbox.set("HF_HUB_OFFLINE", 1);
    assert_has(&sandbox.fail(&DISCUSS), &["cannot be loaded"]);
    assert_has(
        &sandbox
            .fail(&[&DISCUSS[..], &["--model", "HuggingFaceTB/SmolLM2-1.7B-Instruct"]].concat()),
        &["HF_HUB_OFFLINE"],
    );
}

#[test]
#[ignore = "needs a real model"]
fn a_real_model_streams_stops_and_knows_its_window() {
    let mut sandbox = Sandbox::without_keys();
    sandbox.set(
        "ROUNDTABLE_EMBEDDED_MODEL",
        std::env::var("ROUNDTABLE_LIVE_MODEL_DIR").expect("run this through tests/live/run"),
    );
    let mut running = sandbox.spawn(&DISCUSS);
    eventually("it is writing", || running.stdout().contains(")\n  "));
    assert_eq!(sandbox.run_json(&["stop", "last"])["busy"], false);
    running.expect_exit(0);

    sandbox.set("ROUNDTABLE_MAX_TOKENS", 24);
    let finished = sandbox.run_json(&["continue", "last"]);
    assert_eq!(
        (&finished["status"], column(&finished["messages"], "agent"), &finished["costUsd"]),
        (&json!("completed"), vec!["cfo".into(), "skeptic".into()], &json!(0.0))
    );
    let brief = sandbox.run(&["chat", "cfo", "Reply with the single word: yes"]);
    assert!(brief.split_whitespace().count() >= 8, "{brief}");
    assert_has(
        &sandbox.fail(&["chat", "cfo", &"Count. ".repeat(6000)]),
        &["context window is 8192"],
    );
}
