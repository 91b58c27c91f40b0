//! What the calls to one endpoint share: a cap on their number, and one back-off.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

#[derive(Default)]
pub struct Gate(watch::Sender<State>);

#[derive(Default)]
struct State {
    calls: usize,
    /// Requests that the server has neither accepted nor refused yet.
    undecided: usize,
    /// How many may be undecided. A refusal sets it to one, and each acceptance adds one.
    most_undecided: Option<usize>,
    /// Requests that the server is answering.
    accepted: usize,
    not_before: Option<Instant>,
    /// Refusals that came together count as one.
    refusals: u32,
    /// What `refusals` was when the server last did any work for us.
    refusals_at_progress: u32,
}

/// A call's place among those that the cap allows.
pub struct Place<'a> {
    gate: &'a Gate,
    refusals_at_start: u32,
}

/// One request, from when it may be sent until its answer ends.
pub struct Request<'a> {
    place: &'a Place<'a>,
    refusals_at_start: u32,
    is_accepted: bool,
}

impl Gate {
    /// Waits until fewer than `most` calls are under way.
    pub async fn enter(&self, most: usize) -> Place<'_> {
        let mut changes = self.0.subscribe();
        while !self.0.send_if_modified(|state| take_one(&mut state.calls, most)) {
            // It fails only once the sender is gone, and `self` holds that.
            let _ = changes.changed().await;
        }
        Place { gate: self, refusals_at_start: self.0.borrow().refusals }
    }
}

fn take_one(count: &mut usize, most: usize) -> bool {
    let has_room = *count < most;
    *count += usize::from(has_room);
    has_room
}

impl Place<'_> {
    /// Waits out the shared back-off, unless that would pass `deadline`: then the server may say so.
    pub async fn request(&self, deadline: Instant) -> Request<'_> {
        let state = &self.gate.0;
        let mut changes = state.subscribe();
        loop {
            let not_before = state.borrow().not_before;
            if let Some(at) = not_before.filter(|at| Instant::now() < *at && *at < deadline) {
                tokio::time::sleep_until(at).await;
            } else if state.send_if_modified(|it| {
                take_one(&mut it.undecided, it.most_undecided.unwrap_or(usize::MAX))
            }) {
                return Request {
                    place: self,
                    refusals_at_start: state.borrow().refusals,
                    is_accepted: false,
                };
            } else {
                // It fails only once the sender is gone, and the gate holds that.
                let _ = changes.changed().await;
            }
        }
    }

    /// Holds back every call to the endpoint.
    pub fn hold_back(&self, wait: Duration) {
        self.gate.0.send_modify(|state| {
            state.not_before = state.not_before.max(Some(Instant::now() + wait))
        });
    }
}

impl Request<'_> {
    pub fn accepted(&mut self) {
        self.is_accepted = true;
        self.place.gate.0.send_modify(|state| {
            state.undecided -= 1;
            state.accepted += 1;
            state.most_undecided = state.most_undecided.map(|most| most + 1);
        });
    }

    /// For a request that was told to slow down. Returns how often in a row the server has said
    /// so during this call while it did no work for any other.
    pub fn refused(self) -> u32 {
        let gate = &self.place.gate.0;
        gate.send_modify(|state| {
            state.most_undecided = Some(1);
            if state.accepted > 0 {
                state.refusals_at_progress = state.refusals;
            }
            state.refusals += u32::from(state.refusals == self.refusals_at_start);
        });
        let state = gate.borrow();
        (state.refusals - state.refusals_at_progress.max(self.place.refusals_at_start)).max(1)
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.place.gate.0.send_modify(|state| {
            if self.is_accepted {
                state.accepted -= 1;
                state.refusals_at_progress = state.refusals;
            } else {
                state.undecided -= 1;
            }
        });
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.gate.0.send_modify(|state| {
            state.calls -= 1;
            if state.calls == 0 {
                state.most_undecided = None;
            }
        });
    }
}
