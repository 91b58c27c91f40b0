//! The tools that seats call: our own, which only read, and those of other MCP servers. What
//! leaves here is within its cap and has no credential in it.

mod arguments;
mod connection;
mod files;
mod git;
mod grep;
mod own;
mod page;
mod servers;
mod view;

use std::sync::Arc;

use camino::Utf8PathBuf;
pub use own::specs as own_tools;
pub use servers::Servers;
use tokio_util::sync::CancellationToken;

use crate::base::{credentials, text};
use crate::model::{ToolCall, ToolResult, ToolSpec};
use crate::setup::config::Config;

const LABEL_CHARS: usize = 160;

/// One call of a tool.
pub struct Task {
    pub spec: Arc<ToolSpec>,
    pub call: ToolCall,
    /// Each seat has its own connection to a server, so that none sees what another did there.
    pub seat: usize,
    /// The most bytes of text that its result may have.
    pub room: usize,
    /// Folders that this caller may not see, beside those that nobody may.
    pub hidden: Vec<Utf8PathBuf>,
}

/// Dropping its future stops the tool.
pub async fn run(config: &Arc<Config>, servers: &Servers, task: Task) -> ToolResult {
    let stop = CancellationToken::new();
    let _stop_on_drop = stop.clone().drop_guard();
    let outcome = match &task.spec.foreign {
        Some(tool) => servers.call(tool, &task).await,
        None => own::run(config, task, stop).await,
    };
    let mut result = outcome.unwrap_or_else(|why| ToolResult::error(without_secrets(config, &why)));
    if result.text.trim().is_empty() {
        // Some APIs refuse an empty result.
        result.text = "(Nothing.)".into();
    }
    result
}

/// A few words on a call, such as `read src/lock.rs:10-80`.
pub fn label(call: &ToolCall) -> String {
    let arguments = arguments::Arguments::new(call.parsed().unwrap_or_default());
    let label = own::label(&call.name, &arguments)
        .unwrap_or_else(|| format!("{} {}", call.name, arguments.values()));
    text::one_line(&credentials::mask(&label).0, LABEL_CHARS)
}

/// Before a text is cut, since half a key is not recognised.
fn without_secrets(config: &Config, text: &str) -> String {
    credentials::mask(&config.secrets.scrub(text)).0
}
