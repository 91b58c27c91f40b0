//! The JSON that the tools and `--json` have in common. Keys that would say "no" are left out.

pub mod panel;

use serde_json::{Map, Value, json};

use crate::chat::Target;
use crate::engine::{Hit, Standing, View};
use crate::persona::Persona;
use crate::projection::compare::{Comparison, word_changes};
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
        "parent": overview.parent.map(|parent| parent.id),
        "forkedAt": overview.parent.map(|parent| parent.at),
        "summary": overview.summary,
    }));
    entries.extend(alerts(overview, standing));
    entries
}

/// Everything about a session but its messages.
pub fn session(view: &View) -> Object {
    let state = &view.session().overview;
    let mut entries = overview(state, &view.standing);
    entries.extend(object(json!({
        "seats": seats(state),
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
    let mut entries = overview(&hit.overview, &hit.standing);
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
