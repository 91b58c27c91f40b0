//! How many threads fit under the process's limits on memory.

/// At most `wanted`. A thread reserves far more than it uses, and under `ulimit -v` or `-d` that
/// would leave nothing for an allocation, whose failure aborts the process.
#[cfg(unix)]
pub fn affordable(wanted: usize) -> usize {
    use rustix::process::{Resource, getrlimit};

    const STACK: u64 = 2 << 20;
    /// glibc gives each thread a heap of this many addresses, up to eight for each core.
    const HEAP: u64 = 64 << 20;

    // A quarter is left for the program and its data.
    let room = |resource| getrlimit(resource).current.map(|limit| limit / 4 * 3);
    let addresses = room(Resource::As).map(|room| {
        let heaps = 8 * std::thread::available_parallelism().map_or(1, usize::from) as u64;
        (room / (STACK + HEAP)).max(room.saturating_sub(heaps * HEAP) / STACK)
    });
    let data = room(Resource::Data).map(|room| room / STACK);
    addresses.into_iter().chain(data).fold(wanted as u64, u64::min).max(2) as usize
}

#[cfg(not(unix))]
pub fn affordable(wanted: usize) -> usize {
    wanted
}
