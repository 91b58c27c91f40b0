//! The commands that read sessions.

use std::time::Duration;

use super::narrator::Narrator;
use super::terminal::{ALERT, BOLD, DIM, PLAIN, tell};
use super::{Shell, args, terminal};
use crate::base::text;
use crate::engine::{Condition, Hit, Result, SessionRef};
use crate::report::digest::Digest;
use crate::report::message::MessageRow;
use crate::report::session::{SessionDetails, SessionRow};
use crate::session::{Overview, Status};

const WATCH_POLL: Duration = Duration::from_millis(50);

impl Shell {
    pub fn list(&mut self, args::List { all, limit }: args::List) -> Result<()> {
        let mut sessions = self.engine.sessions.list(&self.caller, &[])?;
        if let Some(agent) = &self.named_agent {
            sessions.retain(|(overview, _)| overview.seats_someone_called(agent));
        }
        let all = all || self.named_agent.is_some();
        let ended = sessions.extract_if(.., |(overview, _)| overview.ended && !all).count();
        if let Some(limit) = limit.map(usize::from).filter(|limit| *limit < sessions.len()) {
            self.caller.notify(format!("These are the newest {limit} of {}.", sessions.len()));
            sessions.truncate(limit);
        }
        if self.named_agent.is_some() && !self.json {
            for (overview, condition) in sessions {
                self.print_hit(&Hit { overview, condition, snippet: None });
            }
            return Ok(());
        }
        if self.json {
            let rows = sessions
                .iter()
                .map(|(overview, condition)| SessionRow::listed(overview, condition));
            self.out.json(rows.collect::<Vec<_>>());
        } else if sessions.is_empty() {
            let hint = match ended {
                0 => "Start one with: roundtable discuss \"Should we raise now?\" --agents \
                      cfo,skeptic"
                    .into(),
                ended => format!("--all shows the {}.", text::counted(ended, "ended one")),
            };
            tell(&format!("No open sessions in {}. {hint}", self.engine.config.places.store));
        } else {
            let row = |(overview, condition): &(Box<Overview>, Condition)| {
                let needs_care = condition.interrupted.is_some() || condition.fault.is_some();
                vec![
                    (DIM, overview.id.to_string()),
                    (PLAIN, overview.started_at.to_minute()),
                    (if needs_care { ALERT } else { PLAIN }, state(overview, condition)),
                    (PLAIN, overview.spend.brief()),
                    (PLAIN, text::one_line(&overview.seat_names().join(", "), 32)),
                    (PLAIN, text::one_line(overview.heading(), 60)),
                ]
            };
            let rows: Vec<_> = sessions.iter().map(row).collect();
            terminal::table(
                &mut self.out,
                &["ID", "STARTED", "STATUS", "COST", "SEATS", "TOPIC"],
                &rows,
            );
            std::mem::forget(rows);
        }
        // The process is about to end, and freeing a large listing takes a tenth of its time.
        std::mem::forget(sessions);
        Ok(())
    }

    pub fn show(&mut self, args::Show { id, summary }: &args::Show) -> Result<()> {
        let view = self.engine.sessions.read(&self.caller, SessionRef::any(id))?;
        let digest = summary.then(|| Digest::of(&view));
        if self.json {
            let mut details = SessionDetails::whole(&view);
            details.digest = digest;
            self.out.json(details);
            return Ok(());
        }
        Narrator::header(&mut self.out, view.session());
        let mut narrator = Narrator::from_the_start();
        for (heading, text) in digest.iter().flat_map(Digest::sections) {
            self.out.line(BOLD, &format!("\n{}", text::one_line(&heading, 200)));
            narrator.indented(&mut self.out, &text);
            narrator.end_line(&mut self.out);
        }
        narrator.catch_up(&mut self.out, view.session());
        let overview = &view.session().overview;
        tell(&format!("\nStatus: {}. Cost: {}.", state(overview, &view.condition), overview.spend));
        Ok(())
    }

    /// An idle session that can still go on is waited for, so that `watch` may start first.
    pub fn watch(&mut self, args::Watch { id, follow }: &args::Watch) -> Result<()> {
        let mut view = self.engine.sessions.read(&self.caller, SessionRef::any(id))?;
        let mut narrator = Narrator::from_the_start();
        if !self.json {
            Narrator::header(&mut self.out, view.session());
        }
        let (turns_at_first, mut printed) = (view.session().overview.turns, 0);
        let (mut saw_a_run, mut said_idle) = (false, false);
        loop {
            let session = view.session();
            if self.json {
                for message in session.messages.iter().skip(printed) {
                    self.out.json_line(MessageRow::of(message));
                }
                printed = session.messages.len();
            } else {
                narrator.catch_up(&mut self.out, session);
            }
            let (status, busy) = (session.overview.status(), view.condition.busy);
            saw_a_run |= busy || session.overview.turns != turns_at_first;
            let is_over = status == Status::Ended
                || (!follow && !busy && (saw_a_run || status == Status::Completed));
            if is_over || self.engine.runtime.is_unwanted(&self.caller) {
                tell(&format!("\nStatus: {}", state(&session.overview, &view.condition)));
                return Ok(());
            }
            if !busy && !std::mem::replace(&mut said_idle, true) {
                tell("\nNobody is running this session. Waiting for its next run; Ctrl-C stops.");
            }
            std::thread::sleep(WATCH_POLL);
            view = view.refresh()?;
        }
    }
}

/// The tools say `running` for any session that can go on; people read that as "at work now".
pub(super) fn state(overview: &Overview, condition: &Condition) -> String {
    let word = match (overview.status(), condition.interrupted) {
        _ if condition.fault.is_some() => "damaged".into(),
        (_, Some(owed)) => format!("interrupted, owes {}", text::counted(owed, "turn")),
        (Status::Running, _) if overview.run.as_ref().is_some_and(|run| run.error.is_some()) => {
            "failed".into()
        }
        (Status::Waiting, _) => format!(
            "waiting for {}",
            text::one_line(&overview.waiting_for().unwrap_or_default(), 40)
        ),
        (Status::Running, _) if !condition.busy => "idle".into(),
        (status, _) => status.name().to_owned(),
    };
    match overview.max_rounds {
        Some(cap) => format!("{word} ({}/{cap})", overview.finished_rounds()),
        None => word,
    }
}
