//! Which providers this machine can use, found without spending anything.

use super::endpoint::{Endpoint, no_api};
use super::{Embedded, Failure, Providers, cli, default_model};
use crate::model::registry::{Api, Key, Preference, Transport, Wire};
use crate::model::{Provider, is_claude_alias};

/// A provider that can be used, and how that is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Usable {
    pub provider: Provider,
    /// If not its default.
    pub model: Option<String>,
    pub reason: String,
}

/// What narrows the search for a provider.
#[derive(Debug, Clone, Copy)]
pub struct Wanted<'a> {
    pub model: Option<&'a str>,
    pub allows_clis: bool,
}

impl Providers {
    /// The built-in ones, then the user's own.
    pub fn all(&self) -> Vec<Provider> {
        Provider::ALL.into_iter().chain(self.config.file().names.endpoints).collect()
    }

    /// Why a provider can be used, or what would make it so.
    pub async fn survey(&self, provider: Provider) -> Result<Usable, Failure> {
        let label = provider.row().label;
        let (model, reason) = match &provider.row().transport {
            // Short, since `doctor` says it of most presets, and says once where keys go.
            Transport::Http(Api { key: Key::Required([variable, ..]), .. })
                if !self.has_key(provider) =>
            {
                return Err(Failure::rejected(format!("{variable} is not set.")));
            }
            Transport::Http(api) if api.wire == Wire::Ollama => {
                let (model, is_preferred) = self.ollama_model(provider).await?;
                let variable = provider.model_variable();
                let reason = match self.config.env.get(&variable).filter(|_| !is_preferred) {
                    Some(named) => format!("Ollama is running, but lacks {named} ({variable})"),
                    None => "Ollama is running and has it".into(),
                };
                (Some(model), reason)
            }
            Transport::Http(_) if provider.row().model.is_empty() => {
                (Some(self.served_model(provider).await?), format!("{label} is running"))
            }
            Transport::Http(api) => {
                let endpoint = Endpoint::resolve(&self.config, provider, None)?;
                let variable = match (api.key, endpoint.key) {
                    (Key::Required(_), Some(key)) => key.variable,
                    _ => endpoint.url_setting,
                };
                (None, format!("{variable} is set"))
            }
            Transport::Own => {
                Endpoint::resolve(&self.config, provider, None)?;
                (None, format!("it is defined in {}", self.config.file().path))
            }
            Transport::Cli(cli) => (None, cli::examine(&self.config, *cli).await?),
            Transport::Embedded => (None, Embedded::check().map(|()| "it is built in".into())?),
            Transport::Live => return Err(no_api(provider)),
        };
        Ok(Usable { provider, model, reason })
    }

    /// With whether it is the default one, and no stand-in for that.
    async fn ollama_model(&self, provider: Provider) -> Result<(String, bool), Failure> {
        let (models, preferred) =
            (self.served_models(provider).await?, default_model(&self.config, provider));
        let is_preferred = |model: &&String| {
            model.strip_suffix(":latest").unwrap_or(model) == preferred || **model == preferred
        };
        let model = models.iter().find(is_preferred).or(models.first());
        model.map(|model| (model.clone(), is_preferred(&model))).ok_or_else(|| {
            Failure::rejected(format!(
                "Ollama is running, but has no chat model. Fetch one with `ollama pull \
                 {preferred}`."
            ))
        })
    }

    /// For a provider whose row names none. Of several that may cost money, none is picked.
    pub async fn served_model(&self, provider: Provider) -> Result<String, Failure> {
        let (served, named) =
            (self.served_models(provider).await, default_model(&self.config, provider));
        match served {
            Ok(_) if !named.is_empty() => Ok(named),
            Ok(mut models) if models.len() == 1 || (!models.is_empty() && !provider.is_own()) => {
                Ok(models.remove(0))
            }
            _ if provider.is_own() => Err(Failure::rejected(format!(
                "Name a model, as in `{provider}:MODEL`, or give [endpoints.{provider}] a \
                 `model` in {}.",
                self.config.file().path
            ))),
            Ok(_) => Err(Failure::rejected(format!(
                "{} is running, but has no chat model. Load one.",
                provider.row().label
            ))),
            Err(failure) => Err(failure),
        }
    }

    /// Those that are taken unasked, the most preferred first.
    fn candidates(&self) -> Vec<Provider> {
        let mut candidates = self.all();
        candidates.retain(|it| it.row().preference.is_some());
        let is_unfilled = |it: &Provider| {
            it.api().is_some_and(|api| self.config.env.has_only_placeholder(api.key_variables()))
        };
        candidates.sort_by_key(|it| (is_unfilled(it), it.row().preference));
        candidates
    }

    fn has_key(&self, provider: Provider) -> bool {
        let required = provider.api().filter(|api| matches!(api.key, Key::Required(_)));
        required.is_some_and(|api| self.config.env.first(api.key_variables()).is_some())
    }

    /// For a person who named none. A model that is named may leave only some that can serve it.
    pub async fn first_usable(
        &self,
        Wanted { model, allows_clis }: Wanted<'_>,
    ) -> Result<Usable, Failure> {
        if model.is_some_and(|model| Embedded::serves(&self.config, model)) {
            return self.survey(Provider::EMBEDDED).await;
        }
        let only_claude = model.is_some_and(is_claude_alias);
        let mut candidates = self.candidates();
        candidates
            .retain(|it| (!only_claude || it.row().serves_claude) && (allows_clis || !it.is_cli()));
        candidates.retain(|it| {
            !it.is_own() || model.is_some() || !default_model(&self.config, *it).is_empty()
        });
        // A provider that is known to have the model comes before one that may.
        if let Some(model) = model {
            let has_it = |it: &Provider| {
                super::catalogue::find(*it, model).is_some()
                    || (it.row().serves_claude && model.starts_with("claude-"))
            };
            candidates.sort_by_key(|it| !has_it(it));
        }
        for provider in candidates {
            match self.survey(provider).await {
                // A key that is set but spoiled must not pass for one that is not set.
                Err(_) if !self.has_key(provider) => {}
                found => return found,
            }
        }
        if only_claude {
            return Err(Failure::rejected(
                "That model is Claude's, and ANTHROPIC_API_KEY is not set. Set it, log in to \
                 the claude CLI, or name another model.",
            ));
        }
        let key = |provider: Provider| match provider.api() {
            Some(Api { key: Key::Required([variable, ..]), .. }) => Some(*variable),
            _ => None,
        };
        let others: Vec<&str> = Provider::ALL.into_iter().filter_map(key).skip(1).collect();
        Err(Failure::rejected(format!(
            "No provider is usable here: ANTHROPIC_API_KEY is not set, and nor is any of {}. \
             Set one; or log in to the claude CLI; or start Ollama and give it a model (`ollama \
             pull {}`); or build roundtable with `--features embedded`. `roundtable doctor` \
             checks them all.",
            others.join(", "),
            default_model(&self.config, Provider::OLLAMA)
        )))
    }

    /// Up to `most` usable APIs, no two of which serve one maker's models or one model.
    pub async fn varied(&self, most: usize) -> Vec<Usable> {
        let (mut found, mut taken) = (Vec::new(), Vec::new());
        for provider in self.candidates() {
            if found.len() == most {
                break;
            }
            if provider.is_cli() || provider.row().preference == Some(Preference::LastResort) {
                continue;
            }
            let Ok(usable) = self.survey(provider).await else { continue };
            let model =
                usable.model.clone().unwrap_or_else(|| default_model(&self.config, provider));
            let marks = [
                provider.row().resells.unwrap_or(provider.name()),
                model.rsplit('/').next().unwrap_or(&model),
            ]
            .map(str::to_lowercase);
            if !model.is_empty() && marks.iter().all(|mark| !taken.contains(mark)) {
                taken.extend(marks);
                found.push(usable);
            }
        }
        found
    }
}
