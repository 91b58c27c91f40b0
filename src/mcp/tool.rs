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

/// The toolsets that `ROUNDTABLE_TOOLSETS` asks for.
pub fn enabled(
    all: &'static [Toolset],
    env: &Env,
    mut warn: impl FnMut(&str),
) -> Vec<&'static Toolset> {
    let names: Vec<&str> = all.iter().map(|toolset| toolset.name).collect();
    let mut wanted: Vec<String> =
        env.list("ROUNDTABLE_TOOLSETS").map(str::to_ascii_lowercase).collect();
    let is_known = |name: &str| ["all", "default"].contains(&name) || names.contains(&name);
    for unknown in wanted.extract_if(.., |name| !is_known(name)) {
        warn(&format!(
            "ROUNDTABLE_TOOLSETS: `{unknown}` is ignored. Use `all`, or any of default, {}.",
            names.join(", ")
        ));
    }
    let has = |name: &str| wanted.iter().any(|wanted| wanted == name);
    let is_wanted = |toolset: &&Toolset| {
        has("all")
            || has(toolset.name)
 // What `ssh_connect` starts is read and stopped as a command.
 || (toolset.name == "commands" && has("ssh"))
            || (toolset.on_by_default && (wanted.is_empty() || has("default")))
    };
    all.iter().filter(is_wanted).collect()
}
