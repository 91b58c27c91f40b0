//! From a session and a request to the events that follow, or a refusal.

use super::event::{
    BudgetSet, CapRaised, ContextFile, Event, FilesAttached, Halt, Nudged, Paused, PersonaChanged,
    PersonaText, Resumed, RunFinished, RunHalted, RunStarted, SeatMoved, SeatsRetried,
    SessionEnded, StopRequested, TitleSet, TurnStarted,
};
use super::format::panel::poll::Poll;
use super::format::{Ask, NextTurns, SUMMARY_CUE};
use super::outcome::drop_turns;
use super::{Format, Overview, Session, SessionId, Status};
use crate::model::Target;
use crate::model::cost::Money;
use crate::session::Activity;
use crate::session::event::WorkPlanned;

/// Why a session's rules turn a request down.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{noun} not found: {0}. It has ended: its transcript stays readable, but it takes \
             no more turns. To go on from where it stopped, fork it (`roundtable fork`, \
             or session_fork).", noun = .0.kind.noun())]
    Ended(SessionId),
    #[error("{0} is a meeting of two, which has no rounds to {1}. Say something in it instead.")]
    NotAGroup(SessionId, &'static str),
    #[error("{0} has several seats. Nudge it instead.")]
    NotAMeeting(SessionId),
    #[error("max_rounds can only raise the cap, which is {0}. To run fewer rounds, give `rounds`.")]
    CapLowered(u32),
    #[error("{0} has no rounds, so there is no cap on them to raise. Continue it without one.")]
    NoRounds(SessionId),
    #[error("{0} is paused. {1}")]
    OverBudget(SessionId, String),
    #[error(
        "You do not have the floor in {0}: {1} has. Wait for its signal with inbox_wait; if \
         nobody is running it, continue it."
    )]
    NotYourFloor(SessionId, String),
    #[error(
        "{1} has no live seat in {0}, where {2} has the floor. Only a seat's own agent can \
         speak for it; anyone can nudge."
    )]
    NoSeat(SessionId, String, String),
    #[error("`{0}` is not at the table. Give `next` as all, leave, end, or any of: {1}.")]
    Absent(String, String),
    #[error(
        "This turn ends the meeting, so its message must be the summary: decisions, dissent and \
         action items. Give that, with `next` as end or left out."
    )]
    NoSummary,
    #[error(
        "No model in {0} can write a summary. Have its moderator speak with `next` set to end, \
         or end it without one."
    )]
    NoSummaryWriter(SessionId),
    #[error(
        "The answers in {0} have been ranked or summed up, so it is too late to revise them. Ask \
         the question again with `critique`."
    )]
    AlreadyJudged(SessionId),
}

/// The events to append, which may be none.
pub type Decision = Result<Vec<Event>, Refusal>;

/// What a run is for.
#[derive(Debug, Clone, PartialEq)]
pub enum Goal {
    /// To the end of this many rounds, an open round counting as the first.
    Rounds(u32),
    /// What a run that ended early still owes, else one round.
    Owed,
    Answer(String),
    /// A summary, and with it the end of the session.
    Summary,
}

/// The run with which a session starts: its first turn alone, or whole rounds.
pub fn first_run(format: Format, seats: u32, rounds: u32, max_rounds: Option<u32>) -> RunStarted {
    let rounds = rounds.max(format.facts().fewest_first_rounds).min(max_rounds.unwrap_or(0));
    RunStarted { until_turn: (rounds * seats).max(1), ..RunStarted::default() }
}

/// The run that reaches `goal`, or `None` if there is nothing to do. Only for whoever holds the
/// right to drive.
pub fn plan(
    session: &Session,
    goal: &Goal,
    cap: Option<u32>,
) -> Result<Option<RunStarted>, Refusal> {
    let overview = unended(session)?;
    let is_group = overview.format.facts().is_group;
    let was_summing_up = overview.interrupted_run(Activity::Idle).is_some_and(|run| run.summary);
    let goal = if was_summing_up && *goal == Goal::Owed { &Goal::Summary } else { goal };
    let cap = match (cap, overview.max_rounds) {
        (Some(new), Some(old)) if new < old => return Err(Refusal::CapLowered(old)),
        (Some(_), None) => return Err(Refusal::NoRounds(overview.id)),
        (new, old) => new.or(old).unwrap_or(0),
    };
    let until = |until_turn| RunStarted { until_turn, ..RunStarted::default() };
    let rounds = |rounds: u32| {
        let last_round = overview.finished_rounds().saturating_add(rounds).min(cap);
        until(last_round.saturating_mul(overview.turns_per_round()))
    };
    if let (Goal::Owed | Goal::Rounds(_), Some(left)) = (goal, session.rules().turns_left(session))
    {
        return Ok((left > 0).then(|| open_ended(overview.turns, left)));
    }
    if overview.concluded && Some(cap) == overview.max_rounds && *goal != Goal::Summary {
        return Ok(None);
    }
    if *goal == Goal::Summary && session.rules().summary_writer(session).is_none() {
        return Err(Refusal::NoSummaryWriter(overview.id));
    }
    let has_steps = session.steps.unfinished().next().is_some();
    let halted = overview.run.as_ref().filter(|run| (is_group || has_steps) && !run.summary);
    let run = match (goal, overview.interrupted_run(Activity::Idle).or(halted)) {
        (Goal::Summary, _) => RunStarted { summary: true, ..until(overview.turns) },
        (Goal::Answer(_), _) if is_group => return Err(Refusal::NotAMeeting(overview.id)),
        (Goal::Answer(text), _) => {
            RunStarted { message: Some(text.clone()), ..until(overview.turns + 1) }
        }
        (Goal::Owed, Some(run)) => RunStarted {
            until_turn: run.until_turn,
            message: session.pending.as_ref().map(|message| message.text().to_owned()),
            ..RunStarted::default()
        },
        (Goal::Owed | Goal::Rounds(_), _) if !is_group => {
            return Err(Refusal::NotAGroup(overview.id, "continue"));
        }
        (Goal::Owed, None) => rounds(1),
        (Goal::Rounds(count), _) => rounds(*count),
    };
    Ok((run.summary || run.until_turn > overview.turns).then_some(run))
}

/// The cap that a completed session needs for the rounds that are asked of it.
pub fn cap_for(Session { overview, .. }: &Session, goal: &Goal) -> Option<u32> {
    let Goal::Rounds(rounds) = goal else { return None };
    if overview.status() != Status::Completed {
        return None;
    }
    Some(overview.max_rounds?.saturating_add(*rounds))
}

/// Whether ending the session sums it up, unless the caller says otherwise.
pub fn owes_summary(session: &Session) -> bool {
    let format = session.overview.format;
    let facts = format.facts();
    (facts.closes_with_summary || (session.work.is_some() && !facts.has_independent_seats))
        && session.overview.turns > 0
        && format.rules().summary_writer(session).is_some()
}

pub fn open_ended(turns: u32, most: u32) -> RunStarted {
    RunStarted { until_turn: turns + most, open_ended: true, ..RunStarted::default() }
}

/// The seats that `run` will ask, and cannot do without.
pub fn seats_due(session: &Session, run: &RunStarted) -> Vec<usize> {
    if run.open_ended {
        return Vec::new();
    }
    let per_round = session.overview.turns_per_round();
    let turns = (session.overview.turns..run.until_turn).take(per_round as usize);
    let mut seats: Vec<usize> = turns.map(|turn| (turn % per_round) as usize).collect();
    if run.summary {
        seats.extend(session.rules().summary_writer(session));
    }
    seats
}

/// Opens `run`, after closing whatever a dead process left open and making `changes` to the seats.
pub fn begin(
    session: &Session,
    changes: Vec<Event>,
    run: Option<RunStarted>,
    cap: Option<u32>,
) -> Decision {
    let overview = unended(session)?;
    let is_closing = run.as_ref().is_some_and(|run| run.summary);
    let mut events = if is_closing {
        close_open_turns(session)
    } else {
        drop_turns(session, session.model_turns(), Halt::Crashed)
    };
    let set_anew = changes.iter().find_map(|change| match change {
        Event::BudgetSet(set) => Some(set.micro_usd),
        _ => None,
    });
    if overview.paused
        && run.is_some()
        && !is_closing
        && let Some(shortfall) = overview.shortfall(set_anew.unwrap_or(overview.budget))
    {
        return Err(Refusal::OverBudget(overview.id, shortfall));
    }
    events.extend(changes);
    if let Some(max_rounds) = cap
        && cap > overview.max_rounds
    {
        events.push(CapRaised { max_rounds }.into());
    }
    match run {
        Some(run) => {
            if overview.paused && !run.summary {
                events.push(Resumed {}.into());
            }
            events.push(run.into());
        }
        // There is nothing to run until a live seat has spoken, which it now may.
        None if overview.paused
            && !overview.waiting.is_empty()
            && overview.open_run().is_none() =>
        {
            events.push(Resumed {}.into())
        }
        // Or whoever drives next would take the dead run for its own.
        None => events.extend(match &overview.run {
            Some(run) if run.open_ended => Some(finish()),
            _ => overview.open_run().map(|_| halt(Halt::Crashed)),
        }),
    }
    Ok(events)
}

/// What a run does next.
#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Ask(Vec<Ask>),
    Halt(Halt),
    /// For this reason.
    Pause(String),
    /// For the model calls and tools in flight.
    Await,
    /// That takes no model.
    Work,
    Done,
}

/// What the open run does next. It ends only once no turn is in flight.
pub fn next(session: &Session) -> Next {
    let overview = &session.overview;
    let next = match overview.open_run() {
        None => Next::Done,
        Some(run) if run.stop_requested => Next::Halt(Halt::Stopped),
        Some(_) if !session.compactions.due.is_empty() => Next::Ask(session.compactions_due()),
        Some(run) if run.summary => Next::Ask(vec![Ask::cued(
            session.rules().summary_writer(session).unwrap_or(0),
            SUMMARY_CUE,
        )]),
        Some(_) => match session.rules().next(session) {
            NextTurns::Ask(_) | NextTurns::Work | NextTurns::PaidWork if overview.paused => {
                Next::Halt(Halt::Paused)
            }
            NextTurns::Ask(asks) => Next::Ask(asks),
            NextTurns::Work => Next::Work,
            NextTurns::PaidWork => {
                overview.shortfall(overview.budget).map_or(Next::Work, Next::Pause)
            }
            NextTurns::Rest => Next::Done,
        },
    };
    let next = match next {
        Next::Ask(mut asks) => {
            asks.retain(|ask| session.open_turns.iter().all(|open| open.seat != ask.seat));
            let awaits_results =
                asks.extract_if(.., |ask| session.steps.awaits_results(ask)).count() > 0;
            if awaits_results && asks.is_empty() {
                return Next::Await;
            }
            // A summary that was asked for is the way out of a session, whatever it has cost.
            let is_held = overview.open_run().is_some_and(|run| !run.summary)
                && asks.iter().any(|ask| !overview.seats[ask.seat].target.is_live());
            match overview.shortfall(overview.budget) {
                Some(shortfall) if is_held => Next::Pause(shortfall),
                _ if asks.is_empty() => Next::Done,
                _ => return Next::Ask(asks),
            }
        }
        next => next,
    };
    if session.model_turns().next().is_some() { Next::Await } else { next }
}

pub fn retry(session: &Session) -> Vec<Event> {
    let is_due = !session.overview.ended && session.rules().has_seats_to_retry(session);
    Vec::from_iter(is_due.then(|| SeatsRetried { all: false }.into()))
}

/// As [`retry`], for a person who has asked for it, and so with every panelist that failed.
pub fn retry_all(session: &Session) -> Vec<Event> {
    let is_due = |poll: Poll| {
        let lacks_synthesis = poll.question.synthesize && poll.turns_left() == 0;
        !session.overview.ended
            && !poll.is_judged()
            && (lacks_synthesis || poll.unavailable().next().is_some())
    };
    if Poll::latest(session).is_some_and(is_due) {
        vec![SeatsRetried { all: true }.into()]
    } else {
        retry(session)
    }
}

pub fn pause_run(reason: String) -> Vec<Event> {
    vec![Paused { reason: Some(reason) }.into(), halt(Halt::Paused)]
}

/// Zero means no budget.
pub fn set_budget(session: &Session, usd: Option<f64>) -> Option<Event> {
    let micro_usd = budget(usd?);
    (micro_usd != session.overview.budget).then(|| BudgetSet { micro_usd }.into())
}

pub fn budget(usd: f64) -> Option<Money> {
    (usd > 0.0).then(|| Money::from_usd(usd))
}

/// A turn that has taken steps goes on from the last. `tools` are for one that begins.
pub fn start_turn(
    session: &Session,
    ask: &Ask,
    max_tokens: u32,
    target: Option<Target>,
    tools: Vec<String>,
) -> Event {
    let target = target.filter(|target| *target != session.overview.seats[ask.seat].target);
    let seat = session.seat_name(ask.seat).to_owned();
    let max_tokens = session.summary_tokens(ask).map_or(max_tokens, |cap| cap.min(max_tokens));
    let continues = session.steps.continued_by(ask).map(|step| step.asked.id);

    TurnStarted { seat, brief: ask.brief.clone(), max_tokens, target, tools, continues }.into()
}

pub fn finish() -> Event {
    RunFinished {}.into()
}

pub fn halt(reason: Halt) -> Event {
    RunHalted { reason }.into()
}

/// A seat's persona as it is now.
#[derive(Debug, Clone, PartialEq)]
pub struct PersonaUpdate {
    pub seat: usize,
    pub source: String,
    pub text: PersonaText,
}

/// Logs what has changed, each new text once.
pub fn update_personas(session: &Session, updates: Vec<PersonaUpdate>) -> Vec<Event> {
    let mut added: Vec<PersonaText> = Vec::new();
    let mut events = Vec::new();
    for PersonaUpdate { seat, source, text } in updates {
        let role = &session.roles[seat];
        let known = session.personas.iter().chain(&added).position(|known| *known == text);
        let source = (source != role.source).then_some(source);
        if known == Some(role.persona) && source.is_none() {
            continue;
        }
        let persona = known.unwrap_or(session.personas.len() + added.len());
        let text = known.is_none().then_some(text);
        added.extend(text.clone());
        events.push(
            PersonaChanged { seat: session.seat_name(seat).into(), persona, text, source }.into(),
        );
    }
    events
}

pub fn move_seat(session: &Session, seat: usize, target: Target) -> Option<Event> {
    let seated = &session.overview.seats[seat];
    (seated.target != target).then(|| SeatMoved { seat: seated.name.clone(), target }.into())
}

pub fn nudge(session: &Session, text: &str, files: Vec<ContextFile>) -> Decision {
    group(session, "nudge")?;
    Ok(attach(files).into_iter().chain([Nudged { text: text.to_owned() }.into()]).collect())
}

/// Gives a run's seats more files: with the caller's message if it has one, and else in a nudge.
pub fn add_files(session: &Session, run: Option<&RunStarted>, files: Vec<ContextFile>) -> Decision {
    if files.is_empty() || run.is_some_and(|run| run.message.is_some()) {
        return Ok(attach(files).into_iter().collect());
    }
    nudge(session, "Take these files into account from here on.", files)
}

fn attach(files: Vec<ContextFile>) -> Option<Event> {
    (!files.is_empty()).then(|| FilesAttached { files }.into())
}

pub fn set_title(session: &Session, title: &str) -> Option<Event> {
    let is_new = session.overview.title.as_deref().unwrap_or("") != title;
    is_new.then(|| TitleSet { title: title.into() }.into())
}

pub fn pause(session: &Session) -> Decision {
    let is_running = matches!(group(session, "pause")?.status(), Status::Running | Status::Waiting);
    Ok(if is_running { vec![Paused::default().into()] } else { Vec::new() })
}

pub fn stop(session: &Session) -> Vec<Event> {
    let wanted = session.overview.open_run().is_some_and(|run| !run.stop_requested);
    if wanted { vec![StopRequested {}.into()] } else { Vec::new() }
}

/// Only for whoever holds the right to drive.
pub fn end(session: &Session) -> Decision {
    end_with(session, SessionEnded { abandoned: false })
}

/// As [`end`], with this in place of what the format would record.
pub fn end_with_record(session: &Session, record: Option<Event>) -> Decision {
    unended(session)?;
    let dropped = drop_turns(session, session.open_turns.iter(), Halt::Stopped).into_iter();
    Ok(dropped.chain(record).chain([SessionEnded { abandoned: false }.into()]).collect())
}

/// Ends a session whose id nobody was given, because its first turn failed.
pub fn abandon(session: &Session) -> Decision {
    end_with(session, SessionEnded { abandoned: true })
}

fn end_with(session: &Session, ended: SessionEnded) -> Decision {
    unended(session)?;
    let mut events = close_open_turns(session);
    events.push(ended.into());
    Ok(events)
}

/// Closes every open turn, and records what the format still has to.
fn close_open_turns(session: &Session) -> Vec<Event> {
    let mut events = drop_turns(session, session.open_turns.iter(), Halt::Crashed);
    events.extend(session.rules().before_end(session));
    events
}

pub(super) fn unended(session: &Session) -> Result<&Overview, Refusal> {
    let overview = &session.overview;
    if overview.ended { Err(Refusal::Ended(overview.id)) } else { Ok(overview) }
}

fn group<'a>(session: &'a Session, verb: &'static str) -> Result<&'a Overview, Refusal> {
    let overview = unended(session)?;
    if overview.format.facts().is_group {
        Ok(overview)
    } else {
        Err(Refusal::NotAGroup(overview.id, verb))
    }
}

/// Nothing, if the backlog is to get nothing from the summary.
pub fn plan_work(work: WorkPlanned) -> Option<Event> {
    if work == WorkPlanned::default() { None } else { Some(work.into()) }
}
