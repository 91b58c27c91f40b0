//! Who may see which session, seat which persona and reach which provider. A collection's
//! members are part of its own rules.

use super::{Caller, Engine, Error, Result};
use crate::access::Role;
use crate::chat::{Provider, Target};
use crate::identity::Reader;
use crate::persona::{Frontmatter, Listing, Persona, PersonaError};
use crate::session::event::{Event, PersonaText};
use crate::session::{Overview, Scope, Seated, Session};
use crate::store::Shelved;
use crate::{provider, text};

impl Caller {
    /// It came in with a token, and has no other way to this machine's files.
    pub fn is_remote(&self) -> bool {
        self.role.is_some()
    }

    /// The person at this machine, who may do what no agent may.
    pub fn is_operator(&self) -> bool {
        !self.is_remote() && self.actor.is_owner()
    }

    /// A local caller can write the store's files anyway, and may do all that a role allows.
    pub fn require(&self, needed: Role) -> Result<()> {
        match self.role {
            Some(role) if role < needed => Err(Error::Denied(format!(
                "This needs the {needed} role, and your token has {role}. Ask the hub's operator for another."
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn sees_all_of(&self, scope: Scope, user: &str) -> bool {
        scope == Scope::Shared || user == self.actor.user || self.role == Some(Role::Manager)
    }

    /// Whether the persona's `users`, if it has any, has this one.
    pub(super) fn is_invited_by(&self, frontmatter: &Frontmatter) -> bool {
        !frontmatter.has("users")
            || frontmatter
                .list("users")
                .any(|user| user.to_lowercase() == self.actor.user.to_lowercase())
    }

    fn permit_persona(&self, name: &str, text: &PersonaText, scope: Scope) -> Result<()> {
        let frontmatter = Frontmatter::of(text);
        let is_shared_only = frontmatter
            .word("shared_only")
            .is_some_and(|flag| ["true", "yes"].contains(&flag.to_lowercase().as_str()));
        let why = if !self.is_invited_by(&frontmatter) {
            format!("its `users` do not include {}. Seat another", self.actor.user)
        } else if is_shared_only && (scope != Scope::Shared || self.require(Role::Manager).is_err())
        {
            "it is `shared_only`, which needs the manager role and the scope `shared`".into()
        } else {
            return Ok(());
        };
        Err(Error::Denied(format!("You may not seat {}: {why}.", text::one_line(name, 80))))
    }
}

impl Engine {
    pub(super) fn may_see(&self, caller: &Caller, at: Shelved, overview: &Overview) -> bool {
        let has_seat = |reader: &Reader| {
            overview
                .seats
                .iter()
                .filter_map(Seated::address)
                .any(|address| reader.answers_to(&address))
        };
        caller.sees_all_of(at.scope, &overview.user) || self.as_reader(&caller.actor, has_seat)
    }

    /// A remote caller gets only what is in the persona folders.
    pub fn persona(&self, caller: &Caller, name: &str) -> Result<Persona> {
        if caller.is_remote() && !self.personas.is_confined(name) {
            return Err(Error::Denied("Over HTTP a persona must be in one of the server's persona folders. List the personas to see their names.".into()));
        }
        let spawned =
            || self.spawned(caller).into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let persona = self
            .personas
            .find(name)
            .or_else(|missing| spawned().map(|(_, persona)| persona).ok_or(missing));
        let persona = persona.map_err(|error| match error {
            // Its own message has the server's paths, and near names that may be hidden from this user.
            PersonaError::NotFound { .. } if caller.is_remote() => Error::NotFound {
                noun: "Persona",
                given: text::one_line(name, 80),
                hint: "List the personas to see their names.".into(),
            },
            error => error.into(),
        })?;
        if !caller.is_invited_by(&persona.frontmatter) {
            caller.permit_persona(name, &persona.text, Scope::Shared)?;
        }
        Ok(persona)
    }

    /// Those that the caller may name.
    pub fn list_personas(&self, caller: &Caller) -> Listing {
        let mut listing = self.personas.list();
        listing.personas.extend(self.spawned(caller));
        listing.personas.retain(|(_, persona)| caller.is_invited_by(&persona.frontmatter));
        listing
    }

    pub(super) fn permit_target(&self, caller: &Caller, target: &Target) -> Result<()> {
        let is_unlisted =
            target.base_url.as_ref().is_some_and(|url| !provider::is_listed(&self.config.env, url));
        if caller.is_remote() && is_unlisted {
            Err(Error::Denied("Over HTTP a base_url must be one that the operator has listed in ROUNDTABLE_ALLOWED_BASE_URLS. Leave it out.".into()))
        } else if caller.is_remote()
            && target.provider == Provider::Embedded
            && target.model != provider::default_model(&self.config.env, target.provider)
        {
            Err(Error::Denied("Over HTTP the embedded provider runs only the model in ROUNDTABLE_EMBEDDED_MODEL. Leave the model out.".into()))
        } else if caller.is_remote() && target.provider.is_cli() && !self.config.allows_remote_clis
        {
            Err(Error::Denied(format!(
                "Over HTTP the {} CLI runs only if the operator sets ROUNDTABLE_REMOTE_CLIS=true. Use another provider.",
                target.provider
            )))
        } else {
            Ok(())
        }
    }

    /// For the seats of a new session.
    pub(super) fn permit_seat(
        &self,
        caller: &Caller,
        name: &str,
        text: &PersonaText,
        target: &Target,
        scope: Scope,
    ) -> Result<()> {
        caller.permit_persona(name, text, scope)?;
        self.permit_target(caller, target)
    }

    /// For going on with a session, with every seat as `changes` will leave it. A fork seats its
    /// personas anew; otherwise only those that change are seated.
    pub(super) fn permit_changes(
        &self,
        caller: &Caller,
        session: &Session,
        changes: &[Event],
        scope: Scope,
        is_fork: bool,
    ) -> Result<()> {
        let added = changes.iter().filter_map(|change| match change {
            Event::PersonaChanged(it) => it.text.as_ref(),
            _ => None,
        });
        let texts: Vec<&PersonaText> = session.personas.iter().chain(added).collect();
        for (seat, role) in session.overview.seats.iter().zip(&session.roles) {
            let (mut persona, mut target) = (is_fork.then_some(role.persona), &seat.target);
            for change in changes {
                match change {
                    Event::PersonaChanged(it) if it.seat == seat.name => persona = Some(it.persona),
                    Event::SeatMoved(it) if it.seat == seat.name => target = &it.target,
                    _ => {}
                }
            }
            persona
                .and_then(|index| texts.get(index))
                .map_or(Ok(()), |text| caller.permit_persona(&seat.name, text, scope))?;
            self.permit_target(caller, target)?;
        }
        Ok(())
    }
}
