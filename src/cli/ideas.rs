//! `ideas`: what is not yet a ticket.

use clap::Subcommand;

use super::Shell;
use super::terminal::{DIM, PLAIN, tell};
use crate::base::text;
use crate::engine::{Result, SessionRef, TicketFields};
use crate::report::List;
use crate::report::workspace::{ChangedTicket, IdeaRow};
use crate::workspace::{backlog, ideas};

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
}
