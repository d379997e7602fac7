//! Shows a session's turns in an editor: replays past ones, starts or joins one, and asks for its
//! approvals.

use std::pin::pin;

use futures::FutureExt;
use futures::future::{BoxFuture, FusedFuture, OptionFuture};
use wharfd_client::{Client, FileArguments, Follower, RemoteHost, SessionEvent};
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::tools::{
    ReadFile, SessionCancel, SessionStatus, SessionSteer, Status, WriteFile,
};
use wharfd_protocol::{Approval, Code, Request, Result, StopReason, TurnId, WorkspacePath};

use super::editor::Editor;
use super::inbox::Inbox;
use super::requests::{CANCEL, LOAD, PROMPT, Prompt};
use super::updates::{OldContent, ToolCall, UpdateMapper};

/// A file with more pages than this is not shown as the old side of a diff.
const MAX_DIFF_PAGES: usize = 32;

/// The session that one of the editor's requests names.
pub(super) struct EditorSession<'a> {
    host: &'a RemoteHost,
    id: &'a str,
    editor: Editor<'a>,
}

/// A turn to show, starting after the entry numbered `after`.
struct TurnPosition {
    turn: Option<TurnId>,
    after: u64,
}

impl TurnPosition {
    /// Where to join the running turn: at the end of the log, or just before a pending approval so
    /// that the editor is asked for it.
    fn of_running_turn(status: &Status) -> Self {
        let pending = status.pending_approval.as_ref();
        Self {
            turn: status.last_turn.as_ref().map(|turn| turn.turn_id),
            after: pending.map_or(status.entry_count, |it| it.approval_id.0.saturating_sub(1)),
        }
    }
}

impl<'a> EditorSession<'a> {
    pub fn new(host: &'a RemoteHost, id: &'a str, editor: Editor<'a>) -> Self {
        Self { host, id, editor }
    }

    async fn call<R: Request>(&self, request: R) -> Result<R::Output> {
        self.host.call_in(self.id, request).await
    }

    /// Sends the editor the whole log, and returns the session's status as of the last entry sent.
    pub async fn replay(&self) -> Result<Status> {
        let status = self.call(SessionStatus {}).await?;
        let mut follower = Follower::new(self.host, &status, 0);
        let mut mapper = UpdateMapper::new(&status.session.workspace);
        loop {
            match follower.next().await? {
                SessionEvent::CaughtUp => return Ok(status),
                event => self.editor.send_update(mapper.update(event)),
            }
        }
    }

    /// Shows the turn that was running when the session was loaded, until it ends or a later
    /// request takes over showing it.
    pub async fn show_running_turn(&self, status: &Status, mut inbox: Inbox) {
        if status.busy {
            let position = TurnPosition::of_running_turn(status);
            tokio::select! {
                biased;
                () = inbox.wait_for(&[PROMPT, LOAD]) => {}
                _ = self.show_turn(status, position, futures::future::pending()) => {}
            }
        }
    }

    /// Runs a turn to its end, and returns ACP's stop reason.
    pub async fn prompt(
        &self,
        prompt: Prompt,
        inbox: &mut Inbox,
        on_accepted: impl FnOnce(),
    ) -> Result<String> {
        let request = prompt.into_request()?;
        let (text, can_steer) = (request.text.clone(), request.images.is_none());
        let mut cancel = pin!(inbox.wait_for(&[CANCEL]).fuse());
        let mut status = self.call(SessionStatus {}).await?;
        // Steering has no images, so a running turn must end first.
        while status.busy && !can_steer {
            self.show_turn(&status, TurnPosition::of_running_turn(&status), &mut cancel).await?;
            if cancel.is_terminated() || cancel.as_mut().now_or_never().is_some() {
                return acp_stop_reason(StopReason::Cancelled, None);
            }
            status = self.call(SessionStatus {}).await?;
        }
        let position = match self.call(request).await {
            Ok(report) => TurnPosition { turn: Some(report.turn_id), after: report.turn_id.0 },
            // The editor has come back to a turn that continued without it, so steer that turn.
            Err(error) if error.code == Code::SessionBusy && can_steer => {
                let turn = Some(self.call(SessionSteer { text }).await?.turn_id);
                TurnPosition { turn, ..TurnPosition::of_running_turn(&status) }
            }
            Err(error) => return Err(error),
        };
        on_accepted();
        let (stop_reason, error) = self.show_turn(&status, position, &mut cancel).await?;
        acp_stop_reason(stop_reason, error)
    }

    /// Shows a turn until it ends, and returns its stop reason and any error.
    async fn show_turn(
        &self,
        status: &Status,
        TurnPosition { turn, after }: TurnPosition,
        mut cancel: impl FusedFuture<Output = ()> + Unpin,
    ) -> Result<(StopReason, Option<String>)> {
        let mut follower = Follower::new(self.host, status, after);
        let mut mapper = UpdateMapper::new(&status.session.workspace);
        let mut asking: Option<BoxFuture<Result<()>>> = None;
        loop {
            let event = tokio::select! {
                biased;
                // Cancel again, because the first cancel may have reached the host before the prompt.
                () = &mut cancel, if !cancel.is_terminated() => {
                    self.call(SessionCancel { turn_id: turn }).await?;
                    continue;
                }
                event = follower.next() => event?,
                Some(decided) = OptionFuture::from(asking.as_mut()) => {
                    asking = None;
                    decided?;
                    continue;
                }
            };
            match event {
                SessionEvent::TurnEnded { stop_reason, error } => return Ok((stop_reason, error)),
                SessionEvent::ApprovalRequested { call_id, approval } => {
                    let old = self.old_content(&approval).await;
                    let call =
                        mapper.call(call_id, &approval.tool, approval.arguments.clone(), &old);
                    asking = Some(self.ask(call, approval).boxed());
                }
                SessionEvent::ApprovalCleared => asking = None,
                // The editor already shows the prompt that it sent.
                SessionEvent::Prompt { .. } => {}
                event => self.editor.send_update(mapper.update(event)),
            }
        }
    }

    /// Reads the file that a `write_file` would replace if it were approved.
    async fn old_content(&self, approval: &Approval) -> OldContent {
        let path = FileArguments::parse(&approval.arguments).path;
        let Some(path) = path.filter(|_| approval.tool == WriteFile::TOOL) else {
            return OldContent::Unknown;
        };
        let mut request = ReadFile { path: WorkspacePath(path), ..ReadFile::default() };
        let mut text = String::new();
        for _ in 0..MAX_DIFF_PAGES {
            let page = match self.call(request.clone()).await {
                Ok(page) if page.mime_type.is_none() => page,
                Err(error) if error.code == Code::NotFound => return OldContent::NoFile,
                _ => break,
            };
            text += &page.content;
            request.cursor = page.next_cursor;
            if request.cursor.is_none() {
                return OldContent::Text(text);
            }
        }
        OldContent::Unknown
    }

    /// Asks the editor for an approval, and passes the decision to the host.
    async fn ask(&self, call: ToolCall, approval: Approval) -> Result<()> {
        // An editor that dismisses the request also sends `session/cancel`, which ends the turn.
        let Some(decision) = self.editor.request_permission(call, approval).await? else {
            return Ok(());
        };
        match self.call(decision).await {
            // `NotFound` means that someone else decided first.
            Err(error) if error.code != Code::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

/// ACP has no stop reason for a failed turn, so that becomes an error.
fn acp_stop_reason(stop_reason: StopReason, error: Option<String>) -> Result<String> {
    match stop_reason {
        StopReason::Error
        | StopReason::Interrupted
        | StopReason::MaxCost
        | StopReason::CheckFailed => Err(Code::Unavailable.because(error.unwrap_or_default())),
        StopReason::MaxSteps => Ok("max_turn_requests".into()),
        same_in_acp => Ok(serialized_name(same_in_acp)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_reason_becomes_acps_name_for_it_or_an_error() {
        for (stop_reason, expected) in [
            (StopReason::EndTurn, Ok("end_turn")),
            (StopReason::Cancelled, Ok("cancelled")),
            (StopReason::MaxTokens, Ok("max_tokens")),
            (StopReason::Refusal, Ok("refusal")),
            (StopReason::MaxSteps, Ok("max_turn_requests")),
            (StopReason::Interrupted, Err("why")),
            (StopReason::Error, Err("why")),
        ] {
            let result = acp_stop_reason(stop_reason, Some("why".into()));
            assert_eq!(result.as_deref().map_err(|error| &*error.message), expected);
        }
    }
}
