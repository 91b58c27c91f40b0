//! The turn loop, for every format: record the intent, call the model, record the outcome.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;
use ulid::Ulid;

use super::journal::Journal;
use super::{Caller, Error, Result, View};
use crate::chat::Reply;
use crate::log::Lock;
use crate::provider::{Failure, FailureKind, Live};
use crate::session::decide::{self, Next};
use crate::session::event::{Event, Halt};
use crate::session::{Asked, Message, Session, SessionId};

/// How often, during a model call, the driver looks for a stop and checks its lock.
const TICK: Duration = Duration::from_millis(50);

/// News for whoever is watching a run. Each comes with the session as it then stands.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// The log has grown: a turn has started or ended.
    Recorded,
    Live {
        seat: usize,
        news: &'a Live,
    },
    /// Nothing has happened for a moment.
    Waiting,
}

/// The right to drive a session, and a run that is open in its log.
pub struct Run {
    journal: Journal,
    wheel: Lock,
    caller: Caller,
    /// The id of our `run_started`. `None` if there was nothing to do.
    run: Option<Ulid>,
    first_message: usize,
    turns_before: u32,
    /// Nobody has been given the session's id yet.
    unannounced: bool,
    /// The run has moved to a fork, and ends with the turns in flight.
    displaced: bool,
    work: TaskTrackerToken,
}

pub struct Outcome {
    pub view: View,
    /// The index of the first message that came after the run began.
    pub first_message: usize,
    /// Why the run ended early, if it did.
    pub halt: Option<Halt>,
}

enum Report {
    Live(Live),
    /// `None` if the call was aborted.
    Done(Option<Result<Reply, Failure>>),
}

impl Run {
    pub(super) fn new(
        mut journal: Journal,
        wheel: Lock,
        caller: &Caller,
        work: TaskTrackerToken,
    ) -> Self {
        journal.is_driving = true;
        let Session { overview, messages, .. } = journal.session();
        Self {
            run: overview.open_run().map(|run| run.id),
            first_message: messages.len(),
            turns_before: overview.turns,
            journal,
            wheel,
            caller: caller.clone(),
            unannounced: false,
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

    /// Makes the run's start durable, so that the caller can be told of it before any turn.
    pub fn announce(&mut self) -> Result<()> {
        self.unannounced = false;
        self.journal.sync()
    }

    /// Drives the run on a thread of its own. What becomes of it is in the log.
    pub fn detach(mut self) -> Result<()> {
        self.announce()?;
        self.caller = Caller::new(self.caller.actor.clone(), CancellationToken::new());
        let thread = std::thread::Builder::new().name("run".into());
        thread
            .spawn(|| drop(self.drive(|_, _| {})))
            .map(drop)
            .map_err(|error| Error::Internal(error.to_string()))
    }

    pub fn drive(mut self, mut observe: impl FnMut(Progress, &Session)) -> Result<Outcome> {
        let halt = match self.take_turns(&mut observe) {
            Ok(halt) => halt,
            Err(cause) => return Err(self.give_up(cause)),
        };
        let Self { mut journal, wheel, first_message, work, .. } = self;
        journal.is_driving = false;
        drop(wheel);
        let outcome = View::of(journal).map(|view| Outcome { view, first_message, halt });
        drop(work);
        outcome
    }

    fn take_turns(&mut self, observe: &mut impl FnMut(Progress, &Session)) -> Result<Option<Halt>> {
        while self.run.is_some() && self.session().overview.run.is_some() {
            if let Some(halt) = self.open_turns()? {
                return Ok(Some(halt));
            }
            if self.session().open_turns.is_empty() {
                break;
            }
            observe(Progress::Recorded, self.session());
            self.collect_replies(observe)?;
        }
        Ok(None)
    }

    /// Logs the next turns as started, or the run as halted.
    fn open_turns(&mut self) -> Result<Option<Halt>> {
        self.keep_wheel()?;
        let (engine, id, run) = (self.journal.engine.clone(), self.id(), self.run);
        let cancelled = self.caller.cancelled.is_cancelled().then_some(Halt::Cancelled);
        let unwanted = engine.shutdown.is_cancelled().then_some(Halt::Shutdown).or(cancelled);
        let mut halted = None;
        self.commit(None, |session, displaced| {
            if session.overview.open_run().map(|run| run.id) != run
                || !session.open_turns.is_empty()
            {
                return Err(Error::Displaced(id));
            }
            let unwanted = displaced.then_some(Halt::Displaced).or(unwanted);
            Ok(match (decide::next(session), unwanted) {
                (Next::Done, _) => Vec::new(),
                (Next::Halt(reason), _) | (Next::Ask(_), Some(reason)) => {
                    vec![decide::halt(*halted.insert(reason))]
                }
                (Next::Ask(asks), None) => {
                    let recasts = asks.iter().filter_map(|ask| engine.reload(session, ask.seat));
                    let mut events = decide::recast(session, recasts.collect());
                    events.extend(
                        asks.iter()
                            .map(|ask| decide::start_turn(session, ask, engine.config.max_tokens)),
                    );
                    events
                }
            })
        })?;
        Ok(halted)
    }

    /// Records each reply as it arrives. One seat's failure does not cost the others theirs.
    fn collect_replies(&mut self, observe: &mut impl FnMut(Progress, &Session)) -> Result<()> {
        let abort = self.journal.engine.shutdown.child_token();
        let _abort_on_panic = abort.drop_guard_ref();
        let turns = self.session().open_turns.clone();
        let (sender, reports) = mpsc::channel();
        for (index, asked) in turns.iter().enumerate() {
            self.ask(asked, index, sender.clone(), abort.clone());
        }
        drop(sender);

        let began = Instant::now();
        let (mut waiting, mut next_tick, mut result) = (turns.len(), began + TICK, Ok(()));
        while waiting > 0 {
            match reports.recv_timeout(next_tick.saturating_duration_since(Instant::now())) {
                Ok((index, Report::Live(news))) => {
                    observe(Progress::Live { seat: turns[index].seat, news: &news }, self.session())
                }
                Ok((index, Report::Done(outcome))) => {
                    waiting -= 1;
                    result = result.and(self.record(&turns[index], outcome, began.elapsed()));
                    observe(Progress::Recorded, self.session());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::Internal("a model call panicked".into()));
                }
            }
            if waiting > 0 && Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                // Trouble with the lock or the log must not cost the reply; recording it will tell.
                let _ = self.keep_wheel().and_then(|()| self.journal.catch_up());
                if self.session().overview.open_run().is_some_and(|run| run.stop_requested) {
                    abort.cancel();
                }
                observe(Progress::Waiting, self.session());
            }
        }
        result
    }

    fn ask(
        &self,
        asked: &Asked,
        index: usize,
        sender: Sender<(usize, Report)>,
        abort: CancellationToken,
    ) {
        let engine = self.journal.engine.clone();
        let request = self.session().request(asked);
        let news = sender.clone();
        self.journal.engine.runtime.spawn(async move {
            let listener = move |live| drop(news.send((index, Report::Live(live))));
            let outcome =
                abort.run_until_cancelled(engine.providers.complete(&request, &listener)).await;
            let _ = sender.send((index, Report::Done(outcome)));
        });
    }

    fn record(
        &mut self,
        asked: &Asked,
        outcome: Option<Result<Reply, Failure>>,
        elapsed: Duration,
    ) -> Result<()> {
        let (id, seat) = (
            self.id(),
            self.session().overview.seats.get(asked.seat).map(|seat| seat.name.clone()),
        );
        let aborted = if self.journal.engine.shutdown.is_cancelled() {
            Halt::Shutdown
        } else {
            Halt::Stopped
        };
        let recorded = self.commit(Some(asked.id), |session, _| {
            // Another process may have taken the turn for dead while our lock file was gone.
            let asked = session.open_turn_with(asked.id).ok_or(Error::Displaced(id))?;
            Ok(match &outcome {
                Some(Ok(reply)) => {
                    decide::complete_turn(session, asked, reply.clone(), elapsed.as_millis() as u64)
                }
                Some(Err(failure)) => {
                    vec![decide::fail_turn(session, asked, Halt::Failed, Some(failure.to_string()))]
                }
                None => vec![decide::fail_turn(session, asked, aborted, None)],
            })
        });
        match (outcome, recorded) {
            (Some(Ok(reply)), Err(cause)) => Err(Error::Unstored {
                seat: seat.unwrap_or_default(),
                text: reply.text,
                cause: cause.into(),
            }),
            (Some(Ok(reply)), Ok(())) => {
                reply.caveats().for_each(|caveat| {
                    self.caller.notify(format!("{}: {caveat}", seat.as_deref().unwrap_or("")))
                });
                Ok(())
            }
            (Some(Err(failure)), _) => Err(failure.into()),
            (None, recorded) => recorded,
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
                let Some((journal, wheel)) = self.journal.rescue(&self.caller, turn, self.run)?
                else {
                    return Err(error);
                };
                (self.journal, self.wheel, self.displaced) = (journal, wheel, true);
                self.caller.notify(format!(
                    "The log of {parent} was replaced or taken over during the run, as by git checkout, stash or clean. \
                     Nothing is lost: the session was saved as the fork {}. Go on with that id.",
                    self.id()
                ));
                self.journal.commit(&self.caller, |session| decide(session, true))
            }
            committed => committed,
        }
    }

    /// Takes the lock again if `git clean` has deleted its file.
    fn keep_wheel(&mut self) -> Result<()> {
        if !self.wheel.is_intact() {
            self.wheel = self.journal.engine.take_wheel(self.id())?;
        }
        Ok(())
    }

    /// Records a failure, and says what is left of the session.
    fn give_up(mut self, cause: Error) -> Error {
        let overview = &self.session().overview;
        let (id, is_group, finished) = (
            overview.id,
            overview.format.is_group(),
            overview.turns.saturating_sub(self.turns_before),
        );
        // A session that never spoke is kept only if going on with it is the way to try again.
        let may_recover = is_group
            && !matches!(&cause, Error::Provider(failure) if failure.kind == FailureKind::Rejected);
        let abandon = self.unannounced && overview.turns == 0 && !may_recover;
        let recorded = self.journal.commit(&self.caller, |session| {
            Ok(match session.overview.open_run().map(|run| run.id) == self.run {
                true if abandon => decide::end(session, true)?,
                true => decide::give_up(session),
                false => Vec::new(),
            })
        });
        let has_place_to_name = is_group || self.unannounced;
        if (abandon && recorded.is_ok()) || !has_place_to_name {
            cause
        } else {
            Error::RunFailed { id, finished, cause: cause.into() }
        }
    }
}

impl Outcome {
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
