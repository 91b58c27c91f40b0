//! What a provider's row says. The rows themselves are in `rows.rs`.

/// The model of a CLI that was told none.
pub const CLI_DEFAULT_MODEL: &str = "cli-default";

/// All that differs from one provider to the next.
#[derive(Debug, Clone, Copy)]
pub struct ProviderRow {
    /// As it is stored, and written in a seat.
    pub name: &'static str,
    /// As it starts a sentence.
    pub label: &'static str,
    pub transport: Transport,
    /// Empty if the server is to be asked which it has.
    pub model: &'static str,
    /// If it is not `ROUNDTABLE_<NAME>_MODEL`.
    pub model_variable: Option<&'static str>,
    /// Short names for models, each with the id that is sent.
    pub aliases: &'static [(&'static str, &'static str)],
    /// Put before a model's name that has no `/`.
    pub model_prefix: &'static str,
    /// The levels that it takes, where the catalogue does not know better of a model.
    pub efforts: &'static [&'static str],
    /// It accepts one then, and does nothing with it.
    pub ignores_temperature_while_reasoning: bool,
    /// Whether `sonnet` and its like, in a persona's frontmatter, mean anything to it.
    pub serves_claude: bool,
    /// It can hold an answer to a JSON schema, and still let the model call tools first.
    pub takes_schema_beside_tools: bool,
    /// The provider whose models it resells, if that is one.
    pub resells: Option<&'static str>,
    pub billing: Billing,
    /// `None` if it is used only when it is named.
    pub preference: Option<Preference>,
    /// Every build that writes format 1 knows it.
    pub is_original: bool,
}

/// How a request reaches a provider.
#[derive(Debug, Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "rows are static, and most are HTTP")]
pub enum Transport {
    Http(Api),
    /// An HTTP API that the user's configuration file describes.
    Own,
    /// A program that takes one prompt, not an API that takes messages.
    Cli(AgentCli),
    /// A model that runs in this process.
    Embedded,
    /// No model, but an agent or a person. Its "model" is their address.
    Live,
}

/// An HTTP API.
#[derive(Debug, Clone, Copy)]
pub struct Api {
    pub wire: Wire,
    /// Tried if the server turns `wire` down.
    pub second_wire: Option<Wire>,
    /// At any URL but the default, the second wire is tried first.
    pub is_imitated: bool,
    /// Where on the same host Claude's models are served, with Anthropic's API.
    pub claude_path: Option<&'static str>,
    /// Those that may move it, the first that is set. With none it is `<NAME>_BASE_URL`.
    pub url_variables: &'static [&'static str],
    pub default_url: Option<&'static str>,
    pub url_blank: Option<UrlBlank>,
    pub bare_host: BareHost,
    /// Whether a caller may name the URL. Its key then goes only to origins that are allowed.
    pub takes_base_url: bool,
    pub key: Key,
    /// The header for the key, if not `Authorization: Bearer`.
    pub key_header: Option<&'static str>,
    /// Holds a token that is sent as `Authorization: Bearer` if there is no key.
    pub token_variable: Option<&'static str>,
    /// Whether the server may be one that cuts a long prompt and says nothing.
    pub may_cut_prompt: bool,
    pub remedies: Remedies,
}

/// What fills the `{}` in a default URL, such as a region.
#[derive(Debug, Clone, Copy)]
pub struct UrlBlank {
    pub variables: &'static [&'static str],
    pub default: Option<&'static str>,
}

/// What a configured URL with no path means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BareHost {
    AsWritten,
    /// It gets the path of the default URL, as vendors' own clients give it.
    TakesDefaultPath,
    /// It may lack its scheme and port too.
    AsOllamaReadsIt,
}

/// The shape of requests and answers. Each has a file in `provider/wire/`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Anthropic,
    ChatCompletions(Dialect),
    Gemini,
    Ollama,
    Replicate,
    Responses,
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
    pub caching: Caching,
    pub effort: EffortField,
    /// Beside tools it wants `reasoning_content` in every assistant message.
    pub needs_reasoning_field: bool,
}

/// What a request must say to find its prompt in the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caching {
    Automatic,
    PromptCacheKey,
    /// `session_id` keeps one upstream, and Claude needs `cache_control`.
    Gateway,
}

/// Where a request has its effort.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EffortField {
    /// `reasoning_effort`.
    Flat,
    /// `reasoning.effort`.
    Nested,
    /// As `Flat`, but `none` is `thinking.type`.
    FlatOrThinkingOff,
    /// As `Flat`, but `none` is a setting of the chat template.
    FlatOrTemplateOff,
}

/// The variables that may hold a key, the first that is set. Their values are scrubbed from all
/// text, and kept from child processes.
#[derive(Debug, Clone, Copy)]
pub enum Key {
    Required(&'static [&'static str]),
    Optional(&'static [&'static str]),
}

/// What to tell the user to do, where a provider has better advice than the general one.
#[derive(Debug, Clone, Copy)]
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
    OwnEndpoint,
    /// Its key is often set for some other program, so what costs nothing more comes first.
    PresetKey,
    /// A server that answers on a well-known port.
    Listening,
    LastResort,
}

impl Api {
    /// All that may hold a key or a token for it.
    pub fn key_variables(&self) -> impl Iterator<Item = &'static str> + use<> {
        let (Key::Required(variables) | Key::Optional(variables)) = self.key;
        variables.iter().copied().chain(self.token_variable)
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
