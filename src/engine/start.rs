//! Starts a session. Whatever can be checked is checked before anything is written or paid for.

use std::sync::Arc;

use super::journal::Journal;
use super::{Caller, Engine, Error, ModelChoice, Result, Run};
use crate::chat::Provider;
use crate::limits;
use crate::session::event::{Event, PersonaText, Seat, SessionStarted};
use crate::session::{Format, Kind, Opening, Scope, SeatSpec, SessionId, decide, unique_names};
use crate::store::Shelved;

const DEFAULT_MAX_ROUNDS: u32 = 5;

#[derive(Debug, Clone)]
pub struct Start {
    pub kind: Kind,
    pub seats: Vec<String>,
    pub topic: String,
    pub context: String,
    pub files: Vec<String>,
    pub models: ModelChoice,
    pub scope: Option<Scope>,
    /// Zero means the default.
    pub max_rounds: u32,
    /// How many to run now. With zero, only the first seat speaks.
    pub rounds: u32,
}

impl Engine {
    pub fn start(self: &Arc<Self>, caller: &Caller, mut start: Start) -> Result<Run> {
        let work = self.begin_work()?;
        let (format, topic_name) = match start.kind {
            Kind::Meeting | Kind::Local => (Format::Meeting, "The agenda"),
            Kind::Collab => (Format::Collaboration, "The topic"),
        };
        limits::SEATS.check("The number of agents", start.seats.len())?;
        limits::ROUNDS.check("max_rounds", start.max_rounds as usize)?;
        limits::ROUNDS.check("The number of rounds", start.rounds as usize)?;
        if format.is_group() && start.seats.len() < 2 {
            return Err(Error::Invalid("A collaboration needs at least 2 agents. Name another, or hold a meeting with one.".into()));
        }
        let topic = self.admit_message(topic_name, &start.topic)?;
        let context = self.admit("The context", &start.context, limits::CONTEXT)?;
        let files = self.read_files(&start.files, context.len())?;

        let specs =
            start.seats.iter().map(|seat| seat.parse()).collect::<Result<Vec<SeatSpec>, _>>()?;
        if start.kind == Kind::Local {
            start.models.choice.provider = Some(Provider::Claude);
            if specs
                .iter()
                .any(|spec| spec.choice.provider.is_some_and(|named| named != Provider::Claude))
            {
                return Err(Error::Invalid("A local meeting runs on the claude CLI. For another provider, start an ordinary meeting.".into()));
            }
        }
        let seatings = self.seat(caller, &specs, &start.models)?;
        let names =
            unique_names(&seatings.iter().map(|seat| seat.name.clone()).collect::<Vec<_>>());
        let opening = Opening {
            topic: &topic,
            has_context: !context.is_empty() || !files.is_empty(),
            names: &names,
        };
        let mut personas: Vec<PersonaText> = Vec::new();
        let mut seats = Vec::new();
        for (index, seating) in seatings.into_iter().enumerate() {
            let persona =
                personas.iter().position(|known| *known == seating.text).unwrap_or(personas.len());
            if persona == personas.len() {
                personas.push(seating.text);
            }
            let (name, briefing) = (names[index].clone(), format.briefing(opening, index));
            seats.push(Seat {
                name,
                source: seating.source,
                persona,
                target: seating.target,
                briefing,
            });
        }

        let max_rounds = format.is_group().then_some(if start.max_rounds == 0 {
            DEFAULT_MAX_ROUNDS
        } else {
            start.max_rounds
        });
        if let Some(cap) = max_rounds.filter(|cap| start.rounds > *cap) {
            caller.notify(format!(
                "The cap on rounds is {cap}, so the run ends there. Raise max_rounds for more."
            ));
        }
        let scope = start.scope.or(self.config.scope).unwrap_or(caller.default_scope);
        let id = SessionId::new(start.kind, self.new_id());
        let run = decide::first_run(seats.len() as u32, start.rounds, max_rounds);
        let wording = format.wording(opening).into();
        let started = SessionStarted {
            session: id,
            format,
            scope,
            topic,
            context,
            files,
            max_rounds,
            seats,
            personas,
            wording,
        };
        let events: [Event; 2] = [started.into(), run.into()];

        let wheel = self.take_wheel(id)?;
        let journal = Journal::create(self, caller, Shelved { id, scope }, &[], &events)?;
        Ok(Run::new(journal, wheel, caller, work).of_new_session())
    }
}
