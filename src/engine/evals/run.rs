//! Takes a plan's cases through their trials, within its budget, and scores them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;

use super::plan::{Arm, Plan, PlannedCase};
use super::trial::{self, Buying, Progress, Task, Trial};
use super::{Evals, SavedReport};
use crate::approval;
use crate::base::text;
use crate::engine::logs::derived_id;
use crate::engine::{Caller, Error, Result, View};
use crate::eval::report::{Report, Score, ScoredCase};
use crate::model::cost::{Money, Spend, Usage};
use crate::os::lock::locked;
use crate::provider::Prices;
use crate::session::{Kind, SessionId};

/// Then the rest of its cases are left for the next run.
const FAILURES_IN_A_ROW: usize = 8;
/// For an estimate, which can know neither.
const REPLY_TOKENS: u64 = 400;
const BYTES_PER_TOKEN: u64 = 4;

/// What an evaluation has cost so far, and what it still has to buy.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Estimate {
    pub cases: usize,
    pub calls: usize,
    /// Of those that have a price.
    pub cost_usd: f64,
    pub unknown_cost_calls: usize,
    pub spent_usd: f64,
    pub budget_usd: f64,
}

/// An evaluation, with what its logs already have.
pub struct Evaluation<'a> {
    evals: &'a Evals,
    caller: &'a Caller,
    plan: Plan,
    prices: Prices,
    books: Mutex<Books>,
    scored: Vec<Mutex<ScoredCase>>,
}

#[derive(Default)]
struct Books {
    estimate: Estimate,
    /// By case, what its sessions have cost.
    spent: Vec<Spend>,
    total: Money,
    /// The cases on which a judge has said neither yes nor no.
    unjudged: BTreeSet<usize>,
    /// By the name of a trial: how often it has failed, how often in a row, and the latest cause.
    failures: BTreeMap<String, (usize, usize, String)>,
}

impl Evals {
    /// Reads the logs, and buys nothing.
    pub fn evaluation<'a>(&'a self, caller: &'a Caller, plan: Plan) -> Result<Evaluation<'a>> {
        let estimate = Estimate {
            cases: plan.cases.len(),
            budget_usd: plan.budget_usd,
            ..Estimate::default()
        };
        let books =
            Books { estimate, spent: vec![Spend::default(); plan.cases.len()], ..Books::default() }
                .into();
        let mut evaluation = Evaluation {
            evals: self,
            caller,
            plan,
            prices: Prices::load(&self.config),
            books,
            scored: Vec::new(),
        };
        for index in 0..evaluation.plan.cases.len() {
            caller.progress()("Reading logs", index, evaluation.plan.cases.len());
            let scored = evaluation.score(index, Buying::No)?;
            evaluation.scored.push(scored.into());
        }
        Ok(evaluation)
    }
}

impl Evaluation<'_> {
    pub fn estimate(&self) -> Estimate {
        let books = locked(&self.books);
        Estimate { spent_usd: books.total.usd(), ..books.estimate.clone() }
    }

    fn is_over_budget(&self) -> bool {
        self.plan.budget_usd > 0.0
            && locked(&self.books).total >= Money::from_usd(self.plan.budget_usd)
    }

    fn count_as_owed(&self, trial: &Trial, task: &Task, done: usize) {
        let bytes = task.text.len() as u64
            + task.files.iter().flat_map(std::fs::metadata).map(|it| it.len()).sum::<u64>();
        let estimate = &mut locked(&self.books).estimate;
        for (call, target) in
            trial.targets.iter().cycle().take(trial.calls.max(done + 1)).enumerate().skip(done)
        {
            // From its second round on, a seat reads the replies before it.
            let replies = (call - call % trial.targets.len()) as u64;
            let usage = Usage {
                input_tokens: bytes / BYTES_PER_TOKEN + replies * REPLY_TOKENS,
                output_tokens: REPLY_TOKENS,
                ..Usage::default()
            };
            estimate.calls += 1;
            estimate.unknown_cost_calls += usize::from(!self.prices.knows(target));
            estimate.cost_usd += self
                .prices
                .estimate(target, None, Some(usage))
                .micro_usd
                .map_or(0.0, |it| it.usd());
        }
    }

    /// Its session if that is whole. `spent` is added to.
    fn attempt(
        &self,
        trial: &Trial,
        task: &Task,
        buying: Buying,
        spent: &mut Spend,
    ) -> Result<Option<View>> {
        let is_given_up = locked(&self.books)
            .failures
            .get(&trial.name)
            .is_some_and(|it| it.1 >= FAILURES_IN_A_ROW);
        let may_buy = buying == Buying::Yes
            && !is_given_up
            && !self.is_over_budget()
            && !self.evals.runtime.is_unwanted(self.caller);
        let mut own = self.caller.detached();
        own.used = Default::default();
        let Progress { turns, spend, outcome } = self.evals.attempt(
            &own,
            trial,
            task,
            if may_buy { Buying::Yes } else { Buying::No },
        )?;
        own.take_notices().into_iter().for_each(|notice| self.caller.notify(notice));
        *spent = spent.plus(spend);
        match (&outcome, buying) {
            (Err(_), Buying::No) => self.count_as_owed(trial, task, turns),
            (Err(Some(error)), _) if may_buy => {
                let failures = &mut locked(&self.books).failures;
                let (count, in_a_row, why) = failures.entry(trial.name.clone()).or_default();
                (*count, *in_a_row, *why) = (*count + 1, *in_a_row + 1, error.to_string());
            }
            (Ok(_), _) => locked(&self.books)
                .failures
                .get_mut(&trial.name)
                .into_iter()
                .for_each(|it| it.1 = 0),
            _ => {}
        }
        Ok(outcome.ok())
    }

    fn book(&self, index: usize, spent: Spend) {
        let books = &mut *locked(&self.books);
        if spent.calls > books.spent[index].calls {
            books.total = Money(
                (books.total.0 + spent.micro_usd.0).saturating_sub(books.spent[index].micro_usd.0),
            );
            books.spent[index] = spent;
        }
    }

    /// `None` until it has replied, and then `Some(None)` if it has said neither yes nor no.
    fn ask_judge(
        &self,
        judge: &Trial,
        index: usize,
        answer: &str,
        buying: Buying,
        spent: &mut Spend,
    ) -> Result<Option<Option<bool>>> {
        let PlannedCase { case, key, .. } = &self.plan.cases[index];
        let text = super::judge::on_answer(case, answer);
        let task = Task { key: &approval::digest(&(key, &text)), text: &text, files: &[] };
        let view = self.attempt(judge, &task, buying, spent)?;
        let said = view.map(|view| super::judge::approves(view.session()));
        if said == Some(None) {
            locked(&self.books).unjudged.insert(index);
        }
        Ok(said)
    }

    fn score(&self, index: usize, buying: Buying) -> Result<ScoredCase> {
        let planned @ PlannedCase { case, key, .. } = &self.plan.cases[index];
        let text = if case.bugs.is_some() { case.input.clone() } else { case.prompt() };
        let (task, mut spent, mut views, mut scores) = (
            Task { text: &text, files: &case.files, key },
            Spend::default(),
            Vec::new(),
            Vec::new(),
        );
        for trial in &self.plan.trials {
            views.push(self.attempt(trial, &task, buying, &mut spent)?);
            self.book(index, spent);
        }
        let mut verdicts = BTreeMap::new();
        for arm in &self.plan.arms {
            let own: Option<Vec<&View>> =
                arm.trials.iter().map(|trial| views[*trial].as_ref()).collect();
            let mut score = own.map(|own| score_of(arm, planned, &own));
            if let Some(judge) = &self.plan.judge {
                match &score {
                    None if buying == Buying::No => self.count_as_owed(judge, &task, 0),
                    Some(own @ Score { is_right: false, answer: Some(answer), .. }) => {
                        let said = match verdicts.entry(answer.clone()) {
                            Entry::Occupied(known) => *known.get(),
                            Entry::Vacant(new) => *new
                                .insert(self.ask_judge(judge, index, answer, buying, &mut spent)?),
                        };
                        score = said.map(|said| Score {
                            is_right: said == Some(true),
                            answer: said.map(|_| answer.clone()),
                            ..own.clone()
                        });
                    }
                    _ => {}
                }
            }
            scores.push(score.map(|it| Score {
                answer: it.answer.as_deref().map(|answer| text::one_line(answer, 200)),
                ..it
            }));
        }
        self.book(index, spent);
        let bugs = case.bugs.iter().flatten().map(ToString::to_string);
        let target = Vec::from_iter(case.targets.iter().cloned().chain(bugs)).join(" or ");
        Ok(ScoredCase {
            id: case.id.clone(),
            target,
            has_bug: case.bugs.as_ref().map(|it| !it.is_empty()),
            scores,
        })
    }

    /// Buys what is missing, case by case, so that whatever stops it leaves the arms comparable.
    pub fn finish(self) -> Result<SavedReport> {
        let source = &self.plan.source;
        let taken =
            || format!("Another process is evaluating {source}. Wait for it to end, or end it.");
        let id = SessionId::new(Kind::Panel, derived_id(0, &format!("eval {source}")));
        let _only_one = self.evals.logs.take_drive_lock(id).map_err(|error| match error {
            Error::Busy(_) => Error::Conflict(taken()),
            other => other,
        })?;
        let open = Vec::from_iter(
            (0..self.scored.len())
                .filter(|index| locked(&self.scored[*index]).scores.iter().any(Option::is_none)),
        );
        let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || -> Result<()> {
            while let Some(index) = open
                .get(next.fetch_add(1, Ordering::Relaxed))
                .filter(|_| !self.is_over_budget() && !self.evals.runtime.is_unwanted(self.caller))
            {
                self.caller.progress()(ASKING, done.load(Ordering::Relaxed), open.len());
                *locked(&self.scored[*index]) = self.score(*index, Buying::Yes)?;
                done.fetch_add(1, Ordering::Relaxed);
            }
            Ok(())
        };
        let workers = (0..self.plan.concurrency.min(open.len())).map(|_| work);
        for outcome in crate::os::machine::side_by_side(workers) {
            outcome.ok_or(Error::Internal("a case panicked".into()))??;
        }
        if self.evals.runtime.is_unwanted(self.caller) {
            return Err(Error::Interrupted(
                "Interrupted. The same command buys only what is missing.".into(),
            ));
        }
        self.report()
    }

    fn report(self) -> Result<SavedReport> {
        let is_over_budget = self.is_over_budget();
        let Self { evals, caller, plan, books, scored, .. } = self;
        let (books, arms) = (
            locked(&books),
            Vec::from_iter(plan.arms.iter().map(|it| (it.name.clone(), it.is_single))),
        );
        let mut report =
            Report::of(&arms, &Vec::from_iter(scored.into_iter().flat_map(Mutex::into_inner)));
        report.model_labelled = plan.judge.is_some();
        report.notes.extend(plan.judge.iter().map(|it| {
            format!("These results are model-labelled: {} judged the answers.", it.targets[0])
        }));
        report.notes.extend((!books.unjudged.is_empty()).then(|| format!("The judge marked neither yes nor no on {}, which count as unreadable. Try another judge.", text::counted(books.unjudged.len(), "case"))));
        for (name, (count, _, why)) in &books.failures {
            report.notes.push(format!(
                "{name} failed on {}: {}",
                text::counted(*count, "case"),
                text::one_line(&evals.config.secrets.scrub(why), 400)
            ));
        }
        if !report.complete {
            report.notes.extend(is_over_budget.then(|| {
                format!(
                    "It has reached its budget of {}. Raise --budget to go on.",
                    Money::from_usd(plan.budget_usd)
                )
            }));
            report.notes.push("It is incomplete. What is missing is neither right nor wrong, and the same command asks only for that.".into());
        }
        let saved = SavedReport {
            id: approval::digest(&(
                &plan.source,
                Vec::from_iter(plan.trials.iter().map(|it| &it.key)),
                &arms,
                plan.cases.len(),
            ))[..12]
                .into(),
            source: plan.source,
            user: caller.actor.user.clone(),
            at: crate::os::now(),
            spent: books.spent.iter().copied().sum::<Spend>().brief(),
            report,
        };
        evals.keep(&saved).map(|()| saved)
    }
}

/// The name of the job whose every item takes a model's time.
pub const ASKING: &str = "Asking";

fn score_of(arm: &Arm, PlannedCase { case, scorer, .. }: &PlannedCase, views: &[&View]) -> Score {
    let sessions = Vec::from_iter(views.iter().map(|view| view.session()));
    let expenses = sessions.iter().map(|session| trial::expense(session, arm.refuting));
    let (spend, millis) = expenses
        .fold((Spend::default(), 0), |(sum, longest), (spend, millis)| {
            (sum.plus(spend), millis.max(longest))
        });
    let score = Score {
        spend,
        millis,
        sessions: sessions.iter().map(|it| it.overview.id).collect(),
        ..Score::default()
    };
    if let Some(bugs) = &case.bugs {
        let Some(found) = trial::findings(sessions[0], arm.refuting) else { return score };
        let false_alarms =
            found.iter().filter(|it| !bugs.iter().any(|bug| bug.is_near(it))).count();
        let answer = Some(Vec::from_iter(found.iter().map(ToString::to_string)).join(", "));
        return Score {
            is_right: if bugs.is_empty() { found.is_empty() } else { false_alarms < found.len() },
            answer,
            false_alarms,
            ..score
        };
    }
    let answers = Vec::from_iter(sessions.into_iter().flat_map(trial::answers));
    let answer = scorer.majority(&Vec::from_iter(answers.iter().map(String::as_str)), case);
    Score {
        is_right: answer.is_some_and(|it| scorer.accepts(it, case)),
        answer: answer.map(Into::into),
        ..score
    }
}
