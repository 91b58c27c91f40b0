//! The personas that a caller may name. Higher parts reach the library only through here.

use camino::Utf8PathBuf;
use tokio::sync::watch;

use super::Workspace;
use crate::base::text;
use crate::engine::{Caller, Error, Result};
use crate::persona::{Listing, Persona, PersonaError};
use crate::session::Scope;

impl Workspace {
    /// A remote caller gets only what is in the persona folders.
    pub fn persona(&self, caller: &Caller, name: &str) -> Result<Persona> {
        if caller.is_remote() && !self.personas.is_confined(name) {
            return Err(Error::Denied(
                "Over HTTP a persona must be in one of the server's persona folders. List the \
                 personas to see their names."
                    .into(),
            ));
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
        Ok(self.without_keys(persona))
    }

    /// The persona of the caller's own name, which is not the caller's to change.
    pub(super) fn own_persona(&self, caller: &Caller) -> Option<Persona> {
        if caller.is_operator() { None } else { self.personas.find(&caller.actor.agent).ok() }
    }

    /// Those that the caller may name.
    pub fn list_personas(&self, caller: &Caller) -> Listing {
        let mut listing = self.personas.list();
        listing.personas.extend(self.spawned(caller));
        let invited = listing
            .personas
            .into_iter()
            .filter(|(_, persona)| caller.is_invited_by(&persona.frontmatter));
        listing.personas =
            invited.map(|(name, persona)| (name, self.without_keys(persona))).collect();
        listing
    }

    /// Fires after each change to a persona file from now on.
    pub fn persona_hints(&self) -> watch::Receiver<()> {
        let mut hints = self
            .persona_hints
            .get_or_init(|| {
                let (hint, hints) = watch::channel(());
                self.personas.watch(move || hint.send(()).is_ok());
                hints
            })
            .clone();
        hints.mark_unchanged();
        hints
    }

    /// Of all the files, whoever may seat them.
    pub(in crate::engine) fn persona_names(&self) -> Vec<String> {
        self.personas.list().personas.into_iter().map(|(name, _)| name).collect()
    }

    /// As its file has it now, if that can be followed and still admits the caller.
    pub(in crate::engine) fn reload_persona(
        &self,
        caller: &Caller,
        source: &str,
    ) -> Option<Persona> {
        self.personas.reload(source).filter(|persona| caller.is_invited_by(&persona.frontmatter))
    }

    /// A panelist's role from one of `folders` or the built-in ones, else a persona of that name.
    pub(in crate::engine) fn role(
        &self,
        caller: &Caller,
        name: &str,
        folders: impl Iterator<Item = Utf8PathBuf>,
    ) -> Result<Persona> {
        self.personas.role(name, folders).or_else(|missing| {
            self.persona(caller, name)
                .map_err(|plain| if caller.is_remote() { plain } else { missing.into() })
        })
    }
}
