//! A review's own time, on seats that answer at once.

use crate::measure::{hold, median, process_millis};
use crate::support::{Act, Sandbox, Value, json};

const FILES: usize = 20;
const CHANGED_LINES: usize = 100;
const FINDINGS: usize = 5;

pub fn run() {
    let sandbox = Sandbox::new();
    let write = |call: &str| {
        for file in 0..FILES {
            let line = |line| {
                let call = if line % 8 == 0 { call } else { "acquire" };
                format!("    let value_{line} = lock.{call}({file}, {line})?;\n")
            };
            sandbox.write(
                format!("src/{file}.rs"),
                String::from_iter((0..4 * CHANGED_LINES).map(line)),
            );
        }
    };
    sandbox.git(&["init"]);
    write("acquire");
    sandbox.commit_all();
    write("release");
    assert!(sandbox.git(&["diff", "--shortstat"]).contains("1000 insertions(+), 1000 deletions"));
    sandbox.model.forget_requests();
    sandbox.model.rule(|request| {
        let finding = |file| json!({"path": format!("src/{file}.rs"), "line": 1, "severity": "high", "title": "Released", "quote": format!("release({file}, 8)"), "why": "Twice."});
        Some(Act::Say(match request.last().contains("Try to refute") {
            true => json!({"why": "I looked.", "verdict": "confirmed"}).to_string(),
            false => json!({"findings": Value::from_iter((0..FINDINGS).map(finding))}).to_string(),
        }))
    });
    let args = ["review", "--fresh", "--agents", "together:a,together:b,together:c"];
    assert_eq!(sandbox.run(&args).matches("confirmed by").count(), FINDINGS);
    let time = median(15, || process_millis(&mut sandbox.command(&args)));
    hold("2,000 lines, 3 seats, 5 findings", time, "ms", 150.0);
}
