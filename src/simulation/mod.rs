//! Runs the real engine, from several writers, on a machine that a seed makes misbehave, and
//! checks the store's promises against a simple model. `docs/reliability.md` has the fault model.

mod audit;
mod commands;
pub mod disk;
pub mod model;
pub mod provider;
mod themes;
pub mod world;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use camino::Utf8Path;
use world::{Shared, World};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..300;
const COMMANDS_PER_WRITER: usize = 4;

/// Returns the world as it ended, or panics with all that happened in it.
fn simulate(seed: u64) -> World {
    // The simulation decides what a sync means, so the files may as well be in memory.
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    if is_in_a_repository(seed) {
        make_repository(folder.path());
    }
    let shared = Shared::new(World::new(seed, Utf8Path::from_path(folder.path()).unwrap()));
    if shared.with(|world| world.has_tools) {
        std::fs::write(
            folder.path().join(world::CONFIG),
            "[mcp.desk]\ncommand = 'desk'\ntools = ['book']",
        )
        .unwrap();
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let (boots, writers) =
            shared.with(|world| (world.rng.usize(1..=3), world.rng.usize(2..=3)));
        shared.run_writers(1, 1, themes::set_up);
        for boot in 1..=boots {
            shared.with(World::boot);
            shared.run_writers(writers, COMMANDS_PER_WRITER, commands::run_one);
            shared.with(|world| world.shut_down(boots - boot));
            shared.run_writers(
                1,
                1,
                if boot < boots { audit::after_reboot } else { audit::at_the_end },
            );
        }
    }));
    let world = shared.into_world();
    if let Err(panic) = outcome {
        let story = world.story.join("\n");
        eprintln!(
            "{story}\nSeed {seed} failed, and left {}. Repeat it with SEEDS={seed}.",
            folder.keep().display()
        );
        resume_unwind(panic);
    }
    world
}

fn is_in_a_repository(seed: u64) -> bool {
    seed % 4 == 1
}

/// Enough of one for the store to keep copies, and too little for the real git to be asked.
fn make_repository(project: &std::path::Path) {
    for (folder, name, content) in [(".git", "commondir", "../bare"), ("bare", "HEAD", "")] {
        std::fs::create_dir(project.join(folder)).unwrap();
        std::fs::write(project.join(folder).join(name), content).unwrap();
    }
}

/// `SEEDS` is one seed, or `first..end`.
#[test]
fn the_promises_hold_under_every_fault() {
    let seeds =
        std::env::var("SEEDS").map_or(DEFAULT_SEEDS, |given| match given.split_once("..") {
            Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
            None => given.parse().map(|seed| seed..seed + 1).unwrap(),
        });
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for (what, count) in seeds.clone().flat_map(|seed| simulate(seed).counts) {
        *counts.entry(what).or_default() += count;
    }
    println!("Seeds {seeds:?}: {counts:#?}");
    for fault in [
        "crash",
        "power loss",
        "full disk",
        "failed sync",
        "git clean",
        "cut stream",
        "stall",
        "salvage",
        "busy",
        "step",
        "booking",
        "finding examined",
        "team finished",
        "fire resumed",
        "evaluation finished",
    ] {
        assert!(seeds != DEFAULT_SEEDS || counts.contains_key(fault), "no seed had a {fault}");
    }
}

/// Each breaks a promise if one safeguard is taken out, in a way that the default seeds miss.
#[test]
fn rare_seeds_pass() {
    for seed in [718, 2345, 10_934, 11_007, 131_168, 359_327, 521_295, 536_181, 934_043] {
        simulate(seed);
    }
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    // Notes and the user's own folder are named after a hash of the temporary folder.
    let told = |line: &String| {
        let before = |text: &'_ str, name| text.split(name).next().unwrap().to_owned();
        before(&before(line, "/copies/"), "/own/")
    };
    let story = |seed| Vec::from_iter(simulate(seed).story.iter().map(told));
    // In the last three, a power loss finds two notes unsynced.
    for seed in (0..48).step_by(3).chain([330_097, 330_137, 330_205]) {
        assert_eq!(story(seed), story(seed));
    }
}
