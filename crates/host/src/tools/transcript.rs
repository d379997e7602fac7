//! A session's log as Markdown for people to read, and notifications of changes to it. MCP offers these
//! as a resource, under the same rights as `session_history`.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::watch;
use wharfd_protocol::text::clip;
use wharfd_protocol::tools::SessionHistory;
use wharfd_protocol::{Entry, Event, Result, remark};

use crate::call::Services;
use crate::policy::Principal;
use crate::session::{Session, State};

/// A transcript shows at most this many of the newest entries.
const MAX_ENTRIES: u64 = 300;
/// How much of a tool's arguments, and of its result, is shown.
const TOOL_BYTES: usize = 600;

/// Reports when a session's log grows.
pub struct Changes {
    /// This keeps the session in memory. If it were evicted, `state` would stop changing.
    session: Arc<Session>,
    principal: Principal,
    state: watch::Receiver<State>,
    /// The number of the last entry that was reported, or `None` once the deletion has been reported.
    reported: Option<u64>,
}

impl Changes {
    /// Waits for a change. Returns false once there can be no more, or the principal has lost access.
    pub async fn next(&mut self) -> bool {
        let Some(reported) = self.reported else { return false };
        let changed =
            self.state.wait_for(|state| state.deleted || state.summary.last_seq > reported).await;
        self.reported =
            changed.ok().filter(|state| !state.deleted).map(|state| state.summary.last_seq);
        self.principal.access_to(&self.session).is_some()
    }
}

pub struct Transcripts(Arc<Services>);

impl Transcripts {
    pub(crate) fn new(services: Arc<Services>) -> Self {
        Self(services)
    }

    async fn find(&self, principal: &Principal, session: &str) -> Result<Arc<Session>> {
        self.0.table.require::<SessionHistory>(principal)?;
        self.0.policy.find_session(principal, session).await
    }

    pub async fn watch(&self, principal: &Principal, session: &str) -> Result<Changes> {
        let session = self.find(principal, session).await?;
        Ok(Changes {
            state: session.state.watch(),
            reported: Some(session.summary().last_seq),
            session,
            principal: principal.clone(),
        })
    }

    /// The newest part of the session that fits in a result.
    pub async fn read(&self, principal: &Principal, session: &str) -> Result<String> {
        let session = self.find(principal, session).await?;
        let mut first = session.summary().last_seq.saturating_sub(MAX_ENTRIES) + 1;
        let budget = self.0.config.limits.result_bytes;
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
        Event::Steered { text, .. } => format!("## Steering from {by}\n\n{text}"),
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

/// An indented code block. Unlike a fenced block, it cannot be ended early by the text in it.
fn block(text: &str) -> String {
    let text = clip(text.trim_end(), TOOL_BYTES).replace("\r\n", "\n");
    format!("    {}", text.replace(['\n', '\r'], "\n    "))
}
