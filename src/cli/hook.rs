//! `inbox --hook` and `inbox --wake`: what Claude Code runs, to tell its agent of news.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::time::Duration;

use serde_json::{Value, json};
use ulid::Ulid;

use super::Shell;
use super::terminal::{PLAIN, tell};
use crate::base::identity::Actor;
use crate::base::text;
use crate::collection::IdKind;
use crate::engine::{Result, Window};
use crate::report;

/// A host writes its hook's input at once; a pipe that stays silent is not from one.
const INPUT_PATIENCE: Duration = Duration::from_millis(300);
const CLIENT: &str = "claude-code";
const MOST_LINES: usize = 10;

impl Shell {
    fn window_of(&self, input: &Value) -> Window {
        let env = &self.engine.config.env;
        Window {
            id: input["session_id"].as_str().or(env.get("CLAUDE_CODE_SESSION_ID")).map(Into::into),
            host_pid: env.get("CLAUDE_PID").and_then(|pid| pid.parse().ok()),
        }
    }

    fn actor_in(&self, window: &Window) -> Actor {
        if self.named_agent.is_some() {
            return self.caller.actor.clone();
        }
        let configured = || self.engine.config.env.get("ROUNDTABLE_AGENT").unwrap_or(CLIENT).into();
        let agent = self.engine.inboxes.window_name(window, "").unwrap_or_else(configured);
        Actor { agent, ..self.caller.actor.clone() }
    }

    pub(super) fn hook(&mut self) -> Result<()> {
        let input = hook_input();
        let window = self.window_of(&input);
        self.caller.actor = self.actor_in(&window);
        if is_subagent(&input) {
            // The server cannot tell its calls from its parent's, and took the window to be told.
            self.engine.inboxes.mark_untold(&self.caller.actor, &window, &ids_returned(&input));
            return Ok(());
        }
        // A conversation that is resumed or compacted is not a new one.
        let is_fresh = input["hook_event_name"] == "SessionStart"
            && !matches!(input["source"].as_str(), Some("resume" | "compact"));
        if let Some(note) =
            is_fresh.then(|| self.engine.notes.take_after_restart(&self.caller)).flatten()
        {
            let agent = &self.caller.actor.agent;
            self.out.line(
                PLAIN,
                &format!(
                    "Before this conversation began, you ({agent}) left yourself this note:\n\n{note}\n"
                ),
            );
        }
        let (news, reader) =
            (self.engine.inboxes.news_for(&self.caller, &window)?, &self.caller.actor);
        if news.is_empty() {
            return Ok(());
        }
        let signals = news.signals.iter().map(|it| {
            (IdKind::Signal.show(it.signal.id), &it.signal.sender, it.previews.join(" | "))
        });
        let mail = news.mail.iter().map(|it| {
            (IdKind::Message.show(it.id), &it.sender, format!("{} {}", it.subject, it.body))
        });
        let mut text = format!(
            "New in the roundtable inbox of {}: {}. Call inbox_wait, or inbox, for all of it.",
            reader.agent,
            report::inbox::summary(&news, reader)
        );
        for (id, sender, preview) in signals.chain(mail).take(MOST_LINES) {
            text += &format!(
                "\n- {}",
                text::one_line(&format!("{id} from {}: {preview}", sender.as_seen_by(reader)), 300)
            );
        }
        // Only some events show a hook's plain output to the model.
        match input["hook_event_name"].as_str() {
            Some("Stop") => self.out.json_line(json!({"decision": "block", "reason": text})),
            Some(event @ ("PreToolUse" | "PostToolUse")) => {
                self.out.json_line(json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}));
            }
            _ => self.out.line(PLAIN, &text),
        }
        Ok(())
    }

    pub(super) fn wake(&mut self) -> Result<()> {
        let config = &self.engine.config;
        if config.wakes_per_hour == 0 {
            tell(
                "Wake-ups are off. They need ROUNDTABLE_WAKE=1 in roundtable's .env, and a limit above 0.",
            );
            return Ok(());
        }
        // `claude -p` and the SDK wait for every hook, so this one would hang them.
        let is_scripted =
            config.env.get("CLAUDE_CODE_ENTRYPOINT").is_some_and(|it| it.starts_with("sdk"));
        let input = hook_input();
        if is_scripted || is_subagent(&input) {
            return Ok(());
        }
        let window = self.window_of(&input);
        let (inboxes, actor) = (&self.engine.inboxes, || self.actor_in(&window));
        let Some(sleeper) = inboxes.watch_window(&window, &actor)? else { return Ok(()) };
        let notice = inboxes.await_wake(&self.caller, &sleeper)?;
        drop(sleeper);
        notice.iter().for_each(|notice| self.out.line(PLAIN, notice));
        Ok(())
    }
}

/// It has its parent's window, and would swallow that one's news.
fn is_subagent(input: &Value) -> bool {
    input["agent_id"].as_str().is_some_and(|id| !id.is_empty())
}

/// By the MCP tool that has just been called, if one has.
fn ids_returned(input: &Value) -> BTreeSet<Ulid> {
    let is_mcp = input["tool_name"].as_str().is_some_and(|name| name.starts_with("mcp__"));
    let result = if is_mcp { input["tool_response"].to_string() } else { String::new() };
    result.split(|c: char| !c.is_ascii_alphanumeric()).flat_map(str::parse).collect()
}

fn hook_input() -> Value {
    let (sender, input) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let stdin = Some(std::io::stdin()).filter(|stdin| !stdin.is_terminal())?;
        let first = serde_json::Deserializer::from_reader(stdin.lock()).into_iter::<Value>().next();
        sender.send(first?.ok()?).ok()
    });
    input.recv_timeout(INPUT_PATIENCE).unwrap_or_default()
}
