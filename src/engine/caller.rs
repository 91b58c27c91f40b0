//! Who makes a request, and what they are told along the way.

use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;
use ulid::Ulid;

use crate::base::identity::Actor;
use crate::os::lock::locked;
use crate::token::{Role, Token};

/// One request: who makes it, whether they are still waiting, and what they should be told.
#[derive(Clone)]
pub struct Caller {
    pub actor: Actor,
    /// From its token. A local caller has none.
    pub role: Option<Role>,
    pub(super) token: Option<Ulid>,
    pub cancelled: CancellationToken,
    /// The user has said yes to what an earlier try of this request needed.
    pub has_consent: bool,
    /// Shows how far a long job has come.
    pub on_progress: Option<Arc<OnProgress>>,
    /// Shows a notice at once.
    pub on_notice: Option<fn(&str)>,
    notices: Arc<Mutex<Vec<String>>>,
}

/// Takes the job's name, how much is done, and the total.
pub type OnProgress = dyn Fn(&str, usize, usize) + Send + Sync;

impl Caller {
    pub fn new(actor: Actor, cancelled: CancellationToken) -> Self {
        Self {
            actor,
            role: None,
            token: None,
            has_consent: false,
            cancelled,
            on_notice: None,
            on_progress: None,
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

    /// For what must not wait for the result, if it can be helped.
    pub(super) fn announce(&self, notice: &str) {
        self.notify(notice);
        if let Some(on_notice) = self.on_notice {
            self.take_notices().iter().for_each(|notice| on_notice(notice));
        }
    }

    pub fn notify_first(&self, notice: String) {
        locked(&self.notices).insert(0, notice);
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.notices))
    }
}
