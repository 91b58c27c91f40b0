//! Every provider, as a row of data. One that speaks a known wire format needs only a row here.

use super::registry::*;
use super::tuning::EFFORTS;

const LOW_TO_HIGH: &[&str] = &["low", "medium", "high"];
const LOW_TO_MAX: &[&str] = &["low", "medium", "high", "xhigh", "max"];
const LOW_HIGH_MAX: &[&str] = &["low", "high", "max"];
const OLLAMA_EFFORTS: &[&str] = &["none", "low", "medium", "high", "max"];

const CHAT: Dialect = Dialect {
    path: "/chat/completions",
    needs_stream_options: true,
    takes_max_completion_tokens: false,
    caching: Caching::Automatic,
    effort: EffortField::Flat,
    needs_reasoning_field: false,
};
const NEWER_CHAT: Dialect = Dialect { takes_max_completion_tokens: true, ..CHAT };
const OPENAI_CHAT: Wire =
    Wire::ChatCompletions(Dialect { caching: Caching::PromptCacheKey, ..NEWER_CHAT });

/// What a row's API is, unless it says otherwise.
const API: Api = Api {
    wire: Wire::ChatCompletions(CHAT),
    second_wire: None,
    is_imitated: false,
    claude_path: None,
    url_variables: &[],
    default_url: None,
    url_blank: None,
    bare_host: BareHost::AsWritten,
    takes_base_url: false,
    key: Key::Optional(&[]),
    key_header: None,
    token_variable: None,
    may_cut_prompt: false,
    remedies: Remedies { unreachable: None, unknown_model: None, context_full: None },
};

const ANTHROPIC: Api = Api {
    wire: Wire::Anthropic,
    key_header: Some("x-api-key"),
    // Ollama speaks this API too.
    may_cut_prompt: true,
    ..API
};

const GEMINI: Api = Api {
    wire: Wire::Gemini,
    key_header: Some("x-goog-api-key"),
    ..hosted(
        "https://generativelanguage.googleapis.com/v1beta",
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    )
};

const OLLAMA: Api = Api {
    wire: Wire::Ollama,
    url_variables: &["OLLAMA_URL", "OLLAMA_HOST"],
    default_url: Some("http://localhost:11434"),
    bare_host: BareHost::AsOllamaReadsIt,
    key: Key::Optional(&["OLLAMA_API_KEY"]),
    remedies: Remedies {
        unreachable: Some("Start it with `ollama serve`"),
        unknown_model: Some(
            "Fetch the model with `ollama pull`, or name one that `ollama list` shows.",
        ),
        context_full: Some(
            "Raise ROUNDTABLE_OLLAMA_NUM_CTX, send less context, or use a model with a larger \
             window.",
        ),
    },
    ..API
};

/// What `api` may be in the user's configuration file. Its URL and key come from there.
pub const OWN_APIS: &[(&str, Api)] = &[
    ("openai-chat", Api { may_cut_prompt: true, ..API }),
    ("openai-responses", Api { wire: Wire::Responses, ..API }),
    ("anthropic", ANTHROPIC),
    ("gemini", GEMINI),
    ("ollama", OLLAMA),
];

/// What a row is, unless it says otherwise.
const ROW: ProviderRow = ProviderRow {
    name: "",
    label: "",
    transport: Transport::Live,
    model: "",
    model_variable: None,
    aliases: &[],
    model_prefix: "",
    efforts: &[],
    ignores_temperature_while_reasoning: false,
    takes_schema_beside_tools: false,
    serves_claude: false,
    resells: None,
    billing: Billing::ByTokens,
    preference: Some(Preference::Configured),
    is_original: true,
};

/// It is stored like any other, but nobody can choose it for a persona.
pub(super) const LIVE: ProviderRow = ProviderRow {
    name: "live",
    label: "A live seat",
    billing: Billing::Free,
    preference: None,
    ..ROW
};

/// Each of the user's own endpoints has this row under its own name.
pub(super) const OWN: ProviderRow = ProviderRow {
    transport: Transport::Own,
    efforts: &EFFORTS,
    preference: Some(Preference::OwnEndpoint),
    is_original: false,
    ..ROW
};

/// A vendor's Chat Completions API.
const fn hosted(url: &'static str, keys: &'static [&'static str]) -> Api {
    Api {
        default_url: Some(url),
        bare_host: BareHost::TakesDefaultPath,
        key: Key::Required(keys),
        ..API
    }
}

const fn preset(
    name: &'static str,
    label: &'static str,
    model: &'static str,
    efforts: &'static [&'static str],
    api: Api,
) -> ProviderRow {
    ProviderRow {
        name,
        label,
        transport: Transport::Http(api),
        model,
        efforts,
        preference: Some(Preference::PresetKey),
        is_original: false,
        ..ROW
    }
}

/// A server that people run themselves.
const fn local(
    name: &'static str,
    label: &'static str,
    url: &'static str,
    keys: &'static [&'static str],
) -> ProviderRow {
    let wire = Wire::ChatCompletions(Dialect { effort: EffortField::FlatOrTemplateOff, ..CHAT });
    let api = Api { wire, key: Key::Optional(keys), may_cut_prompt: true, ..hosted(url, &[]) };
    ProviderRow {
        billing: Billing::Free,
        preference: Some(Preference::Listening),
        ..preset(name, label, "", &EFFORTS, api)
    }
}

pub(super) const ROWS: &[ProviderRow] = &[
    ProviderRow {
        name: "anthropic",
        takes_schema_beside_tools: true,
        label: "Anthropic",
        transport: Transport::Http(Api {
            default_url: Some("https://api.anthropic.com"),
            key: Key::Required(&["ANTHROPIC_API_KEY"]),
            token_variable: Some("ANTHROPIC_AUTH_TOKEN"),
            ..ANTHROPIC
        }),
        model: "claude-opus-5-6",
        aliases: &[
            ("fable", "claude-fable-5-2"),
            ("opus", "claude-opus-5-6"),
            ("sonnet", "claude-sonnet-5-6"),
            ("haiku", "claude-haiku-5-5"),
        ],
        efforts: LOW_TO_MAX,
        serves_claude: true,
        ..ROW
    },
    ProviderRow {
        name: "openai",
        takes_schema_beside_tools: true,
        label: "OpenAI",
        transport: Transport::Http(Api {
            wire: Wire::Responses,
            second_wire: Some(OPENAI_CHAT),
            is_imitated: true,
            default_url: Some("https://api.openai.com/v1"),
            key: Key::Required(&["OPENAI_API_KEY"]),
            ..API
        }),
        model: "gpt-6-luna",
        efforts: LOW_TO_MAX,
        ..ROW
    },
    ProviderRow {
        name: "together",
        label: "Together",
        transport: Transport::Http(Api {
            wire: Wire::ChatCompletions(Dialect {
                path: "/v1/chat/completions",
                needs_stream_options: false,
                ..CHAT
            }),
            default_url: Some("https://api-inference.together.ai"),
            key: Key::Required(&["TOGETHER_API_KEY"]),
            ..API
        }),
        model: "zai-org/GLM-5.3",
        efforts: &EFFORTS,
        ..ROW
    },
    ProviderRow {
        name: "replicate",
        label: "Replicate",
        transport: Transport::Http(Api {
            wire: Wire::Replicate,
            default_url: Some("https://api.replicate.com"),
            key: Key::Required(&["REPLICATE_API_TOKEN"]),
            ..API
        }),
        model: "qwen/qwen3-235b-a22b-instruct-2507",
        ..ROW
    },
    ProviderRow {
        name: "ollama",
        label: "Ollama",
        transport: Transport::Http(OLLAMA),
        model: "qwen3:14b",
        efforts: OLLAMA_EFFORTS,
        billing: Billing::Free,
        preference: Some(Preference::RunningLocally),
        ..ROW
    },
    ProviderRow {
        name: "openai_compatible",
        label: "OpenAI-compatible",
        transport: Transport::Http(Api {
            takes_base_url: true,
            key: Key::Optional(&["OPENAI_COMPATIBLE_API_KEY"]),
            may_cut_prompt: true,
            ..API
        }),
        model: "default",
        model_variable: Some("OPENAI_COMPATIBLE_MODEL"),
        efforts: &EFFORTS,
        ..ROW
    },
    ProviderRow {
        name: "claude",
        label: "The claude CLI",
        transport: Transport::Cli(AgentCli::Claude),
        model: CLI_DEFAULT_MODEL,
        efforts: LOW_TO_MAX,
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
        model: CLI_DEFAULT_MODEL,
        efforts: &EFFORTS,
        preference: None,
        ..ROW
    },
    ProviderRow {
        name: "gemini",
        label: "The gemini CLI",
        transport: Transport::Cli(AgentCli::Gemini),
        model: CLI_DEFAULT_MODEL,
        preference: None,
        ..ROW
    },
    ProviderRow {
        name: "embedded",
        label: "The embedded model",
        transport: Transport::Embedded,
        model: "HuggingFaceTB/SmolLM2-360M-Instruct",
        billing: Billing::Free,
        preference: Some(Preference::LastResort),
        ..ROW
    },
    ProviderRow {
        billing: Billing::Reported,
        ..preset(
            "openrouter",
            "OpenRouter",
            "openai/gpt-6-luna",
            &EFFORTS,
            Api {
                wire: Wire::ChatCompletions(Dialect {
                    caching: Caching::Gateway,
                    effort: EffortField::Nested,
                    ..CHAT
                }),
                ..hosted("https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"])
            },
        )
    },
    preset("google", "Google", "gemini-3.8-flash", &["low", "medium", "high", "xhigh"], GEMINI),
    preset(
        "groq",
        "Groq",
        "openai/gpt-oss-120b",
        LOW_TO_HIGH,
        Api {
            wire: Wire::ChatCompletions(NEWER_CHAT),
            ..hosted("https://api.groq.com/openai/v1", &["GROQ_API_KEY"])
        },
    ),
    ProviderRow {
        ignores_temperature_while_reasoning: true,
        ..preset(
            "deepseek",
            "DeepSeek",
            "deepseek-flash",
            &["none", "low", "high", "max"],
            Api {
                wire: Wire::ChatCompletions(Dialect {
                    effort: EffortField::FlatOrThinkingOff,
                    needs_reasoning_field: true,
                    ..CHAT
                }),
                ..hosted("https://api.deepseek.com", &["DEEPSEEK_API_KEY"])
            },
        )
    },
    ProviderRow {
        billing: Billing::Reported,
        ..preset(
            "xai",
            "xAI",
            "grok-4.7",
            &["low", "medium", "high", "xhigh"],
            hosted("https://api.x.ai/v1", &["XAI_API_KEY"]),
        )
    },
    preset(
        "mistral",
        "Mistral",
        "mistral-medium-latest",
        &["none", "high"],
        Api {
            wire: Wire::ChatCompletions(Dialect { needs_stream_options: false, ..CHAT }),
            ..hosted("https://api.mistral.ai/v1", &["MISTRAL_API_KEY"])
        },
    ),
    preset(
        "cerebras",
        "Cerebras",
        "gpt-oss-120b",
        LOW_TO_HIGH,
        Api {
            wire: Wire::ChatCompletions(NEWER_CHAT),
            ..hosted("https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"])
        },
    ),
    ProviderRow {
        model_prefix: "accounts/fireworks/models/",
        ..preset(
            "fireworks",
            "Fireworks",
            "glm-5p3",
            LOW_HIGH_MAX,
            hosted("https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"]),
        )
    },
    preset(
        "moonshot",
        "Moonshot",
        "kimi-k3.1-pro",
        LOW_HIGH_MAX,
        hosted("https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"]),
    ),
    ProviderRow {
        takes_schema_beside_tools: true,
        resells: Some("openai"),
        ..preset(
            "azure",
            "Azure OpenAI",
            "gpt-6-luna",
            LOW_TO_MAX,
            Api {
                wire: Wire::Responses,
                second_wire: Some(OPENAI_CHAT),
                url_variables: &[
                    "AZURE_BASE_URL",
                    "AZURE_OPENAI_BASE_URL",
                    "AZURE_OPENAI_ENDPOINT",
                ],
                url_blank: Some(UrlBlank { variables: &["AZURE_RESOURCE_NAME"], default: None }),
                ..hosted("https://{}.openai.azure.com/openai/v1", &["AZURE_OPENAI_API_KEY"])
            },
        )
    },
    ProviderRow {
        resells: Some("anthropic"),
        ..preset(
            "bedrock",
            "Bedrock",
            "global.anthropic.claude-sonnet-5-5",
            LOW_TO_MAX,
            Api {
                wire: Wire::ChatCompletions(NEWER_CHAT),
                second_wire: Some(Wire::Responses),
                claude_path: Some("/anthropic"),
                url_blank: Some(UrlBlank {
                    variables: &["AWS_REGION", "AWS_DEFAULT_REGION"],
                    default: Some("us-east-1"),
                }),
                ..hosted(
                    "https://bedrock-runtime.{}.amazonaws.com/openai/v1",
                    &["AWS_BEARER_TOKEN_BEDROCK"],
                )
            },
        )
    },
    local(
        "lmstudio",
        "LM Studio",
        "http://127.0.0.1:1234/v1",
        &["LM_API_TOKEN", "LMSTUDIO_API_KEY"],
    ),
    local("llamacpp", "llama.cpp", "http://127.0.0.1:9931/v1", &["LLAMA_API_KEY"]),
    local("vllm", "vLLM", "http://localhost:8000/v1", &["VLLM_API_KEY"]),
];

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_row_fills_in_what_has_no_default() {
        let mut names = HashSet::from([LIVE.name]);
        for row in ROWS {
            assert!(!row.name.is_empty() && names.insert(row.name), "{row:?}");
            assert!(!row.label.is_empty() && !matches!(row.transport, Transport::Live), "{row:?}");
            assert!(!row.model.is_empty() || row.billing == Billing::Free, "{row:?}");
            assert!(row.efforts.iter().all(|effort| EFFORTS.contains(effort)), "{row:?}");
        }
    }
}
