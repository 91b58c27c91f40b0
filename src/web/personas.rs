//! Personas, and editing them.

use axum::Json;
use axum::extract::Path;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::visit::{Visit, done, json};
use crate::engine::Edit;
use crate::projection::html::markdown;
use crate::report::workspace::DocumentRow;

pub async fn list(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            json(DocumentRow::all(&engine.workspace.list_personas(caller).personas))
        })
        .await
}

/// Of the files that did not load.
pub async fn problems(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            json(Vec::from_iter(
                engine
                    .upkeep
                    .load_problems(caller)
                    .into_iter()
                    .map(|it| engine.config.secrets.scrub(it)),
            ))
        })
        .await
}

pub async fn one(visit: Visit, Path(name): Path<String>) -> Response {
    visit
        .respond(move |engine, caller| {
            let persona = engine.workspace.persona(caller, &name)?;
            let mut page = json!(DocumentRow::of(&name, &persona));
            (page["html"], page["content"], page["version"]) = (
                markdown(persona.prompt()).into(),
                persona.text.verbatim().into(),
                persona.version().into(),
            );
            json(page)
        })
        .await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewText {
    content: String,
    /// That it was written over. Empty for a new persona.
    version: String,
    #[serde(default)]
    dry_run: bool,
}

pub async fn save(
    visit: Visit,
    Path(name): Path<String>,
    Json(NewText { content, version, dry_run }): Json<NewText>,
) -> Response {
    visit
        .respond(move |engine, caller| {
            let saved = engine.workspace.save_persona(
                caller,
                &Edit { name, content, description: None, dry_run, based_on: Some(version) },
            )?;
            done(caller, json!({"name": saved.name, "source": saved.source, "diff": saved.diff}))
        })
        .await
}
