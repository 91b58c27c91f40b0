//! `ask`: one question to a panel.

use std::io::IsTerminal;
use std::time::Duration;

use clap::Args;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::Shell;
use super::narrator::Narrator;
use super::terminal::{ALERT, BOLD, DIM, PLAIN, tell};
use crate::base::{limits, text};
use crate::engine::{
    CliOptions, Error, ModelChoice, PanelRequest, Progress, Result, SessionOptions,
};
use crate::model::Provider;
use crate::report::panel;
use crate::session::Session;
use crate::session::format::panel::poll::Poll;
use crate::session::format::panel::ranking;

#[derive(Debug, Args)]
pub struct Ask {
    /// The same as --prompt
    #[arg(conflicts_with = "prompt")]
    question: Option<String>,
    /// The question, or - for standard input
    #[arg(long, allow_hyphen_values = true, required_unless_present_any = ["question", "panel_id"])]
    prompt: Option<String>,
    /// Project files that it is about
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    files: Vec<String>,
    /// Each a CLI's name, provider[:model] or a seat [default: gemini,codex,claude]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    agents: Vec<String>,
    /// Go on with an earlier panel; with no prompt, finish its last question
    #[arg(long, alias = "panel", value_name = "ID")]
    panel_id: Option<String>,
    /// Have one seat write Agreement, Differences and Recommendation
    #[arg(long)]
    synthesize: bool,
    /// Have each seat rank the others' answers
    #[arg(long)]
    rank: bool,
    /// Seconds for each seat [default: 900]
    #[arg(long, value_parser = super::args::positive)]
    timeout: Option<f64>,
    /// default, planner, codereviewer, your own role or any persona
    #[arg(long)]
    role: Option<String>,
    /// The global folder of <role>.txt files
    #[arg(long, value_name = "DIR")]
    roles_dir: Option<String>,
    /// The project's, which wins [default: .claude/roundtable/roles]
    #[arg(long, value_name = "DIR")]
    project_roles_dir: Option<String>,
    #[command(flatten)]
    filing: super::args::Filing,
    #[command(flatten)]
    budget: super::args::Budget,
    #[command(flatten)]
    clis: PerCli,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "For one CLI")]
struct PerCli {
    #[arg(long, value_name = "ROLE")]
    gemini_role: Option<String>,
    #[arg(long, value_name = "ROLE")]
    codex_role: Option<String>,
    #[arg(long, value_name = "ROLE")]
    claude_role: Option<String>,
    #[arg(long, value_name = "MODEL")]
    gemini_model: Option<String>,
    #[arg(long, value_name = "MODEL")]
    codex_model: Option<String>,
    #[arg(long, value_name = "MODEL")]
    claude_model: Option<String>,
    /// A session_id from an earlier result, or `last`
    #[arg(long, value_name = "ID")]
    gemini_resume: Option<String>,
    #[arg(long, value_name = "ID")]
    codex_resume: Option<String>,
    #[arg(long, value_name = "ID")]
    claude_resume: Option<String>,
    /// Such as low or high
    #[arg(long, value_name = "EFFORT")]
    codex_reasoning: Option<String>,
}

impl PerCli {
    fn into_options(self) -> Vec<(Provider, CliOptions)> {
        let options = |role, model, resume, effort| CliOptions { role, model, effort, resume };
        vec![
            (
                Provider::GEMINI,
                options(self.gemini_role, self.gemini_model, self.gemini_resume, None),
            ),
            (
                Provider::CODEX,
                options(self.codex_role, self.codex_model, self.codex_resume, self.codex_reasoning),
            ),
            (
                Provider::CLAUDE,
                options(self.claude_role, self.claude_model, self.claude_resume, None),
            ),
        ]
    }
}

impl Shell {
    pub fn ask(&mut self, args: Ask) -> Result<()> {
        let prompt = match args.prompt.or(args.question).unwrap_or_default() {
            dash if dash == "-" => self.read_input(&dash, limits::MESSAGE)?,
            prompt => prompt,
        };
        let files = args.files.iter().map(|file| file.trim().to_owned());
        let request = PanelRequest {
            prompt,
            guidance: "",
            files: files.filter(|file| !file.is_empty()).collect(),
            agents: args.agents,
            panel: args.panel_id,
            role: args.role,
            clis: args.clis.into_options(),
            timeout_seconds: args.timeout,
            rank: args.rank,
            synthesize: args.synthesize,
            roles_folder: args.roles_dir,
            project_roles_folder: args.project_roles_dir,
            options: SessionOptions { budget_usd: args.budget.usd(), ..args.filing.into() },
            models: ModelChoice { detect: true, ..ModelChoice::default() },
        };
        let run = self.engine.runs.ask_panel(&self.caller, &request)?;
        self.flush_notices();
        let spinners =
            (!self.json && std::io::stdout().is_terminal()).then(|| Spinners::new(run.session()));
        let outcome = run.drive(|progress, session| {
            if let (Progress::Recorded, Some(spinners)) = (progress, &spinners) {
                spinners.update(session);
            }
        })?;
        let session = outcome.view.session();
        match spinners.map(drop).and(Poll::latest(session)) {
            Some(poll) => self.print_poll(session, &poll),
            None => self.out.json(panel::result(session)),
        }
        if outcome.halt.is_some() {
            let id = session.overview.id;
            return Err(Error::Interrupted(format!(
                "{} Finish it with: roundtable ask --panel-id {id}",
                session.overview.pause_reason.as_deref().unwrap_or("Interrupted.")
            )));
        }
        Ok(())
    }

    fn print_poll(&mut self, session: &Session, poll: &Poll) {
        let (result, mut narrator) = (panel::result(session), Narrator::from_the_start());
        for (index, seat) in session.overview.seats.iter().enumerate() {
            let field = |name: &str| result[&seat.name][name].as_str().unwrap_or("");
            let seconds = poll.answers[index].map_or(0, |it| it.elapsed_ms()) as f64 / 1000.0;
            self.out.put(
                super::terminal::seat_style(index),
                &format!("\n{}", text::one_line(&seat.name, 200)),
            );
            self.out.put(DIM, &format!(" ({}, {seconds:.1} s)", field("model")));
            self.out.line(
                ALERT,
                &if field("status") == "ok" {
                    String::new()
                } else {
                    format!(" {}", field("status"))
                },
            );
            let response = Some(field("response")).filter(|text| !text.is_empty());
            narrator.indented(
                &mut self.out,
                format!("{}\n{}", response.unwrap_or(field("stderr")), field("error")).trim_end(),
            );
            narrator.end_line(&mut self.out);
        }
        if poll.question.rank {
            self.out.line(BOLD, "\nRanking");
            let ballots = ranking::ballots(session, poll);
            for (name, places) in ranking::standings(&ballots) {
                self.out.line(PLAIN, &format!("  {name}: mean place {}", ranking::mean(&places)));
            }
            for (judge, error) in
                ballots.iter().filter_map(|it| Some((it.judge, it.order.as_ref().err()?)))
            {
                self.out.line(ALERT, &format!("  The ballot of {judge}: {error}"));
            }
            self.out.line(
                DIM,
                &format!("  {}", result[panel::META]["ranking"]["note"].as_str().unwrap_or("")),
            );
        }
        if let Some(synthesis) = poll.synthesis() {
            self.out.line(
                BOLD,
                &format!("\nSynthesis, by {}", text::one_line(&synthesis.speaker, 200)),
            );
            narrator.indented(&mut self.out, synthesis.text());
            narrator.end_line(&mut self.out);
        }
        tell(&format!(
            "\nFollow up with: roundtable ask --panel-id {} --prompt ...",
            session.overview.id
        ));
    }
}

/// One for each seat. They leave the screen on drop.
struct Spinners(Vec<ProgressBar>);

impl Spinners {
    fn new(session: &Session) -> Self {
        let all = MultiProgress::new();
        let spinner =
            |name: &str| all.add(ProgressBar::new_spinner().with_prefix(text::one_line(name, 40)));
        Self(session.overview.seat_names().into_iter().map(spinner).collect())
    }

    fn update(&self, session: &Session) {
        let Some(poll) = Poll::latest(session) else { return };
        for (seat, spinner) in self.0.iter().enumerate() {
            let (template, message) = match session.open_turns.iter().find(|open| open.seat == seat)
            {
                Some(open) => (
                    "{spinner} {prefix:12} {msg} {elapsed:.dim}",
                    open.brief.cue.as_deref().unwrap_or("thinking"),
                ),
                None => ("  {prefix:12} {msg}", panel::status(poll.answers[seat])),
            };
            spinner.set_style(
                ProgressStyle::with_template(template)
                    .unwrap_or_else(|_| ProgressStyle::default_spinner()),
            );
            spinner.set_message(message.to_owned());
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
    }
}

impl Drop for Spinners {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
