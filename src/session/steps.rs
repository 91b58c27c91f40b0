//! A turn with tools is a chain of steps: a model call, and the results of the tools that it called.
//!
//! Each model call has a `turn_started` of its own. Between two of them the turn is unfinished but
//! not open, so whatever may happen between turns may happen there, and no step is bought again.

use std::collections::BTreeMap;
use std::sync::Arc;

use ulid::Ulid;

use super::event::{Brief, StepTaken, ToolAnswered, ToolsLent, TurnFailed, TurnStarted};
use super::state::Inconsistency;
use super::{Ask, Asked, Entry, Message, Session};
use crate::base::event::Meta;
use crate::base::{limits, text};
use crate::model::{
    Exchange, FailureKind, ModelRequest, Reply, ToolCall, ToolResult, ToolSpec, ToolUse,
};

/// What an image or a PDF counts as, against the cap on what a turn reads.
const MEDIA_BYTES: usize = 16_000;
/// A large one counts by its size, so that a turn has some 16 MB of them at most.
const MEDIA_DISCOUNT: usize = 50;
const SMALLEST_RESULT_BYTES: usize = 1000;
const LOST: &str = "The result of this call was lost.";
const DROPPED: &str = "This result does not fit your context window. Answer with what you have.";

/// All that a session's seats have done with tools.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Steps {
    pub lent: Option<Arc<ToolsLent>>,
    /// The `seq` of the event that lent them, if the session began with tools.
    pub(super) lent_at_start: Option<u64>,
    pub taken: Vec<Step>,
    /// By seat, where a turn stands that has taken a step and has no answer yet.
    unfinished: BTreeMap<usize, Unfinished>,
    /// The part of the session that a step has begun, and that no answer is in yet.
    opened_section: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Unfinished {
    /// An index into the steps taken.
    last: usize,
    drops_results: bool,
}

/// One model call that ended in tool calls.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub seq: u64,
    pub asked: Asked,
    pub reply: Reply,
    /// One for each call, as they come.
    pub answers: Vec<Option<ToolAnswered>>,
    /// The part of the session that it is the first of.
    pub section: Option<String>,
    /// Counted from 1 in its turn.
    pub number: u32,
    /// These two are of its turn, up to and with this step.
    pub elapsed_ms: u64,
    read_bytes: usize,
    unanswered: usize,
}

/// The tools of one model call, and the step before it.
#[derive(Debug, Clone, PartialEq)]
pub struct Equipped {
    lent: Arc<ToolsLent>,
    offered: Arc<[Arc<ToolSpec>]>,
    after: Option<Unfinished>,
    /// How many messages there were when it was made.
    messages: usize,
    /// What the caller said, until it joins the history with its answer.
    pub(super) pending: Option<Arc<Message>>,
}

impl Asked {
    /// The index of the step that it goes on from.
    pub fn previous_step(&self) -> Option<usize> {
        Some(self.equipped.as_ref()?.after?.last)
    }

    fn messages_known(&self) -> usize {
        self.equipped.as_ref().map_or(self.seen, |it| it.messages)
    }

    pub(super) fn has_dropped_results(&self) -> bool {
        self.equipped.as_ref().and_then(|it| it.after).is_some_and(|it| it.drops_results)
    }
}

impl Step {
    pub fn unanswered(&self) -> impl Iterator<Item = usize> {
        (0..self.answers.len()).filter(|call| self.answers[*call].is_none())
    }

    /// The one that a call names, if it was offered.
    pub fn tool_of(&self, call: usize) -> Option<&Arc<ToolSpec>> {
        let name = &self.reply.calls.get(call)?.name;
        self.asked.equipped.as_ref()?.offered.iter().find(|spec| spec.name == *name)
    }

    fn is_by_the_model_of(&self, asked: &Asked) -> bool {
        let (writer, reader) = (&self.asked.target, &asked.target);
        (writer.provider, &writer.model, &writer.base_url)
            == (reader.provider, &reader.model, &reader.base_url)
    }

    /// Whether its turn may take no more.
    fn is_last(&self) -> bool {
        let lent = self.asked.equipped.as_ref().map(|it| &it.lent);
        lent.is_none_or(|lent| self.number >= lent.max_steps || self.read_bytes >= lent.max_bytes)
    }

    /// Such as `read src/lock.rs:10-80; grep unlock`.
    pub fn line(&self) -> String {
        let label = |(call, answer): (&ToolCall, &Option<ToolAnswered>)| match answer {
            Some(answer) if answer.result.is_error => format!("{} (failed)", answer.label),
            Some(answer) => answer.label.clone(),
            None => format!("{} …", call.name),
        };
        let labels: Vec<String> = self.reply.calls.iter().zip(&self.answers).map(label).collect();
        text::one_line(&labels.join("; "), 900)
    }
}

impl Steps {
    /// The last step of each turn that has no answer yet.
    pub fn unfinished(&self) -> impl Iterator<Item = &Step> {
        self.unfinished.values().map(|turn| &self.taken[turn.last])
    }

    pub fn unfinished_with(&self, turn: Ulid) -> Option<&Step> {
        self.unfinished().find(|step| step.asked.id == turn)
    }

    /// Whether it is from a tool of our own, which only reads.
    pub fn is_repeatable(&self, answer: &ToolAnswered) -> bool {
        let tool = self.unfinished_with(answer.turn).and_then(|step| step.tool_of(answer.call));
        tool.is_some_and(|tool| tool.foreign.is_none())
    }

    pub(super) fn awaits_results(&self, ask: &Ask) -> bool {
        self.continued_by(ask).is_some_and(|step| step.unanswered > 0)
    }

    /// The step that a turn which is due would go on from.
    pub fn continued_by(&self, ask: &Ask) -> Option<&Step> {
        let last = &self.taken[self.unfinished.get(&ask.seat)?.last];
        ((&last.asked.brief.cue, last.asked.brief.covers) == (&ask.brief.cue, ask.brief.covers))
            .then_some(last)
    }

    /// Those of its turn that came before a model call, in order.
    pub fn before(&self, asked: &Asked) -> Vec<&Step> {
        let previous = |asked: &Asked| Some(&self.taken[asked.previous_step()?]);
        let mut steps: Vec<&Step> =
            std::iter::successors(previous(asked), |step| previous(&step.asked)).collect();
        steps.reverse();
        steps
    }

    pub(super) fn forget_unfinished(&mut self) {
        (self.unfinished, self.opened_section) = Default::default();
    }

    pub(super) fn forget_turn_of(&mut self, seat: usize) {
        self.unfinished.remove(&seat);
    }

    /// Ends a turn. Returns its `section`, unless one of the steps has begun that.
    pub(super) fn finish(&mut self, seat: usize, section: Option<String>) -> Option<String> {
        self.forget_turn_of(seat);
        let opened = self.opened_section.take();
        section.filter(|section| Some(section) != opened.as_ref())
    }

    pub(super) fn note_failure(&mut self, asked: &Asked, failed: &TurnFailed) {
        let is_full = failed.kind == Some(FailureKind::ContextFull);
        match self.unfinished.get_mut(&asked.seat) {
            Some(turn) if failed.drops_results => turn.drops_results = true,
            // Only a new turn can have the discussion summed up.
            Some(_) if is_full && asked.has_dropped_results() => self.forget_turn_of(asked.seat),
            _ => {}
        }
    }

    /// What tools add to the request of a model call.
    fn tool_use(&self, asked: &Asked) -> ToolUse {
        let Some(Equipped { lent, offered, .. }) = asked.equipped.as_deref() else {
            return ToolUse::default();
        };
        let (steps, is_dropped) = (self.before(asked), asked.has_dropped_results());
        let exchange = |step: &&Step| {
            let is_dropped = is_dropped && step.number as usize == steps.len();
            let result = |answer: &Option<ToolAnswered>| match answer {
                _ if is_dropped => ToolResult::error(DROPPED),
                Some(answer) => answer.result.clone(),
                None => ToolResult::error(LOST),
            };
            let mut calls: Vec<_> =
                step.reply.calls.iter().cloned().zip(step.answers.iter().map(result)).collect();
            // Asking first keeps the cache, which forbidding calls does not.
            if let Some((_, last)) = calls.last_mut().filter(|_| step.is_last()) {
                last.text.extend(["\n\n", &lent.closing]);
            }
            let is_own = step.is_by_the_model_of(asked);
            Exchange {
                text: step.reply.text.clone(),
                calls,
                echo: step.reply.echo.clone().filter(|_| is_own),
                nudges: None,
            }
        };
        ToolUse {
            offered: offered.to_vec(),
            must_answer: is_dropped || steps.iter().rev().nth(1).is_some_and(|step| step.is_last()),
            steps: steps.iter().map(exchange).collect(),
        }
    }

    /// The tool that is to run for one of a step's calls, or what the model is told instead.
    pub fn tool_for(&self, step: &Step, index: usize) -> Result<Arc<ToolSpec>, String> {
        let (call, earlier) = (&step.reply.calls[index], self.before(&step.asked));
        let is_still_lent = |spec: &&Arc<ToolSpec>| {
            self.lent.iter().flat_map(|lent| &lent.tools).any(|it| it.name == spec.name)
        };
        let offered =
            || step.asked.equipped.iter().flat_map(|it| it.offered.iter()).filter(is_still_lent);
        if earlier.last().is_some_and(|step| step.is_last()) {
            return Err("This turn may call no more tools.".into());
        }
        if index >= limits::TOOL_CALLS.max {
            return Err(format!(
                "A step may make {}. Make this one in the next.",
                limits::TOOL_CALLS
            ));
        }
        let Some(spec) = offered().find(|spec| spec.name == call.name) else {
            let names: Vec<&str> = offered().map(|spec| spec.name.as_str()).collect();
            if names.is_empty() {
                return Err("Your tools have been taken away. Answer with what you have.".into());
            }
            return Err(format!(
                "There is no tool `{}`. You have: {}.",
                text::one_line(&call.name, 80),
                names.join(", ")
            ));
        };
        if let Err(error) = call.parsed() {
            let error = text::one_line(&error.to_string(), 200);
            return Err(format!(
                "The arguments are not a JSON object: {error}. Call it again with one."
            ));
        }
        let made = earlier.iter().flat_map(|step| {
            step.reply.calls.iter().zip(&step.answers).take(limits::TOOL_CALLS.max)
        });
        let mut made = made.chain(step.reply.calls.iter().zip(&step.answers).take(index));
        // What another server answers may change with each call that comes between.
        let is_repeated = match spec.foreign {
            None => made.any(|(other, _)| other.is_same_as(call)),
            Some(_) => made.last().is_some_and(|(other, answer)| {
                other.is_same_as(call) && !answer.as_ref().is_some_and(|it| it.result.is_error)
            }),
        };
        if is_repeated {
            return Err("You have made this very call already, and its result is above. Use that, or make another call.".into());
        }
        Ok(spec.clone())
    }

    /// How long each of a step's results may be.
    pub fn room_in(&self, step: &Step) -> usize {
        let read = step.asked.previous_step().map_or(0, |last| self.taken[last].read_bytes);
        let left =
            step.asked.equipped.as_ref().map_or(0, |it| it.lent.max_bytes.saturating_sub(read));
        (left / step.answers.len().clamp(1, limits::TOOL_CALLS.max))
            .clamp(SMALLEST_RESULT_BYTES, limits::TOOL_RESULT.max)
    }
}

impl Session {
    /// Adds a turn's steps to its request, each with the nudges that came during it.
    pub(super) fn add_steps(&self, asked: &Asked, request: &mut ModelRequest) {
        request.tools = self.steps.tool_use(asked);
        let steps = self.steps.before(asked);
        let ends = steps.iter().skip(1).map(|step| &step.asked).chain([asked]);
        for ((exchange, step), next) in request.tools.steps.iter_mut().zip(&steps).zip(ends) {
            let since = self.messages.get(step.asked.messages_known()..next.messages_known());
            exchange.nudges = self.nudges_among(since.unwrap_or_default(), asked);
        }
        // What the model has been given or refused stays so, or its signatures would not hold.
        if let Some(last) = steps.last().filter(|last| last.is_by_the_model_of(asked)) {
            let newest = request.tools.steps.pop();
            request
                .media_mut()
                .for_each(|it| it.is_shown = Some(!last.reply.withheld.media.contains(&it.sha256)));
            request.tools.steps.extend(newest);
        }
    }

    /// Gives a model call its tools and, if it goes on with a turn, all that fixed that turn's request.
    pub(super) fn equip(&mut self, started: &TurnStarted, fresh: Asked) -> Asked {
        let steps = &mut self.steps;
        let after = steps.unfinished.get(&fresh.seat).copied();
        if let Some(turn) =
            after.filter(|turn| Some(steps.taken[turn.last].asked.id) == started.continues)
        {
            let last = steps.taken[turn.last].asked.clone();
            let equipped =
                last.equipped.map(|it| Equipped { after, messages: fresh.seen, ..*it }.into());
            let brief = Brief {
                timeout_ms: fresh.brief.timeout_ms,
                resume: fresh.brief.resume,
                ..last.brief
            };
            return Asked {
                brief,
                id: fresh.id,
                target: fresh.target,
                max_tokens: fresh.max_tokens,
                equipped,
                ..last
            };
        }
        // A summary that fails leaves the turn to go on with.
        if !started.tools.is_empty() {
            steps.forget_turn_of(fresh.seat);
        }
        let equipped = steps.lent.clone().filter(|_| !started.tools.is_empty()).map(|lent| {
            let lent_tools = lent.tools.iter().take(limits::TOOLS.max);
            let offered =
                lent_tools.filter(|spec| started.tools.contains(&spec.name)).cloned().collect();
            Equipped {
                offered,
                lent,
                after: None,
                messages: fresh.seen,
                pending: self.pending.clone().map(Into::into),
            }
            .into()
        });
        Asked { equipped, ..fresh }
    }

    pub(super) fn take_step(&mut self, meta: &Meta, asked: Asked, taken: &StepTaken) {
        let (steps, calls) = (&mut self.steps, taken.reply.calls.len());

        let previous = asked.previous_step().map(|last| &steps.taken[last]);
        let step = Step {
            seq: meta.seq,
            number: previous.map_or(0, |it| it.number) + 1,
            read_bytes: previous.map_or(0, |it| it.read_bytes),
            elapsed_ms: previous.map_or(0, |it| it.elapsed_ms).saturating_add(taken.elapsed_ms),
            answers: vec![None; calls],
            unanswered: calls,
            reply: taken.reply.clone(),
            section: None,
            asked,
        };
        if step.asked.equipped.is_some() {
            steps.unfinished.insert(
                step.asked.seat,
                Unfinished { last: steps.taken.len(), drops_results: false },
            );
        }
        steps.taken.push(step);
    }

    pub(super) fn answer_call(
        &mut self,
        seat: usize,
        answer: &ToolAnswered,
    ) -> Result<(), Inconsistency> {
        const STRAY: Inconsistency = "it answers a call that is not open";
        let index = self.steps.unfinished.get(&seat).ok_or(STRAY)?.last;
        let step = &mut self.steps.taken[index];
        let place = step
            .answers
            .get_mut(answer.call)
            .filter(|it| it.is_none() && step.asked.id == answer.turn);
        *place.ok_or(STRAY)? = Some(answer.clone());
        step.read_bytes += answer.result.text.len()
            + answer
                .result
                .media
                .iter()
                .map(|it| MEDIA_BYTES.max(it.bytes / MEDIA_DISCOUNT))
                .fold(0, usize::saturating_add)
                .min(limits::MEDIA.max);
        step.unanswered -= 1;
        if step.unanswered == 0 {
            let section = self.section(&self.steps.taken[index].asked);
            if section.is_some() && section != self.steps.opened_section {
                (self.steps.taken[index].section, self.steps.opened_section) =
                    (section.clone(), section);
            }
            self.timeline.push(Entry::Step(index));
        }
        Ok(())
    }
}
