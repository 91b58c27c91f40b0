//! What is worth keeping, and is no ticket yet.

use ulid::Ulid;

use super::Refusal;
use super::event::{IdeaAdded, TicketCreated};
use crate::base::event::Meta;
use crate::base::text;

const TITLE_CHARS: usize = 120;

#[derive(Debug, Clone)]
pub struct Idea {
    pub meta: Meta,
    pub added: IdeaAdded,
}

pub fn show_id(id: Ulid) -> String {
    format!("idea-{}", id.to_string().to_ascii_lowercase())
}

/// By its id, or a unique ending of that.
pub fn find<'a>(ideas: &'a [Idea], given: &str) -> Result<&'a Idea, Refusal> {
    let ending = given.trim().to_ascii_lowercase();
    let mut meant =
        ideas.iter().filter(|it| !ending.is_empty() && show_id(it.meta.id).ends_with(&ending));
    match (meant.next(), meant.next()) {
        (Some(idea), None) => Ok(idea),
        (Some(one), Some(other)) => Err(Refusal::AmbiguousTicket(
            ending.clone(),
            show_id(one.meta.id),
            show_id(other.meta.id),
        )),
        (None, _) => Err(Refusal::NoSuchIdea(text::one_line(given, 60))),
    }
}

impl Idea {
    /// Its first line is the title.
    pub fn as_ticket(&self) -> TicketCreated {
        let IdeaAdded { text, session } = self.added.clone();
        let title = text::one_line(text.trim().lines().next().unwrap_or_default(), TITLE_CHARS);
        TicketCreated {
            description: if title == text { String::new() } else { text },
            title,
            session,
            idea: Some(self.meta.id),
            ..TicketCreated::default()
        }
    }
}
