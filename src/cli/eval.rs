//! `eval`.

use std::num::{NonZeroU32, NonZeroUsize};

use clap::{Args, Subcommand};

use super::terminal::{self, BOLD, DIM, PLAIN, tell};
use super::{Shell, TOO_FEW_ANSWERS};
use crate::base::limits;
use crate::base::text::{self, counted};
use crate::engine::{Error, Estimate, EvalRequest, Result, SavedReport, SessionRef};
use crate::eval::cases::Fields;
use crate::eval::report::ArmRow;
use crate::eval::score::Scorer;
use crate::model::cost::{Dollars, Money};
use crate::os::disk;
use crate::table::Table;

#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct EvalArgs {
    #[command(subcommand)]
    command: Option<EvalCommand>,
    /// JSON Lines, JSON or CSV, with `input` and `target`; - for standard input
    #[arg(required = true)]
    cases: Option<String>,
    /// The seats, each provider[:model] or persona[@provider[:model]]
    #[arg(long, required = true, value_delimiter = ',', value_name = "A,B")]
    agents: Vec<String>,
    /// Any of single, vote, repeat, panel, debate, review and saved tables [default: vote, or review for diffs]
    #[arg(long, alias = "format", value_delimiter = ',', value_name = "A,B")]
    formats: Vec<String>,
    /// Dollars for all of it, earlier runs included; 0 for no limit [default: 10]
    #[arg(long, value_name = "USD")]
    budget: Option<Dollars>,
    /// Only estimate the calls and the cost
    #[arg(long)]
    dry_run: bool,
    /// Take a sample of this many cases
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Which sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[arg(long, value_name = "NAME")]
    input_field: Option<String>,
    #[arg(long, value_name = "NAME")]
    target_field: Option<String>,
    /// [default: number, choice or exact, by each target]
    #[arg(long, value_enum, ignore_case = true)]
    scorer: Option<Scorer>,
    /// Have this seat say which answers are right
    #[arg(long, value_name = "SEAT")]
    judge: Option<String>,
    /// The seat that `repeat` samples [default: the first]
    #[arg(long, value_name = "SEAT")]
    repeat: Option<String>,
    /// Of a debate [default: 2]
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroU32>,
    /// How many cases are asked at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=64))]
    concurrency: u8,
    /// How hard models reason
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// How varied replies are
    #[arg(long, value_name = "T")]
    temperature: Option<String>,
    /// The most tokens in a reply
    #[arg(long, value_name = "N")]
    max_tokens: Option<String>,
}

#[derive(Debug, Subcommand)]
enum EvalCommand {
    /// Print cases for reviewers, by reversing commits that fixed bugs
    #[command(
        after_help = "Example:\n  roundtable eval from-git 4f2a91c 77be0d3 --clean 9c01e5a > bugs.jsonl"
    )]
    FromGit {
        #[arg(value_name = "FIX", required_unless_present = "clean")]
        fixes: Vec<String>,
        /// Commits with no known bug, which show false alarms
        #[arg(long, num_args = 1.., value_delimiter = ',', value_name = "COMMIT")]
        clean: Vec<String>,
    },
}

fn estimate_line(
    &Estimate { cases, calls, cost_usd, unknown_cost_calls, spent_usd, budget_usd }: &Estimate,
) -> String {
    let mut line = match (calls, unknown_cost_calls) {
        (0, _) => format!("The logs have all of {}, so nothing is bought.", counted(cases, "case")),
        (_, 0) => format!(
            "{}: about {} to make, for about {}.",
            counted(cases, "case"),
            counted(calls, "call"),
            Money::from_usd(cost_usd)
        ),
        _ if calls == unknown_cost_calls => format!(
            "{}: about {} to make, all of unknown price, which no budget limits.",
            counted(cases, "case"),
            counted(calls, "call")
        ),
        _ => format!(
            "{}: about {} to make, for about {} and {unknown_cost_calls} of unknown price, which no budget limits.",
            counted(cases, "case"),
            counted(calls, "call"),
            Money::from_usd(cost_usd)
        ),
    };
    line.extend(
        (spent_usd > 0.0).then(|| format!(" {} is spent already.", Money::from_usd(spent_usd))),
    );
    line.extend(
        (calls > 0 && budget_usd > 0.0 && spent_usd + cost_usd > budget_usd)
            .then(|| format!(" It will stop at its budget of {}.", Money::from_usd(budget_usd))),
    );
    line
}

fn cells(arm: &ArmRow) -> Vec<(anstyle::Style, String)> {
    if arm.total == 0 {
        return vec![
            (BOLD, text::one_line(&arm.name, 60)),
            (PLAIN, "0/0".into()),
            (PLAIN, "no results".into()),
        ];
    }
    let [low, high] = arm.interval.map(|it| 100.0 * it);
    let cost = match (arm.cost_usd, arm.unknown_cost_calls) {
        (None, _) => "?".into(),
        (Some(usd), unknown) => {
            format!("{}{}", Money::from_usd(usd), if unknown > 0 { "+?" } else { "" })
        }
    };
    let mut cells = vec![
        format!("{}/{}", arm.correct, arm.total),
        format!("{:.0}% ({low:.0}-{high:.0})", 100.0 * arm.accuracy()),
    ];
    cells.extend(
        arm.review
            .iter()
            .flat_map(|it| [format!("{}/{}", it.bugs_found, it.bugs), it.false_alarms.to_string()]),
    );
    cells.extend([
        arm.unreadable.to_string(),
        arm.calls.to_string(),
        cost,
        format!("{:.1} s", arm.seconds),
    ]);
    cells.push(arm.against_best.as_ref().map_or("the best seat".into(), |it| {
        format!(
            "+{} -{}, p {}",
            it.wins,
            it.losses,
            if it.p < 0.001 { "< 0.001".into() } else { format!("= {:.3}", it.p) }
        )
    }));
    std::iter::once((BOLD, text::one_line(&arm.name, 60)))
        .chain(cells.into_iter().map(|cell| (PLAIN, cell)))
        .collect()
}

impl Shell {
    pub fn eval(&mut self, args: EvalArgs) -> Result<()> {
        let (engine, caller) = (self.engine.clone(), self.caller.clone());
        if let Some(EvalCommand::FromGit { fixes, clean }) = &args.command {
            engine
                .evals
                .cases_from_git(&caller, fixes, clean)?
                .iter()
                .for_each(|case| self.out.json_line(case));
            return Ok(());
        }
        let (source, mut tuning) = (args.cases.unwrap_or_default(), Table::default());
        for (key, value) in [
            ("effort", args.effort),
            ("temperature", args.temperature),
            ("max_tokens", args.max_tokens),
        ] {
            tuning.set_verbatim(key, value.as_slice()).map_err(Error::Invalid)?;
        }
        let file = match source.as_str() {
            "-" => disk::read_any_text(std::io::stdin(), "standard input".into(), limits::CASES)?,
            path => engine.workspace.read_named_file(path, limits::CASES)?,
        };
        file.caveat().into_iter().for_each(|caveat| caller.notify(format!("{source}: {caveat}")));
        let request = EvalRequest {
            source,
            text: file.text,
            fields: Fields { input: args.input_field, target: args.target_field },
            limit: args.limit.map(Into::into),
            seed: args.seed,
            agents: args.agents,
            formats: args.formats,
            scorer: args.scorer,
            judge: args.judge,
            repeat: args.repeat,
            rounds: args.rounds.map(Into::into),
            tuning,
            budget_usd: args.budget.map(|Dollars(usd)| usd),
            concurrency: args.concurrency.into(),
        };
        let evaluation = engine.evals.evaluation(&caller, engine.evals.plan(&caller, &request)?)?;
        drop(request);
        let estimate = evaluation.estimate();
        terminal::hide_progress();
        if args.dry_run {
            self.answer_with(&estimate, &estimate_line(&estimate));
            return Ok(());
        }
        self.flush_notices();
        tell(&estimate_line(&estimate));
        let saved = evaluation.finish()?;
        terminal::hide_progress();
        self.exit_code = if saved.report.complete { 0 } else { TOO_FEW_ANSWERS };
        if self.json {
            self.out.json(&saved)
        } else {
            self.print_report(&saved)
        }
        Ok(())
    }

    fn print_report(&mut self, SavedReport { report, spent, .. }: &SavedReport) {
        let of_reviews = ["BUGS FOUND", "FALSE ALARMS"]
            .into_iter()
            .filter(|_| report.arms.iter().any(|it| it.review.is_some()));
        let titles = ["ARM", "RIGHT", "ACCURACY (95%)"].into_iter().chain(of_reviews).chain([
            "UNREADABLE",
            "CALLS",
            "COST",
            "PER CASE",
            "AGAINST THE BEST SEAT",
        ]);
        terminal::table(
            &mut self.out,
            &Vec::from_iter(titles),
            &Vec::from_iter(report.arms.iter().map(cells)),
        );
        self.out.line(PLAIN, "");
        report.notes.iter().for_each(|note| self.out.line(DIM, note));
        self.out.line(DIM, &format!("Cost in all: {spent}. `roundtable ui` plots it, and opens the cases that a table lost."));
        self.out.line(BOLD, &report.verdict);
    }

    pub fn judge(&mut self, [a, b]: [&str; 2], seat: &str) -> Result<()> {
        let read = |id| self.engine.sessions.read(&self.caller, SessionRef::any(id));
        let judgement = self.engine.evals.judge(
            &self.caller,
            [read(a)?.session(), read(b)?.session()],
            seat,
        )?;
        let replies = String::from_iter(
            judgement
                .orders
                .iter()
                .map(|it| format!("With {} as 1:\n{}\n\n", it.first, it.reply.trim())),
        );
        self.answer_with(
            &judgement,
            &format!("{replies}{} This is model-labelled.", judgement.verdict),
        );
        Ok(())
    }
}
