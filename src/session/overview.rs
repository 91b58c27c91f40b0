//! Where a session stands, without what was said. It folds on its own and stays small, so that
//! listings can cache it and read only new events.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::event::{Event, Halt, PersonaText, SessionStarted};
use super::{Format, SessionId};
use crate::base::event::Meta;
use crate::base::time::Time;
use crate::base::{limits, text};
use crate::model::cost::{Money, Spend};
use crate::model::{FailureKind, Provider, Target, Tuning};

const EXCERPT_CHARS: usize = 500;

/// `Running` means that it can go on, whether or not a process is driving it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    /// A live seat has the floor.
    Waiting,
    Paused,
    Completed,
    Ended,
}

/// Whether any process is driving a session now, which only its lock can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Busy,
    Idle,
}

impl From<bool> for Activity {
    fn from(is_busy: bool) -> Self {
        if is_busy { Self::Busy } else { Self::Idle }
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Ended => "ended",
        }
    }
}

/// The part of a session's state that listings need.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub id: SessionId,
    pub format: Format,
    pub user: String,
    /// The agent that started it.
    pub agent: String,
    pub started_at: Time,
    pub title: Option<String>,
    /// Its opening words, if it is long.
    pub topic: String,
    pub seats: Vec<Seated>,
    pub max_rounds: Option<u32>,
    pub max_turns: Option<u32>,
    pub origin: Option<String>,
    /// Its own: what a fork inherits was paid by its parent.
    pub spend: Spend,
    pub budget: Option<Money>,
    /// The live seats that have the floor.
    pub waiting: Vec<Waiting>,
    /// Finished turns, a summary aside.
    pub turns: u32,
    pub messages: u32,
    pub paused: bool,
    pub pause_reason: Option<String>,
    /// A debate has its closing record.
    pub concluded: bool,
    pub ended: bool,
    /// It is not done with its latest question.
    pub(super) has_open_question: bool,
    /// No seat has answered its latest question.
    is_unanswered: bool,
    /// Its opening words, if it is long.
    pub summary: Option<String>,
    pub parent: Option<Parent>,
    /// Only a review has them.
    pub review_key: Option<String>,
    pub branch: Option<String>,
    /// The name of the team whose run it is.
    pub team: Option<String>,
    /// The latest run, unless it did all that it set out to do.
    pub run: Option<RunSummary>,
}

/// A live seat's open turn.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub turn: Ulid,
    pub seat: usize,
    /// When it is skipped. A moderator never is.
    pub until: Option<Time>,
}

/// The session that a fork was made from.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub id: SessionId,
    /// The `seq` of the last event inherited from it.
    pub at: u64,
}

/// A seat's name, and the model that it is on now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seated {
    pub name: String,
    key: Option<String>,
    /// Of the persona that it began with.
    source: String,
    prompt_hash: u64,
    #[serde(with = "WholeTarget")]
    pub target: Target,
}

fn prompt_hash(text: &PersonaText) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text.body.trim())
}

impl Seated {
    /// What a panel's result calls it.
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or(&self.name)
    }

    /// Of a live seat.
    pub fn address(&self) -> Option<crate::base::identity::Address> {
        self.target.is_live().then(|| self.target.model.clone().into())
    }
}

/// The cache's format has no field names, so it cannot leave a field out as a log does.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Target")]
struct WholeTarget {
    provider: Provider,
    model: String,
    alias: Option<String>,
    base_url: Option<String>,
    #[serde(with = "WholeTuning")]
    tuning: Tuning,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Tuning")]
struct WholeTuning {
    effort: Option<String>,
    temperature: Option<f64>,
    max_tokens: Option<u32>,
}

/// What a run set out to do, and how it has gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    /// The id of its `run_started`.
    pub id: Ulid,
    pub until_turn: u32,
    pub summary: bool,
    pub open_ended: bool,
    has_message: bool,
    pub stop_requested: bool,
    pub halted: Option<Halt>,
    pub error: Option<String>,
}

impl Overview {
    pub fn start(meta: &Meta, started: &SessionStarted) -> Self {
        let seated = |seat: &super::event::Seat| Seated {
            key: seat.key.clone(),
            source: seat.source.clone(),
            prompt_hash: started.personas.get(seat.persona).map_or(0, prompt_hash),
            name: seat.name.clone(),
            target: seat.target.clone(),
        };
        Self {
            id: started.session,
            format: started.format,
            user: meta.by.user.clone(),
            agent: meta.by.agent.clone(),
            title: None,
            started_at: meta.at,
            topic: text::clip(&started.topic, EXCERPT_CHARS).into_owned(),
            seats: started.seats.iter().map(seated).collect(),
            max_rounds: started.max_rounds,
            max_turns: started.max_turns,
            origin: started.origin.clone(),
            spend: Spend::default(),
            budget: started.budget_micro_usd,
            waiting: Vec::new(),
            pause_reason: None,
            concluded: false,
            turns: 0,
            messages: started.format.facts().topic_is_a_message.into(),
            paused: false,
            ended: false,
            has_open_question: false,
            is_unanswered: false,
            summary: None,
            parent: None,
            review_key: None,
            branch: None,
            team: None,
            run: None,
        }
    }

    pub fn evolve(&mut self, meta: &Meta, event: &Event) {
        if let Some((_, spend)) = event.spend() {
            self.spend = self.spend.plus(spend);
        }
        if let Some(turn) = event.closes_turn() {
            self.waiting.retain(|waiting| waiting.turn != turn);
        }
        match event {
            Event::RunStarted(run) => {
                self.run = Some(RunSummary {
                    id: meta.id,
                    until_turn: run.until_turn,
                    summary: run.summary,
                    open_ended: run.open_ended,
                    has_message: run.message.is_some(),
                    stop_requested: false,
                    halted: None,
                    error: None,
                });
            }
            Event::RunHalted(halt) => self.update_run(|run| run.halted = Some(halt.reason)),
            Event::StopRequested(_) => self.update_run(|run| run.stop_requested = true),
            Event::RunFinished(_) => (self.run, self.has_open_question) = (None, false),
            Event::TurnFailed(failed) if failed.excused => {
                // A panelist that has failed is owed nothing more.
                let is_lost = self.format.facts().has_independent_seats
                    && failed.kind != Some(FailureKind::Forgotten)
                    && !failed.makes_room();
                self.update_run(|run| {
                    run.until_turn = run.until_turn.saturating_sub(is_lost.into())
                });
            }
            Event::TurnFailed(failed) => self.update_run(|run| run.error.clone_from(&failed.error)),
            Event::TurnCompleted(turn) => {
                self.turns += u32::from(!turn.summary);
                self.is_unanswered = false;
                if turn.summary {
                    self.summary = Some(text::clip(&turn.reply.text, EXCERPT_CHARS).into_owned());
                }
                self.messages +=
                    1 + u32::from(self.run.as_ref().is_some_and(|run| run.has_message));
                self.update_run(|run| run.has_message = false);
                self.run.take_if(|run| {
                    !run.open_ended && self.turns >= run.until_turn && run.summary == turn.summary
                });
            }
            Event::Nudged(_) | Event::CheckFinished(_) => self.messages += 1,
            Event::TeamCopied(team) => self.team = Some(team.name.clone()),
            Event::TableFinished(table) => {
                (self.messages, self.spend) = (self.messages + 1, self.spend.plus(table.spend))
            }
            Event::TeamConcluded(concluded) => {
                (self.concluded, self.messages) = (true, self.messages + 1);
                self.summary = Some(text::clip(&concluded.text, EXCERPT_CHARS).into_owned());
            }
            Event::Question(_) => {
                self.is_unanswered = true;
                (self.messages, self.summary, self.has_open_question) =
                    (self.messages + 1, None, true)
            }
            Event::ChangeTaken(change) => {
                self.is_unanswered = true;
                (self.review_key, self.branch) = (Some(change.key.clone()), change.branch.clone());
                self.has_open_question = true;
            }
            Event::ReviewConcluded(concluded) => {
                self.messages += 1;
                self.summary = Some(text::clip(&concluded.text, EXCERPT_CHARS).into_owned());
            }
            Event::SeatsRetried(_) | Event::QuestionAmended(_) | Event::CritiquePlanned(_) => {
                self.has_open_question = true
            }
            Event::TitleSet(set) => {
                self.title =
                    Some(text::one_line(&set.title, limits::TITLE.max)).filter(|it| !it.is_empty())
            }
            Event::Paused(paused) => {
                (self.paused, self.pause_reason) = (true, paused.reason.clone())
            }
            Event::Resumed(_) => (self.paused, self.pause_reason) = (false, None),
            Event::CapRaised(cap) => {
                (self.max_rounds, self.concluded) = (Some(cap.max_rounds), false)
            }
            Event::BudgetSet(budget) => self.budget = budget.micro_usd,
            Event::DebateConcluded(record) => {
                (self.concluded, self.messages, self.run) = (true, self.messages + 1, None);
                self.summary = Some(text::clip(&record.text(), EXCERPT_CHARS).into_owned());
            }
            Event::TurnStarted(turn) => {
                let seat =
                    self.seat_index(&turn.seat).filter(|seat| self.seats[*seat].target.is_live());
                let until = turn
                    .brief
                    .timeout_ms
                    .map(|millis| meta.at.plus_millis(millis.try_into().unwrap_or(i64::MAX)));
                self.waiting.extend(seat.map(|seat| Waiting { turn: meta.id, seat, until }));
            }
            Event::SeatMoved(moved) => {
                if let Some(seat) = self.seat_index(&moved.seat) {
                    self.seats[seat].target = moved.target.clone();
                }
            }
            Event::SessionEnded(_) => (self.ended, self.run) = (true, None),
            Event::SessionForked(fork) => {
                self.id = fork.session;
                self.parent = Some(Parent { id: fork.parent, at: fork.at });
                (self.user, self.started_at) = (meta.by.user.clone(), meta.at);
                // Its parent's conclusion is not its own.
                self.summary = None;
                // A title finds one session.
                (self.agent, self.title) = (meta.by.agent.clone(), None);
                (self.ended, self.paused, self.pause_reason, self.spend) =
                    (false, false, None, fork.side_spend.unwrap_or_default());
                if !fork.keeps_run {
                    (self.waiting, self.run) = (Vec::new(), None);
                }
            }
            Event::SessionStarted(_)
            | Event::FilesAttached(_)
            | Event::FindingsRaised(_)
            | Event::FlagsReported(_)
            | Event::FindingsChecked(_)
            | Event::VerdictGiven(_)
            | Event::ToolsLent(_)
            | Event::StepTaken(_)
            | Event::ToolAnswered(_)
            | Event::MediaAttached(_)
            | Event::WorkPlanned(_)
            | Event::QuotaApplied(_)
            | Event::FloorDirected(_)
            | Event::SeatDropped(_)
            | Event::ContextCompacted(_)
            | Event::PersonaChanged(_)
            | Event::SessionShared(_)
            | Event::SignalDelivered(_)
            | Event::HandoffPlanned(_)
            | Event::LogRepaired(_) => {}
        }
    }

    fn update_run(&mut self, update: impl FnOnce(&mut RunSummary)) {
        if let Some(run) = &mut self.run {
            update(run);
        }
    }

    /// What a list shows it as.
    pub fn heading(&self) -> &str {
        self.title.as_deref().unwrap_or(&self.topic)
    }

    pub fn seat_index(&self, name: &str) -> Option<usize> {
        self.seats.iter().position(|seat| seat.name == name)
    }

    pub fn seat_names(&self) -> Vec<&str> {
        self.seats.iter().map(|seat| seat.name.as_str()).collect()
    }

    /// Whether `name` sat in it, once or twice.
    pub fn seats_someone_called(&self, name: &str) -> bool {
        self.seats.iter().any(|seat| super::seat::is_named_after(&seat.name, name))
    }

    /// By its file, or by its text if that has been renamed.
    pub fn seats_persona(&self, source: &str, text: &PersonaText) -> bool {
        let hash = prompt_hash(text);
        self.seats.iter().any(|seat| {
            !seat.target.is_live() && (seat.source == source || seat.prompt_hash == hash)
        })
    }

    /// Its latest run ended in an error, or every seat that was asked has failed.
    pub fn has_failed(&self) -> bool {
        self.run
            .as_ref()
            .map_or(self.is_unanswered && !self.has_open_question, |run| run.error.is_some())
    }

    pub fn waiting_for(&self) -> Option<String> {
        let names: Vec<&str> =
            self.waiting.iter().map(|waiting| self.seats[waiting.seat].name.as_str()).collect();
        (!names.is_empty() && !self.ended).then(|| names.join(", "))
    }

    /// What to say if this budget is used up.
    pub fn shortfall(&self, budget: Option<Money>) -> Option<String> {
        let budget = budget.filter(|budget| self.spend.micro_usd >= *budget)?;
        Some(format!(
            "It has reached its budget of {budget}, having cost {}. Continue it with a higher \
             budget_usd (--budget), or 0 for none.",
            self.spend
        ))
    }

    pub fn turns_per_round(&self) -> u32 {
        u32::try_from(self.seats.len()).unwrap_or(u32::MAX).max(1)
    }

    pub fn finished_rounds(&self) -> u32 {
        self.turns / self.turns_per_round()
    }

    /// The round that the next turn would be the first of.
    pub fn round_about_to_open(&self) -> Option<u32> {
        let is_between_rounds = self.turns.is_multiple_of(self.turns_per_round());
        (self.max_rounds.is_some() && is_between_rounds).then(|| self.finished_rounds() + 1)
    }

    pub fn status(&self) -> Status {
        if self.ended {
            Status::Ended
        } else if self.is_complete() {
            Status::Completed
        } else if self.paused {
            Status::Paused
        } else if !self.waiting.is_empty() {
            Status::Waiting
        } else {
            Status::Running
        }
    }

    pub fn is_complete(&self) -> bool {
        self.format.rules().is_complete(self)
    }

    /// The run that some process should be driving, though it may have died.
    pub fn open_run(&self) -> Option<&RunSummary> {
        self.run.as_ref().filter(|run| run.halted.is_none())
    }

    /// The run that its process did not live to finish.
    pub fn interrupted_run(&self, activity: Activity) -> Option<&RunSummary> {
        self.run.as_ref().filter(|run| {
            activity == Activity::Idle
                && matches!(run.halted, None | Some(Halt::Shutdown | Halt::Crashed))
        })
    }

    pub fn turns_owed(&self, run: &RunSummary) -> u32 {
        run.until_turn.saturating_sub(self.turns) + u32::from(run.summary)
    }
}
