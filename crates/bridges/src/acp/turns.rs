//! Being with a turn for an editor: starting or joining it, showing it, and asking for approvals.

use std::pin::pin;

use agent_client_protocol::UntypedMessage;
use futures::FutureExt;
use futures::future::{BoxFuture, FusedFuture, OptionFuture};
use serde_json::{Value, json};
use wharfd_client::{Beat, Follower, entry_of};
use wharfd_protocol::{Approval, Code, Result, StopReason};

use super::inbox::Inbox;
use super::updates::{Before, Updates};
use super::{Editor, items};

/// A file with more pages is not shown as one side of a diff.
const MOST_PAGES: usize = 32;

type Ending = (StopReason, Option<String>);

impl Editor {
    pub(super) async fn prompt(&self, blocks: &Value, inbox: &mut Inbox) -> Result<Value> {
        let text = prompt_text(blocks)?;
        let mut cancel = pin!(inbox.any_of(&["session/cancel"]).fuse());
        let mut status = self.call("session_status", json!({})).await?;
        // An outside agent cannot be steered, so its running turn is seen to its end first.
        while status["busy"] == true && !status["agent"].is_null() {
            self.attend(&status, &status["last_turn"], joining_point(&status), &mut cancel).await?;
            if cancel.is_terminated() || cancel.as_mut().now_or_never().is_some() {
                return ending((StopReason::Cancelled, None));
            }
            status = self.call("session_status", json!({})).await?;
        }
        let (turn, after) =
            match self.call("session_prompt", json!({"text": text, "wait_seconds": 0})).await {
                // The editor has come back to a turn that went on without it, and joins that one.
                Err(error) if error.code == Code::SessionBusy && status["agent"].is_null() => (
                    self.call("session_steer", json!({"text": text})).await?,
                    joining_point(&status),
                ),
                started => {
                    let turn = started?;
                    let after = entry_of(&turn["turn_id"]).unwrap_or_default();
                    (turn, after)
                }
            };
        ending(self.attend(&status, &turn, after, &mut cancel).await?)
    }

    /// Goes on with the turn that was running when the session was loaded, until a later request
    /// takes that over.
    pub(super) async fn watch(&self, status: &Value, mut inbox: Inbox) {
        if status["busy"] == true {
            let (turn, never) = (&status["last_turn"], futures::future::pending());
            tokio::select! {
                biased;
                () = inbox.any_of(&["session/prompt", "session/load"]) => {}
                _ = self.attend(status, turn, joining_point(status), never) => {}
            }
        }
    }

    /// Shows the running turn from after the entry numbered `after`, until it ends.
    async fn attend(
        &self,
        status: &Value,
        turn: &Value,
        after: u64,
        mut cancel: impl FusedFuture<Output = ()> + Unpin,
    ) -> Result<Ending> {
        let (mut follower, mut updates) =
            (Follower::new(&self.remote, status, after), Updates::new(status));
        let mut asking: Option<BoxFuture<Result<()>>> = None;
        loop {
            let beat = tokio::select! {
                biased;
                // The host may have had the editor's cancel before it had the prompt.
                () = &mut cancel, if !cancel.is_terminated() => {
                    self.call("session_cancel", json!({"turn_id": turn["turn_id"]})).await?;
                    continue;
                }
                beat = follower.next() => beat?,
                Some(decided) = OptionFuture::from(asking.as_mut()) => {
                    asking = None;
                    decided?;
                    continue;
                }
            };
            match beat {
                Beat::Ended { stop_reason, error, .. } => return Ok((stop_reason, error)),
                Beat::Asks { call_id, approval } => {
                    let before = self.before(&approval).await;
                    let call = updates.call(&call_id, &approval.tool, &approval.arguments, before);
                    asking = Some(self.ask(call, approval).boxed());
                }
                Beat::Settled => asking = None,
                Beat::Prompt { .. } => {}
                beat => self.notify(updates.of(&beat)),
            }
        }
    }

    /// What a write that waits for approval would replace.
    async fn before(&self, approval: &Approval) -> Before {
        if approval.tool != "write_file" {
            return Before::Unknown;
        }
        let (mut text, mut read) = (String::new(), json!({"path": approval.arguments.get("path")}));
        for _ in 0..MOST_PAGES {
            let page = match self.call("read_file", read.clone()).await {
                Ok(page) if page["mime_type"].is_null() => page,
                Err(error) if error.code == Code::NotFound => return Before::Absent,
                _ => break,
            };
            text += page["content"].as_str().unwrap_or_default();
            read["cursor"] = page["next_cursor"].clone();
            if read["cursor"].is_null() {
                return Before::Text(text);
            }
        }
        Before::Unknown
    }

    /// Dropping it withdraws the question.
    async fn ask(&self, call: Value, approval: Approval) -> Result<()> {
        let always = format!("Always allow {} in this session", approval.tool);
        let options = [("allow_once", "Allow"), ("allow_always", &always), ("reject_once", "Deny")];
        let options =
            options.map(|(kind, name)| json!({"optionId": kind, "kind": kind, "name": name}));
        let params = json!({"sessionId": self.session, "toolCall": call, "options": options});
        let sent = self
            .connection
            .send_request(UntypedMessage { method: "session/request_permission".into(), params });
        let answer = sent.block_task().await.map_err(|error| {
            Code::Unavailable.because(format!(
                "The turn waits for {}, which the editor did not answer: {}",
                approval.approval_id, error.message
            ))
        })?;
        // A question that was dismissed comes with a `session/cancel`.
        let Some(chosen) = answer["outcome"]["optionId"].as_str() else { return Ok(()) };
        let (allow, remember) = (chosen.starts_with("allow"), chosen == "allow_always");
        let decision = json!({"approval_id": approval.approval_id, "allow": allow, "remember": remember, "wait_seconds": 0});
        match self.call("session_approve", decision).await {
            Err(error) if error.code != Code::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

/// The entry after which a running turn is shown, so that a pending approval is asked again.
fn joining_point(status: &Value) -> u64 {
    let asked = entry_of(&status["pending_approval"]["approval_id"]);
    asked.map(|asked| asked - 1).or(status["entry_count"].as_u64()).unwrap_or_default()
}

fn ending((stop_reason, error): Ending) -> Result<Value> {
    match stop_reason {
        StopReason::Error | StopReason::Interrupted => {
            Err(Code::Unavailable.because(error.unwrap_or_default()))
        }
        StopReason::MaxSteps => Ok(json!({"stopReason": "max_turn_requests"})),
        alike => Ok(json!({"stopReason": alike})),
    }
}

fn prompt_text(blocks: &Value) -> Result<String> {
    let mut text = String::new();
    for block in items(blocks) {
        let link = block["uri"].as_str().filter(|_| block["type"] == "resource_link");
        let embedded = block["resource"]["uri"].as_str().zip(block["resource"]["text"].as_str());
        let part = match (block["text"].as_str().or(link), embedded) {
            (Some(part), _) => part.to_owned(),
            (_, Some((uri, content))) => {
                format!("\n\n<context uri={uri:?}>\n{content}\n</context>\n\n")
            }
            _ => {
                return Err(Code::InvalidArgument.because(
                    "A prompt holds only text. Save an image in the workspace, and name it.",
                ));
            }
        };
        let is_ink = |c: char| !c.is_whitespace();
        if text.ends_with(is_ink) && part.starts_with(is_ink) {
            text.push(' ');
        }
        text += &part;
    }
    Ok(text)
}
