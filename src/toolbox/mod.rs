//! The tools that seats call: our own, which only read, and those of other MCP servers. What
//! leaves here is within its cap and has no credential in it.

mod arguments;
mod connection;
pub mod databases;
mod files;
mod git;
mod grep;
mod own;
mod page;
mod servers;
mod view;

use std::sync::{Arc, OnceLock};

use camino::Utf8PathBuf;
pub use own::specs as own_tools;
pub use servers::Servers;
use tokio_util::sync::CancellationToken;
pub use view::View;

use crate::base::{credentials, text};
use crate::model::{ToolCall, ToolResult, ToolSpec};
use crate::provider::Providers;
use crate::setup::config::{Config, DATABASE_PREFIX};

const LABEL_CHARS: usize = 160;

/// One call of a tool.
pub struct Task {
    pub spec: Arc<ToolSpec>,
    pub call: ToolCall,
    /// Each seat has its own connection to a server, so that none sees what another did there.
    pub seat: usize,
    /// The most bytes of text that its result may have.
    pub room: usize,
}

/// The tools of one run.
pub struct Toolbox {
    config: Arc<Config>,
    pub servers: Servers,
    /// Folders that its caller may not see, beside those that nobody may.
    hidden: Vec<Utf8PathBuf>,
    view: OnceLock<Result<View, String>>,
}

impl Toolbox {
    pub fn new(
        config: &Arc<Config>,
        providers: &Arc<Providers>,
        hidden: Vec<Utf8PathBuf>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            servers: Servers::new(config, providers),
            hidden,
            view: OnceLock::new(),
        })
    }

    /// The first call asks git, and so blocks.
    pub fn view(&self) -> Result<View, String> {
        self.view.get_or_init(|| View::new(&self.config, &self.hidden)).clone()
    }

    /// Dropping its future stops the tool.
    pub async fn run(self: Arc<Self>, task: Task) -> ToolResult {
        let stop = CancellationToken::new();
        let _stop_on_drop = stop.clone().drop_guard();
        let outcome = match &task.spec.foreign {
            Some(tool) if let Some(name) = tool.server.strip_prefix(DATABASE_PREFIX) => {
                databases::call(&self.config, name, tool, &task).await
            }
            Some(tool) => self.servers.call(tool, &task).await,
            None => own::run(self.clone(), task, stop).await,
        };
        let mut result =
            outcome.unwrap_or_else(|why| ToolResult::error(without_secrets(&self.config, &why)));
        if result.text.trim().is_empty() {
            // Some APIs refuse an empty result.
            result.text = "(Nothing.)".into();
        }
        result
    }
}

/// A few words on a call, such as `read src/lock.rs:10-80`.
pub fn label(call: &ToolCall) -> String {
    // With their names, by which a password is known.
    let masked = ToolCall { arguments: credentials::mask(&call.arguments).0, ..call.clone() };
    let arguments = arguments::Arguments::new(masked.parsed().unwrap_or_default());
    let label = own::label(&call.name, &arguments)
        .unwrap_or_else(|| format!("{} {}", call.name, arguments.values()));
    text::one_line(&label, LABEL_CHARS)
}

/// Before a text is cut, since half a key is not recognised.
pub fn without_secrets(config: &Config, text: &str) -> String {
    credentials::mask(&config.secrets.scrub(text)).0
}
