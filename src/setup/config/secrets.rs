//! Keeps configured keys out of everything that is stored or shown.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use super::Env;
use crate::base::credentials::REDACTED;

/// Credentials that the agent CLIs inherit from us and could echo.
const CLI_CREDENTIALS: [&str; 3] = ["HF_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY"];

/// Copies share their keys, since an endpoint may be added at any time. Not `Debug`.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    pub fn from_env(env: &Env) -> Self {
        let secrets = Self::default();
        for name in crate::model::Provider::key_variables().chain(CLI_CREDENTIALS) {
            secrets.add_variable(env, name);
        }
        secrets
    }

    pub(super) fn add_variable(&self, env: &Env, name: &str) {
        // A key that `.env` overrides is still a key.
        for key in env.get(name).into_iter().chain(env.overridden(name)) {
            self.add(key);
        }
    }

    pub fn add(&self, key: &str) {
        let mut keys = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if !is_placeholder(key) && keys.iter().all(|known| known != key) {
            keys.push(key.into());
            // Longest first, in case one key contains another.
            keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        }
    }

    /// The whole of it, and its password both as written and decoded.
    pub fn add_url(&self, url: &str) {
        self.add(url);
        let Ok(url) = url::Url::parse(url) else { return };
        let in_query = url.query_pairs().filter(|(name, _)| name == "password");
        in_query.for_each(|(_, password)| self.add(&password));
        if let Some(password) = url.password() {
            self.add(password);
            self.add(&percent_encoding::percent_decode_str(password).decode_utf8_lossy());
        }
    }

    fn keys(&self) -> RwLockReadGuard<'_, Vec<String>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn scrub(&self, text: impl Into<String>) -> String {
        self.keys().iter().fold(text.into(), |text, key| {
            if text.contains(key) { text.replace(key, REDACTED) } else { text }
        })
    }

    /// How much of a text that is still arriving can be shown: all but an ending that may turn
    /// out to be the start of a key.
    pub fn safe_len(&self, text: &str) -> usize {
        let keys = self.keys();
        let longest = keys.first().map_or(0, String::len);
        // A key's last letters may look like the start of one; cutting there would show the rest.
        let whole_keys = keys.iter().filter_map(|key| Some(text.rfind(key)? + key.len()));
        let from = whole_keys.max().unwrap_or(0).max(text.len().saturating_sub(longest));
        (from..text.len())
            .filter(|at| text.is_char_boundary(*at))
            .find(|at| keys.iter().any(|key| key.starts_with(&text[*at..])))
            .unwrap_or(text.len())
    }
}

/// Local servers take any key, so people set `ollama` or `none`. Redacting such a word would
/// mangle ordinary text.
fn is_placeholder(key: &str) -> bool {
    key.trim().len() < 6 || (key.len() < 12 && key.chars().all(char::is_alphabetic))
}

/// How a key is shown in diagnostics. The prefix tells keys apart, and is left out where it
/// would give away too much of a short one.
pub fn describe_key(key: Option<&str>) -> String {
    match key {
        None => "NOT SET".into(),
        Some(key) if key.chars().count() < 24 => "configured".into(),
        Some(key) => format!("configured ({}...)", key.chars().take(6).collect::<String>()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let env = [("OPENAI_API_KEY", "sk-secret-1"), ("ANTHROPIC_API_KEY", "ollama")];
        Secrets::from_env(&env.into_iter().collect())
    }

    #[test]
    fn scrubs_keys_but_not_placeholders() {
        assert_eq!(secrets().scrub("ollama got sk-secret-1."), "ollama got [redacted].");
    }

    #[test]
    fn holds_back_what_may_become_a_key() {
        assert_eq!(secrets().safe_len("é sk-sec"), "é ".len());
        assert_eq!(secrets().safe_len("é sk-sez"), "é sk-sez".len());
        assert_eq!(
            Secrets(RwLock::new(vec!["sk-keys".into()]).into()).safe_len("sk-keys"),
            "sk-keys".len()
        );
    }

    #[test]
    fn shows_a_prefix_only_of_long_keys() {
        assert_eq!(describe_key(None), "NOT SET");
        assert_eq!(describe_key(Some(&"k".repeat(23))), "configured");
        assert_eq!(describe_key(Some(&"k".repeat(24))), "configured (kkkkkk...)");
    }
}
