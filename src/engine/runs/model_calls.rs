//! The model calls and tools that one run has in flight. They run on the async runtime, and report to the
//! run's own thread.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, debug_span};
use ulid::Ulid;

use super::Runs;
use crate::engine::Error;
use crate::engine::logs::journal::Journal;
use crate::engine::logs::media;
use crate::engine::logs::partials::Partials;
use crate::model::{FailureKind, ModelRequest, Reply, ToolResult};
use crate::os::machine;
use crate::provider::{Failure, StreamEvent};
use crate::session::{Asked, Session, SessionId};

/// How often, during a model call, the driver looks for a stop and checks its lock.
const TICK: Duration = Duration::from_millis(50);

/// What the run's thread wakes up for.
pub enum CallEvent {
    Streamed { turn: Ulid, seat: usize, news: StreamEvent },
    Finished(Box<CallResult>),
    ToolFinished(Box<ToolOutcome>),
    Tick,
}

/// How one model call ended.
pub struct CallResult {
    pub turn: Ulid,
    pub seat: String,
    /// `None` if the call was aborted.
    pub outcome: Option<Result<Reply, Failure>>,
    pub elapsed_ms: u64,
}

/// How one call of a tool ended.
pub struct ToolOutcome {
    /// Of its step.
    pub turn: Ulid,
    pub call: usize,
    /// `None` if it was aborted.
    pub result: Option<ToolResult>,
}

/// Dropping it aborts every call.
pub struct ModelCalls {
    runs: Arc<Runs>,
    /// By the id of each turn's `turn_started`.
    aborts: BTreeMap<Ulid, CancellationToken>,
    /// By step and call.
    tools: BTreeMap<(Ulid, usize), CancellationToken>,
    channel: (Sender<CallEvent>, Receiver<CallEvent>),
    next_tick: Instant,
    partials: Partials,
}

impl ModelCalls {
    pub fn new(runs: Arc<Runs>, session: SessionId) -> Self {
        Self {
            partials: Partials::new(runs.logs.store(), session),
            runs,
            aborts: BTreeMap::new(),
            tools: BTreeMap::new(),
            channel: mpsc::channel(),
            next_tick: machine::instant() + TICK,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.aborts.is_empty() && self.tools.is_empty()
    }

    pub fn has_call_for(&self, turn: Ulid) -> bool {
        self.aborts.contains_key(&turn)
    }

    pub fn abort(&self) {
        self.aborts.values().chain(self.tools.values()).for_each(CancellationToken::cancel);
    }

    pub fn launch_tool(
        &mut self,
        turn: Ulid,
        call: usize,
        work: impl Future<Output = ToolResult> + Send + 'static,
    ) {
        let abort = self.runs.runtime.shutdown().child_token();
        self.tools.insert((turn, call), abort.clone());
        let (running, finished) = (
            self.runs.runtime.spawn(abort.run_until_cancelled_owned(work)),
            self.channel.0.clone(),
        );
        self.runs.runtime.spawn(async move {
            let result =
                running.await.unwrap_or_else(|_| Some(ToolResult::error("The tool broke down.")));
            report(&finished, CallEvent::ToolFinished(ToolOutcome { turn, call, result }.into()));
        });
    }

    pub fn launch_open_turns(&mut self, journal: &Journal) {
        for asked in journal.session().model_turns() {
            if !self.has_call_for(asked.id) {
                self.launch(journal, asked);
            }
        }
    }

    /// Fails a turn without making its call.
    pub fn refuse(&mut self, session: &Session, asked: &Asked, why: String) {
        self.aborts.insert(asked.id, CancellationToken::new());
        let outcome = Some(Err(Failure::new(FailureKind::Rejected, why)));
        let seat = session.seat_name(asked.seat).to_owned();
        debug!(seat, "turn refused by a quota");
        report(
            &self.channel.0,
            CallEvent::Finished(CallResult { turn: asked.id, seat, outcome, elapsed_ms: 0 }.into()),
        );
    }

    fn launch(&mut self, journal: &Journal, asked: &Asked) {
        let session = journal.session();
        let mut request =
            ModelRequest { can_compact: session.can_compact(asked), ..session.request(asked) };
        for wanted in request.media_mut() {
            wanted.data = media::load(&journal.log, wanted).map(Into::into);
            wanted.is_shown = if wanted.data.is_some() { wanted.is_shown } else { Some(false) };
        }
        let (runs, began) = (self.runs.clone(), machine::instant());
        let (turn, seat, name) = (asked.id, asked.seat, session.seat_name(asked.seat).to_owned());
        let abort =
            self.aborts.entry(turn).or_insert(runs.runtime.shutdown().child_token()).clone();
        let (live, finished) = (self.channel.0.clone(), self.channel.0.clone());
        let span = debug_span!("turn", seat = name, id = %turn);
        debug!(parent: &span, model = %asked.target, "turn started");
        let call = async move {
            let listener = move |news| report(&live, CallEvent::Streamed { turn, seat, news });
            abort.run_until_cancelled(runs.providers.complete(&request, &listener)).await
        };
        let call = self.runs.runtime.spawn(call.instrument(span.clone()));
        self.runs.runtime.spawn(async move {
            let outcome = call.await.unwrap_or_else(|panic| {
                Some(Err(Failure::new(
                    FailureKind::Rejected,
                    Error::Internal(panic.to_string()).to_string(),
                )))
            });
            let elapsed_ms = (machine::instant() - began).as_millis() as u64;
            match &outcome {
                Some(Ok(reply)) => {
                    debug!(parent: &span, elapsed_ms, bytes = reply.text.len(), "turn answered")
                }
                Some(Err(failure)) => {
                    debug!(parent: &span, elapsed_ms, kind = ?failure.kind, "turn failed")
                }
                None => debug!(parent: &span, elapsed_ms, "turn aborted"),
            }
            let result = CallResult { turn, seat: name, outcome, elapsed_ms };
            report(&finished, CallEvent::Finished(result.into()));
        });
    }

    /// Ticks come on time however much text is streaming in.
    pub fn next_event(&mut self) -> CallEvent {
        let patience = self.next_tick.checked_duration_since(machine::instant());
        let event = patience.and_then(|patience| machine::receive(&self.channel.1, patience));
        match &event {
            Some(CallEvent::Finished(result)) => {
                self.aborts.remove(&result.turn);
                self.partials.discard(result.turn);
            }
            Some(CallEvent::ToolFinished(done)) => _ = self.tools.remove(&(done.turn, done.call)),
            Some(CallEvent::Streamed { turn, news, .. }) => self.partials.hear(*turn, news),
            Some(CallEvent::Tick) | None => {
                self.next_tick = machine::instant() + TICK;
                self.partials.flush();
            }
        }
        event.unwrap_or(CallEvent::Tick)
    }
}

impl Drop for ModelCalls {
    fn drop(&mut self) {
        self.abort();
    }
}

fn report(run: &Sender<CallEvent>, event: CallEvent) {
    // A run waits for every call that it has not aborted.
    let _ = run.send(event);
}
