//! Finds and reads the sessions that a caller may see.

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;

use crate::base::text;
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Engine, Error, Result};
use crate::layout::SessionKey;
use crate::os::machine;
use crate::projection::catalog::Listed;
use crate::projection::compare::{Comparison, compare};
use crate::projection::{Folded, catalog};
use crate::session::{Kind, Overview, Scope, Session, SessionId};

const WAIT_POLL: Duration = Duration::from_millis(20);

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

/// What only the locks and the file can tell about a session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub scope: Scope,
    /// Some process is running its turns now.
    pub busy: bool,
    /// The turns still owed by a run whose process died.
    pub interrupted: Option<u32>,
    /// Why its log takes no new events.
    pub fault: Option<String>,
}

/// A session as it was when it was read.
pub struct View {
    journal: Journal,
    pub condition: Condition,
}

impl View {
    pub(in crate::engine) fn of(mut journal: Journal) -> Result<Self> {
        let (busy, interrupted) = loop {
            let run = journal.session().overview.run.clone();
            let busy = journal.engine.is_driven(journal.id());
            // A run that began or ended around the probe must not look dead.
            journal.catch_up()?;
            let overview = &journal.session().overview;
            if busy || overview.run == run {
                break (busy, overview.interrupted_run(busy).map(|run| overview.turns_owed(run)));
            }
        };
        let fault = journal.fault().map(|fault| fault.to_string());
        Ok(Self {
            condition: Condition { scope: journal.at().scope, busy, interrupted, fault },
            journal,
        })
    }

    pub fn session(&self) -> &Session {
        self.journal.session()
    }

    pub fn records(&self) -> &[crate::log::Record] {
        self.journal.records()
    }

    pub fn compare<'a>(&'a self, other: &'a Self) -> Comparison<'a> {
        compare([self.session(), other.session()], [self.records(), other.records()])
    }

    pub fn transcript_path(&self) -> Utf8PathBuf {
        self.journal.engine.store.transcript(self.journal.at())
    }

    /// The session as it stood after the event `seq`.
    pub fn rewound(&self, seq: u64) -> Result<Session> {
        let (records, log) = (self.records(), self.journal.engine.store.log(self.journal.at()));
        Ok(Folded::<Session>::from_records(
            &log,
            &records[..records.len().min(seq.max(1) as usize)],
        )?
        .state)
    }

    /// What a turn in flight has written so far, in whichever process.
    pub fn partial(&self, turn: ulid::Ulid) -> String {
        crate::engine::logs::partials::read(&self.journal.engine.store, self.journal.id(), turn)
    }

    pub fn refresh(self) -> Result<Self> {
        Self::of(self.journal)
    }
}

pub type SessionList = Vec<(Box<Overview>, Condition)>;

impl Engine {
    pub fn read(self: &Arc<Self>, caller: &Caller, session: SessionRef) -> Result<View> {
        let mut journal = self.open(caller, session)?;
        journal.refresh_transcript();
        let view = View::of(journal)?;
        view.journal.complete_effects(caller, view.condition.busy);
        view.condition.fault.iter().for_each(|fault| caller.notify(fault));
        Ok(view)
    }

    /// Reads the session once nobody is driving it, or when `timeout` has passed.
    pub fn wait(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
        timeout: Duration,
    ) -> Result<View> {
        let view = self.read(caller, session)?;
        let deadline = machine::instant() + timeout;
        while self.is_driven(view.journal.id())
            && machine::instant() < deadline
            && !self.is_unwanted(caller)
        {
            machine::sleep(WAIT_POLL);
        }
        view.refresh()
    }

    pub fn is_unwanted(&self, caller: &Caller) -> bool {
        caller.cancelled.is_cancelled() || self.shutdown.is_cancelled()
    }

    /// The sessions of these kinds that the caller may see, newest first. Empty `kinds` means all.
    pub fn list(self: &Arc<Self>, caller: &Caller, kinds: &[Kind]) -> Result<SessionList> {
        Ok(self.visible(caller, kinds, catalog::list(&self.store, &caller.progress())?))
    }

    /// Up to `count` sessions older than `after`, and whether there are more. It reads only those
    /// logs, so that walking a large store page by page stays linear.
    pub fn page(
        &self,
        caller: &Caller,
        after: Option<SessionId>,
        count: usize,
    ) -> Result<(Vec<Overview>, bool)> {
        let older =
            self.store.sessions()?.into_iter().filter(|at| after.is_none_or(|after| at.id < after));
        let read = |at| {
            let overview = Folded::<Overview>::load(&self.store.log(at)).ok()?.state;
            Some(overview)
                .filter(|overview| overview.id == at.id && self.may_see(caller, at, overview))
        };
        let mut visible = older.filter_map(read);
        Ok((visible.by_ref().take(count).collect(), visible.next().is_some()))
    }

    pub(in crate::engine) fn visible(
        self: &Arc<Self>,
        caller: &Caller,
        kinds: &[Kind],
        all: Vec<Listed>,
    ) -> SessionList {
        let wanted = Naming { given: "", kinds };
        let mut listing = Vec::with_capacity(all.len());
        for Listed { at, overview, problem, .. } in all {
            if !wanted.admits(at.id)
                || !overview.as_ref().map_or(caller.may_see_unreadable(at), |overview| {
                    self.may_see(caller, at, overview)
                })
            {
                continue;
            }
            let fault = problem.map(|problem| problem.to_string());
            fault.iter().for_each(|fault| caller.notify(fault));
            let Some(overview) = overview else { continue };
            // Only a session with an unfinished run can be busy or interrupted.
            let view =
                overview.interrupted_run(false).map(|_| Journal::open(self, at).and_then(View::of));
            listing.push(match view {
                Some(Ok(view)) => (view.session().overview.clone().into(), view.condition.clone()),
                _ => {
                    (overview, Condition { scope: at.scope, busy: false, interrupted: None, fault })
                }
            });
        }
        listing
    }

    pub(in crate::engine) fn open(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionRef,
    ) -> Result<Journal> {
        Journal::open(self, self.locate(caller, session)?)
    }

    /// Works for a log that cannot be read, too.
    pub fn locate(self: &Arc<Self>, caller: &Caller, session: SessionRef) -> Result<SessionKey> {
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
            Ok(id) => self.store.find(id).into_iter().collect(),
            Err(_) if given.is_empty() => Vec::new(),
            Err(_) => {
                let mut all = self.store.sessions()?;
                all.retain(|at| {
                    session.admits(at.id)
                        && (given == "last" || at.id.to_string().ends_with(&given))
                });
                all
            }
        };
        let is_visible = |at: &SessionKey| {
            at.scope == Scope::Shared
                || Journal::open(self, *at).map_or(caller.may_see_unreadable(*at), |journal| {
                    self.may_see(caller, *at, &journal.session().overview)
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
}
