//! The signals that tell live seats of their turn, and of the end.

use super::Effects;
use crate::base::identity::Address;
use crate::engine::Caller;
use crate::session::event::{Event, Occasion};
use crate::session::{Ask, SUMMARY_CUE, Session};

impl Effects {
    /// The signals that go with these turns. `watcher` learns of them from its call's result.
    pub(in crate::engine) fn plan_floor_signals(
        &self,
        session: &Session,
        asks: &[Ask],
        watcher: Option<&Caller>,
    ) -> Vec<Event> {
        let asked = asks.iter().filter_map(|ask| session.overview.seats[ask.seat].address());
        let is_closing = asks.iter().any(|ask| ask.brief.is(SUMMARY_CUE));
        let is_planned =
            session.handoffs.iter().any(|handoff| handoff.planned.occasion == Occasion::SessionEnd);
        let closing_signals = if is_closing && !is_planned {
            self.plan_closing_signals(session, watcher)
        } else {
            None
        };
        self.plan_handoff(Occasion::Floor, self.all_but(watcher, asked))
            .into_iter()
            .chain(closing_signals)
            .collect()
    }

    /// Live seats are sent the summary, or they would wait for the floor for ever.
    pub(in crate::engine) fn plan_closing_signals(
        &self,
        session: &Session,
        watcher: Option<&Caller>,
    ) -> Option<Event> {
        self.plan_handoff(
            Occasion::SessionEnd,
            self.all_but(watcher, session.overview.seats.iter().filter_map(|seat| seat.address())),
        )
    }

    fn all_but(
        &self,
        watcher: Option<&Caller>,
        addresses: impl Iterator<Item = Address>,
    ) -> Vec<Address> {
        addresses
            .filter(|address| {
                !watcher.is_some_and(|watcher| {
                    self.access.as_reader(&watcher.actor, |reader| reader.answers_to(address))
                })
            })
            .collect()
    }
}
