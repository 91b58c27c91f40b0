//! A request put into plain text, as far as its model takes no tools, images or PDFs.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{ChatMessage, Media, MediaKind, MessageRole, ModelRequest, Part, ToolResult};
use crate::base::event::is_default;

/// What a model does not take.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Lacks {
    pub tools: bool,
    pub images: bool,
    pub pdfs: bool,
}

impl Lacks {
    pub const ALL: Self = Self { tools: true, images: true, pdfs: true };

    fn hides(self, media: &Media) -> bool {
        let is_lacked = if media.kind == MediaKind::Pdf { self.pdfs } else { self.images };
        media.is_shown.map_or(is_lacked, |is_shown| !is_shown)
    }
}

/// What a model was not given of its request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Withheld {
    #[serde(skip_serializing_if = "is_default")]
    pub tools: bool,
    /// By their hashes.
    #[serde(skip_serializing_if = "is_default")]
    pub media: Vec<String>,
    /// Sentences for the user.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl ModelRequest {
    pub fn media(&self) -> impl Iterator<Item = &Media> {
        let nudges = self.tools.steps.iter().flat_map(|step| &step.nudges);
        let attached = self.messages.iter().chain(nudges).flat_map(ChatMessage::media);
        attached.chain(self.tools.results().flat_map(|result| &result.media))
    }

    pub fn media_mut(&mut self) -> impl Iterator<Item = &mut Media> {
        let (messages, results) = self.contents_mut();
        let attached = messages.into_iter().flat_map(|message| &mut message.parts).filter_map(
            |part| match part {
                Part::Media(media) => Some(media),
                Part::Text(_) => None,
            },
        );
        attached.chain(results.into_iter().flat_map(|result| &mut result.media))
    }

    fn contents_mut(&mut self) -> (Vec<&mut ChatMessage>, Vec<&mut ToolResult>) {
        let (mut messages, mut results) = (Vec::from_iter(&mut self.messages), Vec::new());
        for step in &mut self.tools.steps {
            messages.extend(&mut step.nudges);
            results.extend(step.calls.iter_mut().map(|(_, result)| result));
        }
        (messages, results)
    }

    /// Without what the model lacks.
    pub fn without(&self, lacks: Lacks) -> (Cow<'_, Self>, Withheld) {
        let loses_tools = lacks.tools && !self.tools.offered.is_empty();
        let mut unseen: Vec<&str> =
            self.media().filter(|it| lacks.hides(it)).map(|it| it.name.as_str()).collect();
        if !loses_tools && unseen.is_empty() {
            return (Cow::Borrowed(self), Withheld::default());
        }
        let (mut request, mut notes) = (self.clone(), Vec::new());
        if loses_tools {
            request.write_out_steps();
            notes.extend(
                self.tools.may_call().then(|| {
                    format!("{} takes no tools, so it answered without them.", self.target)
                }),
            );
        }
        let (messages, results) = request.contents_mut();
        for part in messages.into_iter().flat_map(|message| &mut message.parts) {
            if let Part::Media(media) = part
                && lacks.hides(media)
            {
                *part = Part::Text(in_place_of(media));
            }
        }
        for result in results {
            result.text.extend(
                result.media.extract_if(.., |it| lacks.hides(it)).map(|it| in_place_of(&it)),
            );
        }
        unseen.dedup();
        if !unseen.is_empty() {
            notes.push(format!(
                "{} could not be shown {}, and was told so.",
                self.target,
                unseen.join(", ")
            ));
        }
        let media = self.media().filter(|it| lacks.hides(it)).map(|it| it.sha256.clone()).collect();
        (Cow::Owned(request), Withheld { tools: loses_tools, media, notes })
    }

    /// As its model was given it.
    pub fn less(mut self, withheld: &Withheld) -> Self {
        self.media_mut().for_each(|it| it.is_shown = Some(!withheld.media.contains(&it.sha256)));
        self.without(Lacks { tools: withheld.tools, ..Lacks::default() }).0.into_owned()
    }

    /// Adds what the steps so far have found to the last message, and offers no tool.
    pub fn write_out_steps(&mut self) {
        let steps = std::mem::take(&mut self.tools).steps;
        let Some(last) = self.messages.last_mut().filter(|it| it.role == MessageRole::User) else {
            return;
        };
        for step in steps {
            for (call, result) in step.calls {
                last.parts.push(Part::Text(format!(
                    "\n\nYou called {} with {}, and got:\n{}",
                    call.name, call.arguments, result.text
                )));
                last.parts.extend(result.media.into_iter().map(Part::Media));
            }
            last.parts.extend(
                step.nudges
                    .into_iter()
                    .flat_map(|said| [Part::Text("\n\n".into())].into_iter().chain(said.parts)),
            );
        }
    }
}

fn in_place_of(media: &Media) -> String {
    format!(
        "\n[{} is {} that you cannot be shown. Say so if that matters.]",
        media.name,
        media.kind.noun()
    )
}
