//! A session's log as Markdown for people to read, and word of each change to it.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::watch;
use wharfd_protocol::{Entry, Event, remark};
use wharfd_workspace::clip;

use crate::session::{Session, State};
use crate::{Host, Principal, Result};

/// A transcript shows at most this many of the newest entries.
const MOST_ENTRIES: u64 = 300;
/// How much of a tool's arguments, and of its result, is shown.
const TOOL_BYTES: usize = 600;

/// Tells when a session's log grows.
pub struct Changes {
    /// Held so that the session stays in memory, where its changes are announced.
    session: Arc<Session>,
    principal: Principal,
    state: watch::Receiver<State>,
    /// The last entry told of, or `None` once the session's deletion has been.
    told: Option<u64>,
}

impl Changes {
    /// Waits for a change. False once there can be no more.
    pub async fn next(&mut self) -> bool {
        let Some(told) = self.told else { return false };
        let changed =
            self.state.wait_for(|state| state.deleted || state.summary.last_seq > told).await;
        self.told = changed.ok().filter(|state| !state.deleted).map(|state| state.summary.last_seq);
        self.principal.reach_into(&self.session).is_some()
    }
}

impl Host {
    async fn readable(
        self: &Arc<Self>,
        principal: &Principal,
        session: &str,
    ) -> Result<Arc<Session>> {
        principal.check_tool(self.table.find("session_history", |_| true)?)?;
        self.session(principal, session).await
    }

    pub async fn changes(
        self: &Arc<Self>,
        principal: &Principal,
        session: &str,
    ) -> Result<Changes> {
        let session = self.readable(principal, session).await?;
        Ok(Changes {
            state: session.state.subscribe(),
            told: Some(session.summary().last_seq),
            session,
            principal: principal.clone(),
        })
    }

    /// The newest part of the session that fits in a result.
    pub async fn transcript(
        self: &Arc<Self>,
        principal: &Principal,
        session: &str,
    ) -> Result<String> {
        let session = self.readable(principal, session).await?;
        let mut first = session.summary().last_seq.saturating_sub(MOST_ENTRIES) + 1;
        let budget = self.config.limits.result_bytes;
        let mut text = format!(
            "# {}\n\nWorkspace: {}\n\n",
            session.header.name,
            session.workspace.settings().root.display()
        );
        let read = session.read(move |log| {
            let (mut kept, mut bytes) = (VecDeque::new(), 0);
            log.seek(first)?;
            for entry in log.entries() {
                let entry = entry?;
                let Some(section) = section(&entry) else { continue };
                let section = clip(&section, budget / 2).into_owned();
                bytes += section.len();
                kept.push_back((entry.seq, section));
                while bytes > budget
                    && let Some((seq, dropped)) = kept.pop_front()
                {
                    (first, bytes) = (seq + 1, bytes - dropped.len());
                }
            }
            if first > 1 {
                text += &format!(
                    "*The entries before {first} are left out; session_history has them.*\n\n"
                );
            }
            text.extend(kept.into_iter().map(|(_, section)| section + "\n\n"));
            Ok(text)
        });
        read.await
    }
}

fn section(entry: &Entry) -> Option<String> {
    let by = entry.by.as_deref().unwrap_or_default();
    Some(match &entry.event {
        Event::TurnStarted { text, .. } => format!("## Prompt from {by}\n\n{text}"),
        Event::Steered { text } => format!("## Steering from {by}\n\n{text}"),
        Event::Reply { reply, .. } => {
            let calls =
                reply.tool_calls().map(|call| block(&format!("{} {}", call.name, call.arguments)));
            let remark = remark(entry).map(|text| format!("*{text}*")).unwrap_or_default();
            let parts = ["## Agent".into(), remark, reply.text()].into_iter().chain(calls);
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
        }
        Event::ToolStarted { tool, arguments, call_id: None, .. } => {
            format!("## Direct call by {by}\n\n{}", block(&format!("{tool} {arguments}")))
        }
        Event::ToolFinished { tool, outcome, .. } => {
            format!("Result of {tool}:\n\n{}", block(&outcome.text))
        }
        Event::ApprovalRequested { approval, .. } => {
            format!("*{} needs {}.*", approval.tool, approval.approval_id)
        }
        _ => format!("*{}*", remark(entry)?.trim_end()),
    })
}

/// Indented, because no text can end such a block early as it could a fenced one.
fn block(text: &str) -> String {
    let text = clip(text.trim_end(), TOOL_BYTES).replace("\r\n", "\n");
    format!("    {}", text.replace(['\n', '\r'], "\n    "))
}
