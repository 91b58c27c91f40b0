//! The turn loop, for every format: record the intent, call the model, record the outcome.

use std::sync::Arc;

use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::{debug, debug_span, warn};
use ulid::Ulid;

use super::Runs;
use crate::engine::logs::journal::Journal;
use crate::engine::runs::model_calls::{CallEvent, CallResult, ModelCalls};
use crate::engine::{Caller, Error, Result, View};
use crate::log::salvage;
use crate::os::lock::Lock;
use crate::provider::StreamEvent;
use crate::session::decide::Next;
use crate::session::event::{Event, Halt, Occasion, Paused};
use crate::session::outcome::TurnFailure;
use crate::session::{Activity, Message, Session, SessionId, decide, outcome};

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
    runs: Arc<Runs>,
    journal: Journal,
    drive_lock: Lock,
    caller: Caller,
    /// The id of our `run_started`. `None` if there was nothing to do.
    run: Option<Ulid>,
    first_message: usize,
    turns_before: u32,
    /// Nobody has been given the session's id yet.
    unannounced: bool,
    /// Its caller will not see its result.
    unwatched: bool,
    /// The run has moved to a fork, and ends with the turns in flight.
    displaced: bool,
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
        drive_lock: Lock,
        caller: &Caller,
        work: TaskTrackerToken,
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
            unannounced: false,
            unwatched: false,
            displaced: false,
            work,
        }
    }

    pub(super) fn of_new_session(self) -> Self {
        Self { unannounced: true, ..self }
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

    /// As [`Self::detach`], for a caller who is watching the log and needs no signal at the end.
    pub fn spawn(mut self) -> Result<()> {
        self.caller = self.caller.detached();
        let thread = std::thread::Builder::new().name("run".into());
        thread
            .spawn(|| self.drive_unwatched())
            .map(drop)
            .map_err(|error| Error::Internal(error.to_string()))
    }

    /// Drives it for nobody, so an error can only be traced. A reply that was paid for and that the
    /// log would not take goes to the store's salvage folder.
    pub fn drive_unwatched(mut self) {
        self.unwatched = true;
        let (session, log) = (self.id(), self.journal.log.path().to_owned());
        let salvage_folder = self.runs.logs.store().salvage();
        // The process must not exit before that is written.
        let _work = self.work.clone();
        let Err(error) = self.drive(|_, _| {}) else { return };
        warn!(%session, error = error.without_text(), "a background run failed");
        if error.holds_a_reply() {
            match salvage::keep(&salvage_folder, &log, error.to_string().as_bytes(), "md") {
                Ok(path) => warn!(%session, %path, "its reply was kept"),
                Err(error) => warn!(%session, %error, "its reply is lost"),
            }
        }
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

    /// Records each reply as it arrives. One seat's failure does not cost the others theirs.
    fn take_turns(&mut self, observe: &mut impl FnMut(Progress, &Session)) -> Result<Option<Halt>> {
        let mut calls = ModelCalls::new(self.runs.clone(), self.id());
        let mut failure: Option<Error> = None;
        loop {
            if failure.is_none() && self.run.is_some() && self.session().overview.run.is_some() {
                match self.open_turns(&mut calls) {
                    Ok(None) => {
                        calls.launch_open_turns(self.session());
                        if !calls.is_empty() && !self.session().overview.waiting.is_empty() {
                            self.runs.effects.complete(&self.journal, &self.caller, Activity::Busy);
                        }
                        // Only live seats were asked, so the run has yet to be closed.
                        if calls.is_empty() && self.session().overview.open_run().is_some() {
                            continue;
                        }
                    }
                    Ok(halt) => return Ok(halt),
                    Err(error) => failure = Some(error),
                }
            }
            if calls.is_empty() {
                return failure.map_or(Ok(None), Err);
            }
            observe(Progress::Recorded, self.session());
            let result = self.await_result(&mut calls, observe);
            if let Err(error) = self.record(result) {
                failure = Some(error.after(failure));
            }
            if self.session().has_just_heard_signals() {
                self.runs.effects.complete(&self.journal, &self.caller, Activity::Busy);
            }
            observe(Progress::Recorded, self.session());
        }
    }

    /// Logs the next turns as started, or the run as over.
    fn open_turns(&mut self, calls: &mut ModelCalls) -> Result<Option<Halt>> {
        self.keep_drive_lock()?;
        let (runs, id, run) = (self.runs.clone(), self.id(), self.run);
        let is_cancelled =
            self.caller.cancelled.is_cancelled() || runs.access.is_revoked(&self.caller);
        let unwanted = if runs.runtime.shutdown().is_cancelled() {
            Some(Halt::Shutdown)
        } else if is_cancelled {
            Some(Halt::Cancelled)
        } else {
            None
        };
        let (caller, mut halted) = (self.caller.clone(), None);
        let watcher = if self.unwatched { None } else { Some(&caller) };
        let (reached, mut blocked) = (runs.spending.reached_quotas(&caller)?, Vec::new());
        self.commit(None, |session, displaced| {
            if session.overview.open_run().map(|run| run.id) != run
                || !session.model_turns().all(|open| calls.has_call_for(open.id))
            {
                return Err(Error::Displaced(id));
            }
            let unwanted = if displaced { Some(Halt::Displaced) } else { unwanted };
            Ok(match (decide::next(session), unwanted) {
                (Next::Await, _) => Vec::new(),
                (_, Some(_)) if !calls.is_empty() => Vec::new(),
                (Next::Done, _) => vec![decide::finish()],
                (Next::Halt(reason), _) | (Next::Ask(_), Some(reason)) => {
                    vec![decide::halt(*halted.insert(reason))]
                }
                (Next::Pause(reason), _) => {
                    halted = Some(Halt::Paused);
                    decide::pause_run(reason)
                }
                (Next::Ask(asks), None) => {
                    let launch = runs.start_turns(&caller, session, asks, &reached, watcher);
                    blocked = launch.blocked;
                    launch.events
                }
            })
        })?;
        for (seat, why) in blocked {
            let asked = self
                .session()
                .open_turns
                .iter()
                .find(|asked| asked.seat == seat)
                .ok_or_else(|| Error::OverQuota(why.clone()))?;
            calls.refuse(self.session(), asked, why);
        }
        Ok(halted)
    }

    fn await_result(
        &mut self,
        calls: &mut ModelCalls,
        observe: &mut impl FnMut(Progress, &Session),
    ) -> CallResult {
        loop {
            match calls.next_event() {
                CallEvent::Finished(result) => return *result,
                CallEvent::Streamed { seat, news, .. } => {
                    observe(Progress::Streamed { seat, news: &news }, self.session())
                }
                CallEvent::Tick => {
                    // Trouble with the lock or the log must not cost the reply; recording it will tell.
                    if let Err(error) =
                        self.keep_drive_lock().and_then(|()| self.journal.catch_up_under_lock())
                    {
                        debug!(error = error.without_text(), "cannot look for a stop");
                    }
                    if self.session().overview.open_run().is_some_and(|run| run.stop_requested) {
                        calls.abort();
                    }
                    observe(Progress::Waiting, self.session());
                }
            }
        }
    }

    fn record(&mut self, CallResult { turn, seat, outcome, elapsed_ms }: CallResult) -> Result<()> {
        let id = self.id();
        let aborted = if self.runs.runtime.shutdown().is_cancelled() {
            Halt::Shutdown
        } else {
            Halt::Stopped
        };
        let (mut is_excused, billed) = (false, self.session().bills.len());
        let recorded = self.commit(Some(turn), |session, _| {
            // Another process may have taken the turn for dead while our lock file was gone.
            let asked = session.open_turn_with(turn).ok_or(Error::Displaced(id))?;
            let events = match outcome.clone() {
                Some(Ok(reply)) => outcome::complete_turn(session, asked, reply, elapsed_ms),
                Some(Err(failure)) => {
                    let failure = TurnFailure {
                        kind: failure.kind,
                        error: failure.message,
                        cli: failure.cli,
                        wasted: failure.wasted,
                        elapsed_ms,
                    };
                    outcome::fail_turn(session, asked, failure)
                }
                None => vec![outcome::drop_turn(session, asked, aborted).into()],
            };
            is_excused =
                matches!(events.first(), Some(Event::TurnFailed(failed)) if failed.excused);
            Ok(events)
        });
        self.session()
            .bills
            .iter()
            .skip(billed)
            .for_each(|bill| self.runs.spending.count_against_quotas(&self.caller, bill));
        match (outcome, recorded) {
            (Some(Ok(reply)), Err(cause)) => {
                Err(Error::Unstored { seat, text: reply.text, cause: cause.into() })
            }
            (Some(Ok(reply)), Ok(())) => {
                reply.caveats().for_each(|caveat| self.caller.notify(format!("{seat}: {caveat}")));
                Ok(())
            }
            (Some(Err(failure)), _) if !is_excused => Err(failure.into()),
            (_, recorded) => recorded,
        }
    }

    /// Commits to the session's log or, if git has replaced that or another process has taken the
    /// run over, to a fork of it as this run knew it. `decide` is told which. `turn` is the
    /// open turn that it is about, if any.
    fn commit(
        &mut self,
        turn: Option<Ulid>,
        mut decide: impl FnMut(&Session, bool) -> Result<Vec<Event>>,
    ) -> Result<()> {
        let displaced = self.displaced;
        match self.journal.commit(&self.caller, |session| decide(session, displaced)) {
            Err(error) if error.is_displacement() && !displaced => {
                let parent = self.id();
                let Some((journal, drive_lock)) =
                    self.journal.rescue(&self.caller, turn, self.run)?
                else {
                    return Err(error);
                };
                (self.journal, self.drive_lock, self.displaced) = (journal, drive_lock, true);
                self.caller.notify(format!(
                    "The log of {parent} was replaced or taken over during the run, as by git \
                     checkout, stash or clean. Nothing is lost: the session was saved as the \
                     fork {}. Go on with that id.",
                    self.id()
                ));
                self.journal.commit(&self.caller, |session| decide(session, true))
            }
            committed => committed,
        }
    }

    /// Takes the lock again if `git clean` has deleted its file.
    fn keep_drive_lock(&mut self) -> Result<()> {
        if !self.drive_lock.is_intact() {
            self.drive_lock = self.runs.logs.take_drive_lock(self.id())?;
        }
        Ok(())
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
