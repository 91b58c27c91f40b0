//! Forks: a copy of a log's first events, ids and all, that goes on under a new name.

use std::sync::Arc;

use ulid::Ulid;

use crate::engine::logs::journal::Journal;
use crate::engine::seating::parse_moves;
use crate::engine::{Caller, Engine, Result, SessionRef, View};
use crate::layout::SessionKey;
use crate::log::Record;
use crate::os::lock::Lock;
use crate::projection;
use crate::projection::Folded;
use crate::session::event::{Event, Nudged, SessionForked};
use crate::session::fork::{Cut, LogEnd};
use crate::session::{Session, SessionId, fork};

#[derive(Debug, Clone)]
pub struct Fork {
    pub cut: Cut,
    /// Each `name=spec`.
    pub moves: Vec<String>,
    pub base_url: Option<String>,
    pub nudge: Option<String>,
}

impl Engine {
    /// Calls no model, and leaves the parent untouched.
    pub fn fork(
        self: &Arc<Self>,
        caller: &Caller,
        parent: SessionRef,
        request: Fork,
    ) -> Result<View> {
        let moves = parse_moves(&request.moves)?;
        let nudge = request.nudge.map(|text| self.admit_message("The nudge", &text)).transpose()?;
        let parent = self.open(caller, parent)?;
        if let Some(fault) = parent.fault().filter(|_| request.cut == Cut::Latest) {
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

        let log = self.store.log(parent.at());
        let folded = Folded::<Session>::from_records(&log, inherited)?;
        if let Some(fault) = folded.fault() {
            return Err(log.faulty(fault.clone()).into());
        }
        let (at, forked) = self.new_fork(parent.at(), inherited, false);
        let session = folded.state;
        let mut changes = self
            .resolve_moves(caller, &session, &moves, request.base_url.as_deref())?
            .into_events(&session);
        self.permit_changes(caller, &session, &changes, at.scope, true)?;
        changes.extend(nudge.map(|text| Nudged { text }.into()));
        // A fork that was changed is meant to go on.
        let room = if changes.is_empty() { None } else { session.rules().make_room(&session) };

        self.store.prepare()?;
        let events: Vec<Event> = std::iter::once(forked).chain(room).chain(changes).collect();
        View::of(Journal::create(self, caller, at, inherited, &events)?)
    }

    /// A fork of a personal session is personal too.
    pub(in crate::engine) fn new_fork(
        &self,
        parent: SessionKey,
        inherited: &[Record],
        keeps_run: bool,
    ) -> (SessionKey, Event) {
        let id = SessionId::new(parent.id.kind, self.new_id());
        let at = inherited.last().map_or(0, |record| record.seq);
        (
            SessionKey { id, ..parent },
            SessionForked { session: id, parent: parent.id, at, keeps_run }.into(),
        )
    }
}

impl Journal {
    /// Saves what a driver knows as a fork in which its `run` and its `turn` are still open.
    /// `None` if another process has the run and there is no reply to save.
    pub fn rescue(
        &self,
        caller: &Caller,
        turn: Option<Ulid>,
        run: Option<Ulid>,
    ) -> Result<Option<(Self, Lock)>> {
        let (session, records) = (self.session(), self.records());
        let is_still_ours = session.overview.open_run().map(|open| open.id) == run
            && turn.is_none_or(|turn| session.open_turn_with(turn).is_some());
        let inherited = match records.iter().rposition(|record| Some(record.id) == turn) {
            _ if is_still_ours => records,
            Some(started) => {
                &records[..started
                    + records[started..].iter().take_while(|record| record.more).count()
                    + 1]
            }
            None => return Ok(None),
        };
        let (at, forked) = self.engine.new_fork(self.at(), inherited, true);
        let drive_lock = self.engine.take_drive_lock(at.id)?;
        let mut journal = Self::create(&self.engine, caller, at, inherited, &[forked])?;
        journal.is_driving = true;
        Ok(Some((journal, drive_lock)))
    }
}
