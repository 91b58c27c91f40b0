//! An evaluation's own time and memory, on a model that answers at once.

use crate::measure::{hold, median, process_millis, process_peak_mib, show};
use crate::support::{Act, Sandbox, json};

fn measure(cases: usize, measure: fn(&mut std::process::Command) -> f64) -> f64 {
    let sandbox = Sandbox::new();
    sandbox.model.forget_requests();
    sandbox.model.rule(|_| Some(Act::say("ANSWER: 1")));
    sandbox.write(
        "cases.jsonl",
        String::from_iter((0..cases).map(|number| {
            format!("{}\n", json!({"input": format!("Is {number} odd?"), "target": number % 2}))
        })),
    );
    measure(&mut sandbox.command(&[
        "eval",
        "cases.jsonl",
        "--agents",
        "together:a,together:b,together:c",
    ]))
}

pub fn run() {
    let [few, many] = [100, 1000].map(|cases| median(3, || measure(cases, process_millis)));
    show("100 cases, 3 seats", few, "ms");
    hold("1,000 cases against 100", many / few, "times", 12.0);
    let [few, many] = [100, 1000].map(|cases| measure(cases, process_peak_mib));
    show("memory for 100 cases", few, "MiB");
    hold("memory for 1,000 against 100", many / few, "times", 1.25);
}
