//! The protocol's requests and notifications, for clients of both generations.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
    Implementation, InitializeRequestParams, InitializeResult, ListPromptsResult, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, model};
use tokio::sync::watch;
use tracing::warn;

use super::connection::Connection;
use super::subscriptions::{Change, Interests, Watched};
use super::{calls, codex, instructions, prompts, resources, subscriptions};
use crate::engine::{Caller, Engine, Error, ErrorKind, Result};
use crate::os::lock::locked;

const PRESENCE_PERIOD: Duration = Duration::from_secs(1);
/// How soon a task that waits to notify a client sees that the client has gone.
const DEPARTURE_PERIOD: Duration = Duration::from_secs(30);

/// Answers the protocol's requests for one connection.
pub struct Server {
    engine: Arc<Engine>,
    connection: Arc<Connection>,
    persona_changes: OnceLock<watch::Receiver<()>>,
    /// What a client of the older generation wants to hear of, once it has used resources.
    interests: OnceLock<Arc<Mutex<Interests>>>,
}

impl Server {
    pub fn new(engine: Arc<Engine>, connection: Arc<Connection>) -> Self {
        Self { engine, connection, persona_changes: OnceLock::new(), interests: OnceLock::new() }
    }

    /// Every change since the first call, which must come before the client can have seen a list.
    fn persona_changes(&self) -> watch::Receiver<()> {
        self.persona_changes.get_or_init(|| self.engine.workspace.persona_hints()).clone()
    }

    /// Starts telling an older client of changes in the store. A later one has to ask, in `listen`.
    fn interests(&self, context: &RequestContext<RoleServer>) -> Option<&Mutex<Interests>> {
        context
            .protocol_version()
            .filter(|version| *version < model::ProtocolVersion::V_2026_07_28)?;
        Some(self.interests.get_or_init(|| {
            let interests = Arc::new(Mutex::new(Interests::new(&self.engine)));
            let (shared, peer, mut hints) =
                (interests.clone(), context.peer.clone(), self.engine.logs.store_hints());
            tokio::spawn(async move {
                while hints.changed().await.is_ok() && !peer.is_transport_closed() {
                    for change in subscriptions::changes(&shared).await {
                        super::trace_unsent(match change {
                            Change::List => peer.notify_resource_list_changed().await,
                            Change::Updated(uri) => {
                                peer.notify_resource_updated(
                                    model::ResourceUpdatedNotificationParam::new(uri),
                                )
                                .await
                            }
                        });
                    }
                }
            });
            interests
        }))
    }

    /// For requests whose failures are errors of the protocol.
    async fn as_caller<T: Send + 'static>(
        &self,
        context: &RequestContext<RoleServer>,
        act: impl FnOnce(&Arc<Engine>, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T, ErrorData> {
        let caller = self.caller(context);
        self.engine.blocking(move |engine| act(engine, &caller)).await.map_err(|error| {
            let message = self.engine.explain(&error);
            match error.kind() {
                _ if matches!(error, Error::NotFound { noun: "Resource" | "Session", .. }) => {
                    ErrorData::resource_not_found(message, None)
                }
                ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::Denied => {
                    ErrorData::invalid_params(message, None)
                }
                _ => ErrorData::internal_error(message, None),
            }
        })
    }

    async fn resolve(
        &self,
        context: &RequestContext<RoleServer>,
        uri: &str,
    ) -> Result<Watched, ErrorData> {
        let (uri, connection) = (uri.to_owned(), self.connection.clone());
        self.as_caller(context, move |engine, caller| {
            resources::watch(engine, caller, connection, &uri)
        })
        .await
    }

    fn caller(&self, context: &RequestContext<RoleServer>) -> Caller {
        self.meet(context.client_info().map(|client| client.name));
        self.connection.caller(context.ct.clone())
    }

    /// From now on the client is among those present, even if the store is yet to be made.
    fn meet(&self, client: Option<String>) {
        if self.connection.meet(client) {
            let (connection, shutdown) =
                (Arc::downgrade(&self.connection), self.engine.runtime.shutdown().clone());
            tokio::spawn(shutdown.run_until_cancelled_owned(async move {
                while let Some(connection) = connection.upgrade() {
                    if let Err(error) =
                        tokio::task::spawn_blocking(move || connection.stay_present()).await
                    {
                        warn!(is_panic = error.is_panic(), "presence not renewed");
                    }
                    tokio::time::sleep(PRESENCE_PERIOD).await;
                }
            }));
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_subscribe()
            .enable_resources_list_changed();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("roundtable", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions::for_connection(&self.connection))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        self.persona_changes();
        self.meet(Some(request.client_info.name.clone()));
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    /// Clients up to 2025-11-25 are told of changes unasked.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.persona_changes();
        tokio::spawn(async move {
            while !context.peer.is_transport_closed() {
                if let Ok(Ok(())) = tokio::time::timeout(DEPARTURE_PERIOD, changes.changed()).await
                {
                    super::trace_unsent(context.peer.notify_prompt_list_changed().await);
                }
            }
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        self.persona_changes();
        Some(requested.clone())
    }

    /// Later clients ask. The sink refuses whatever they did not ask for.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let (sink, mut personas) = (context.sink(), self.persona_changes());
        let interests = Arc::new(Mutex::new(Interests::new(&self.engine)));
        let uris = context.accepted().resource_subscriptions.clone().unwrap_or_default();
        let wants_store =
            !uris.is_empty() || context.accepted().resources_list_changed == Some(true);
        let mut hints = wants_store.then(|| self.engine.logs.store_hints());
        for uri in uris {
            if let Ok(source) = self.resolve(context.request_context(), &uri).await {
                locked(&interests).subscribe(uri, source);
            }
        }
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                () = self.engine.runtime.shutdown().cancelled() => return Ok(()),
                Ok(()) = personas.changed() => super::trace_unsent(sink.notify_prompt_list_changed().await),
                Some(()) = async { hints.as_mut()?.changed().await.ok() } => {
                    for change in subscriptions::changes(&interests).await {
                        super::trace_unsent(match change {
                            Change::List => sink.notify_resource_list_changed().await,
                            Change::Updated(uri) => sink.notify_resource_updated(uri).await,
                        });
                    }
                }
            }
        }
    }

    async fn subscribe(
        &self,
        request: model::SubscribeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        let source = self.resolve(&context, &request.uri).await?;
        if let Some(interests) = self.interests(&context) {
            locked(interests).subscribe(request.uri, source);
        }
        Ok(())
    }

    async fn unsubscribe(
        &self,
        request: model::UnsubscribeRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        if let Some(interests) = self.interests.get() {
            locked(interests).unsubscribe(&request.uri);
        }
        Ok(())
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<model::ListResourcesResult, ErrorData> {
        self.interests(&context);
        let cursor = request.and_then(|request| request.cursor);
        self.as_caller(&context, move |engine, caller| {
            resources::list(engine, caller, cursor.as_deref())
        })
        .await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<model::ListResourceTemplatesResult, ErrorData> {
        Ok(model::ListResourceTemplatesResult::with_all_items(resources::templates()))
    }

    async fn read_resource(
        &self,
        request: model::ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<model::ReadResourceResponse, ErrorData> {
        let contents = self
            .as_caller(&context, move |engine, caller| {
                resources::read(engine, caller, &request.uri)
            })
            .await?;
        Ok(model::ReadResourceResult::new(vec![contents]).into())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.meet(context.client_info().map(|client| client.name));
        let names = self.engine.config.file().names;
        Ok(ListToolsResult::with_all_items(
            self.connection
                .tools()
                .map(|tool| calls::definition(tool, &self.connection, &names))
                .collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let caller = self.caller(&context);
        self.connection.take_wake_failure().into_iter().for_each(|failure| caller.notify(failure));
        let thread = context.meta.get(codex::TURN).and_then(codex::thread_of);
        if thread.is_some_and(|thread| self.connection.wake_in(thread)) {
            codex::keep_waking(&self.engine, &self.connection);
        }
        Ok(calls::answer(&self.engine, &self.connection, request, caller, &context).await)
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.persona_changes();
        Ok(ListPromptsResult::with_all_items(
            self.as_caller(&context, |engine, caller| Ok(prompts::list(engine, caller))).await?,
        ))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let found = self
            .as_caller(&context, move |engine, caller| prompts::get(engine, caller, &request.name))
            .await?;
        Ok(found.into())
    }
}
