//! Who makes a request, and what they are told along the way.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;
use ulid::Ulid;

use crate::base::identity::Actor;
use crate::base::{credentials, text};
use crate::os::lock::locked;
use crate::session::SessionId;
use crate::token::{Role, Token};

/// One request: who makes it, whether they are still waiting, and what they should be told.
#[derive(Clone)]
pub struct Caller {
    pub actor: Actor,
    /// From its token. A local caller has none.
    pub role: Option<Role>,
    pub(super) token: Option<Ulid>,
    pub cancelled: CancellationToken,
    pub consent: Consent,
    /// It is a command that was typed, and no call of a tool.
    pub is_typed: bool,
    /// Shows how far a long job has come.
    pub on_progress: Option<Arc<OnProgress>>,
    /// Shows a notice at once.
    pub on_notice: Option<fn(&str)>,
    /// Shared by all the requests of one connection.
    pub used: UsedSessions,
    /// Each session that was asked for by less than its id, with what it was called.
    resolved: Arc<Mutex<Vec<(String, SessionId)>>>,
    notices: Arc<Mutex<Vec<String>>>,
}

/// What came of the question that an earlier try of this request had for the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Unasked,
    Given,
    /// The host has no way to ask.
    Unobtainable,
}

/// The sessions that a connection has started or acted on.
pub type UsedSessions = Arc<Mutex<BTreeSet<SessionId>>>;

/// Takes the job's name, how much is done, and the total.
pub type OnProgress = dyn Fn(&str, usize, usize) + Send + Sync;

impl Caller {
    pub fn new(actor: Actor, cancelled: CancellationToken) -> Self {
        Self {
            actor,
            role: None,
            token: None,
            consent: Consent::Unasked,
            is_typed: false,
            cancelled,
            on_notice: None,
            on_progress: None,
            used: Arc::default(),
            resolved: Arc::default(),
            notices: Arc::default(),
        }
    }

    pub fn with_token(token: &Token, cancelled: CancellationToken) -> Self {
        Self {
            role: Some(token.role),
            token: Some(token.id),
            ..Self::new(token.actor.clone(), cancelled)
        }
    }

    /// The same request, in another's name.
    pub fn like(other: &Self, actor: Actor) -> Self {
        Self { actor, ..other.clone() }
    }

    /// The same caller, for work that goes on after its request.
    pub(super) fn detached(&self) -> Self {
        Self {
            cancelled: CancellationToken::new(),
            on_progress: None,
            notices: Arc::default(),
            ..self.clone()
        }
    }

    pub(super) fn progress(&self) -> impl Fn(&str, usize, usize) {
        |job, done, total| {
            if let Some(on_progress) = &self.on_progress {
                on_progress(job, done, total);
            }
        }
    }

    /// Something that is not the result, but that the caller should know.
    pub fn notify(&self, notice: impl Into<String>) {
        let (notice, mut notices) = (notice.into(), locked(&self.notices));
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    /// Text from a file or a pipe, without anything in it that looks like a credential.
    pub fn masked(&self, source: &str, text: &str) -> String {
        let (masked, lines) = credentials::mask(text);
        self.tell_of_masking(source, &lines);
        masked
    }

    pub(super) fn tell_of_masking(&self, source: &str, lines: &[usize]) {
        let place = match lines {
            [] => return,
            [line] => format!("line {line}"),
            [first, rest @ ..] => {
                format!("line {first} and in {}", text::counted(rest.len(), "more place"))
            }
        };
        self.notify(format!(
            "What looks like a credential is masked in {source}, on {place}. No model or log gets it."
        ));
    }

    /// For what must not wait for the result, if it can be helped.
    pub(super) fn announce(&self, notice: &str) {
        self.notify(notice);
        if let Some(on_notice) = self.on_notice {
            self.take_notices().iter().for_each(|notice| on_notice(notice));
        }
    }

    pub(super) fn note_use(&self, id: SessionId) {
        locked(&self.used).insert(id);
    }

    pub(super) fn note_name(&self, given: &str, id: SessionId) {
        locked(&self.resolved).push((text::one_line(given, 80), id));
    }

    /// Says which session each short name stood for, unless `result` has its id.
    pub fn tell_of_names(&self, result: &str) {
        for (given, id) in std::mem::take(&mut *locked(&self.resolved)) {
            if !result.contains(&id.to_string()) {
                self.notify(format!("`{given}` is {id}."));
            }
        }
    }

    pub fn notify_first(&self, notice: String) {
        locked(&self.notices).insert(0, notice);
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.notices))
    }
}
