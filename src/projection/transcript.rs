//! The transcript in the store: Markdown made for `git diff`. It follows the log's order and
//! only grows at its end, so nothing that changes later, such as status, is in its header.

use std::fmt::Write as _;

use similar::TextDiff;

use super::markdown;
use super::markdown::inline;
use crate::base::text;
use crate::session::event::{Halt, Shown, SignalDelivered};
use crate::session::{Entry, Message, Origin, Session, Turn};

/// The number changes whenever the same log would give other bytes.
pub const RENDERER: &str = "<!-- roundtable transcript 1 -->";
const TITLE_CHARS: usize = 120;
const NAME_CHARS: usize = 200;
/// Beyond this a diff could take long, and would not be read.
const MAX_DIFF_LINES: usize = 4000;

pub fn render(session: &Session) -> String {
    render_after(session, &[])
}

/// With `sections`, each a heading and its text, before all that was said.
pub fn render_after(session: &Session, sections: &[(String, String)]) -> String {
    let mut out = heading_lines(session);
    for (heading, text) in sections {
        let _ = write!(out, "\n## {}\n\n{}", inline(heading, NAME_CHARS), quote(session, text));
    }
    out + &background(session) + &render_from(session, 0)
}

pub(super) fn render_from(session: &Session, first_entry: usize) -> String {
    session.timeline[first_entry..].iter().map(|entry| render_entry(session, entry)).collect()
}

fn heading_lines(session: &Session) -> String {
    let overview = &session.overview;
    let title = inline(&session.topic, TITLE_CHARS);
    let mut out = format!(
        "{RENDERER}\n# {title}\n\n- {}: `{}`\n- Started: {} by {}\n",
        overview.id.kind.noun(),
        overview.id,
        overview.started_at.to_minute(),
        inline(&overview.user, NAME_CHARS),
    );
    if let Some(parent) = overview.parent {
        let _ = writeln!(out, "- Forked from: `{}`", parent.id);
    }
    for (seat, target) in overview.seats.iter().zip(&session.first_targets) {
        let _ = writeln!(
            out,
            "- Seat: {}",
            inline(&format!("{} on {target}", seat.name), 2 * NAME_CHARS)
        );
    }
    if let Some(origin) = &overview.origin {
        let _ = writeln!(out, "- Origin: {}", inline(origin, 1024));
    }
    for file in &session.files {
        let _ = writeln!(
            out,
            "- File: {} ({})",
            inline(&file.path, NAME_CHARS),
            text::counted(file.media.as_ref().map_or(file.text.len(), |it| it.bytes), "byte")
        );
    }

    out
}

fn background(session: &Session) -> String {
    let mut out = String::new();
    if inline(&session.topic, TITLE_CHARS) != session.topic
        && !session.rules().facts().topic_is_a_message
    {
        let _ = write!(out, "\n## Topic\n\n{}", quote(session, &session.topic));
    }
    if !session.context.is_empty() {
        let _ = write!(out, "\n## Context\n\n{}", quote(session, &session.context));
    }
    out
}

fn quote(session: &Session, text: &str) -> String {
    if session.escapes_dense_markup { markdown::quote_any(text) } else { markdown::quote(text) }
}

fn render_entry(session: &Session, entry: &Entry) -> String {
    let mut out = String::new();
    if let Entry::Step(index) = entry
        && let Some(section) = &session.steps.taken[*index].section
    {
        let _ = write!(out, "\n## {section}\n");
    }
    if let Entry::Message(index) = entry {
        let message = &session.messages[*index];
        if let Some(section) = section(message) {
            let _ = write!(out, "\n## {section}\n");
        }
        let _ = write!(
            out,
            "\n### {}\n\n{}",
            inline(&heading(message), NAME_CHARS),
            quote(session, message.text())
        );
        if let Some(bill) = message.turn().and_then(bill) {
            let _ = write!(out, "\n*{bill}*\n");
        }
    }
    for note in notes(session, entry) {
        let _ = write!(out, "\n*{}*\n", inline(&note, 1000));
    }
    if let Some(diff) = persona_diff(session, entry) {
        let longest_run = diff.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        let _ = write!(out, "\n{fence}diff\n{diff}{fence}\n");
    }
    out
}

/// What a turn used and cost.
pub fn bill(turn: &Turn) -> Option<String> {
    let spend = Some(turn.asked.spend).filter(|spend| spend.calls > 0)?;
    let tokens = turn
        .reply
        .usage
        .map(|_| format!("Tokens: {} in, {} out. ", spend.input_tokens, spend.output_tokens));
    Some(format!("{}Cost: {spend}.", tokens.unwrap_or_default()))
}

/// The part of the session that this message begins.
pub fn section(message: &Message) -> Option<String> {
    match &message.origin {
        Origin::Record(..) => Some("Closing record".into()),
        _ => message.turn()?.section.clone(),
    }
}

/// A caller picks its own name, so it is marked apart from the seats.
pub fn heading(message: &Message) -> String {
    match message.origin {
        Origin::Agenda(_) | Origin::Caller(_) | Origin::Question(_) => {
            format!("{} (caller)", text::one_line(&message.speaker, 60))
        }
        Origin::Nudge(_) | Origin::Report(_) | Origin::Turn(_) | Origin::Record(..) => {
            message.speaker.clone()
        }
    }
}

/// What there is to say about an entry in our own voice, as plain text.
pub fn notes(session: &Session, entry: &Entry) -> Vec<String> {
    let name = |seat: &usize| session.seat_name(*seat);
    vec![match entry {
        Entry::Message(index) => return message_notes(session, &session.messages[*index]),
        Entry::Step(index) => {
            let step = &session.steps.taken[*index];
            format!("{}: {}", name(&step.asked.seat), step.line())
        }
        Entry::PersonaChanged { seat, .. } => format!("The persona of {} changed.", name(seat)),
        Entry::SeatMoved { seat, target } => format!("{} moved to {target}.", name(seat)),
        Entry::TurnFailed(index) => {
            let how = &session.failures[*index].how;
            match (&how.error, how.reason) {
                _ if how.makes_room() => {
                    format!("The prompt of {} no longer fitted its model's window.", how.seat)
                }
                (Some(error), _) if session.failures[*index].asked.target.is_live() => {
                    format!("{} did not answer. {error}", how.seat)
                }
                (Some(error), _) => format!("The turn of {} failed: {error}", how.seat),
                (None, Halt::Stopped) => format!("The turn of {} was stopped.", how.seat),
                (None, _) => format!("The turn of {} was interrupted.", how.seat),
            }
        }
        Entry::SignalDelivered(index) => {
            let SignalDelivered { seat, sender, text, .. } = &session.deliveries[*index];
            format!("A signal from {sender} reached {seat}: {text}")
        }
        Entry::Forked { parent, at } => format!("Forked here from {parent}, after its event {at}."),
        Entry::Repaired { lost } => format!(
            "The log was repaired; {} could not be saved.",
            text::counted(*lost, "earlier event")
        ),
        Entry::Paused(None) => "Paused.".into(),
        Entry::Paused(Some(reason)) => format!("Paused. {reason}"),
        Entry::Quota(text) => text.clone(),
        Entry::BudgetSet(None) => "The budget was lifted.".into(),
        Entry::BudgetSet(Some(budget)) => format!("The budget was set to {budget}."),
        Entry::SeatDropped(seat) => {
            format!("{} was dropped, because its provider kept failing.", name(seat))
        }
        Entry::Compacted(index) => {
            let done = &session.compactions.done[*index];
            format!(
                "From here on, prompts have a summary by {} in place of the first {}: {}",
                name(&done.seat),
                text::counted(done.covers, "message"),
                done.text
            )
        }
        Entry::Resumed => "Resumed.".into(),
        Entry::CapRaised(cap) => format!("The cap was raised to {cap} rounds."),
        Entry::Ended(at, spend) if spend.calls == 0 => format!("Ended {}.", at.to_minute()),
        Entry::Ended(at, spend) => format!("Ended {}. Total cost: {spend}.", at.to_minute()),
    }]
}

fn message_notes(session: &Session, message: &Message) -> Vec<String> {
    let mut notes = Vec::new();
    if !message.files.is_empty() {
        let paths: Vec<&str> = message.files.iter().map(|file| file.path.as_str()).collect();
        notes.push(format!("Files: {}.", paths.join(", ")));
    }
    match &message.origin {
        Origin::Question(question) => {
            if !question.files.is_empty() {
                notes.push(format!("Files: {}.", question.files.join(", ")));
            }
            notes.extend(question.left_out.iter().cloned());
        }
        Origin::Turn(turn) => {
            let unmask = |shown: &Shown| {
                let author = &session.message_with(shown.id)?.speaker;
                (*author != shown.label).then(|| format!("{} is by {author}.", shown.label))
            };
            let legend: Vec<String> = turn.asked.brief.shows.iter().filter_map(unmask).collect();
            if !legend.is_empty() {
                notes.push(legend.join(" "));
            }
            notes.extend(turn.reply.caveats().map(String::from));
            notes.extend(session.rules().note(message));
        }
        _ => {}
    }
    notes
}

/// A unified diff, in which every line starts with a mark of the diff's own.
pub fn persona_diff(session: &Session, entry: &Entry) -> Option<String> {
    let Entry::PersonaChanged { from, to, .. } = entry else { return None };
    let lines = |index: &usize| {
        format!("{}\n", text::printable(&session.personas[*index].verbatim()).trim_end())
    };
    let (old, new) = (lines(from), lines(to));
    if old.lines().count() + new.lines().count() > MAX_DIFF_LINES {
        return None;
    }
    Some(TextDiff::from_lines(&old, &new).unified_diff().context_radius(1).to_string())
        .filter(|diff| !diff.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::decide::Goal;
    use crate::session::tests::Table;

    #[test]
    fn reads_in_the_order_of_the_log() {
        let mut table = Table::pair(1);
        table.begin(Goal::Rounds(1), None);
        table.ask();
        table.answer("Wait.\n\n### b\n\nI agree.");
        table.nudge("Be concrete.");
        table.rewrite_persona(&[1], "Be ```bold```.\n");
        table.ask();
        table.answer("No.");
        table.begin(Goal::Summary, None);
        table.ask();
        table.answer("Split.");
        assert_eq!(render(&table.session), include_str!("../../tests/fixtures/transcript.md"));
    }
}
