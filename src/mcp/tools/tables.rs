//! Saved tables.

use crate::engine::{Error, Result, TableCall, TableStart};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::params::{BACKGROUND, BUDGET, CONTEXT, DETAIL, FILES};
use crate::mcp::runs;
use crate::mcp::tool::{Effect, Tool};

use crate::report::table::TableRow;
use crate::session::Kind;
use crate::table::Table;

pub const TOOLS: &[Tool] = &[Tool {
    name: "run_table",
    description: "Start a saved table: a discussion, panel or review whose seats and settings are \
                  in a file. Costs and returns what its format does. With no name, lists them, free.",
    params: &[
        Param::optional("name", Shape::Text, ""),
        Param::optional("topic", Shape::Text, ""),
        Param::optional("set", Shape::List, "Each parameter=value"),
        Param::optional("with", Shape::List, "Each key=value, to override the file"),
        BACKGROUND,
        Param::optional("agents", Shape::List, "").unlisted(),
        FILES.unlisted(),
        CONTEXT.unlisted(),
        BUDGET.unlisted(),
        DETAIL.unlisted(),
    ],
    effect: Effect::Spends,
    run,
}];

fn run(call: &Call) -> Result<String> {
    let Call { engine, caller, args, .. } = call;
    let Some(name) = args.word("name")? else {
        let tables = engine.workspace.tables(caller);
        return Ok(crate::report::pretty(Vec::from_iter(tables.iter().map(TableRow::of))));
    };
    let mut flags = Table::default();
    for key in ["agents", FILES.name, CONTEXT.name, BUDGET.name] {
        let given = if key == CONTEXT.name { vec![args.text(key)?] } else { args.paths(key)? };
        flags.set_verbatim(key, &given).map_err(Error::Invalid)?;
    }
    for pair in pairs(call, "with")? {
        let (key, value) = pair.split_once('=').unwrap_or((&pair, "true"));
        flags.set_verbatim(key, &[value.into()]).map_err(Error::Invalid)?;
    }
    let asked =
        TableCall { name, topic: args.word("topic")?, settings: pairs(call, "set")?, flags };
    start(call, &asked)
}

pub fn start(call: &Call, asked: &TableCall) -> Result<String> {
    let Call { engine, caller, .. } = call;
    let table = engine.workspace.table_to_run(&engine.workspace.table(&asked.name)?, asked)?;
    let outcome = match engine.runs.start_table(caller, &table)? {
        TableStart::Review(start) => {
            let terms = super::review::Terms {
                min_answers: table.min_answers(),
                creates_tickets: table.is_on("create_tickets"),
            };
            return super::review::finish(call, start, terms);
        }
        TableStart::Session(run) if table.kind() == Kind::Panel => {
            return super::panels::hear(call, *run);
        }
        TableStart::Session(run) => call.drive_or_detach(*run)?,
    };
    if table.kind() == Kind::Team {
        return Ok(super::teams::result(call, &outcome));
    }
    Ok(runs::continued(call, &outcome))
}

/// One text is one pair, since its value may have commas.
pub fn pairs(call: &Call, name: &str) -> Result<Vec<String>> {
    match call.args.json(name)?.as_deref() {
        Some(serde_json::Value::String(pair)) => Ok(vec![pair.clone()]),
        _ => call.args.list(name),
    }
}
