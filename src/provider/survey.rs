//! Which providers this machine can use, found without spending anything.

use super::endpoint::Endpoint;
use super::{Embedded, Failure, Providers, cli, default_model};
use crate::model::registry::{Transport, Wire};
use crate::model::{Provider, is_claude_alias};
use crate::provider::endpoint::no_api;

/// A provider that can be used, and how that is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Usable {
    pub provider: Provider,
    /// If not its default.
    pub model: Option<String>,
    pub reason: String,
}

impl Providers {
    /// Why a provider can be used, or what would make it so.
    pub async fn survey(&self, provider: Provider) -> Result<Usable, Failure> {
        let (model, reason) = match &provider.row().transport {
            Transport::Http(api) if api.wire == Wire::Ollama => {
                (Some(self.ollama_model(provider).await?), "Ollama is running and has it".into())
            }
            Transport::Http(api) => {
                Endpoint::resolve(&self.config, provider, None)?;
                (None, format!("{} is set", api.required_variable().unwrap_or(api.url_variable)))
            }
            Transport::Cli(cli) => (None, cli::examine(&self.config, *cli).await?),
            Transport::Embedded => (None, Embedded::check().map(|()| "it is built in".into())?),
            Transport::Live => return Err(no_api(provider)),
        };
        Ok(Usable { provider, model, reason })
    }

    async fn ollama_model(&self, provider: Provider) -> Result<String, Failure> {
        let (models, preferred) =
            (self.ollama_models(provider).await?, default_model(&self.config.env, provider));
        let is_preferred = |model: &&String| {
            model.strip_suffix(":latest").unwrap_or(model) == preferred || *model == preferred
        };
        let model = models.iter().find(is_preferred).or(models.first()).cloned();
        model.ok_or_else(|| {
            Failure::rejected(format!(
                "Ollama is running, but has no chat model. Fetch one with `ollama pull \
                 {preferred}`."
            ))
        })
    }

    /// For a person who named none. A model that is named may leave only some that can serve it.
    pub async fn first_usable(&self, model: Option<&str>) -> Result<Usable, Failure> {
        let env = &self.config.env;
        if model.is_some_and(|model| Embedded::serves(&self.config, model)) {
            return self.survey(Provider::EMBEDDED).await;
        }
        let only_claude = model.is_some_and(is_claude_alias);
        let mut candidates = Vec::from(Provider::ALL);
        candidates.retain(|it| it.row().preference.is_some());
        candidates.retain(|it| !only_claude || it.row().serves_claude);
        candidates.sort_by_key(|it| it.row().preference);
        let required_variable = |provider: &Provider| provider.api()?.required_variable();
        for provider in &candidates {
            match self.survey(*provider).await {
                // A key that is set but spoiled must not pass for one that is not set.
                Err(_)
                    if required_variable(provider).is_none_or(|name| env.get(name).is_none()) => {}
                found => return found,
            }
        }
        if only_claude {
            return Err(Failure::rejected(
                "That model is Claude's. Set ANTHROPIC_API_KEY, log in to the claude CLI, or name \
                 another model.",
            ));
        }
        let mut variables: Vec<&str> = candidates.iter().filter_map(required_variable).collect();
        let last = variables.pop().unwrap_or_default();
        Err(Failure::rejected(format!(
            "No provider is usable here. Set {} or {last}; or log in to the claude CLI; or start \
             Ollama and give it a model (`ollama pull {}`); or build roundtable with \
             `--features embedded`. `roundtable doctor` checks them all.",
            variables.join(", "),
            default_model(env, Provider::OLLAMA)
        )))
    }
}
