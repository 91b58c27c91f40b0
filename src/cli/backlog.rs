//! `backlog`: tickets.

use clap::{Args, Subcommand};

use super::terminal::{ALERT, DIM, PLAIN, tell};
use super::{Shell, terminal};
use crate::base::identity::Address;
use crate::base::text;
use crate::engine::{Result, TicketChange, TicketFields};
use crate::projection;
use crate::report::workspace::{ChangedTicket, NoTicket, TicketDetails, TicketRow};
use crate::workspace::backlog::{Backlog, Status, Ticket, show_id};

#[derive(Debug, Subcommand)]
pub enum BacklogCommand {
    /// List tickets, the most urgent first
    #[command(after_help = "Example:\n  roundtable backlog list --status todo")]
    List {
        #[arg(long)]
        status: Option<Status>,
        #[arg(long, value_name = "NAME")]
        assignee: Option<String>,
    },
    /// Print a ticket
    #[command(alias = "show", after_help = "Example:\n  roundtable backlog get 7q0pnm")]
    Get { id: String },
    /// Add a ticket, and print its id
    #[command(
        alias = "add",
        after_help = "Example:\n  roundtable backlog create \"Fix the login\" --assignee backend --reviewer qa"
    )]
    Create {
        title: String,
        #[command(flatten)]
        details: Details,
    },
    /// Change a ticket; an empty name means nobody
    #[command(after_help = "Example:\n  roundtable backlog update 7q0pnm --status done")]
    Update {
        id: String,
        #[arg(long)]
        title: Option<String>,
        /// Add this to the description
        #[arg(long, value_name = "TEXT")]
        append: Option<String>,
        /// todo, in_progress, review or done
        #[arg(long)]
        status: Option<Status>,
        #[command(flatten)]
        details: Details,
    },
    /// Comment on a ticket
    #[command(after_help = "Example:\n  roundtable backlog comment 7q0pnm \"Seen on staging too\"")]
    Comment { id: String, text: String },
    /// Make a ticket wait for another
    #[command(after_help = "Example:\n  roundtable backlog link 7q0pnm 3v5e8w")]
    Link { id: String, blocked_by: String },
    /// Undo a link
    #[command(after_help = "Example:\n  roundtable backlog unlink 7q0pnm 3v5e8w")]
    Unlink { id: String, blocked_by: String },
    /// Move tickets to the top, in this order
    #[command(after_help = "Example:\n  roundtable backlog reorder 3v5e8w 7q0pnm")]
    Reorder {
        #[arg(required = true, value_delimiter = ',')]
        ids: Vec<String>,
    },
    /// Claim the first ticket that is ready
    #[command(
        alias = "next",
        after_help = "Example:\n  roundtable backlog start-next --agent backend"
    )]
    StartNext,
    /// Hand a ticket in for review
    #[command(after_help = "Example:\n  roundtable backlog submit 7q0pnm")]
    Submit { id: String },
    /// Close a ticket as its reviewer, or send it back
    #[command(
        after_help = "Example:\n  roundtable backlog review 7q0pnm --reject --note \"It lacks a test\""
    )]
    Review {
        id: String,
        #[arg(long, required_unless_present = "reject", conflicts_with = "reject")]
        approve: bool,
        #[arg(long)]
        reject: bool,
        #[arg(long, default_value = "", hide_default_value = true)]
        note: String,
    },
    /// Delete a ticket; the log keeps its history
    #[command(after_help = "Example:\n  roundtable backlog delete 7q0pnm")]
    Delete { id: String },
}

#[derive(Debug, Args)]
pub struct Details {
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    #[arg(long, value_name = "NAME")]
    assignee: Option<String>,
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// The team that `roundtable teams start` puts to work on it
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
}

impl From<Details> for TicketFields {
    fn from(Details { description, assignee, reviewer, team }: Details) -> Self {
        Self { description, assignee, reviewer, team, ..Self::default() }
    }
}

impl Shell {
    pub fn backlog(&mut self, command: Option<BacklogCommand>) -> Result<()> {
        let (engine, caller) = (self.engine.clone(), self.caller.clone());
        let (id, change) = match command
            .unwrap_or(BacklogCommand::List { status: None, assignee: None })
        {
            BacklogCommand::List { status, assignee } => {
                return engine.tickets.backlog(&caller).map(|backlog| {
                    self.list_tickets(
                        &backlog,
                        backlog.select(status, assignee.as_deref()).collect(),
                    )
                });
            }
            BacklogCommand::Reorder { ids } => {
                return engine
                    .tickets
                    .reorder_backlog(&caller, &ids)
                    .map(|backlog| self.list_tickets(&backlog, backlog.iter().collect()));
            }
            BacklogCommand::Get { id } => {
                return engine.tickets.backlog(&caller).and_then(|backlog| {
                    self.show_ticket(&backlog, Some(backlog.find(&id)?));
                    Ok(())
                });
            }
            BacklogCommand::StartNext => {
                return engine.tickets.start_next_ticket(&caller).map(|(backlog, id)| {
                    self.show_ticket(&backlog, id.and_then(|id| backlog.get(id)))
                });
            }
            BacklogCommand::Create { title, details } => {
                let created = engine.tickets.create_ticket(
                    &caller,
                    TicketFields { title: Some(title), ..details.into() },
                )?;
                self.answer_with(ChangedTicket::of(&created, &caller.actor), &show_id(created.1));
                return Ok(());
            }
            BacklogCommand::Update { id, title, append, status, details } => {
                (id, TicketChange::Update(TicketFields { title, append, status, ..details.into() }))
            }
            BacklogCommand::Comment { id, text } => (id, TicketChange::Comment(text)),
            BacklogCommand::Link { id, blocked_by } => (id, TicketChange::Link(blocked_by)),
            BacklogCommand::Unlink { id, blocked_by } => (id, TicketChange::Unlink(blocked_by)),
            BacklogCommand::Submit { id } => (id, TicketChange::Submit),
            BacklogCommand::Review { id, approve, note, .. } => {
                (id, TicketChange::Review { approved: approve, note })
            }
            BacklogCommand::Delete { id } => (id, TicketChange::Delete),
        };
        let changed = engine.tickets.change_ticket(&caller, &id, change)?;
        let standing =
            changed.0.get(changed.1).map_or("deleted".into(), |ticket| state(&changed.0, ticket));
        self.answer_with(
            ChangedTicket::of(&changed, &caller.actor),
            &format!("{} is {standing}.", show_id(changed.1)),
        );
        Ok(())
    }

    fn list_tickets(&mut self, backlog: &Backlog, tickets: Vec<&Ticket>) {
        let name = |who: &Option<Address>| {
            who.as_ref().map_or("-".into(), |who| who.as_seen_by(&self.caller.actor))
        };
        let row = |it: &&Ticket| {
            vec![
                (DIM, show_id(it.id)),
                (if backlog.is_blocked(it) { ALERT } else { PLAIN }, state(backlog, it)),
                (PLAIN, name(&it.assignee)),
                (PLAIN, name(&it.reviewer)),
                (PLAIN, text::one_line(&it.title, 80)),
            ]
        };
        if self.json {
            self.out.json(
                tickets
                    .iter()
                    .map(|it| TicketRow::of(backlog, it, &self.caller.actor))
                    .collect::<Vec<_>>(),
            );
        } else if tickets.is_empty() {
            tell("No tickets. Add one with: roundtable backlog create TITLE");
        } else {
            let rows: Vec<_> = tickets.iter().map(row).collect();
            terminal::table(
                &mut self.out,
                &["ID", "STATUS", "ASSIGNEE", "REVIEWER", "TITLE"],
                &rows,
            );
        }
    }

    fn show_ticket(&mut self, backlog: &Backlog, ticket: Option<&Ticket>) {
        match ticket {
            Some(it) => self.answer_with(
                TicketDetails::of(backlog, it, &self.caller.actor),
                &format!(
                    "{}\nStatus: {}",
                    projection::backlog::ticket(backlog, it),
                    state(backlog, it)
                ),
            ),
            None => self.answer_with(NoTicket::default(), "No ticket is ready."),
        }
    }
}

fn state(backlog: &Backlog, ticket: &Ticket) -> String {
    format!("{}{}", ticket.status, if backlog.is_blocked(ticket) { ", blocked" } else { "" })
}
