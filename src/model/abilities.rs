//! A request put into plain text, as far as its model takes no tools, images or PDFs.

use std::borrow::Cow;

use super::{ChatMessage, Media, MediaKind, MessageRole, ModelRequest, Part};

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
        media.data.is_none() || if media.kind == MediaKind::Pdf { self.pdfs } else { self.images }
    }
}

impl ModelRequest {
    pub fn media(&self) -> impl Iterator<Item = &Media> {
        let attached = self.messages.iter().flat_map(ChatMessage::media);
        attached.chain(self.tools.results().flat_map(|result| &result.media))
    }

    pub fn media_mut(&mut self) -> impl Iterator<Item = &mut Media> {
        let parts = self.messages.iter_mut().flat_map(|message| &mut message.parts);
        let attached = parts.filter_map(|part| match part {
            Part::Media(media) => Some(media),
            Part::Text(_) => None,
        });
        let calls = self.tools.steps.iter_mut().flat_map(|step| &mut step.calls);
        attached.chain(calls.flat_map(|(_, result)| &mut result.media))
    }

    /// Without what the model lacks, and with sentences that tell the user what that was.
    pub fn without(&self, lacks: Lacks) -> (Cow<'_, Self>, Vec<String>) {
        let loses_tools = lacks.tools && !self.tools.offered.is_empty();
        let mut unseen: Vec<&str> =
            self.media().filter(|it| lacks.hides(it)).map(|it| it.name.as_str()).collect();
        if !loses_tools && unseen.is_empty() {
            return (Cow::Borrowed(self), Vec::new());
        }
        let (mut request, mut notes) = (self.clone(), Vec::new());
        if loses_tools {
            request.write_out_steps();
            notes.push(format!("{} takes no tools, so it answered without them.", self.target));
        }
        for part in request.messages.iter_mut().flat_map(|message| &mut message.parts) {
            if let Part::Media(media) = part
                && lacks.hides(media)
            {
                *part = Part::Text(in_place_of(media));
            }
        }
        for (_, result) in request.tools.steps.iter_mut().flat_map(|step| &mut step.calls) {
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
        (Cow::Owned(request), notes)
    }

    /// Adds what the steps so far have found to the last message, and offers no tool.
    pub fn write_out_steps(&mut self) {
        let steps = std::mem::take(&mut self.tools).steps;
        let Some(last) = self.messages.last_mut().filter(|it| it.role == MessageRole::User) else {
            return;
        };
        for (call, result) in steps.into_iter().flat_map(|step| step.calls) {
            let text = format!(
                "\n\nYou called {} with {}, and got:\n{}",
                call.name, call.arguments, result.text
            );
            last.parts.push(Part::Text(text));
            last.parts.extend(result.media.into_iter().map(Part::Media));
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
