//! Turns seats as callers write them into personas on providers.

pub mod files;

use std::sync::Arc;

use crate::engine::access::Access;
use crate::engine::admit::Admit;
use crate::engine::inboxes::Inboxes;
use crate::engine::logs::Logs;
use crate::engine::runtime::Runtime;
use crate::engine::workspace::Workspace;
use crate::engine::{Caller, Error, Result};
use crate::model::{Provider, Target};
use crate::persona::Persona;
use crate::provider;
use crate::provider::{Download, Providers};
use crate::session::decide::PersonaUpdate;
use crate::session::event::{Event, PersonaText};
use crate::session::format::Facts;
use crate::session::{Choice, SeatMove, SeatSpec, Session, decide, is_named_after};
use crate::setup::config::Config;

/// The `provider`, `model` and `base_url` of a call.
#[derive(Debug, Clone, Default)]
pub struct ModelChoice {
    pub choice: Choice,
    pub base_url: Option<String>,
    /// With no provider named or configured, take the first that this machine can use.
    pub detect: bool,
}

/// A seat of a session that has no log yet.
pub(in crate::engine) struct PlannedSeat {
    /// Not yet unique.
    pub name: String,
    pub source: String,
    pub text: PersonaText,
    pub target: Target,
}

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

pub(in crate::engine) fn parse_moves(moves: &[String]) -> Result<Vec<SeatMove>> {
    crate::base::limits::SEATS.check("The number of seats to move", moves.len())?;
    Ok(moves.iter().map(|text| text.parse()).collect::<Result<_, _>>()?)
}

/// Prepares the seats and files of a session. It checks providers, and asks no model.
pub struct Seating {
    config: Arc<Config>,
    runtime: Arc<Runtime>,
    logs: Arc<Logs>,
    access: Arc<Access>,
    workspace: Arc<Workspace>,
    inboxes: Arc<Inboxes>,
    providers: Arc<Providers>,
}

impl Seating {
    pub(super) fn new(
        config: &Arc<Config>,
        runtime: &Arc<Runtime>,
        logs: &Arc<Logs>,
        access: &Arc<Access>,
        workspace: &Arc<Workspace>,
        inboxes: &Arc<Inboxes>,
        providers: &Arc<Providers>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            runtime: runtime.clone(),
            logs: logs.clone(),
            access: access.clone(),
            workspace: workspace.clone(),
            inboxes: inboxes.clone(),
            providers: providers.clone(),
        })
    }

    /// Seats personas by name, and checks that each one's provider can be used.
    pub(in crate::engine) fn seat(
        &self,
        caller: &Caller,
        specs: &[SeatSpec],
        models: &ModelChoice,
        format: Facts,
    ) -> Result<Vec<PlannedSeat>> {
        let is_live = |spec: &SeatSpec| format.admits_live_seats && spec.is_live();
        let find = |spec: &SeatSpec| {
            refuse_live(spec)
                .and_then(|()| Ok((spec.clone(), self.workspace.persona(caller, &spec.persona)?)))
        };
        let mut seats = self.place(
            caller,
            specs.iter().filter(|spec| !is_live(spec)).map(find).collect::<Result<_>>()?,
            models,
        )?;
        for seat in &seats {
            self.access.permit_target(caller, &seat.target)?;
            self.providers.check(&seat.target)?;
        }
        for (index, spec) in specs.iter().enumerate().filter(|(_, spec)| is_live(spec)) {
            let address = self.inboxes.address(caller, &spec.persona)?;
            self.inboxes.warn_if_unknown(caller, &Default::default(), &address);
            let (text, target) = (
                PersonaText { frontmatter: String::new(), body: String::new() },
                Target::new(Provider::LIVE, address),
            );
            seats.insert(
                index,
                PlannedSeat {
                    name: self.config.secrets.scrub(&spec.persona),
                    source: String::new(),
                    text,
                    target,
                },
            );
        }
        Ok(seats)
    }

    /// Gives each persona its provider and model.
    pub(in crate::engine) fn place(
        &self,
        caller: &Caller,
        personas: Vec<(SeatSpec, Persona)>,
        models: &ModelChoice,
    ) -> Result<Vec<PlannedSeat>> {
        let mut found = Vec::new();
        for (spec, persona) in personas {
            // The frontmatter may name another tool's provider; that matters only if it is used.
            let is_overridden = spec.choice.provider.or(models.choice.provider).is_some();
            let frontmatter = persona
                .choice()
                .or_else(|error| if is_overridden { Ok(Choice::default()) } else { Err(error) })?;
            found.push((spec, persona, frontmatter));
        }
        let needs_default = found.iter().any(|(spec, _, frontmatter)| {
            spec.choice.provider.or(models.choice.provider).or(frontmatter.provider).is_none()
        });
        let (default, default_model) = match self.config.provider {
            _ if models.detect && models.base_url.is_some() => (Provider::OPENAI_COMPATIBLE, None),
            Some(configured) => (configured, None),
            None if models.detect && needs_default => self.detect(caller, models)?,
            None => (Provider::ANTHROPIC, None),
        };

        let mut seats = Vec::new();
        for (spec, persona, frontmatter) in found {
            let (provider, model) =
                spec.choice.clone().resolve(&models.choice, &frontmatter, default);
            let model = match model {
                None if provider == default => default_model.clone(),
                named => named,
            };
            let target =
                self.config.target(provider, model.as_deref(), models.base_url.as_deref())?;
            self.workspace.with_skills(&persona).1.iter().for_each(|problem| {
                caller.notify(format!("{} goes without a skill. {problem}", spec.persona))
            });
            let (source, text) = self.admit_persona(persona);
            seats.push(PlannedSeat {
                name: self.config.as_logged(&spec.persona),
                source,
                text,
                target,
            });
        }
        check_base_url(models.base_url.as_deref(), seats.iter().map(|seat| &seat.target))?;
        Ok(seats)
    }

    fn detect(&self, caller: &Caller, models: &ModelChoice) -> Result<(Provider, Option<String>)> {
        let provider::Usable { provider, model, reason } =
            self.runtime.block_on(self.providers.first_usable(models.choice.model.as_deref()))?;
        let target = self.config.target(
            provider,
            models.choice.model.as_deref().or(model.as_deref()),
            None,
        )?;
        caller.notify(if provider.is_embedded() {
 format!("Using {target}. It is a tiny model for trying things out, so do not take its advice. \
                 For a good one, set an API key, log in to the claude CLI or start Ollama: \
                 `roundtable doctor` shows how.") } else {
 format!("Using {target}, because {reason}. \
                 To choose another, write a seat as persona@provider:model.")
});
        Ok((provider, model))
    }

    /// Before anything is written, so that a download that fails leaves no session behind.
    pub(in crate::engine) fn fetch_model(&self, caller: &Caller, target: &Target) -> Result<()> {
        const MEGABYTE: u64 = 1_000_000;
        let progress = |news: Download| match news {
            Download::Starting { name, bytes, into } => caller.announce(&format!(
                "Downloading {name} ({} MB) into {into}. This happens once.",
                bytes.div_ceil(MEGABYTE)
            )),
            Download::Progress { done, total } => caller.progress()(
                "Downloading (MB)",
                (done / MEGABYTE) as usize,
                (total / MEGABYTE) as usize,
            ),
        };
        let fetched = self.runtime.block_on(
            self.runtime.shutdown().run_until_cancelled(self.providers.fetch(target, &progress)),
        );
        Ok(fetched.ok_or_else(|| {
            Error::Interrupted("Interrupted. The download will go on from here next time.".into())
        })??)
    }

    /// Its source, and its text as it goes into a log: with its skills, and with no key.
    pub(in crate::engine) fn admit_persona(&self, persona: Persona) -> (String, PersonaText) {
        let (secrets, (body, _)) = (&self.config.secrets, self.workspace.with_skills(&persona));
        (
            persona.source,
            PersonaText {
                frontmatter: secrets.scrub(persona.text.frontmatter),
                body: secrets.scrub(crate::base::text::without_trailing_blanks(&body)),
            },
        )
    }

    /// The seat's persona as its file has it now, if that file can be followed.
    pub(in crate::engine) fn reload(
        &self,
        caller: &Caller,
        session: &Session,
        seat: usize,
    ) -> Option<PersonaUpdate> {
        let persona = self.workspace.reload_persona(caller, &session.roles[seat].source)?;
        let (source, text) = self.admit_persona(persona);
        Some(PersonaUpdate { seat, source, text })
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
            let any_case =
                || overview.seats.iter().position(|seat| seat.name.eq_ignore_ascii_case(name));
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
                resolved
                    .targets
                    .push((seat, self.config.target(provider, choice.model.as_deref(), base_url)?));
            }
            // `cfo-2=cfo@ollama` repeats the seat's own persona, whose file may not be here.
            let is_own = |persona: &&String| is_named_after(session.seat_name(seat), persona);
            if let Some(persona) = persona.as_ref().filter(|persona| !is_own(persona)) {
                let found =
                    self.workspace.persona(caller, persona).map_err(|missing| {
                        match persona.parse::<Provider>() {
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

pub(in crate::engine) fn check_base_url<'a>(
    base_url: Option<&str>,
    mut targets: impl Iterator<Item = &'a Target>,
) -> Result<()> {
    if base_url.is_some() && !targets.any(|target| target.provider.takes_base_url()) {
        return Err(Error::Invalid(
            "Only the provider openai_compatible takes base_url. Name that provider, or leave \
             base_url out."
                .into(),
        ));
    }
    Ok(())
}

pub(in crate::engine) fn refuse_live(spec: &SeatSpec) -> Result<()> {
    if spec.is_live() {
        return Err(Error::Invalid(
            "A live seat can only sit in a moderated meeting. Start one, or seat a persona.".into(),
        ));
    }
    Ok(())
}
