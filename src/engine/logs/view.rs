//! A session as the faces get it: they can read it, and cannot write to it.

use camino::Utf8PathBuf;

use crate::engine::Result;
use crate::engine::logs::journal::Journal;
use crate::model::Media;
use crate::projection::Folded;
use crate::projection::compare::{Comparison, compare};
use crate::session::{Scope, Session};

/// What only the locks and the file can tell about a session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub scope: Scope,
    /// Some process is running its turns now.
    pub busy: bool,
    /// The turns still owed by a run whose process died.
    pub interrupted: Option<u32>,
    /// Why its log takes no new events.
    pub fault: Option<String>,
}

/// A session as it was when it was read.
pub struct View {
    journal: Journal,
    pub condition: Condition,
}

impl View {
    pub(in crate::engine) fn of(mut journal: Journal) -> Result<Self> {
        let (busy, interrupted) = loop {
            let run = journal.session().overview.run.clone();
            let busy = journal.logs.is_driven(journal.id());
            // A run that began or ended around the probe must not look dead.
            journal.catch_up()?;
            let overview = &journal.session().overview;
            if busy || overview.run == run {
                break (
                    busy,
                    overview.interrupted_run(busy.into()).map(|run| overview.turns_owed(run)),
                );
            }
        };
        let fault = journal.fault().map(|fault| fault.to_string());
        Ok(Self {
            condition: Condition { scope: journal.at().scope, busy, interrupted, fault },
            journal,
        })
    }

    pub(in crate::engine) fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn session(&self) -> &Session {
        self.journal.session()
    }

    pub fn records(&self) -> &[crate::log::Record] {
        self.journal.records()
    }

    pub fn compare<'a>(&'a self, other: &'a Self) -> Comparison<'a> {
        compare([self.session(), other.session()], [self.records(), other.records()])
    }

    pub fn transcript_path(&self) -> Utf8PathBuf {
        self.journal.logs.store.transcript(self.journal.at()).shown().into()
    }

    /// The session as it stood after the event `seq`.
    pub fn rewound(&self, seq: u64) -> Result<Session> {
        let (records, log) = (self.records(), self.journal.logs.store.log(self.journal.at()));
        Ok(Folded::<Session>::from_records(
            &log,
            &records[..records.len().min(seq.max(1) as usize)],
        )?
        .state)
    }

    /// What a turn in flight has written so far, in whichever process.
    pub fn partial(&self, turn: ulid::Ulid) -> String {
        super::partials::read(&self.journal.logs.store, self.journal.id(), turn)
    }

    /// With its bytes, if the store has them.
    pub fn media(&self, media: &Media) -> Option<Media> {
        let data = super::media::load(&self.journal.log, media)?;
        Some(Media { data: Some(data.into()), ..media.clone() })
    }

    pub fn refresh(self) -> Result<Self> {
        Self::of(self.journal)
    }
}
