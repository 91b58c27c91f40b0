//! Keeps a state in step with a session's log.

use crate::base::event::{Meta, Payload};
use crate::log;
use crate::log::{Cursor, Ending, Fault, Log, LogError, Problem, Record, Sink};

use crate::session::event::{Event, SessionStarted};
use crate::session::{Overview, Session};

/// A state that is built from a session's events.
pub trait Fold: Sized {
    fn start(meta: &Meta, started: SessionStarted) -> Result<Self, &'static str>;
    fn evolve(&mut self, meta: &Meta, event: &Event) -> Result<(), &'static str>;
    /// Gets every event that was folded or skipped.
    fn keep(&mut self, _record: Record) {}
}

/// A session with the events that it was folded from, which forks copy.
#[derive(Debug, Clone)]
pub struct History {
    pub session: Session,
    pub records: Vec<Record>,
}

impl Fold for History {
    fn start(meta: &Meta, started: SessionStarted) -> Result<Self, &'static str> {
        Ok(Self { session: Session::start(meta, started)?, records: Vec::new() })
    }

    fn evolve(&mut self, meta: &Meta, event: &Event) -> Result<(), &'static str> {
        self.session.evolve(meta, event)
    }

    fn keep(&mut self, record: Record) {
        self.records.push(record);
    }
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

/// A state, and how far into its log it has been built.
#[derive(Debug, Clone)]
pub struct Folded<S> {
    pub state: S,
    pub cursor: Cursor,
    /// The first event that was skipped though it is not optional.
    unknown: Option<Fault>,
    ending: Option<Ending>,
}

impl<S: Fold> Folded<S> {
    /// Fails only if not even the first event can be read.
    pub fn load(log: &Log) -> Result<Self, LogError> {
        let mut cursor = Cursor::default();
        let folded = Self::fold(log, |sink| Ok(log.read(&mut cursor, sink)?))?;
        Ok(Self { cursor, ..folded })
    }

    /// The state after the event `until`, from bytes that `log` only names in errors.
    pub fn from_bytes(log: &Log, bytes: &[u8], until: u64) -> Result<Self, LogError> {
        Self::fold(log, |sink| {
            let mut is_past = false;
            let ending = log::read_bytes(bytes, |record: Record, line| {
                is_past |= record.seq >= until;
                if record.seq <= until { sink(record, line) } else { Ok(()) }
            });
            Ok(Some(if is_past { Ending::Clean } else { ending }))
        })
    }

    pub fn from_records(log: &Log, records: &[Record]) -> Result<Self, LogError> {
        Self::fold(log, |sink| {
            let fault = (1..).zip(records).find_map(|(line, record)| {
                sink(record.clone(), line).err().map(|problem| Fault { line, problem })
            });
            Ok(Some(fault.map_or(Ending::Clean, Ending::Damaged)))
        })
    }

    fn fold(
        log: &Log,
        read: impl FnOnce(&mut dyn Sink) -> Result<Option<Ending>, LogError>,
    ) -> Result<Self, LogError> {
        let (mut state, mut unknown) = (None::<S>, None);
        let ending = read(&mut |record: Record, line| match &mut state {
            Some(state) => apply(state, &mut unknown, record, line),
            None => start(record).map(|started| state = Some(started)),
        })?;
        match (state, ending) {
            (Some(state), ending) => Ok(Self { state, cursor: Cursor::default(), unknown, ending }),
            (None, Some(Ending::Torn(fault) | Ending::Damaged(fault))) => Err(log.faulty(fault)),
            (None, _) => {
                Err(log.faulty(Fault {
                    line: 1,
                    problem: Problem::Damage("the file is empty".into()),
                }))
            }
        }
    }

    /// Reads what is new. Returns false, having read nothing, if the file has been replaced.
    pub fn read_on(&mut self, log: &Log) -> Result<bool, LogError> {
        if log.file().stamp() == Some(self.cursor.stamp) {
            return Ok(true);
        }
        let Self { state, unknown, cursor, .. } = self;
        let ending = log.read(cursor, |record, line| apply(state, unknown, record, line))?;
        Ok(ending.map(|ending| self.ending = Some(ending)).is_some())
    }

    /// Goes on from a state that was folded, without a fault, as far as `cursor`.
    pub fn resume(state: S, cursor: Cursor, log: &Log) -> Result<Self, LogError> {
        let mut folded = Self { state, cursor, unknown: None, ending: None };
        if folded.read_on(log)? { Ok(folded) } else { Self::load(log) }
    }

    pub fn torn_tail(&self) -> Option<&Fault> {
        match &self.ending {
            Some(Ending::Torn(fault)) => Some(fault),
            _ => None,
        }
    }

    /// Why the log takes no new events, if it does not.
    pub fn fault(&self) -> Option<&Fault> {
        match &self.ending {
            Some(Ending::Damaged(fault)) => Some(self.unknown.as_ref().unwrap_or(fault)),
            _ => self.unknown.as_ref(),
        }
    }
}

fn start<S: Fold>(record: Record) -> Result<S, Problem> {
    let Event::SessionStarted(started) = decode(&record)? else {
        return Err(Problem::Damage("the first event is not `session_started`".into()));
    };
    let mut state = S::start(&meta(&record), started).map_err(|why| Problem::Damage(why.into()))?;
    state.keep(record);
    Ok(state)
}

fn apply<S: Fold>(
    state: &mut S,
    unknown: &mut Option<Fault>,
    record: Record,
    line: u64,
) -> Result<(), Problem> {
    match decode_unless_optional(&record) {
        Ok(Some(event)) => {
            state.evolve(&meta(&record), &event).map_err(|why| Problem::Damage(why.into()))?
        }
        Ok(None) => {}
        Err(problem @ Problem::Newer(_)) => _ = unknown.get_or_insert(Fault { line, problem }),
        Err(damage) => return Err(damage),
    }
    state.keep(record);
    Ok(())
}

/// `None` for an event of a later version that says it may be skipped.
pub fn decode_unless_optional<E: Payload>(record: &Record) -> Result<Option<E>, Problem> {
    match decode(record) {
        Err(Problem::Newer(_)) if record.optional && record.version <= log::VERSION => Ok(None),
        decoded => decoded.map(Some),
    }
}

pub fn decode<E: Payload>(record: &Record) -> Result<E, Problem> {
    if record.version > log::VERSION {
        return Err(Problem::newer_envelope(record.version));
    }
    let kind = || crate::base::text::one_line(&record.kind, 60);
    let decoded = E::decode(&record.kind, record.data());
    let decoded = decoded
        .ok_or_else(|| Problem::Newer(format!("an event of the unknown type `{}`", kind())))?;
    decoded.map_err(|error| match log::json_problem(&error) {
        // A provider or a format that a later version added.
        why if why.starts_with("unknown variant") => Problem::Newer(format!("an {why}")),
        why => Problem::Damage(format!("it is not a whole `{}` event ({why})", kind())),
    })
}

pub fn meta(record: &Record) -> Meta {
    Meta { seq: record.seq, id: record.id, at: record.at, by: record.by.clone() }
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};
    use ulid::Ulid;

    use super::*;
    use crate::base::identity::Actor;
    use crate::base::time::Time;
    use crate::log::Draft;

    /// The events of a later build.
    mod later {
        use super::{Deserialize, Serialize};
        use crate::base::event::events;

        events! {
            optional Hint = "hint",
            required Rule = "rule",
        }

        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub struct Hint {}

        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub struct Rule {}
    }

    fn written(event: impl Into<later::Event>) -> Record {
        let by = Actor { user: "pat".into(), agent: "owner".into() };
        let draft = Draft::new(Ulid::nil(), Time::from_millis(0), &by, &event.into());
        draft.unwrap().into_record(1).unwrap()
    }

    #[test]
    fn a_build_skips_only_the_unknown_events_that_were_written_as_optional() {
        let (hint, rule) = (written(later::Hint {}), written(later::Rule {}));
        assert!(hint.json().ends_with(r#""type":"hint","data":{},"optional":true}"#));
        assert!(rule.json().ends_with(r#""type":"rule","data":{}}"#));
        assert_eq!(decode_unless_optional::<Event>(&hint), Ok(None));
        assert!(matches!(decode_unless_optional::<Event>(&rule), Err(Problem::Newer(_))));
        assert_eq!(decode_unless_optional(&hint), Ok(Some(later::Event::Hint(later::Hint {}))));
    }
}
