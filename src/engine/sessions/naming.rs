//! Which session a caller means.

use super::Sessions;
use crate::base::text;
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Error, Result};
use crate::layout::SessionKey;
use crate::os::lock::locked;
use crate::projection::catalog::Listed;
use crate::session::{Kind, LAST, Scope, SessionId};

const LIST_THEM: &str = "List the sessions to see their ids.";

type Fits<'a> = &'a dyn Fn(&Listed) -> bool;

/// A session, by its exact id or as a caller names it.
#[derive(Debug, Clone, Copy)]
pub enum SessionRef<'a> {
    Id(SessionId),
    Named(Naming<'a>),
}

impl<'a> SessionRef<'a> {
    pub fn any(given: &'a str) -> Self {
        Self::among(given, &[])
    }

    pub fn among(given: &'a str, kinds: &'a [Kind]) -> Self {
        Self::Named(Naming { given, kinds })
    }
}

impl From<SessionId> for SessionRef<'_> {
    fn from(id: SessionId) -> Self {
        Self::Id(id)
    }
}

/// A session as a caller names it: its id, a unique end or beginning of that, its title, or `last`.
#[derive(Debug, Clone, Copy)]
pub struct Naming<'a> {
    given: &'a str,
    /// The kinds that the caller may mean; the first names them in errors. Empty for any.
    kinds: &'a [Kind],
}

impl Naming<'_> {
    fn admits(&self, id: SessionId) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&id.kind)
    }

    fn not_found(&self, hint: impl Into<String>) -> Error {
        let noun = self.kinds.first().map_or("Session", |kind| kind.noun());
        Error::NotFound { noun, given: text::one_line(self.given, 80), hint: hint.into() }
    }
}

impl Sessions {
    /// Works for a log that cannot be read, too.
    pub fn locate(&self, caller: &Caller, session: SessionRef) -> Result<SessionKey> {
        let naming = match session {
            SessionRef::Id(id) => {
                return self.with_id(caller, Naming { given: &id.to_string(), kinds: &[] }, id);
            }
            SessionRef::Named(naming) => naming,
        };
        let given = naming.given.trim().to_lowercase();
        let found = match given.parse::<SessionId>() {
            Ok(id) => self.with_id(caller, naming, id)?,
            Err(_) if given == LAST => self.last(caller, naming)?,
            Err(_) => self.called(caller, naming, &given)?,
        };
        if given != found.id.to_string() {
            caller.note_name(naming.given, found.id);
        }
        Ok(found)
    }

    fn with_id(&self, caller: &Caller, naming: Naming, id: SessionId) -> Result<SessionKey> {
        if !naming.admits(id) {
            let noun = id.kind.noun().to_lowercase();
            return Err(naming
                .not_found(format!("That is the id of a {noun}: use the tools for that kind.")));
        }
        let is_visible = |at: &SessionKey| {
            at.scope == Scope::Shared
                || Journal::open(&self.logs, *at)
                    .map_or(caller.may_see_unreadable(*at), |journal| {
                        self.access.may_see(caller, *at, &journal.session().overview)
                    })
        };
        self.logs.store().find(id).filter(is_visible).ok_or_else(|| self.missing(caller, naming))
    }

    /// The newest that this connection started or acted on, else of this user and agent, in this
    /// checkout first, else of all.
    fn last(&self, caller: &Caller, naming: Naming) -> Result<SessionKey> {
        let used = locked(&caller.used).clone();
        if let Some(at) =
            used.into_iter().rev().find_map(|id| self.with_id(caller, naming, id).ok())
        {
            return Ok(at);
        }
        let all = self.candidates(caller, naming)?;
        let is_own = |listed: &&Listed| {
            listed.overview.as_ref().is_none_or(|it| {
                caller.actor.has_user(&it.user)
                    && caller.actor.agent.eq_ignore_ascii_case(&it.agent)
            })
        };
        let is_here = |listed: &&Listed| self.logs.store().has_here(listed.at);
        let own = || all.iter().filter(is_own);
        let newest = own().find(is_here).or_else(|| own().next()).or(all.first());
        newest.map(|listed| listed.at).ok_or_else(|| self.missing(caller, naming))
    }

    /// By its title, else by the end of its id, else by the beginning, with or without the kind.
    fn called(&self, caller: &Caller, naming: Naming, given: &str) -> Result<SessionKey> {
        let all = if given.is_empty() { Vec::new() } else { self.candidates(caller, naming)? };
        let title = text::one_line(given, given.len());
        let has_title = |it: &Listed| title_of(it).is_some_and(|own| own.to_lowercase() == title);
        let ends = |it: &Listed| it.at.id.to_string().ends_with(given);
        let begins = |it: &Listed| {
            let id = it.at.id.to_string();
            let (kind, rest) = id.split_at(it.at.id.kind.prefix().len() + 1);
            // `co` is a slip of the hand, and not a name for the only collaboration.
            let beginning = given.strip_prefix(kind).unwrap_or(given);
            !beginning.is_empty() && rest.starts_with(beginning)
        };
        let ways: [(Fits, &str, &str); 3] = [
            (&has_title, "is the title of", "Give an id, or retitle one"),
            (&ends, "ends", "Give more of the id"),
            (&begins, "begins", "Give more of the id"),
        ];
        for (fits, how, remedy) in ways {
            let mut found = all.iter().filter(|listed| fits(listed)).map(|listed| listed.at);
            match (found.next(), found.next()) {
                (None, _) => {}
                (Some(only), None) => return Ok(only),
                (Some(one), Some(other)) => {
                    return Err(Error::Invalid(format!(
                        "`{title}` is ambiguous: it {how} both {} and {}. {remedy}.",
                        one.id, other.id
                    )));
                }
            }
        }
        let near =
            text::near_names(text::clip(&title, 200).as_ref(), all.iter().filter_map(title_of));
        Err(near.first().map_or_else(
            || self.missing(caller, naming),
            |near| naming.not_found(format!("Did you mean `{near}`?")),
        ))
    }

    fn missing(&self, caller: &Caller, naming: Naming) -> Error {
        let older = self.config.places.older_sessions().filter(|_| !caller.is_remote());
        naming.not_found(older.map_or(LIST_THEM.into(), |older| format!("{LIST_THEM} {older}")))
    }

    /// Newest first.
    fn candidates(&self, caller: &Caller, naming: Naming) -> Result<Vec<Listed>> {
        let mut all = self.logs.catalog(caller)?;
        all.retain(|Listed { at, overview, .. }| {
            let may_see = |overview| self.access.may_see(caller, *at, overview);
            naming.admits(at.id)
                && (at.scope == Scope::Shared
                    || overview.as_deref().map_or(caller.may_see_unreadable(*at), may_see))
        });
        Ok(all)
    }
}

fn title_of(listed: &Listed) -> Option<&str> {
    listed.overview.as_ref()?.title.as_deref()
}
