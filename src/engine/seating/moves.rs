//! Moves seats of a session to other models or personas.

use super::{Seating, check_base_url, refuse_live};
use crate::engine::{Caller, Error, Result};
use crate::model::Target;
use crate::session::decide::{self, PersonaUpdate};
use crate::session::event::Event;
use crate::session::{SeatMove, SeatSpec, Session, is_named_after};

/// What a list of moves comes to.
#[derive(Default)]
pub(in crate::engine) struct Moves {
    pub targets: Vec<(usize, Target)>,
    pub updates: Vec<PersonaUpdate>,
}

impl Moves {
    pub fn into_events(self, session: &Session) -> Vec<Event> {
        let mut events = decide::update_personas(session, self.updates);
        events.extend(
            self.targets
                .into_iter()
                .filter_map(|(seat, target)| decide::move_seat(session, seat, target)),
        );
        events
    }
}

impl Seating {
    pub(in crate::engine) fn parse_moves(&self, moves: &[String]) -> Result<Vec<SeatMove>> {
        crate::base::limits::SEATS.check("The number of seats to move", moves.len())?;
        if moves.is_empty() {
            return Ok(Vec::new());
        }
        let names = self.config.file().names;
        Ok(moves.iter().map(|text| SeatMove::parse(text, &names)).collect::<Result<_, _>>()?)
    }

    pub(in crate::engine) fn resolve_moves(
        &self,
        caller: &Caller,
        session: &Session,
        moves: &[SeatMove],
        base_url: Option<&str>,
    ) -> Result<Moves> {
        let mut resolved = Moves::default();
        for SeatMove { seat: name, persona, choice } in moves {
            let overview = &session.overview;
            let any_case = || {
                overview.seats.iter().position(|seat| {
                    [&seat.name, seat.key()].iter().any(|it| it.eq_ignore_ascii_case(name))
                })
            };
            let seat = overview.seat_index(name).or_else(any_case).ok_or_else(|| {
                Error::Invalid(format!(
                    "{} has no seat `{name}`. Its seats are {}.",
                    overview.id,
                    overview.seat_names().join(", ")
                ))
            })?;
            refuse_live(&SeatSpec { persona: name.clone(), choice: choice.clone() })?;
            if let Some(provider) = choice.provider {
                let base_url = base_url.or(overview.seats[seat].target.base_url.as_deref());
                resolved.targets.push((seat, self.target(provider, choice, base_url)?));
            }
            // `cfo-2=cfo@ollama` repeats the seat's own persona, whose file may not be here.
            let is_own = |persona: &&String| is_named_after(session.seat_name(seat), persona);
            if let Some(persona) = persona.as_ref().filter(|persona| !is_own(persona)) {
                let found = self.workspace.persona(caller, persona).map_err(|missing| {
                    match self.config.file().names.provider(persona) {
                        Err(unknown) if choice.provider.is_none() => Error::Invalid(format!(
                            "{unknown} If it is meant as a persona: {missing}"
                        )),
                        _ => missing,
                    }
                });
                let (source, text) = self.admit_persona(found?);
                resolved.updates.push(PersonaUpdate { seat, source, text });
            }
        }
        check_base_url(base_url, resolved.targets.iter().map(|(_, target)| target))?;
        Ok(resolved)
    }
}
