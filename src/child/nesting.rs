//! Tells whether this process was started, however indirectly, by a CLI that sits in a session.
//!
//! Such a CLI gets a variable, but codex does not pass it on to its MCP servers. So the processes
//! above this one are looked at too.

use std::sync::LazyLock;

pub const MARK: &str = "ROUNDTABLE_ACTIVE";
const MOST_ANCESTORS: usize = 64;

pub fn is_run_by_a_seat() -> bool {
    static IS_NESTED: LazyLock<bool> = LazyLock::new(|| {
        let ancestors =
            std::iter::successors(inspect(std::process::id()), |(parent, _)| inspect(*parent));
        std::env::var_os(MARK).is_some_and(|value| !value.is_empty())
            || ancestors.take(MOST_ANCESTORS).any(|(_, is_marked)| is_marked)
    });
    *IS_NESTED
}

/// A process's parent, and whether it has the mark. Being our own program's child counts too,
/// since a wrapper may have replaced itself and its environment.
#[cfg(target_os = "linux")]
fn inspect(pid: u32) -> Option<(u32, bool)> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
    let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let has_mark =
        environment.split(|byte| *byte == 0).any(|pair| pair == format!("{MARK}=1").as_bytes());
    let program = std::fs::read_link(format!("/proc/{parent}/exe")).ok();
    Some((parent, has_mark || (program.is_some() && program == std::env::current_exe().ok())))
}

#[cfg(all(unix, not(target_os = "linux")))]
fn inspect(pid: u32) -> Option<(u32, bool)> {
    let mut ps = std::process::Command::new("/bin/ps");
    let listed = super::ask(ps.args(["-Eww", "-o", "ppid=,command=", "-p", &pid.to_string()]))?;
    let mut words = listed.split_whitespace();
    let parent = words.next()?.parse().ok().filter(|parent| *parent > 0)?;
    Some((parent, words.any(|word| word == format!("{MARK}=1"))))
}

#[cfg(not(unix))]
fn inspect(_: u32) -> Option<(u32, bool)> {
    None
}
