//! Read-only SQL.

use crate::database::Question;
use crate::engine::Result;
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::page;
use crate::mcp::tool::{Effect, Tool};
use crate::report::connection::ConnectionRow;
use crate::report::{self, List};
use crate::setup::config::ConnectionKind;

pub const CONNECTION: Param = Param::required("connection", Shape::Text, "Its name");
pub const NAME: Param = Param::required("name", Shape::Text, "");
pub const DESCRIPTION: Param = Param::optional("description", Shape::Text, "");
pub const REASON: Param = Param::optional("reason", Shape::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "db_list",
        description: "List the databases that the user has declared, each with its dialect and limits. Free. Returns {connections}.",
        params: &[],
        effect: Effect::Reads,
        run: |Call { engine, caller, .. }| {
            Ok(report::pretty(List::Connections(page::first_rows(
                caller,
                ConnectionRow::databases(engine, caller),
            ))))
        },
    },
    Tool {
        name: "db_schema",
        description: "Return a database's tables and views, each with its columns and keys. Call it before db_query.",
        params: &[CONNECTION, Param::optional("table", Shape::Text, "Part of a name")],
        effect: Effect::ReadsOutside,
        run: |call| ask(call, Question::Schema(&call.args.text("table")?)),
    },
    Tool {
        name: "db_query",
        description: "Run one statement that only reads. Returns {columns, rows, truncated}, each value as text or null. Rows are capped, so aggregate in SQL.",
        params: &[CONNECTION, Param::required("sql", Shape::Text, "")],
        effect: Effect::ReadsOutside,
        run: |call| ask(call, Question::Statement(&call.args.text("sql")?)),
    },
    Tool {
        name: "db_connection_new",
        description: "Propose a database for the user to approve; adds nothing. Never pass a URL or a password. Returns {proposal}.",
        params: &[
            NAME,
            Param::optional("url_env", Shape::Text, "The variable that has its URL")
                .or_camel_case(),
            Param::optional("path", Shape::Text, "Or a SQLite file's absolute path"),
            DESCRIPTION,
            REASON,
        ],
        effect: Effect::Appends,
        run: |call| propose(call, ConnectionKind::Db, &["url_env", "path", DESCRIPTION.name]),
    },
];

fn ask(Call { engine, caller, args, .. }: &Call, question: Question) -> Result<String> {
    Ok(engine
        .connections
        .ask(caller, &args.text(CONNECTION.name)?, question, page::PIECE_CHARS)?
        .to_json())
}

pub fn propose(
    Call { engine, caller, args, .. }: &Call,
    kind: ConnectionKind,
    keys: &[&str],
) -> Result<String> {
    let given =
        keys.iter().filter_map(|key| args.word(key).map(|value| Some((*key, value?))).transpose());
    let id = engine.connections.propose(
        caller,
        kind,
        &args.text(NAME.name)?,
        &given.collect::<Result<Vec<_>>>()?,
        &args.text(REASON.name)?,
    )?;
    Ok(report::pretty(serde_json::json!({"proposal": id})))
}
