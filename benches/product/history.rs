//! Listing, searching and verifying a large store.

use std::process::Command;

use ulid::Ulid;

use crate::measure::{hold, median, millis, process_millis, process_peak_mib, show};
use crate::support::{Act, Hub, Sandbox};

const WORDS_PER_TURN: usize = 120;
const VOCABULARY: f64 = 20_000.0;

/// Word frequencies fall off as they do in prose: `w1` is everywhere and `w19000` is rare.
fn prose(seed: &mut u64) -> String {
    let word = |_| {
        *seed =
            seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        format!("w{} ", VOCABULARY.powf((*seed >> 11) as f64 / (1_u64 << 53) as f64) as u32)
    };
    (0..WORDS_PER_TURN).map(word).collect()
}

/// Copies of one real log of 20 turns, each with its own id and its own words.
pub fn store_of(sessions: usize) -> Sandbox {
    store_with(sessions, str::to_owned)
}

/// As [`store_of`], with each copy's log changed.
fn store_with(sessions: usize, change: fn(&str) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.model.script(vec![Act::say("@TEXT@"); 20]);
    sandbox.run(&["discuss", "Raise?", "--agents", "cfo,skeptic", "--rounds", "10"]);
    let original = crate::support::string(&sandbox.run_json(&["list"])[0]["id"]);
    let template = change(&sandbox.read(sandbox.log_path(&original)));
    let mut seed = 1;
    for _ in 1..sessions {
        let id = format!("collab-{}", Ulid::generate().to_string().to_lowercase());
        let log = template.replace(&original, &id);
        let log = log
            .split("@TEXT@")
            .map(String::from)
            .reduce(|log, rest| log + &prose(&mut seed) + &rest);
        sandbox.write(sandbox.log_path(&id), log.unwrap());
    }
    sandbox.spawn(&["rebuild"]).wait();
    sandbox
}

/// Each is timed in turns with the one that it is held against, since the machine's speed drifts.
pub fn unusual() {
    let cut_off =
        |log: &str| log[..=log[..log.rfind("turn_completed").unwrap()].rfind('\n').unwrap()].into();
    let damage = |log: &str| log.replace("{\"v\":1,\"seq\":30,", "<<<<<<< ");
    let (sound, interrupted, damaged) =
        (store_of(10_000), store_with(10_000, cut_off), store_with(10_000, damage));
    assert_eq!(interrupted.run_json(&["list"])[0]["interrupted"], true);
    assert!(damaged.spawn(&["list"]).expect_exit(0).stderr().contains("9999 logs"));
    let ratio = |usual: (&Sandbox, &[&str]), unusual: (&Sandbox, &[&str])| {
        let time = |(store, args): (&Sandbox, &[&str])| process_millis(&mut store.command(args));
        median(15, || time(unusual) / time(usual))
    };
    let common = ratio((&sound, &["search", "w19000"]), (&sound, &["search", "w1"]));
    hold("search for a word in every session, against a rare one", common, "times", 1.2);
    for (name, store) in [("interrupted", &interrupted), ("damaged", &damaged)] {
        let listing = ratio((&sound, &["list"]), (store, &["list"]));
        hold(&format!("list of {name} sessions, against sound ones"), listing, "times", 1.5);
    }
}

pub fn run() {
    let (small, large) = (store_of(1_000), store_of(10_000));
    let time =
        |store: &Sandbox, args: &[&str]| median(5, || process_millis(&mut store.command(args)));
    let logs = large.store().join("sessions");
    let files = std::fs::read_dir(logs).unwrap().map(|entry| entry.unwrap().path());
    let jq = process_millis(Command::new("jq").args(["-c", "."]).args(files));
    show("jq -c . on 10,000 logs", jq, "ms");
    for (name, args, target) in [
        ("list", &["list"][..], 100.0),
        ("list --json", &["list", "--json"], 100.0),
        ("search, a rare word", &["search", "w19000"], 100.0),
        ("search, a word in every session", &["search", "w1"], 100.0),
        ("verify", &["verify"], jq),
    ] {
        let at_large = time(&large, args);
        hold(&format!("{name}, 10,000 sessions"), at_large, "ms", target);
        hold("  against 1,000 sessions", at_large / time(&small, args), "times", 12.0);
    }
    for (name, store) in [("1,000", &small), ("10,000", &large)] {
        let peak = process_peak_mib(&mut store.command(&["verify"]));
        show(&format!("verify's peak memory, {name} sessions"), peak, "MiB");
    }
    let hub = Hub::start(&large, &["serve", "--http", "0"]);
    let viewer = hub.admit(&large, "sam/browser", "viewer");
    let page = || millis(|| assert_eq!(viewer.json("/api/sessions")["total"], 10_000));
    show("dashboard: a page of history, 10,000 sessions", median(9, page), "ms");
}
