//! How a review stands: which seat has answered for which part of the change, and what is due.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ulid::Ulid;

use super::events::{
    ChangeTaken, Finding, FindingsChecked, FindingsRaised, Span, Verdict, VerdictGiven,
};
use super::{FIND_AGAIN_CUE, FIND_CUE, VERIFY_AGAIN_CUE, VERIFY_CUE};
use crate::base::limits;
use crate::model::{FailureKind, Target};
use crate::session::event::{Brief, Event};
use crate::session::{Ask, Asked, Failed, Session};

/// In a brief, how many other wordings its finding had.
pub const WORDINGS: &str = "wordings";

/// What a review's own events have said.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Review {
    pub change: Arc<ChangeTaken>,
    /// Of its `change_taken`.
    pub(super) seq: u64,
    pub raised: Vec<FindingsRaised>,
    pub checked: Option<FindingsChecked>,
    /// By the index of the finding.
    pub verdicts: BTreeMap<usize, VerdictGiven>,
    pub is_concluded: bool,
    /// The turns whose answers could be read.
    read: BTreeSet<Ulid>,
}

impl Session {
    pub(in crate::session) fn evolve_review(&mut self, seq: u64, event: &Event) -> Option<()> {
        if let Event::ChangeTaken(change) = event {
            self.review =
                Some(Review { change: change.clone().into(), seq, ..Review::default() }.into());
        }
        let review = self.review.as_mut()?;
        match event {
            Event::FindingsRaised(raised) => {
                review.read.insert(raised.turn);
                review.raised.push(raised.clone());
            }
            Event::VerdictGiven(given) => {
                review.read.insert(given.turn);
                review.verdicts.insert(given.finding, given.clone());
            }
            Event::FindingsChecked(checked) => review.checked = Some(checked.clone()),
            Event::ReviewConcluded(_) => review.is_concluded = true,

            _ => {}
        }
        Some(())
    }
}

impl Review {
    pub fn findings(&self) -> &[Finding] {
        self.checked.as_ref().map_or(&[], |checked| &checked.findings)
    }

    pub fn verdict(&self, finding: usize) -> Verdict {
        self.verdicts.get(&finding).map_or(Verdict::Unverified, |given| given.verdict)
    }

    pub fn is_checked(&self) -> bool {
        self.checked.as_ref().is_some_and(|checked| checked.answers == self.raised.len())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Find,
    Verify,
}

/// All that has come of asking one seat one thing.
#[derive(Default)]
struct Tries<'a> {
    is_read: bool,
    unreadable: Vec<Ulid>,
    overflowed: bool,
    failure: Option<&'a Failed>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part<'a> {
    /// With the answer that could not be read, if it has given one.
    Due(Option<Ulid>),
    Answered,
    /// Twice.
    Unreadable,
    /// For this reason.
    Failed(&'a str),
}

pub struct Standing<'a> {
    session: &'a Session,
    pub review: &'a Review,
    tries: BTreeMap<(usize, Stage, Span), Tries<'a>>,
    /// By seat, why it is asked no more.
    out: BTreeMap<usize, &'a str>,
}

fn subject(asked: &Asked) -> Option<(usize, Stage, Span)> {
    let is_find = asked.brief.is(FIND_CUE) || asked.brief.is(FIND_AGAIN_CUE);
    Some((asked.seat, if is_find { Stage::Find } else { Stage::Verify }, asked.brief.covers?))
}

fn reason(failed: &Failed) -> &str {
    failed.how.error.as_deref().unwrap_or("It failed.")
}

impl<'a> Standing<'a> {
    pub fn of(session: &'a Session) -> Option<Self> {
        let review = session.review.as_deref()?;
        let (mut tries, mut out, mut failed_once) =
            (BTreeMap::<_, Tries>::new(), BTreeMap::new(), BTreeSet::new());
        for (index, said) in session.messages.iter().enumerate() {
            let Some((turn, subject)) =
                said.turn().and_then(|turn| Some((turn, subject(&turn.asked)?)))
            else {
                continue;
            };
            let tries = tries.entry(subject).or_default();
            tries.is_read |= review.read.contains(&turn.asked.id);
            tries.unreadable.extend((index >= session.retried.1).then_some(said.id));
        }
        let lasting = session
            .failures
            .iter()
            .enumerate()
            .filter(|(_, it)| it.how.excused && !it.how.makes_room());
        for (index, failed) in lasting {
            let Some(subject) = subject(&failed.asked) else { continue };
            let (tries, is_full) = (
                tries.entry(subject).or_default(),
                failed.how.kind == Some(FailureKind::ContextFull),
            );
            tries.overflowed |= is_full;
            if index >= session.retried.0 {
                tries.failure = Some(failed);
                // Or a seat that is down would be waited for once for every part.
                let is_hopeless = matches!(
                    failed.how.kind,
                    Some(FailureKind::NotFound | FailureKind::Broken | FailureKind::Unreachable)
                );
                if !is_full && (!failed_once.insert(subject.0) || is_hopeless) {
                    out.insert(subject.0, reason(failed));
                }
            }
        }
        Some(Self { session, review, tries, out })
    }

    fn part(&self, seat: usize, stage: Stage, span: Span) -> Part<'a> {
        let tries = self.tries.get(&(seat, stage, span));
        match (tries, self.out.get(&seat)) {
            (Some(Tries { is_read: true, .. }), _) => Part::Answered,
            (Some(Tries { failure: Some(failed), .. }), _) => Part::Failed(reason(failed)),
            (Some(tries), _) if tries.unreadable.len() > 1 => Part::Unreadable,
            (_, Some(why)) => Part::Failed(why),
            _ => Part::Due(tries.and_then(|it| it.unreadable.last().copied())),
        }
    }

    /// The change as one seat is given it: whole files where they fit, and halves of what did not.
    pub fn parts(&self, seat: usize) -> Vec<(Span, Part<'a>)> {
        let ChangeTaken { hunks, room, .. } = &*self.review.change;
        let room = room.get(seat).copied().unwrap_or(usize::MAX);
        let (mut spans, mut used, mut end) = (Vec::<Span>::new(), 0, 0);
        for file in hunks.chunk_by(|one, other| one.file == other.file) {
            let whole: usize = file.iter().map(|hunk| hunk.size()).sum();
            for (index, hunk) in file.iter().enumerate() {
                let wanted = if index == 0 { whole } else { hunk.size() };
                (end, used) = (end + 1, used + hunk.size());
                match spans.last_mut() {
                    Some(last) if used - hunk.size() + wanted <= room => last.end = end,
                    _ => {
                        spans.push(Span::one(end - 1));
                        used = hunk.size();
                    }
                }
            }
        }
        spans.reverse();
        let mut parts = Vec::new();
        while let Some(span) = spans.pop() {
            let is_too_long = self
                .tries
                .get(&(seat, Stage::Find, span))
                .is_some_and(|it| it.overflowed && !it.is_read);
            let middle = (span.start + span.end) / 2;
            let cuts = (span.start + 1..span.end).filter(|_| is_too_long);
            match cuts.min_by_key(|at| (hunks[*at].file == hunks[at - 1].file, at.abs_diff(middle)))
            {
                Some(cut) => spans.extend([Span { start: cut, ..span }, Span { end: cut, ..span }]),
                None => parts.push((span, self.part(seat, Stage::Find, span))),
            }
        }
        parts
    }

    fn seats(&self) -> std::ops::Range<usize> {
        0..self.session.overview.seats.len()
    }

    fn ask(&self, seat: usize, cues: [&str; 2], span: Span, unreadable: Option<Ulid>) -> Ask {
        let brief = Brief {
            covers: Some(span),
            values: unreadable
                .map(|id| (super::ANSWER.into(), id.to_string()))
                .into_iter()
                .collect(),
            // Each turn stands alone.
            omits: [FIND_CUE, FIND_AGAIN_CUE, VERIFY_CUE, VERIFY_AGAIN_CUE].map(Into::into).into(),
            timeout_ms: Some(self.review.change.timeout_ms),
            ..Brief::cued(cues[usize::from(unreadable.is_some())])
        };
        Ask { seat, brief }
    }

    /// Every part that a seat has yet to answer for, in order.
    pub fn finds_due(&self) -> Vec<Ask> {
        let of_seat = |seat| {
            self.parts(seat).into_iter().filter_map(move |(span, part)| match part {
                Part::Due(unreadable) => {
                    Some(self.ask(seat, [FIND_CUE, FIND_AGAIN_CUE], span, unreadable))
                }
                _ => None,
            })
        };
        self.seats().flat_map(of_seat).collect()
    }

    /// Each finding that lacks a verdict, the worst first, with those who could give one.
    fn unexamined(&self) -> Vec<(usize, &'a Finding, Vec<usize>)> {
        let findings = self.review.findings().iter().enumerate();
        let mut wanted = Vec::from_iter(findings.filter(|(_, it)| {
            self.review.change.verifies && !it.was_dismissed && !it.seats.is_empty()
        }));
        wanted.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.claim.severity));
        let open = wanted
            .into_iter()
            .take(limits::VERIFIED.max)
            .filter(|(index, _)| !self.review.verdicts.contains_key(index));
        // One that could not review the change is not paid to fail again.
        let able = Vec::from_iter(
            self.seats()
                .filter(|seat| self.parts(*seat).iter().any(|(_, part)| *part == Part::Answered)),
        );
        open.map(|(index, finding)| (index, finding, self.examiners(&able, index, finding)))
            .collect()
    }

    /// Each seat that has left a finding without a verdict, and how.
    pub fn failed_examiners(&self) -> Vec<(usize, Part<'a>)> {
        let tries = self.unexamined().into_iter().flat_map(|(index, _, examiners)| {
            examiners
                .into_iter()
                .map(move |seat| (seat, self.part(seat, Stage::Verify, Span::one(index))))
        });
        tries.filter(|(_, part)| !matches!(part, Part::Due(_))).collect()
    }

    /// Each with the best seat that has not failed at it.
    pub fn verifications_due(&self) -> Vec<Ask> {
        let ask = |(index, finding, examiners): (usize, &Finding, Vec<usize>)| {
            examiners.into_iter().find_map(|seat| {
                match self.part(seat, Stage::Verify, Span::one(index)) {
                    Part::Due(unreadable) => {
                        let mut ask = self.ask(
                            seat,
                            [VERIFY_CUE, VERIFY_AGAIN_CUE],
                            Span::one(index),
                            unreadable,
                        );
                        ask.brief.values.insert(WORDINGS.into(), finding.also.len().to_string());
                        Some(ask)
                    }
                    _ => None,
                }
            })
        };
        self.unexamined().into_iter().filter_map(ask).collect()
    }

    /// The best first: one that has not raised it, of another vendor. Equals take findings in turn.
    fn examiners(&self, able: &[usize], index: usize, finding: &Finding) -> Vec<usize> {
        let seats = &self.session.overview.seats;
        let raisers = Vec::from_iter(
            finding.seats.iter().filter_map(|name| self.session.overview.seat_index(name)),
        );
        let mut others =
            Vec::from_iter(able.iter().copied().filter(|seat| raisers.first() != Some(seat)));
        let count = others.len().max(1);
        others.rotate_left(index % count);
        others.sort_by_key(|seat| {
            let is_kin = |raiser: &usize| {
                raiser != seat && vendor(&seats[*raiser].target) == vendor(&seats[*seat].target)
            };
            (raisers.contains(seat), raisers.iter().any(is_kin))
        });
        others
    }
}

impl super::events::Hunk {
    /// With a guess at its headers.
    fn size(&self) -> usize {
        self.text.len() + 100
    }
}

/// Who has trained a model, whoever serves it: near enough, the first word of its name.
fn vendor(target: &Target) -> String {
    const KIN: [&[&str]; 3] = [
        &["claude", "opus", "sonnet", "haiku", "fable", "anthropic"],
        &["gpt", "codex", "o", "chatgpt"],
        &["gemini", "gemma"],
    ];
    let name = if target.provider.is_cli() {
        target.provider.name()
    } else {
        target.model.rsplit('/').next().unwrap_or_default()
    };
    let word: String =
        name.chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_lowercase();
    match KIN.iter().find(|kin| kin.contains(&word.as_str())) {
        Some(kin) => kin[0].into(),
        None if target.provider.row().serves_claude => KIN[0][0].into(),
        None if target.provider == crate::model::Provider::OPENAI => KIN[1][0].into(),
        None => word,
    }
}
