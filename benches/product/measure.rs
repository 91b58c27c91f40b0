//! Timing, and saying whether a target was met.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub fn millis(act: impl FnOnce()) -> f64 {
    let began = Instant::now();
    act();
    began.elapsed().as_secs_f64() * 1000.0
}

pub fn median(runs: usize, mut sample: impl FnMut() -> f64) -> f64 {
    let mut samples: Vec<f64> = (0..runs).map(|_| sample()).collect();
    samples.sort_by(f64::total_cmp);
    samples[runs / 2]
}

/// From spawn to exit, with the output thrown away.
pub fn process_millis(command: &mut Command) -> f64 {
    millis(|| {
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        assert!(status.success(), "{command:?}");
    })
}

pub fn process_peak_mib(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak = f64::NAN;
    while child.try_wait().unwrap().is_none() {
        peak = crate::support::memory_mib(child.id(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(1));
    }
    peak
}

pub fn show(what: &str, value: f64, unit: &str) {
    println!("  {what:<58}{value:>10.2} {unit}");
}

pub fn hold(what: &str, value: f64, unit: &str, at_most: f64) {
    let verdict = if value <= at_most { "met" } else { "MISSED" };
    show(what, value, &format!("{unit:<5} target {at_most:.2}: {verdict}"));
}
