//! Trying again, within one deadline for the whole call.

use std::time::Duration;

use tokio::time::Instant;
use tracing::debug;

use super::gate::Place;
use super::{Failure, Listener, StreamEvent};
use crate::base::text;

const MAX_ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

/// Counts the tries of one call, and waits between them.
pub struct Attempts<'a> {
    deadline: Instant,
    made: u32,
    /// Those that count towards [`MAX_ATTEMPTS`].
    failed: u32,
    listener: &'a Listener,
}

impl<'a> Attempts<'a> {
    pub fn new(deadline: Instant, listener: &'a Listener) -> Self {
        debug!(attempt = 1, "attempt started");
        Self { deadline, made: 0, failed: 0, listener }
    }

    /// Returns when it is time for the next attempt, or gives the failure back if there is none.
    pub async fn after(&mut self, failure: Failure) -> Result<(), Failure> {
        self.failed += 1;
        let wait = self.plan(failure, self.failed)?;
        self.sleep(wait).await;
        Ok(())
    }

    /// As [`Self::after`], for a server that asks for fewer requests. Every call to it waits, and
    /// gives up only if the server does no work for any of them.
    pub async fn after_refusal(
        &mut self,
        failure: Failure,
        place: &Place<'_>,
        in_a_row: u32,
    ) -> Result<(), Failure> {
        let wait = self.plan(failure, in_a_row + self.failed)?;
        place.hold_back(wait);
        self.sleep(wait).await;
        Ok(())
    }

    fn plan(&mut self, mut failure: Failure, failures: u32) -> Result<Duration, Failure> {
        self.made += 1;
        debug!(attempt = self.made, kind = ?failure.kind, status = failure.status, "attempt failed");
        let Some(asked) = failure.retry else { return Err(failure) };
        if failures >= MAX_ATTEMPTS {
            failure.message += &format!(" (Tried {}.)", text::counted(self.made, "time"));
            return Err(failure);
        }
        let wait = if asked.is_zero() { backoff(failures) } else { asked };
        if wait >= self.deadline.saturating_duration_since(Instant::now()) {
            let seconds = wait.as_secs_f64();
            failure.message += &format!(
                " (A wait of {seconds:.1} s would pass the deadline, which is `timeout` for a \
                 panel and else ROUNDTABLE_LLM_TIMEOUT_MS.)"
            );
            return Err(failure);
        }
        (self.listener)(StreamEvent::Retrying { cause: failure.message, wait });
        Ok(wait)
    }

    async fn sleep(&self, wait: Duration) {
        tokio::time::sleep(wait).await;
        debug!(attempt = self.made + 1, waited = ?wait, "attempt started");
    }
}

/// Doubles each time, less up to a quarter, so that seats which failed together come back apart.
fn backoff(failures: u32) -> Duration {
    let jitter = f64::from(crate::os::machine::random() as u8) / 1024.0;
    (FIRST_BACKOFF * 2_u32.pow(failures - 1)).mul_f64(1.0 - jitter)
}
