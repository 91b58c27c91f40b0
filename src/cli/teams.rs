//! `teams`: their files, and their runs.

use clap::Subcommand;

use super::Shell;
use crate::base::limits;
use crate::engine::{Result, TableCall, TeamEdit};
use crate::report::team::{self, Extent, RunStanding};
use crate::session::format::team::events::Outcome;
use crate::session::format::team::read_flags;

#[derive(Debug, Subcommand)]
pub enum TeamsCommand {
    /// List the teams
    #[command(after_help = "Example:\n  roundtable teams list")]
    List,
    /// Draw a team
    #[command(alias = "get", after_help = "Example:\n  roundtable teams show feature --mermaid")]
    Show {
        name: String,
        /// As a Mermaid flowchart
        #[arg(long)]
        mermaid: bool,
    },
    /// Check a team's YAML and save it, which approves its checks
    #[command(after_help = "Example:\n  roundtable teams save feature feature.yaml")]
    Save {
        name: String,
        /// Or - for standard input
        file: String,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Delete a team's file; its runs stay
    #[command(alias = "rm", after_help = "Example:\n  roundtable teams delete feature")]
    Delete { name: String },
    /// Start the team that a ticket names; `roundtable run` starts any
    #[command(after_help = "Example:\n  roundtable teams start 4f2a")]
    Start { ticket: String },
    /// Hand in your step, or answer a run that waits for the owner
    #[command(
        after_help = "Example:\n  roundtable teams complete last \"Looks right\" --flag approved=true"
    )]
    Complete {
        run: String,
        summary: String,
        /// May be repeated
        #[arg(long, value_name = "NAME=VALUE")]
        flag: Vec<String>,
    },
    /// End a run, and accept its work as it is
    #[command(after_help = "Example:\n  roundtable teams finalize last")]
    Finalize { run: String },
    /// Give a run up; its ticket goes back to todo
    #[command(after_help = "Example:\n  roundtable teams cancel last")]
    Cancel { run: String },
}

impl Shell {
    pub fn teams(&mut self, command: Option<TeamsCommand>) -> Result<()> {
        let (engine, caller) = (self.engine.clone(), self.caller.clone());
        match command.unwrap_or(TeamsCommand::List) {
            TeamsCommand::List => self.list_tables(&engine.workspace.teams(&caller)),
            TeamsCommand::Show { name, mermaid } => {
                let saved = engine.workspace.team(&name)?;
                let draw = if mermaid { team::mermaid } else { team::drawing };
                self.answer_with(
                    team::team(&saved, Extent::Whole),
                    draw(&saved.table.graph).trim_end(),
                );
            }
            TeamsCommand::Save { name, file, dry_run } => {
                let edit = TeamEdit {
                    name,
                    yaml: Some(self.read_input(&file, limits::TABLE)?),
                    dry_run,

                    ..TeamEdit::default()
                };
                let (saved, _) = engine.workspace.save_team(&caller, &edit)?;
                let said = if dry_run {
                    saved.diff.trim_end().into()
                } else {
                    format!("Saved {}.", saved.source)
                };
                self.answer_with(serde_json::json!({"saved": !dry_run, "source": saved.source, "diff": saved.diff}), &said);
            }
            TeamsCommand::Delete { name } => {
                self.tell_of_deleting(&engine.workspace.delete_team(&caller, &name)?)
            }
            TeamsCommand::Start { ticket } => {
                let call: TableCall = engine.tickets.team_call(&caller, None, Some(ticket))?;
                return self.start_table(&engine.workspace.table(&call.name)?, &call);
            }
            TeamsCommand::Complete { run, summary, flag } => {
                let id = engine.runs.complete_step(
                    &caller,
                    Some(&run),
                    &summary,
                    &read_flags(flag.iter().map(String::as_str)),
                )?;
                match engine.runs.carry_on(&caller, id)? {
                    Some(run) => return self.run_and_report(run),
                    None => self.report(&engine.sessions.read(&caller, id.into())?),
                }
            }
            TeamsCommand::Finalize { run } => return self.end_team(&run, Outcome::Finished),
            TeamsCommand::Cancel { run } => return self.end_team(&run, Outcome::Cancelled),
        }
        Ok(())
    }

    fn end_team(&mut self, run: &str, outcome: Outcome) -> Result<()> {
        let view = self.engine.runs.end_team(&self.caller, run, outcome)?;
        let standing = RunStanding::of(view.session());
        self.answer_with(&standing, &format!("{} is {}.", standing.run_id, standing.state));
        Ok(())
    }
}
