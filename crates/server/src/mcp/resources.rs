//! Lists and reads the resources: each session's transcript, the MCP App, and the pod templates.

use rmcp::ErrorData;
use rmcp::model::{
    ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource,
    ResourceContents, ResourceTemplate,
};
use wharfd_client::Client;
use wharfd_protocol::tools::{HostTemplates, SessionList, SessionRow, TemplateRow};

use super::backend::{Backend, Caller};
use super::results::rpc_error;
use super::uri::{self, APP_URI, ResourceUri, pod_template_uri, transcript_uri};
use crate::web;

type Result<T> = std::result::Result<T, ErrorData>;

const APP_MEDIA_TYPE: &str = "text/html;profile=mcp-app";
const MARKDOWN: &str = "text/markdown";

pub(super) fn uri_templates() -> ListResourceTemplatesResult {
    let template = ResourceTemplate::new(transcript_uri("{session_id}"), "transcript")
        .with_description("The newest part of a session's log. It takes the id or the name.")
        .with_mime_type(MARKDOWN);
    ListResourceTemplatesResult::with_all_items(vec![template])
}

/// Each page has one page of `session_list`. The first also has the app and the pod templates.
pub(super) async fn list(
    client: &impl Client,
    cursor: Option<String>,
) -> Result<ListResourcesResult> {
    let mut others = Vec::new();
    if cursor.is_none() {
        others.push(app());
        // Ignore a failure, so that the sessions are listed even while the cluster is down.
        if let Ok(listed) = client.call(HostTemplates {}).await {
            others.extend(listed.templates.iter().map(pod_template));
        }
    }
    let page =
        client.call(SessionList { cursor, ..Default::default() }).await.map_err(rpc_error)?;
    let resources = page.sessions.iter().map(transcript).chain(others);
    let mut result = ListResourcesResult::with_all_items(resources.collect());
    result.next_cursor = page.next_cursor;
    Ok(result)
}

pub(super) async fn read<B: Backend>(
    caller: &Caller<'_, B>,
    uri: &str,
) -> Result<ReadResourceResult> {
    let contents = match ResourceUri::parse(uri).ok_or_else(|| uri::not_a_transcript(uri))? {
        ResourceUri::App => ResourceContents::text(web::APP, uri).with_mime_type(APP_MEDIA_TYPE),
        ResourceUri::PodTemplate(name) => {
            let templates = caller.call(HostTemplates {}).await.map_err(rpc_error)?.templates;
            let template = templates.iter().find(|template| template.name == name);
            let template =
                template.ok_or_else(|| uri::not_found(uri, "There is no such template.".into()))?;
            ResourceContents::text(describe_pod_template(template), uri)
        }
        ResourceUri::Transcript(session) => {
            let text = caller.backend.transcript(&caller.principal, session).await;
            let text = text.map_err(|error| uri::transcript_error(uri, error))?;
            ResourceContents::text(text, uri).with_mime_type(MARKDOWN)
        }
    };
    Ok(ReadResourceResult::new(vec![contents]))
}

fn app() -> Resource {
    Resource::new(APP_URI, "Wharf")
        .with_description("The sessions and their transcripts, as an MCP App")
        .with_mime_type(APP_MEDIA_TYPE)
}

fn transcript(session: &SessionRow) -> Resource {
    Resource::new(transcript_uri(session.session_id.as_str()), session.name.to_string())
        .with_description(format!(
            "The transcript of the session in {}",
            session.workspace.display()
        ))
        .with_mime_type(MARKDOWN)
}

fn pod_template(template: &TemplateRow) -> Resource {
    Resource::new(pod_template_uri(&template.name), &template.name)
        .with_description(describe_pod_template(template))
        .with_mime_type("text/plain")
}

fn describe_pod_template(TemplateRow { name, description }: &TemplateRow) -> String {
    format!("A pod template: pass template {name:?} to session_new. {description}")
        .trim_end()
        .into()
}

#[cfg(test)]
mod tests;
