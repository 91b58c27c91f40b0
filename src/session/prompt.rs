//! Rebuilds the request of any turn from the log alone.
//!
//! How the pieces are put together here is part of the store format. The words themselves come
//! from the log, so a format may change its wording without changing the past.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ulid::Ulid;

use super::event::ContextFile;
use super::{Asked, Message, ORCHESTRATOR, Origin, Session, Turn};
use crate::base::event::is_default;
use crate::model::registry::AgentCli;
use crate::model::{
    ChatMessage, Media, MessageRole, ModelRequest, Part, Provider, Reply, Resumption, split_system,
};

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
    /// By cue, the JSON schema of its answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schemas: BTreeMap<String, serde_json::Value>,
    pub script: Script,
    /// A signal that waited for the seat: `{name}`, `{text}`.
    #[serde(default)]
    pub signal: String,
    /// The summary that stands in for older messages: `{text}`.
    #[serde(default)]
    pub recap: String,
    /// By seat, what the others know it as, if not by its name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Vec<String>,
    /// What a panel is asked: `{text}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub question: String,
    /// A seat hears another's turn only where its own turn shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
}

/// Writes a dialogue as the single prompt that a CLI takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Script {
    /// Comes first, so that no prompt starts with `/` and runs as a slash command.
    head: String,
    user: String,
    assistant: String,
    /// The persona goes into the prompt for claude too, which then keeps its own system prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    inlines_persona: bool,
}

impl Default for Script {
    fn default() -> Self {
        Self {
            head: "You are the Assistant in the conversation below. Write only your next reply."
                .into(),
            user: "## User\n\n{text}".into(),
            assistant: "## Assistant\n\n{text}".into(),
            inlines_persona: false,
        }
    }
}

impl Script {
    pub fn for_panels() -> Self {
        Self {
            head: "You sit on a panel. You may read files, and cannot change any.".into(),
            user: "{text}".into(),
            assistant: "=== YOUR EARLIER REPLY ===\n{text}".into(),
            inlines_persona: true,
        }
    }

    fn keeps_system(&self, provider: Provider) -> bool {
        provider.cli().is_some_and(AgentCli::takes_system_prompt) && !self.inlines_persona
    }

    /// One user message with the briefing and the whole dialogue, after any system message.
    pub fn flatten(
        &self,
        provider: Provider,
        messages: &[ChatMessage],
        briefing: &str,
    ) -> Vec<ChatMessage> {
        let (system, dialogue) = split_system(messages);
        let (mut prompt, mut flat) = (self.head.clone(), Vec::new());
        if self.keeps_system(provider) {
            flat.push(ChatMessage::new(MessageRole::System, system));
        } else {
            add_paragraph(&mut prompt, &system);
        }
        add_paragraph(&mut prompt, briefing);
        for message in dialogue {
            let template =
                if message.role == MessageRole::User { &self.user } else { &self.assistant };
            add_paragraph(&mut prompt, &fill(template, &[("text", &message.text())]));
        }
        flat.push(
            Heard {
                text: prompt,
                media: messages.iter().flat_map(ChatMessage::media).cloned().collect(),
            }
            .into(),
        );
        flat
    }
}

impl Session {
    /// The request of a turn, open or finished.
    pub fn request(&self, asked: &Asked) -> ModelRequest {
        let (persona, script) = (&self.personas[asked.persona], &self.wording.script);
        let (briefing, provider) = (&self.roles[asked.seat].briefing, asked.target.provider);
        let mut system = if script.keeps_system(provider) {
            persona.verbatim()
        } else {
            persona.body.trim().to_owned()
        };
        if !provider.is_cli() {
            add_paragraph(&mut system, briefing);
        }
        let mut messages = vec![ChatMessage::new(MessageRole::System, system)];
        match asked.brief.compacts {
            Some(_) => messages.push(ChatMessage::new(MessageRole::User, self.to_compact(asked))),
            None => self.add_dialogue(asked, &mut messages),
        }
        let mut request = ModelRequest {
            cache_key: Some(format!("{}-{}", self.overview.id, asked.seat)),
            timeout: asked.brief.timeout_ms.map(Duration::from_millis),
            schema: asked.brief.cue.as_ref().and_then(|cue| self.wording.schemas.get(cue)).cloned(),
            ..ModelRequest::new(asked.target.clone(), messages, asked.max_tokens)
        };
        self.add_steps(asked, &mut request);
        if provider.is_cli() {
            // The seat was moved in the middle of its turn.
            request.write_out_steps();
            if let Some(conversation) = &asked.brief.resume {
                request.messages.drain(1..request.messages.len() - 1);
                request.resume = Some(self.resumption(asked, conversation));
            }
            request.messages = script.flatten(provider, &request.messages, briefing);
        }
        request
    }

    /// The request that `reply` answers, less what its model did not take.
    pub fn request_as_sent(&self, asked: &Asked, reply: &Reply) -> ModelRequest {
        self.request(asked).less(&reply.withheld)
    }

    /// Those that a seat hears in the middle of its turn.
    pub(super) fn nudges_among(&self, messages: &[Message], asked: &Asked) -> Option<ChatMessage> {
        let nudges = messages.iter().filter(|said| matches!(said.origin, Origin::Nudge(_)));
        let (mut heard, uncued) =
            (Heard::default(), Asked { brief: Default::default(), ..asked.clone() });
        self.add_news(&mut heard, nudges, &uncued);
        (!heard.text.is_empty()).then(|| heard.into())
    }

    fn resumption(&self, asked: &Asked, conversation: &String) -> Resumption {
        let mut runs =
            self.messages[..asked.seen].iter().filter_map(|said| said.turn()?.reply.cli.as_ref());
        let last = runs.rfind(|run| run.conversation.as_ref() == Some(conversation));
        Resumption { conversation: conversation.clone(), totals: last.map(|run| run.totals) }
    }

    /// Follows the seat's own history: what it was shown, what it answered, and so on. A message
    /// that arrived during one of its turns thus comes after that answer, and every request
    /// extends the one before.
    fn add_dialogue(&self, asked: &Asked, messages: &mut Vec<ChatMessage>) {
        let mut shown = self.covered_by(asked.compaction).min(asked.seen);
        let own_turns = self.messages[shown..asked.seen].iter().filter_map(Message::turn);
        let mut heard = Heard { text: self.opening(), media: media_of(&self.files) };
        for delivery in self.deliveries.iter().filter(|it| it.seat == self.seat_name(asked.seat)) {
            let text = self.defused(&delivery.text, asked);
            add_paragraph(
                &mut heard.text,
                &fill(&self.wording.signal, &[("name", &delivery.sender), ("text", &text)]),
            );
        }
        self.add_recap(&mut heard.text, asked);
        let mut withheld: &[Ulid] = &[];
        let is_omitted = |turn: &Turn| asked.brief.omits.iter().any(|cue| turn.asked.brief.is(cue));
        for turn in own_turns.filter(|turn| turn.asked.seat == asked.seat && !is_omitted(turn)) {
            self.add_news(&mut heard, self.unheard(withheld, shown, &turn.asked), &turn.asked);
            messages.push(std::mem::take(&mut heard).into());
            let mut said = turn.reply.text.clone();
            add_paragraph(&mut said, turn.steering.as_ref().map_or("", |steering| &steering.line));
            messages.push(ChatMessage::new(MessageRole::Assistant, said));
            (shown, withheld) = (shown.max(turn.asked.seen), &turn.asked.brief.withholds);
        }
        let pending = match &asked.equipped {
            Some(equipped) => equipped.pending.as_deref(),
            None => self.open_turn_with(asked.id).and(self.pending.as_ref()),
        };
        self.add_news(&mut heard, self.unheard(withheld, shown, asked).chain(pending), asked);
        messages.push(heard.into());
    }

    /// What a turn is the first to show its seat, which had been shown `shown` messages but for those `withheld`.
    fn unheard<'a>(
        &'a self,
        withheld: &'a [Ulid],
        shown: usize,
        asked: &'a Asked,
    ) -> impl Iterator<Item = &'a Message> {
        let new = self
            .messages
            .get(shown..asked.seen)
            .unwrap_or_default()
            .iter()
            .filter(|said| !asked.brief.withholds.contains(&said.id));
        withheld.iter().filter_map(|id| self.message_with(*id)).chain(new)
    }

    fn add_recap(&self, heard: &mut String, asked: &Asked) {
        if let Some(index) = asked.compaction {
            let text = self.defused(&self.compactions.done[index].text, asked);
            add_paragraph(heard, &fill(&self.wording.recap, &[("text", &text)]));
        }
    }

    /// The context is left out: it is not being replaced, and may be what fills the window.
    fn to_compact(&self, asked: &Asked) -> String {
        let mut heard = fill(&self.wording.opening, &[("topic", &self.topic), ("context", "")])
            .trim_end()
            .to_owned();
        self.add_recap(&mut heard, asked);
        let mut heard = Heard { text: heard, media: Vec::new() };
        self.add_news(&mut heard, self.compacted_by(asked).iter(), asked);
        heard.text
    }

    /// What the other seats know a seat as.
    pub fn label_of(&self, seat: usize) -> &str {
        self.wording.labels.get(seat).map_or(self.seat_name(seat), String::as_str)
    }

    fn add_news<'a>(
        &self,
        Heard { text: heard, media }: &mut Heard,
        news: impl Iterator<Item = &'a Message>,
        asked: &Asked,
    ) {
        let speech = |name: &str, message: &Message| {
            let text = self.defused(message.text(), asked);
            fill(&self.wording.speech, &[("name", name), ("text", &text)])
        };
        for message in news {
            match &message.origin {
                Origin::Agenda(_) | Origin::Record(..) => {}
                Origin::Turn(turn) => {
                    let is_heard = if turn.asked.seat == asked.seat {
                        asked.brief.compacts.is_some()
                    } else {
                        !self.wording.private
                    };
                    if is_heard && !message.text().is_empty() {
                        add_paragraph(heard, &speech(self.label_of(turn.asked.seat), message));
                    }
                }
                Origin::Question(question) => {
                    let files = if asked.target.provider.is_cli() {
                        &question.listed
                    } else {
                        media.extend(question.media.iter().cloned());
                        &question.inlined
                    };
                    add_paragraph(
                        heard,
                        &fill(&self.wording.question, &[("text", &question.text)]),
                    );
                    add_paragraph(heard, &question.guidance);
                    add_paragraph(heard, files);
                }
                _ => {
                    add_paragraph(heard, &speech(&message.speaker, message));
                    self.add_files(heard, &message.files);
                    media.extend(media_of(&message.files));
                }
            }
        }
        for exhibit in &asked.brief.shows {
            if let Some(message) = self.message_with(exhibit.id) {
                add_paragraph(heard, &speech(&exhibit.label, message));
            }
        }
        if let Some(cue) = asked.brief.cue.as_ref().and_then(|key| self.wording.cues.get(key)) {
            let blanks = self.rules().blanks(self, asked);
            let mut values = vec![("name", self.seat_name(asked.seat)), ("topic", &self.topic)];
            values.extend(blanks.iter().map(|(key, value)| (*key, value.as_str())));
            values.extend(
                asked.brief.values.iter().map(|(key, value)| (key.as_str(), value.as_str())),
            );
            add_paragraph(heard, &fill(cue, &values));
        }
    }

    /// Quotes any line that would pass for the label of another speaker.
    fn defused<'a>(&self, text: &'a str, asked: &Asked) -> Cow<'a, str> {
        let label = self.wording.speech.lines().next().and_then(|label| label.split_once("{name}"));
        let Some((before, after)) = label else { return text.into() };
        let is_label = |line: &str| {
            let exhibits = asked.brief.shows.iter().map(|exhibit| exhibit.label.as_str());
            let mut names = (0..self.roles.len())
                .map(|seat| self.label_of(seat))
                .chain([ORCHESTRATOR])
                .chain(exhibits);
            let line = line.trim_start_matches([' ', '\t', '*', '#']);
            names.any(|name| {
                [before, name, after].into_iter().try_fold(line, strip_in_any_case).is_some()
            })
        };
        let lines = text.split_inclusive('\n');
        if !lines.clone().any(is_label) {
            return text.into();
        }
        lines.flat_map(|line| [if is_label(line) { "> " } else { "" }, line]).collect()
    }

    fn add_files(&self, text: &mut String, files: &[ContextFile]) {
        for file in files {
            let values = [("path", file.path.as_str()), ("text", file.text.trim_end())];
            add_paragraph(text, &fill(&self.wording.file, &values));
        }
    }

    pub fn opening(&self) -> String {
        let mut context = self.context.clone();
        self.add_files(&mut context, &self.files);
        fill(&self.wording.opening, &[("topic", &self.topic), ("context", &context)])
    }
}

/// A user message, as it builds up.
#[derive(Default)]
struct Heard {
    text: String,
    media: Vec<Media>,
}

impl From<Heard> for ChatMessage {
    fn from(Heard { text, media }: Heard) -> Self {
        let media = media
            .into_iter()
            .flat_map(|it| [Part::Text(format!("{PARAGRAPH}{}:", it.name)), Part::Media(it)]);
        Self {
            role: MessageRole::User,
            parts: [Part::Text(text)].into_iter().chain(media).collect(),
        }
    }
}

fn media_of(files: &[ContextFile]) -> Vec<Media> {
    files.iter().filter_map(|file| file.media.clone()).collect()
}

fn strip_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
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
    let mut text = String::with_capacity(
        template.len() + values.iter().map(|(_, value)| value.len()).sum::<usize>(),
    );
    text += pieces.next().unwrap_or("");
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
