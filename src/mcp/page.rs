//! Keeps results within what hosts show, and says how to get the rest.
//!
//! Pages are made of pieces. A piece is a message, or one part of a message that is too long for
//! a page. Sessions only grow, so the number of a piece never changes.

use serde_json::Value;

use crate::engine::Caller;
use crate::report;
use crate::report::Object;
use crate::session::{Message, Session};

/// Hosts cut near 40,000; this leaves room within 36,000 for a notice.
pub const RESULT_CHARS: usize = 35_500;
const PIECE_CHARS: usize = 28_000;

/// Length as hosts written in JavaScript count it.
pub fn size(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// The longest start of `text` that is at most `budget` once escaped for JSON or Markdown.
pub fn head(text: &str, budget: usize) -> &str {
    const WORST_ESCAPE: usize = 6;
    if text.len() * WORST_ESCAPE <= budget {
        return text;
    }
    let mut spent = 0;
    let end = text.char_indices().find(|(_, c)| {
        spent += match c {
            '"' | '\\' | '\n' | '\r' | '\t' | '*' => 2,
            '\0'..' ' => WORST_ESCAPE,
            c => c.len_utf16(),
        };
        spent > budget
    });
    end.map_or(text, |(end, _)| &text[..end])
}

#[derive(Debug, Clone, Copy)]
pub struct Piece<'a> {
    pub number: usize,
    /// The index of its message.
    pub index: usize,
    pub message: &'a Message,
    pub text: &'a str,
    /// Counted from 1, with the number of parts. `None` for a whole message.
    pub part: Option<(usize, usize)>,
}

pub fn pieces(session: &Session) -> impl Iterator<Item = Piece<'_>> + Clone {
    let parts = session.messages.iter().enumerate().flat_map(|(index, message)| {
        let mut texts = vec![head(message.text(), PIECE_CHARS)];
        let mut rest = &message.text()[texts[0].len()..];
        while !rest.is_empty() {
            let text;
            (text, rest) = rest.split_at(head(rest, PIECE_CHARS).len());
            texts.push(text);
        }
        let count = texts.len();
        (1..)
            .zip(texts)
            .map(move |(part, text)| (index, message, text, (count > 1).then_some((part, count))))
    });
    parts.enumerate().map(|(number, (index, message, text, part))| Piece {
        number,
        index,
        message,
        text,
        part,
    })
}

/// As many items as fit in `budget`, and the first that did not. The first item always goes in,
/// so that paging moves on.
pub fn fit<T, R>(
    items: impl Iterator<Item = T>,
    budget: usize,
    render: impl Fn(&T) -> (R, usize),
) -> (Vec<R>, Option<T>) {
    let (mut page, mut spent) = (Vec::new(), 0);
    for item in items {
        let (rendered, cost) = render(&item);
        spent += cost;
        if spent > budget && !page.is_empty() {
            return (page, Some(item));
        }
        page.push(rendered);
    }
    (page, None)
}

/// A row of a pretty-printed array, and what it adds to the text.
pub fn row(entries: Object) -> (Value, usize) {
    const INDENT: usize = 4;
    let value = Value::Object(entries);
    let text = format!("{value:#}");
    (value, size(&text) + (INDENT + 1) * text.lines().count())
}

/// `result` with as many messages under `key` as fit, and `next` if there are more.
pub fn with_messages<'a>(
    caller: &Caller,
    session: &Session,
    mut result: Object,
    key: &str,
    pieces: impl Iterator<Item = Piece<'a>>,
) -> String {
    result.insert(key.into(), Value::Array(Vec::new()));
    let budget = RESULT_CHARS.saturating_sub(row(result.clone()).1);
    let (messages, next) = fit(pieces, budget, |piece| {
        let mut entries = report::message(piece.message, piece.text);
        if let Some((part, parts)) = piece.part {
            entries.extend([("part".into(), part.into()), ("parts".into(), parts.into())]);
        }
        row(entries)
    });
    result.insert(key.into(), messages.into());
    if let Some(next) = next {
        result.insert("next".into(), next.number.into());
        point_to_rest(caller, session, next.number);
    }
    report::pretty(result)
}

/// The text of one message if `wrap` makes a result that fits, else its first part.
pub fn one_message(
    caller: &Caller,
    session: &Session,
    index: usize,
    wrap: impl Fn(&str) -> String,
) -> String {
    let whole = wrap(session.messages[index].text());
    match pieces(session).find(|piece| piece.index == index) {
        Some(first) if size(&whole) > RESULT_CHARS && first.part.is_some() => {
            point_to_rest(caller, session, first.number + 1);
            wrap(first.text)
        }
        _ => whole,
    }
}

pub fn point_to_rest(caller: &Caller, session: &Session, from: usize) {
    caller.notify(format!(
        "This result was shortened to fit. For the rest, call session_get with session_id {} and from {from}.",
        session.overview.id
    ));
}

/// A JSON array of the rows that fit, starting at `from`.
pub fn list(caller: &Caller, all: impl ExactSizeIterator<Item = Object>, from: usize) -> String {
    let total = all.len();
    rows(caller, all.skip(from), from, total)
}

/// As [`list`], for rows that already start at `from`.
pub fn rows(
    caller: &Caller,
    rows: impl Iterator<Item = Object>,
    from: usize,
    total: usize,
) -> String {
    let (page, _) = fit(rows, RESULT_CHARS, |entries| row(entries.clone()));
    let next = from + page.len();
    if next < total {
        caller.notify(format!(
            "These are {} of {total}. For more, call again with from {next}.",
            page.len()
        ));
    }
    report::pretty(page)
}

/// `result` with the rows from `from` on that fit under `key`, and `next` if there are more.
pub fn under(
    caller: &Caller,
    result: Object,
    key: &str,
    all: impl IntoIterator<Item = Object>,
    from: usize,
) -> String {
    under_via(caller, result, key, all, from, "again")
}

/// As [`under`], where the rest is had from another tool.
pub fn under_via(
    caller: &Caller,
    mut result: Object,
    key: &str,
    all: impl IntoIterator<Item = Object>,
    from: usize,
    tool: &str,
) -> String {
    result.insert(key.into(), Value::Array(Vec::new()));
    let budget = RESULT_CHARS.saturating_sub(row(result.clone()).1);
    let (page, rest) =
        fit((from..).zip(all.into_iter().skip(from)), budget, |(_, entries)| row(entries.clone()));
    result.insert(key.into(), page.into());
    if let Some((next, _)) = rest {
        result.insert("next".into(), next.into());
        caller.notify(format!("For more {key}, call {tool} with from {next}."));
    }
    report::pretty(result)
}

/// `result` with as much of `text` from the byte `from` on as fits under `key`.
pub fn with_text(
    caller: &Caller,
    mut result: Object,
    key: &str,
    text: &str,
    from: usize,
) -> String {
    let from = text.floor_char_boundary(from);
    let shown = head(&text[from..], PIECE_CHARS);
    result.insert(key.into(), shown.into());
    if from + shown.len() < text.len() {
        result.insert("next".into(), (from + shown.len()).into());
        caller.notify(format!("The {key} was shortened to fit."));
    }
    report::pretty(result)
}

/// The rows that fit, for a list that is never long unless something is wrong.
pub fn first_rows(caller: &Caller, all: Vec<Object>) -> Vec<Value> {
    let total = all.len();
    let (page, _) = fit(all.into_iter(), RESULT_CHARS - 200, |entries| row(entries.clone()));
    if page.len() < total {
        caller.notify(format!("Only the first {} of {total} fit.", page.len()));
    }
    page
}
