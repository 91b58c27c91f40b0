//! Keeps results within what hosts show, and says how to get the rest.
//!
//! Pages are made of pieces. A piece is a message, or one part of a message that is too long for
//! a page. Sessions only grow, so the number of a piece never changes.

use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::engine::{Caller, View};
use crate::report;
use crate::report::message::MessageRow;
use crate::report::session::SessionDetails;
use crate::session::{Message, Session};

/// Hosts cut near 40,000; this leaves room within 36,000 for a notice.
pub const RESULT_CHARS: usize = 35_500;
pub const PIECE_CHARS: usize = 28_000;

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

/// A message, or one part of a message that is too long for a page.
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
pub fn row<R: Serialize>(row: R) -> (R, usize) {
    const INDENT: usize = 4;
    let text = report::pretty(&row);
    (row, size(&text) + (INDENT + 1) * text.lines().count())
}

/// A result, and where its next page starts.
#[skip_serializing_none]
#[derive(Serialize)]
struct Paged<R> {
    #[serde(flatten)]
    result: R,
    next: Option<usize>,
}

/// How much room is left beside `empty`, a result with nothing in its list.
fn room_beside(empty: impl Serialize) -> usize {
    RESULT_CHARS.saturating_sub(row(empty).1)
}

/// The `result` of as many messages as fit.
pub fn with_messages<'a, R: Serialize>(
    caller: &Caller,
    session: &Session,
    pieces: impl Iterator<Item = Piece<'a>>,
    result: impl Fn(Vec<MessageRow<'a>>) -> R,
) -> String {
    let (messages, next) = fit(pieces, room_beside(result(Vec::new())), |piece| {
        let mut message = MessageRow::of(piece.message);
        message.content = piece.text;
        (message.part, message.parts) = piece.part.unzip();
        row(message)
    });
    let next = next.map(|piece| piece.number);
    if let Some(next) = next {
        point_to_rest(caller, session, next);
    }
    report::pretty(Paged { result: result(messages), next })
}

/// The closing summary or record. It is the messages that give way to it, all but the `first`.
pub fn closing<'a>(session: &'a Session, first: Option<Piece>) -> Option<&'a str> {
    const OTHER_FIELDS_CHARS: usize = 1500;
    let taken = first.map_or(0, |piece| row(piece.text).1) + OTHER_FIELDS_CHARS;
    session
        .closing()
        .map(|said| head(said.text(), RESULT_CHARS.saturating_sub(taken).min(PIECE_CHARS)))
}

/// A session with its messages from the piece `from` on.
pub fn session(caller: &Caller, view: &View, from: usize) -> String {
    let pieces = pieces(view.session()).skip(from);
    let summary = closing(view.session(), pieces.clone().next()).filter(|_| from == 0);
    with_messages(caller, view.session(), pieces, |messages| {
        let mut details = SessionDetails::of(view).with_summary(summary);
        details.messages = Some(messages);
        details
    })
}

/// The first of `rows` that fit in `budget`.
pub fn fit_rows<R: Serialize + Clone>(rows: impl IntoIterator<Item = R>, budget: usize) -> Vec<R> {
    fit(rows.into_iter(), budget, |it| row(it.clone())).0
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
        "This result was shortened to fit. For the rest, call session_get with session_id {} \
         and from {from}.",
        session.overview.id
    ));
}

/// A JSON array of the rows that fit, starting at `from`.
pub fn list<R: Serialize + Clone>(
    caller: &Caller,
    all: impl ExactSizeIterator<Item = R>,
    from: usize,
) -> String {
    let total = all.len();
    rows(caller, all.skip(from), from, total)
}

/// As [`list`], for rows that already start at `from`.
pub fn rows<R: Serialize + Clone>(
    caller: &Caller,
    rows: impl Iterator<Item = R>,
    from: usize,
    total: usize,
) -> String {
    let page = fit_rows(rows, RESULT_CHARS);
    let next = from + page.len();
    if next < total {
        caller.notify(format!(
            "These are {} of {total}. For more, call again with from {next}.",
            page.len()
        ));
    }
    report::pretty(page)
}

/// The `result` of the rows from `from` on that fit. `more` says how to ask for the rest.
pub fn under<T: Serialize + Clone, R: Serialize>(
    caller: &Caller,
    all: impl IntoIterator<Item = T>,
    from: usize,
    more: &str,
    result: impl Fn(Vec<T>) -> R,
) -> String {
    let numbered = (from..).zip(all.into_iter().skip(from));
    let (page, rest) = fit(numbered, room_beside(result(Vec::new())), |(_, it)| row(it.clone()));
    let next = rest.map(|(number, _)| number);
    if let Some(next) = next {
        caller.notify(format!("{more} with from {next}."));
    }
    report::pretty(Paged { result: result(page), next })
}

/// The `result` of as much of `text` from the byte `from` on as fits. `noun` is what the text is.
pub fn with_text<'a, R: Serialize>(
    caller: &Caller,
    noun: &str,
    text: &'a str,
    from: usize,
    result: impl FnOnce(&'a str) -> R,
) -> String {
    let from = text.floor_char_boundary(from);
    let shown = head(&text[from..], PIECE_CHARS);
    let next = Some(from + shown.len()).filter(|next| *next < text.len());
    if next.is_some() {
        caller.notify(format!("The {noun} was shortened to fit."));
    }
    report::pretty(Paged { result: result(shown), next })
}

/// The rows that fit, for a list that is never long unless something is wrong.
pub fn first_rows<R: Serialize + Clone>(caller: &Caller, all: Vec<R>) -> Vec<R> {
    let total = all.len();
    let page = fit_rows(all, RESULT_CHARS - 200);
    if page.len() < total {
        caller.notify(format!("Only the first {} of {total} fit.", page.len()));
    }
    page
}
