//! The resources: the app, the pod templates, and each session's transcript with news of changes.

use std::collections::HashMap;

use futures::StreamExt;
use futures::stream::{BoxStream, SelectAll};
use parking_lot::Mutex;
use rmcp::model::{
    ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource,
    ResourceContents, ResourceTemplate, ResourceUpdatedNotificationParam, SubscriptionFilter,
};
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;
use wharfd_host::{Code, Error};

use super::handler::Caller;
use super::{Backend, protocol_error};

type Result<T> = std::result::Result<T, ErrorData>;

pub(super) const APP: &str = "ui://wharf/app";
const APP_TYPE: &str = "text/html;profile=mcp-app";
const TEMPLATES: &str = "wharf://templates/";
const MARKDOWN: &str = "text/markdown";
/// On one connection. Each keeps its session in memory.
const MOST_SUBSCRIPTIONS: usize = 1000;

pub fn transcript_uri(session: &str) -> String {
    format!("wharf://sessions/{session}/transcript")
}

fn session_of(uri: &str) -> Result<&str> {
    let session =
        uri.strip_prefix("wharf://sessions/").and_then(|uri| uri.strip_suffix("/transcript"));
    let unknown = || format!("Wharf's resources are {}.", transcript_uri("{session_id}"));
    session.ok_or_else(|| failure(uri, Code::SessionNotFound.because(unknown())))
}

fn failure(uri: &str, error: Error) -> ErrorData {
    match error.code {
        Code::SessionNotFound => {
            ErrorData::resource_not_found(error.message, Some(json!({"uri": uri})))
        }
        _ => protocol_error(error),
    }
}

pub(super) fn templates() -> ListResourceTemplatesResult {
    let template = ResourceTemplate::new(transcript_uri("{session_id}"), "transcript")
        .with_description("The newest part of a session's log. It takes the id or the name.")
        .with_mime_type(MARKDOWN);
    ListResourceTemplatesResult::with_all_items(vec![template])
}

pub(super) async fn list<B: Backend>(
    caller: &Caller<'_, B>,
    cursor: Option<String>,
) -> wharfd_host::Result<ListResourcesResult> {
    let app = cursor.is_none().then(|| {
        Resource::new(APP, "Wharf")
            .with_description("The sessions and their transcripts, as an MCP App")
            .with_mime_type(APP_TYPE)
    });
    // The sessions are listed even while the cluster does not answer.
    let templates =
        if cursor.is_none() { pod_templates(caller).await.unwrap_or_default() } else { Vec::new() };
    let page = caller.call_json("session_list", json!({"cursor": cursor})).await?.structured;
    let resources = page["sessions"].as_array().into_iter().flatten().map(|session| {
        let field = |name: &str| session[name].as_str().unwrap_or_default();
        Resource::new(transcript_uri(field("session_id")), field("name"))
            .with_description(format!("The transcript of the session in {}", field("workspace")))
            .with_mime_type(MARKDOWN)
    });
    let mut result =
        ListResourcesResult::with_all_items(resources.chain(app).chain(templates).collect());
    result.next_cursor = page["next_cursor"].as_str().map(str::to_owned);
    Ok(result)
}

async fn pod_templates<B: Backend>(caller: &Caller<'_, B>) -> wharfd_host::Result<Vec<Resource>> {
    let listed = caller.call_json("host_templates", json!({})).await?.structured;
    let templates = listed["templates"].as_array().into_iter().flatten().map(|template| {
        let [name, description] =
            ["name", "description"].map(|field| template[field].as_str().unwrap_or_default());
        let about = format!("A pod template: pass template {name:?} to session_new. {description}");
        Resource::new(format!("{TEMPLATES}{name}"), name)
            .with_description(about.trim_end())
            .with_mime_type("text/plain")
    });
    Ok(templates.collect())
}

pub(super) async fn read<B: Backend>(
    caller: &Caller<'_, B>,
    uri: &str,
) -> Result<ReadResourceResult> {
    if uri == APP {
        return Ok(ReadResourceResult::new(vec![
            ResourceContents::text(crate::web::app(), uri).with_mime_type(APP_TYPE),
        ]));
    }
    if uri.starts_with(TEMPLATES) {
        let found = pod_templates(caller)
            .await
            .map_err(protocol_error)?
            .into_iter()
            .find(|it| it.uri == uri);
        let text = found.and_then(|it| it.description).ok_or_else(|| {
            failure(uri, Code::SessionNotFound.because("There is no such template."))
        })?;
        return Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri)]));
    }
    let text = caller.backend.transcript(&caller.principal, session_of(uri)?).await;
    let text = text.map_err(|error| failure(uri, error))?;
    Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri).with_mime_type(MARKDOWN)]))
}

async fn updates<B: Backend>(
    caller: &Caller<'_, B>,
    uri: String,
) -> Result<BoxStream<'static, String>> {
    let changes = caller.backend.changes(&caller.principal, session_of(&uri)?).await;
    Ok(changes.map_err(|error| failure(&uri, error))?.map(move |()| uri.clone()).boxed())
}

pub(super) fn accept(asked: &SubscriptionFilter) -> SubscriptionFilter {
    let mut accepted = SubscriptionFilter::default();
    accepted.resource_subscriptions = asked.resource_subscriptions.as_ref().map(|uris| {
        uris.iter()
            .filter(|uri| session_of(uri).is_ok())
            .take(MOST_SUBSCRIPTIONS)
            .cloned()
            .collect()
    });
    accepted
}

/// `subscriptions/listen`, from revision 2026-07-28 on.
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

/// `resources/subscribe`, in the revisions before 2026. They end with their handler.
#[derive(Default)]
pub(super) struct Subscriptions(Mutex<HashMap<String, AbortOnDropHandle<()>>>);

impl Subscriptions {
    pub async fn add<B: Backend>(
        &self,
        caller: &Caller<'_, B>,
        peer: Peer<RoleServer>,
        uri: String,
    ) -> Result<()> {
        if self.0.lock().len() >= MOST_SUBSCRIPTIONS {
            let message = format!("A connection has at most {MOST_SUBSCRIPTIONS} subscriptions.");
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
