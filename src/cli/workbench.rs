//! `connections`, `projects` and `ideas`.

use clap::Subcommand;

use super::Shell;
use super::terminal::{self, ALERT, BOLD, DIM, PLAIN, tell};
use crate::base::{limits, text};
use crate::database::Question;
use crate::engine::{Result, SessionRef, TicketFields, Use};
use crate::projects;
use crate::report::List;
use crate::report::connection::{ConnectionRow, ProjectRow};
use crate::report::workspace::{ChangedTicket, IdeaRow};
use crate::workspace::{backlog, ideas};

#[derive(Debug, Subcommand)]
pub enum ConnectionsCommand {
    /// Run one read-only statement, as an agent would
    #[command(
        after_help = "Example:\n  roundtable connections query sales \"SELECT count(*) FROM orders\""
    )]
    Query {
        name: String,
        #[arg(allow_hyphen_values = true)]
        sql: String,
    },
    /// Show who has used which connection lately, and for what
    #[command(after_help = "Example:\n  roundtable connections log")]
    Log,
}

#[derive(Debug, Subcommand)]
pub enum ProjectsCommand {
    /// Make a workspace: a store that belongs to no folder
    #[command(
        after_help = "Example:\n  roundtable projects create hiring \"Fill two backend roles by June\""
    )]
    Create { name: String, mission: String },
}

#[derive(Debug, Subcommand)]
pub enum IdeasCommand {
    /// Keep an idea
    #[command(after_help = "Example:\n  roundtable ideas add \"Bill by the hour\" --session last")]
    Add {
        text: String,
        /// The session that it comes from
        #[arg(long, value_name = "ID")]
        session: Option<String>,
    },
    /// Make an idea into a ticket
    #[command(after_help = "Example:\n  roundtable ideas promote 0pnm --assignee backend")]
    Promote {
        id: String,
        #[arg(long, value_name = "TEXT")]
        title: Option<String>,
        #[arg(long, value_name = "NAME")]
        assignee: Option<String>,
    },
}

impl Shell {
    pub fn connections(&mut self, command: Option<ConnectionsCommand>) -> Result<()> {
        let (engine, caller) = (&self.engine, &self.caller);
        match command {
            None => {
                let rows = [
                    ConnectionRow::databases(engine, caller),
                    ConnectionRow::hosts(engine, caller),
                ]
                .concat();
                let cells = Vec::from_iter(rows.iter().map(|it| {
                    let about = it
                        .problem
                        .as_ref()
                        .map(|problem| (ALERT, problem))
                        .or(it.description.as_ref().map(|about| (DIM, about)));
                    let about = about.map_or((DIM, String::new()), |(style, about)| {
                        (style, text::one_line(about, 200))
                    });
                    vec![
                        (BOLD, it.name.clone()),
                        (
                            PLAIN,
                            it.dialect.map_or(it.kind.key().into(), |it| {
                                format!("{it:?}").to_lowercase()
                            }),
                        ),
                        about,
                    ]
                }));
                if rows.is_empty() {
                    tell(&format!(
                        "There are none. Add [db.NAME] or [ssh.NAME] to {}.",
                        engine.config.file().path
                    ));
                }
                self.answer_with_table(List::Connections(rows), &["NAME", "KIND", "ABOUT"], &cells);
            }
            Some(ConnectionsCommand::Query { name, sql }) => {
                let rows = engine.connections.ask(
                    caller,
                    &name,
                    Question::Statement(&sql),
                    limits::MESSAGE.max,
                )?;
                let cell = |value: &Option<String>| {
                    value
                        .as_ref()
                        .map_or((DIM, "NULL".into()), |it| (PLAIN, text::one_line(it, 200)))
                };
                let cells =
                    Vec::from_iter(rows.rows.iter().map(|row| row.iter().map(cell).collect()));
                let columns = Vec::from_iter(rows.columns.iter().map(|it| text::one_line(it, 200)));
                self.answer_with_table(
                    &rows,
                    &Vec::from_iter(columns.iter().map(String::as_str)),
                    &cells,
                );
            }
            Some(ConnectionsCommand::Log) => {
                let (uses, file) = engine.connections.recent_uses(caller)?;
                let cells = Vec::from_iter(uses.iter().map(|Use { at, by, used }| {
                    let who = used.seat.clone().unwrap_or_else(|| by.as_seen_by(&caller.actor));
                    vec![
                        (DIM, at.to_minute()),
                        (BOLD, text::one_line(&who, 80)),
                        (PLAIN, used.connection.clone()),
                        (PLAIN, text::one_line(&used.what, 200)),
                    ]
                }));
                self.answer_with_table(&uses, &["WHEN", "WHO", "CONNECTION", "WHAT"], &cells);
                tell(&if uses.is_empty() {
                    "None has been used in this project.".into()
                } else {
                    format!("The whole log is {file}")
                });
            }
        }
        Ok(())
    }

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

    pub fn ideas(&mut self, command: Option<IdeasCommand>) -> Result<()> {
        let (engine, caller) = (self.engine.clone(), self.caller.clone());
        match command {
            None => {
                let ideas = engine.tickets.ideas(&caller)?;
                let rows = Vec::from_iter(ideas.iter().map(|it| IdeaRow::of(it, &caller.actor)));
                let cells = Vec::from_iter(rows.iter().map(|it| {
                    vec![
                        (DIM, it.idea_id.clone()),
                        (PLAIN, text::one_line(it.text, 100)),
                        (DIM, it.ticket_id.clone().unwrap_or_default()),
                    ]
                }));
                if rows.is_empty() {
                    tell("There are none. Keep one with: roundtable ideas add TEXT");
                }
                self.answer_with_table(List::Ideas(rows), &["ID", "IDEA", "TICKET"], &cells);
            }
            Some(IdeasCommand::Add { text, session }) => {
                let from = session
                    .map(|id| engine.sessions.read(&caller, SessionRef::among(&id, &[])))
                    .transpose()?;
                let id = ideas::show_id(engine.tickets.add_idea(
                    &caller,
                    &text,
                    from.map(|view| view.session().overview.id),
                )?);
                self.answer_with(serde_json::json!({"idea_id": id}), &id);
            }
            Some(IdeasCommand::Promote { id, title, assignee }) => {
                let promoted = engine.tickets.promote_idea(
                    &caller,
                    &id,
                    TicketFields { title, assignee, ..TicketFields::default() },
                )?;
                self.answer_with(
                    ChangedTicket::of(&promoted, &caller.actor),
                    &backlog::show_id(promoted.1),
                );
            }
        }
        Ok(())
    }

    fn answer_with_table(
        &mut self,
        json: impl serde::Serialize,
        headings: &[&str],
        cells: &[Vec<(anstyle::Style, String)>],
    ) {
        if self.json {
            self.out.json(json);
        } else if !cells.is_empty() {
            terminal::table(&mut self.out, headings, cells);
        }
    }
}
