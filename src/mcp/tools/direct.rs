//! The tools that need no session: a bare model call, and a look at the configuration.

use serde_json::{Value, json};

use crate::engine::{Error, Result};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::params::{BASE_URL, MODEL, PROVIDER};
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{args, page};
use crate::model::registry::AgentCli;
use crate::model::{ChatMessage, MessageRole, Part, Provider};
use crate::provider::default_model;
use crate::report;
use crate::report::Object;
use crate::session::Kind;
use crate::setup::config::describe_key;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "chat_completion",
        description: "Send messages to a model with no persona or session (default provider openai). Costs one model call. Returns {content, model, provider, usage}. For a saved conversation use start_meeting.",
        params: &[
            Param::required("messages", Shape::ChatMessages, ""),
            PROVIDER,
            MODEL,
            BASE_URL,
            Param::optional("max_tokens", Shape::Number, ""),
            Param::optional("temperature", Shape::Number, "Not sent to anthropic"),
        ],
        effect: Effect::Spends,
        run: chat_completion,
    },
    Tool {
        name: "debug_env",
        description: "Return which keys (never their values), URLs, default models and folders are configured, and whether Ollama answers. Free. Use it when a provider fails.",
        params: &[],
        effect: Effect::Reads,
        run: debug_env,
    },
];

fn chat_completion(call: &Call) -> Result<String> {
    let messages = match call.args.json("messages").unwrap_or_default() {
        Value::Array(messages) => {
            messages.iter().enumerate().map(chat_message).collect::<Result<_>>()?
        }
        other => return Err(args::wrong("messages", "an array of {role, content}", &other)),
    };
    let (max_tokens, temperature) =
        (call.args.count("max_tokens")?, call.args.number("temperature")?);
    let (target, reply) =
        call.engine.runs.chat(&call.caller, messages, &call.models()?, max_tokens, temperature)?;
    let result = |content: &str| {
        report::pretty(report::object(json!({
            "content": content,
            "model": reply.model.as_ref().unwrap_or(&target.model),
            "provider": target.provider,
            "usage": reply.usage.map(|usage| json!({"inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens})),
            "truncated": reply.truncated.then_some(true),
        })))
    };
    let whole = result(&reply.text);
    // If it cannot be kept, the whole of it is better off with the caller than lost.
    if page::size(&whole) > page::RESULT_CHARS
        && !call.caller.is_remote()
        && let Ok(path) = call.engine.runs.keep_overflow(&reply.text)
    {
        call.caller
            .notify(format!("The content was shortened to fit. The whole of it is in {path}."));
        return Ok(result(page::head(&reply.text, page::RESULT_CHARS - 1000)));
    }
    Ok(whole)
}

fn chat_message((index, message): (usize, &Value)) -> Result<ChatMessage> {
    let role = match message["role"].as_str().map(str::to_ascii_lowercase).as_deref() {
        Some("system" | "developer") => Some(MessageRole::System),
        Some("user") => Some(MessageRole::User),
        Some("assistant") => Some(MessageRole::Assistant),
        _ => None,
    };
    let text = |text: &Value| Some(Part::Text(text.as_str()?.into()));
    let parts = match &message["content"] {
        Value::Array(parts) => parts.iter().map(|part| text(&part["text"])).collect(),
        content => text(content).map(|part| vec![part]),
    };
    role.zip(parts).map(|(role, parts)| ChatMessage { role, parts }).ok_or_else(|| {
        Error::Invalid(format!("messages[{index}] needs a `role` (system, user or assistant) and text as its `content`."))
    })
}

fn debug_env(call: &Call) -> Result<String> {
    call.caller.require(crate::token::Role::Manager)?;
    let (engine, config) = (&call.engine, &call.engine.config);
    let key = |name| describe_key(config.env.get(name));
    let url = |provider| engine.upkeep.provider_url(provider).unwrap_or_else(|| "NOT SET".into());
    let default_models: Object = Provider::ALL
        .iter()
        .map(|&provider| (provider.name().into(), default_model(&config.env, provider).into()))
        .collect();
    // This is the tool for when things are wrong, so a broken store must not fail it.
    let sessions = engine
        .sessions
        .list(&call.caller, &[])
        .inspect_err(|error| call.caller.notify(error.to_string()))
        .unwrap_or_default();
    let active = |kind| {
        sessions.iter().filter(|(overview, _)| overview.id.kind == kind && !overview.ended).count()
    };
    let is_ours = |name: &&str| is_our_variable(name);
    Ok(report::pretty(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "anthropic_api_key": key("ANTHROPIC_API_KEY"),
        "openai_api_key": key("OPENAI_API_KEY"),
        "together_api_key": key("TOGETHER_API_KEY"),
        "replicate_api_token": key("REPLICATE_API_TOKEN"),
        "openai_compatible": {"base_url": url(Provider::OPENAI_COMPATIBLE), "api_key": key("OPENAI_COMPATIBLE_API_KEY")},
        "ollama": {"url": url(Provider::OLLAMA), "reachable": engine.upkeep.is_ollama_reachable()},
        "default_provider": config.provider.unwrap_or(Provider::ANTHROPIC),
        "default_models": default_models,
        "max_tokens": config.max_tokens,
        "llm_timeout_ms": config.timeout.as_millis() as u64,
        "agents_dir": config.agents_folder,
        "store_dir": engine.config.places.store,
        "env_file": config.env.file,
        "local_meetings": engine.upkeep.cli_path(AgentCli::Claude).map_or_else(|missing| missing.to_string(), |path| format!("available ({path})")),
        "active_local_meetings": active(Kind::Local),
        "active_api_meetings": active(Kind::Meeting),
        "active_collaborations": active(Kind::Collab),
        "env_keys": config.env.names().filter(is_ours).collect::<Vec<_>>(),
        "warnings": config.warnings,
    })))
}

/// Whether it starts with our own prefix, or as the variable for some provider's URL does.
fn is_our_variable(name: &str) -> bool {
    let Some((prefix, _)) = name.split_once('_') else { return false };
    let mut apis = Provider::ALL.into_iter().filter_map(Provider::api);
    prefix == "ROUNDTABLE" || apis.any(|api| api.url_variable.split('_').next() == Some(prefix))
}
