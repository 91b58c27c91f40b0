//! What a chain of tickets and a large request cost, at one size and at ten times that.

use crate::measure::{hold, median, process_millis, show};
use crate::support::{bulky, chains};

const TICKETS: usize = 1_000;
const MIB: usize = 1 << 20;

pub fn tickets() {
    for ((order, few), (_, many)) in
        chains::orders(TICKETS).iter().zip(chains::orders(10 * TICKETS))
    {
        let [few, many] = [(TICKETS, few), (10 * TICKETS, &many)].map(|(tickets, links)| {
            let sandbox = chains::store(tickets, links);
            median(5, || process_millis(&mut sandbox.command(&["backlog", "list"])))
        });
        println!("  backlog list, each waiting {order}");
        show("  1,000 tickets", few, "ms");
        hold("  10,000 tickets", many, "ms", 12.0 * few);
    }
}

pub fn requests() {
    for shape in bulky::SHAPES {
        for mib in [3, 30] {
            let peaks = [bulky::over_stdio, bulky::over_http].map(|send| send(shape, mib * MIB));
            for (face, peak) in ["stdio", "HTTP"].into_iter().zip(peaks) {
                let what = format!("peak memory, {mib} MiB over {face}: {}", shape.0);
                hold(&what, peak, "MiB", 10.0 * mib as f64);
            }
        }
    }
}
