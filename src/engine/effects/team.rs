//! A team's run moves its ticket.

use super::Effects;
use crate::base::{limits, text};
use crate::engine::{Caller, Result};
use crate::session::Session;
use crate::session::format::team::events::Outcome;
use crate::session::format::team::route::Stage;
use crate::workspace::backlog::Status;

impl Effects {
    pub(super) fn move_teams_ticket(&self, session: &Session, caller: &Caller) -> Result<()> {
        let planned = session.work.as_ref().filter(|(by, _)| by.has_user(&caller.actor.user));
        let Some((run, (by, work))) = session.team.as_deref().zip(planned) else { return Ok(()) };
        let Some(ticket) = work.ticket else { return Ok(()) };
        let closing = session.messages.last().map_or("", |it| it.text());
        let moves = [
            Some((Status::InProgress, format!("The team {} has taken it on.", run.team.name))),
            match run.stage {
                Stage::Over(outcome) => Some((
                    if outcome == Outcome::Finished { Status::Done } else { Status::Todo },
                    text::clip(closing, limits::DESCRIPTION.max / 2).into(),
                )),
                _ => None,
            },
        ];
        let caller = Caller::like(caller, by.clone());
        moves.into_iter().flatten().try_for_each(|(status, text)| {
            self.tickets.move_once(&caller, ticket, session.overview.id.to_string(), status, text)
        })
    }
}
