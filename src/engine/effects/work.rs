//! Where sessions and the backlog meet: a ticket as context, and a summary as a comment or as tickets.

use ulid::Ulid;

use super::Effects;
use crate::base::{limits, text};
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Result};
use crate::projection;
use crate::workspace::action_items;
use crate::workspace::backlog::show_id;
use crate::workspace::event::*;

/// From one summary.
const MOST_TICKETS: usize = 50;

impl Effects {
    /// The id of the ticket that a session is about, and the ticket as context.
    pub(in crate::engine) fn bring_ticket(
        &self,
        caller: &Caller,
        given: Option<&str>,
    ) -> Result<Option<(Ulid, String)>> {
        let Some(given) = given else { return Ok(None) };
        self.workspace.read(caller, |workspace| {
            let ticket = workspace.backlog.find(given)?;
            Ok(Some((ticket.id, projection::backlog::ticket(&workspace.backlog, ticket))))
        })?
    }

    /// Makes of the latest summary what was planned for it, once.
    pub(super) fn complete_work(&self, journal: &Journal, caller: &Caller) -> Result<()> {
        let session = journal.session();
        let planned = session
            .work
            .as_ref()
            .filter(|(by, _)| journal.is_driving || by.has_user(&caller.actor.user));
        if planned.is_some()
            && journal.is_driving
            && session.overview.status() == crate::session::Status::Completed
            && session.overview.max_rounds.is_some()
        {
            caller.notify(format!(
                "The backlog gets its part once {} is ended, which writes the summary.",
                session.overview.id
            ));
        }
        let Some(((by, work), summary)) =
            planned.zip(session.messages.last().filter(|last| last.is_summary()))
        else {
            return Ok(());
        };
        // The high bits set them apart from ids that are made in the same millisecond, and the low
        // ones give each an ending of its own.
        let id_of = |number: u128| Ulid::from(u128::from(summary.id) ^ (number << 64) ^ number);
        let (from, items) = (
            Some(session.overview.id.to_string()),
            if work.create_tickets { action_items::find(summary.text()) } else { Vec::new() },
        );
        let items = action_items::distinct(items);
        let comment = work.ticket.map(|ticket| TicketCommented {
            ticket,
            text: text::clip(summary.text(), limits::DESCRIPTION.max).into(),
            session: from.clone(),
        });
        let ticket = |item: &String| {
            let title = action_items::title(item);
            let description = if title == *item {
                String::new()
            } else {
                text::clip(item, limits::DESCRIPTION.max).into()
            };
            TicketCreated { title, description, session: from.clone(), ..TicketCreated::default() }
                .into()
        };
        // An id follows from the item's place, repeats included, as in the stores that have them.
        let tickets: Vec<(Ulid, Event)> = items
            .iter()
            .take_while(|(place, _)| *place < MOST_TICKETS)
            .map(|(place, item)| (id_of(*place as u128 + 2), ticket(item)))
            .collect();
        let entries: Vec<_> = comment
            .map(|comment| (id_of(1), comment.into()))
            .into_iter()
            .chain(tickets.clone())
            .collect();
        let is_gone =
            self.workspace.change(&Caller::like(caller, by.clone()), |workspace, _| {
                Ok((
                    entries.clone(),
                    work.ticket.is_some_and(|ticket| workspace.backlog.get(ticket).is_none()),
                ))
            })?;
        if is_gone && journal.is_driving {
            caller.notify(
                "The session's ticket has been deleted, so the summary was not posted on it.",
            );
        }
        if items.len() > tickets.len() && journal.is_driving {
            caller.notify(format!(
                "Only the first {} of its {} action items became tickets.",
                tickets.len(),
                items.len()
            ));
        }
        self.tickets.refresh_backlog_page(caller);
        if work.create_tickets && journal.is_driving {
            let ids: Vec<String> = tickets.iter().map(|(id, _)| show_id(*id)).collect();
            caller.notify(if ids.is_empty() {
                "No list of action items was found in the summary, so no ticket was made.".into()
            } else {
                format!("Its action items are now the tickets {}.", ids.join(", "))
            });
        }
        Ok(())
    }
}
