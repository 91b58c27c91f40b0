//! One persona answers the caller.

use super::{Ask, NextTurns, Opening, SUMMARY_CUE};
use crate::session::{Session, Wording};

pub fn next(session: &Session) -> NextTurns {
    if session.overview.turns == 0 || session.pending.is_some() {
        NextTurns::Ask(vec![Ask { seat: 0, brief: Default::default() }])
    } else {
        NextTurns::Rest
    }
}

pub fn wording(opening: Opening) -> Wording {
    let summary = "This meeting is over. Write a short summary of it: the conclusions reached \
                   and, under the heading Action items, a list of them.";
    let template = if opening.has_context { "{topic}\n\n---\n\n{context}" } else { "{topic}" };
    super::wording(template, "{text}", &[(SUMMARY_CUE, summary)])
}
