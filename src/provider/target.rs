//! Which model a seat means, when it names none or names it by a short name.

use super::urls::parse_url;
use super::{Failure, catalogue};
use crate::model::{LONG_CONTEXT, Provider, Target, Tuning, claude_family, is_claude_alias};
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
    let (aliases, short) = (provider.row().aliases, claude_family(named).unwrap_or(named));
    let alias = aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(short));
    let prefix = provider.row().model_prefix;
    let expanded = match alias {
        Some((_, model)) => Some((*model).to_owned()),
        None if provider == Provider::ANTHROPIC && named.ends_with(LONG_CONTEXT) => {
            named.strip_suffix(LONG_CONTEXT).map(Into::into)
        }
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

/// An agent file for another host may list several models, or name one as a menu shows it. This
/// is the id of the first that `provider` can serve.
pub fn first_servable(provider: Provider, written: &str) -> Option<String> {
    let listed_by = if provider.row().serves_claude { Provider::ANTHROPIC } else { provider };
    let is_listed = |by, id: &str| catalogue::find(by, id).is_some();
    written.split(',').map(str::trim).find_map(|name| {
        if is_claude_alias(name) {
            return provider.row().serves_claude.then(|| name.into());
        }
        let words = name.split('(').next()?.split_whitespace();
        let id = words.collect::<Vec<_>>().join("-").to_lowercase();
        let spellings = [name.to_owned(), id.replace('.', "-"), id];
        if catalogue::of(listed_by).next().is_some() {
            return spellings.into_iter().find(|id| is_listed(listed_by, id));
        }
        // Its models are not known, so it gets any id that is not some vendor's.
        let is_vendors = |id: &String| Provider::ALL.iter().any(|vendor| is_listed(*vendor, id));
        (!name.contains(' ') && !spellings.iter().any(is_vendors)).then(|| name.into())
    })
}

/// Whether [`first_servable`] must read it. A server of the user's own may have any name.
pub fn is_for_another_host(written: &str, provider: Option<Provider>) -> bool {
    let has_known_models =
        provider.is_none_or(|it| it.is_cli() || catalogue::of(it).next().is_some());
    written.contains(',') || (written.contains(' ') && has_known_models)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_display_names_become_ids() {
        for (provider, written, id) in [
            (Provider::ANTHROPIC, "gpt-6-luna, haiku, opus", Some("haiku")),
            (Provider::OPENAI, "sonnet, GPT-6 Luna", Some("gpt-6-luna")),
            (Provider::CLAUDE, "Claude Haiku 5.5 (copilot)", Some("claude-haiku-5-5")),
            (Provider::ANTHROPIC, "Some Other Model", None),
            (Provider::OLLAMA, "sonnet, gpt-6-luna, qwen3:14b", Some("qwen3:14b")),
        ] {
            assert_eq!(first_servable(provider, written).as_deref(), id, "{written}");
        }
    }
}
