//! Two sessions side by side, as rendered text with its differences marked.

use axum::extract::{Path, Query};
use axum::response::Response;
use serde::{Deserialize, Serialize};

use super::view::{self, Viewing};
use super::visit::{Visit, json};
use crate::engine::SessionRef;
use crate::projection::compare::{Side, word_changes};
use crate::projection::html::markdown;
use crate::report::compare::Parting;
use crate::session::Message;

#[derive(Deserialize)]
pub struct Position {
    from: Option<usize>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct ComparisonPage<'a> {
    #[serde(flatten)]
    parting: Parting,
    topic: &'a str,
    rows: Vec<[Option<ComparedSide>; 2]>,
    total: usize,
    page_size: usize,
}

/// One session's side of a row.
#[derive(Clone, Serialize)]
struct ComparedSide {
    speaker: String,
    seat: Option<usize>,
    model: Option<String>,
    /// Runs of text, each with whether only this side has it.
    runs: Vec<(String, bool)>,
    html: String,
}

pub async fn compare(
    visit: Visit,
    Path((id, other)): Path<(String, String)>,
    Query(position): Query<Position>,
) -> Response {
    visit
        .respond(move |engine, caller| {
            let read = |id| engine.sessions.read(caller, SessionRef::any(id));
            let (a, b) = (read(&id)?, read(&other)?);
            let (comparison, sides) =
                (a.compare(&b), [&a, &b].map(|view| Viewing { view, viewer: &caller.actor }));
            let rows = comparison.rows.iter().skip(position.from.unwrap_or(0)).take(view::PAGE);
            json(ComparisonPage {
                parting: Parting::of([&a, &b], &comparison),
                topic: &a.session().overview.topic,
                rows: rows.map(|row| compared(row, sides)).collect(),
                total: comparison.rows.len(),
                page_size: view::PAGE,
            })
        })
        .await
}

fn own_runs(runs: &[(Side, String)], own: Side) -> Vec<(String, bool)> {
    runs.iter()
        .filter(|(side, _)| [own, Side::Both].contains(side))
        .map(|(side, text)| (text.clone(), *side == own))
        .collect()
}

fn compared(row: &[Option<&Message>; 2], sides: [Viewing; 2]) -> [Option<ComparedSide>; 2] {
    let texts = row.map(|said| view::shown(said.map_or("", Message::text)));
    let (runs, html) =
        (word_changes(&texts[0], &texts[1]), marked(texts.each_ref().map(|text| markdown(text))));
    [(0, Side::Left), (1, Side::Right)].map(|(index, own)| {
        let said = row[index]?;
        Some(ComparedSide {
            speaker: sides[index].speaker(said),
            seat: said.turn().map(|turn| turn.asked.seat),
            model: said.turn().map(|turn| turn.asked.target.to_string()),
            runs: own_runs(&runs, own),
            html: html[index].clone(),
        })
    })
}

/// Each text with the tag that follows it. In sanitised HTML, only tags have `<`.
fn parts(html: &str) -> impl Iterator<Item = (&str, &str)> {
    html.split_inclusive('>').map(|part| part.split_at(part.find('<').unwrap_or(part.len())))
}

/// Compares the words between the tags, so that no mark breaks the markup.
fn marked(pages: [String; 2]) -> [String; 2] {
    let [left, right] =
        pages.each_ref().map(|html| String::from_iter(parts(html).map(|(text, _)| text)));
    let runs = word_changes(&left, &right);
    [(&pages[0], Side::Left, "del"), (&pages[1], Side::Right, "ins")].map(|(html, own, mark)| {
        let runs = own_runs(&runs, own);
        let (mut runs, mut run, mut out) = (runs.iter(), ("", false), String::new());
        for (mut text, tag) in parts(html) {
            while !text.is_empty() {
                if run.0.is_empty() {
                    run = runs.next().map_or((text, false), |(text, is_own)| (text, *is_own));
                }
                let (piece, rest) = text.split_at(run.0.len().min(text.len()));
                out += &if run.1 && !piece.trim().is_empty() {
                    format!("<{mark}>{piece}</{mark}>")
                } else {
                    piece.into()
                };
                (text, run.0) = (rest, &run.0[piece.len()..]);
            }
            out += tag;
        }
        out
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_stay_within_the_markup() {
        let pages =
            marked(["- We **raise** <now>\n- é", "- We **cut all** costs\n- é"].map(markdown));
        assert_eq!(
            pages[0],
            "<ul>\n<li>We <strong><del>raise</del></strong><del> &lt;now&gt;</del></li>\n<li>é</li>\n</ul>\n"
        );
        assert!(pages[1].contains("<strong><ins>cut all</ins></strong><ins> costs</ins>"));
    }
}
