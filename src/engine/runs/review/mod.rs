//! Starts the review of a change, unless that very review has been paid for.

mod check;
mod select;
mod source;

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
pub use source::Source;
use source::Taker;

use super::Runs;
use super::panel::PanelRequest;
use super::start::NewSession;
use crate::base::{limits, text};
use crate::engine::admit::Admit;
use crate::engine::logs::derived_id;
use crate::engine::seating::PlannedSeat;
use crate::engine::{Caller, Error, ModelChoice, Result, Run, SessionOptions, View};
use crate::layout::Repository;
use crate::session::decide::{self, Goal};
use crate::session::format::review::events::{ChangeTaken, LeftOut};
use crate::session::{Format, Kind, SessionId};
use crate::workspace::settings::EFFORT;

const ROLE: &str = "builtin:change-reviewer";
/// More than this in one prompt, and models miss what is in its middle.
const MOST_BYTES: usize = 120_000;
/// The rest of a window is for what the seat reads and writes.
const BYTES_PER_WINDOW_TOKEN: usize = 1;
const HUNK_BYTES: usize = 8000;
/// For another process to look for the same review, and to start it.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(30);

/// A change, and who is to review it.
#[derive(Debug, Clone, Default)]
pub struct ReviewRequest {
    pub source: Source,
    pub agents: Vec<String>,
    pub focus: String,
    pub skips_verifying: bool,
    /// Pays for it again.
    pub is_fresh: bool,
    pub min_answers: usize,
    pub timeout_seconds: Option<f64>,
    pub options: SessionOptions,
    pub models: ModelChoice,
}

/// What asking for a review has led to.
pub enum ReviewStart {
    /// No seat would get anything but these names.
    Empty(Vec<LeftOut>),
    /// It was made before.
    Known(Box<View>),
    /// It has yet to be driven.
    Due(Box<Run>),
}

impl Runs {
    pub fn review(
        self: &Arc<Self>,
        caller: &Caller,
        request: &ReviewRequest,
    ) -> Result<ReviewStart> {
        let work = self.runtime.begin_work(caller)?;
        if crate::child::is_run_by_a_seat() {
            return Err(Error::Denied(
                "A seat cannot start a review of its own. Review the change yourself.".into(),
            ));
        }
        let timeout_ms = super::panel::timeout_ms(request.timeout_seconds)?;
        let (name, mut change) = self.runtime.block_on(self.take_change(caller, request))?;
        if change.hunks.is_empty() {
            return Ok(ReviewStart::Empty(change.left_out));
        }
        let seating = PanelRequest {
            agents: request.agents.clone(),
            role: Some(ROLE.into()),
            models: request.models.clone(),
            ..PanelRequest::default()
        };
        let planned_seats = self.seat_panel(caller, &seating)?;
        super::panel::check_enough_seats(planned_seats.len(), request.min_answers)
            .map_err(|why| Error::Invalid(why.to_string()))?;
        let room = |seat: &PlannedSeat| {
            self.providers
                .window(&seat.target)
                .map_or(MOST_BYTES, |it| MOST_BYTES.min(it as usize * BYTES_PER_WINDOW_TOKEN))
        };
        change.room = planned_seats.iter().map(room).collect();
        let smallest = change.room.iter().copied().fold(HUNK_BYTES, usize::min);
        change.hunks = change
            .hunks
            .into_iter()
            .flat_map(
                |hunk| if hunk.text.len() > smallest { hunk.split(smallest) } else { vec![hunk] },
            )
            .collect();
        (change.verifies, change.timeout_ms) = (!request.skips_verifying, timeout_ms);
        change.key = self.key_of(caller, &change, &planned_seats, &request.options)?;

        // Or two who ask at once would both find nothing, and both pay.
        let lookup = SessionId::new(Kind::Review, derived_id(0, &change.key));
        let _lookup = self.logs.await_drive_lock(lookup, LOOKUP_PATIENCE)?;
        if let Some(known) = self.reviewed_before(caller, &change.key).filter(|_| !request.is_fresh)
        {
            let (id, session) = (known.session().overview.id, known.session());
            if request.options.title.is_some() {
                caller.notify("It keeps its title. `roundtable title` gives it another.");
            }
            let can_do_better = |it: crate::session::format::review::outcome::Coverage| {
                !it.is_finished
                    || it.has_errors
                    || (!it.is_complete(request.min_answers) && !it.absent.is_empty())
            };
            if !session.coverage().is_some_and(can_do_better) {
                caller.notify(format!("This change has had this review, as {id}, so nothing was paid. `fresh` (--fresh) asks again."));
                return Ok(ReviewStart::Known(known.into()));
            }
            if !session.overview.ended {
                drop(known);
                caller.notify(format!(
                    "This review was begun as {id}. Only what it lacks is asked for."
                ));
                let resume = crate::engine::Resume {
                    budget_usd: request.options.budget_usd,
                    ..Goal::Owed.into()
                };
                return match self.resume(caller, id.into(), resume) {
                    Err(over @ Error::Refused(decide::Refusal::OverBudget(..))) => {
                        caller.notify(over.to_string());
                        Ok(ReviewStart::Known(self.sessions.read(caller, id.into())?.into()))
                    }
                    run => Ok(ReviewStart::Due(run?.into())),
                };
            }
            // Whoever ended it may have died before syncing, and a power loss would open it again.
            known.journal().log.sync()?;
        }
        let on = change.branch.iter().map(|branch| format!(" on {branch}"));
        let new_session = NewSession {
            kind: Kind::Review,
            format: Format::of(Kind::Review),
            options: SessionOptions {
                create_tickets: false,
                reads_by_default: true,
                ..request.options.clone()
            },
            topic: self.config.secrets.scrub(format!("Review of {name}{}", String::from_iter(on))),
            context: String::new(),
            files: Vec::new(),
            max_rounds: None,
            max_turns: None,
            planned_seats,
        };
        let run = decide::open_ended(0, change.room.len() as u32);
        Ok(ReviewStart::Due(
            self.create(caller, new_session, vec![change.into(), run.into()], work)?.into(),
        ))
    }

    fn project_as_seen_by(&self, caller: &Caller) -> Result<crate::toolbox::View> {
        crate::toolbox::View::new(&self.config, &self.access.hidden_from(caller)).map_err(|why| {
            Error::Invalid(format!("{why} Start roundtable in the project's folder."))
        })
    }

    /// For a review that comes later. By then `HEAD~1` may exist, so only the name is looked up.
    pub(super) fn check_base(&self, caller: &Caller, base: &str) -> Result<()> {
        let (view, name) =
            (self.project_as_seen_by(caller)?, base.split(['~', '^']).next().unwrap_or(base));
        self.runtime.block_on(async { Taker::new(caller, &view).await?.commit(name).await })?;
        Ok(())
    }

    /// With a few words for it.
    async fn take_change(
        &self,
        caller: &Caller,
        request: &ReviewRequest,
    ) -> Result<(String, ChangeTaken)> {
        let view = self.project_as_seen_by(caller)?;
        let taker = Taker::new(caller, &view).await?;
        if Repository::around(&view.root).is_some_and(|it| it.here.root != view.root) {
            caller.notify("The project is a part of its repository. Only changes within it are reviewed, and paths start from it.");
        }
        let mut taken = taker.take(&request.source).await?;
        for (label, text) in [
            ("The project's rules for reviews", taken.rules.take().unwrap_or_default()),
            ("Look above all at this", request.focus.clone()),
        ] {
            let text =
                caller.masked(label, &self.config.admit(label, text.trim(), limits::GUIDANCE)?);
            taken
                .change
                .guidance
                .extend((!text.is_empty()).then(|| format!("{label}:\n{text}\n\n")));
        }
        Ok((std::mem::take(&mut taken.name), taker.select(taken).await?))
    }

    fn key_of(
        &self,
        caller: &Caller,
        change: &ChangeTaken,
        seats: &[PlannedSeat],
        options: &SessionOptions,
    ) -> Result<String> {
        // Each review changes the store.
        let left_out = Vec::from_iter(change.left_out.iter().filter(|it| it.why != select::STORE));
        let mut seats = Vec::from_iter(
            seats.iter().map(|seat| serde_json::json!([seat.text, seat.target]).to_string()),
        );
        seats.sort();
        let tools = Some(&options.tools).filter(|named| !named.is_empty() && **named != ["read"]);
        let effort = self.workspace.setting(caller, &EFFORT, None)?.effective().1.clone();
        let terms = (change.verifies, effort, tools, &options.ticket);
        let all = (
            &change.files,
            &change.hunks,
            &change.credentials,
            left_out,
            &change.guidance,
            seats,
            terms,
        );
        Ok(text::hex(&Sha256::digest(serde_json::to_vec(&all).unwrap_or_default())[..16]))
    }

    /// Only one that was made here: a change could bring a review that passes it.
    fn reviewed_before(&self, caller: &Caller, key: &str) -> Option<View> {
        let all = self.sessions.list(&caller.detached(), &[Kind::Review]).ok()?;
        let same = all.iter().filter(|(it, condition)| {
            it.review_key.as_deref() == Some(key)
                && it.parent.is_none()
                && condition.fault.is_none()
        });
        same.filter_map(|(it, _)| self.sessions.read(caller, it.id.into()).ok()).find(|view| {
            let own =
                self.logs.approvals().records_written_here(&view.journal().log, &caller.actor.user);
            let own: std::collections::HashSet<_> =
                own.iter().map(|record| record.json()).collect();
            view.records().iter().all(|record| own.contains(record.json()))
        })
    }
}
