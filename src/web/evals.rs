//! The reports of evaluations.

use axum::extract::Path;
use axum::response::Response;
use serde_json::json;

use super::visit::{Visit, json};

pub async fn list(visit: Visit) -> Response {
    visit
        .respond(|engine, caller| {
            let reports = engine.evals.reports(caller)?.into_iter();
            json(Vec::from_iter(reports.map(|it| json!({"id": it.id, "source": it.source, "at": it.at, "cases": it.report.cases, "complete": it.report.complete, "verdict": it.report.verdict}))))
        })
        .await
}

pub async fn one(visit: Visit, Path(id): Path<String>) -> Response {
    visit.respond(move |engine, caller| json(engine.evals.report(caller, &id)?)).await
}
