//! Ending a turn: a last checkpoint, the `turn_ended` entry and the metrics.

use std::pin::pin;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::{Draft, Event, Reply, Result, StopReason};
use wharfd_store::Turn;
use wharfd_workspace::End;

use super::RunningTurn;
use super::until_check::Round;

/// How long a last reply stays out of the log so that it can share the sync of `turn_ended`.
const REPLY_DELAY: Duration = Duration::from_millis(20);

pub(super) struct Ending {
    pub stop_reason: StopReason,
    pub error: Option<String>,
    pub final_text: String,
    /// The number of the last entry that the agent has read.
    pub seen: u64,
    /// The reply that ends the turn, if it is not logged yet. A turn that has a check logs it beforehand.
    pub reply: Option<Box<Reply>>,
}

impl Ending {
    pub fn because(stop_reason: StopReason, error: Option<String>) -> Self {
        Self { stop_reason, error, final_text: String::new(), seen: 0, reply: None }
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
        let (id, Ending { stop_reason, error, final_text, seen, reply }) = (self.id, ending);
        let mut usage = self.state().map(|turn| turn.usage).unwrap_or_default();
        reply.iter().for_each(|reply| usage += reply.usage);
        let reply = reply.map(|reply| Event::Reply { saw: seen, reply: *reply });
        let reply = self.take_last_checkpoint(reply).await?;

        let may_go_on = matches!(stop_reason, StopReason::EndTurn | StopReason::CheckFailed);
        let ended = Event::TurnEnded { stop_reason, final_text, usage, error };
        let recorded = self.session.record_with(move |summary| {
            let Some(turn) = summary.open_turn().filter(|turn| turn.id == id) else {
                return Vec::new();
            };
            let ended = (!may_go_on || turn.last_steer <= seen).then_some(&ended);
            reply.iter().chain(ended).map(|event| Draft::of_turn(id, event.clone())).collect()
        });
        if recorded.await?.is_some() && self.state().is_none() {
            self.services.metrics.count_turn(stop_reason, usage);
            let (stop_reason, tokens) = (serialized_name(stop_reason), usage.total());
            tracing::info!(stop_reason, tokens, "turn ended");
        }
        Ok(())
    }

    /// If the checkpoint is slow, this logs `reply` meanwhile. Otherwise it returns `reply`.
    async fn take_last_checkpoint(self, reply: Option<Event>) -> Result<Option<Event>> {
        let checkpoints = self.session.checkpoints();
        let mut taking = pin!(async {
            match checkpoints.latest() {
                Some(_) => checkpoints.take_between_calls().await,
                // The first checkpoint of a large workspace takes a while, so a cancel does not wait for it.
                None => _ = self.cancel.run_until_cancelled(checkpoints.take_between_calls()).await,
            }
        });
        if tokio::time::timeout(REPLY_DELAY, &mut taking).await.is_ok() {
            return Ok(reply);
        }
        let recording = OptionFuture::from(reply.map(|reply| self.record(reply)));
        tokio::join!(recording, taking).0.transpose().map(|_| None)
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
