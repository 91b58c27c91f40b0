//! MCP over Streamable HTTP. Each token has a service of its own, so a protocol session is never
//! served to another.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use ulid::Ulid;

use super::connection::Connection;
use super::server::Server;
use super::tool;
use super::tool::Toolset;
use crate::base::limits;
use crate::engine::Engine;
use crate::os::lock::locked;
use crate::token::Token;

type Service = StreamableHttpService<Server, LocalSessionManager>;

/// Serves MCP over HTTP, with a connection for each token.
pub struct Hub {
    engine: Arc<Engine>,
    toolsets: Vec<&'static Toolset>,
    clients: Mutex<HashMap<Ulid, (Arc<Connection>, Service)>>,
}

impl Hub {
    pub fn new(engine: Arc<Engine>, warn: impl Fn(&str)) -> Self {
        let toolsets = tool::enabled(super::tools::TOOLSETS, &engine.config.env, warn);
        Self { engine, toolsets, clients: Mutex::default() }
    }

    /// For a request whose `Host`, `Origin` and token have been checked.
    pub async fn answer(&self, token: &Token, request: Request) -> Response {
        let service =
            locked(&self.clients).entry(token.id).or_insert_with(|| self.connect(token)).1.clone();
        self.touch(token);
        service.handle(request).await.map(Body::new)
    }

    /// Keeps a client among those present.
    pub fn touch(&self, token: &Token) {
        if let Some((connection, _)) = locked(&self.clients).get(&token.id) {
            connection.touch();
        }
    }

    /// Ends a revoked token's protocol sessions.
    pub fn expel(&self, token: &Token) {
        if let Some((connection, service)) = locked(&self.clients).remove(&token.id) {
            service.config.cancellation_token.cancel();
            connection.leave();
        }
    }

    fn connect(&self, token: &Token) -> (Arc<Connection>, Service) {
        let connection =
            Arc::new(Connection::remote(self.engine.clone(), self.toolsets.clone(), token.clone()));
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(limits::REQUEST.max)
            .with_cancellation_token(self.engine.runtime.shutdown().child_token());
        let (engine, shared) = (self.engine.clone(), connection.clone());
        (
            connection,
            Service::new(
                move || Ok(Server::new(engine.clone(), shared.clone())),
                Arc::default(),
                config,
            ),
        )
    }
}
