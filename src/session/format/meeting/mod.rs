//! One persona answers the caller.

use super::{Ask, Facts, NextTurns, Opening, Rules, SUMMARY_CUE};
use crate::session::{Session, Wording};

pub(super) struct Meeting;

impl Rules for Meeting {
    fn facts(&self) -> Facts {
        Facts { is_group: false, topic_is_a_message: true, ..Facts::ROUNDS }
    }

    fn next(&self, session: &Session) -> NextTurns {
        if session.overview.turns == 0 || session.pending.is_some() {
            NextTurns::Ask(vec![Ask { seat: 0, brief: Default::default() }])
        } else {
            NextTurns::Rest
        }
    }

    fn wording(&self, opening: Opening) -> Wording {
        let summary = "This meeting is over. Write a short summary of it: the conclusions reached \
                   and, under the heading Action items, a list of them.";
        let template = if opening.has_context { "{topic}\n\n---\n\n{context}" } else { "{topic}" };
        super::wording(template, "{text}", &[(SUMMARY_CUE, summary)])
    }
}
