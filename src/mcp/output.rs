//! Standard output, written on a thread of its own so that a client who does not read blocks no
//! other work.

use std::io;
use std::io::Write;
use std::sync::mpsc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::base::text;

/// Enough for a client that sends some hundreds of requests before it reads an answer.
const MOST_UNREAD_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Output {
    lines: mpsc::Sender<String>,
    unread_bytes: watch::Sender<usize>,
    broken: CancellationToken,
}

impl Output {
    /// A client that has closed its end cancels `shutdown`.
    pub fn open(shutdown: CancellationToken) -> Self {
        let (lines, to_write) = mpsc::channel::<String>();
        let (unread_bytes, broken) = (watch::Sender::new(0), CancellationToken::new());
        let output = Self { lines, unread_bytes: unread_bytes.clone(), broken: broken.clone() };
        std::thread::spawn(move || {
            let _closed = (shutdown.drop_guard(), broken.drop_guard());
            let mut stdout = io::stdout().lock();
            let written = to_write.into_iter().try_for_each(|line| {
                stdout.write_all(line.as_bytes()).and_then(|()| stdout.flush())?;
                unread_bytes.send_modify(|unread| *unread -= line.len());
                io::Result::Ok(())
            });
            if let Err(error) = written {
                warn!(%error, "standard output cannot be written");
            }
        });
        output
    }

    pub fn send(&self, message: &impl serde::Serialize) -> io::Result<()> {
        let line = text::single_line_json(serde_json::to_string(message)?) + "\n";
        self.unread_bytes.send_modify(|unread| *unread += line.len());
        self.lines.send(line).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Whatever leads to more output waits for this first.
    pub async fn has_room(&self) {
        self.at_most(MOST_UNREAD_BYTES).await;
    }

    pub async fn flushed(&self) {
        self.at_most(0).await;
    }

    async fn at_most(&self, bytes: usize) {
        let mut unread = self.unread_bytes.subscribe();
        self.broken.run_until_cancelled(unread.wait_for(|unread| *unread <= bytes)).await;
    }
}
