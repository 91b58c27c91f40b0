//! The manual, and reports of faults.

use serde_json::json;

use crate::base::{limits, text};
use crate::engine::{Error, Result};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::params::FROM;
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{capabilities, page};
use crate::report::{self, List};
use crate::setup::manual;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "product_help_index",
        description: "List the {pages} of roundtable's manual, each with its headings. Free.",
        params: &[],
        effect: Effect::Reads,
        run: |_| {
            let row = |(name, text): &(&'static str, &'static str)| json!({"page": name.trim_end_matches(".md"), "headings": manual::headings(name, text).join("; ")});
            Ok(report::pretty(List::Pages(manual::PAGES.iter().map(row).collect())))
        },
    },
    Tool {
        name: "product_help_get",
        description: "Return a page of the manual, as {text}. Free.",
        params: &[Param::required("page", Shape::Text, "From product_help_index"), FROM],
        effect: Effect::Reads,
        run: help_page,
    },
    Tool {
        name: "product_help_search",
        description: "Return the {sections} of the manual that best match some words. Free.",
        params: &[Param::required("query", Shape::Text, "")],
        effect: Effect::Reads,
        run: |Call { caller, args, .. }| {
            limits::NAME.check("The query", args.text("query")?.len())?;
            Ok(report::pretty(capabilities::search_manual(caller, &args.text("query")?)))
        },
    },
    Tool {
        name: "report_issue",
        description: "Write a redacted report of a fault in roundtable itself, with diagnostics, for the user to read and file. It sends nothing. Returns {path, report}.",
        params: &[
            Param::required("title", Shape::Text, ""),
            Param::required("description", Shape::Text, "What you did, expected and got"),
        ],
        effect: Effect::Appends,
        run: |Call { engine, caller, args, connection, .. }| {
            let toolsets = Vec::from_iter(connection.toolsets.iter().map(|it| it.name));
            let (path, report) = engine.upkeep.write_report(
                caller,
                &args.text("title")?,
                &args.text("description")?,
                &toolsets,
            )?;
            caller.notify("Nothing was sent. Ask the user to read it before they file it.");
            Ok(report::pretty(json!({"path": path, "report": report})))
        },
    },
];

fn help_page(call: &Call) -> Result<String> {
    let given = call.args.text("page")?;
    let wanted = given.trim().to_lowercase();
    let wanted = wanted
        .split('#')
        .next()
        .unwrap_or_default()
        .trim_start_matches("docs/")
        .trim_end_matches(".md");
    let found = manual::PAGES
        .iter()
        .find(|(name, _)| text::is_spelt_alike(name.trim_end_matches(".md"), wanted));
    let (name, text) = found.ok_or_else(|| Error::NotFound {
        noun: "Page",
        given: text::one_line(&given, 80),
        hint: "product_help_index lists them.".into(),
    })?;
    Ok(page::with_text(
        &call.caller,
        "page",
        text,
        call.from()?,
        |text| json!({"page": name.trim_end_matches(".md"), "text": text}),
    ))
}
