//! A panel's result: a key for each panelist, and `meta`.

use serde_json::{Value, json};

use super::{Object, object};
use crate::model::{CliRun, FailureKind};
use crate::session::Session;
use crate::session::format::panel::poll::{FEWEST_TO_RANK, Poll, SeatOutcome};
use crate::session::format::panel::ranking;

pub const META: &str = "meta";

/// For the latest question.
pub fn result(session: &Session) -> Object {
    let Some(poll) = Poll::latest(session) else { return Object::new() };
    let seats = session.overview.seats.iter().zip(&poll.answers);
    let mut result: Object = seats
        .map(|(seat, outcome)| {
            (
                seat.name.clone(),
                panelist(&outcome.map_or(&seat.target, |it| &it.asked().target).model, *outcome),
            )
        })
        .collect();
    result.insert(META.into(), meta(session, &poll).into());
    result
}

/// What the messages of a panel do not tell.
pub fn outline(session: &Session) -> Option<Object> {
    let poll = Poll::latest(session)?;
    let names = session.overview.seat_names().into_iter().map(String::from);
    let statuses: Object =
        names.zip(&poll.answers).map(|(name, it)| (name, status(*it).into())).collect();
    Some(object(
        json!({"statuses": statuses, "standings": ranking(session, &poll).map(|mut it| it["standings"].take())}),
    ))
}

pub fn status(outcome: Option<SeatOutcome>) -> &'static str {
    match outcome {
        None => "pending",
        Some(outcome) if outcome.answer().is_some() => "ok",
        Some(SeatOutcome::Said(..)) => "error",
        Some(SeatOutcome::Failed(failed)) => match failed.how.kind {
            Some(FailureKind::TimedOut) => "timeout",
            Some(FailureKind::NotFound) => "not_found",
            Some(FailureKind::Broken) => "probe_failed",
            _ => "error",
        },
    }
}

fn panelist(requested_model: &str, outcome: Option<SeatOutcome>) -> Value {
    let (reply, error, run) = match outcome {
        Some(SeatOutcome::Said(_, turn)) => (Some(&turn.reply), None, turn.reply.cli.as_deref()),
        Some(SeatOutcome::Failed(failed)) => {
            (None, failed.how.error.as_ref(), failed.how.cli.as_deref())
        }
        None => (None, None, None),
    };
    let CliRun { conversation, exit_code, stderr, output, parse_error, overflowed, .. } =
        run.cloned().unwrap_or_default();
    let status = status(outcome);
    let has_run = !["not_found", "probe_failed"].contains(&status);
    let response = match (reply, error) {
        (Some(reply), _) => reply.text.as_str(),
        (_, Some(error)) if has_run && output.is_empty() => error,
        _ => &output,
    };
    let mut entries = json!({
        "response": response,
        "status": status,
        "session_id": conversation,
        "model": reply.and_then(|reply| reply.model.as_deref()).unwrap_or(requested_model),
        "exit_code": exit_code,
        "stderr": error.filter(|_| !has_run).unwrap_or(&stderr),
        "elapsed_ms": outcome.filter(|_| has_run).map_or(0, SeatOutcome::elapsed_ms),
        "parse_error": parse_error,
        "truncated": overflowed || reply.is_some_and(|reply| reply.truncated),
    });
    if let Some(error) = error.filter(|_| has_run && !output.is_empty()) {
        entries["error"] = error.as_str().into();
    }
    entries
}

fn meta(session: &Session, poll: &Poll) -> Object {
    let roles = session.overview.seats.iter().zip(&session.roles);
    let mut meta: Object =
        roles.map(|(seat, role)| (format!("{}_role", seat.name), role.name().into())).collect();
    let times = |stage: &[Option<SeatOutcome>]| -> Vec<u64> {
        stage.iter().flatten().map(|it| it.elapsed_ms()).collect()
    };
    let slowest = |stage| times(stage).into_iter().max().unwrap_or(0);
    let (synthesis, left_out) = (poll.synthesis(), &poll.question.left_out);
    let unavailable: Vec<&str> = poll.unavailable().map(|seat| session.seat_name(seat)).collect();
    meta.extend(object(json!({
        "files_referenced": poll.question.files,
        "files_left_out": (!left_out.is_empty()).then_some(left_out),
        "total_elapsed_ms": slowest(&poll.answers) + slowest(&poll.ballots) + times(&poll.syntheses).iter().sum::<u64>(),
        "panel_id": session.overview.id,
        "cost_usd": session.overview.spend.usd(),
        "unknown_cost_calls": Some(session.overview.spend.unknown_calls).filter(|calls| *calls > 0),
        "pause_reason": session.overview.pause_reason,
        "unavailable": (!unavailable.is_empty()).then_some(unavailable),
        "synthesis": synthesis.map(|said| said.text()),
        "synthesis_by": synthesis.map(|said| &said.speaker),
        "synthesis_error": poll.syntheses.iter().flatten().rev().filter(|_| synthesis.is_none()).find_map(|it| match it {
            SeatOutcome::Failed(failed) => failed.how.error.as_ref(),
            SeatOutcome::Said(..) => None,
        }),
        "ranking": ranking(session, poll),
    })));
    meta
}

pub fn ranking(session: &Session, poll: &Poll) -> Option<Value> {
    if !poll.question.rank || poll.unanswered().next().is_some() {
        return None;
    }
    let ballots = ranking::ballots(session, poll);
    let standings = ranking::standings(&ballots).into_iter();
    let standings = standings.map(|(agent, places)| json!({"agent": agent, "mean_place": ranking::mean(&places), "places": places}));
    let ballots = ballots.iter().map(|ballot| {
        object(json!({"judge": ballot.judge, "shown": ballot.shown, "order": ballot.order.as_ref().ok(), "error": ballot.order.as_ref().err()}))
    });
    let note = if poll.answered().count() < FEWEST_TO_RANK {
        format!("A ranking needs {FEWEST_TO_RANK} answers.")
    } else {
        "These are the panelists' preferences, and no measure of what is right.".into()
    };
    Some(
        json!({"standings": standings.collect::<Vec<_>>(), "ballots": ballots.collect::<Vec<_>>(), "note": note}),
    )
}
