//! Steers a session from outside, whichever process is running it.

use std::time::Duration;

use super::Sessions;
use crate::engine::admit::Admit;
use crate::engine::seating::Seating;
use crate::engine::{Caller, Result, SessionRef, View};
use crate::session::decide::Decision;
use crate::session::{Session, decide, live};

/// A driver notices a stop within one tick; this only bounds the wait for one that is stuck.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

impl Sessions {
    pub fn nudge(
        &self,
        caller: &Caller,
        session: SessionRef,
        text: &str,
        files: &[String],
    ) -> Result<View> {
        let text = self.config.admit_message("The message", text)?;
        let files = self.seating.read_files(caller, files, 0)?;
        self.interject(caller, session, |session| {
            decide::nudge(session, &text, Seating::unseen(caller, session, &files))
        })
    }

    /// An empty title takes it away. It works on a session that has ended, too.
    pub fn set_title(&self, caller: &Caller, session: SessionRef, title: &str) -> Result<View> {
        let title = self.config.admit_title(title)?;
        self.interject(caller, session, |session| {
            Ok(Vec::from_iter(decide::set_title(session, &title)))
        })
    }

    pub fn pause(&self, caller: &Caller, session: SessionRef) -> Result<View> {
        self.interject(caller, session, decide::pause)
    }

    /// Aborts the turn in flight, in whichever process. Also says whether there was one.
    pub fn stop(&self, caller: &Caller, session: SessionRef) -> Result<(View, bool)> {
        let mut was_running = false;
        let view = self.interject(caller, session, |session| {
            was_running =
                session.overview.open_run().is_some() && self.logs.is_driven(session.overview.id);
            Ok(if was_running { decide::stop(session) } else { Vec::new() })
        })?;
        Ok((self.wait(caller, view.session().overview.id.into(), STOP_PATIENCE)?, was_running))
    }

    /// Goes in at once, whoever is driving.
    fn interject(
        &self,
        caller: &Caller,
        session: SessionRef,
        mut decide: impl FnMut(&Session) -> Decision,
    ) -> Result<View> {
        let mut journal = self.open(caller, session)?;
        self.logs.prepare_store()?;
        journal.commit(caller, |session| Ok(decide(session)?))?;
        View::of(journal)
    }

    /// What the caller is to do, if it has the floor.
    pub fn floor_instructions(&self, caller: &Caller, session: &Session) -> Option<String> {
        self.open_turn(caller, session).map(|asked| session.floor_instructions(asked))
    }

    /// The turn that waits for this caller.
    pub fn open_turn<'a>(
        &self,
        caller: &Caller,
        session: &'a Session,
    ) -> Option<&'a crate::session::Asked> {
        self.access.as_reader(&caller.actor, |reader| live::turn_of(session, reader)).ok()
    }
}
