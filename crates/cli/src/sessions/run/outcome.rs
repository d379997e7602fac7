//! How one try has done, and how that compares with another.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use wharfd_client::{Client, RemoteHost, parse_result};
use wharfd_protocol::StopReason;
use wharfd_protocol::tools::{
    Changed, CheckStatus, SessionDiff, SessionStatus, SessionWait, Status, TurnReport,
};

use super::tests_touched::TestsTouched;
use crate::sessions::pages;

pub struct Outcome {
    pub status: Status,
    pub turn: TurnReport,
    pub diff: Changed,
    pub tests: TestsTouched,
}

impl Outcome {
    pub async fn of(host: &RemoteHost, session: &str) -> Result<Self> {
        let diff = pages::diff(host, session, SessionDiff::default()).await?;
        let diff = parse_result::<SessionDiff>(&diff)?;
        let status = host.call_in(session, SessionStatus {}).await?;
        let turn =
            host.call_in(session, SessionWait { turn_id: None, wait_seconds: Some(0.0) }).await?;
        Ok(Self { tests: TestsTouched::of(&diff.files, &diff.patch), status, turn, diff })
    }

    /// Whether the try has changed something, and its agent has had its say.
    pub fn is_complete(&self) -> bool {
        let is_done =
            matches!(self.turn.stop_reason, StopReason::EndTurn | StopReason::CheckFailed);
        is_done && self.status.changes.files > 0
    }

    pub fn has_passed(&self) -> bool {
        self.status.check.is_some_and(CheckStatus::is_proof)
    }

    /// The best try has the least rank.
    pub fn rank(&self) -> (bool, bool, u64, u64) {
        let changes = self.status.changes;
        (!self.is_complete(), !self.has_passed(), changes.added + changes.removed, changes.files)
    }

    /// The turn's report, with the rest added to it.
    pub fn json(&self) -> Value {
        let (mut result, status) = (json!(self.turn), &self.status);
        for (name, value) in [
            ("agent", json!(status.agent)),
            ("model", json!(status.model)),
            ("changes", json!(status.changes)),
            ("check", json!(status.check)),
            ("revision", json!(self.diff.revision)),
            ("tests", json!(self.tests)),
            ("seconds", json!(seconds(&self.turn))),
        ] {
            if !value.is_null() {
                result[name] = value;
            }
        }
        result
    }
}

/// How long the turn took, or has taken so far.
pub fn seconds(turn: &TurnReport) -> i64 {
    let time = |text: &str| text.parse::<Timestamp>().unwrap_or_default();
    let is_running = turn.stop_reason == StopReason::Running;
    let end = if is_running { Timestamp::now() } else { time(&turn.updated_at) };
    end.duration_since(time(&turn.started_at)).as_secs().max(0)
}
