//! What the scores of all arms on all cases show. A report is stored, and is the result of `eval --json`.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::stats;
use crate::base::text::{self, counted};
use crate::model::cost::Spend;
use crate::session::SessionId;

const LEVEL: f64 = 0.05;
const NO_TABLE: &str = "This run cannot tell whether a table beats its best seat, since it has none. Add one with --formats.";

/// What one arm made of one case.
#[derive(Debug, Clone, Default)]
pub struct Score {
    pub is_right: bool,
    /// `None` if it could not be read.
    pub answer: Option<String>,
    pub false_alarms: usize,
    pub spend: Spend,
    pub millis: u64,
    pub sessions: Vec<SessionId>,
}

/// A score is `None` where a call failed, or was not made.
pub struct ScoredCase {
    pub id: String,
    pub target: String,
    /// Only a diff says.
    pub has_bug: Option<bool>,
    pub scores: Vec<Option<Score>>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ArmRow {
    pub name: String,
    /// It is one seat alone.
    pub single: bool,
    pub correct: usize,
    pub total: usize,
    pub interval: [f64; 2],
    /// Of `total`. They count as wrong.
    pub unreadable: usize,
    /// Beside `total`.
    pub missing: usize,
    #[serialize_always]
    pub cost_usd: Option<f64>,
    pub unknown_cost_calls: u64,
    pub calls: u64,
    /// For each case, with calls that can be made together counted once.
    pub seconds: f64,
    pub review: Option<ReviewCounts>,
    pub against_best: Option<Pairing>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReviewCounts {
    pub bugs_found: usize,
    pub bugs: usize,
    pub false_alarms: usize,
}

/// An arm and the best seat, on the cases that both have.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pairing {
    pub wins: usize,
    pub losses: usize,
    pub cases: usize,
    pub p: f64,
    /// Where the seat was right and the arm was not.
    pub lost: Vec<LostCase>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LostCase {
    pub id: String,
    pub target: String,
    pub answer: Option<String>,
    pub sessions: Vec<SessionId>,
    pub best_seat_session: Option<SessionId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub cases: usize,
    pub complete: bool,
    /// A judge said what is right.
    pub model_labelled: bool,
    pub arms: Vec<ArmRow>,
    pub best_seat: String,
    pub notes: Vec<String>,
    pub verdict: String,
}

fn pairing(cases: &[ScoredCase], arm: usize, best: usize) -> Pairing {
    let pairs =
        Vec::from_iter(cases.iter().filter_map(|case| {
            Some((case, case.scores[arm].as_ref()?, case.scores[best].as_ref()?))
        }));
    let wins = pairs.iter().filter(|(_, own, seat)| own.is_right && !seat.is_right).count();
    let lost = pairs.iter().filter(|(_, own, seat)| seat.is_right && !own.is_right);
    let lost = Vec::from_iter(lost.map(|(case, own, seat)| LostCase {
        id: case.id.clone(),
        target: text::one_line(&case.target, 200),
        answer: own.answer.clone(),
        sessions: own.sessions.clone(),
        best_seat_session: seat.sessions.first().copied(),
    }));
    Pairing {
        wins,
        losses: lost.len(),
        cases: pairs.len(),
        p: stats::sign_test(wins, lost.len()),
        lost,
    }
}

fn row(cases: &[ScoredCase], arm: usize, (name, single): &(String, bool)) -> ArmRow {
    let scored = Vec::from_iter(
        cases.iter().filter_map(|case| Some((case.has_bug, case.scores[arm].as_ref()?))),
    );
    let scores = || scored.iter().map(|(_, score)| score);
    let (correct, total) = (scores().filter(|it| it.is_right).count(), scored.len());
    let spend: Spend = scores().map(|it| it.spend).sum();
    let buggy = scored.iter().filter(|it| it.0 == Some(true));
    ArmRow {
        name: name.clone(),
        single: *single,
        correct,
        total,
        interval: stats::interval(correct, total),
        unreadable: scores().filter(|it| it.answer.is_none()).count(),
        missing: cases.len() - total,
        cost_usd: spend.usd(),
        unknown_cost_calls: spend.unknown_calls,
        calls: spend.calls,
        seconds: scores().map(|it| it.millis).sum::<u64>() as f64 / 1000.0 / total.max(1) as f64,
        review: cases.iter().any(|it| it.has_bug.is_some()).then(|| ReviewCounts {
            bugs_found: buggy.clone().filter(|it| it.1.is_right).count(),
            bugs: buggy.count(),
            false_alarms: scores().map(|it| it.false_alarms).sum(),
        }),
        against_best: None,
    }
}

impl ArmRow {
    pub fn accuracy(&self) -> f64 {
        self.correct as f64 / self.total.max(1) as f64
    }

    /// Such as `3.1 times the cost`, or of the calls if a price is unknown.
    fn expense_beside(&self, seat: &Self) -> String {
        let each = |arm: &Self, amount: f64| amount / arm.total.max(1) as f64;
        match self.cost_usd.zip(seat.cost_usd).filter(|(_, least)| {
            *least > 0.0 && self.unknown_cost_calls + seat.unknown_cost_calls == 0
        }) {
            Some((own, least)) => {
                format!("{:.1} times the cost", each(self, own) / each(seat, least))
            }
            None => format!(
                "{:.1} times the calls",
                each(self, self.calls as f64) / each(seat, seat.calls.max(1) as f64)
            ),
        }
    }
}

fn verdict(tables: &[(&ArmRow, &Pairing)], best: &ArmRow, level: f64) -> String {
    let (seat, lead) = (&best.name, |pair: &Pairing| {
        (pair.wins as f64 - pair.losses as f64) / pair.cases.max(1) as f64
    });
    let leader = |keep: &dyn Fn(&Pairing) -> bool| {
        tables
            .iter()
            .rev()
            .filter(|(_, pair)| keep(pair))
            .max_by(|a, b| lead(a.1).total_cmp(&lead(b.1)))
    };
    match (leader(&|it| it.p < level && it.wins > it.losses), leader(&|it| it.p >= level), leader(&|_| true)) {
        (.., None) => "This run cannot tell whether a table beats its best seat, since no case has a result of both.".into(),
        (Some((arm, pair)), ..) => {
            format!("On these cases {} beats the best seat, {seat}, by {:.0} points, for {}.", arm.name, 100.0 * lead(pair), arm.expense_beside(best))
        }
        (_, Some((arm, pair)), _) => format!(
            "This run cannot tell whether {} beats the best seat, {seat}; that would take roughly {}.",
            arm.name,
            counted(stats::more_cases(pair.wins, pair.losses, pair.cases, level), "more case")
        ),
        (.., Some((_, pair))) => format!("On these cases the best seat, {seat}, beats every table, by {:.0} points or more.", -100.0 * lead(pair)),
    }
}

impl Report {
    /// Each arm has its name, and whether it is one seat alone. At least one is.
    pub fn of(arms: &[(String, bool)], cases: &[ScoredCase]) -> Self {
        let mut rows =
            Vec::from_iter(arms.iter().enumerate().map(|(index, arm)| row(cases, index, arm)));
        let seats = Vec::from_iter(
            (0..arms.len()).filter(|index| arms[*index].1 && rows[*index].total > 0),
        );
        // By its worst showing against another, since it must not win by having failed on the hard ones.
        let lead = |seat: usize, other: &usize| {
            let pair = pairing(cases, seat, *other);
            pair.wins as i64 - pair.losses as i64
        };
        let standing = |seat: &usize| {
            (seats.iter().map(|other| lead(*seat, other)).min(), rows[*seat].correct)
        };
        let best = seats.iter().copied().rev().max_by_key(standing).unwrap_or(0);
        for (index, row) in rows.iter_mut().enumerate().filter(|(index, _)| *index != best) {
            row.against_best = Some(pairing(cases, index, best));
        }
        let tables = rows
            .iter()
            .filter(|it| !it.single)
            .filter_map(|it| Some((it, it.against_best.as_ref().filter(|it| it.cases > 0)?)));
        let tables = Vec::from_iter(tables);
        // Each table is another chance of a fluke.
        let level = LEVEL / tables.len().max(1) as f64;
        let mut notes = vec![format!(
            "{} was picked as the best seat after the fact, which flatters it.",
            rows[best].name
        )];
        notes.extend((tables.len() > 1).then(|| {
            format!("With {} tables tried, a difference counts at p < {level:.3}.", tables.len())
        }));
        Self {
            cases: cases.len(),
            complete: rows.iter().all(|it| it.missing == 0),
            model_labelled: false,
            best_seat: rows[best].name.clone(),
            verdict: match arms.iter().all(|(_, is_single)| *is_single) {
                true => NO_TABLE.into(),
                false => verdict(&tables, &rows[best], level),
            },
            notes,
            arms: rows,
        }
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    /// Draws the independent event of this number, which has this probability.
    type Chance<'a> = &'a dyn Fn(usize, f64) -> bool;

    /// `rights` gives each arm's results from a source of chance. The first three arms are seats.
    fn simulated<const ARMS: usize>(
        seed: usize,
        cases: usize,
        rights: impl Fn(Chance) -> [bool; ARMS],
    ) -> Report {
        let case = |number| {
            let chance = Sha256::digest(format!("{seed} {number}"));
            let scores = rights(&|index, accuracy| f64::from(chance[index]) / 256.0 < accuracy)
                .map(|is_right| Some(Score { is_right, ..Score::default() }));
            ScoredCase {
                id: String::new(),
                target: String::new(),
                has_bug: None,
                scores: scores.into(),
            }
        };
        Report::of(
            &Vec::from_iter((0..ARMS).map(|arm| (format!("arm{arm}"), arm < 3))),
            &Vec::from_iter((0..cases).map(case)),
        )
    }

    #[test]
    fn tables_that_are_no_better_win_at_most_one_run_in_twenty() {
        let wins = |rights: &dyn Fn(Chance) -> [bool; 7]| {
            (0..400)
                .filter(|seed| {
                    simulated(*seed, 100, rights).verdict.contains("beats the best seat, arm0, by")
                })
                .count()
        };
        // With three seats that are one, picking the best gives it no advantage.
        assert!(wins(&|is_right| [0, 0, 0, 3, 4, 5, 6].map(|index| is_right(index, 0.7))) <= 20);
        assert!(
            wins(&|is_right| [0, 0, 0, 3, 4, 5, 6]
                .map(|index| is_right(index, if index == 3 { 0.95 } else { 0.7 })))
                > 360
        );
    }

    #[test]
    fn each_verdict_is_reached() {
        let verdict = |cases, table| {
            simulated(1, cases, |is_right| {
                [is_right(0, 0.5), is_right(1, 0.8), is_right(2, 0.5), is_right(3, table)]
            })
            .verdict
        };
        assert!(
            verdict(500, 0.5).starts_with("On these cases the best seat, arm1, beats every table")
        );
        assert!(
            verdict(20, 0.8).contains("cannot tell whether arm3")
                && verdict(20, 0.8).contains("more cases")
        );
        assert!(verdict(0, 0.8).contains("no case has"));
    }
}
