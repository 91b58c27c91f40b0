//! What a provider's name may mean: a built-in provider, or an endpoint or alias of the user's own.

use super::Choice;
use crate::model::{Provider, UnknownProvider, is_same_name};

/// The names that the user's configuration file adds.
#[derive(Debug, Clone, Default)]
pub struct Names {
    pub endpoints: Vec<Provider>,
    pub aliases: Vec<(String, Choice)>,
    /// What is wrong with that file, which may be why a name is missing.
    pub problems: Vec<String>,
}

impl Names {
    /// `provider[:model]` or an alias. Model names have colons of their own.
    pub fn choice(&self, text: &str) -> Result<Choice, UnknownProvider> {
        let (name, model) = text.split_once(':').unwrap_or((text, ""));
        let named = match self.alias(name) {
            Some(alias) => alias.clone(),
            None => Choice::on(self.provider(name)?),
        };
        match model.trim() {
            "" => Ok(named),
            model => Ok(Choice { model: Some(model.into()), ..named }),
        }
    }

    /// From two fields, as a call or a frontmatter has them. Either may hold an alias.
    pub fn pair(
        &self,
        provider: Option<&str>,
        model: Option<&str>,
    ) -> Result<Choice, UnknownProvider> {
        let named = provider.map(|name| self.choice(name)).transpose()?.unwrap_or_default();
        Ok(match model.map(|model| (model, self.alias(model))) {
            None => named,
            Some((_, Some(alias)))
                if named.provider.is_none() || named.provider == alias.provider =>
            {
                alias.clone()
            }
            Some((model, _))
                if let Some(whole) = self
                    .whole_seat(model)
                    .filter(|whole| named.provider.is_none_or(|it| whole.provider == Some(it))) =>
            {
                whole
            }
            Some((model, _)) => Choice { model: Some(model.into()), ..named },
        })
    }

    /// A model that is written `provider:model`. Ollama's `mistral:7b` is not one.
    fn whole_seat(&self, model: &str) -> Option<Choice> {
        let (name, tag) = model.split_once(':')?;
        let is_tag = ["latest", "instruct", "text"].contains(&tag)
            || tag.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
        let is_own = self.own().any(|own| is_same_name(own, name));
        self.choice(model).ok().filter(|_| is_own || !is_tag)
    }

    pub fn provider(&self, name: &str) -> Result<Provider, UnknownProvider> {
        if let Some(own) = self.endpoints.iter().find(|own| own.is_called(name)) {
            return Ok(*own);
        }
        name.parse().map_err(|mut unknown: UnknownProvider| {
            let own: String = self.own().map(|name| format!(", {name}")).collect();
            let problems: String = self.problems.iter().map(|it| format!(" {it}")).collect();
            unknown.others =
                format!("{own}. Others can be defined in roundtable's config.toml.{problems}");
            unknown
        })
    }

    /// The endpoints, then the aliases.
    pub fn own(&self) -> impl Iterator<Item = &str> {
        let aliases = self.aliases.iter().map(|(name, _)| name.as_str());
        self.endpoints.iter().map(|endpoint| endpoint.name()).chain(aliases)
    }

    fn alias(&self, given: &str) -> Option<&Choice> {
        self.aliases.iter().find(|(name, _)| is_same_name(name, given)).map(|(_, choice)| choice)
    }
}
