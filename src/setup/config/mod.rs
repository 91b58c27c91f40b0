//! Everything that is decided before the first request: variables, folders and defaults.

mod env;
pub mod env_file;
mod places;
pub mod secret_files;
mod secrets;

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use camino::Utf8PathBuf;
pub use env::Env;
pub use places::{Places, slashed};
pub use secrets::{Secrets, describe_key};

use crate::model::Provider;
use crate::model::cost::Dollars;
use crate::session::Scope;

const DEFAULT_MAX_TOKENS: u32 = 8192;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_CLI_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_OLLAMA_CONTEXT_TOKENS: u32 = 16_384;
const DEFAULT_FLOOR_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_BUDGET_USD: f64 = 10.0;

/// The settings of this process, fixed when it starts.
#[derive(Clone)]
pub struct Config {
    pub env: Env,
    pub places: Places,
    pub secrets: Secrets,
    pub user: String,
    pub agents_folder: Utf8PathBuf,
    pub provider: Option<Provider>,
    pub scope: Option<Scope>,
    pub max_tokens: u32,
    /// For one model call, retries included.
    pub timeout: Duration,
    pub cli_timeout: Duration,
    /// How long a stream may stay silent before it is tried again.
    pub idle_timeout: Duration,
    pub ollama_context_tokens: u32,
    /// How long a live participant may stay silent.
    pub floor_timeout: Duration,
    /// Zero for none.
    pub budget_usd: f64,
    pub allows_remote_clis: bool,
    /// Problems with the configuration. None of them stops the server.
    pub warnings: Vec<String>,
}

impl Config {
    pub fn load(store_flag: Option<&str>) -> Self {
        let mut warnings = Vec::new();
        let env = Env::load(&mut warnings);
        let working = std::env::current_dir().ok().and_then(|dir| dir.try_into().ok());
        let working = working.unwrap_or_else(|| {
            warnings.push("The working directory is gone or not UTF-8; using no project.".into());
            "/".into()
        });
        let mut config = Self::new(env, working, store_flag);
        config.warnings.splice(0..0, warnings);
        config
    }

    pub fn new(env: Env, working: Utf8PathBuf, store_flag: Option<&str>) -> Self {
        const POSITIVE: &str = "a whole number above zero";
        let mut warnings = Vec::new();
        let mut millis = |name| {
            let millis = env.parsed::<NonZeroU64>(name, POSITIVE, &mut warnings)?;
            // A week is as good as for ever, and cannot overflow a deadline.
            Some(Duration::from_millis(millis.get()).min(Duration::from_hours(7 * 24)))
        };
        let timeout = millis("ROUNDTABLE_LLM_TIMEOUT_MS");
        let idle_timeout = millis("ROUNDTABLE_IDLE_TIMEOUT_MS");
        let floor_timeout = millis("ROUNDTABLE_FLOOR_TIMEOUT_MS");
        let mut tokens = |name, default| {
            env.parsed::<NonZeroU32>(name, POSITIVE, &mut warnings).map_or(default, NonZeroU32::get)
        };
        let max_tokens = tokens("ROUNDTABLE_MAX_TOKENS", DEFAULT_MAX_TOKENS);
        let ollama_context_tokens =
            tokens("ROUNDTABLE_OLLAMA_NUM_CTX", DEFAULT_OLLAMA_CONTEXT_TOKENS);
        let providers = format!("one of {}", Provider::NAMES.join(", "));
        let places = Places::find(&env, working, store_flag);
        Self {
            secrets: Secrets::from_env(&env),
            user: user_name(&env),
            agents_folder: places
                .resolve_in_project(env.get("ROUNDTABLE_AGENTS_DIR").unwrap_or(".claude/agents")),
            provider: env.parsed("ROUNDTABLE_PROVIDER", &providers, &mut warnings),
            scope: env.parsed("ROUNDTABLE_SCOPE", "`shared` or `personal`", &mut warnings),
            allows_remote_clis: env.get("ROUNDTABLE_REMOTE_CLIS") == Some("1")
                || env.parsed("ROUNDTABLE_REMOTE_CLIS", "true or false", &mut warnings)
                    == Some(true),
            max_tokens,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            cli_timeout: timeout.unwrap_or(DEFAULT_CLI_TIMEOUT),
            idle_timeout: idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT),
            ollama_context_tokens,
            floor_timeout: floor_timeout.unwrap_or(DEFAULT_FLOOR_TIMEOUT),
            budget_usd: env
                .parsed("ROUNDTABLE_BUDGET_USD", "an amount of dollars", &mut warnings)
                .map_or(DEFAULT_BUDGET_USD, |Dollars(usd)| usd),
            places,
            env,
            warnings,
        }
    }
}

fn user_name(env: &Env) -> String {
    let named =
        ["ROUNDTABLE_USER", "USER", "LOGNAME", "USERNAME"].iter().find_map(|name| env.get(name));
    named.map(str::to_owned).or_else(|| whoami::username().ok()).unwrap_or_else(|| "unknown".into())
}
