//! Every size limit, by name. `docs/configuration.md` lists them.

const MIB: usize = 1024 * 1024;

pub const MESSAGE: Limit = Limit::bytes("MAX_MESSAGE_BYTES", 4 * MIB);
pub const CONTEXT: Limit = Limit::bytes("MAX_CONTEXT_BYTES", 4 * MIB);
pub const FILE: Limit = Limit::bytes("MAX_FILE_BYTES", MIB);
/// For a file of which only some lines are attached.
pub const RANGED_FILE: Limit = Limit::bytes("MAX_RANGED_FILE_BYTES", 32 * MIB);
pub const PERSONA: Limit = Limit::bytes("MAX_PERSONA_BYTES", MIB);
pub const REPLY: Limit = Limit::bytes("MAX_REPLY_BYTES", 16 * MIB);
/// For the events of a reply's stream that add no text: reasoning, tool calls and pings.
pub const REASONING: Limit = Limit::bytes("MAX_REASONING_BYTES", 64 * MIB);
/// For one image or PDF, and for all that one call attaches.
pub const MEDIA: Limit = Limit::bytes("MAX_MEDIA_BYTES", 16 * MIB);
pub const TOOL_RESULT: Limit = Limit::bytes("MAX_TOOL_RESULT_BYTES", 32_000);
pub const TURN_READING: Limit = Limit::bytes("MAX_TURN_READING_BYTES", 320_000);
pub const TOOL_CALLS: Limit = Limit::count("MAX_TOOL_CALLS", 32, "calls");
/// The most that OpenAI takes.
pub const TOOLS: Limit = Limit::count("MAX_TOOLS", 128, "tools");
/// For what is left of a change once the files that no seat gets are out.
pub const DIFF: Limit = Limit::bytes("MAX_DIFF_BYTES", 4 * MIB);
/// For `REVIEW.md`, and for a focus. Every turn of a review has both.
pub const GUIDANCE: Limit = Limit::bytes("MAX_GUIDANCE_BYTES", 64_000);
pub const FINDINGS: Limit = Limit::count("MAX_FINDINGS", 100, "findings");
pub const VERIFIED: Limit = Limit::count("MAX_VERIFIED_FINDINGS", 50, "findings");
pub const TABLE: Limit = Limit::bytes("MAX_TABLE_BYTES", 64_000);
/// For a team's steps, and for its edges.
pub const TEAM: Limit = Limit::count("MAX_TEAM_ITEMS", 200, "items");
pub const FLAGS: Limit = Limit::count("MAX_STEP_FLAGS", 64, "flags");
pub const COMMAND: Limit = Limit::bytes("MAX_COMMAND_BYTES", 8000);
pub const CASES: Limit = Limit::bytes("MAX_CASES_BYTES", 64 * MIB);
pub const SQL: Limit = Limit::bytes("MAX_SQL_BYTES", 64_000);
/// Claude Code takes 10,000 characters from a hook.
pub const NOTE: Limit = Limit::bytes("MAX_NOTE_BYTES", 8000);
pub const PROPOSALS: Limit = Limit::count("MAX_PROPOSALS", 50, "proposals");
pub const NAME: Limit = Limit::bytes("MAX_NAME_BYTES", 1024);
/// Room for a message and a context at their limits, with heavy JSON escaping.
pub const REQUEST: Limit = Limit::bytes("MAX_REQUEST_BYTES", 32 * MIB);
/// Parsed, a value takes hundreds of bytes, however few it was written in.
pub const REQUEST_VALUES: Limit = Limit::count("MAX_REQUEST_VALUES", 50_000, "values");
/// Room for a reply at its limit in which every byte needs a `\u` escape.
pub const EVENT: Limit = Limit::bytes("MAX_EVENT_BYTES", 128 * MIB);
/// For a file of the store that is read in one piece: a cache, or a log to repair or replay.
pub const STORE_FILE: Limit = Limit::bytes("MAX_STORE_FILE_BYTES", 512 * MIB);
pub const INLINED_FILE: Limit = Limit::bytes("MAX_INLINED_FILE_BYTES", MIB / 8);
pub const INLINED: Limit = Limit::bytes("MAX_INLINED_BYTES", MIB / 2);
pub const PANEL_FILES: Limit = Limit::count("MAX_PANEL_FILES", 1000, "files");
/// More than a shell can put on a command line.
pub const CONTEXT_FILES: Limit = Limit::count("MAX_CONTEXT_FILES", 50_000, "files");
pub const FOUND_FILES: Limit = Limit::count("MAX_FOUND_FILES", 1000, "files");
/// One message must fit one result.
pub const MAIL: Limit = Limit::bytes("MAX_MAIL_BYTES", 24_000);
pub const NOTIFICATION: Limit = Limit::count("MAX_NOTIFICATION_CHARS", 300, "characters");
pub const RECIPIENTS: Limit = Limit::count("MAX_RECIPIENTS", 100, "recipients");
pub const TOPIC: Limit = Limit::bytes("MAX_TOPIC_BYTES", 200);
pub const TITLE: Limit = Limit::count("MAX_TITLE_CHARS", 200, "characters");
pub const POINTERS: Limit = Limit::count("MAX_POINTERS", 32, "items");
pub const SEATS: Limit = Limit::count("MAX_SEATS", 32, "seats");
pub const ROUNDS: Limit = Limit::count("MAX_ROUNDS", 1000, "rounds");
pub const TURNS: Limit = Limit::count("MAX_TURNS", 2000, "turns");
/// A ticket must fit one result.
pub const DESCRIPTION: Limit = Limit::count("MAX_DESCRIPTION_CHARS", 16_000, "characters");
pub const STREAMS: Limit = Limit::count("MAX_STREAMS", 1024, "open requests");
pub const STREAMS_PER_TOKEN: Limit = Limit::count("MAX_STREAMS_PER_TOKEN", 512, "open requests");

/// The most that an input may have, under the name that errors and the manual give it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    name: &'static str,
    unit: &'static str,
    pub max: usize,
}

impl Limit {
    const fn bytes(name: &'static str, max: usize) -> Self {
        Self::count(name, max, "bytes")
    }

    const fn count(name: &'static str, max: usize, unit: &'static str) -> Self {
        Self { name, unit, max }
    }

    pub fn check(self, what: &str, size: usize) -> Result<(), OverLimit> {
        if size <= self.max { Ok(()) } else { Err(self.exceeded_by(what)) }
    }

    pub fn exceeded_by(self, what: &str) -> OverLimit {
        OverLimit { what: what.to_owned(), limit: self }
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.max.is_multiple_of(MIB) {
            write!(f, "{} MiB ({})", self.max / MIB, self.name)
        } else {
            write!(f, "{} {} ({})", self.max, self.unit, self.name)
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{what} is over the limit of {limit}. Reduce it to fit.")]
pub struct OverLimit {
    what: String,
    pub limit: Limit,
}
