//! `commands`: saved shell commands that run in the background.

use std::time::Duration;

use clap::{Args, Subcommand};

use super::Shell;
use super::terminal::{self, BOLD, DIM, PLAIN, tell};
use crate::base::text;
use crate::command::Command;
use crate::engine::{CommandScope, KnownCommand, Result};
use crate::report::command::{CommandRow, DEFAULT_LINES};

/// Time for a command that cannot start to say so.
const FIRST_LOOK: Duration = Duration::from_secs(2);

#[derive(Debug, Subcommand)]
pub enum CommandsCommand {
    /// List the saved and proposed commands
    #[command(after_help = "Example:\n  roundtable commands list")]
    List,
    /// Show one command and its state
    #[command(alias = "show", after_help = "Example:\n  roundtable commands get dev")]
    Get { name: String },
    /// Save a command, which approves it
    #[command(
        alias = "save",
        after_help = "Example:\n  roundtable commands create dev \"npm run dev\""
    )]
    Create {
        name: String,
        /// For a shell at the project's root; {{secret:NAME}} passes a variable
        command: String,
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        description: String,
        /// In your home folder, for every project
        #[arg(long)]
        account: bool,
    },
    /// Start a command in the background, unless it is running
    #[command(after_help = "Example:\n  roundtable commands run build --wait")]
    Run(Following),
    /// Print the end of a command's output
    #[command(after_help = "Example:\n  roundtable commands output dev --lines 20")]
    Output(Following),
    /// Stop a command, with all that it has started
    #[command(after_help = "Example:\n  roundtable commands stop dev")]
    Stop { name: String },
    /// Ask for one run of a command; `roundtable allow` grants it
    #[command(
        after_help = "Example:\n  roundtable commands propose \"docker compose up -d\" --agent backend"
    )]
    Propose {
        command: String,
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// Stop a saved command, and delete its file
    #[command(alias = "rm", after_help = "Example:\n  roundtable commands delete dev")]
    Delete { name: String },
}

#[derive(Debug, Args)]
pub struct Following {
    name: String,
    /// Wait for its end, and exit with 1 if it fails
    #[arg(long)]
    wait: bool,
    #[arg(long, short = 'n', value_name = "N", default_value_t = DEFAULT_LINES)]
    lines: usize,
}

fn state(row: &CommandRow) -> String {
    let ran =
        row.exit_code.map_or(row.state.replace('_', " "), |code| format!("exited with {code}"));
    if row.approved { ran } else { format!("{ran}, not approved") }
}

impl Shell {
    pub fn commands(&mut self, command: Option<CommandsCommand>) -> Result<()> {
        let (commands, caller) = (self.engine.commands.clone(), self.caller.clone());
        let patience = |how: &Following, usual| if how.wait { Duration::MAX } else { usual };
        match command.unwrap_or(CommandsCommand::List) {
            CommandsCommand::List => self.list_commands(&commands.list(&caller)),
            CommandsCommand::Get { name } => self.show_command(&commands.get(&caller, &name)?),
            CommandsCommand::Create { name, command, description, account } => {
                let scope = if account { CommandScope::Account } else { CommandScope::Project };
                self.show_command(&commands.create(
                    &caller,
                    &name,
                    &Command { description, text: command },
                    scope,
                )?);
            }
            CommandsCommand::Run(how) => {
                let known = commands.run(&caller, &how.name, patience(&how, FIRST_LOOK))?;
                self.show_output(
                    &known,
                    &Following { wait: how.wait || !known.is_running(), ..how },
                );
            }
            CommandsCommand::Output(how) => self.show_output(
                &commands.output(&caller, &how.name, patience(&how, Duration::ZERO))?,
                &how,
            ),
            CommandsCommand::Stop { name } => self.show_command(&commands.stop(&caller, &name)?),
            CommandsCommand::Propose { command, reason } => {
                self.show_command(&commands.propose(&caller, &command, &reason)?)
            }
            CommandsCommand::Delete { name } => {
                self.tell_of_deleting(&commands.delete(&caller, &name)?)
            }
        }
        Ok(())
    }

    fn list_commands(&mut self, all: &[KnownCommand]) {
        let rows = Vec::from_iter(all.iter().map(CommandRow::of));
        let cells = |row: &CommandRow| {
            vec![
                (BOLD, text::one_line(row.name, 60)),
                (PLAIN, state(row)),
                (DIM, text::one_line(row.command, 100)),
            ]
        };
        if rows.is_empty() && !self.json {
            terminal::tell("No commands. Save one with: roundtable commands create NAME COMMAND");
        }
        let cells = Vec::from_iter(rows.iter().map(cells));
        self.answer_with_table(rows, &["NAME", "STATE", "COMMAND"], &cells);
    }

    pub(super) fn show_command(&mut self, known: &KnownCommand) {
        let row = CommandRow::of(known);
        self.answer_with(&row, &format!("{} ({}): {}", row.name, state(&row), row.command));
    }

    fn show_output(&mut self, known: &KnownCommand, how: &Following) {
        let row = CommandRow::with_output(known, how.lines);
        if self.json || row.output.is_some_and(|it| !it.is_empty()) {
            self.answer_with(&row, row.output.unwrap_or_default());
        }
        let withheld = row
            .output_withheld
            .map_or("", |_| " Its output is withheld, since its text has a secret.");
        tell(&format!("{}: {}.{withheld}", row.name, state(&row)));
        self.exit_code = (how.wait && row.exit_code != Some(0)).into();
    }
}
