//! Proxies and private certificate authorities. reqwest looks only at the process's environment,
//! and these may be in `.env`.

use camino::Utf8Path;
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};
use tracing::warn;

use super::Failure;
use crate::base::limits;
use crate::os::disk;
use crate::setup::config::{CERTIFICATE_VARIABLES, Env};

type MakeProxy = fn(String) -> reqwest::Result<Proxy>;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
/// The first that fits a request is used.
const PROXIES: [(&str, MakeProxy); 3] =
    [("HTTPS_PROXY", Proxy::https), ("HTTP_PROXY", Proxy::http), ("ALL_PROXY", Proxy::all)];

pub fn with_proxies(mut builder: ClientBuilder, env: &Env) -> Result<ClientBuilder, Failure> {
    for (variable, make) in PROXIES {
        let Some(url) = env.in_either_case(variable) else { continue };
        // reqwest passes over a scheme that it does not know, and goes direct.
        let url = url.replacen("socks://", "socks5h://", 1);
        let is_known = url
            .split_once("://")
            .is_none_or(|(scheme, _)| SCHEMES.contains(&scheme.to_lowercase().as_str()));
        // The value is left out, since it may hold a password.
        let proxy = make(url).ok().filter(|_| is_known).ok_or_else(|| {
            Failure::rejected(format!(
                "{variable} is no proxy's URL. Write it as http://host:port or socks5h://host:port."
            ))
        })?;
        builder = builder
            .proxy(proxy.no_proxy(env.in_either_case("NO_PROXY").and_then(NoProxy::from_string)));
    }
    Ok(builder)
}

pub fn has_tls_proxy(env: &Env) -> bool {
    PROXIES
        .iter()
        .filter_map(|(variable, _)| env.in_either_case(variable))
        .any(|url| url.starts_with("https:"))
}

/// Trusts them beside the system's.
pub fn with_certificates(mut builder: ClientBuilder, env: &Env) -> Result<ClientBuilder, Failure> {
    for variable in CERTIFICATE_VARIABLES {
        let Some(path) = env.get(variable).map(|path| env.expand(path)) else { continue };
        match certificates_at(&path) {
            Ok(certificates) => builder = builder.tls_certs_merge(certificates),
            Err(why) if env.is_from_file(variable) => {
                return Err(Failure::rejected(format!("{why} Correct {variable}.")));
            }
            // It may be meant for another program.
            Err(why) => warn!(variable, why, "certificates are passed over"),
        }
    }
    Ok(builder)
}

fn certificates_at(path: &Utf8Path) -> Result<Vec<Certificate>, String> {
    let certificates = if path.is_dir() {
        let files = disk::files_in(path).map_err(|error| error.to_string())?;
        // Such a folder holds other files too.
        files.iter().flat_map(|file| certificates_in(&path.join(file))).flatten().collect()
    } else {
        certificates_in(path)?
    };
    if certificates.is_empty() {
        Err(format!("{path} holds no certificate in PEM format."))
    } else {
        Ok(certificates)
    }
}

fn certificates_in(file: &Utf8Path) -> Result<Vec<Certificate>, String> {
    let pem = disk::read_text(file, limits::FILE).map_err(|error| error.to_string())?;
    Certificate::from_pem_bundle(pem.as_bytes()).map_err(|_| format!("{file} is not valid PEM."))
}
