//! Rebuilds the request of any turn from the log alone.
//!
//! How the pieces are put together here is part of the store format. The words themselves come
//! from the log, so a format may change its wording without changing the past.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Asked, Message, ORCHESTRATOR, Origin, Session};
use crate::chat::{ChatMessage, Request, Role, split_system};

const PARAGRAPH: &str = "\n\n";

/// The templates of one session, logged when it starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wording {
    /// Starts the first user message: `{topic}`, `{context}`.
    pub opening: String,
    /// One file of the context: `{path}`, `{text}`.
    pub file: String,
    /// What someone else said: `{name}`, `{text}`.
    pub speech: String,
    /// Instructions that end a turn's prompt: `{name}`, `{topic}`.
    pub cues: BTreeMap<String, String>,
    pub script: Script,
}

/// Writes a dialogue as the single prompt that a CLI takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Script {
    /// Comes first, so that no prompt starts with `/` and runs as a slash command.
    head: String,
    user: String,
    assistant: String,
}

impl Default for Script {
    fn default() -> Self {
        Self {
            head: "You are the Assistant in the conversation below. Write only your next reply."
                .into(),
            user: "## User\n\n{text}".into(),
            assistant: "## Assistant\n\n{text}".into(),
        }
    }
}

impl Script {
    /// A system message, and one user message with the briefing and the whole dialogue.
    pub fn flatten(&self, messages: &[ChatMessage], briefing: &str) -> Vec<ChatMessage> {
        let (system, dialogue) = split_system(messages);
        let mut prompt = self.head.clone();
        add_paragraph(&mut prompt, briefing);
        for message in dialogue {
            let template = if message.role == Role::User { &self.user } else { &self.assistant };
            add_paragraph(&mut prompt, &fill(template, &[("text", &message.content)]));
        }
        vec![ChatMessage::new(Role::System, system), ChatMessage::new(Role::User, prompt)]
    }
}

impl Session {
    /// The request of a turn, open or finished.
    pub fn request(&self, asked: &Asked) -> Request {
        let persona = &self.personas[asked.persona];
        let briefing = &self.roles[asked.seat].briefing;
        let is_cli = asked.target.provider.is_cli();
        let system = if is_cli {
            persona.verbatim()
        } else {
            let mut system = persona.body.trim().to_owned();
            add_paragraph(&mut system, briefing);
            system
        };
        let mut messages = vec![ChatMessage::new(Role::System, system)];
        self.add_dialogue(asked, &mut messages);
        if is_cli {
            messages = self.wording.script.flatten(&messages, briefing);
        }
        Request {
            target: asked.target.clone(),
            messages,
            max_tokens: asked.max_tokens,
            temperature: None,
            cache_key: Some(format!("{}-{}", self.overview.id, asked.seat)),
        }
    }

    /// Follows the seat's own history: what it was shown, what it answered, and so on. A message
    /// that arrived during one of its turns thus comes after that answer, and every request
    /// extends the one before.
    fn add_dialogue(&self, asked: &Asked, messages: &mut Vec<ChatMessage>) {
        let own_turns = self.messages[..asked.seen].iter().filter_map(Message::turn);
        let mut heard = self.opening();
        let mut shown = 0;
        for turn in own_turns.filter(|turn| turn.asked.seat == asked.seat) {
            self.add_news(&mut heard, shown, &turn.asked, None);
            messages.push(ChatMessage::new(Role::User, std::mem::take(&mut heard)));
            messages.push(ChatMessage::new(Role::Assistant, &turn.reply.text));
            shown = turn.asked.seen;
        }
        let pending = self.pending.as_ref().filter(|_| self.open_turn_with(asked.id).is_some());
        self.add_news(&mut heard, shown, asked, pending);
        messages.push(ChatMessage::new(Role::User, heard));
    }

    fn add_news(&self, heard: &mut String, shown: usize, asked: &Asked, pending: Option<&Message>) {
        for message in self.messages[shown..asked.seen].iter().chain(pending) {
            let is_own = message.turn().is_some_and(|turn| turn.asked.seat == asked.seat);
            if !is_own && !matches!(message.origin, Origin::Agenda(_)) {
                let text = self.defused(message.text());
                let values = [("name", message.speaker.as_str()), ("text", &text)];
                add_paragraph(heard, &fill(&self.wording.speech, &values));
            }
        }
        if let Some(cue) = asked.cue.as_ref().and_then(|key| self.wording.cues.get(key)) {
            let values = [("name", self.seat_name(asked.seat)), ("topic", &self.topic)];
            add_paragraph(heard, &fill(cue, &values));
        }
    }

    /// Quotes any line that would pass for the label of another speaker.
    fn defused(&self, text: &str) -> String {
        let label = self.wording.speech.lines().next().filter(|label| label.contains("{name}"));
        let Some(label) = label else { return text.to_owned() };
        let names = self.overview.seat_names().into_iter().chain([ORCHESTRATOR]);
        let labels: Vec<String> = names.map(|name| fill(label, &[("name", name)])).collect();
        let is_label = |line: &str| {
            let line = line.trim_start_matches([' ', '\t', '*', '#']);
            labels.iter().any(|label| {
                line.get(..label.len()).is_some_and(|start| start.eq_ignore_ascii_case(label))
            })
        };
        let lines = text.split_inclusive('\n');
        lines.flat_map(|line| [if is_label(line) { "> " } else { "" }, line]).collect()
    }

    fn opening(&self) -> String {
        let mut context = self.context.clone();
        for file in &self.files {
            let values = [("path", file.path.as_str()), ("text", file.text.trim_end())];
            add_paragraph(&mut context, &fill(&self.wording.file, &values));
        }
        fill(&self.wording.opening, &[("topic", &self.topic), ("context", &context)])
    }
}

fn add_paragraph(text: &mut String, paragraph: &str) {
    if !text.is_empty() && !paragraph.is_empty() {
        text.push_str(PARAGRAPH);
    }
    text.push_str(paragraph);
}

/// In one pass, so that braces inside a value stay as they are.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let filled = piece.split_once('}').and_then(|(key, rest)| {
            values.iter().find(|(name, _)| *name == key).map(|(_, value)| [*value, rest])
        });
        text.extend(filled.unwrap_or(["{", piece]));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_not_templates() {
        let values = [("name", "{text}"), ("text", "{name}")];
        assert_eq!(fill("{name}: {text} {other} {", &values), "{text}: {name} {other} {");
    }
}
