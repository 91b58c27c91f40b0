//! The flags that the commands which start a session share.

use clap::Args;

use crate::engine::SessionOptions;
use crate::model::cost::Dollars;
use crate::session::Scope;

#[derive(Debug, Args)]
pub struct Files {
    /// Project files for the seats: paths, folders, globs or path:10-80
    #[arg(long, value_name = "A,B")]
    pub files: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Budget {
    /// Pause once the session has cost this many dollars; 0 for no limit. A new session has 10
    #[arg(long, alias = "budget-usd", value_name = "USD")]
    budget: Option<Dollars>,
}

impl Budget {
    pub fn usd(&self) -> Option<f64> {
        self.budget.map(|Dollars(usd)| usd)
    }
}

#[derive(Debug, Args)]
pub struct Setup {
    /// An OpenAI-compatible server, with its /v1
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    #[command(flatten)]
    pub models: super::models::ModelFlags,
    /// Background for every seat
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub context: Option<String>,
    /// Read the background from a file, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "context")]
    pub context_file: Option<String>,
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub filing: Filing,
}

#[derive(Debug, Args)]
pub struct Filing {
    /// A name for the session, which works wherever its id does
    #[arg(long)]
    title: Option<String>,
    /// shared (for git and teammates) or personal
    #[arg(long)]
    scope: Option<Scope>,
    /// A link to the chat or task that this comes from
    #[arg(long, value_name = "URL")]
    origin: Option<String>,
    /// Bring this ticket in as context, and post the summary on it
    #[arg(long, alias = "ticket-id", value_name = "ID")]
    ticket: Option<String>,
    /// Make tickets of the summary's action items, or of a review's findings
    #[arg(long)]
    create_tickets: bool,
    #[command(flatten)]
    pub tools: Tools,
    /// Also save this command as a table, for `roundtable run`
    #[arg(long, value_name = "NAME")]
    save: Option<String>,
}

#[derive(Debug, Args)]
pub struct Tools {
    /// Let seats look for themselves: read, none, or MCP servers from config.toml
    #[arg(long, value_delimiter = ',', value_name = "read,NAME")]
    pub tools: Vec<String>,
}

impl From<Filing> for SessionOptions {
    fn from(
        Filing { title, scope, origin, ticket, create_tickets, tools, save: _ }: Filing,
    ) -> Self {
        Self {
            title,
            scope,
            origin,
            ticket,
            create_tickets,
            budget_usd: None,
            tools: tools.tools,
            reads_by_default: false,
            planned_id: None,
        }
    }
}
