//! What this server can do, taken from its registry, and its manual.

use super::tool::{Effect, Toolset};
use super::tools::TOOLSETS;
use crate::base::{limits, text};
use crate::engine::{Caller, Engine, Result};
use crate::layout;
use crate::model::Provider;
use crate::report::setup::{
    Capabilities, Identity, ManualSection, ServerOverview, SwitchedOff, ToolAccess,
};
use crate::setup::manual;

const OVERVIEW_TOPICS: [&str; 4] = ["", "tools", "runtime", "overview"];
const MOST_SECTIONS: usize = 3;
const MOST_PROBLEMS: usize = 20;
const PROBLEM_CHARS: usize = 600;
const SECTION_CHARS: usize = 8000;

pub fn describe(
    engine: &Engine,
    caller: &Caller,
    enabled: &[&Toolset],
    topic: &str,
) -> Result<Capabilities> {
    limits::NAME.check("The topic", topic.len())?;
    if OVERVIEW_TOPICS.contains(&topic.trim().to_lowercase().as_str()) {
        return Ok(Capabilities::Overview(overview(engine, caller, enabled).into()));
    }
    Ok(search_manual(caller, topic))
}

pub fn search_manual(caller: &Caller, topic: &str) -> Capabilities {
    let row = |it: &manual::Section| ManualSection {
        page: it.page,
        heading: it.heading,
        text: text::clip(it.text, SECTION_CHARS).into(),
    };
    let sections: Vec<_> = manual::search(topic).iter().take(MOST_SECTIONS).map(row).collect();
    if sections.is_empty() {
        caller.notify("The manual has none of those words. Try others.");
    }
    Capabilities::Manual { sections }
}

fn overview(engine: &Engine, caller: &Caller, enabled: &[&Toolset]) -> ServerOverview {
    let (on, off): (Vec<_>, Vec<_>) =
        TOOLSETS.iter().partition(|toolset| enabled.iter().any(|on| on.name == toolset.name));
    let access = |effect| match effect {
        Effect::Reads | Effect::ReadsOutside => ToolAccess::Read,
        Effect::Discards | Effect::Ends => ToolAccess::Destructive,
        Effect::Appends | Effect::Sets | Effect::Spends => ToolAccess::Write,
    };
    let family = |toolset: &Toolset| {
        (toolset.name, toolset.tools().map(|tool| (tool.name, access(tool.effect))).collect())
    };
    let off = off.into_iter().map(|toolset| SwitchedOff::Toolset {
        toolset: toolset.name,
        why: "It is not in ROUNDTABLE_TOOLSETS. Add it there, and restart the server.",
        purpose: toolset.guidance,
        tools: toolset.tools().map(|tool| tool.name).collect(),
    });
    let unusable = Provider::ALL.into_iter().filter_map(|provider| {
        Some(SwitchedOff::Provider { provider, why: engine.upkeep.why_unusable(provider)? })
    });
    let problems = engine.upkeep.load_problems(caller);
    ServerOverview {
        version: env!("CARGO_PKG_VERSION"),
        store_format: layout::FORMAT,
        protocol_versions: rmcp::model::ProtocolVersion::KNOWN_VERSIONS
            .iter()
            .map(ToString::to_string)
            .collect(),
        you: Identity::of(caller),
        tools: on.into_iter().map(family).collect(),
        switched_off: off.chain(unusable).collect(),
        failed_to_load: problems
            .iter()
            .take(MOST_PROBLEMS)
            .map(|it| text::clip(it, PROBLEM_CHARS).into())
            .collect(),
        manual: manual::PAGES.iter().map(|(page, _)| page.trim_end_matches(".md")).collect(),
    }
}
