//! Chooses each seat's provider, model and tuning.

use super::{Found, PlannedSeat, Seating, check_base_url};
use crate::engine::admit::Admit;
use crate::engine::{Caller, Result};
use crate::model::{Provider, Target, Tuning};
use crate::provider::{Usable, Wanted, first_servable, is_for_another_host};
use crate::session::{Choice, name_for_model};

/// What a call says about the models of all its seats.
#[derive(Debug, Clone, Default)]
pub struct ModelChoice {
    pub choice: Choice,
    pub base_url: Option<String>,
    pub tuning: Tuning,
    pub unnamed: Unnamed,
}

/// What a seat gets when no provider is named or configured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unnamed {
    FirstUsable,
    /// This one if it has its key, and else the first usable.
    Prefer(Provider),
}

impl Default for Unnamed {
    fn default() -> Self {
        Self::Prefer(Provider::ANTHROPIC)
    }
}

impl Seating {
    /// Gives each persona its provider and model.
    pub(in crate::engine) fn place(
        &self,
        caller: &Caller,
        found: Vec<Found>,
        models: &ModelChoice,
    ) -> Result<Vec<PlannedSeat>> {
        let names = self.config.file().names;
        let (mut seats, mut default) = (Vec::new(), None);
        for Found { spec, persona, is_bare } in found {
            // The frontmatter may name another tool's provider; that matters only if it is used.
            let is_overridden = spec.choice.provider.or(models.choice.provider).is_some();
            let mut frontmatter = persona
                .choice(&names)
                .or_else(|error| if is_overridden { Ok(Choice::default()) } else { Err(error) })?;
            let wishes =
                frontmatter.model.take_if(|it| is_for_another_host(it, frontmatter.provider));
            let named = [&spec.choice, &models.choice, &frontmatter]
                .into_iter()
                .find(|it| it.provider.is_some());
            let chosen = match (named, &mut default) {
                (Some(named), _) => named,
                (None, Some(default)) => default,
                (None, unset) => unset.insert(self.default_choice(caller, models)?),
            };
            let (provider, model) = spec.choice.clone().resolve(
                &models.choice,
                &frontmatter,
                chosen.provider.unwrap_or(Provider::ANTHROPIC),
            );
            let model = model.or_else(|| {
                let wishes =
                    wishes.filter(|_| frontmatter.provider.is_none_or(|it| it == provider))?;
                let id = first_servable(provider, &wishes);
                if id.is_none() {
                    caller.notify(format!(
                        "{} asks for `{wishes}`, which {provider} is not known to have, so it \
                         gets the default model.",
                        persona.source
                    ));
                }
                id
            });
            let is_guess = named.is_none()
                && !provider.row().serves_claude
                && self.config.default_choice(&names)?.is_none();
            if let Some(model) =
                model.as_ref().filter(|it| is_guess && frontmatter.model.as_ref() == Some(it))
            {
                caller.notify(format!(
"{} names the model `{model}` and no provider, so {provider} is asked for that.",
persona.source
));
            }
            let choice = Choice {
                provider: Some(provider),
                model: if named.is_none() { model.or(chosen.model.clone()) } else { model },
                tuning: models.tuning.clone().or(&chosen.tuning),
            };
            let target = self.target(provider, &choice, models.base_url.as_deref())?;

            persona.doubts().into_iter().for_each(|doubt| caller.notify(doubt));
            let (tuning, problems) = persona.frontmatter.tuning();
            problems.iter().for_each(|problem| {
                caller.notify(format!("In the frontmatter of {}: {problem}", persona.source))
            });
            let tuned = Target { tuning: target.tuning.clone().or(&tuning), ..target.clone() };
            self.providers.fit(tuned).notices.into_iter().for_each(|notice| caller.notify(notice));
            self.workspace.with_skills(&persona).1.iter().for_each(|problem| {
                caller.notify(format!("{} goes without a skill. {problem}", spec.persona))
            });

            let (name, key) = match spec.persona.trim_start_matches('@') {
                written if is_bare && written.contains(':') => (
                    name_for_model(&target),
                    if provider.row().is_original {
                        Some(provider.name().to_owned())
                    } else {
                        None
                    },
                ),
                written if is_bare && provider.is_called(written) => (provider.name().into(), None),
                _ => (self.config.as_logged(&spec.persona), None),
            };
            let (source, text) = self.admit_persona(persona);
            seats.push(PlannedSeat { name, key, source, text, target });
        }
        check_base_url(models.base_url.as_deref(), seats.iter().map(|seat| &seat.target))?;
        Ok(seats)
    }

    /// Asks the server which model it has, if nothing else says.
    pub(in crate::engine) fn target(
        &self,
        provider: Provider,
        choice: &Choice,
        base_url: Option<&str>,
    ) -> Result<Target> {
        let mut target = self.config.target(provider, choice.model.as_deref(), base_url)?;
        if target.model.is_empty() {
            self.providers.check(&target)?;
            let served = self.runtime.block_on(self.providers.served_model(provider))?;
            target = self.config.target(provider, Some(&served), None)?;
        }
        Ok(Target { tuning: choice.tuning.clone(), ..target })
    }

    /// For what names no provider. It always has one.
    pub(in crate::engine) fn default_choice(
        &self,
        caller: &Caller,
        models: &ModelChoice,
    ) -> Result<Choice> {
        let has_key = |provider: Provider| {
            let env = &self.config.env;
            provider.api().is_some_and(|api| {
                env.first(api.key_variables()).is_some()
                    && !env.has_only_placeholder(api.key_variables())
            })
        };
        Ok(match (self.config.default_choice(&self.config.file().names)?, models.unnamed) {
            (_, Unnamed::FirstUsable) if models.base_url.is_some() => {
                Choice::on(Provider::OPENAI_COMPATIBLE)
            }
            (Some(configured), _) => configured,
            (None, Unnamed::Prefer(provider)) if has_key(provider) => Choice::on(provider),
            (None, _) if models.base_url.is_some() => Choice::on(Provider::OPENAI_COMPATIBLE),
            (None, _) => self.detect(caller, models.choice.model.as_deref())?,
        })
    }

    fn detect(&self, caller: &Caller, model: Option<&str>) -> Result<Choice> {
        let wanted = Wanted { model, allows_clis: self.access.allows_clis(caller) };
        let Usable { provider, model: served, reason } =
            self.runtime.block_on(self.providers.first_usable(wanted))?;
        let target = self.config.target(provider, model.or(served.as_deref()), None)?;
        caller.notify(if provider.is_embedded() {
            format!(
                "Using {target}. It is a tiny model for trying things out, so do not take its \
                 advice. For a good one, set an API key, log in to the claude CLI or start \
                 Ollama: `roundtable doctor` shows how."
            )
        } else {
            format!(
                "Using {target}, because {reason}. To choose another, write a seat as \
                 persona@provider:model."
            )
        });
        Ok(Choice { model: served, ..Choice::on(provider) })
    }

    /// For a panel that names nobody: the agent CLIs or, with none of them here, some usable APIs.
    pub(in crate::engine) fn default_panel(&self, caller: &Caller) -> Vec<String> {
        let has_cli = self.access.allows_clis(caller)
            && Provider::CLIS
                .iter()
                .filter_map(|it| it.cli())
                .any(|cli| self.providers.cli_path(cli).is_ok());
        let clis = || Provider::CLIS.map(|cli| cli.name().into()).into();
        if has_cli {
            return clis();
        }
        let usable = self.runtime.block_on(self.providers.varied(Provider::CLIS.len()));
        if usable.is_empty() {
            caller.notify(
                "No agent CLI is installed and no API key is set. Either will do: `roundtable \
                 doctor` shows how.",
            );
            return clis();
        }
        let seat = |Usable { provider, model, .. }| {
            model.map_or(provider.name().into(), |model| format!("{provider}:{model}"))
        };
        let seats: Vec<String> = usable.into_iter().map(seat).collect();
        caller.notify(format!(
            "No agent CLI can be used here, so the panel is {}. To choose others, name them in \
             `agents`.",
            seats.join(", ")
        ));
        seats
    }
}
