//! Everything that is decided before the first request: variables, folders and defaults.

mod connections;
mod endpoints;
mod env;
pub mod env_file;
mod places;
pub mod secret_files;
mod secrets;
mod servers;
mod variables;

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use camino::Utf8PathBuf;
pub use connections::{
    Connection, ConnectionKind, DATABASE_PREFIX, Database, Location, SshHost, Target,
};
pub use endpoints::{ConfigFile, toml_fault};
pub use env::Env;
pub use places::{Places, slashed};
pub use secrets::{Secrets, describe_key};
pub use servers::{BROWSER, Launch, McpServer, NONE, READ};

use crate::model::UnknownProvider;
use crate::model::cost::Dollars;
use crate::session::{Choice, Names, Scope};

/// Where requests go on their way out, and which certificates they trust. Children get them too.
pub const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"];
pub const CERTIFICATE_VARIABLES: [&str; 5] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];

const PROVIDER_VARIABLE: &str = "ROUNDTABLE_PROVIDER";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_CLI_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_OLLAMA_CONTEXT_TOKENS: u32 = 16_384;
const DEFAULT_FLOOR_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_WAKES_PER_HOUR: usize = 10;
const DEFAULT_BUDGET_USD: f64 = 10.0;

/// The settings of this process, fixed when it starts.
#[derive(Clone)]
pub struct Config {
    pub env: Env,
    pub places: Places,
    pub secrets: Secrets,
    pub user: String,
    pub agents_folder: Utf8PathBuf,

    pub scope: Option<Scope>,
    /// `None` leaves it to what is known of each model.
    pub max_tokens: Option<u32>,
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
    /// For each idle agent. Zero unless the user has turned wake-ups on.
    pub wakes_per_hour: usize,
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

    /// Read at each use, so that an edit needs no restart.
    pub fn file(&self) -> ConfigFile {
        ConfigFile::load(&self.env, &self.secrets)
    }

    pub fn file_path(&self) -> Option<Utf8PathBuf> {
        ConfigFile::path(&self.env)
    }

    /// What the user has chosen for seats that name no provider. A name that only a mistake in their
    /// file has made unknown is an error, or the call would go somewhere else.
    pub fn default_choice(&self, names: &Names) -> Result<Option<Choice>, UnknownProvider> {
        match self.env.get(PROVIDER_VARIABLE).map(|name| names.choice(name)) {
            Some(Err(_)) if names.problems.is_empty() => Ok(None),
            chosen => chosen.transpose(),
        }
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
        let mut tokens = |name| env.parsed(name, POSITIVE, &mut warnings).map(NonZeroU32::get);
        let max_tokens = tokens("ROUNDTABLE_MAX_TOKENS");
        let ollama_context_tokens =
            tokens("ROUNDTABLE_OLLAMA_NUM_CTX").unwrap_or(DEFAULT_OLLAMA_CONTEXT_TOKENS);
        let secrets = Secrets::from_env(&env);
        let file = ConfigFile::load(&env, &secrets);
        warnings
            .extend(variables::misspelt(&env, |name| file.key_variables().any(|it| it == name)));
        let names = file.names;
        warnings.extend(names.problems.iter().cloned());
        if let Some(Err(unknown)) = env.get(PROVIDER_VARIABLE).map(|name| names.choice(name)) {
            warnings.push(format!("{PROVIDER_VARIABLE} is ignored. {unknown}"));
        }
        let places = Places::find(&env, working, store_flag);
        warnings.extend(places.older_sessions().filter(|_| !places.store.exists()));
        Self {
            secrets,
            user: user_name(&env),
            agents_folder: places
                .resolve_in_project(env.get("ROUNDTABLE_AGENTS_DIR").unwrap_or(".claude/agents")),

            scope: env.parsed("ROUNDTABLE_SCOPE", "`shared` or `personal`", &mut warnings),
            allows_remote_clis: env.is_on("ROUNDTABLE_REMOTE_CLIS", &mut warnings),
            wakes_per_hour: match env.is_on("ROUNDTABLE_WAKE", &mut warnings) {
                true => env
                    .parsed("ROUNDTABLE_WAKES_PER_HOUR", "a whole number", &mut warnings)
                    .unwrap_or(DEFAULT_WAKES_PER_HOUR),
                false => 0,
            },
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
