//! `trigger`: saved tables that start themselves.

use clap::{ArgGroup, Args, Subcommand};

use super::Shell;
use super::terminal::{self, BOLD, DIM, PLAIN};
use crate::base::text;
use crate::engine::{Fired, Result, SavedTrigger};

use crate::report::trigger::{FireRow, TriggerRow};
use crate::trigger::history::Outcome;
use crate::trigger::{Values, schedule};

#[derive(Debug, Subcommand)]
pub enum TriggerCommand {
    /// List the triggers, with their next and last fires
    #[command(after_help = "Example:\n  roundtable trigger list")]
    List,
    /// Show a trigger and its latest fires
    #[command(alias = "get", after_help = "Example:\n  roundtable trigger show weekly")]
    Show { name: String },
    /// Save a trigger, which approves it
    #[command(
        after_help = "Example:\n  roundtable trigger save weekly --table premortem --topic \"This week's plan\" --cron \"0 9 * * MON\" --tz Europe/Berlin"
    )]
    Save(Box<Save>),
    /// Fire one now, and wait for it
    #[command(after_help = "Example:\n  roundtable trigger run weekly")]
    Run { name: String },
    /// Fire all that is due, and wait for it; for the system's cron
    #[command(after_help = "Example:\n  roundtable trigger tick")]
    Tick,
    /// Keep a trigger from firing by itself
    #[command(after_help = "Example:\n  roundtable trigger pause weekly")]
    Pause { name: String },
    /// Let a paused trigger fire again
    #[command(after_help = "Example:\n  roundtable trigger resume weekly")]
    Resume { name: String },
    /// Delete a trigger and stop its fire; its sessions stay
    #[command(alias = "rm", after_help = "Example:\n  roundtable trigger delete weekly")]
    Delete { name: String },
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("when").required(true)))]
pub struct Save {
    name: String,
    /// The saved table to start
    #[arg(long, value_name = "NAME")]
    table: String,
    /// As for `roundtable run`
    #[arg(long, value_name = "TEXT")]
    pub topic: Option<String>,
    /// Fill one of the table's parameters; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Minute, hour, day, month and weekday
    #[arg(long, group = "when", value_name = "EXPR")]
    cron: Option<String>,
    /// Such as 30m, 2h or 1d, counted from now
    #[arg(long, group = "when", value_name = "SPAN")]
    every: Option<String>,
    /// Once: a time such as "2027-01-04 09:00", or a span from now
    #[arg(long, group = "when", value_name = "TIME")]
    at: Option<String>,
    /// For --cron and --at [default: this machine's]
    #[arg(long, alias = "timezone", value_name = "ZONE")]
    tz: Option<String>,
    /// On each signal to this name
    #[arg(long, group = "when", alias = "signal", value_name = "AGENT")]
    on_signal: Option<String>,
    /// When this branch has new commits
    #[arg(long, group = "when", aliases = ["commit", "branch"], value_name = "BRANCH")]
    on_commit: Option<String>,
    /// When this quota rule is reached
    #[arg(long, group = "when", alias = "quota", value_name = "RULE")]
    on_quota: Option<String>,
    /// On a hub's webhook that is signed with the secret in this variable
    #[arg(long, group = "when", alias = "webhook", value_name = "VARIABLE")]
    on_webhook: Option<String>,
    /// Dollars for each fire [default: the table's, or 1]
    #[arg(long, alias = "budget-usd", value_name = "USD")]
    budget: Option<String>,
    /// The most fires in a day [default: 24]
    #[arg(long, alias = "daily-cap", value_name = "N")]
    max_per_day: Option<String>,
    /// Who is signalled with each result [default: owner]
    #[arg(long, value_name = "A,B")]
    notify: Vec<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl Save {
    fn into_values(self) -> (String, Values) {
        let mut values = Values::default();
        values.set("set", self.set);
        values.set("notify", self.notify);
        for (key, value) in [
            ("table", Some(self.table)),
            ("topic", self.topic),
            ("cron", self.cron),
            ("every", self.every),
            ("at", self.at),
            ("tz", self.tz),
            ("on_signal", self.on_signal),
            ("on_commit", self.on_commit),
            ("on_quota", self.on_quota),
            ("on_webhook", self.on_webhook),
            ("budget", self.budget),
            ("max_per_day", self.max_per_day),
            ("description", self.description),
        ] {
            values.set(key, value);
        }
        (self.name, values)
    }
}

fn fire_line(fire: &FireRow) -> String {
    let missed = fire.missed.map(|count| format!("after {}", text::counted(count, "missed slot")));
    let parts = [
        Some(fire.outcome.into()),
        fire.session_id.map(|id| id.to_string()),
        missed,
        fire.reason.map(Into::into),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("  ")
}

impl Shell {
    pub fn trigger(&mut self, command: Option<TriggerCommand>) -> Result<()> {
        let (triggers, caller) = (self.engine.triggers.clone(), self.caller.clone());
        match command.unwrap_or(TriggerCommand::List) {
            TriggerCommand::List => self.list_triggers(&triggers.list(&caller)),
            TriggerCommand::Show { name } => {
                self.show_trigger(&triggers.get(&caller, &name)?, usize::MAX)
            }
            TriggerCommand::Save(save) => {
                let (name, values) = save.into_values();
                self.show_trigger(&triggers.save(&caller, &name, values)?, 0);
            }
            TriggerCommand::Pause { name } => {
                self.show_trigger(&triggers.pause(&caller, &name)?, 0)
            }
            TriggerCommand::Resume { name } => {
                self.show_trigger(&triggers.resume(&caller, &name)?, 0)
            }
            TriggerCommand::Delete { name } => {
                self.tell_of_deleting(&triggers.delete(&caller, &name)?)
            }
            TriggerCommand::Run { name } => {
                let fired = triggers.run(&caller, &name)?.finish()?;
                let row = self.note_outcome(&fired);
                self.answer_with(
                    &row,
                    format!("{}\n\n{}", fire_line(&row), row.result.unwrap_or_default()).trim_end(),
                );
            }
            TriggerCommand::Tick => {
                let (fired, errors): (Vec<_>, Vec<_>) =
                    triggers.tick(&caller)?.into_iter().partition(Result::is_ok);
                let rows = Vec::from_iter(fired.iter().flatten().map(|it| self.note_outcome(it)));
                match self.json {
                    true => self.out.json(rows),
                    false => rows.iter().for_each(|row| {
                        self.out.line(
                            PLAIN,
                            &format!("{}  {}", row.trigger.unwrap_or_default(), fire_line(row)),
                        )
                    }),
                }
                errors.into_iter().try_for_each(|error| error.map(drop))?;
            }
        }
        Ok(())
    }

    fn note_outcome<'a>(&mut self, fired: &'a Fired) -> FireRow<'a> {
        self.exit_code |= u8::from(fired.fire.outcome == Outcome::Failed);
        FireRow::with_result(fired)
    }

    fn list_triggers(&mut self, all: &[SavedTrigger]) {
        if self.json {
            return self.out.json(Vec::from_iter(all.iter().map(|it| TriggerRow::of(it, 1))));
        }
        let cells = |saved: &SavedTrigger| {
            let (row, time) =
                (TriggerRow::of(saved, 1), |at| schedule::shown(at, &saved.trigger.zone));
            let next = row.next.first().map_or("-".into(), |at| time(*at));
            let last = row
                .fires
                .first()
                .map_or("-".into(), |it| format!("{} {}", it.outcome, time(it.at)));
            let cells = [
                (BOLD, row.name),
                (PLAIN, row.state),
                (PLAIN, &saved.trigger.table),
                (PLAIN, &row.when),
                (PLAIN, &next),
                (DIM, &last),
            ];
            Vec::from(cells.map(|(style, cell)| (style, text::one_line(cell, 60))))
        };
        terminal::table(
            &mut self.out,
            &["NAME", "STATE", "TABLE", "WHEN", "NEXT", "LAST"],
            &Vec::from_iter(all.iter().map(cells)),
        );
    }

    fn show_trigger(&mut self, saved: &SavedTrigger, fires: usize) {
        let (row, trigger) = (TriggerRow::of(saved, fires), &saved.trigger);
        let mut lines = vec![
            format!(
                "{} is {} ({}). {}",
                row.name,
                row.state,
                row.source,
                row.pause_reason.unwrap_or_default()
            )
            .trim_end()
            .into(),
            format!("It starts {} {}, for {}.", trigger.table, row.when, saved.allowance()),
        ];
        lines.extend(
            row.next.iter().map(|at| format!("  next  {}", schedule::shown(*at, &trigger.zone))),
        );
        lines.extend(row.fires.iter().map(|it| {
            format!("  past  {}  {}", schedule::shown(it.at, &trigger.zone), fire_line(it))
        }));
        self.answer_with(&row, &lines.join("\n"));
    }
}
