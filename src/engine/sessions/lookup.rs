//! Finds and reads the sessions that a caller may see.

use crate::os::confined::Confined;
use std::time::Duration;

use super::Sessions;
use crate::base::text;
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Condition, Error, Result, View};
use crate::layout::SessionKey;
use crate::os::machine;
use crate::projection::catalog::Listed;
use crate::projection::{Folded, catalog};
use crate::session::{Activity, Kind, Overview, Scope, SessionId};

const WAIT_POLL: Duration = Duration::from_millis(20);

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

/// A session as a caller names it: its id, a unique ending of that, or `last`.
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

pub type SessionList = Vec<(Box<Overview>, Condition)>;

impl Sessions {
    pub fn read(&self, caller: &Caller, session: SessionRef) -> Result<View> {
        let mut journal = self.open(caller, session)?;
        journal.refresh_transcript();
        let view = View::of(journal)?;
        self.effects.complete(view.journal(), caller, view.condition.busy.into());
        if let Some(fault) = &view.condition.fault {
            caller.notify(fault);
        }
        Ok(view)
    }

    /// Reads the session once nobody is driving it, or when `timeout` has passed.
    pub fn wait(&self, caller: &Caller, session: SessionRef, timeout: Duration) -> Result<View> {
        let view = self.read(caller, session)?;
        let deadline = machine::instant() + timeout;
        while self.logs.is_driven(view.journal().id())
            && machine::instant() < deadline
            && !self.runtime.is_unwanted(caller)
        {
            machine::sleep(WAIT_POLL);
        }
        view.refresh()
    }

    /// The sessions of these kinds that the caller may see, newest first. Empty `kinds` means all.
    pub fn list(&self, caller: &Caller, kinds: &[Kind]) -> Result<SessionList> {
        Ok(self.visible(caller, kinds, catalog::list(self.logs.store(), &caller.progress())?))
    }

    /// Up to `count` sessions older than `after`, and whether there are more. It reads only those
    /// logs, so that walking a large store page by page stays linear.
    pub fn page(
        &self,
        caller: &Caller,
        after: Option<SessionId>,
        count: usize,
    ) -> Result<(Vec<Overview>, bool)> {
        let older = self
            .logs
            .store()
            .sessions()?
            .into_iter()
            .filter(|at| after.is_none_or(|after| at.id < after));
        let read = |at| {
            let overview = Folded::<Overview>::load(&self.logs.store().log(at)).ok()?.state;
            Some(overview).filter(|overview| {
                overview.id == at.id && self.access.may_see(caller, at, overview)
            })
        };
        let mut visible = older.filter_map(read);
        Ok((visible.by_ref().take(count).collect(), visible.next().is_some()))
    }

    pub(in crate::engine) fn visible(
        &self,
        caller: &Caller,
        kinds: &[Kind],
        all: Vec<Listed>,
    ) -> SessionList {
        let wanted = Naming { given: "", kinds };
        let mut listing = Vec::with_capacity(all.len());
        for Listed { at, overview, problem, .. } in all {
            if !wanted.admits(at.id)
                || !overview.as_ref().map_or(caller.may_see_unreadable(at), |overview| {
                    self.access.may_see(caller, at, overview)
                })
            {
                continue;
            }
            let fault = problem.map(|problem| problem.to_string());
            if let Some(fault) = &fault {
                caller.notify(fault);
            }
            let Some(overview) = overview else { continue };
            // Only a session with an unfinished run can be busy or interrupted.
            let view = overview
                .interrupted_run(Activity::Idle)
                .map(|_| Journal::open(&self.logs, at).and_then(View::of));
            listing.push(match view {
                Some(Ok(view)) => (view.session().overview.clone().into(), view.condition.clone()),
                _ => {
                    (overview, Condition { scope: at.scope, busy: false, interrupted: None, fault })
                }
            });
        }
        listing
    }

    pub(in crate::engine) fn open(&self, caller: &Caller, session: SessionRef) -> Result<Journal> {
        Journal::open(&self.logs, self.locate(caller, session)?)
    }

    /// Works for a log that cannot be read, too.
    pub fn locate(&self, caller: &Caller, session: SessionRef) -> Result<SessionKey> {
        const LIST_THEM: &str = "List the sessions to see their ids.";
        let session = match session {
            SessionRef::Id(id) => Naming { given: &id.to_string(), kinds: &[] },
            SessionRef::Named(naming) => naming,
        };
        let given = session.given.trim().to_ascii_lowercase();
        let candidates = match given.parse::<SessionId>() {
            Ok(id) if !session.admits(id) => {
                let noun = id.kind.noun().to_lowercase();
                return Err(session.not_found(format!(
                    "That is the id of a {noun}: use the tools for that kind."
                )));
            }
            Ok(id) => self.logs.store().find(id).into_iter().collect(),
            Err(_) if given.is_empty() => Vec::new(),
            Err(_) => {
                let mut all = self.logs.store().sessions()?;
                all.retain(|at| {
                    session.admits(at.id)
                        && (given == "last" || at.id.to_string().ends_with(&given))
                });
                all
            }
        };
        let is_visible = |at: &SessionKey| {
            at.scope == Scope::Shared
                || Journal::open(&self.logs, *at)
                    .map_or(caller.may_see_unreadable(*at), |journal| {
                        self.access.may_see(caller, *at, &journal.session().overview)
                    })
        };
        let mut visible = candidates.into_iter().filter(is_visible);
        let found = visible.next().ok_or_else(|| session.not_found(LIST_THEM))?;
        if given != "last"
            && let Some(other) = visible.next()
        {
            let (one, other) = (found.id, other.id);
            return Err(Error::Invalid(format!(
                "`{given}` is ambiguous: it ends both {one} and {other}. Give more of the id."
            )));
        }
        Ok(found)
    }

    pub fn log_path(&self, caller: &Caller, session: SessionRef) -> Result<Confined> {
        Ok(self.logs.store().log(self.locate(caller, session)?).file().clone())
    }
}
