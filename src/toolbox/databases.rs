//! A database as two tools of a seat's.

use serde_json::json;

use super::Task;
use super::arguments::Arguments;
use crate::database::{self, Dialect, Question};
use crate::model::{ForeignTool, ToolCall, ToolResult, ToolSpec};
use crate::setup::config::{Config, Connection, DATABASE_PREFIX, Database};

const SCHEMA: &str = "schema";

pub fn specs(
    Connection { name, description, .. }: &Connection<Database>,
    dialect: Dialect,
) -> Vec<ToolSpec> {
    let spec = |tool: &str, about: String, schema| ToolSpec {
        name: format!("db_{name}__{tool}"),
        description: about.trim_end().into(),
        schema,
        foreign: Some(ForeignTool {
            server: format!("{DATABASE_PREFIX}{name}"),
            tool: tool.into(),
        }),
    };
    let table =
        json!({"type": "string", "description": "Only the tables whose names have this in them"});
    vec![
        spec(
            SCHEMA,
            format!(
                "List the tables and columns of the database {name}. {}",
                description.as_deref().unwrap_or("")
            ),
            json!({"type": "object", "properties": {"table": table}}),
        ),
        spec(
            "query",
            format!(
                "Run one read-only statement on the {dialect:?} database {name}. Rows are capped, so aggregate in SQL."
            ),
            json!({"type": "object", "properties": {"sql": {"type": "string"}}, "required": ["sql"]}),
        ),
    ]
}

/// Passes on what a call of one of these tools asks.
pub fn with_question<T>(tool: &ForeignTool, call: &ToolCall, act: impl FnOnce(Question) -> T) -> T {
    let arguments = Arguments::new(call.parsed().unwrap_or_default());
    act(question(tool, &arguments))
}

fn question<'a>(tool: &ForeignTool, arguments: &'a Arguments) -> Question<'a> {
    match tool.tool.as_str() {
        SCHEMA => Question::Schema(arguments.text("table").unwrap_or_default()),
        // `pattern` is what `query` is read as.
        _ => Question::Statement(
            arguments.text("sql").or(arguments.text("pattern")).unwrap_or_default(),
        ),
    }
}

pub(super) async fn call(
    config: &Config,
    name: &str,
    tool: &ForeignTool,
    task: &Task,
) -> Result<ToolResult, String> {
    let connection = config
        .file()
        .connection(name)
        .map_err(|_| "This tool is no longer lent. Go on without it.")?;
    let arguments = Arguments::new(task.call.parsed().unwrap_or_default());
    Ok(ToolResult::text(
        database::ask(config, &connection, question(tool, &arguments), task.room).await?.to_json(),
    ))
}
