//! Triggers and their fires. None is saved or approved here.

use axum::Json;
use axum::extract::Path;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::visit::{Visit, done};
use crate::report::trigger::TriggerRow;

const FIRES: usize = 20;

pub async fn list(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            let all = engine.triggers.list(caller);
            done(
                caller,
                json!({"triggers": Vec::from_iter(all.iter().map(|it| TriggerRow::of(it, FIRES)))}),
            )
        })
        .await
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Run,
    Pause,
    Resume,
}

pub async fn act(visit: Visit, Path(name): Path<String>, Json(action): Json<Action>) -> Response {
    visit
        .respond(move |engine, caller| {
            match action {
                Action::Run => engine.triggers.run(caller, &name)?.spawn()?,
                Action::Pause => drop(engine.triggers.pause(caller, &name)?),
                Action::Resume => drop(engine.triggers.resume(caller, &name)?),
            }
            done(caller, json!({}))
        })
        .await
}
