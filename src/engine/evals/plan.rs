//! Turns what was asked for into cases, trials and arms, and finds every fault before anything is spent.

use camino::Utf8Path;
use sha2::{Digest, Sha256};

use super::Evals;
use super::trial::{Refuting, Trial};
use crate::base::{limits, text};
use crate::engine::runs::table::DEFAULT_ROUNDS;
use crate::engine::{Caller, Error, Result, TableCall};
use crate::eval::bugs;
use crate::eval::cases::{self, Case, Fields};
use crate::eval::score::Scorer;
use crate::persona::SOLVER;
use crate::session::Kind;
use crate::table::Table;
use crate::toolbox::View;

const QUESTION_FORMATS: [&str; 5] = ["single", "vote", "repeat", "panel", "debate"];
const REVIEW_FORMATS: [&str; 2] = ["single", "review"];

/// An evaluation, as the caller wrote it.
#[derive(Debug, Clone, Default)]
pub struct EvalRequest {
    /// What the cases' file is called, and its text.
    pub source: String,
    pub text: String,
    pub fields: Fields,
    pub limit: Option<usize>,
    pub seed: u64,
    pub agents: Vec<String>,
    pub formats: Vec<String>,
    pub scorer: Option<Scorer>,
    pub judge: Option<String>,
    /// The seat that `repeat` samples, if not the first.
    pub repeat: Option<String>,
    /// A debate's.
    pub rounds: Option<u32>,
    /// The keys that tune every seat.
    pub tuning: Table,
    /// Zero for none.
    pub budget_usd: Option<f64>,
    pub concurrency: usize,
}

/// A way to answer, from the sessions of one or more trials.
pub(super) struct Arm {
    pub name: String,
    pub is_single: bool,
    pub trials: Vec<usize>,
    pub refuting: Refuting,
}

pub(super) struct PlannedCase {
    pub case: Case,
    pub scorer: Scorer,
    pub key: String,
}

/// All that an evaluation is to ask.
pub struct Plan {
    pub(super) source: String,
    pub(super) cases: Vec<PlannedCase>,
    pub(super) trials: Vec<Trial>,
    pub(super) arms: Vec<Arm>,
    pub(super) judge: Option<Trial>,
    pub(super) budget_usd: f64,
    pub(super) concurrency: usize,
}

/// A plan's trials and arms, as they are gathered.
struct Arms<'a> {
    evals: &'a Evals,
    caller: &'a Caller,
    request: &'a EvalRequest,
    is_review: bool,
    trials: Vec<Trial>,
    arms: Vec<Arm>,
}

impl Evals {
    /// A bare model gets a persona that only answers.
    pub(super) fn seat(&self, given: &str) -> String {
        let bare = given.trim().trim_start_matches('@');
        match self.config.file().names.choice(bare).is_ok_and(|it| it.provider.is_some()) {
            true => format!("{SOLVER}@{bare}"),
            false => given.trim().into(),
        }
    }

    pub(super) fn judge_trial(&self, caller: &Caller, seat: &str) -> Result<Trial> {
        let flags = table_of(
            Table::default(),
            &[("format", vec!["panel".into()]), ("agents", vec![self.seat(seat)])],
        )?;
        self.trial(caller, "the judge", Table::default(), flags, 0)
    }

    pub fn plan(&self, caller: &Caller, request: &EvalRequest) -> Result<Plan> {
        caller.require_local("run an evaluation")?;
        self.folder()?;
        let all = cases::parse(&request.text, &request.fields)
            .map_err(|why| Error::Invalid(format!("{}: {why}", request.source)))?;
        let cases = cases::sample(all, request.limit.unwrap_or(usize::MAX), request.seed);
        let is_review = cases.iter().any(|it| it.bugs.is_some());
        let scorer = request.scorer.or(request.judge.as_ref().map(|_| Scorer::Judge));
        match (scorer, &request.judge) {
            (Some(_), _) if is_review => {
                return Err(Error::Invalid(
                    "A diff is scored by the lines of its bug. Leave --scorer and --judge out."
                        .into(),
                ));
            }
            (Some(Scorer::Judge), None) => {
                return Err(Error::Invalid(
                    "The scorer `judge` needs a seat. Name one with --judge.".into(),
                ));
            }
            (Some(other), Some(_)) if other != Scorer::Judge => {
                return Err(Error::Invalid("Give either --scorer or --judge.".into()));
            }
            _ => {}
        }
        let mut view = None;
        let planned = |mut case: Case| {
            let scorer = scorer.unwrap_or_else(|| Scorer::suited_to(&case));
            scorer.check(&case).map_err(Error::Invalid)?;
            limits::MESSAGE.check(&format!("Case {}", case.id), case.input.len())?;
            case.bugs
                .iter()
                .try_for_each(|bugs| bugs::check(&case.input, bugs))
                .map_err(|why| Error::Invalid(format!("Case {}: {why}", case.id)))?;
            let mut hash =
                Sha256::new_with_prefix(format!("{} {}", case.repetition, case.prompt()));
            for file in &mut case.files {
                let view = view
                    .get_or_insert_with(|| View::new(&self.config, &[]))
                    .as_ref()
                    .map_err(|why| Error::Invalid(why.clone()))?;
                let (path, bytes) = self
                    .case_file(view, &request.source, file)
                    .map_err(|why| Error::Invalid(format!("Case {}: {why}", case.id)))?;
                hash.update(bytes);
                *file = path;
            }
            Ok(PlannedCase { case, scorer, key: text::hex(&hash.finalize()[..16]) })
        };
        let cases = cases.into_iter().map(planned).collect::<Result<_>>()?;
        let mut arms =
            Arms { evals: self, caller, request, is_review, trials: Vec::new(), arms: Vec::new() };
        arms.gather()?;
        Ok(Plan {
            source: self.config.places.portable(&self.config.places.resolve(&request.source)),
            cases,
            trials: arms.trials,
            arms: arms.arms,
            judge: request.judge.as_ref().map(|seat| self.judge_trial(caller, seat)).transpose()?,
            budget_usd: request.budget_usd.unwrap_or(self.config.budget_usd),
            concurrency: request.concurrency.max(1),
        })
    }

    /// Beside the cases, or else from the project's root. A stranger may have written them, so only what a seat may read.
    fn case_file(
        &self,
        view: &View,
        source: &str,
        given: &str,
    ) -> Result<(String, Vec<u8>), String> {
        let beside =
            self.config.places.resolve(source).parent().unwrap_or(Utf8Path::new("")).join(given);
        let relative = view.existing(if beside.exists() { beside.as_str() } else { given })?;
        Ok((self.config.places.project.join(&relative).into(), view.read(&relative)?))
    }
}

fn table_of(mut table: Table, values: &[(&str, Vec<String>)]) -> Result<Table> {
    values
        .iter()
        .try_for_each(|(key, values)| table.set_verbatim(key, values))
        .map_err(Error::Invalid)?;
    Ok(table)
}

impl Arms<'_> {
    fn seats(&self, given: &[String]) -> Vec<String> {
        given
            .iter()
            .map(|seat| if self.is_review { seat.clone() } else { self.evals.seat(seat) })
            .collect()
    }

    fn add_trial(
        &mut self,
        name: &str,
        saved: Table,
        values: &[(&str, Vec<String>)],
        sample: usize,
    ) -> Result<usize> {
        let trial = self.evals.trial(
            self.caller,
            name,
            saved,
            table_of(self.request.tuning.clone(), values)?,
            sample,
        )?;
        Ok(self.trials.iter().position(|known| known.key == trial.key).unwrap_or_else(|| {
            self.trials.push(trial);
            self.trials.len() - 1
        }))
    }

    fn alone(&mut self, seat: &String, sample: usize) -> Result<usize> {
        let mut values = vec![
            ("agents", self.seats(std::slice::from_ref(seat))),
            ("format", vec![if self.is_review { "review" } else { "panel" }.into()]),
        ];
        values.extend(self.is_review.then(|| ("no_verify", vec!["true".into()])));
        self.add_trial(seat, Table::default(), &values, sample)
    }

    fn add_arm(&mut self, name: &str, trials: Vec<usize>) {
        let arm = |name, refuting| Arm { name, is_single: false, trials: trials.clone(), refuting };
        self.arms.extend(
            self.is_review.then(|| arm(format!("{name} without refuting"), Refuting::Without)),
        );
        self.arms.push(arm(name.into(), Refuting::With));
    }

    fn gather(&mut self) -> Result<()> {
        let EvalRequest { agents, formats, repeat, rounds, .. } = self.request;
        let agents = Vec::from_iter(
            agents.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()),
        );
        limits::SEATS.check("The number of agents", agents.len())?;
        let first = agents
            .first()
            .ok_or_else(|| Error::Invalid("No seat is named. Give some with --agents.".into()))?;
        let singles = self.add_singles(&agents)?;
        let known = if self.is_review { &REVIEW_FORMATS[..] } else { &QUESTION_FORMATS };
        let mut formats = Vec::from_iter(
            formats.iter().map(|it| it.trim().to_lowercase()).filter(|it| !it.is_empty()),
        );
        if formats.is_empty() && self.is_review {
            formats.push("review".into());
        } else if formats.is_empty() && agents.len() > 1 {
            formats.push("vote".into());
        }
        for (index, format) in formats.iter().enumerate() {
            let trials = match format.as_str() {
                _ if formats[..index].contains(format) => continue,
                "single" => continue,
                name if !known.contains(&name) => vec![self.saved_table(name, &agents, known)?],
                "review" => self.together(format, &agents, None)?,
                _ if agents.len() < 2 => {
                    return Err(Error::Invalid(format!(
                        "`{format}` needs at least 2 seats. Name another, or the same one twice."
                    )));
                }
                "panel" => self.together(format, &agents, Some(("synthesize", "true".into())))?,
                "debate" => {
                    let rounds = rounds.unwrap_or(DEFAULT_ROUNDS).to_string();
                    self.together(format, &agents, Some(("rounds", rounds)))?
                }
                "vote" => singles.clone(),
                _ => (0..agents.len())
                    .map(|sample| self.alone(repeat.as_ref().unwrap_or(first), sample))
                    .collect::<Result<_>>()?,
            };
            self.add_arm(format.trim_start_matches("table:"), trials);
        }
        Ok(())
    }

    /// Every table is held against the seats alone, so they are always among the arms.
    fn add_singles(&mut self, agents: &[String]) -> Result<Vec<usize>> {
        let mut singles = Vec::new();
        for (index, seat) in agents.iter().enumerate() {
            let (mut sample, mut trial) = (0, self.alone(seat, 0)?);
            while singles.contains(&trial) {
                sample += 1;
                trial = self.alone(seat, sample)?;
            }
            singles.push(trial);
            let name = if agents[..index].contains(seat) {
                format!("{seat} #{}", sample + 1)
            } else {
                seat.clone()
            };
            self.arms.push(Arm {
                name,
                is_single: true,
                trials: vec![trial],
                refuting: Refuting::With,
            });
        }
        Ok(singles)
    }

    fn together(
        &mut self,
        format: &str,
        agents: &[String],
        setting: Option<(&str, String)>,
    ) -> Result<Vec<usize>> {
        let mut values = vec![("format", vec![format.into()]), ("agents", self.seats(agents))];
        values.extend(setting.map(|(key, value)| (key, vec![value])));
        Ok(vec![self.add_trial(format, Table::default(), &values, 0)?])
    }

    /// One that names no seats gets those of the evaluation.
    fn saved_table(&mut self, given: &str, agents: &[String], known: &[&str]) -> Result<usize> {
        let workspace = &self.evals.workspace;
        let saved =
            workspace.table(given.trim_start_matches("table:")).map_err(|error| match error {
                Error::NotFound { given, hint, .. } => Error::Invalid(format!(
                    "`{given}` is none of {}, and no saved table. {hint}",
                    known.join(", ")
                )),
                other => other,
            })?;
        if (saved.table.kind() == Kind::Review) != self.is_review {
            return Err(Error::Invalid(format!(
                "{} does not suit these cases: a review takes diffs, and any other table questions.",
                saved.name
            )));
        }
        let values = Vec::from_iter(
            saved.table.list("agents").is_empty().then(|| ("agents", self.seats(agents))),
        );
        let call = TableCall {
            topic: Some("?".into()),
            flags: table_of(Table::default(), &values)?,
            ..TableCall::default()
        };
        workspace.table_to_run(&saved, &call)?;
        saved.table.for_step(&call.flags, "?").map_err(|_| {
            Error::Invalid(format!(
                "{} cannot run by itself: it is a team, or has live seats or no `moderator`. Change it, or name another.",
                saved.name
            ))
        })?;
        self.add_trial(&saved.name, saved.table.clone(), &values, 0)
    }
}
