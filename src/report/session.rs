//! Sessions, in lists and one at a time.

use std::collections::BTreeMap;

use std::borrow::Cow;

use camino::Utf8PathBuf;
use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::digest::Digest;
use super::panel::Outline;
use super::usage::Costs;
use crate::base::event::is_default;
use crate::base::text;
use crate::base::time::Time;
use crate::engine::{Condition, Hit, View};
use crate::model::cost::Money;
use crate::model::{Provider, Target};
use crate::report::message::MessageRow;
use crate::session::{Format, Kind, Overview, Scope, Session, SessionId, Status};

/// The transcript has all of it.
const CONTEXT_CHARS: usize = 800;

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetRow<'a> {
    #[serde(serialize_with = "super::by_name")]
    provider: Provider,
    model: &'a str,
    base_url: Option<&'a str>,
}

impl<'a> TargetRow<'a> {
    fn of(target: &'a Target) -> Self {
        Self {
            provider: target.provider,
            model: target.model_as_named(),
            base_url: target.base_url.as_deref(),
        }
    }
}

#[derive(Clone, Serialize)]
struct SeatRow<'a> {
    name: &'a str,
    #[serde(flatten)]
    target: TargetRow<'a>,
}

fn seats(overview: &Overview) -> Vec<SeatRow<'_>> {
    overview
        .seats
        .iter()
        .map(|seat| SeatRow { name: &seat.name, target: TargetRow::of(&seat.target) })
        .collect()
}

/// What is out of the ordinary about a session.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Alerts<'a> {
    #[serde(skip_serializing_if = "is_default")]
    interrupted: bool,
    turns_owed: Option<u32>,
    last_error: Option<&'a str>,
    damaged: Option<&'a str>,
}

impl<'a> Alerts<'a> {
    fn of(overview: &'a Overview, condition: &'a Condition) -> Self {
        Self {
            interrupted: condition.interrupted.is_some(),
            turns_owed: condition.interrupted,
            last_error: overview.run.as_ref().and_then(|run| run.error.as_deref()),
            damaged: condition.fault.as_deref(),
        }
    }
}

/// What a listing knows of a session of any kind.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionRow<'a> {
    /// `list` has the id under this name too.
    id: Option<SessionId>,
    session_id: SessionId,
    kind: Kind,
    title: Option<&'a str>,
    topic: &'a str,
    status: Status,
    /// Only an export goes without it.
    busy: Option<bool>,
    agents: Vec<&'a str>,
    current_round: Option<u32>,
    max_rounds: Option<u32>,
    message_count: u32,
    started_at: Time,
    user: &'a str,
    scope: Scope,
    parent: Option<SessionId>,
    forked_at: Option<u64>,
    summary: Option<&'a str>,
    /// Only if its kind does not imply it.
    format: Option<Format>,
    origin: Option<&'a str>,
    waiting_for: Option<String>,
    pause_reason: Option<&'a str>,
    #[serde(flatten)]
    costs: Costs,
    #[serde(flatten)]
    alerts: Alerts<'a>,
}

impl<'a> SessionRow<'a> {
    pub fn of(overview: &'a Overview, condition: &'a Condition) -> Self {
        Self {
            id: None,
            session_id: overview.id,
            kind: overview.id.kind,
            title: overview.title.as_deref(),
            topic: &overview.topic,
            status: overview.status(),
            busy: Some(condition.busy),
            agents: overview.seat_names(),
            current_round: overview.max_rounds.map(|_| overview.finished_rounds()),
            max_rounds: overview.max_rounds,
            message_count: overview.messages,
            started_at: overview.started_at,
            user: &overview.user,
            scope: condition.scope,
            parent: overview.parent.map(|parent| parent.id),
            forked_at: overview.parent.map(|parent| parent.at),
            summary: overview.summary.as_deref(),
            format: Some(overview.format).filter(|format| *format != Format::of(overview.id.kind)),
            origin: overview.origin.as_deref(),
            waiting_for: overview.waiting_for(),
            pause_reason: overview.pause_reason.as_deref(),
            costs: (&overview.spend).into(),
            alerts: Alerts::of(overview, condition),
        }
    }

    pub fn listed(overview: &'a Overview, condition: &'a Condition) -> Self {
        Self { id: Some(overview.id), ..Self::of(overview, condition) }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MeetingRow<'a> {
    id: SessionId,
    title: Option<&'a str>,
    agent: Option<&'a str>,
    message_count: u32,
    started_at: Time,
    r#type: Option<Kind>,
    #[serde(flatten)]
    target: Option<TargetRow<'a>>,
    #[serde(skip_serializing_if = "is_default")]
    busy: bool,
    #[serde(flatten)]
    alerts: Alerts<'a>,
}

impl<'a> MeetingRow<'a> {
    pub fn of(overview: &'a Overview, condition: &'a Condition) -> Self {
        let seat = overview.seats.first();
        let (r#type, target) = match overview.id.kind {
            Kind::Local => (Some(Kind::Local), None),
            _ => (None, seat.map(|seat| TargetRow::of(&seat.target))),
        };
        Self {
            id: overview.id,
            title: overview.title.as_deref(),
            agent: seat.map(|seat| seat.name.as_str()),
            message_count: overview.messages,
            started_at: overview.started_at,
            r#type,
            target,
            busy: condition.busy,
            alerts: Alerts::of(overview, condition),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CollaborationRow<'a> {
    id: SessionId,
    title: Option<&'a str>,
    agents: Vec<&'a str>,
    topic: &'a str,
    message_count: u32,
    current_round: u32,
    max_rounds: Option<u32>,
    status: Status,
    started_at: Time,
    /// Of the first seat.
    #[serde(flatten)]
    target: Option<TargetRow<'a>>,
    /// Only if they are not all on one model.
    seats: Option<Vec<SeatRow<'a>>>,
    #[serde(skip_serializing_if = "is_default")]
    busy: bool,
    #[serde(flatten)]
    alerts: Alerts<'a>,
}

impl<'a> CollaborationRow<'a> {
    pub fn of(overview: &'a Overview, condition: &'a Condition) -> Self {
        let is_mixed = overview.seats.windows(2).any(|pair| pair[0].target != pair[1].target);
        Self {
            id: overview.id,
            agents: overview.seat_names(),
            title: overview.title.as_deref(),
            topic: &overview.topic,
            message_count: overview.messages,
            current_round: overview.finished_rounds(),
            max_rounds: overview.max_rounds,
            status: overview.status(),
            started_at: overview.started_at,
            target: overview.seats.first().map(|seat| TargetRow::of(&seat.target)),
            seats: is_mixed.then(|| seats(overview)),
            busy: condition.busy,
            alerts: Alerts::of(overview, condition),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchHit<'a> {
    #[serde(flatten)]
    session: SessionRow<'a>,
    snippet: Option<String>,
    snippet_from: Option<&'a str>,
}

impl<'a> SearchHit<'a> {
    pub fn of(Hit { overview, condition, snippet }: &'a Hit) -> Self {
        let (snippet_from, snippet) =
            snippet.as_ref().map(|(source, it)| (source.as_str(), it.text())).unzip();
        Self { session: SessionRow::of(overview, condition), snippet, snippet_from }
    }
}

/// How long a session with live seats or a cap on turns may go on, and without whom.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FloorFacts<'a> {
    floor_expires_at: Option<Time>,
    turns_left: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    absent: Vec<&'a str>,
}

impl<'a> FloorFacts<'a> {
    pub fn of(session: &'a Session) -> Self {
        let overview = &session.overview;
        let cap = if overview.ended { None } else { overview.max_turns };
        let absent = session.rules().absent(session);
        Self {
            floor_expires_at: overview.waiting.iter().filter_map(|waiting| waiting.until).max(),
            turns_left: cap.map(|cap| cap.saturating_sub(overview.turns)),
            absent: absent.into_iter().map(|seat| session.seat_name(seat)).collect(),
        }
    }
}

/// One session, in full.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionDetails<'a> {
    pub digest: Option<Digest>,
    #[serde(flatten)]
    row: SessionRow<'a>,
    #[serde(flatten)]
    floor: FloorFacts<'a>,
    seats: Vec<SeatRow<'a>>,
    budget_usd: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    context: Cow<'a, str>,
    transcript: Option<Utf8PathBuf>,
    panel: Option<Outline<'a>>,
    pub messages: Option<Vec<MessageRow<'a>>>,
    /// Of the process that was detached to run it.
    pub pid: Option<u32>,
}

impl<'a> SessionDetails<'a> {
    /// Without its messages.
    pub fn of(view: &'a View) -> Self {
        let session = view.session();
        Self {
            digest: None,
            row: SessionRow::of(&session.overview, &view.condition),
            floor: FloorFacts::of(session),
            seats: seats(&session.overview),
            budget_usd: session.overview.budget.map(Money::usd),
            context: text::clip(&session.context, CONTEXT_CHARS),
            transcript: Some(view.transcript_path()),
            panel: Outline::of(session),
            messages: None,
            pid: None,
        }
    }

    /// A listing has only the opening words of a summary.
    pub fn with_summary(mut self, summary: Option<&'a str>) -> Self {
        self.row.summary = summary.or(self.row.summary);
        self
    }

    /// With all its messages, however long.
    pub fn whole(view: &'a View) -> Self {
        let messages = view.session().messages.iter().map(MessageRow::of).collect();
        Self { messages: Some(messages), ..Self::of(view) }
    }
}

/// All of a session, its events included, and nothing of this machine.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct Export<'a> {
    #[serde(flatten)]
    pub session: SessionDetails<'a>,
    /// An export always has a context, and `session` leaves out an empty one.
    context: Option<&'a str>,
    events: Vec<Value>,
    /// The images and PDFs that the events name, in base64 by their hashes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    media: BTreeMap<&'a str, String>,
}

impl<'a> Export<'a> {
    pub fn of(view: &'a View) -> Self {
        let Session { topic, context, .. } = view.session();
        let mut session = SessionDetails::whole(view);
        (session.row.busy, session.transcript) = (None, None);
        (session.row.topic, session.context) = (topic, context.into());
        let events = view.records().iter().flat_map(|record| serde_json::from_str(record.json()));
        let media = view
            .session()
            .media
            .iter()
            .filter_map(|(_, it)| Some((it.sha256.as_str(), view.media(it)?.base64())));
        Self {
            session,
            context: context.is_empty().then_some(""),
            events: events.collect(),
            media: media.collect(),
        }
    }
}
