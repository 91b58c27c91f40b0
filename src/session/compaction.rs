//! When a prompt no longer fits, a summary takes the place of the older messages. Only prompts
//! change: the messages stay.

use ulid::Ulid;

use super::event::Brief;
use super::format::Ask;
use super::{Asked, Message, Origin, Session};

pub const COMPACT_CUE: &str = "compact";
const BYTES_PER_TOKEN: usize = 4;
/// A summary may be a third as long as what it replaces.
const SHRINKAGE: usize = 3;
const FEWEST_TOKENS: usize = 64;

/// The summaries that a session has, and those that it needs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Compactions {
    pub done: Vec<Compaction>,
    /// Each seat that is to write one, with the last message that it is to cover.
    pub(super) due: Vec<(usize, Ulid)>,
}

/// A summary that stands in for the first messages in later prompts.
#[derive(Debug, Clone, PartialEq)]
pub struct Compaction {
    pub seat: usize,
    /// How many messages it stands for.
    pub covers: usize,
    pub text: String,
}

impl Session {
    /// One summary serves every seat, unless each has a view of its own.
    fn shares_view(&self, seat: usize, other: usize) -> bool {
        seat == other || !self.wording.private
    }

    pub(super) fn compaction_for(&self, seat: usize) -> Option<usize> {
        self.compactions.done.iter().rposition(|done| self.shares_view(seat, done.seat))
    }

    pub(super) fn covered_by(&self, compaction: Option<usize>) -> usize {
        compaction.map_or(0, |index| self.compactions.done[index].covers)
    }

    fn count_through(&self, message: Option<Ulid>) -> usize {
        message.and_then(|id| self.index_of(id)).map_or(0, |index| index + 1)
    }

    /// The messages that a compacting turn sums up.
    pub(super) fn compacted_by(&self, asked: &Asked) -> &[Message] {
        self.messages
            .get(self.covered_by(asked.compaction)..self.count_through(asked.brief.compacts))
            .unwrap_or_default()
    }

    /// Whether a summary could make room, if this turn does not fit.
    pub fn can_compact(&self, asked: &Asked) -> bool {
        self.cut_for(asked).is_some()
    }

    /// The last message to sum up after `asked` did not fit. `None` if that cannot help.
    pub(super) fn cut_for(&self, asked: &Asked) -> Option<Ulid> {
        // Its steps are signed for the prompt that they had.
        if asked.previous_step().is_some() {
            return None;
        }
        let covered = self.covered_by(self.compaction_for(asked.seat));
        if covered > self.covered_by(asked.compaction) {
            return Some(self.messages[covered - 1].id);
        }
        let (candidates, share) = match asked.brief.compacts {
            Some(_) => (self.compacted_by(asked).split_last()?.1, 2),
            None => {
                // What the seat is to answer stays whole, and what it may not yet hear stays out.
                let question = self
                    .messages
                    .iter()
                    .rposition(|said| matches!(said.origin, Origin::Question(_)));
                let latest = asked.seen.saturating_sub(self.pending.is_none().into());
                let withheld = asked.brief.withholds.iter().filter_map(|id| self.index_of(*id));
                (
                    self.messages
                        .get(covered..withheld.chain(question).fold(latest, usize::min))?,
                    3,
                )
            }
        };
        let mut room = bytes(candidates) * share / 4;
        let fitting = candidates.iter().take_while(|said| {
            room.checked_sub(said.text().len()).map(|left| room = left).is_some()
        });
        let first_turn = candidates.iter().position(|said| said.turn().is_some())?;
        let is_possible =
            self.wording.cues.contains_key(COMPACT_CUE) && asked.brief.resume.is_none();
        if !is_possible {
            return None;
        }
        Some(candidates[fitting.count().saturating_sub(1).max(first_turn)].id)
    }

    pub(super) fn plan_compaction(&mut self, failed: &Asked, through: Option<Ulid>) {
        self.compactions.due.retain(|(seat, _)| *seat != failed.seat);
        let is_new = self.count_through(through)
            > self.covered_by(self.compaction_for(failed.seat))
            && !self.compactions.due.iter().any(|(seat, _)| self.shares_view(*seat, failed.seat));
        if is_new && let Some(through) = through {
            self.compactions.due.push((failed.seat, through));
        }
    }

    pub(super) fn add_compaction(&mut self, asked: &Asked, text: &str) {
        let covers = self.count_through(asked.brief.compacts);
        self.compactions.due.retain(|(seat, _)| *seat != asked.seat);
        self.compactions.done.push(Compaction { seat: asked.seat, covers, text: text.into() });
    }

    /// They come before any other turn.
    pub(super) fn compactions_due(&self) -> Vec<Ask> {
        let ask = |&(seat, through)| Ask {
            seat,
            brief: Brief { compacts: Some(through), ..Brief::cued(COMPACT_CUE) },
        };
        self.compactions.due.iter().map(ask).collect()
    }

    /// The cap on a summary's length, so that compacting always makes room.
    pub(super) fn summary_tokens(&self, ask: &Ask) -> Option<u32> {
        let earlier = self.compaction_for(ask.seat);
        let new = self
            .messages
            .get(self.covered_by(earlier)..self.count_through(Some(ask.brief.compacts?)))?;
        let size = bytes(new) + earlier.map_or(0, |index| self.compactions.done[index].text.len());
        (size / BYTES_PER_TOKEN / SHRINKAGE).max(FEWEST_TOKENS).try_into().ok()
    }
}

fn bytes(messages: &[Message]) -> usize {
    messages.iter().map(|said| said.text().len()).sum()
}
