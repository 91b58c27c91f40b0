//! Which findings are the same: among seats, across reviews, and as one that was dismissed.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::events::{ChangeTaken, Finding};
use crate::base::text;

/// What a finding is known by, whatever its line number or its wording.
#[derive(Clone, Copy)]
pub struct Fingerprint<'a> {
    pub path: &'a str,
    pub marks: &'a [String],
    pub title: &'a str,
}

impl Finding {
    pub fn fingerprint(&self) -> Fingerprint<'_> {
        Fingerprint { path: &self.claim.path, marks: &self.marks, title: &self.claim.title }
    }
}

impl Fingerprint<'_> {
    /// `None` unless both are about the same code. Words then only tell which of several is nearest.
    fn likeness(self, other: Self) -> Option<usize> {
        const ALIKE_PERCENT: usize = 20;
        let shared = self
            .marks
            .iter()
            .filter(|mark| self.path == other.path && other.marks.contains(mark))
            .count();
        if shared == 0 {
            return None;
        }
        let [own, its] = [self.title, other.title].map(|title| {
            let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
            BTreeSet::from_iter(words.map(str::to_lowercase))
        });
        let alike = 100 * own.intersection(&its).count() / own.union(&its).count().max(1);
        // A quote of a whole function does not make every finding within it the same.
        (shared * 3 >= self.marks.len().max(other.marks.len()) || alike >= ALIKE_PERCENT)
            .then_some(alike + shared)
    }
}

/// Adds one seat's finding to those of all. One seat's two on a line are two, unless it has repeated itself.
pub fn add(all: &mut Vec<Finding>, new: Finding, seat: Option<&str>) {
    let has_seat = |known: &Finding| known.seats.iter().any(|it| Some(it.as_str()) == seat);
    let likeness = |known: &Finding| {
        let is_repeat = known.claim.title == new.claim.title;
        known
            .fingerprint()
            .likeness(new.fingerprint())
            .filter(|_| is_repeat || (!has_seat(known) && !known.seats.is_empty()))
    };
    let nearest = all
        .iter_mut()
        .rev()
        .filter_map(|known| Some((likeness(known)?, known)))
        .max_by_key(|(likeness, _)| *likeness);
    match nearest {
        Some((_, known)) if has_seat(known) => {}
        Some((_, known)) => {
            known.claim.severity = known.claim.severity.max(new.claim.severity);
            known.seats.extend(seat.map(Into::into));
            if (&known.claim.title, &known.claim.why) != (&new.claim.title, &new.claim.why) {
                known.also.push(format!(
                    "{}. {}",
                    new.claim.title.trim_end_matches('.'),
                    new.claim.why
                ));
            }
            if known.claim.fix.is_empty() {
                known.claim.fix = new.claim.fix;
            }
        }
        None => all.push(Finding { seats: Vec::from_iter(seat.map(Into::into)), ..new }),
    }
}

/// The same for the same code, unless that is `taken`.
pub fn new_id(finding: &Finding, taken: &BTreeSet<String>) -> String {
    let id_with = |number: usize| {
        let digest =
            Sha256::digest(format!("{}\n{}\n{number}", finding.claim.path, finding.marks.concat()));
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
        let likeness =
            |other: &Fingerprint| own.likeness(*other).or_else(|| renamed?.likeness(*other));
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
        Finding { claim, marks: marks.chars().map(Into::into).collect(), ..Finding::default() }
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
            add(&mut all, finding(marks, title), Some(seat));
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
