//! A session in few enough characters to cost its reader little.

use std::borrow::Cow;
use std::fmt::Write;

use serde::Serialize;
use serde_with::skip_serializing_none;

use super::Keyed;
use super::panel::Outline;
use super::usage::Costs;
use crate::base::event::is_default;
use crate::base::text;
use crate::engine::View;
use crate::session::{SessionId, Status};

/// With room for a notice within 3,000.
const MOST_CHARS: usize = 2800;
const NAME_CHARS: usize = 40;

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Digest {
    session_id: SessionId,
    title: Option<String>,
    status: Status,
    #[serde(skip_serializing_if = "is_default")]
    busy: bool,
    #[serialize_always]
    conclusion: Option<String>,
    conclusion_by: Option<String>,
    /// Without it, the conclusion is only the last turn.
    summed_up: bool,
    positions: Keyed<String>,
    /// Null if nobody has said.
    #[serialize_always]
    dissent: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    unavailable: Vec<String>,
    waiting_for: Option<String>,
    pause_reason: Option<String>,
    last_error: Option<String>,
    message_count: u32,
    #[serde(flatten)]
    costs: Costs,
}

impl Digest {
    /// Every text is shortened by the same share until the whole fits.
    pub fn of(view: &View) -> Self {
        let (session, overview) = (view.session(), &view.session().overview);
        let digest = session.digest();
        let unavailable = Outline::of(session).map(|it| it.unavailable()).unwrap_or_default();
        let within = |share: usize| {
            let clip = |said: &str, chars: usize| {
                Cow::into_owned(text::clip(said, (chars * share / 100).max(8)))
            };
            let name = |seat: &str| clip(seat, 4 * NAME_CHARS);
            let positions = digest
                .positions
                .iter()
                .map(|(seat, said)| (name(seat), clip(&text::one_line(said, 300), 300)));
            Self {
                session_id: overview.id,
                title: overview.title.as_deref().map(|title| clip(title, 400)),
                status: overview.status(),
                busy: view.condition.busy,
                conclusion: digest.conclusion.as_ref().map(|(_, said)| clip(said, 2000)),
                conclusion_by: digest.conclusion.as_ref().map(|(seat, _)| name(seat)),
                summed_up: digest.is_summed_up,
                positions: positions.collect(),
                dissent: digest.dissent.as_deref().map(|dissent| clip(dissent, 900)),
                unavailable: unavailable.iter().map(|seat| name(seat)).collect(),
                waiting_for: overview.waiting_for().map(|seats| clip(&seats, 200)),
                pause_reason: overview.pause_reason.as_deref().map(|reason| clip(reason, 300)),
                last_error: overview
                    .run
                    .as_ref()
                    .and_then(|run| Some(clip(run.error.as_ref()?, 300))),
                message_count: overview.messages,
                costs: (&overview.spend).into(),
            }
        };
        let fits = |digest: &Self| super::pretty(digest).encode_utf16().count() <= MOST_CHARS;
        (1..=100).rev().step_by(3).map(within).find(fits).unwrap_or_else(|| within(0))
    }

    /// For a person, as plain text under each heading.
    pub fn sections(&self) -> Vec<(String, String)> {
        let by = self.conclusion_by.as_deref().unwrap_or_default();
        let heading = match self.summed_up {
            true => format!("Conclusion, by {by}"),
            false => format!("Last word, by {by} (nobody has summed up)"),
        };
        let mut positions = String::new();
        for (seat, position) in &self.positions.0 {
            let _ = writeln!(positions, "- {seat}: {position}");
        }
        for seat in &self.unavailable {
            let _ = writeln!(positions, "- {seat} was unavailable.");
        }
        let sections = [
            self.conclusion.clone().map(|conclusion| (heading, conclusion)),
            Some((
                "Positions".into(),
                if positions.is_empty() {
                    "Nobody has spoken.".into()
                } else {
                    positions.trim_end().into()
                },
            )),
            Some(("Dissent".into(), self.dissent.clone().unwrap_or_else(|| "Not stated.".into()))),
        ];
        sections.into_iter().flatten().collect()
    }
}
