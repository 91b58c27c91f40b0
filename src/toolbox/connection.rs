//! One connection to another MCP server: a program that we start, or a URL.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService, ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Child;
use tokio::time::timeout;

use crate::base::text;
use crate::child::{self, Group};
use crate::os::lock::locked;
use crate::provider::Providers;
use crate::setup::config::{Config, Launch, McpServer};

const STDERR_BYTES: usize = 4096;
/// For a program that has failed to finish saying why.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Each follows "The server".
#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error("did not start: {0}")]
    NotStarted(String),
    #[error("refused: {0}")]
    Refused(String),
    #[error("gave no answer within {0} s, so whether it did what was asked is unknown.")]
    Silent(u64),
    #[error("broke off, so whether it did what was asked is unknown.")]
    BrokeOff,
}

pub struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    _program: Option<(Child, Group, TempDir)>,
}

impl Connection {
    pub async fn open(
        config: &Config,
        providers: &Providers,
        server: &McpServer,
    ) -> Result<Self, Trouble> {
        let opening = async {
            match &server.launch {
                Launch::Program { command, args, cwd, env } => {
                    Self::start(config, command, args, cwd.as_deref(), env).await
                }
                Launch::Http { url, key_env } => {
                    Self::reach(config, providers, url, key_env.as_deref()).await
                }
            }
        };
        let late = |_| {
            format!(
                "it was silent for {} s. Raise its `timeout_seconds` if it is slow.",
                server.timeout.as_secs()
            )
        };
        timeout(server.timeout, opening).await.map_err(late).flatten().map_err(Trouble::NotStarted)
    }

    async fn start(
        config: &Config,
        command: &str,
        args: &[String],
        cwd: Option<&str>,
        env: &[String],
    ) -> Result<Self, String> {
        let scratch = tempfile::Builder::new()
            .prefix("roundtable-")
            .tempdir()
            .map_err(|error| format!("{error}."))?;
        let program =
            which::which_in(config.env.expand(command), child::search_path(config), scratch.path());
        let program: camino::Utf8PathBuf =
            program.ok().and_then(|it| it.try_into().ok()).ok_or_else(|| {
                format!(
                    "`{command}` is not found. Install it, or give its absolute path as `command`."
                )
            })?;
        let variables = env
            .iter()
            .map(|name| Ok((name, variable(config, name)?)))
            .collect::<Result<Vec<_>, String>>()?;
        let folder = cwd.map(|cwd| scratch.path().join(config.env.expand(cwd)));
        let started = child::serve(config, &program, scratch.path(), |command| {
            command
                .args(args)
                .envs(variables)
                .current_dir(folder.as_deref().unwrap_or(scratch.path()));
        });
        let (mut process, group) =
            started.map_err(|error| format!("{error}. Check its `command` and `cwd`."))?;
        let (Some(output), Some(input), Some(mut errors)) =
            (process.stdout.take(), process.stdin.take(), process.stderr.take())
        else {
            return Err("it has no pipes.".into());
        };
        let said = Arc::new(Mutex::new(Vec::new()));
        let listening = tokio::spawn({
            let said = said.clone();
            async move {
                let mut buffer = vec![0; STDERR_BYTES];
                while let Ok(read @ 1..) = errors.read(&mut buffer).await {
                    let mut said = locked(&said);
                    let room = STDERR_BYTES - said.len();
                    said.extend(&buffer[..read.min(room)]);
                }
            }
        });
        match identity().serve_with_lifecycle((output, input), lifecycle()).await {
            Ok(service) => Ok(Self { service, _program: Some((process, group, scratch)) }),
            Err(error) => {
                // What it has said by then will do.
                let _ = timeout(LAST_WORDS, listening).await;
                let said = config.secrets.scrub(String::from_utf8_lossy(&locked(&said)));
                let why = if said.trim().is_empty() { error.to_string() } else { said };
                Err(format!(
                    "{}. Check its `command` and `args`.",
                    text::one_line(&why, 600).trim_end_matches('.')
                ))
            }
        }
    }

    async fn reach(
        config: &Config,
        providers: &Providers,
        url: &url::Url,
        key_env: Option<&str>,
    ) -> Result<Self, String> {
        let mut options = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        if let Some(name) = key_env {
            options = options.auth_header(variable(config, name)?);
        }
        let client = providers.http_client(url).map_err(|failure| failure.message)?;
        let transport = StreamableHttpClientTransport::with_client(client, options);
        let service =
            identity().serve_with_lifecycle(transport, lifecycle()).await.map_err(|error| {
                // Its query may hold a key.
                let why =
                    error.to_string().replace(url.as_str(), url.host_str().unwrap_or_default());
                format!(
                    "{}. Check its `url` and `key_env`.",
                    text::one_line(&why, 600).trim_end_matches('.')
                )
            })?;
        Ok(Self { service, _program: None })
    }

    pub fn is_alive(&self) -> bool {
        !self.service.is_transport_closed()
    }

    /// The result of a call with its arguments, or with none the list of tools.
    pub async fn ask(
        &self,
        call: Option<(&str, &Value)>,
        patience: Duration,
    ) -> Result<Value, Trouble> {
        let asking = async {
            Ok(match call {
                Some((tool, arguments)) => {
                    let mut request = CallToolRequestParams::new(tool.to_owned());
                    request.arguments = arguments.as_object().cloned();
                    serde_json::to_value(self.service.call_tool(request).await?)
                }
                None => serde_json::to_value(self.service.list_all_tools().await?),
            })
        };
        match timeout(patience, asking).await.map_err(|_| Trouble::Silent(patience.as_secs()))? {
            Ok(answer) => answer.map_err(|_| Trouble::BrokeOff),
            Err(ServiceError::McpError(error)) => {
                Err(Trouble::Refused(text::one_line(&error.message, 1000)))
            }
            Err(_) => Err(Trouble::BrokeOff),
        }
    }
}

fn variable<'a>(config: &'a Config, name: &str) -> Result<&'a str, String> {
    config
        .env
        .get(name)
        .ok_or_else(|| format!("{name} is not set. Set it, or take it out of the server's table."))
}

fn identity() -> ClientConfig {
    ClientConfig::new(
        Default::default(),
        Implementation::new("roundtable", env!("CARGO_PKG_VERSION")),
    )
}

/// Servers of either era are met.
fn lifecycle() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    }
}
