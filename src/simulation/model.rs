//! What the users have been promised. Every text that enters a store carries a mark of its own,
//! so the model needs to know nothing of events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use ulid::Ulid;

use super::world::World;
use crate::layout::Store;
use crate::projection::Folded;
use crate::session::{Asked, Entry, Origin, Session, SessionId, Turn};

/// A reply that was paid for.
#[derive(Debug, Clone)]
struct Bought {
    mark: String,
    /// `<session>-<index>`.
    seat: String,
    request: Vec<Value>,
}

#[derive(Default)]
pub struct Model {
    marks: usize,
    pub sessions: Vec<SessionId>,
    /// Marks and session ids that must be in the store from now on.
    pub acknowledged: BTreeSet<String>,
    /// Signals that must be open, and that must be closed.
    pub open_signals: BTreeSet<Ulid>,
    pub closed_signals: BTreeSet<Ulid>,
    /// How many requests the provider has had, and how many slots have passed.
    pub requests: usize,
    pub slots: usize,
    /// The marks of the signals that must each fire a trigger.
    pub causes: BTreeSet<String>,
    pub claims: BTreeMap<Ulid, usize>,
    /// `local/` has been deleted, and there is no home folder to hold a second lock.
    pub may_have_two_drivers: bool,
    /// Kept for the writer to raise, since the engine survives a panic in a model call.
    pub broken: Option<String>,
    bought: Vec<Bought>,
    steps: Vec<Bought>,
    /// The calls that the other server has had.
    pub booked: BTreeSet<String>,
    /// By writer: the replies of its present command, and whether its disk has failed it.
    commands: BTreeMap<usize, (Vec<String>, bool)>,
}

impl Model {
    pub fn new_mark(&mut self) -> String {
        self.marks += 1;
        format!("mark{}x", self.marks)
    }

    pub fn begin_command(&mut self, writer: usize) {
        self.commands.remove(&writer);
    }

    pub fn note_disk_error(&mut self, writer: usize) {
        self.commands.entry(writer).or_default().1 = true;
    }

    pub fn has_had_disk_error(&self, writer: usize) -> bool {
        self.commands.get(&writer).is_some_and(|(_, has_failed)| *has_failed)
    }

    pub fn note_reply(&mut self, writer: usize, mark: String, seat: String, request: Vec<Value>) {
        self.commands.entry(writer).or_default().0.push(mark.clone());
        self.bought.push(Bought { mark, seat, request });
    }

    /// None of the replies of its present command is said to be stored.
    pub fn forget_replies(&mut self, writer: usize) {
        self.commands.entry(writer).or_default().0.clear();
    }

    pub fn note_step(&mut self, mark: String, seat: String, request: Vec<Value>) {
        self.steps.push(Bought { mark, seat, request });
    }

    /// The replies of a writer's present command that `is_stored` says are stored.
    pub fn acknowledge_replies(&mut self, writer: usize, is_stored: impl Fn(&str) -> bool) {
        let replies = self.commands.get(&writer).into_iter().flat_map(|(replies, _)| replies);
        self.acknowledged.extend(replies.filter(|mark| is_stored(mark)).cloned());
    }
}

pub fn has_lost_events(session: &Session) -> bool {
    session.timeline.iter().any(|entry| matches!(entry, Entry::Repaired { .. }))
}

/// What a turn began with. Later turns hear no step.
pub fn before_steps(request: &[Value]) -> &[Value] {
    &request[..request.iter().take_while(|message| message["tool_calls"].is_null()).count()]
}

pub fn marks(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| word.starts_with("mark") && word.ends_with('x'))
        .collect()
}

impl World {
    fn session_of(&self, seat: &str) -> Session {
        let store = Store::at(self.store()).with_its_repository();
        let at = store.find(seat.rsplit_once('-').unwrap().0.parse().unwrap()).unwrap();
        Folded::<Session>::load(&store.log(at)).unwrap().state
    }

    /// The steps and results in a request must outlast any power loss, since it is paid for. And
    /// it holds every logged step of its turn, with every result that an earlier request had.
    pub fn check_steps(&mut self, seat: &str, request: &[Value]) {
        let began = before_steps(request);
        let steps =
            request[began.len()..].iter().map(|message| message["content"].as_str().unwrap());
        self.model.acknowledged.extend(steps.flat_map(marks).map(Into::into));
        let is_ignored = |step: &&Bought| {
            let next = request.strip_prefix(&step.request[..]).and_then(<[_]>::first);
            step.seat == seat
                && before_steps(&step.request) == began
                && next.is_none_or(|said| said["content"] != step.mark)
        };
        let ignored = Vec::from_iter(self.model.steps.iter().filter(is_ignored));
        if ignored.is_empty() || self.model.may_have_two_drivers {
            return;
        }
        let session = self.session_of(seat);
        // A review asks again, from the start, a seat whose answer could not be read.
        let was_answered = |turn: &Bought| {
            turn.seat == seat
                && turn.request == began
                && session.messages.iter().any(|it| it.text().contains(&turn.mark))
        };
        if session.review.is_some() && self.model.bought.iter().any(was_answered) {
            return;
        }
        let is_logged =
            |step: &&Bought| session.steps.taken.iter().any(|it| it.reply.text == step.mark);
        if let Some(step) =
            ignored.into_iter().find(is_logged).filter(|_| !has_lost_events(&session))
        {
            self.model.broken =
                Some(format!("a request for {seat} ignores its finished step {}", step.mark));
        }
    }

    /// A request extends each of its seat's requests whose reply is in the log, reply included.
    /// One that does not buys a finished turn again, or misses the provider's cache.
    pub fn check_request(&mut self, seat: &str, request: &[Value]) {
        let is_extended = |earlier: &&Bought| {
            request
                .strip_prefix(&earlier.request[..])
                .and_then(<[_]>::first)
                .is_some_and(|reply| reply.to_string().contains(&earlier.mark))
        };
        let ignored: Vec<&Bought> = self
            .model
            .bought
            .iter()
            .filter(|earlier| earlier.seat == seat && !is_extended(earlier))
            .collect();
        if ignored.is_empty() || self.model.may_have_two_drivers {
            return;
        }
        let session = self.session_of(seat);
        // A review asks each thing apart, so only the very same request repeats a turn. A seat
        // whose answer could not be read is asked again with the next review of that change.
        let is_unread = |mark: &String| {
            session
                .messages
                .iter()
                .any(|it| it.text().contains(mark) && !it.text().starts_with('{'))
        };
        let is_apart = |earlier: &&Bought| {
            session.review.is_some()
                && (earlier.request != before_steps(request) || is_unread(&earlier.mark))
        };
        // A closing summary gets back the turns that others left out, so it extends no request.
        let is_closing = session.overview.open_run().is_some_and(|run| run.summary);
        if is_closing && session.turns().any(|(_, turn)| !turn.asked.brief.omits.is_empty()) {
            return;
        }
        // A repair cannot bring back the exact request of a turn whose start was lost.
        let logged = session.messages.iter().filter(|_| !has_lost_events(&session));
        let is_finished = |mark: &String| {
            self.model.acknowledged.contains(mark)
                || logged.clone().any(|message| message.text().contains(mark))
        };
        // A panel's ballot or synthesis is left out of later requests, but is not asked for again.
        let question =
            session.messages.iter().rposition(|it| matches!(it.origin, Origin::Question(_)));
        let is_aside = |mark: &String| {
            session.messages.iter().enumerate().any(|(index, message)| {
                let Some(Turn { asked, .. }) = message.turn() else { return false };
                let is_same =
                    |open: &Asked| (open.seat, &open.brief.cue) == (asked.seat, &asked.brief.cue);
                let is_repeated = Some(index) > question && session.open_turns.iter().any(is_same);
                message.text().contains(mark)
                    && !session.rules().takes_a_stand(asked)
                    && !is_repeated
            })
        };
        let mut ignored = ignored.into_iter().filter(|earlier| {
            !is_apart(earlier) && (session.review.is_some() || !is_aside(&earlier.mark))
        });
        if let Some(earlier) = ignored.find(|earlier| is_finished(&earlier.mark)) {
            self.model.broken =
                Some(format!("a request for {seat} ignores its finished turn {}", earlier.mark));
        }
    }
}
