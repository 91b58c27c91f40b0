//! A browser. Each tool is one of the Playwright MCP server's.

use serde_json::{Value, json};

use crate::engine::{Error, Result};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::tool::{Effect, Tool};
use crate::os::lock::locked;

const TARGET: Param =
    Param::required("target", Shape::Text, "A ref from browser_get_state, or a CSS selector");
const LEVELS: &[&str] = &["info", "error", "warning", "debug"];

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "browser_navigate",
        description: "Open a URL in your own browser. Returns its address and title; browser_get_state has what is on it.",
        params: &[Param::required("url", Shape::Text, "")],
        effect: Effect::Ends,
        run: |call| relay(call, "browser_navigate", json!({"url": call.args.text("url")?})),
    },
    Tool {
        name: "browser_get_state",
        description: "Return the page as a tree of roles and texts, with a ref for each element.",
        params: &[],
        effect: Effect::ReadsOutside,
        run: |call| relay(call, "browser_snapshot", json!({})),
    },
    Tool {
        name: "browser_click",
        description: "Click an element. Returns what became of the page.",
        params: &[TARGET],
        effect: Effect::Ends,
        run: |call| relay(call, "browser_click", json!({"target": call.args.text(TARGET.name)?})),
    },
    Tool {
        name: "browser_type",
        description: "Fill a field with a text. Returns what became of the page.",
        params: &[
            TARGET,
            Param::required("text", Shape::Text, ""),
            Param::optional("submit", Shape::Flag, "Then press Enter"),
        ],
        effect: Effect::Ends,
        run: |call @ Call { args, .. }| {
            relay(
                call,
                "browser_type",
                json!({"target": args.text(TARGET.name)?, "text": args.text("text")?, "submit": args.flag("submit")?}),
            )
        },
    },
    Tool {
        name: "browser_screenshot",
        description: "Return a picture of the page. To act on it, use browser_get_state.",
        params: &[Param::optional("full_page", Shape::Flag, "").or_camel_case()],
        effect: Effect::ReadsOutside,
        run: |call| {
            relay(
                call,
                "browser_take_screenshot",
                json!({"type": "png", "scale": "css", "fullPage": call.args.flag("full_page")?}),
            )
        },
    },
    Tool {
        name: "browser_evaluate",
        description: "Run JavaScript in the page, and return its value.",
        params: &[Param::required("function", Shape::Text, "Such as () => document.title")],
        effect: Effect::Ends,
        run: |call| evaluate(call, &call.args.text("function")?),
    },
    Tool {
        name: "browser_get_logs",
        description: "Return the page's console messages, from a level up.",
        params: &[Param::optional("level", Shape::OneOf(LEVELS), "Default info")],
        effect: Effect::ReadsOutside,
        run: |call| {
            let level = if call.args.word("level")?.is_some() {
                call.args.choice("level")?
            } else {
                LEVELS[0]
            };
            relay(call, "browser_console_messages", json!({"level": level}))
        },
    },
    Tool {
        name: "browser_wait_for",
        description: "Wait until a text appears or goes, or for some seconds. Returns when it has.",
        params: &[
            Param::optional("text", Shape::Text, ""),
            Param::optional("text_gone", Shape::Text, "").or_camel_case(),
            Param::optional("seconds", Shape::Number, ""),
        ],
        effect: Effect::ReadsOutside,
        run: |call @ Call { args, .. }| {
            relay(
                call,
                "browser_wait_for",
                json!({"text": args.word("text")?, "textGone": args.word("text_gone")?, "time": args.number("seconds")?}),
            )
        },
    },
    Tool {
        name: "browser_go_back",
        description: "Go to the previous page. Returns its address and title.",
        params: &[],
        effect: Effect::Ends,
        run: |call| relay(call, "browser_navigate_back", json!({})),
    },
    Tool {
        name: "browser_go_forward",
        description: "Undo browser_go_back. Returns the page's address and title.",
        params: &[],
        effect: Effect::Ends,
        run: |call| evaluate(call, "() => history.forward()"),
    },
    Tool {
        name: "browser_reload",
        description: "Load the page again. Returns when it has.",
        params: &[],
        effect: Effect::Ends,
        run: |call| evaluate(call, "() => location.reload()"),
    },
];

fn evaluate(call: &Call, function: &str) -> Result<String> {
    relay(call, "browser_evaluate", json!({"function": function}))
}

fn relay(
    Call { engine, caller, images, .. }: &Call,
    tool: &str,
    mut arguments: Value,
) -> Result<String> {
    arguments.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    let result = engine.connections.browse(caller, tool, &arguments, page::PIECE_CHARS)?;
    locked(images).extend(result.media);
    // The server's files are in a folder of its own.
    let lines = result.text.lines().filter(|line| {
        !line.contains(".playwright-mcp/") && *line != "### Snapshot" || tool == "browser_snapshot"
    });
    let text = Vec::from_iter(lines).join("\n");
    if result.is_error { Err(Error::Setup(text)) } else { Ok(text) }
}
