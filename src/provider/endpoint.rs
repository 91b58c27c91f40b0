//! Which URL a target means on this machine, and whether a key may go there.

use url::{Host, Url};

use super::Failure;
use crate::model::registry::{Api, Key};
use crate::model::{Provider, Target};
use crate::setup::config::{Config, Env, Secrets};

const OLLAMA_PORT: u16 = 11434;

pub fn default_model(env: &Env, provider: Provider) -> &str {
    provider.row().model.map_or("", |(variable, default)| env.get(variable).unwrap_or(default))
}

/// Pins down a model, so that the log says what was used whatever the defaults become.
pub fn target(
    env: &Env,
    provider: Provider,
    model: Option<&str>,
    base_url: Option<&str>,
) -> Result<Target, Failure> {
    let named = model.unwrap_or_else(|| default_model(env, provider)).trim();
    crate::base::limits::NAME.check("The model's name", named.len())?;
    let alias = provider.row().aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(named));
    let expanded = alias.map(|(_, model)| *model);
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
        model: expanded.unwrap_or(named).to_owned(),
        alias: expanded.map(|_| named.to_owned()),
        base_url: base_url.map(Into::into),
        effort: None,
    })
}

/// A provider's API as this machine reaches it. Not `Debug`: it holds a key.
#[derive(Clone)]
pub struct Endpoint {
    pub api: &'static Api,
    pub label: &'static str,
    pub key: Option<String>,
    pub secrets: Secrets,
    key_withheld: bool,
    base: Url,
}

impl Endpoint {
    pub fn resolve(
        config: &Config,
        provider: Provider,
        base_url: Option<&str>,
    ) -> Result<Self, Failure> {
        let (env, api) = (&config.env, provider.api().ok_or_else(|| no_api(provider))?);
        let key = configured_key(env, api)?;
        let base = match base_url {
            // A URL in a log may have been written by anyone, so most providers heed none.
            Some(url) if api.takes_base_url => parse_url(url, "base_url")?,
            _ => configured_url(env, api)?,
        };
        let is_trusted = !api.takes_base_url || may_have_compatible_key(env, &base);
        Ok(Self {
            api,
            label: provider.row().label,
            key: if is_trusted { key.map(Into::into) } else { None },
            secrets: config.secrets.clone(),
            key_withheld: key.is_some() && !is_trusted,
            base,
        })
    }

    /// Whether a base includes `/v1` differs by vendor and people mix them up, so both work.
    pub fn url(&self, path: &str) -> Url {
        let base = self.base.path().trim_end_matches('/');
        let base = base.strip_suffix(path).unwrap_or(base);
        let is_rooted = path.starts_with("/v1/") || path.starts_with("/api/");
        let base = if is_rooted { base.strip_suffix("/v1").unwrap_or(base) } else { base };
        let mut url = self.base.clone();
        url.set_path(&format!("{base}{path}"));
        url
    }

    /// Without any password or query.
    pub fn shown_url(&self) -> String {
        let shown = format!("{}{}", self.base.origin().ascii_serialization(), self.base.path());
        self.secrets.scrub(shown.trim_end_matches('/'))
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.base)
    }

    pub fn key_advice(&self) -> String {
        match self.api.key_variable() {
            Some(name) if self.key_withheld => format!(
                "{name} was not sent, because this origin is not configured. Add it to \
                 ROUNDTABLE_ALLOWED_BASE_URLS."
            ),
            Some(name) => format!("Check {name}."),
            None => format!("Check {}.", self.api.url_variable),
        }
    }
}

fn configured_key<'a>(env: &'a Env, api: &Api) -> Result<Option<&'a str>, Failure> {
    let Some(name) = api.key_variable() else { return Ok(None) };
    match env.get(name) {
        None if matches!(api.key, Key::Required(_)) => Err(Failure::rejected(format!(
            "{name} is not set. Set it in the server's environment or in roundtable's .env, or \
             choose another provider."
        ))),
        Some(key) if !key.chars().all(|c| c.is_ascii_graphic()) => Err(Failure::rejected(format!(
            "{name} holds a space or a character that no key has. Paste the key again."
        ))),
        key => Ok(key),
    }
}

fn configured_url(env: &Env, api: &Api) -> Result<Url, Failure> {
    let parse = if api.host_variable.is_some() { ollama_url } else { parse_url };
    for variable in [Some(api.url_variable), api.host_variable].into_iter().flatten() {
        if let Some(url) = env.get(variable) {
            return parse(url, variable);
        }
    }
    match api.default_url {
        Some(url) => parse_url(url, api.url_variable),
        None => Err(Failure::rejected(format!(
            "{} is not set. Set it, or pass base_url, such as http://localhost:1234/v1.",
            api.url_variable
        ))),
    }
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

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The error leaves the value out, since it may hold a password.
pub fn parse_url(text: &str, name: &str) -> Result<Url, Failure> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Failure::rejected(format!(
            "{name} is not a URL. Write it in full, starting with http:// or https://."
        ))
    })
}

/// As Ollama reads it: without a scheme the port is Ollama's, and the address that a server
/// listens on stands for this machine.
fn ollama_url(text: &str, name: &str) -> Result<Url, Failure> {
    let has_scheme = text.contains("://");
    let host = if text.starts_with(':') { "localhost" } else { "" };
    let mut url =
        parse_url(&if has_scheme { text.into() } else { format!("http://{host}{text}") }, name)?;
    if !has_scheme && url.port().is_none() && !text.ends_with(":80") {
        // This fails only for a URL with no host, and this one has passed as HTTP.
        let _ = url.set_port(Some(OLLAMA_PORT));
    }
    if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
        // `localhost` is a valid host.
        let _ = url.set_host(Some("localhost"));
    }
    Ok(url)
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
