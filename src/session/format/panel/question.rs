//! The events that put a question to a panel.

use super::poll::Poll;
use crate::session::Session;
use crate::session::decide::{Decision, Refusal, begin, open_ended};
use crate::session::event::{CritiquePlanned, Event, Question, QuestionAmended, Resumed};

const CRITIQUE: &str = "Above are {count} answers to the same request by other panelists, unnamed \
    and in random order. Check them against yours. Adopt what is right, and keep what you can \
    defend: that others disagree is no reason to change. Then write your final answer in full, \
    since it replaces your first, and end by saying what you changed and what you still dispute.";

impl Question {
    /// For each seat that answers.
    pub(super) fn later_turns_each(&self) -> usize {
        usize::from(self.critique) + usize::from(self.rank)
    }
}

/// A question, and the run that answers it, for a panel that has had `turns` turns.
pub fn put(question: Question, seats: usize, turns: u32) -> Vec<Event> {
    let most = seats * (1 + question.later_turns_each()) + usize::from(question.synthesize);
    let critique = question.critique.then(plan_critique);
    [Some(question.into()), critique, Some(open_ended(turns, most as u32).into())]
        .into_iter()
        .flatten()
        .collect()
}

fn plan_critique() -> Event {
    CritiquePlanned { cue: CRITIQUE.into() }.into()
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
    let adds_critique = terms.critique && !old.critique;
    if adds_critique && poll.is_judged() {
        return Err(Refusal::AlreadyJudged(session.overview.id));
    }
    let critique = old.critique || adds_critique;
    let amended = Question { timeout_ms, rank, synthesize, critique, ..old.clone() };
    let mut poll = poll;
    poll.question = &amended;
    let left = poll.turns_left();
    if left == 0 {
        return begin(session, changes, None, None);
    }
    changes.extend(adds_critique.then(plan_critique));
    if (timeout_ms, rank, synthesize) != (old.timeout_ms, old.rank, old.synthesize) {
        changes.push(QuestionAmended { timeout_ms, rank, synthesize }.into());
    }
    begin(session, changes, Some(open_ended(session.overview.turns, left)), None)
}
