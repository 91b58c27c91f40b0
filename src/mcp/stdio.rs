//! MCP over standard input and output, such that every request gets an answer.
//!
//! rmcp's own transport drops, in silence, a line that is not strict JSON, one with half an
//! emoji in it, and a last one without its newline. The caller then waits for ever.

use std::collections::HashSet;
use std::io;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::line;
use super::line::Line;
use super::output::Output;

const QUEUED_REQUESTS: usize = 16;
/// Each will be answered, read or not. So later ones wait in the client's pipe.
const MOST_UNANSWERED: usize = 2048;

/// The transport over standard input and output.
pub struct Stdio {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: Output,
    shutdown: CancellationToken,
    unanswered: HashSet<RequestId>,
    /// Whether we have sent a request.
    has_asked: bool,
}

impl Stdio {
    /// The end of input, or a client that no longer reads, cancels `shutdown`.
    pub fn open(shutdown: CancellationToken) -> (Self, Output) {
        let (requests, incoming) = mpsc::channel(QUEUED_REQUESTS);
        let outgoing = Output::open(shutdown.clone());
        let (output, runtime) = (outgoing.clone(), Handle::current());
        std::thread::spawn(move || {
            let mut stdin = io::stdin().lock();
            let trace = |error: &io::Error| warn!(%error, "standard input cannot be read");
            while let Ok(Some(line)) = line::read(&mut stdin).inspect_err(trace) {
                runtime.block_on(output.has_room());
                match line {
                    // These fail only once the server has stopped.
                    Line::Message(message) => _ = requests.blocking_send(*message),
                    Line::Refused(answer) => _ = output.send(&answer),
                    Line::Ignored => {}
                }
            }
        });
        let (output, unanswered) = (outgoing.clone(), HashSet::new());
        (Self { incoming, outgoing, shutdown, unanswered, has_asked: false }, output)
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            ServerJsonRpcMessage::Response(response) => Some(&response.id),
            ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
            ServerJsonRpcMessage::Request(_) | ServerJsonRpcMessage::Notification(_) => None,
        };
        let is_answer = answered.is_some_and(|id| self.unanswered.remove(id));
        self.has_asked |= matches!(message, ServerJsonRpcMessage::Request(_));
        let (sent, output) = (self.outgoing.send(&message), self.outgoing.clone());
        let shutdown = self.shutdown.clone();
        async move {
            // This holds back whoever would send the next notification.
            if !is_answer {
                shutdown.run_until_cancelled(output.has_room()).await;
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.unanswered.len() >= MOST_UNANSWERED {
            // rmcp drops this future to send an answer, and then calls again.
            self.shutdown.cancelled().await;
        }
        while let Some(message) =
            self.shutdown.run_until_cancelled(self.incoming.recv()).await.flatten()
        {
            match &message {
                ClientJsonRpcMessage::Request(it) => _ = self.unanswered.insert(it.id.clone()),
                ClientJsonRpcMessage::Notification(it) => {
                    // A cancelled request gets no answer.
                    if let ClientNotification::CancelledNotification(cancelled) = &it.notification
                        && let Some(id) = &cancelled.params.request_id
                    {
                        self.unanswered.remove(id);
                    }
                }
                // A response to nothing would end rmcp if it came before the handshake.
                _ if !self.has_asked => continue,
                _ => {}
            }
            return Some(message);
        }
        self.shutdown.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
