//! The async runtime, and the work that must finish before the process exits.

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{Caller, Error, Result};
use crate::base::limits;
use crate::os::threads;
use crate::token::Role;

/// How the engine's blocking code reaches async code, and learns that it is time to stop.
pub struct Runtime {
    handle: Handle,
    shutdown: CancellationToken,
    /// Runs, and whatever else must finish before the process exits.
    work: TaskTracker,
    /// One for each request that may have a thread. The pool itself stays larger, since a request
    /// may wait for a thread of it, as to look up a host.
    request_threads: Arc<Semaphore>,
}

impl Runtime {
    pub(super) fn new(handle: Handle, work: TaskTracker) -> Self {
        let request_threads = Arc::new(Semaphore::new(threads::affordable(limits::STREAMS.max)));
        Self { handle, shutdown: CancellationToken::new(), work, request_threads }
    }

    /// Cancel it to abort every model call; each run then records why it ended.
    pub fn shutdown(&self) -> &CancellationToken {
        &self.shutdown
    }

    /// Completes when no run is left and every abandoned call has been cleaned up.
    pub async fn drained(&self) {
        self.work.close();
        self.work.wait().await;
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.handle.block_on(future)
    }

    /// The process does not exit while the token lives.
    pub(super) fn begin_work(&self, caller: &Caller) -> Result<TaskTrackerToken> {
        caller.require(Role::Editor)?;
        let token = self.work.token();
        if self.shutdown.is_cancelled() { Err(Error::ShuttingDown) } else { Ok(token) }
    }

    pub fn is_unwanted(&self, caller: &Caller) -> bool {
        caller.cancelled.is_cancelled() || self.shutdown.is_cancelled()
    }

    pub(super) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.handle.spawn(task)
    }

    /// Runs a request's work on a thread, in its turn if too many have one.
    pub(super) fn spawn_request<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T, JoinError>> + use<T, F> {
        let threads = self.request_threads.clone();
        let running = self.handle.spawn(async move {
            let _turn = threads.acquire().await;
            tokio::task::spawn_blocking(work).await
        });
        async { running.await? }
    }
}
