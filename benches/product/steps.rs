//! What a step costs beside a turn, and `grep` beside ripgrep.

use std::process::Command;

use crate::instant::{self, NEEDLE, SOURCE};
use crate::measure::{hold, median, millis, process_millis, show};
use crate::support::{Sandbox, Wire, json, pair};

const RUNS: usize = 15;
/// Two turns of 25 steps and an answer.
const CALLS: usize = 52;
const FILES: usize = 50_000;

fn project() -> (Sandbox, std::sync::mpsc::Receiver<instant::Served>) {
    let (mut sandbox, (model, served)) = (Sandbox::new(), instant::start());
    sandbox.set("OPENAI_BASE_URL", format!("http://{model}/v1"));
    sandbox.set("ROUNDTABLE_PROVIDER", "openai");
    sandbox.git(&["init"]);
    sandbox.write(".gitignore", "/target/\n*.log\nnode_modules/\n");
    for name in ["cfo", "skeptic"] {
        let persona = sandbox.read(format!("{}/personas/{name}.md", env!("CARGO_MANIFEST_DIR")));
        sandbox.write(format!(".claude/agents/{name}.md"), persona);
    }
    (sandbox, served)
}

fn source(lines: usize) -> String {
    (0..lines).map(|line| format!("    let value_{line} = lock.acquire({line})?;\n")).collect()
}

pub fn run() {
    let (sandbox, served) = project();
    sandbox.write(SOURCE, source(200));
    let mut server = Wire::to(sandbox.command(&[]));
    let mut per_call = |rounds: usize, tools: &str| {
        let arguments =
            pair(json!({"max_rounds": rounds, "auto_run_rounds": rounds, "tools": tools}));
        let time = millis(|| drop(server.call("start_collaboration", arguments)));
        assert_eq!(served.try_iter().count(), CALLS);
        time / CALLS as f64
    };
    // In turns, since a disk's speed drifts.
    let mut turns = Vec::new();
    let step = median(RUNS, || {
        turns.push(per_call(CALLS / 2, "none"));
        per_call(1, "read")
    });
    let turn = median(RUNS, || turns.pop().unwrap());
    show("per turn", turn, "ms");
    hold("per step that reads 10 lines", step, "ms", 1.5 * turn);
}

pub fn grep() {
    let ((sandbox, served), text) = (project(), source(60));
    for number in 0..FILES {
        let found = if number % 5000 == 0 { NEEDLE } else { "" };
        sandbox.write(
            format!("src/{}/{}/{number}.rs", number / 1000, number / 50 % 20),
            format!("{text}{found}"),
        );
    }
    let mut ripgrep = Command::new(which::which("rg").expect("install ripgrep"));
    ripgrep.args(["--line-number", NEEDLE, "."]).env_clear().current_dir(&sandbox.project);
    let (mut server, mut theirs) = (Wire::to(sandbox.command(&[])), Vec::new());
    let ours = median(RUNS, || {
        theirs.push(process_millis(&mut ripgrep));
        server.call("start_meeting", json!({"agent": "cfo", "agenda": NEEDLE, "tools": "read"}));
        let requests = Vec::from_iter(served.try_iter());
        assert_eq!(
            String::from_utf8_lossy(&requests[1].body).matches(".rs:61: ").count(),
            FILES / 5000
        );
        (requests[1].answered - requests[0].answered).as_secs_f64() * 1000.0
    });
    let theirs = median(RUNS, || theirs.pop().unwrap());
    show("rg, 50,000 files", theirs, "ms");
    hold("a step that greps them", ours, "ms", 1.5 * theirs);
}
