//! Wakes an idle Codex window, by queueing a message for its conversation.

use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use ulid::Ulid;

use super::connection::Connection;
use crate::base::identity::Actor;
use crate::base::text;
use crate::child;
use crate::engine::{Engine, Error, Result, Sleeper};

/// Codex sends it in the `_meta` of every tool call.
pub const TURN: &str = "x-codex-turn-metadata";
const PATIENCE: Duration = Duration::from_secs(30);

/// The conversation that a call comes from, if a person has it open.
pub fn thread_of(turn: &Value) -> Option<&str> {
    // A message for `codex exec` would wait until someone resumes it.
    let is_a_window = turn["turn_trigger"] != "exec"
        && turn["thread_source"].as_str().is_none_or(|source| source == "user");
    let is_an_id =
        |id: &&str| id.len() <= 64 && id.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-');
    turn["thread_id"].as_str().filter(is_an_id).filter(|_| is_a_window)
}

pub fn is_subagent(turn: &Value) -> bool {
    turn["thread_source"] == "subagent"
}

impl Sleeper for Weak<Connection> {
    fn actor(&self) -> Option<Actor> {
        Some(self.upgrade()?.as_present().actor)
    }

    fn has_heard_of(&self, id: Ulid) -> bool {
        self.upgrade().is_none_or(|connection| connection.has_been_told(id))
    }
}

/// Until the server stops. A failure ends it, and the client is told with its next result.
pub fn keep_waking(engine: &Arc<Engine>, connection: &Arc<Connection>) {
    let (engine, caller) = (engine.clone(), connection.caller(CancellationToken::new()));
    let connection = Arc::downgrade(connection);
    tokio::task::spawn_blocking(move || {
        let watch = || -> Result<()> {
            while let Some(notice) = engine.inboxes.await_wake(&caller, &connection)? {
                if let Some(thread) = connection.upgrade().and_then(|it| it.codex_thread()) {
                    queue(&engine, &thread, &notice)?;
                }
            }
            Ok(())
        };
        if let (Err(error), Some(connection)) = (watch(), connection.upgrade()) {
            connection.stop_waking(format!("A wake-up failed: {error}"));
        }
    });
}

fn queue(engine: &Engine, thread: &str, notice: &str) -> Result<()> {
    let failed = |why: &str| Error::Setup(format!("`codex queue` {}", text::one_line(why, 300)));
    let program = child::find(&engine.config, "codex")
        .ok_or_else(|| failed("was not found. Set ROUNDTABLE_CODEX_PATH."))?;
    let mut command = child::command(&engine.config, &program);
    command.args(["queue", &format!("--thread={thread}"), "--message", notice]);
    let deadline = tokio::time::Instant::now() + PATIENCE;
    match engine.runtime.block_on(child::run(command, b"", None, deadline)) {
        Ok(finished) if finished.status.success() => Ok(()),
        Ok(finished) => {
            Err(failed(&format!("said: {}", String::from_utf8_lossy(&finished.stderr.bytes))))
        }
        Err(error) => Err(failed(&format!("did not start: {error}"))),
    }
}
