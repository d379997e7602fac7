//! A scripted backend and a sample report, for the unit tests of `mcp`.

use std::collections::VecDeque;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;
use rmcp::model::{CallToolResponse, ServerResult, Tool};
use serde_json::{Value, json};
use wharfd_host::{Principal, Progress};
use wharfd_protocol::tools::TurnReport;
use wharfd_protocol::{Code, Object, Output, Result, StopReason};

use super::backend::{Backend, Caller};

pub(super) const SESSION: &str = "s_0123456789abcdef";
pub(super) const TURN: &str = "s_0123456789abcdef/turn_2";

pub(super) fn report(stop_reason: StopReason) -> TurnReport {
    let approval = (stop_reason == StopReason::NeedsApproval).then(
        || json!({"approval_id": "approval_3", "tool": "write_file", "arguments": {"path": "a"}}),
    );
    let report = json!({
        "session_id": SESSION, "name": "docs", "turn_id": "turn_2", "stop_reason": stop_reason,
        "final_text": "", "usage": {"input_tokens": 0, "output_tokens": 0}, "approval": approval,
        "started_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:01Z",
    });
    serde_json::from_value(report).unwrap()
}

/// The response as a client receives it.
pub(super) fn sent(response: CallToolResponse) -> Value {
    json!(ServerResult::from(response))
}

pub(super) struct FakeBackend {
    pub may_approve: bool,
    results: Mutex<VecDeque<std::result::Result<Value, Code>>>,
    calls: Mutex<Vec<(String, Object)>>,
}

impl FakeBackend {
    /// Each call gets the next of `results`.
    pub fn returning<const N: usize>(results: [std::result::Result<Value, Code>; N]) -> Self {
        Self { may_approve: true, results: Mutex::new(results.into()), calls: Mutex::default() }
    }

    pub fn caller(&self) -> Caller<'_, Self> {
        Caller { backend: self, principal: Principal::owner(), progress: None }
    }

    /// The calls so far, each as `[tool, arguments]`.
    pub fn calls(&self) -> Value {
        json!(*self.calls.lock())
    }
}

impl Backend for FakeBackend {
    async fn tools(&self, _: &Principal) -> Result<Vec<Tool>> {
        Ok(Vec::from_iter(
            self.may_approve.then(|| Tool::new("session_approve", "", Object::new())),
        ))
    }

    async fn call(
        &self,
        _: &Principal,
        tool: &str,
        arguments: Object,
        _: Option<Progress>,
    ) -> Result<Output> {
        self.calls.lock().push((tool.into(), arguments));
        let result = self.results.lock().pop_front().expect("the test expects no further call");
        let structured = result.map_err(|code| code.because("It failed."))?;
        Ok(Output { text: structured.to_string(), structured, image: None })
    }

    async fn transcript(&self, _: &Principal, _: &str) -> Result<String> {
        Err(Code::SessionNotFound.because("There is no such session."))
    }

    async fn changes(&self, _: &Principal, _: &str) -> Result<BoxStream<'static, ()>> {
        Ok(stream::pending().boxed())
    }

    fn heartbeat(&self) -> Duration {
        Duration::MAX
    }
}
