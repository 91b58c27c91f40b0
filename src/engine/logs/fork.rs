//! Starts a log as a copy of another's first events.

use std::time::Duration;

use ulid::Ulid;

use super::Logs;
use crate::engine::logs::drive_lock::DriveLock;
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Error, Result};
use crate::layout::{SessionKey, StoreError};
use crate::log::Record;
use crate::session::SessionId;
use crate::session::event::SessionForked;

impl Logs {
    /// A fork of a personal session is personal too.
    pub(in crate::engine) fn new_fork(
        &self,
        parent: SessionKey,
        inherited: &[Record],
    ) -> (SessionKey, SessionForked) {
        let id = SessionId::new(parent.id.kind, self.new_id());
        let at = inherited.last().map_or(0, |record| record.seq);
        (
            SessionKey { id, ..parent },
            SessionForked {
                session: id,
                parent: parent.id,
                at,
                keeps_run: false,
                side_spend: None,
            },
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
    ) -> Result<Option<(Self, DriveLock)>> {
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
        let (at, forked) = self.logs.new_fork(self.at(), inherited);
        let forked = SessionForked { keeps_run: true, ..forked }.into();
        let drive_lock = match self.logs.take_drive_lock(at.id) {
            // The fork goes to a store that is still there.
            Err(Error::Store(StoreError::Removed(_))) => {
                self.logs.drive_lock_unprepared(at.id, Duration::ZERO)?
            }
            lock => lock?,
        };
        let mut journal = Self::create(&self.logs, caller, at, inherited, vec![forked])?;
        journal.is_driving = true;
        Ok(Some((journal, drive_lock)))
    }
}
