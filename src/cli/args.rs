//! The command line's grammar. Doc comments here are the help text.

use clap::{Args, Parser, Subcommand};

use crate::chat::Provider;
use crate::session::Scope;

/// Personas meet on any model, and every turn is kept in a log.
///
/// With no command, serves MCP on standard input and output. Wherever a session ID is taken,
/// so is a unique ending of it, or `last`.
#[derive(Debug, Parser)]
#[command(name = "roundtable", version, max_term_width = 100)]
#[command(
    after_help = "Example:\n  roundtable discuss \"Should we raise now?\" --agents cfo,skeptic"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The store's folder [default: the nearest .roundtable]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub store: Option<String>,
    /// The agent to act as [default: owner, or the MCP client's name]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    pub agent: Option<String>,
    /// Print JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Serve MCP on standard input and output
    #[command(after_help = "Example:\n  claude mcp add agent-roundtable -- roundtable serve")]
    Serve,
    /// Have personas discuss a topic, and watch them
    #[command(
        after_help = "Example:\n  roundtable discuss \"Should we raise now?\" --agents cfo,skeptic@ollama:qwen3:14b"
    )]
    Discuss(Discuss),
    /// Talk with one persona
    #[command(
        after_help = "Example:\n  roundtable chat cfo \"Review the hiring plan\" --files plan.md"
    )]
    Chat(Chat),
    /// Finish an interrupted run, or run another round
    #[command(
        after_help = "Example:\n  roundtable continue last --rounds 2 --seat cfo=ollama:qwen3:14b"
    )]
    Continue(Continue),
    /// Add a message that every seat sees from its next turn
    #[command(after_help = "Example:\n  roundtable nudge last \"Assume a flat valuation\"")]
    Nudge { id: String, message: String },
    /// Pause a discussion after the turn in flight
    #[command(after_help = "Example:\n  roundtable pause last")]
    Pause { id: String },
    /// Abort the turn in flight, in whichever process
    #[command(after_help = "Example:\n  roundtable stop last")]
    Stop { id: String },
    /// End a session; its transcript stays
    #[command(after_help = "Example:\n  roundtable end last --summary")]
    End {
        id: String,
        /// Have the first seat sum up, at the cost of one model call
        #[arg(long)]
        summary: bool,
    },
    /// List sessions, newest first
    #[command(after_help = "Example:\n  roundtable list --all")]
    List {
        /// Include ended sessions
        #[arg(long)]
        all: bool,
    },
    /// Print a session
    #[command(after_help = "Example:\n  roundtable show last")]
    Show { id: String },
    /// Follow a session that another process is running, until that run is over
    #[command(after_help = "Example:\n  roundtable watch last")]
    Watch {
        id: String,
        /// Stay for later runs too, until the session ends
        #[arg(long, short)]
        follow: bool,
    },
    /// List the personas that can be seated
    #[command(after_help = "Example:\n  roundtable personas")]
    Personas,
}

#[derive(Debug, Args)]
pub struct Discuss {
    pub topic: String,
    /// Two or more seats, each persona[@provider[:model]]
    #[arg(long, required = true, value_delimiter = ',', value_name = "A,B")]
    pub agents: Vec<String>,
    /// How many times each seat speaks
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// The cap for `continue` [default: the rounds]
    #[arg(long, value_name = "N")]
    pub max_rounds: Option<u32>,
    #[command(flatten)]
    pub setup: Setup,
}

#[derive(Debug, Args)]
pub struct Chat {
    /// The seat: persona[@provider[:model]]
    #[arg(value_name = "AGENT", required_unless_present = "resume")]
    pub seat: Option<String>,
    /// What to talk about
    #[arg(required_unless_present = "resume")]
    pub agenda: Option<String>,
    /// Go on with an earlier meeting instead
    #[arg(long, value_name = "ID", conflicts_with_all = ["seat", "agenda", "Setup"])]
    pub resume: Option<String>,
    #[command(flatten)]
    pub setup: Setup,
}

#[derive(Debug, Args)]
pub struct Setup {
    /// anthropic, openai, together, replicate, ollama, openai_compatible or claude [default: the first usable]
    #[arg(long, value_name = "P")]
    pub provider: Option<Provider>,
    /// The model's id [default: the provider's]
    #[arg(long, value_name = "M")]
    pub model: Option<String>,
    /// An OpenAI-compatible server, with its /v1
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Background for every seat
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub context: Option<String>,
    /// Read the background from a file, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "context")]
    pub context_file: Option<String>,
    /// Project files to add to the background
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub files: Vec<String>,
    /// shared (for git and teammates) or personal
    #[arg(long)]
    pub scope: Option<Scope>,
}

#[derive(Debug, Args)]
pub struct Continue {
    pub id: String,
    /// Rounds to run, an open one counting as the first [default: what is owed, else 1]
    #[arg(long, value_name = "N")]
    pub rounds: Option<u32>,
    /// Raise the cap on rounds
    #[arg(long, value_name = "N")]
    pub max_rounds: Option<u32>,
    /// Move a seat to another provider or model; may be repeated
    #[arg(long, alias = "seats", value_delimiter = ',', value_name = "NAME=SPEC")]
    pub seat: Vec<String>,
    /// For seats moved to openai_compatible
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Run on in a process that outlives this terminal
    #[arg(long)]
    pub detach: bool,
}
