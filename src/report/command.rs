//! A saved or proposed command, and its latest run.

use serde::Serialize;

use crate::base::time::Time;
use crate::child::job::State;
use crate::engine::KnownCommand;

/// JSON may make six bytes of one.
const MOST_OUTPUT_BYTES: usize = 16_000;
pub const DEFAULT_LINES: usize = 100;

#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize)]
pub struct CommandRow<'a> {
    pub name: &'a str,
    pub source: Option<&'a str>,
    pub command: &'a str,
    description: Option<&'a str>,
    pub approved: bool,
    pub state: &'static str,
    started_at: Option<Time>,
    pub exit_code: Option<i32>,
    pub output: Option<&'a str>,
    /// Its text has a secret, and no scrubbing would find every encoding of that.
    pub output_withheld: Option<bool>,
}

impl<'a> CommandRow<'a> {
    pub fn of(known: &'a KnownCommand) -> Self {
        let status = known.status.as_ref();
        Self {
            name: &known.name,
            source: known.source.as_deref(),
            command: &known.command.text,
            description: Some(known.command.description.as_str()).filter(|it| !it.is_empty()),
            approved: known.is_approved,
            state: match status.map(|it| it.state) {
                None => "not_run",
                Some(State::Running) => "running",
                Some(State::Exited) => "exited",
                Some(State::Stopped) => "stopped",
                Some(State::Killed) => "killed",
            },
            started_at: status.map(|it| it.started_at),
            exit_code: status.and_then(|it| it.exit_code),
            output: None,
            output_withheld: status.is_some_and(|it| !it.script.secrets.is_empty()).then_some(true),
        }
    }

    /// With the last `lines` of what it has printed.
    pub fn with_output(known: &'a KnownCommand, lines: usize) -> Self {
        let row = Self::of(known);
        let output =
            known.status.as_ref().filter(|_| row.output_withheld.is_none()).map(|status| {
                let all = status.output.trim_end();
                let start =
                    all.rmatch_indices('\n').nth(lines.max(1) - 1).map_or(0, |(at, _)| at + 1);
                &all[all
                    .ceil_char_boundary(start.max(all.len().saturating_sub(MOST_OUTPUT_BYTES)))..]
            });
        Self { output, ..row }
    }
}
