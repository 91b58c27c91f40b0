//! What the form for a new session offers, and what it starts. It is a table's keys, as `run` takes them.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::visit::{Visit, done, json};
use crate::engine::{Error, ReviewStart, SavedTable, TableCall, TableStart};
use crate::model::Provider;
use crate::report::review::ReviewResult;
use crate::report::setup::ModelRow;
use crate::report::table::TableRow;
use crate::setup::config::{DATABASE_PREFIX, Database, READ};
use crate::table::Table;
use crate::table::keys::{FORMATS, KEYS, Key, Shape};
use crate::token::Role;

fn describe(key: &Key) -> serde_json::Value {
    let takes_it =
        |format: &&str| key.kinds.is_empty() || key.kinds.contains(&Table::kind_of(format));
    let (input, options) = match key.shape {
        Shape::Flag => ("checkbox", &[][..]),
        Shape::OneOf(options) => ("select", options),
        Shape::Count | Shape::Seconds | Shape::Dollars | Shape::Temperature | Shape::Tokens => {
            ("number", &[][..])
        }
        _ => ("text", &[][..]),
    };
    json!({"about": key.about, "input": input, "options": options, "formats": Vec::from_iter(FORMATS.into_iter().filter(takes_it))})
}

pub async fn choices(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            let table = |saved: &SavedTable| {
                let mut row = json!(TableRow::of(saved));
                (row["fields"], row["needsTopic"]) = (saved.table.to_fields().into(), saved.table.needs_topic().into());
                row
            };
            let (tables, file) = (Vec::from_iter(engine.workspace.tables(caller).iter().map(table)), engine.config.file());
            let servers = file.servers.iter().filter(|(_, it)| it.as_ref().is_ok_and(|it| !it.tools.is_empty() && (it.is_on_hub || !caller.is_remote())));
            let databases = engine.connections.list::<Database>(caller).into_iter().map(|it| format!("{DATABASE_PREFIX}{}", it.name));
            let choices = json!({
                "keys": BTreeMap::from_iter(KEYS.iter().map(|key| (key.name, describe(key)))),
                "tables": tables,
                "personas": Vec::from_iter(engine.workspace.list_personas(caller).personas.into_iter().map(|(name, _)| name)),
                "tools": Vec::from_iter([READ.into()].into_iter().chain(servers.map(|(name, _)| name.clone())).chain(databases)),
                "scope": engine.access.default_scope(caller),
                "budget": engine.config.budget_usd,
            });
            done(caller, choices)
        })
        .await
}

/// It asks each provider, and so may take seconds.
pub async fn models(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            caller.require(Role::Editor)?;
            let is_allowed = |seat: &str| {
                !caller.is_remote()
                    || engine.config.allows_remote_clis
                    || !seat
                        .split(':')
                        .next()
                        .and_then(|it| it.parse().ok())
                        .is_some_and(Provider::is_cli)
            };
            let models = Vec::from_iter(
                ModelRow::all(engine, "").into_iter().filter(|it| is_allowed(&it.seat)),
            );
            let keys = Vec::from_iter(Provider::key_variables());
            let env_file = engine
                .config
                .env
                .find_file()
                .or(engine.config.env.config_folder().map(|it| it.join(".env")))
                .filter(|_| !caller.is_remote());
            json(json!({"models": models, "keyVariables": keys, "envFile": env_file}))
        })
        .await
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NewSession {
    /// A saved one, which `fields` override.
    table: Option<String>,
    topic: Option<String>,
    parameters: BTreeMap<String, String>,
    fields: BTreeMap<String, Vec<String>>,
}

/// Its run goes on behind the answer.
pub async fn start(
    visit: Visit,
    Json(NewSession { table, topic, parameters, fields }): Json<NewSession>,
) -> Response {
    visit
        .respond(move |engine, caller| {
            caller.require(Role::Editor)?;
            let settings =
                parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let mut call = TableCall {
                topic: topic.filter(|it| !it.trim().is_empty()),
                settings,
                ..TableCall::default()
            };
            fields
                .iter()
                .try_for_each(|(key, values)| call.flags.set_verbatim(key, values))
                .map_err(Error::Invalid)?;
            let table = match table {
                Some(name) => {
                    engine.workspace.table_to_run(&engine.workspace.table(&name)?, &call)?
                }
                None => Table::default()
                    .filled(&call.flags, call.topic.as_deref(), &[])
                    .map_err(Error::Invalid)?,
            };
            let id = match engine.runs.start_table(caller, &table)? {
                TableStart::Session(run) | TableStart::Review(ReviewStart::Due(run)) => {
                    run.spawn_new()?
                }
                TableStart::Review(ReviewStart::Known(view)) => view.session().overview.id,
                TableStart::Review(ReviewStart::Empty(left_out)) => {
                    return Err(Error::Invalid(ReviewResult::empty(&left_out).closing_line()));
                }
            };
            done(caller, json!({"sessionId": id}))
        })
        .await
}
