//! How soon input past a limit is refused.

use crate::measure::{hold, millis};
use crate::support::{Sandbox, oversized};

pub fn run() {
    let sandbox = Sandbox::new();
    let mut server = oversized::server(&sandbox);
    let times = oversized::calls()
        .into_iter()
        .map(|call| (call.0, millis(|| oversized::assert_refused(&mut server, call))));
    let (limit, slowest) = times.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    hold(&format!("the slowest refusal ({limit})"), slowest, "ms", 1000.0);
}
