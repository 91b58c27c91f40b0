//! Everything that can happen in a session. These shapes are the store format: a field, once
//! released, stays.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::format::review::events::{
    ChangeTaken, FindingsChecked, FindingsRaised, ReviewConcluded, Span, VerdictGiven,
};
use super::format::team::events::{
    CheckFinished, FlagsReported, TableFinished, TeamConcluded, TeamCopied,
};
use super::{Format, Scope, SessionId, Wording};
use crate::base::event::is_default;
use crate::base::identity::Address;
use crate::model::cost::{Charge, Money, Spend};
use crate::model::{CliRun, FailureKind, Media, Reply, Target, ToolResult, ToolSpec};

crate::base::event::events! {
    required SessionStarted = "session_started",
    required RunStarted = "run_started",
    required RunHalted = "run_halted",
    required RunFinished = "run_finished",
    required Question = "question_asked",
    required QuestionAmended = "question_amended",
    required TurnStarted = "turn_started",
    required TurnCompleted = "turn_completed",
    required TurnFailed = "turn_failed",
    required Nudged = "nudged",
    required Paused = "paused",
    required Resumed = "resumed",
    required StopRequested = "stop_requested",
    required CapRaised = "cap_raised",
    required SeatMoved = "seat_moved",
    required PersonaChanged = "persona_changed",
    required SessionEnded = "session_ended",
    required SessionForked = "session_forked",
    required SessionShared = "session_shared",
    required LogRepaired = "log_repaired",
    required SignalDelivered = "signal_delivered",
    required HandoffPlanned = "handoff_planned",
    required FloorDirected = "floor_directed",
    required SeatDropped = "seat_dropped",
    required DebateConcluded = "debate_concluded",
    required ContextCompacted = "context_compacted",
    required BudgetSet = "budget_set",
    required WorkPlanned = "work_planned",
    required QuotaApplied = "quota_applied",
    required FilesAttached = "files_attached",
    required CritiquePlanned = "critique_planned",
    required ToolsLent = "tools_lent",
    required StepTaken = "step_taken",
    required ToolAnswered = "tool_answered",
    required MediaAttached = "media_attached",
    required SeatsRetried = "seats_retried",
    required ChangeTaken = "change_taken",
    required FindingsRaised = "findings_raised",
    required FindingsChecked = "findings_checked",
    required VerdictGiven = "verdict_given",
    required ReviewConcluded = "review_concluded",
    required TeamCopied = "team_copied",
    required FlagsReported = "flags_reported",
    required CheckFinished = "check_finished",
    required TableFinished = "table_finished",
    required TeamConcluded = "team_concluded",
    optional TitleSet = "title_set",
}

/// The first event of every session, with all that its prompts are built from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionStarted {
    pub session: SessionId,
    pub format: Format,
    pub scope: Scope,
    pub topic: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub context: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<ContextFile>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_rounds: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_turns: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget_micro_usd: Option<Money>,
    /// A link to the chat or task that it came from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<String>,
    pub seats: Vec<Seat>,
    /// Each distinct text once. Seats and later events refer to them by index.
    pub personas: Vec<PersonaText>,
    pub wording: Box<Wording>,
    /// How its transcript is written. Older sessions lack it, and keep their bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub escapes_dense_markup: bool,
}

/// A project file, as it was when it was attached.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ContextFile {
    pub path: String,
    pub text: String,
    /// If it is an image or a PDF. `text` then only says so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub media: Option<Media>,
}

/// A persona on a model, or a live agent, under a name that is unique in its session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub name: String,
    /// What a panel's result calls it, if not its name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// The file that the seat follows, or `builtin:<name>`.
    pub source: String,
    pub persona: usize,
    #[serde(flatten)]
    pub target: Target,
    /// Who it is and who else is there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub briefing: String,
}

/// A persona file in two parts that join to give the file again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PersonaText {
    #[serde(default, skip_serializing_if = "is_default")]
    pub frontmatter: String,
    pub body: String,
}

impl PersonaText {
    pub fn verbatim(&self) -> String {
        format!("{}{}", self.frontmatter, self.body)
    }
}

/// What a process set out to do, so that another can tell what is owed if it dies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunStarted {
    /// The number of finished turns at which the run is done.
    pub until_turn: u32,
    /// What the caller says first. It joins the history only with its answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// The run is for the summary that ends the session.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: bool,
    /// The format decides when the run is done, and `until_turn` is only the most that it may take.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open_ended: bool,
}

/// The format has nothing more to ask.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunFinished {}

/// What a panel is asked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub guidance: String,
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// The files as they are put to seats that can open them, and to those that cannot.
    #[serde(skip_serializing_if = "is_default")]
    pub listed: String,
    #[serde(skip_serializing_if = "is_default")]
    pub inlined: String,
    /// The images and PDFs that `inlined` names.
    #[serde(skip_serializing_if = "is_default")]
    pub media: Vec<Media>,
    /// What `inlined` lacks, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: Vec<String>,
    pub timeout_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub rank: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub synthesize: bool,
    /// Logged as an event of its own, which a build without critiques does not pass over.
    #[serde(skip)]
    pub critique: bool,
    /// By seat, a conversation of its CLI that began elsewhere.
    #[serde(skip_serializing_if = "is_default")]
    pub resume: BTreeMap<String, String>,
}

/// New terms for what is left of a panel's latest question.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QuestionAmended {
    pub timeout_ms: u64,
    pub rank: bool,
    pub synthesize: bool,
}

/// The seats are to see one another's answers to the latest question, and may revise their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CritiquePlanned {
    /// The instruction for that round, which the session's wording may lack.
    pub cue: String,
}

/// The run ended before it was done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunHalted {
    pub reason: Halt,
}

/// Why a run or a turn ended early.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    Paused,
    Stopped,
    /// The caller gave up waiting.
    Cancelled,
    /// The process was told to exit.
    Shutdown,
    /// The process died, as the next one found.
    Crashed,
    /// The log was replaced under the process, which saved its work as a fork.
    Displaced,
    /// Last, because it also stands for reasons that later versions add.
    #[serde(other)]
    Failed,
}

/// Written before the model is called, so that a crash leaves a trace of the call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnStarted {
    pub seat: String,
    #[serde(flatten)]
    pub brief: Brief,
    pub max_tokens: u32,
    /// For this turn only, in place of the seat's: a quota's redirect, or another effort.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<Target>,
    /// The lent tools that the seat may call. A turn that goes on keeps those that it had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
    /// The id of the `turn_started` of the step that it goes on from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continues: Option<Ulid>,
}

/// The tools that seats have from here on, as they are declared to models.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolsLent {
    /// With none, it takes all tools away.
    pub tools: Vec<Arc<ToolSpec>>,
    pub max_steps: u32,
    /// For all the results of one turn.
    pub max_bytes: usize,
    /// What follows the last result once either is reached.
    pub closing: String,
}

impl ToolsLent {
    /// The MCP servers that its tools are from, each once. `None` stands for our own.
    pub fn sources(&self) -> BTreeSet<Option<&str>> {
        self.tools.iter().map(|it| it.foreign.as_ref().map(|it| it.server.as_str())).collect()
    }
}

/// A model has called tools instead of answering. It closes its `turn_started`, but not its turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepTaken {
    pub seat: String,
    pub turn: Ulid,
    #[serde(flatten)]
    pub reply: Reply,
    #[serde(default)]
    pub elapsed_ms: u64,
}

/// What came of one of a step's calls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolAnswered {
    pub seat: String,
    /// As in its `step_taken`.
    pub turn: Ulid,
    /// Its index among the step's calls.
    pub call: usize,
    /// A few words for a transcript, such as `read src/lock.rs:10-80`.
    pub label: String,
    #[serde(flatten)]
    pub result: ToolResult,
}

/// Independent seats whose failures were final are asked again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SeatsRetried {
    /// Panelists too that had taken no step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: bool,
}

/// Its batch attaches an image or a PDF, which a build without them would leave out in silence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MediaAttached {}

/// What a format says about one turn's request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    /// The key of the instruction, among the wording's cues, that ends the prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub cue: Option<String>,
    /// For the cue's blanks.
    #[serde(skip_serializing_if = "is_default")]
    pub values: BTreeMap<String, String>,
    /// Messages that are put before the seat, in this order.
    #[serde(skip_serializing_if = "is_default")]
    pub shows: Vec<Shown>,
    /// The CLI's conversation that already holds the seat's earlier turns.
    #[serde(skip_serializing_if = "is_default")]
    pub resume: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_ms: Option<u64>,
    /// Answers from the seat's own batch, which it hears only at its next turn.
    #[serde(skip_serializing_if = "is_default")]
    pub withholds: Vec<Ulid>,
    /// The cues of the seat's own earlier turns that are left out of its dialogue.
    #[serde(skip_serializing_if = "is_default")]
    pub omits: Vec<String>,
    /// It is no turn in the discussion, but sums that up as far as this message.
    #[serde(skip_serializing_if = "is_default")]
    pub compacts: Option<Ulid>,
    /// In a review, what the turn is about.
    #[serde(skip_serializing_if = "is_default")]
    pub covers: Option<Span>,
}

impl Brief {
    pub fn cued(cue: &str) -> Self {
        Self { cue: Some(cue.into()), ..Self::default() }
    }

    pub fn is(&self, cue: &str) -> bool {
        self.cue.as_deref() == Some(cue)
    }
}

/// A message that is put before a seat under a label, such as an answer to rank.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    /// The id of the message's event.
    pub id: Ulid,
    pub label: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnCompleted {
    pub seat: String,
    /// The id of its `turn_started`.
    pub turn: Ulid,
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: bool,
    #[serde(flatten)]
    pub reply: Reply,
    #[serde(default)]
    pub elapsed_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnFailed {
    pub seat: String,
    pub turn: Ulid,
    pub reason: Halt,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Option<FailureKind>,
    /// The run went on regardless.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excused: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cli: Option<Box<CliRun>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub elapsed_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wasted: Vec<Charge>,
    /// The seat is asked again once the discussion is summed up as far as this message.
    #[serde(default, skip_serializing_if = "is_default")]
    pub compact_through: Option<Ulid>,
    /// The seat is asked again without the results of its last step, and must then answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drops_results: bool,
    /// The provider worked, and the model gave no answer: it refused, or used up its tokens.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_answer: bool,
}

impl TurnFailed {
    /// The request was too long, and a shorter one follows.
    pub fn makes_room(&self) -> bool {
        self.compact_through.is_some() || self.drops_results
    }
}

/// A message from the caller to every seat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Nudged {
    pub text: String,
}

/// Files that come with the message of the next `nudged` or `run_started`, in the same batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FilesAttached {
    pub files: Vec<ContextFile>,
}

/// A name by which people know the session, and can ask for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TitleSet {
    /// Empty for none.
    pub title: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Paused {
    /// Why, if nobody asked for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resumed {}

/// Asks whichever process is driving to abort the turn in flight.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StopRequested {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CapRaised {
    pub max_rounds: u32,
}

/// A seat is on another model from here on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SeatMoved {
    pub seat: String,
    #[serde(flatten)]
    pub target: Target,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PersonaChanged {
    pub seat: String,
    pub persona: usize,
    /// Present the first time that this index is used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<PersonaText>,
    /// Present when the seat now follows another file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionEnded {
    /// Its first turn failed, so nobody was ever given its id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abandoned: bool,
}

/// The events before this one are inherited. From here on the log is another session's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionForked {
    pub session: SessionId,
    pub parent: SessionId,
    /// The `seq` of the last inherited event.
    pub at: u64,
    /// The parent's run goes on here, with its open turns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps_run: bool,
    /// Only if `repair` made it of a conflict's side: what the events that only it holds have cost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub side_spend: Option<Spend>,
}

/// A personal session has moved to the shared half of the store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionShared {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogRepaired {
    /// How many events are known to be missing.
    pub lost: u64,
}

/// A signal to a seat's persona, which goes into the seat's first prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalDelivered {
    pub seat: String,
    pub signal: Ulid,
    /// The id that its `signal_acked` is to have.
    pub ack: Ulid,
    pub sender: String,
    pub text: String,
}

/// A memory and signals that are to be written to a collection, with their ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HandoffPlanned {
    pub occasion: Occasion,
    pub memory: Ulid,
    pub signals: Vec<PlannedSignal>,
}

impl HandoffPlanned {
    /// Gives it other ids with the same times. Every process derives the same ones from `salt`.
    pub fn derive_ids(&mut self, salt: Ulid) {
        let signals = self.signals.iter_mut().map(|signal| &mut signal.id);
        for id in signals.chain([&mut self.memory]) {
            *id = Ulid::from_parts(id.timestamp_ms(), id.random() ^ salt.random());
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedSignal {
    pub id: Ulid,
    pub recipient: Address,
}

/// When a handoff is due.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// The memory is the summary.
    SessionEnd,
    /// The memory says how the run ended.
    RunEnd,
    /// The memory says that it is the recipients' turn, and what they have missed.
    Floor,
}

/// How a speaker steered the meeting. It comes just before its turn's `turn_completed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FloorDirected {
    pub seat: String,
    pub turn: Ulid,
    /// As it was written, and taken out of the turn's text.
    pub line: String,
    pub next: Steer,
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Vec<String>,
}

/// What a `NEXT:` line asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Steer {
    /// Those in `to`, who may be nobody.
    Seats,
    All,
    Leave,
    End,
}

/// Its provider kept failing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SeatDropped {
    pub seat: String,
}

/// A debate's closing record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DebateConcluded {
    /// No seat changed its position in the last round.
    pub settled: bool,
    pub positions: Vec<Position>,
}

/// Where one debater ended up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub seat: String,
    /// What the others knew it as.
    pub label: String,
    pub position: String,
    /// Absent if the seat never said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub moved: Option<bool>,
    /// Empty if it has none, and absent if it did not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dissent: Option<String>,
}

/// A summary that stands in for the older messages in later prompts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ContextCompacted {
    pub seat: String,
    pub turn: Ulid,
    #[serde(flatten)]
    pub reply: Reply,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BudgetSet {
    /// Absent for no budget.
    #[serde(default, skip_serializing_if = "is_default")]
    pub micro_usd: Option<Money>,
}

/// What the session's summary is to become in the backlog. The ids of those effects follow from
/// that of the summary's event.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkPlanned {
    /// It gets the summary as a comment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ticket: Option<Ulid>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub create_tickets: bool,
}

/// A quota rule was reached as a turn was about to start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QuotaApplied {
    pub rule: String,
    pub text: String,
}

impl Event {
    /// The images and PDFs that it names.
    pub fn media(&self) -> Vec<&Media> {
        match self {
            Self::SessionStarted(SessionStarted { files, .. })
            | Self::FilesAttached(FilesAttached { files }) => {
                files.iter().flat_map(|file| &file.media).collect()
            }
            Self::Question(Question { media, .. })
            | Self::ToolAnswered(ToolAnswered { result: ToolResult { media, .. }, .. }) => {
                media.iter().collect()
            }
            _ => Vec::new(),
        }
    }

    /// The id of the `turn_started` that it ends.
    pub fn closes_turn(&self) -> Option<Ulid> {
        match self {
            Self::TurnCompleted(TurnCompleted { turn, .. })
            | Self::ContextCompacted(ContextCompacted { turn, .. })
            | Self::StepTaken(StepTaken { turn, .. })
            | Self::TurnFailed(TurnFailed { turn, .. }) => Some(*turn),
            _ => None,
        }
    }

    /// What the model calls that it records have cost, with the id of their open turn. A turn
    /// costs the sum of all such events, whether or not they end it.
    pub fn spend(&self) -> Option<(Ulid, Spend)> {
        match self {
            Self::TurnFailed(failed) => {
                Some((failed.turn, Spend::of(failed.wasted.iter().copied())))
            }
            _ => self.reply().map(|(turn, reply)| (turn, Spend::of(reply.charges()))),
        }
    }

    /// The reply that it records, with the id of its turn. It was paid for, so it is always synced.
    pub fn reply(&self) -> Option<(Ulid, &Reply)> {
        match self {
            Self::TurnCompleted(TurnCompleted { turn, reply, .. })
            | Self::StepTaken(StepTaken { turn, reply, .. })
            | Self::ContextCompacted(ContextCompacted { turn, reply, .. }) => Some((*turn, reply)),
            _ => None,
        }
    }
}
