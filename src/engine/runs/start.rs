//! Starts a session. Whatever can be checked is checked before anything is written or paid for.

use std::sync::Arc;

use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Runs;
use crate::approval::Grant;
use crate::base::limits;
use crate::engine::admit::Admit;
use crate::engine::logs::journal::Journal;
use crate::engine::seating::PlannedSeat;
use crate::engine::{Caller, Error, ModelChoice, Result, Run};
use crate::layout::SessionKey;
use crate::model::Provider;
use crate::session::event::{
    ContextFile, Event, PersonaText, Seat, SessionStarted, TitleSet, WorkPlanned,
};
use crate::session::{Format, Kind, Opening, Scope, SeatSpec, SessionId, decide, unique_names};

pub const DEFAULT_MAX_ROUNDS: u32 = 5;

/// A request for a new session, as the caller wrote it.
#[derive(Debug, Clone)]
pub struct Start {
    pub kind: Kind,
    pub format: Format,
    pub seats: Vec<String>,
    pub topic: String,
    pub context: String,
    pub files: Vec<String>,
    pub models: ModelChoice,
    pub options: SessionOptions,
    /// Zero means the default.
    pub max_rounds: u32,
    /// How many to run now. With zero, only the first seat speaks.
    pub rounds: u32,
}

/// What may be said at the start of any kind of session.
#[derive(Debug, Clone, Default)]
pub struct SessionOptions {
    pub scope: Option<Scope>,
    /// Zero for none.
    pub budget_usd: Option<f64>,
    pub origin: Option<String>,
    pub title: Option<String>,
    /// It joins the context, and gets the summary as a comment.
    pub ticket: Option<String>,
    pub create_tickets: bool,
    /// `read`, `none` or the names of MCP servers.
    pub tools: Vec<String>,
    /// If it names none, it has `read` whatever the setting says.
    pub reads_by_default: bool,
    /// For a session that must be started once only.
    pub planned_id: Option<ulid::Ulid>,
}

/// A session that has passed its checks.
pub(super) struct NewSession {
    pub kind: Kind,
    pub format: Format,
    pub options: SessionOptions,
    pub topic: String,
    pub context: String,
    pub files: Vec<ContextFile>,
    pub max_rounds: Option<u32>,
    pub max_turns: Option<u32>,
    pub planned_seats: Vec<PlannedSeat>,
}

impl Runs {
    pub fn start(self: &Arc<Self>, caller: &Caller, start: Start) -> Result<Run> {
        let work = self.runtime.begin_work(caller)?;
        let (rounds, cap) = (
            start.rounds,
            if start.max_rounds == 0 { DEFAULT_MAX_ROUNDS } else { start.max_rounds },
        );
        let new_session = self.new_session(caller, start)?;
        let max_rounds = new_session.format.facts().is_group.then_some(cap);
        if rounds > cap {
            caller.notify(format!(
                "The cap on rounds is {cap}, so the run ends there. Raise max_rounds for more."
            ));
        }
        let run = decide::first_run(
            new_session.format,
            new_session.planned_seats.len() as u32,
            rounds,
            max_rounds,
        );
        self.create(caller, NewSession { max_rounds, ..new_session }, vec![run.into()], work)
    }

    pub(super) fn new_session(&self, caller: &Caller, mut start: Start) -> Result<NewSession> {
        let format = start.format;
        let topic_name = if format.facts().is_group { "The topic" } else { "The agenda" };
        limits::SEATS.check("The number of agents", start.seats.len())?;
        limits::ROUNDS.check("The number of rounds", start.rounds as usize)?;
        limits::ROUNDS.check("max_rounds", start.max_rounds as usize)?;
        if format.facts().is_group && start.kind != Kind::Team {
            check_group(&start.seats)?;
        }
        let topic = self.config.admit_message(topic_name, &start.topic)?;
        let context = self.admit_context(caller, &start.context)?;
        let files = self.seating.read_files(caller, &start.files, context.len())?;

        let names = self.config.file().names;
        let specs = start
            .seats
            .iter()
            .map(|seat| SeatSpec::parse(seat, &names))
            .collect::<Result<Vec<_>, _>>()?;
        if start.kind == Kind::Local {
            start.models.choice.provider = Some(Provider::CLAUDE);
            if specs
                .iter()
                .any(|spec| spec.choice.provider.is_some_and(|named| named != Provider::CLAUDE))
            {
                return Err(Error::Invalid(
                    "A local meeting runs on the claude CLI. For another provider, start an \
                     ordinary meeting."
                        .into(),
                ));
            }
        }
        let planned_seats = self.seating.seat(caller, &specs, &start.models, format.facts())?;
        Ok(NewSession {
            kind: start.kind,
            format,
            options: start.options,
            topic,
            context,
            files,
            max_rounds: None,
            max_turns: None,
            planned_seats,
        })
    }

    pub(super) fn admit_context(&self, caller: &Caller, context: &str) -> Result<String> {
        let context = self.config.admit("The context", context, limits::CONTEXT)?;
        Ok(if context.is_empty() { context } else { caller.masked("the context", &context) })
    }

    /// Writes the new session's log, with `first` as the events that open its run.
    pub(super) fn create(
        self: &Arc<Self>,
        caller: &Caller,
        new_session: NewSession,
        first: Vec<Event>,
        work: TaskTrackerToken,
    ) -> Result<Run> {
        let NewSession {
            kind,
            format,
            options,
            topic,
            context,
            files,
            max_rounds,
            max_turns,
            planned_seats,
        } = new_session;
        let lending =
            self.lend_at_start(caller, &options, planned_seats.iter().map(|seat| &seat.target))?;
        let (ticket, ticket_text) =
            self.effects.bring_ticket(caller, options.ticket.as_deref())?.unzip();
        let plan =
            decide::plan_work(WorkPlanned { ticket, create_tickets: options.create_tickets });
        let context = match ticket_text {
            Some(ticket) => format!("{context}\n\n{ticket}").trim().into(),
            None => context,
        };
        let origin = options
            .origin
            .map(|origin| self.config.admit("`origin`", origin.trim(), limits::NAME))
            .transpose()?;
        let title = options.title.map(|title| self.config.admit_title(&title)).transpose()?;
        let title = title.map(|title| TitleSet { title }.into());
        let budget_micro_usd = if format.facts().is_group {
            decide::budget(options.budget_usd.unwrap_or(self.config.budget_usd))
        } else {
            None
        };
        let scope = options.scope.unwrap_or(self.access.default_scope(caller));
        for seat in &planned_seats {
            self.access.permit_seat(caller, &seat.name, &seat.text, &seat.target, scope)?;
        }
        if !format.facts().has_independent_seats {
            for seat in &planned_seats {
                self.seating.fetch_model(caller, &seat.target)?;
            }
        }

        let names = seat_names(&planned_seats);
        let wanted_keys =
            planned_seats.iter().map(|seat| seat.key.as_ref().unwrap_or(&seat.name).clone());
        let keys = unique_names(&wanted_keys.collect::<Vec<_>>());
        let has_context = !context.is_empty() || !files.is_empty();
        let opening = Opening { topic: &topic, has_context, names: &names };
        let mut personas: Vec<PersonaText> = Vec::new();
        let mut seats = Vec::new();
        for (index, PlannedSeat { source, text, target, .. }) in
            planned_seats.into_iter().enumerate()
        {
            let persona =
                personas.iter().position(|known| *known == text).unwrap_or(personas.len());
            if persona == personas.len() {
                personas.push(text);
            }
            let (name, briefing) = (names[index].clone(), format.rules().briefing(opening, index));
            let key = Some(keys[index].clone()).filter(|key| *key != name);
            seats.push(Seat { name, key, source, persona, target, briefing });
        }

        let id = SessionId::new(kind, options.planned_id.unwrap_or_else(|| self.logs.new_id()));
        let wording = format.rules().wording(opening).into();
        let started = SessionStarted {
            escapes_dense_markup: true,
            session: id,
            format,
            scope,
            topic,
            context,
            files,
            max_rounds,
            max_turns,
            budget_micro_usd,
            origin,
            seats,
            personas,
            wording,
        };
        let events: Vec<Event> = std::iter::once(started.into())
            .chain(title)
            .chain(plan)
            .chain(lending.lent.map(Into::into))
            .chain(first)
            .collect();

        let drive_lock = self.logs.take_drive_lock(id)?;
        // Whoever had the same plan may have come and gone since the caller looked for it.
        if options.planned_id.is_some() && self.logs.store().find(id).is_some() {
            return Err(Error::Busy(id));
        }
        let at = SessionKey { id, scope };
        let chosen = Vec::from_iter(events.iter().flat_map(|it| Grant::chosen_by(it, id, scope)));
        let journal = Journal::create(&self.logs, caller, at, &[], events)?;
        self.access.remember(chosen);
        caller.note_use(id);
        self.spending.warn_of_unpriced(caller, &journal.session().overview, &self.providers);
        Ok(Run::new(self, journal, drive_lock, caller, work, lending.toolbox).of_new_session())
    }
}

pub(in crate::engine) fn seat_names(planned_seats: &[PlannedSeat]) -> Vec<String> {
    unique_names(&planned_seats.iter().map(|seat| seat.name.clone()).collect::<Vec<_>>())
}

pub(super) fn check_group(seats: &[String]) -> Result<()> {
    const TOO_FEW: &str =
        "A collaboration needs at least 2 agents. Name another, or hold a meeting with one.";
    if seats.len() < 2 { Err(Error::Invalid(TOO_FEW.into())) } else { Ok(()) }
}
