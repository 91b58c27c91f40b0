//! What a client is told of which tool to use.

use super::connection::Connection;
use super::tools::{CORE, TOOLSETS};

/// Each need, and the calls that meet it. The first that is on is named.
const ROUTES: [(&str, [&str; 2]); 4] = [
    ("Review a change", ["review", "roundtable_review"]),
    ("Ask several models", ["ask", "roundtable_hivemind"]),
    ("Hold a discussion", ["discuss", "start_collaboration"]),
    ("Hand work to another agent", ["hand_over", "memory_add with `signal`"]),
];
/// What errors say to every face, and the tool that it takes here.
const ADVICE: [(&str, &str); 3] = [
    ("the sessions to see", "session_search"),
    ("the personas to see", "list_personas"),
    ("stop it first", "session_stop"),
];
const INTRODUCTION: &str = "Every turn is saved in the project: after an error or a restart, \
                            continue a session rather than starting it again. Wherever its id is \
                            taken, so is a unique ending of it, or `last`.";

/// Codex shows only 247 characters of the first line, and Claude Code 2,048 in all.
pub fn for_connection(connection: &Connection) -> String {
    let mut text = "Second opinions from other models.".to_owned();
    for (need, calls) in ROUTES {
        let is_on = |call: &&str| call.split(' ').take(1).any(|tool| connection.has_tool(tool));
        text.extend(calls.into_iter().find(is_on).map(|call| format!(" {need}: {call}.")));
    }
    let guidance = connection.toolsets.iter().map(|toolset| toolset.guidance);
    text.extend(std::iter::once(INTRODUCTION).chain(guidance).flat_map(|line| ["\n", line]));
    text
}

/// How to get a tool that is off. `None` if it is on, or is no tool.
pub fn how_to_enable(connection: &Connection, tool: &str) -> Option<String> {
    let mut holders = TOOLSETS.iter().filter(|it| it.tools().any(|it| it.name == tool));
    let toolset = holders.next_back().filter(|_| !connection.has_tool(tool))?.name;
    let base = if connection.has_toolset(CORE) { CORE } else { "default" };
    Some(format!("add `{toolset}` to ROUNDTABLE_TOOLSETS, as in `{base},{toolset}`"))
}

/// For advice that names a tool which this client does not have.
pub fn notice_of_missing_tool(connection: &Connection, advice: &str) -> Option<String> {
    let words = advice.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    // Names without an underscore are also plain words.
    let named = words.filter(|word| word.contains('_'));
    let meant =
        ADVICE.into_iter().filter(|(words, _)| advice.contains(words)).map(|(_, tool)| tool);
    named.chain(meant).find_map(|tool| {
        Some(format!("{tool} is off. The user can {}.", how_to_enable(connection, tool)?))
    })
}
