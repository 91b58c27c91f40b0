//! Translates the tuning that was asked for into what one model takes.

use super::Providers;
use super::catalogue::{self, Model, TakesTemperature};
use crate::model::registry::{Transport, Wire};
use crate::model::tuning::{EFFORTS, nearest_effort};
use crate::model::{Target, Tuning};

/// For a model that is not in the catalogue. A server that refuses it is asked for less.
pub const UNKNOWN_MODEL_CAP: u32 = 32_000;
/// Enough for long reasoning. Some vendors count the cap against a rate limit.
const LARGEST_DEFAULT_CAP: u32 = 64_000;

/// A target as it is sent and logged.
#[derive(Debug, PartialEq)]
pub struct Fitted {
    pub target: Target,
    pub max_tokens: u32,
    /// What could not be honoured.
    pub notices: Vec<String>,
}

impl Providers {
    /// In tokens, if it is known.
    pub fn window(&self, target: &Target) -> Option<u32> {
        match self.endpoint(target).map(|it| it.wire) {
            Ok(Wire::Ollama) => Some(self.config.ollama_context_tokens),
            _ => catalogue::find(target.provider, &target.model)?.window,
        }
    }

    pub fn fit(&self, target: Target) -> Fitted {
        let is_plain = target.tuning.effort.is_none() && target.tuning.temperature.is_none();
        let wire = if is_plain { None } else { self.endpoint(&target).ok().map(|it| it.wire) };
        fit(target, wire, self.config.max_tokens)
    }
}

fn fit(target: Target, wire: Option<Wire>, configured_cap: Option<u32>) -> Fitted {
    let known = catalogue::find(target.provider, &target.model);
    let (asked, mut notices) = (&target.tuning, Vec::new());

    let effort = asked.effort.as_deref().and_then(|effort| {
        // A CLI may know levels that we do not.
        let is_its_own = target.provider.is_cli() && !EFFORTS.contains(&effort);
        let sent = if is_its_own {
            Some(effort)
        } else {
            nearest_effort(effort, &efforts(&target, wire, known.as_ref()))
        };
        match sent {
            None => notices.push(format!("{target} takes no effort, so `{effort}` is not sent.")),
            Some(sent) if sent != effort => {
                notices.push(format!("{target} has no effort `{effort}`, so `{sent}` is sent."))
            }
            Some(_) => {}
        }
        sent
    });

    let temperature = match (asked.temperature, takes_temperature(&target, wire, known.as_ref())) {
        (Some(_), TakesTemperature::Never) => {
            notices.push(format!("{target} takes no temperature, so none is sent."));
            None
        }
        (Some(_), TakesTemperature::WithoutReasoning) if effort != Some("none") => {
            notices
                .push(format!("{target} takes no temperature while it reasons, so none is sent."));
            None
        }
        (temperature, _) => temperature,
    };

    let most = known.as_ref().and_then(|model| model.max_output).unwrap_or(u32::MAX);
    let max_tokens = asked
        .max_tokens
        .or(configured_cap)
        .unwrap_or_else(|| default_cap(known.as_ref()))
        .min(most);
    match asked.max_tokens {
        Some(_) if target.provider.is_cli() => notices.push(format!(
            "{} sets its own token cap, so max_tokens is not sent.",
            target.provider.row().label
        )),
        Some(cap) if cap > most => notices
            .push(format!("{target} writes at most {most} tokens, so that is its max_tokens.")),
        _ => {}
    }
    let tuning = Tuning {
        effort: effort.map(Into::into),
        temperature,
        max_tokens: asked.max_tokens.map(|_| max_tokens),
    };
    Fitted { target: Target { tuning, ..target }, max_tokens, notices }
}

fn default_cap(known: Option<&Model>) -> u32 {
    let Some(Model { window, max_output: Some(_), .. }) = known else { return UNKNOWN_MODEL_CAP };
    window.map_or(LARGEST_DEFAULT_CAP, |window| LARGEST_DEFAULT_CAP.min(window / 2))
}

fn efforts(target: &Target, wire: Option<Wire>, known: Option<&Model>) -> Vec<&'static str> {
    let row = target.provider.row();
    let mut efforts =
        known.and_then(|model| model.efforts.clone()).unwrap_or_else(|| row.efforts.into());
    efforts.retain(|effort| match wire {
        Some(Wire::Anthropic) => !["none", "minimal"].contains(effort),
        Some(Wire::Gemini) if *effort == "xhigh" => {
            ["neon", "hydrogen"].iter().any(|name| target.model.contains(name))
        }
        Some(Wire::Gemini) => ["low", "medium", "high"].contains(effort),
        Some(Wire::Ollama) => !["minimal", "xhigh"].contains(effort),
        // OpenAI has this level only in its Responses API.
        Some(Wire::ChatCompletions(_)) => {
            *effort != "max" || row.resells.unwrap_or(row.name) != "openai"
        }
        Some(Wire::Responses) | None => true,
        Some(Wire::Replicate) => false,
    });
    efforts
}

fn takes_temperature(
    target: &Target,
    wire: Option<Wire>,
    known: Option<&Model>,
) -> TakesTemperature {
    let row = target.provider.row();
    let is_claude =
        row.serves_claude || (wire == Some(Wire::Anthropic) && target.model.contains("claude"));
    // Behind an imitation of the API there may be any model, whatever it is called.
    let is_imitation =
        matches!(row.transport, Transport::Http(api) if api.is_imitated && wire == api.second_wire);
    match known {
        _ if is_claude || target.provider.is_cli() => TakesTemperature::Never,
        _ if row.ignores_temperature_while_reasoning => TakesTemperature::WithoutReasoning,
        Some(model) if !is_imitation => model.temperature,
        _ => TakesTemperature::Always,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Provider;

    fn fitted(provider: &str, model: &str, tuning: &[(&str, &str)]) -> Fitted {
        let provider = Provider::named(provider);
        let mut target = Target::new(provider, model);
        tuning.iter().for_each(|(key, value)| target.tuning.set(key, value).unwrap());
        fit(target, provider.api().map(|api| api.wire), None)
    }

    #[test]
    fn the_default_cap_fits_the_model() {
        for (provider, model, cap) in [
            ("anthropic", "claude-opus-5-6", 64_000),
            ("cerebras", "gpt-oss-120b", 32_768),
            ("openai", "gpt-4o", 16_384),
            ("groq", "unheard-of", 32_000),
        ] {
            assert_eq!(fitted(provider, model, &[]).max_tokens, cap, "{model}");
        }
        let lowered = fitted("openai", "gpt-4o", &[("max_tokens", "99999")]);
        assert_eq!((lowered.max_tokens, lowered.notices.len()), (16_384, 1));
    }

    #[test]
    fn an_effort_becomes_the_nearest_that_the_model_takes() {
        for (provider, model, asked, sent) in [
            ("anthropic", "claude-opus-5-6", "none", Some("low")),
            ("anthropic", "claude-haiku-4-5", "high", None),
            ("openai", "gpt-6-luna", "minimal", Some("low")),
            ("openai", "gpt-6-luna", "max", Some("max")),
            ("google", "gemini-3.8-flash", "max", Some("high")),
            ("google", "gemini-4-neon", "xhigh", Some("xhigh")),
            ("ollama", "qwen3", "xhigh", Some("high")),
            ("gemini", "cli-default", "high", None),
        ] {
            let Fitted { target, notices, .. } = fitted(provider, model, &[("effort", asked)]);
            assert_eq!(target.tuning.effort.as_deref(), sent, "{model}");
            assert_eq!(notices.is_empty(), sent == Some(asked), "{notices:?}");
        }
    }

    #[test]
    fn a_temperature_goes_only_to_a_model_that_takes_one() {
        for (provider, model, effort, is_sent) in [
            ("anthropic", "claude-opus-5-6", "low", false),
            ("openai", "gpt-6-luna", "low", false),
            ("openai", "gpt-6-luna", "none", true),
            ("deepseek", "any", "low", false),
            ("groq", "any", "low", true),
        ] {
            let Fitted { target, notices, .. } =
                fitted(provider, model, &[("effort", effort), ("temperature", "0.2")]);
            assert_eq!(
                (target.tuning.temperature.is_some(), notices.is_empty()),
                (is_sent, is_sent),
                "{model}"
            );
        }
    }
}
