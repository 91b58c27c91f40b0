//! Every provider, as a row of data. One that speaks a known wire format needs only a row here,
//! and its prices in `provider/prices.toml`.

/// The model of a CLI that was told none.
pub const CLI_DEFAULT_MODEL: &str = "cli-default";

/// All that differs from one provider to the next.
#[derive(Debug)]
pub struct ProviderRow {
    /// As it is stored, and written in a seat.
    pub name: &'static str,
    /// As it starts a sentence.
    pub label: &'static str,
    pub transport: Transport,
    /// The variable that sets its model, and that model's default.
    pub model: Option<(&'static str, &'static str)>,
    /// Short names for models, each with the id that is sent.
    pub aliases: &'static [(&'static str, &'static str)],
    pub takes_effort: bool,
    /// Whether `sonnet` and its like, in a persona's frontmatter, mean anything to it.
    pub serves_claude: bool,
    pub billing: Billing,
    /// `None` if it is used only when it is named.
    pub preference: Option<Preference>,
}

/// How a request reaches a provider.
#[derive(Debug)]
pub enum Transport {
    Http(Api),
    /// A program that takes one prompt, not an API that takes messages.
    Cli(AgentCli),
    /// A model that runs in this process.
    Embedded,
    /// No model, but an agent or a person. Its "model" is their address.
    Live,
}

/// An HTTP API.
#[derive(Debug)]
pub struct Api {
    pub wire: Wire,
    pub url_variable: &'static str,
    pub default_url: Option<&'static str>,
    /// Read if `url_variable` is not set. Where there is one, both may hold a bare `host:port`.
    pub host_variable: Option<&'static str>,
    /// Whether a caller may name the URL. Its key then goes only to origins that are allowed.
    pub takes_base_url: bool,
    pub key: Key,
    /// The header for the key, if not `Authorization: Bearer`.
    pub key_header: Option<&'static str>,
    /// Whether the server may be one that cuts a long prompt and says nothing.
    pub may_cut_prompt: bool,
    pub remedies: Remedies,
}

/// The shape of requests and answers. Each has a file in `provider/wire/`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Anthropic,
    ChatCompletions(Dialect),
    Ollama,
    Replicate,
}

/// How a server's Chat Completions differs from another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    /// After the base URL.
    pub path: &'static str,
    /// It reports usage only if `stream_options` asks for it.
    pub needs_stream_options: bool,
    /// In place of `max_tokens`.
    pub takes_max_completion_tokens: bool,
    pub takes_cache_key: bool,
}

/// The variable that holds a key. Its value is scrubbed from all text, and kept from every child
/// process.
#[derive(Debug, Clone, Copy)]
pub enum Key {
    Required(&'static str),
    Optional(&'static str),
    None,
}

/// What to tell the user to do, where a provider has better advice than the general one.
#[derive(Debug)]
pub struct Remedies {
    pub unreachable: Option<&'static str>,
    pub unknown_model: Option<&'static str>,
    pub context_full: Option<&'static str>,
}

/// Each has a file in `provider/cli/`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AgentCli {
    Claude,
    Codex,
    Gemini,
}

/// Where the cost of a call comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Billing {
    /// Its tokens and a price table, unless the answer says.
    ByTokens,
    /// Every answer says.
    Reported,
    /// It runs on the user's own hardware, or not at all.
    Free,
}

/// When the user names no provider, the first usable one is taken: in this order, then by row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Preference {
    Configured,
    LoggedIn,
    RunningLocally,
    LastResort,
}

const CHAT_COMPLETIONS: Dialect = Dialect {
    path: "/chat/completions",
    needs_stream_options: true,
    takes_max_completion_tokens: false,
    takes_cache_key: false,
};

/// What a row's API is, unless it says otherwise.
const API: Api = Api {
    wire: Wire::ChatCompletions(CHAT_COMPLETIONS),
    url_variable: "",
    default_url: None,
    host_variable: None,
    takes_base_url: false,
    key: Key::None,
    key_header: None,
    may_cut_prompt: false,
    remedies: Remedies { unreachable: None, unknown_model: None, context_full: None },
};

/// What a row is, unless it says otherwise.
const ROW: ProviderRow = ProviderRow {
    name: "",
    label: "",
    transport: Transport::Live,
    model: None,
    aliases: &[],
    takes_effort: false,
    serves_claude: false,
    billing: Billing::ByTokens,
    preference: Some(Preference::Configured),
};

/// It is stored like any other, but nobody can choose it for a persona.
pub(super) const LIVE: ProviderRow = ProviderRow {
    name: "live",
    label: "A live seat",
    billing: Billing::Free,
    preference: None,
    ..ROW
};

pub(super) const ROWS: &[ProviderRow] = &[
    ProviderRow {
        name: "anthropic",
        label: "Anthropic",
        transport: Transport::Http(Api {
            wire: Wire::Anthropic,
            url_variable: "ANTHROPIC_BASE_URL",
            default_url: Some("https://api.anthropic.com"),
            key: Key::Required("ANTHROPIC_API_KEY"),
            key_header: Some("x-api-key"),
            // Ollama speaks this API too.
            may_cut_prompt: true,
            ..API
        }),
        model: Some(("ROUNDTABLE_ANTHROPIC_MODEL", "claude-opus-5")),
        aliases: &[
            ("opus", "claude-opus-5"),
            ("sonnet", "claude-sonnet-5"),
            ("haiku", "claude-haiku-5-5"),
        ],
        takes_effort: true,
        serves_claude: true,
        ..ROW
    },
    ProviderRow {
        name: "openai",
        label: "OpenAI",
        transport: Transport::Http(Api {
            wire: Wire::ChatCompletions(Dialect {
                takes_max_completion_tokens: true,
                takes_cache_key: true,
                ..CHAT_COMPLETIONS
            }),
            url_variable: "OPENAI_BASE_URL",
            default_url: Some("https://api.openai.com/v1"),
            key: Key::Required("OPENAI_API_KEY"),
            ..API
        }),
        model: Some(("ROUNDTABLE_OPENAI_MODEL", "gpt-5.6-luna")),
        takes_effort: true,
        ..ROW
    },
    ProviderRow {
        name: "together",
        label: "Together",
        transport: Transport::Http(Api {
            wire: Wire::ChatCompletions(Dialect {
                path: "/v1/chat/completions",
                needs_stream_options: false,
                ..CHAT_COMPLETIONS
            }),
            url_variable: "TOGETHER_BASE_URL",
            default_url: Some("https://api-inference.together.ai"),
            key: Key::Required("TOGETHER_API_KEY"),
            ..API
        }),
        model: Some(("ROUNDTABLE_TOGETHER_MODEL", "zai-org/GLM-5.3")),
        takes_effort: true,
        ..ROW
    },
    ProviderRow {
        name: "replicate",
        label: "Replicate",
        transport: Transport::Http(Api {
            wire: Wire::Replicate,
            url_variable: "REPLICATE_BASE_URL",
            default_url: Some("https://api.replicate.com"),
            key: Key::Required("REPLICATE_API_TOKEN"),
            ..API
        }),
        model: Some(("ROUNDTABLE_REPLICATE_MODEL", "qwen/qwen3-235b-a22b-instruct-2507")),
        ..ROW
    },
    ProviderRow {
        name: "ollama",
        label: "Ollama",
        transport: Transport::Http(Api {
            wire: Wire::Ollama,
            url_variable: "OLLAMA_URL",
            default_url: Some("http://localhost:11434"),
            host_variable: Some("OLLAMA_HOST"),
            remedies: Remedies {
                unreachable: Some("Start it with `ollama serve`"),
                unknown_model: Some(
                    "Fetch the model with `ollama pull`, or name one that `ollama list` shows.",
                ),
                context_full: Some(
                    "Raise ROUNDTABLE_OLLAMA_NUM_CTX, send less context, or use a model with a \
                     larger window.",
                ),
            },
            ..API
        }),
        model: Some(("ROUNDTABLE_OLLAMA_MODEL", "qwen3:14b")),
        billing: Billing::Free,
        preference: Some(Preference::RunningLocally),
        ..ROW
    },
    ProviderRow {
        name: "openai_compatible",
        label: "OpenAI-compatible",
        transport: Transport::Http(Api {
            url_variable: "OPENAI_COMPATIBLE_BASE_URL",
            takes_base_url: true,
            key: Key::Optional("OPENAI_COMPATIBLE_API_KEY"),
            may_cut_prompt: true,
            ..API
        }),
        model: Some(("OPENAI_COMPATIBLE_MODEL", "default")),
        ..ROW
    },
    ProviderRow {
        name: "claude",
        label: "The claude CLI",
        transport: Transport::Cli(AgentCli::Claude),
        model: Some(("ROUNDTABLE_CLAUDE_MODEL", CLI_DEFAULT_MODEL)),
        takes_effort: true,
        serves_claude: true,
        billing: Billing::Reported,
        preference: Some(Preference::LoggedIn),
        ..ROW
    },
    // These two cannot be trusted to say whether they have a login, so neither is ever chosen.
    ProviderRow {
        name: "codex",
        label: "The codex CLI",
        transport: Transport::Cli(AgentCli::Codex),
        model: Some(("ROUNDTABLE_CODEX_MODEL", CLI_DEFAULT_MODEL)),
        takes_effort: true,
        preference: None,
        ..ROW
    },
    ProviderRow {
        name: "gemini",
        label: "The gemini CLI",
        transport: Transport::Cli(AgentCli::Gemini),
        model: Some(("ROUNDTABLE_GEMINI_MODEL", CLI_DEFAULT_MODEL)),
        preference: None,
        ..ROW
    },
    ProviderRow {
        name: "embedded",
        label: "The embedded model",
        transport: Transport::Embedded,
        model: Some(("ROUNDTABLE_EMBEDDED_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")),
        billing: Billing::Free,
        preference: Some(Preference::LastResort),
        ..ROW
    },
];

impl Api {
    pub fn key_variable(&self) -> Option<&'static str> {
        match self.key {
            Key::Required(variable) | Key::Optional(variable) => Some(variable),
            Key::None => None,
        }
    }

    /// The variable without which it cannot be used, if there is one.
    pub fn required_variable(&self) -> Option<&'static str> {
        match (self.key, self.default_url) {
            (Key::Required(variable), _) => Some(variable),
            (_, None) => Some(self.url_variable),
            (_, Some(_)) => None,
        }
    }
}

impl AgentCli {
    /// Whether it takes a system prompt without losing what it knows of its own tools.
    pub fn takes_system_prompt(self) -> bool {
        match self {
            Self::Claude => true,
            Self::Codex | Self::Gemini => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_row_fills_in_what_has_no_default() {
        let mut names = HashSet::from([LIVE.name]);
        for row in ROWS {
            assert!(!row.name.is_empty() && names.insert(row.name), "{row:?}");
            assert!(!row.label.is_empty() && row.model.is_some(), "{row:?}");
            match &row.transport {
                Transport::Http(api) => assert!(!api.url_variable.is_empty(), "{row:?}"),
                other => assert!(!matches!(other, Transport::Live), "{row:?}"),
            }
        }
    }
}
