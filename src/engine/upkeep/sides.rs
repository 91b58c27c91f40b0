//! Keeps the other side of a git conflict as a fork. A rebase brings the same side again with each
//! commit, a little longer, and that stays one fork.

use std::collections::HashSet;

use ulid::Ulid;

use super::Upkeep;
use super::reassemble::Reassembled;
use crate::engine::logs::append::drafts;
use crate::engine::logs::journal::Journal;
use crate::engine::{Caller, Error, Result, Traced};
use crate::layout::SessionKey;
use crate::log::Record;
use crate::model::cost::Spend;
use crate::os::disk::Stamp;
use crate::projection::{Folded, History, catalog, decode};
use crate::session::SessionId;
use crate::session::event::{Event, SessionEnded, SessionForked};

/// A fork that an earlier repair made.
struct KeptSide {
    at: SessionKey,
    inherited: Vec<Record>,
    spend: Spend,
    /// Its log's stamp, if nothing has happened in it since.
    unused: Option<Stamp>,
}

impl Upkeep {
    /// Returns the fork that holds `side`.
    pub(super) fn keep_side(
        &self,
        caller: &Caller,
        parent: SessionKey,
        main: &Reassembled,
        side: &Reassembled,
    ) -> Result<SessionId> {
        let kept = self.kept_sides(caller, parent)?;
        if let Some(same) = kept.iter().find(|it| starts_with(&it.inherited, &side.records)) {
            return Ok(same.at.id);
        }
        let counted = kept.iter().flat_map(|it| &it.inherited).chain(&main.records);
        let uncounted = spend_beyond(&counted.map(|record| record.id).collect(), &side.records);
        let (fork, forked) = self.logs.new_fork(parent, &side.records);
        let events = |session, spend| {
            let forked = SessionForked { session, side_spend: Some(spend), ..forked }.into();
            let ended = side.session.overview.ended.then_some(SessionEnded { abandoned: false });
            Vec::from_iter(std::iter::once(forked).chain(ended.map(Event::from)))
        };
        for shorter in kept.iter().filter(|it| starts_with(&side.records, &it.inherited)) {
            let events = events(shorter.at.id, shorter.spend.plus(uncounted));
            if self.lengthen(caller, shorter, &side.records, &events)? {
                return Ok(shorter.at.id);
            }
        }
        let events = events(fork.id, uncounted);
        Ok(Journal::create(&self.logs, caller, fork, &side.records, events)?.id())
    }

    fn kept_sides(&self, caller: &Caller, parent: SessionKey) -> Result<Vec<KeptSide>> {
        let store = self.logs.store();
        let read = |listed: catalog::Listed| {
            let (at, from) = (listed.at, listed.overview?.parent?);
            if from.id != parent.id || at.scope != parent.scope || listed.problem.is_some() {
                return None;
            }
            let folded = Folded::<History>::load(&store.log(at))
                .map_err(Error::from)
                .traced("a fork cannot be read")?;
            let is_whole = folded.torn_tail().is_none();
            let mut inherited = folded.state.records;
            let own = inherited.split_off(inherited.partition_point(|it| it.seq <= from.at));
            let Ok(Event::SessionForked(forked)) = decode(own.first()?) else { return None };
            let unused = (is_whole && own.len() == 1).then_some(folded.cursor.stamp);
            Some(KeptSide { at, inherited, spend: forked.side_spend?, unused })
        };
        Ok(self.logs.catalog(caller)?.into_iter().filter_map(read).collect())
    }

    /// False if someone has used the fork, and so it must stay as it is.
    fn lengthen(
        &self,
        caller: &Caller,
        kept: &KeptSide,
        inherited: &[Record],
        events: &[Event],
    ) -> Result<bool> {
        let (store, at) = (self.logs.store(), kept.at);
        let log = store.log(at);
        let lock = log.lock(&store.append_lock(at.id))?;
        if kept.unused.is_none() || kept.unused != log.file().stamp() || self.logs.is_driven(at.id)
        {
            return Ok(false);
        }
        // Its last note moves down, so it would be taken for an edited transcript.
        store.transcript(at).remove()?;
        self.logs.approvals().note_rewrite(&log);
        log.create(inherited, &drafts(&self.logs, caller, events)?)?;
        drop(lock);
        Journal::open(&self.logs, at)?.refresh_transcript();
        Ok(true)
    }
}

fn starts_with(records: &[Record], start: &[Record]) -> bool {
    records.iter().take(start.len()).map(|it| it.id).eq(start.iter().map(|it| it.id))
}

fn spend_beyond(counted: &HashSet<Ulid>, records: &[Record]) -> Spend {
    let events = records.iter().filter(|it| !counted.contains(&it.id)).flat_map(decode::<Event>);
    events.filter_map(|event| Some(event.spend()?.1)).fold(Spend::default(), Spend::plus)
}
