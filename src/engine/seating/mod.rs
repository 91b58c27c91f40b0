//! Turns seats as callers write them into personas on providers.

pub mod files;
mod models;
mod moves;

use std::sync::Arc;

pub use models::{ModelChoice, Unnamed};
pub(in crate::engine) use moves::Moves;

use crate::approval::Grant;
use crate::engine::access::Access;
use crate::engine::inboxes::Inboxes;
use crate::engine::logs::Logs;
use crate::engine::runtime::Runtime;
use crate::engine::workspace::Workspace;
use crate::engine::{Caller, Error, ErrorKind, Result};
use crate::layout::SessionKey;
use crate::model::{Provider, Target};
use crate::persona::Persona;
use crate::provider::{Download, Providers};
use crate::session::decide::PersonaUpdate;
use crate::session::event::PersonaText;
use crate::session::format::Facts;
use crate::session::{SeatSpec, Session};
use crate::setup::config::Config;

/// What a model is told when it sits in a discussion with no persona.
const BARE_ROLE: &str = "no-persona";

/// A seat as it was written, with its persona.
pub(in crate::engine) struct Found {
    pub spec: SeatSpec,
    pub persona: Persona,
    /// It was written as a provider, a model or an alias.
    pub is_bare: bool,
}

/// A seat of a session that has no log yet.
pub(in crate::engine) struct PlannedSeat {
    /// Not yet unique.
    pub name: String,
    /// What a panel's result calls it, if not its name.
    pub key: Option<String>,
    pub source: String,
    pub text: PersonaText,
    pub target: Target,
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
        let found = specs.iter().filter(|spec| !is_live(spec)).map(|spec| self.find(caller, spec));
        let mut seats = self.place(caller, found.collect::<Result<_>>()?, models)?;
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
                    key: None,
                    source: String::new(),
                    text,
                    target,
                },
            );
        }
        Ok(seats)
    }

    /// A persona wins over a provider of the same name.
    fn find(&self, caller: &Caller, spec: &SeatSpec) -> Result<Found> {
        refuse_live(spec)?;
        let missing = match self.workspace.persona(caller, &spec.persona) {
            Ok(persona) => return Ok(Found { spec: spec.clone(), persona, is_bare: false }),
            Err(missing) => missing,
        };
        let may_be_model = spec.choice.provider.is_none()
            && (spec.persona.contains(':') || missing.kind() == ErrorKind::NotFound);
        match self.config.file().names.choice(&spec.persona) {
            Ok(choice) if may_be_model => {
                let persona = self.workspace.role(caller, BARE_ROLE, std::iter::empty())?;
                Ok(Found { spec: SeatSpec { choice, ..spec.clone() }, persona, is_bare: true })
            }
            // No file's name has this in it, except after `builtin` or a drive's letter.
            Err(unknown)
                if may_be_model
                    && spec.persona.find(':').is_some_and(|at| at > 1)
                    && !spec.persona.starts_with("builtin:") =>
            {
                Err(Error::Invalid(format!("{unknown} If it is meant as a persona: {missing}")))
            }
            _ => Err(missing),
        }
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
        at: SessionKey,
        session: &Session,
        seat: usize,
    ) -> Option<PersonaUpdate> {
        let source = &session.roles[seat].source;
        if let Err(waiting) = self.access.check_approved(at, Grant::persona(source, at.scope)) {
            caller.notify(format!(
                "{} keeps the text that is in its log. {waiting}",
                session.seat_name(seat)
            ));
            return None;
        }
        let persona = self.workspace.reload_persona(caller, source)?;
        let (source, text) = self.admit_persona(persona);
        let store = self.logs.store();
        if text != session.personas[session.roles[seat].persona]
            && store.is_elsewhere(store.log(at).file())
        {
            caller.notify(format!("{} now speaks from this checkout's {source}, which differs from the text that it had.", session.seat_name(seat)));
        }
        Some(PersonaUpdate { seat, source, text })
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
