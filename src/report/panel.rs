//! A panel's answers to its latest question.

use serde::Serialize;
use serde_with::skip_serializing_none;

use super::Keyed;
use crate::base::event::is_default;
use crate::model::FailureKind;
use crate::session::format::panel::poll::{FEWEST_TO_RANK, Poll, SeatOutcome};
use crate::session::format::panel::ranking;
use crate::session::{Session, SessionId};

/// A key for each panelist, and `meta`.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct PanelResult<'a> {
    #[serde(flatten)]
    pub panelists: Keyed<Panelist<'a>>,
    /// Absent only if the log has lost its question.
    pub meta: Option<PanelMeta<'a>>,
}

impl<'a> PanelResult<'a> {
    pub fn of(session: &'a Session) -> Self {
        let Some(poll) = Poll::latest(session) else {
            return Self { panelists: Keyed(Vec::new()), meta: None };
        };
        let panelists = session.overview.seats.iter().enumerate().map(|(index, seat)| {
            let outcome = poll.outcome(index);
            let target = outcome.map_or(&seat.target, |it| &it.asked().target);
            let mut panelist = Panelist::of(&target.model, outcome);
            let asked = [poll.answers[index], poll.critiques[index]]
                .into_iter()
                .flatten()
                .map(SeatOutcome::asked);
            let unfinished =
                session.steps.unfinished().filter(|it| it.asked.seat == index && outcome.is_none());
            panelist.steps = asked
                .map(|asked| session.steps.before(asked).len())
                .chain(unfinished.map(|it| it.number as usize))
                .sum();
            match poll.critiques[index] {
                Some(SeatOutcome::Failed(failed)) => {
                    panelist.critique_error = failed.how.error.as_deref()
                }
                revision => panelist.revised = revision.and_then(SeatOutcome::answer).is_some(),
            }
            (seat.key(), panelist)
        });
        Self { panelists: panelists.collect(), meta: Some(PanelMeta::of(session, &poll)) }
    }
}

/// How a panelist's answer went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum AnswerStatus {
    Pending,
    Ok,
    Error,
    Timeout,
    /// Its CLI is not installed.
    NotFound,
    /// Its CLI cannot even print its version.
    ProbeFailed,
}

impl AnswerStatus {
    pub fn of(outcome: Option<SeatOutcome>) -> Self {
        match outcome {
            None => Self::Pending,
            Some(outcome) if outcome.answer().is_some() => Self::Ok,
            Some(SeatOutcome::Said(..)) => Self::Error,
            Some(SeatOutcome::Failed(failed)) => match failed.how.kind {
                Some(FailureKind::TimedOut) => Self::Timeout,
                Some(FailureKind::NotFound) => Self::NotFound,
                Some(FailureKind::Broken) => Self::ProbeFailed,
                _ => Self::Error,
            },
        }
    }
}

impl From<AnswerStatus> for &str {
    fn from(status: AnswerStatus) -> Self {
        match status {
            AnswerStatus::Pending => "pending",
            AnswerStatus::Ok => "ok",
            AnswerStatus::Error => "error",
            AnswerStatus::Timeout => "timeout",
            AnswerStatus::NotFound => "not_found",
            AnswerStatus::ProbeFailed => "probe_failed",
        }
    }
}

/// Nulls are kept, since callers index into it.
#[derive(Clone, Serialize)]
pub struct Panelist<'a> {
    pub response: &'a str,
    pub status: AnswerStatus,
    /// The CLI's own id for the conversation.
    session_id: Option<&'a str>,
    pub model: &'a str,
    exit_code: Option<i32>,
    pub stderr: &'a str,
    pub elapsed_ms: u64,
    parse_error: Option<&'a str>,
    pub truncated: bool,
    /// Only if `response` has what it printed, and so has no room for this.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<&'a str>,
    /// `response` is from the round of critique.
    #[serde(skip_serializing_if = "is_default")]
    pub revised: bool,
    /// Why it is not.
    #[serde(skip_serializing_if = "is_default")]
    pub critique_error: Option<&'a str>,
    /// How often it called tools.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: usize,
}

impl<'a> Panelist<'a> {
    fn of(requested_model: &'a str, outcome: Option<SeatOutcome<'a>>) -> Self {
        let (reply, error, run) = match outcome {
            Some(SeatOutcome::Said(_, turn)) => {
                (Some(&turn.reply), None, turn.reply.cli.as_deref())
            }
            Some(SeatOutcome::Failed(failed)) => {
                (None, failed.how.error.as_deref(), failed.how.cli.as_deref())
            }
            None => (None, None, None),
        };
        let mut panelist = Self {
            response: reply
                .map(|reply| &reply.text)
                .or(run.map(|run| &run.output))
                .map_or("", |text| text),
            status: AnswerStatus::of(outcome),
            session_id: run.and_then(|run| run.conversation.as_deref()),
            model: reply.and_then(|reply| reply.model.as_deref()).unwrap_or(requested_model),
            exit_code: run.and_then(|run| run.exit_code),
            stderr: run.map_or("", |run| &run.stderr),
            elapsed_ms: outcome.map_or(0, SeatOutcome::elapsed_ms),
            parse_error: run.and_then(|run| run.parse_error.as_deref()),
            truncated: run.is_some_and(|run| run.overflowed)
                || reply.is_some_and(|reply| reply.truncated),
            error: None,
            revised: false,
            critique_error: None,
            steps: 0,
        };
        if matches!(panelist.status, AnswerStatus::NotFound | AnswerStatus::ProbeFailed) {
            (panelist.stderr, panelist.elapsed_ms) = (error.unwrap_or(panelist.stderr), 0);
        } else if panelist.response.is_empty() {
            panelist.response = error.unwrap_or("");
        } else {
            panelist.error = error;
        }
        panelist
    }
}

/// What is about the panel as a whole.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct PanelMeta<'a> {
    /// Each as `<seat>_role`.
    #[serde(flatten)]
    roles: Keyed<&'a str>,
    files_referenced: &'a [String],
    #[serde(skip_serializing_if = "is_default")]
    files_left_out: &'a [String],
    total_elapsed_ms: u64,
    panel_id: SessionId,
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    unknown_cost_calls: u64,
    pause_reason: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    unavailable: Vec<&'a str>,
    pub synthesis: Option<&'a str>,
    pub synthesis_by: Option<&'a str>,
    synthesis_error: Option<&'a str>,
    pub ranking: Option<Ranking<'a>>,
    /// The synthesis was shortened to fit.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
}

impl<'a> PanelMeta<'a> {
    fn of(session: &'a Session, poll: &Poll<'a>) -> Self {
        let overview = &session.overview;
        let roles = overview.seats.iter().zip(&session.roles);
        let times = |stage: &[Option<SeatOutcome>]| -> Vec<u64> {
            stage.iter().flatten().map(|it| it.elapsed_ms()).collect()
        };
        let slowest = |stage| times(stage).into_iter().max().unwrap_or(0);
        let synthesis = poll.synthesis();
        let last_error = poll.syntheses.iter().flatten().rev().find_map(|it| match it {
            SeatOutcome::Failed(failed) => failed.how.error.as_deref(),
            SeatOutcome::Said(..) => None,
        });
        Self {
            roles: roles
                .map(|(seat, role)| (format!("{}_role", seat.key()), role.name()))
                .collect(),
            files_referenced: &poll.question.files,
            files_left_out: &poll.question.left_out,
            total_elapsed_ms: slowest(&poll.answers)
                + slowest(&poll.critiques)
                + slowest(&poll.ballots)
                + times(&poll.syntheses).iter().sum::<u64>(),
            panel_id: overview.id,
            cost_usd: overview.spend.usd(),
            unknown_cost_calls: overview.spend.unknown_calls,
            pause_reason: overview.pause_reason.as_deref(),
            unavailable: poll
                .unavailable()
                .map(|seat| session.overview.seats[seat].key())
                .collect(),
            synthesis: synthesis.map(|said| said.text()),
            synthesis_by: synthesis.map(|said| said.speaker.as_str()),
            synthesis_error: if synthesis.is_none() { last_error } else { None },
            ranking: Ranking::of(session, poll),
            truncated: false,
        }
    }
}

/// How the panelists placed one another's answers.
#[derive(Clone, Serialize)]
pub struct Ranking<'a> {
    pub standings: Vec<Standing<'a>>,
    pub ballots: Vec<BallotRow<'a>>,
    pub note: String,
}

#[derive(Clone, Serialize)]
pub struct Standing<'a> {
    pub agent: &'a str,
    pub mean_place: f64,
    places: Vec<usize>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct BallotRow<'a> {
    pub judge: &'a str,
    shown: Vec<&'a str>,
    order: Option<Vec<&'a str>>,
    pub error: Option<&'a str>,
}

impl<'a> Ranking<'a> {
    /// `None` unless one was asked for, and every seat has been heard.
    pub fn of(session: &'a Session, poll: &Poll<'a>) -> Option<Self> {
        if !poll.question.rank || poll.unanswered().next().is_some() {
            return None;
        }
        let ballots = ranking::ballots(session, poll);
        let standings = ranking::standings(&ballots).into_iter().map(|(agent, places)| Standing {
            agent,
            mean_place: ranking::mean(&places),
            places,
        });
        let row = |ranking::Ballot { judge, shown, order }| BallotRow {
            judge,
            shown,
            error: order.as_ref().err().copied(),
            order: order.ok(),
        };
        let note = if poll.answered().count() < FEWEST_TO_RANK {
            format!("A ranking needs {FEWEST_TO_RANK} answers.")
        } else {
            "These are the panelists' preferences, and no measure of what is right.".into()
        };
        Some(Self {
            standings: standings.collect(),
            ballots: ballots.into_iter().map(row).collect(),
            note,
        })
    }
}

/// What the messages of a panel do not tell.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct Outline<'a> {
    statuses: Keyed<AnswerStatus>,
    standings: Option<Vec<Standing<'a>>>,
}

impl<'a> Outline<'a> {
    /// The seats that were asked, and gave no answer.
    pub fn unavailable(self) -> Vec<String> {
        let has_failed =
            |status: &AnswerStatus| !matches!(status, AnswerStatus::Ok | AnswerStatus::Pending);
        self.statuses
            .0
            .into_iter()
            .filter(|(_, status)| has_failed(status))
            .map(|(seat, _)| seat)
            .collect()
    }

    pub fn of(session: &'a Session) -> Option<Self> {
        let poll = Poll::latest(session)?;
        let statuses = poll.answers.iter().map(|outcome| AnswerStatus::of(*outcome));
        Some(Self {
            statuses: session.overview.seats.iter().map(|seat| seat.key()).zip(statuses).collect(),
            standings: Ranking::of(session, &poll).map(|ranking| ranking.standings),
        })
    }
}
