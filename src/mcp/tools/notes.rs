//! Notes for hooks.

use serde_json::json;

use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::tool::{Effect, Tool};
use crate::report;

const RESTART: &str = "roundtable cannot clear your context. End your turn, and ask the user to type /clear . The note then opens \
                       that conversation, if `roundtable inbox --hook` is the host's SessionStart hook.";

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "agents_restart",
        description: "When your context is nearly full, keep a note that opens your next conversation, once. Returns what the user must do.",
        params: &[Param::required("prompt", Shape::Text, "All that you will need to go on")],
        effect: Effect::Sets,
        run: |Call { engine, caller, args, .. }| {
            engine.notes.keep_for_restart(caller, &args.text("prompt")?)?;
            Ok(report::pretty(json!({"kept_for": caller.actor.agent, "next": RESTART})))
        },
    },
    Tool {
        name: "git_set_commit_message",
        description: "Keep a draft that the user's editor shows at their next `git commit`. It commits nothing, and replaces no text of theirs. Returns {kept}.",
        params: &[Param::required("message", Shape::Text, "")],
        effect: Effect::Sets,
        run: |Call { engine, caller, args, .. }| {
            let replaced = engine.notes.keep_draft(caller, &args.text("message")?)?;
            Ok(report::pretty(json!({"kept": true, "replaced_draft": replaced})))
        },
    },
];
