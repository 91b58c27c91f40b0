//! `projects`: the user's other stores.

use clap::Subcommand;

use super::Shell;
use super::terminal::{BOLD, DIM, PLAIN};
use crate::base::text;
use crate::engine::Result;
use crate::projects;
use crate::report::List;
use crate::report::project::ProjectRow;

#[derive(Debug, Subcommand)]
pub enum ProjectsCommand {
    /// Make a workspace: a store that belongs to no folder
    #[command(
        after_help = "Example:\n  roundtable projects create hiring \"Fill two backend roles by June\""
    )]
    Create { name: String, mission: String },
}

impl Shell {
    pub fn projects(&mut self, command: Option<ProjectsCommand>) -> Result<()> {
        if let Some(ProjectsCommand::Create { name, mission }) = command {
            let project = projects::create_workspace(&self.engine, &self.caller, &name, &mission)?;
            self.answer_with(&project, project.store.as_str());
            return Ok(());
        }
        let projects = projects::list(&self.engine, &self.caller)?;
        let cells =
            Vec::from_iter(ProjectRow::all(&projects).map(|ProjectRow { project, open_here }| {
                let name =
                    text::one_line(&project.name, 80) + if open_here { " (here)" } else { "" };
                vec![
                    (BOLD, name),
                    (PLAIN, text::one_line(project.store.as_str(), 300)),
                    (DIM, text::one_line(project.mission.as_deref().unwrap_or(""), 80)),
                ]
            }));
        self.answer_with_table(
            List::Projects(ProjectRow::all(&projects).collect()),
            &["NAME", "STORE", "MISSION"],
            &cells,
        );
        Ok(())
    }
}
