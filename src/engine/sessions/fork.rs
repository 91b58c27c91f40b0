//! Forks: a copy of a log's first events, ids and all, that goes on under a new name.

use super::Sessions;
use crate::approval::Grant;
use crate::engine::access::Reseated;
use crate::engine::admit::Admit;
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Result, SessionRef, View};
use crate::log::Record;
use crate::projection;
use crate::projection::Folded;
use crate::session::event::{Event, Nudged, TitleSet};
use crate::session::fork::{Cut, LogEnd};
use crate::session::{Session, fork};

/// Where a fork parts from its parent, and how it is to differ.
#[derive(Debug, Clone)]
pub struct Fork {
    pub cut: Cut,
    /// Each `name=spec`.
    pub moves: Vec<String>,
    pub base_url: Option<String>,
    pub nudge: Option<String>,
    pub title: Option<String>,
}

impl Sessions {
    /// Calls no model, and leaves the parent untouched.
    pub fn fork(&self, caller: &Caller, parent: SessionRef, request: Fork) -> Result<View> {
        let moves = self.seating.parse_moves(&request.moves)?;
        let nudge =
            request.nudge.map(|text| self.config.admit_message("The nudge", &text)).transpose()?;
        let title = request.title.map(|title| self.config.admit_title(&title)).transpose()?;
        let parent = self.open(caller, parent)?;
        if let Some(fault) = parent.fault()
            && request.cut == Cut::Latest
        {
            return Err(fault.into());
        }
        let records = parent.records();
        let is_closing = |record: &&Record| {
            projection::decode(record).is_ok_and(|event| fork::is_closing(&event))
        };
        let before_end = records.len() - records.iter().rev().take_while(is_closing).count();
        let end = LogEnd { before_closing: before_end as u64, last: records.len() as u64 };
        let seq = fork::cut(parent.session(), request.cut, end)?;
        let inherited = &records[..seq as usize];

        let log = self.logs.store().log(parent.at());
        let folded = Folded::<Session>::from_records(&log, inherited)?;
        if let Some(fault) = folded.fault() {
            return Err(log.faulty(fault.clone()).into());
        }
        let (at, forked) = self.logs.new_fork(parent.at(), inherited);
        let session = folded.state;
        let mut changes = self
            .seating
            .resolve_moves(caller, &session, &moves, request.base_url.as_deref())?
            .into_events(&session);
        self.access.permit_changes(caller, &session, &changes, at, Reseated::All)?;
        // The fork's own lines will not tell who chose what.
        self.access.remember_own_events(parent.at());
        if self.access.check_tools(parent.at(), parent.session()).is_ok()
            && session.steps.lent == parent.session().steps.lent
        {
            self.access
                .remember(session.steps.lent.as_ref().and_then(|lent| Grant::tools(lent, at.id)));
        }
        self.access.remember_choices(at, &changes, request.base_url.as_deref());
        changes.extend(nudge.map(|text| Nudged { text }.into()));
        // A fork that was changed is meant to go on.
        let room = if changes.is_empty() { None } else { session.rules().make_room(&session) };

        self.logs.prepare_store()?;
        let events: Vec<Event> = std::iter::once(forked.into())
            .chain(title.map(|title| TitleSet { title }.into()))
            .chain(room)
            .chain(changes)
            .collect();
        caller.note_use(at.id);
        View::of(Journal::create(&self.logs, caller, at, inherited, events)?)
    }
}
