//! `agents`, `prompts` and `skills`: Markdown files by name.

use clap::Subcommand;

use super::input::DASH;
use super::terminal::{BOLD, DIM, PLAIN};
use super::{Shell, terminal};
use crate::base::{limits, text};
use crate::engine::{Edit, Result};
use crate::persona::Persona;
use crate::persona::documents::DocumentKind;
use crate::report::workspace::{Closed, DocumentRow, DocumentSaved, Spawned};

#[derive(Debug, Subcommand)]
pub enum FileCommand {
    /// List them
    #[command(
        after_help = "Example:\n  roundtable agents list\n  roundtable prompts list\n  roundtable skills list"
    )]
    List,
    /// Print one
    #[command(
        after_help = "Example:\n  roundtable agents get cfo\n  roundtable prompts get release-notes\n  roundtable skills get sql"
    )]
    Get { name: String },
    /// Create or overwrite one, and print the difference
    #[command(
        after_help = "Example:\n  roundtable agents save counsel --file counsel.md\n  roundtable prompts save \"Release notes\" --file notes.md\n  roundtable skills save sql --file sql.md"
    )]
    Save {
        name: String,
        /// Its text, or - for standard input; with no frontmatter the old one stays
        #[arg(required_unless_present_any = ["file", "description"], conflicts_with = "file", allow_hyphen_values = true)]
        content: Option<String>,
        /// Read the text from a file, or - for standard input
        #[arg(long)]
        file: Option<String>,
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// Only print the difference
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Debug, Subcommand)]
pub enum AgentCommand {
    #[command(flatten)]
    File(FileCommand),
    /// Make a throwaway persona
    #[command(
        after_help = "Example:\n  roundtable agents spawn auditor \"You check the figures.\""
    )]
    Spawn { name: String, prompt: String },
    /// Remove a throwaway persona
    #[command(after_help = "Example:\n  roundtable agents close auditor")]
    Close { name: String },
}

impl Shell {
    pub fn agents(&mut self, command: Option<AgentCommand>) -> Result<()> {
        match command.unwrap_or(AgentCommand::File(FileCommand::List)) {
            AgentCommand::File(command) => self.files(None, Some(command))?,
            AgentCommand::Spawn { name, prompt } => {
                let name = self.engine.workspace.spawn_agent(&self.caller, &name, &prompt)?;
                let sentence = format!("{name} can be seated until it is closed.");
                self.answer_with(Spawned { name }, &sentence);
            }
            AgentCommand::Close { name } => {
                let closed = self.engine.workspace.close_agent(&self.caller, &name)?;
                let sentence = format!("Closed {closed}.");
                self.answer_with(Closed { closed }, &sentence);
            }
        }
        Ok(())
    }

    /// With no kind, the personas.
    pub fn files(
        &mut self,
        kind: Option<DocumentKind>,
        command: Option<FileCommand>,
    ) -> Result<()> {
        let (engine, caller) = (self.engine.clone(), self.caller.clone());
        match (command.unwrap_or(FileCommand::List), kind) {
            (FileCommand::List, Some(kind)) => {
                self.list_files(&engine.workspace.documents(&caller, kind))
            }
            (FileCommand::List, None) => {
                let listing = engine.workspace.list_personas(&caller);
                listing.problems.iter().for_each(|problem| terminal::warn(&problem.to_string()));
                self.list_files(&listing.personas);
            }
            (FileCommand::Get { name }, _) => {
                let (name, found) = kind.map_or_else(
                    || Ok((name.clone(), engine.workspace.persona(&caller, &name)?)),
                    |kind| engine.workspace.document(kind, &name),
                )?;
                let content = found.text.verbatim();
                self.answer_with(
                    DocumentRow::of(&name, &found).with_content(&content),
                    content.trim_end(),
                );
            }
            (FileCommand::Save { name, content, file, description, dry_run }, _) => {
                let content = file
                    .or(content.clone().filter(|content| content == DASH))
                    .map(|file| self.read_input(&file, limits::PERSONA))
                    .transpose()?
                    .or(content)
                    .unwrap_or_default();
                let edit = Edit { based_on: None, name, content, description, dry_run };
                let saved = kind.map_or_else(
                    || engine.workspace.save_persona(&caller, &edit),
                    |kind| engine.workspace.save_document(&caller, kind, &edit),
                )?;
                self.answer_with(
                    DocumentSaved::of(&saved, &edit),
                    Some(saved.diff.trim_end())
                        .filter(|diff| !diff.is_empty())
                        .unwrap_or("Nothing changes."),
                );
            }
        }
        Ok(())
    }

    fn list_files(&mut self, all: &[(String, Persona)]) {
        if self.json {
            return self.out.json(DocumentRow::all(all));
        }
        let row = |(name, it): &(String, Persona)| {
            vec![
                (BOLD, text::one_line(name, 80)),
                (DIM, text::one_line(&it.source, 200)),
                (PLAIN, text::one_line(it.description().unwrap_or(it.prompt()), 80)),
            ]
        };
        terminal::table(
            &mut self.out,
            &["NAME", "SOURCE", "DESCRIPTION"],
            &all.iter().map(row).collect::<Vec<_>>(),
        );
    }
}
