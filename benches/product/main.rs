//! Measures the release binary as a user meets it. `cargo bench -- NAME` runs one group.

mod eval;
mod growth;
mod history;
mod hub;
mod instant;
mod limits;
mod measure;
mod panel;
mod peers;
mod review;
mod signals;
mod startup;
mod steps;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod turns;

const GROUPS: &[(&str, fn())] = &[
    ("startup", startup::run),
    ("turns", turns::run),
    ("steps", steps::run),
    ("grep", steps::grep),
    ("review", review::run),
    ("eval", eval::run),
    ("limits", limits::run),
    ("history", history::run),
    ("unusual", history::unusual),
    ("panel", panel::run),
    ("signals", signals::run),
    ("cold", signals::cold),
    ("overlapping", signals::overlapping),
    ("hub", hub::run),
    ("tickets", growth::tickets),
    ("requests", growth::requests),
];

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            run();
        }
    }
}
