//! Ending a turn: a last checkpoint, the `turn_ended` entry and the metrics.

use tokio_util::sync::CancellationToken;
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::{Draft, Event, Result, StopReason};
use wharfd_store::Turn;
use wharfd_workspace::End;

use super::RunningTurn;
use super::until_check::Round;

pub(super) struct Ending {
    pub stop_reason: StopReason,
    pub error: Option<String>,
    pub final_text: String,
    /// The number of the last entry that the agent has read.
    pub seen: u64,
}

impl Ending {
    pub fn because(stop_reason: StopReason, error: Option<String>) -> Self {
        Self { stop_reason, error, final_text: String::new(), seen: 0 }
    }
}

impl RunningTurn<'_> {
    /// Ends the turn, unless the agent thinks that it is done but has not read the latest steering, or is
    /// handed a failure of the check.
    pub(super) async fn end(self, mut ending: Ending) -> Result<()> {
        let is_done = ending.stop_reason == StopReason::EndTurn;
        let needs_check = |turn: Turn| turn.until_check.is_some() && turn.last_steer <= ending.seen;
        if is_done && self.state().is_some_and(needs_check) {
            match Box::pin(self.check_round()).await? {
                Round::Passed => {}
                Round::HandedBack => return Ok(()),
                Round::Cancelled => ending.stop_reason = StopReason::Cancelled,
                Round::Failed => {
                    let why = "The check still does not pass, and limits.check_rounds is used up.";
                    (ending.stop_reason, ending.error) =
                        (StopReason::CheckFailed, Some(why.into()));
                }
            }
        }
        self.stop_own_check().await;
        let checkpoints = self.session.checkpoints();
        match checkpoints.latest() {
            Some(_) => checkpoints.take_between_calls().await,
            // The first checkpoint of a large workspace takes a while, so a cancel does not wait for it.
            None => _ = self.cancel.run_until_cancelled(checkpoints.take_between_calls()).await,
        }
        let (id, Ending { stop_reason, error, final_text, seen }) = (self.id, ending);
        let usage = self.session.summary().open_turn().map(|turn| turn.usage).unwrap_or_default();
        let may_go_on = matches!(stop_reason, StopReason::EndTurn | StopReason::CheckFailed);
        let ended = self.session.record_with(move |summary| {
            summary
                .open_turn()
                .filter(|turn| turn.id == id && (!may_go_on || turn.last_steer <= seen))?;
            let (final_text, error) = (final_text.clone(), error.clone());
            Some(Draft::of_turn(id, Event::TurnEnded { stop_reason, final_text, usage, error }))
        });
        if ended.await?.is_some() {
            self.services.metrics.count_turn(stop_reason, usage);
            let (stop_reason, tokens) = (serialized_name(stop_reason), usage.total());
            tracing::info!(stop_reason, tokens, "turn ended");
        }
        Ok(())
    }

    async fn stop_own_check(self) {
        if self.state().is_none_or(|turn| turn.until_check.is_none()) {
            return;
        }
        // The lock is held while a check starts.
        drop(self.session.checkpoints().lock().await);
        if self.session.summary().work.running_check().is_some_and(|it| it.turn == Some(self.id)) {
            let commands = End::CommandsOf(self.id.to_string());
            let _ = self.session.workspace.call(commands, &CancellationToken::new()).await;
        }
    }
}
