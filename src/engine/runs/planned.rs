//! A table whose session's id is known beforehand, as for a team's step or a trigger's fire. Asking
//! for it again after a crash goes on with that session.

use std::sync::Arc;

use ulid::Ulid;

use super::Runs;
use super::review::ReviewStart;
use super::table::TableStart;
use crate::base::text;
use crate::engine::{Caller, Error, Result, Resume, Run, View};
use crate::session::decide::Goal;
use crate::session::format::review::events::{Finding, Severity};
use crate::session::{Origin, Session, SessionId, Status};
use crate::table::Table;

pub(super) const SUMMARY_CHARS: usize = 8000;

/// What is left to do.
pub(in crate::engine) enum Planned {
    /// A review that has no change. It has not passed if that could not be read.
    Empty {
        passed: bool,
        text: &'static str,
    },
    Done(Box<View>),
    Due(Box<Run>),
}

impl Runs {
    pub(in crate::engine) fn planned_session(
        &self,
        caller: &Caller,
        id: SessionId,
    ) -> Result<Option<View>> {
        self.logs.store().find(id).map(|_| self.sessions.read(caller, id.into())).transpose()
    }

    pub(in crate::engine) fn start_once(
        self: &Arc<Self>,
        caller: &Caller,
        table: &Table,
        ulid: Ulid,
    ) -> Result<Planned> {
        let id = SessionId::new(table.kind(), ulid);
        let started = match self.planned_session(caller, id)? {
            Some(view) if is_done(view.session(), table) => return Ok(Planned::Done(view.into())),
            Some(view) => {
                // Or a panel whose seats have all failed could never come to an end.
                let retries_all = view.session().overview.turns == 0;
                drop(view);
                let budget_usd = table.get("budget");
                let resume = Resume { budget_usd, retries_all, ..Goal::Owed.into() };
                TableStart::Session(self.resume(caller, id.into(), resume)?.into())
            }
            None => self.start_table_as(caller, table, Some(ulid), super::table::source(table))?,
        };
        Ok(match started {
            TableStart::Review(ReviewStart::Empty(left_out)) => {
                let passed = left_out.iter().all(|it| !it.is_missed);
                Planned::Empty {
                    passed,
                    text: if passed {
                        "There is nothing to review."
                    } else {
                        "The change cannot be read."
                    },
                }
            }
            TableStart::Review(ReviewStart::Known(view)) => Planned::Done(view),
            // It is kept if its first turn fails, since its id cannot be used twice.
            TableStart::Review(ReviewStart::Due(run)) | TableStart::Session(run) => {
                Planned::Due(run.of_known_session().into())
            }
        })
    }

    /// One that has not run to its end has neither passed nor failed.
    pub(in crate::engine) fn outcome_of(
        &self,
        caller: &Caller,
        view: &View,
        table: &Table,
    ) -> Result<(bool, String)> {
        let session = view.session();
        if !is_done(session, table) {
            let why = session
                .overview
                .pause_reason
                .as_deref()
                .or_else(|| session.failures.last()?.how.error.as_deref())
                .unwrap_or("`roundtable show` says what became of its seats.");
            return Err(Error::Setup(format!(
                "The session {} did not come to an end. {why}",
                session.overview.id
            )));
        }
        let Some(review) = session.review.as_deref() else {
            let closing = session
                .messages
                .last()
                .filter(|it| it.is_summary() || matches!(it.origin, Origin::Record(..)));
            let last_words = (0..session.overview.seats.len())
                .filter_map(|seat| Some(session.last_turn_of(seat)?.0));
            let said = closing.map_or_else(|| last_words.collect(), |it| vec![it]).into_iter();
            let answers = (0..session.overview.seats.len())
                .filter(|seat| session.last_turn_of(*seat).is_some())
                .count();
            return Ok((
                answers >= table.min_answers(),
                Vec::from_iter(
                    said.map(|it| {
                        format!("{}: {}", it.speaker, text::clip(it.text(), SUMMARY_CHARS))
                    }),
                )
                .join("\n\n"),
            ));
        };
        let dismissed = self.workspace.read(caller, |it| it.dismissals.clone())?;
        let open = Vec::from_iter(
            review
                .standing_findings()
                .into_iter()
                .map(|it| it.1)
                .filter(|it| !dismissed.contains_key(&it.id)),
        );
        let least = Severity::ALL
            .into_iter()
            .find(|it| Some(it.name()) == table.text("fail_on"))
            .unwrap_or(Severity::Medium);
        let line = |Finding { id, claim, .. }: &&Finding| {
            format!(
                "\n- {} {}:{}: {} ({id}). {} {}",
                claim.severity.name(),
                claim.path,
                claim.line,
                claim.title,
                claim.why,
                claim.fix
            )
        };
        let text = format!(
            "{}.{}",
            text::counted(open.len(), "finding"),
            String::from_iter(open.iter().map(line))
        );
        Ok((
            open.iter().all(|it| it.claim.severity < least),
            text::clip(text.trim_end(), SUMMARY_CHARS).into(),
        ))
    }
}

pub(in crate::engine) fn is_done(session: &Session, table: &Table) -> bool {
    let overview = &session.overview;
    let has_stopped_as_meant = overview.run.is_none() && overview.status() == Status::Running;
    (overview.turns > 0 || overview.concluded)
        && (matches!(overview.status(), Status::Completed | Status::Ended) || has_stopped_as_meant)
        && session.coverage().is_none_or(|it| it.is_complete(table.min_answers()))
}
