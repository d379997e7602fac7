//! Runs a `tools/call`. The rmcp handler and the quick path both use this, and differ only in how
//! they read the request and send the messages.

use std::time::Duration;

use futures::{Stream, stream};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientCapabilities, ProgressNotificationParam,
    ProgressToken,
};
use wharfd_host::Progress;

use super::approvals::{self, FormDelivery};
use super::backend::{Backend, Caller};
use super::results::tool_result;
use super::{tasks, turns};

/// The optional parts of MCP that a call may use with this client.
#[derive(Clone, Copy)]
pub(super) struct ClientFeatures<'a> {
    pub tasks: bool,
    /// `None` if the client cannot be shown a form.
    pub forms: Option<FormDelivery<'a>>,
}

impl<'a> ClientFeatures<'a> {
    /// `delivery` is how the transport could send a form, if it can send one at all.
    pub fn new(client: Option<&ClientCapabilities>, delivery: Option<FormDelivery<'a>>) -> Self {
        // A client that offers elicitation and names no mode supports forms.
        let has_forms = client
            .and_then(|client| client.elicitation.as_ref())
            .is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
        Self {
            tasks: client.is_some_and(ClientCapabilities::supports_tasks),
            forms: delivery.filter(|_| has_forms),
        }
    }
}

/// Dropping the future only ends the wait. Work that has begun belongs to the host and goes on.
pub(super) async fn respond<B: Backend>(
    caller: &Caller<'_, B>,
    features: ClientFeatures<'_>,
    request: CallToolRequestParams,
) -> CallToolResponse {
    if !turns::returns_report(&request.name) {
        let (arguments, progress) =
            (request.arguments.unwrap_or_default(), caller.progress.clone());
        let outcome = caller.backend.call(&caller.principal, &request.name, arguments, progress);
        return tool_result(outcome.await).into();
    }
    // Boxed, so that the future of every other call stays small.
    let response = Box::pin(async {
        if features.tasks && tasks::is_suitable(caller, &request, features.forms.is_some()).await {
            tasks::start(caller, request).await.map(CallToolResponse::from)
        } else {
            approvals::call_and_ask(caller, features.forms, request).await
        }
    });
    response.await.unwrap_or_else(|error| tool_result(Err(error)).into())
}

/// Returns the channel on which a call reports its activity, and the notifications for its client.
/// The stream never ends. It yields when the activity changes, and at least once per `heartbeat`.
pub(super) fn progress_notifications(
    token: ProgressToken,
    heartbeat: Duration,
) -> (Progress, impl Stream<Item = ProgressNotificationParam> + Send + use<>) {
    let progress = Progress::new("working".into());
    // The state keeps a sender, because `changed` returns at once when all senders are gone.
    let state = (progress.subscribe(), progress.clone(), token, 1.0);
    let notifications =
        stream::unfold(state, move |(mut activity, sender, token, count)| async move {
            let _ = tokio::time::timeout(heartbeat, activity.changed()).await;
            let message = activity.borrow_and_update().clone();
            let notification = ProgressNotificationParam::new(token.clone(), count);
            Some((notification.with_message(message), (activity, sender, token, count + 1.0)))
        });
    (progress, notifications)
}
