//! `review`: several models review a change, and the exit code says how it went.

use std::io::IsTerminal;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use indicatif::ProgressBar;

use super::input::DASH;
use super::terminal::{PLAIN, inert_json, tell};
use super::{Shell, args};
use crate::base::{limits, text};
use crate::engine::{
    Error, ErrorKind, Progress, Result, ReviewRequest, ReviewStart, Run, SessionOptions,
    SessionRef, Source, View,
};
use crate::report::{self, review, review::ReviewResult};
use crate::session::format::review::events::Severity;
use crate::session::{Kind, LAST, Session};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const INCOMPLETE: u8 = 3;

#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Review {
    #[command(subcommand)]
    pub command: Option<ReviewCommand>,
    /// A file with a diff, or - for standard input [default: what is not committed, new files included]
    #[arg(group = "change")]
    diff: Option<String>,
    /// What is staged
    #[arg(long, group = "change", alias = "cached")]
    staged: bool,
    /// The commits since the merge base with this branch
    #[arg(long, group = "change", value_name = "REV")]
    base: Option<String>,
    /// With --base, also what is not committed
    #[arg(long, conflicts_with_all = ["diff", "staged", "commit", "pr"])]
    uncommitted: bool,
    /// One commit, or a range A..B
    #[arg(long, group = "change", value_name = "REV")]
    commit: Option<String>,
    /// A pull request, through gh
    #[arg(long, group = "change", value_name = "N")]
    pr: Option<u32>,
    /// Each a CLI's name, provider[:model] or a seat [default: as for ask]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    agents: Vec<String>,

    /// What the seats are to look at above all
    #[arg(long, value_name = "TEXT")]
    pub focus: Option<String>,
    /// Have no seat try to refute the findings
    #[arg(long)]
    no_verify: bool,
    /// Pay again for a review that has been made
    #[arg(long)]
    fresh: bool,
    /// Seconds for each model call [default: 900]
    #[arg(long, value_parser = args::positive)]
    timeout: Option<f64>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    models: super::models::ModelFlags,
    #[command(flatten)]
    filing: super::start_flags::Filing,
    #[command(flatten)]
    budget: super::start_flags::Budget,
}

#[derive(Debug, Subcommand)]
pub enum ReviewCommand {
    /// Print a review that has been made, in any format
    #[command(after_help = "Example:\n  roundtable review show --format sarif")]
    Show {
        #[arg(default_value = LAST)]
        id: String,
        #[command(flatten)]
        output: Output,
    },
    /// Keep a finding out of every later review
    #[command(
        after_help = "Example:\n  roundtable review dismiss f-1a2b3c4d --reason \"Checked by the caller\""
    )]
    Dismiss {
        id: String,
        /// Why it is no fault, for whoever wonders later
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Take a dismissal back
    #[command(after_help = "Example:\n  roundtable review restore f-1a2b3c4d")]
    Restore { id: String },
}

#[derive(Debug, Args)]
pub struct Output {
    /// [default: text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Shape>,
    /// Exit with 1 if a finding is critical, high, medium or low, or worse
    #[arg(long, value_name = "SEVERITY", value_parser = severity)]
    fail_on: Option<Severity>,
    /// Exit with 3 if fewer seats give a readable answer
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_answers: usize,
    #[arg(skip)]
    creates_tickets: bool,
}

impl Output {
    pub fn of(table: &crate::table::Table) -> Self {
        Self {
            format: table.text("output").and_then(|it| Shape::from_str(it, true).ok()),
            fail_on: table.text("fail_on").and_then(|it| severity(it).ok()),
            min_answers: table.min_answers(),
            creates_tickets: table.is_on("create_tickets"),
        }
    }
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Shape {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Github,
    Rdjsonl,
    Sarif,
}

fn severity(given: &str) -> Result<Severity, &'static str> {
    let found = Severity::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(given.trim()));
    found.ok_or("use critical, high, medium or low")
}

/// A review that fails must pass neither for a clean one nor for one with findings.
pub fn exit_code(error: &Error) -> u8 {
    if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound) {
        WRONG_USAGE
    } else {
        INCOMPLETE
    }
}

impl Shell {
    pub fn review(&mut self, mut args: Review) -> Result<()> {
        let (verb, finding) = match args.command.take() {
            None => return self.make_review(args),
            Some(ReviewCommand::Show { id, output }) => {
                let view = self
                    .engine
                    .sessions
                    .read(&self.caller, SessionRef::among(&id, &[Kind::Review]))?;
                return self.print_review(&view, &output);
            }
            Some(ReviewCommand::Dismiss { id, reason }) => {
                ("Dismissed", self.engine.findings.dismiss(&self.caller, &id, &reason)?)
            }
            Some(ReviewCommand::Restore { id }) => {
                ("Restored", self.engine.findings.restore(&self.caller, &id)?)
            }
        };
        let said = text::one_line(
            &format!("{verb} {}: {}: {}", finding.finding, finding.path, finding.title),
            600,
        );
        self.answer_with(&finding, &said);
        Ok(())
    }

    fn make_review(&mut self, args: Review) -> Result<()> {
        let source = match (args.diff, args.base, args.commit, args.pr) {
            (Some(path), ..) => Source::Diff(self.read_diff(&path)?),
            (_, Some(base), ..) if args.uncommitted => Source::BaseAndUncommitted(base),
            (_, Some(base), ..) => Source::Base(base),
            (_, _, Some(commit), _) => Source::Commit(commit),
            (.., Some(number)) => Source::PullRequest(number),
            _ if args.staged => Source::Staged,
            _ => {
                self.tell_of_unread_input("To review a diff from there, add `-`.");
                Source::Uncommitted
            }
        };
        self.warn_of_agent_flag(&args.agents);

        let request = ReviewRequest {
            source,
            agents: args.agents,
            focus: args.focus.unwrap_or_default(),
            skips_verifying: args.no_verify,
            is_fresh: args.fresh,
            min_answers: args.output.min_answers,
            timeout_seconds: args.timeout,
            options: SessionOptions { budget_usd: args.budget.usd(), ..args.filing.into() },
            models: args.models.choose(&self.engine.config)?,
        };
        let start = self.engine.runs.review(&self.caller, &request)?;
        self.finish_review(
            start,
            &Output { creates_tickets: request.options.create_tickets, ..args.output },
        )
    }

    pub(super) fn finish_review(&mut self, start: ReviewStart, output: &Output) -> Result<()> {
        let view = match start {
            ReviewStart::Empty(left_out) => {
                return self.print_result(&ReviewResult::empty(&left_out), output);
            }
            ReviewStart::Known(view) => *view,
            ReviewStart::Due(run) => self.watch_review(*run)?,
        };
        if output.creates_tickets {
            self.engine.findings.create_tickets(&self.caller, view.session())?;
        }
        self.print_review(&view, output)
    }

    fn read_diff(&mut self, path: &str) -> Result<String> {
        if path != DASH && !self.engine.config.places.resolve(path).exists() {
            return Err(Error::Invalid(format!(
                "There is no file `{0}`. For a branch write --base {0}, and for a commit --commit {0}.",
                text::one_line(path, 80)
            )));
        }
        self.read_input(path, limits::REPLY)
    }

    fn watch_review(&mut self, run: Run) -> Result<View> {
        self.flush_notices();
        let spinner = if std::io::stderr().is_terminal() {
            ProgressBar::new_spinner()
        } else {
            ProgressBar::hidden()
        };
        spinner.enable_steady_tick(Duration::from_millis(100));
        let outcome = run.drive(|progress, session| {
            if matches!(progress, Progress::Recorded) && !spinner.is_hidden() {
                spinner.set_message(text::one_line(&under_way(session), 76));
            }
        });
        spinner.finish_and_clear();
        let outcome = outcome?;
        if outcome.halt.is_some() {
            self.caller.notify(
                "To finish it, run the same command again without --fresh, and with a higher --budget if that stopped it. No finished call is paid for twice.",
            );
        }
        Ok(outcome.view)
    }

    fn print_review(&mut self, view: &View, output: &Output) -> Result<()> {
        let result = ReviewResult::of(
            view.session(),
            &self.engine.findings.dismissals(&self.caller)?,
            output.min_answers,
        );
        self.print_result(
            &result.ok_or_else(|| {
                Error::Conflict(
                    "It was forked before its change was taken. Fork it with `--round 0`.".into(),
                )
            })?,
            output,
        )
    }

    fn print_result(&mut self, result: &ReviewResult, output: &Output) -> Result<()> {
        self.flush_notices();
        // A CI runner would obey it even within a string.
        let inert = |json: String| inert_json(json).replace("##[", "#\\u0023[") + "\n";
        let printed =
            match output.format.unwrap_or(if self.json { Shape::Json } else { Shape::Text }) {
                Shape::Text => review::text(result),
                Shape::Markdown => review::markdown(result),
                Shape::Github => review::github(result),
                Shape::Json => inert(report::pretty(result)),
                Shape::Sarif => {
                    tell(&text::inert_in_ci(&result.closing_line()));
                    inert(report::pretty(review::sarif(result)))
                }
                Shape::Rdjsonl => {
                    tell(&text::inert_in_ci(&result.closing_line()));
                    review::rdjsonl(result).iter().map(|line| inert(line.to_string())).collect()
                }
            };
        self.out.put(PLAIN, &printed);
        let has_failed = result
            .findings
            .iter()
            .any(|it| output.fail_on.is_some_and(|least| it.severity >= least));
        self.exit_code = if has_failed {
            FAILED
        } else if result.complete {
            0
        } else {
            INCOMPLETE
        };
        Ok(())
    }
}

fn under_way(session: &Session) -> String {
    let seats = session.open_turns.iter().chain(session.steps.unfinished().map(|step| &step.asked));
    let names =
        std::collections::BTreeSet::from_iter(seats.map(|asked| session.seat_name(asked.seat)));
    let doing = match session.review.as_deref().filter(|review| review.is_checked()) {
        Some(review) => {
            format!("Verifying {} of {}", review.verdicts.len() + 1, review.findings().len())
        }
        None => "Reviewing".into(),
    };
    format!("{doing}: {}", Vec::from_iter(names).join(", "))
}
