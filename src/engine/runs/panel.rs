//! Puts a question to a new panel, or to an earlier one.

use std::sync::Arc;

use super::Runs;
use crate::base::{limits, text};
use crate::engine::access::Reseated;
use crate::engine::admit::Admit;
use crate::engine::runs::start::{NewSession, seat_names};
use crate::engine::seating::files::Readers;
use crate::engine::seating::{Found, PlannedSeat};
use crate::engine::{Caller, Error, ModelChoice, Result, Run, SessionOptions, SessionRef};
use crate::model::{Provider, Target, Tuning};
use crate::persona::{Persona, ROLES_FOLDER};
use crate::session::decide::PersonaUpdate;
use crate::session::event::{Event, Question, WorkPlanned};
use crate::session::format::panel::poll::{FEWEST_TO_CRITIQUE, Poll};
use crate::session::format::panel::question;
use crate::session::{
    Choice, Format, Kind, SeatSpec, Session, decide, is_named_after, name_for_model,
};

const DEFAULT_ROLE: &str = "default";
const DEFAULT_TIMEOUT_SECONDS: f64 = 900.0;
const LONGEST_TIMEOUT_SECONDS: f64 = 86_400.0;
const TOPIC_CHARS: usize = 120;

/// A question, and the panel that it goes to.
#[derive(Debug, Clone, Default)]
pub struct PanelRequest {
    /// May be empty with `panel`, to finish its latest question.
    pub prompt: String,
    pub guidance: &'static str,
    pub context: String,
    pub files: Vec<String>,
    /// Each a provider, with or without a model, or a whole seat.
    pub agents: Vec<String>,
    pub panel: Option<String>,
    /// For the seats that name no persona.
    pub role: Option<String>,
    pub clis: Vec<(Provider, CliOptions)>,
    pub timeout_seconds: Option<f64>,
    pub critique: bool,
    pub rank: bool,
    pub synthesize: bool,
    /// With fewer seats than this, nobody is asked.
    pub min_answers: usize,
    pub roles_folder: Option<String>,
    pub project_roles_folder: Option<String>,
    pub options: SessionOptions,
    /// For seats that name no provider.
    pub models: ModelChoice,
}

/// What a call says about the seats on one agent CLI.
#[derive(Debug, Clone, Default)]
pub struct CliOptions {
    pub role: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub resume: Option<String>,
}

impl PanelRequest {
    fn cli_options(&self, provider: Provider) -> CliOptions {
        let found = self.clis.iter().find(|(cli, _)| *cli == provider);
        found.map(|(_, options)| options.clone()).unwrap_or_default()
    }

    fn role_on(&self, provider: Provider) -> Option<String> {
        self.cli_options(provider).role.or_else(|| self.role.clone())
    }
}

impl Runs {
    pub fn ask_panel(self: &Arc<Self>, caller: &Caller, request: &PanelRequest) -> Result<Run> {
        let work = self.runtime.begin_work(caller)?;
        if crate::child::is_run_by_a_seat() {
            return Err(Error::Denied(
                "A panelist cannot start a panel of its own. Answer the request yourself.".into(),
            ));
        }
        let Some(given) = &request.panel else {
            let planned_seats = self.seat_panel(caller, request)?;
            let names = seat_names(&planned_seats);
            let seats = names.iter().zip(&planned_seats).map(|(name, seat)| (name, &seat.target));
            let question = self.question(caller, request, seats.collect())?;
            let new_session = NewSession {
                kind: Kind::Panel,
                format: Format::of(Kind::Panel),
                options: request.options.clone(),
                max_turns: None,
                topic: text::one_line(&question.text, TOPIC_CHARS),
                context: self.admit_context(caller, &request.context)?,
                files: Vec::new(),
                max_rounds: None,
                planned_seats,
            };
            return self.create(caller, new_session, question::put(question, names.len(), 0), work);
        };
        let mut journal = self.sessions.open(caller, SessionRef::among(given, &[Kind::Panel]))?;
        if !request.agents.is_empty() {
            caller.notify("A panel keeps its seats, so `agents` was not used.");
        }
        if request.models.choice != Choice::default() {
            caller.notify("A panel keeps its models, so `provider` and `model` were not used.");
        }
        let title =
            request.options.title.as_ref().map(|it| self.config.admit_title(it)).transpose()?;
        let seats = journal.session().overview.seats.iter().map(|seat| (&seat.name, &seat.target));
        let question = self.question(caller, request, seats.collect())?;
        let (drive_lock, at) = (self.logs.take_drive_lock(journal.id())?, journal.at());
        let lending = self.lend(caller, &request.options.tools)?;
        if question.text.is_empty()
            || Poll::latest(journal.session()).is_some_and(|it| it.question.text == question.text)
        {
            journal.commit(caller, |session| Ok(decide::retry(session)))?;
        }
        journal.commit(caller, |session| {
            let mut changes = self.reseat(caller, session, request)?;
            self.permit_tools(caller, at, session, &lending)?;
            changes.extend(lending.change(session));
            self.access.permit_changes(caller, session, &changes, at, Reseated::Changed)?;
            self.access.remember_choices(
                at,
                &[&changes[..], &[question.clone().into()]].concat(),
                None,
            );
            let SessionOptions { ticket, create_tickets, .. } = &request.options;
            let ticket = self.effects.bring_ticket(caller, ticket.as_deref())?.map(|(id, _)| id);
            changes
                .extend(decide::plan_work(WorkPlanned { ticket, create_tickets: *create_tickets }));
            changes.extend(self.access.budget_for(caller, at, session, request.options.budget_usd));
            changes.extend(title.as_ref().and_then(|title| decide::set_title(session, title)));
            Ok(question::follow_up(session, changes, question.clone())?)
        })?;
        Ok(Run::new(self, journal, drive_lock, caller, work, lending.toolbox))
    }

    /// A provider that cannot be used is no error here: that is the panelist's answer.
    pub(super) fn seat_panel(
        &self,
        caller: &Caller,
        request: &PanelRequest,
    ) -> Result<Vec<PlannedSeat>> {
        let names = self.config.file().names;
        let mut agents: Vec<String> =
            request.agents.iter().map(|agent| agent.trim().into()).collect();
        agents.retain(|agent| !agent.is_empty());
        let asked_for = &request.models.choice;
        if agents.is_empty() && (asked_for.provider.is_some() || asked_for.model.is_some()) {
            let chosen =
                || self.seating.default_choice(caller, &request.models).map(|it| it.provider);
            let provider = asked_for.provider.map_or_else(chosen, |named| Ok(Some(named)))?;
            agents.extend(provider.map(|provider| provider.name().into()));
        }
        if agents.is_empty() {
            agents.extend(self.config.env.list("ROUNDTABLE_DEFAULT_AGENTS").map(Into::into));
        }
        if agents.is_empty() {
            agents = self.seating.default_panel(caller);
        }
        limits::SEATS.check("The number of agents", agents.len())?;
        let mut personas = Vec::new();
        for agent in agents {
            let (mut spec, role) = match names.choice(agent.trim_start_matches('@')) {
                Ok(choice @ Choice { provider: Some(provider), .. }) => (
                    SeatSpec { persona: agent, choice },
                    Some(request.role_on(provider).unwrap_or_else(|| DEFAULT_ROLE.into())),
                ),
                _ => (SeatSpec::parse(&agent, &names)?, None),
            };
            crate::engine::seating::refuse_live(&spec)?;
            let model =
                spec.choice.provider.and_then(|provider| request.cli_options(provider).model);
            spec.choice.model = spec.choice.model.or(model);
            let persona = self.role(caller, request, role.as_ref().unwrap_or(&spec.persona))?;
            personas.push(Found { spec, persona, is_bare: role.is_some() });
        }
        let mut planned_seats = self.seating.place(caller, personas, &request.models)?;
        for PlannedSeat { target, .. } in &mut planned_seats {
            target.tuning.effort =
                request.cli_options(target.provider).effort.or(target.tuning.effort.take());
        }
        Ok(planned_seats)
    }

    pub(super) fn role(
        &self,
        caller: &Caller,
        request: &PanelRequest,
        name: &str,
    ) -> Result<Persona> {
        limits::NAME.check("A role's name", name.len())?;
        self.access.permit_role(caller, name, request.project_roles_folder.as_deref())?;
        let (env, places) = (&self.config.env, &self.config.places);
        let project =
            request.project_roles_folder.as_deref().or(env.get("ROUNDTABLE_PROJECT_ROLES_DIR"));
        let project = places.resolve_in_project(project.unwrap_or(ROLES_FOLDER));
        let global = request.roles_folder.as_deref().or(env.get("ROUNDTABLE_ROLES_DIR"));
        let global = global
            .map(|folder| places.resolve(folder))
            .or_else(|| Some(env.config_folder()?.join("roles")));
        self.workspace.role(caller, name, std::iter::once(project).chain(global))
    }

    /// A later call may name other models and, with a new question, other roles.
    fn reseat(
        &self,
        caller: &Caller,
        session: &Session,
        request: &PanelRequest,
    ) -> Result<Vec<Event>> {
        let (mut updates, mut events) = (Vec::new(), Vec::new());
        for (seat, seated) in session.overview.seats.iter().enumerate() {
            let provider = seated.target.provider;
            let is_bare = is_named_after(seated.key(), provider.name())
                || is_named_after(&seated.name, &name_for_model(&seated.target));
            let takes_role = is_bare && !request.prompt.trim().is_empty();
            if takes_role && let Some(role) = request.role_on(provider) {
                let (source, text) = self.seating.admit_persona(self.role(caller, request, &role)?);
                updates.push(PersonaUpdate { seat, source, text });
            }
            let CliOptions { model, effort, .. } = request.cli_options(provider);
            let mut target = match model {
                Some(model) => self.config.target(provider, Some(&model), None)?,
                None => seated.target.clone(),
            };
            target.tuning = Tuning { effort, ..Tuning::default() }
                .or(&request.models.tuning)
                .or(&seated.target.tuning);
            self.providers
                .fit(target.clone())
                .notices
                .into_iter()
                .for_each(|notice| caller.notify(notice));
            events.extend(decide::move_seat(session, seat, target));
        }
        events.extend(decide::update_personas(session, updates));
        Ok(events)
    }

    fn question(
        &self,
        caller: &Caller,
        request: &PanelRequest,
        seats: Vec<(&String, &Target)>,
    ) -> Result<Question> {
        let prompt = request.prompt.trim();
        check_enough_seats(seats.len(), request.min_answers)?;

        if request.critique && seats.len() < FEWEST_TO_CRITIQUE {
            caller.notify("A critique needs another seat's answer, so there is none.");
        }

        let terms = Question {
            timeout_ms: timeout_ms(request.timeout_seconds)?,
            critique: request.critique,
            rank: request.rank,
            synthesize: request.synthesize
                || request.options.create_tickets
                || request.options.ticket.is_some(),
            ..Question::default()
        };
        if prompt.is_empty() && request.panel.is_some() {
            if !request.context.trim().is_empty() || !request.files.is_empty() {
                caller.notify("`context` and `files` go with a new prompt, so they were not used.");
            }
            return Ok(Question {
                timeout_ms: request.timeout_seconds.map_or(0, |_| terms.timeout_ms),
                ..terms
            });
        }
        let mut question = Question {
            text: self.config.admit_message("The prompt", prompt)?,
            guidance: request.guidance.into(),
            ..terms
        };
        if request.panel.is_some() && !request.context.trim().is_empty() {
            let context = self.admit_context(caller, &request.context)?;
            question.guidance =
                format!("{}\n\n=== CONTEXT ===\n{context}", request.guidance).trim().into();
        }
        for (cli, options) in &request.clis {
            // Two seats on one CLI cannot both go on with one conversation.
            let seat = seats.iter().find(|(_, target)| target.provider == *cli);
            if let Some(((name, _), id)) = seat.zip(options.resume.as_ref()) {
                question
                    .resume
                    .insert((*name).clone(), self.config.admit("A session id", id, limits::NAME)?);
            }
        }
        let readers = match seats.iter().filter(|(_, target)| target.provider.is_cli()).count() {
            0 => Readers::None,
            clis if clis < seats.len() => Readers::Some,
            _ => Readers::All,
        };
        self.seating.attach_files(caller, &mut question, &request.files, readers)?;
        Ok(question)
    }
}

pub(super) fn check_enough_seats(seats: usize, min_answers: usize) -> Result<()> {
    if seats >= min_answers {
        return Ok(());
    }
    Err(Error::TooFewAnswers(format!(
        "A panel of {seats} cannot give {min_answers} answers, so nobody was asked. Seat more, or ask for fewer."
    )))
}

pub(super) fn timeout_ms(seconds: Option<f64>) -> Result<u64> {
    match seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS) {
        seconds if seconds > 0.0 && seconds <= LONGEST_TIMEOUT_SECONDS => {
            Ok((seconds * 1000.0).ceil() as u64)
        }
        _ => Err(Error::Invalid(format!(
            "`timeout` is in seconds. Give more than 0 and at most {LONGEST_TIMEOUT_SECONDS}."
        ))),
    }
}
