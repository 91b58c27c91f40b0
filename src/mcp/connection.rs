//! One client: its name, its place among those present, and what it has been told.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use ulid::Ulid;

use super::tool::{Tool, Toolset};
use super::tools::CORE;
use crate::base::identity::Actor;
use crate::base::text;
use crate::base::time::Time;
use crate::engine::{Attendee, Caller, Engine, Presence, Result, Traced, UsedSessions, Window};
use crate::os::lock::locked;
use crate::token::Token;
use crate::{os, report};

const UNNAMED_CLIENT: &str = "mcp-client";
/// HTTP has no connection to lose, so a client counts as gone after this much silence.
const REMOTE_ABSENCE: Duration = Duration::from_secs(60);

/// What the server knows of one client.
pub struct Connection {
    engine: Arc<Engine>,
    pub toolsets: Vec<&'static Toolset>,
    window: Window,
    /// Over HTTP, it fixes who the client is.
    token: Option<Token>,
    last_seen: Mutex<Instant>,
    since: Time,
    names: Mutex<Names>,
    presence: Mutex<Option<Presence>>,
    /// The signals and mail that need no notice.
    told: Mutex<HashSet<Ulid>>,
    used: UsedSessions,
    is_warned: AtomicBool,
    waking: Mutex<Waking>,
}

/// How a Codex client is woken.
#[derive(Default)]
struct Waking {
    /// Known while a watcher runs.
    thread: Option<String>,
    failure: Option<String>,
}

/// All that may decide a connection's agent name.
#[derive(Default)]
struct Names {
    /// Known from its first request on.
    client: Option<String>,
    chosen: Option<String>,
    has_joined: bool,
}

impl Connection {
    /// `agent` is from `--agent` or `ROUNDTABLE_AGENT`.
    pub fn new(
        engine: Arc<Engine>,
        toolsets: Vec<&'static Toolset>,
        agent: Option<String>,
    ) -> Self {
        let window = Window {
            id: engine.config.env.get("CLAUDE_CODE_SESSION_ID").map(Into::into),
            host_pid: None,
        };
        let names = Names { client: None, chosen: agent, has_joined: false }.into();
        Self {
            engine,
            toolsets,
            window,
            token: None,
            last_seen: Instant::now().into(),
            since: os::now(),
            names,
            presence: Mutex::default(),
            told: Mutex::default(),
            used: UsedSessions::default(),
            is_warned: false.into(),
            waking: Mutex::default(),
        }
    }

    pub fn remote(engine: Arc<Engine>, toolsets: Vec<&'static Toolset>, token: Token) -> Self {
        Self { window: Window::default(), token: Some(token), ..Self::new(engine, toolsets, None) }
    }

    pub fn touch(&self) {
        *locked(&self.last_seen) = Instant::now();
    }

    pub fn has_toolset(&self, name: &str) -> bool {
        self.toolsets.iter().any(|toolset| toolset.name == name)
    }

    /// Each once, though two toolsets may share one.
    pub fn tools(&self) -> impl Iterator<Item = &'static Tool> {
        let mut seen = HashSet::new();
        self.toolsets.iter().flat_map(|it| it.tools()).filter(move |tool| seen.insert(tool.name))
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.toolsets.iter().flat_map(|it| it.tools()).any(|tool| tool.name == name)
    }

    /// Returns true the first time.
    pub fn meet(&self, client: Option<String>) -> bool {
        let mut names = locked(&self.names);
        if names.client.is_some() {
            return false;
        }
        let client = client.map(|name| text::one_line(&name, 100)).filter(|name| !name.is_empty());
        let client = client.unwrap_or_else(|| UNNAMED_CLIENT.into());
        names.chosen =
            self.engine.inboxes.window_name(&self.window, &client).or(names.chosen.take());
        names.client = Some(client);
        true
    }

    pub fn as_present(&self) -> Attendee {
        let names = locked(&self.names);
        let client = names.client.clone().unwrap_or_else(|| UNNAMED_CLIENT.into());
        let agent = text::one_line(names.chosen.as_ref().unwrap_or(&client), 100);
        #[cfg(unix)]
        let host_pid = self.window.id.as_ref().map(|_| std::os::unix::process::parent_id());
        #[cfg(not(unix))]
        let host_pid = None;
        Attendee {
            actor: self.token.as_ref().map_or_else(
                || Actor { user: self.engine.config.user.clone(), agent },
                |token| token.actor.clone(),
            ),
            client,
            since: self.since,
            host_pid,
        }
    }

    pub fn caller(&self, cancelled: CancellationToken) -> Caller {
        let mut caller = match &self.token {
            Some(token) => Caller::with_token(token, cancelled),
            None => Caller::new(self.as_present().actor, cancelled),
        };
        caller.used = self.used.clone();
        caller
    }

    /// What is wrong with the configuration, once. Hosts do not show standard error.
    pub fn take_warnings(&self) -> &[String] {
        let is_due = self.token.is_none() && !self.is_warned.swap(true, Ordering::Relaxed);
        if is_due { &self.engine.config.warnings } else { &[] }
    }

    pub fn join(&self, caller: &Caller, name: &str) -> Result<Actor> {
        let actor =
            self.engine.inboxes.join(caller, name, &self.as_present().client, &self.window)?;
        let mut names = locked(&self.names);
        (names.chosen, names.has_joined) = (Some(actor.agent.clone()), true);
        Ok(actor)
    }

    pub fn stay_present(&self) {
        if self.token.is_some() && locked(&self.last_seen).elapsed() > REMOTE_ABSENCE {
            return self.leave();
        }
        let mut presence = locked(&self.presence);
        let named = locked(&self.names).has_joined.then_some(&self.window);
        self.engine.inboxes.stay_present(&mut presence, self.as_present(), named);
    }

    pub fn leave(&self) {
        locked(&self.presence).take();
    }

    pub fn mark_told(&self, ids: impl IntoIterator<Item = Ulid>) {
        let ids = Vec::from_iter(ids);
        self.engine.inboxes.mark_told(&self.as_present().actor, &self.window, &ids);
        locked(&self.told).extend(ids);
    }

    pub fn has_been_told(&self, id: Ulid) -> bool {
        locked(&self.told).contains(&id)
    }

    /// Returns whether a watcher is to be started. A hub's client is on another machine.
    pub fn wake_in(&self, thread: &str) -> bool {
        self.token.is_none()
            && self.engine.config.wakes_per_hour > 0
            && locked(&self.waking).thread.replace(thread.into()).is_none()
    }

    pub fn codex_thread(&self) -> Option<String> {
        locked(&self.waking).thread.clone()
    }

    /// The next call starts a new watcher.
    pub fn stop_waking(&self, failure: String) {
        *locked(&self.waking) = Waking { thread: None, failure: Some(failure) };
    }

    pub fn take_wake_failure(&self) -> Option<String> {
        locked(&self.waking).failure.take()
    }

    /// One line about what has arrived since the client last heard.
    pub fn take_news(&self) -> Option<String> {
        let (has_core, has_mail) = (self.has_toolset(CORE), self.has_toolset("mail"));
        let has_signals = has_core || self.has_toolset("signals");
        if !has_signals && !has_mail {
            return None;
        }
        let caller = self.caller(CancellationToken::new());
        let mut inbox =
            self.engine.inboxes.inbox(&caller, None).traced("no news is told")?.reviving_expired();
        inbox.signals.retain(|_| has_signals);
        let mut told = locked(&self.told);
        let known = std::mem::replace(&mut *told, inbox.pending().collect());
        inbox.retain(|id| !known.contains(&id));
        let tool = match (inbox.signals.is_empty(), inbox.mail.is_empty()) {
            (true, true) => return None,
            _ if has_core => "inbox",
            (false, true) => "signal with action check",
            (true, false) if has_mail => "agents_read_inbox",
            _ => "inbox_wait",
        };
        Some(format!(
            "New in your inbox: {}. Call {tool}.",
            report::inbox::summary(&inbox, &caller.actor)
        ))
    }
}
