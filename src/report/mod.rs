//! The JSON that the tools and `--json` have in common. Keys that would say "no" are left out.

pub mod inbox;
pub mod panel;
pub mod usage;
pub mod workspace;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::base::event::is_default;
use crate::base::text;
use crate::base::time::Time;
use crate::engine::{Condition, Hit, View};
use crate::model::cost::{Basis, Money, Spend};
use crate::model::{ChatMessage, Target};
use crate::persona::Persona;
use crate::projection::compare::{Comparison, word_changes};
use crate::session::{Format, Kind, Message, Origin, Overview, Scope, Session, SessionId, Status};

const DESCRIPTION_CHARS: usize = 300;
/// The transcript has all of it.
const CONTEXT_CHARS: usize = 800;

pub type Object = Map<String, Value>;

/// The entries of a JSON object, without those that are null.
pub fn object(value: Value) -> Object {
    let Value::Object(mut entries) = value else { return Object::new() };
    entries.retain(|_, value| !value.is_null());
    entries
}

/// `content` is the message's text, or a part of it.
pub fn message(message: &Message, content: &str) -> Object {
    let turn = message.turn();
    object(json!({
        "agent": message.speaker,
        "content": content,
        "timestamp": message.at,
        "summary": message.is_summary().then_some(true),
        "next": turn.and_then(|turn| turn.steering.as_ref()).map(|it| it.next.spelled(&it.to)).filter(|next| !next.is_empty()),
        "record": matches!(message.origin, Origin::Record(..)).then_some(true),
        "truncated": turn.is_some_and(|turn| turn.reply.truncated).then_some(true),
    }))
}

pub fn target(target: &Target) -> Object {
    object(
        json!({"provider": target.provider, "model": target.model_as_named(), "baseUrl": target.base_url}),
    )
}

pub fn seats(overview: &Overview) -> Vec<Object> {
    let seats = overview.seats.iter();
    seats
        .map(|seat| {
            object(json!({"name": seat.name})).into_iter().chain(target(&seat.target)).collect()
        })
        .collect()
}

/// What is out of the ordinary about a session.
pub fn alerts(overview: &Overview, condition: &Condition) -> Object {
    let mut entries = object(json!({"busy": condition.busy.then_some(true)}));
    entries.extend(object(json!(Alerts::of(overview, condition))));
    entries
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Alerts<'a> {
    #[serde(skip_serializing_if = "is_default")]
    interrupted: bool,
    #[serde(skip_serializing_if = "is_default")]
    turns_owed: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    last_error: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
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

/// What something cost. With no call there is nothing, and with no known price no amount.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Costs {
    #[serde(skip_serializing_if = "is_default")]
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    cost_basis: Option<Basis>,
    #[serde(skip_serializing_if = "is_default")]
    unknown_cost_calls: u64,
}

impl From<&Spend> for Costs {
    fn from(spend: &Spend) -> Self {
        Self {
            cost_usd: spend.usd(),
            cost_basis: spend.cost().map(|cost| cost.basis),
            unknown_cost_calls: spend.unknown_calls,
        }
    }
}

pub fn costs(spend: &Spend) -> Object {
    object(json!(Costs::from(spend)))
}

/// What the result of any run of several seats adds: its cost, who is gone, and what it waits for.
pub fn run_facts(session: &Session) -> Object {
    let overview = &session.overview;
    let absent: Vec<&str> =
        session.rules().absent(session).into_iter().map(|seat| session.seat_name(seat)).collect();
    let mut entries = object(json!({
        "waitingFor": overview.waiting_for(),
        "floorExpiresAt": overview.waiting.iter().filter_map(|waiting| waiting.until).max(),
        "turnsLeft": overview.max_turns.filter(|_| !overview.ended).map(|cap| cap.saturating_sub(overview.turns)),
        "absent": (!absent.is_empty()).then_some(absent),
        "pauseReason": overview.pause_reason,
    }));
    entries.extend(costs(&overview.spend));
    entries
}

/// A type, since a listing of many thousands is slow to build as values.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row<'a> {
    /// Lists have the id under this name too.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<SessionId>,
    session_id: SessionId,
    kind: Kind,
    topic: &'a str,
    status: Status,
    busy: bool,
    agents: Vec<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    current_round: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    max_rounds: Option<u32>,
    message_count: u32,
    started_at: Time,
    user: &'a str,
    scope: Scope,
    #[serde(skip_serializing_if = "is_default")]
    parent: Option<SessionId>,
    #[serde(skip_serializing_if = "is_default")]
    forked_at: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    summary: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    format: Option<Format>,
    #[serde(skip_serializing_if = "is_default")]
    origin: Option<&'a str>,
    #[serde(skip_serializing_if = "is_default")]
    waiting_for: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pause_reason: Option<&'a str>,
    #[serde(flatten)]
    costs: Costs,
    #[serde(flatten)]
    alerts: Alerts<'a>,
}

impl<'a> Row<'a> {
    pub fn listed(overview: &'a Overview, condition: &'a Condition) -> Self {
        Self {
            id: Some(overview.id),
            session_id: overview.id,
            kind: overview.id.kind,
            topic: &overview.topic,
            status: overview.status(),
            busy: condition.busy,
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
}

pub fn overview(overview: &Overview, condition: &Condition) -> Object {
    object(json!(Row { id: None, ..Row::listed(overview, condition) }))
}

/// Everything about a session but its messages.
pub fn session(view: &View) -> Object {
    let state = &view.session().overview;
    let mut entries = overview(state, &view.condition);
    entries.extend(run_facts(view.session()));
    entries.extend(object(json!({
        "seats": seats(state),
        "budgetUsd": state.budget.map(Money::usd),
        "context": Some(text::clip(&view.session().context, CONTEXT_CHARS)).filter(|context| !context.is_empty()),
        "transcript": view.transcript_path(),
        "panel": panel::outline(view.session()),
    })));
    entries
}

/// A session with all its messages, however long.
pub fn whole_session(view: &View) -> Object {
    let messages = view.session().messages.iter().map(|said| message(said, said.text()));
    let mut entries = session(view);
    entries.insert("messages".into(), messages.collect::<Vec<_>>().into());
    entries
}

/// All of a session, its events included, and nothing of this machine.
pub fn export(view: &View) -> Object {
    let events = view
        .records()
        .iter()
        .filter_map(|record| serde_json::from_str::<Value>(record.json()).ok());
    let mut entries = whole_session(view);
    entries.retain(|key, _| !["transcript", "busy"].contains(&key.as_str()));
    entries.extend(object(json!({"topic": view.session().topic, "context": view.session().context, "events": events.collect::<Vec<_>>()})));
    entries
}

pub fn hit(hit: &Hit) -> Object {
    let mut entries = overview(&hit.overview, &hit.condition);
    entries.extend(hit.snippet.iter().flat_map(|(source, snippet)| {
        object(json!({"snippet": snippet.text(), "snippetFrom": source}))
    }));
    entries
}

pub fn comparison([a, b]: [&View; 2], comparison: &Comparison) -> Object {
    object(json!({
        "a": a.session().overview.id,
        "b": b.session().overview.id,
        "sharedEvents": comparison.shared_events,
        "sharedMessages": comparison.shared_messages,
    }))
}

/// One row of a comparison, with each text through `shorten`.
pub fn compared(row: &[Option<&Message>; 2], shorten: impl Fn(&str) -> &str) -> Object {
    let side = |said: &Message| {
        let content = shorten(said.text());
        object(json!({
            "seq": said.seq,
            "agent": said.speaker,
            "model": said.turn().map(|turn| turn.asked.target.to_string()),
            "content": content,
            "shortened": (content.len() < said.text().len()).then_some(true),
        }))
    };
    let changes = row[0].zip(row[1]).map(|(a, b)| {
        word_changes(shorten(a.text()), shorten(b.text()))
            .iter()
            .map(|(side, text)| side.mark(text))
            .collect::<String>()
    });
    object(json!({"a": row[0].map(side), "b": row[1].map(side), "changes": changes}))
}

pub fn persona(name: &str, persona: &Persona) -> Object {
    let choice = persona.choice().unwrap_or_default();
    object(json!({
        "name": name,
        "description": description(persona),
        "source": persona.source,
        "provider": choice.provider,
        "model": choice.model,
    }))
}

/// Claude Code's descriptions run to pages of examples.
pub fn description(persona: &Persona) -> Option<String> {
    persona.description().map(|description| text::clip(description, DESCRIPTION_CHARS).into())
}

pub fn pretty(value: impl Into<Value>) -> String {
    format!("{:#}", value.into())
}

/// One message of the request that a turn was asked with.
#[derive(Serialize)]
pub struct PromptMessage {
    role: &'static str,
    content: String,
}

pub fn prompt<'a>(messages: impl IntoIterator<Item = &'a ChatMessage>) -> Vec<PromptMessage> {
    let shown = |message: &ChatMessage| PromptMessage {
        role: message.role.name(),
        content: message.text().into(),
    };
    messages.into_iter().map(shown).collect()
}
