//! What a panel adds to its slowest seat.

use std::time::Duration;

use crate::measure::{hold, median, millis};
use crate::support::{Sandbox, json};

pub fn run() {
    let sandbox = Sandbox::new();
    sandbox.model.rule(|_| {
        std::thread::sleep(Duration::from_secs(1));
        None
    });
    for cli in ["gemini", "codex", "claude"] {
        sandbox.install(cli);
        sandbox.write(format!("../home/{cli}.sh"), "sleep 1; cat \"$fixtures/recipe.stdout\"");
    }
    let mut client = sandbox.serve();
    for (name, agents) in
        [("HTTP seats", "openai,anthropic,ollama"), ("stand-in CLIs", "gemini,codex,claude")]
    {
        let ask = || {
            millis(|| {
                drop(client.json("roundtable_hivemind", json!({"prompt": "Go?", "agents": agents})))
            })
        };
        hold(&format!("three {name} that take 1 s each"), median(5, ask), "ms", 1050.0);
    }
}
