//! What a review has come to.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::events::{Earlier, Finding, Span, Verdict};
use super::standing::{Part, Standing};
use crate::base::text;
use crate::session::Session;

/// How much of the change the seats have answered for.
pub struct Coverage<'a> {
    /// The fewest readable answers that any part of it has.
    pub answers: usize,
    /// The files of which no seat has read all.
    pub unreviewed: Vec<&'a str>,
    /// Each seat that has not answered for all of it, and why.
    pub absent: Vec<(&'a str, &'a str)>,
    /// Some of those met an error, which may have passed.
    pub has_errors: bool,
    pub is_finished: bool,
}

impl Coverage<'_> {
    pub fn is_complete(&self, min_answers: usize) -> bool {
        self.is_finished && self.unreviewed.is_empty() && self.answers >= min_answers
    }
}

impl Session {
    pub fn coverage(&self) -> Option<Coverage<'_>> {
        let standing = Standing::of(self)?;
        let change = &standing.review.change;
        let (mut answers, mut absent) = (vec![0; change.hunks.len()], Vec::new());
        let (examiners, mut has_errors) = (standing.failed_examiners(), false);
        for (seat, seated) in self.overview.seats.iter().enumerate() {
            let mut why = None;
            let examinations =
                examiners.iter().filter(|it| it.0 == seat).map(|it| (Span::default(), it.1));
            for (span, part) in standing.parts(seat).into_iter().chain(examinations) {
                has_errors |= matches!(part, Part::Failed(_));
                match part {
                    Part::Answered => {
                        answers[span.start..span.end].iter_mut().for_each(|count| *count += 1)
                    }
                    Part::Failed(reason) => why = why.or(Some(reason)),
                    Part::Unreadable => why = why.or(Some("Its answer could not be read, twice.")),
                    Part::Due(_) => why = why.or(Some("It has yet to answer.")),
                }
            }
            absent.extend(why.map(|why| (seated.name.as_str(), why)));
        }
        let unread = change.hunks.iter().zip(&answers).filter(|(_, count)| **count == 0);
        let unread = unread.filter_map(|(hunk, _)| Some(&change.files.get(hunk.file)?.path));
        let missed = change.left_out.iter().filter(|it| it.is_missed).map(|it| &it.path);
        Some(Coverage {
            answers: answers.iter().copied().min().unwrap_or(self.overview.seats.len()),
            unreviewed: Vec::from_iter(BTreeSet::from_iter(
                unread.chain(missed).map(String::as_str),
            )),
            absent,
            has_errors,
            is_finished: standing.review.is_concluded,
        })
    }
}

impl super::Review {
    /// Those that are not refuted, the worst first, each with its index.
    pub fn standing_findings(&self) -> Vec<(usize, &Finding)> {
        let all = self.findings().iter().enumerate();
        let mut kept =
            Vec::from_iter(all.filter(|(index, _)| self.verdict(*index) != Verdict::Refuted));
        kept.sort_by_key(|(index, Finding { claim, .. })| {
            (
                std::cmp::Reverse(claim.severity),
                self.verdict(*index) != Verdict::Confirmed,
                &claim.path,
                claim.line,
            )
        });
        kept
    }

    /// Whether a finding of the review before is settled by this one. If not, the next gets it.
    pub fn is_gone(&self, earlier: &Earlier, coverage: &Coverage) -> bool {
        let path = &earlier.finding.claim.path;
        let was_read = self.change.files.iter().any(|file| file.path == *path)
            && !coverage.unreviewed.contains(&path.as_str());
        !earlier.is_unchanged || was_read
    }
}

/// For the transcript, which has refuted findings too.
pub fn closing_text(session: &Session) -> Option<String> {
    let (review, coverage) = (session.review.as_deref()?, session.coverage()?);
    let open =
        Vec::from_iter(review.standing_findings().into_iter().filter(|(_, it)| !it.was_dismissed));
    let mut text = text::counted(open.len(), "finding");
    if let Some((_, worst)) = open.first() {
        let _ = write!(
            text,
            "; the worst is {}: {}",
            worst.claim.severity.name(),
            worst.claim.title.trim_end_matches('.')
        );
    }
    text += ".";
    if !coverage.unreviewed.is_empty() {
        let _ = write!(
            text,
            " The review is incomplete: no seat has read all of {}.",
            text::clip(&coverage.unreviewed.join(", "), 1000)
        );
    }
    text += "\n";
    let refuted = review
        .findings()
        .iter()
        .enumerate()
        .filter(|(index, _)| review.verdict(*index) == Verdict::Refuted);
    for (index, Finding { id, claim, .. }) in open.into_iter().chain(refuted) {
        let by = review
            .verdicts
            .get(&index)
            .map(|given| format!(" by {}", given.seat))
            .unwrap_or_default();
        let _ = write!(
            text,
            "\n- {}, {}{by}: {}:{}: {} ({id})",
            claim.severity.name(),
            review.verdict(index).name(),
            claim.path,
            claim.line,
            claim.title
        );
    }
    Some(text.trim_end().into())
}
