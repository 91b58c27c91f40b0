//! The command line's grammar. Doc comments here are the help text.

use clap::builder::PossibleValue;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::start_flags::{Budget, Files, Setup, Tools};
use crate::session::Kind;
use crate::session::format::Discussion;

/// Personas meet on any model, and every turn is kept in a log.
///
/// With no command, serves MCP on standard input and output. Wherever a session ID is taken,
/// so is its title, a unique end or beginning of it, or `last`.
#[derive(Debug, Default, Parser)]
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
    /// What `--save` is to write, under which name.
    #[arg(skip)]
    pub to_save: Option<(String, super::tables::Given)>,
}

// Only the command that is run gets its flags built, which spares a server a third of its start-up.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Serve MCP on standard input and output, or as a hub over HTTP
    #[command(
        after_help = "Example:\n  claude mcp add agent-roundtable -- roundtable serve\n  roundtable serve --http 7878"
    )]
    Serve {
        /// Serve MCP and the dashboard at this host:port; a bare port is on loopback
        #[arg(long, value_name = "ADDR")]
        http: Option<String>,
        /// Work in this folder, for a host that starts its servers elsewhere
        #[arg(long, value_name = "DIR")]
        project: Option<camino::Utf8PathBuf>,
    },
    /// Serve the dashboard, and print the address that opens it
    #[command(after_help = "Example:\n  roundtable ui --port 7878")]
    Ui {
        /// A port on loopback, or host:port; 0 picks a free one
        #[arg(long, aliases = ["http", "addr"], default_value = "0", value_name = "ADDR")]
        port: String,
    },
    /// Manage the tokens of a hub
    #[command(
        subcommand,
        after_help = "Example:\n  roundtable token create --user sam --agent backend"
    )]
    Token(super::hub::TokenCommand),
    /// Have personas discuss a topic, and watch them
    #[command(
        after_help = "Example:\n  roundtable discuss \"Should we raise now?\" --agents cfo,skeptic@ollama:qwen3:14b"
    )]
    Discuss(Discuss),
    /// Hold a moderated meeting, with personas, live agents and you
    #[command(
        after_help = "Example:\n  roundtable meet \"Ship on Friday?\" --moderator moderator --participants engineer,skeptic,qa@live"
    )]
    Meet(super::meet::Meet),
    /// Take your turn in a moderated meeting
    #[command(
        after_help = "Example:\n  roundtable speak last \"What would a delay cost?\" --next cfo"
    )]
    Speak {
        id: String,
        message: String,
        /// Who answers: seat names, all, leave or end
        #[arg(long, value_name = "WHO")]
        next: Option<String>,
    },
    /// Talk with one persona
    #[command(
        after_help = "Example:\n  roundtable chat cfo \"Review the hiring plan\" --files plan.md"
    )]
    Chat(Chat),
    /// Put one question to claude, codex, gemini or any seats, in parallel
    #[command(
        after_help = "Example:\n  roundtable ask --prompt \"Is this lock safe?\" --files src/lock.rs --synthesize"
    )]
    Ask(Box<super::ask::Ask>),
    /// Have several models review a change, and check what they find
    #[command(
        after_help = "Example:\n  roundtable review --base main --agents claude,codex --fail-on high"
    )]
    Review(Box<super::review::Review>),
    /// Start a saved table
    #[command(
        after_help = "Example:\n  roundtable run premortem \"Move billing to Stripe\" --set \"horizon=a year\""
    )]
    Run(super::tables::RunTable),
    /// List saved tables, or print one
    #[command(after_help = "Example:\n  roundtable tables")]
    Tables {
        #[command(subcommand)]
        command: Option<super::tables::TablesCommand>,
    },
    /// Teams, whose steps hand a task on
    #[command(after_help = "Example:\n  roundtable teams show feature")]
    Teams {
        #[command(subcommand)]
        command: Option<super::teams::TeamsCommand>,
    },
    /// Start saved tables on a schedule or an event
    #[command(
        alias = "triggers",
        after_help = "Example:\n  roundtable trigger save check --table strict-review --on-commit main"
    )]
    Trigger {
        #[command(subcommand)]
        command: Option<super::triggers::TriggerCommand>,
    },
    /// Saved shell commands, which run in the background
    #[command(alias = "command", after_help = "Example:\n  roundtable commands run dev")]
    Commands {
        #[command(subcommand)]
        command: Option<super::commands::CommandsCommand>,
    },
    /// List the databases and SSH hosts that agents may name
    #[command(after_help = "Example:\n  roundtable connections log")]
    Connections {
        #[command(subcommand)]
        command: Option<super::connections::ConnectionsCommand>,
    },
    /// List the projects in which you have used roundtable
    #[command(after_help = "Example:\n  roundtable projects")]
    Projects {
        #[command(subcommand)]
        command: Option<super::projects::ProjectsCommand>,
    },
    /// List what is worth keeping, and is no ticket yet
    #[command(after_help = "Example:\n  roundtable ideas add \"Bill by the hour\"")]
    Ideas {
        #[command(subcommand)]
        command: Option<super::ideas::IdeasCommand>,
    },
    /// For git's prepare-commit-msg hook: offer an agent's draft
    #[command(after_help = "Example:\n  roundtable commit-draft .git/COMMIT_EDITMSG")]
    CommitDraft {
        file: camino::Utf8PathBuf,
        /// Where git has the message from; with one, nothing is offered
        source: Option<String>,
    },
    /// Finish an interrupted run, or run another round
    #[command(
        after_help = "Example:\n  roundtable continue last --rounds 2 --seat cfo=ollama:qwen3:14b"
    )]
    Continue(Continue),
    /// Add a message that every seat sees from its next turn
    #[command(after_help = "Example:\n  roundtable nudge last \"Assume a flat valuation\"")]
    Nudge {
        id: String,
        message: String,
        #[command(flatten)]
        files: Files,
    },
    /// Give a session a title, which works wherever its id does; an empty one removes it
    #[command(alias = "rename", after_help = "Example:\n  roundtable title last \"Series A\"")]
    Title { id: String, title: String },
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
        /// End a moderated meeting without its summary
        #[arg(long, conflicts_with_all = ["summary", "notify", "create_tickets"])]
        no_summary: bool,
        /// Make tickets of the summary's action items; implies --summary
        #[arg(long)]
        create_tickets: bool,
        /// Signal these agents with the summary; implies --summary
        #[arg(long, value_delimiter = ',', value_name = "A,B")]
        notify: Vec<String>,
    },
    /// List sessions, newest first; with --agent, all that it took part in
    #[command(after_help = "Example:\n  roundtable list --all")]
    List(List),
    /// Print a session
    #[command(after_help = "Example:\n  roundtable show last")]
    Show(Show),
    /// Follow a session that another process is running, until that run is over
    #[command(after_help = "Example:\n  roundtable watch last")]
    Watch(Watch),
    /// Read your signals and mail, or with --agent another's
    #[command(after_help = "Example:\n  roundtable inbox --agent qa --follow")]
    Inbox(super::inbox::InboxArgs),
    /// Send or ack a signal
    #[command(
        subcommand,
        after_help = "Example:\n  roundtable signal send qa \"The login fix is ready to test\""
    )]
    Signal(super::inbox::SignalCommand),
    /// Show tokens and cost by provider, model, persona and day
    #[command(after_help = "Example:\n  roundtable usage --since 30d")]
    Usage {
        /// A date, or a span such as 7d
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
    },
    /// List and change tickets
    #[command(
        after_help = "Example:\n  roundtable backlog create \"Fix the login\" --assignee backend"
    )]
    Backlog {
        #[command(subcommand)]
        command: Option<super::backlog::BacklogCommand>,
    },
    /// Read, save and spawn personas
    #[command(after_help = "Example:\n  roundtable agents get cfo")]
    Agents {
        #[command(subcommand)]
        command: Option<super::library::AgentCommand>,
    },
    /// Read and save prompts
    #[command(after_help = "Example:\n  roundtable prompts list")]
    Prompts {
        #[command(subcommand)]
        command: Option<super::library::FileCommand>,
    },
    /// Read and save skills
    #[command(after_help = "Example:\n  roundtable skills list")]
    Skills {
        #[command(subcommand)]
        command: Option<super::library::FileCommand>,
    },
    /// Show and change settings; --agent names whose
    #[command(after_help = "Example:\n  roundtable settings set ask_before_agent_spawn false")]
    Settings {
        #[command(subcommand)]
        command: Option<super::settings::SettingsCommand>,
        /// global, project or agent [default: project, or agent with --agent]
        #[arg(long, global = true)]
        scope: Option<crate::workspace::settings::Source>,
    },
    /// Limit what a provider may cost in a day or a month
    #[command(
        after_help = "Example:\n  roundtable quota save daily --provider anthropic --threshold 5"
    )]
    Quota {
        #[command(subcommand)]
        command: Option<super::settings::QuotaCommand>,
    },
    /// Show what the repository asks for and nobody here has approved, and approve it
    #[command(after_help = "Example:\n  roundtable allow")]
    Allow(super::allow::Allow),
    /// Describe this build, or search its manual
    #[command(alias = "manual", after_help = "Example:\n  roundtable capabilities quota rules")]
    Capabilities { topic: Vec<String> },
    /// List the personas that can be seated
    #[command(after_help = "Example:\n  roundtable personas")]
    Personas,
    /// Play a session back from its log alone, offline
    #[command(
        after_help = "Example:\n  roundtable replay last --speed 10\n  roundtable replay from-a-colleague.jsonl --prompts"
    )]
    Replay(Replay),
    /// Copy a session up to some point, to go on differently; calls no model
    #[command(
        after_help = "Example:\n  roundtable fork last --round 1 --nudge \"Assume a flat valuation\""
    )]
    Fork(Fork),
    /// Show where two sessions part, and their turns side by side
    #[command(after_help = "Example:\n  roundtable diff 7q0pnm last")]
    Diff {
        a: String,
        b: String,
        /// Have this seat compare their conclusions instead, blind and in both orders
        #[arg(long, value_name = "SEAT")]
        judge: Option<String>,
    },
    /// Find out whether a table beats its best seat, on cases with known answers
    #[command(
        after_help = "Example:\n  roundtable eval questions.jsonl --agents groq,google,anthropic --formats vote,panel --budget 5"
    )]
    Eval(Box<super::eval::EvalArgs>),
    /// Search what was said in all sessions; with no query, list the history
    #[command(after_help = "Example:\n  roundtable search runway --agent cfo --since 30d")]
    Search(Search),
    /// Print a session as Markdown, HTML or JSON
    #[command(after_help = "Example:\n  roundtable export last --format html --output raise.html")]
    Export(Export),
    /// Create the store and the starter personas, and register with an MCP host
    #[command(after_help = "Example:\n  roundtable init --host claude")]
    Init(super::setup::InitArgs),
    /// List the models that can be seated now, with their windows and prices
    #[command(after_help = "Example:\n  roundtable models sonnet")]
    Models {
        /// Only those with this in their name
        filter: Option<String>,
    },
    /// Check the store, the personas and each provider, with the fix for each
    #[command(after_help = "Example:\n  roundtable doctor")]
    Doctor {
        /// Also make one tiny call to each usable provider, which may cost money
        #[arg(long)]
        live: bool,
    },
    /// Print a completion script for your shell
    #[command(
        after_help = "Example:\n  roundtable completions bash > ~/.local/share/bash-completion/completions/roundtable"
    )]
    Completions { shell: clap_complete::Shell },
    /// Check every log and transcript
    #[command(after_help = "Example:\n  roundtable verify")]
    Verify,
    /// Make all transcripts, indexes and copies again from the logs
    #[command(after_help = "Example:\n  roundtable rebuild")]
    Rebuild {
        /// Forget the signals, mail and tickets that only other branches have brought
        #[arg(long)]
        forget_branches: bool,
    },
    /// Save every readable event of damaged or conflicted logs
    #[command(after_help = "Example:\n  roundtable repair")]
    Repair {
        /// Only this session
        id: Option<String>,
    },
    /// Move a personal session into the shared store
    #[command(after_help = "Example:\n  roundtable share last")]
    Share { id: String },
    /// Delete a session from the store and its indexes
    #[command(after_help = "Example:\n  roundtable rm last --yes")]
    Rm(Rm),
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    #[value(alias = "markdown")]
    Md,
    Html,
    Json,
}

#[derive(Debug, Args)]
pub struct List {
    /// Include ended sessions
    #[arg(long)]
    pub all: bool,
    /// Only the newest N
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<std::num::NonZeroUsize>,
}

#[derive(Debug, Args)]
pub struct Show {
    pub id: String,
    /// Put the conclusion, the positions and the dissent first; calls no model
    #[arg(long)]
    pub summary: bool,
}

#[derive(Debug, Args)]
pub struct Export {
    #[command(flatten)]
    pub session: Show,
    /// [default: by the output's extension, else md]
    #[arg(long, value_enum)]
    pub format: Option<ExportFormat>,
    /// Write to this file, or - for standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<String>,
}

#[derive(Debug, Args)]
pub struct Watch {
    pub id: String,
    /// Stay for later runs too, until the session ends
    #[arg(long, short)]
    pub follow: bool,
}

#[derive(Debug, Args)]
pub struct Rm {
    pub id: String,
    /// Do not ask first
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Debug, Args)]
pub struct Replay {
    /// A session, a .jsonl file, or - for standard input
    #[arg(value_name = "ID|FILE")]
    pub source: String,
    /// Stop after this event
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    pub until: Option<u64>,
    /// Show exactly what each seat was sent
    #[arg(long)]
    pub prompts: bool,
    /// Wait for a key between turns; q quits
    #[arg(long, conflicts_with = "speed")]
    pub step: bool,
    /// Keep the recorded pace, this many times faster
    #[arg(long, value_name = "X", value_parser = positive)]
    pub speed: Option<f64>,
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('x')
        .parse()
        .ok()
        .filter(|number| *number > 0.0)
        .ok_or("expected a number above zero")
}

#[derive(Debug, Args)]
pub struct Fork {
    pub id: String,
    /// Keep events up to this one [default: all, short of an ending]
    #[arg(long, value_name = "SEQ", conflicts_with = "round")]
    pub at: Option<u64>,
    /// Keep this many rounds; 0 starts over
    #[arg(long, value_name = "N")]
    pub round: Option<u32>,
    #[command(flatten)]
    pub moves: Moves,
    /// A message that every seat sees first
    #[arg(long, value_name = "TEXT")]
    pub nudge: Option<String>,
    /// A name for the fork, which works wherever its id does
    #[arg(long)]
    pub title: Option<String>,
}

#[derive(Debug, Args)]
pub struct Moves {
    /// Move a seat to another provider or model; may be repeated
    #[arg(long, alias = "seats", value_delimiter = ',', value_name = "NAME=SPEC")]
    pub seat: Vec<String>,
    /// For seats moved to openai_compatible
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
}

#[derive(Debug, Args)]
pub struct Search {
    /// Words that must all occur; put a phrase in double quotes. --agent keeps one seat's sessions
    pub query: Vec<String>,
    /// Only this kind of session, such as meeting or collab
    #[arg(long)]
    pub kind: Option<Kind>,
    /// running, waiting, paused, completed, ended, interrupted, failed, live, open (none of completed or ended) or active (not ended)
    #[arg(long)]
    pub status: Option<String>,
    /// Started since a date, or within a span such as 7d
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// [default: 20]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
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
    #[arg(long, value_enum, default_value = Discussion::NAMES[0])]
    pub format: Discussion,
    #[command(flatten)]
    pub budget: Budget,
    #[command(flatten)]
    pub setup: Setup,
}

impl ValueEnum for Discussion {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).help(self.about))
    }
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
    #[arg(long, value_name = "ID", conflicts_with_all = ["seat", "agenda", "base_url", "context", "context_file", "Filing", "ModelFlags"])]
    pub resume: Option<String>,
    #[command(flatten)]
    pub setup: Setup,
}

#[derive(Debug, Args)]
pub struct Continue {
    pub id: String,
    #[command(flatten)]
    pub tools: Tools,
    /// Rounds to run, an open one counting as the first [default: what is owed, else 1]
    #[arg(long, value_name = "N")]
    pub rounds: Option<u32>,
    /// Raise the cap on rounds
    #[arg(long, value_name = "N")]
    pub max_rounds: Option<u32>,
    #[command(flatten)]
    pub moves: Moves,
    #[command(flatten)]
    pub budget: Budget,
    #[command(flatten)]
    pub files: Files,
    /// Run on in a process that outlives this terminal
    #[arg(long)]
    pub detach: bool,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    /// Enough of a shell's quoting for the examples.
    fn words(line: &str) -> Vec<&str> {
        let pieces = line.split('"').enumerate();
        pieces
            .flat_map(
                |(index, piece)| {
                    if index % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() }
                },
            )
            .take_while(|word| *word != ">")
            .collect()
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        let mut commands = vec![Cli::command()];
        commands[0].build();
        while let Some(command) = commands.pop() {
            let help = command
                .get_after_help()
                .unwrap_or_else(|| panic!("{command} has no example"))
                .to_string();
            for example in help.lines().skip(1).map(|line| line.rsplit(" -- ").next().unwrap()) {
                Cli::try_parse_from(words(example))
                    .unwrap_or_else(|error| panic!("{example}: {error}"));
            }
            commands
                .extend(command.get_subcommands().filter(|it| it.get_name() != "help").cloned());
        }
    }
}
