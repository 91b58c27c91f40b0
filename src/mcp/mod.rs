//! The MCP face: parse a request, call the engine, shape the result. rmcp's types stay in here.

mod args;
mod call;
mod calls;
mod capabilities;
mod codex;
mod connection;
mod consent;
pub mod http;
mod inbox;
mod instructions;
mod line;
mod output;
mod page;
mod params;
mod projects;
mod prompts;
mod resources;
mod runs;
mod server;
mod stdio;
mod subscriptions;
mod tool;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use connection::Connection;
use rmcp::ServiceExt;
use server::Server;
use stdio::Stdio;

use crate::engine::{Caller, Engine, Result, Venue};
use crate::report::setup::Capabilities;

/// For a client that has stopped reading.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

/// Serves one client until its input ends or the engine shuts down.
pub async fn serve_stdio(engine: Arc<Engine>, agent: Option<String>, warn: impl Fn(&str)) {
    let toolsets = tool::enabled(tools::TOOLSETS, &engine.config.env, &warn);
    let shutdown = engine.runtime.shutdown().clone();
    engine.triggers.serve(Venue::Local);
    let (transport, output) = Stdio::open(shutdown.clone());
    let connection = Arc::new(Connection::new(engine.clone(), toolsets, agent));
    match Server::new(engine, connection.clone()).serve(transport).await {
        Ok(service) => {
            if let Err(error) = service.waiting().await {
                tracing::warn!(is_panic = error.is_panic(), "the MCP service broke down");
            }
        }
        // Input that ends before the first request is a host probing, not a failure.
        Err(_) if shutdown.is_cancelled() => {}
        Err(error) => warn(&format!("The MCP handshake failed: {error}")),
    }
    connection.leave();
    if tokio::time::timeout(FLUSH_PATIENCE, output.flushed()).await.is_err() {
        tracing::warn!("the client did not read the last results");
    }
}

/// What a server with this configuration would answer to `capabilities_get`.
pub fn capabilities(engine: &Engine, caller: &Caller, topic: &str) -> Result<Capabilities> {
    capabilities::describe(
        engine,
        caller,
        &tool::enabled(tools::TOOLSETS, &engine.config.env, |warning| caller.notify(warning)),
        topic,
    )
}

/// A value for `ROUNDTABLE_TOOLSETS`, if each of its names is known.
pub fn parse_toolsets(list: &str) -> Result<String, String> {
    let names = Vec::from_iter(list.split(',').map(|name| name.trim().to_ascii_lowercase()));
    match names.iter().find(|name| !tool::is_known(tools::TOOLSETS, name)) {
        Some(_) => Err(tool::advice(tools::TOOLSETS)),
        None => Ok(names.join(",")),
    }
}

pub fn toolset_problems(engine: &Engine) -> Vec<String> {
    let mut problems = Vec::new();
    tool::enabled(tools::TOOLSETS, &engine.config.env, |problem| problems.push(problem.to_owned()));
    problems
}

/// A notification is only a hint, and its client may have gone.
fn trace_unsent<T, E: std::fmt::Display>(sent: Result<T, E>) {
    if let Err(error) = sent {
        tracing::debug!(%error, "notification not sent");
    }
}
