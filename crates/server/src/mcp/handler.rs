//! Implements MCP's methods for rmcp. Each finds the request's principal, and calls the module that
//! does the work.

use std::sync::Arc;

use axum::http::request::Parts;
use futures::StreamExt;
use rmcp::model::*;
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use tracing::{Instrument, Span};
use wharfd_host::{INSTRUCTIONS, Principal};

use super::approvals::FormDelivery;
use super::backend::{Backend, Caller};
use super::calls::{self, ClientFeatures};
use super::results::rpc_error;
use super::subscriptions::{self, Subscriptions};
use super::{resources, tasks};
use crate::VERSION;

type Context = RequestContext<RoleServer>;
type Result<T> = std::result::Result<T, ErrorData>;

/// An MCP server over a [`Backend`]. It holds no state of any session, so it is cheap to make, and
/// dropping it loses only its subscriptions.
pub struct Handler<B> {
    pub(super) backend: Arc<B>,
    mode: Mode,
    subscriptions: Subscriptions,
}

/// How long a handler lives, and how it finds a request's principal.
#[derive(Clone)]
pub enum Mode {
    /// It serves one HTTP request, which carries its principal.
    Stateless,
    /// It serves one transport session, whose HTTP requests each carry their principal.
    Stateful,
    /// It serves a transport that its creator supplies, such as stdio, as this one principal.
    Injected(Principal),
    /// It is made at start-up to check the tool table, and serves no request.
    Throwaway,
}

/// Marks an HTTP request whose client does not read event streams. The server cannot send such a client
/// a request of its own, such as a form.
#[derive(Clone)]
pub(super) struct JsonOnly;

impl<B: Backend> Handler<B> {
    pub fn new(backend: Arc<B>, mode: Mode) -> Self {
        Self { backend, mode, subscriptions: Subscriptions::default() }
    }

    fn caller(&self, context: &Context) -> Result<Caller<'_, B>> {
        let principal = match &self.mode {
            Mode::Injected(principal) => Some(principal),
            Mode::Stateless | Mode::Stateful => http_extension(context),
            Mode::Throwaway => None,
        };
        let principal = principal
            .ok_or_else(|| ErrorData::invalid_request("The request has no principal.", None))?;
        Ok(Caller { backend: &self.backend, principal: principal.clone(), progress: None })
    }

    /// `resources/subscribe` needs a handler that lives longer than its request.
    fn can_subscribe(&self) -> bool {
        !matches!(self.mode, Mode::Stateless)
    }
}

fn client_features(context: &Context) -> ClientFeatures<'_> {
    let has_round_trips = context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
    let delivery = if has_round_trips {
        Some(FormDelivery::RoundTrip)
    } else {
        let reads_streams = http_extension::<JsonOnly>(context).is_none();
        reads_streams.then_some(FormDelivery::Request(&context.peer))
    };
    ClientFeatures::new(context.client_capabilities().as_ref(), delivery)
}

/// A value that the HTTP endpoint attached to the request. `None` on other transports.
fn http_extension<T: Send + Sync + 'static>(context: &Context) -> Option<&T> {
    context.extensions.get::<Parts>()?.extensions.get()
}

impl<B: Backend> ServerHandler for Handler<B> {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_prompts()
            .enable_resources()
            .enable_resources_subscribe()
            .enable_tools()
            .enable_tasks();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("wharf", VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult> {
        let mut result = self.negotiate_initialize(&request)?;
        context.peer.set_peer_info(request);
        if let Some(resources) = &mut result.capabilities.resources {
            resources.subscribe = Some(self.can_subscribe());
        }
        Ok(result)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult> {
        let tools =
            self.backend.tools(&self.caller(&context)?.principal).await.map_err(rpc_error)?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse> {
        let (progress, notifications) = context
            .meta
            .get_progress_token()
            .map(|token| calls::progress_notifications(token, self.backend.heartbeat()))
            .unzip();
        let send_progress = async {
            if let Some(notifications) = notifications {
                let mut notifications = std::pin::pin!(notifications);
                while let Some(notification) = notifications.next().await {
                    let _ = context.peer.notify_progress(notification).await;
                }
            }
            std::future::pending().await
        };
        let caller = Caller { progress, ..self.caller(&context)? };
        let span = http_extension(&context).cloned().unwrap_or_else(Span::none);
        let respond = calls::respond(&caller, client_features(&context), request).instrument(span);
        tokio::select! {
            biased;
            never = send_progress => never,
            response = respond => Ok(response),
            () = context.ct.cancelled() => Err(ErrorData::internal_error("The wait was cancelled.", None)),
        }
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult> {
        tasks::get(&self.caller(&context)?, &request.task_id).await.map_err(rpc_error)
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Result<()> {
        tasks::update(&self.caller(&context)?, request).await.map_err(rpc_error)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Result<()> {
        tasks::cancel(&self.caller(&context)?, &request.task_id).await.map_err(rpc_error)
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult> {
        let cursor = request.and_then(|request| request.cursor);
        resources::list(&self.caller(&context)?, cursor).await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourceTemplatesResult> {
        Ok(resources::uri_templates())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse> {
        Ok(resources::read(&self.caller(&context)?, &request.uri).await?.into())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(subscriptions::accept(requested))
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<()> {
        subscriptions::listen(&self.caller(subscription.request_context())?, &subscription).await
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Result<()> {
        if !self.can_subscribe() {
            let message = "resources/subscribe needs stdio or --mcp-mode stateful.";
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None));
        }
        self.subscriptions.add(&self.caller(&context)?, context.peer.clone(), request.uri).await
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Result<()> {
        self.subscriptions.remove(&request.uri);
        Ok(())
    }
}
