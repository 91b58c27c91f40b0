//! The commands that steer a session, and call no model.

use super::Shell;
use crate::engine::{Result, SessionRef, View};
use crate::report::session::SessionDetails;
use crate::session::{Overview, Status};

impl Shell {
    pub fn set_title(&mut self, id: &str, title: &str) -> Result<()> {
        let view = self.engine.sessions.set_title(&self.caller, SessionRef::any(id), title)?;
        let Overview { id, title, .. } = &view.session().overview;
        let sentence = title
            .as_ref()
            .map_or(format!("{id} has no title."), |title| format!("{id} is titled `{title}`."));
        self.confirm(&view, &sentence);
        Ok(())
    }

    pub fn nudge(&mut self, id: &str, message: String, mut files: Vec<String>) -> Result<()> {
        let message = self.with_piped(message, &mut files)?;
        let view =
            self.engine.sessions.nudge(&self.caller, SessionRef::any(id), &message, &files)?;
        self.confirm(
            &view,
            &format!(
                "Nudged {}. Every seat sees it from its next turn.",
                view.session().overview.id
            ),
        );
        Ok(())
    }

    pub fn pause(&mut self, id: &str) -> Result<()> {
        let view = self.engine.sessions.pause(&self.caller, SessionRef::any(id))?;
        let overview = &view.session().overview;
        let done = match (overview.status(), view.condition.busy) {
            (Status::Completed, _) => "has no round left to pause",
            (_, true) => "pauses after the model call in flight",
            (_, false) => "is paused",
        };
        self.confirm(&view, &format!("{} {done}.", overview.id));
        Ok(())
    }

    pub fn stop(&mut self, id: &str) -> Result<()> {
        let (view, stopped) = self.engine.sessions.stop(&self.caller, SessionRef::any(id))?;
        let done = if stopped { "was stopped" } else { "had no turn in flight" };
        self.confirm(&view, &format!("{} {done}.", view.session().overview.id));
        Ok(())
    }

    pub(super) fn confirm(&mut self, view: &View, sentence: &str) {
        self.caller.tell_of_names(sentence);
        self.answer_with(SessionDetails::of(view), sentence);
    }
}
