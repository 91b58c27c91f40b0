//! One tool call, from its request to its result.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    ProgressNotificationParam, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, model};
use tokio::sync::mpsc;

use super::args::{Args, Param};
use super::call::{Call, CallProgress};
use super::connection::Connection;
use super::consent::Asked;
use super::tool::{Effect, Tool};
use super::{args, codex, consent, instructions, page, projects};
use crate::base::text;
use crate::engine::{Caller, Consent, Engine, Error, Result};
use crate::os::lock::locked;
use crate::session::Names;

/// Some hosts give up on a call that has been quiet for 30 s.
const HEARTBEAT: Duration = Duration::from_secs(5);
const MAX_NOTICES: usize = 10;

pub fn definition(tool: &Tool, connection: &Connection, names: &Names) -> model::Tool {
    let hints = ToolAnnotations::new();
    let writes = |destructive, open_world| {
        hints.clone().read_only(false).destructive(destructive).open_world(open_world)
    };
    let annotations = match tool.effect {
        Effect::Reads => hints.clone().read_only(true).open_world(false),
        Effect::ReadsOutside => hints.clone().read_only(true).open_world(true),
        Effect::Appends => writes(false, false),
        Effect::Sets => writes(false, false).idempotent(true),
        Effect::Spends => writes(false, true),
        Effect::Discards => writes(true, false).idempotent(true),
        Effect::Ends => writes(true, true),
    };
    let listed: Vec<Param> = tool
        .params
        .iter()
        .copied()
        .chain(projects::param_of(tool))
        .filter(|param| param.toolset.is_none_or(|name| connection.has_toolset(name)))
        .collect();
    model::Tool::new(tool.name, tool.description, args::schema(&listed, names))
        .with_annotations(annotations)
}

pub async fn answer(
    engine: &Arc<Engine>,
    connection: &Arc<Connection>,
    mut request: CallToolRequestParams,
    caller: Caller,
    context: &RequestContext<RoleServer>,
) -> CallToolResponse {
    let checked = find(connection, &request.name).and_then(|tool| {
        let mut values = request.arguments.take().unwrap_or_default();
        let project = projects::take_named(tool, connection, &mut values)?;
        Ok((tool, project, Args::new(values, tool.params)?))
    });
    let (tool, project, args) = match checked {
        Ok(checked) => checked,
        Err(error) => return result(engine, Err(error), Vec::new()).into(),
    };
    let images = Arc::new(Mutex::new(Vec::new()));
    // The tool runs on a thread of its own, so it outlives a cancelled request and a panic in it is only an error.
    let run = async |consent| {
        args.ignored().into_iter().for_each(|notice| caller.notify(notice));
        if tool.effect == Effect::Spends {
            connection.take_warnings().iter().for_each(|warning| caller.notify(warning));
        }
        let (progress_updates, taken) = mpsc::unbounded_channel();
        let mut caller = caller.clone();
        caller.consent = consent;
        let project = project.clone();
        let mut call = Call {
            engine: engine.clone(),
            connection: connection.clone(),
            caller,
            args: args.clone(),
            is_from_subagent: context.meta.get(codex::TURN).is_some_and(codex::is_subagent),
            progress_updates,
            images: images.clone(),
        };
        let running = engine.blocking(move |_| {
            if let Some(name) = project {
                call.engine = crate::projects::sibling(&call.engine, &call.caller, &name)?;
                // Its sessions are not among those that this connection has used.
                call.caller.used = Default::default();
            }
            let result = (tool.run)(&call);
            call.connection.stay_present();
            if !call.is_from_subagent
                && let Some(news) = call.connection.take_news()
            {
                call.caller.notify_first(news);
            }
            result
        });
        send_progress(context, tool.name, taken).await;
        running.await
    };
    let mut outcome = run(Consent::Unasked).await;
    if let Err(Error::NeedsConsent(question)) = &outcome {
        let asked = match consent::answer_in(&request) {
            Some(is_yes) => Asked::Answered(is_yes),
            None => consent::ask(context, question).await,
        };
        match asked {
            Asked::Answered(true) => outcome = run(Consent::Given).await,
            Asked::Answered(false) => {
                outcome = Err(Error::Denied(
                    "The user did not confirm, so nothing was changed. Do not try again unless \
                     they ask."
                        .into(),
                ))
            }
            Asked::Deferred(request) => return (*request).into(),
            Asked::Impossible => outcome = run(Consent::Unobtainable).await,
        }
    }
    caller
        .tell_of_names(&outcome.as_ref().map_or_else(|error| error.to_string().into(), Cow::from));
    let mut notices = caller.take_notices();
    let advice = notices.iter().cloned().chain(outcome.as_ref().err().map(Error::to_string));
    let advice = Vec::from_iter(advice).join(" ");
    notices.extend(instructions::notice_of_missing_tool(connection, &advice));
    let mut result = result(engine, outcome, notices);
    result
        .content
        .extend(locked(&images).iter().map(|it| ContentBlock::image(it.base64(), it.kind.mime())));
    result.into()
}

fn find(connection: &Connection, name: &str) -> Result<&'static Tool> {
    connection.tools().find(|tool| tool.name == name).ok_or_else(|| {
        let name = text::one_line(name, 80);
        let near = text::near_names(&name, connection.tools().map(|tool| tool.name));
        let remedy = match (instructions::how_to_enable(connection, &name), near.first()) {
            (Some(how), _) => format!("Its toolset is off: {how}."),
            (None, Some(near)) => format!("Did you mean {near}?"),
            (None, None) => "List the tools to see their names.".into(),
        };
        Error::Invalid(format!("Unknown tool: {name}. {remedy}"))
    })
}

fn result(engine: &Engine, outcome: Result<String>, mut notices: Vec<String>) -> CallToolResult {
    if notices.len() > MAX_NOTICES {
        let left_out = notices.drain(MAX_NOTICES - 2..notices.len() - 1).count();
        notices.push(format!(
            "{left_out} more notices were left out; the command line shows them all."
        ));
    }
    let block = |text: String| ContentBlock::text(engine.config.secrets.scrub(text));
    let blocks = |first| std::iter::once(first).chain(notices).map(block).collect();
    match outcome {
        Ok(text) => CallToolResult::success(blocks(text)),
        // That text exists nowhere else.
        Err(error) if error.holds_a_reply() => {
            CallToolResult::error(blocks(format!("Error: {error}")))
        }
        Err(error) => CallToolResult::error(blocks(format!(
            "Error: {}",
            page::head(&error.to_string(), page::RESULT_CHARS)
        ))),
    }
}

/// Until the call drops its end of `progress_updates`.
async fn send_progress(
    context: &RequestContext<RoleServer>,
    tool: &str,
    mut progress_updates: mpsc::UnboundedReceiver<CallProgress>,
) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let mut latest = CallProgress { done: 0, total: None, message: format!("{tool} is running") };
    let mut repeats = 0.0;
    loop {
        match tokio::time::timeout(HEARTBEAT, progress_updates.recv()).await {
            Ok(None) => return,
            Ok(Some(next)) => {
                repeats = if next.done > latest.done { 0.0 } else { repeats };
                latest = next;
            }
            Err(_) => {}
        }
        // The number must rise with every notification, and stay short of the next turn.
        let progress = f64::from(latest.done) + repeats / (repeats + 10.0);
        repeats += 1.0;
        let mut notification =
            ProgressNotificationParam::new(token.clone(), progress).with_message(&latest.message);
        notification.total = latest.total.map(f64::from);
        super::trace_unsent(context.peer.notify_progress(notification).await);
    }
}
