//! Ending a turn: a last checkpoint, the `turn_ended` entry and the metrics.

use wharfd_protocol::text::serialized_name;
use wharfd_protocol::{Draft, Event, Result, StopReason};

use super::RunningTurn;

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
    /// Ends the turn, unless the agent thinks that it is done but has not read the latest steering.
    pub(super) async fn end(self, ending: Ending) -> Result<()> {
        let checkpoints = self.session.checkpoints();
        match checkpoints.latest() {
            Some(_) => checkpoints.take_between_calls().await,
            // The first checkpoint of a large workspace takes a while, so a cancel does not wait for it.
            None => _ = self.cancel.run_until_cancelled(checkpoints.take_between_calls()).await,
        }
        let (id, Ending { stop_reason, error, final_text, seen }) = (self.id, ending);
        let usage = self.session.summary().open_turn().map(|turn| turn.usage).unwrap_or_default();
        let ended = self.session.record_with(move |summary| {
            summary.open_turn().filter(|turn| {
                turn.id == id && (stop_reason != StopReason::EndTurn || turn.last_steer <= seen)
            })?;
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
}
