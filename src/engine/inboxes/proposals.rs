//! Puts an agent's proposal before the owner, and tells the agent the answer.

use super::Inboxes;
use crate::approval::{Proposal, Wish};
use crate::base::identity::{Actor, OWNER};
use crate::base::limits;
use crate::engine::admit::Admit;
use crate::engine::{Caller, Result};
use crate::token::Role;
use crate::workspace::event::SignalPlanned;

impl Inboxes {
    /// The same wish, while it is open, is the same proposal.
    pub(in crate::engine) fn propose(
        &self,
        caller: &Caller,
        wish: Wish,
        reason: &str,
    ) -> Result<Proposal> {
        caller.require(Role::Editor)?;
        self.logs.own_folder()?;
        let open = self.logs.approvals().proposals();
        if let Some(same) = open.iter().find(|it| it.wish == wish && it.by == caller.actor) {
            return Ok(same.clone());
        }
        limits::PROPOSALS.check("The number of open proposals", open.len() + 1)?;
        let id = format!("proposal-{}", self.logs.new_id().to_string()[16..].to_lowercase());
        let reason = self.config.admit("The reason", reason.trim(), limits::NAME)?;
        let proposal = Proposal { id, by: caller.actor.clone(), reason, wish };
        self.logs.approvals().propose(&proposal)?;
        // The signal may be committed, so the wish itself stays out of it.
        let text = format!(
            "{} waits for your yes. `roundtable allow` shows it, and `roundtable allow --decline` drops it.",
            proposal.id
        );
        self.signal_about(
            caller,
            &Actor { user: self.config.user.clone(), agent: OWNER.into() },
            text,
        );
        Ok(proposal)
    }

    pub(in crate::engine) fn signal_about(&self, caller: &Caller, to: &Actor, text: String) {
        if *to != caller.actor {
            let (memory, signal) = (self.logs.new_id(), self.logs.new_id());
            self.send_notice(
                caller,
                &SignalPlanned { memory, signal, recipient: to.address(), text },
            );
        }
    }
}
