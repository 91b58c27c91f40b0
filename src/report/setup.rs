//! How this server is set up. Nulls are kept: they say that nothing is.

use camino::Utf8Path;
use serde::Serialize;

use super::Keyed;
use crate::engine::{Caller, Engine, Result, Seatable};
use crate::model::Provider;
use crate::model::registry::AgentCli;
use crate::provider::default_model;
use crate::session::Kind;
use crate::setup::config::describe_key;
use crate::token::Role;

/// Keys are only described, never given.
#[derive(Clone, Serialize)]
pub struct Environment<'a> {
    version: &'static str,
    anthropic_api_key: String,
    openai_api_key: String,
    together_api_key: String,
    replicate_api_token: String,
    openai_compatible: CompatibleServer,
    ollama: OllamaServer,
    default_provider: &'static str,
    default_models: Keyed<String>,
    max_tokens: u32,
    llm_timeout_ms: u64,
    agents_dir: &'a Utf8Path,
    store_dir: &'a Utf8Path,
    env_file: Option<&'a Utf8Path>,
    local_meetings: String,
    active_local_meetings: usize,
    active_api_meetings: usize,
    active_collaborations: usize,
    env_keys: Vec<&'a str>,
    warnings: &'a [String],
}

#[derive(Clone, Serialize)]
struct CompatibleServer {
    base_url: String,
    api_key: String,
}

#[derive(Clone, Serialize)]
struct OllamaServer {
    url: String,
    reachable: bool,
}

impl<'a> Environment<'a> {
    pub fn of(
        Engine { config, upkeep, sessions, .. }: &'a Engine,
        caller: &Caller,
    ) -> Result<Self> {
        caller.require(Role::Manager)?;
        let key = |name| describe_key(config.env.get(name));
        let url = |provider| upkeep.provider_url(provider).unwrap_or_else(|| "NOT SET".into());
        let model = |provider: Provider| (provider.name(), default_model(config, provider));
        // This is for when things are wrong, so a broken store must not fail it.
        let sessions = sessions
            .list(caller, &[])
            .inspect_err(|error| caller.notify(error.to_string()))
            .unwrap_or_default();
        let active = |kind| {
            sessions
                .iter()
                .filter(|(overview, _)| overview.id.kind == kind && !overview.ended)
                .count()
        };
        Ok(Self {
            version: env!("CARGO_PKG_VERSION"),
            anthropic_api_key: key("ANTHROPIC_API_KEY"),
            openai_api_key: key("OPENAI_API_KEY"),
            together_api_key: key("TOGETHER_API_KEY"),
            replicate_api_token: key("REPLICATE_API_TOKEN"),
            openai_compatible: CompatibleServer {
                base_url: url(Provider::OPENAI_COMPATIBLE),
                api_key: key("OPENAI_COMPATIBLE_API_KEY"),
            },
            ollama: OllamaServer {
                url: url(Provider::OLLAMA),
                reachable: upkeep.is_ollama_reachable(),
            },
            default_provider: config
                .default_choice(&config.file().names)
                .ok()
                .flatten()
                .and_then(|it| it.provider)
                .unwrap_or(Provider::ANTHROPIC)
                .name(),
            default_models: Provider::ALL.into_iter().map(model).collect(),
            max_tokens: config.max_tokens.unwrap_or(crate::provider::UNKNOWN_MODEL_CAP),
            llm_timeout_ms: config.timeout.as_millis() as u64,
            agents_dir: &config.agents_folder,
            store_dir: &config.places.store,
            env_file: config.env.file.as_deref(),
            local_meetings: match upkeep.cli_path(AgentCli::Claude) {
                Ok(path) => format!("available ({path})"),
                Err(missing) => missing.to_string(),
            },
            active_local_meetings: active(Kind::Local),
            active_api_meetings: active(Kind::Meeting),
            active_collaborations: active(Kind::Collab),
            env_keys: config.env.names().filter(|name| is_our_variable(name)).collect(),
            warnings: &config.warnings,
        })
    }
}

/// Whether it starts with our own prefix, or as the variable for some provider's URL does.
fn is_our_variable(name: &str) -> bool {
    let Some((prefix, _)) = name.split_once('_') else { return false };
    let mut variables =
        Provider::ALL.into_iter().filter(|it| it.api().is_some()).flat_map(Provider::url_variables);
    prefix == "ROUNDTABLE" || variables.any(|it| it.split('_').next() == Some(prefix))
}

/// What the server can do, or what its manual says of a topic.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Capabilities {
    Overview(Box<ServerOverview>),
    Manual { sections: Vec<ManualSection> },
}

#[derive(Clone, Serialize)]
pub struct ServerOverview {
    pub version: &'static str,
    pub store_format: u32,
    pub protocol_versions: Vec<String>,
    pub you: Identity,
    /// By toolset and tool, what it may do.
    pub tools: Keyed<Keyed<ToolAccess>>,
    pub switched_off: Vec<SwitchedOff>,
    pub failed_to_load: Vec<String>,
    pub manual: Vec<&'static str>,
}

#[derive(Clone, Serialize)]
pub struct Identity {
    pub user: String,
    pub agent: String,
    pub role: Option<Role>,
}

impl Identity {
    pub fn of(Caller { actor, role, .. }: &Caller) -> Self {
        Self { user: actor.user.clone(), agent: actor.agent.clone(), role: *role }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolAccess {
    Read,
    Write,
    Destructive,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum SwitchedOff {
    Toolset {
        toolset: &'static str,
        why: &'static str,
        purpose: &'static str,
        tools: Vec<&'static str>,
    },
    Provider {
        provider: Provider,
        why: String,
    },
}

#[derive(Clone, Serialize)]
pub struct ManualSection {
    pub page: &'static str,
    pub heading: &'static str,
    pub text: String,
}

/// One line of `roundtable models`.
#[derive(Clone, Serialize)]
pub struct ModelRow {
    /// As a seat is written.
    pub seat: String,
    provider: &'static str,
    model: String,
    pub default: bool,
    pub aliases: Vec<String>,
    pub window: Option<u32>,
    pub max_output: Option<u32>,
    pub input_usd_per_million: Option<f64>,
    pub output_usd_per_million: Option<f64>,
}

impl ModelRow {
    /// Those whose seat or alias has `filter` in it.
    pub fn all(engine: &Engine, filter: &str) -> Vec<Self> {
        let filter = filter.trim().to_lowercase();
        let rows = engine.upkeep.models().into_iter().map(Self::of);
        rows.filter(|row| {
            row.aliases.iter().chain([&row.seat]).any(|it| it.to_lowercase().contains(&filter))
        })
        .collect()
    }

    fn of(Seatable { offer, aliases }: Seatable) -> Self {
        let (input_usd_per_million, output_usd_per_million) = offer.price.unzip();
        Self {
            seat: offer.target.to_string(),
            provider: offer.target.provider.name(),
            model: offer.target.model,
            default: offer.is_default,
            aliases,
            window: offer.window,
            max_output: offer.max_output,
            input_usd_per_million,
            output_usd_per_million,
        }
    }
}
