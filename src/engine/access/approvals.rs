//! What a session's log may not decide by itself, since git may have brought it.

use super::Access;
use crate::approval::{Grant, Waiting};
use crate::engine::{Caller, Result};
use crate::layout::SessionKey;
use crate::model::Target;
use crate::os::lock::locked;
use crate::session::event::{BudgetSet, Event};
use crate::session::{Overview, Session, decide};
use crate::{projection, provider};

impl Access {
    /// Whether it goes beyond what this machine's own configuration allows.
    fn needs_approval(&self, grant: &Grant) -> bool {
        match grant {
            Grant::Url { url } => !provider::is_listed(&self.config.env, url),
            Grant::Persona { file, .. } => {
                !self.config.places.is_in_project(file) && self.personas.follows(file)
            }
            Grant::Budget { micro_usd, .. } => decide::budget(self.config.budget_usd)
                .is_some_and(|own| micro_usd.is_none_or(|theirs| theirs > own.0)),
            _ => true,
        }
    }

    /// For what a caller on this machine has chosen.
    pub(in crate::engine) fn remember(&self, chosen: impl IntoIterator<Item = Grant>) {
        let chosen = chosen.into_iter().filter(|grant| self.needs_approval(grant));
        chosen.for_each(|grant| self.logs.approvals().remember(grant));
    }

    /// A moved seat keeps its URL unless `base_url` gives another, so a move chooses none.
    pub(in crate::engine) fn remember_choices(
        &self,
        at: SessionKey,
        events: &[Event],
        base_url: Option<&str>,
    ) {
        let events = events.iter().filter(|event| !matches!(event, Event::SeatMoved(_)));
        let chosen = events.flat_map(|event| Grant::chosen_by(event, at.id, at.scope));
        self.remember(chosen.chain(base_url.map(|url| Grant::url(url.trim()))));
    }

    /// Takes in what this user chose in a log with a build that kept no approvals.
    pub(in crate::engine) fn remember_own_events(&self, at: SessionKey) {
        if locked(&self.examined).insert(at.id) {
            let records = self.logs.approvals().own_records(&self.logs.store().log(at));
            let events = records.iter().flat_map(projection::decode::<Event>);
            self.remember(events.flat_map(|event| Grant::chosen_by(&event, at.id, at.scope)));
        }
    }

    pub(in crate::engine) fn check_approved(
        &self,
        at: SessionKey,
        grant: Grant,
    ) -> Result<(), Waiting> {
        let has = || self.logs.approvals().has(&grant);
        if self.needs_approval(&grant) && !has() {
            self.remember_own_events(at);
            if !has() {
                return Err(Waiting(grant));
            }
        }
        Ok(())
    }

    pub(in crate::engine) fn check_url(
        &self,
        at: SessionKey,
        target: &Target,
    ) -> Result<(), Waiting> {
        target.base_url.as_ref().map_or(Ok(()), |url| self.check_approved(at, Grant::url(url)))
    }

    /// A fork has what was approved for its parent.
    pub(in crate::engine) fn check_tools(
        &self,
        at: SessionKey,
        session: &Session,
    ) -> Result<(), Waiting> {
        let grant = |id| Grant::tools(session.steps.lent.as_ref()?, id);
        let Some(Err(Waiting(own))) = grant(at.id).map(|own| self.check_approved(at, own)) else {
            return Ok(());
        };
        let parents = session.overview.parent.and_then(|parent| grant(parent.id));
        if !parents.is_some_and(|it| self.logs.approvals().has(&it)) {
            return Err(Waiting(own));
        }
        self.remember([own]);
        Ok(())
    }

    /// The URLs, files and tools that the session's seats name, and that are not approved.
    pub(in crate::engine) fn waiting_in(&self, at: SessionKey, session: &Session) -> Vec<Grant> {
        let seats = session.overview.seats.iter();
        let urls = seats.filter_map(|seat| seat.target.base_url.as_deref()).map(Grant::url);
        let files = session.roles.iter().map(|role| Grant::persona(&role.source, at.scope));
        let waiting = urls.chain(files).filter_map(|grant| self.check_approved(at, grant).err());
        waiting.chain(self.check_tools(at, session).err()).map(|Waiting(grant)| grant).collect()
    }

    /// The budget that a caller gave, or this machine's if someone else has set a larger one.
    pub(in crate::engine) fn budget_for(
        &self,
        caller: &Caller,
        at: SessionKey,
        session: &Session,
        given_usd: Option<f64>,
    ) -> Option<Event> {
        if given_usd.is_some() {
            self.remember(given_usd.map(|usd| Grant::budget(decide::budget(usd), at.id)));
            return decide::set_budget(session, given_usd);
        }
        let Overview { budget, parent, .. } = &session.overview;
        let Waiting(theirs) = self.check_approved(at, Grant::budget(*budget, at.id)).err()?;
        if parent.is_some_and(|it| self.logs.approvals().has(&Grant::budget(*budget, it.id))) {
            self.remember([theirs]);
            return None;
        }
        let own = decide::budget(self.config.budget_usd)?;
        caller.notify(format!(
            "This session comes from elsewhere, where it could {theirs}. Its budget is now yours, \
             {own}; give a budget to change that."
        ));
        Some(BudgetSet { micro_usd: Some(own) }.into())
    }
}
