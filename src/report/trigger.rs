//! Triggers and their fires.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::base::time::Time;
use crate::engine::{Fired, SavedTrigger, TriggerState};
use crate::session::SessionId;
use crate::trigger::history::{Cause, Fire, Outcome};

const NEXT_TIMES: usize = 3;

#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct TriggerRow<'a> {
    pub name: &'a str,
    pub source: &'a str,
    pub state: &'static str,
    pub pause_reason: Option<&'a str>,
    pub when: String,
    /// As its file has them.
    #[serde(flatten)]
    values: Map<String, Value>,
    pub budget_usd: f64,
    pub fires_today: u32,
    pub next: Vec<Time>,
    /// The newest first.
    pub fires: Vec<FireRow<'a>>,
}

impl<'a> TriggerRow<'a> {
    /// With no more than `fires` of its fires.
    pub fn of(saved: &'a SavedTrigger, fires: usize) -> Self {
        let SavedTrigger { name, source, trigger, history, .. } = saved;
        let mut values = trigger.values.to_fields();
        values.shift_remove("budget");
        values.insert("max_per_day".into(), trigger.max_per_day.into());
        Self {
            name,
            source,
            state: match saved.state() {
                TriggerState::Unapproved => "unapproved",
                TriggerState::Armed => "armed",
                TriggerState::Paused => "paused",
                TriggerState::Done => "done",
            },
            pause_reason: history.paused.as_deref(),
            when: trigger.occasion(),
            values,
            budget_usd: saved.budget_usd(),
            fires_today: history.fires_on(crate::os::now()),
            next: saved.upcoming().take(NEXT_TIMES).collect(),
            fires: history
                .open()
                .into_iter()
                .chain(&history.recent)
                .take(fires)
                .map(FireRow::of)
                .collect(),
        }
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct FireRow<'a> {
    pub trigger: Option<&'a str>,
    pub at: Time,
    pub cause: &'a str,
    slot: Option<Time>,
    /// The slots before this one that nobody was there for.
    pub missed: Option<u32>,
    pub outcome: &'static str,
    pub session_id: Option<SessionId>,
    pub reason: Option<&'a str>,
    pub result: Option<&'a str>,
}

impl<'a> FireRow<'a> {
    pub fn of(fire: &'a Fire) -> Self {
        let (cause, slot, missed) = match &fire.cause {
            Cause::Manual => ("manual", None, 0),
            Cause::Slot { at, missed } => ("schedule", Some(*at), *missed),
            Cause::Event { key, .. } => (key.as_str(), None, 0),
        };
        Self {
            trigger: None,
            at: fire.at,
            cause,
            slot,
            missed: Some(missed).filter(|count| *count > 0),
            outcome: match fire.outcome {
                Outcome::Running => "running",
                Outcome::Completed => "completed",
                Outcome::Waiting => "waiting",
                Outcome::Stopped => "stopped",
                Outcome::Failed => "failed",
                Outcome::Skipped => "skipped",
            },
            session_id: fire.session,
            reason: fire.reason.as_deref(),
            result: None,
        }
    }

    pub fn with_result(Fired { trigger, fire, text }: &'a Fired) -> Self {
        let result = Some(text.as_str()).filter(|_| fire.reason.is_none());
        Self { trigger: Some(trigger), result, ..Self::of(fire) }
    }
}
