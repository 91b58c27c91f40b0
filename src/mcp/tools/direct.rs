//! The tools that need no session: a bare model call, and a look at the configuration.

use serde_json::Value;

use crate::engine::{Error, ModelChoice, Result, Traced, Unnamed};
use crate::mcp::args::{Param, Shape};
use crate::mcp::call::Call;
use crate::mcp::params::{BASE_URL, EFFORT, MAX_TOKENS, MODEL, PROVIDER, TEMPERATURE};
use crate::mcp::tool::{Effect, Tool};
use crate::mcp::{args, page};
use crate::model::{ChatMessage, MessageRole, Part, Provider};
use crate::report;
use crate::report::run::Completion;
use crate::report::setup::Environment;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "chat_completion",
        description: "Send messages to a model with no persona or session. Costs one model \
                      call. Returns {content, model, provider, usage}. For a saved conversation \
                      use start_meeting.",
        params: &[
            Param::required("messages", Shape::ChatMessages, ""),
            PROVIDER,
            MODEL,
            BASE_URL,
            MAX_TOKENS,
            TEMPERATURE,
            EFFORT,
        ],
        effect: Effect::Spends,
        run: chat_completion,
    },
    Tool {
        name: "debug_env",
        description: "Return which keys (never their values), URLs, default models and folders \
                      are configured, and whether Ollama answers. Free. Use it when a provider \
                      fails.",
        params: &[],
        effect: Effect::Reads,
        run: |call| Ok(report::pretty(Environment::of(&call.engine, &call.caller)?)),
    },
];

fn chat_completion(call: &Call) -> Result<String> {
    let messages = match &*call.args.json("messages")?.unwrap_or_default() {
        Value::Array(messages) => {
            messages.iter().enumerate().map(chat_message).collect::<Result<_>>()?
        }
        other => return Err(args::wrong("messages", "an array of {role, content}", other)),
    };
    let models = ModelChoice { unnamed: Unnamed::Prefer(Provider::OPENAI), ..call.models()? };
    let (target, reply) = call.engine.runs.chat(&call.caller, messages, &models)?;
    let mut result = Completion::of(&target, &reply);
    let whole = report::pretty(&result);
    // If it cannot be kept, the whole of it is better off with the caller than lost.
    if page::size(&whole) > page::RESULT_CHARS
        && !call.caller.is_remote()
        && let Some(path) =
            call.engine.runs.keep_overflow(&reply.text).traced("a long reply is sent whole")
    {
        call.caller
            .notify(format!("The content was shortened to fit. The whole of it is in {path}."));
        result.content = page::head(&reply.text, page::RESULT_CHARS - 1000);
        return Ok(report::pretty(result));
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
        Error::Invalid(format!(
            "messages[{index}] needs a `role` (system, user or assistant) and text as its \
             `content`."
        ))
    })
}
