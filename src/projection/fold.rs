//! Keeps a state in step with a session's log.

use serde::{Deserialize, Serialize};

use crate::event::{Meta, Payload};
use crate::log::{self, Cursor, Ending, Fault, Log, LogError, Problem, Record};
use crate::session::event::{Event, SessionStarted};
use crate::session::{Overview, Session};

pub trait Fold: Sized {
    fn start(meta: &Meta, started: SessionStarted) -> Result<Self, &'static str>;
    fn evolve(&mut self, meta: &Meta, event: &Event) -> Result<(), &'static str>;
}

impl Fold for Session {
    fn start(meta: &Meta, started: SessionStarted) -> Result<Self, &'static str> {
        Self::start(meta, started)
    }

    fn evolve(&mut self, meta: &Meta, event: &Event) -> Result<(), &'static str> {
        self.evolve(meta, event)
    }
}

impl Fold for Overview {
    fn start(meta: &Meta, started: SessionStarted) -> Result<Self, &'static str> {
        Ok(Self::start(meta, &started))
    }

    fn evolve(&mut self, meta: &Meta, event: &Event) -> Result<(), &'static str> {
        self.evolve(meta, event);
        Ok(())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Folded<S> {
    pub state: S,
    pub cursor: Cursor,
    /// The first event that was skipped though it is not optional.
    #[serde(skip)]
    unknown: Option<Fault>,
    #[serde(skip)]
    damage: Option<Fault>,
}

impl<S: Fold> Folded<S> {
    /// Fails only if not even the first event can be read.
    pub fn load(log: &Log) -> Result<Self, LogError> {
        let (mut state, mut cursor, mut unknown) = (None::<S>, Cursor::default(), None);
        let ending = log.read(&mut cursor, |record: Record, line| match &mut state {
            Some(state) => apply(state, &mut unknown, record, line),
            None => start(record).map(|started| state = Some(started)),
        })?;
        match (state, ending) {
            (Some(state), ending) => Ok(Self { state, cursor, unknown, damage: damage(ending) }),
            (None, Some(Ending::Torn(fault) | Ending::Damaged(fault))) => Err(log.faulty(fault)),
            (None, _) => {
                Err(log.faulty(Fault {
                    line: 1,
                    problem: Problem::Damage("the file is empty".into()),
                }))
            }
        }
    }

    /// Reads what is new. Returns true if the file had been replaced and was folded afresh.
    pub fn catch_up(&mut self, log: &Log) -> Result<bool, LogError> {
        let Self { state, unknown, cursor, .. } = self;
        let ending = log.read(cursor, |record, line| apply(state, unknown, record, line))?;
        let replaced = ending.is_none();
        if replaced {
            *self = Self::load(log)?;
        } else {
            self.damage = damage(ending);
        }
        Ok(replaced)
    }

    /// Why the log takes no new events, if it does not.
    pub fn fault(&self) -> Option<&Fault> {
        self.unknown.as_ref().or(self.damage.as_ref())
    }
}

fn damage(ending: Option<Ending>) -> Option<Fault> {
    match ending? {
        Ending::Damaged(fault) => Some(fault),
        Ending::Clean | Ending::Torn(_) => None,
    }
}

fn start<S: Fold>(record: Record) -> Result<S, Problem> {
    match decode(&record)? {
        Event::SessionStarted(started) => {
            S::start(&meta(record), started).map_err(|why| Problem::Damage(why.into()))
        }
        _ => Err(Problem::Damage("the first event is not `session_started`".into())),
    }
}

fn apply<S: Fold>(
    state: &mut S,
    unknown: &mut Option<Fault>,
    record: Record,
    line: u64,
) -> Result<(), Problem> {
    match decode(&record) {
        Ok(event) => state.evolve(&meta(record), &event).map_err(|why| Problem::Damage(why.into())),
        Err(Problem::Newer(_)) if record.optional && record.version <= log::VERSION => Ok(()),
        Err(problem @ Problem::Newer(_)) => {
            unknown.get_or_insert(Fault { line, problem });
            Ok(())
        }
        Err(damage) => Err(damage),
    }
}

fn decode(record: &Record) -> Result<Event, Problem> {
    if record.version > log::VERSION {
        return Err(Problem::newer_envelope(record.version));
    }
    let kind = || crate::text::one_line(&record.kind, 60);
    let decoded = Event::decode(&record.kind, record.data());
    let decoded = decoded
        .ok_or_else(|| Problem::Newer(format!("an event of the unknown type `{}`", kind())))?;
    decoded.map_err(|error| match log::json_problem(&error) {
        // A provider or a format that a later version added.
        why if why.starts_with("unknown variant") => Problem::Newer(format!("an {why}")),
        why => Problem::Damage(format!("it is not a whole `{}` event ({why})", kind())),
    })
}

fn meta(Record { seq, id, at, by, .. }: Record) -> Meta {
    Meta { seq, id, at, by }
}
