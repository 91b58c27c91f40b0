//! `ask`: one question to a panel.

use std::io::IsTerminal;
use std::time::Duration;

use clap::Args;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::narrator::Narrator;
use super::terminal::{ALERT, BOLD, DIM, PLAIN, tell};
use super::{Shell, terminal};
use crate::base::text;
use crate::engine::{CliOptions, Error, PanelRequest, Progress, Result, Run, SessionOptions};
use crate::model::Provider;
use crate::report::panel::{AnswerStatus, PanelMeta, PanelResult, Panelist, Standing};
use crate::session::Session;
use crate::session::format::panel::poll::Poll;

#[derive(Debug, Args)]
pub struct Ask {
    /// The same as --prompt
    #[arg(conflicts_with = "prompt")]
    pub question: Option<String>,
    /// The question, or - for standard input
    #[arg(long, allow_hyphen_values = true, required_unless_present_any = ["question", "panel_id"])]
    pub prompt: Option<String>,
    #[command(flatten)]
    files: super::start_flags::Files,
    /// Background for every seat; what is piped in is added to it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub context: Option<String>,
    /// Read the background from a file, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "context")]
    context_file: Option<String>,
    /// Each a CLI's name, provider[:model] or a seat [default: gemini,codex,claude, or with none of them up to three usable APIs]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    agents: Vec<String>,

    /// Go on with an earlier panel; with no prompt, finish its last question
    #[arg(long, alias = "panel", value_name = "ID")]
    panel_id: Option<String>,
    /// Have one seat write Agreement, Differences and Recommendation
    #[arg(long)]
    synthesize: bool,
    /// Show each seat the others' answers, unnamed, and let it revise its own
    #[arg(long)]
    critique: bool,
    /// Exit with 3 if fewer seats answer
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    min_answers: usize,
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
    models: super::models::ModelFlags,
    #[command(flatten)]
    filing: super::start_flags::Filing,
    #[command(flatten)]
    budget: super::start_flags::Budget,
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
    pub(super) fn warn_of_agent_flag(&self, agents: &[String]) {
        if let Some(agent) = self.named_agent.as_ref().filter(|_| agents.is_empty()) {
            terminal::warn(&format!(
                "--agent says who is asking, so the default panel answers. To ask {0}, write --agents {0}.",
                text::one_line(agent, 80)
            ));
        }
    }

    pub fn ask(&mut self, args: Ask) -> Result<()> {
        let prompt = args.prompt.or(args.question).unwrap_or_default();
        if args.panel_id.is_none() {
            self.warn_of_agent_flag(&args.agents);
        }
        let (mut files, mut context) =
            (args.files.files, self.context(args.context, args.context_file.as_deref())?);
        if !prompt.trim().is_empty() {
            context = self.with_piped(context, &mut files)?;
        } else {
            self.tell_of_unread_input("It goes with a new prompt.");
        }

        let request = PanelRequest {
            prompt,
            guidance: "",
            context,
            files,
            critique: args.critique,
            min_answers: args.min_answers,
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
            models: args.models.choose(&self.engine.config)?,
        };
        let run = self.engine.runs.ask_panel(&self.caller, &request)?;
        self.hear_panel(run, args.min_answers)
    }

    pub(super) fn hear_panel(&mut self, run: Run, min_answers: usize) -> Result<()> {
        self.flush_notices();
        let is_on_screen = !self.json && std::io::stdout().is_terminal();
        let spinners = if is_on_screen { Some(Spinners::new(run.session())) } else { None };
        let outcome = run.drive(|progress, session| {
            if let (Progress::Recorded, Some(spinners)) = (progress, &spinners) {
                spinners.update(session);
            }
        })?;
        let session = outcome.view.session();
        drop(spinners);
        match PanelResult::of(session) {
            PanelResult { panelists, meta: Some(meta) } if is_on_screen => {
                self.print_panel(session, &panelists.0, &meta)
            }
            result => self.out.json(result),
        }
        if outcome.halt.is_some() {
            let id = session.overview.id;
            return Err(Error::Interrupted(format!(
                "{} Finish it with: roundtable ask --panel-id {id}",
                session.overview.pause_reason.as_deref().unwrap_or("Interrupted.")
            )));
        }
        let answers = Poll::latest(session).map_or(0, |poll| poll.answered().count());
        if answers < min_answers {
            return Err(Error::TooFewAnswers(format!(
                "{answers} of {} answered, and --min-answers is {min_answers}. Each one's status says why.",
                text::counted(session.overview.seats.len(), "seat"),
            )));
        }
        Ok(())
    }

    fn print_panel(
        &mut self,
        session: &Session,
        panelists: &[(String, Panelist)],
        meta: &PanelMeta,
    ) {
        let mut narrator = Narrator::from_the_start();
        for (index, (name, panelist)) in panelists.iter().enumerate() {
            let Panelist { response, stderr, error, model, status, elapsed_ms, .. } = *panelist;
            self.out.put(terminal::seat_style(index), &format!("\n{}", text::one_line(name, 200)));
            let revised = if panelist.revised { ", revised" } else { "" };
            self.out.put(DIM, &format!(" ({model}, {:.1} s{revised})", elapsed_ms as f64 / 1000.0));
            let alert = match status {
                AnswerStatus::Ok if panelist.critique_error.is_some() => " failed to revise".into(),
                AnswerStatus::Ok => String::new(),
                other => format!(" {}", <&str>::from(other)),
            };
            self.out.line(ALERT, &alert);
            let said = if response.is_empty() { stderr } else { response };
            narrator.indented(&mut self.out, format!("{said}\n{}", error.unwrap_or("")).trim_end());
            narrator.end_line(&mut self.out);
        }
        if let Some(ranking) = &meta.ranking {
            self.out.line(BOLD, "\nRanking");
            for Standing { agent, mean_place, .. } in &ranking.standings {
                self.out.line(PLAIN, &format!("  {agent}: mean place {mean_place}"));
            }
            for ballot in &ranking.ballots {
                if let Some(error) = ballot.error {
                    self.out.line(ALERT, &format!("  The ballot of {}: {error}", ballot.judge));
                }
            }
            self.out.line(DIM, &format!("  {}", ranking.note));
        }
        if let Some((synthesis, writer)) = meta.synthesis.zip(meta.synthesis_by) {
            self.out.line(BOLD, &format!("\nSynthesis, by {}", text::one_line(writer, 200)));
            narrator.indented(&mut self.out, synthesis);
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
            let step = session.steps.unfinished().find(|step| step.asked.seat == seat);
            let open = session.open_turns.iter().find(|open| open.seat == seat);
            let doing = step.map(|step| text::one_line(&step.line(), 60));
            let doing =
                doing.or(open.map(|open| open.brief.cue.as_deref().unwrap_or("thinking").into()));
            let (template, message) = match &doing {
                Some(doing) => ("{spinner} {prefix:12} {msg} {elapsed:.dim}", doing.as_str()),
                None => ("  {prefix:12} {msg}", AnswerStatus::of(poll.answers[seat]).into()),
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
