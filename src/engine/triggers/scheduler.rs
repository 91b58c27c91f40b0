//! Who looks for what is due: every server, a tick, and a hub's webhooks.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub use super::causes::Delivery;
use super::fire::{Fired, Firing};
use super::{ARMED, SavedTrigger, TriggerState, Triggers};
use crate::base::identity::Actor;
use crate::engine::access::HubSwitch;
use crate::engine::{Caller, Error, Result, Traced};
use crate::os::machine;
use crate::session::SessionId;
use crate::token::Role;
use crate::trigger::When;
use crate::trigger::history::Obstacle;

/// A timer stops while the machine sleeps, so the clock is read afresh this often.
const PERIOD: Duration = Duration::from_secs(1);
const AGENT: &str = "trigger";

/// Where a fire runs. On a hub it may do only what a manager's token may.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Venue {
    Local,
    Hub,
}

/// What came of a webhook.
pub enum Delivered {
    Fired(Option<SessionId>),
    /// It fired before, or is only a ping.
    Known,
    /// It may be sent again.
    NotNow(String),
}

impl Triggers {
    fn caller(&self, venue: Venue) -> Result<Caller> {
        let mut caller = Caller::new(
            Actor { user: self.config.user.clone(), agent: AGENT.into() },
            CancellationToken::new(),
        );
        caller.role = (venue == Venue::Hub).then_some(Role::Manager);
        self.access.permit_on_hub(&caller, HubSwitch::Triggers).map(|()| caller)
    }

    /// The fire that this trigger is due for, if this process is the one to run it.
    fn poll(self: &Arc<Self>, caller: &Caller, saved: SavedTrigger) -> Result<Option<Firing>> {
        let Some(since) = saved.since() else { return Ok(None) };
        let is_paused = saved.state() == TriggerState::Paused;
        if !is_paused && let Some(lock) = self.lock_if_unfinished(caller, &saved)? {
            return self.take_over(caller, saved, lock);
        }
        if saved.state() != TriggerState::Armed {
            if is_paused
                || (saved.history.open().is_none() && saved.history.left_waiting().is_none())
            {
                self.unmark(caller, &saved.name)?;
            }
            return Ok(None);
        }
        match self.due(caller, &saved, since)? {
            Some(cause) => Ok(self.claim(caller, saved, &cause)?.ok()),
            None => Ok(None),
        }
    }

    fn unmark(&self, caller: &Caller, name: &str) -> Result<()> {
        self.mark(name)?.remove()?;
        // It may have been armed again just now.
        if self.get(caller, name)?.state() == TriggerState::Armed {
            self.mark(name)?.replace(b"", crate::os::disk::Durability::Synced)?;
        }
        Ok(())
    }

    fn is_any_armed(&self) -> bool {
        self.logs
            .own_folder()
            .is_ok_and(|own| own.join(ARMED).names().is_ok_and(|names| !names.is_empty()))
    }

    /// Fires triggers for as long as the process lives.
    pub fn serve(self: &Arc<Self>, venue: Venue) {
        let Ok(caller) = self.caller(venue) else { return };
        let triggers = self.clone();
        self.runtime.spawn(self.runtime.shutdown().clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(PERIOD).await;
                if !triggers.is_any_armed() {
                    continue;
                }
                let (triggers, caller) = (triggers.clone(), caller.detached());
                // Each seat's CLI starts its own servers, which live for one turn.
                let look = move || !crate::child::is_run_by_a_seat() && triggers.start_due(&caller);
                if matches!(tokio::task::spawn_blocking(look).await, Ok(false)) {
                    return;
                }
            }
        }));
    }

    /// Returns whether to look again.
    fn start_due(self: &Arc<Self>, caller: &Caller) -> bool {
        for saved in self.list(caller) {
            self.poll(caller, saved)
                .and_then(|due| due.map_or(Ok(()), Firing::spawn))
                .traced("a trigger is not fired");
        }
        !self.runtime.shutdown().is_cancelled()
    }

    /// Fires all that is due, side by side, and waits for it.
    pub fn tick(self: &Arc<Self>, asker: &Caller) -> Result<Vec<Result<Fired>>> {
        asker.require_local("tick")?;
        if crate::child::is_run_by_a_seat() {
            return Err(Error::Denied(
                "A seat, a check or a saved command cannot fire triggers.".into(),
            ));
        }
        let caller = &Caller::like(asker, self.caller(Venue::Local)?.actor);
        let fire_all = |name: String| {
            let mut fired = Vec::new();
            // Several signals may wait.
            while fired.last().is_none_or(Result::is_ok) && !self.runtime.is_unwanted(caller) {
                let Some(due) =
                    self.get(caller, &name).and_then(|saved| self.poll(caller, saved)).transpose()
                else {
                    break;
                };
                fired.push(due.and_then(Firing::finish));
            }
            fired
        };
        let (approved, waiting): (Vec<_>, Vec<_>) =
            self.list(caller).into_iter().partition(|it| it.since().is_some());
        for saved in waiting {
            asker.notify(format!("The trigger {} waits for `roundtable allow`.", saved.name));
        }
        let fired = machine::side_by_side(approved.into_iter().map(|it| move || fire_all(it.name)));
        let fired = fired.into_iter().collect::<Option<Vec<_>>>();
        Ok(fired.ok_or(Error::Internal("a fire panicked".into()))?.into_iter().flatten().collect())
    }

    /// Whoever lacks the secret learns nothing, not even whether the trigger exists.
    pub fn deliver(self: &Arc<Self>, name: &str, delivery: &Delivery) -> Result<Delivered> {
        let caller = self.caller(Venue::Hub)?;
        let is_signed = |saved: &SavedTrigger| match &saved.trigger.when {
            When::Webhook(variable) => {
                self.config.env.get(variable).is_some_and(|it| delivery.is_signed_with(it))
            }
            _ => false,
        };
        let saved = self
            .get(&caller, name)
            .ok()
            .filter(|saved| saved.since().is_some() && is_signed(saved));
        let saved = saved.ok_or_else(|| {
            Error::Denied("No approved trigger of that name has this signature. Send X-Hub-Signature-256, made with its secret.".into())
        })?;
        if let Some(why) = &saved.history.paused {
            return Ok(Delivered::NotNow(format!("The trigger is paused. {why}")));
        }
        if delivery.is_ping {
            return Ok(Delivered::Known);
        }
        match self.claim(&caller, saved, &self.cause_of(delivery))? {
            Ok(firing) => {
                let session = firing.fire.session;
                firing.spawn().map(|()| Delivered::Fired(session))
            }
            Err(Obstacle::Known) => Ok(Delivered::Known),
            Err(obstacle) => Ok(Delivered::NotNow(obstacle.to_string())),
        }
    }
}
