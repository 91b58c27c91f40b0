//! What a trigger has done on this machine, and so whether it may fire. These events are stored.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use ulid::Ulid;

use super::schedule::Schedule;
use crate::base::event::{Ledger, Meta, is_default};
use crate::base::time::Time;
use crate::session::SessionId;

pub const FAILURES_BEFORE_PAUSE: u32 = 3;
const RECENT_FIRES: usize = 20;
const REMEMBERED_EVENTS: usize = 2000;

crate::base::event::events! {
    required TriggerArmed = "trigger_armed",
    required TriggerPaused = "trigger_paused",
    required TriggerDeleted = "trigger_deleted",
    required FireClaimed = "fire_claimed",
    required FireSkipped = "fire_skipped",
    required FireResumed = "fire_resumed",
    required FireEnded = "fire_ended",
}

/// A person has approved it. Slots count from here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriggerArmed {
    /// Of its file and its tables.
    pub digest: String,
    /// The key of what had happened already, such as a branch's latest commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub known: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriggerPaused {
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TriggerDeleted {}

/// It is synced before anything is spent. The session has this event's id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FireClaimed {
    pub cause: Cause,
    pub session: SessionId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FireSkipped {
    pub cause: Cause,
    pub reason: String,
}

/// A process has taken over a fire that was cut off, or whose team no longer waits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FireResumed {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FireEnded {
    pub outcome: Outcome,
    /// A review may have been made before, or have had nothing to look at.
    pub session: Option<SessionId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    Manual,
    /// `missed` counts the earlier slots that nobody was there for.
    Slot {
        at: Time,
        missed: u32,
    },
    /// `key` tells it from every other. `text` is for the seats.
    Event {
        key: String,
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        commits: Option<String>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Running,
    Completed,
    /// For a live step of a team.
    Waiting,
    /// By a person or an agent.
    Stopped,
    Failed,
    Skipped,
}

/// A fire, or a skipped one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fire {
    pub id: Ulid,
    pub at: Time,
    pub cause: Cause,
    pub outcome: Outcome,
    pub session: Option<SessionId>,
    pub reason: Option<String>,
    pub resumptions: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// The digest that was approved, and when.
    armed: Option<(String, Time)>,
    pub paused: Option<String>,
    /// Claimed or skipped. None at or before it fires, even if the clock is set back.
    last_slot: Option<Time>,
    /// The keys of the latest events, the newest first.
    known: VecDeque<String>,
    /// The latest that was not skipped.
    pub last: Option<Fire>,
    last_ended_at: Option<Time>,
    /// Those that are over, the newest first.
    pub recent: VecDeque<Fire>,
    /// In a row.
    pub failures: u32,
    /// A day in UTC, and its fires.
    today: (String, u32),
}

/// Why something that is due does not fire.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("It has been dealt with.")]
    Known,
    #[error("The fire before it was not over.")]
    Overlap,
    #[error("{0} still waits for a live step.")]
    Waiting(SessionId),
    #[error("It has fired as often today as its `max_per_day` allows ({0}).")]
    Capped(u32),
}

impl Ledger for History {
    type Event = Event;

    fn evolve(&mut self, Meta { id, at, .. }: Meta, event: Event) {
        let fire = |cause, outcome, session, reason| Fire {
            id,
            at,
            cause,
            outcome,
            session,
            reason,
            resumptions: 0,
        };
        match event {
            Event::TriggerArmed(TriggerArmed { digest, known }) => {
                (self.armed, self.paused, self.failures) = (Some((digest, at)), None, 0);
                known.into_iter().for_each(|key| self.remember(key));
            }
            Event::TriggerPaused(paused) => self.paused = Some(paused.reason),
            Event::TriggerDeleted(_) => {
                self.armed = None;
                self.recent.clear();
                self.last = None;
            }
            Event::FireClaimed(FireClaimed { cause, session }) => {
                self.settle(&cause);
                self.today = (at.day(), self.fires_on(at) + 1);
                self.last = Some(fire(cause, Outcome::Running, Some(session), None));
            }
            Event::FireSkipped(FireSkipped { cause, reason }) => {
                self.settle(&cause);
                self.add_recent(fire(cause, Outcome::Skipped, None, Some(reason)));
            }
            Event::FireResumed(_) => {
                if let Some(fire) = &mut self.last {
                    (fire.outcome, fire.resumptions) = (Outcome::Running, fire.resumptions + 1);
                    self.recent.retain(|it| it.id != fire.id);
                }
            }
            Event::FireEnded(FireEnded { outcome, session, reason }) => {
                let Some(ended) =
                    self.open().map(|open| Fire { outcome, session, reason, ..open.clone() })
                else {
                    return;
                };
                self.failures = match outcome {
                    Outcome::Failed => self.failures + 1,
                    Outcome::Stopped => self.failures,
                    _ => 0,
                };
                // The slots that passed while it lay cut off were missed, and did not overlap.
                self.last_ended_at = Some(at).filter(|_| ended.resumptions == 0);
                self.last = Some(ended.clone());
                self.add_recent(ended);
            }
        }
    }

    fn abridged(&self, _: Ulid, _: Time) -> Option<Box<RawValue>> {
        serde_json::value::to_raw_value(self).ok()
    }

    fn restored(abridged: &RawValue) -> Option<Self> {
        serde_json::from_str(abridged.get()).ok()
    }
}

impl History {
    fn settle(&mut self, cause: &Cause) {
        match cause {
            Cause::Manual => {}
            Cause::Slot { at, .. } => self.last_slot = self.last_slot.max(Some(*at)),
            Cause::Event { key, .. } => self.remember(key.clone()),
        }
    }

    fn remember(&mut self, key: String) {
        self.known.push_front(key);
        self.known.truncate(REMEMBERED_EVENTS);
    }

    fn add_recent(&mut self, mut fire: Fire) {
        if let Cause::Event { text, .. } = &mut fire.cause {
            text.clear();
        }
        self.recent.push_front(fire);
        self.recent.truncate(RECENT_FIRES);
    }

    /// When it was approved, if it was just as it is now.
    pub fn armed_since(&self, digest: &str) -> Option<Time> {
        self.armed.as_ref().filter(|(approved, _)| approved == digest).map(|(_, since)| *since)
    }

    /// It was claimed and has not ended, whether or not a process is at work on it.
    pub fn open(&self) -> Option<&Fire> {
        self.last.as_ref().filter(|fire| fire.outcome == Outcome::Running)
    }

    /// The session of its last fire, if that was left waiting for a live step.
    pub fn left_waiting(&self) -> Option<SessionId> {
        self.last.as_ref().filter(|fire| fire.outcome == Outcome::Waiting)?.session
    }

    pub fn knows(&self, key: &str) -> bool {
        self.known.iter().any(|known| known == key)
    }

    /// Unlike a claim that is still open, this cannot be taken back by a failed sync.
    pub fn is_through_with(&self, key: &str) -> bool {
        let is_its =
            |open: &Fire| matches!(&open.cause, Cause::Event { key: its, .. } if its == key);
        self.knows(key) && !self.open().is_some_and(is_its)
    }

    pub fn latest_key(&self) -> Option<&str> {
        self.known.front().map(String::as_str)
    }

    pub fn fires_on(&self, day: Time) -> u32 {
        if self.today.0 == day.day() { self.today.1 } else { 0 }
    }

    pub fn has_slots_left(&self, schedule: &Schedule, since: Time) -> bool {
        schedule.next(since, self.last_slot.unwrap_or(since)).is_some()
    }

    pub fn due_slot(&self, schedule: &Schedule, since: Time, now: Time) -> Option<Cause> {
        let due = schedule.due(since, self.last_slot.unwrap_or(since), now);
        due.map(|(at, missed)| Cause::Slot { at, missed })
    }

    /// `waiting` is the last fire's session, if that has yet to get a live step.
    pub fn obstacle(
        &self,
        cause: &Cause,
        max_per_day: u32,
        waiting: Option<SessionId>,
        now: Time,
    ) -> Option<Obstacle> {
        match cause {
            Cause::Slot { at, .. } if Some(*at) <= self.last_slot => Some(Obstacle::Known),
            Cause::Event { key, .. } if self.knows(key) => Some(Obstacle::Known),
            _ if self.open().is_some() => Some(Obstacle::Overlap),
            // Nobody may have looked while that fire ran.
            Cause::Slot { at, .. } if Some(*at) < self.last_ended_at => Some(Obstacle::Overlap),
            _ if self.fires_on(now) >= max_per_day => Some(Obstacle::Capped(max_per_day)),
            _ => waiting.map(Obstacle::Waiting),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::identity::Actor;
    use crate::session::Kind;

    fn minute(number: i64) -> Time {
        Time::from_millis(number * 60_000)
    }

    fn slot(number: i64) -> Cause {
        Cause::Slot { at: minute(number), missed: 0 }
    }

    fn add(history: &mut History, at: i64, event: impl Into<Event>) {
        let by = Actor { user: "pat".into(), agent: "trigger".into() };
        history.evolve(Meta { seq: 1, id: Ulid::nil(), at: minute(at), by }, event.into());
    }

    fn fire(history: &mut History, cause: Cause, from: i64, to: i64, outcome: Outcome) {
        add(
            history,
            from,
            FireClaimed { cause, session: SessionId::new(Kind::Collab, Ulid::nil()) },
        );
        assert_eq!(
            history.obstacle(&Cause::Manual, 99, None, minute(from)),
            Some(Obstacle::Overlap)
        );
        add(history, to, FireEnded { outcome, session: None, reason: None });
    }

    #[test]
    fn a_slot_fires_once_unless_it_overlaps_or_the_day_is_full() {
        let mut history = History::default();
        fire(&mut history, slot(10), 10, 25, Outcome::Completed);
        let obstacle =
            |number, cap| history.obstacle(&slot(number), cap, None, minute(number.max(30)));
        assert_eq!(
            [obstacle(10, 2), obstacle(5, 2)],
            [Some(Obstacle::Known), Some(Obstacle::Known)]
        );
        assert_eq!([obstacle(20, 2), obstacle(30, 2)], [Some(Obstacle::Overlap), None]);
        assert_eq!([obstacle(30, 1), obstacle(24 * 60, 1)], [Some(Obstacle::Capped(1)), None]);
    }

    #[test]
    fn a_slot_that_passed_while_a_fire_lay_cut_off_is_caught_up() {
        let (mut history, session) =
            (History::default(), SessionId::new(Kind::Collab, Ulid::nil()));
        add(&mut history, 10, FireClaimed { cause: slot(10), session });
        add(&mut history, 25, FireResumed {});
        add(
            &mut history,
            26,
            FireEnded { outcome: Outcome::Completed, session: None, reason: None },
        );
        assert_eq!(history.obstacle(&slot(20), 9, None, minute(26)), None);
    }

    #[test]
    fn failures_count_in_a_row_and_deleting_forgets_no_slot_or_fire_of_the_day() {
        let mut history = History::default();
        for (outcome, failures) in [
            (Outcome::Failed, 1),
            (Outcome::Stopped, 1),
            (Outcome::Failed, 2),
            (Outcome::Completed, 0),
        ] {
            fire(&mut history, slot(1), 1, 1, outcome);
            assert_eq!(history.failures, failures);
        }
        add(&mut history, 2, TriggerDeleted {});
        assert_eq!(history.obstacle(&slot(1), 9, None, minute(2)), Some(Obstacle::Known));
        assert_eq!(history.fires_on(minute(2)), 4);
    }
}
