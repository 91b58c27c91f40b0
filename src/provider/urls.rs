//! Reads the URL of an API as people write it.

use url::{Host, Url};

use super::Failure;
use crate::model::Provider;
use crate::model::registry::{Api, BareHost};
use crate::setup::config::Env;

const OLLAMA_PORT: u16 = 11434;

/// With the variable that set it, or that would.
pub fn configured_url(env: &Env, provider: Provider, api: &Api) -> Result<(Url, String), Failure> {
    let variables = provider.url_variables();
    if let Some((variable, url)) = env.first(&variables) {
        return Ok((base_url(url, variable, api)?, variable.clone()));
    }
    let variable = &variables[0];
    let Some(default) = api.default_url else {
        return Err(Failure::rejected(format!(
            "{variable} is not set. Set it, or pass base_url, such as http://localhost:1234/v1."
        )));
    };
    let Some(blank) = api.url_blank else {
        return Ok((parse_url(default, variable)?, variable.clone()));
    };
    let filling = env.first(blank.variables).map(|(_, value)| value).or(blank.default);
    // Anything else could change the host that the key goes to.
    match filling.filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')) {
        Some(filling) => {
            Ok((parse_url(&default.replace("{}", filling), variable)?, variable.clone()))
        }
        None => Err(Failure::rejected(format!(
            "{} has no URL. Set {variable} to it, or {} to the name that fills {default}.",
            provider.row().label,
            blank.variables[0]
        ))),
    }
}

/// `name` says where it was written.
pub fn base_url(text: &str, name: &str, api: &Api) -> Result<Url, Failure> {
    match api.bare_host {
        BareHost::AsWritten => parse_url(text, name),
        BareHost::AsOllamaReadsIt => ollama_url(text, name),
        BareHost::TakesDefaultPath => {
            let mut url = parse_url(text, name)?;
            if url.path() == "/"
                && let Some(path) = api.default_url.and_then(|url| url.splitn(4, '/').nth(3))
            {
                url.set_path(path);
            }
            Ok(url)
        }
    }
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
