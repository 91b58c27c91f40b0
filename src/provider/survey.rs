//! Which providers this machine can use, found without spending anything.

use super::endpoint::Endpoint;
use super::{Embedded, Failure, Providers, cli, default_model};
use crate::model::Provider;

/// The best first.
const PREFERENCE: [Provider; 8] = [
    Provider::Anthropic,
    Provider::Openai,
    Provider::Together,
    Provider::Replicate,
    Provider::OpenaiCompatible,
    Provider::Claude,
    Provider::Ollama,
    Provider::Embedded,
];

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
        let (model, reason) = match provider {
            Provider::Ollama => {
                (Some(self.ollama_model().await?), "Ollama is running and has it".into())
            }
            Provider::Embedded => (None, Embedded::check().map(|()| "it is built in".into())?),
            _ if provider.is_cli() => (None, cli::examine(&self.config, provider).await?),
            _ => (
                None,
                Endpoint::resolve(&self.config, provider, None)
                    .map(|_| format!("{} is set", switch(provider).unwrap_or("")))?,
            ),
        };
        Ok(Usable { provider, model, reason })
    }

    async fn ollama_model(&self) -> Result<String, Failure> {
        let (models, preferred) =
            (self.ollama_models().await?, default_model(&self.config.env, Provider::Ollama));
        let is_preferred = |model: &&String| {
            model.strip_suffix(":latest").unwrap_or(model) == preferred || *model == preferred
        };
        let model = models.iter().find(is_preferred).or(models.first()).cloned();
        model.ok_or_else(|| Failure::rejected(format!("Ollama is running, but has no chat model. Fetch one with `ollama pull {preferred}`.")))
    }

    /// For a person who named none. A model that is named may leave only some that can serve it.
    pub async fn first_usable(
        &self,
        model: Option<&str>,
        only_claude: bool,
    ) -> Result<Usable, Failure> {
        let env = &self.config.env;
        if model.is_some_and(|model| Embedded::serves(&self.config, model)) {
            return self.survey(Provider::Embedded).await;
        }
        for provider in PREFERENCE.into_iter().filter(|it| !only_claude || it.serves_claude()) {
            match self.survey(provider).await {
                // A key that is set but spoiled must not pass for one that is not set.
                Err(_) if switch(provider).is_none_or(|variable| env.get(variable).is_none()) => {}
                found => return found,
            }
        }
        Err(Failure::rejected(if only_claude {
            "That model is Claude's. Set ANTHROPIC_API_KEY, log in to the claude CLI, or name another model.".into()
        } else {
            format!(
                "No provider is usable here. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, TOGETHER_API_KEY, REPLICATE_API_TOKEN or OPENAI_COMPATIBLE_BASE_URL; \
                or log in to the claude CLI; or start Ollama and give it a model (`ollama pull {}`); or build roundtable with `--features embedded`. \
                `roundtable doctor` checks them all.",
                default_model(env, Provider::Ollama)
            )
        }))
    }
}

/// The variable that switches a hosted provider on.
fn switch(provider: Provider) -> Option<&'static str> {
    if provider == Provider::OpenaiCompatible {
        Some("OPENAI_COMPATIBLE_BASE_URL")
    } else {
        provider.key_variable()
    }
}
