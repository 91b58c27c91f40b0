//! One session of an evaluation: finding it, finishing it, and reading what it came to.

use super::Evals;
use crate::approval;
use crate::engine::logs::derived_id;
use crate::engine::runs::planned::is_done;
use crate::engine::runs::table::DEFAULT_ROUNDS;
use crate::engine::{
    Caller, Error, PanelRequest, Result, Resume, ReviewStart, Run, Source, TableStart, View,
};
use crate::eval::bugs::{self, Bug};
use crate::eval::score::marked_answer;
use crate::model::Target;
use crate::model::cost::Spend;
use crate::session::decide::Goal;
use crate::session::format::panel::poll::Poll;
use crate::session::format::review::events::Finding;
use crate::session::format::review::is_verification;
use crate::session::{Kind, Session, SessionId, Turn};
use crate::table::Table;

/// A table that each case is put to.
pub(super) struct Trial {
    pub name: String,
    saved: Table,
    flags: Table,
    /// Of all that decides what is asked, but for the case.
    pub key: String,
    pub targets: Vec<Target>,
    /// About as many as it makes for a case.
    pub calls: usize,
}

/// What is put to a trial.
pub(super) struct Task<'a> {
    /// A prompt, or a diff.
    pub text: &'a str,
    pub files: &'a [String],
    /// Of the text, the files' content, and whatever else tells it from another.
    pub key: &'a str,
}

/// How far a trial's session has come.
pub(super) struct Progress {
    pub turns: usize,
    pub spend: Spend,
    /// Until it is whole, why it is not.
    pub outcome: Result<View, Option<Error>>,
}

impl Evals {
    /// `sample` tells apart trials that are otherwise the same.
    pub(super) fn trial(
        &self,
        caller: &Caller,
        name: &str,
        saved: Table,
        mut flags: Table,
        sample: usize,
    ) -> Result<Trial> {
        let table = saved.filled(&flags, Some("?"), &[]).map_err(Error::Invalid)?;
        let seats = self.runs.seats_of(caller, &table)?;
        let mut asked = saved.clone().under(&flags).to_fields();
        asked
            .retain(|key, _| !["description", "title", "budget", "output"].contains(&key.as_str()));
        let key = approval::digest(&(
            asked,
            flags.to_fields(),
            &seats,
            self.config.max_tokens,
            sample,
            &caller.actor.user,
        ));
        let count = |key| usize::from(table.is_on(key));
        let calls = match table.kind() {
            Kind::Collab => seats.len() * table.get("rounds").unwrap_or(DEFAULT_ROUNDS as usize),
            Kind::Forum => table.get("max_turns").unwrap_or(3 * seats.len()),
            Kind::Review => seats.len() + 2 * (1 - count("no_verify")),
            _ => seats.len() * (1 + count("critique") + count("rank")) + count("synthesize"),
        };
        let tools = Some(("tools", "none"))
            .filter(|_| table.text("tools").is_none() || table.kind() == Kind::Review);
        let fresh = Some(("fresh", "true")).filter(|_| table.kind() == Kind::Review);
        // The evaluation's own budget holds them all.
        let unlimited = Some(("budget", "0")).filter(|_| table.kind() != Kind::Meeting);
        for (key, value) in [("scope", "personal"), ("create_tickets", "false")]
            .into_iter()
            .chain(tools)
            .chain(fresh)
            .chain(unlimited)
        {
            flags.set_verbatim(key, &[value.into()]).map_err(Error::Invalid)?;
        }
        Ok(Trial {
            name: name.into(),
            saved,
            flags,
            key,
            targets: seats.into_iter().map(|(_, target)| target).collect(),
            calls,
        })
    }

    /// With `buys`, it asks for all that its session lacks.
    pub(super) fn attempt(
        &self,
        caller: &Caller,
        trial: &Trial,
        task: &Task,
        buys: Buying,
    ) -> Result<Progress> {
        let is_review = trial.flags.text("format").or(trial.saved.text("format")) == Some("review");
        let mut table = trial
            .saved
            .filled(&trial.flags, Some(task.text).filter(|_| !is_review), &[])
            .map_err(Error::Invalid)?;
        table
            .set_verbatim("files", &[table.list("files"), task.files].concat())
            .map_err(Error::Invalid)?;
        let ulid = derived_id(SessionId::TRIAL_MILLIS, &format!("{} {}", trial.key, task.key));
        let read = || self.runs.planned_session(caller, SessionId::new(table.kind(), ulid));
        let (mut view, mut error) = (read()?, None);
        if buys == Buying::Yes && !view.as_ref().is_some_and(|it| is_whole(it.session(), &table)) {
            error = self.finish(caller, &table, task, ulid, view.take()).err();
            view = read()?;
        }
        let spend = view.as_ref().map(|it| it.session().overview.spend).unwrap_or_default();
        let failure = || {
            let session = view.as_ref()?.session();
            session
                .overview
                .pause_reason
                .clone()
                .or_else(|| session.failures.last()?.how.error.clone())
                .map(Error::Setup)
        };
        let why_not = error.or_else(failure);
        Ok(Progress {
            spend,
            turns: view.as_ref().map_or(0, |it| it.session().turns().count()),
            outcome: view.filter(|it| is_whole(it.session(), &table)).ok_or(why_not),
        })
    }

    fn finish(
        &self,
        caller: &Caller,
        table: &Table,
        task: &Task,
        ulid: ulid::Ulid,
        begun: Option<View>,
    ) -> Result<()> {
        let id = SessionId::new(table.kind(), ulid);
        let drive = |run: Run| run.of_known_session().drive_unwatched();
        if let Some(retries_all) = begun.map(|view| !lacks_only_answers(view.session())) {
            drive(self.runs.resume(
                caller,
                id.into(),
                Resume { retries_all, ..Goal::Owed.into() },
            )?)?;
        } else {
            // A synthesis would make a seat's failure final, so it waits until all have answered.
            let mut first = table.clone();
            first.set_verbatim("synthesize", &[]).map_err(Error::Invalid)?;
            match self.runs.start_table_as(
                caller,
                &first,
                Some(ulid),
                Source::Diff(task.text.into()),
            )? {
                TableStart::Session(run) | TableStart::Review(ReviewStart::Due(run)) => {
                    drive(*run)?
                }
                TableStart::Review(_) => {
                    return Err(Error::Invalid(
                        "Its diff has nothing that a seat would be given.".into(),
                    ));
                }
            }
        }
        let view = self.sessions.read(caller, id.into())?;
        let is_due = Poll::latest(view.session()).is_some_and(|poll| {
            poll.turns_left() == 0
                && !poll.question.synthesize
                && poll.answered().next().is_some()
                && has_all_answers(view.session(), &poll)
        });
        drop(view);
        if is_due && table.is_on("synthesize") {
            drive(self.runs.ask_panel(
                caller,
                &PanelRequest {
                    panel: Some(id.to_string()),
                    synthesize: true,
                    ..PanelRequest::default()
                },
            )?)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Buying {
    Yes,
    No,
}

/// Seats have failed, but each only by giving no answer. That is a result, and is not bought again.
fn lacks_only_answers(session: &Session) -> bool {
    let open_failure = |seat| {
        let failed = session.failures.iter().rfind(|it| it.asked.seat == seat)?;
        session
            .last_turn_of(seat)
            .is_none_or(|(_, turn)| turn.asked.seen < failed.asked.seen)
            .then_some(failed)
    };
    let open = Vec::from_iter((0..session.overview.seats.len()).filter_map(open_failure));
    !open.is_empty() && open.iter().all(|it| it.how.no_answer && !it.how.makes_room())
}

fn has_all_answers(session: &Session, poll: &Poll) -> bool {
    poll.is_judged() || poll.unavailable().next().is_none() || lacks_only_answers(session)
}

/// No provider's failure has left a gap in it.
fn is_whole(session: &Session, table: &Table) -> bool {
    let is_final = lacks_only_answers(session);
    match (session.coverage(), Poll::latest(session)) {
        (Some(coverage), _) => coverage.is_finished && (is_final || !coverage.has_errors),
        (_, Some(poll)) => {
            let has_no_synthesis_to_come =
                is_final && (poll.question.synthesize || poll.answered().next().is_none());
            poll.turns_left() == 0
                && has_all_answers(session, &poll)
                && (poll.synthesis().is_some()
                    || !table.is_on("synthesize")
                    || has_no_synthesis_to_come)
        }
        _ => is_done(session, table) || (is_final && session.overview.open_run().is_none()),
    }
}

/// What its summary marks, or else each seat's last turn. An earlier answer may have been withdrawn.
pub(super) fn answers(session: &Session) -> Vec<String> {
    let marked = |keep: &dyn Fn(&Turn) -> bool| {
        marked_answer(session.turns().rfind(|(_, turn)| keep(turn))?.0.text())
    };
    let poll = Poll::latest(session);
    if poll.as_ref().is_some_and(|it| it.question.synthesize)
        || session.turns().any(|(_, turn)| turn.summary)
    {
        return Vec::from_iter(marked(&|turn| turn.summary));
    }
    let seats = (0..session.overview.seats.len())
        .filter(|_| poll.is_some() || !session.overview.has_failed());
    seats
        .filter_map(|seat| {
            marked(&|turn| turn.asked.seat == seat && session.rules().takes_a_stand(&turn.asked))
        })
        .collect()
}

/// Whether a review's findings are taken after the step that tries to refute them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refuting {
    With,
    Without,
}

/// `None` if no seat's reply could be read.
pub(super) fn findings(session: &Session, refuting: Refuting) -> Option<Vec<Bug>> {
    let review = session
        .review
        .as_deref()
        .filter(|_| session.coverage().is_some_and(|it| it.answers > 0))?;
    let place = |Finding { claim, end_line, is_removed, .. }: &Finding| {
        let hunks = review.change.hunks.iter().filter(|hunk| {
            review.change.files.get(hunk.file).is_some_and(|it| it.path == claim.path)
        });
        let lines = match is_removed {
            true => {
                bugs::place_of_removed(hunks.clone(), claim.line)
                    ..=bugs::place_of_removed(hunks, *end_line)
            }
            false => claim.line..=*end_line,
        };
        Bug { path: claim.path.clone(), lines }
    };
    Some(match refuting {
        Refuting::With => review.standing_findings().into_iter().map(|(_, it)| place(it)).collect(),
        Refuting::Without => review.findings().iter().map(place).collect(),
    })
}

/// What it would cost if nothing broke off, and how long it took. Turns that saw the same messages ran together.
pub(super) fn expense(session: &Session, refuting: Refuting) -> (Spend, u64) {
    let turns = session
        .turns()
        .map(|(_, turn)| turn)
        .filter(|turn| refuting == Refuting::With || !is_verification(&turn.asked.brief));
    let turns = Vec::from_iter(turns);
    let millis = turns
        .chunk_by(|one, next| one.asked.seen == next.asked.seen)
        .filter_map(|together| together.iter().map(|it| it.elapsed_ms).max())
        .sum();
    match refuting {
        Refuting::With => {
            let broken = session.failures.iter().filter(|it| !it.how.no_answer);
            (
                session
                    .overview
                    .spend
                    .minus(Spend::of(broken.flat_map(|it| it.how.wasted.iter().copied()))),
                millis,
            )
        }
        Refuting::Without => {
            (Spend::of(turns.iter().flat_map(|turn| turn.reply.charges())), millis)
        }
    }
}
