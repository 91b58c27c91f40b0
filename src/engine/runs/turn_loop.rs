//! The turn loop, for every format: record the intent, call the model, record the outcome.

use tracing::debug;
use ulid::Ulid;

use super::run::{Progress, Run};
use super::tool_calls::TakenBy;
use crate::approval::Grant;
use crate::engine::runs::model_calls::{CallEvent, CallResult, ModelCalls};
use crate::engine::{Error, Result};
use crate::layout::SessionKey;
use crate::session::decide::Next;
use crate::session::event::{Event, Halt};
use crate::session::outcome::TurnFailure;
use crate::session::{Activity, Session, decide, outcome};

impl Run {
    /// Records each reply as it arrives. One seat's failure does not cost the others theirs.
    pub(super) fn take_turns(
        &mut self,
        observe: &mut impl FnMut(Progress, &Session),
    ) -> Result<Option<Halt>> {
        let mut calls = ModelCalls::new(self.runs.clone(), self.id());
        let mut failure = self.launch_open_tools(&mut calls).err();
        loop {
            if failure.is_none() && self.run.is_some() && self.session().overview.run.is_some() {
                match self.open_turns(&mut calls) {
                    Ok(None) => {
                        calls.launch_open_turns(&self.journal);
                        if !calls.is_empty() && !self.session().overview.waiting.is_empty() {
                            self.runs.effects.complete(&self.journal, &self.caller, Activity::Busy);
                        }
                        // Only live seats were asked, so the run has yet to be closed.
                        if calls.is_empty() && self.session().overview.open_run().is_some() {
                            observe(Progress::Recorded, self.session());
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
            if let Err(error) = self.record_next(&mut calls, observe) {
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
        let had_ended = self.session().overview.ended;
        if calls.is_empty() {
            self.do_work()?;
        }
        // The work may have ended the session, and with it the run.
        if self.session().overview.ended && !had_ended {
            return Ok(None);
        }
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
        let scope = self.journal.at().scope;
        let watcher = if self.unwatched || self.session().rules().facts().signals_every_turn {
            None
        } else {
            Some(&caller)
        };
        let (reached, mut blocked) = (runs.spending.reached_quotas(&caller)?, Vec::new());
        self.commit(None, |session, displaced| {
            if session.overview.open_run().map(|run| run.id) != run
                || !session.model_turns().all(|open| calls.has_call_for(open.id))
            {
                return Err(Error::Displaced(id));
            }
            let unwanted = if displaced { Some(Halt::Displaced) } else { unwanted };
            Ok(match (decide::next(session), unwanted) {
                (Next::Ask(_), Some(_))
                | (Next::Await | Next::Work | Next::Done | Next::Halt(_) | Next::Pause(_), _)
                    if !calls.is_empty() =>
                {
                    Vec::new()
                }
                // Its tools were aborted, or are another process's.
                (Next::Await, unwanted) => {
                    vec![decide::halt(*halted.insert(unwanted.ok_or(Error::Displaced(id))?))]
                }
                // It is done before the next turns are opened.
                (Next::Work, None) => Vec::new(),
                (Next::Done, _) => vec![decide::finish()],
                (Next::Halt(reason), _) | (Next::Ask(_) | Next::Work, Some(reason)) => {
                    vec![decide::halt(*halted.insert(reason))]
                }
                (Next::Pause(reason), _) => {
                    halted = Some(Halt::Paused);
                    decide::pause_run(reason)
                }
                (Next::Ask(asks), None) => {
                    let launch = runs.start_turns(
                        &caller,
                        SessionKey { id: session.overview.id, scope },
                        session,
                        asks,
                        &reached,
                        watcher,
                    );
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

    /// Does what takes no model, with the log unlocked.
    fn do_work(&mut self) -> Result<()> {
        if !self.session().rules().facts().works_between_turns
            || decide::next(self.session()) != Next::Work
        {
            return Ok(());
        }
        if let Some(run) = self.session().team.clone() {
            return self.advance_team(&run);
        }
        let event = self.runs.advance_review(&self.caller, self.session(), &self.toolbox)?;
        let before = self.session().review.clone();
        self.commit(None, |session, _| {
            Ok(Vec::from_iter(event.clone().filter(|_| session.review == before)))
        })
    }

    /// Waits for a model call or a tool to end.
    fn record_next(
        &mut self,
        calls: &mut ModelCalls,
        observe: &mut impl FnMut(Progress, &Session),
    ) -> Result<()> {
        loop {
            match calls.next_event() {
                CallEvent::Finished(result) => {
                    let turn = result.turn;
                    self.record(*result)?;
                    return self.launch_tools(calls, turn, TakenBy::ThisRun);
                }
                CallEvent::ToolFinished(outcome) => return self.record_tool(*outcome),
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
        if let Some(Ok(reply)) = &outcome {
            self.runs.access.remember(Grant::conversation_of(reply, id));
        }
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
                        no_answer: failure.no_answer,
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
    pub(super) fn commit(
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

    fn keep_drive_lock(&mut self) -> Result<()> {
        self.runs.logs.keep_drive_lock(&mut self.drive_lock)
    }
}
