//! How this machine reaches a provider's API, and whether a key may go there.

use url::Url;

use super::Failure;
use super::urls::{self, configured_url, is_loopback, parse_url};
use crate::model::Provider;
use crate::model::registry::{Api, Key, Wire};
use crate::setup::config::{Config, Env, Secrets};

/// For an endpoint that names no `max_concurrent`. A server's refusals hold calls back sooner.
const MOST_CALLS: usize = 256;

/// A provider's API as this machine reaches it. Not `Debug`: it holds a key.
#[derive(Clone)]
pub struct Endpoint {
    pub api: &'static Api,
    pub label: &'static str,
    pub wire: Wire,
    pub second_wire: Option<Wire>,
    pub key: Option<ApiKey>,
    pub headers: Vec<(String, String)>,
    pub max_concurrent: usize,
    pub secrets: Secrets,
    /// Where the user can change the URL.
    pub url_setting: String,
    /// What to say if the server turns the key down, or misses it.
    pub key_advice: String,
    base: Url,
}

#[derive(Clone)]
pub struct ApiKey {
    pub value: String,
    pub variable: String,
    /// If not `Authorization: Bearer`.
    pub header: Option<&'static str>,
}

impl Endpoint {
    pub fn resolve(
        config: &Config,
        provider: Provider,
        base_url: Option<&str>,
    ) -> Result<Self, Failure> {
        if provider.is_own() {
            return Self::own(config, provider);
        }
        let (env, api) = (&config.env, provider.api().ok_or_else(|| no_api(provider))?);
        let key = configured_key(env, api)?;
        let (base, url_setting) = match base_url {
            // A URL in a log may have been written by anyone, so most providers heed none.
            Some(url) if api.takes_base_url => {
                (parse_url(url, "base_url")?, provider.url_variables().remove(0))
            }
            _ => configured_url(env, provider, api)?,
        };
        let is_moved = api.default_url != Some(base.as_str().trim_end_matches('/'));
        let mut endpoint = Self::new(config, provider, api, base, url_setting);
        if api.is_imitated
            && is_moved
            && let Some(second) = api.second_wire
        {
            (endpoint.wire, endpoint.second_wire) = (second, Some(api.wire));
        }
        match (key, api.key_variables().next()) {
            (Some(key), _)
                if api.takes_base_url && !may_have_compatible_key(env, &endpoint.base) =>
            {
                endpoint.key_advice = format!(
                    "{} was not sent, because this origin is not configured. Add it to \
                     ROUNDTABLE_ALLOWED_BASE_URLS.",
                    key.variable
                );
            }
            (Some(key), _) => endpoint.give_key(env, key),
            (None, Some(variable)) => {
                endpoint.key_advice =
                    format!("Check {variable}, which is not set, and {}.", endpoint.url_setting)
            }
            (None, None) => {}
        }
        Ok(endpoint)
    }

    fn own(config: &Config, provider: Provider) -> Result<Self, Failure> {
        let file = config.file();
        let own = file.endpoint(provider).map_err(Failure::rejected)?;
        let url_setting = format!("`base_url` of [endpoints.{provider}] in {}", file.path);
        let base = urls::base_url(&own.base_url, &url_setting, own.api)?;
        let mut endpoint = Self {
            headers: own.headers.clone(),
            max_concurrent: own.max_concurrent.unwrap_or(MOST_CALLS),
            key_advice: format!("Give [endpoints.{provider}] a `key_env` in {}.", file.path),
            ..Self::new(config, provider, own.api, base, url_setting)
        };
        if let Some(variable) = &own.key_env {
            // An endpoint that is added or mended while we run usually brings its key along.
            let may_be_in_file =
                config.env.get(variable).is_none() || config.env.is_from_file(variable);
            let reread = may_be_in_file.then(|| config.env.with_file_read_again());
            let env = reread.as_ref().unwrap_or(&config.env);
            let value = env.get(variable).ok_or_else(|| missing_key(variable))?;
            config.secrets.add(value);
            endpoint.give_key(env, ApiKey::new(variable, value, own.api.key_header)?);
        }
        Ok(endpoint)
    }

    fn new(
        config: &Config,
        provider: Provider,
        api: &'static Api,
        base: Url,
        url_setting: String,
    ) -> Self {
        Self {
            api,
            label: provider.row().label,
            wire: api.wire,
            second_wire: api.second_wire,
            key: None,
            headers: Vec::new(),
            max_concurrent: MOST_CALLS,
            secrets: config.secrets.clone(),
            key_advice: format!("Check {url_setting}."),
            url_setting,
            base,
        }
    }

    fn give_key(&mut self, env: &Env, key: ApiKey) {
        let variable = &key.variable;
        self.key_advice = match &env.file {
            Some(file) if env.overridden(variable).is_some() => {
                format!("Check {variable} in {file}, which overrides the one in the environment.")
            }
            Some(file) if env.is_from_file(variable) => format!("Check {variable} in {file}."),
            _ => format!("Check {variable}."),
        };
        self.key = Some(key);
    }

    /// A host that resells Claude serves it with Anthropic's API.
    pub fn for_model(mut self, model: &str) -> Self {
        if let Some(path) = self.api.claude_path
            && model.contains("claude")
        {
            let root = self
                .base
                .path()
                .trim_end_matches('/')
                .trim_end_matches("/v1")
                .trim_end_matches("/openai")
                .trim_end_matches(path);
            self.base.set_path(&format!("{root}{path}"));
            (self.wire, self.second_wire) = (Wire::Anthropic, None);
        }
        self
    }

    /// Whether a base includes `/v1` differs by vendor and people mix them up, so both work.
    pub fn url(&self, path: &str) -> Url {
        let base = self.base.path().trim_end_matches('/');
        let pasted = [path, "/chat/completions", "/responses"]
            .into_iter()
            .find_map(|path| base.strip_suffix(path));
        let base = pasted.unwrap_or(base);
        let root = ["/v1", "/api"].into_iter().find(|root| path.starts_with(&format!("{root}/")));
        let base = root
            .and_then(|root| base.strip_suffix(root).or(base.strip_suffix("/v1")))
            .unwrap_or(base);
        let (path, query) =
            path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let mut url = self.base.clone();
        url.set_path(&format!("{base}{path}"));
        if let Some(query) = query {
            url.set_query(Some(
                &self.base.query().map_or(query.into(), |own| format!("{own}&{query}")),
            ));
        }
        url
    }

    /// The label, for anywhere but the start of a sentence.
    pub fn label_within(&self) -> String {
        self.label.replacen("The ", "the ", 1)
    }

    /// Without any password or query.
    pub fn shown_url(&self) -> String {
        let shown = format!("{}{}", self.base.origin().ascii_serialization(), self.base.path());
        self.secrets.scrub(shown.trim_end_matches('/'))
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.base)
    }

    /// What to check when the server does not know the path.
    pub fn url_advice(&self) -> String {
        let is_openai = matches!(self.wire, Wire::ChatCompletions(_) | Wire::Responses);
        let may_lack_version = is_openai && !self.url("").path().contains("/v1");
        format!(
            "{}{}",
            self.url_setting,
            if may_lack_version { ", which for most servers ends in /v1" } else { "" }
        )
    }
}

impl ApiKey {
    fn new(variable: &str, value: &str, header: Option<&'static str>) -> Result<Self, Failure> {
        if !value.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Failure::rejected(format!(
                "{variable} holds a space or a character that no key has. Paste the key again."
            )));
        }
        Ok(Self { value: value.into(), variable: variable.into(), header })
    }
}

fn configured_key(env: &Env, api: &Api) -> Result<Option<ApiKey>, Failure> {
    match (env.first_key(api.key_variables()), api.key) {
        (Some((variable, value)), _) => {
            let header = if api.token_variable == Some(variable) { None } else { api.key_header };
            ApiKey::new(variable, value, header).map(Some)
        }
        (None, Key::Required([variable, ..])) => Err(missing_key(variable)),
        (None, _) => Ok(None),
    }
}

fn missing_key(variable: &str) -> Failure {
    Failure::rejected(format!(
        "{variable} is not set. Set it in the server's environment or in roundtable's .env, or \
         choose another provider."
    ))
}

pub fn no_api(provider: Provider) -> Failure {
    Failure::rejected(format!("{} has no API to call. Use another provider.", provider.row().label))
}

fn listed_urls(env: &Env) -> impl Iterator<Item = &str> {
    env.get("OPENAI_COMPATIBLE_BASE_URL")
        .into_iter()
        .chain(env.list("ROUNDTABLE_ALLOWED_BASE_URLS"))
}

/// Whether the operator has named the origin of this URL.
pub fn is_listed(env: &Env, url: &str) -> bool {
    let origin = |url| Url::parse(url).ok().map(|url| url.origin());
    origin(url)
        .is_some_and(|wanted| listed_urls(env).filter_map(origin).any(|listed| listed == wanted))
}

fn may_have_compatible_key(env: &Env, url: &Url) -> bool {
    is_listed(env, url.as_str()) || (listed_urls(env).next().is_none() && is_loopback(url))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::tests::config;

    #[test]
    fn the_compatible_key_goes_only_where_it_was_allowed() {
        let key = ("OPENAI_COMPATIBLE_API_KEY", "k");
        let base = ("OPENAI_COMPATIBLE_BASE_URL", "https://a.example/v1");
        let allowed = ("ROUNDTABLE_ALLOWED_BASE_URLS", "https://b.example, https://c.example/x");
        for (env, url, sent) in [
            (&[key][..], "http://localhost:1/v1", true),
            (&[key], "http://[::1]:1/v1", true),
            (&[key], "https://a.example/v1", false),
            (&[key], "http://localhost.a.example/v1", false),
            (&[key, base], "https://a.example:443/other", true),
            (&[key, base], "http://a.example/v1", false),
            (&[key, base], "https://a.example:8443/v1", false),
            (&[key, base], "http://localhost:1/v1", false),
            (&[key, allowed], "https://c.example/v1", true),
            (&[key, allowed], "http://localhost:1/v1", false),
        ] {
            let endpoint = Endpoint::resolve(&config(env), Provider::OPENAI_COMPATIBLE, Some(url));
            assert_eq!(endpoint.ok().unwrap().key.is_some(), sent, "{env:?} {url}");
        }
    }

    #[test]
    fn builds_urls_from_bases_as_people_write_them() {
        for (provider, variable, value, path, url) in [
            (
                Provider::OLLAMA,
                "OLLAMA_HOST",
                "0.0.0.0",
                "/api/chat",
                "http://localhost:11434/api/chat",
            ),
            (Provider::OLLAMA, "OLLAMA_URL", "http://box/api", "/api/chat", "http://box/api/chat"),
            (Provider::OLLAMA, "OLLAMA_HOST", ":9", "/api/chat", "http://localhost:9/api/chat"),
            (Provider::OLLAMA, "OLLAMA_HOST", "http://box", "/api/chat", "http://box/api/chat"),
            (
                Provider::OLLAMA,
                "OLLAMA_URL",
                "http://box:9/v1/",
                "/api/chat",
                "http://box:9/api/chat",
            ),
            (
                Provider::ANTHROPIC,
                "ANTHROPIC_BASE_URL",
                "http://box/p/v1",
                "/v1/messages",
                "http://box/p/v1/messages",
            ),
            (
                Provider::ANTHROPIC,
                "UNSET",
                "",
                "/v1/messages",
                "https://api.anthropic.com/v1/messages",
            ),
            (
                Provider::OPENAI_COMPATIBLE,
                "OPENAI_COMPATIBLE_BASE_URL",
                "http://box/v1/chat/completions?v=1",
                "/chat/completions",
                "http://box/v1/chat/completions?v=1",
            ),
        ] {
            let config = config(&[(variable, value), ("ANTHROPIC_API_KEY", "k")]);
            assert_eq!(
                Endpoint::resolve(&config, provider, None).ok().unwrap().url(path).as_str(),
                url
            );
        }
    }

    #[test]
    fn a_logged_url_cannot_redirect_a_hosted_key() {
        let config = config(&[("OPENAI_API_KEY", "k")]);
        let endpoint = Endpoint::resolve(&config, Provider::OPENAI, Some("https://a.example"));
        assert_eq!(endpoint.ok().unwrap().shown_url(), "https://api.openai.com/v1");
    }
}
