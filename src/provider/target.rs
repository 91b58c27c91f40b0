//! Which model a seat means, when it names none or names it by a short name.

use super::Failure;
use super::urls::parse_url;
use crate::model::{Provider, Target, Tuning};
use crate::setup::config::Config;

/// Empty if only its server can say.
pub fn default_model(config: &Config, provider: Provider) -> String {
    if provider.is_own() {
        return config
            .file()
            .endpoint(provider)
            .ok()
            .and_then(|own| own.model.clone())
            .unwrap_or_default();
    }
    config.env.get(&provider.model_variable()).unwrap_or(provider.row().model).into()
}

/// Pins down a model, so that the log says what was used whatever the defaults become.
pub fn target(
    config: &Config,
    provider: Provider,
    model: Option<&str>,
    base_url: Option<&str>,
) -> Result<Target, Failure> {
    let named = model.map_or_else(|| default_model(config, provider), Into::into);
    let named = named.trim();
    crate::base::limits::NAME.check("The model's name", named.len())?;
    let alias = provider.row().aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(named));
    let prefix = provider.row().model_prefix;
    let expanded = match alias {
        Some((_, model)) => Some((*model).to_owned()),
        None if !prefix.is_empty() && !named.contains('/') => Some(format!("{prefix}{named}")),
        None => None,
    };
    let base_url = if provider.takes_base_url() { base_url.map(str::trim) } else { None };
    if let Some(base_url) = base_url {
        crate::base::limits::NAME.check("base_url", base_url.len())?;
        let url = parse_url(base_url, "base_url")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(Failure::rejected(
                "base_url is written to the log, so it may hold no password or query. Put such \
                 a URL in OPENAI_COMPATIBLE_BASE_URL.",
            ));
        }
    }
    Ok(Target {
        provider,
        alias: expanded.as_ref().map(|_| named.to_owned()),
        model: expanded.unwrap_or_else(|| named.into()),
        base_url: base_url.map(Into::into),
        tuning: Tuning::default(),
    })
}
