//! Which findings are the same: among seats, across reviews, and as one that was dismissed.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::events::{ChangeTaken, Finding, Mark, Severity};
use crate::base::text;

/// What a finding is known by, whatever its line number or its wording.
#[derive(Clone, Copy)]
pub struct Fingerprint<'a> {
    pub path: &'a str,
    pub marks: &'a [Mark],
    pub title: &'a str,
    pub severity: Severity,
}

impl Finding {
    pub fn fingerprint(&self) -> Fingerprint<'_> {
        Fingerprint {
            path: &self.claim.path,
            marks: &self.marks,
            title: &self.claim.title,
            severity: self.claim.severity,
        }
    }
}

impl Mark {
    fn is(&self, other: &Self) -> bool {
        self.text == other.text
            && (self.place == other.place || !(self.is_repeated || other.is_repeated))
    }
}

impl Fingerprint<'_> {
    /// The share of their titles' words that both have.
    fn percent_alike(self, other: Self) -> usize {
        let [own, its] = [self.title, other.title].map(|title| {
            let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
            BTreeSet::from_iter(words.map(str::to_lowercase))
        });
        100 * own.intersection(&its).count() / own.union(&its).count().max(1)
    }

    /// Seats differ by a level on one fault. Far worse, and in other words, is another fault.
    fn outweighs(self, older: Self) -> bool {
        self.severity as u8 > older.severity as u8 + 1 && self.percent_alike(older) == 0
    }

    /// `None` unless both are about the same code. Words then only tell which of several is nearest.
    fn likeness(self, other: Self) -> Option<usize> {
        const ALIKE_PERCENT: usize = 20;
        let shared = self
            .marks
            .iter()
            .filter(|mark| self.path == other.path && other.marks.iter().any(|it| it.is(mark)))
            .count();
        if shared == 0 {
            return None;
        }
        let alike = self.percent_alike(other);
        // A quote of a whole function does not make every finding within it the same.
        (shared * 3 >= self.marks.len().max(other.marks.len()) || alike >= ALIKE_PERCENT)
            .then_some(alike + shared)
    }
}

/// Adds one seat's finding to those of all. One seat's two on a line are two, unless it has repeated itself.
/// Those of an earlier check, for each of which `is_refuted` has an entry, keep their words.
pub fn add(all: &mut Vec<Finding>, mut new: Finding, seat: &str, is_refuted: &[bool]) {
    new.seats.push(seat.into());
    let has_seat = |known: &Finding| known.seats.iter().any(|it| new.seats.contains(it));
    let likeness = |(index, known): (usize, &Finding)| {
        let is_repeat = known.claim.title == new.claim.title;
        let would_bury = is_refuted
            .get(index)
            .is_some_and(|it| *it || new.claim.severity > known.claim.severity);
        let may_join = is_repeat || !(has_seat(known) || known.seats.is_empty() || would_bury);
        Some((known.fingerprint().likeness(new.fingerprint()).filter(|_| may_join)?, index))
    };
    let Some((_, index)) = all.iter().enumerate().rev().filter_map(likeness).max_by_key(|it| it.0)
    else {
        return all.push(new);
    };
    let known = &mut all[index];
    if has_seat(known) {
        return;
    }
    // The worst claim leads.
    if new.claim.severity > known.claim.severity && index >= is_refuted.len() {
        std::mem::swap(known, &mut new);
    }
    known.claim.severity = known.claim.severity.max(new.claim.severity);
    known.seats.append(&mut new.seats);
    if (&known.claim.title, &known.claim.why) != (&new.claim.title, &new.claim.why) {
        known.also.push(format!("{}. {}", new.claim.title.trim_end_matches('.'), new.claim.why));
    }
    known.also.append(&mut new.also);
    if known.claim.fix.is_empty() {
        known.claim.fix = new.claim.fix;
    }
}

/// The same for the same code, unless that is `taken`.
pub fn new_id(finding: &Finding, taken: &BTreeSet<String>) -> String {
    let marks = String::from_iter(finding.marks.iter().map(|mark| mark.text.as_str()));
    let id_with = |number: usize| {
        let digest = Sha256::digest(format!("{}\n{}\n{number}", finding.claim.path, marks));
        format!("f-{}", text::hex(&digest[..4]))
    };
    (0..).map(id_with).find(|id| !taken.contains(id)).unwrap_or_default()
}

/// For each finding, the index of the older one that it is. Each of those stands for one at most.
pub fn recognise(
    change: &ChangeTaken,
    findings: &[Finding],
    older: &[Fingerprint],
) -> Vec<Option<usize>> {
    let mut pairs = Vec::new();
    for (index, own) in findings.iter().map(Finding::fingerprint).enumerate() {
        let file = change.files.iter().find(|file| file.path == own.path);
        let renamed =
            file.and_then(|file| Some(Fingerprint { path: file.renamed_from.as_ref()?, ..own }));
        let likeness = |other: &Fingerprint| {
            own.likeness(*other)
                .or_else(|| renamed?.likeness(*other))
                .filter(|_| !own.outweighs(*other))
        };
        pairs.extend(
            older
                .iter()
                .enumerate()
                .filter_map(|(at, other)| Some((std::cmp::Reverse(likeness(other)?), index, at))),
        );
    }
    pairs.sort();
    let (mut matches, mut used) = (vec![None; findings.len()], BTreeSet::new());
    for (_, index, at) in pairs {
        if matches[index].is_none() && used.insert(at) {
            matches[index] = Some(at);
        }
    }
    matches
}

#[cfg(test)]
mod tests {
    use super::super::events::Claim;
    use super::*;

    fn finding(marks: &str, title: &str) -> Finding {
        let claim = Claim { path: "a.rs".into(), title: title.into(), ..Claim::default() };
        Finding {
            claim,
            marks: marks.chars().map(|it| Mark { text: it.into(), ..Mark::default() }).collect(),
            ..Finding::default()
        }
    }

    #[test]
    fn the_same_code_from_another_seat_is_the_same_finding() {
        let mut all = Vec::new();
        for (seat, marks, title) in [
            ("a", "x", "Panics on empty input"),
            ("a", "x", "Query is injectable"),
            ("a", "x", "Query is injectable"),
            ("b", "xy", "An injectable query"),
            ("c", "x", "Crash"),
            ("d", "stuvwxyz", "Function too long"),
        ] {
            add(&mut all, finding(marks, title), seat, &[]);
        }
        assert_eq!(Vec::from_iter(all.iter().map(|it| it.seats.concat())), ["ac", "ab", "d"]);
        let first = new_id(&all[0], &BTreeSet::new());
        assert_ne!(new_id(&all[1], &[first.clone()].into()), first);
    }

    #[test]
    fn an_older_finding_stands_for_the_one_nearest_to_it() {
        let (older, now) = (
            finding("x", "Query is injectable"),
            [finding("x", "Panics"), finding("x", "Injectable SQL query")],
        );
        assert_eq!(
            recognise(&ChangeTaken::default(), &now, &[older.fingerprint()]),
            [None, Some(0)]
        );
        assert_eq!(
            recognise(&ChangeTaken::default(), &now[..1], &[older.fingerprint()]),
            [Some(0)]
        );
    }
}
