//! One persona answers the caller.

use super::{Ask, Opening, SUMMARY_CUE, Step};
use crate::session::{Session, Wording};

pub fn next(session: &Session) -> Step {
    if session.overview.turns == 0 || session.pending.is_some() {
        Step::Ask(vec![Ask { seat: 0, brief: Default::default() }])
    } else {
        Step::Rest
    }
}

pub fn wording(opening: Opening) -> Wording {
    let summary = "This meeting is over. Write a short summary of it: the conclusions reached \
                   and, under the heading Action items, a list of them.";
    let template = if opening.has_context { "{topic}\n\n---\n\n{context}" } else { "{topic}" };
    super::wording(template, "{text}", &[(SUMMARY_CUE, summary)])
}
