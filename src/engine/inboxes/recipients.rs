//! Turns the name that a caller gives into an address.

use super::Inboxes;
use crate::base::identity::{Address, OWNER};
use crate::base::{limits, text};
use crate::collection::Name;
use crate::engine::admit::Admit;
use crate::engine::{Caller, Result};
use crate::projection::Need;

impl Inboxes {
    pub(in crate::engine) fn address(&self, caller: &Caller, given: &str) -> Result<Address> {
        let given = self.config.admit("A recipient's name", given, limits::NAME)?;
        let client = Some(given.trim().trim_start_matches('@').to_owned())
            .filter(|name| self.is_client_name(name));
        self.access
            .bind_to_user(caller, Address::resolve(&given, &caller.actor, client.as_slice())?)
    }

    /// For a recipient that nobody has heard from, since a misspelt name waits in silence.
    pub(in crate::engine) fn warn_if_unknown(
        &self,
        caller: &Caller,
        collection: &Name,
        recipient: &Address,
    ) -> Option<String> {
        let agent = recipient.agent().filter(|agent| *agent != OWNER);
        let mut known = vec![caller.actor.address()];
        for name in [collection, &Name::project()] {
            known.extend(
                self.look_in(caller, name, Need::OPEN, |it| {
                    [
                        Vec::from_iter(it.collection.writers.iter().cloned()),
                        it.collection.members.clone(),
                    ]
                    .concat()
                })
                .ok()?,
            );
            if known.iter().any(|known| known.overlaps(recipient)) {
                return None;
            }
        }
        known.extend(self.present().into_iter().map(|present| present.actor.address()));
        known.extend(self.workspace.persona_names().into_iter().map(Address::from));
        let is_own_email =
            || self.access.as_reader(&caller.actor, |reader| reader.answers_to(recipient));
        let is_own_person = agent.is_none() && recipient.is_of_user(&caller.actor.user);
        if is_own_person || known.iter().any(|known| known.overlaps(recipient)) || is_own_email() {
            return None;
        }
        let names = || known.iter().filter_map(Address::agent);
        let mut near = text::near_names(agent.unwrap_or(""), names());
        // Hosts have longer names than people use, such as codex-mcp-client.
        let is_longer =
            |name: &&str| name.split_once('-').is_some_and(|(first, _)| Some(first) == agent);
        near.extend(names().find(is_longer).filter(|name| !near.contains(name)));
        let suggestion = if near.is_empty() {
            String::new()
        } else {
            format!(" Did you mean {}?", near.join(" or "))
        };
        let warning = format!(
            "{recipient} has never been seen here. It will get this if it comes.{suggestion}"
        );
        caller.notify(&warning);
        Some(warning)
    }
}
