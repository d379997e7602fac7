//! `tools/call`: signs of life while a call waits, and the form of its result.

use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    ProgressNotificationParam,
};
use wharfd_host::{Output, Progress, Result};

use super::handler::Caller;
use super::{Backend, approvals, tasks};

pub(super) async fn serve<B: Backend>(
    mut caller: Caller<'_, B>,
    request: CallToolRequestParams,
) -> std::result::Result<CallToolResponse, ErrorData> {
    let (context, heartbeat) = (caller.context, caller.backend.heartbeat());
    let token = context.meta.get_progress_token();
    caller.progress = token.as_ref().map(|_| Progress::new("working".into()));
    let report = async {
        let Some((token, progress)) = token.zip(caller.progress.as_ref()) else {
            return std::future::pending().await;
        };
        let (mut activity, mut count) = (progress.subscribe(), 0.0);
        loop {
            let _ = tokio::time::timeout(heartbeat, activity.changed()).await;
            count += 1.0;
            let message = activity.borrow_and_update().clone();
            let note = ProgressNotificationParam::new(token.clone(), count).with_message(message);
            let _ = context.peer.notify_progress(note).await;
        }
    };
    let respond = async {
        match tasks::start(&caller, &request).await? {
            Some(task) => Ok(task),
            None => approvals::call_and_ask(&caller, request).await,
        }
    };
    // Dropping the call ends only its wait: the work is the host's.
    tokio::select! {
        biased;
        never = report => never,
        response = respond => Ok(response.unwrap_or_else(|error| result(Err(error)).into())),
        () = context.ct.cancelled() => Err(ErrorData::internal_error("The wait was cancelled.", None)),
    }
}

/// A failure has no `structuredContent`, which strict clients would hold to the output schema.
pub(crate) fn result(outcome: Result<Output>) -> CallToolResult {
    match outcome {
        Ok(Output { structured, text, image }) => {
            let image = image.map(|image| ContentBlock::image(image.base64, image.mime_type));
            let mut result = CallToolResult::success(
                [ContentBlock::text(text)].into_iter().chain(image).collect(),
            );
            result.structured_content = Some(structured);
            result
        }
        Err(error) => CallToolResult::error(vec![ContentBlock::text(error.body().to_string())]),
    }
}
