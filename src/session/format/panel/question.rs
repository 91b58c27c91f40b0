//! The events that put a question to a panel.

use super::poll::Poll;
use crate::session::Session;
use crate::session::decide::{Decision, begin, open_ended};
use crate::session::event::{Event, Question, QuestionAmended, Resumed};

/// A question, and the run that answers it, for a panel that has had `turns` turns.
pub fn put(question: Question, seats: usize, turns: u32) -> [Event; 2] {
    let most = seats * (1 + usize::from(question.rank)) + usize::from(question.synthesize);
    [question.into(), open_ended(turns, most as u32).into()]
}

/// Asking an unfinished question again, or asking nothing, goes on with it on the new terms.
pub fn follow_up(session: &Session, changes: Vec<Event>, question: Question) -> Decision {
    let is_repeat = |poll: &Poll| {
        let Question { text, guidance, files, .. } = poll.question;
        (text, guidance) == (&question.text, &question.guidance)
            && (question.files.is_empty() || question.files == *files)
            && poll.turns_left() > 0
    };
    if let Some(poll) = Poll::latest(session)
        && (question.text.is_empty() || is_repeat(&poll))
    {
        return go_on(session, changes, poll, &question);
    }
    let overview = &session.overview;
    let mut events = begin(session, changes, None, None)?;
    if overview.paused {
        events.push(Resumed {}.into());
    }
    events.extend(put(question, overview.seats.len(), overview.turns));
    Ok(events)
}

/// Finishes the latest question. A timeout of zero in `terms` keeps the old one.
fn go_on(session: &Session, mut changes: Vec<Event>, poll: Poll, terms: &Question) -> Decision {
    let old = poll.question;
    let timeout_ms = if terms.timeout_ms == 0 { old.timeout_ms } else { terms.timeout_ms };
    let (rank, synthesize) = (old.rank || terms.rank, old.synthesize || terms.synthesize);
    let amended = Question { timeout_ms, rank, synthesize, ..old.clone() };
    let mut poll = poll;
    poll.question = &amended;
    let left = poll.turns_left();
    if left == 0 {
        return begin(session, changes, None, None);
    }
    if amended != *old {
        changes.push(QuestionAmended { timeout_ms, rank, synthesize }.into());
    }
    begin(session, changes, Some(open_ended(session.overview.turns, left)), None)
}
