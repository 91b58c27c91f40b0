//! A review's findings, for people and for programs.

mod machines;
mod prose;

pub use machines::{github, rdjsonl, sarif};
pub use prose::{markdown, text};
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::base::event::is_default;
use crate::base::text::{clip, counted, one_line};
use crate::session::format::review::events::{Finding, LeftOut, Severity, Verdict};
use crate::session::{Session, SessionId};
use crate::workspace::Dismissals;

const NAMED_FILES: usize = 20;

#[derive(Clone, Default, Serialize)]
pub struct ReviewResult {
    /// Null if there was nothing to review.
    pub review_id: Option<SessionId>,
    pub complete: bool,
    pub findings: Vec<FindingRow>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// All but the findings that are open.
#[skip_serializing_none]
#[derive(Clone, Default, Serialize)]
pub struct Rest {
    #[serde(skip_serializing_if = "is_default")]
    pub gone: Vec<Closed>,
    #[serde(skip_serializing_if = "is_default")]
    pub dismissed: Vec<Closed>,
    #[serde(skip_serializing_if = "is_default")]
    refuted: usize,
    #[serde(skip_serializing_if = "is_default")]
    set_aside: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: Vec<Explained>,
    #[serde(skip_serializing_if = "is_default")]
    pub unreviewed: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    unanswered: Vec<Explained>,
    /// Why it is not complete.
    incomplete: Option<String>,
    base: Option<String>,
    head: Option<String>,
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    unknown_cost_calls: u64,
    #[serde(skip)]
    cost: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct FindingRow {
    pub id: String,
    path: String,
    line: usize,
    end_line: Option<usize>,
    pub severity: Severity,
    title: String,
    quote: String,
    /// Its code is among the removed lines.
    #[serde(skip_serializing_if = "is_default")]
    removed: bool,
    why: String,
    fix: Option<String>,
    seats: Vec<String>,
    status: Verdict,
    examined_by: Option<String>,
    evidence: Option<String>,
    /// How the seats after the first have put it.
    #[serde(skip_serializing_if = "is_default")]
    also: Vec<String>,
    /// `new` or `still_open`, if the branch has had a review before.
    history: Option<&'static str>,
}

/// A finding that is no longer open.
#[derive(Clone, PartialEq, Serialize)]
pub struct Closed {
    id: String,
    path: String,
    severity: Severity,
    title: String,
    why: String,
}

/// A file or a seat, and what became of it.
#[derive(Clone, PartialEq, Serialize)]
pub struct Explained {
    name: String,
    why: String,
}

fn closed(Finding { id, claim, .. }: &Finding, why: String) -> Closed {
    Closed {
        id: id.clone(),
        path: claim.path.clone(),
        severity: claim.severity,
        title: claim.title.clone(),
        why,
    }
}

impl ReviewResult {
    /// For a change of which no seat would get anything.
    pub fn empty(left_out: &[LeftOut]) -> Self {
        let unreviewed =
            Vec::from_iter(left_out.iter().filter(|it| it.is_missed).map(|it| it.path.clone()));
        let left_out = left_out
            .iter()
            .map(|it| Explained { name: it.path.clone(), why: it.why.clone() })
            .collect();
        let incomplete = (!unreviewed.is_empty()).then(|| unread(&unreviewed));
        Self {
            complete: incomplete.is_none(),
            rest: Rest { left_out, unreviewed, incomplete, ..Rest::default() },
            ..Self::default()
        }
    }

    /// `None` for a session that has no change.
    pub fn of(session: &Session, dismissals: &Dismissals, min_answers: usize) -> Option<Self> {
        let (review, coverage, overview) =
            (session.review.as_deref()?, session.coverage()?, &session.overview);
        let has_history = review.checked.as_ref().is_some_and(|it| it.previous.is_some());
        let row = |(index, finding): &(usize, &Finding)| {
            let (claim, given) = (finding.claim.clone(), review.verdicts.get(index));
            FindingRow {
                id: finding.id.clone(),
                end_line: Some(finding.end_line).filter(|end| *end > claim.line),
                path: claim.path,
                line: claim.line,
                severity: claim.severity,
                title: claim.title,
                quote: claim.quote,
                removed: finding.is_removed,
                why: claim.why,
                fix: Some(claim.fix).filter(|it| !it.is_empty()),
                seats: finding.seats.clone(),
                status: review.verdict(*index),
                examined_by: given.map(|it| it.seat.clone()),
                evidence: given.map(|it| it.why.clone()).filter(|it| !it.is_empty()),
                also: finding.also.clone(),
                history: has_history.then_some(if finding.was_open { "still_open" } else { "new" }),
            }
        };
        let standing = review.standing_findings();
        let dismissed = standing.iter().filter_map(|(_, it)| {
            dismissals.get(&it.id).map(|(user, by)| closed(it, format!("{user}: {}", by.reason)))
        });
        let gone = review
            .checked
            .iter()
            .flat_map(|it| &it.earlier)
            .filter(|it| review.is_gone(it, &coverage));
        let gone = gone.map(|it| {
            closed(
                &it.finding,
                if it.is_unchanged {
                    "not raised again, though its code is unchanged"
                } else {
                    "its code has changed"
                }
                .into(),
            )
        });
        let unreviewed = Vec::from_iter(coverage.unreviewed.iter().map(|path| (*path).to_owned()));
        let incomplete = match &overview.pause_reason {
            _ if coverage.is_complete(min_answers) => None,
            Some(reason) if !coverage.is_finished => Some(reason.clone()),
            _ if !coverage.is_finished => Some("It has not run to its end.".into()),
            _ if !unreviewed.is_empty() => Some(unread(&unreviewed)),
            _ => Some(format!(
                "It has {} of the {min_answers} that are needed.",
                counted(coverage.answers, "readable answer")
            )),
        };
        Some(Self {
            review_id: Some(overview.id),
            complete: incomplete.is_none(),
            findings: standing
                .iter()
                .filter(|(_, it)| !dismissals.contains_key(&it.id))
                .map(row)
                .collect(),
            rest: Rest {
                gone: gone.collect(),
                dismissed: dismissed.collect(),
                refuted: review.findings().len() - standing.len(),
                set_aside: review.checked.as_ref().map_or(0, |it| it.set_aside),
                unanswered: coverage
                    .absent
                    .iter()
                    .map(|(seat, why)| Explained { name: (*seat).into(), why: one_line(why, 400) })
                    .collect(),
                unreviewed,
                incomplete,
                base: review.change.base.clone(),
                head: review.change.head.clone(),
                cost_usd: overview.spend.usd(),
                unknown_cost_calls: overview.spend.unknown_calls,
                cost: Some(overview.spend.to_string()),
                ..Self::empty(&review.change.left_out).rest
            },
        })
    }

    /// Cuts each long text to `chars`, and leaves out what a reader can do without.
    pub fn shorten(&mut self, chars: usize) {
        for finding in &mut self.findings {
            finding.evidence = None;
            for text in [&mut finding.quote, &mut finding.why]
                .into_iter()
                .chain(&mut finding.fix)
                .chain(&mut finding.also)
            {
                *text = clip(text, chars).into();
            }
        }
        self.rest.left_out.truncate(NAMED_FILES);
        self.rest.unreviewed.truncate(NAMED_FILES);
        self.rest.gone.truncate(NAMED_FILES);
        self.rest.dismissed.truncate(NAMED_FILES);
    }

    /// What was not reviewed, who did not answer, and the cost.
    pub fn closing_line(&self) -> String {
        let rest = &self.rest;
        let counts = [
            (rest.refuted, "refuted"),
            (rest.dismissed.len(), "dismissed"),
            (rest.set_aside, "set aside for a quote that is not in the code"),
        ];
        let counts = counts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("; {count} {what}"));
        let mut parts = Vec::from_iter(
            rest.incomplete.iter().map(|why| format!("The review is incomplete. {why}")),
        );
        parts.extend(match self.review_id {
            Some(_) => Some(format!(
                "{}{}.",
                counted(self.findings.len(), "finding"),
                String::from_iter(counts)
            )),
            None => self.complete.then(|| "There is nothing to review.".into()),
        });
        let left_out =
            Vec::from_iter(rest.left_out.iter().map(|it| format!("{} ({})", it.name, it.why)));
        parts.extend(
            (!left_out.is_empty()).then(|| format!("Not reviewed: {}.", some_of(&left_out))),
        );
        parts.extend(
            rest.unanswered
                .iter()
                .map(|it| format!("No answer from {}: {}.", it.name, it.why.trim_end_matches('.'))),
        );
        parts.extend(
            rest.cost.iter().zip(self.review_id).map(|(cost, id)| format!("Cost: {cost}. {id}")),
        );
        one_line(&parts.join(" "), 4000)
    }
}

fn unread(paths: &[String]) -> String {
    format!("No seat has read all of {}.", some_of(paths))
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(NAMED_FILES) {
        Some((first, rest @ [_, ..])) => format!("{}, and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

impl FindingRow {
    /// Who raised it, and what came of examining it.
    pub fn standing(&self) -> String {
        let raised = if self.seats.is_empty() {
            "Found without a model".into()
        } else {
            format!("Raised by {}", self.seats.join(", "))
        };
        match (&self.examined_by, self.status) {
            (Some(seat), Verdict::Confirmed) => format!("{raised}; confirmed by {seat}."),
            (Some(seat), _) => format!("{raised}; {seat} could not verify it."),
            (None, _) if self.seats.is_empty() => format!("{raised}."),
            (None, _) => format!("{raised}; not verified."),
        }
    }

    /// All but its place and its quote, for a format that shows those itself.
    fn message(&self) -> String {
        let also = self.also.iter().map(|other| format!("\n\nAlso: {other}"));
        let fix = also.chain(self.fix.iter().map(|fix| format!("\n\nFix: {fix}")));
        format!(
            "{}\n\n{}{}\n\n{} ({}, {})",
            self.title,
            self.why,
            String::from_iter(fix),
            self.standing(),
            self.severity.name(),
            self.id
        )
    }
}
