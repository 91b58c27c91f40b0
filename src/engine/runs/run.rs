//! A run from its start to its end: in the foreground or the background, finished or failed.

use std::sync::Arc;

use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::{debug, debug_span, warn};
use ulid::Ulid;

use super::Runs;
use crate::engine::logs::drive_lock::DriveLock;
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Error, Result, View};
use crate::log::salvage;
use crate::provider::StreamEvent;
use crate::session::event::{Halt, Occasion, Paused};
use crate::session::{Activity, Message, Session, SessionId, decide, outcome};
use crate::toolbox::Toolbox;

/// News for whoever is watching a run. Each comes with the session as it then stands.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// The log has grown: a turn has started or ended.
    Recorded,
    Streamed {
        seat: usize,
        news: &'a StreamEvent,
    },
    /// Nothing has happened for a moment.
    Waiting,
}

/// The right to drive a session, and a run that is open in its log.
pub struct Run {
    pub(super) runs: Arc<Runs>,
    pub(super) journal: Journal,
    pub(super) drive_lock: DriveLock,
    pub(super) caller: Caller,
    pub(super) toolbox: Arc<Toolbox>,
    /// The id of our `run_started`. `None` if there was nothing to do.
    pub(super) run: Option<Ulid>,
    first_message: usize,
    turns_before: u32,
    /// Nobody has been given the session's id yet.
    unannounced: bool,
    /// Its caller will not see its result.
    pub(super) unwatched: bool,
    /// The run has moved to a fork, and ends with the turns in flight.
    pub(super) displaced: bool,
    work: TaskTrackerToken,
}

/// A session after a run, and what that run added.
pub struct RunOutcome {
    pub view: View,
    /// The index of the first message that came after the run began.
    pub first_message: usize,
    /// Why the run ended early, if it did.
    pub halt: Option<Halt>,
}

impl Run {
    pub(in crate::engine) fn new(
        runs: &Arc<Runs>,
        mut journal: Journal,
        drive_lock: DriveLock,
        caller: &Caller,
        work: TaskTrackerToken,
        toolbox: Arc<Toolbox>,
    ) -> Self {
        journal.is_driving = true;
        let Session { overview, messages, .. } = journal.session();
        Self {
            run: overview.open_run().map(|run| run.id),
            first_message: messages.len(),
            turns_before: overview.turns,
            runs: runs.clone(),
            journal,
            drive_lock,
            caller: caller.clone(),
            toolbox,
            unannounced: false,
            unwatched: false,
            displaced: false,
            work,
        }
    }

    pub(super) fn of_new_session(self) -> Self {
        Self { unannounced: true, ..self }
    }

    pub(in crate::engine) fn of_known_session(self) -> Self {
        Self { unannounced: false, ..self }
    }

    pub fn session(&self) -> &Session {
        self.journal.session()
    }

    pub fn id(&self) -> SessionId {
        self.journal.id()
    }

    /// Makes the run's start durable, so that the caller can be told of it before any turn, and
    /// arranges for the caller to be signalled when it is over.
    pub fn announce(&mut self) -> Result<()> {
        (self.unannounced, self.unwatched) = (false, true);
        let starter = self.run.map(|_| self.caller.actor.address()).into_iter().collect();
        let handoff = self.runs.effects.plan_handoff(Occasion::RunEnd, starter);
        self.journal.commit(&self.caller, |_| Ok(handoff.iter().cloned().collect()))
    }

    /// Drives the run on a thread of its own. What becomes of it is in the log.
    pub fn detach(mut self) -> Result<()> {
        self.announce()?;
        self.spawn()
    }

    /// As [`Self::spawn`], for a new session whose id is given out at once, and so must outlive a failure.
    pub fn spawn_new(self) -> Result<SessionId> {
        let id = self.id();
        self.of_known_session().spawn().map(|()| id)
    }

    /// As [`Self::detach`], for a caller who is watching the log and needs no signal at the end.
    pub fn spawn(mut self) -> Result<()> {
        self.caller = self.caller.detached();
        let thread = std::thread::Builder::new().name("run".into());
        thread
            .spawn(|| self.drive_unwatched())
            .map(drop)
            .map_err(|error| Error::Internal(error.to_string()))
    }

    /// Drives it for nobody, so an error is traced. A reply that was paid for and that the log would
    /// not take goes to the store's salvage folder.
    pub fn drive_unwatched(mut self) -> Result<()> {
        self.unwatched = true;
        let (session, log) = (self.id(), self.journal.log.path().to_owned());
        let salvage_folder = self.runs.logs.store().salvage();
        // The process must not exit before that is written.
        let _work = self.work.clone();
        let Err(error) = self.drive(|_, _| {}) else { return Ok(()) };
        warn!(%session, error = error.without_text(), "a background run failed");
        if error.holds_a_reply() {
            match salvage::keep(&salvage_folder, &log, error.to_string().as_bytes(), "md") {
                Ok(path) => warn!(%session, %path, "its reply was kept"),
                Err(error) => warn!(%session, %error, "its reply is lost"),
            }
        }
        Err(error)
    }

    pub fn drive(mut self, mut observe: impl FnMut(Progress, &Session)) -> Result<RunOutcome> {
        let _span = debug_span!("run", session = %self.id()).entered();
        debug!(turns = self.turns_before, "run started");
        let halt = match self.take_turns(&mut observe) {
            Ok(halt) => halt,
            Err(cause) => {
                debug!(error = cause.without_text(), "run failed");
                return Err(self.give_up(cause));
            }
        };
        debug!(?halt, "run ended");
        self.runs.effects.complete(&self.journal, &self.caller, Activity::Idle);
        self.runs.watch_floor_timeout(&self.caller, &self.session().overview);
        let Self { mut journal, drive_lock, first_message, work, .. } = self;
        journal.is_driving = false;
        drop(drive_lock);
        let outcome = View::of(journal).map(|view| RunOutcome { view, first_message, halt });
        drop(work);
        outcome
    }

    /// Records a failure, and says what is left of the session.
    fn give_up(mut self, cause: Error) -> Error {
        let overview = &self.session().overview;
        let (id, is_group, finished) = (
            overview.id,
            overview.format.facts().is_group,
            overview.turns.saturating_sub(self.turns_before),
        );
        // A session that never spoke is kept only if going on with it is the way to try again.
        let may_recover =
            is_group && !matches!(&cause, Error::Provider(failure) if !failure.kind.may_pass());
        let abandon = self.unannounced
            && overview.turns == 0
            && self.session().steps.taken.is_empty()
            && !may_recover
            && !overview.format.facts().admits_live_seats;
        let recorded = self.journal.commit(&self.caller, |session| {
            if session.overview.open_run().map(|run| run.id) != self.run {
                return Ok(Vec::new());
            }
            if abandon {
                return Ok(decide::abandon(session)?);
            }
            let mut events = Vec::new();
            if is_group && matches!(cause, Error::OverQuota(_)) {
                events.push(Paused { reason: Some(cause.to_string()) }.into());
            }
            events.extend(outcome::give_up(session));
            Ok(events)
        });
        if let Err(error) = &recorded {
            warn!(error = error.without_text(), "the run's failure is not in its log");
        }
        self.runs.effects.complete(&self.journal, &self.caller, Activity::Idle);
        let has_place_to_name = is_group || self.unannounced;
        if (abandon && recorded.is_ok()) || !has_place_to_name {
            cause
        } else {
            Error::RunFailed { id, finished, cause: cause.into() }
        }
    }
}

impl RunOutcome {
    /// The index and message of the reply that the run was for.
    pub fn answer(&self) -> Result<(usize, &Message)> {
        let session = self.view.session();
        let new = session.messages.iter().enumerate().skip(self.first_message);
        new.rev().find(|(_, message)| message.turn().is_some()).ok_or(Error::Unanswered {
            id: session.overview.id,
            how: if self.halt == Some(Halt::Shutdown) {
                "interrupted by a shutdown"
            } else {
                "stopped"
            },
        })
    }
}
