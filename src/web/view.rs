//! A session as the dashboard shows it. Fields named `html` are sanitised here; the page treats
//! every other one as text.

use std::ops::Range;

use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::base::event::is_default;
use crate::base::identity::Actor;
use crate::base::text;
use crate::base::time::Time;
use crate::engine::{Caller, Engine, View};
use crate::session::format::SUMMARY_CUE;

use crate::projection::html::markdown;
use crate::projection::transcript;
use crate::report::panel::Ranking;
use crate::report::session::SessionRow;
use crate::report::team::RunStanding;
use crate::session::format::panel::poll::Poll;
use crate::session::format::team::events::Graph;
use crate::session::{Asked, Entry, Message, Origin, Session, Status, Step, decide};

/// How many entries of the timeline are sent at once.
pub const PAGE: usize = 60;
/// A longer text would stall the page, which says so and links to the export.
const SHOWN_CHARS: usize = 200_000;

/// All that is shown around a session's timeline.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State<'a> {
    /// Only the present has one. It brings `status` and `maxRounds` with it.
    #[serde(flatten)]
    row: Option<SessionRow<'a>>,
    noun: &'static str,
    status: Option<Status>,
    is_group: bool,
    has_independent_seats: bool,
    takes_questions: bool,
    is_over_budget: bool,
    owes_summary: bool,
    seats: Vec<SeatState<'a>>,
    partials: Vec<Partial<'a>>,
    round: Option<u32>,
    max_rounds: Option<u32>,
    turns: u32,
    turns_left: Option<u32>,
    cost: String,
    budget: Option<String>,
    events: Option<usize>,
    ranking: Option<Ranking<'a>>,
    failed: bool,
    /// The seats of a panel or a review that have failed.
    unanswered: Vec<&'a str>,
    can_retry: bool,
    /// What was said in a chat, and has no answer yet.
    pending: Option<&'a str>,
    /// Its summary is to go to a ticket, or to become tickets.
    feeds_board: bool,
    team: Option<TeamState<'a>>,
    /// Whether the viewer is to speak. Only the present says.
    has_floor: Option<bool>,
    floor: Option<Floor>,
}

#[derive(Clone, Serialize)]
struct TeamState<'a> {
    #[serde(flatten)]
    standing: RunStanding<'a>,
    #[serde(flatten)]
    graph: &'a Graph,
}

/// The viewer's open turn.
#[derive(Clone, Serialize)]
struct Floor {
    seat: usize,
    until: Option<Time>,
    /// Whatever is said now is the summary.
    closes: bool,
    /// What is wanted, if a team waits for an answer.
    reason: Option<String>,
}

/// A session, and who is looking at it.
#[derive(Clone, Copy)]
pub struct Viewing<'a> {
    pub view: &'a View,
    pub viewer: &'a Actor,
}

impl Viewing<'_> {
    /// Seats know whoever nudges by one name, but people are to see who it was.
    pub fn speaker(self, message: &Message) -> String {
        let records = self.view.records();
        let record = records
            .binary_search_by_key(&message.seq, |it| it.seq)
            .ok()
            .map(|index| &records[index]);
        match (&message.origin, record) {
            (Origin::Nudge(_), Some(record)) if record.by == *self.viewer => "You".into(),
            (Origin::Nudge(_), Some(record)) => record.by.as_seen_by(self.viewer),
            _ => transcript::heading(message),
        }
    }
}

#[derive(Clone, Serialize)]
struct SeatState<'a> {
    name: &'a str,
    persona: Option<&'a str>,
    /// What the other seats know it as, if not by its name.
    label: Option<&'a str>,
    model: String,
    speaking: bool,
    left: bool,
}

/// What a turn in flight has written so far.
#[derive(Clone, Serialize)]
struct Partial<'a> {
    seat: usize,
    speaker: &'a str,
    model: String,
    html: String,
    steps: Vec<String>,
}

impl<'a> State<'a> {
    pub fn of(engine: &Engine, caller: &Caller, view: &'a View) -> Self {
        let session = view.session();
        let floor = engine.sessions.open_turn(caller, session).map(|asked| Floor {
            seat: asked.seat,
            until: session
                .overview
                .waiting
                .iter()
                .find(|it| it.turn == asked.id)
                .and_then(|it| it.until),
            closes: asked.brief.is(SUMMARY_CUE),
            reason: session.team.as_ref().map(|_| session.floor_instructions(asked)),
        });
        Self {
            has_floor: Some(floor.is_some()),
            floor,
            row: Some(SessionRow::of(&view.session().overview, &view.condition)),
            status: None,
            max_rounds: None,
            events: Some(view.records().len()),
            ..Self::new(view.session(), Some(view))
        }
    }

    pub fn of_past(session: &'a Session) -> Self {
        Self::new(session, None)
    }

    /// `view` adds what only the locks and the present can tell.
    fn new(session: &'a Session, view: Option<&View>) -> Self {
        let (overview, rules) = (&session.overview, session.rules());
        let is_at_work = view.is_none_or(|view| view.condition.busy);
        let is_speaking = |asked: &&Asked| is_at_work || asked.target.is_live();
        let absent = rules.absent(session);
        let seats = overview.seats.iter().enumerate().map(|(index, seat)| SeatState {
            name: &seat.name,
            persona: if seat.target.is_live() { None } else { Some(session.roles[index].name()) },
            label: Some(session.label_of(index)).filter(|label| *label != seat.name),
            model: seat.target.to_string(),
            speaking: session
                .open_turns
                .iter()
                .chain(session.steps.unfinished().map(|step| &step.asked))
                .filter(is_speaking)
                .any(|asked| asked.seat == index),
            left: absent.contains(&index),
        });
        let open = || session.model_turns().filter(is_speaking);
        let between_steps =
            session.steps.unfinished().filter(|step| open().all(|it| it.seat != step.asked.seat));
        let mut under_way: Vec<_> = open()
            .map(|asked| (asked, None))
            .chain(between_steps.map(|step| (&step.asked, Some(step))))
            .collect();
        under_way.sort_by_key(|(asked, _)| asked.seat);
        let partials = under_way.into_iter().map(|(asked, latest)| {
            let written = view.map(|view| view.partial(asked.id)).unwrap_or_default();
            Partial {
                seat: asked.seat,
                speaker: session.seat_name(asked.seat),
                model: asked.target.to_string(),
                html: html(&written[..rules.certain_len(&written)]),
                steps: session
                    .steps
                    .before(asked)
                    .into_iter()
                    .chain(latest)
                    .map(Step::line)
                    .collect(),
            }
        });
        let per_round = overview.turns_per_round();
        let in_flight = u32::from(session.model_turns().next().is_some());
        let round = overview.turns.div_ceil(per_round).max(overview.finished_rounds() + in_flight);
        let most_turns = overview
            .max_turns
            .or(overview.max_rounds.map(|rounds| rounds.saturating_mul(per_round)));
        let is_over = overview.ended || overview.concluded;
        Self {
            row: None,
            noun: rules.facts().noun.unwrap_or(overview.id.kind.noun()),
            status: Some(overview.status()),
            is_group: rules.facts().is_group,
            has_independent_seats: rules.facts().has_independent_seats,
            takes_questions: rules.facts().takes_questions,
            is_over_budget: overview.shortfall(overview.budget).is_some(),
            owes_summary: decide::owes_summary(session),
            seats: seats.collect(),
            partials: partials.collect(),
            round: overview.max_rounds.map(|cap| round.min(cap)),
            max_rounds: overview.max_rounds,
            turns: overview.turns,
            turns_left: most_turns
                .map(|most| if is_over { 0 } else { most.saturating_sub(overview.turns) }),
            cost: overview.spend.brief(),
            budget: overview.budget.map(|budget| budget.to_string()),
            events: None,
            ranking: Poll::latest(session).and_then(|poll| Ranking::of(session, &poll)),
            failed: overview.has_failed(),
            unanswered: match session.coverage() {
                Some(coverage) => coverage.absent.iter().map(|(seat, _)| *seat).collect(),
                None => Poll::latest(session)
                    .iter()
                    .flat_map(|poll| poll.unavailable())
                    .map(|seat| session.seat_name(seat))
                    .collect(),
            },
            can_retry: !decide::retry_all(session).is_empty(),
            pending: session.pending.as_ref().map(Message::text),
            feeds_board: session.work.is_some(),
            team: session.team.as_ref().map(|run| TeamState {
                standing: RunStanding::of(session),
                graph: &run.team.graph,
            }),
            has_floor: None,
            floor: None,
        }
    }
}

pub fn shown(text: &str) -> std::borrow::Cow<'_, str> {
    text::clip(text, SHOWN_CHARS)
}

fn html(text: &str) -> String {
    markdown(&shown(text))
}

/// A part of the timeline.
#[derive(Clone, Serialize)]
pub struct Page {
    from: usize,
    entries: Vec<EntryRow>,
}

impl Page {
    /// The last page before `end`, or less if that would start before `start`.
    /// `session` may be the one in view as it was earlier.
    pub fn of(viewing: Viewing, session: &Session, Range { start, end }: Range<usize>) -> Self {
        let end = end.min(session.timeline.len());
        let from = start.max(end.saturating_sub(PAGE)).min(end);
        Self {
            from,
            entries: session.timeline[from..end]
                .iter()
                .map(|it| EntryRow::of(viewing, session, it))
                .collect(),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct EntryRow {
    seq: Option<u64>,
    speaker: Option<String>,
    seat: Option<usize>,
    model: Option<String>,
    at: Option<Time>,
    html: Option<String>,
    section: Option<String>,
    is_summary: bool,
    has_prompt: bool,
    is_column: bool,
    /// It is shown with its turn, among `steps`.
    #[serde(skip_serializing_if = "is_default")]
    is_step: bool,
    #[serde(skip_serializing_if = "is_default")]
    steps: Vec<String>,
    bill: Option<String>,
    notes: Vec<String>,
    diff: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    is_cut: bool,
    #[serde(skip_serializing_if = "is_default")]
    files: Vec<String>,
}

impl EntryRow {
    fn of(viewing: Viewing, session: &Session, entry: &Entry) -> Self {
        let (message, asked) = match entry {
            Entry::Message(index) => {
                let message = &session.messages[*index];
                (Some(message), message.turn().map(|turn| &turn.asked))
            }
            // The failure stands where the seat's answer would.
            Entry::TurnFailed(index) if session.rules().facts().has_independent_seats => {
                (None, Some(&session.failures[*index].asked))
            }
            _ => (None, None),
        };
        Self {
            seq: message.map(|said| said.seq),
            speaker: message
                .map(|said| viewing.speaker(said))
                .or(asked.map(|asked| session.seat_name(asked.seat).into())),
            seat: asked.map(|asked| asked.seat),
            model: asked.map(|asked| asked.target.to_string()),
            at: message.map(|said| said.at),
            html: message.map(|said| html(said.text())),
            section: match entry {
                Entry::Step(index) => session.steps.taken[*index].section.clone(),
                _ => message.and_then(transcript::section),
            },
            is_step: matches!(entry, Entry::Step(_)),
            steps: asked
                .iter()
                .flat_map(|asked| session.steps.before(asked))
                .map(Step::line)
                .collect(),
            is_summary: message.is_some_and(Message::is_summary),
            has_prompt: message.is_some() && asked.is_some_and(|asked| !asked.target.is_live()),
            is_column: asked.is_some_and(|asked| session.rules().is_side_by_side(asked)),
            bill: message.and_then(Message::turn).and_then(transcript::bill),
            notes: transcript::notes(session, entry),
            diff: transcript::persona_diff(session, entry),
            is_cut: message.is_some_and(|said| shown(said.text()) != said.text()),
            files: match message {
                Some(Message { origin: Origin::Question(question), .. }) => question.files.clone(),
                said => {
                    said.iter().flat_map(|said| &said.files).map(|file| file.path.clone()).collect()
                }
            },
        }
    }
}
