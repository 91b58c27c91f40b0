//! Makes a reply of what a model answered, or says why that is none.

use super::api_error::overflow_remedy;
use super::wire::stream::Answer;
use super::{Failure, Providers, reasoning};
use crate::base::{limits, text};
use crate::model::{Ending, FailureKind, ModelRequest, Reply};

/// No real context window is smaller, so a lower count is not the sign of a cut.
const SMALLEST_WINDOW_TOKENS: u64 = 256;

/// Servers may count a few tokens fewer than the cap that stopped them.
const CAP_SLACK: u64 = 16;

impl Providers {
    pub(super) fn tidy(
        &self,
        request: &ModelRequest,
        Answer { mut reply, refusal, cap, .. }: Answer,
    ) -> Result<Reply, Failure> {
        let provider = request.target.provider;
        let secrets = &self.config.secrets;
        limits::REPLY
            .check("The reply", reply.text.len())
            .map_err(|over| Failure::from(over).after_paying_for(&reply))?;
        // llama.cpp's Responses API calls a reply completed when the cap has stopped it.
        let is_at_cap =
            reply.usage.zip(cap).is_some_and(|(used, cap)| used.output_tokens == u64::from(cap));
        reply.truncated |= is_at_cap && reply.stop_reason.as_deref() == Some("completed");
        // Claude and the CLIs never reason inline, but other models use Anthropic's API too, and a
        // gateway may write Claude's reasoning into the text.
        let is_plain = provider.is_cli()
            || (provider.row().serves_claude && request.target.model.starts_with("claude-"));
        reply.text = secrets.scrub(if is_plain {
            reply.text.trim().to_owned()
        } else {
            reasoning::strip(&reply)
        });
        for label in [&mut reply.model, &mut reply.stop_reason].into_iter().flatten() {
            *label = text::one_line(&secrets.scrub(label.as_str()), 200);
        }
        self.tidy_calls(request, &mut reply)?;
        if (reply.text.is_empty() && reply.calls.is_empty()) || reply.ending() == Ending::Refused {
            return Err(self.no_answer(request, &reply, cap, &secrets.scrub(refusal)));
        }
        // A word is at least a token.
        if provider.api().map_or(provider.is_own(), |api| api.may_cut_prompt)
            && let Some(counted @ SMALLEST_WINDOW_TOKENS..) =
                reply.usage.map(|usage| usage.input_tokens)
        {
            let words = request
                .messages
                .iter()
                .map(|message| message.text().split_ascii_whitespace().count());
            reply.prompt_cut = counted < words.sum::<usize>() as u64;
        }
        Ok(reply)
    }

    /// Leaves calls in a reply only if they are to be run.
    fn tidy_calls(&self, request: &ModelRequest, reply: &mut Reply) -> Result<(), Failure> {
        let is_cut = reply.truncated && reply.ending() != Ending::Unknown;
        if is_cut && !reply.calls.is_empty() {
            // What it said before them is no answer.
            reply.text.clear();
        }
        if is_cut || reply.calls.is_empty() || !request.tools.may_call() {
            (reply.calls, reply.echo) = Default::default();
            return Ok(());
        }
        reply.truncated = false;
        let (secrets, echoed) =
            (&self.config.secrets, serde_json::to_string(&reply.echo).unwrap_or_default());
        limits::REPLY
            .check("The reply", echoed.len())
            .map_err(|over| Failure::from(over).after_paying_for(reply))?;
        // It cannot be changed, and the step can be written without it.
        if secrets.scrub(echoed.as_str()) != echoed {
            reply.echo = None;
        }
        for text in
            reply.calls.iter_mut().flat_map(|it| [&mut it.id, &mut it.name, &mut it.arguments])
        {
            *text = secrets.scrub(std::mem::take(text));
        }
        Ok(())
    }

    fn no_answer(
        &self,
        request: &ModelRequest,
        reply: &Reply,
        cap: Option<u32>,
        refusal: &str,
    ) -> Failure {
        // Most servers give one reason for the cap and for the window, and only the count tells.
        let is_below_cap = reply.usage.zip(cap).is_some_and(|(usage, cap)| {
            usage.input_tokens.saturating_add(usage.output_tokens) >= SMALLEST_WINDOW_TOKENS
                && usage.output_tokens.saturating_add(CAP_SLACK) < cap.into()
        });
        let refusal = text::one_line(refusal, 600);
        let ending = match reply.ending() {
            Ending::Normal if reply.truncated => Ending::Cap,
            ending => ending,
        };
        let (kind, advice) = match ending {
            ending
                if !refusal.is_empty() || matches!(ending, Ending::Refused | Ending::Filtered) =>
            {
                let why = if refusal.is_empty() {
                    "It refused.".into()
                } else {
                    format!("It refused: {refusal}")
                };
                (
                    FailureKind::Rejected,
                    format!("{why} Rephrase the request, or use another model."),
                )
            }
            ending if ending == Ending::Window || (ending == Ending::Cap && is_below_cap) => {
                let remedy = self
                    .endpoint(&request.target)
                    .map_or("Send less context.", |it| overflow_remedy(&it));
                (
                    FailureKind::ContextFull,
                    format!("The context window filled before any answer. {remedy}"),
                )
            }
            Ending::Cap if let Some(asked) = request.target.tuning.max_tokens => (
                FailureKind::Unavailable,
                format!(
                    "The token cap was reached before any answer, as when reasoning uses it up. This \
                     seat has max_tokens {asked}: raise that, or continue with the seat moved \
                     (`NAME={}`), which lifts it unless its persona sets it.",
                    request.target
                ),
            ),
            Ending::Cap => (
                FailureKind::Unavailable,
                "The token cap was reached before any answer, as when reasoning uses it up: \
                 raise ROUNDTABLE_MAX_TOKENS, or max_tokens."
                    .into(),
            ),
            _ => (FailureKind::Unavailable, "Try again, or use another model.".into()),
        };
        let (label, reason) = (
            request.target.provider.row().label,
            reply.stop_reason.as_deref().unwrap_or("none given"),
        );
        let what = if reply.text.is_empty() { "gave an empty reply" } else { "withdrew its reply" };
        let message = format!("{label} {what} (finish reason: {reason}). {advice}");
        Failure {
            cli: reply.cli.clone(),
            no_answer: !matches!(ending, Ending::Broken | Ending::Unknown),
            ..Failure::new(kind, message).after_paying_for(reply)
        }
    }
}
