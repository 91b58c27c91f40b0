//! A session as the dashboard shows it. Fields named `html` are sanitised here; the page treats
//! every other one as text.

use std::ops::Range;

use serde_json::{Value, json};

use crate::base::text;
use crate::engine::View;
use crate::projection::compare::{Side, word_changes};
use crate::projection::html::markdown;
use crate::projection::transcript;
use crate::report;
use crate::session::format::panel::poll::Poll;
use crate::session::{Asked, Entry, Message, Session};

/// How many entries of the timeline are sent at once.
pub const PAGE: usize = 60;
/// A longer text would stall the page. The export has all of it.
const SHOWN_CHARS: usize = 200_000;

/// `view` adds what only the locks and the present can tell.
pub fn state(session: &Session, view: Option<&View>) -> Value {
    let overview = &session.overview;
    let is_at_work = view.is_none_or(|view| view.condition.busy);
    let is_speaking = |asked: &&Asked| is_at_work || asked.target.is_live();
    let absent = session.rules().absent(session);
    let seats = overview.seats.iter().enumerate().map(|(index, seat)| json!({
        "name": seat.name,
        "persona": (!seat.target.is_live()).then(|| session.roles[index].name()),
        "model": seat.target.to_string(),
        "speaking": session.open_turns.iter().filter(is_speaking).any(|asked| asked.seat == index),
        "left": absent.contains(&index),
    }));
    let partials = session.model_turns().filter(is_speaking).map(|asked| {
        let written = view.map(|view| view.partial(asked.id)).unwrap_or_default();
        let end = overview.format.rules().certain_len(&written);
        json!({"seat": asked.seat, "speaker": session.seat_name(asked.seat), "model": asked.target.to_string(), "html": html(&written[..end])})
    });
    let cap = overview
        .max_turns
        .or(overview.max_rounds.map(|rounds| rounds.saturating_mul(overview.turns_per_round())));
    let mut state =
        view.map(|view| report::overview(overview, &view.condition)).unwrap_or_default();
    state.extend(report::object(json!({
        "noun": overview.format.facts().noun.unwrap_or(overview.id.kind.noun()),
        "status": overview.status(),
        "isGroup": overview.format.facts().is_group,
        "isOverBudget": overview.shortfall(overview.budget).is_some(),
        "owesSummary": crate::session::decide::owes_summary(session),
        "seats": seats.collect::<Vec<_>>(),
        "partials": partials.collect::<Vec<_>>(),
        "round": overview.max_rounds.map(|cap| overview.turns.div_ceil(overview.turns_per_round()).max(overview.finished_rounds() + u32::from(session.model_turns().next().is_some())).min(cap)),
        "maxRounds": overview.max_rounds,
        "turns": overview.turns,
        "turnsLeft": cap.map(|cap| if overview.ended || overview.concluded { 0 } else { cap.saturating_sub(overview.turns) }),
        "cost": overview.spend.brief(),
        "budget": overview.budget.map(|budget| budget.to_string()),
        "events": view.map(|view| view.records().len()),
        "ranking": Poll::latest(session).and_then(|poll| report::panel::ranking(session, &poll)),
    })));
    state.into()
}

fn html(text: &str) -> String {
    markdown(&text::clip(text, SHOWN_CHARS))
}

/// The last page of the timeline before `end`, or less if that would start before `start`.
pub fn page(session: &Session, Range { start, end }: Range<usize>) -> Value {
    let end = end.min(session.timeline.len());
    let from = start.max(end.saturating_sub(PAGE)).min(end);
    json!({"from": from, "entries": session.timeline[from..end].iter().map(|it| entry(session, it)).collect::<Vec<_>>()})
}

fn entry(session: &Session, entry: &Entry) -> Value {
    let notes = transcript::notes(session, entry);
    let (message, asked) = match entry {
        Entry::Message(index) => (
            Some(&session.messages[*index]),
            session.messages[*index].turn().map(|turn| &turn.asked),
        ),
        // The failure stands where the seat's answer would.
        Entry::TurnFailed(index) if session.rules().facts().has_independent_seats => {
            (None, Some(&session.failures[*index].asked))
        }
        _ => (None, None),
    };

    report::object(json!({
        "seq": message.map(|said| said.seq),
        "speaker": message.map(transcript::heading).or(asked.map(|asked| session.seat_name(asked.seat).into())),
        "seat": asked.map(|asked| asked.seat),
        "model": asked.map(|asked| asked.target.to_string()),
        "at": message.map(|said| said.at),
        "html": message.map(|said| html(said.text())),
        "section": message.and_then(transcript::section),
        "isSummary": message.is_some_and(Message::is_summary),
        "hasPrompt": message.is_some() && asked.is_some_and(|asked| !asked.target.is_live()),
        "isColumn": asked.is_some_and(|asked| session.rules().is_side_by_side(asked)),
        "bill": message.and_then(Message::turn).and_then(transcript::bill),
        "notes": notes,
        "diff": transcript::persona_diff(session, entry),
    })).into()
}

/// Each side as runs of text, with whether only that side has it.
pub fn compared(row: &[Option<&Message>; 2]) -> Value {
    let [left, right] = row.map(|said| text::clip(said.map_or("", Message::text), SHOWN_CHARS));
    let runs = word_changes(&left, &right);
    let side = |(said, own): (&Option<&Message>, Side)| {
        said.map(|said| json!({
        "speaker": transcript::heading(said),
        "seat": said.turn().map(|turn| turn.asked.seat),
        "model": said.turn().map(|turn| turn.asked.target.to_string()),
        "runs": runs.iter().filter(|(side, _)| [own, Side::Both].contains(side)).map(|(side, text)| json!([text, *side == own])).collect::<Vec<_>>(),
    }))
    };
    row.iter().zip([Side::Left, Side::Right]).map(side).collect()
}
