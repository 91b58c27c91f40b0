//! A whole session, folded from its events.

use ulid::Ulid;

use super::compaction::Compactions;
use super::event::{
    ContextFile, Event, FloorDirected, Occasion, PersonaChanged, PersonaText, Question,
    SessionStarted, SignalDelivered, TurnCompleted, TurnStarted, WorkPlanned,
};
use super::steps::Steps;
use super::{Asked, Entry, Failed, Handoff, Message, Origin, Overview, Turn, Wording};
use crate::base::event::Meta;
use crate::base::identity::Actor;
use crate::model::bills::Bill;
use crate::model::cost::Spend;
use crate::model::{Media, Target};

use crate::session::format::review::Review;
use crate::session::format::team::TeamRun;
use crate::session::format::{CRITIQUE_CUE, Rules, SUMMARY_CUE};

/// The speaker of a nudge.
pub const ORCHESTRATOR: &str = "ORCHESTRATOR";
/// The speaker of a closing record.
pub const RECORD: &str = "RECORD";
const SUMMARY_SECTION: &str = "Summary";

/// The state of one session. Only events change it.
#[derive(Debug, Clone, PartialEq)]
pub struct Session {
    pub overview: Overview,
    pub topic: String,
    pub context: String,
    pub files: Vec<ContextFile>,
    pub wording: Wording,
    pub escapes_dense_markup: bool,
    /// In the order of the overview's seats.
    pub roles: Vec<SeatRole>,
    /// Every persona text that the session has used.
    pub personas: Vec<PersonaText>,
    pub messages: Vec<Message>,
    /// All that a reader should see, in the log's order. It only grows.
    pub timeline: Vec<Entry>,
    pub open_turns: Vec<Asked>,
    pub failures: Vec<Failed>,
    /// How many failures and messages there were when failed seats were last asked again.
    pub retried: (usize, usize),
    /// How many failures there were when that was last done for all of them.
    pub retried_all: usize,
    pub compactions: Compactions,
    pub steps: Steps,
    pub review: Option<Box<Review>>,
    pub team: Option<Box<TeamRun>>,
    /// Every image and PDF that the log names, with its event's `seq`.
    pub media: Vec<(u64, Media)>,
    /// Inherited ones too.
    pub bills: Vec<Bill>,
    /// Of the turn that is about to be completed.
    steering: Option<FloorDirected>,
    /// For the message that is about to be said.
    attached: Vec<ContextFile>,
    pub deliveries: Vec<SignalDelivered>,
    /// The latest for each occasion.
    pub handoffs: Vec<Handoff>,
    /// With who asked for it.
    pub work: Option<(Actor, WorkPlanned)>,
    /// What the caller said in the current run, while it has no answer.
    pub pending: Option<Message>,
    /// The seats' targets at the start.
    pub first_targets: Vec<Target>,
}

/// The persona that a seat plays, and what it is told of the table.
#[derive(Debug, Clone, PartialEq)]
pub struct SeatRole {
    pub source: String,
    pub persona: usize,
    pub briefing: String,
}

impl SeatRole {
    pub fn name(&self) -> &str {
        super::short_name(self.source.rsplit_once('.').map_or(&self.source, |(stem, _)| stem))
    }
}

/// An event that cannot follow those before it, as after a hand edit.
pub type Inconsistency = &'static str;

impl Session {
    pub fn start(meta: &Meta, started: SessionStarted) -> Result<Self, Inconsistency> {
        if started.seats.is_empty() {
            return Err("the session has no seats");
        }
        if started.seats.iter().any(|seat| seat.persona >= started.personas.len()) {
            return Err("a seat has a persona that the log does not hold");
        }
        let overview = Overview::start(meta, &started);
        let media =
            started.files.iter().flat_map(|file| Some((meta.seq, file.media.clone()?))).collect();
        let (roles, first_targets) = started
            .seats
            .into_iter()
            .map(|seat| {
                (
                    SeatRole {
                        source: seat.source,
                        persona: seat.persona,
                        briefing: seat.briefing,
                    },
                    seat.target,
                )
            })
            .unzip();
        let mut session = Self {
            overview,
            topic: started.topic,
            context: started.context,
            files: started.files,
            wording: *started.wording,
            escapes_dense_markup: started.escapes_dense_markup,
            roles,
            personas: started.personas,
            messages: Vec::new(),
            timeline: Vec::new(),
            open_turns: Vec::new(),
            failures: Vec::new(),
            retried: (0, 0),
            retried_all: 0,
            compactions: Compactions::default(),
            steps: Steps::default(),
            review: None,
            team: None,
            media,
            bills: Vec::new(),
            steering: None,
            attached: Vec::new(),
            deliveries: Vec::new(),
            handoffs: Vec::new(),
            work: None,
            pending: None,
            first_targets,
        };
        if started.format.facts().topic_is_a_message {
            session.say(Message::new(meta, &meta.by.agent, Origin::Agenda(session.topic.clone())));
        }
        Ok(session)
    }

    /// An inconsistent event leaves the session as it was.
    pub fn evolve(&mut self, meta: &Meta, event: &Event) -> Result<(), Inconsistency> {
        self.charge(meta, event);
        match event {
            Event::SessionStarted(_) => return Err("the session starts a second time"),
            Event::RunStarted(run) => {
                let mut files = std::mem::take(&mut self.attached);
                if (run.message.is_some() && !files.is_empty())
                    || self.pending.as_ref().map(Message::text) != run.message.as_deref()
                {
                    self.steps.forget_unfinished();
                }
                // A message that is tried again keeps its files.
                let again =
                    self.pending.take().filter(|it| Some(it.text()) == run.message.as_deref());
                if let Some(again) = again.filter(|_| files.is_empty()) {
                    files = again.files;
                }
                let said = |text| Message::new(meta, &meta.by.agent, Origin::Caller(text));
                self.pending = run.message.clone().map(|text| Message { files, ..said(text) });
                self.handoffs.retain(|handoff| handoff.outlasts(run));
                self.compactions.due.clear();
            }
            Event::TurnStarted(turn) => self.open_turn(meta, turn)?,
            Event::TurnCompleted(turn) => self.complete_turn(meta, turn)?,
            Event::ToolsLent(lent) => {
                let is_at_start = self.overview.turns == 0
                    && self.overview.run.is_none()
                    && self.steps.lent.is_none();
                self.steps.lent_at_start =
                    self.steps.lent_at_start.or(is_at_start.then_some(meta.seq));
                self.steps.lent = Some(lent.clone().into());
            }
            Event::SeatsRetried(retried) => {
                if retried.all {
                    self.retried_all = self.failures.len();
                }
                self.retried = (self.failures.len(), self.messages.len());
                self.review.iter_mut().for_each(|review| review.is_concluded = false);
            }
            Event::StepTaken(taken) => {
                let asked = self.close_turn(taken.turn)?;
                self.take_step(meta, asked, taken);
            }
            Event::ToolAnswered(answer) => self.answer_call(self.seat(&answer.seat)?, answer)?,
            Event::TurnFailed(failed) => {
                let asked = self.close_turn(failed.turn)?;
                self.steps.note_failure(&asked, failed);
                self.plan_compaction(&asked, failed.compact_through);
                self.timeline.push(Entry::TurnFailed(self.failures.len()));
                self.failures.push(Failed { asked, how: failed.clone() });
            }
            Event::Question(question) => {
                self.steps.forget_unfinished();
                self.say(Message::new(
                    meta,
                    &meta.by.agent,
                    Origin::Question(question.clone().into()),
                ));
            }
            Event::QuestionAmended(terms) => {
                let question = self.latest_question()?;
                (question.timeout_ms, question.rank, question.synthesize) =
                    (terms.timeout_ms, terms.rank, terms.synthesize);
            }
            Event::CritiquePlanned(planned) => {
                self.latest_question()?.critique = true;
                self.wording.cues.insert(CRITIQUE_CUE.into(), planned.cue.clone());
            }
            Event::FilesAttached(attached) => self.attached.clone_from(&attached.files),
            Event::Nudged(nudge) => {
                let said = Message::new(meta, ORCHESTRATOR, Origin::Nudge(nudge.text.clone()));
                let files = std::mem::take(&mut self.attached);
                self.say(Message { files, ..said });
            }
            Event::PersonaChanged(change) => self.change_persona(change)?,
            Event::SeatMoved(moved) => {
                let seat = self.seat(&moved.seat)?;
                self.timeline.push(Entry::SeatMoved { seat, target: moved.target.clone() });
            }
            Event::Paused(paused) => self.timeline.push(Entry::Paused(paused.reason.clone())),
            Event::BudgetSet(budget) => self.timeline.push(Entry::BudgetSet(budget.micro_usd)),
            Event::QuotaApplied(applied) => self.timeline.push(Entry::Quota(applied.text.clone())),
            Event::WorkPlanned(planned) => {
                let earlier =
                    self.work.take().unwrap_or((meta.by.clone(), WorkPlanned::default())).1;
                self.work = Some((
                    meta.by.clone(),
                    WorkPlanned {
                        ticket: planned.ticket.or(earlier.ticket),
                        create_tickets: planned.create_tickets || earlier.create_tickets,
                    },
                ));
            }
            Event::FloorDirected(directed) => self.steering = Some(directed.clone()),
            Event::SeatDropped(dropped) => {
                let seat = self.seat(&dropped.seat)?;
                self.steps.forget_turn_of(seat);
                self.timeline.push(Entry::SeatDropped(seat))
            }
            Event::DebateConcluded(record) => self.say(Message::new(
                meta,
                RECORD,
                Origin::Record(Some(record.clone().into()), record.text()),
            )),
            Event::ContextCompacted(compacted) => {
                let asked = self.close_turn(compacted.turn)?;
                self.timeline.push(Entry::Compacted(self.compactions.done.len()));
                self.add_compaction(&asked, &compacted.reply.text);
            }
            Event::ChangeTaken(_)
            | Event::FindingsRaised(_)
            | Event::FindingsChecked(_)
            | Event::VerdictGiven(_)
            | Event::ReviewConcluded(_) => {
                self.evolve_review(meta.seq, event)
                    .ok_or("it belongs to a review, and there is none")?;
                if let Event::ReviewConcluded(concluded) = event {
                    self.say(Message::new(
                        meta,
                        RECORD,
                        Origin::Record(None, concluded.text.clone()),
                    ));
                }
            }
            Event::TeamCopied(team) => {
                let run = TeamRun::start(meta, team, self.overview.seats.len());
                self.team =
                    Some(run.ok_or("the team has no steps, or one that nobody takes")?.into());
            }
            Event::CheckFinished(check) => {
                self.say(Message::new(meta, "CHECK", Origin::Report(check.text.clone())))
            }
            Event::TableFinished(table) => {
                let step = self
                    .team
                    .as_ref()
                    .and_then(|run| run.node())
                    .ok_or("no step is open")?
                    .id
                    .clone();
                self.say(Message::new(meta, &step, Origin::Report(table.text.clone())))
            }
            Event::TeamConcluded(concluded) => {
                self.say(Message::new(meta, RECORD, Origin::Record(None, concluded.text.clone())))
            }
            Event::Resumed(_) => self.timeline.push(Entry::Resumed),
            Event::CapRaised(cap) => self.timeline.push(Entry::CapRaised(cap.max_rounds)),
            Event::SessionEnded(_) => {
                self.steps.forget_unfinished();
                self.timeline.push(Entry::Ended(meta.at, self.overview.spend))
            }
            Event::SignalDelivered(delivery) => {
                self.timeline.push(Entry::SignalDelivered(self.deliveries.len()));
                self.deliveries.push(delivery.clone());
            }
            Event::HandoffPlanned(planned) => {
                self.handoffs.retain(|earlier| earlier.planned.occasion != planned.occasion);
                self.handoffs.push(Handoff { by: meta.by.clone(), planned: planned.clone() });
            }
            Event::SessionForked(fork) => {
                self.attached.clear();
                if !fork.keeps_run {
                    (self.open_turns, self.pending, self.handoffs, self.work) = Default::default();
                }
                // The parent may end too, and each must be able to tell of its own end.
                self.handoffs
                    .iter_mut()
                    .filter(|handoff| handoff.planned.occasion == Occasion::SessionEnd)
                    .for_each(|handoff| handoff.planned.derive_ids(meta.id));
                self.timeline.push(Entry::Forked { parent: fork.parent, at: fork.at });
            }
            Event::LogRepaired(repair) => self.timeline.push(Entry::Repaired { lost: repair.lost }),
            Event::RunHalted(_)
            | Event::RunFinished(_)
            | Event::StopRequested(_)
            | Event::TitleSet(_)
            | Event::FlagsReported(_)
            | Event::MediaAttached(_)
            | Event::SessionShared(_) => {}
        }

        self.media.extend(event.media().into_iter().map(|media| (meta.seq, media.clone())));
        self.team.iter_mut().for_each(|run| run.evolve(meta, event));
        self.overview.evolve(meta, event);
        Ok(())
    }

    /// Bills the calls that an event records to their turn, if that is open.
    fn charge(&mut self, meta: &Meta, event: &Event) {
        let Some((turn, spend)) = event.spend().filter(|(_, spend)| spend.calls > 0) else {
            return;
        };
        let Some(asked) = self.open_turns.iter_mut().find(|asked| asked.id == turn) else { return };
        asked.spend = asked.spend.plus(spend);
        self.bills.push(Bill {
            id: meta.id,
            at: meta.at,
            user: meta.by.user.clone(),
            provider: asked.target.provider,
            model: asked.target.model.clone(),
            persona: Some(self.roles[asked.seat].name().into()),
            spend,
        });
    }

    pub fn rules(&self) -> &'static dyn Rules {
        self.overview.format.rules()
    }

    /// The part of the session that a turn would be the first of, if it finished now.
    pub fn section(&self, asked: &Asked) -> Option<String> {
        if asked.brief.is(SUMMARY_CUE) {
            Some(SUMMARY_SECTION.into())
        } else {
            self.rules().section(self, asked)
        }
    }

    /// The open turns that a model is answering, or was when its process died.
    pub fn model_turns(&self) -> impl Iterator<Item = &Asked> {
        self.open_turns.iter().filter(|asked| !asked.target.is_live())
    }

    pub fn index_of(&self, message: Ulid) -> Option<usize> {
        self.messages.iter().rposition(|said| said.id == message)
    }

    pub fn seat_name(&self, seat: usize) -> &str {
        &self.overview.seats[seat].name
    }

    /// The finished turns, with their messages.
    pub fn turns(&self) -> impl DoubleEndedIterator<Item = (&Message, &Turn)> {
        self.messages.iter().filter_map(|message| Some((message, message.turn()?)))
    }

    pub fn last_turn_of(&self, seat: usize) -> Option<(&Message, &Turn)> {
        self.turns().rfind(|(_, turn)| turn.asked.seat == seat)
    }

    pub fn message_with(&self, id: Ulid) -> Option<&Message> {
        self.messages.iter().rfind(|message| message.id == id)
    }

    pub fn open_turn_with(&self, id: Ulid) -> Option<&Asked> {
        self.open_turns.iter().find(|asked| asked.id == id)
    }

    /// The files that every seat's next prompt will hold.
    pub fn files_in_view(&self) -> impl Iterator<Item = &ContextFile> {
        let summed_up = self.compactions.done.iter().map(|done| done.covers).max().unwrap_or(0);
        self.files.iter().chain(self.messages.iter().skip(summed_up).flat_map(|said| &said.files))
    }

    fn latest_question(&mut self) -> Result<&mut Question, Inconsistency> {
        let latest = self.messages.iter_mut().rev().find_map(|said| match &mut said.origin {
            Origin::Question(question) => Some(&mut **question),
            _ => None,
        });
        latest.ok_or("it amends a question that was never asked")
    }

    fn seat(&self, name: &str) -> Result<usize, Inconsistency> {
        self.overview.seat_index(name).ok_or("it names a seat that the session does not have")
    }

    fn say(&mut self, message: Message) {
        self.timeline.push(Entry::Message(self.messages.len()));
        self.messages.push(message);
    }

    fn open_turn(&mut self, meta: &Meta, turn: &TurnStarted) -> Result<(), Inconsistency> {
        let seat = self.seat(&turn.seat)?;
        let fresh = Asked {
            id: meta.id,
            seat,
            brief: turn.brief.clone(),
            seen: self.messages.len(),
            persona: self.roles[seat].persona,
            target: turn.target.as_ref().unwrap_or(&self.overview.seats[seat].target).clone(),
            max_tokens: turn.max_tokens,
            compaction: self.compaction_for(seat),
            equipped: None,
            spend: Spend::default(),
        };
        let asked = self.equip(turn, fresh);
        self.open_turns.push(asked);
        Ok(())
    }

    fn close_turn(&mut self, id: Ulid) -> Result<Asked, Inconsistency> {
        let index = self.open_turns.iter().position(|asked| asked.id == id);
        Ok(self.open_turns.remove(index.ok_or("it ends a turn that is not open")?))
    }

    fn complete_turn(&mut self, meta: &Meta, turn: &TurnCompleted) -> Result<(), Inconsistency> {
        let mut asked = self.close_turn(turn.turn)?;
        if let Some(message) = self.pending.take() {
            self.say(message);
            asked.seen = self.messages.len();
            asked.equipped.iter_mut().for_each(|it| it.pending = None);
        }
        let section = if turn.summary && self.rules().facts().closes_with_summary {
            Some(SUMMARY_SECTION.into())
        } else {
            self.section(&asked)
        };
        let section = self.steps.finish(asked.seat, section);
        let before_ms = asked.previous_step().map_or(0, |last| self.steps.taken[last].elapsed_ms);
        let speaker = self.seat_name(asked.seat).to_owned();
        let steering = self.steering.take().filter(|steering| steering.turn == asked.id);
        let turn = Turn {
            asked,
            steering,
            reply: turn.reply.clone(),
            summary: turn.summary,
            elapsed_ms: turn.elapsed_ms.saturating_add(before_ms),
            section,
        };
        self.say(Message::new(meta, &speaker, Origin::Turn(Box::new(turn))));
        Ok(())
    }

    fn change_persona(&mut self, change: &PersonaChanged) -> Result<(), Inconsistency> {
        let seat = self.seat(&change.seat)?;
        match &change.text {
            Some(text) if change.persona == self.personas.len() => self.personas.push(text.clone()),
            None if change.persona < self.personas.len() => {}
            _ => return Err("it names a persona that the log does not hold"),
        }
        let role = &mut self.roles[seat];
        let from = std::mem::replace(&mut role.persona, change.persona);
        if let Some(source) = &change.source {
            role.source.clone_from(source);
        }
        self.timeline.push(Entry::PersonaChanged { seat, from, to: change.persona });
        Ok(())
    }
}
