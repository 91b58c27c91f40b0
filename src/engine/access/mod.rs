//! Who may see which session, seat which persona and reach which provider. A collection's
//! members are part of its own rules.

mod approvals;
mod logins;
pub mod tokens;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::identity::{Actor, Reader};
use crate::base::text;
use crate::engine::logs::Logs;
use crate::engine::logs::ledger::Ledgers;
use crate::engine::{Caller, Error, Result};
use crate::layout::SessionKey;
use crate::model::Target;
use crate::persona::{Frontmatter, Library};
use crate::provider;
use crate::session::event::{Event, PersonaText};
use crate::session::{Overview, Scope, Seated, Session, SessionId};
use crate::setup::config::Config;
use crate::token::{Role, Tokens};

/// Which personas a caller counts as seating, and so must be allowed.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Reseated {
    /// As in a fork.
    All,
    Changed,
}

/// What a hub does only if its operator says so.
#[derive(Clone, Copy)]
pub(in crate::engine) enum HubSwitch {
    Commands,
    Triggers,
}

impl Caller {
    /// It came in with a token, and has no other way to this machine's files.
    pub fn is_remote(&self) -> bool {
        self.role.is_some()
    }

    /// The person at this machine, who may do what no agent may.
    pub fn is_operator(&self) -> bool {
        !self.is_remote() && self.actor.is_owner()
    }

    /// What such a caller saves is approved by that. An MCP client can call itself `owner` too.
    pub(in crate::engine) fn is_at_command_line(&self) -> bool {
        self.is_typed && self.is_operator()
    }

    /// A local caller can write the store's files anyway, and may do all that a role allows.
    pub fn require(&self, needed: Role) -> Result<()> {
        match self.role {
            Some(role) if role < needed => Err(Error::Denied(format!(
                "This needs the {needed} role, and your token has {role}. Ask the hub's \
                 operator for another."
            ))),
            _ => Ok(()),
        }
    }

    /// For what only someone at this machine may do, whatever route leads to it.
    pub fn require_local(&self, what: &str) -> Result<()> {
        if self.is_remote() {
            Err(Error::Denied(format!("Over HTTP nobody may {what}. Ask the hub's operator.")))
        } else {
            Ok(())
        }
    }

    /// Whether a persona of this name is the caller itself, and so not the caller's to change.
    pub(in crate::engine) fn is_persona(&self, name: &str) -> bool {
        !self.is_operator()
            && crate::session::short_name(name).eq_ignore_ascii_case(&self.actor.agent)
    }

    pub fn sees_all_of(&self, scope: Scope, user: &str) -> bool {
        scope == Scope::Shared || self.actor.has_user(user) || self.role == Some(Role::Manager)
    }

    /// Whose a personal log is cannot be told if its first event is lost.
    pub(in crate::engine) fn may_see_unreadable(&self, at: SessionKey) -> bool {
        !self.is_remote() || self.sees_all_of(at.scope, "")
    }

    /// Whether the persona's `users`, if it has any, has this one.
    pub(in crate::engine) fn is_invited_by(&self, frontmatter: &Frontmatter) -> bool {
        !frontmatter.has("users") || frontmatter.list("users").any(|user| self.actor.has_user(user))
    }

    pub(in crate::engine) fn permit_persona(
        &self,
        name: &str,
        text: &PersonaText,
        scope: Scope,
    ) -> Result<()> {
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

/// Knows who a caller is, and what they may do.
pub struct Access {
    config: Arc<Config>,
    logs: Arc<Logs>,
    personas: Arc<Library>,
    tokens: Ledgers<Tokens>,
    email: OnceLock<Option<String>>,
    /// The sessions whose own events have been looked for.
    examined: Mutex<HashSet<SessionId>>,
}

impl Access {
    pub(super) fn new(
        config: &Arc<Config>,
        logs: &Arc<Logs>,
        personas: &Arc<Library>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            logs: logs.clone(),
            personas: personas.clone(),
            tokens: Ledgers::new(logs),
            email: OnceLock::new(),
            examined: Mutex::default(),
        })
    }

    pub(in crate::engine) fn as_reader<T>(
        &self,
        actor: &Actor,
        act: impl FnOnce(&Reader) -> T,
    ) -> T {
        let email = || {
            if actor.user.contains('@') {
                Some(actor.user.clone())
            } else if actor.has_user(&self.config.user) {
                self.email.get_or_init(|| crate::child::git::email(&self.config)).clone()
            } else {
                None
            }
        };
        act(&Reader::new(actor, &email))
    }

    pub(in crate::engine) fn may_see(
        &self,
        caller: &Caller,
        at: SessionKey,
        overview: &Overview,
    ) -> bool {
        let has_seat = |reader: &Reader| {
            overview
                .seats
                .iter()
                .filter_map(Seated::address)
                .any(|address| reader.answers_to(&address))
        };
        caller.sees_all_of(at.scope, &overview.user) || self.as_reader(&caller.actor, has_seat)
    }

    /// Why a remote caller may not attach a file. It is asked before the path is resolved too, or the
    /// error would tell a stranger which files exist.
    pub(in crate::engine) fn why_file_is_off_limits(
        &self,
        caller: &Caller,
        path: &Utf8Path,
        project: &Utf8Path,
        store: &Utf8Path,
    ) -> Option<&'static str> {
        if !caller.is_remote() {
            None
        } else if !path.starts_with(project) {
            Some("it is outside the project")
        } else if path.starts_with(store) {
            Some("it is in the store")
        } else if self.personas.holds(path) {
            Some("it is a persona")
        } else {
            None
        }
    }

    /// What this caller's seats may not read, beside what no seat may.
    pub(in crate::engine) fn hidden_from(&self, caller: &Caller) -> Vec<Utf8PathBuf> {
        if caller.is_remote() { self.personas.folders().into() } else { Vec::new() }
    }

    pub(in crate::engine) fn permit_role(
        &self,
        caller: &Caller,
        name: &str,
        folder: Option<&str>,
    ) -> Result<()> {
        if caller.is_remote() && (folder.is_some() || !self.personas.is_confined(name)) {
            return Err(Error::Denied(
                "Over HTTP roles and personas come only from the server's own folders. Name one \
                 that is there."
                    .into(),
            ));
        }
        Ok(())
    }

    pub(in crate::engine) fn permit_on_hub(
        &self,
        caller: &Caller,
        switch: HubSwitch,
    ) -> Result<()> {
        let (variable, what) = match switch {
            HubSwitch::Commands => ("ROUNDTABLE_HUB_COMMANDS", "runs no commands"),
            HubSwitch::Triggers => ("ROUNDTABLE_HUB_TRIGGERS", "fires no triggers"),
        };
        // The refusal names the right value, so a wrong one needs no warning.
        if self.config.env.is_on(variable, &mut Vec::new()) || !caller.is_remote() {
            return Ok(());
        }
        Err(Error::Denied(format!("This hub {what}. Its operator can set {variable}=1.")))
    }

    pub(in crate::engine) fn allows_clis(&self, caller: &Caller) -> bool {
        !caller.is_remote() || self.config.allows_remote_clis
    }

    pub(in crate::engine) fn permit_target(&self, caller: &Caller, target: &Target) -> Result<()> {
        let is_unlisted =
            target.base_url.as_ref().is_some_and(|url| !provider::is_listed(&self.config.env, url));
        if caller.is_remote() && is_unlisted {
            Err(Error::Denied(
                "Over HTTP a base_url must be one that the operator has listed in \
                 ROUNDTABLE_ALLOWED_BASE_URLS. Leave it out."
                    .into(),
            ))
        } else if caller.is_remote()
            && target.provider.is_embedded()
            && target.model != provider::default_model(&self.config, target.provider)
        {
            Err(Error::Denied(
                "Over HTTP the embedded provider runs only the model in \
                 ROUNDTABLE_EMBEDDED_MODEL. Leave the model out."
                    .into(),
            ))
        } else if target.provider.is_cli() && !self.allows_clis(caller) {
            Err(Error::Denied(format!(
                "Over HTTP the {} CLI runs only if the operator sets \
                 ROUNDTABLE_REMOTE_CLIS=true. Use another provider.",
                target.provider
            )))
        } else {
            Ok(())
        }
    }

    /// For the seats of a new session.
    pub(in crate::engine) fn permit_seat(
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

    /// For going on with a session, with every seat as `changes` will leave it.
    pub(in crate::engine) fn permit_changes(
        &self,
        caller: &Caller,
        session: &Session,
        changes: &[Event],
        at: SessionKey,
        reseated: Reseated,
    ) -> Result<()> {
        let added = changes.iter().filter_map(|change| match change {
            Event::PersonaChanged(it) => it.text.as_ref(),
            _ => None,
        });
        let texts: Vec<&PersonaText> = session.personas.iter().chain(added).collect();
        for (seat, role) in session.overview.seats.iter().zip(&session.roles) {
            let mut persona = match reseated {
                Reseated::All => Some(role.persona),
                Reseated::Changed => None,
            };
            let mut target = &seat.target;
            for change in changes {
                match change {
                    Event::PersonaChanged(it) if it.seat == seat.name => persona = Some(it.persona),
                    Event::SeatMoved(it) if it.seat == seat.name => target = &it.target,
                    _ => {}
                }
            }
            if let Some(text) = persona.and_then(|index| texts.get(index)) {
                caller.permit_persona(&seat.name, text, at.scope)?;
            }
            self.permit_target(caller, target)?;
            // A fork calls nothing.
            if matches!(reseated, Reseated::Changed) {
                self.check_url(at, target)?;
            }
        }
        Ok(())
    }

    /// Of what a caller starts without naming one.
    pub fn default_scope(&self, caller: &Caller) -> Scope {
        self.config.scope.unwrap_or(if caller.is_remote() {
            Scope::Personal
        } else {
            Scope::Shared
        })
    }
}
