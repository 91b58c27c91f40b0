//! What a tool is.

use super::args::Param;
use super::call::Call;
use crate::engine::Result;
use crate::setup::config::Env;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub params: &'static [Param],
    pub effect: Effect,
    /// Runs on a thread that may block, and returns the first text block.
    pub run: fn(&Call) -> Result<String>,
}

/// What a call does to the world, from which its annotations follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Reads from a database or a page.
    ReadsOutside,
    /// Adds to a log, each time it is called.
    Appends,
    /// Changes a state; calling it again changes nothing more.
    Sets,
    /// Calls a model, and so may cost money.
    Spends,
    /// Throws something away: a turn in flight, a ticket, a file's text.
    Discards,
    /// Cannot be undone, and may call a model.
    Ends,
}

/// Tools that `ROUNDTABLE_TOOLSETS` turns on or off together.
pub struct Toolset {
    pub name: &'static str,
    pub on_by_default: bool,
    /// For the server's instructions: which tool suits which need.
    pub guidance: &'static str,
    pub tools: &'static [&'static [Tool]],
}

impl Toolset {
    pub fn tools(&self) -> impl Iterator<Item = &'static Tool> + use<> {
        self.tools.iter().copied().flatten()
    }
}

pub fn is_known(all: &[Toolset], name: &str) -> bool {
    ["all", "default"].contains(&name) || all.iter().any(|toolset| toolset.name == name)
}

pub fn advice(all: &[Toolset]) -> String {
    let names = Vec::from_iter(all.iter().map(|toolset| toolset.name));
    format!("Use `all`, or any of default, {}.", names.join(", "))
}

/// The toolsets that `ROUNDTABLE_TOOLSETS` asks for.
pub fn enabled(
    all: &'static [Toolset],
    env: &Env,
    mut warn: impl FnMut(&str),
) -> Vec<&'static Toolset> {
    let mut wanted: Vec<String> =
        env.list("ROUNDTABLE_TOOLSETS").map(str::to_ascii_lowercase).collect();
    for unknown in wanted.extract_if(.., |name| !is_known(all, name)) {
        warn(&format!("ROUNDTABLE_TOOLSETS: `{unknown}` is ignored. {}", advice(all)));
    }
    let has = |name: &str| wanted.iter().any(|wanted| wanted == name);
    let is_wanted = |toolset: &&Toolset| {
        has(toolset.name)
            || (has("all") && toolset.name != super::tools::CORE)
            // What `ssh_connect` starts is read and stopped as a command.
            || (toolset.name == "commands" && has("ssh"))
            || (toolset.on_by_default && (wanted.is_empty() || has("default")))
    };
    all.iter().filter(is_wanted).collect()
}
