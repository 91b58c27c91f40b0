//! What this server can do, taken from its registry, and its manual.

use serde_json::{Value, json};

use super::tool::{Effect, Toolset};
use super::tools::TOOLSETS;
use crate::base::{limits, text};
use crate::engine::{Caller, Engine, Result};
use crate::layout;
use crate::model::Provider;
use crate::report::{Object, object};
use crate::setup::manual;

const OVERVIEW_TOPICS: [&str; 4] = ["", "tools", "runtime", "overview"];
const MOST_SECTIONS: usize = 3;
const MOST_PROBLEMS: usize = 20;
const SECTION_CHARS: usize = 8000;

pub fn describe(
    engine: &Engine,
    caller: &Caller,
    enabled: &[&Toolset],
    topic: &str,
) -> Result<Value> {
    limits::NAME.check("The topic", topic.len())?;
    if !OVERVIEW_TOPICS.contains(&topic.trim().to_lowercase().as_str()) {
        let row = |it: &manual::Section| json!({"page": it.page, "heading": it.heading, "text": text::clip(it.text, SECTION_CHARS)});
        let sections: Vec<Value> =
            manual::search(topic).iter().take(MOST_SECTIONS).map(row).collect();
        if sections.is_empty() {
            caller.notify("The manual has none of those words. Try others.");
        }
        return Ok(json!({"sections": sections}));
    }
    let is_on = |toolset: &&Toolset| enabled.iter().any(|on| on.name == toolset.name);
    let access = |effect| match effect {
        Effect::Reads => "read",
        Effect::Discards | Effect::Ends => "destructive",
        _ => "write",
    };
    let family = |toolset: &Toolset| {
        (
            toolset.name.to_owned(),
            toolset
                .tools()
                .map(|tool| (tool.name.to_owned(), access(tool.effect).into()))
                .collect::<Object>()
                .into(),
        )
    };
    let off = |toolset: &Toolset| json!({"toolset": toolset.name, "why": "It is not in ROUNDTABLE_TOOLSETS.", "tools": toolset.tools().map(|tool| tool.name).collect::<Vec<_>>()});
    let unusable = |provider: Provider| {
        let why = engine.upkeep.why_unusable(provider)?;
        Some(json!({"provider": provider, "why": why}))
    };
    Ok(object(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "store_format": layout::FORMAT,
        "protocol_versions": rmcp::model::ProtocolVersion::KNOWN_VERSIONS,
        "you": {"user": caller.actor.user, "agent": caller.actor.agent, "role": caller.role},
        "tools": TOOLSETS.iter().filter(is_on).map(family).collect::<Object>(),
        "switched_off": TOOLSETS.iter().filter(|it| !is_on(it)).map(off).chain(Provider::ALL.into_iter().filter_map(unusable)).collect::<Vec<_>>(),
        "failed_to_load": engine.upkeep.load_problems(caller).iter().take(MOST_PROBLEMS).map(|it| text::clip(it, 600)).collect::<Vec<_>>(),
        "manual": manual::PAGES.iter().map(|(page, _)| page.trim_end_matches(".md")).collect::<Vec<_>>(),
    })).into())
}
