//! Notifies a client when a transcript that it has subscribed to grows.

use std::collections::HashMap;

use futures::StreamExt;
use futures::stream::{BoxStream, SelectAll};
use parking_lot::Mutex;
use rmcp::model::{ResourceUpdatedNotificationParam, SubscriptionFilter};
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use tokio_util::task::AbortOnDropHandle;

use super::backend::{Backend, Caller};
use super::uri::{self, ResourceUri};

type Result<T> = std::result::Result<T, ErrorData>;

/// For one connection. There is a limit because each subscription keeps its session in memory.
const MAX_SUBSCRIPTIONS: usize = 1000;

/// The part of a `subscriptions/listen` request that Wharf serves: the transcripts, up to the limit.
pub(super) fn accept(requested: &SubscriptionFilter) -> SubscriptionFilter {
    let is_transcript =
        |uri: &&String| matches!(ResourceUri::parse(uri), Some(ResourceUri::Transcript(_)));
    let uris = requested.resource_subscriptions.as_ref();
    let mut accepted = SubscriptionFilter::default();
    accepted.resource_subscriptions = uris
        .map(|uris| uris.iter().filter(is_transcript).take(MAX_SUBSCRIPTIONS).cloned().collect());
    accepted
}

/// Serves `subscriptions/listen`, which revision 2026-07-28 introduced, until the client cancels it.
pub(super) async fn listen<B: Backend>(
    caller: &Caller<'_, B>,
    subscription: &SubscriptionContext,
) -> Result<()> {
    let mut all = SelectAll::new();
    for uri in subscription.accepted().resource_subscriptions.clone().unwrap_or_default() {
        all.push(updates(caller, uri).await?);
    }
    loop {
        tokio::select! {
            Some(uri) = all.next() => drop(subscription.sink().notify_resource_updated(uri).await),
            () = subscription.cancelled() => return Ok(()),
        }
    }
}

/// One connection's subscriptions by `resources/subscribe`, which the earlier revisions use. Each is a
/// task, stored under its URI, that ends when this is dropped.
#[derive(Default)]
pub(super) struct Subscriptions(Mutex<HashMap<String, AbortOnDropHandle<()>>>);

impl Subscriptions {
    pub async fn add<B: Backend>(
        &self,
        caller: &Caller<'_, B>,
        peer: Peer<RoleServer>,
        uri: String,
    ) -> Result<()> {
        if self.0.lock().len() >= MAX_SUBSCRIPTIONS {
            let message =
                format!("A connection may have at most {MAX_SUBSCRIPTIONS} subscriptions.");
            return Err(ErrorData::invalid_request(message, None));
        }
        let mut updates = updates(caller, uri.clone()).await?;
        let task = tokio::spawn(async move {
            while let Some(uri) = updates.next().await {
                let _ =
                    peer.notify_resource_updated(ResourceUpdatedNotificationParam::new(uri)).await;
            }
        });
        self.0.lock().insert(uri, AbortOnDropHandle::new(task));
        Ok(())
    }

    pub fn remove(&self, uri: &str) {
        self.0.lock().remove(uri);
    }
}

/// Yields `uri` once at the start, and then whenever that transcript grows.
async fn updates<B: Backend>(
    caller: &Caller<'_, B>,
    uri: String,
) -> Result<BoxStream<'static, String>> {
    let Some(ResourceUri::Transcript(session)) = ResourceUri::parse(&uri) else {
        return Err(uri::not_a_transcript(&uri));
    };
    let changes = caller.backend.changes(&caller.principal, session).await;
    let changes = changes.map_err(|error| uri::transcript_error(&uri, error))?;
    Ok(changes.map(move |()| uri.clone()).boxed())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::uri::{APP_URI, transcript_uri};

    #[test]
    fn only_transcripts_are_accepted_and_only_up_to_the_limit() {
        let transcripts = |count| (0..count).map(|n: usize| transcript_uri(&n.to_string()));
        let mut requested = SubscriptionFilter::default();
        requested.resource_subscriptions =
            Some([APP_URI.into()].into_iter().chain(transcripts(MAX_SUBSCRIPTIONS + 1)).collect());
        let accepted = accept(&requested).resource_subscriptions;
        assert_eq!(accepted, Some(transcripts(MAX_SUBSCRIPTIONS).collect()));
    }
}
