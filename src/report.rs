//! The JSON that the tools and `--json` have in common. Keys that would say "no" are left out.

use serde_json::{Map, Value, json};

use crate::chat::Target;
use crate::engine::{Standing, View};
use crate::persona::Persona;
use crate::session::{Message, Overview};
use crate::text;

const DESCRIPTION_CHARS: usize = 300;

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
pub fn alerts(overview: &Overview, standing: &Standing) -> Object {
    object(json!({
        "busy": standing.busy.then_some(true),
        "interrupted": standing.interrupted.map(|_| true),
        "turnsOwed": standing.interrupted,
        "lastError": overview.run.as_ref().and_then(|run| run.error.as_ref()),
        "damaged": standing.fault,
    }))
}

pub fn overview(overview: &Overview, standing: &Standing) -> Object {
    let mut entries = object(json!({
        "sessionId": overview.id,
        "kind": overview.id.kind,
        "topic": overview.topic,
        "status": overview.status(),
        "busy": false,
        "agents": overview.seat_names(),
        "currentRound": overview.max_rounds.map(|_| overview.finished_rounds()),
        "maxRounds": overview.max_rounds,
        "messageCount": overview.messages,
        "startedAt": overview.started_at,
        "user": overview.user,
        "scope": standing.scope,
    }));
    entries.extend(alerts(overview, standing));
    entries
}

/// Everything about a session but its messages.
pub fn session(view: &View) -> Object {
    let state = &view.session().overview;
    let mut entries = overview(state, &view.standing);
    entries.extend(object(json!({"seats": seats(state), "transcript": view.transcript_path()})));
    entries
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
