//! The things that a person can say yes to.

use std::fmt;

use serde::Serialize;

use super::Wish;
use crate::model::Reply;
use crate::model::cost::Money;
use crate::session::event::{Event, ToolsLent};
use crate::session::format::team::events::Graph;
use crate::session::{Scope, SessionId};
use crate::setup::config::READ;

/// Leave to do one thing that git could have asked for. It is kept by its content, so these shapes
/// stay as they are, and any other value is another question.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Grant {
    /// A session's seat is called at this URL.
    Url { url: String },
    /// A seat follows this persona file outside the project.
    Persona { file: String, is_shared: bool },
    /// A persona in the project has this skill from outside it.
    Skill { file: String, persona: String },
    /// A link in the project leads out of it.
    Link { link: String, target: String },
    /// Git tracks these contents in the store's `personal/`.
    TrackedPersonal { contents: Vec<String> },
    /// A session may spend this much. `None` is without limit.
    Budget { session: SessionId, micro_usd: Option<u64> },
    /// A seat goes on with a conversation of its CLI that is named by something other than an id.
    Conversation { session: SessionId, name: String },
    /// A session's seats have these tools.
    Tools { session: SessionId, sources: Vec<String> },
    /// A saved table with this text has these values.
    Table { file: String, digest: String, asks: Vec<String> },
    /// A shell runs this in the project.
    Command { text: String },
    /// Any agent may have a shell run this, under this name.
    SavedCommand { name: String, text: String },
    /// An agent gets what it has asked for, once.
    Proposal { id: String, wish: Wish },
    /// A trigger fires. Its own log records the yes, since slots count from then.
    Trigger { name: String, digest: String, effect: String },
}

impl Grant {
    pub fn persona(file: &str, scope: Scope) -> Self {
        Self::Persona { file: file.into(), is_shared: scope == Scope::Shared }
    }

    pub fn budget(budget: Option<Money>, session: SessionId) -> Self {
        Self::Budget { session, micro_usd: budget.map(|Money(micro_usd)| micro_usd) }
    }

    pub fn checks_of(graph: &Graph) -> impl Iterator<Item = Self> {
        graph
            .nodes
            .iter()
            .filter_map(|node| Some(Self::Command { text: node.check_command.clone()? }))
    }

    fn asker(&self) -> &'static str {
        match self {
            Self::Proposal { .. } => "The proposal",
            Self::Trigger { .. } => "The trigger",
            Self::SavedCommand { .. } => "The command's file",
            _ => "The repository",
        }
    }

    pub fn url(url: &str) -> Self {
        Self::Url { url: url.into() }
    }

    /// Nobody can guess a UUID, but `last`, a number or a title could name any conversation.
    pub fn conversation(name: &str, session: SessionId) -> Option<Self> {
        let is_uuid = name.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && name.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        (!is_uuid).then(|| Self::Conversation { session, name: name.into() })
    }

    pub fn tools(lent: &ToolsLent, session: SessionId) -> Option<Self> {
        let sources: Vec<String> =
            lent.sources().into_iter().map(|it| it.unwrap_or(READ).into()).collect();
        (!sources.is_empty()).then_some(Self::Tools { session, sources })
    }

    /// For going on with the conversation in which a CLI gave this reply.
    pub fn conversation_of(reply: &Reply, session: SessionId) -> Option<Self> {
        Self::conversation(reply.cli.as_ref()?.conversation.as_ref()?, session)
    }

    /// All that whoever wrote this event chose by it.
    pub fn chosen_by(event: &Event, session: SessionId, scope: Scope) -> Vec<Self> {
        let follow = |source: &String| Self::persona(source, scope);
        match event {
            Event::SessionStarted(started) => {
                let seats = || started.seats.iter();
                let urls = seats().filter_map(|seat| seat.target.base_url.as_deref());
                let budget = started.format.facts().is_group.then_some(started.budget_micro_usd);
                let sources = seats().map(|seat| follow(&seat.source));
                urls.map(Self::url)
                    .chain(sources)
                    .chain(budget.map(|it| Self::budget(it, session)))
                    .collect()
            }
            Event::SeatMoved(moved) => {
                moved.target.base_url.iter().map(|it| Self::url(it)).collect()
            }
            Event::PersonaChanged(changed) => changed.source.iter().map(follow).collect(),
            Event::ToolsLent(lent) => Vec::from_iter(Self::tools(lent, session)),
            Event::BudgetSet(set) => vec![Self::budget(set.micro_usd, session)],
            Event::Question(question) => {
                question.resume.values().filter_map(|it| Self::conversation(it, session)).collect()
            }
            Event::TurnCompleted(turn) => {
                Vec::from_iter(Self::conversation_of(&turn.reply, session))
            }
            _ => Vec::new(),
        }
    }
}

/// Each follows "would".
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url { url } => write!(f, "send a session's text to {}", url.escape_debug()),
            Self::Persona { file, is_shared } => {
                let log = if *is_shared { "a shared log" } else { "a personal log" };
                write!(f, "read your file {} into prompts and {log}", file.escape_debug())
            }
            Self::Skill { file, persona } => write!(
                f,
                "read your skill {} into the prompts and logs of {}",
                file.escape_debug(),
                persona.escape_debug()
            ),
            Self::Link { link, target } => write!(
                f,
                "read and write {} through the link {}",
                target.escape_debug(),
                link.escape_debug()
            ),
            Self::TrackedPersonal { .. } => f.write_str(
                "use the files that git tracks in the store's personal/, so that their tokens open \
                 your hub and a commit publishes what you add (`git rm -r` removes them)",
            ),
            Self::Budget { micro_usd: Some(most), .. } => write!(f, "spend up to {}", Money(*most)),
            Self::Budget { micro_usd: None, .. } => f.write_str("spend without a budget"),
            Self::Tools { session, sources } => write!(
                f,
                "lend the seats of {session} your tools `{}`, and send their models what those return",
                sources.join(", ").escape_debug()
            ),
            Self::Table { file, asks, .. } => write!(
                f,
                "have the table {} choose what is read, shared or spent ({})",
                file.escape_debug(),
                asks.join("; ").escape_debug()
            ),
            Self::Proposal { wish, .. } => wish.fmt(f),
            Self::Trigger { effect, .. } => {
                f.write_str(&crate::base::text::one_line(effect, effect.len()))
            }
            Self::SavedCommand { text, .. } => {
                write!(f, "let agents run the command `{}`", text.escape_debug())
            }
            Self::Command { text } => write!(f, "run the command `{}`", text.escape_debug()),
            Self::Conversation { .. } => {
                f.write_str("go on with a conversation of one of your CLIs")
            }
        }
    }
}

/// Something is not done, because nobody here has approved it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{} would {}, and nobody on this machine has approved that. A person can, with `roundtable allow`.", .0.asker(), .0)]
pub struct Waiting(pub Grant);
