//! What a session takes from signals, and what it owes to those who wait for it.

use super::event::{Halt, HandoffPlanned, Occasion, RunStarted, SignalDelivered};
use super::{Message, Session, is_named_after};
use crate::base::identity::Actor;
use crate::base::text;
use crate::session::Activity;

/// Signals that a session is to send, and in whose name.
#[derive(Debug, Clone, PartialEq)]
pub struct Handoff {
    pub by: Actor,
    pub planned: HandoffPlanned,
}

impl Handoff {
    /// Only the run that writes the summary keeps the plan to send it.
    pub(super) fn outlasts(&self, run: &RunStarted) -> bool {
        match self.planned.occasion {
            Occasion::SessionEnd => run.summary,
            Occasion::RunEnd => false,
            Occasion::Floor => true,
        }
    }
}

impl Session {
    /// The name that a seat's signals go to, until it has spoken. A seat that is named after its
    /// provider has none: `codex` on a panel is not the agent of that name.
    pub fn persona_awaiting_signals(&self, seat: usize) -> Option<&str> {
        let seated = &self.overview.seats[seat];
        let is_path = seated.name.contains(['/', '.']);
        let name = if is_path { self.roles[seat].name() } else { &seated.name };
        let has_persona =
            !seated.target.is_live() && !is_named_after(name, seated.target.provider.name());
        (has_persona && self.last_turn_of(seat).is_none()).then_some(name)
    }

    pub fn has_heard(&self, delivery: &SignalDelivered) -> bool {
        self.turns().any(|(said, _)| said.speaker == delivery.seat)
    }

    /// Whether the latest message is the first turn of a seat that was given signals.
    pub fn has_just_heard_signals(&self) -> bool {
        self.messages.last().is_some_and(|last| {
            self.deliveries.iter().any(|delivery| delivery.seat == last.speaker)
                && self.turns().filter(|(said, _)| said.speaker == last.speaker).count() == 1
        })
    }

    /// Each with the text of its memory.
    pub fn handoffs_due(&self, activity: Activity) -> impl Iterator<Item = (&Handoff, String)> {
        self.handoffs.iter().filter_map(move |handoff| {
            let text = match handoff.planned.occasion {
                Occasion::SessionEnd if self.overview.ended => self.last_word(),
                Occasion::RunEnd if activity == Activity::Idle => self.run_report(),
                Occasion::Floor => self.floor_signal_text()?,
                Occasion::SessionEnd | Occasion::RunEnd => return None,
            };
            Some((handoff, text))
        })
    }

    pub(super) fn title(&self) -> String {
        format!("{} ({})", self.overview.id, text::one_line(&self.topic, 80))
    }

    fn last_word(&self) -> String {
        if let Some(record) = self.messages.last().filter(|_| self.team.is_some()) {
            return format!("{}: {}", self.title(), record.text());
        }
        match self.turns().next_back().map(|(said, _)| said) {
            Some(summary) if summary.is_summary() => summary.text().into(),
            last => format!(
                "{} ended without a summary.\n\n{}",
                self.title(),
                last.map_or("", Message::text)
            )
            .trim_end()
            .into(),
        }
    }

    fn run_report(&self) -> String {
        let how = match self.overview.run.as_ref().map(|run| (run.halted, &run.error)) {
            None => {
                let state = self
                    .overview
                    .waiting_for()
                    .map_or_else(|| "is done".into(), |seats| format!("waits for {seats}"));
                return format!(
                    "The background run of {} {state}. Read it with session_get.",
                    self.title()
                );
            }
            Some((Some(Halt::Failed), Some(error))) => format!("it failed. {error}"),
            Some((Some(Halt::Paused), _)) => {
                format!("it was paused. {}", self.overview.pause_reason.as_deref().unwrap_or(""))
                    .trim_end()
                    .into()
            }
            Some((Some(Halt::Stopped), _)) => "it was stopped.".into(),
            Some(_) => "it was interrupted.".into(),
        };
        format!(
            "The background run of {} has stalled: {how} Continuing it repeats no finished turn.",
            self.title()
        )
    }
}
