//! Which URL a target means on this machine, and whether a key may go there.

use url::{Host, Url};

use super::Failure;
use crate::model::{CLI_DEFAULT_MODEL, Provider, Target};
use crate::setup::config::{Config, Env, Secrets};

const OLLAMA_PORT: u16 = 11434;

/// The fixed facts about a provider.
pub struct Profile {
    pub label: &'static str,
    /// Of an HTTP API: the variable that sets its URL, and that URL's default.
    url: Option<(&'static str, Option<&'static str>)>,
    /// The variable that sets its model, and that model's default.
    model: Option<(&'static str, &'static str)>,
}

pub fn profile(provider: Provider) -> Profile {
    let api = |label, url, model| Profile { label, url: Some(url), model: Some(model) };
    let local = |label, model| Profile { label, url: None, model: Some(model) };
    match provider {
        Provider::Anthropic => api(
            "Anthropic",
            ("ANTHROPIC_BASE_URL", Some("https://api.anthropic.com")),
            ("ROUNDTABLE_ANTHROPIC_MODEL", "claude-opus-5"),
        ),
        Provider::Openai => api(
            "OpenAI",
            ("OPENAI_BASE_URL", Some("https://api.openai.com/v1")),
            ("ROUNDTABLE_OPENAI_MODEL", "gpt-5.6-luna"),
        ),
        Provider::Together => api(
            "Together",
            ("TOGETHER_BASE_URL", Some("https://api-inference.together.ai")),
            ("ROUNDTABLE_TOGETHER_MODEL", "zai-org/GLM-5.3"),
        ),
        Provider::Replicate => api(
            "Replicate",
            ("REPLICATE_BASE_URL", Some("https://api.replicate.com")),
            ("ROUNDTABLE_REPLICATE_MODEL", "qwen/qwen3-235b-a22b-instruct-2507"),
        ),
        Provider::Ollama => api(
            "Ollama",
            ("OLLAMA_URL", Some("http://localhost:11434")),
            ("ROUNDTABLE_OLLAMA_MODEL", "qwen3:14b"),
        ),
        Provider::OpenaiCompatible => api(
            "OpenAI-compatible",
            ("OPENAI_COMPATIBLE_BASE_URL", None),
            ("OPENAI_COMPATIBLE_MODEL", "default"),
        ),
        Provider::Claude => local("The claude CLI", ("ROUNDTABLE_CLAUDE_MODEL", CLI_DEFAULT_MODEL)),
        Provider::Codex => local("The codex CLI", ("ROUNDTABLE_CODEX_MODEL", CLI_DEFAULT_MODEL)),
        Provider::Gemini => local("The gemini CLI", ("ROUNDTABLE_GEMINI_MODEL", CLI_DEFAULT_MODEL)),
        Provider::Embedded => local(
            "The embedded model",
            ("ROUNDTABLE_EMBEDDED_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct"),
        ),
        Provider::Live => Profile { label: "A live seat", url: None, model: None },
    }
}

pub fn default_model(env: &Env, provider: Provider) -> &str {
    profile(provider).model.map_or("", |(variable, default)| env.get(variable).unwrap_or(default))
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
    let expanded = match (provider, named.to_ascii_lowercase().as_str()) {
        (Provider::Anthropic, "opus") => Some("claude-opus-5"),
        (Provider::Anthropic, "sonnet") => Some("claude-sonnet-5"),
        (Provider::Anthropic, "haiku") => Some("claude-haiku-5-5"),
        _ => None,
    };
    let base_url = base_url.filter(|_| provider == Provider::OpenaiCompatible).map(str::trim);
    if let Some(base_url) = base_url {
        crate::base::limits::NAME.check("base_url", base_url.len())?;
        let url = parse_url(base_url, "base_url")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(Failure::rejected(
                "base_url is written to the log, so it may hold no password or query. Put such a URL in OPENAI_COMPATIBLE_BASE_URL.",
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

/// Not `Debug`: it holds a key.
#[derive(Clone)]
pub struct Endpoint {
    pub provider: Provider,
    pub label: &'static str,
    pub url_variable: &'static str,
    pub key: Option<String>,
    pub secrets: Secrets,
    key_variable: Option<&'static str>,
    key_withheld: bool,
    base: Url,
}

impl Endpoint {
    pub fn resolve(
        config: &Config,
        provider: Provider,
        base_url: Option<&str>,
    ) -> Result<Self, Failure> {
        let env = &config.env;
        let (Profile { label, url, .. }, key_variable) =
            (profile(provider), provider.key_variable());
        let (url_variable, default_url) = url.ok_or_else(|| no_api(provider))?;
        let is_compatible = provider == Provider::OpenaiCompatible;
        let key = key_variable.and_then(|name| env.get(name));
        match (key_variable, key) {
            (Some(name), None) if !is_compatible => {
                return Err(Failure::rejected(format!(
                    "{name} is not set. Set it in the server's environment or in roundtable's .env, or choose another provider."
                )));
            }
            (Some(name), Some(key)) if !key.chars().all(|c| c.is_ascii_graphic()) => {
                return Err(Failure::rejected(format!(
                    "{name} holds a space or a character that no key has. Paste the key again."
                )));
            }
            _ => {}
        }
        let ollama_host = env.get("OLLAMA_HOST").filter(|_| provider == Provider::Ollama);
        // A URL in a log may have been written by anyone, so only this provider heeds one.
        let base = match (
            base_url.filter(|_| is_compatible),
            env.get(url_variable),
            ollama_host,
            default_url,
        ) {
            (Some(url), ..) => parse_url(url, "base_url")?,
            (_, Some(url), ..) if provider == Provider::Ollama => ollama_url(url, url_variable)?,
            (_, Some(url), ..) => parse_url(url, url_variable)?,
            (_, _, Some(host), _) => ollama_url(host, "OLLAMA_HOST")?,
            (.., Some(url)) => parse_url(url, url_variable)?,
            (.., None) => {
                return Err(Failure::rejected(format!(
                    "{url_variable} is not set. Set it, or pass base_url, such as http://localhost:1234/v1."
                )));
            }
        };
        let trusted = !is_compatible || may_have_compatible_key(env, &base);
        Ok(Self {
            provider,
            label,
            url_variable,
            key: key.filter(|_| trusted).map(Into::into),
            secrets: config.secrets.clone(),
            key_variable,
            key_withheld: key.is_some() && !trusted,
            base,
        })
    }

    /// Whether a base includes `/v1` differs by vendor and people mix them up, so both work.
    pub fn url(&self, path: &str) -> Url {
        let base = self.base.path().trim_end_matches('/');
        let base = base.strip_suffix(path).unwrap_or(base);
        let is_rooted = path.starts_with("/v1/") || path.starts_with("/api/");
        let base = base.strip_suffix("/v1").filter(|_| is_rooted).unwrap_or(base);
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
        match self.key_variable {
            Some(name) if self.key_withheld => format!(
                "{name} was not sent, because this origin is not configured. Add it to ROUNDTABLE_ALLOWED_BASE_URLS."
            ),
            Some(name) => format!("Check {name}."),
            None => format!("Check {}.", self.url_variable),
        }
    }
}

pub fn no_api(provider: Provider) -> Failure {
    Failure::rejected(format!(
        "{} has no API to call. Use another provider.",
        profile(provider).label
    ))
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
        let _ = url.set_port(Some(OLLAMA_PORT));
    }
    if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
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
            let endpoint = Endpoint::resolve(&config(env), Provider::OpenaiCompatible, Some(url));
            assert_eq!(endpoint.ok().unwrap().key.is_some(), sent, "{env:?} {url}");
        }
    }

    #[test]
    fn builds_urls_from_bases_as_people_write_them() {
        use Provider::*;
        for (provider, variable, value, path, url) in [
            (Ollama, "OLLAMA_HOST", "0.0.0.0", "/api/chat", "http://localhost:11434/api/chat"),
            (Ollama, "OLLAMA_HOST", ":9", "/api/chat", "http://localhost:9/api/chat"),
            (Ollama, "OLLAMA_HOST", "http://box", "/api/chat", "http://box/api/chat"),
            (Ollama, "OLLAMA_URL", "http://box:9/v1/", "/api/chat", "http://box:9/api/chat"),
            (
                Anthropic,
                "ANTHROPIC_BASE_URL",
                "http://box/p/v1",
                "/v1/messages",
                "http://box/p/v1/messages",
            ),
            (Anthropic, "UNSET", "", "/v1/messages", "https://api.anthropic.com/v1/messages"),
            (
                OpenaiCompatible,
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
        let endpoint = Endpoint::resolve(&config, Provider::Openai, Some("https://a.example"));
        assert_eq!(endpoint.ok().unwrap().shown_url(), "https://api.openai.com/v1");
    }
}
