//! Makes a session that folds out of the events that survived damage.

use ulid::Ulid;

use super::Upkeep;
use crate::engine::logs::append::drafts;
use crate::engine::{Caller, Error, Result};
use crate::layout::SessionKey;
use crate::log::{Problem, Record};
use crate::model::{Provider, Target};
use crate::projection::{decode, meta};
use crate::session::event::{
    Event, Halt, LogRepaired, PersonaChanged, PersonaText, Seat, SessionEnded, SessionStarted,
    TurnFailed, TurnStarted,
};
use crate::session::event::{StepTaken, TurnCompleted};
use crate::session::{Format, Opening, Session, outcome};

const LOST: &str = "(lost to damage)";

/// Events that fold without a fault, and the session that they give.
pub(super) struct Reassembled {
    pub records: Vec<Record>,
    pub session: Session,
    /// How many events are known to be missing.
    pub lost: u64,
}

/// Takes the surviving events in order, and fills the gaps that would stop a fold.
struct Reassembler<'a> {
    upkeep: &'a Upkeep,
    caller: &'a Caller,
    reassembled: Reassembled,
}

impl Upkeep {
    /// `unreadable` is the number of lines that held no event.
    pub(super) fn reassemble(
        &self,
        caller: &Caller,
        at: SessionKey,
        survivors: Vec<Record>,
        unreadable: u64,
    ) -> Result<Reassembled> {
        let gaps =
            survivors.last().map_or(0, |last| last.seq.saturating_sub(survivors.len() as u64));
        let mut survivors = survivors.into_iter().peekable();
        let is_start = |record: &Record| matches!(decode(record), Ok(Event::SessionStarted(_)));
        let found = survivors.next_if(is_start);
        let is_headless = found.is_none();
        let survivors: Vec<Record> = survivors.collect();
        let first = match found {
            Some(first) => first,
            None => {
                self.record(caller, &stand_in_start(at, &survivors)?, survivors.first(), None)?
            }
        };
        let session = match decode(&first) {
            Ok(Event::SessionStarted(started)) => Session::start(&meta(&first), started).ok(),
            _ => None,
        };
        let reassembled = Reassembled {
            session: session.ok_or_else(unrepairable)?,
            records: vec![first],
            lost: gaps.max(unreadable),
        };

        let mut reassembler = Reassembler { upkeep: self, caller, reassembled };
        survivors.into_iter().try_for_each(|record| reassembler.add(record))?;
        if reassembler.reassembled.lost > 0 {
            reassembler.insert(
                &LogRepaired { lost: reassembler.reassembled.lost }.into(),
                None,
                None,
            )?;
        }
        // Going on without the topic and the personas would only look like the same session.
        if is_headless && !reassembler.reassembled.session.overview.ended {
            reassembler.insert(&SessionEnded { abandoned: false }.into(), None, None)?;
        }
        let mut reassembled = reassembler.reassembled;
        let last = reassembled.records.len() as u64;
        let place = |(seq, record): (u64, Record)| {
            if record.seq != seq || (record.more && seq == last) {
                record.renumbered(seq)
            } else {
                record
            }
        };
        reassembled.records = (1..).zip(reassembled.records).map(place).collect();
        Ok(reassembled)
    }

    /// A new event, dated like `neighbour`.
    fn record(
        &self,
        caller: &Caller,
        event: &Event,
        neighbour: Option<&Record>,
        id: Option<Ulid>,
    ) -> Result<Record> {
        let mut draft = drafts(&self.logs, caller, std::slice::from_ref(event))?
            .pop()
            .ok_or_else(unrepairable)?;
        (draft.id, draft.at) =
            (id.unwrap_or(draft.id), neighbour.map_or(draft.at, |neighbour| neighbour.at));
        draft.into_record(0).ok_or_else(unrepairable)
    }
}

impl Reassembler<'_> {
    fn add(&mut self, record: Record) -> Result<()> {
        let event = match decode(&record) {
            Ok(event) => event,
            Err(problem) => {
                match problem {
                    Problem::Newer(_) => self.reassembled.records.push(record),
                    Problem::Damage(_) => self.reassembled.lost += 1,
                }
                return Ok(());
            }
        };
        let session = &self.reassembled.session;
        match &event {
            // The seat speaks again, so its open turn must have lost its end.
            Event::TurnStarted(turn) => {
                let stale = session
                    .open_turns
                    .iter()
                    .find(|asked| session.seat_name(asked.seat) == turn.seat);
                if let Some(failed) =
                    stale.map(|asked| outcome::drop_turn(session, asked, Halt::Failed))
                {
                    let failed = TurnFailed { error: Some(LOST.into()), ..failed };
                    self.insert(&failed.into(), Some(&record), None)?;
                }
            }
            // The reply was paid for, so it gets back the start that it lost.
            Event::TurnCompleted(TurnCompleted { seat, turn, .. })
            | Event::StepTaken(StepTaken { seat, turn, .. })
                if session.open_turn_with(*turn).is_none() =>
            {
                let max_tokens =
                    self.upkeep.config.max_tokens.unwrap_or(crate::provider::UNKNOWN_MODEL_CAP);
                let started = TurnStarted {
                    seat: seat.clone(),
                    tools: Vec::new(),
                    continues: None,
                    brief: Default::default(),
                    max_tokens,
                    target: None,
                };
                self.insert(&started.into(), Some(&record), Some(*turn))?;
            }
            // Personas are numbered in order, so a lost one must leave its place filled.
            Event::PersonaChanged(change) => {
                let known = change.persona.saturating_add(change.text.is_none().into());
                for persona in (session.personas.len()..known).take(self.reassembled.lost as usize)
                {
                    let (seat, text) = (change.seat.clone(), Some(lost_persona()));
                    self.insert(
                        &PersonaChanged { seat, persona, text, source: None }.into(),
                        Some(&record),
                        None,
                    )?;
                }
            }
            _ => {}
        }
        self.push(record, &event);
        Ok(())
    }

    fn insert(
        &mut self,
        event: &Event,
        neighbour: Option<&Record>,
        id: Option<Ulid>,
    ) -> Result<()> {
        let record = self.upkeep.record(self.caller, event, neighbour, id)?;
        self.push(record, event);
        Ok(())
    }

    fn push(&mut self, record: Record, event: &Event) {
        match self.reassembled.session.evolve(&meta(&record), event) {
            Ok(()) => self.reassembled.records.push(record),
            Err(_) => self.reassembled.lost += 1,
        }
    }
}

/// In place of a lost first event: just enough for the surviving turns to be read.
fn stand_in_start(at: SessionKey, survivors: &[Record]) -> Result<Event> {
    let mut names: Vec<String> = Vec::new();
    for event in survivors.iter().flat_map(decode::<Event>) {
        if let Event::TurnCompleted(turn) = event
            && !names.contains(&turn.seat)
        {
            names.push(turn.seat);
        }
    }
    if names.is_empty() {
        return Err(unrepairable());
    }
    let format = Format::of(at.id.kind);
    let target = Target::new(Provider::OPENAI_COMPATIBLE, LOST);
    let seat = |name: &String| Seat {
        key: None,
        name: name.clone(),
        source: String::new(),
        persona: 0,
        target: target.clone(),
        briefing: String::new(),
    };
    Ok(Event::from(SessionStarted {
        escapes_dense_markup: true,
        session: at.id,
        format,
        scope: at.scope,
        topic: LOST.into(),
        context: String::new(),
        files: Vec::new(),
        max_rounds: None,
        max_turns: None,
        budget_micro_usd: None,
        origin: None,
        seats: names.iter().map(seat).collect(),
        personas: vec![lost_persona()],
        wording: format
            .rules()
            .wording(Opening { topic: LOST, has_context: false, names: &names })
            .into(),
    }))
}

fn lost_persona() -> PersonaText {
    PersonaText { frontmatter: String::new(), body: LOST.into() }
}

fn unrepairable() -> Error {
    Error::Damaged(
        "It holds no turn that can be saved. Restore it from git, or delete it with `roundtable \
         rm`."
            .into(),
    )
}
